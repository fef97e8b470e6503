//! Renders a tab as a web page.

use cas_ports::fill;
use cas_text::emphasis::{disguised, restored};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, html::push_html};

const PAGE: &str = include_str!("page.html");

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
    let markdown = disguised(markdown.trim_start_matches('\u{feff}'));
    push_html(&mut body, Parser::new_ext(&markdown, options).map(harmless));
    fill(PAGE, &[("title", &heading), ("body", &restored(&body))])
}

fn is_plain_address(address: &str) -> bool {
    let scheme = address.split(['/', '?', '#']).next().and_then(|start| start.split_once(':'));
    scheme.is_none_or(|(scheme, _)| matches!(&*scheme.to_lowercase(), "http" | "https" | "mailto"))
}
