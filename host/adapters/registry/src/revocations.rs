//! Fetches what publishers and indexes have revoked, and stops those releases in running processes.

use std::{
    collections::BTreeMap,
    io,
    path::PathBuf,
    sync::{Arc, Weak},
};

use cas_api::{Code, Error};
use cas_os::files::{Stamp, stamp};
use cas_policy::{Policy, RevocationCheck, audit::Event};
use cas_signing::{Digest, Trust};
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{
    PluginRegistry, PluginSet, Source, disk,
    index::{Release, real_source},
    indexes::Known,
};

const FORMAT: u32 = 1;
const MAX_BYTES: usize = 16 << 20;

/// The releases that the user's indexes revoke. They are kept apart, since the indexes are too large to
/// read at every start.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RevokedByIndexes {
    format: u32,
    /// The index that revokes each release.
    releases: BTreeMap<Digest, String>,
}

impl RevokedByIndexes {
    /// Fails if the publisher or an index has revoked `release`. No index can stop a required plugin.
    pub(crate) fn check(
        &self,
        release: &Release,
        trust: &Trust,
        policy: &Policy,
    ) -> Result<(), Error> {
        release.check_trusted(trust)?;
        let (name, version) = (&release.manifest.name, &release.manifest.version);
        match self.releases.get(&release.digest).filter(|_| !policy.manages(name.as_str())) {
            Some(index) => Err(Error::refused(
                Code::Signature,
                format!("{name} {version} has been revoked by the index {index}"),
            )),
            None => Ok(()),
        }
    }
}

impl PluginRegistry {
    /// Returns the file whose time says when the policy and the revocations were last looked for.
    pub fn refresh_stamp(&self) -> PathBuf {
        self.options.home.join("last-refresh")
    }

    pub fn has_installed_anything(&self) -> bool {
        self.index_file().exists()
    }

    pub(crate) fn revoked_file(&self) -> PathBuf {
        self.directory().join("revoked.json")
    }

    pub(crate) fn revoked_by_indexes(&self) -> Result<RevokedByIndexes, Error> {
        let path = self.revoked_file();
        let bad = |why: String| Error::usage(Code::Index, format!("{}: {why}", path.display()));
        let bytes = match cas_os::files::read(&path, MAX_BYTES) {
            Err(missing) if missing.kind() == io::ErrorKind::NotFound => {
                return Ok(RevokedByIndexes { format: FORMAT, ..Default::default() });
            }
            read => read.map_err(|cause| bad(cause.to_string()))?,
        };
        match serde_json::from_slice(&bytes).map_err(|cause| bad(cause.to_string()))? {
            known @ RevokedByIndexes { format: FORMAT, .. } => Ok(known),
            RevokedByIndexes { format, .. } => {
                Err(bad(format!("it has format {format}; update cas")))
            }
        }
    }

    pub(crate) fn keep_revocations_of(&self, indexes: &[Known]) -> Result<(), Error> {
        let of_index = |known: &Known| {
            Vec::from_iter(known.index.revoked.iter().map(|it| (*it, real_source(&known.source))))
        };
        let new = RevokedByIndexes {
            format: FORMAT,
            releases: indexes.iter().flat_map(of_index).collect(),
        };
        let old = self.revoked_by_indexes().unwrap_or_default();
        if new == old {
            return Ok(());
        }
        for release in self.index()?.plugins.values().map(|it| &it.current) {
            if new.releases.contains_key(&release.digest)
                && !old.releases.contains_key(&release.digest)
            {
                let (name, object) = (&release.manifest.name, &release.digest.to_string());
                self.record(
                    name.as_str(),
                    Event::Trust { publisher: name.publisher(), change: "revoked", object },
                )?;
            }
        }
        disk::write_json(&self.revoked_file(), &new)
    }

    /// Returns the check that a loaded release makes before each effect. It reads files only when they
    /// have changed.
    pub(crate) fn revocation_check(self: &Arc<Self>, release: Arc<Release>) -> RevocationCheck {
        let (registry, passed): (Weak<Self>, Mutex<[Stamp; 2]>) =
            (Arc::downgrade(self), Mutex::default());
        let files = [self.index_file(), self.revoked_file()];
        Arc::new(move || {
            let (stamps, mut passed) = (files.each_ref().map(|it| stamp(it)), passed.lock());
            let Some(registry) = registry.upgrade().filter(|_| stamps != *passed) else {
                return Ok(());
            };
            let policy = registry.guard().policy()?;
            registry.revoked_by_indexes()?.check(
                &release,
                &registry.index()?.trust(&policy),
                &policy,
            )?;
            *passed = stamps;
            Ok(())
        })
    }

    /// Fetches the statements beside each installed plugin, and each signed index. Returns a report of
    /// each plugin that this has stopped, and an error for each source that has failed.
    pub async fn refresh_revocations(
        self: &Arc<Self>,
    ) -> Result<Vec<Result<String, Error>>, Error> {
        let before = self.plugin_set()?;
        let (of_publishers, of_indexes) =
            tokio::join!(before.refresh_statements(), before.refresh_indexes());
        let (after, failures) = (self.plugin_set()?, of_publishers.into_iter().chain(of_indexes?));
        let was_running = |name: &str| {
            before.packages().iter().any(|it| it.name == name && it.status.problem().is_none())
        };
        let stopped = after.packages().iter().filter(|entry| was_running(&entry.name));
        let stopped =
            stopped.filter_map(|entry| Some(Ok(format!("stopped: {}", entry.status.problem()?))));
        Ok(stopped.chain(failures.map(Err)).collect())
    }
}

impl PluginSet {
    pub(crate) fn is_admitted_source(&self, source: &str) -> bool {
        self.policy.admit_source(&real_source(source)).is_ok()
    }

    async fn refresh_statements(&self) -> Vec<Error> {
        let releases = self.index.plugins.values().map(|it| &it.current);
        let sources =
            releases.filter(|it| self.is_admitted_source(&it.source)).filter_map(|release| {
                let publisher = release.manifest.name.publisher();
                let source = Source::parse(&release.source).ok()?.newest().statements_of(publisher);
                Some(((source.to_string(), publisher), source))
            });
        let each =
            BTreeMap::from_iter(sources).into_iter().map(async |((_, publisher), source)| {
                let found = source
                    .statements(&self.registry)
                    .await?
                    .filter(|it| it.publisher() == publisher);
                found.map(|statements| self.registry.apply(&statements)).transpose()
            });
        join_all(each).await.into_iter().filter_map(Result::err).collect()
    }
}
