//! Prepares a turn's work in the project: its autonomy, its undo log and its tools.

use std::sync::Arc;

use cas_agent::toolset::{MOST_TOOLS, Toolset};
use cas_api::{Author, Code, Error};
use cas_ports::Toolbox;
use cas_session::mode;

use crate::{
    agent::{
        context::ToolContext, goal_permissions::GoalTools, project::project, servers::server_tabs,
        undo_log::UndoLog,
    },
    turn::Turn,
};

impl ToolContext {
    /// Returns the turn's context with no tools. The first call determines the autonomy level.
    pub fn shared(turn: &Turn) -> Result<Self, Error> {
        if let Some(shared) = turn.project_work.lock().clone() {
            return Ok(shared);
        }
        let (Turn { services, session, prompt, goal, .. }, project) = (turn, project(turn)?);
        let own = session.read_now(|_, own| Ok(own.clone()))?;
        let usual = mode::usual_autonomy(&own, services, prompt.history);
        let wanted = prompt.autonomy.or(goal.as_ref().map(|it| it.autonomy)).unwrap_or(usual);
        let (tools, offered, totals, plugin) = Default::default();
        let context = Self {
            autonomy: services.policy.autonomy(wanted, prompt.autonomy.is_some())?,
            chosen_autonomy: own.autonomy,
            undo: UndoLog::new(session, turn.request, services, &project.root).into(),
            reads: turn.memory.reads.clone(),
            result_bytes: services.settings.output_bytes,
            author: Author::User,
            goal: goal.clone(),
            project,
            tools,
            offered,
            totals,
            plugin,
        };
        Ok(turn.project_work.lock().get_or_insert(context).clone())
    }

    /// Returns the turn's context with its tools, and connects to the session's MCP servers.
    pub async fn with_tools(turn: &Turn, author: Author) -> Result<Self, Error> {
        let mut context = Self { author, ..Self::shared(turn)? };
        context.load_tools(turn).await.map(|()| context)
    }

    pub async fn load_tools(&mut self, turn: &Turn) -> Result<(), Error> {
        let (services, plugins) = (&turn.services, turn.services.catalog.toolboxes().await?);
        // No right of a plugin's covers an MCP server or a goal, so a subagent gets neither's tools.
        if let Some(subagent) = &turn.subagent {
            let is_wanted = |name: &str| {
                subagent.tools.iter().any(|it| it == name) && services.policy.offers(name)
            };
            self.tools = Toolset::new(&plugins, &[], is_wanted).0.into();
            return Ok(());
        }
        let goal = self.goal.clone().filter(|goal| goal.is_for_the_agent());
        let of_goal = goal.map(|it| Arc::new(GoalTools::new(it, &services.phrases.prompts)) as _);
        let (plugins, servers) =
            (Vec::from_iter(of_goal.into_iter().chain(plugins)), self.servers(turn).await?);
        let (tools, count) = Toolset::new(&plugins, &servers, |name| services.policy.offers(name));
        self.tools = tools.into();
        if count > MOST_TOOLS {
            let text =
                format!("There are {count} tools, and the model gets the first {MOST_TOOLS}.");
            turn.notice(text);
        }
        let none = Error::refused(Code::NoTools, "the agent has no tools");
        let hint = "`cas policy explain cas/tools` tells why.";
        if count == 0 { Err(none.hint(hint)) } else { Ok(()) }
    }

    async fn servers(&self, turn: &Turn) -> Result<Vec<Arc<dyn Toolbox>>, Error> {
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
        Ok(servers)
    }
}
