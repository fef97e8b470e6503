//! What a manifest asks for, as single rights that a user can grant and revoke.

use std::{collections::BTreeSet, fmt, mem::discriminant, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    Capabilities, ChannelEntry, Manifest, ProviderEntry, ReadOrWrite, Role, ScriptEngine,
    SecretBinding, origins,
};

/// Its text form is `KIND` or `KIND:OBJECT`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Right {
    /// Gets the messages that start with this name.
    Command(String),
    Intent,
    Advisor,
    Runner,
    /// `NAME@ORIGINS`: an update that moves a provider's default address asks again.
    Provider(String),
    /// `EXTENSION@LANGUAGE`: runs those loose scripts, and guides a model that writes the language.
    Scripts(String),
    /// Offers the agent a tool of this name.
    Tool(String),
    /// `NAME@ORIGIN`, as for a provider.
    Channel(String),
    ReadTabs,
    WriteTabs,
    ReadProject,
    WriteProject,
    Shell,
    /// Tokens for one run of a command.
    Model(u64),
    /// Bytes.
    State(u64),
    /// An origin, perhaps with a wildcard for its subdomains.
    Http(String),
    /// It may ask the user for any origin. A yes for good is an `Http` that no manifest asks for.
    HttpAsk,
    /// That origin's name may lead to a private address. No manifest asks for it.
    Private(String),
    Endpoint,
    WebSocket,
    Files(String),
    Write(String),
    Exec(String),
    Toolchain(String),
    /// `MARKER=ENTRY,ENTRY`
    Installation(String),
    /// The plugin, or a program that it starts, gets to see this variable.
    Variable(String),
    /// `VARIABLE@ORIGIN`: the host sends the variable's value there.
    Secret(String),
}

impl Right {
    /// What each text form starts with.
    pub const KINDS: [&str; 25] = [
        "command",
        "intent",
        "advisor",
        "runner",
        "provider",
        "scripts",
        "tool",
        "channel",
        "workspaces",
        "project",
        "shell",
        "model",
        "state",
        "http",
        "http-ask",
        "private",
        "endpoint",
        "websocket",
        "files",
        "write",
        "exec",
        "toolchain",
        "installation",
        "variable",
        "secret",
    ];

    /// Whether it takes a decision of its own, as all does that may hand over a secret or reach
    /// into the user's own network.
    pub fn is_explicit(&self) -> bool {
        matches!(self, Self::Variable(_) | Self::Secret(_) | Self::Private(_))
    }

    /// Whether a plugin that has it can send something to another machine.
    pub fn reaches_the_network(&self) -> bool {
        matches!(self, Self::Http(_) | Self::HttpAsk | Self::Endpoint | Self::Channel(_))
    }

    /// Whether `word` is its text form, or that up to a `:` or `@`.
    pub fn answers_to(&self, word: &str) -> bool {
        let (text, length) = (self.to_string(), word.len());
        let is_port = word.contains("://") && matches!(self, Self::Http(_) | Self::Private(_));
        text.get(..length).is_some_and(|start| start.eq_ignore_ascii_case(word))
            && match text.as_bytes().get(length) {
                Some(b':') => !is_port,
                next => matches!(next, None | Some(b'@')),
            }
    }

    /// The same right, whatever its amount.
    pub fn is_like(&self, other: &Self) -> bool {
        self == other || (self.amount().is_some() && discriminant(self) == discriminant(other))
    }

    pub fn amount(&self) -> Option<u64> {
        match self {
            Self::Model(amount) | Self::State(amount) => Some(*amount),
            _ => None,
        }
    }

    pub fn command(name: &str) -> Self {
        Self::Command(name.to_lowercase())
    }

    pub fn scripts(engine: &ScriptEngine) -> Self {
        Self::Scripts(format!("{}@{}", engine.extension, engine.language))
    }

    pub fn installation(marker: &str, entries: &[String]) -> Self {
        Self::Installation(format!("{marker}={}", entries.join(",")))
    }

    pub fn provider(entry: &ProviderEntry) -> Self {
        Self::Provider(format!("{}@{}", entry.name, addresses(entry)))
    }

    /// For a provider's key, `provider` is its entry.
    pub fn secret(binding: &SecretBinding, provider: Option<&ProviderEntry>) -> Self {
        let own = binding.origin.as_ref().map(|url| url.origin().ascii_serialization());
        Self::Secret(format!(
            "{}@{}",
            binding.env,
            own.or(provider.map(addresses)).unwrap_or_default()
        ))
    }
}

impl ChannelEntry {
    pub fn right(&self) -> Right {
        Right::Channel(format!("{}@{}", self.name, self.endpoint.origin().ascii_serialization()))
    }

    pub fn secret_right(&self) -> Option<Right> {
        let origin = self.endpoint.origin().ascii_serialization();
        Some(Right::Secret(format!("{}@{origin}", self.secret.as_ref()?.env)))
    }
}

