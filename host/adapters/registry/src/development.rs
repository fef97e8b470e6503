//! Plugins under `cas plugin dev`. Each is signed with a key that never leaves this machine, runs
//! under a separate name, and is active only while that process runs.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use cas_api::{Code, Error};
use cas_runtime::{Location, PluginCode};
use cas_signing::{PluginName, Right, Rights, SigningKey, Trust};

use crate::{
    ConsentPrompt, PluginRegistry, consent::Consent, disk, index::Release, install::refused,
};

/// Returns `NAME@dev`, which shares no grant or state with an installed plugin of the same name.
pub(crate) fn dev_name(name: &PluginName) -> String {
    format!("{name}@dev")
}

pub struct Development {
    registry: Arc<PluginRegistry>,
    key: SigningKey,
    /// The plugin being developed, and the locked file that shows that this process is alive.
    held: Option<(PluginName, File)>,
}

impl PluginRegistry {
    fn development_lock(&self, name: &PluginName) -> PathBuf {
        self.directory().join(format!("development/{}+{}", name.publisher(), name.short()))
    }

    pub(crate) fn is_in_development(&self, name: &PluginName) -> bool {
        cas_os::files::is_locked(&self.development_lock(name))
    }

    pub fn develop(self: &Arc<Self>) -> Result<Development, Error> {
        let key = self.own_key("development/key.pem")?;
        Ok(Development { registry: self.clone(), key, held: None })
    }
}

impl Development {
    pub fn registry(&self) -> &Arc<PluginRegistry> {
        &self.registry
    }

    /// Signs and compiles an unsigned package, replaces the previous build with it, and returns the
    /// name that it runs under. It runs without any rights that `person` does not grant.
    pub async fn offer(
        &mut self,
        package: &[u8],
        folder: &Path,
        yes: bool,
        person: &dyn ConsentPrompt,
    ) -> Result<String, Error> {
        let registry = self.registry.clone();
        let signed = cas_signing::sign(package, &self.key).map_err(refused)?;
        let manifest = cas_signing::peek_manifest(&signed).map_err(refused)?;
        let (plugin, name) = (manifest.name.clone(), dev_name(&manifest.name));
        let trust = Trust::default().with(plugin.publisher(), self.key.public());
        let verified = trust.verify(signed.clone().into()).map_err(refused)?;

        let (plugin_set, requested) = (registry.plugin_set()?, manifest.rights());
        let release = Release::new(&verified, folder.display().to_string(), None);
        plugin_set.admit(release.package(None))?;
        let more = match plugin_set.index.development.get(&plugin) {
            Some(last) => requested.beyond(&last.manifest.rights()),
            None => requested.clone(),
        };
        let more = more.beyond(&plugin_set.index.granted(&name, Rights::default()));
        let (yielded, clashes) = plugin_set.clashes(&[&name, plugin.as_str()], &more).await;
        clashes.iter().for_each(|clash| person.tell(clash));
        let more = more.beyond(&yielded);
        let names: Rights =
            more.iter().filter(|it| matches!(it, Right::Command(_))).cloned().collect();
        let mut given = Consent { name: &name, all: &requested, yes, advance: None }
            .obtain(&more.beyond(&names), person);
        given.as_mut().map(|given| given.extend(names.iter().cloned())).unwrap_or_else(|_| {
            person.tell(&format!("It runs without these until you say: /plugins grant {name}"));
        });

        let bytes = Location::Memory(signed.into());
        PluginCode::new(registry.runtime(), bytes, manifest, trust).load().await?;
        let last = self.hold(&plugin)?;
        registry.edit(|index| {
            disk::write_over(&registry.package_file(release.digest), verified.bytes())?;
            index.development.insert(plugin.clone(), release.into());
            given.unwrap_or(names).iter().for_each(|right| index.grant(&name).give(right.clone()));
            Ok(())
        })?;
        drop(last);
        Ok(name)
    }

    /// Takes the lock for `name`. If the plugin was renamed, returns the lock for its old name.
    fn hold(&mut self, name: &PluginName) -> Result<Option<(PluginName, File)>, Error> {
        if self.held.as_ref().is_some_and(|(held, _)| held == name) {
            return Ok(None);
        }
        if self.registry.is_in_development(name) {
            return Err(Error::failed(Code::Dev, format!("another `cas plugin dev` has {name}")));
        }
        // An empty edit removes any release left by a killed process, which the lock would revive.
        self.registry.edit(|_| Ok(()))?;
        let file = disk::lock(&self.registry.development_lock(name))?;
        Ok(self.held.replace((name.clone(), file)))
    }
}

impl Drop for Development {
    fn drop(&mut self) {
        // Once the lock is released, any edit of the index removes the package.
        if self.held.take().is_some() {
            let _ = self.registry.edit(|_| Ok(()));
        }
    }
}
