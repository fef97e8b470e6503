//! Long outputs. The model gets the start and the end, and the whole goes to a file that it can read.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use crate::{Prompts, phrases::fill, session_folder::SessionFolder};

impl SessionFolder {
    /// At most `room` bytes. It blocks if the text has more.
    pub fn shorten(&self, text: String, room: usize, prompts: &Prompts) -> String {
        if text.len() <= room {
            return text;
        }
        let kept = self.keep(&text);
        let mark = |lines: [usize; 2]| match &kept {
            Ok(path) => {
                let [first, last] = lines.map(|line| line.to_string());
                fill(
                    &prompts.spilled,
                    &[("first", &first), ("last", &last), ("path", &path.to_string_lossy())],
                )
            }
            Err(_) => prompts.gap.clone(),
        };
        let half = room.saturating_sub(mark([text.len(); 2]).len() + 2) / 2;
        let head = &text[..text.floor_char_boundary(half)];
        let tail = cas_text::tail(&text, half);
        // Whole lines, unless that would cost most of the room.
        let head = head.rfind('\n').filter(|&end| end > half / 2).map_or(head, |end| &head[..=end]);
        let tail =
            tail.find('\n').filter(|&end| end < half / 2).map_or(tail, |end| &tail[end + 1..]);
        let before_tail = &text[..text.len() - tail.len()];
        let lines = [head.matches('\n').count() + 1, before_tail.lines().count()];
        format!("{}\n{}\n{tail}", head.strip_suffix('\n').unwrap_or(head), mark(lines))
    }

    fn keep(&self, text: &str) -> io::Result<PathBuf> {
        self.prune_others();
        cas_os::access::folder_builder(0o700).recursive(true).create(&self.folder)?;
        let mut file =
            tempfile::Builder::new().prefix("").suffix(".txt").tempfile_in(&self.folder)?;
        file.write_all(text.as_bytes())?;
        Ok(file.keep()?.1)
    }
}
