//! The [`Permit`] of a program that runs in the project. It prepares the sandbox's protections
//! beforehand, and checks and stores the program's changes afterwards.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use cas_api::{Code, Error};
use cas_os::write_log::{self, Written};
use cas_policy::disk::resolve;
use cas_ports::{Finished, Permit, Subpaths};
use parking_lot::Mutex;

use super::{
    git::{programs, stand_ins::StandIn, user::Copier, wrapper},
    is_home_s_own,
    survey::{ProjectAccess, ProjectSnapshot},
    sweep::SweepResult,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunKind {
    Command,
    /// A command in the background. It cannot change a repository, since Git may replace a guarded
    /// file there while it runs, and that would lift the guard.
    Job,
    Server,
}

#[derive(Debug)]
pub struct ProjectPermit {
    permit: Arc<dyn Permit>,
    grounds: ProjectAccess,
    kind: RunKind,
    /// The guarded paths and their inodes at the time when the mounts were made.
    mounted: OnceLock<BTreeMap<PathBuf, Option<u64>>>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// The project's state when the program was last given work. The sweep clears it.
    known: Option<ProjectSnapshot>,
    secrets: Vec<PathBuf>,
    stand_ins: Vec<StandIn>,
    /// The path and the initial text of the copy of the user's global Git configuration.
    global_config: Option<(PathBuf, String)>,
    hooks: Vec<PathBuf>,
    refused_settings: Vec<String>,
    /// Whether a Git index still has `skip-worktree` bits on secret files.
    has_marks: bool,
}

impl ProjectPermit {
    pub fn new(permit: Arc<dyn Permit>, grounds: ProjectAccess, kind: RunKind) -> Self {
        Self { permit, grounds, kind, mounted: OnceLock::new(), state: Mutex::default() }
    }

    /// Creates the stand-ins and the Git wrapper. A file that cannot be copied gets no stand-in.
    fn stand_ins(
        &self,
        known: &ProjectSnapshot,
        copier: &mut Copier,
        home: &Path,
    ) -> io::Result<Vec<StandIn>> {
        let (mut all, mut excludes) = (Vec::<StandIn>::new(), BTreeMap::<_, Vec<u8>>::new());
        let hidden = Vec::from_iter(known.secrets.iter().map(|path| resolve(path)));
        for checkout in &known.checkouts {
            copier.show_hooks(checkout);
            for real in checkout.config_files() {
                if all.iter().all(|it| it.real != real) {
                    let text = copier.adapt_local(checkout, &real, self.grounds.hides_secrets)?;
                    all.extend(StandIn::config(real, text, home));
                }
            }
            let patterns = wrapper::patterns(checkout, &hidden);
            excludes.entry(checkout.common.clone()).or_default().extend(patterns);
            let hooks = programs::hook_folders(checkout, &self.grounds.home).into_iter();
            let hooks =
                hooks.filter(|it| programs::is_generated(it) && it.starts_with(&checkout.top));
            all.extend(hooks.flat_map(|folder| StandIn::generated_hooks(folder, home)));
        }
        let excludes = excludes.iter().filter(|(_, patterns)| !patterns.is_empty());
        all.extend(excludes.flat_map(|(store, patterns)| StandIn::excludes(store, patterns, home)));
        wrapper::install(&known.checkouts, &self.grounds.root, [&hidden, &known.programs], home)
            .map(|()| all)
    }

    /// Stores the stand-ins and sweeps the project. `write_log` lists the program's writes.
    fn conclude(&self, write_log: Option<&Path>) -> Result<(), Error> {
        let state = &mut *self.state.lock();
        let Some(known) = state.known.take().filter(|_| self.grounds.is_writable) else {
            return Ok(());
        };
        let written = write_log.and_then(Written::read);
        for stand_in in state.stand_ins.drain(..) {
            let Some(refused) = stand_in.store() else { continue };
            state.refused_settings.extend(refused);
            write_log.iter().for_each(|log| write_log::append(log, &stand_in.real));
        }
        if let Some((copy, text)) = state.global_config.take()
            && cas_os::files::read(&copy, text.len()).ok() != Some(text.into())
        {
            state.refused_settings.push("global configuration".into());
        }
        let SweepResult { planted, checkouts } =
            self.grounds.sweep(&known, written.as_ref(), self.kind);
        state.has_marks = checkouts.iter().any(wrapper::has_marks);
        require_none(&planted)
    }
}

fn require_none(planted: &[String]) -> Result<(), Error> {
    if planted.is_empty() {
        return Ok(());
    }
    let what = "while the program ran, something was made that could act outside the sandbox";
    Err(Error::refused(Code::Planted, format!("{what}: {}", planted.join("; "))))
}

impl Permit for ProjectPermit {
    fn check_unconfined(&self) -> Result<(), Error> {
        self.permit.check_unconfined()
    }

    fn readable(&self, real: &Path) -> Vec<PathBuf> {
        self.permit.readable(real)
    }

    fn check_readable(&self, real: &Path) -> Result<(), Error> {
        self.permit.check_readable(real)
    }

    fn prepare(&self, own_home: &Path, guards_subpaths: bool) -> io::Result<Subpaths> {
        let ProjectAccess { home, root, .. } = &self.grounds;
        let mut copier = Copier::new(home, own_home);
        let global_config = (own_home.join(".gitconfig"), copier.copy_global()?);
        if !guards_subpaths {
            return Ok(Subpaths { shown: copier.shown, ..Subpaths::default() });
        }
        let ((mut subpaths, known), mut state) = (self.grounds.survey(), self.state.lock());
        let _ = self.mounted.set(known.guarded.clone());
        let secrets = known.secrets.iter().filter(|path| !is_home_s_own(path, home, root));
        state.secrets.extend(secrets.cloned());
        if self.kind == RunKind::Job {
            let stores = known.checkouts.iter().flat_map(|it| [it.own.clone(), it.common.clone()]);
            subpaths.read_only.extend(stores);
        }
        if self.kind != RunKind::Server {
            state.stand_ins = self.stand_ins(&known, &mut copier, own_home)?;
            (state.global_config, state.hooks) = (Some(global_config), copier.hooks);
        }
        state.known = Some(known);
        let stand_ins = state.stand_ins.iter().map(|it| (it.real.clone(), it.copy.clone()));
        Ok(Subpaths { shown: copier.shown, stand_ins: stand_ins.collect(), ..subpaths })
    }

    fn secret_files(&self) -> Vec<PathBuf> {
        let mut files = self.state.lock().secrets.clone();
        files.sort();
        files.dedup();
        files
    }

    fn hooks(&self) -> Vec<PathBuf> {
        self.state.lock().hooks.clone()
    }

    fn refused_settings(&self) -> Vec<String> {
        self.state.lock().refused_settings.clone()
    }

    fn cleanup(&self) -> Option<&str> {
        (self.kind == RunKind::Command && self.state.lock().has_marks).then_some(wrapper::UNMARK)
    }

    fn resume(&self) -> bool {
        let Some(mounted) = self.mounted.get() else { return true };
        let (_, known) = self.grounds.survey();
        // A read-only program needs a restart only for a changed secret, not a changed repository.
        let holds = |(path, inode): (&PathBuf, _)| {
            mounted.get(path) == Some(inode)
                || !(self.grounds.is_writable || known.secrets.contains(path))
        };
        let holds = known.guarded.iter().all(holds);
        self.state.lock().known = holds.then_some(known);
        holds
    }

    fn exposed_secret(&self) -> Option<PathBuf> {
        let (mounted, (_, known)) = (self.mounted.get()?, self.grounds.survey());
        known.secrets.into_iter().find(|path| mounted.get(path) != known.guarded.get(path))
    }

    fn sweep(&self) -> Result<(), Error> {
        self.conclude(None)
    }

    fn sweep_meanwhile(&self, write_log: &Path) -> Result<(), Error> {
        let state = self.state.lock();
        let Some(known) = state.known.as_ref() else { return Ok(()) };
        require_none(
            &self.grounds.sweep(known, Written::read(write_log).as_ref(), self.kind).planted,
        )
    }

    fn refuse_folder(&self, real: &Path) -> Error {
        self.permit.refuse_folder(real)
    }

    fn start(&self, command: &[String], confined: bool) -> Result<(), Error> {
        self.permit.start(command, confined)
    }

    fn end(&self, finished: &Finished) -> Result<(), Error> {
        let ended = self.permit.end(finished);
        self.conclude(finished.write_log.as_deref()).and(ended)
    }
}
