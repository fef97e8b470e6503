//! The store's errors, with hints on what the user can do about them.

use std::io;

use cas_api::{Code, Error, TabId};

use crate::FORMAT;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Database(redb::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is damaged, or is not a cas store ({0})")]
    Damaged(String),
    #[error("a record cannot be read: {0}")]
    Record(#[from] serde_json::Error),
    #[error("version {1} of tab {0} is missing or damaged")]
    Version(TabId, u64),
    #[error("it has format {0}, and this cas reads format {FORMAT}; update cas")]
    Newer(u64),
    #[error("it is another program's database")]
    Foreign,
    #[error("another process has it open")]
    InUse,
    #[error("its file has been deleted or replaced since this process opened it")]
    Replaced,
}

/// An error type that a transaction's closure can return.
pub trait Failure: From<StoreError> {
    fn is_damage(&self) -> bool;
}

impl Failure for StoreError {
    fn is_damage(&self) -> bool {
        matches!(self, Self::Damaged(_))
    }
}

impl Failure for Error {
    fn is_damage(&self) -> bool {
        self.code == Code::StoreDamaged
    }
}

impl StoreError {
    /// Converts this to an error for the user, prefixed with `what` failed.
    pub fn after(self, what: impl std::fmt::Display) -> Error {
        let code = if self.is_damage() { Code::StoreDamaged } else { Code::Store };
        let error = Error::failed(code, format!("{what}: {self}"));
        match self {
            Self::Damaged(_) => error.hint(
                "cas writes nothing more to it. `cas restore FILE` puts a backup in its place; if you \
                 have none, `cas backup --salvage FILE` makes one of all that can still be read.",
            ),
            Self::Io(cause) if is_for_room(&cause) => {
                error.hint("What was stored before is safe. Make room, and try again.")
            }
            Self::InUse | Self::Replaced => error.hint("Quit each cas, and end the backend with `cas serve stop`."),
            _ => error,
        }
    }
}

fn is_for_room(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        error.after("the store failed")
    }
}

/// Converts any of redb's error types, and classifies corruption as damage.
pub(crate) fn db(error: impl Into<redb::Error>) -> StoreError {
    use io::ErrorKind::{InvalidData, UnexpectedEof};

    match error.into() {
        redb::Error::Corrupted(why) => StoreError::Damaged(why),
        redb::Error::Io(cause) if matches!(cause.kind(), InvalidData | UnexpectedEof) => {
            StoreError::Damaged(cause.to_string())
        }
        redb::Error::Io(cause) => StoreError::Io(cause),
        other => StoreError::Database(other),
    }
}
