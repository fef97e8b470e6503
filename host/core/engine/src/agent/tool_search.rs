//! The tool with which the model loads the definitions of other tools, when there are too many to send.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use cas_api::Error;
use cas_ports::{
    Access, HostLink, OfferedTool, Phrases, Reach, Tool, ToolOutput, ToolUse, Toolbox, fill,
};
use serde_json::{Value, json};

use crate::memory::Memory;

const MOST_FOUND: usize = 8;
/// With the tools that are always sent, this stays within what every service accepts.
const MOST_LOADED: usize = 30;
const NAMES_BYTES: usize = 3000;
const SUMMARY_CHARS: usize = 120;

pub struct ToolSearch {
    offered: [OfferedTool; 1],
    /// The name and the description of each tool that is not sent by default.
    deferred: Vec<(String, String)>,
    memory: Arc<Memory>,
    phrases: Arc<Phrases>,
}

impl ToolSearch {
    pub const NAME: &str = "find_tools";

    /// `about` is its description, with a place for the names.
    pub fn new(
        deferred: &[(String, String)],
        about: &str,
        memory: Arc<Memory>,
        phrases: Arc<Phrases>,
    ) -> Self {
        let mut names = Vec::from_iter(deferred.iter().map(|it| &*it.0)).join(", ");
        if names.len() > NAMES_BYTES {
            let mut counts = BTreeMap::<&str, usize>::new();
            deferred.iter().for_each(|it| {
                *counts.entry(it.0.split("__").next().unwrap_or_default()).or_default() += 1
            });
            names =
                Vec::from_iter(counts.iter().map(|(owner, count)| format!("{owner} ({count})")))
                    .join(", ");
        }
        let description = fill(about, &[("names", &format!("{names:.NAMES_BYTES$}"))]);
        let schema = json!({ "type": "object", "properties": { "query": { "type": "string" } }, "required": ["query"] });
        let tool = Tool { name: Self::NAME.into(), description, schema: schema.to_string() };
        let own = OfferedTool {
            tool,
            access: Some(Access::Nothing),
            arguments: Default::default(),
            display: None,
            needs: None,
        };
        Self { offered: [own], deferred: deferred.into(), memory, phrases }
    }

    /// Returns the tools that the query names, or else those that have most of its rare words.
    fn best(&self, query: &str) -> Vec<&(String, String)> {
        let is_named = |it: &&(String, String)| query.split([' ', ',']).any(|word| word == it.0);
        let named = Vec::from_iter(self.deferred.iter().filter(is_named).take(MOST_LOADED));
        if !named.is_empty() {
            return named;
        }
        let mut scored = Vec::from_iter(
            self.deferred
                .iter()
                .map(|it| (0, format!("{0} {0} {1}", it.0, it.1).to_lowercase(), it)),
        );
        for word in query
            .to_lowercase()
            .split(|c: char| !c.is_alphanumeric())
            .filter(|it| !it.is_empty())
            .take(50)
        {
            let holders = scored.iter().filter(|it| it.1.contains(word)).count().max(1);
            scored
                .iter_mut()
                .for_each(|it| it.0 += it.1.matches(word).take(3).count() * 100_000 / holders);
        }
        scored.sort_by_key(|it| Reverse(it.0));
        scored.into_iter().filter(|it| it.0 > 0).take(MOST_FOUND).map(|it| it.2).collect()
    }
}

#[async_trait]
impl Toolbox for ToolSearch {
    fn name(&self) -> &str {
        "cas"
    }

    fn tools(&self) -> &[OfferedTool] {
        &self.offered
    }

    fn reach(&self) -> Reach {
        Reach::Nowhere
    }

    async fn call(&self, call: ToolUse, _: HostLink) -> Result<ToolOutput, Error> {
        let arguments: Value = call.arguments.parse().unwrap_or_default();
        let (found, prompts) =
            (self.best(arguments["query"].as_str().unwrap_or_default()), &self.phrases.prompts);
        let loaded = &mut *self.memory.loaded_tools.lock();
        loaded.retain(|name| found.iter().all(|it| it.0 != *name));
        loaded.extend(found.iter().map(|it| it.0.clone()));
        loaded.drain(..loaded.len().saturating_sub(MOST_LOADED));
        let line = |(name, about): &&(String, String)| {
            format!("\n- {name}: {:.SUMMARY_CHARS$}", about.lines().next().unwrap_or_default())
        };
        let lead = if found.is_empty() { &prompts.no_tool_found } else { &prompts.tools_loaded };
        Ok(format!("{lead}{}", String::from_iter(found.iter().map(line))).into())
    }
}
