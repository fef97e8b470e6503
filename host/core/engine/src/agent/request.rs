//! Describes a request for approval, and the options for saving that approval.

use cas_api::Topic;
use cas_store::agent::SavedApproval;
use serde::Serialize;

/// The kinds of saved approval. The names are stored, and `/approvals` shows them.
pub mod domain {
    pub const TOOLS: &str = "tools";
    /// Approves one exact command.
    pub const COMMAND: &str = "command";
    /// Approves every command that starts with a given prefix.
    pub const COMMANDS: &str = "commands";
    pub const PATHS: &str = "paths";
    /// Lets commands connect to hosts at their public addresses.
    pub const HOSTS: &str = "hosts";
    pub const PRIVATE_HOSTS: &str = "private hosts";
    /// Lets Git fetch from a remote with the user's credentials.
    pub const FETCHES: &str = "fetches";
    /// Lets Git push to a remote. It is never saved.
    pub const PUSHES: &str = "pushes";
    /// Opens a job's ports to the user's machine. It is never saved.
    pub const PORTS: &str = "ports";
    /// Lets a project's settings with this digest widen the user's.
    pub const SETTINGS: &str = "project settings";
}

/// The action to approve. Its JSON form is the key under which a goal's permission is stored.
#[derive(Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Subject {
    /// A shell command. `needs` lists what it gets beyond the sandbox's usual rights.
    Command {
        line: String,
        needs: Vec<&'static str>,
    },
    /// A change to this file. A goal's approval covers the file, since a diff seldom repeats.
    WriteFile(String),
    WriteTabs,
    ReadSecret(String),
    Tool {
        name: String,
        place: String,
        arguments: String,
    },
    Host {
        hosts: String,
        is_private: bool,
    },
    Remote {
        url: String,
        is_push: bool,
    },
    Ports(Vec<u16>),
}

impl Subject {
    /// Returns the kind of approval, as the audit log names it.
    pub fn domain(&self) -> &'static str {
        match self {
            Self::Command { .. } => domain::COMMANDS,
            Self::WriteFile(_) | Self::WriteTabs | Self::ReadSecret(_) => domain::PATHS,
            Self::Tool { .. } => domain::TOOLS,
            Self::Host { is_private: false, .. } => domain::HOSTS,
            Self::Host { is_private: true, .. } => domain::PRIVATE_HOSTS,
            Self::Remote { is_push: false, .. } => domain::FETCHES,
            Self::Remote { is_push: true, .. } => domain::PUSHES,
            Self::Ports(_) => domain::PORTS,
        }
    }

    pub fn is_change(&self) -> bool {
        matches!(self, Self::WriteFile(_) | Self::WriteTabs)
    }
}

pub struct ApprovalRequest {
    pub subject: Subject,
    pub topic: Topic,
    /// The exact command, arguments or diff.
    pub shown: String,
    /// The options for saving the approval, the narrowest first.
    pub always: Vec<AlwaysOption>,
}

pub struct AlwaysOption {
    pub rule: SavedApproval,
    /// Describes to the user what the rule covers.
    pub words: String,
}

impl AlwaysOption {
    pub fn new(domain: &str, covers: impl Into<String>, words: impl Into<String>) -> Self {
        let rule = SavedApproval { domain: domain.into(), prefix: covers.into() };
        Self { rule, words: words.into() }
    }
}

/// Returns the commands, paths or tools that the saved approvals of one `domain` cover.
pub fn rules<'s>(all: &'s [SavedApproval], domain: &'s str) -> impl Iterator<Item = &'s str> {
    all.iter().filter(move |it| it.domain == domain).map(|it| &*it.prefix)
}
