//! Parsing of one policy file. Each key keeps its position, so that a denial can cite the line.

mod values;

use std::{
    collections::BTreeMap,
    fmt::Display,
    num::NonZeroU64,
    ops::Range,
    path::{Path, PathBuf},
};

use cas_api::{Autonomy, Code, Error};
use cas_ports::Price;
use serde::Deserialize;
use toml::Spanned;
pub(crate) use values::*;
pub use values::{Period, WebAddress};

use crate::{Exposure, Rule, ceiling::Ceiling};

const SCHEMA: i64 = 1;

/// An optional policy setting with its position in the file. An absent one sets no limit.
pub(crate) type Key<T> = Option<Spanned<T>>;

/// Who controls a policy file, which decides what the file may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// A file that only an administrator can write. It may also trust keys and grant rights.
    System,
    /// The file that `CAS_POLICY` names. It can only add restrictions.
    User,
}

#[derive(Debug)]
pub struct File {
    pub path: PathBuf,
    pub standing: Standing,
    /// Whether it came from a [`Remote`](crate::Remote). Its `path` is then an address.
    pub is_remote: bool,
    /// Whether it only logs what it would deny.
    pub is_trial: bool,
    pub(crate) text: String,
    pub(crate) body: Body,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Body {
    schema: i64,
    contact: Option<String>,
    trial: bool,
    pub remote: Key<RemoteSource>,
    /// Settings in the form of `config.toml`, which the user's own override.
    pub defaults: Key<toml::Table>,
    pub spending: Spending,
    pub telemetry: Telemetry,
    pub plugins: Plugins,
    pub trust: Trust,
    pub ceiling: Ceiling,
    pub models: Models,
    pub network: Network,
    pub sandbox: Sandbox,
    pub agent: Agent,
    pub mcp: Mcp,
    pub server: Server,
    pub channels: Channels,
    pub audit: Audit,
    pub grants: BTreeMap<Names, Spanned<Vec<GrantWord>>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct RemoteSource {
    pub url: PolicyAddress,
    pub keys: Vec<KeyId>,
    pub max_age: Option<Period>,
    pub refresh: Option<Period>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub(crate) struct Spending {
    pub turn_usd: Key<f64>,
    pub session_usd: Key<f64>,
    pub day_usd: Key<f64>,
    /// The price of each model, by a pattern of names.
    pub prices: BTreeMap<String, Spanned<Price>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Telemetry {
    pub otlp: Key<WebAddress>,
    pub headers: BTreeMap<String, String>,
    pub contents: Key<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub(crate) struct Plugins {
    pub required: Key<Vec<Releases>>,
    /// Where each required plugin is installed from.
    pub sources: BTreeMap<Names, PackageAddress>,
    pub settings: BTreeMap<Names, serde_json::Map<String, serde_json::Value>>,
    pub imports: Key<bool>,
    pub allow: Key<Vec<Releases>>,
    pub registries: Key<Vec<Registry>>,
    pub loose_scripts: Key<bool>,
    pub development: Key<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub(crate) struct Trust {
    pub publishers: BTreeMap<Publisher, Spanned<Vec<WholeKey>>>,
    pub user_keys: Key<bool>,
    pub countersigners: Key<Vec<KeyId>>,
    pub countersignatures: Key<NonZeroU64>,
    pub bundled: Key<Vec<Names>>,
    pub revoked_keys: Key<Vec<KeyId>>,
    pub revoked_digests: Key<Vec<Release>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub(crate) struct Models {
    pub providers: Key<Vec<Glob>>,
    pub allow: Key<Vec<Glob>>,
    pub parameters: Key<Vec<Glob>>,
    pub input_tokens: Key<NonZeroU64>,
    pub output_tokens: Key<NonZeroU64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Network {
    pub proxies: Key<Vec<Proxies>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Sandbox {
    pub required: Key<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub(crate) struct Agent {
    pub autonomy: Key<Autonomy>,
    pub tools: Key<Vec<Glob>>,
    pub commands: Key<Vec<Prefix>>,
    pub secret_files: Key<bool>,
    pub jobs: Key<bool>,
    pub push: Key<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Mcp {
    pub servers: Key<Vec<Servers>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Server {
    pub listen: Key<Exposure>,
    pub share: Key<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Channels {
    pub allow: Key<Vec<Glob>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub(crate) struct Audit {
    pub required: Key<bool>,
    pub folder: Key<Folder>,
    pub rotate_kib: Key<NonZeroU64>,
    pub keep: Key<u64>,
    pub contents: Key<bool>,
}

impl File {
    /// Parses and validates a policy file. `home` returns the folder that `~` expands to.
    pub fn parse(
        path: &Path,
        standing: Standing,
        text: String,
        home: &dyn Fn() -> Option<PathBuf>,
    ) -> Result<Self, Error> {
        let mut file = Self {
            path: path.to_owned(),
            standing,
            is_remote: false,
            is_trial: false,
            text,
            body: Body::default(),
        };
        let body = read(&file.text).and_then(|mut body| {
            body.check()?;
            for (span, folder) in body.folders() {
                folder.anchor(standing, home).map_err(|why| (span, why))?;
            }
            Ok(body)
        });
        file.body = body.map_err(|(span, why)| broken(path, Some(file.line(span)), why))?;
        file.is_trial = file.body.trial;
        Ok(file)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn rule<T>(&self, name: &str, value: &Spanned<T>) -> Rule {
        let whom = self.body.contact.as_deref().unwrap_or("your administrator");
        let remedy = match (self.standing, &self.body.contact) {
            (Standing::User, None) => "CAS_POLICY names that file.".into(),
            _ => format!("To have the policy changed, ask {whom}"),
        };
        Rule { line: Some(self.line(value.span())), ..Rule::new(name, self.path.display()) }
            .remedy(remedy)
    }

    /// Fails with the rule for `key` if the key is set and `allows` rejects its value.
    pub(crate) fn require<T>(
        &self,
        name: impl Display,
        key: &Key<T>,
        allows: impl FnOnce(&T) -> bool,
    ) -> Result<(), Rule> {
        match key {
            Some(value) if !allows(value.get_ref()) => Err(self.rule(&name.to_string(), value)),
            _ => Ok(()),
        }
    }

    /// Fails with the rule for `key` if the key is set to `false`.
    pub(crate) fn require_true(&self, name: impl Display, key: &Key<bool>) -> Result<(), Rule> {
        self.require(name, key, |&allowed| allowed)
    }

    /// Returns the error for a value of this file that cannot be used.
    pub(crate) fn fault<T>(&self, value: &Spanned<T>, why: impl Display) -> Error {
        broken(&self.path, Some(self.line(value.span())), why)
    }

    fn line(&self, span: Range<usize>) -> usize {
        self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1
    }
}

pub(crate) type Fault = (Range<usize>, String);

fn read(text: &str) -> Result<Body, Fault> {
    #[derive(Deserialize)]
    struct Header {
        schema: Key<i64>,
    }
    let fault = |error: toml::de::Error| {
        let why = error.message().replacen("unknown field", "unknown key", 1);
        (error.span().unwrap_or_default(), why)
    };
    // Check the schema first: a newer one explains an unknown key better than the key does.
    match toml::from_str::<Header>(text).map_err(fault)?.schema {
        Some(schema) if *schema.get_ref() == SCHEMA => toml::from_str(text).map_err(fault),
        Some(other) => {
            let advice = if *other.get_ref() > SCHEMA { "; update cas" } else { "" };
            let why = format!("it has schema {}, and this cas reads {SCHEMA}", other.get_ref());
            Err((other.span(), why + advice))
        }
        None => Err((0..0, format!("it has no `schema = {SCHEMA}` before its first table"))),
    }
}

impl Body {
    /// Rejects keys that could have no effect, since such a mistake may hide a security hole.
    fn check(&self) -> Result<(), Fault> {
        let Trust { countersigners, countersignatures, bundled, .. } = &self.trust;
        let dependent =
            [countersignatures.as_ref().map(Spanned::span), bundled.as_ref().map(Spanned::span)];
        if let (None, Some(span)) = (countersigners, dependent.into_iter().flatten().next()) {
            return Err((span, "this key needs `countersigners` beside it".into()));
        }
        self.remote.iter().try_for_each(RemoteSource::check)?;
        self.spending.check()?;
        if let Some(required) = &self.plugins.required
            && let Some(loose) = required.get_ref().iter().find(|it| it.0.0.contains('*'))
        {
            let why =
                format!("`{}` is a pattern, and each required plugin needs its name", loose.0.0);
            return Err((required.span(), why));
        }
        match self.ceiling.plugins.values().find_map(|table| table.plugins.keys().next()) {
            Some(nested) => Err((nested.span(), "a plugin's ceiling has no `plugins`".into())),
            None => Ok(()),
        }
    }

    fn folders(&mut self) -> Vec<(Range<usize>, &mut Folder)> {
        let Ceiling { read, write, plugins, .. } = &mut self.ceiling;
        let own = plugins.values_mut().flat_map(|table| [&mut table.read, &mut table.write]);
        let mut all = Vec::new();
        for list in [read, write].into_iter().chain(own).flatten() {
            let span = list.span();
            all.extend(list.get_mut().iter_mut().map(|folder| (span.clone(), folder)));
        }
        if let Some(list) = &mut self.plugins.registries {
            let span = list.span();
            let folders = list.get_mut().iter_mut().filter_map(Registry::folder);
            all.extend(folders.map(|folder| (span.clone(), folder)));
        }
        all.extend(self.audit.folder.as_mut().map(|folder| (folder.span(), folder.get_mut())));
        all
    }
}

/// Returns the key's value without its position, if the key is set.
pub(crate) fn value<T>(key: &Key<T>) -> Option<&T> {
    key.as_ref().map(Spanned::get_ref)
}

pub(crate) fn broken(path: &Path, line: Option<usize>, cause: impl Display) -> Error {
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    let why = format!("the policy {}{line} cannot be used: {cause}", path.display());
    Error::usage(Code::Policy, why)
}
