//! Turns entries into plugins that can be called. One that has not changed keeps its handle from
//! shelf to shelf, and so its compiled code and a script's globals.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use cas_api::{Error, Update};
use cas_runtime::{BoundSecret, Code, Layer, Listener, Location, Plugin, Script, Secret, Terms};
use cas_signing::{Digest, Right, SecretBinding, Trust};

use crate::{Entry, Origin, Shelf, Status};

const DECLARE: &str =
    "A script declares rights in comments, such as `cas: workspaces = \"write\"`.";

type CodeKey = (Option<Digest>, Trust);

#[derive(Default)]
pub struct Handles {
    code: Mutex<HashMap<String, (CodeKey, Code)>>,
    plugins: Mutex<HashMap<String, (PluginKey, Plugin)>>,
}

#[derive(PartialEq)]
struct PluginKey {
    code: CodeKey,
    limits: Vec<Layer>,
    script: Option<Script>,
}

impl Shelf {
    /// Does no work. It fails for an entry that is not enabled.
    pub fn plugin(&self, entry: &Entry) -> Result<Plugin, Error> {
        let name = &entry.name;
        match &entry.status {
            Status::Enabled => {}
            Status::Revoked(why) => {
                let hint = format!(
                    "`cas plugin update {name}` looks for a good release, and `rollback` goes back."
                );
                return Err(Error::refused("signature", why).hint(hint));
            }
            Status::Broken(why) => return Err(Error::failed("script", why)),
            Status::Disabled | Status::Shadowed => {
                let off = Error::usage("not-set-up", format!("the plugin {name} is disabled"));
                return Err(off.hint(format!("`cas plugin enable {name}` turns it on.")));
            }
        }
        let (package, limits, script) = match &entry.origin {
            Origin::Script { script, engine, .. } => {
                let engine = self.packages().iter().find(|package| package.name == *engine);
                let engine =
                    engine.ok_or_else(|| Error::failed("bug", "a script has no engine"))?;
                let limits = vec![
                    grant(engine, &format!("the grant of {}", engine.name)),
                    Layer {
                        remedy: Some(DECLARE.into()),
                        ..Layer::new("its declaration", entry.requested.clone())
                    },
                    grant(entry, "its grant"),
                ];
                (engine, limits, Some(script.clone()))
            }
            _ => (entry, vec![grant(entry, "its grant")], None),
        };
        let (code_key, code) = self.keyed_code(package)?;
        let key = PluginKey { code: code_key, limits, script };
        let mut plugins =
            self.library.handles.plugins.lock().unwrap_or_else(PoisonError::into_inner);
        match plugins.get(name) {
            Some((known, plugin)) if *known == key => return Ok(plugin.clone()),
            Some((known, _)) if known.script != key.script || known.code.0 != key.code.0 => {
                self.library.notice(format!("reloaded {name}"));
            }
            _ => {}
        }
        let bindings = code.manifest().capabilities.secrets.iter();
        let terms = Terms {
            name: name.clone(),
            limits: key.limits.clone(),
            secrets: bindings.filter_map(|binding| self.secret(binding)).collect(),
            script: key.script.clone(),
            listener: self.listener(entry),
        };
        let plugin = Plugin::new(code, terms);
        plugins.insert(name.clone(), (key, plugin.clone()));
        Ok(plugin)
    }

    pub(crate) fn code(&self, entry: &Entry) -> Result<Code, Error> {
        self.keyed_code(entry).map(|(_, code)| code)
    }

    fn keyed_code(&self, entry: &Entry) -> Result<(CodeKey, Code), Error> {
        let library = &self.library;
        let file = |digest| Location::File(library.package_file(digest), digest);
        let (manifest, location, trust) = match &entry.origin {
            Origin::Bundled(manifest, bytes) => (
                &**manifest,
                Location::Memory((*bytes).into()),
                library.options.bundled_trust.clone(),
            ),
            Origin::Installed(release) => {
                let trust = self.trust().only(release.manifest.name.publisher());
                (&release.manifest, file(release.digest), trust)
            }
            // The development key counts for this one entry, and for nothing that is installed.
            Origin::Development(release) => {
                let (publisher, keys) = (release.manifest.name.publisher(), release.signers.iter());
                let trust =
                    keys.fold(Trust::default(), |all, key| all.with(publisher, key.clone()));
                (&release.manifest, file(release.digest), trust)
            }
            Origin::Script { .. } => return Err(Error::failed("bug", "a script is no package")),
        };
        let key = (entry.release().map(|release| release.digest), trust);
        let mut all = library.handles.code.lock().unwrap_or_else(PoisonError::into_inner);
        if all.get(&entry.name).is_none_or(|(known, _)| *known != key) {
            let code = Code::new(library.runtime(), location, manifest.clone(), key.1.clone());
            all.insert(entry.name.clone(), (key, code));
        }
        Ok(all[&entry.name].clone())
    }

    fn secret(&self, binding: &SecretBinding) -> Option<BoundSecret> {
        let SecretBinding { env, header, prefix, optional, .. } = binding;
        let value = (self.library.options.variable)(env).ok_or(format!("{env} is not set"));
        let unfit = || format!("{env} has a character that cannot be part of a key");
        Some(BoundSecret {
            origin: binding.origin.as_ref()?.origin(),
            right: Right::secret(binding, None),
            optional: *optional,
            secret: value.and_then(|value| Secret::new(header, prefix, &value).ok_or_else(unfit)),
        })
    }

    fn listener(&self, entry: &Entry) -> Option<Listener> {
        let report = self.library.options.report.clone();
        let tell = move |text| report(Update::Notice { text });
        entry.is_own().then(|| Arc::new(tell) as Listener)
    }
}

fn grant(entry: &Entry, name: &str) -> Layer {
    let remedy = format!(
        "`cas plugin info {0}` lists its rights, and `cas plugin grant {0} [RIGHT]` gives them.",
        entry.name
    );
    Layer { remedy: Some(remedy), ..Layer::new(name, entry.granted.clone()) }
}
