//! The tools that one agent is offered, and what each call of them touches.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use cas_api::plugin_label;
use cas_ports::{Access, ArgumentNames, Footprint, OfferedTool, Tool, ToolCall, Toolbox, fill};
use serde_json::{Map, Value};

use crate::{
    arguments::Parameters,
    names::{qualified, server_tool_names},
};

/// Several services accept no more tools than this.
pub const MOST_TOOLS: usize = 128;
/// Past this many bytes of definitions, the servers' tools are sent only when the model asks for them.
const SERVER_TOOL_BYTES: usize = 32 << 10;
/// The most tools that are always sent, once some are not.
const MOST_STANDING_TOOLS: usize = 96;
const TITLE_CHARS: usize = 160;

pub struct ToolEntry {
    pub toolbox: Arc<dyn Toolbox>,
    pub offered: OfferedTool,
    pub parameters: Parameters,
    is_a_server_s: bool,
    /// Whether its definition is sent only after the model has searched for it. It can always be called.
    is_deferred: bool,
    /// Whether the model gets only its first sentence and its required arguments, until it asks for more.
    is_brief: bool,
    /// Its place in the order of priority.
    rank: usize,
}

/// The tools by the names that the model knows. They are sorted, so the prompt's prefix stays the same.
#[derive(Default)]
pub struct Toolset(pub BTreeMap<String, ToolEntry>);

impl Toolset {
    /// Names the tools that are allowed. A server's tool gets its owner's name as a prefix, as does one
    /// whose name is taken. `is_found` says whether a plugin has discovered what its tool needs.
    pub fn new(
        plugins: &[Arc<dyn Toolbox>],
        servers: &[Arc<dyn Toolbox>],
        is_allowed: impl Fn(&str) -> bool,
        is_found: impl Fn(&str, &str) -> bool,
    ) -> Self {
        let mut all = Vec::<(String, _, _, _)>::new();
        for toolbox in plugins {
            let is_of_use =
                |it: &&OfferedTool| it.needs.iter().all(|kind| is_found(toolbox.name(), kind));
            for offered in toolbox.tools().iter().filter(is_of_use) {
                let own = &offered.tool.name;
                let is_taken = all.iter().any(|(name, ..)| name == own);
                let name = if is_taken { qualified(toolbox.name(), own) } else { own.clone() };
                all.push((name, toolbox, offered, false));
            }
        }
        for server in servers {
            all.extend(server_tool_names(&**server).map(|(name, it)| (name, server, it, true)));
        }
        all.retain(|(name, ..)| is_allowed(name));
        let mut tools = Self::default();
        all.into_iter().for_each(|(name, toolbox, offered, is_a_server_s)| {
            tools.insert(name, toolbox, offered, is_a_server_s)
        });
        tools
    }

    fn insert(
        &mut self,
        name: String,
        toolbox: &Arc<dyn Toolbox>,
        offered: &OfferedTool,
        is_a_server_s: bool,
    ) {
        let (parameters, rank) = (Parameters::new(&offered.tool.schema), self.0.len());
        let (toolbox, offered, is_deferred) = (toolbox.clone(), offered.clone(), false);
        self.0.entry(name).or_insert(ToolEntry {
            toolbox,
            offered,
            parameters,
            is_a_server_s,
            is_deferred,
            is_brief: false,
            rank,
        });
    }

    /// Adds the tools of one of the host's own toolboxes.
    pub fn add(&mut self, toolbox: Arc<dyn Toolbox>) {
        toolbox
            .tools()
            .iter()
            .for_each(|it| self.insert(it.tool.name.clone(), &toolbox, it, false));
    }

    /// If the definitions are too many or too long, defers the servers' tools and the last of the plugins'.
    pub fn defer_past_budget(&mut self) {
        let of_servers = self.0.values().filter(|it| it.is_a_server_s).map(|it| &it.offered.tool);
        let bytes: usize =
            of_servers.map(|it| it.name.len() + it.description.len() + it.schema.len()).sum();
        let is_over = bytes > SERVER_TOOL_BYTES || self.0.len() > MOST_TOOLS;
        self.0.values_mut().for_each(|it| {
            it.is_deferred = is_over && (it.is_a_server_s || it.rank >= MOST_STANDING_TOOLS)
        });
    }

