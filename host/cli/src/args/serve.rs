//! The arguments of `cas serve`, `cas web` and `cas channel`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

#[derive(Clone, Copy, Subcommand)]
pub enum Control {
    /// Show whether a backend is running, and what it is doing
    Status,
    /// Stop the backend. Running work is cancelled, and its drafts are kept
    Stop,
}

#[derive(Args, Default, PartialEq)]
pub struct Listen {
    /// Listen on this TCP port. The default is 7447, and 0 picks a free port
    #[arg(long, value_name = "N")]
    pub port: Option<u16>,
    /// The access token for TCP clients. The default is CAS_TOKEN, or a generated and saved token
    #[arg(long, value_name = "T")]
    pub token: Option<String>,
    /// Listen on this IP address instead of 127.0.0.1. A non-loopback address needs TLS
    #[arg(long, value_name = "IP")]
    pub address: Option<String>,
    /// The TLS certificate chain, in PEM format
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM format
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// The address that clients use, such as https://desk.example:7447
    #[arg(long, value_name = "URL")]
    pub url: Option<String>,
}

#[derive(Subcommand)]
pub enum ChannelCommand {
    /// List the channels, their connection status, and the allowed senders
    List,
    /// Print a pairing code. Whoever sends it to the bot within ten minutes gets access
    Pair {
        /// The channel's name in config.toml
        channel: String,
    },
    /// Remove a paired sender's access
    Unpair {
        /// The channel's name in config.toml
        channel: String,
        /// The sender, as shown by `cas channel list`
        sender: String,
    },
}

#[derive(Subcommand)]
pub enum DevicesCommand {
    /// List the paired devices (default)
    List,
    /// Revoke a device's token, and close its connections
    Revoke {
        /// The device's ID or name, from `cas devices`
        device: String,
    },
}
