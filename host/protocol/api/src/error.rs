//! The error type that every request can fail with.

use std::fmt;

use serde::Serialize;

use crate::Code;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorKind {
    /// The work failed: a provider, a contract, the disk.
    Failed,
    /// Bad usage or configuration.
    Usage,
    /// A signature, a grant or an approval is missing.
    Refused,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Error {
    pub kind: ErrorKind,
    pub code: Code,
    pub message: String,
    /// What to do next.
    pub hint: Option<String>,
}

impl Error {
    pub fn new(kind: ErrorKind, code: Code, message: impl fmt::Display) -> Self {
        Self { kind, code, message: message.to_string(), hint: None }
    }

    pub fn failed(code: Code, message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Failed, code, message)
    }

    pub fn usage(code: Code, message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Usage, code, message)
    }

    pub fn refused(code: Code, message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Refused, code, message)
    }

    pub fn engine_stopped() -> Self {
        Self::failed(Code::Bug, "the engine stopped")
    }

    pub fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, Code::Cancelled, "cancelled")
    }

    /// Returns the error that ends a waiting message when it is held.
    pub fn not_sent() -> Self {
        let why = "it was not sent, because the message before it failed or was stopped";
        Self::new(ErrorKind::Cancelled, Code::NotSent, why)
    }

    /// Adds a line of advice after any that the error already has.
    #[must_use]
    pub fn hint(mut self, hint: impl fmt::Display) -> Self {
        self.hint = Some(match self.hint {
            Some(earlier) => format!("{earlier}\n{hint}"),
            None => hint.to_string(),
        });
        self
    }
}

impl Code {
    /// Fails with this code and the message `why`, unless the condition holds.
    pub fn require(self, condition: bool, why: impl fmt::Display) -> Result<(), Error> {
        if condition { Ok(()) } else { Err(Error::failed(self, why)) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "\n{hint}"))
    }
}

impl std::error::Error for Error {}
