//! Loads `config.toml`. Environment variables override the file, which overrides a policy's defaults and
//! then cas's own.

mod edit;
mod managed;
pub mod project;

use std::{
    collections::BTreeMap,
    env, io,
    num::NonZeroU32,
    path::{Path, PathBuf},
    time::Duration,
};

use cas_api::{Autonomy, Code, Error, Server};
use cas_ports::{Price, SpendingCaps};
use cas_text::hosts::HostPattern;
pub use edit::{set, table};
use serde::Deserialize;

const SCHEMA: u32 = 1;
const MAX_CONFIG_BYTES: usize = 1 << 20;
const LONGEST_TIMEOUT: f64 = 31_536_000.0;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Config {
    schema: Option<u32>,
    pub provider: Option<String>,
    timeout: Option<f64>,
    run_timeout: Option<f64>,
    ca_file: Option<PathBuf>,
    revocation_refresh: Option<u32>,
    pub telemetry: crate::telemetry::TelemetryConfig,
    pub providers: BTreeMap<String, ProviderConfig>,
    pub plugins: PluginsConfig,
    pub ui: UiConfig,
    pub agent: AgentConfig,
    pub spending: SpendingCaps,
    pub sandbox: cas_sandbox::Limits,
    pub mcp: BTreeMap<String, Server>,
    pub channels: BTreeMap<String, ChannelConfig>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ChannelConfig {
    pub app_id: String,
    /// The senders who are admitted without pairing.
    #[serde(default)]
    pub allow: Vec<String>,
    pub directory: Option<PathBuf>,
    pub base_url: Option<String>,
    /// Parsed only so that it can be rejected without the error quoting the secret.
    #[serde(alias = "secret", alias = "app_secret", alias = "client-secret")]
    app_secret: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct AgentConfig {
    pub autonomy: Autonomy,
    pub allow: Vec<String>,
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub variables: Vec<String>,
    pub hosts: Vec<Hosts>,
    pub output_bytes: usize,
    pub compact_tokens: usize,
    pub max_rounds: usize,
    pub small_model: Option<bool>,
    pub command_seconds: u32,
    pub undo_mib: NonZeroU32,
}

/// One entry of `hosts`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Hosts(pub HostPattern);

impl TryFrom<String> for Hosts {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self)
    }
}

