//! The hook role. `docs/reference/hooks.md` documents the events and the verdicts.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use crate::Handler;

/// The fields of a hook's answer. It is empty if the hook leaves things as they are.
pub type Verdict = serde_json::Map<String, serde_json::Value>;

/// One plugin's subscription to one event. Listing it loads nothing.
pub struct Hook {
    pub plugin: String,
    pub event: String,
    pub steers: bool,
    /// If not empty, the hook gets only the events of these tools.
    pub tools: Vec<String>,
    pub timeout: Duration,
    pub needs_screen: bool,
    /// If not empty, the hook is left out unless one of these exists.
    pub needs_files: Vec<String>,
    /// If set, the hook is left out of sessions outside this folder.
    pub directory: Option<PathBuf>,
    /// Whether the policy, a revocation or a missing grant keeps it from running. Calling it then
    /// fails with the reason.
    pub is_blocked: bool,
    /// Whether a policy requires its plugin. Nothing then goes on without its verdict.
    pub is_required: bool,
    /// The plugin, from its first call on.
    pub handler: OnceLock<Arc<dyn Handler>>,
}

pub struct HookCall<'c> {
    pub hook: &'c Hook,
    /// The event as a JSON object, which lacks only the plugin's settings.
    pub event: &'c str,
    /// The tokens that the hook may spend on the model without a right to it, since it does work
    /// that cas would otherwise pay for.
    pub free_tokens: u64,
}
