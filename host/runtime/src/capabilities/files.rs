use std::{
    fs::File,
    io::{self, Read},
    path::{Component, Path, PathBuf},
    time::{Duration, Instant},
};

use cas_api::{Error, MAX_TEXT_BYTES};
use cas_policy::Effect;
use cas_signing::Right;

use super::Reply;
use crate::{
    bindings::cas::files::files::{Entry, Host},
    state::{Call, State},
};

const MAX_PATH_BYTES: usize = 4096;
const MAX_ENTRIES: usize = 100_000;
/// They hold this process's own variables and memory.
const SYSTEM: [&str; 3] = ["/proc", "/sys", "/dev"];

pub struct Places {
    /// What `~` stands for.
    pub home: PathBuf,
    /// Outside every grant.
    pub protected: Vec<PathBuf>,
}

impl Places {
    pub(crate) fn protected(&self) -> impl Iterator<Item = PathBuf> {
        self.protected.iter().map(|path| resolve(path)).chain(SYSTEM.map(PathBuf::from))
    }

    fn expand(&self, path: &str, directory: &Path) -> PathBuf {
        Path::new(path).strip_prefix("~").map_or(directory.join(path), |rest| self.home.join(rest))
    }
}

/// Follows links and `..` step by step. Where a step is missing it goes on by name, so that the
/// gate can refuse a path without telling whether it exists.
fn resolve(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut real, step| {
        if step == Component::ParentDir {
            real.pop();
            return real;
        }
        real.push(step);
        real.canonicalize().unwrap_or(real)
    })
}

impl Call {
    /// Each folder of the manifest, and where it is.
    fn folders(&self) -> impl Iterator<Item = (String, PathBuf)> {
        let (places, project) =
            (&self.code.runtime().options.places, resolve(&self.scope.directory));
        self.code.manifest().capabilities.files.iter().map(move |name| {
            let path = places.expand(name, &project);
            // A link in a project is not the user's doing, so it moves no grant.
            let in_project = !name.starts_with('~') && Path::new(name).is_relative();
            (name.clone(), if in_project { path.components().collect() } else { resolve(&path) })
        })
    }

    /// Those that are granted and there.
    pub(crate) fn granted_folders(&self) -> Vec<(String, PathBuf)> {
        let places = &self.code.runtime().options.places;
        let usable = |(name, real): &(String, PathBuf)| {
            self.gate.rights().allows(&Right::Files(name.clone()))
                && real.canonicalize().is_ok_and(|again| again == *real && again.is_dir())
                && !places.protected().any(|hidden| real.starts_with(hidden))
        };
        self.folders().filter(usable).collect()
    }

    /// Passes the gate, and gives the real path.
    pub(crate) fn readable(&mut self, path: &str) -> Result<PathBuf, Error> {
        self.in_command()?;
        if path.len() > MAX_PATH_BYTES {
            return Err(Error::usage("file", format!("a path is at most {MAX_PATH_BYTES} bytes")));
        }
        let places = &self.code.runtime().options.places;
        let asked = places.expand(path, &self.scope.directory);
        let real = resolve(&asked);
        let protected = places.protected().any(|hidden| real.starts_with(hidden));
        let holding = self.folders().filter(|(_, folder)| real.starts_with(folder) && !protected);
        let folders: Vec<_> = holding.map(|(name, _)| name).collect();
        let rights = || folders.iter().cloned().map(Right::Files);
        if rights().any(|right| self.usage.used.allows(&right)) {
            return self.unless_denied(|| Ok(real));
        }
        self.pass(&Effect::Read { path: &real, folders: &folders }).map_err(|denial| {
            if protected { denial.hint("cas's own files are outside every grant.") } else { denial }
        })?;
        self.usage.used.extend(rights().filter(|right| self.gate.rights().allows(right)));
        Ok(real)
    }

