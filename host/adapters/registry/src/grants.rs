//! Granting and revoking rights, and resolving clashes over names that only one plugin can have.

use cas_api::{Code, Error};
use cas_ports::Change;
use cas_signing::{Right, Rights};

use crate::{Entry, PluginSet, consent};

/// Returns the kind and the name that `right` claims, if only one plugin can have that name.
fn claim(right: &Right) -> Option<(&'static str, &str)> {
    match right {
        Right::Command(name) => Some(("command", name)),
        Right::Provider(provider) => Some(("provider", provider.split('@').next()?)),
        Right::Channel(channel) => Some(("channel", channel.split('@').next()?)),
        Right::Scripts(scripts) => Some(("script extension", scripts.split('@').next()?)),
        _ => None,
    }
}

/// Whether two rights claim the same name, or overlapping ones such as `deploy` and `deploy now`.
fn compete(one: &Right, other: &Right) -> bool {
    let leads = |short: &str, long: &str| {
        long.strip_prefix(short)
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_whitespace() || ".。".contains(c)))
    };
    let overlap = match (one, other) {
        (Right::Command(one), Right::Command(other)) => leads(one, other) || leads(other, one),
        _ => false,
    };
    overlap || (claim(one).is_some() && claim(one) == claim(other))
}

pub(crate) fn clash(plugin: &str, right: &Right, holder: &str) -> String {
    let (kind, name) = claim(right).unwrap_or_default();
    let kept =
        format!("The {kind} `{name}` of {plugin} clashes with that of {holder}, which keeps it.");
    match right {
        Right::Command(_) => format!("{kept} Reach this one as /{plugin}:{name}"),
        _ => kept,
    }
}

impl PluginSet {
    /// Finds who holds a right that clashes. Disabled plugins count, so enabling one is safe.
    async fn holders(&self, right: &Right, except: &[&str]) -> Vec<(&Entry, Right)> {
        if claim(right).is_none() {
            return Vec::new();
        }
        let others = self.entries().await.filter(|entry| !except.contains(&&*entry.name));
        let others = others.filter(|entry| !entry.gives_up(right));
        let held = |entry: &Entry| entry.granted.iter().find(|it| compete(it, right)).cloned();
        others.filter_map(|entry| Some((entry, held(entry)?))).collect()
    }

    /// Returns a hint for each plugin that wants a name which `leaving` is about to free.
    pub(crate) async fn freed_name_hints(&self, leaving: &Entry) -> Vec<String> {
        let wants = |entry: &&Entry| {
            let missing = entry.requested.beyond(&entry.granted);
            missing.iter().any(|right| leaving.granted.iter().any(|held| compete(held, right)))
        };
        let others = self.entries().await.filter(|entry| entry.name != leaving.name);
        let hint = |Entry { name, .. }: &Entry| {
            format!("{name} can now have a name that this freed: cas plugin grant {name}")
        };
        others.filter(wants).map(hint).collect()
    }

    fn is_built_in(&self, right: &Right) -> bool {
        matches!(right, Right::Command(name) if (self.registry.options.is_built_in)(name))
    }

    /// Returns the `requested` rights that a plugin cannot get because their names are taken, and a
    /// message per clash. `own` is its name, followed by those of the plugins that it replaces.
    pub(crate) async fn clashes(&self, own: &[&str], requested: &Rights) -> (Rights, Vec<String>) {
        let (mut yielded, mut lines) = (Rights::default(), Vec::new());
        for right in requested.iter() {
            let holders = self.holders(right, own).await;
            let rival = holders.iter().find(|(entry, _)| !entry.is_bundled());
            let built_in = self.is_built_in(right).then_some("cas itself");
            if let Some(holder) = built_in.or(rival.map(|(entry, _)| &*entry.name)) {
                yielded.insert(right.clone());
                lines.push(clash(own[0], right, holder));
            } else if let Some((first, _)) = holders.iter().find(|(entry, _)| entry.is_enabled()) {
                // Grant it anyway: the bundled plugin has priority until it is disabled.
                let (kept, name) = (clash(own[0], right, &first.name), &first.name);
                lines.push(format!("{kept} `cas plugin disable {name}` hands it over."));
            }
        }
        (yielded, lines)
    }

