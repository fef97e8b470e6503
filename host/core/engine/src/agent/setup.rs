//! Prepares a turn's work in the project: its autonomy, its undo log and its tools.

use std::sync::Arc;

use cas_agent::toolset::{MOST_TOOLS, Toolset};
use cas_api::{Author, Code, Error};
use cas_ports::{TaskTerms, Toolbox};
use cas_session::mode;
use wildmatch::WildMatch;

use crate::{
    agent::{
        context::ToolContext, goal_permissions::GoalTools, project::project,
        servers::opened_servers, small_model, tool_search::ToolSearch, undo_log::UndoLog,
    },
    hooks::discover::discovered,
    turn::Turn,
};

fn keeps(terms: &TaskTerms, tool: &str) -> bool {
    let names_it =
        |patterns: &Vec<String>| patterns.iter().any(|it| WildMatch::new(it).matches(tool));
    terms.tools.as_ref().is_none_or(names_it) && !names_it(&terms.without)
}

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
        let allowed = services.policy.autonomy(wanted, prompt.autonomy.is_some())?;
        let most = (services.project_settings)(session.directory())?.and_then(|it| it.autonomy);
        let most = most.filter(|most| *most < allowed);
        if let Some(level) = most.filter(|_| !turn.is_unprompted) {
            turn.notice(format!("This project's .cas/config.toml limits the autonomy to {level}."));
        }
        let (tools, offered, totals, plugin, turns_to_write) = Default::default();
        let context = Self {
            autonomy: most.unwrap_or(allowed),
            chosen_autonomy: own.autonomy,
            undo: UndoLog::new(session, turn.request, services, &project.root).into(),
            reads: turn.memory.reads.clone(),
            result_bytes: services.settings.output_bytes,
            author: Author::User,
            typed_command: None,
            has_small_model: false,
            goal: goal.clone(),
            project,
            tools,
            offered,
            totals,
            plugin,
            turns_to_write,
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
        let is_wanted = |name: &str| {
            turn.terms.iter().all(|it| keeps(it, name)) && services.policy.offers(name)
        };
        let needs_search = plugins.iter().flat_map(|it| it.tools()).any(|it| it.needs.is_some());
        let found = if needs_search { Some(&discovered(turn).await.kinds) } else { None };
        let is_found = |plugin: &str, kind: &str| match kind {
            "user" => turn.prompt.attended,
            _ => found.is_some_and(|all| all.contains(&(plugin.into(), kind.into()))),
        };
        // No right of a plugin's covers an MCP server, and a goal is steered by its own agent alone.
        let servers = match turn.subagent.as_ref().is_some_and(|it| it.rights.is_some()) {
            true => Vec::new(),
            false => self.servers(turn).await?,
        };
        let goal =
            self.goal.clone().filter(|goal| goal.is_for_the_agent() && turn.subagent.is_none());
        let of_goal = goal.map(|it| Arc::new(GoalTools::new(it, &services.phrases.prompts)) as _);
        let plugins = Vec::from_iter(of_goal.into_iter().chain(plugins));
        let mut tools = Toolset::new(&plugins, &servers, is_wanted, is_found);
        let (count, can_search) = (tools.0.len(), services.policy.offers(ToolSearch::NAME));
        if can_search {
            tools.defer_past_budget();
        }
        self.has_small_model = self.has_small_model
            && can_search
            && small_model::simplify(&mut tools, services, is_wanted);
        if let deferred @ [_, ..] = &tools.deferred()[..] {
            // A small model would take the usual words for a search of the project.
            let prompts = &services.phrases.prompts;
            let about = if self.has_small_model { &prompts.load_tool } else { &prompts.find_tools };
            tools.add(Arc::new(ToolSearch::new(
                deferred,
                about,
                turn.memory.clone(),
                services.phrases.clone(),
            )));
        }
        self.tools = tools.into();
        if count > MOST_TOOLS && !can_search {
            let text =
                format!("There are {count} tools, and the model gets the first {MOST_TOOLS}.");
            turn.notice(text);
        }
        let none = Error::refused(Code::NoTools, "the agent has no tools");
        let hint = "`cas policy explain cas/tools` tells why.";
        if count == 0 && turn.terms.is_empty() { Err(none.hint(hint)) } else { Ok(()) }
    }

    async fn servers(&self, turn: &Turn) -> Result<Vec<Arc<dyn Toolbox>>, Error> {
        let Turn { services, session, .. } = turn;
        let tabs = opened_servers(turn)?;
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
