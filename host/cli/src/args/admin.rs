//! The command lines of `cas policy`, `cas audit` and `cas secret`.

use std::path::PathBuf;

use cas_policy::audit::Event;
use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Validate the active policy files, or a file that you plan to install
    Check {
        /// A file to validate as if it were a system policy file
        file: Option<PathBuf>,
    },
    /// Show the rights that a plugin requests, is granted, and can use under the policy
    Explain {
        /// The plugin's name, or a .wasm file that is not installed
        plugin: String,
    },
    /// Check a policy against cases of what it must allow and deny
    Test {
        /// The file of cases
        #[arg(default_value = "policy.test.toml")]
        cases: PathBuf,
        /// A policy file to test, in place of those that the cases name. May be repeated
        #[arg(long, value_name = "FILE")]
        policy: Vec<PathBuf>,
    },
    /// Sign policy files, for machines to fetch
    Sign {
        /// The policy files. Each applies as a layer of its own
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// The private key, from `cas plugin keygen`
        #[arg(long)]
        key: PathBuf,
        /// The signed file to write
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// Make it invalid after this time, such as 30d, even where it can still be fetched
        #[arg(long, value_name = "TIME")]
        expires: Option<cas_policy::Period>,
    },
    /// Push a signed policy to an OCI registry
    Publish {
        /// The file that `cas policy sign` wrote
        file: PathBuf,
        /// oci://REGISTRY/REPOSITORY[:TAG]
        destination: String,
    },
    /// Fetch the remote policy and the revocations now, and install the required plugins
    Refresh,
    /// Show this machine's policy version, plugins, digests and grants
    Report,
}

#[derive(Args)]
pub struct Audit {
    #[command(subcommand)]
    pub command: Option<AuditCommand>,
    /// Read the logs in this directory and below it, such as a whole team's
    #[arg(long, value_name = "FOLDER", global = true)]
    pub from: Option<PathBuf>,
    /// Show only this plugin's entries. Use `cas` for the entries of cas itself
    #[arg(long, value_name = "NAME")]
    pub plugin: Option<String>,
    /// Show only these events
    #[arg(long, value_delimiter = ',', value_parser = Event::NAMES, ignore_case = true)]
    pub event: Vec<String>,
    /// Show only denied actions
    #[arg(long, conflicts_with = "event")]
    pub denied: bool,
    /// Show only commands: those that ran, and those that were denied or not approved
    #[arg(long, conflicts_with = "event")]
    pub commands: bool,
    /// Show only the entries of projects in this directory, or with this name
    #[arg(long, value_name = "PROJECT")]
    pub project: Option<String>,
    /// Show only the entries of this account or user ID, or of ACCOUNT@HOST
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,
    /// Show only this day: today, yesterday or a date
    #[arg(long, value_name = "DAY", conflicts_with_all = ["since", "until"])]
    pub day: Option<String>,
    /// Show entries from this date or time, or from this long ago, such as 90m or 7d
    #[arg(long, value_name = "WHEN")]
    pub since: Option<String>,
    /// Show entries before this time, given as for --since
    #[arg(long, value_name = "WHEN")]
    pub until: Option<String>,
    /// Show only the last N matching entries
    #[arg(short = 'n', long, value_name = "N")]
    pub last: Option<usize>,
}

#[derive(Subcommand)]
pub enum AuditCommand {
    /// Check that no entry has been edited, removed or reordered
    Verify {
        /// A hash printed by an earlier check, which must still be in the log
        #[arg(long, value_name = "HASH")]
        anchor: Option<cas_signing::Digest>,
    },
}

#[derive(Subcommand)]
pub enum SecretCommand {
    /// Read a secret from stdin and store it, in the system keychain if there is one
    Set {
        /// The secret's environment variable name, such as ACME_API_KEY
        name: String,
        /// Store it in $CAS_HOME/secrets.toml, even if there is a keychain
        #[arg(long, conflicts_with = "keychain")]
        file: bool,
        /// Store it in the keychain, and fail if there is none
        #[arg(long)]
        keychain: bool,
        /// Catches a secret typed as an argument, so that the error message does not repeat it
        #[arg(hide = true)]
        misplaced: Option<String>,
    },
    /// Show where each secret comes from, without its value
    List,
    /// Delete a stored secret
    #[command(alias = "remove")]
    Rm {
        /// The secret's name
        name: String,
    },
}
