//! The state that an agent's tool calls share: the project, tools, autonomy level and undo log.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use cas_agent::{read_tracker::ReadTracker, toolset::Toolset};
use cas_api::{Author, Autonomy, ChangedFiles, Code};
use cas_os::paths;
use cas_ports::{Footprint, Project, Services, ToolCall};
use parking_lot::Mutex;

use crate::agent::{goal_permissions::GoalPermissions, undo_log::UndoLog};

const MOST_NAMED_FILES: usize = 10;

/// Its clones share the turn's undo log and totals.
#[derive(Clone)]
pub struct ToolContext {
    pub project: Arc<Project>,
    pub tools: Arc<Toolset>,
    /// The tools that the last request offered, if a hook has left some out.
    pub offered: Option<BTreeSet<String>>,
    pub autonomy: Autonomy,
    /// The autonomy that the user had chosen for the session when the turn began.
    pub chosen_autonomy: Option<Autonomy>,
    pub undo: Arc<UndoLog>,
    pub reads: Arc<Mutex<ReadTracker>>,
    pub author: Author,
    /// Whether the tools are chosen for a small model.
    pub has_small_model: bool,
    /// The most bytes that one result may have.
    pub result_bytes: usize,
    pub totals: Arc<Mutex<TurnTotals>>,
    /// The plugin or the subagent that the calls are for, unless they are the agent's or the user's.
    pub plugin: Option<String>,
    /// Subagents that run side by side share this to change files, and hold it alone to run a command.
    pub turns_to_write: Arc<tokio::sync::RwLock<()>>,
    /// The command that the user has typed after `!`.
    pub typed_command: Option<String>,
    /// The goal's permissions, if the agent works for a goal.
    pub goal: Option<Arc<GoalPermissions>>,
}

/// A tally of what the turn's calls have done so far.
#[derive(Default)]
pub struct TurnTotals {
    pub changed: BTreeSet<PathBuf>,
    /// The changed files that have been opened as tabs.
    pub opened: BTreeSet<PathBuf>,
    /// The files that `edit_file` has changed, each with the user's message that it has applied.
    pub edited_whole: BTreeSet<(PathBuf, String)>,
    pub approved_secrets: BTreeSet<PathBuf>,
    /// The user's answers about hosts, by the kind of approval and what it covers.
    pub hosts: BTreeMap<(&'static str, String), bool>,
    /// Whether something needed an approval that nobody was there to give.
    pub unapproved: bool,
    /// The notices about sandbox restrictions that the user has already been shown.
    pub obstacles: BTreeSet<String>,
    /// The code of the last call that was refused.
    pub refusal: Option<Code>,
    /// The lower autonomy that hooks have asked for, by plugin.
    pub lowered: BTreeMap<String, Autonomy>,
}

impl ToolContext {
    /// Returns false for a goal's checks, which are the user's own commands and not part of a turn.
    pub fn is_for_the_agent(&self) -> bool {
        self.goal.as_ref().is_none_or(|permissions| permissions.is_for_the_agent())
    }

    /// Returns the lowest autonomy that a hook has asked for.
    pub fn lowered_autonomy(&self) -> Option<Autonomy> {
        self.totals.lock().lowered.values().min().copied()
    }

    /// Returns the tools that the model is offered. The shell's is left out if no shell may start.
    pub fn definitions(
        &self,
        Services { shell, policy, .. }: &Services,
        loaded: &[String],
    ) -> Vec<cas_ports::Tool> {
        let has_shell = shell.programs.iter().any(|program| policy.may_start(program));
        self.tools.definitions(loaded).filter(|tool| has_shell || tool.name != shell.tool).collect()
    }

    pub fn footprint(&self, services: &Services, call: &ToolCall) -> Footprint {
        self.tools.footprint(call, |path, access| match access {
            cas_ports::Access::Read => services.policy.resolve(&self.project.to_read(path)),
            _ => services.policy.resolve(&self.project.root.join(path)),
        })
    }

    /// Returns a path as the user reads it: relative to the project, if it lies inside.
    pub fn relative_path(&self, path: &Path) -> String {
        paths::relative(path, &self.project.root)
    }

    /// Returns the first `most` of the files that the turn has changed, with repositories last.
    pub fn changed_paths(&self, most: usize) -> Vec<String> {
        let mut changed = Vec::from_iter(self.totals.lock().changed.clone());
        changed.sort_by_key(|path| path.ends_with(".git"));
        changed.iter().take(most).map(|path| self.relative_path(path)).collect()
    }

    pub fn changed_files(&self) -> ChangedFiles {
        let names = self.changed_paths(MOST_NAMED_FILES);
        ChangedFiles { names, total: self.totals.lock().changed.len() }
    }
}
