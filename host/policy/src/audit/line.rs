//! The format of a log line. Its hash is the SHA-256 of all its bytes before `,"hash":`.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Entry, Event};

const FORMAT: u32 = 1;
const HASH_KEY: &[u8] = b",\"hash\":\"";
const HASH_DIGITS: usize = 64;

static HOST: LazyLock<String> = LazyLock::new(cas_os::access::host_name);
static ACCOUNT: LazyLock<Option<String>> = LazyLock::new(cas_os::access::account);

/// A line's position in the hash chain. The default is the position before the first line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub seq: u64,
    pub hash: String,
}

impl Default for Link {
    fn default() -> Self {
        Self { seq: 0, hash: "0".repeat(HASH_DIGITS) }
    }
}

/// The chain fields of a line whose hash has been verified.
#[derive(Deserialize)]
pub struct Sealed {
    pub seq: u64,
    pub prev: String,
    pub hash: String,
    pub time: Option<jiff::Timestamp>,
    pub event: String,
    pub dropped: Option<u64>,
}

/// Serializes `entry` as the line after `last`. Returns it, with its line feed, and its position.
pub fn seal(last: &Link, entry: &Entry) -> serde_json::Result<(Vec<u8>, Link)> {
    #[derive(Serialize)]
    struct Unsealed<'a> {
        format: u32,
        seq: u64,
        time: String,
        host: &'a str,
        user: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        account: Option<&'a str>,
        pid: u32,
        #[serde(flatten)]
        entry: &'a Entry<'a>,
        allowed: bool,
        prev: &'a str,
    }
    let seq = last.seq.saturating_add(1);
    let mut line = serde_json::to_vec(&Unsealed {
        format: FORMAT,
        seq,
        time: format!("{:.6}", jiff::Timestamp::now()),
        host: &HOST,
        user: cas_os::access::user(),
        account: ACCOUNT.as_deref(),
        pid: std::process::id(),
        entry,
        allowed: !matches!(entry.event, Event::Denial(_)),
        prev: &last.hash,
    })?;
    line.pop();
    let hash = hex::encode(Sha256::digest(&line));
    line.extend([HASH_KEY, hash.as_bytes(), b"\"}\n"].concat());
    Ok((line, Link { seq, hash }))
}

/// Parses `line`, given without its line feed. Returns `None` if its hash does not match.
pub fn check(line: &[u8]) -> Option<Sealed> {
    let rest = line.strip_suffix(b"\"}")?;
    let (rest, hash) = rest.split_last_chunk::<HASH_DIGITS>()?;
    let holds = hex::encode(Sha256::digest(rest.strip_suffix(HASH_KEY)?)).as_bytes() == hash;
    serde_json::from_slice(line).ok().filter(|_| holds)
}
