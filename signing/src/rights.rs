//! Every right that a plugin can have: its name, the manifest key that requests it, the WIT interfaces
//! that it unlocks, and the words in which the user is asked for it. A new capability starts here.

use std::{collections::BTreeSet, mem::discriminant, num::NonZeroU64, str::FromStr};

use serde::{Deserialize, Serialize};
use strum::VariantNames;
use url::Url;

use crate::{
    ChannelEntry, HookEntry, HookEvent, LoginTerms, Manifest, ProviderEntry, ReadOrWrite, Rights,
    Role, RunRights, ScriptEngine, SecretBinding, ServerEntry, manifest::is_default,
};

/// The folders in cas's home that hold the user's own material, and that a plugin can ask to read.
pub const USER_FOLDERS: &[&str] = &[
    "$CAS_HOME/templates",
    "$CAS_HOME/skills",
    "$CAS_HOME/commands",
    "$CAS_HOME/agents",
    "$CAS_HOME/AGENTS.md",
];
/// Stands for the plugin's included files under `lend`.
pub const PACKAGE_FOLDER: &str = "$PACKAGE";

/// One thing that a user can grant and revoke. Its text form, which is stored, is `KIND` or `KIND:OBJECT`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, VariantNames)]
#[serde(try_from = "String", into = "String")]
#[strum(serialize_all = "kebab-case")]
#[rustfmt::skip]
pub enum Right {
    /// Getting the messages that start with this name.
    #[strum(to_string = "command:{0}")] Command(String),
    Intent,
    Advisor,
    Runner,
    /// `NAME@ORIGINS`, so that an update that moves a provider's default address asks again.
    #[strum(to_string = "provider:{0}")] Provider(String),
    /// `EXTENSION@LANGUAGE`: running such script files, and guiding a model that writes the language.
    #[strum(to_string = "scripts:{0}")] Scripts(String),
    /// Offering the agent a tool of this name.
    #[strum(to_string = "tool:{0}")] Tool(String),
    /// `NAME@ORIGIN`, as for a provider.
    #[strum(to_string = "channel:{0}")] Channel(String),
    /// Seeing each event of this name.
    #[strum(to_string = "watch:{0}")] Watch(String),
    /// Seeing each event of this name, and giving a verdict on it.
    #[strum(to_string = "steer:{0}")] Steer(String),
    #[strum(to_string = "key:{0}")] Key(String),
    Mentions,
    Screen,
    Notifications,
    Conversation,
    /// Handing a task to the agent from a command, or to a subagent of the agent's from a tool.
    Agent,
    /// `NAME@PLACE`: offering the agent the tools of the MCP server with that address or command line.
    #[strum(to_string = "server:{0}")] Server(String),
    /// Letting the program of the MCP server with this name use the network.
    #[strum(to_string = "server-network:{0}")] ServerNetwork(String),
    /// Letting the agent read this file or folder.
    #[strum(to_string = "lend:{0}")] Lend(String),
    /// Running exactly this line of the shell in the project, without an approval.
    #[strum(to_string = "fixed-command:{0}")] FixedCommand(String),
    /// Having subagents spend this many tokens in one call of the plugin.
    #[strum(to_string = "subagent:{0}")] Subagent(u64),
    #[strum(to_string = "workspaces:read")] ReadTabs,
    #[strum(to_string = "workspaces:write")] WriteTabs,
    #[strum(to_string = "project:read")] ReadProject,
    #[strum(to_string = "project:write")] WriteProject,
    Shell,
    /// Spending this many tokens in one run of a command.
    #[strum(to_string = "model:{0}")] Model(u64),
    /// Storing this many bytes.
    #[strum(to_string = "state:{0}")] State(u64),
    /// Connecting to an origin, which may have a wildcard for its subdomains.
    #[strum(to_string = "http:{0}")] Http(String),
    /// Asking the user for any origin. An answer of "always" grants an `Http` for it.
    HttpAsk,
    /// Reaching a private address through this origin's name. A manifest cannot request it.
    #[strum(to_string = "private:{0}")] Private(String),
    Endpoint,
    #[strum(to_string = "websocket")] WebSocket,
    #[strum(to_string = "files:{0}")] Files(String),
    #[strum(to_string = "write:{0}")] Write(String),
    #[strum(to_string = "exec:{0}")] Exec(String),
    #[strum(to_string = "process:{0}")] Process(String),
    #[strum(to_string = "toolchain:{0}")] Toolchain(String),
    /// `MARKER=ENTRY,ENTRY`, from `run.installs`.
    #[strum(to_string = "installation:{0}")] Installation(String),
    /// Seeing this environment variable, in the plugin or in a program that it starts.
    #[strum(to_string = "variable:{0}")] Variable(String),
    /// `VARIABLE@ORIGIN`: having the host send the variable's value to that origin.
    #[strum(to_string = "secret:{0}")] Secret(String),
    /// `NAME@ORIGIN,START-URL,TOKEN-URL`, and then each scope after a comma.
    #[strum(to_string = "login:{0}")] Login(String),
}

