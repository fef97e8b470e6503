//! The command line.

pub mod admin;
pub mod goal;
pub mod plugin;
pub mod serve;

use std::path::PathBuf;

use cas_api::{Autonomy, Format, Kind, SessionChoice, SessionId};
use clap::{Parser, Subcommand, ValueEnum, builder::NonEmptyStringValueParser};

/// A terminal AI workbench: ask in plain words, then edit, run, undo and keep the result.
#[derive(Parser)]
#[command(
    name = "cas",
    version,
    after_help = "With no command, cas opens the workbench. F1 there lists the keys."
)]
pub struct Args {
    /// Send one message and print the result. Piped input is attached as context
    #[arg(short, long, value_name = "MESSAGE", allow_hyphen_values = true)]
    pub print: Option<String>,
    /// With -p: let the model see the session's earlier chat
    #[arg(short, long = "continue")]
    pub continued: bool,
    /// Give the message to the coding agent, or open the workbench with that listening
    #[arg(long)]
    pub agent: bool,

    /// How much the agent does without asking: suggest, confirm (the default) or run (the default for a goal)
    #[arg(long, global = true, value_name = "LEVEL")]
    pub autonomy: Option<Autonomy>,

    /// With -p: send an image or a text file along
    #[arg(long, value_name = "FILE", requires = "print")]
    pub attach: Vec<PathBuf>,
    /// List the model providers
    #[arg(long, conflicts_with = "print")]
    pub providers: bool,
    /// Print JSON; with -p, one event to a line
    #[arg(long, global = true)]
    pub json: bool,
    /// Use this session, and not this directory's latest
    #[arg(long, global = true, value_name = "ID", conflicts_with = "new", value_parser = NonEmptyStringValueParser::new())]
    pub session: Option<String>,
    /// Start a new session
    #[arg(long, global = true)]
    pub new: bool,
    /// Store nothing of this session
    #[arg(long, global = true, conflicts_with = "db")]
    pub memory: bool,
    /// Use this store in place of $CAS_HOME/cas.redb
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
    /// Show what a message would do, and do nothing
    Route { message: String },
    /// Work with tabs
    #[command(subcommand)]
    Ws(Ws),
    /// List, rename and delete sessions
    Sessions {
        #[command(subcommand)]
        command: Option<Sessions>,
    },
    /// Find words in the chats and tabs of every session
    Search {
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Install, manage, write and publish plugins
    #[command(subcommand)]
    Plugin(plugin::PluginCommand),
    /// Check the policy files, and see what they leave a plugin
    #[command(subcommand)]
    Policy(admin::PolicyCommand),
    /// Show or verify the audit log
    Audit(admin::Audit),
    /// Store API keys in the keychain or a private file
    #[command(subcommand)]
    Secret(admin::SecretCommand),
    /// Hand over work that takes hours, and see how it stands
    #[command(subcommand)]
    Goal(goal::GoalCommand),
    /// Connect chat services to the backend
    #[command(subcommand)]
    Channel(serve::ChannelCommand),
    /// Run the backend, which carries on when its clients leave
    Serve {
        #[command(subcommand)]
        command: Option<serve::Control>,
        #[command(flatten)]
        listen: serve::Listen,
    },
    /// Run the backend with the browser client, and print the link to that
    Web(serve::Listen),
    /// Serve the coding agent to an editor, over the Agent Client Protocol
    Acp,
    /// Check the set-up, and say how to mend it
    Doctor {
        /// Run one check
        #[arg(long, value_name = "CHECK")]
        only: Option<Check>,
    },
    /// Copy the store to a new file, while it stays in use
    Backup {
        /// A name that is not taken
        file: PathBuf,
        /// For a damaged store: copy the tabs and chats that can still be read
        #[arg(long)]
        salvage: bool,
    },
    /// Put a backup in the store's place, and keep the store under another name
    Restore {
        /// A file that `cas backup` wrote
        file: PathBuf,
    },
    /// Print the script that completes cas's commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the man pages
    Manual { directory: PathBuf },
}

#[derive(Subcommand)]
pub enum Sessions {
    /// List them, which is the default
    List,
    /// Give a session a title
    Rename { id: String, title: String },
    /// Delete a session with its chat, its tabs and their versions, for good
    Rm { id: String },
}

/// NAME is a tab's id or title.
#[derive(Subcommand)]
pub enum Ws {
    /// List the open tabs
    List {
        /// Closed tabs and those of other sessions too
        #[arg(long)]
        all: bool,
    },
    /// Print a tab's exact content
    Cat {
        name: String,
        /// An earlier version
        #[arg(long, value_name = "N")]
        version: Option<u64>,
    },
    /// Make stdin a tab's new version, or a new tab
    Put {
        title: String,
        /// document, list or code; by default it follows from the title and the text
        #[arg(long)]
        kind: Option<Kind>,
    },
    /// Open a file as a tab, or take in the file's changes
    Open { file: PathBuf },
    /// Write a tab to its file, or to FILE
    Save {
        name: String,
        file: Option<PathBuf>,
        /// Overwrite text that the tab has not seen
        #[arg(long)]
        force: bool,
    },
    /// Write a copy of a tab under a name that is not taken
    Export {
        name: String,
        /// md or html; by default the tab's own
        #[arg(long)]
        format: Option<Format>,
        /// By default ~/cas-exports
        #[arg(long, value_name = "DIRECTORY")]
        to: Option<PathBuf>,
    },
    /// List a tab's versions
    History { name: String },
    /// Show a tab's last change, or the change between two versions
    Diff { name: String, from: Option<u64>, to: Option<u64> },
    /// Take back a tab's last change
    Undo { name: String },
    /// Make an earlier text the current one again
    Restore { name: String, version: u64 },
    /// Take back an undo
    Redo { name: String },
    /// Delete a tab and all its versions, for good
    Rm { name: String },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    Provider,
    Models,
    Sandbox,
    Plugins,
    Policy,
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
