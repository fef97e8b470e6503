//! What the policy leaves of each right, for people to read. Nothing is enforced here.

use std::path::{Path, PathBuf};

use cas_api::Error;
use cas_policy::{Denial, Effect, Limit, Reach, Rule, Subject};
use cas_signing::{LoginTerms, Right, Rights};
use serde::Serialize;

use crate::{Entry, PluginSet};

/// One right, as each side sees it.
#[derive(Serialize)]
pub struct Row {
    pub right: String,
    pub requested: bool,
    /// It may be of a smaller amount.
    pub granted: Option<Right>,
    /// If the ceilings take any of it away, what they leave.
    pub ceiling: Option<Left>,
    pub effective: Vec<String>,
}

#[derive(Serialize)]
pub struct Left {
    pub leaves: Vec<String>,
    #[serde(flatten)]
    pub rule: Rule,
}

impl PluginSet {
    /// `addresses` has the origin that each of its providers would use.
    pub fn rows(&self, entry: &Entry, addresses: &[(String, String)]) -> Result<Vec<Row>, Error> {
        let subject = self.subject(entry)?;
        // A provider's address and key are shown for where they would go.
        let entries = entry.manifest().into_iter().flat_map(|manifest| &manifest.providers);
        let mut actual: Vec<(Right, Right)> = Vec::new();
        for provider in entries {
            let address = addresses.iter().find(|(name, _)| *name == provider.name);
            let Some((_, origin)) = address else { continue };
            actual.push((Right::Endpoint, Right::Http(origin.clone())));
            actual.extend(provider.secret.iter().filter(|it| it.oauth.is_none()).map(|it| {
                (Right::secret(it, Some(provider)), Right::Secret(format!("{}@{origin}", it.env)))
            }));
        }
        actual.sort();
        actual.dedup();

        let (mut rows, unasked) = (Vec::new(), entry.granted.beyond(&entry.requested));
        for right in entry.requested.iter().chain(unasked.iter()) {
            let mut shown: Vec<_> =
                actual.iter().filter(|it| it.0 == *right).map(|it| &it.1).collect();
            shown.extend(shown.is_empty().then_some(right));
            for shown in shown {
                let granted =
                    entry.granted.like(right).map(|it| if it == right { shown } else { it });
                let usable = |right: &Right| {
                    self.left(&subject, right).map_or(vec![right.to_string()], |left| left.leaves)
                };
                rows.push(Row {
                    right: shown.to_string(),
                    requested: entry.requested.allows(right),
                    granted: granted.cloned(),
                    ceiling: self.left(&subject, shown),
                    effective: granted.filter(|_| entry.is_enabled()).map_or(Vec::new(), usable),
                });
            }
        }
        Ok(rows)
    }

    /// A line for each of `rights` that the policy does not leave whole.
    pub(crate) fn withheld(&self, subject: &Subject, rights: &Rights) -> Vec<String> {
        let line = |right: &Right| {
            let Left { leaves, rule } = self.left(subject, right)?;
            Some(match &leaves[..] {
                [] => format!("The policy does not let it {} ({rule}).", right.words()),
                _ => format!("The policy limits {right} to {} ({rule}).", leaves.join(", ")),
            })
        };
        rights.iter().filter_map(line).collect()
    }

    /// Fails with a denial if nothing of it could be used.
    pub(crate) fn check_grantable(&self, subject: &Subject, right: &Right) -> Result<(), Error> {
        let rule = match (right, self.left(subject, right)) {
            (_, Some(Left { leaves, rule })) if leaves.is_empty() => rule,
            (Right::Variable(name), _) if self.secret_names().contains(name) => {
                Rule::built_in("the protection of secrets")
            }
            _ => return Ok(()),
        };
        let denial = Denial::new(&subject.name(), right.words(), right, rule);
        Err(self.registry.guard().deny(&self.policy, denial))
    }

    fn left(&self, subject: &Subject, right: &Right) -> Option<Left> {
        let (policy, places) = (&self.policy, &self.registry.runtime().options().places);
        policy.id()?;
        let all_or_none = |effect: Effect| {
            policy.check(subject, &effect).err().map(|rule| Left { leaves: Vec::new(), rule })
        };
        let capped = |limit, amount: u64, kind: &str| {
            let cap = policy.cap(subject, limit).filter(|cap| cap.amount < amount)?;
            let leaves = (cap.amount > 0).then(|| format!("{kind}:{}", cap.amount));
            Some(Left { leaves: leaves.into_iter().collect(), rule: cap.rule })
        };
        let paths = |kind: &str, Reach { parts, rule }: Reach<PathBuf>| {
            let leaves = parts.iter().map(|part| format!("{kind}:{}", part.display())).collect();
            Some(Left { leaves, rule: rule? })
        };
        let sites = |Reach { parts, rule }: Reach<String>| {
            let leaves = parts.iter().map(|origin| format!("http:{origin}")).collect();
            Some(Left { leaves, rule: rule? })
        };
        let folder = |name: &str| places.folder(name, &std::env::current_dir().unwrap_or_default());
        match right {
            Right::Http(origins) => sites(policy.reachable(subject, origins)),
            Right::HttpAsk => sites(policy.askable(subject)),
            Right::Private(origin) => all_or_none(Effect::Private { origin, is_chosen: false }),
            Right::Provider(provider) => all_or_none(Effect::Provider(provider.split('@').next()?)),
            Right::Channel(channel) => all_or_none(Effect::Channel(channel.split('@').next()?)),
            Right::Secret(binding) => {
                let (name, origins) = binding.split_once('@')?;
                // With no address of its own, it goes to one that the user has yet to set.
                let origins = origins.split(',').filter(|origin| !origin.is_empty());
                let each =
                    origins.map(|origin| all_or_none(Effect::Secret { right, name, origin }));
                each.collect::<Option<Vec<_>>>()?.pop()
            }
            Right::Login(_) => {
                let LoginTerms { name, origins, .. } = LoginTerms::of(right)?;
                origins.iter().find_map(|origin| {
                    all_or_none(Effect::Secret { right, name, origin })
                        .or_else(|| all_or_none(Effect::Http { origin, is_endpoint: false }))
                })
            }
            Right::Files(name) => paths("files", policy.readable(subject, &folder(name))),
            Right::Write(name) => paths("write", policy.writable(subject, &folder(name))),
            Right::Toolchain(name) if !name.starts_with('$') => {
                paths("toolchain", policy.readable(subject, &folder(name)))
            }
            // Where these lead is known only at a run.
            Right::Toolchain(_) | Right::Installation(_) => {
                let mut reach = policy.readable(subject, Path::new("/"));
                for part in &mut reach.parts {
                    *part = format!("if under {}", part.display()).into();
                }
                paths("toolchain", reach)
            }
            Right::Exec(name) => paths("exec", policy.runnable(subject, name)),
            Right::Model(tokens) => capped(Limit::Tokens, *tokens, "model"),
            Right::Subagent(tokens) => all_or_none(Effect::Use(&Right::Agent))
                .or_else(|| capped(Limit::Tokens, *tokens, "subagent")),
            Right::State(bytes) => capped(Limit::StateBytes, *bytes, "state"),
            _ => all_or_none(Effect::Use(right)),
        }
    }
}