fn addresses(entry: &ProviderEntry) -> String {
    let urls = entry.endpoint.iter().chain(entry.endpoint_aliases.values());
    let origins: BTreeSet<_> = urls.map(|url| url.origin().ascii_serialization()).collect();
    Vec::from_iter(origins).join(",")
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command(name) => write!(f, "command:{name}"),
            Self::Intent => f.write_str("intent"),
            Self::Advisor => f.write_str("advisor"),
            Self::HttpAsk => f.write_str("http-ask"),
            Self::Runner => f.write_str("runner"),
            Self::Provider(provider) => write!(f, "provider:{provider}"),
            Self::Scripts(extension) => write!(f, "scripts:{extension}"),
            Self::Tool(name) => write!(f, "tool:{name}"),
            Self::Channel(channel) => write!(f, "channel:{channel}"),
            Self::WebSocket => f.write_str("websocket"),
            Self::ReadProject => f.write_str("project:read"),
            Self::WriteProject => f.write_str("project:write"),
            Self::Shell => f.write_str("shell"),
            Self::ReadTabs => f.write_str("workspaces:read"),
            Self::WriteTabs => f.write_str("workspaces:write"),
            Self::Model(tokens) => write!(f, "model:{tokens}"),
            Self::State(bytes) => write!(f, "state:{bytes}"),
            Self::Http(origin) => write!(f, "http:{origin}"),
            Self::Private(origin) => write!(f, "private:{origin}"),
            Self::Endpoint => f.write_str("endpoint"),
            Self::Write(folder) => write!(f, "write:{folder}"),
            Self::Files(folder) => write!(f, "files:{folder}"),
            Self::Exec(program) => write!(f, "exec:{program}"),
            Self::Toolchain(path) => write!(f, "toolchain:{path}"),
            Self::Installation(rule) => write!(f, "installation:{rule}"),
            Self::Variable(name) => write!(f, "variable:{name}"),
            Self::Secret(binding) => write!(f, "secret:{binding}"),
        }
    }
}

impl FromStr for Right {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unknown = || format!("`{text}` is not a right");
        let (kind, object) = text.split_once(':').unwrap_or((text, ""));
        let amount = || object.parse().map_err(|_| unknown());
        Ok(match (kind, object) {
            ("intent", "") => Self::Intent,
            ("advisor", "") => Self::Advisor,
            ("http-ask", "") => Self::HttpAsk,
            ("runner", "") => Self::Runner,
            ("endpoint", "") => Self::Endpoint,
            ("websocket", "") => Self::WebSocket,
            ("workspaces", "read") => Self::ReadTabs,
            ("workspaces", "write") => Self::WriteTabs,
            ("project", "read") => Self::ReadProject,
            ("project", "write") => Self::WriteProject,
            ("shell", "") => Self::Shell,
            (_, "") => return Err(unknown()),
            ("model", _) => Self::Model(amount()?),
            ("state", _) => Self::State(amount()?),
            ("command", name) => Self::command(name),
            ("tool", name) => Self::Tool(name.into()),
            ("provider", provider) => Self::Provider(provider.into()),
            ("channel", channel) => Self::Channel(channel.into()),
            ("scripts", extension) => Self::Scripts(extension.into()),
            ("http", origin) => Self::Http(origin.into()),
            ("private", origin) => Self::Private(origin.into()),
            ("write", folder) => Self::Write(folder.into()),
            ("files", folder) => Self::Files(folder.into()),
            ("exec", program) => Self::Exec(program.into()),
            ("toolchain", path) => Self::Toolchain(path.into()),
            ("installation", rule) => Self::Installation(rule.into()),
            ("variable", name) => Self::Variable(name.into()),
            ("secret", binding) => Self::Secret(binding.into()),
            _ => return Err(unknown()),
        })
    }
}

impl TryFrom<String> for Right {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Right> for String {
    fn from(right: Right) -> Self {
        right.to_string()
    }
}

/// It has at most one amount of each kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rights(BTreeSet<Right>);

impl Rights {
    /// A larger amount allows a smaller one.
    pub fn allows(&self, right: &Right) -> bool {
        self.like(right).is_some_and(|held| held.amount() >= right.amount())
    }

    pub fn like(&self, right: &Right) -> Option<&Right> {
        match right.amount() {
            None => self.0.get(right),
            Some(_) => self.0.iter().find(|held| held.is_like(right)),
        }
    }

    pub fn insert(&mut self, right: Right) {
        self.remove(&right);
        self.0.insert(right);
    }

    pub fn remove(&mut self, right: &Right) {
        if let Some(held) = self.like(right).cloned() {
            self.0.remove(&held);
        }
    }

    /// What both allow.
    #[must_use]
    pub fn within(&self, other: &Self) -> Self {
        self.iter().filter_map(|right| Some(right.min(other.like(right)?).clone())).collect()
    }

    /// What `other` does not allow.
    #[must_use]
    pub fn beyond(&self, other: &Self) -> Self {
        self.iter().filter(|right| !other.allows(right)).cloned().collect()
    }

