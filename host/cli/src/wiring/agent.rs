//! Builds the agent's services: its tools, shell, MCP servers and policy checks.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use cas_api::{Autonomy, Error};
use cas_mcp::Mcp;
use cas_policy::{Effect, Permissions, PolicyStore, Rule, audit::Event, disk::resolve};
use cas_ports::{AgentPolicy, AgentSettings, Price, Shell, SpendingCaps};
use cas_registry::{PluginSet, ServerLogin};
use cas_text::commands::Harmless;

use super::Setup;

const USUAL_COMMAND_TIME: Duration = Duration::from_secs(120);

impl Setup {
    pub fn host_permissions(&self) -> Permissions {
        self.registry.host_permissions()
    }

    pub fn agent_policy(&self) -> CheckedAgentPolicy {
        CheckedAgentPolicy(self.host_permissions(), self.registry.guard().clone())
    }

    pub(super) fn settings(&self) -> AgentSettings {
        let own = &self.config.agent;
        AgentSettings {
            autonomy: own.autonomy,
            allow: own.allow.clone(),
            harmless: Harmless {
                prefixes: self.shell.harmless.clone(),
                risky_options: self.shell.risky_options.clone(),
            },
            undo_bytes: u64::from(own.undo_mib.get()) << 20,
            build_folders: self.shell.build_folders.clone(),
            ignored_build_folders: self.shell.ignored_build_folders.clone(),
            output_bytes: own.output_bytes,
            compact_tokens: own.compact_tokens,
            max_rounds: self.flags.max_turns.unwrap_or(own.max_rounds),
            small_model: own.small_model,
            spending: SpendingCaps {
                turn_usd: self.flags.max_usd.or(self.config.spending.turn_usd),
                ..self.config.spending
            },
            output_schema: self.flags.output_schema.clone(),
        }
    }

    pub(super) fn shell(&self, plugin_set: &PluginSet) -> Shell {
        let (mut defaults, own) = (self.shell.clone(), &self.config.agent);
        let [programs, args] =
            defaults.programs.remove(std::env::consts::FAMILY).unwrap_or_default();
        let mut variables = defaults.variables;
        if !own.variables.is_empty() {
            let secrets = plugin_set.secret_names();
            variables.extend(own.variables.iter().filter(|name| !secrets.contains(*name)).cloned());
        }
        Shell {
            programs,
            args,
            env: defaults.env,
            variables,
            toolchains: defaults.toolchains,
            installs: defaults.installs,
            locations: defaults.locations,
            unsearched: defaults.unsearched,
            caches: defaults.caches,
            hosts: own.hosts.iter().map(|it| it.0.clone()).collect(),
            host_groups: defaults.host_groups,
            tool: defaults.tool,
            read_tool: defaults.read_tool,
            read_plainly: defaults.read_plainly,
            write_tool: defaults.write_tool,
            write_content: defaults.write_content,
            simple_edit_tools: defaults.simple_edit_tools,
            basic_tools: defaults.basic_tools,
            advanced_tools: defaults.advanced_tools,
            read: own.read.clone(),
            write: own.write.clone(),
            usual_time: USUAL_COMMAND_TIME,
            longest_time: Duration::from_secs(own.command_seconds.into()),
        }
    }

    pub(super) fn connector(&self, plugin_set: &Arc<PluginSet>) -> Result<Mcp, Error> {
        let (registry, for_logins, plugins) =
            (self.registry.clone(), self.registry.clone(), plugin_set.clone());
        let owners = plugin_set.clone();
        let inherits = self.config.mcp.values().any(|it| !it.variables.is_empty());
        let secret_names = if inherits { plugin_set.secret_names() } else { Default::default() };
        Ok(Mcp {
            configured: self.config.mcp.clone(),
            of_plugins: Arc::new(move |root| plugins.servers(root)),
            check_owner: Arc::new(move |server| owners.check_owner(server)),
            runtime: self.registry.runtime().clone(),
            permissions: Arc::new(self.host_permissions()),
            sandbox: Arc::new(self.sandbox()?),
            logins: Arc::new(move |url, refused| {
                ServerLogin::new(&for_logins, url).access_token(refused)
            }),
            secrets: Arc::new(move |name| registry.secrets().get(name)),
            secret_names: secret_names.into_iter().collect(),
            call_timeout: self.config.timeout()?,
        })
    }
}

pub struct CheckedAgentPolicy(Permissions, Arc<PolicyStore>);

impl AgentPolicy for CheckedAgentPolicy {
    fn autonomy(&self, wanted: Autonomy, is_asked_for: bool) -> Result<Autonomy, Error> {
        let current = self.0.current()?;
        is_asked_for.then(|| current.check(&Effect::Autonomy(wanted))).transpose()?;
        let is_allowed =
            |level: &Autonomy| *level <= wanted && current.allows(&Effect::Autonomy(*level));
        Ok(Autonomy::ALL.into_iter().rfind(is_allowed).unwrap_or(Autonomy::Suggest))
    }

    fn offers(&self, tool: &str) -> bool {
        self.0.current().is_ok_and(|current| current.allows(&Effect::Tool(tool)))
    }

    fn may_start(&self, program: &str) -> bool {
        self.0.current().is_ok_and(|current| current.allows(&Effect::Start(program)))
    }

    fn admit(&self, tool: &str, of: &str) -> Result<(), Error> {
        self.0.current()?.pass(&Effect::Tool(tool), Event::Tool { tool, of })
    }

    fn log_approval(&self, tool: &str, domain: &str, answer: &str) -> Result<(), Error> {
        self.0.current()?.record(Event::Approval { tool, domain, answer })
    }

    fn log_hook_denial(&self, tool: &str, plugin: &str) {
        let rule = Rule::new("a hook", plugin);
        drop(self.0.current().map(|current| current.deny_effect(&Effect::Tool(tool), rule)));
    }

    fn price(&self, model: &str, known: Option<Price>) -> Option<Price> {
        let Ok(policy) = self.1.last_policy() else { return known };
        policy.price(model).or(known).or_else(|| policy.trial()?.price(model))
    }

    fn check_spending(
        &self,
        model: &str,
        turn_usd: f64,
        session_usd: &dyn Fn() -> Result<f64, Error>,
    ) -> Result<(), Error> {
        self.1.check_spending(model, turn_usd, session_usd)
    }

    fn describe_spending(&self) -> Result<Vec<String>, Error> {
        self.1.describe_spending()
    }

    fn count_spending(&self, usd: f64) -> Result<(), Error> {
        self.1.count_spending(usd).map(drop)
    }

    fn admit_share(&self, tab: &str, expires: u64) -> Result<(), Error> {
        self.0.current()?.pass(&Effect::Share, Event::Share { tab, expires })
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        resolve(path)
    }
}
