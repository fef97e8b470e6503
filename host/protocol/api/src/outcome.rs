//! The result of a request that succeeded. [`Outcome::report`] puts one into words.

use std::path::PathBuf;

use serde::Serialize;

use crate::{
    Author, CommandInfo, Completion, GoalInfo, Hit, Hunk, Kind, Route, RunReport, SessionId,
    SessionInfo, SkillInfo, Tab, Usage, VersionInfo,
};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
#[rustfmt::skip]
pub enum Outcome {
    Nothing,
    /// The model's answer.
    /// gRPC: Text
    Reply { text: String },
    /// Text from cas itself, such as help or a diff.
    /// gRPC: Text
    Text { text: String },
    /// Something was done, and there is nothing more to show.
    /// gRPC: Report + string report
    Report { done: Completed },
    /// A tab as it is now, and what was done to it. A read has no `change`.
    /// gRPC: TabState + string report + bool clashed
    Tab { tab: Tab, content: String, change: Option<TabChange> },
    /// A plugin command's answer, and the tabs that it wrote, with one of `changes` for each.
    /// gRPC: CommandResult + string report + bool clashed
    Command { command: String, text: String, tabs: Vec<Tab>, changes: Vec<TabChange> },
    /// The agent's last reply, and what the turn cost and changed.
    /// gRPC: AgentResult + string report
    Agent {
        text: String,
        usage: TurnUsage,
        changed: ChangedFiles,
        /// Whether something was left undone because nobody was there to approve it.
        unapproved: bool,
        /// The tool of the turn's last call, if that call has failed.
        failed_tool: Option<String>,
    },
    Ran(RunReport),
    Route(Route),
    /// gRPC: Sessions
    Sessions { sessions: Vec<SessionInfo> },
    /// gRPC: Tabs
    Tabs { tabs: Vec<Tab> },
    /// gRPC: History
    History { versions: Vec<VersionInfo> },
    /// The differences between two versions. Version 0 is empty.
    /// gRPC: Changes
    Changes { from: u64, to: u64, hunks: Vec<Hunk> },
    /// Search results, newest first.
    /// gRPC: Hits
    Hits { hits: Vec<Hit> },
    /// gRPC: Commands
    Commands { commands: Vec<CommandInfo> },
    /// gRPC: Completions
    Completions { completions: Vec<Completion> },
    /// gRPC: Goals
    Goals { goals: Vec<GoalInfo> },
    Goal(Box<GoalInfo>),
    /// The names of files or of models.
    /// gRPC: Names
    Names { names: Vec<String> },
    /// gRPC: Skills
    Skills { skills: Vec<SkillInfo> },
    /// gRPC: Days
    Days { days: Vec<DayUsage> },
}

impl Outcome {
    /// Returns each tab that was written, with what happened to it.
    pub fn written(&self) -> Vec<(&Tab, &TabChange)> {
        match self {
            Self::Tab { tab, change: Some(change), .. } => vec![(tab, change)],
            Self::Command { tabs, changes, .. } => tabs.iter().zip(changes).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether some of the written lines conflicted with another's, so that an offer was made.
    pub fn clashed(&self) -> bool {
        self.written().iter().any(|(_, change)| change.offer_by.is_some())
    }
}

impl From<Completed> for Outcome {
    fn from(done: Completed) -> Self {
        Self::Report { done }
    }
}

/// What a request did to a tab.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TabChange {
    pub effect: TabEffect,
    /// What it did to the tab's file, if anything.
    pub file: Option<FileEffect>,
    /// If the same lines were changed twice, the author of the text that now waits as an offer.
    pub offer_by: Option<Author>,
}

impl From<TabEffect> for TabChange {
    fn from(effect: TabEffect) -> Self {
        Self { effect, file: None, offer_by: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum TabEffect {
    Created,
    Updated,
    /// The change was merged with others that were made meanwhile.
    Merged,
    Unchanged,
    Reopened,
    Undone,
    Redone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileEffect {
    Written,
    Removed,
}

/// The requests and tokens that one turn of the agent took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct TurnUsage {
    pub rounds: usize,
    /// Tokens in all prompts, cached ones included.
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    /// The cost in dollars, if the price of every request is known.
    pub usd: Option<f64>,
}

impl TurnUsage {
    /// Adds the tokens and the cost of `more`, and not its rounds.
    pub fn add(&mut self, more: Self) {
        let cost = |it: &Self| it.usd.or((it.input + it.output == 0).then_some(0.0));
        let is_priced = self.usd.or(more.usd).is_some();
        self.usd = cost(self).zip(cost(&more)).map(|(a, b)| a + b).filter(|_| is_priced);
        self.input += more.input;
        self.cached += more.cached;
        self.output += more.output;
    }
}

impl From<Usage> for TurnUsage {
    fn from(Usage { input, cache_read, output, usd, .. }: Usage) -> Self {
        Self {
            rounds: 0,
            input: input.into(),
            cached: cache_read.into(),
            output: output.into(),
            usd,
        }
    }
}

/// What one model was used for on one day.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DayUsage {
    /// The local date, as `YYYY-MM-DD`.
    pub day: String,
    pub provider: String,
    pub model: String,
    /// Tokens in all prompts, cached ones included.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_tokens: u64,
    /// The cost in dollars, if the price of every request is known.
    pub usd: Option<f64>,
}

/// The files that one turn of the agent changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ChangedFiles {
    /// The first ten, relative to the project.
    pub names: Vec<String>,
    pub total: usize,
}

/// An action that was carried out and left no text to show. Each `title` is a tab's or a session's.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
#[rustfmt::skip]
pub enum Completed {
    /// `links` are the numbers of the shared links that still work.
    ClosedTab { title: String, is_unsaved: bool, links: Vec<u64> },
    DeletedTab { title: String },
    RenamedTab { title: String },
    Discarded { title: String, is_offer: bool },
    Saved { title: String, path: PathBuf },
    Exported { title: String, path: PathBuf },
    RenamedSession { title: String },
    DeletedSession { session: SessionId },
    /// With no `kind`, the model is the default one.
    ChoseModel { kind: Option<Kind>, model: String },
    Downloaded { model: String },
    Reconnected { servers: Vec<String> },
    /// `titles` has the tab of each link.
    RevokedLinks { titles: Vec<String> },
    /// A turn of the agent was undone or redone. Each line tells of one file, tab or problem.
    Rewound { lines: Vec<String> },
    /// The session now uses this provider. Without an `effort`, the service's default applies.
    ChoseProvider { provider: String, model: Option<String>, effort: Option<String> },
    /// The client should open this session. `forked_from` is the session that it was copied from.
    Switched { session: SessionId, forked_from: Option<SessionId> },
}