impl Default for AgentConfig {
    fn default() -> Self {
        Self {
            autonomy: Autonomy::default(),
            allow: Vec::new(),
            read: Vec::new(),
            write: Vec::new(),
            variables: Vec::new(),
            hosts: Vec::new(),
            output_bytes: 16_000,
            compact_tokens: 70_000,
            max_rounds: 200,
            small_model: None,
            command_seconds: 600,
            undo_mib: const { NonZeroU32::new(4096).unwrap() },
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct UiConfig {
    pub theme: Option<String>,
    pub vim: bool,
    pub mouse: Option<bool>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ProviderConfig {
    /// The provider that speaks for this one, if the user has named this one themselves.
    #[serde(rename = "use")]
    pub service: Option<String>,
    /// The name of the secret that is its key.
    pub secret: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    pub effort: Option<String>,
    pub temperature: Option<f64>,
    pub parameters: Option<serde_json::Map<String, serde_json::Value>>,
    pub price: Option<Price>,
    pub fallback: Option<String>,
    pub base_url: Option<String>,
    pub context: Option<NonZeroU32>,
    pub model: Option<String>,
    pub model_chat: Option<String>,
    pub model_document: Option<String>,
    pub model_list: Option<String>,
    pub model_code: Option<String>,
}

impl ProviderConfig {
    pub fn header_map(&self) -> Result<http::HeaderMap, String> {
        let header = |(name, value): (&String, &String)| {
            let parsed =
                name.parse::<http::HeaderName>().ok().zip(value.parse::<http::HeaderValue>().ok());
            parsed.ok_or_else(|| {
                format!("the header `{name}` has a character that HTTP cannot carry")
            })
        };
        self.headers.iter().map(header).collect()
    }

    fn check(&self) -> Result<(), String> {
        self.effort.as_deref().map(cas_ports::parse_effort).transpose()?;
        // The error must not quote the value, which may be the key itself.
        if self.secret.as_ref().is_some_and(|name| cas_signing::check_variable(name).is_err()) {
            return Err(
                "`secret` is the name of a secret, such as WORK_KEY; `cas secret set` stores one"
                    .into(),
            );
        }
        let prices = self
            .price
            .iter()
            .flat_map(|it| [Some(it.input), Some(it.output), it.cache_read, it.cache_write]);
        check_amounts(prices.chain([self.temperature]))?;
        self.header_map().map(drop)
    }
}

pub fn check_amounts(amounts: impl IntoIterator<Item = Option<f64>>) -> Result<(), String> {
    match amounts.into_iter().flatten().find(|it| !it.is_finite() || *it < 0.0) {
        Some(amount) => Err(format!("{amount} must be a number from 0 up")),
        None => Ok(()),
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PluginsConfig {
    pub disabled: Vec<String>,
    pub enabled: Vec<String>,
    /// A table of settings for each plugin, by its name.
    #[serde(flatten)]
    pub settings: BTreeMap<String, serde_json::Value>,
}

impl Config {
    /// Reads the user's file alone.
    fn load_own(path: &Path) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Header {
            schema: Option<u32>,
        }
        let text = read(path)?;
        let parsed = toml::from_str::<Self>(&text);
        // Report an unsupported schema in preference to the unknown keys that it causes.
        let header = |_| toml::from_str::<Header>(&text).ok()?.schema;
        let schema = parsed.as_ref().map_or_else(header, |config| config.schema);
        Self { schema, ..Self::default() }.check_schema().map_err(|cause| bad(path, cause))?;
        let config = parsed.map_err(|cause| bad(path, cause))?;
        config.check().map_err(|cause| bad(path, cause)).map(|()| config)
    }

    fn check_schema(&self) -> Result<(), String> {
        match self.schema {
            None | Some(SCHEMA) => Ok(()),
            Some(other) => {
                Err(format!("it has schema {other}, and this cas reads schema {SCHEMA}"))
            }
        }
    }

    fn check(&self) -> Result<(), String> {
        let agent = &self.agent;
        for (key, value, least) in [
            ("output-bytes", agent.output_bytes, 1000),
            ("compact-tokens", agent.compact_tokens, 1000),
            ("max-rounds", agent.max_rounds, 1),
            ("command-seconds", agent.command_seconds as usize, 1),
        ] {
            if value < least {
                return Err(format!("agent.{key} is {value}, and must be at least {least}"));
            }
        }
        for (name, settings) in &self.plugins.settings {
            if !settings.is_object() || !name.contains(['/', '.']) {
                return Err(format!(
                    "plugins: unknown field `{name}`; expected `disabled`, `enabled`, or a plugin's \
                     settings, as in [plugins.\"acme/guard\"]"
                ));
            }
        }
        for (name, provider) in &self.providers {
            provider.check().map_err(|why| format!("providers.{name}: {why}"))?;
        }
        let SpendingCaps { turn_usd, session_usd, day_usd } = self.spending;
        check_amounts([turn_usd, session_usd, day_usd])
            .map_err(|why| format!("spending: {why}"))?;
        for line in &agent.allow {
            cas_text::commands::check_prefix(line).map_err(|why| format!("agent.allow: {why}"))?;
        }
        if let Some((name, _)) = self.channels.iter().find(|(_, it)| it.app_secret.is_some()) {
            return Err(format!(
                "channels.{name}: a secret does not go in this file; `cas secret set` stores it"
            ));
        }
        let folders = self.mcp.values().flat_map(|server| server.read.iter().chain(&server.write));
        let mut folders = folders.chain(&agent.read).chain(&agent.write);
        if let Some(folder) = folders.find(|it| it.split(['/', '\\']).any(|step| step == "..")) {
            return Err(format!("the folder `{folder}` has `..` in it; give its whole path"));
        }
        self.mcp.iter().try_for_each(|(name, server)| {
            cas_mcp::check(server).map_err(|why| format!("mcp.{name}: {why}"))
        })
    }

    /// Returns how long a server may be silent. Loading a large local model can take five minutes.
    pub fn timeout(&self) -> Result<Duration, Error> {
        seconds("CAS_TIMEOUT", "timeout", self.timeout.unwrap_or(330.0))
    }

    pub fn run_timeout(&self) -> Result<Duration, Error> {
        seconds("CAS_RUN_TIMEOUT", "run-timeout", self.run_timeout.unwrap_or(30.0))
    }

    /// Returns how often to look for revocations where no policy decides that, or `None` for never.
    pub fn revocation_refresh(&self) -> Option<Duration> {
        Some(self.revocation_refresh.unwrap_or(3600))
            .filter(|&it| it > 0)
            .map(|it| Duration::from_secs(it.into()))
    }

    /// Returns the CA file. A configured path starts at `cas_home`, so no project can supply it.
    pub fn ca_file(&self, cas_home: &Path) -> Option<PathBuf> {
        let configured = self.ca_file.as_ref().map(|path| cas_home.join(path));
        variable("CAS_CA_FILE").map(PathBuf::from).or(configured)
    }
}

/// Returns an environment variable, trimmed since CRLF files leave a CR. Empty counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name)?.to_string_lossy().trim().to_owned();
    Some(value).filter(|value| !value.is_empty())
}

fn seconds(name: &str, key: &str, configured: f64) -> Result<Duration, Error> {
    let (source, text) = variable(name).map_or((key, configured.to_string()), |text| (name, text));
    let seconds = text.parse::<f64>().ok().filter(|&it| it > 0.0 && it <= LONGEST_TIMEOUT);
    let why =
        format!("{source} is `{text}`, and must be a number of seconds above 0, up to a year");
    seconds.map(Duration::from_secs_f64).ok_or_else(|| Error::usage(Code::Config, why))
}

fn read(path: &Path) -> Result<String, Error> {
    match cas_os::files::read_text(path, MAX_CONFIG_BYTES) {
        Err(missing) if missing.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        read => read.map_err(|cause| bad(path, cause)),
    }
}

pub fn bad(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::usage(Code::Config, format!("{}: {}", path.display(), cause.to_string().trim_end()))
}
