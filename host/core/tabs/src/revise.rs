//! Rejects, undoes or redoes a change in a tab and its file, and records that for the agent.

use std::ops::Range;

use cas_api::{Author, Code, Error, FileEffect, Outcome, TabChange, TabEffect, TabId};
use cas_store::{Tab, agent::Revision};

use crate::{
    binding,
    contracts::Approved,
    disk,
    disk::UserFiles,
    history,
    transaction::{Step, Transaction},
};

pub fn step(
    tx: &mut Transaction,
    files: UserFiles,
    id: &TabId,
    step: Step,
) -> Result<Outcome, Error> {
    let before = tx.tab(id)?;
    let effect = tx.step(id, step)?;
    // Undoing or redoing a change that was never saved must leave the file alone.
    let was_unsaved = step == Step::Redo && tx.store.version(id, before.version)?.undoes_unsaved;
    conclude(tx, files, &before, !before.is_unsaved() && !was_unsaved, effect)
}

/// Replaces `bytes` of the version `base` with `new`. Fails if those lines have changed since.
pub fn splice(
    tx: &mut Transaction,
    files: UserFiles,
    base: Tab,
    bytes: Range<usize>,
    new: &str,
    note: &str,
) -> Result<Outcome, Error> {
    let (old, before) = (tx.store.content(&base.id, base.version)?, tx.tab(&base.id)?);
    let outside = || Error::usage(Code::Request, "those bytes are not in that version");
    old.get(bytes.clone()).ok_or_else(outside)?;
    let text = [&old[..bytes.start], new, &old[bytes.end..]].concat();
    let current = tx.store.content(&base.id, before.version)?;
    let clashes = cas_text::merge(&old, &current, &text).alternative.is_some();
    Code::CurrentBase.require(!clashes, "those lines have been changed since")?;

    let reviewed = history::last_generated(tx.store, &before)?.map(|(number, _)| number);
    let is_in_file =
        before.file.as_ref().is_some_and(|file| file.version >= reviewed.unwrap_or(before.version));
    tx.write(&base, &Approved::by_user(text)?, note)?;
    let is_same = tx.tab(&base.id)?.version == before.version;
    let effect = if is_same { TabEffect::Unchanged } else { TabEffect::Updated };
    conclude(tx, files, &before, is_in_file, effect)
}

/// Finishes a revision of the tab `before`: records it for the agent, and applies it to the file if
/// `is_in_file`. If the file cannot be written it fails, so the tab stays as it was.
fn conclude(
    tx: &mut Transaction,
    files: UserFiles,
    before: &Tab,
    is_in_file: bool,
    effect: TabEffect,
) -> Result<Outcome, Error> {
    let (id, tab) = (&before.id, tx.tab(&before.id)?);
    let is_new = tab.version != before.version;
    if is_new && tx.store.last_step(&tx.session.id)?.is_some() {
        tx.store
            .add_revision(&tx.session.id, &Revision { tab: id.clone(), version: tab.version })?;
    }
    let is_written = is_new && is_in_file && write_through(tx, files, before, tab)?;
    let tab = tx.tab(id)?;
    let text = tx.store.content(id, tab.version)?;
    let exists = tab.file.as_ref().filter(|_| is_written).map(|file| file.path.exists());
    let file = exists.map(|exists| if exists { FileEffect::Written } else { FileEffect::Removed });
    tx.show(tab, text, TabChange { effect, file, offer_by: None })
}

/// Applies the change from `before` to `tab` to the file, without the tab's other unsaved changes.
/// Returns whether the file was written.
fn write_through(
    tx: &mut Transaction,
    files: UserFiles,
    before: &Tab,
    mut tab: Tab,
) -> Result<bool, Error> {
    let path = tab.file.as_ref().map(|file| file.path.clone());
    let Some(path) = path.filter(|path| path.exists()) else { return Ok(false) };
    let on_disk = disk::read_bound(files.disk, &path)?;
    let (old, new) =
        (tx.store.content(&tab.id, before.version)?, tx.store.content(&tab.id, tab.version)?);
    let wanted = cas_text::merge(&old, &on_disk, &new).text;
    if wanted == on_disk {
        return Ok(false);
    }
    // If the user rejects all the text of a file that the agent created, the file is removed.
    match wanted.is_empty() && tx.store.version(&tab.id, 1)?.turn.is_some() {
        true => disk::remove(files, &path, &on_disk)?,
        false => disk::swap(files, &path, &on_disk, &wanted)?,
    }
    match wanted == new {
        true => tx.bind(&mut tab, Some(&path))?,
        false => binding::follow(tx, path, (None, wanted), Author::File, None)?,
    }
    Ok(true)
}
