//! Slash commands, as a menu lists them.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CommandInfo {
    /// What follows the slash.
    pub name: String,
    pub arguments: String,
    pub summary: String,
    /// Whether `Complete` has suggestions for its arguments.
    pub completes: bool,
}

/// A skill, a command or an agent that a plugin has found.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SkillInfo {
    /// `skill`, `command` or `agent`, unless another plugin has further kinds.
    pub kind: String,
    pub name: String,
    pub description: String,
    /// Where it comes from, such as a file's path.
    pub source: String,
}

/// The name, arguments and summary of each command that a front end answers itself. No plugin can
/// have these names.
pub const FRONT_END_COMMANDS: &[[&str; 3]] = &[
    ["diff", "", "review the tab's last change"],
    ["history", "", "see the tab's versions, and restore one"],
    ["copy", "[reply]", "copy the tab, or the last reply"],
    ["attach", "FILE", "send an image or a text file with the next message"],
    ["sessions", "", "open, rename or delete a session"],
    ["new", "", "start a new session"],
    ["theme", "[NAME]", "choose the colours"],
    ["vim", "", "turn the editor's Vim keys on or off"],
    ["quit", "", "leave"],
];
