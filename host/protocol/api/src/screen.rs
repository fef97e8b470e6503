//! What plugins add to the screen. They describe it as data, and each front end draws it.
//!
//! No text here has a control character, apart from line ends and tabs in Markdown and in diffs. A
//! front end shows each part with its plugin's name, and never in the style of a question.

use serde::Serialize;

/// All status items and panes of a session.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Screen {
    pub status: Vec<StatusItem>,
    pub panes: Vec<PluginPane>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StatusItem {
    pub plugin: String,
    pub id: String,
    pub text: String,
    pub tone: StatusTone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum StatusTone {
    Plain,
    Muted,
    Good,
    Warning,
    Bad,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PluginPane {
    pub plugin: String,
    pub id: String,
    pub title: String,
    pub widgets: Vec<Widget>,
}

/// One part of a pane.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "widget", rename_all = "kebab-case")]
#[rustfmt::skip]
pub enum Widget {
    /// gRPC: Text
    Markdown { text: String },
    /// gRPC: ListWidget
    List { items: Vec<ListItem> },
    /// gRPC: TableWidget
    Table { columns: Vec<String>, rows: Vec<TableRow> },
    /// A unified diff.
    /// gRPC: Text
    Diff { text: String },
    /// `total` is zero if it is unknown.
    /// gRPC: ProgressWidget
    Progress { label: String, done: u64, total: u64 },
    /// gRPC: ButtonsWidget
    Buttons { buttons: Vec<Button> },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ListItem {
    pub text: String,
    pub mark: ListMark,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ListMark {
    Bullet,
    Todo,
    Active,
    Done,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TableRow {
    pub cells: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Button {
    pub label: String,
    /// The message to send when it is pressed. It is always one of the plugin's own commands.
    pub message: String,
}

/// What the plugins' manifests add to a front end.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Extensions {
    /// A front end keeps its own keys, and uses none of these while a question is open.
    pub keys: Vec<KeyBinding>,
    pub themes: Vec<Theme>,
    /// Whether a plugin completes what is typed after `@`.
    pub completes_mentions: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KeyBinding {
    pub plugin: String,
    /// `alt+a` to `alt+z`, or `f5` to `f12`.
    pub key: String,
    /// The message to send. It is always one of the plugin's own commands.
    pub message: String,
}

/// A set of colours, each as `0xRRGGBB`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Theme {
    pub plugin: String,
    pub name: String,
    pub background: u32,
    pub text: u32,
    pub muted: u32,
    pub accent: u32,
    pub red: u32,
    pub green: u32,
    pub yellow: u32,
    pub blue: u32,
    pub purple: u32,
    pub cyan: u32,
}

/// A plugin's suggestion for what the user is typing.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Completion {
    pub plugin: String,
    /// What takes the place of a command's arguments, or of `@` and the word after it.
    pub text: String,
    pub description: String,
}

/// Returns a plugin's name as the screen shows it. Only a bundled plugin goes without its publisher.
pub fn plugin_label(plugin: &str) -> &str {
    plugin.strip_prefix("cas/").unwrap_or(plugin)
}

/// Returns the message that runs a plugin's own command, whichever plugin has that name.
pub fn command_message(plugin: &str, command: &str) -> String {
    format!("/{plugin}:{command}")
}
