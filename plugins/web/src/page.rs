//! What is worth reading in a page of HTML.

use cas_sdk::Error;
use dom_query::Document;
use dom_smoothie::{Config, Readability, TextMode};
use url::Url;

/// HTML wants a page's encoding to be declared within this many bytes.
const DECLARED_WITHIN: usize = 1024;

/// The page's own `Content-Type`, or its `charset` in that form.
pub fn declaration(bytes: &[u8]) -> Option<String> {
    let head =
        Document::from(&*String::from_utf8_lossy(&bytes[..bytes.len().min(DECLARED_WITHIN)]));
    let short =
        head.select("meta[charset]").attr("charset").map(|label| format!("charset={label}"));
    short.or_else(|| Some(head.select("meta[http-equiv]").attr("content")?.to_lowercase()))
}

/// Its title, and its main text as Markdown with absolute links.
pub fn readable(html: &str, url: &Url) -> Result<(String, String), Error> {
    let config = Config { text_mode: TextMode::Markdown, ..Config::default() };
    let article =
        Readability::new(html, Some(url.as_str()), Some(config)).and_then(|mut it| it.parse());
    let article = article.ok().filter(|article| !article.text_content.trim().is_empty());
    let nothing = || Error::failed(format!("{url} has no text to read; it may need JavaScript"));
    article.map(|article| (article.title, article.text_content.into())).ok_or_else(nothing)
}
