//! Turns entries into plugins that can be called. An unchanged plugin keeps its handle from one
//! plugin set to the next, and with it its compiled code and a script's globals.

use std::{collections::HashMap, sync::Arc};

use cas_api::{Code, Error, Update};
use cas_os::files;
use cas_policy::{Layer, Rule, Subject};
use cas_runtime::{BoundSecret, Listener, Location, Plugin, PluginCode, Script, Terms};
use cas_signing::{Lifetime, Right, Rights, SecretBinding, Trust};
use parking_lot::Mutex;

use crate::{Entry, Origin, PluginSet, Status, scripts::is_passed_on};

const DECLARE: &str =
    "A script declares rights in comments, such as `cas: workspaces = \"write\"`.";

/// The cache key for a plugin's code. The location is `None` for a bundled plugin.
type CodeKey = (Option<Location>, Trust);

#[derive(Default)]
pub struct Handles {
    code: Mutex<HashMap<String, (CodeKey, PluginCode)>>,
    plugins: Mutex<HashMap<String, (PluginKey, Plugin)>>,
}

#[derive(PartialEq)]
struct PluginKey {
    code: CodeKey,
    subject: Subject,
    limits: Vec<Layer>,
    /// The stamp of the secrets file, if the plugin uses secrets.
    secrets: files::Stamp,
    script: Option<Script>,
    settings: Result<Arc<str>, Error>,
}

impl PluginSet {
    /// Returns a handle for `entry` without loading its code. Fails unless it is enabled or
    /// forbidden. If it is forbidden, the permission check denies and logs each call.
    pub fn plugin(&self, entry: &Entry) -> Result<Plugin, Error> {
        let name = &entry.name;
        match &entry.status {
            Status::Enabled | Status::Forbidden(_) => {}
            Status::Revoked(why) => {
                let hint = format!(
                    "`cas plugin update {name}` looks for a good release, and `rollback` goes back."
                );
                return Err(Error::refused(Code::Signature, why).hint(hint));
            }
            Status::Broken(why) => return Err(Error::failed(Code::Script, why)),
            Status::Disabled | Status::Shadowed => {
                let off = Error::usage(Code::NotSetUp, format!("the plugin {name} is disabled"));
                return Err(off.hint(format!("`cas plugin enable {name}` turns it on.")));
            }
        }
        let mut passed_on = Rights::default();
        let (package, limits, script) = match &entry.origin {
            Origin::Script { script, engine, .. } => {
                let engine = self.engine_named(engine)?;
                let file = self.registry.scripts_directory().join(name);
                let declaration = Rule::new("its declaration", file.display()).remedy(DECLARE);
                let mut of_engine =
                    self.grant_layer(engine, &format!("the grant of {}", engine.name));
                let requested = entry.requested.grantable();
                let own = requested.iter().chain(entry.granted.iter());
                passed_on.extend(own.filter(|it| is_passed_on(it, &engine.granted)).cloned());
                of_engine.rights.extend(passed_on.iter().cloned());
                let limits = vec![
                    of_engine,
                    Layer { rule: declaration, rights: requested, is_grant: false },
                    self.grant_layer(entry, "its grant"),
                ];
                (engine, limits, Some(script.clone()))
            }
            _ => (entry, vec![self.grant_layer(entry, "its grant")], None),
        };
        let (code_key, code) = self.keyed_code(package)?;
        let bindings = &code.manifest().capabilities.secrets;
        // A login reads its token at each request, so a renewal needs no new handle.
        let of_variable = bindings.iter().find(|binding| binding.oauth.is_none());
        let secrets = of_variable.and_then(|_| files::stamp(&self.registry.secrets.file));
        let settings =
            self.settings(entry).map(|all| serde_json::Value::from(all).to_string().into());
        let subject = self.subject(entry)?;
        let key = PluginKey { code: code_key, subject, limits, secrets, script, settings };
        let mut plugins = self.registry.handles.plugins.lock();
        match plugins.get(name) {
            Some((known, plugin)) if *known == key => return Ok(plugin.clone()),
            Some((known, _)) if known.script != key.script || known.code.0 != key.code.0 => {
                self.registry.notice(format!("reloaded {name}"));
            }
            _ => {}
        }
        let terms = Terms {
            subject: key.subject.clone(),
            limits: key.limits.clone(),
            secrets: bindings.iter().filter_map(|binding| self.secret(entry, binding)).collect(),
            script: key.script.clone(),
            passed_on,
            // A script's hooks share its globals with its commands.
            lifetime: match entry.manifest() {
                Some(manifest) => manifest.lifetime,
                None if entry.hooks().is_empty() => Lifetime::Call,
                None => Lifetime::Session,
            },
            settings: key.settings.clone(),
            listener: self.listener(entry),
            revocation_check: match &package.origin {
                Origin::Installed(release) => Some(self.registry.revocation_check(release.clone())),
                _ => None,
            },
        };
        let plugin = Plugin::new(code, terms);
        plugins.insert(name.clone(), (key, plugin.clone()));
        Ok(plugin)
    }