    /// All that can be granted to a plugin which asks for these.
    #[must_use]
    pub fn grantable(&self) -> Self {
        let origins = self.iter().flat_map(|right| match right {
            Right::Http(origin) => vec![&**origin],
            Right::Provider(service) | Right::Channel(service) => {
                service.split(['@', ',']).skip(1).collect()
            }
            _ => Vec::new(),
        });
        let named = origins.filter(|origin| origins::has_public_name(origin));
        let mut all = self.clone();
        all.extend(named.map(|origin| Right::Private(origin.into())));
        all
    }

    /// What a plugin which asks for these may keep of the rights that it has been given.
    #[must_use]
    pub fn keeps(&self, given: &Self) -> Self {
        let has_private = given.iter().any(|right| matches!(right, Right::Private(_)));
        let mut kept =
            if has_private { self.grantable().within(given) } else { self.within(given) };
        if kept.allows(&Right::HttpAsk) {
            kept.extend(
                given.iter().filter(|it| matches!(it, Right::Http(_) | Right::Private(_))).cloned(),
            );
        }
        kept
    }

    /// Those that `word` means: a right, its start up to a `:` or `@`, or a smaller amount.
    pub fn named(&self, word: &str) -> Vec<Right> {
        let word = word.strip_suffix('/').filter(|it| it.contains("://")).unwrap_or(word);
        let asked_for = word.split_once(':').filter(|_| self.allows(&Right::HttpAsk));
        match asked_for.map(|(kind, origin)| (kind, origins::pattern(origin, origins::WEB))) {
            Some(("http", Ok(origin))) => return vec![Right::Http(origin)],
            Some(("private", Ok(origin))) => return vec![Right::Private(origin)],
            _ => {}
        }
        match word.parse().ok().filter(|right| self.allows(right)) {
            Some(exact) => vec![exact],
            None => self.iter().filter(|right| right.answers_to(word)).cloned().collect(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Right> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Extend<Right> for Rights {
    fn extend<T: IntoIterator<Item = Right>>(&mut self, rights: T) {
        rights.into_iter().for_each(|right| self.insert(right));
    }
}

impl FromIterator<Right> for Rights {
    fn from_iter<T: IntoIterator<Item = Right>>(rights: T) -> Self {
        let mut all = Self::default();
        all.extend(rights);
        all
    }
}

impl Capabilities {
    pub fn rights(&self) -> Rights {
        let mut rights = Rights::default();
        rights.extend(self.workspaces.map(|_| Right::ReadTabs));
        rights.extend((self.workspaces == Some(ReadOrWrite::Write)).then_some(Right::WriteTabs));
        rights.extend(self.project.map(|_| Right::ReadProject));
        rights.extend((self.project == Some(ReadOrWrite::Write)).then_some(Right::WriteProject));
        rights.extend(self.shell.then_some(Right::Shell));
        rights.extend(self.model.map(|tokens| Right::Model(tokens.get())));
        rights.extend(self.state.map(|bytes| Right::State(bytes.get())));
        rights.extend(self.http.iter().map(|url| Right::Http(url.origin().ascii_serialization())));
        rights.extend(self.http_ask.then_some(Right::HttpAsk));
        rights.extend(self.endpoint.then_some(Right::Endpoint));
        rights.extend(self.websocket.then_some(Right::WebSocket));
        rights.extend(self.files.iter().cloned().map(Right::Files));
        rights.extend(self.write.iter().cloned().map(Right::Write));
        rights.extend(self.exec.iter().cloned().map(Right::Exec));
        rights.extend(self.secrets.iter().map(|binding| Right::secret(binding, None)));
        rights.extend(self.run.toolchains.iter().cloned().map(Right::Toolchain));
        rights.extend(self.run.env.iter().cloned().map(Right::Variable));
        let installs = self.run.installs.iter();
        rights.extend(installs.map(|(marker, entries)| Right::installation(marker, entries)));
        rights
    }
}

impl Manifest {
    /// Its roles count too: each lets the plugin see something of the user's.
    pub fn rights(&self) -> Rights {
        let mut rights = self.capabilities.rights();
        rights.extend(self.commands.iter().map(|command| Right::command(&command.name)));
        rights.extend(self.roles.contains(&Role::Intent).then_some(Right::Intent));
        rights.extend(self.roles.contains(&Role::Advisor).then_some(Right::Advisor));
        rights.extend(self.roles.contains(&Role::Runner).then_some(Right::Runner));
        rights.extend(self.tools.iter().map(|tool| Right::Tool(tool.name.clone())));
        rights.extend(self.scripts.iter().map(Right::scripts));
        rights.extend(
            self.channels.iter().flat_map(|it| it.secret_right().into_iter().chain([it.right()])),
        );
        for entry in &self.providers {
            rights.insert(Right::provider(entry));
            rights.extend(entry.endpoint_env.iter().cloned().map(Right::Variable));
            rights.extend(entry.secret.iter().map(|binding| Right::secret(binding, Some(entry))));
        }
        rights
    }
}
