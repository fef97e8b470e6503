//! Calls of one plugin's commands, hooks and completions. `wit/deps/command` documents the fields.

use async_trait::async_trait;
use cas_api::{Completion, Error, TabId};

use crate::{HookCall, HostLink, Verdict};

pub struct Invocation {
    pub command: String,
    pub text: String,
    pub input: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    Markdown(String),
    Table {
        columns: Vec<String>,
        rows: Vec<Vec<String>>,
    },
    Items(Vec<String>),
    /// The command's result is this tab, which it has written.
    Tab(TabId),
    /// The agent goes on with this task. It has passed the permission check.
    Task(String),
}

/// What a plugin may use, of the things that take the engine time to prepare.
#[derive(Clone, Copy)]
pub struct Uses {
    pub tabs: bool,
    pub project: bool,
}

/// One plugin or script.
#[async_trait]
pub trait Handler: Send + Sync {
    fn uses(&self) -> Uses;

    async fn run(&self, invocation: Invocation, link: HostLink) -> Result<Vec<Block>, Error>;

    async fn hook(&self, call: HookCall<'_>, link: HostLink) -> Result<Verdict, Error>;

    /// Completes what is `typed` after a command's name, or with no `command` after an `@`.
    async fn complete(
        &self,
        command: Option<String>,
        typed: String,
        link: HostLink,
    ) -> Result<Vec<Completion>, Error>;
}
