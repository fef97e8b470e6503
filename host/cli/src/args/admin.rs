//! The command lines of `cas policy`, `cas audit` and `cas secret`.

use std::path::PathBuf;

use cas_policy::audit::Event;
use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Validate the files that are in force, or one that is to become a system file
    Check { file: Option<PathBuf> },
    /// Show what a plugin requests, is granted, is limited to, and can do
    Explain {
        /// Its name, or a .wasm file that is not installed
        plugin: String,
    },
}

#[derive(Args)]
pub struct Audit {
    #[command(subcommand)]
    pub command: Option<AuditCommand>,
    /// Read the log in this folder, such as a copy of another user's
    #[arg(long, value_name = "FOLDER", global = true)]
    pub from: Option<PathBuf>,
    /// Only this plugin's lines; `cas` for those of cas itself
    #[arg(long, value_name = "NAME")]
    pub plugin: Option<String>,
    /// Only these events
    #[arg(long, value_delimiter = ',', value_parser = Event::NAMES, ignore_case = true)]
    pub event: Vec<String>,
    /// Only denials
    #[arg(long, conflicts_with = "event")]
    pub denied: bool,
    /// From a date, a time, or a while ago such as 90m or 7d
    #[arg(long, value_name = "WHEN")]
    pub since: Option<String>,
    /// Before that moment
    #[arg(long, value_name = "WHEN")]
    pub until: Option<String>,
    /// Only the last N that fit
    #[arg(short = 'n', long, value_name = "N")]
    pub last: Option<usize>,
}

#[derive(Subcommand)]
pub enum AuditCommand {
    /// Look for an edited, removed or reordered line
    Verify {
        /// A hash that an earlier check printed, which must still be in the chain
        #[arg(long, value_name = "HASH")]
        anchor: Option<cas_signing::Digest>,
    },
}

#[derive(Subcommand)]
pub enum SecretCommand {
    /// Store a secret, which is read from stdin; in the keychain if there is one
    Set {
        /// The name of its variable, such as ACME_API_KEY
        name: String,
        /// In $CAS_HOME/secrets.toml, whatever else there is
        #[arg(long, conflicts_with = "keychain")]
        file: bool,
        /// In the keychain, or not at all
        #[arg(long)]
        keychain: bool,
        /// Only so that a secret which is typed here is not repeated in the error
        #[arg(hide = true)]
        misplaced: Option<String>,
    },
    /// Show where each secret comes from, and never its value
    List,
    /// Forget a stored secret
    #[command(alias = "remove")]
    Rm { name: String },
}
