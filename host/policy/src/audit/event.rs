//! The audit log's events. None holds a secret, and only `contents` can hold a prompt.

use std::path::Path;

use cas_api::Ending;
use cas_signing::{Digest, Rights};
use serde::Serialize;

use crate::Denial;

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event<'a> {
    Install {
        #[serde(skip_serializing_if = "Option::is_none")]
        version: Option<&'a semver::Version>,
        #[serde(skip_serializing_if = "Option::is_none")]
        digest: Option<Digest>,
        source: &'a str,
    },
    Remove,
    Enable,
    Disable,
    Grant {
        rights: &'a Rights,
        /// Whether a policy granted the rights in advance, instead of the user.
        advance: bool,
    },
    Revoke {
        rights: &'a Rights,
    },
    /// A change to the trust store. `object` is a key's fingerprint or a release's digest.
    Trust {
        publisher: &'a str,
        change: &'a str,
        object: &'a str,
    },
    Secret {
        name: &'a str,
        change: &'a str,
    },
    /// A remote policy has a new version, or what was fetched has been refused.
    Policy {
        url: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        version: Option<jiff::Timestamp>,
        #[serde(skip_serializing_if = "Option::is_none")]
        refused: Option<&'a str>,
    },
    Denial(&'a Denial),
    /// An action went ahead that a trial policy would have denied.
    Trial(&'a Denial),
    Command {
        command: &'a str,
    },
    /// The first use of a right during one plugin call, or of a hook in one session.
    Use {
        right: &'a str,
    },
    /// A steering hook has given a verdict with these fields, or has failed.
    Hook {
        hook: &'a str,
        verdict: &'a [&'a str],
    },
    Model {
        provider: &'a str,
        model: &'a str,
    },
    /// The agent called a tool. `of` is the plugin or MCP server that provides it.
    Tool {
        tool: &'a str,
        of: &'a str,
    },
    Approval {
        tool: &'a str,
        domain: &'a str,
        answer: &'a str,
    },
    Request {
        origin: &'a str,
        method: &'a str,
        bytes: usize,
        /// The name of the secret that is sent with the request.
        #[serde(skip_serializing_if = "Option::is_none")]
        secret: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        proxy: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        contents: Option<[&'a str; 2]>,
    },
    Run {
        program: &'a str,
        /// The command line. The entry has it, with its secrets masked.
        #[serde(skip)]
        command: &'a str,
        network: bool,
        sandbox: bool,
        #[serde(skip_serializing_if = "Option::is_none", serialize_with = "masked")]
        contents: Option<&'a [String]>,
    },
    /// Text is typed into a job, which may be a shell.
    Input {
        job: u32,
        #[serde(skip)]
        command: &'a str,
    },
    Ran {
        ending: Ending,
        millis: u64,
    },
    Read {
        #[serde(serialize_with = "lossy")]
        path: &'a Path,
    },
    Write {
        #[serde(serialize_with = "lossy")]
        path: &'a Path,
        bytes: usize,
    },
    Listen {
        address: &'a str,
    },
    /// A tab was shared by link. `expires` is a Unix time in seconds.
    Share {
        tab: &'a str,
        expires: u64,
    },
    Pairing {
        channel: &'a str,
        sender: &'a str,
        paired: bool,
    },
    /// A device was paired with the backend, or its token was revoked.
    Device {
        device: &'a str,
        access: &'a str,
        paired: bool,
    },
    /// The head file was missing, so lines before this one may have been cut unnoticed.
    HeadLost,
    /// The first line after a rotation. Lines up to sequence number `dropped` have been deleted.
    Rotate {
        dropped: u64,
    },
}

impl Event<'_> {
    pub const NAMES: [&'static str; 29] = [
        "install",
        "remove",
        "enable",
        "disable",
        "grant",
        "revoke",
        "trust",
        "secret",
        "policy",
        "denial",
        "trial",
        "command",
        "use",
        "hook",
        "model",
        "tool",
        "approval",
        "request",
        "run",
        "input",
        "ran",
        "read",
        "write",
        "listen",
        "share",
        "pairing",
        "device",
        "head-lost",
        "rotate",
    ];

    pub(crate) fn is_change(&self) -> bool {
        use Event::*;
        matches!(
            self,
            Install { .. }
                | Remove
                | Enable
                | Disable
                | Grant { .. }
                | Revoke { .. }
                | Trust { .. }
                | Secret { .. }
                | Policy { .. }
        )
    }
}

fn lossy<S: serde::Serializer>(path: &&Path, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(&path.display())
}

fn masked<S: serde::Serializer>(words: &Option<&[String]>, to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(words.iter().copied().flatten().map(|word| super::entry::mask(word)))
}
