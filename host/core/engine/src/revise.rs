//! A rejection, an undo or a redo in a tab. It reaches the tab's file, and the agent is told of it.

use std::ops::Range;

use cas_api::{Author, Code, Error, Outcome, TabId};
use cas_store::{Tab, agent::Revision};

use crate::{
    Home,
    contracts::Approved,
    desk::{Step, Transaction},
    files, history,
};

pub fn step(desk: &mut Transaction, home: &Home, id: &TabId, step: Step) -> Result<Outcome, Error> {
    let before = desk.tab(id)?;
    let verb = desk.step(id, step)?;
    // A change that was never saved is not in the file to be taken back, nor does a redo save it.
    let was_unsaved = step == Step::Redo && desk.store.version(id, before.version)?.undoes_unsaved;
    conclude(desk, home, &before, !before.is_unsaved() && !was_unsaved, verb)
}

/// The user has seen only the base, so whatever has been written over those bytes since stays.
pub fn splice(
    desk: &mut Transaction,
    home: &Home,
    base: Tab,
    bytes: Range<usize>,
    new: &str,
    note: &str,
) -> Result<Outcome, Error> {
    let (old, before) = (desk.store.content(&base.id, base.version)?, desk.tab(&base.id)?);
    let outside = || Error::usage(Code::Request, "those bytes are not in that version");
    old.get(bytes.clone()).ok_or_else(outside)?;
    let text = [&old[..bytes.start], new, &old[bytes.end..]].concat();
    let current = desk.store.content(&base.id, before.version)?;
    let clashes = cas_text::merge(&old, &current, &text).alternative.is_some();
    Code::CurrentBase.require(!clashes, "those lines have been changed since")?;

    let reviewed = history::last_generated(desk.store, &before)?.map(|(number, _)| number);
    let is_in_file =
        before.file.as_ref().is_some_and(|file| file.version >= reviewed.unwrap_or(before.version));
    desk.write(&base, &Approved::by_user(text)?, note)?;
    let verb =
        if desk.tab(&base.id)?.version == before.version { "no change to" } else { "updated" };
    conclude(desk, home, &before, is_in_file, verb)
}

/// `before` is the tab before the revision. If the file cannot be written, the tab stays as it was.
fn conclude(
    desk: &mut Transaction,
    home: &Home,
    before: &Tab,
    is_in_file: bool,
    verb: &str,
) -> Result<Outcome, Error> {
    let (id, tab) = (&before.id, desk.tab(&before.id)?);
    let is_new = tab.version != before.version;
    if is_new && desk.store.last_step(&desk.session.id)?.is_some() {
        desk.store
            .add_revision(&desk.session.id, &Revision { tab: id.clone(), version: tab.version })?;
    }
    let is_written = is_new && is_in_file && write_through(desk, home, before, tab)?;
    let tab = desk.tab(id)?;
    let (text, path) =
        (desk.store.content(id, tab.version)?, tab.file.clone().map(|file| file.path));
    match path.filter(|_| is_written).as_deref().and_then(|path| path.file_name()) {
        Some(name) => {
            let rest =
                if tab.is_unsaved() { "; the tab's other changes are not saved yet" } else { "" };
            let said = match tab.file.as_ref().is_some_and(|file| file.path.exists()) {
                true => format!("{verb} the file {} and its tab{rest}", name.display()),
                false => format!("removed the file {}{rest}", name.display()),
            };
            let mut outcome = desk.show(tab, text, verb)?;
            if let Outcome::Tab { report, .. } = &mut outcome {
                *report = said;
            }
            Ok(outcome)
        }
        None => desk.show(tab, text, verb),
    }
}

/// Makes that one change in the file, and none of the tab's others that are not saved. Returns
/// whether the file was written.
fn write_through(
    desk: &mut Transaction,
    home: &Home,
    before: &Tab,
    mut tab: Tab,
) -> Result<bool, Error> {
    let Some(path) = tab.file.as_ref().map(|file| file.path.clone()).filter(|it| it.exists())
    else {
        return Ok(false);
    };
    let on_disk = files::read_bound(&*home.disk, &path)?;
    let (old, new) =
        (desk.store.content(&tab.id, before.version)?, desk.store.content(&tab.id, tab.version)?);
    let wanted = cas_text::merge(&old, &on_disk, &new).text;
    if wanted == on_disk {
        return Ok(false);
    }
    // To reject all of a file that the agent has made is to reject the file.
    match wanted.is_empty() && desk.store.version(&tab.id, 1)?.turn.is_some() {
        true => files::remove(home, &path, &on_disk)?,
        false => files::swap(home, &path, &on_disk, &wanted)?,
    }
    match wanted == new {
        true => desk.bind(&mut tab, Some(&path))?,
        false => files::follow(desk, path, (None, wanted), Author::File, None)?,
    }
    Ok(true)
}
