mod places;
pub(super) mod reading;
mod writing;

use std::{
    io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use cas_api::{Code, Error};
use cas_os::paths::RealPath;
use cas_policy::{Effect, PermissionCheck, Rule, audit::Event, disk::resolve};
use cas_ports::HostRequest;
use cas_signing::{Right, USER_FOLDERS};
pub use places::Places;
pub use writing::Written;

use super::Reply;
use crate::{
    bindings::cas::files::files::{Entry, Host},
    state::{Call, State},
};

const MAX_PATH_BYTES: usize = 4096;
pub(super) const OWN_FILES: &str = "the protection of cas's own files";

pub(super) fn check_length(path: &str) -> Result<(), Error> {
    let too_long = || Error::usage(Code::File, format!("a path is at most {MAX_PATH_BYTES} bytes"));
    (path.len() <= MAX_PATH_BYTES).then_some(()).ok_or_else(too_long)
}

pub(super) fn is_under(real: &Path, places: &[PathBuf]) -> bool {
    places.iter().any(|place| real.starts_with(place))
}

pub(super) fn refuse(current: &PermissionCheck, effect: Effect, rule: &str) -> Error {
    current.deny_effect(&effect, Rule::built_in(rule))
}

impl Call {
    pub(super) fn places(&self) -> &Places {
        &self.code.runtime().options.places
    }

    /// Returns the granted folders that exist and that the policy lets the plugin read. Each pair
    /// is the name that the plugin uses and the canonical path.
    pub(crate) fn open_folders(&mut self) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
        let found: Vec<(PathBuf, PathBuf)> = self.with_permissions(|current| {
            let (protected, mut found) = (self.places().protected(&current.policy), Vec::new());
            let names = self.code.manifest().capabilities.files.iter();
            for name in names.filter(|&it| current.allows(&Effect::Use(&Right::Files(it.clone()))))
            {
                let folder = self.places().folder(name, &self.scope.directory);
                for real in current.policy.readable(current.subject(), &folder).parts {
                    let is_there = real.real_path().is_ok_and(|it| it == real && it.is_dir());
                    let known_as =
                        Path::new(name).join(real.strip_prefix(&folder).unwrap_or(&real));
                    found.extend(
                        (is_there && !is_under(&real, &protected)).then_some((known_as, real)),
                    );
                }
            }
            Ok(found)
        })?;
        found.iter().try_for_each(|(name, _)| self.readable(&name.to_string_lossy()).map(drop))?;
        Ok(found)
    }

    /// Returns the canonical form of `path`, and those of `folders` that contain it.
    fn locate(&self, path: &str, folders: &[String]) -> Result<(PathBuf, Vec<String>), Error> {
        self.in_command()?;
        check_length(path)?;
        let (places, directory) = (self.places(), &self.scope.directory);
        let real = resolve(&places.expand(path, directory));
        let holding =
            folders.iter().filter(|name| real.starts_with(places.folder(name, directory)));
        let holding = holding.cloned().collect();
        Ok((real, holding))
    }

    /// Checks that the plugin may read `path`, and returns its canonical form.
    pub(crate) fn readable(&mut self, path: &str) -> Result<PathBuf, Error> {
        let (real, folders) = self.locate(path, &self.code.manifest().capabilities.files)?;
        let effect = Effect::Read { path: &real, folders: &folders };
        let right = self.with_permissions(|current| {
            // A grant of a wider folder, such as the home, does not reach into cas's own.
            let is_named = folders.iter().any(|it| USER_FOLDERS.contains(&it.as_str()));
            let is_open = is_named && self.places().is_user_s_own(&real);
            if !is_open && is_under(&real, &self.places().protected(&current.policy)) {
                return Err(refuse(current, effect, OWN_FILES));
            }
            current.check(&effect)?;
            let mut rights = folders.iter().cloned().map(Right::Files);
            Ok(rights.find(|it| current.allows(&Effect::Use(it))))
        })?;
        right.map_or(Ok(()), |right| self.log_use(right)).map(|()| real)
    }

    fn writable(&mut self, path: &str, bytes: usize) -> Result<PathBuf, Error> {
        let (real, folders) = self.locate(path, &self.code.manifest().capabilities.write)?;
        self.usage.written.add(bytes).map_err(|why| Error::failed(Code::TooLarge, why))?;
        let effect = Effect::Write { path: &real, folders: &folders };
        self.with_permissions(|current| {
            let mut protected = self.places().protected(&current.policy);
            protected.extend(current.policy.places().map(|place| resolve(&place)));
            if is_under(&real, &protected) {
                return Err(refuse(current, effect, OWN_FILES));
            }
            current.check(&effect)?;
            let is_plain = |name: &String| {
                let folder = self.places().folder(name, &self.scope.directory);
                current.allows(&Effect::Use(&Right::Write(name.clone())))
                    && !writing::is_acted_on(&real, &folder)
            };
            if !folders.iter().any(is_plain) {
                let rule = "the protection of hidden and executable files";
                return Err(refuse(current, effect, rule));
            }
            current.record(Event::Write { path: &real, bytes })
        })?;
        Ok(real)
    }

    /// Runs file I/O on a blocking thread, and charges its duration to the guest's CPU time.
    pub(super) async fn on_disk<T: Send + 'static>(
        &self,
        action: String,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let start = Instant::now();
        let done = tokio::task::spawn_blocking(work).await;
        self.heartbeat.beat(Duration::ZERO);
        self.heartbeat.charge(start.elapsed());
        done.unwrap_or_else(|panic| Err(panic.into())).map_err(|cause| {
            let code =
                if cause.kind() == io::ErrorKind::NotFound { Code::NotFound } else { Code::File };
            Error::failed(code, format!("cannot {action}: {cause}"))
        })
    }

    async fn read<T: Send + 'static>(
        &mut self,
        path: &str,
        work: fn(&Path) -> io::Result<T>,
    ) -> Result<T, Error> {
        let real = self.readable(path)?;
        self.log_read(&real)?;
        self.on_disk(format!("read {path}"), move || work(&real)).await
    }

    async fn write(&mut self, path: &str, content: Vec<u8>) -> Result<(), Error> {
        let real = self.writable(path, content.len())?;
        let replaced = self.places().replaced.clone();
        let name = self.permissions.name().to_owned();
        let host_requests = self.in_command()?.clone();
        let write = move || {
            if let Some(kept) = writing::write(&real, &content, &replaced)? {
                let (real, kept) = (real.display(), kept.display());
                let _ = host_requests
                    .send(HostRequest::Notice(format!("{name} replaced {real}; it was {kept}")));
            }
            Ok(())
        };
        self.on_disk(format!("write {path}"), write).await
    }
}

impl Host for State {
    async fn read(&mut self, path: String) -> Reply<Vec<u8>> {
        let read = self.call.read(&path, reading::read).await;
        self.call.reply(read)
    }

    async fn entries(&mut self, path: String) -> Reply<Vec<Entry>> {
        let listed = self.call.read(&path, reading::entries).await;
        self.call.reply(listed)
    }

    async fn write(&mut self, path: String, content: Vec<u8>) -> Reply<()> {
        let written = self.call.write(&path, content).await;
        self.call.reply(written)
    }
}
