//! The [`PolicyStore`], through which a process reads the policy and writes the audit log.

use std::{
    collections::BTreeSet,
    fmt::Display,
    path::PathBuf,
    sync::{Arc, Once},
};

use cas_api::{Code, Error};
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::{
    Collector, Denial, File, Policy, Remote, Rule, Sources,
    audit::{Entry, Event, Log, Rotation},
    sources::Text,
};

/// Which events are written to the audit log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Nothing,
    /// Only lasting changes: to installed plugins, trust, grants and stored secrets.
    Changes,
    Everything,
}

#[derive(Clone)]
pub struct Logging {
    /// The audit log's folder, unless the policy names another.
    pub folder: PathBuf,
    /// What to log. Everything is logged anyway if the policy requires a log or sets its folder.
    pub extent: Extent,
    /// Called once with a warning if an optional log cannot be written.
    pub warn: Arc<dyn Fn(String) + Send + Sync>,
}

pub struct PolicyStore {
    sources: Sources,
    logging: Logging,
    known: Mutex<Known>,
    warned: Once,
    /// The collector that the user's own settings name.
    own_collector: Mutex<Option<Collector>>,
    /// The trial denials that are logged only once, each by its plugin and its right.
    tried: Mutex<BTreeSet<(String, String)>>,
}

/// The last policy, and the bytes that it was made from.
#[derive(Default)]
struct Known {
    texts: Vec<Text>,
    /// Each remote policy, with the bytes of its copy.
    remotes: Vec<(Remote, Vec<u8>)>,
    /// When the first of the copies gets too old.
    valid_until: Option<Timestamp>,
    policy: Arc<Policy>,
}

impl PolicyStore {
    pub fn new(sources: Sources, logging: Logging) -> Arc<Self> {
        let (known, own_collector, tried) = Default::default();
        Arc::new(Self { sources, logging, known, warned: Once::new(), own_collector, tried })
    }

    /// Returns a store with the same policy that logs nothing unless the policy demands it.
    pub fn quiet(&self) -> Arc<Self> {
        Self::new(self.sources.clone(), Logging { extent: Extent::Nothing, ..self.logging.clone() })
    }

    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    /// Returns the current policy. It rereads the files each time, since an edit can leave their
    /// size and time unchanged. It returns the same `Arc` for as long as their text is the same.
    pub fn policy(&self) -> Result<Arc<Policy>, Error> {
        let texts = self.sources.read()?;
        let mut known = self.known.lock();
        let is_current = known.texts == texts
            && known.remotes.iter().all(|(remote, bytes)| remote.read() == *bytes)
            && known.valid_until.is_none_or(|until| Timestamp::now() < until);
        if !is_current {
            let mut new = self.load(texts)?;
            if new.policy.is_the_same_as(&known.policy) {
                new.policy = known.policy.clone();
            }
            *known = new;
        }
        Ok(known.policy.clone())
    }

    fn load(&self, texts: Vec<Text>) -> Result<Known, Error> {
        let (mut files, mut valid_until) = (self.sources.parse_all(texts.clone())?, None);
        let remotes = self.remotes_of(&files).into_iter().map(|remote| {
            let bytes = remote.read();
            (remote, bytes)
        });
        let remotes = Vec::from_iter(remotes);
        for (remote, bytes) in &remotes {
            match remote.load(bytes, &self.sources) {
                Ok((more, until)) => {
                    files.extend(more);
                    valid_until = valid_until.into_iter().chain([until]).min();
                }
                Err(_) if remote.is_trial => {}
                Err(closed) => return Err(closed),
            }
        }
        Ok(Known { texts, remotes, valid_until, policy: Policy::new(files)?.into() })
    }

    /// Like [`Self::policy`], but a remote policy counts however old it is, and may be missing. Use it
    /// only to fetch the policy, and to write, read and send the log.
    pub fn last_policy(&self) -> Result<Arc<Policy>, Error> {
        self.policy().or_else(|_| {
            let mut files = self.sources.parse_all(self.sources.read()?)?;
            files.extend(self.kept_files()?);
            Policy::partial(files).map(Arc::new)
        })
    }

