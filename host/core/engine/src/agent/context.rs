//! The state that an agent's tool calls share: the project, tools, autonomy level and undo log.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use cas_agent::{
    read_tracker::ReadTracker,
    toolset::{MOST_TOOLS, Toolset},
};
use cas_api::{Author, Autonomy, ChangedFiles, Code, Error};
use cas_ports::{Footprint, Project, Services, ToolCall};
use cas_session::mode;
use parking_lot::Mutex;

use crate::{
    agent::{
        goal_permissions::{GoalPermissions, GoalTools},
        project::project,
        servers::server_tabs,
        undo_log::UndoLog,
    },
    turn::Turn,
};

const MOST_NAMED_FILES: usize = 10;

pub struct ToolContext {
    pub project: Arc<Project>,
    pub tools: Toolset,
    pub autonomy: Autonomy,
    /// The autonomy that the user had chosen for the session when the turn began.
    pub chosen_autonomy: Option<Autonomy>,
    pub undo: Arc<UndoLog>,
    pub reads: Arc<Mutex<ReadTracker>>,
    pub author: Author,
    /// The most bytes that one result may have.
    pub result_bytes: usize,
    pub totals: Mutex<TurnTotals>,
    /// The goal's permissions, if the agent works for a goal.
    pub goal: Option<Arc<GoalPermissions>>,
}

/// A tally of what the turn's calls have done so far.
#[derive(Default)]
pub struct TurnTotals {
    pub changed: BTreeSet<PathBuf>,
    /// The changed files that have been opened as tabs.
    pub opened: BTreeSet<PathBuf>,
    pub approved_secrets: BTreeSet<PathBuf>,
    /// Whether something needed an approval that nobody was there to give.
    pub unapproved: bool,
    /// The notices about sandbox restrictions that the user has already been shown.
    pub obstacles: BTreeSet<String>,
    /// The code of the last call that was refused.
    pub refusal: Option<Code>,
}

impl ToolContext {
    /// Determines the autonomy level, loads the tools, and connects to the session's MCP servers.
    pub async fn new(
        turn: &Turn,
        author: Author,
        goal: Option<Arc<GoalPermissions>>,
    ) -> Result<Self, Error> {
        let (Turn { services, session, prompt, .. }, project) = (turn, project(turn)?);
        let own = session.read_now(|_, own| Ok(own.clone()))?;
        let usual = mode::usual_autonomy(&own, services, prompt.history);
        let wanted = prompt.autonomy.or(goal.as_ref().map(|it| it.autonomy)).unwrap_or(usual);
        let mut context = Self {
            autonomy: services.policy.autonomy(wanted, prompt.autonomy.is_some())?,
            chosen_autonomy: own.autonomy,
            undo: UndoLog::new(session, turn.request, services, &project.root).into(),
            reads: turn.memory.reads.clone(),
            result_bytes: services.settings.output_bytes,
            tools: Toolset::default(),
            totals: Mutex::default(),
            project,
            author,
            goal,
        };
        context.load_tools(turn).await.map(|()| context)
    }

    pub async fn load_tools(&mut self, turn: &Turn) -> Result<(), Error> {
        let Turn { services, session, .. } = turn;
        let tabs =
            server_tabs(turn)?.into_iter().filter_map(|it| Some((it.name, it.server?))).collect();
        let connecting =
            async { Ok(session.servers.all(&*services.connector, tabs, &self.project).await) };
        let mut servers = Vec::new();
        for (name, connected) in turn.until_cancelled(connecting).await? {
            let report =
                |error| turn.notice(format!("The agent goes without the server {name}: {error}"));
            servers.extend(connected.map_err(report));
        }
        let goal = self.goal.clone().filter(|goal| goal.is_for_the_agent());
        let of_goal = goal.map(|it| Arc::new(GoalTools::new(it, &services.phrases.prompts)) as _);
        let plugins = Vec::from_iter(of_goal.into_iter().chain(services.toolboxes.clone()));
        let count;
        (self.tools, count) = Toolset::new(&plugins, &servers, |name| services.policy.offers(name));
        if count > MOST_TOOLS {
            let text =
                format!("There are {count} tools, and the model gets the first {MOST_TOOLS}.");
            turn.notice(text);
        }
        let none = Error::refused(Code::NoTools, "the agent has no tools");
        let hint = "`cas policy explain cas/tools` tells why.";
        if count == 0 { Err(none.hint(hint)) } else { Ok(()) }
    }

    /// Returns the tools that the model is offered. The shell's is left out if no shell may start.
    pub fn definitions(&self, Services { shell, policy, .. }: &Services) -> Vec<cas_ports::Tool> {
        let has_shell = shell.programs.iter().any(|program| policy.may_start(program));
        self.tools.definitions().filter(|tool| has_shell || tool.name != shell.tool).collect()
    }

    pub fn footprint(&self, services: &Services, call: &ToolCall) -> Footprint {
        self.tools.footprint(call, |path, access| match access {
            cas_ports::Access::Read => services.policy.resolve(&self.project.to_read(path)),
            _ => services.policy.resolve(&self.project.root.join(path)),
        })
    }

    /// Returns a path as the user reads it: relative to the project, if it lies inside.
    pub fn relative_path(&self, path: &Path) -> String {
        path.strip_prefix(&self.project.root).unwrap_or(path).display().to_string()
    }

    pub fn changed_files(&self) -> ChangedFiles {
        let mut changed = Vec::from_iter(self.totals.lock().changed.clone());
        changed.sort_by_key(|path| path.ends_with(".git"));
        let names =
            changed.iter().take(MOST_NAMED_FILES).map(|path| self.relative_path(path)).collect();
        ChangedFiles { names, total: changed.len() }
    }
}
