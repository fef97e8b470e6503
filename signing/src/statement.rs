//! Signed statements, with which a publisher rotates keys and revokes keys or releases.
//!
//! Each statement holds the whole state, has a higher sequence number than the one before, and is
//! signed by a key that was current before it. One file keeps them all, so that a user who trusts
//! an early key can follow the chain to the current one.

use std::{cmp::Ordering, collections::BTreeSet, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Digest, PublicKey, Publisher, SigningKey, check_publisher, keys::Signature};

const FORMAT: u32 = 1;
const MAX_BYTES: usize = 4 << 20;

#[derive(Debug, thiserror::Error)]
pub enum StatementError {
    #[error("the statements are larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the statements cannot be read: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("the statements have format {0}, and this cas reads format {FORMAT}; update cas")]
    Format(u32),
    #[error("{0}")]
    Publisher(String),
    #[error("the key is not one of {0}'s current keys")]
    NotCurrent(String),
    #[error("statement {1} is not signed by a current key that is trusted for {0}")]
    Untrusted(String, u64),
    #[error("statement {1} of {0} is older than statement {2}, which is in force")]
    Older(String, u64, u64),
    #[error("statement {1} of {0} is not the one with that number which is in force")]
    Other(String, u64),
}

/// A publisher's statements file, oldest statement first.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Statements {
    format: u32,
    publisher: String,
    statements: Vec<Signed>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Signed {
    statement: Publisher,
    signatures: Vec<Signature>,
}

pub enum Change<'k> {
    /// Replaces the signing key with this one. Releases signed by the old key stay valid.
    Rotate(&'k SigningKey),
    RevokeKey(PublicKey),
    RevokeRelease(Digest),
}

impl Statements {
    pub fn new(publisher: &str) -> Result<Self, StatementError> {
        check_publisher(publisher).map_err(StatementError::Publisher)?;
        Ok(Self { format: FORMAT, publisher: publisher.to_owned(), statements: Vec::new() })
    }

    pub fn publisher(&self) -> &str {
        &self.publisher
    }

    /// Returns the sequence number of the newest statement, or zero if there is none.
    pub fn sequence(&self) -> u64 {
        self.statements.iter().map(|signed| signed.statement.sequence).max().unwrap_or(0)
    }

    pub fn add(&mut self, change: Change, key: &SigningKey) -> Result<(), StatementError> {
        let first = || Publisher { keys: BTreeSet::from([key.public()]), ..Publisher::default() };
        let mut next = self.statements.last().map_or_else(first, |last| last.statement.clone());
        if !next.keys.contains(&key.public()) {
            return Err(StatementError::NotCurrent(self.publisher.clone()));
        }
        next.sequence = self.sequence().saturating_add(1);
        let mut signers = vec![key];
        match change {
            Change::Rotate(new) => {
                next.retired_keys.extend(next.keys.take(&key.public()));
                next.retired_keys.remove(&new.public());
                next.keys.insert(new.public());
                // The new key signs too, for users who have never trusted the old one.
                signers.push(new);
            }
            Change::RevokeKey(revoked) => _ = next.revoked_keys.insert(revoked),
            Change::RevokeRelease(digest) => _ = next.revoked_releases.insert(digest),
        }
        next.drop_revoked_keys();
        let message = self.message(&next)?;
        let signatures = signers.iter().map(|key| key.sign(&message)).collect();
        self.statements.push(Signed { statement: next, signatures });
        Ok(())
    }

    /// Whether these statements start with all those of `earlier`, unchanged.
    pub fn extends(&self, earlier: &Self) -> bool {
        let bodies =
            |of: &Self| of.statements.iter().map(|it| it.statement.clone()).collect::<Vec<_>>();
        self.publisher == earlier.publisher && bodies(self).starts_with(&bodies(earlier))
    }

    /// Whether any statement revokes `release`. This does not verify the statements' signatures.
    pub fn mention_revoking(&self, release: Digest) -> bool {
        self.statements.iter().any(|signed| signed.statement.revoked_releases.contains(&release))
    }

    pub fn current_keys(&self) -> usize {
        self.statements.last().map_or(0, |last| last.statement.keys.len())
    }

    /// Applies the statements that are newer than `known`. From the others it takes only the
    /// revocations, since a publisher who has lost the file starts again at 1. A revocation is
    /// never undone. On an error, `known` is unchanged.
    pub(crate) fn apply_to(&self, known: &mut Publisher) -> Result<(), StatementError> {
        let (before, newest) = (known.clone(), self.sequence());
        for Signed { statement, signatures } in &self.statements {
            let message = self.message(statement)?;
            let is_current = |signature: &Signature| {
                signature.key().is_some_and(|key| known.keys.contains(&key))
                    && signature.signer_of(&message).is_some()
            };
            match (known.covers(statement), statement.sequence > known.sequence) {
                (true, false) => {}
                _ if !signatures.iter().any(is_current) => {}
                (_, true) => known.absorb(statement.clone()),
                (_, false) => known.absorb_revocations(statement.clone()),
            }
        }
        let (publisher, last) = (self.publisher.clone(), self.statements.last());
        match newest.cmp(&before.sequence) {
            _ if *known != before => Ok(()),
            Ordering::Less => Err(StatementError::Older(publisher, newest, before.sequence)),
            Ordering::Equal if last.is_none_or(|last| known.covers(&last.statement)) => Ok(()),
            Ordering::Equal => Err(StatementError::Other(publisher, newest)),
            Ordering::Greater => Err(StatementError::Untrusted(publisher, newest)),
        }
    }

    /// Returns the bytes to sign. They are rebuilt from the values, so the file may be reformatted.
    fn message(&self, statement: &Publisher) -> Result<Vec<u8>, StatementError> {
        let head = format!("cas statement 1\0{}\0", self.publisher);
        Ok([head.into_bytes(), serde_json::to_vec(statement)?].concat())
    }
}

impl FromStr for Statements {
    type Err = StatementError;

    fn from_str(text: &str) -> Result<Self, StatementError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        if text.len() > MAX_BYTES {
            return Err(StatementError::TooLarge);
        }
        let text = text.trim_start_matches('\u{feff}');
        let statements: Self = match serde_json::from_str(text)? {
            Header { format: FORMAT } => serde_json::from_str(text)?,
            Header { format } => return Err(StatementError::Format(format)),
        };
        check_publisher(&statements.publisher).map_err(StatementError::Publisher)?;
        Ok(statements)
    }
}

impl fmt::Display for Statements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", serde_json::to_string_pretty(self).map_err(|_| fmt::Error)?)
    }
}