    pub async fn switch(&self, name: &str, enabled: bool) -> Result<Change, Error> {
        let (registry, name) = (self.registry.clone(), self.find(name).await?.name.clone());
        let apply = move || {
            registry.switch(&name, enabled)?;
            Ok(format!("{} {name}", if enabled { "enabled" } else { "disabled" }))
        };
        Ok(Change { question: None, apply: Box::new(apply) })
    }

    /// Prepares a grant. Empty `words` mean all it requests, except secrets and taken names.
    pub async fn grant(&self, name: &str, words: &[String]) -> Result<Change, Error> {
        let entry = self.find(name).await?;
        let (registry, name) = (self.registry.clone(), entry.name.clone());
        let (mut lines, mut taken) = (Vec::new(), Vec::new());
        let rights = if words.is_empty() {
            let missing = entry.requested.beyond(&entry.granted);
            let free = missing.beyond(&self.clashes(&[&name], &missing).await.0);
            lines.extend(consent::explicit_hints(&name, &free));
            free.iter().filter(|right| !right.is_explicit()).cloned().collect()
        } else {
            named(entry, words)?
        };
        let subject = self.subject(entry)?;
        lines.extend(self.withheld(&subject, &rights));
        for right in rights.iter().filter(|_| !words.is_empty()) {
            self.check_grantable(&subject, right)?;
            if self.is_built_in(right) {
                return Err(Error::refused(Code::Clash, clash(&name, right, "cas itself")));
            }
            for (holder, held) in self.holders(right, &[&name]).await {
                registry.check_optional(&holder.name, "take rights from")?;
                lines.push(format!("{} loses {held}.", holder.name));
                taken.push((holder.name.clone(), held));
            }
        }
        let mut all = entry.granted.clone();
        all.extend(rights.iter().cloned());
        let body = [consent::describe(&rights, &all), lines].concat().join("\n");
        let question = (!rights.is_empty()).then(|| format!("Let {name} do this?\n{body}"));
        let apply = move || {
            if rights.is_empty() {
                return Ok(format!("there is nothing more to grant {name}\n{body}"));
            }
            registry.edit(|index| {
                taken.into_iter().for_each(|(holder, right)| index.grant(&holder).take(right));
                rights.iter().for_each(|right| index.grant(&name).give(right.clone()));
                Ok(format!("{name} may now:\n{body}"))
            })
        };
        Ok(Change { question, apply: Box::new(apply) })
    }

    /// Prepares a revocation. Empty `words` mean every right except the plugin's command names, so
    /// that the commands can still report what they lack.
    pub async fn revoke(&self, name: &str, words: &[String]) -> Result<Change, Error> {
        let entry = self.find(name).await?;
        let (registry, name) = (self.registry.clone(), entry.name.clone());
        registry.check_optional(&name, "take rights from")?;
        let all = words.is_empty();
        let rights = if all {
            let known = entry.requested.iter().chain(entry.granted.iter());
            known.filter(|it| !matches!(it, Right::Command(_))).cloned().collect()
        } else {
            named(entry, words)?
        };
        let words = words.to_vec();
        let apply = move || {
            registry.edit(|index| {
                // Include rights of earlier releases, which a rollback would otherwise restore.
                let earlier = index.granted(&name, Rights::default());
                let meant = |it: &&Right| {
                    (all && !matches!(it, Right::Command(_)))
                        || words.iter().any(|word| it.answers_to(word))
                };
                let earlier = earlier.iter().filter(meant);
                for right in rights.iter().chain(earlier) {
                    index.grant(&name).take(right.clone());
                }
                if rights.is_empty() {
                    return Ok(format!("{name} has no rights to revoke"));
                }
                Ok(format!("revoked from {name}: {}", comma_list(&rights)))
            })
        };
        Ok(Change { question: None, apply: Box::new(apply) })
    }
}

pub(crate) fn comma_list(rights: &Rights) -> String {
    rights.iter().map(Right::to_string).collect::<Vec<_>>().join(", ")
}

/// Resolves `words` to rights. Each is a right, its prefix up to `:` or `@`, or a smaller amount.
fn named(entry: &Entry, words: &[String]) -> Result<Rights, Error> {
    let mut rights = Rights::default();
    for word in words {
        let found = entry.requested.grantable().named(word);
        if found.is_empty() {
            let why = format!("{} does not ask for `{word}`", entry.name);
            let hint = format!("It asks for: {}", comma_list(&entry.requested));
            return Err(Error::usage(Code::Right, why).hint(hint));
        }
        rights.extend(found);
    }
    Ok(rights)
}
