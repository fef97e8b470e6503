//! What an approval is for, and the ways to give it for good.

use cas_api::Topic;
use cas_store::agent::SavedApproval;
use serde::Serialize;

/// The kinds of approval that hold from now on. The names are stored, and `/approvals` shows them.
pub mod domain {
    pub const TOOLS: &str = "tools";
    /// One command, letter for letter.
    pub const COMMAND: &str = "command";
    /// Every command that starts with some words.
    pub const COMMANDS: &str = "commands";
    pub const PATHS: &str = "paths";
}

/// What is to be approved. A goal's permission is stored under this, as JSON.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Subject {
    /// `needs` is what it gets beyond the sandbox's usual rights.
    Command {
        line: String,
        needs: Vec<&'static str>,
    },
    /// A model seldom writes the same diff twice, so a goal's yes is for the file.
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
    /// For the audit log.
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
    /// The ways to say yes from now on, the narrowest first.
    pub always: Vec<AlwaysOption>,
}

pub struct AlwaysOption {
    pub rule: SavedApproval,
    /// What it covers, for the user.
    pub words: String,
}

impl AlwaysOption {
    pub fn new(domain: &str, covers: impl Into<String>, words: impl Into<String>) -> Self {
        let rule = SavedApproval { domain: domain.into(), prefix: covers.into() };
        Self { rule, words: words.into() }
    }
}

/// What the standing approvals of one kind are for.
pub fn rules<'s>(all: &'s [SavedApproval], domain: &'s str) -> impl Iterator<Item = &'s str> {
    all.iter().filter(move |it| it.domain == domain).map(|it| &*it.prefix)
}
