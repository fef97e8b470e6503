//! A copy of a tab under a name that is not taken: as it is, as Markdown, or as a page.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use cas_api::{Error, Format, Kind, Outcome};
use cas_ports::{Disk, Runners};
use cas_store::Tab;
use cas_text::emphasis::{disguised, restored};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, html::push_html};

use crate::{blocking, extract::fenced, phrases::fill, session::Session};

const NAME_CHARS: usize = 60;
const PAGE: &str = include_str!("export/page.html");

pub async fn export(
    runners: &[Arc<dyn Runners>],
    session: &Session,
    tab: Tab,
    directory: Option<PathBuf>,
    format: Option<Format>,
) -> Result<Outcome, Error> {
    let (title, is_code, home) = (tab.title.clone(), tab.kind == Kind::Code, session.home.clone());
    let source = session.source(tab).await?;
    let language = if is_code { crate::recognise(runners, &source).await? } else { None };
    let own =
        language.as_ref().map_or(if is_code { "txt" } else { "md" }, |it| &it.extension).to_owned();
    let stem = file_name(title.strip_suffix(&format!(".{own}")).unwrap_or(&title));
    blocking(move || {
        let markdown = |text: String| match is_code {
            true => fenced(&text, language.as_ref().map_or("", |it| &it.name)) + "\n",
            false => text,
        };
        let (extension, text) = match format {
            None => (file_name(&own), source.content),
            Some(Format::Markdown) => ("md".into(), markdown(source.content)),
            Some(Format::Html) => ("html".into(), page(&title, &markdown(source.content))),
        };
        let stem = directory.as_ref().unwrap_or(&home.exports).join(stem);
        let path = write_new(&*home.disk, &stem, &extension, &text)?;
        Ok(Outcome::Report { report: format!("exported \"{title}\" to {}", path.display()) })
    })
    .await
}

/// It loads nothing and runs nothing: HTML in the text stays text, and an image becomes a link.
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
    push_html(
        &mut body,
        Parser::new_ext(&disguised(markdown.trim_start_matches('\u{feff}')), options).map(harmless),
    );
    fill(PAGE, &[("title", &heading), ("body", &restored(&body))])
}

fn is_plain_address(address: &str) -> bool {
    let scheme = address.split(['/', '?', '#']).next().and_then(|start| start.split_once(':'));
    scheme.is_none_or(|(scheme, _)| matches!(&*scheme.to_lowercase(), "http" | "https" | "mailto"))
}

/// Letters and digits, joined by hyphens.
fn file_name(text: &str) -> String {
    let text: String = text.chars().take(NAME_CHARS).collect();
    let words: Vec<_> =
        text.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).collect();
    if words.is_empty() { "tab".into() } else { words.join("-").to_lowercase() }
}

fn write_new(disk: &dyn Disk, stem: &Path, extension: &str, text: &str) -> Result<PathBuf, Error> {
    let (mut path, mut number) = (stem.with_extension(extension), 1);
    loop {
        if let Some(written) = disk.create(&path, text)? {
            return Ok(written);
        }
        number += 1;
        path = format!("{}-{number}.{extension}", stem.display()).into();
    }
}
