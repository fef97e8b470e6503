//! `read`. It shows no more than fits a result, and says how to go on.

use cas_sdk::{Error, project, tool::Output};
use serde::Deserialize;

use super::{lines::Lines, media};

const FOOTER_BYTES: usize = 120;
/// How much of a file an error shows.
const QUOTED_BYTES: usize = 2000;

#[derive(Deserialize)]
pub struct Read {
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
    /// For a line that is longer than a result.
    byte: Option<usize>,
    /// Asks for a file that fits a result as it is, with no tag and no numbers.
    plain: Option<bool>,
}

pub fn read(asked: Read, room: usize) -> Result<Output, Error> {
    let (path, file) = (&asked.path, project::read(&asked.path)?);
    if let Some(media_type) = media::image_type(&file.content) {
        Ok(media::image(path, media_type, file.content))
    } else if file.content.starts_with(b"%PDF-") {
        let count = asked.limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        media::pdf(path, &file.content, asked.offset.unwrap_or(1).max(1), count, room)
            .map(Output::from)
    } else {
        lines(asked, file, room).map(Output::from)
    }
}

/// Returns an error that shows the start of the file, so that the next call can be right.
pub fn with_file(why: &str, path: &str) -> Result<Error, Error> {
    let whole = Read { path: path.into(), offset: None, limit: None, byte: None, plain: None };
    let text = lines(whole, project::read(path)?, QUOTED_BYTES)?;
    Ok(Error::invalid(format!(
        "{why}. Use replace or write, or the tag and the numbers here:\n{text}"
    )))
}

fn lines(
    Read { path, offset, limit, byte, plain }: Read,
    file: project::File,
    room: usize,
) -> Result<String, Error> {
    let (lines, mut text) = (Lines::of(&path, &file.content)?, format!("[{path}#{}]\n", file.tag));
    let whole = str::from_utf8(&file.content).ok().filter(|it| it.len() + FOOTER_BYTES <= room);
    if let (Some(whole), Some(true), None) = (whole, plain, offset.or(limit).or(byte)) {
        return project::shown(&path, 0, whole.len() as u64).map(|()| whole.into());
    }
    let byte = byte.filter(|&byte| byte > 0);
    let first = byte.map_or(offset.unwrap_or(1).saturating_sub(1), |byte| lines.line_at(byte));
    if lines.len() == 0 {
        project::shown(&path, 0, file.content.len() as u64)?;
        return Ok(text + "[empty]");
    } else if first >= lines.len() {
        return Err(Error::invalid(format!("{path} has only {} lines", lines.len())));
    }
    let wanted =
        limit.filter(|&limit| limit > 0).map_or(usize::MAX, |limit| first.saturating_add(limit));
    let start = byte.unwrap_or(0).max(lines.bytes(first..first).start);
    let (room, mut end) = (room.saturating_sub(FOOTER_BYTES), start);
    for line in first..wanted.min(lines.len()) {
        let (bytes, number) = (lines.bytes(line..line + 1), format!("{}:", line + 1));
        let rest = lines.raw(line).get(end - bytes.start..).unwrap_or_default();
        let (row, left) =
            (String::from_utf8_lossy(rest), room.saturating_sub(text.len() + number.len() + 1));
        // An empty line takes room too.
        if row.len() <= left && (left > 0 || line == first) {
            text.extend([&number, &*row, "\n"]);
            end = bytes.end;
            continue;
        } else if line == first {
            // A byte that is not UTF-8 takes three to show.
            let part = match str::from_utf8(rest) {
                Ok(valid) => valid.floor_char_boundary(left),
                Err(_) => left / 3,
            };
            text.extend([&number, &*String::from_utf8_lossy(&rest[..part]), "\n"]);
            end += part;
        }
        break;
    }
    project::shown(&path, if first == 0 && byte.is_none() { 0 } else { start as u64 }, end as u64)?;
    let (next, total) = (lines.line_at(end), lines.len());
    Ok(match end {
        _ if end == file.content.len() => text,
        _ if end > lines.bytes(next..next).start => {
            text + &format!("[the line goes on: byte={end}]")
        }
        _ => text + &format!("[{total} lines in all; the next is offset={}]", next + 1),
    })
}
