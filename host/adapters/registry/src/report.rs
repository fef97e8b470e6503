//! Descriptions of plugins, as text and as JSON.

use std::{cell::LazyCell, collections::BTreeMap};

use cas_signing::{PublicKey, Right};
use serde_json::{Value, json};

use crate::{Entry, Origin, PluginSet, consent, hook_times::HookTime};

pub(crate) fn key_line(key: &PublicKey) -> String {
    format!("{} key {}", key.algorithm().name(), key.fingerprint())
}

/// Describes each key and the publishers that it is trusted for, as a line of text and as JSON.
pub fn signatures(plugin_set: &PluginSet, signers: &[PublicKey]) -> Vec<(String, Value)> {
    let trust = plugin_set.trust();
    let describe = |key: &PublicKey| {
        let owners = trust.publishers().filter(|(_, publisher)| publisher.vouches_for(key));
        let owners: Vec<_> = owners.map(|(name, _)| &**name).collect();
        let revoked = trust.publishers().any(|(_, publisher)| publisher.revoked_keys.contains(key));
        let standing = match &owners[..] {
            [] if revoked => "revoked".into(),
            [] if plugin_set.policy.is_countersigner(key) => "a countersigner of the policy".into(),
            [] => "not trusted".into(),
            owners => format!("trusted for {}", owners.join(", ")),
        };
        let object = json!({
            "key": key,
            "algorithm": key.algorithm().name(),
            "fingerprint": key.fingerprint(),
            "trusted_for": owners,
        });
        (format!("{} ({standing})", key_line(key)), object)
    };
    signers.iter().map(describe).collect()
}

impl Entry {
    pub fn version(&self) -> String {
        self.manifest().map_or("script".into(), |manifest| manifest.version.to_string())
    }

    pub fn description(&self) -> String {
        let commands = self.commands().iter().map(|it| format!("/{}", it.name));
        let tools = self.tools().iter().map(|it| format!("tool:{}", it.name));
        let hooks = self.hooks().iter().map(|it| it.right().to_string());
        let listed = || commands.chain(tools).chain(hooks).collect::<Vec<_>>().join(" ");
        self.manifest().map_or_else(listed, |manifest| manifest.description.clone())
    }

    fn origin_name(&self) -> &'static str {
        match self.origin {
            Origin::Bundled(..) => "bundled",
            Origin::Installed(_) => "installed",
            Origin::Development(_) => "development",
            Origin::Script { .. } => "script",
        }
    }
}

impl PluginSet {
    /// Lists all plugins and their problems, in a layout narrow enough for the chat pane.
    pub(crate) async fn overview(&self) -> String {
        let line = |entry: &Entry| {
            let (name, version, status) = (&entry.name, entry.version(), entry.status.name());
            let state = if entry.is_enabled() { String::new() } else { format!(" ({status})") };
            let commands = entry.manifest().into_iter().flat_map(|manifest| &manifest.commands);
            let commands: String = commands.map(|command| format!(" /{}", command.name)).collect();
            format!("{name} {version}{state}\n  {}{commands}\n", entry.description())
        };
        let entries: String = self.entries().await.map(line).collect();
        let problems: String =
            self.problems().await.iter().map(|(_, why)| format!("{why}\n")).collect();
        format!("{entries}{problems}/plugins NAME explains one.")
    }

    pub fn explain(&self, entry: &Entry) -> String {
        let (origin, status) = (entry.origin_name(), entry.status.name());
        let title = format!("{} {} ({origin}, {status})", entry.name, entry.version());
        let mut lines = vec![title, entry.description()];
        lines.extend(entry.status.problem().map(str::to_owned));
        lines.extend(
            self.policy
                .requirement(&entry.name)
                .map(|rule| format!("required by {}", rule.place())),
        );
        if let Some(release) = entry.release() {
            lines.push(format!("from {}", release.source));
            lines.push(format!("digest {}", release.digest));
        }
        if let Origin::Installed(release) = &entry.origin {
            let signed = signatures(self, &release.signers).into_iter();
            lines.extend(signed.map(|(line, _)| format!("signed with {line}")));
        }
        lines.extend(self.previous(entry).map(|version| format!("can roll back to {version}")));
        let right = |right: &Right| format!("  - {} [{right}]", right.words());
        for (heading, rights) in [
            ("It may:", &entry.granted),
            ("It asks for this too, and may not:", &entry.requested.beyond(&entry.granted)),
        ] {
            lines.extend((!rights.is_empty()).then(|| heading.to_owned()));
            lines.extend(rights.iter().map(right));
        }
        lines.extend(self.subject(entry).iter().flat_map(|it| self.withheld(it, &entry.granted)));
        lines.extend(consent::warnings(&entry.granted, &entry.granted));
        let (times, values) = (self.hook_times(entry), self.settings(entry).unwrap_or_default());
        lines.extend((!times.is_empty()).then(|| "Its hooks have taken:".into()));
        lines.extend(times.iter().map(|(right, time)| format!("  - {right}: {}", time.words())));
        lines.extend((!values.is_empty()).then(|| "Its settings are:".into()));
        lines.extend(values.iter().map(|(name, value)| format!("  - {name} = {value}")));
        lines.retain(|line| !line.is_empty());
        lines.join("\n")
    }

    pub fn json(&self, entry: &Entry) -> Value {
        let release = entry.release();
        let signers = release.map_or(&[][..], |release| &release.signers);
        let signatures = signatures(self, signers).into_iter().map(|(_, object)| object);
        json!({
            "name": entry.name,
            "version": entry.manifest().map(|manifest| &manifest.version),
            "description": entry.description(),
            "origin": entry.origin_name(),
            "roles": entry.roles(),
            "commands": entry.commands(),
            "hooks": self.hook_times(entry),
            "settings": self.settings(entry).ok(),
            "required": self.is_required(entry),
            "enabled": entry.is_enabled(),
            "status": entry.status.name(),
            "problem": entry.status.problem(),
            "requested": entry.requested,
            "granted": entry.granted,
            "source": release.map(|release| &release.source),
            "digest": entry.digest(),
            "signatures": signatures.collect::<Vec<_>>(),
            "previous": self.previous(entry),
        })
    }

    /// Returns what each of the plugin's hooks has cost, by the hook's right.
    fn hook_times(&self, entry: &Entry) -> BTreeMap<String, HookTime> {
        let rights = entry.hooks().iter().map(|hook| hook.right().to_string());
        let known = LazyCell::new(|| self.registry.hook_times(&entry.name));
        rights
            .map(|right| (right.clone(), known.get(&right).copied().unwrap_or_default()))
            .collect()
    }

    fn previous(&self, entry: &Entry) -> Option<&semver::Version> {
        let Origin::Installed(release) = &entry.origin else { return None };
        Some(&self.index.plugins.get(&release.manifest.name)?.previous.as_ref()?.manifest.version)
    }
}
