//! The one way to every effect of a plugin.

use std::sync::Arc;

use cas_api::Error;
use cas_signing::Right;
use parking_lot::Mutex;

use crate::{
    Cap, Denial, Effect, Guard, Layer, Limit, Policy, Rule, Subject, audit::Event, decide,
};

pub struct Gate {
    name: String,
    subject: Subject,
    layers: Vec<Layer>,
    guard: Arc<Guard>,
    /// The last policy that let it run.
    admitted: Mutex<Option<Arc<Policy>>>,
}

/// A gate under the policy of one moment, which lets its plugin run.
pub struct Bounds<'g> {
    gate: &'g Gate,
    pub policy: Arc<Policy>,
}

impl Gate {
    /// The first of `layers` is the manifest.
    pub fn new(guard: Arc<Guard>, subject: Subject, layers: Vec<Layer>) -> Self {
        Self { name: subject.name(), subject, layers, guard, admitted: Mutex::default() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    pub fn bounds(&self) -> Result<Bounds<'_>, Error> {
        let policy = self.guard.policy()?;
        let mut admitted = self.admitted.lock();
        if !admitted.as_ref().is_some_and(|last| Arc::ptr_eq(last, &policy)) {
            policy.admit(&self.subject).map_err(|denial| self.guard.deny(&policy, denial))?;
            *admitted = Some(policy.clone());
        }
        Ok(Bounds { gate: self, policy })
    }

    /// Whether its subject may run at all. A no is not logged, since nothing has been tried.
    pub fn is_admitted(&self) -> bool {
        self.guard.policy().is_ok_and(|policy| policy.admit(&self.subject).is_ok())
    }
}

impl Bounds<'_> {
    pub fn subject(&self) -> &Subject {
        &self.gate.subject
    }

    /// For what is left out if it is not allowed, which is no denial.
    pub fn allows(&self, effect: &Effect) -> bool {
        self.decide(effect).is_ok()
    }

    /// A denial is logged.
    pub fn check(&self, effect: &Effect) -> Result<(), Error> {
        self.decide(effect).map_err(|rule| self.deny(effect, effect.right(), rule))
    }

    /// Checks the effect and logs the event, both before it happens.
    pub fn pass(&self, effect: &Effect, event: Event) -> Result<(), Error> {
        self.check(effect).and_then(|()| self.record(event))
    }

    pub fn record(&self, event: Event) -> Result<(), Error> {
        self.gate.guard.record(&self.policy, &self.gate.name, event)
    }

    pub fn deny(&self, deed: impl std::fmt::Display, right: String, rule: Rule) -> Error {
        self.gate.guard.deny(&self.policy, Denial::new(&self.gate.name, deed, right, rule))
    }

    pub fn limits_origins(&self) -> bool {
        self.policy.limits_origins(&self.gate.subject)
    }

    pub fn cap(&self, limit: Limit) -> Option<Cap> {
        self.policy.cap(&self.gate.subject, limit)
    }

    /// The most tokens, or bytes of state, that everything allows.
    pub fn amount(&self, right: &Right) -> u64 {
        let limit = if let Right::Model(_) = right { Limit::Tokens } else { Limit::StateBytes };
        let held = |layer: &Layer| layer.rights.like(right).and_then(Right::amount).unwrap_or(0);
        let amounts = self.gate.layers.iter().map(held);
        amounts.chain(self.cap(limit).map(|cap| cap.amount)).min().unwrap_or(0)
    }

    fn decide(&self, effect: &Effect) -> Result<(), Rule> {
        decide(&self.policy, &self.gate.subject, &self.gate.layers, effect)
    }
}
