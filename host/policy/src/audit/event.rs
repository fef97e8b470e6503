//! What the log records. None of it is a secret, and only `contents` can be the user's text.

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
        /// Whether a policy gave them, and not the user.
        advance: bool,
    },
    Revoke {
        rights: &'a Rights,
    },
    /// `object` is a key's fingerprint or a release's digest.
    Trust {
        publisher: &'a str,
        change: &'a str,
        object: &'a str,
    },
    Secret {
        name: &'a str,
        change: &'a str,
    },
    Denial(&'a Denial),
    Command {
        command: &'a str,
    },
    /// The first use of a right in one call.
    Use {
        right: &'a str,
    },
    Model {
        provider: &'a str,
        model: &'a str,
    },
    /// The agent calls a tool of the plugin or server `of`.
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
        /// The name of the secret that goes with it.
        #[serde(skip_serializing_if = "Option::is_none")]
        secret: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        proxy: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        contents: Option<[&'a str; 2]>,
    },
    Run {
        program: &'a str,
        network: bool,
        sandbox: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        contents: Option<&'a [String]>,
    },
    Ran {
        ending: Ending,
        millis: u64,
    },
    Write {
        #[serde(serialize_with = "lossy")]
        path: &'a Path,
        bytes: usize,
    },
    Listen {
        address: &'a str,
    },
    /// `expires` is in seconds since 1970.
    Share {
        tab: &'a str,
        expires: u64,
    },
    Pairing {
        channel: &'a str,
        sender: &'a str,
        paired: bool,
    },
    /// The head was gone, so nothing shows whether lines were cut from before this one.
    HeadLost,
    /// The first line of a new file. The lines up to `dropped` are no longer kept.
    Rotate {
        dropped: u64,
    },
}

impl Event<'_> {
    pub const NAMES: [&'static str; 23] = [
        "install",
        "remove",
        "enable",
        "disable",
        "grant",
        "revoke",
        "trust",
        "secret",
        "denial",
        "command",
        "use",
        "model",
        "tool",
        "approval",
        "request",
        "run",
        "ran",
        "write",
        "listen",
        "share",
        "pairing",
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
        )
    }
}

fn lossy<S: serde::Serializer>(path: &&Path, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(&path.display())
}

#[derive(Serialize)]
pub(crate) struct Entry<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<&'a str>,
    pub plugin: &'a str,
    #[serde(flatten)]
    pub event: Event<'a>,
}
