//! The command line of `cas mcp`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum McpCommand {
    /// Add a server to config.toml
    Add(Box<NewServer>),
    /// List the servers of config.toml and of your plugins
    List,
    /// Log in to a server with OAuth. This also works over SSH
    Login {
        /// The server's name or its URL
        name: String,
        /// The ID of an application that you have registered, if the server does not register clients
        #[arg(long, value_name = "ID")]
        client_id: Option<String>,
        /// The port that the browser returns to. The default is a free one
        #[arg(long)]
        port: Option<u16>,
        /// Also ask for these scopes
        #[arg(long)]
        scope: Vec<String>,
    },
    /// Remove the tokens of a server's login
    Logout {
        /// The server's name or its URL
        name: String,
    },
    /// Remove a server from config.toml, and log out of it
    Remove {
        /// The server's name
        name: String,
    },
    /// Add the servers that Claude Code, Codex, Cursor or opencode are set up with
    Import {
        /// Read only this file. The default is the usual files in this directory and in your home
        file: Option<PathBuf>,
        /// Add them all without asking
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(Args)]
pub struct NewServer {
    /// The name that goes before the server's tools
    pub name: String,
    /// The server's http or https address
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    pub url: Option<String>,
    /// Send this secret with each request, as a bearer token
    #[arg(long, value_name = "NAME")]
    pub secret: Option<String>,
    /// Send the secret in this header instead
    #[arg(long, value_name = "NAME")]
    pub header: Option<String>,
    /// Set a variable for the program
    #[arg(long, value_name = "NAME=VALUE")]
    pub env: Vec<String>,
    /// Pass one of your variables on to the program
    #[arg(long, value_name = "NAME")]
    pub variable: Vec<String>,
    /// Let the program use the network
    #[arg(long)]
    pub network: bool,
    /// Let the program read this directory, besides the project
    #[arg(long, value_name = "DIR")]
    pub read: Vec<String>,
    /// Let the program write in this directory
    #[arg(long, value_name = "DIR")]
    pub write: Vec<String>,
    /// The program and its arguments. It runs in the sandbox
    #[arg(last = true)]
    pub command: Vec<String>,
}
