//! One process's view of the policy, and its way to the audit log.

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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Nothing,
    /// Those to what is installed, trusted, granted and stored, which outlast the process.
    Changes,
    Everything,
}

#[derive(Clone)]
pub struct Logging {
    /// Where the log is, unless the policy names another place.
    pub folder: PathBuf,
    /// A policy that requires a log, or says where it is, has everything logged.
    pub extent: Extent,
    /// Told once, if a log that is not required cannot be written.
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

    /// The same policy, for work that is logged only if that asks for it.
    pub fn quiet(&self) -> Arc<Self> {
        Self::new(self.sources.clone(), Logging { extent: Extent::Nothing, ..self.logging.clone() })
    }

    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    /// As it is now. The files are read each time, since their size and time can stay as they were;
    /// the result is the same `Arc` for as long as their text is the same.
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

    /// Comes before the action, which must not happen if this fails.
    pub fn record(&self, policy: &Policy, plugin: &str, event: Event) -> Result<(), Error> {
        if !(self.is_logging(policy)
            || (self.logging.extent == Extent::Changes && event.is_change()))
        {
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

    /// Records a package that its signatures, its manifest or its version do not let in.
    pub fn refuse_package(&self, plugin: &str, file: impl Display, error: Error) -> Error {
        let is_refusal = matches!(
            error.code,
            Code::Signature | Code::Manifest | Code::Package | Code::Downgrade
        );
        if let (true, Ok(policy)) = (is_refusal, self.policy()) {
            let (action, right) =
                (format!("run, since {}", error.message), format!("plugin:{plugin}"));
            self.deny(
                &policy,
                Denial::new(plugin, action, right, Rule::new("the check of packages", file)),
            );
        }
        error
    }

    /// Records a denial, which stands whether or not that works.
    pub fn deny(&self, policy: &Policy, denial: Denial) -> Error {
        let _ = self.record(policy, &denial.plugin, Event::Denial(&denial));
        denial.into()
    }
}