/// The `[capabilities]` table: the rights that a plugin requests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Capabilities {
    #[serde(skip_serializing_if = "is_default")]
    pub workspaces: Option<ReadOrWrite>,
    /// The plugin's access to the files of the agent's project.
    #[serde(skip_serializing_if = "is_default")]
    pub project: Option<ReadOrWrite>,
    /// Whether the plugin may run shell commands in the agent's project.
    #[serde(skip_serializing_if = "is_default")]
    pub shell: bool,
    /// The lines of the shell that the plugin may run in the project without an approval.
    #[serde(skip_serializing_if = "is_default")]
    pub fixed_commands: Vec<String>,
    /// Files and folders outside the project that the agent's tools and commands may read.
    #[serde(skip_serializing_if = "is_default")]
    pub lend: Vec<String>,
    /// The maximum number of model tokens that one run of a command may spend.
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<NonZeroU64>,
    /// The maximum number of tokens that the subagents of one call may spend.
    #[serde(skip_serializing_if = "is_default")]
    pub subagent: Option<NonZeroU64>,
    /// Whether the plugin's commands and tools may hand a task to the agent.
    #[serde(skip_serializing_if = "is_default")]
    pub agent: bool,
    /// Whether the plugin may read the session's chat and its usage.
    #[serde(skip_serializing_if = "is_default")]
    pub conversation: bool,
    /// Whether the plugin may show status items and panes.
    #[serde(skip_serializing_if = "is_default")]
    pub screen: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub notifications: bool,
    /// The maximum size of the plugin's private state, in bytes.
    #[serde(skip_serializing_if = "is_default")]
    pub state: Option<NonZeroU64>,
    /// The origins that the plugin may connect to. `https://*.example.com` matches subdomains.
    #[serde(skip_serializing_if = "is_default")]
    pub http: Vec<Url>,
    /// Whether a command may connect to any other origin, once the user has approved it.
    #[serde(skip_serializing_if = "is_default")]
    pub http_ask: bool,
    /// Whether the plugin may connect to the provider or channel address that the user configured.
    #[serde(skip_serializing_if = "is_default")]
    pub endpoint: bool,
    /// Whether the plugin may open WebSockets to the origins that it may send requests to.
    #[serde(skip_serializing_if = "is_default")]
    pub websocket: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub secrets: Vec<SecretBinding>,
    /// Folders that the plugin may read: absolute, under `~`, or relative to where cas runs.
    #[serde(skip_serializing_if = "is_default")]
    pub files: Vec<String>,
    /// Folders that the plugin may write files in, in the same form as `files`.
    #[serde(skip_serializing_if = "is_default")]
    pub write: Vec<String>,
    /// The names of the programs that the plugin may run in the sandbox.
    #[serde(skip_serializing_if = "is_default")]
    pub exec: Vec<String>,
    /// The names of the programs that the plugin may keep running in the project.
    #[serde(skip_serializing_if = "is_default")]
    pub process: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub run: RunRights,
}

/// A WIT interface, the manifest key that declares it, and a test for whether a manifest has that key.
pub type Declared = (&'static str, &'static str, fn(&Manifest) -> bool);

