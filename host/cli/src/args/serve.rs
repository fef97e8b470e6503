//! The arguments of `cas serve`, `cas web` and `cas channel`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

#[derive(Clone, Copy, Subcommand)]
pub enum Control {
    /// Say whether a backend is running, and what it is doing
    Status,
    /// Cancel its work, store that, and end it
    Stop,
}

#[derive(Args, Default, PartialEq)]
pub struct Listen {
    /// Listen on this TCP port; by default 7447, and 0 takes a free one
    #[arg(long, value_name = "N")]
    pub port: Option<u16>,
    /// What TCP clients must show; by default CAS_TOKEN, or one that is generated and kept
    #[arg(long, value_name = "T")]
    pub token: Option<String>,
    /// Listen on this IP address and not on 127.0.0.1. Any but a loopback one needs TLS
    #[arg(long, value_name = "IP")]
    pub address: Option<String>,
    /// The certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// The address that clients use, such as https://desk.example:7447
    #[arg(long, value_name = "URL")]
    pub url: Option<String>,
}

#[derive(Subcommand)]
pub enum ChannelCommand {
    /// List the channels, how each stands, and who is admitted
    List,
    /// Print a code that admits whoever sends it within ten minutes
    Pair { channel: String },
    /// Take back a sender's admission
    Unpair { channel: String, sender: String },
}
