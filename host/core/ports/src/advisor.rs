//! The advisor role. `wit/deps/advisor` documents the fields.

use async_trait::async_trait;
use cas_api::{Error, Kind};

use crate::HostLink;

#[derive(Clone, Debug)]
pub struct AdviceRequest {
    pub action: &'static str,
    pub kind: Option<Kind>,
    pub language: Option<String>,
    pub message: String,
}

/// One advisor plugin.
#[async_trait]
pub trait Advisor: Send + Sync {
    fn plugin(&self) -> &str;

    /// Loads the plugin ahead of its first call.
    async fn prepare(&self) -> Result<(), Error>;

    async fn advise(
        &self,
        advice_request: AdviceRequest,
        link: HostLink,
    ) -> Result<Option<String>, Error>;
}