    /// Leaves a small model less to choose from: it defers the `advanced` tools and shortens the `basic` ones.
    pub fn simplify(&mut self, basic: &[String], advanced: &[String]) {
        for (name, entry) in &mut self.0 {
            entry.is_deferred |= advanced.contains(name);
            entry.is_brief = basic.contains(name);
        }
    }

    /// Returns the name and the description of each tool that is deferred.
    pub fn deferred(&self) -> Vec<(String, String)> {
        let deferred = self.0.iter().filter(|(_, it)| it.is_deferred);
        deferred.map(|(name, it)| (name.clone(), it.offered.tool.description.clone())).collect()
    }

    /// Returns the tools as the model is told of them, with the deferred ones that it has `loaded`.
    pub fn definitions(&self, loaded: &[String]) -> impl Iterator<Item = Tool> {
        let defers = self.0.values().any(|it| it.is_deferred);
        let is_sent = move |(name, it): &(&String, &ToolEntry)| match defers {
            true => !it.is_deferred || loaded.contains(name),
            false => it.rank < MOST_TOOLS,
        };
        self.0.iter().filter(is_sent).map(|(name, entry)| {
            let ToolEntry { offered, parameters, .. } = entry;
            if entry.is_brief && loaded.is_empty() {
                let sentence = offered.tool.description.split_inclusive(". ").next();
                let description = sentence.unwrap_or_default().trim_end().into();
                let schema = parameters.only_required().to_string();
                return Tool { name: name.clone(), description, schema };
            }
            let words = [&offered.tool.description].into_iter().chain(&parameters.remark);
            let description = Vec::from_iter(words.map(String::as_str)).join("\n");
            Tool { name: name.clone(), description, schema: parameters.schema.to_string() }
        })
    }

    /// Returns what the call may touch, by its tool's manifest. `resolve` makes a real path.
    pub fn footprint(
        &self,
        call: &ToolCall,
        resolve: impl Fn(&str, Access) -> PathBuf,
    ) -> Footprint {
        let Some(ToolEntry { offered, .. }) = self.0.get(&call.name) else {
            return Footprint::Nothing;
        };
        let path = fields(call).remove(&offered.arguments.path).unwrap_or_default();
        let real = |access| resolve(path.as_str().unwrap_or_default(), access);
        match offered.access {
            Some(Access::Nothing) => Footprint::Nothing,
            Some(Access::Read) => Footprint::Read(real(Access::Read)),
            Some(Access::Write) => Footprint::Write(real(Access::Write)),
            None => Footprint::Anything,
        }
    }

    /// Returns the tool's name and its main arguments, on one line.
    pub fn title(&self, call: &ToolCall) -> String {
        let (fields, entry) = (fields(call), self.0.get(&call.name));
        let usual = ArgumentNames::default();
        let keys = entry.map_or(&usual, |it| &it.offered.arguments).title.iter();
        let main = Vec::from_iter(keys.filter_map(|key| fields.get(key)?.as_str())).join(" ");
        let own = entry.and_then(|it| {
            let words = displayed(it.offered.display.as_ref()?, &fields);
            Some(format!("({}) {words}", plugin_label(it.toolbox.name())))
        });
        let usual = if main.is_empty() && !fields.is_empty() { &call.arguments } else { &main };
        let shown = own.as_ref().unwrap_or(usual);
        let words = [&*call.name].into_iter().chain(shown.split_whitespace()).take(TITLE_CHARS);
        let title = Vec::from_iter(words).join(" ");
        let ellipsis = if title.chars().count() > TITLE_CHARS { "…" } else { "" };
        format!("{title:.TITLE_CHARS$}{ellipsis}")
    }

    /// Returns the command line in a call's arguments, if its tool takes one.
    pub fn command(&self, call: &ToolCall) -> Option<String> {
        let key = &self.0.get(&call.name)?.offered.arguments.command;
        // A file's whole text may be in the arguments, so parse them only if they can have the key.
        call.arguments.contains(key).then(|| Some(fields(call).get(key)?.as_str()?.to_owned()))?
    }
}

/// Fills a plugin's words for a call with the call's arguments.
fn displayed(template: &str, fields: &Map<String, Value>) -> String {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let texts = Vec::from_iter(fields.values().map(text));
    let values = fields.keys().map(String::as_str).zip(texts.iter().map(String::as_str));
    fill(template, &Vec::from_iter(values))
}

fn fields(call: &ToolCall) -> Map<String, Value> {
    serde_json::from_str(&call.arguments).unwrap_or_default()
}