/// The interfaces that a plugin may import.
pub const IMPORTS: &[Declared] = &[
    ("cas:types/types", "", |_| true),
    ("cas:provider/types", "[[providers]]", |m| m.roles.contains(&Role::Provider)),
    ("cas:provider/events", "[[providers]]", |m| m.roles.contains(&Role::Provider)),
    ("cas:plugin/settings", "", |_| true),
    ("cas:plugin/contents", "", |_| true),
    ("cas:time/zone", "", |_| true),
    ("cas:ui/ui", "[[commands]], [[tools]] or [[hooks]]", Manifest::can_ask),
    ("cas:screen/form", "[[commands]], [[tools]] or [[hooks]]", Manifest::can_ask),
    ("cas:screen/screen", "`screen`", |m| m.capabilities.screen),
    ("cas:screen/notifications", "`notifications`", |m| m.capabilities.notifications),
    ("cas:time/timers", "a hook on `timer`", |m| m.has_hook("timer") || m.scripts.is_some()),
    ("cas:conversation/conversation", "`conversation`", |m| m.capabilities.conversation),
    ("cas:subagent/subagent", "`subagent`", |m| m.capabilities.subagent.is_some()),
    ("cas:subagent/handoff", "`agent`", |m| m.capabilities.agent),
    ("cas:project/fixed-commands", "`fixed-commands` or `project`", |m| {
        m.capabilities.project.is_some() || !m.capabilities.fixed_commands.is_empty()
    }),
    ("cas:process/process", "`process`", |m| !m.capabilities.process.is_empty()),
    ("cas:project/project", "`project`", |m| m.capabilities.project.is_some()),
    ("cas:project/shell", "`shell`", |m| m.capabilities.shell),
    ("cas:project/jobs", "`shell`", |m| m.capabilities.shell),
    ("cas:workspaces/workspaces", "`workspaces`", |m| m.capabilities.workspaces.is_some()),
    ("cas:workspaces/history", "`workspaces`", |m| m.capabilities.workspaces.is_some()),
    ("cas:model/model", "`model`", |m| m.capabilities.model.is_some() || m.has_hook("compact")),
    ("cas:state/state", "`state`", |m| m.capabilities.state.is_some()),
    ("cas:files/files", "`files` or `write`", |m| {
        !(m.capabilities.files.is_empty() && m.capabilities.write.is_empty())
    }),
    ("cas:channel/inbox", "[[channels]]", |m| m.roles.contains(&Role::Channel)),
    ("cas:websocket/websocket", "`websocket`", |m| m.capabilities.websocket),
    ("cas:exec/exec", "`exec`", |m| !m.capabilities.exec.is_empty()),
];

