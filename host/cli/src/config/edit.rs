//! Edits `config.toml` on the user's behalf.

use std::{fs, io, path::Path};

use cas_api::{Code, Error};

use super::{Config, SCHEMA, bad, read};

impl Config {
    /// Applies `change` to the file at `path`, keeping its comments and layout.
    pub fn edit(
        path: &Path,
        change: impl FnOnce(&mut toml_edit::DocumentMut),
    ) -> Result<(), Error> {
        let failed = |cause: io::Error| {
            Error::failed(Code::Config, format!("cannot write {}: {cause}", path.display()))
        };
        // Hold the lock to the end, so that two processes do not undo each other's change.
        let lock = fs::File::create(path.with_extension("lock")).map_err(failed)?;
        lock.lock().map_err(failed)?;
        let text = read(path)?;
        toml::from_str::<Self>(&text).map_err(|cause| bad(path, cause))?;
        let mut document: toml_edit::DocumentMut =
            text.parse().map_err(|cause| bad(path, cause))?;
        document.entry("schema").or_insert(toml_edit::value(i64::from(SCHEMA)));
        change(&mut document);

        cas_os::files::replace(path, document.to_string().as_bytes(), 0o600).map_err(failed)
    }
}

/// Returns the table `name` in `parent`, ignoring case, and creates it if it is missing.
pub fn table<'a>(parent: &'a mut toml_edit::Item, name: &str) -> &'a mut toml_edit::Item {
    let same = |key: &&str| key.eq_ignore_ascii_case(name);
    let existing =
        parent.as_table_like().and_then(|table| table.iter().map(|(key, _)| key).find(same));
    let (name, inline) = (existing.unwrap_or(name).to_owned(), parent.is_inline_table());
    let mut new = toml_edit::Table::new();
    new.set_implicit(true);
    let new = if inline { toml_edit::value(new.into_inline_table()) } else { new.into() };
    parent[&name].or_insert(new)
}

/// Replaces a value, keeping the comment next to it.
pub fn set(place: &mut toml_edit::Item, mut new: toml_edit::Item) {
    if let Some((old, new)) = place.as_value().zip(new.as_value_mut()) {
        *new.decor_mut() = old.decor().clone();
    }
    *place = new;
}
