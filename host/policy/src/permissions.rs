//! The permission check, which every effect of a plugin must pass.

use std::sync::Arc;

use cas_api::{Code, Error};
use cas_signing::Right;
use parking_lot::Mutex;

use crate::{
    Cap, Denial, Effect, Layer, Limit, Policy, PolicyStore, Rule, Subject, audit::Event, decide,
};

/// One subject's manifest and grant. [`Self::current`] combines them with the current policy.
pub struct Permissions {
    name: String,
    subject: Subject,
    layers: Vec<Layer>,
    guard: Arc<PolicyStore>,
    /// The last policy that allowed the subject to run, cached to avoid repeating that check.
    admitted: Mutex<Option<Arc<Policy>>>,
    revocation_checks: Vec<RevocationCheck>,
}

/// Fails if a publisher or an index has revoked the subject since it was loaded.
pub type RevocationCheck = Arc<dyn Fn() -> Result<(), Error> + Send + Sync>;

/// Checks a subject's effects under one snapshot of the policy, which allows the subject to run.
pub struct PermissionCheck<'g> {
    permissions: &'g Permissions,
    pub policy: Arc<Policy>,
}

impl Permissions {
    /// Creates the permissions of `subject`. The first of `layers` must be the manifest.
    pub fn new(guard: Arc<PolicyStore>, subject: Subject, layers: Vec<Layer>) -> Self {
        Self {
            name: subject.name(),
            subject,
            layers,
            guard,
            admitted: Mutex::default(),
            revocation_checks: Vec::new(),
        }
    }

    #[must_use]
    pub fn revocable(self, check: Option<RevocationCheck>) -> Self {
        Self { revocation_checks: check.into_iter().collect(), ..self }
    }

    pub fn is_revocable(&self) -> bool {
        !self.revocation_checks.is_empty()
    }

    /// Returns the reason if the subject has been revoked, or the policy no longer lets it run. A policy
    /// that cannot be read is no such reason.
    pub fn withdrawal(&self) -> Option<Error> {
        self.current().err().filter(|error| error.code != Code::Policy)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    /// Returns the permissions of a tool in a subagent of `caller`, which has only what both have.
    #[must_use]
    pub fn on_behalf_of(&self, caller: &Self) -> Self {
        let both = [self.subject.clone(), caller.subject.clone()];
        let of_caller =
            |layer: &Layer| Layer { rule: layer.rule.of(&caller.name), ..layer.clone() };
        let layers = self.layers.iter().cloned().chain(caller.layers.iter().map(of_caller));
        let revocation_checks = [&self.revocation_checks[..], &caller.revocation_checks].concat();
        Self {
            revocation_checks,
            ..Self::new(self.guard.clone(), Subject::Delegated(both.into()), layers.collect())
        }
    }

    pub fn current(&self) -> Result<PermissionCheck<'_>, Error> {
        let policy = self.guard.policy()?;
        let mut admitted = self.admitted.lock();
        if !admitted.as_ref().is_some_and(|last| Arc::ptr_eq(last, &policy)) {
            policy.admit(&self.subject).map_err(|denial| self.guard.deny(&policy, denial))?;
            self.guard.try_out_once(&policy, |trial| trial.admit(&self.subject));
            *admitted = Some(policy.clone());
        }
        self.revocation_checks.iter().try_for_each(|check| check())?;
        Ok(PermissionCheck { permissions: self, policy })
    }

    /// Whether the policy lets the subject run. This logs no denial, since nothing was attempted.
    pub fn is_admitted(&self) -> bool {
        self.guard.policy().is_ok_and(|policy| policy.admit(&self.subject).is_ok())
    }
}

impl PermissionCheck<'_> {
    pub fn subject(&self) -> &Subject {
        &self.permissions.subject
    }

    /// Whether `effect` is allowed. It logs no denial, so use it for what can simply be left out.
    pub fn allows(&self, effect: &Effect) -> bool {
        let is_allowed = self.decide(effect).is_ok();
        if is_allowed {
            self.permissions.guard.try_out_once(&self.policy, |trial| self.under(trial, effect));
        }
        is_allowed
    }

    /// Fails, and logs the denial, if `effect` is not allowed.
    pub fn check(&self, effect: &Effect) -> Result<(), Error> {
        self.decide(effect).map_err(|rule| self.deny_effect(effect, rule))?;
        self.permissions.guard.try_out(&self.policy, |trial| self.under(trial, effect));
        Ok(())
    }

    /// Like [`Self::check`], for an effect that no manifest or grant has a right for.
    pub fn check_policy(&self, effect: &Effect) -> Result<(), Error> {
        self.policy.check(self.subject(), effect).map_err(|rule| self.deny_effect(effect, rule))?;
        self.permissions.guard.try_out(&self.policy, |trial| self.under(trial, effect));
        Ok(())
    }

    fn under(&self, policy: &Policy, effect: &Effect) -> Result<(), Denial> {
        policy
            .check(self.subject(), effect)
            .map_err(|rule| Denial::of(&self.permissions.name, effect, rule))
    }

    pub fn deny_effect(&self, effect: &Effect, rule: Rule) -> Error {
        self.permissions.guard.deny(&self.policy, Denial::of(&self.permissions.name, effect, rule))
    }

    /// Checks `effect` and then logs `event`. Call it before performing the effect.
    pub fn pass(&self, effect: &Effect, event: Event) -> Result<(), Error> {
        self.check(effect).and_then(|()| self.record(event))
    }

    pub fn record(&self, event: Event) -> Result<(), Error> {
        self.permissions.guard.record(&self.policy, &self.permissions.name, event)
    }

    pub fn deny(&self, action: impl std::fmt::Display, right: String, rule: Rule) -> Error {
        let denial = Denial::new(&self.permissions.name, action, right, rule);
        self.permissions.guard.deny(&self.policy, denial)
    }

    pub fn limits_origins(&self) -> bool {
        self.policy.limits_origins(&self.permissions.subject)
    }

    pub fn cap(&self, limit: Limit) -> Option<Cap> {
        self.policy.cap(&self.permissions.subject, limit)
    }

    /// Returns the most tokens, or bytes of state, that every layer and the policy allow.
    pub fn amount(&self, right: &Right) -> u64 {
        let limit = if let Right::State(_) = right { Limit::StateBytes } else { Limit::Tokens };
        let held = |layer: &Layer| layer.rights.like(right).and_then(Right::amount).unwrap_or(0);
        let amounts = self.permissions.layers.iter().map(held);
        amounts.chain(self.cap(limit).map(|cap| cap.amount)).min().unwrap_or(0)
    }

    fn decide(&self, effect: &Effect) -> Result<(), Rule> {
        decide(&self.policy, &self.permissions.subject, &self.permissions.layers, effect)
    }
}
