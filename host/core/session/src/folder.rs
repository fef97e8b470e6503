//! A folder for one session's short-lived files.

use std::{
    fs, io,
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use cas_api::SessionId;
use cas_ports::{Prompts, fill};

const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);

/// A session's folder. It does not exist until the first file is written to it.
pub struct SessionFolder {
    pub folder: PathBuf,
    is_lasting: bool,
}

impl SessionFolder {
    /// Names a session's folder inside `all`. Without `all`, it is temporary and is removed on close.
    pub fn new(all: Option<&Path>, session: &SessionId) -> Self {
        let passing = || std::env::temp_dir().join(format!("cas-session-{}", SessionId::random()));
        let folder = all.map_or_else(passing, |all| all.join(&session.0));
        Self { folder, is_lasting: all.is_some() }
    }

    /// Removes the other sessions' folders that are unchanged for a week, unless this one exists.
    pub fn prune_others(&self) {
        let all = self.folder.parent().filter(|_| self.is_lasting && !self.folder.exists());
        for entry in all.and_then(|all| all.read_dir().ok()).into_iter().flatten().flatten() {
            let changed = entry.metadata().and_then(|about| about.modified());
            if changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }

    /// Cuts a long output to its start and end, within `room` bytes, and saves the whole in a file that
    /// the model can read. It blocks.
    pub fn shorten(&self, text: String, room: usize, prompts: &Prompts) -> String {
        if text.len() <= room {
            return text;
        }
        let kept = self.keep(&text);
        let mark = |lines: [usize; 2]| match &kept {
            Ok(path) => {
                let [first, last] = lines.map(|line| line.to_string());
                let path = path.to_string_lossy();
                fill(&prompts.spilled, &[("first", &first), ("last", &last), ("path", &path)])
            }
            Err(_) => prompts.gap.clone(),
        };
        let half = room.saturating_sub(mark([text.len(); 2]).len() + 2) / 2;
        let head = &text[..text.floor_char_boundary(half)];
        let tail = cas_text::tail(&text, half);
        // Cut at line ends, unless that would waste most of the room.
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

    pub fn clear(&self) {
        let _ = fs::remove_dir_all(&self.folder);
    }

    pub fn close(&self) {
        if !self.is_lasting {
            self.clear();
        }
    }
}

impl Drop for SessionFolder {
    fn drop(&mut self) {
        self.close();
    }
}
