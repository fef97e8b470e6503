//! `tabs` and `write_tab`.

use cas_sdk::{
    Error,
    workspaces::{self, Tab},
};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Read {
    title: Option<String>,
}

#[derive(Deserialize)]
pub struct Write {
    title: String,
    content: String,
    old: Option<String>,
    kind: Option<String>,
}

fn find(title: &str) -> Result<Option<Tab>, Error> {
    let is_it = |tab: &Tab| tab.title.to_lowercase() == title.trim().to_lowercase();
    Ok(workspaces::tabs()?.into_iter().find(is_it))
}

fn missing(title: &str) -> Error {
    Error::invalid(format!("no open tab is called \"{title}\""))
}

pub fn read(Read { title }: Read) -> Result<String, Error> {
    if let Some(title) = title.filter(|title| !title.is_empty()) {
        return workspaces::read(&find(&title)?.ok_or_else(|| missing(&title))?.id);
    }
    let line = |tab: Tab| {
        format!("{} ({}{})\n", tab.title, tab.kind, if tab.active { ", selected" } else { "" })
    };
    let list: String = workspaces::tabs()?.into_iter().map(line).collect();
    Ok(if list.is_empty() { "[no tab is open]".into() } else { list })
}

pub fn write(Write { title, content, old, kind }: Write) -> Result<String, Error> {
    match (find(&title)?, old.filter(|old| !old.is_empty())) {
        (None, None) => {
            _ = workspaces::create(&title, kind.as_deref().unwrap_or("document"), &content)?
        }
        (None, Some(_)) => return Err(missing(&title)),
        (Some(tab), None) => workspaces::update(&tab.id, &content)?,
        (Some(tab), Some(old)) => {
            let text = workspaces::read(&tab.id)?;
            let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
            let [old, new] = [old, content].map(|it| it.replace("\r\n", "\n").replace('\n', end));
            match text.matches(&old).count() {
                1 => workspaces::update(&tab.id, &text.replacen(&old, &new, 1))?,
                count => {
                    return Err(Error::invalid(format!("old occurs {count} times, and must once")));
                }
            }
        }
    }
    Ok(format!("\"{title}\" is written"))
}
