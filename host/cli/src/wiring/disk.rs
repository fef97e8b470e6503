//! The files that the user opens, saves and exports, under the policy's overall ceilings.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use cas_api::Error;
use cas_os::folder::{self, Folder};
use cas_policy::{Effect, Gate, Guard, Subject, audit::Event, disk::resolve};
use cas_ports::Disk;

pub struct GatedDisk {
    gate: Gate,
    home: PathBuf,
}

impl GatedDisk {
    pub fn new(guard: Arc<Guard>, home: PathBuf) -> Self {
        Self { gate: Gate::new(guard, Subject::Host, Vec::new()), home }
    }

    fn write(
        &self,
        path: PathBuf,
        bytes: usize,
        make_folders: bool,
        write: impl FnOnce(Folder, &OsStr) -> io::Result<()>,
    ) -> Result<PathBuf, Error> {
        let effect = Effect::Write { path: &path, folders: &[] };
        self.gate.bounds()?.pass(&effect, Event::Write { path: &path, bytes })?;
        let written =
            Folder::holding(&path, make_folders).and_then(|(folder, name)| write(folder, name));
        written.map_err(|cause| failed("write", &path, cause)).map(|()| path)
    }
}

impl Disk for GatedDisk {
    fn open(&self, path: &Path) -> Result<(PathBuf, File), Error> {
        let path = resolve(path);
        self.gate.bounds()?.check(&Effect::Read { path: &path, folders: &[] })?;
        folder::open(&path).map_err(|cause| failed("open", &path, cause)).map(|file| (path, file))
    }

    fn replace(&self, path: &Path, text: &str) -> Result<PathBuf, Error> {
        self.write(resolve(path), text.len(), false, |folder, name| {
            folder.replace(name, text.as_bytes())
        })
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
        self.gate.bounds()?.pass(&effect, Event::Write { path, bytes: 0 })
    }

    fn list(&self, directory: &Path, most: usize) -> Result<Vec<String>, Error> {
        let (directory, bounds) = (resolve(directory), self.gate.bounds()?);
        let walk = ignore::WalkBuilder::new(&directory).require_git(false).build().flatten();
        let files =
            walk.filter(|entry| entry.file_type().is_some_and(|it| it.is_file())).take(most);
        let name = |entry: ignore::DirEntry| {
            let may_be_read = bounds.allows(&Effect::Read { path: entry.path(), folders: &[] });
            Some(entry.path().strip_prefix(&directory).ok()?.to_str()?.to_owned())
                .filter(|_| may_be_read)
        };
        let mut names: Vec<_> = files.filter_map(name).collect();
        names.sort();
        Ok(names)
    }

    fn survey(&self, directory: &Path, most: usize) -> Result<Vec<String>, Error> {
        let (directory, mut names) = (resolve(directory), Vec::new());
        let mut walk = ignore::WalkBuilder::new(&directory);
        walk.standard_filters(false).git_ignore(true).parents(true).require_git(false);
        for entry in walk.filter_entry(|entry| entry.file_name() != ".git").build() {
            let entry = entry.map_err(|cause| Error::failed("file", cause))?;
            // One of these can exclude itself.
            let is_folder = entry.file_type().is_some_and(|it| it.is_dir());
            let path = if is_folder { entry.path().join(".gitignore") } else { entry.into_path() };
            let name =
                path.strip_prefix(&directory).ok().filter(|_| path.symlink_metadata().is_ok());
            names.extend(name.map(|name| name.to_string_lossy().into_owned()));
            if names.len() >= most {
                break;
            }
        }
        names.sort();
        names.dedup();
        Ok(names)
    }

    fn home(&self) -> &Path {
        &self.home
    }
}

fn failed(verb: &str, path: &Path, cause: io::Error) -> Error {
    Error::failed("file", format!("cannot {verb} {}: {cause}", path.display()))
}
