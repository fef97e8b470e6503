//! Exports a tab to a new file. It never overwrites one. Hooks convert the tab to another format.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use cas_api::{Code, Completed, Error, Format, Kind, Outcome};
use cas_ports::{Disk, Services, recognise};
use cas_session::blocking::blocking;
use cas_store::Tab;
use serde_json::json;

use crate::{
    hooks::{
        event::{About, Event},
        steer::{ANY, steer},
    },
    turn::{OpenSession, Turn},
};

const NAME_CHARS: usize = 60;

/// Writes the file. With no `format` it works even if the `services` could not be loaded.
pub async fn export(
    services: Result<Arc<Services>, Error>,
    open: OpenSession,
    tab: Tab,
    directory: Option<PathBuf>,
    format: Option<Format>,
) -> Result<Outcome, Error> {
    let (title, is_code) = (tab.title.clone(), tab.kind == Kind::Code);
    let (source, env) = (open.session.source(tab.clone()).await?, open.session.env.clone());
    let runners = services.as_ref().map(|it| &it.runners[..]).unwrap_or_default();
    let language = if is_code { recognise(runners, &source).await? } else { None };
    let own =
        language.as_ref().map_or(if is_code { "txt" } else { "md" }, |it| &it.extension).to_owned();
    let stem = file_name(title.strip_suffix(&format!(".{own}")).unwrap_or(&title));
    let (extension, text) = match format {
        None => (file_name(&own), source.content),
        Some(format) => {
            let turn = Turn::in_background(services?, open);
            let tab = Tab { language: language.map(|it| it.name), ..tab };
            (extension(format).into(), convert(&turn, &tab, source.content, format).await?)
        }
    };
    blocking(move || {
        let stem = directory.as_ref().unwrap_or(&env.exports).join(stem);
        let path = write_new(&*env.disk, &stem, &extension, &text)?;
        Ok(Completed::Exported { title, path }.into())
    })
    .await
}

/// Has the hooks on `export` convert a tab's `text`.
pub async fn convert(
    turn: &Turn,
    tab: &Tab,
    text: String,
    format: Format,
) -> Result<String, Error> {
    let (Tab { title, kind, language, .. }, format) = (tab, extension(format));
    let fields = || json!({ "title": title, "kind": kind, "language": language, "format": format, "text": text });
    let steered = steer(turn, Event::Export, About::Session, fields, ANY).await;
    steered.denial.clone().map_or(Ok(()), Err)?;
    steered.rewritten_text("result").ok_or_else(|| {
        Error::usage(Code::NotSetUp, format!("no plugin converts a tab to {format}"))
            .hint("`cas plugin info cas/export` says why that plugin does not.")
    })
}

fn extension(format: Format) -> &'static str {
    match format {
        Format::Markdown => "md",
        Format::Html => "html",
    }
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
