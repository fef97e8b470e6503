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
}

impl Subject {
    /// Returns the kind of approval, as the audit log names it.
    pub fn domain(&self) -> &'static str {
        match self {
            Self::Command { .. } => domain::COMMANDS,
            Self::WriteFile(_) | Self::WriteTabs | Self::ReadSecret(_) => domain::PATHS,
            Self::Tool { .. } => domain::TOOLS,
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
