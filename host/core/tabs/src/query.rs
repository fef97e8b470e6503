//! Reads a session's tabs, drafts and offers, and converts them to the forms that clients get.

use std::path::Path;

use cas_api as api;
use cas_api::{Author, Code, Error, TabId};
use cas_store::{Draft, Label, Read, Session, Tab};
use cas_text::merge;

pub fn is_generated(author: &Author) -> bool {
    matches!(author, Author::Model(_) | Author::Plugin(_))
}

pub fn existing(tab: &Tab, version: u64) -> Result<u64, Error> {
    let why = format_args!("\"{}\" has versions 1 to {}", tab.title, tab.version);
    Code::TabExists.require((1..=tab.version).contains(&version), why).map(|()| version)
}

pub fn offers(read: &Read, tab: &Tab) -> Result<Vec<Draft>, Error> {
    let drafts = read.drafts(&tab.session)?.into_iter();
    Ok(drafts.filter(|draft| draft.is_offer && draft.tab.id == tab.id).collect())
}

/// Returns the tab's current text, and the text that it would have if the offer were accepted.
pub fn with_offer(read: &Read, tab: &Tab, offer: &Draft) -> Result<(String, String), Error> {
    let current = read.content(&tab.id, tab.version)?;
    let merged = merge(&read.content(&tab.id, offer.tab.version)?, &current, &offer.text);
    Ok((current, merged.alternative.unwrap_or(merged.text)))
}

pub fn same_title(one: &str, other: &str) -> bool {
    folded(one) == folded(other)
}

pub fn folded(title: &str) -> String {
    title.trim().to_lowercase()
}

pub fn open_tabs(read: &Read, session: &Session) -> Result<Vec<Tab>, Error> {
    Ok(read.tabs_where(&session.id, |tab| tab.open)?)
}

pub fn open_labels(read: &Read, session: &Session) -> Result<Vec<Label>, Error> {
    Ok(read.labels(&session.id)?.into_iter().filter(|tab| tab.open).collect())
}

/// Returns the session's tabs that are bound to this file, open or closed, oldest first.
pub fn bound_to(read: &Read, session: &Session, path: &Path) -> Result<Vec<Tab>, Error> {
    let mut tabs = read.tabs_where(&session.id, |tab| tab.has_file)?;
    tabs.retain(|tab| tab.file.as_ref().is_some_and(|file| file.path == path));
    Ok(tabs)
}

/// Finds a tab by id in any session, or by title in this one. It prefers open, then newer tabs.
pub fn find(read: &Read, session: &Session, name: &str) -> Result<Tab, Error> {
    if let Some(tab) = read.tab(&TabId(name.to_owned()))? {
        return Ok(tab);
    }
    let named = read.tabs_where(&session.id, |tab| same_title(&tab.title, name))?;
    named.into_iter().max_by_key(|tab| tab.open).ok_or_else(|| {
        Error::failed(Code::TabExists, format!("no tab is called \"{name}\""))
            .hint("`cas ws list --all` lists them.")
    })
}

pub fn view(tab: Tab, session: &Session) -> api::Tab {
    api::Tab {
        active: session.active.as_ref() == Some(&tab.id),
        modified: tab.is_unsaved(),
        id: tab.id,
        title: tab.title,
        kind: tab.kind,
        version: tab.version,
        open: tab.open,
        session: tab.session,
        language: tab.language,
        file: tab.file.map(|binding| binding.path),
    }
}

pub fn draft_view(Draft { id, tab, text, problem, .. }: Draft) -> api::Draft {
    let Tab { id: tab, title, kind, language, .. } = tab;
    api::Draft { id, tab, title, kind, language, text, problem }
}

pub fn offer_view(read: &Read, tab: &Tab, offer: Draft) -> Result<api::Offer, Error> {
    let (current, offered) = with_offer(read, tab, &offer)?;
    let hunks = cas_text::hunks(&current, &offered);
    let (id, author, writer) = (offer.id, offer.author, offer.writer.unwrap_or(0));
    Ok(api::Offer { id, tab: tab.id.clone(), author, version: tab.version, hunks, writer })
}