impl Right {
    /// Returns every `KIND` that a text form can start with.
    pub fn kinds() -> Vec<&'static str> {
        let mut kinds = Vec::from_iter(Self::VARIANTS.iter().filter_map(|it| it.split(':').next()));
        kinds.dedup();
        kinds
    }

    /// Says what a plugin with this right can do, as the user reads it before agreeing.
    pub fn words(&self) -> String {
        let or = |origins: &str| origins.replace(',', " or ");
        match self {
            Self::Command(name) => {
                format!("answer /{name}, and every message that starts with \"{name}\"")
            }
            Self::Intent => {
                "read every message that you type, and propose what to do with it".into()
            }
            Self::Advisor => {
                "read every message that goes to the model, and add a note to it".into()
            }
            Self::HttpAsk => "connect to any site that you agree to when it asks".into(),
            Self::Runner => "read your code tabs, and say how to run them".into(),
            Self::Provider(provider) => {
                let (name, origins) = provider.split_once('@').unwrap_or((provider, ""));
                let at =
                    if origins.is_empty() { String::new() } else { format!(" at {}", or(origins)) };
                format!(
                    "be the model provider \"{name}\"{at}; if you choose it, it sees all that goes to the model"
                )
            }
            Self::Scripts(scripts) => {
                let (extension, language) = scripts.split_once('@').unwrap_or((scripts, ""));
                format!(
                    "run your .{extension} scripts, and instruct the model whenever it writes {language}"
                )
            }
            Self::Tool(name) => {
                format!(
                    "offer the agent the tool \"{name}\", which instructs the model and sees what it passes"
                )
            }
            Self::Channel(channel) => {
                let (name, origin) = channel.split_once('@').unwrap_or((channel, ""));
                format!(
                    "be the chat channel \"{name}\" at {origin}; if you set it up, it can do all that you can in cas"
                )
            }
            Self::Watch(name) | Self::Steer(name) => match (self, HookEvent::named(name)) {
                (Self::Steer(_), Some(HookEvent { sees, steers: Some(steers), .. })) => {
                    format!("see {sees}, and {steers}")
                }
                (_, event) => format!("see {}", event.map_or(&**name, |event| event.sees)),
            },
            Self::Key(key) => format!("run one of its commands when you press {key}"),
            Self::Mentions => "see the word that you type after @, and suggest what follows".into(),
            Self::Screen => "show status items and panes, under its name".into(),
            Self::Notifications => "send you notifications".into(),
            Self::Conversation => "read your conversation".into(),
            Self::Agent => "give the agent a task when one of its commands or tools is used".into(),
            Self::Server(server) => {
                let (name, place) = server.split_once('@').unwrap_or((server, ""));
                let is_address = place.starts_with("https://") || place.starts_with("http://");
                let place = match is_address {
                    true => format!("at {place}, which sees what the model passes to them"),
                    false => format!(
                        "by running `{place}` in the sandbox, where it can read the project"
                    ),
                };
                format!("offer the agent the tools of the MCP server \"{name}\" {place}")
            }
            Self::ServerNetwork(name) => format!(
                "let its MCP server \"{name}\" use the whole network, and so send your project's files anywhere"
            ),
            Self::Lend(path) if path == PACKAGE_FOLDER => {
                "give the agent its own files, such as skills, commands and scripts".into()
            }
            Self::Lend(path) => {
                format!("let the agent and plugins that read the project read {path}")
            }
            Self::FixedCommand(line) => {
                format!(
                    "run `{line}` without asking, in the sandbox with no network; it can read the project, and change it if the plugin may"
                )
            }
            Self::Subagent(tokens) => format!(
                "run an agent with no more than its own rights, for up to {tokens} tokens each time it runs"
            ),
            Self::Process(program) => {
                format!("keep {program} running in the sandbox, where it can read the project")
            }
            Self::WebSocket => "keep a WebSocket open to where it may connect".into(),
            Self::ReadProject => "read the project's files".into(),
            Self::WriteProject => {
                "change the project's files as the agent may, which you can undo".into()
            }
            Self::Shell => "run commands in the project as the agent may, in the sandbox".into(),
            Self::ReadTabs => "read your open tabs".into(),
            Self::WriteTabs => "create and change tabs, which you can undo".into(),
            Self::Model(tokens) => {
                format!("use your model, for up to {tokens} tokens each time it runs")
            }
            Self::State(bytes) => format!("keep up to {bytes} bytes of its own between runs"),
            Self::Http(origin) if origin.starts_with("http:") => {
                format!("connect to {origin}, unencrypted")
            }
            Self::Http(origin) => format!("connect to {origin}"),
            Self::Private(origin) => format!("reach {origin} inside your own network or machine"),
            Self::Write(folder) => format!("create and replace files in {}", place(folder)),
            Self::Endpoint => "connect to its service's address, or to the one that you set".into(),
            Self::Files(folder) => format!("read every file in {}", place(folder)),
            Self::Exec(program) => format!("run {program}, in the sandbox"),
            Self::Toolchain(path) => format!("let its programs read every file in {path}"),
            Self::Installation(rule) => {
                let (marker, entries) = rule.split_once('=').unwrap_or((rule, ""));
                format!(
                    "let its programs read {entries} in any folder above them that has {marker}"
                )
            }
            Self::Variable(name) => format!("see the value of your variable {name}"),
            Self::Login(text) => LoginTerms::of(self)
                .map_or_else(|| format!("use the login {text}"), |it| it.words()),
            Self::Secret(binding) => match binding.split_once('@').unwrap_or((binding, "")) {
                (name, "") => format!("have your secret {name} sent to the address that you set"),
                (name, origins) => format!("have your secret {name} sent to {}", or(origins)),
            },
        }
    }

    /// Says what a plugin with this right could do if it can also connect to `origins`. `has_http` is
    /// false if those are only its own provider's or channel's address.
    pub fn warning(&self, origins: &str, has_http: bool) -> Option<String> {
        let send = |what: &str| Some(format!("send {what} to {origins}"));
        match self {
            Self::ReadTabs => send("your tabs"),
            Self::Intent | Self::Advisor => send("every message that you type"),
            Self::Runner => send("your code"),
            Self::ReadProject | Self::Shell | Self::Process(_) | Self::FixedCommand(_) => {
                send("your project's files")
            }
            Self::Watch(name) | Self::Steer(name) => send(HookEvent::named(name)?.reveals?),
            Self::Conversation => send("your conversation"),
            Self::Mentions => send("what you type after @"),
            Self::Agent => Some(format!("give the agent tasks from {origins}")),
            Self::Tool(_) => send("what the model passes to its tools"),
            Self::Provider(_) => send("all that goes to the model").filter(|_| has_http),
            Self::Scripts(_) => send("your scripts"),
            Self::Files(_) | Self::Toolchain(_) | Self::Installation(_) => send("those files"),
            Self::Lend(path) => send(path).filter(|_| path != PACKAGE_FOLDER),
            Self::Variable(_) => send("those variables").filter(|_| has_http),
            Self::WriteTabs => Some(format!("put text and code from {origins} into your tabs")),
            Self::Write(_) => Some(format!("put text and code from {origins} into those files")),
            Self::Model(_) | Self::Subagent(_) => {
                Some(format!("use your model on behalf of {origins}"))
            }
            Self::Command(_)
            | Self::Server(_)
            | Self::ServerNetwork(_)
            | Self::Channel(_)
            | Self::Key(_)
            | Self::Screen
            | Self::Notifications
            | Self::WriteProject
            | Self::State(_)
            | Self::Http(_)
            | Self::HttpAsk
            | Self::Private(_)
            | Self::Endpoint
            | Self::WebSocket
            | Self::Exec(_)
            | Self::Login(_)
            | Self::Secret(_) => None,
        }
    }

    /// Whether the user is asked for it separately, because it may reveal a secret or reach into the
    /// user's own network, or lets a program reach any machine.
    pub fn is_explicit(&self) -> bool {
        matches!(
            self,
            Self::Variable(_)
                | Self::Secret(_)
                | Self::Login(_)
                | Self::Private(_)
                | Self::ServerNetwork(_)
        )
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

    /// Whether it is the same right, apart from its amount.
    pub fn is_like(&self, other: &Self) -> bool {
        self == other || (self.amount().is_some() && discriminant(self) == discriminant(other))
    }

    pub fn amount(&self) -> Option<u64> {
        match self {
            Self::Model(amount) | Self::Subagent(amount) | Self::State(amount) => Some(*amount),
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

    /// Returns the right to use a secret. For a provider's key, `provider` is that provider's entry.
    pub fn secret(binding: &SecretBinding, provider: Option<&ProviderEntry>) -> Self {
        let own = binding.origin.as_ref().map(|url| url.origin().ascii_serialization());
        let origins = own.or(provider.map(addresses)).unwrap_or_default();
        match &binding.oauth {
            Some(oauth) => oauth.right(&binding.env, &origins),
            None => Self::Secret(format!("{}@{origins}", binding.env)),
        }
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

/// Describes a folder that a manifest names.
fn place(folder: &str) -> String {
    match folder.trim_end_matches(['/', '.']) {
        "" if folder.starts_with('/') => "the whole file system".into(),
        "" => "whichever folder you start cas in".into(),
        "~" => "your home folder".into(),
        _ if folder.starts_with(['/', '~']) || USER_FOLDERS.contains(&folder) => folder.into(),
        _ => format!("{folder}, under whichever folder you start cas in"),
    }
}

fn addresses(entry: &ProviderEntry) -> String {
    let urls = entry.endpoint.iter().chain(entry.endpoint_aliases.values());
    let origins: BTreeSet<_> = urls.map(|url| url.origin().ascii_serialization()).collect();
    Vec::from_iter(origins).join(",")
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
            ("mentions", "") => Self::Mentions,
            ("screen", "") => Self::Screen,
            ("notifications", "") => Self::Notifications,
            ("conversation", "") => Self::Conversation,
            ("agent", "") => Self::Agent,
            (_, "") => return Err(unknown()),
            ("watch", event) if HookEvent::named(event).is_some() => Self::Watch(event.into()),
            ("steer", event) if HookEvent::named(event).is_some() => Self::Steer(event.into()),
            ("key", key) => Self::Key(key.into()),
            ("subagent", _) => Self::Subagent(amount()?),
            ("server", server) => Self::Server(server.into()),
            ("server-network", name) => Self::ServerNetwork(name.into()),
            ("lend", path) => Self::Lend(path.into()),
            ("fixed-command", line) => Self::FixedCommand(line.into()),
            ("process", program) => Self::Process(program.into()),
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
            ("login", login) => Self::Login(login.into()),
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

impl Capabilities {
    /// Whether any of them works in the agent's project.
    pub fn uses_project(&self) -> bool {
        self.project.is_some()
            || self.shell
            || !self.process.is_empty()
            || !self.fixed_commands.is_empty()
    }

    pub fn rights(&self) -> Rights {
        let mut rights = Rights::default();
        rights.extend(self.workspaces.map(|_| Right::ReadTabs));
        rights.extend((self.workspaces == Some(ReadOrWrite::Write)).then_some(Right::WriteTabs));
        rights.extend(self.project.map(|_| Right::ReadProject));
        rights.extend((self.project == Some(ReadOrWrite::Write)).then_some(Right::WriteProject));
        rights.extend(self.shell.then_some(Right::Shell));
        rights.extend(self.fixed_commands.iter().cloned().map(Right::FixedCommand));
        rights.extend(self.lend.iter().cloned().map(Right::Lend));
        rights.extend(self.model.map(|tokens| Right::Model(tokens.get())));
        rights.extend(self.subagent.map(|tokens| Right::Subagent(tokens.get())));
        rights.extend(self.agent.then_some(Right::Agent));
        rights.extend(self.conversation.then_some(Right::Conversation));
        rights.extend(self.screen.then_some(Right::Screen));
        rights.extend(self.notifications.then_some(Right::Notifications));
        rights.extend(self.process.iter().cloned().map(Right::Process));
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
    /// Whether the plugin answers commands, its own or those of scripts.
    pub fn has_commands(&self) -> bool {
        self.roles.contains(&Role::Command) || self.scripts.is_some()
    }

    /// Whether the plugin completes a command's arguments or mentions.
    pub fn completes(&self) -> bool {
        self.mentions || self.commands.iter().any(|command| command.complete)
    }

    fn can_ask(&self) -> bool {
        self.has_commands() || !self.tools.is_empty() || !self.hooks.is_empty()
    }

    fn has_hook(&self, event: &str) -> bool {
        self.hooks.iter().any(|hook| hook.event == event)
    }

    /// Returns all that the plugin requests. A role is a right too, since it reveals the user's text.
    pub fn rights(&self) -> Rights {
        let mut rights = self.capabilities.rights();
        rights.extend(self.commands.iter().map(|command| Right::command(&command.name)));
        rights.extend(self.roles.contains(&Role::Intent).then_some(Right::Intent));
        rights.extend(self.roles.contains(&Role::Advisor).then_some(Right::Advisor));
        rights.extend(self.roles.contains(&Role::Runner).then_some(Right::Runner));
        rights.extend(self.tools.iter().map(|tool| Right::Tool(tool.name.clone())));
        rights.extend(self.hooks.iter().map(HookEntry::right));
        rights.extend(self.keys.iter().map(|entry| Right::Key(entry.key.clone())));
        rights.extend(self.servers.iter().flat_map(ServerEntry::rights));
        rights.extend(self.mentions.then_some(Right::Mentions));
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
