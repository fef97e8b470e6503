//! Exports a tab to a new file, as it is, as Markdown or as HTML. It never overwrites a file.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use cas_api::{Completed, Error, Format, Kind, Outcome};
use cas_ports::{Disk, Runners, recognise};
use cas_session::{blocking::blocking, session::Session};
use cas_store::Tab;
use cas_tabs::page::page;
use cas_text::fenced;

const NAME_CHARS: usize = 60;

pub async fn export(
    runners: &[Arc<dyn Runners>],
    session: &Session,
    tab: Tab,
    directory: Option<PathBuf>,
    format: Option<Format>,
) -> Result<Outcome, Error> {
    let (title, is_code, env) = (tab.title.clone(), tab.kind == Kind::Code, session.env.clone());
    let source = session.source(tab).await?;
    let language = if is_code { recognise(runners, &source).await? } else { None };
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
        let stem = directory.as_ref().unwrap_or(&env.exports).join(stem);
        let path = write_new(&*env.disk, &stem, &extension, &text)?;
        Ok(Completed::Exported { title, path }.into())
    })
    .await
}

/// Turns `text` into a file name of lower-case letters and digits, with hyphens between words.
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
