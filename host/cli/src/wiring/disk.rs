//! File access for the user's open, save and export, within the policy's overall ceilings.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs::{File, FileType},
    io,
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use cas_api::Error;
use cas_os::{
    folder::{self, Folder},
    paths::with_slashes,
    walk::{Found, IgnoreFiles, Walk},
};
use cas_policy::{Effect, Permissions, audit::Event, disk::resolve};
use cas_ports::Disk;
use parking_lot::Mutex;

use super::file_error;

pub struct CheckedDisk {
    permissions: Permissions,
    home: PathBuf,
}

impl CheckedDisk {
    pub fn new(permissions: Permissions, home: PathBuf) -> Self {
        Self { permissions, home }
    }

    fn write(
        &self,
        path: PathBuf,
        bytes: usize,
        make_folders: bool,
        write: impl FnOnce(Folder, &OsStr) -> io::Result<()>,
    ) -> Result<PathBuf, Error> {
        let effect = Effect::Write { path: &path, folders: &[] };
        self.permissions.current()?.pass(&effect, Event::Write { path: &path, bytes })?;
        let written =
            Folder::holding(&path, make_folders).and_then(|(folder, name)| write(folder, name));
        written.map_err(|cause| file_error("write", &path, cause)).map(|()| path)
    }
}

impl Disk for CheckedDisk {
    fn open(&self, path: &Path) -> Result<(PathBuf, File), Error> {
        let path = resolve(path);
        self.permissions.current()?.check(&Effect::Read { path: &path, folders: &[] })?;
        let file = folder::open(&path).map_err(|cause| file_error("open", &path, cause))?;
        Ok((path, file))
    }

    fn replace(&self, path: &Path, bytes: &[u8]) -> Result<PathBuf, Error> {
        self.write(resolve(path), bytes.len(), false, |folder, name| folder.replace(name, bytes))
    }

    fn create(&self, path: &Path, text: &str) -> Result<Option<PathBuf>, Error> {
        if path.symlink_metadata().is_ok() {
            return Ok(None);
        }
        let create = |folder: Folder, name: &OsStr| folder.create(name, text.as_bytes());
        self.write(resolve(path), text.len(), true, create).map(Some)
    }

    fn swap(&self, real: &Path, old: &[u8], new: &[u8]) -> Result<bool, Error> {
        let mut swapped = None;
        self.write(real.to_owned(), new.len(), false, |folder, name| {
            swapped = folder.swap(name, old, new)?;
            swapped.iter().try_for_each(File::sync_all)
        })?;
        Ok(swapped.is_some())
    }

    fn admit_write(&self, path: &Path) -> Result<(), Error> {
        let effect = Effect::Write { path, folders: &[] };
        self.permissions.current()?.pass(&effect, Event::Write { path, bytes: 0 })
    }

    fn list(&self, directory: &Path, most: usize) -> Result<Vec<String>, Error> {
        let (directory, current) = (resolve(directory), self.permissions.current()?);
        let is_shown = |path: &Path, _| {
            path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
        };
        let files = walk(&directory, IgnoreFiles::All, &is_shown, most, |found| match found {
            Found::Entry(path, kind) if kind.is_file() => Some(path),
            _ => None,
        });
        let name = |path: PathBuf| {
            let may_be_read = current.allows(&Effect::Read { path: &path, folders: &[] });
            let name = path.strip_prefix(&directory).ok()?;
            (may_be_read && name.to_str().is_some()).then(|| with_slashes(name))
        };
        let mut names = Vec::from_iter(files.unwrap_or_default().into_iter().filter_map(name));
        names.sort();
        Ok(names)
    }

    fn survey(&self, directory: &Path, most: usize) -> Result<Vec<String>, Error> {
        let (directory, closed) = (resolve(directory), Mutex::new(None));
        // Look for `.gitignore` files directly, because one can ignore itself.
        let rules_in = |folder: &Path| {
            Some(folder.join(".gitignore")).filter(|it| it.symlink_metadata().is_ok())
        };
        let is_wanted = |path: &Path, _| !path.ends_with(".git");
        let pick = |found: Found| match found {
            Found::Entry(path, kind) if kind.is_dir() => rules_in(&path),
            Found::Entry(path, _) => Some(path),
            Found::Ignored(..) => None,
            Found::Closed(path) => closed.lock().replace(path).and(None),
        };
        // Double the limit, since a `.gitignore` may be found twice.
        let paths = walk(&directory, IgnoreFiles::OnlyGitignore, &is_wanted, 2 * most, pick);
        if let Some(path) = closed.into_inner() {
            return Err(file_error("list", &path, io::ErrorKind::PermissionDenied.into()));
        }
        let paths = paths.map_err(|cause| file_error("list", &directory, cause))?;
        let name = |path: PathBuf| path.strip_prefix(&directory).ok().map(with_slashes);
        let names =
            BTreeSet::from_iter(paths.into_iter().chain(rules_in(&directory)).filter_map(name));
        Ok(names.into_iter().take(most).collect())
    }

    fn home(&self) -> &Path {
        &self.home
    }
}

/// Walks `folder`, and returns up to `most` of the paths that `pick` selects.
fn walk(
    folder: &Path,
    ignore_files: IgnoreFiles,
    wants: &(dyn Fn(&Path, FileType) -> bool + Sync),
    most: usize,
    pick: impl Fn(Found) -> Option<PathBuf> + Sync,
) -> io::Result<Vec<PathBuf>> {
    let paths = Mutex::new(Vec::new());
    let visit = |found: Vec<Found>| {
        let (picked, mut paths) =
            (Vec::from_iter(found.into_iter().filter_map(&pick)), paths.lock());
        paths.extend(picked);
        paths.truncate(most);
        if paths.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    Walk { ignore_files, wants, visit: &visit }.run(folder).map(|()| paths.into_inner())
}
