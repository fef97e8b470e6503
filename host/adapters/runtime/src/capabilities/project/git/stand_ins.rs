//! Private copies that replace a repository's files during one command. The command may change a
//! copy freely, and afterwards only the harmless changes are written to the real file.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use cas_os::{
    files::read_open,
    folder::{self, Folder},
};
use cas_policy::disk::resolve;

use super::config::{self, Entry};

#[derive(Debug)]
pub struct StandIn {
    pub real: PathBuf,
    pub copy: PathBuf,
    kind: Kind,
}

/// What a stand-in replaces. The bytes are the copy's initial content.
#[derive(Debug)]
enum Kind {
    Config(Vec<u8>),
    Excludes(Vec<u8>),
    GeneratedHooks,
}

/// Reads a file without following symlinks, since a command may have planted one.
fn read(real: &Path) -> io::Result<Vec<u8>> {
    read_open(folder::open(real)?, config::MOST_BYTES)
}

fn place_for(real: &Path, own_home: &Path) -> io::Result<PathBuf> {
    let folder = tempfile::Builder::new().prefix(".git-").tempdir_in(own_home)?.keep();
    Ok(resolve(&folder).join(real.file_name().unwrap_or_default()))
}

impl StandIn {
    /// Creates a stand-in for a configuration file. It contains `text` if given, or else a copy.
    pub fn config(real: PathBuf, text: Option<String>, own_home: &Path) -> io::Result<Self> {
        let text = text.map_or_else(|| read(&real), |text| Ok(text.into()))?;
        let copy = place_for(&real, own_home)?;
        fs::write(&copy, &text).map(|()| Self { real, copy, kind: Kind::Config(text) })
    }

    /// Creates a stand-in for `info/exclude` with `more` added. A missing real file is created.
    pub fn excludes(store: &Path, more: &[u8], own_home: &Path) -> io::Result<Self> {
        let real = store.join("info/exclude");
        if !real.exists() {
            let (folder, name) = Folder::holding(&real, true)?;
            folder.create(name, b"")?;
        }
        let (text, copy) =
            ([&read(&real)?, &b"\n"[..], more].concat(), place_for(&real, own_home)?);
        fs::write(&copy, &text).map(|()| Self { real, copy, kind: Kind::Excludes(text) })
    }

    /// Creates a stand-in for a hooks folder that installs regenerate. Changes to it are dropped.
    pub fn generated_hooks(real: PathBuf, own_home: &Path) -> io::Result<Self> {
        let copy = place_for(&real, own_home)?;
        fs::create_dir(&copy)?;
        for entry in fs::read_dir(&real)? {
            let (entry, to) = entry.map(|it| (it.path(), copy.join(it.file_name())))?;
            fs::write(&to, read(&entry)?)?;
            fs::set_permissions(&to, entry.metadata()?.permissions())?;
        }
        Ok(Self { real, copy, kind: Kind::GeneratedHooks })
    }

    /// Writes the copy's harmless changes to the real file, and returns the keys of the changed
    /// settings that were refused. Returns `None` if the copy is unchanged.
    pub fn store(&self) -> Option<Vec<String>> {
        let (Kind::Config(before) | Kind::Excludes(before)) = &self.kind else { return None };
        let now = read(&self.copy).ok();
        if now.as_ref() == Some(before) {
            return None;
        }
        let refused = now.and_then(|now| match self.kind {
            Kind::Config(_) => self.store_settings(before, &now),
            _ => self.store_excludes(before, &now).ok().map(|()| Vec::new()),
        });
        refused.or_else(|| Some(vec![self.real.display().to_string()]))
    }

    fn store_settings(&self, before: &[u8], now: &[u8]) -> Option<Vec<String>> {
        let (before, now) = (config::parse(before)?, config::parse(now)?);
        let of_key = |entries: &[Entry], key: &str| {
            Vec::from_iter(entries.iter().filter(|entry| entry.key == key).cloned())
        };
        let set = |arguments: &[&str]| config::edit(&self.real, arguments);
        // The command may have replaced a parent folder with a symlink.
        (resolve(&self.real) == self.real).then_some(())?;
        let (mut refused, mut seen) = (Vec::new(), BTreeSet::new());
        for key in now.iter().chain(&before).map(|it| &it.key).filter(|key| seen.insert(*key)) {
            let (old, new) = (of_key(&before, key), of_key(&now, key));
            let store = || match new.split_first() {
                None => set(&["--unset-all", "--", key]),
                Some((first, rest)) => {
                    set(&["--replace-all", "--", key, &first.value])
                        && rest.iter().all(|entry| set(&["--add", "--", key, &entry.value]))
                }
            };
            if old != new && !(old.iter().chain(&new).all(Entry::is_harmless) && store()) {
                refused.push(key.clone());
            }
        }
        Some(refused)
    }

    fn store_excludes(&self, before: &[u8], now: &[u8]) -> io::Result<()> {
        let lines = |text| Vec::from_iter(<[u8]>::split(text, |byte| *byte == b'\n'));
        let (before, now, old) = (lines(before), lines(now), read(&self.real)?);
        let mut kept = Vec::from_iter(old.split(|byte| *byte == b'\n'));
        kept.pop_if(|last| last.is_empty());
        kept.retain(|line| now.contains(line) || !before.contains(line));
        kept.extend(now.iter().filter(|line| !before.contains(line)));
        kept.push(b"");
        let (folder, name) = Folder::holding(&self.real, false)?;
        let swapped = folder.swap(name, &old, &kept.join(&b'\n'))?;
        swapped.map(drop).ok_or_else(|| io::Error::other("it has changed meanwhile"))
    }
}
