//! `edit`. Its numbers are those of the text that had the tag, and follow their lines from there.

use std::ops::Range;

use cas_sdk::{Error, project};
use serde::Deserialize;

use super::{
    anchors::Anchors,
    lines::{Lines, split},
    read,
};

#[derive(Deserialize)]
pub struct Edit {
    path: String,
    tag: String,
    edits: Vec<Change>,
}

#[derive(Deserialize)]
struct Change {
    start: Option<usize>,
    end: Option<usize>,
    after: Option<usize>,
    text: String,
}

impl Change {
    fn lines(&self, count: usize) -> Result<Range<usize>, Error> {
        let lines = match (self.start, self.end, self.after) {
            (Some(start @ 1..), end, None) if end.is_none_or(|end| end >= start) => {
                start - 1..end.unwrap_or(start)
            }
            (None, None, Some(after)) => after..after,
            _ => return Err(Error::invalid("each edit has start and end, from 1, or else after")),
        };
        match lines.end <= count {
            true => Ok(lines),
            false => Err(Error::invalid(format!("the file has only {count} lines"))),
        }
    }
}

pub fn edit(Edit { path, tag, edits }: Edit) -> Result<String, Error> {
    let tag = tag.trim_end_matches(']').rsplit('#').next().unwrap_or_default().to_lowercase();
    let Some(then) = project::recall(&path, &tag)? else {
        let why = format!("Nothing was edited: no read of {path} is known by the tag {tag}");
        return Err(read::with_file(&why, &path)?);
    };
    let file = project::read(&path)?;
    let (then, now) = (Lines::of(&path, &then)?, Lines::of(&path, &file.content)?);
    let anchors = (then.content != now.content).then(|| Anchors::new(then.all(), now.all()));
    let mut placed = Vec::new();
    for change in &edits {
        let lines = change.lines(then.len())?;
        let found = anchors.as_ref().map_or(Some(lines.clone()), |anchors| anchors.find(&lines));
        let stale = || {
            let why = format!("{path} has changed around line {} since that read", lines.end);
            Error::invalid(format!("{why}, and nothing was edited. Read it again."))
        };
        placed.push((found.ok_or_else(stale)?, split(change.text.as_bytes())));
    }
    placed.sort_by_key(|(lines, _)| (lines.start, lines.end));
    if placed.is_empty() || placed.windows(2).any(|pair| pair[0].0.end > pair[1].0.start) {
        return Err(Error::invalid("there must be edits, and no two may have a line in common"));
    }

    // Neighbours become one, so that only one of them has the file's end to see to.
    let (mut splices, mut report, mut shift) = (Vec::new(), Vec::new(), 0);
    for group in placed.chunk_by(|one, next| one.0.end == next.0.start) {
        let lines = group[0].0.start..group[group.len() - 1].0.end;
        let new: Vec<_> = group.iter().flat_map(|(_, new)| new).copied().collect();
        let first = lines.start.saturating_add_signed(shift) + 1;
        report.push(match new.len() {
            0 => format!("cut before {first}"),
            count => format!("{first}-{}", first + count - 1),
        });
        shift += new.len() as isize - lines.len() as isize;
        splices.push(now.splice(lines.clone(), &new, now.ends_open(&lines)));
    }
    now.check_encoding(&path, &splices)?;
    let tag = project::edit(&path, &file.tag, &splices)?;
    Ok(format!("[{path}#{tag}] edited; the lines are now {}", report.join(", ")))
}
