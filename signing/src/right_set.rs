//! A set of rights: those that a plugin requests, or those that a user or a policy has granted.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{LoginTerms, Right, origins};

/// A set of rights, with at most one amount of each kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rights(BTreeSet<Right>);

impl Rights {
    /// Whether the set has `right`. A larger amount includes a smaller one.
    pub fn allows(&self, right: &Right) -> bool {
        self.like(right).is_some_and(|held| held.amount() >= right.amount())
    }

    /// Returns the held right that differs from `right` at most in its amount.
    pub fn like(&self, right: &Right) -> Option<&Right> {
        match right.amount() {
            None => self.0.get(right),
            Some(_) => self.0.iter().find(|held| held.is_like(right)),
        }
    }

    pub fn insert(&mut self, right: Right) {
        self.remove(&right);
        self.0.insert(right);
    }

    pub fn remove(&mut self, right: &Right) {
        if let Some(held) = self.like(right).cloned() {
            self.0.remove(&held);
        }
    }

    /// Returns the rights that both sets allow.
    #[must_use]
    pub fn within(&self, other: &Self) -> Self {
        self.iter().filter_map(|right| Some(right.min(other.like(right)?).clone())).collect()
    }

    /// Returns the rights that `other` does not allow.
    #[must_use]
    pub fn beyond(&self, other: &Self) -> Self {
        self.iter().filter(|right| !other.allows(right)).cloned().collect()
    }

    /// Returns everything that can be granted to a plugin that requests these rights.
    #[must_use]
    pub fn grantable(&self) -> Self {
        let origins = self.iter().flat_map(|right| match right {
            Right::Http(origin) => vec![&**origin],
            Right::Provider(service) | Right::Channel(service) => {
                service.split(['@', ',']).skip(1).collect()
            }
            _ => Vec::new(),
        });
        let named = origins.filter(|origin| origins::has_public_name(origin));
        let mut all = self.clone();
        all.extend(named.map(|origin| Right::Private(origin.into())));
        let of_logins = self.iter().filter_map(LoginTerms::of).flat_map(|terms| terms.origins);
        all.extend(of_logins.filter(|it| origins::has_public_name(it)).map(Right::Private));
        all
    }

    /// Returns the part of `given` that a plugin that now requests these rights may keep.
    #[must_use]
    pub fn keeps(&self, given: &Self) -> Self {
        let has_private = given.iter().any(|right| matches!(right, Right::Private(_)));
        let mut kept =
            if has_private { self.grantable().within(given) } else { self.within(given) };
        if kept.allows(&Right::HttpAsk) {
            kept.extend(
                given.iter().filter(|it| matches!(it, Right::Http(_) | Right::Private(_))).cloned(),
            );
        }
        kept
    }

    /// Returns the rights that `word` names: by their text, its start up to a `:` or `@`, or an amount.
    pub fn named(&self, word: &str) -> Vec<Right> {
        let word = word.strip_suffix('/').filter(|it| it.contains("://")).unwrap_or(word);
        let asked_for = word.split_once(':').filter(|_| self.allows(&Right::HttpAsk));
        match asked_for.map(|(kind, origin)| (kind, origins::pattern(origin, origins::WEB))) {
            Some(("http", Ok(origin))) => return vec![Right::Http(origin)],
            Some(("private", Ok(origin))) => return vec![Right::Private(origin)],
            _ => {}
        }
        match word.parse().ok().filter(|right| self.allows(right)) {
            Some(exact) => vec![exact],
            None => self.iter().filter(|right| right.answers_to(word)).cloned().collect(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Right> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Extend<Right> for Rights {
    fn extend<T: IntoIterator<Item = Right>>(&mut self, rights: T) {
        rights.into_iter().for_each(|right| self.insert(right));
    }
}

impl FromIterator<Right> for Rights {
    fn from_iter<T: IntoIterator<Item = Right>>(rights: T) -> Self {
        let mut all = Self::default();
        all.extend(rights);
        all
    }
}
