//! The command line of `cas plugin`.

use std::path::PathBuf;

use cas_signing::Algorithm;
use clap::{Args, Subcommand, ValueEnum};

const LOCK_FILE: &str = "cas-plugins.lock";

#[derive(Subcommand)]
pub enum PluginCommand {
    /// List the plugins and scripts
    List,
    /// Show where a plugin is from and what it may do
    Info { name: String },
    /// Install a package or a script, or all that a lock file names
    Install {
        /// A path, an https:// URL, or oci://REGISTRY/REPOSITORY[:TAG]
        #[arg(required_unless_present = "lock")]
        source: Option<String>,
        /// Install exactly the plugins in this lock file
        #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = LOCK_FILE, conflicts_with = "source")]
        lock: Option<PathBuf>,
        /// Disable this plugin in favour of the new one
        #[arg(long, value_name = "NAME", conflicts_with = "lock")]
        replace: Option<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Fetch the newest release and the publisher's statements, for one plugin or for all
    Update {
        name: Option<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Go back to the release before, with no network
    Rollback { name: String },
    /// Remove a plugin and its grant
    #[command(alias = "uninstall")]
    Remove {
        name: String,
        /// Delete its private state too
        #[arg(long)]
        purge: bool,
    },
    /// Turn a plugin on
    Enable { name: String },
    /// Turn a plugin off
    Disable { name: String },
    /// Give a plugin rights that it asks for; by default all but secrets
    Grant { name: String, rights: Vec<String> },
    /// Take rights from a plugin; by default all
    Revoke { name: String, rights: Vec<String> },
    /// Write the installed plugins to a lock file
    Lock {
        #[arg(default_value = LOCK_FILE)]
        file: PathBuf,
    },
    /// Bind a publisher's name to a key, or list the publishers
    Trust {
        #[arg(requires = "key")]
        publisher: Option<String>,
        #[arg(value_name = "KEY.pub")]
        key: Option<PathBuf>,
    },
    /// Forget a publisher's keys, which stops its plugins
    Untrust {
        publisher: String,
        /// Forget what it has revoked too, if a thief may have said that
        #[arg(long)]
        forget_revocations: bool,
    },
    /// Check a package's signatures, and whether they are trusted
    Verify { file: PathBuf },

    /// Start a plugin project in a new directory
    New {
        /// PLUGIN or PUBLISHER/PLUGIN
        name: String,
        #[arg(long, ignore_case = true)]
        lang: Language,
    },
    /// Build and pack a project, to PLUGIN.wasm in its directory
    Build {
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Sign it too
        #[arg(long)]
        key: Option<PathBuf>,
    },
    /// Build a project and run its cases.toml, or a script and its SCRIPT.cases.toml
    Test {
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Open the workbench with a project's plugin, and rebuild it on every change
    Dev {
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Grant what the manifest asks for
        #[arg(short, long)]
        yes: bool,
        /// Only watch and build, for a workbench that is running elsewhere
        #[arg(long)]
        no_tui: bool,
    },
    /// Add the manifest to a component or a preview 1 module
    Pack {
        #[arg(value_name = "IN.wasm")]
        input: PathBuf,
        #[arg(long, default_value = "plugin.toml")]
        manifest: PathBuf,
        #[arg(long, value_name = "OUT.wasm")]
        out: PathBuf,
    },
    /// Make a signing key, as KEY and KEY.pub
    Keygen {
        #[arg(long, value_name = "KEY")]
        out: PathBuf,
        /// ed25519 or sm2
        #[arg(long, default_value = "ed25519")]
        algorithm: Algorithm,
    },
    /// Add a signature to a package, in place
    Sign {
        file: PathBuf,
        #[arg(long)]
        key: PathBuf,
    },
    /// Push a signed package, or a file of statements, to an OCI registry
    Publish {
        file: PathBuf,
        #[arg(value_name = "oci://REGISTRY/REPOSITORY")]
        destination: String,
        /// Replace a version, or statements, that are published with other content
        #[arg(long)]
        force: bool,
    },
    /// Rotate and revoke keys and releases
    #[command(subcommand)]
    Statement(Statement),
}

#[derive(Args)]
pub struct Consent {
    /// Grant what the manifest asks for. It never trusts a key or binds a secret
    #[arg(short, long)]
    pub yes: bool,
    /// Accept a lower version than the installed one
    #[arg(long)]
    pub allow_downgrade: bool,
    /// Accept a release that is signed with another key than the installed one
    #[arg(long)]
    pub allow_key_change: bool,
}

#[derive(Subcommand)]
pub enum Statement {
    /// Hand over to a new key. What the old one signed stays good
    Rotate {
        /// The private key, since it signs too
        #[arg(value_name = "NEW-KEY")]
        to: PathBuf,
        #[command(flatten)]
        by: Issuer,
    },
    /// Stop everything that only this key has signed
    RevokeKey {
        #[arg(value_name = "KEY.pub")]
        revoked: PathBuf,
        #[command(flatten)]
        by: Issuer,
    },
    /// Stop one release
    RevokeRelease {
        /// The package, or its digest
        release: String,
        #[command(flatten)]
        by: Issuer,
    },
    /// Take in a publisher's statements from a path, https:// or oci://
    Apply { source: String },
}

#[derive(Args)]
pub struct Issuer {
    #[arg(long)]
    pub publisher: String,
    /// A current key of the publisher's
    #[arg(long)]
    pub key: PathBuf,
    /// The statements to add to; by default PUBLISHER.statements.json
    #[arg(long)]
    pub file: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(aliases = ["ts", "javascript", "typescript"])]
    Js,
    Go,
    C,
}
