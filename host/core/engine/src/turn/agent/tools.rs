//! The tools on offer, under names that every provider takes.

use std::{collections::BTreeMap, sync::Arc};

use cas_api::{Code, Error};
use cas_ports::{OfferedTool, Project, Tool, Toolbox};
use sha2::{Digest, Sha256};

use super::arguments::Parameters;
use crate::turn::Turn;

const LONGEST_NAME: usize = 64;
/// Several services take no more.
const MOST_TOOLS: usize = 128;

#[derive(Default)]
pub struct Tools(BTreeMap<String, (Arc<dyn Toolbox>, OfferedTool, Parameters)>);

pub fn plain_name(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let name: String = name.chars().map(plain).take(LONGEST_NAME).collect();
    if name.is_empty() { "_".into() } else { name }
}

/// A name that had to be changed ends in a hash of what it was, so two never become one.
pub fn unique_plain_name(whole: &str) -> String {
    match plain_name(whole) {
        plain if plain == whole => plain,
        plain => format!("{plain:.55}_{}", hex::encode(&Sha256::digest(whole)[..4])),
    }
}

fn qualified(owner: &str, tool: &str) -> String {
    unique_plain_name(&format!("{}__{tool}", plain_name(owner)))
}

/// Each tool of a server, and its name for the model.
pub fn server_tool_names(server: &dyn Toolbox) -> impl Iterator<Item = (String, &OfferedTool)> {
    server.tools().iter().map(|offered| (qualified(server.name(), &offered.tool.name), offered))
}

impl Tools {
    pub fn get(&self, name: &str) -> Option<&(Arc<dyn Toolbox>, OfferedTool, Parameters)> {
        self.0.get(name)
    }

    pub fn listing(&self) -> String {
        let line = |(name, (toolbox, it, _)): (&String, &(Arc<dyn Toolbox>, OfferedTool, _))| {
            format!(
                "{name} ({}): {}\n",
                toolbox.name(),
                it.tool.description.lines().next().unwrap_or_default()
            )
        };
        self.0.iter().map(line).collect()
    }
}

impl Turn {
    /// What the model is offered, in order of the names, which keeps the prompt's prefix the same.
    pub(super) fn definitions(&self, tools: &Tools) -> Vec<Tool> {
        let shell = &self.parts.shell;
        let has_shell = shell.programs.iter().any(|program| self.parts.policy.may_start(program));
        let offered = tools.0.iter().filter(|(name, _)| has_shell || **name != shell.tool);
        let define = |(name, (_, it, parameters)): (&String, &(_, OfferedTool, Parameters))| {
            let words = [&it.tool.description].into_iter().chain(&parameters.remark);
            let description = Vec::from_iter(words.map(String::as_str)).join("\n");
            Tool { name: name.clone(), description, schema: parameters.schema.to_string() }
        };
        offered.map(define).collect()
    }

    /// Of two plugins' tools with one name, the later gets its plugin's name too.
    pub(super) async fn tools(&mut self, project: &Project) -> Result<Tools, Error> {
        let (parts, tabs) = (self.parts.clone(), self.server_tabs()?);
        let tabs = tabs.into_iter().filter_map(|it| Some((it.name, it.server?))).collect();
        let connecting =
            async { Ok(self.session.servers.all(&*parts.connector, tabs, project).await) };
        let (mut all, mut tools) = (Vec::<(String, _, _)>::new(), Tools::default());
        let mandate = self.mandate.clone().filter(|mandate| mandate.is_for_the_agent());
        let of_goal =
            mandate.map(|it| Arc::new(super::mandate::Tools::new(it, &parts.phrases.prompts)) as _);
        for toolbox in of_goal.iter().chain(&parts.toolboxes) {
            for offered in toolbox.tools() {
                let own = &offered.tool.name;
                let is_taken = all.iter().any(|(name, ..)| name == own);
                let name = if is_taken { qualified(toolbox.name(), own) } else { own.clone() };
                all.push((name, toolbox.clone(), offered.clone()));
            }
        }
        for (name, connected) in self.until_cancelled(connecting).await? {
            match connected {
                Ok(server) => all.extend(
                    server_tool_names(&*server)
                        .map(|(name, it)| (name, server.clone(), it.clone())),
                ),
                Err(error) => {
                    self.notice(format!("The agent goes without the server {name}: {error}"))
                }
            }
        }
        all.retain(|(name, ..)| parts.policy.offers(name));
        if all.len() > MOST_TOOLS {
            self.notice(format!(
                "There are {} tools, and the model gets the first {MOST_TOOLS}.",
                all.len()
            ));
        }
        for (name, toolbox, offered) in all.into_iter().take(MOST_TOOLS) {
            let parameters = Parameters::new(&offered.tool.schema);
            tools.0.entry(name).or_insert((toolbox, offered, parameters));
        }
        let none = || {
            Error::refused(Code::NoTools, "the agent has no tools")
                .hint("`cas policy explain cas/tools` tells why.")
        };
        (!tools.0.is_empty()).then_some(tools).ok_or_else(none)
    }
}
