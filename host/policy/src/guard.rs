//! The [`PolicyStore`], through which a process reads the policy and writes the audit log.

use std::{
    fmt::Display,
    path::PathBuf,
    sync::{Arc, Once},
};

use cas_api::{Code, Error};
use parking_lot::Mutex;

use crate::{
    Denial, Policy, Rule, Sources,
    audit::{Entry, Event, Log},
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
    known: Mutex<(Vec<Text>, Arc<Policy>)>,
    warned: Once,
}

impl PolicyStore {
    pub fn new(sources: Sources, logging: Logging) -> Arc<Self> {
        Arc::new(Self { sources, logging, known: Mutex::default(), warned: Once::new() })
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
        if known.0 != texts {
            *known = (texts.clone(), Arc::new(self.sources.policy(texts)?));
        }
        Ok(known.1.clone())
    }

    pub fn log(&self, policy: &Policy) -> Log {
        policy.audit_folder().map_or_else(|| Log::at(self.logging.folder.clone()), Log::under)
    }

    pub fn is_logging(&self, policy: &Policy) -> bool {
        self.logging.extent == Extent::Everything
            || policy.audit_folder().is_some()
            || policy.audit_requirement().is_some()
    }

    /// Logs an event. Call it before the action, and do not perform the action if this fails.
    pub fn record(&self, policy: &Policy, plugin: &str, event: Event) -> Result<(), Error> {
        let is_logged_change = self.logging.extent == Extent::Changes && event.is_change();
        if !self.is_logging(policy) && !is_logged_change {
            return Ok(());
        }
        let requirement = policy.audit_requirement();
        let (log, entry) = (self.log(policy), Entry { policy: policy.id(), plugin, event });
        let Err(cause) = log.append(&entry, policy.rotation(), requirement.is_some()) else {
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

    /// Logs a denial and returns it as an error, even if logging fails.
    pub fn deny(&self, policy: &Policy, denial: Denial) -> Error {
        let _ = self.record(policy, &denial.plugin, Event::Denial(&denial));
        denial.into()
    }
}
