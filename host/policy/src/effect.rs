//! The effects that the permission check allows or denies.

mod names;

use std::{fmt, path::Path};

use cas_api::Autonomy;
use cas_signing::Right;
use cas_text::hosts::Destination;
use url::{Host, Url};

/// An action that needs permission. Origins must be normalized, and paths must be canonical.
#[derive(Clone, Copy, Debug)]
pub enum Effect<'a> {
    /// An HTTP request. `is_endpoint` is set if `origin` is that of the provider's address.
    Http {
        origin: &'a str,
        is_endpoint: bool,
    },
    /// Connecting to an origin that the user has approved, or is about to be asked about.
    AskFor(&'a str),
    /// Reaching a private address through a public name. `is_chosen`: the user set the origin.
    Private {
        origin: &'a str,
        is_chosen: bool,
    },
    Proxy(&'a str),
    /// Sending the secret `name` to `origin`, under the binding in `right`.
    Secret {
        right: &'a Right,
        name: &'a str,
        origin: &'a str,
    },
    /// Opening a socket or resolving a name outside `wasi:http`. No right allows this.
    Socket,
    Run(&'a str),
    /// Giving a run network access. The user decides this, not the plugin.
    Network,
    /// Relaying a command's connection to one host. The user decides this too.
    Host(&'a Destination),
    /// Running code where no sandbox is available.
    Unconfined,
    /// Running a plugin author's build command, which is not sandboxed.
    Build,
    /// Reading a file. `folders` are the manifest's folders that contain `path`.
    Read {
        path: &'a Path,
        folders: &'a [String],
    },
    Write {
        path: &'a Path,
        folders: &'a [String],
    },
    /// Reading a path in the agent's project.
    ReadProject(&'a Path),
    WriteProject(&'a Path),
    /// Showing the agent secret files, such as `.env` files and private keys.
    SecretFiles,
    /// Running a shell command line for the agent.
    Command(&'a str),
    /// Running a command in the background.
    Job,
    /// Pushing to the Git repository at this address.
    Push(&'a str),
    /// Making a package of another tool's plugin.
    Import,
    /// Starting the program that the user chose as the agent's shell or as a server.
    Start(&'a str),
    /// Calling a tool, identified by the name that the model sees.
    Tool(&'a str),
    Autonomy(Autonomy),
    /// Using a remote MCP server, identified by its origin.
    Server(&'a str),
    /// Starting a local MCP server, identified by its command line.
    ServerProgram(&'a str),
    Provider(&'a str),
    Channel(&'a str),
    Model(&'a str),
    /// Adding a field of this name to a model request's body.
    Parameter(&'a str),
    /// Using a model whose server forwards each request to `origin`.
    Relay {
        model: &'a str,
        origin: &'a str,
    },
    /// Sending a prompt of about this many tokens.
    Prompt(u64),
    Use(&'a Right),
    /// Accepting client connections as a backend.
    Listen(Exposure),
    /// Sharing a tab by link.
    Share,
}

/// Who can connect to a backend, ordered from least to most exposed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    None,
    Socket,
    Loopback,
    Network,
}

impl Exposure {
    pub const ALL: [Self; 4] = [Self::None, Self::Socket, Self::Loopback, Self::Network];

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Socket => "socket",
            Self::Loopback => "loopback",
            Self::Network => "network",
        }
    }
}

impl Effect<'_> {
    /// Returns the name of the right that this effect needs.
    pub fn right(&self) -> String {
        match self {
            Self::Http { origin, .. } | Self::AskFor(origin) | Self::Relay { origin, .. } => {
                format!("http:{origin}")
            }
            Self::Private { origin, .. } => format!("private:{origin}"),
            Self::Proxy(origin) => format!("proxy:{origin}"),
            Self::Secret { right: login @ Right::Login(_), .. } => login.to_string(),
            Self::Secret { name, origin, .. } => format!("secret:{name}@{origin}"),
            Self::Socket => "sockets".into(),
            Self::Run(program) | Self::Start(program) => format!("exec:{program}"),
            Self::Network => "run-network".into(),
            Self::Host(to) => format!("host:{to}"),
            Self::Unconfined => "unconfined".into(),
            Self::Build => "development".into(),
            Self::Read { path, .. } | Self::ReadProject(path) => {
                format!("files:{}", path.display())
            }
            Self::Write { path, .. } | Self::WriteProject(path) => {
                format!("write:{}", path.display())
            }
            Self::SecretFiles => "secret-files".into(),
            Self::Command(_) => "shell".into(),
            Self::Job => "job".into(),
            Self::Push(url) => format!("git-push:{url}"),
            Self::Import => "import".into(),
            Self::Tool(name) => format!("tool:{name}"),
            Self::Autonomy(level) => format!("autonomy:{level}"),
            Self::Server(place) | Self::ServerProgram(place) => format!("mcp:{place}"),
            Self::Provider(name) => format!("provider:{name}"),
            Self::Channel(name) => format!("channel:{name}"),
            Self::Parameter(name) => format!("parameter:{name}"),
            Self::Model(name) => format!("model-name:{name}"),
            Self::Prompt(tokens) => format!("input-tokens:{tokens}"),
            Self::Use(right) => right.to_string(),
            Self::Listen(exposure) => format!("listen:{}", exposure.name()),
            Self::Share => "share".into(),
        }
    }
}

/// Describes the effect as a phrase that follows "may not" in a denial.
impl fmt::Display for Effect<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http { origin, .. } | Self::AskFor(origin) => write!(f, "connect to {origin}"),
            Self::Private { origin, .. } => write!(f, "connect to {origin} at a private address"),
            Self::Proxy(origin) => write!(f, "go through the proxy {origin}"),
            Self::Secret { name, origin, .. } => write!(f, "have {name} sent to {origin}"),
            Self::Socket => f.write_str("open a socket or look up a name"),
            Self::Run(program) | Self::Start(program) => write!(f, "run {program}"),
            Self::Network => f.write_str("run code with the network"),
            Self::Host(to) => write!(f, "have a command connect to {to}"),
            Self::Unconfined => f.write_str("run code with no sandbox"),
            Self::Build => f.write_str("build a project"),
            Self::Read { path, .. } | Self::ReadProject(path) => {
                write!(f, "read {}", path.display())
            }
            Self::Write { path, .. } | Self::WriteProject(path) => {
                write!(f, "write {}", path.display())
            }
            Self::SecretFiles => f.write_str("show the agent a secret file"),
            // Name only the program. The audit log gets the rest apart, with its secrets masked.
            Self::Command(line) => {
                match line.split_whitespace().next().filter(|word| !word.contains('=')) {
                    Some(program) => write!(f, "run that {program} command"),
                    None => f.write_str("run that command"),
                }
            }
            Self::Job => f.write_str("run a command in the background"),
            Self::Push(url) => write!(f, "push to {url}"),
            Self::Import => f.write_str("import another tool's plugin"),
            Self::Tool(name) => write!(f, "have the agent call {name}"),
            Self::Autonomy(level) => write!(f, "give the agent the autonomy `{level}`"),
            Self::Server(place) | Self::ServerProgram(place) => {
                write!(f, "use the MCP server {place}")
            }
            Self::Provider(name) => write!(f, "be the provider {name}"),
            Self::Channel(name) => write!(f, "be the channel {name}"),
            Self::Parameter(name) => write!(f, "add `{name}` to a request"),
            Self::Model(name) => write!(f, "use the model {name}"),
            Self::Relay { model, origin } => {
                write!(f, "use the model {model}, whose server sends the text on to {origin}")
            }
            Self::Prompt(tokens) => write!(f, "send a prompt of about {tokens} tokens"),
            Self::Use(Right::ReadTabs) => f.write_str("read tabs"),
            Self::Use(Right::WriteTabs) => f.write_str("change tabs"),
            Self::Use(Right::Model(tokens)) => write!(f, "spend {tokens} tokens on the model"),
            Self::Use(Right::Subagent(tokens)) => write!(f, "spend {tokens} tokens on a subagent"),
            Self::Use(Right::Watch(event)) => write!(f, "watch {event}"),
            Self::Use(Right::Steer(event)) => write!(f, "steer {event}"),
            Self::Use(Right::State(_)) => f.write_str("keep state"),
            Self::Use(right) => write!(f, "use {right}"),
            Self::Listen(Exposure::Network) => f.write_str("serve other machines"),
            Self::Listen(Exposure::Loopback) => f.write_str("listen on a TCP port"),
            Self::Listen(_) => f.write_str("run a backend"),
            Self::Share => f.write_str("share a tab by link"),
        }
    }
}

/// Whether the URL's host is `localhost` or a loopback address. No name is resolved.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