    async fn with_file<T: Send + 'static>(
        &mut self,
        path: String,
        work: fn(&Path) -> io::Result<T>,
    ) -> Reply<T> {
        let result = async {
            let real = self.readable(&path)?;
            let start = Instant::now();
            let done = tokio::task::spawn_blocking(move || work(&real)).await;
            self.pulse.beat(Duration::ZERO);
            self.pulse.charge(start.elapsed());
            done.unwrap_or_else(|panic| Err(panic.into())).map_err(|cause| {
                let code =
                    if cause.kind() == io::ErrorKind::NotFound { "not-found" } else { "file" };
                Error::failed(code, format!("cannot read {path}: {cause}"))
            })
        }
        .await;
        self.reply(result)
    }
}

impl Host for State {
    async fn read(&mut self, path: String) -> Reply<Vec<u8>> {
        self.call.with_file(path, read).await
    }

    async fn entries(&mut self, path: String) -> Reply<Vec<Entry>> {
        self.call.with_file(path, entries).await
    }
}

fn read(real: &Path) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (open(real)?, Vec::new());
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if file.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_TEXT_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_TEXT_BYTES >> 20)));
    }
    Ok(bytes)
}

fn entries(real: &Path) -> io::Result<Vec<Entry>> {
    let mut entries = listing(real)?.take(MAX_ENTRIES + 1).collect::<io::Result<Vec<_>>>()?;
    if entries.len() > MAX_ENTRIES {
        return Err(io::Error::other(format!("it has more than {MAX_ENTRIES} entries")));
    }
    entries.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(entries)
}

#[cfg(unix)]
fn listing(real: &Path) -> io::Result<impl Iterator<Item = io::Result<Entry>>> {
    use rustix::fs::{AtFlags, Dir, FileType, statat};

    let folder = open(real)?;
    let describe = |folder: &File, name: &std::ffi::CStr| {
        let about = statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        let kind = match FileType::from_raw_mode(about.st_mode) {
            FileType::RegularFile => "file",
            FileType::Directory => "folder",
            FileType::Symlink => "link",
            _ => "other",
        };
        let (name, size) = (name.to_string_lossy().into_owned(), about.st_size as u64);
        Some(Entry { name, kind: kind.into(), size, extras: Vec::new() })
            .filter(|entry| !matches!(&*entry.name, "." | ".."))
    };
    Ok(Dir::read_from(&folder)?.filter_map(move |entry| {
        entry.map(|entry| describe(&folder, entry.file_name())).map_err(Into::into).transpose()
    }))
}

#[cfg(not(unix))]
fn listing(real: &Path) -> io::Result<impl Iterator<Item = io::Result<Entry>>> {
    Ok(std::fs::read_dir(real)?.map(|entry| {
        let entry = entry?;
        let (name, about) = (entry.file_name().to_string_lossy().into_owned(), entry.metadata()?);
        let kind = if about.is_symlink() {
            "link"
        } else if about.is_dir() {
            "folder"
        } else {
            "file"
        };
        Ok(Entry { name, kind: kind.into(), size: about.len(), extras: Vec::new() })
    }))
}

/// Follows no link, so that it opens the very path that the gate passed.
#[cfg(unix)]
fn open(real: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags, openat};

    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    // A directory on the way may allow passing through and not listing.
    #[cfg(target_os = "linux")]
    let passing = flags | OFlags::DIRECTORY | OFlags::PATH;
    #[cfg(not(target_os = "linux"))]
    let passing = flags | OFlags::DIRECTORY;
    let (mut file, mut steps) = (File::open("/")?, real.components().peekable());
    while let Some(step) = steps.next() {
        let flags = if steps.peek().is_some() { passing } else { flags };
        file = openat(&file, step.as_os_str(), flags, Mode::empty())?.into();
    }
    Ok(file)
}

#[cfg(not(unix))]
fn open(real: &Path) -> io::Result<File> {
    File::open(real)
}
