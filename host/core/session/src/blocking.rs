//! Runs blocking work off the async threads.

use cas_api::{Code, Error};

pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(cas_ports::work::inherit_blocking(work)).await.map_err(bug)?
}

/// Turns a panic in a task into an error.
pub fn bug(panic: tokio::task::JoinError) -> Error {
    Error::failed(Code::Bug, format!("cas hit a bug: {panic}"))
}
