//! `cas backup` and `cas restore`. They do not load the configuration, which may be broken.

use std::path::Path;

use cas_api::{Code, Error};
use cas_os::paths::RealPath;
use cas_store::{Store, StoreError};
use serde_json::json;

use crate::{console, wiring::unopened};

pub fn back_up(store: &Path, file: &Path, json: bool) -> Result<(), Error> {
    require_new(file)?;
    require_filled(store)?;
    let source = Store::open_checked(store).map_err(|cause| unopened(store, cause))?;
    source.back_up(file).map_err(|cause| unwritten(file, cause))?;
    let (sessions, tabs) = count(&source)?;
    let words = format!("wrote {} with {}", file.display(), extent(sessions, tabs));
    let facts = json!({ "file": file.to_string_lossy(), "sessions": sessions, "tabs": tabs });
    console::report(&words, facts, json)
}

pub fn salvage(store: &Path, file: &Path, json: bool) -> Result<(), Error> {
    require_new(file)?;
    let failed =
        |cause: StoreError| cause.after(format_args!("cannot salvage {}", store.display()));
    let cas_store::Salvaged { sessions, tabs, set_back, with_gaps, lost_exchanges, lost } =
        cas_store::salvage(store, file).map_err(failed)?;
    let name = file.to_string_lossy();
    let mut words = format!("wrote {name} with {}", extent(sessions, tabs));
    words.extend(set_back.iter().map(|it| format!("\n\"{it}\" is at an earlier version")));
    words.extend(with_gaps.iter().map(|it| format!("\n\"{it}\" has lost earlier versions")));
    words.extend(
        (lost_exchanges > 0).then(|| format!("\nmessages lost from chats: {lost_exchanges}")),
    );
    words.extend(lost.iter().map(|it| format!("\n\"{it}\" is lost")));
    words += "\n`cas restore` puts it in the store's place, and keeps the damaged file.";
    let facts = json!({ "file": name, "sessions": sessions, "tabs": tabs, "set_back": set_back,
        "with_gaps": with_gaps, "lost": lost, "lost_exchanges": lost_exchanges });
    console::report(&words, facts, json)
}

pub fn restore(store: &Path, file: &Path, json: bool) -> Result<(), Error> {
    // Resolve the path, so that a store which is a symlink to another disk stays a symlink.
    let store = &store.real_path().unwrap_or_else(|_| store.to_owned());
    if file.real_path().is_ok_and(|file| file == *store) {
        return Err(Error::usage(Code::File, format!("{} is the store itself", file.display())));
    }
    require_filled(file)?;
    let unusable =
        |cause| Error::failed(Code::Store, format!("cannot restore {}: {cause}", file.display()));
    let backup = Store::inspect(file).and_then(|it| it.census().map(|_| it)).map_err(unusable)?;
    let time = jiff::Zoned::now().strftime("%Y%m%d-%H%M%S%.3f");
    let kept = backup.restore(store, store.with_added_extension(format!("before-{time}")));
    let kept = kept.map_err(|cause| unwritten(store, cause))?;
    let kept = kept.as_deref().map(Path::to_string_lossy);
    let (sessions, tabs) = count(&backup)?;
    let mut words = format!("restored {}", extent(sessions, tabs));
    words.extend(kept.iter().map(|kept| format!("\nthe store as it was is {kept}")));
    console::report(&words, json!({ "sessions": sessions, "tabs": tabs, "kept": kept }), json)
}

/// Fails if the file is missing or empty, since opening it would create an empty store.
fn require_filled(path: &Path) -> Result<(), Error> {
    let why = match path.metadata() {
        Ok(about) if about.is_file() && about.len() > 0 => return Ok(()),
        Ok(_) => format!("{} is empty or not a file", path.display()),
        Err(cause) => format!("cannot read {}: {cause}", path.display()),
    };
    Err(Error::usage(Code::File, why))
}

fn require_new(file: &Path) -> Result<(), Error> {
    let taken = format!("{} exists, and a backup never overwrites a file", file.display());
    file.symlink_metadata().map_or(Ok(()), |_| Err(Error::usage(Code::File, taken)))
}

fn unwritten(file: &Path, cause: StoreError) -> Error {
    cause.after(format_args!("cannot write {}", file.display()))
}

fn count(store: &Store) -> Result<(usize, usize), Error> {
    store.read(|read| {
        let sessions = read.sessions()?;
        let tabs = sessions.iter().map(|it| read.tabs(&it.id).map(|tabs| tabs.len()));
        Ok((sessions.len(), tabs.sum::<Result<_, _>>()?))
    })
}

pub fn extent(sessions: usize, tabs: usize) -> String {
    let ending = |count| if count == 1 { "" } else { "s" };
    format!("{sessions} session{} and {tabs} tab{}", ending(sessions), ending(tabs))
}
