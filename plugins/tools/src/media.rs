//! The files that `read` does not take for text: images and PDFs.

use cas_sdk::{
    Error,
    tool::{Image, Output},
};
use lopdf::Document;

const FOOTER_BYTES: usize = 120;

/// Returns the media type of an image that models take, judging by its first bytes.
pub fn image_type(content: &[u8]) -> Option<&'static str> {
    Some(match content {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        _ => return None,
    })
}

pub fn image(path: &str, media_type: &str, data: Vec<u8>) -> Output {
    let text = format!("[{path}] is an image of {} bytes", data.len());
    Output { images: vec![Image { media_type: media_type.into(), data }], ..text.into() }
}

/// Returns the text of a PDF's pages from `first` on, as far as `count` and `room` allow.
pub fn pdf(
    path: &str,
    content: &[u8],
    first: usize,
    count: usize,
    room: usize,
) -> Result<String, Error> {
    let unreadable = |cause| Error::failed(format!("{path} cannot be read as a PDF: {cause}"));
    let document = Document::load_mem(content).map_err(unreadable)?;
    let (total, room) = (document.get_pages().len(), room.saturating_sub(FOOTER_BYTES));
    if first > total {
        return Err(Error::invalid(format!("{path} has only {total} pages")));
    }
    let (mut text, mut next) = (format!("[{path}] is a PDF of {total} pages\n"), first);
    while next <= total && next - first < count {
        let page = match document.extract_text(&[next as u32]) {
            Ok(page) if page.trim().is_empty() => "[no text; it may be a scan]".into(),
            Ok(page) => page,
            Err(cause) => format!("[its text cannot be read: {cause}]"),
        };
        let page = format!("[page {next}]\n{}\n", page.trim_end());
        // The host shortens a single page that is too long, and keeps the whole of it in a file.
        if text.len() + page.len() > room && next > first {
            break;
        }
        (text, next) = (text + &page, next + 1);
    }
    Ok(if next > total { text } else { text + &format!("[the next page is offset={next}]") })
}
