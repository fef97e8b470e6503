//! Writes changes of the index to the audit log. They are found by comparing the index before and
//! after an edit, so that no code path can skip the log.

use std::collections::BTreeSet;

use cas_api::Error;
use cas_policy::audit::Event;
use cas_signing::{PublicKey, Publisher, Rights};

use crate::{
    PluginRegistry,
    development::dev_name,
    index::{Index, Release, real_source},
};

impl PluginRegistry {
    pub(crate) fn record_edit(&self, old: &Index, new: &Index) -> Result<(), Error> {
        let publishers = old.publishers.publishers().chain(new.publishers.publishers());
        for name in BTreeSet::from_iter(publishers.map(|(name, _)| name)) {
            let [old, new] =
                [old, new].map(|it| it.publishers.publisher(name).cloned().unwrap_or_default());
            for (change, object) in trust_changes(&old, &new) {
                self.record("cas", Event::Trust { publisher: name, change, object: &object })?;
            }
        }
        for (name, installed) in &new.plugins {
            let before = old.plugins.get(name).map(|it| &*it.current);
            self.record_release(name.as_str(), before, &installed.current)?;
        }
        for (name, release) in &new.development {
            let before = old.development.get(name).map(|it| &**it);
            self.record_release(&dev_name(name), before, release)?;
        }
        for name in old.plugins.keys().filter(|name| !new.plugins.contains_key(name)) {
            self.record(name.as_str(), Event::Remove)?;
        }
        for (name, grant) in &new.grants {
            let before = old.grants.get(name).cloned().unwrap_or_default();
            let changed = |right: &&_| before.granted.like(right) != Some(right);
            let given: Rights = grant.granted.iter().filter(changed).cloned().collect();
            let lost = before.granted.iter().filter(|right| grant.granted.like(right).is_none());
            let mut taken = grant.revoked.beyond(&before.revoked);
            taken.extend(lost.cloned());
            if !taken.is_empty() {
                self.record(name, Event::Revoke { rights: &taken })?;
            }
            if !given.is_empty() {
                self.record(name, Event::Grant { rights: &given, advance: false })?;
            }
        }
        Ok(())
    }

    fn record_release(
        &self,
        name: &str,
        old: Option<&Release>,
        new: &Release,
    ) -> Result<(), Error> {
        if old.is_some_and(|old| (old.digest, &old.signers) == (new.digest, &new.signers)) {
            return Ok(());
        }
        let (version, digest) = (Some(&new.manifest.version), Some(new.digest));
        self.record(name, Event::Install { version, digest, source: &real_source(&new.source) })
    }
}

fn trust_changes(old: &Publisher, new: &Publisher) -> Vec<(&'static str, String)> {
    let prints = |keys: &BTreeSet<PublicKey>| keys.iter().map(PublicKey::fingerprint).collect();
    let sets = |it: &Publisher| -> [BTreeSet<String>; 3] {
        let mut revoked: BTreeSet<_> = prints(&it.revoked_keys);
        revoked.extend(it.revoked_releases.iter().map(ToString::to_string));
        [prints(&it.keys), prints(&it.retired_keys), revoked]
    };
    let ([had, had_retired, had_revoked], [has, retired, revoked]) = (sets(old), sets(new));
    let dropped = &(&had | &had_retired) - &(&(&has | &retired) | &revoked);
    [
        ("trusted", &has - &had),
        ("retired", &retired - &had_retired),
        ("revoked", &revoked - &had_revoked),
        ("untrusted", dropped),
        ("revocation-forgotten", &had_revoked - &revoked),
    ]
    .into_iter()
    .flat_map(|(change, objects)| objects.into_iter().map(move |object| (change, object)))
    .collect()
}
