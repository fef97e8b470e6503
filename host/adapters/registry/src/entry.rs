//! A plugin or script in the registry, with its rights and its status.

use std::sync::Arc;

use cas_runtime::Script;
use cas_signing::{
    CommandEntry, Digest, HookEntry, Manifest, Right, Rights, Role, SettingEntry, ToolEntry,
};

use crate::{Bundle, index::Release, scripts::Declared};

#[derive(Clone)]
pub struct Entry {
    /// `publisher/plugin`, `publisher/plugin@dev`, or a script's file name.
    pub name: String,
    pub origin: Origin,
    pub requested: Rights,
    /// The rights it has. They are a subset of `requested`, except for `private:` on a requested
    /// origin, and for the origins that the user has approved under `http-ask`.
    pub granted: Rights,
    pub status: Status,
}

#[derive(Clone)]
pub enum Origin {
    Bundled(Arc<Bundle>),
    Installed(Arc<Release>),
    Development(Arc<Release>),
    Script { script: Script, engine: String, declared: Arc<Declared> },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    Enabled,
    Disabled,
    /// A development version runs in its place.
    Shadowed,
    /// The policy does not allow it to run.
    Forbidden(String),
    /// Its signing key or this release is no longer trusted.
    Revoked(String),
    /// It is a script that fails to load.
    Broken(String),
}

impl Status {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Enabled => "enabled",
            Self::Disabled => "disabled",
            Self::Shadowed => "shadowed",
            Self::Forbidden(_) => "forbidden",
            Self::Revoked(_) => "revoked",
            Self::Broken(_) => "broken",
        }
    }

    pub fn problem(&self) -> Option<&str> {
        match self {
            Self::Forbidden(why) | Self::Revoked(why) | Self::Broken(why) => Some(why),
            _ => None,
        }
    }
}

impl Entry {
    /// Returns the plugin's manifest, or `None` for a script.
    pub fn manifest(&self) -> Option<&Manifest> {
        match &self.origin {
            Origin::Bundled(bundle) => Some(&bundle.manifest),
            Origin::Installed(release) | Origin::Development(release) => Some(&release.manifest),
            Origin::Script { .. } => None,
        }
    }

    pub(crate) fn release(&self) -> Option<&Release> {
        match &self.origin {
            Origin::Installed(release) | Origin::Development(release) => Some(release),
            _ => None,
        }
    }

    /// Returns the package's digest, or `None` for a script.
    pub fn digest(&self) -> Option<Digest> {
        match &self.origin {
            Origin::Bundled(bundle) => Some(bundle.digest),
            _ => self.release().map(|release| release.digest),
        }
    }

    pub fn commands(&self) -> &[CommandEntry] {
        match &self.origin {
            Origin::Script { declared, .. } => &declared.commands,
            _ => self.manifest().map_or(&[], |manifest| &manifest.commands),
        }
    }

    pub fn tools(&self) -> &[ToolEntry] {
        match &self.origin {
            Origin::Script { declared, .. } => &declared.tools,
            _ => self.manifest().map_or(&[], |manifest| &manifest.tools),
        }
    }

    pub fn hooks(&self) -> &[HookEntry] {
        match &self.origin {
            Origin::Script { declared, .. } => &declared.hooks,
            _ => self.manifest().map_or(&[], |manifest| &manifest.hooks),
        }
    }

    pub fn settings(&self) -> &[SettingEntry] {
        match &self.origin {
            Origin::Script { declared, .. } => &declared.settings,
            _ => self.manifest().map_or(&[], |manifest| &manifest.settings),
        }
    }

    /// Returns the name under which `config.toml` has its settings.
    pub fn configured_name(&self) -> &str {
        self.manifest().map_or(&self.name, |manifest| manifest.name.as_str())
    }

    /// Whether its commands and tools give way to others of the same name.
    pub(crate) fn yields(&self) -> bool {
        self.manifest().is_some_and(|manifest| manifest.yields)
    }

    /// Whether it lets another plugin have the name that `right` is for.
    pub(crate) fn gives_up(&self, right: &Right) -> bool {
        let mut providers = self.manifest().into_iter().flat_map(|it| &it.providers);
        match right {
            Right::Command(_) => self.yields(),
            Right::Provider(name) => providers.any(|it| it.yields && it.name == *name),
            _ => false,
        }
    }

    pub fn roles(&self) -> Vec<Role> {
        let of_script = || {
            let (hooks, tools) = (!self.hooks().is_empty(), !self.tools().is_empty());
            let has_commands = !self.commands().is_empty() || !(hooks || tools);
            let all = [(has_commands, Role::Command), (hooks, Role::Hook), (tools, Role::Tool)];
            all.into_iter().filter_map(|(has, role)| has.then_some(role)).collect()
        };
        self.manifest().map_or_else(of_script, |manifest| manifest.roles.clone())
    }

    pub fn is_bundled(&self) -> bool {
        matches!(self.origin, Origin::Bundled(..))
    }

    pub(crate) fn is_script(&self) -> bool {
        matches!(self.origin, Origin::Script { .. })
    }

    /// Whether the user is its author, and so should see its reloads and its log output.
    pub(crate) fn is_own(&self) -> bool {
        matches!(self.origin, Origin::Development(_) | Origin::Script { .. })
    }

    pub fn is_enabled(&self) -> bool {
        self.status == Status::Enabled
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(self.status, Status::Forbidden(_))
    }

    /// Whether the plugin is enabled and has been granted `right`.
    pub fn serves(&self, right: &Right) -> bool {
        self.is_enabled() && self.granted.allows(right)
    }
}