    /// Lists the remote policies that this machine's files name.
    pub fn remotes(&self) -> Result<Vec<Remote>, Error> {
        let (texts, known) = (self.sources.read()?, self.known.lock());
        if known.texts == texts {
            return Ok(known.remotes.iter().map(|(remote, _)| remote.clone()).collect());
        }
        Ok(self.remotes_of(&self.sources.parse_all(texts)?))
    }

    fn remotes_of(&self, files: &[File]) -> Vec<Remote> {
        files.iter().filter_map(|file| Remote::of(file, &self.sources.copies)).collect()
    }

    /// Names the user's own collector. It gets the lines from now on, and rotation keeps them until it has.
    pub fn export_to(&self, collector: Option<Collector>) {
        let policy = collector.as_ref().and_then(|_| self.policy().ok());
        if let Some((policy, collector)) = policy.zip(collector.as_ref()) {
            // If the log cannot be written, that is reported with its next line.
            let _ = self.log(&policy).skip_history(collector);
        }
        *self.own_collector.lock() = collector;
    }

    pub fn log(&self, policy: &Policy) -> Log {
        policy.audit_folder().map_or_else(|| Log::at(self.logging.folder.clone()), Log::under)
    }

    pub fn is_logging(&self, policy: &Policy) -> bool {
        self.logging.extent == Extent::Everything
            || policy.audit_folder().is_some()
            || policy.audit_requirement().is_some()
            || policy.collector().is_some()
    }

    /// Logs an event. Call it before the action, and do not perform the action if this fails.
    pub fn record(&self, policy: &Policy, plugin: &str, event: Event) -> Result<(), Error> {
        let is_logged_change = self.logging.extent == Extent::Changes && event.is_change();
        if !self.is_logging(policy) && !is_logged_change {
            return Ok(());
        }
        let requirement = policy.audit_requirement();
        let (log, entry) = (self.log(policy), Entry::new(policy.id(), plugin, event));
        let collector = policy.collector().or_else(|| self.own_collector.lock().clone());
        let rotation = Rotation { collector, ..policy.rotation() };
        let Err(cause) = log.append(&entry, rotation, requirement.is_some()) else {
            return Ok(());
        };
        let why = format!("The audit log {} cannot be written: {cause}", log.file().display());
        match requirement {
            Some(rule) => {
                let denial = Denial::new(plugin, "act while nothing is logged", "audit", rule);
                Err(Error::refused(Code::Audit, denial).hint(why))
            }
            None => {
                self.warned.call_once(|| (self.logging.warn)(why));
                Ok(())
            }
        }
    }

    /// Logs a denial if `error` rejects a package's content, signature or version. Returns `error`.
    pub fn refuse_package(&self, plugin: &str, file: impl Display, error: Error) -> Error {
        let is_refusal = matches!(
            error.code,
            Code::Signature | Code::Manifest | Code::Package | Code::Downgrade
        );
        if let (true, Ok(policy)) = (is_refusal, self.policy()) {
            let action = format!("run, since {}", error.message);
            let rule = Rule::new("the check of packages", file);
            self.deny(&policy, Denial::new(plugin, action, format!("plugin:{plugin}"), rule));
        }
        error
    }

    /// Logs the denial that `check` finds under the trial files, if there is one.
    pub fn try_out(&self, policy: &Policy, check: impl FnOnce(&Policy) -> Result<(), Denial>) {
        if let Some(Err(denial)) = policy.trial().map(check) {
            let _ = self.record(policy, &denial.plugin, Event::Trial(&denial));
        }
    }

    /// Like [`Self::try_out`], for a check that is made over and over. This process logs each once.
    pub fn try_out_once(&self, policy: &Policy, check: impl FnOnce(&Policy) -> Result<(), Denial>) {
        self.try_out(policy, |trial| {
            let Err(denial) = check(trial) else { return Ok(()) };
            let key = (denial.plugin.clone(), format!("{:?} {}", trial.id(), denial.right));
            if self.tried.lock().insert(key) { Err(denial) } else { Ok(()) }
        });
    }

    /// Logs a denial and returns it as an error, even if logging fails.
    pub fn deny(&self, policy: &Policy, denial: Denial) -> Error {
        let _ = self.record(policy, &denial.plugin, Event::Denial(&denial));
        denial.into()
    }
}
