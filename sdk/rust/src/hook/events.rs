//! Each event's own fields, for [`Event::fields`](super::Event::fields).

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// `session-start` and `session-end`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Session {
    pub resumed: bool,
}

/// `message`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Message {
    pub text: String,
}

/// `agent-start`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct AgentStart {
    pub task: String,
    /// The system prompt as the earlier hooks have left it.
    pub system: String,
    /// The project's absolute path.
    pub project: String,
    pub os: String,
    pub autonomy: String,
    pub attended: bool,
    /// Whether the model gets the few tools of a small one.
    pub small_model: bool,
    /// The titles of the tabs without a file that the task names.
    pub tabs: Vec<String>,
    /// The names of the agent's tools.
    pub tools: Vec<String>,
}

/// `request`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Request {
    /// `agent`, `chat`, `tab` or `plugin`.
    pub purpose: String,
    pub model: String,
    pub system: String,
    pub messages: Vec<Turn>,
    pub tools: Vec<String>,
}

/// One message of a request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    /// `user` or `assistant`. The results of tools are the user's.
    pub role: String,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Part {
    Text {
        text: String,
    },
    ToolCall {
        id: String,
        tool: String,
        arguments: Value,
    },
    ToolResult {
        id: String,
        tool: String,
        result: String,
        is_error: bool,
    },
    /// An image or reasoning, which can only be kept or left out.
    #[serde(untagged)]
    Other(Value),
}

/// Token counts.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    /// The model's context window. Only a reply has it.
    pub window: Option<u32>,
    /// The cost in dollars, if the price is known.
    pub usd: Option<f64>,
    /// What the session has cost so far. Only a reply has it.
    pub session_usd: Option<f64>,
}

/// `reply`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    pub purpose: String,
    pub model: String,
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub usage: Option<Usage>,
}

/// `tool-call`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    pub tool: String,
    pub arguments: Value,
}

/// `tool-result`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    pub tool: String,
    pub arguments: Value,
    pub result: String,
    pub is_error: bool,
    pub data: Option<Value>,
    /// The project's absolute path.
    pub project: String,
    /// The file or folder that the tool declares that it works on.
    pub path: Option<String>,
    /// The files that the call has changed, relative to the project.
    pub changed: Vec<String>,
}

/// `approval`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Approval {
    /// `command`, `write-file`, `write-tabs`, `read-secret`, `tool`, `host`, `remote`, `ports` or
    /// `question`.
    pub kind: String,
    pub tool: Option<String>,
    pub plugin: Option<String>,
    /// The question.
    pub text: String,
    /// The exact command, arguments or diff.
    pub shown: Option<String>,
    pub attended: bool,
}

/// `compact`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Compact {
    /// The summary of what came before the transcript. It may be empty.
    pub earlier: String,
    pub transcript: String,
    /// The most bytes of the transcript that should go into one request.
    pub room: usize,
    /// Whether the user has asked for it with `/compact`.
    #[serde(default)]
    pub manual: bool,
    /// What the user has typed after `/compact`.
    #[serde(default)]
    pub instructions: String,
    /// What the earlier hooks want of the summary.
    pub context: Option<String>,
}

/// `turn-end`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct TurnEnd {
    /// `done`, `failed` or `cancelled`.
    pub outcome: String,
    pub text: String,
    pub error: Option<String>,
    pub usage: Usage,
    pub changed: Vec<String>,
    /// Whether the agent has worked in the turn.
    pub agent: bool,
    pub millis: u64,
    /// How often hooks have had the agent go on so far. Only a steering hook gets it.
    pub continuations: Option<u32>,
}

/// `import`. The event's directory holds what is imported.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Import {
    /// The name of the folder or the repository.
    pub name: String,
    /// The plugin that the user has picked from a marketplace.
    pub pick: Option<String>,
    /// The `entry` of an earlier verdict that has led here.
    pub entry: Option<Value>,
    /// Whether the user wants only the list of the plugins that it has.
    #[serde(default)]
    pub listing: bool,
    /// Whether the user wants only the MCP servers that other tools are set up with. `pick` is then a file.
    #[serde(default)]
    pub servers: bool,
    /// Whether the directory is the user's own folder, and not a fetched copy.
    #[serde(default)]
    pub in_place: bool,
}

/// `export`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Export {
    pub title: String,
    /// `document`, `list` or `code`.
    pub kind: String,
    pub language: Option<String>,
    /// `md` or `html`.
    pub format: String,
    pub text: String,
}

/// `tab-change`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct TabChange {
    pub tab: String,
    pub title: String,
    pub kind: String,
    pub version: u64,
    pub author: String,
}

/// `run-end`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct RunEnd {
    pub tab: String,
    pub title: String,
    pub language: String,
    pub status: Option<i32>,
    pub millis: u64,
}

/// `job-end`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct JobEnd {
    /// `job N` for a background job, or else the program of this plugin's process.
    pub name: String,
    pub status: Option<i32>,
}

/// `subagent-start`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct SubagentStart {
    /// The name that a handed-over task gives it, or else the plugin whose own subagent it is.
    pub name: String,
    pub prompt: String,
}

/// `subagent-end`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct SubagentEnd {
    /// The name that a handed-over task gives it, or else the plugin whose own subagent it is.
    pub name: String,
    pub outcome: String,
    pub text: String,
    pub error: Option<String>,
    pub usage: Usage,
}

/// `goal-change`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct GoalChange {
    pub goal: u64,
    pub objective: String,
    pub status: String,
    pub why: String,
}

/// `model-change`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct ModelChange {
    pub model: String,
    /// The kind of tab that the model is for, unless it is the default.
    pub kind: Option<String>,
    /// The session's provider, if `/provider` or `/effort` has caused the event.
    pub provider: Option<String>,
}

/// `timer`.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Timer {
    pub name: String,
}
