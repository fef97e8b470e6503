//! All that the permission check is asked about.

use std::{fmt, path::Path};

use cas_api::Autonomy;
use cas_signing::Right;
use url::{Host, Url};

/// An origin is in the form that parsing gives, and a path has no link and no `..` left in it.
#[derive(Clone, Copy, Debug)]
pub enum Effect<'a> {
    /// `is_endpoint` if it is that of the provider's address.
    Http {
        origin: &'a str,
        is_endpoint: bool,
    },
    /// An origin that the user has agreed to, or is about to be asked about.
    AskFor(&'a str),
    /// A public name that leads to a private address. `is_chosen` if the user set it themselves.
    Private {
        origin: &'a str,
        is_chosen: bool,
    },
    Proxy(&'a str),
    /// `right` binds the secret `name`, which is about to be sent to `origin`.
    Secret {
        right: &'a Right,
        name: &'a str,
        origin: &'a str,
    },
    /// A socket, or a name's address, outside `wasi:http`. No right gives it.
    Socket,
    Run(&'a str),
    /// For a run. It is the user's to give, not the plugin's.
    Network,
    /// A run where there is no sandbox.
    Unconfined,
    /// An author's build command, which runs outside the sandbox.
    Build,
    /// `folders` are those of the manifest that hold `path`.
    Read {
        path: &'a Path,
        folders: &'a [String],
    },
    Write {
        path: &'a Path,
        folders: &'a [String],
    },
    /// A real path in the agent's project.
    ReadProject(&'a Path),
    WriteProject(&'a Path),
    /// The agent's sight of `.env` files and private keys.
    SecretFiles,
    /// A shell line of the agent's.
    Command(&'a str),
    /// A program that the agent's shell or a server is. It is the user's choice.
    Start(&'a str),
    /// By the name that the model knows it under.
    Tool(&'a str),
    Autonomy(Autonomy),
    /// A server of tools, by its origin.
    Server(&'a str),
    /// A server of tools that cas starts, by its command line.
    ServerProgram(&'a str),
    Provider(&'a str),
    Channel(&'a str),
    Model(&'a str),
    /// A model whose server passes each request on to `origin`.
    Relay {
        model: &'a str,
        origin: &'a str,
    },
    /// A prompt of about this many tokens.
    Prompt(u64),
    Use(&'a Right),
    /// A backend's taking of clients.
    Listen(Exposure),
    /// A link to a tab.
    Share,
}

/// Who can connect to a backend, from fewest to most.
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
    /// The name of the right that it takes.
    pub fn right(&self) -> String {
        match self {
            Self::Http { origin, .. } | Self::AskFor(origin) | Self::Relay { origin, .. } => {
                format!("http:{origin}")
            }
            Self::Private { origin, .. } => format!("private:{origin}"),
            Self::Proxy(origin) => format!("proxy:{origin}"),
            Self::Secret { name, origin, .. } => format!("secret:{name}@{origin}"),
            Self::Socket => "sockets".into(),
            Self::Run(program) | Self::Start(program) => format!("exec:{program}"),
            Self::Network => "run-network".into(),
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
            Self::Tool(name) => format!("tool:{name}"),
            Self::Autonomy(level) => format!("autonomy:{level}"),
            Self::Server(place) | Self::ServerProgram(place) => format!("mcp:{place}"),
            Self::Provider(name) => format!("provider:{name}"),
            Self::Channel(name) => format!("channel:{name}"),
            Self::Model(name) => format!("model-name:{name}"),
            Self::Prompt(tokens) => format!("input-tokens:{tokens}"),
            Self::Use(right) => right.to_string(),
            Self::Listen(exposure) => format!("listen:{}", exposure.name()),
            Self::Share => "share".into(),
        }
    }
}

/// It follows "may not".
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
            Self::Unconfined => f.write_str("run code with no sandbox"),
            Self::Build => f.write_str("build a project"),
            Self::Read { path, .. } | Self::ReadProject(path) => {
                write!(f, "read {}", path.display())
            }
            Self::Write { path, .. } | Self::WriteProject(path) => {
                write!(f, "write {}", path.display())
            }
            Self::SecretFiles => f.write_str("show the agent a secret file"),
            // The rest of the line may be the user's text, which is not for the log.
            Self::Command(line) => {
                write!(f, "run that {} command", line.split_whitespace().next().unwrap_or_default())
            }
            Self::Tool(name) => write!(f, "have the agent call {name}"),
            Self::Autonomy(level) => write!(f, "give the agent the autonomy `{level}`"),
            Self::Server(place) | Self::ServerProgram(place) => {
                write!(f, "use the MCP server {place}")
            }
            Self::Provider(name) => write!(f, "be the provider {name}"),
            Self::Channel(name) => write!(f, "be the channel {name}"),
            Self::Model(name) => write!(f, "use the model {name}"),
            Self::Relay { model, origin } => {
                write!(f, "use the model {model}, whose server sends the text on to {origin}")
            }
            Self::Prompt(tokens) => write!(f, "send a prompt of about {tokens} tokens"),
            Self::Use(Right::ReadTabs) => f.write_str("read tabs"),
            Self::Use(Right::WriteTabs) => f.write_str("change tabs"),
            Self::Use(Right::Model(tokens)) => write!(f, "spend {tokens} tokens on the model"),
            Self::Use(Right::State(_)) => f.write_str("keep state"),
            Self::Use(right) => write!(f, "use {right}"),
            Self::Listen(Exposure::Network) => f.write_str("serve other machines"),
            Self::Listen(Exposure::Loopback) => f.write_str("listen on a TCP port"),
            Self::Listen(_) => f.write_str("run a backend"),
            Self::Share => f.write_str("share a tab by link"),
        }
    }
}

/// Whether it names this machine outright.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
