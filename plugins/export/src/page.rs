//! Renders a tab as a web page.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, html::push_html};

const PAGE: &str = include_str!("page.html");
/// A private-use character, which the parser takes for a letter and which the page never has.
const LETTER: char = '\u{f6e0}';

/// Renders Markdown as a page that loads and runs nothing. HTML stays text and images become links.
pub fn page(title: &str, markdown: &str) -> String {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    let harmless = |event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
        Event::Start(
            Tag::Link { link_type, dest_url, title, id }
            | Tag::Image { link_type, dest_url, title, id },
        ) => {
            let dest_url = if is_plain_address(&dest_url) { dest_url } else { "".into() };
            Event::Start(Tag::Link { link_type, dest_url, title, id })
        }
        Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
        other => other,
    };
    let (mut heading, mut body) = (String::new(), String::new());
    push_html(&mut heading, [Event::Text(title.into())].into_iter());
    let markdown = with_letters_at_stars(markdown.trim_start_matches('\u{feff}'));
    push_html(&mut body, Parser::new_ext(&markdown, options).map(harmless));
    let (head, rest) = PAGE.split_once("{body}").unwrap_or_default();
    [&head.replace("{title}", &heading), &body.replace(LETTER, ""), rest].concat()
}

/// CommonMark takes the stars in `**注意：**押金` for text, and Chinese has no space to add. A letter
/// between the punctuation and the star makes them emphasis.
fn with_letters_at_stars(markdown: &str) -> String {
    let is_mark = |c: char| !c.is_ascii() && !c.is_alphanumeric() && !c.is_whitespace();
    let (mut text, mut last) = (String::with_capacity(markdown.len()), ' ');
    for next in markdown.chars() {
        if (last == '*' && is_mark(next)) || (is_mark(last) && next == '*') {
            text.push(LETTER);
        }
        text.push(next);
        last = next;
    }
    text
}

fn is_plain_address(address: &str) -> bool {
    let scheme = address.split(['/', '?', '#']).next().and_then(|start| start.split_once(':'));
    scheme.is_none_or(|(scheme, _)| matches!(&*scheme.to_lowercase(), "http" | "https" | "mailto"))
}
