//! Keeps a tab and its file in step. A tab holds the file's exact text, BOM and line ends included.

use std::path::{Path, PathBuf};

use cas_api::{Author, Code, Error, Kind, Outcome, TabId};
use cas_store::{Read, Tab};

use crate::{
    contracts::Approved,
    disk::read_file,
    query,
    transaction::{Transaction, WriteOptions},
};

/// Brings a change that cas has made to a file into the file's tab. If no such tab is open and
/// `kind` is given, it opens one, which starts with the text in `before`.
pub fn follow(
    tx: &mut Transaction,
    path: PathBuf,
    (before, after): (Option<String>, String),
    author: Author,
    kind: Option<Kind>,
) -> Result<(), Error> {
    let bound = query::bound_to(tx.store, &tx.session, &path)?.into_iter().next();
    let title = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut tab = match (bound, kind) {
        (Some(tab), _) if tab.open || kind.is_some() => tab,
        (None, Some(kind)) => Tab::new(tx.session.id.clone(), &title, kind),
        _ => return Ok(()),
    };
    if let Some(before) = before {
        take_in(tx, &tab, path.clone(), before, Author::File)?;
        tab = tx.tab(&tab.id)?;
    }
    take_in(tx, &tab, path, after, author).map(drop)
}

/// Merges a file's text into its tab. Returns `None` if the file is unchanged since the last sync.
pub fn take_in(
    tx: &mut Transaction,
    tab: &Tab,
    path: PathBuf,
    text: String,
    author: Author,
) -> Result<Option<Outcome>, Error> {
    let synced =
        tab.file.as_ref().map(|file| tx.store.content(&tab.id, file.version)).transpose()?;
    if synced.as_ref() == Some(&text) {
        return Ok(None);
    }
    let own = synced.as_ref().map(|_| tx.store.content(&tab.id, tab.version)).transpose()?;
    // The file's own text becomes a version first, to be the ancestor of the next merge.
    let options =
        WriteOptions { note: "read from the file", file: Some(&path), ..WriteOptions::default() };
    let outcome = tx.write_as(tab, &Approved::copied(text.clone(), author)?, options)?;
    let bound = tx.tab(&tab.id)?;
    let Some(own) = own.filter(|own| Some(own) != synced.as_ref() && *own != text) else {
        return Ok(Some(outcome));
    };
    let (note, ancestor) = ("merged with the file", synced.as_deref());
    let options = WriteOptions { note, ancestor, prevails: true, ..WriteOptions::default() };
    tx.write_as(&Tab { version: tab.version, ..bound }, &Approved::by_user(own)?, options).map(Some)
}

/// Gives a tab's text the BOM and line ends of its file, which a text from elsewhere may lack.
pub fn keep_style(tx: &mut Transaction, id: &TabId) -> Result<(), Error> {
    let (before, tab) = (tx.session.clone(), tx.tab(id)?);
    let Some(file) = &tab.file else { return Ok(()) };
    let (synced, text) = (tx.store.content(id, file.version)?, tx.store.content(id, tab.version)?);
    let styled = cas_text::in_style_of(&synced, &text);
    if styled != text {
        tx.write(&tab, &Approved::by_user(styled)?, "given the file's BOM and line ends")?;
        tx.session = before;
    }
    Ok(())
}

/// Returns the file's text. Fails if saving `text` would overwrite a change in the file that the
/// user has not yet accepted or rejected.
pub fn check_seen(read: &Read, tab: &Tab, path: &Path, text: &str) -> Result<String, Error> {
    let on_disk = read_file(path)?;
    let synced = tab.file.as_ref().filter(|file| file.path == path);
    let synced = synced.map(|file| read.content(&tab.id, file.version)).transpose()?;
    let why = format_args!("{} has text that this tab has not seen", path.display());
    (Code::FileUnchanged.require(on_disk == text || Some(&on_disk) == synced.as_ref(), why))
        .map_err(|error| error.hint("Save with --force to overwrite it."))?;
    let waits = query::offers(read, tab)?.iter().any(|offer| offer.author == Author::File);
    let why = format_args!("the same lines were changed in {} and in the tab", path.display());
    (Code::FileUnchanged.require(!waits || synced.is_none(), why)).map_err(|error| {
        error.hint("/keep takes the file's lines and /discard keeps yours. Then save again.")
    })?;
    Ok(on_disk)
}
