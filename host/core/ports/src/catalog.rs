//! The interface for listing plugins' commands, and for managing plugins from a session.

use std::{path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use cas_api::{Error, Extensions};

use crate::{Handler, Hook, LentPath, Source, Toolbox};

#[derive(Clone, Default)]
pub struct CommandListing {
    pub plugin: String,
    pub name: String,
    pub description: String,
    /// Whether `/NAME` alone runs the command. `/PLUGIN:NAME` always does.
    pub has_name: bool,
    /// Whether it is a prompt of an MCP server. `plugin` is then the server's name.
    pub is_prompt: bool,
    /// Other names that run it after a slash.
    pub aliases: Vec<String>,
    /// Whether it gives its name up to a command that a `discover` hook has found.
    pub yields: bool,
    /// If set, the patterns for the one word that may follow the name when it has no slash.
    pub bare: Option<Vec<String>>,
    /// What may follow the name, as a menu shows it.
    pub arguments: String,
    /// Whether the plugin completes what follows the name.
    pub completes: bool,
}

/// A request to inspect or manage plugins.
pub enum Order {
    List,
    Explain(String),
    Enable(String),
    Disable(String),
    /// Grants the named rights, or all that the plugin asks for if none is named.
    Grant(String, Vec<String>),
    Revoke(String, Vec<String>),
    /// Installs a tab as a live script. Its language is in `tag`, if known.
    Install(Source),
    /// Lists the plugins of the user's indexes that have these words.
    Search(String),
    /// Installs a package, by its name in an index or by its source.
    Fetch(String),
    Update(String),
    /// Shows a plugin's settings, or sets the one with this name to the typed text.
    Configure(String, Option<(String, String)>),
}

/// An [`Order`] that has been validated but not yet carried out.
pub struct Change {
    /// The question that the user has to confirm first, if any.
    pub question: Option<String>,
    /// Carries out the order, and returns the text to show. It may block.
    pub apply: Box<dyn FnOnce() -> Result<String, Error> + Send>,
}

#[async_trait]
pub trait Catalog: Send + Sync {
    /// Lists all commands. The first call may have to load the user's scripts.
    async fn commands(&self) -> &[CommandListing];

    /// Lists all hooks, in the order in which they run.
    async fn hooks(&self) -> &[Arc<Hook>];

    async fn toolboxes(&self) -> Result<Vec<Arc<dyn Toolbox>>, Error>;

    /// Returns the keys and themes that plugins add.
    fn extensions(&self) -> Extensions;

    /// Lists what plugins let the agent read outside the project. It may block.
    fn lent(&self) -> Vec<LentPath> {
        Vec::new()
    }

    /// Whether one of a hook's `needs-files` exists, for a session in `directory`.
    fn finds_any(&self, _paths: &[String], _directory: &Path) -> bool {
        true
    }

    /// Lists the plugins that complete mentions.
    fn mention_completers(&self) -> Vec<String>;

    /// Returns a plugin's handler, or the reason why a listed plugin cannot run.
    async fn handler(&self, plugin: &str) -> Result<Arc<dyn Handler>, Error>;

    /// Whether the plugin is enabled and may use the right with this name.
    async fn allows(&self, plugin: &str, right: &str) -> bool;

    /// Adds one call to what the hook has cost.
    fn note_hook_time(&self, hook: &Hook, time: Duration);

    /// Stores the times that have been noted, for `cas plugin info`. It may block.
    fn save_hook_times(&self);

    /// Returns a model's guide to writing a command in this language, if scripts can use it.
    fn guide(&self, language: &str) -> Option<&str>;

    /// Fails if the policy forbids a runner that would otherwise be used.
    fn check_runners(&self) -> Result<(), Error>;

    async fn prepare(&self, order: Order) -> Result<Change, Error>;
}