    pub(crate) fn code(&self, entry: &Entry) -> Result<PluginCode, Error> {
        self.keyed_code(entry).map(|(_, code)| code)
    }

    fn keyed_code(&self, entry: &Entry) -> Result<(CodeKey, PluginCode), Error> {
        let registry = &self.registry;
        let (manifest, location, trust) = match &entry.origin {
            Origin::Bundled(bundle) => {
                let trust = registry.options.bundled_trust.clone();
                (&*bundle.manifest, Location::Memory(bundle.bytes.into()), trust)
            }
            Origin::Installed(release) => {
                let trust = self.trust().only(release.manifest.name.publisher());
                (&release.manifest, registry.location(release), trust)
            }
            // The development key is trusted for this entry only, never for an installed plugin.
            Origin::Development(release) => {
                let (publisher, keys) = (release.manifest.name.publisher(), release.signers.iter());
                let trust =
                    keys.fold(Trust::default(), |all, key| all.with(publisher, key.clone()));
                (&release.manifest, registry.location(release), trust)
            }
            Origin::Script { .. } => {
                return Err(Error::failed(Code::Bug, "a script is no package"));
            }
        };
        let key = (entry.release().map(|_| location.clone()), trust);
        let mut all = registry.handles.code.lock();
        if all.get(&entry.name).is_none_or(|(known, _)| *known != key) {
            let code =
                PluginCode::new(registry.runtime(), location, manifest.clone(), key.1.clone());
            all.insert(entry.name.clone(), (key, code));
        }
        Ok(all[&entry.name].clone())
    }

    fn secret(&self, entry: &Entry, binding: &SecretBinding) -> Option<BoundSecret> {
        let (right, name) = (Right::secret(binding, None), &binding.env);
        let origin = binding.origin.as_ref()?;
        match self.login_of(entry, binding, &right, origin) {
            Ok(Some(login)) => return Some(login.into_secret()),
            Err(why) => {
                return Some(BoundSecret::new(binding, right, origin, Err(why.to_string())));
            }
            Ok(None) => {}
        }
        // Read only a granted secret, since the keychain may ask the user to unlock it.
        let value = match entry.serves(&right).then(|| self.registry.secrets.get(name)) {
            Some(Ok(Some(value))) => Ok(value),
            Some(Err(error)) => Err(error.to_string()),
            _ => Err(format!("{name} is not set")),
        };
        Some(BoundSecret::new(binding, right, origin, value))
    }

    pub fn grant_layer(&self, entry: &Entry, name: &str) -> Layer {
        let remedy = format!(
            "`cas plugin info {0}` lists its rights, and `cas plugin grant {0} [RIGHT]` gives them.",
            entry.name
        );
        let rule = Rule::new(name, self.registry.index_file().display()).remedy(remedy);
        Layer { rule, rights: entry.granted.clone(), is_grant: true }
    }

    fn listener(&self, entry: &Entry) -> Option<Listener> {
        let report = self.registry.options.report.clone();
        let tell = move |text| report(Update::Notice { text });
        entry.is_own().then(|| Arc::new(tell) as Listener)
    }
}
