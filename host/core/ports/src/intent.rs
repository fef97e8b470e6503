//! The intent role. `wit/deps/intent` documents the fields.

use async_trait::async_trait;
use cas_api::{Error, Kind};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    pub required: Vec<String>,
    pub hints: Vec<String>,
    pub kind: Option<Kind>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outline {
    pub kind: Kind,
    pub title: String,
    pub language: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proposal {
    pub action: String,
    pub target: Target,
    /// The other tabs that the message mentions.
    pub others: Vec<Target>,
    /// The files that an edit mentions as source material, not as its target.
    pub sources: Vec<String>,
    pub outline: Option<Outline>,
    pub tentative: bool,
    pub all: bool,
    pub network: bool,
    pub about_selected: bool,
    pub arguments: Option<String>,
    pub input: Option<String>,
}

/// One intent plugin.
#[async_trait]
pub trait Intents: Send + Sync {
    fn plugin(&self) -> &str;

    /// Loads the plugin ahead of its first call.
    async fn prepare(&self) -> Result<(), Error>;

    async fn propose(&self, message: &str) -> Result<Vec<Proposal>, Error>;

    async fn name_tab(&self, kind: Kind, request: &str) -> Result<Option<Outline>, Error>;
}
