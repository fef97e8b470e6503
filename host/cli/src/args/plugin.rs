//! The command line of `cas plugin`.

use std::path::PathBuf;

use cas_signing::Algorithm;
use clap::{Args, Subcommand, ValueEnum};

const LOCK_FILE: &str = "cas-plugins.lock";

#[derive(Subcommand)]
pub enum PluginCommand {
    /// List the plugins and scripts
    List,
    /// Show a plugin's source, signatures and rights
    Info {
        /// The plugin's name
        name: String,
    },
    /// Install a package, a script, or all the plugins in a lock file
    #[command(after_help = "\
Example:

    cas plugin install oci://ghcr.io/acme/shout")]
    Install {
        /// A path, an https:// URL, oci://REGISTRY/REPOSITORY[:TAG], or a name in one of your indexes
        #[arg(required_unless_present = "lock")]
        source: Option<String>,
        /// Install exactly the plugins in this lock file
        #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = LOCK_FILE, conflicts_with = "source")]
        lock: Option<PathBuf>,
        /// Disable this plugin, and use the new one instead
        #[arg(long, value_name = "NAME", conflicts_with = "lock")]
        replace: Option<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Install a Claude Code plugin, a folder of skills, or a project's hooks and MCP servers
    #[command(after_help = "\
Examples:

    cas plugin import ~/src/my-skills
    cas plugin import https://github.com/anthropics/skills#document-skills
    cas plugin import .")]
    Import(ImportArgs),
    /// Search your indexes for plugins
    Search {
        /// The words that a name or a description must contain. With none, it lists all plugins
        words: Vec<String>,
    },
    /// Add, list, remove and build indexes of plugins
    #[command(subcommand)]
    Index(IndexCommand),
    /// Update plugins, and fetch their publishers' key changes and revocations
    Update {
        /// The plugin to update. The default is all plugins
        name: Option<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Show a plugin's settings, or show or change one
    Config {
        /// The plugin's name
        name: String,
        /// The setting's name
        key: Option<String>,
        /// Its new value. A list is `a,b` or a JSON array
        #[arg(allow_hyphen_values = true)]
        value: Option<String>,
        /// Return the setting to its default
        #[arg(long, requires = "key", conflicts_with = "value")]
        unset: bool,
    },
    /// Return to a plugin's previous release. This works offline
    Rollback {
        /// The plugin's name
        name: String,
    },
    /// Log in to the service that a plugin uses. The plugin never sees the tokens
    Login {
        /// The plugin's name
        name: String,
    },
    /// Remove the tokens of a plugin's logins
    Logout {
        /// The plugin's name
        name: String,
    },
    /// Remove a plugin and the rights granted to it
    #[command(alias = "uninstall")]
    Remove {
        /// The plugin's name
        name: String,
        /// Also delete the plugin's stored state
        #[arg(long)]
        purge: bool,
    },
    /// Turn a plugin on
    Enable {
        /// The plugin's name
        name: String,
    },
    /// Turn a plugin off
    Disable {
        /// The plugin's name
        name: String,
    },
    /// Grant a plugin rights that it requests
    Grant {
        /// The plugin's name
        name: String,
        /// By default, all except secrets, variables, `private` and other plugins' names
        rights: Vec<String>,
    },
    /// Revoke a plugin's rights
    Revoke {
        /// The plugin's name
        name: String,
        /// By default, all except the plugin's command names
        rights: Vec<String>,
    },
    /// Write the installed plugins to a lock file
    Lock {
        /// The lock file to write
        #[arg(default_value = LOCK_FILE)]
        file: PathBuf,
    },
    /// Trust a publisher's key, or list the trusted publishers
    Trust {
        /// The publisher's name
        #[arg(requires = "key")]
        publisher: Option<String>,
        /// The publisher's public key
        #[arg(value_name = "KEY.pub")]
        key: Option<PathBuf>,
    },
    /// Stop trusting a publisher's keys. Its plugins stop working
    Untrust {
        /// The publisher's name
        publisher: String,
        /// Also forget the publisher's revocations, in case they were made with a stolen key
        #[arg(long)]
        forget_revocations: bool,
    },
    /// Check a package's signatures, and whether they are trusted
    Verify {
        /// The package to check
        file: PathBuf,
    },

    /// Create a plugin project in a new directory, or a Lua script
    #[command(after_help = "\
Examples:

    cas plugin new acme/shout --lang python
    cas plugin dev shout
    cas plugin new acme/guard --lang rust --role hook")]
    New {
        /// PLUGIN or PUBLISHER/PLUGIN
        name: String,
        /// The programming language
        #[arg(long, ignore_case = true)]
        lang: Language,
        /// What the plugin does
        #[arg(long, ignore_case = true, default_value = "command")]
        role: TemplateRole,
    },
    /// Build a project, and write the package to PLUGIN.wasm in its directory
    Build {
        /// The project's directory
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Also sign the package with this private key
        #[arg(long)]
        key: Option<PathBuf>,
    },
    /// Build a project and run the tests in its cases.toml, or test a script with SCRIPT.cases.toml
    Test {
        /// The project's directory, or a script
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Open the workbench with a project's plugin, and rebuild it on every change
    Dev {
        /// The project's directory
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Grant the rights that the manifest requests, without asking
        #[arg(short, long)]
        yes: bool,
        /// Only watch and build, for a workbench that is running elsewhere
        #[arg(long)]
        no_tui: bool,
    },
    /// Make a package from a manifest and a WebAssembly component or WASI preview 1 module
    Pack {
        /// The component or module
        #[arg(value_name = "IN.wasm")]
        input: PathBuf,
        /// The manifest to add
        #[arg(long, default_value = "plugin.toml")]
        manifest: PathBuf,
        /// The package to write
        #[arg(long, value_name = "OUT.wasm")]
        out: PathBuf,
    },
    /// Generate a signing key pair, and write it to KEY and KEY.pub
    Keygen {
        /// Where to write the private key
        #[arg(long, value_name = "KEY")]
        out: PathBuf,
        /// ed25519 or sm2
        #[arg(long, default_value = "ed25519")]
        algorithm: Algorithm,
    },
    /// Add a signature to a package, in place
    Sign {
        /// The package to sign
        file: PathBuf,
        /// The private key
        #[arg(long)]
        key: PathBuf,
    },
    /// Push a signed package, or a file of statements, to an OCI registry
    Publish {
        /// The package, or a .json file of statements
        file: PathBuf,
        /// The repository to push to
        #[arg(value_name = "oci://REGISTRY/REPOSITORY")]
        destination: String,
        /// Overwrite a published version or statements file that has different content
        #[arg(long)]
        force: bool,
    },
    /// Rotate keys, and revoke keys or releases, with signed statements
    #[command(subcommand)]
    Statement(Statement),
}

#[derive(Args)]
pub struct ImportArgs {
    /// A folder or a Git URL. Add #NAME for one plugin of a marketplace, and #@REF or #NAME@REF for a branch, tag or commit
    pub source: String,
    /// Import every plugin of a marketplace
    #[arg(long, conflicts_with = "out")]
    pub all: bool,
    /// Sign the package with this private key
    #[arg(long, requires = "out")]
    pub key: Option<PathBuf>,
    /// Write the package to this file for others to install, and do not install it
    #[arg(long, value_name = "FILE", requires = "key")]
    pub out: Option<PathBuf>,
    /// The name of the package that is written. The default is imported/NAME
    #[arg(long, value_name = "PUBLISHER/PLUGIN", requires = "out")]
    pub name: Option<String>,
    #[command(flatten)]
    pub consent: Consent,
}

#[derive(Subcommand)]
pub enum IndexCommand {
    /// Use an index, or a Claude Code marketplace
    Add {
        /// An index's path or https:// URL, or a marketplace's folder or Git URL
        source: String,
        /// Refuse the index unless this key has signed it
        #[arg(long, value_name = "KEY.pub")]
        key: Option<PathBuf>,
    },
    /// List your indexes
    List,
    /// Stop using an index
    Remove {
        /// The source, as it was added
        source: String,
    },
    /// Write a signed index of the packages in a directory
    Build {
        /// The directory with the signed .wasm files
        dir: PathBuf,
        /// The private key that signs the index
        #[arg(long)]
        key: PathBuf,
        /// The index to write
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// The address of the directory, if it is not served beside the index
        #[arg(long, value_name = "URL")]
        base: Option<String>,
        /// Stop this release, given as its digest or its file, for all who use the index. May be repeated
        #[arg(long, value_name = "RELEASE")]
        revoke: Vec<String>,
    },
}

#[derive(Args)]
pub struct Consent {
    /// Grant the requested rights without asking. This never trusts a key or grants a secret
    #[arg(short, long)]
    pub yes: bool,
    /// Accept a lower version than the installed one
    #[arg(long)]
    pub allow_downgrade: bool,
    /// Accept a release that is signed with a different key than the installed release
    #[arg(long)]
    pub allow_key_change: bool,
}

#[derive(Subcommand)]
pub enum Statement {
    /// Switch to a new key. Packages signed with the old key stay valid
    Rotate {
        /// The new private key, which also signs the statement
        #[arg(value_name = "NEW-KEY")]
        to: PathBuf,
        #[command(flatten)]
        by: Issuer,
    },
    /// Revoke a key. Packages signed only with that key stop working
    RevokeKey {
        /// The public key to revoke
        #[arg(value_name = "KEY.pub")]
        revoked: PathBuf,
        #[command(flatten)]
        by: Issuer,
    },
    /// Revoke one release, so that it stops working
    RevokeRelease {
        /// The package, or its digest
        release: String,
        #[command(flatten)]
        by: Issuer,
    },
    /// Apply a publisher's statements to your installation
    Apply {
        /// A path, an https:// URL or an oci:// address
        source: String,
    },
}

#[derive(Args)]
pub struct Issuer {
    /// The publisher's name
    #[arg(long)]
    pub publisher: String,
    /// One of the publisher's current private keys
    #[arg(long)]
    pub key: PathBuf,
    /// The statements file to add to. The default is PUBLISHER.statements.json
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
    Lua,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum TemplateRole {
    Command,
    Hook,
    Tool,
    Completer,
    Advisor,
    Intent,
    Runner,
    Provider,
    Channel,
}
