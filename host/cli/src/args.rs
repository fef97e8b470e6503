//! The command line.

pub mod admin;
pub mod goal;
pub mod mcp;
pub mod plugin;
pub mod serve;

use std::{num::NonZeroUsize, path::PathBuf};

use cas_api::{Autonomy, Format, Kind, SessionChoice, SessionId};
use clap::{Parser, Subcommand, ValueEnum, builder::NonEmptyStringValueParser};

/// A terminal AI workbench: ask in plain words, then edit, run, undo and keep the result.
#[derive(Parser)]
#[command(
    name = "cas",
    version,
    after_help = "\
Examples:

    cas                                       Open the workbench (F1 lists the keys)
    git diff | cas -p \"explain this\"          Ask one question
    cas -p \"fix the failing test\" --agent     Use the coding agent
    cas doctor                                Check the setup"
)]
pub struct Args {
    /// Send one message and print the result. Piped input is sent with it
    #[arg(short, long, value_name = "MESSAGE", allow_hyphen_values = true)]
    pub print: Option<String>,
    /// With -p: continue the session's earlier conversation
    #[arg(short, long = "continue")]
    pub continued: bool,
    /// Send the message to the coding agent, or open the workbench in agent mode
    #[arg(long)]
    pub agent: bool,

    /// How much the agent may do without asking: suggest, confirm (default) or run (default for
    /// goals)
    #[arg(long, global = true, value_name = "LEVEL")]
    pub autonomy: Option<Autonomy>,

    /// Use this provider instead of the configured one
    #[arg(long, value_name = "NAME")]
    pub provider: Option<String>,
    /// Use this model instead of the configured one
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub model: Option<String>,
    /// How much the model reasons: none, minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "LEVEL", value_parser = cas_ports::parse_effort)]
    pub effort: Option<String>,
    /// Work in a Git worktree of this session's own, on a new branch. An existing NAME is used again
    #[arg(long, value_name = "NAME", num_args = 0..=1)]
    pub worktree: Option<Option<String>>,
    /// Stop the agent after this many requests to the model for one message
    #[arg(long, value_name = "N")]
    pub max_turns: Option<NonZeroUsize>,
    /// Send no further request once a message has cost this many dollars
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    pub max_usd: Option<f64>,
    /// With -p: print the answer as JSON that fits this JSON Schema, or fail
    #[arg(long, value_name = "FILE", requires = "print")]
    pub output_schema: Option<PathBuf>,
    /// With -p: print only the final result, as one JSON object
    #[arg(long, requires = "print", conflicts_with = "json")]
    pub result_json: bool,

    /// With -p: attach an image or a text file
    #[arg(long, value_name = "FILE", requires = "print")]
    pub attach: Vec<PathBuf>,
    /// List the model providers
    #[arg(long, conflicts_with = "print")]
    pub providers: bool,
    /// Print JSON. With -p, print one event per line
    #[arg(long, global = true)]
    pub json: bool,
    /// Use this session instead of the current directory's latest
    #[arg(long, global = true, value_name = "ID", conflicts_with = "new", value_parser = NonEmptyStringValueParser::new())]
    pub session: Option<String>,
    /// Start a new session
    #[arg(long, global = true)]
    pub new: bool,
    /// Keep the session in memory only, without storing it
    #[arg(long, global = true, conflicts_with = "db")]
    pub memory: bool,
    /// Use this store (database file) instead of $CAS_HOME/cas.redb
    #[arg(long, global = true, value_name = "PATH")]
    pub db: Option<PathBuf>,
    /// Do the work in this process, even if a backend is running
    #[arg(long, global = true)]
    pub alone: bool,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show what a message would do, without doing it
    Route {
        /// The message, as you would type it in the chat
        message: String,
    },
    /// List, read, write and export tabs
    #[command(after_help = "\
Examples:

    cas ws put notes.md < notes.md
    cas ws cat notes.md")]
    #[command(subcommand)]
    Ws(Ws),
    /// List, rename and delete sessions
    Sessions {
        #[command(subcommand)]
        command: Option<Sessions>,
    },
    /// Search the chats and tabs of every session
    Search {
        /// The words that a line must contain, in any letter case
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// List the skills, Markdown commands and agents for this directory
    Skills,
    /// Show the tokens and the cost of each model on each day
    Usage,
    /// Manage the catalogue of models' context windows and prices
    #[command(subcommand)]
    Catalogue(CatalogueCommand),
    /// Install, manage, write and publish plugins
    #[command(subcommand)]
    Plugin(plugin::PluginCommand),
    /// Add, list and log in to MCP servers
    #[command(after_help = "\
Examples:

    cas mcp add docs https://mcp.example.com/mcp
    cas mcp login docs
    cas mcp add files --network -- npx -y @modelcontextprotocol/server-filesystem .")]
    #[command(subcommand)]
    Mcp(mcp::McpCommand),
    /// Check, test, sign and refresh policies, and report what they allow
    #[command(subcommand)]
    Policy(admin::PolicyCommand),
    /// Show or verify the audit log
    #[command(after_help = "\
Examples:

    cas audit --commands --day yesterday --from /var/log/cas
    cas audit --denied --since 7d
    cas audit --session ID")]
    Audit(admin::Audit),
    /// Store API keys in the system keychain or a private file
    #[command(after_help = "\
Example:

    cas secret set PROVIDER_API_KEY")]
    #[command(subcommand)]
    Secret(admin::SecretCommand),
    /// Have the agent work unattended until a check passes
    #[command(after_help = "\
Examples:

    cas goal add \"port the parser\" --verify \"cargo test\" --protect tests
    cas goal run g1
    cas goal show g1")]
    #[command(subcommand)]
    Goal(goal::GoalCommand),
    /// Manage the connections to chat apps
    #[command(subcommand)]
    Channel(serve::ChannelCommand),
    /// Run the backend, which keeps working after you close the terminal or browser
    Serve {
        #[command(subcommand)]
        command: Option<serve::Control>,
        #[command(flatten)]
        listen: serve::Listen,
    },
    /// Use cas in a browser: start the backend and print a link
    Web(serve::Listen),
    /// Show a QR code that signs a phone in to the backend, with a token of its own
    Pair {
        /// What `cas devices` calls it. By default, the device names itself
        name: Option<String>,
        /// What it may do: read, approve (read and answer questions) or full
        #[arg(long, value_name = "LEVEL", default_value = "full")]
        access: cas_server::Access,
    },
    /// List and revoke paired devices
    Devices {
        #[command(subcommand)]
        command: Option<serve::DevicesCommand>,
    },
    /// Do a task that another cas process has started in the background
    #[command(hide = true)]
    Background { task: crate::background::Task },
    /// Serve the coding agent to an editor, over the Agent Client Protocol
    Acp,
    /// Check the setup, and show how to fix any problems
    Doctor {
        /// Run only this check
        #[arg(long, value_name = "CHECK")]
        only: Option<Check>,
        /// Print an AppArmor profile that lets this binary use its whole sandbox
        #[arg(long, conflicts_with = "only")]
        apparmor_profile: bool,
    },
    /// Back up sessions, tabs and goals to a new file, even while cas is running
    #[command(after_help = "\
Example:

    cas backup cas-backup.redb")]
    Backup {
        /// The backup file to create. It must not exist yet
        file: PathBuf,
        /// Recover the tabs and chats that are still readable in a damaged store
        #[arg(long)]
        salvage: bool,
    },
    /// Restore a backup. The current store is kept under another name
    Restore {
        /// A file that `cas backup` wrote
        file: PathBuf,
    },
    /// Print a shell completion script
    #[command(after_help = "\
Example:

    source <(cas completions bash)")]
    Completions {
        /// The shell to print the script for
        shell: clap_complete::Shell,
    },
    /// Write the man pages to a directory
    Manual {
        /// Where to write them, such as ~/.local/share/man/man1
        directory: PathBuf,
    },
}

#[derive(Subcommand)]
pub enum CatalogueCommand {
    /// Download the current windows and prices
    Refresh {
        /// An HTTPS address or a file, in the form of models.dev's api.json
        #[arg(default_value = "https://models.dev/api.json")]
        source: String,
    },
}

fn dollars(text: &str) -> Result<f64, String> {
    let amount =
        text.trim_start_matches('$').parse().map_err(|_| "it must be a number such as 0.50")?;
    crate::config::check_amounts([Some(amount)]).map(|()| amount)
}

#[derive(Subcommand)]
pub enum Sessions {
    /// List the sessions (default)
    List,
    /// Rename a session
    Rename {
        /// The session's ID, from `cas sessions`
        id: String,
        /// The new title
        title: String,
    },
    /// Permanently delete a session, with its chat, its tabs and their versions
    Rm {
        /// The session's ID, from `cas sessions`
        id: String,
    },
}

/// NAME is a tab's id or title.
#[derive(Subcommand)]
pub enum Ws {
    /// List the open tabs
    List {
        /// Include closed tabs and the tabs of other sessions
        #[arg(long)]
        all: bool,
    },
    /// Print a tab's exact content
    Cat {
        /// The tab's ID or title
        name: String,
        /// Print this version instead of the current one
        #[arg(long, value_name = "N")]
        version: Option<u64>,
    },
    /// Store stdin as a new tab, or as a new version of an existing tab
    Put {
        /// The tab's title
        title: String,
        /// document, list or code. By default, cas infers it from the title and the text
        #[arg(long)]
        kind: Option<Kind>,
    },
    /// Open a file as a tab. If it is already open, merge in the file's changes
    Open {
        /// The text file to open
        file: PathBuf,
    },
    /// Write a tab to its file, or to FILE
    Save {
        /// The tab's ID or title
        name: String,
        /// The file to write. The default is the tab's own file
        file: Option<PathBuf>,
        /// Overwrite the file even if it has text that the tab has never loaded
        #[arg(long)]
        force: bool,
    },
    /// Export a copy of a tab, without overwriting any file
    Export {
        /// The tab's ID or title
        name: String,
        /// md or html. The default is the tab's own format
        #[arg(long)]
        format: Option<Format>,
        /// Where to write the copy. The default is ~/cas-exports
        #[arg(long, value_name = "DIRECTORY")]
        to: Option<PathBuf>,
    },
    /// List a tab's versions
    History {
        /// The tab's ID or title
        name: String,
    },
    /// Show a tab's last change, or the change between two versions
    Diff {
        /// The tab's ID or title
        name: String,
        /// The number of the older version
        from: Option<u64>,
        /// The number of the newer version
        to: Option<u64>,
    },
    /// Undo a tab's last change
    Undo {
        /// The tab's ID or title
        name: String,
    },
    /// Restore an earlier version of a tab
    Restore {
        /// The tab's ID or title
        name: String,
        /// The version's number, from `cas ws history`
        version: u64,
    },
    /// Redo a change that was undone
    Redo {
        /// The tab's ID or title
        name: String,
    },
    /// Permanently delete a tab and all its versions
    Rm {
        /// The tab's ID or title
        name: String,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    Provider,
    Models,
    Sandbox,
    Plugins,
    Policy,
    Telemetry,
    Store,
}

impl Args {
    pub fn session_choice(&self) -> SessionChoice {
        match &self.session {
            Some(id) => SessionChoice::Id(SessionId(id.clone())),
            None if self.new => SessionChoice::New,
            None => SessionChoice::Latest,
        }
    }
}
