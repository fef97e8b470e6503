//! `[[hooks]]`: the events that a plugin watches or steers.

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::{HOOK_EVENTS, HookEvent, Right};

const LONGEST_TIMEOUT: u32 = 600;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct HookEntry {
    pub event: String,
    /// If not empty, the hook gets only the events of these tools.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: Vec<String>,
    /// Whether the hook's verdict counts. Otherwise it only watches, and nothing waits for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steer: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub order: HookOrder,
    /// The seconds for which the hook may be silent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<u32>,
    /// Whether the hook is left out while no screen shows the session, as in `cas -p`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_screen: bool,
    /// If not empty, the hook is left out unless one of these files or folders exists.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_files: Vec<String>,
}

/// A steering hook's place among the others on its event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HookOrder {
    First,
    #[default]
    Normal,
    Last,
}

impl HookEntry {
    pub fn right(&self) -> Right {
        if self.steer { Right::Steer(self.event.clone()) } else { Right::Watch(self.event.clone()) }
    }
}

pub fn check_hooks(hooks: &[HookEntry]) -> Result<(), String> {
    for (at, hook @ HookEntry { event: name, tools, steer, timeout, .. }) in
        hooks.iter().enumerate()
    {
        let Some(event) = HookEvent::named(name) else {
            let known = Vec::from_iter(HOOK_EVENTS.iter().map(|it| it.name)).join(", ");
            return Err(format!("there is no event {name:?}; there are {known}"));
        };
        if *steer && event.steers.is_none() {
            return Err(format!("`{name}` can only be watched, and not steered"));
        } else if !tools.is_empty()
            && !matches!(event.name, "tool-call" | "tool-result" | "approval")
        {
            return Err(format!(
                "`{name}` is not about a tool, so it cannot be filtered by `tools`"
            ));
        } else if timeout.is_some_and(|seconds| !(1..=LONGEST_TIMEOUT).contains(&seconds)) {
            return Err(format!("a hook's `timeout` is 1 to {LONGEST_TIMEOUT} seconds"));
        } else if hooks[..at].iter().any(|earlier| earlier.right() == hook.right()) {
            return Err(format!("it has two hooks for {}; list all `tools` in one", hook.right()));
        }
    }
    Ok(())
}
