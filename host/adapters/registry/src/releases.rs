//! Updating, rolling back and removing an installed plugin.

use std::{fs, sync::Arc};

use cas_api::{Code, Error};
use cas_policy::audit::Event;
use cas_runtime::PluginCode;
use cas_signing::{Rights, VerifyError};

use crate::{
    ConsentPrompt, Entry, InstallOptions, Origin, PluginSet, Source, consent, disk,
    index::{Installed, Release},
    install::Accepted,
    scripts,
};

pub(crate) enum Update {
    Due(Box<Accepted>),
    /// The plugin stays as it is, for this reason.
    None(String),
}

impl PluginSet {
    fn installed(&self, entry: &Entry) -> Result<&Installed, Error> {
        let why = match &entry.origin {
            Origin::Installed(release) => return Ok(&self.index.plugins[&release.manifest.name]),
            Origin::Bundled(..) => "is part of cas; `cas plugin disable` turns it off",
            Origin::Development(_) => "lasts until its `cas plugin dev` ends",
            Origin::Script { .. } => "is a script, and has no releases",
        };
        Err(Error::usage(Code::Plugin, format!("{} {why}", entry.name)))
    }

    /// Updates a plugin, unless the user has rolled it back. The publisher's statements are applied
    /// first, so that a revocation takes effect even if the update fails.
    pub async fn update(
        &self,
        entry: &Entry,
        options: &InstallOptions,
        person: &dyn ConsentPrompt,
    ) -> Result<String, Error> {
        match self.accept_update(entry, options, person).await? {
            Update::Due(accepted) => self.commit(vec![*accepted]),
            Update::None(why) => Ok(why),
        }
    }

    pub(crate) async fn accept_update(
        &self,
        entry: &Entry,
        options: &InstallOptions,
        person: &dyn ConsentPrompt,
    ) -> Result<Update, Error> {
        let Installed { current, previous } = self.installed(entry)?;
        let (name, source) = (&current.manifest.name, Source::parse(&current.source)?.newest());
        let statements = self.apply_statements(&source, name.publisher(), person).await?;
        // An index lists each release under an address of its own.
        let listed =
            if let Source::Import(_) = source { None } else { self.listed(name.as_str()).await? };
        let mut candidate = match listed
            .filter(|it| it.digest.is_some() && it.version > current.manifest.version)
        {
            Some(listing) => self.listed_candidate(listing).await?,
            None => self.candidate(source).await?,
        };
        let (found, mut trust) = (&candidate.found, self.registry.index()?.trust(&self.policy));
        if found.manifest.name != *name {
            let why = format!("{} now holds {}, not {name}", candidate.source, found.manifest.name);
            return Err(Error::refused(Code::Package, why));
        }
        let offered = trust.check(&found.manifest, found.digest, &found.signers);
        let withdrawn = matches!(offered, Err(VerifyError::RevokedRelease(..)));
        // A new countersignature counts as an update, although the digest is the same.
        let is_known = found.digest == current.digest
            && found.signers.iter().all(|key| current.signers.contains(key));
        let is_usable =
            self.registry.revoked_by_indexes()?.check(current, &trust, &self.policy).is_ok();
        if (is_known || withdrawn) && is_usable {
            self.admit(current.package(Some(&trust)))?;
            let remark = offered.err().filter(|_| withdrawn).map(|why| format!("; {why}"));
            let version = &current.manifest.version;
            return Ok(Update::None(format!(
                "{name} {version} is up to date{}",
                remark.unwrap_or_default()
            )));
        }
        // After a rollback, `previous` is the release that the user rejected.
        let is_rejected = |left: &&Arc<Release>| left.digest == found.digest;
        // If the publisher has revoked that release, the next one is its fix, so allow the update.
        let is_later = |left: &&Arc<Release>| {
            left.manifest.version > current.manifest.version && left.check_trusted(&trust).is_ok()
        };
        let left = previous.as_ref().filter(|it| is_rejected(it) || (is_usable && is_later(it)));
        if let Some(left) = left.filter(|_| found.digest != current.digest && !withdrawn)
            && found.manifest.version >= current.manifest.version
        {
            let (kept, left, offered) =
                (current.label(left), left.label(current), &found.manifest.version);
            let held = format!(
                "{name} stays at {kept}, since you went back from {left}. \
                 To move on to {offered}: cas plugin install {}",
                candidate.source
            );
            current.check_trusted(&trust).map_err(|error| error.hint(&held))?;
            return self.admit(current.package(Some(&trust))).map(|()| Update::None(held));
        }
        candidate.statements = statements;
        Ok(Update::Due(self.accept(candidate, &mut trust, options, person).await?.into()))
    }

