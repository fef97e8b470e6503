//! One process's view of the policy, and its way to the audit log.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, Once, PoisonError},
};

use cas_api::Error;

use crate::{
    Denial, Policy, Sources,
    audit::{Entry, Event, Log},
    sources::Text,
};

#[derive(Clone)]
pub struct Logging {
    /// Where the log is, unless the policy names another place.
    pub folder: PathBuf,
    /// Without it, there is a log only if the policy requires one or says where it is.
    pub always: bool,
    /// Told once, if a log that is not required cannot be written.
    pub warn: Arc<dyn Fn(String) + Send + Sync>,
}

pub struct Guard {
    sources: Sources,
    logging: Logging,
    known: Mutex<(Vec<Text>, Arc<Policy>)>,
    warned: Once,
}

impl Guard {
    pub fn new(sources: Sources, logging: Logging) -> Arc<Self> {
        Arc::new(Self { sources, logging, known: Mutex::default(), warned: Once::new() })
    }

    /// The same policy, for work that is logged only if that asks for it.
    pub fn quiet(&self) -> Arc<Self> {
        Self::new(self.sources.clone(), Logging { always: false, ..self.logging.clone() })
    }

    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    /// As it is now. The files are read each time, since their size and time can stay as they were;
    /// the result is the same `Arc` for as long as their text is the same.
    pub fn policy(&self) -> Result<Arc<Policy>, Error> {
        let texts = self.sources.read()?;
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if known.0 != texts {
            *known = (texts.clone(), Arc::new(self.sources.policy(texts)?));
        }
        Ok(known.1.clone())
    }

    pub fn log(&self, policy: &Policy) -> Log {
        policy.audit_folder().map_or_else(|| Log::at(self.logging.folder.clone()), Log::under)
    }

    pub fn is_logging(&self, policy: &Policy) -> bool {
        self.logging.always
            || policy.audit_folder().is_some()
            || policy.audit_requirement().is_some()
    }

    /// Comes before the action, which must not happen if this fails.
    pub fn record(&self, policy: &Policy, plugin: &str, event: Event) -> Result<(), Error> {
        if !self.is_logging(policy) {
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
                Err(Error::refused("audit", denial).hint(why))
            }
            None => {
                self.warned.call_once(|| (self.logging.warn)(why));
                Ok(())
            }
        }
    }

    /// Records a denial, which stands whether or not that works.
    pub fn deny(&self, policy: &Policy, denial: Denial) -> Error {
        let _ = self.record(policy, &denial.plugin, Event::Denial(&denial));
        denial.into()
    }
}
