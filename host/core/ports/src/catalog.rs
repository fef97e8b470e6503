//! The user's plugins as a whole: their commands, and the ways to manage them from a session.

use std::sync::Arc;

use async_trait::async_trait;
use cas_api::Error;

use crate::{Command, Source};

#[derive(Clone)]
pub struct CommandListing {
    pub plugin: String,
    pub name: String,
    pub description: String,
    /// Whether the name alone runs it. `/PLUGIN:NAME` always does.
    pub has_name: bool,
    /// If it is given, the patterns of the one word that may follow the name where no slash leads it.
    pub bare: Option<Vec<String>>,
}

pub enum Order {
    List,
    Explain(String),
    Enable(String),
    Disable(String),
    /// With no rights named, all that the plugin asks for.
    Grant(String, Vec<String>),
    Revoke(String, Vec<String>),
    /// Makes a live script of a tab, whose language is in `tag` if it is known.
    Install(Source),
}

/// An order that has been checked and not carried out.
pub struct Change {
    /// What the user has to say yes to first.
    pub question: Option<String>,
    /// Returns the text to show. It may block.
    pub apply: Box<dyn FnOnce() -> Result<String, Error> + Send>,
}

#[async_trait]
pub trait Catalog: Send + Sync {
    /// The first call may have to load the user's scripts.
    async fn commands(&self) -> &[CommandListing];

    /// It fails for a plugin that is listed only so that its commands can say why they do not run.
    async fn handler(&self, plugin: &str) -> Result<Arc<dyn Command>, Error>;

    /// What a model needs to know to write a command in this language, if scripts can be in it.
    fn guide(&self, language: &str) -> Option<&str>;

    /// Fails if the policy forbids a runner that would otherwise be asked.
    fn check_runners(&self) -> Result<(), Error>;

    async fn prepare(&self, order: Order) -> Result<Change, Error>;
}