    /// Swaps the current release with the previous one. This needs no network.
    pub async fn rollback(&self, entry: &Entry) -> Result<String, Error> {
        let (Installed { current, previous }, registry) = (self.installed(entry)?, &self.registry);
        let name = &current.manifest.name;
        registry.check_optional(name.as_str(), "roll back")?;
        let none = || Error::failed(Code::Rollback, format!("{name} has no earlier release"));
        let previous = previous.as_ref().ok_or_else(none)?;
        let (file, trust) = (registry.location(previous), self.trust().only(name.publisher()));
        self.admit(previous.package(Some(&trust)))?;
        self.revoked.check(previous, &trust, &self.policy).map_err(|error| Error {
            message: format!("cannot go back to {}: {}", previous.manifest.version, error.message),
            ..error
        })?;
        PluginCode::new(registry.runtime(), file, previous.manifest.clone(), trust).load().await?;

        // Another plugin may since have taken a name that only the earlier release uses.
        let held =
            previous.manifest.rights().within(&self.index.granted(&entry.name, Rights::default()));
        let (yielded, clashes) = self.clashes(&[&entry.name], &held.beyond(&entry.granted)).await;
        let mut regained = consent::describe(&held.beyond(&entry.granted).beyond(&yielded), &held);
        if !regained.is_empty() {
            regained.insert(0, "As you allowed that release, it may also:".into());
        }
        registry.edit(|index| {
            previous.check_trusted(&index.trust(&self.policy))?;
            let installed =
                index.plugins.get_mut(name).filter(|it| it.current.digest == current.digest);
            let changed = || Error::failed(Code::Index, format!("{name} was changed meanwhile"));
            *installed.ok_or_else(changed)? =
                Installed { current: previous.clone(), previous: Some(current.clone()) };
            yielded.iter().for_each(|right| index.grant(&entry.name).take(right.clone()));
            let (from, to) = (current.label(previous), previous.label(current));
            let report = format!("rolled {name} back from {from} to {to}");
            Ok([vec![report], regained, clashes].concat().join("\n"))
        })
    }

    /// Removes a plugin or script, and its grant. The publisher stays trusted.
    pub async fn remove(&self, entry: &Entry) -> Result<String, Error> {
        let (registry, name, freed_name_hints) =
            (&self.registry, &entry.name, self.freed_name_hints(entry).await);
        registry.check_optional(name, "remove")?;
        let report = registry.edit(|index| {
            index.grants.remove(name);
            if !entry.is_script() {
                index.plugins.remove(&self.installed(entry)?.current.manifest.name);
                let _ = fs::remove_dir_all(registry.runtime().options().cache.join(name));
                return Ok(format!("removed {name}"));
            }
            registry.record(name, Event::Remove)?;
            let path = registry.scripts_directory().join(name);
            let kept = scripts::keep(&path, &disk::read_bytes(&path, cas_api::MAX_TEXT_BYTES)?)?;
            fs::remove_file(&path).map_err(disk::unwritable(&path))?;
            Ok(format!("removed {name}; its text is now {}", kept.display()))
        })?;
        if self.is_disabled(name) {
            registry.switch(name, true)?;
        }
        let mut lines = vec![report];
        match registry.log_out(name) {
            Ok(removed) => lines.extend(removed),
            Err(why) => lines.push(format!("any login that it had is still stored: {why}")),
        }
        for replaced in registry.take_replaced(name)?.iter().filter(|it| self.is_disabled(it)) {
            registry.switch(replaced, true)?;
            lines.push(format!("enabled {replaced} again"));
        }
        Ok([lines, freed_name_hints].concat().join("\n"))
    }
}
