//! Finds the hooks that get an event, and calls one.

use std::{sync::Arc, time::Instant};

use cas_api::{Error, plugin_label};
use cas_os::paths::with_slashes;
use cas_ports::{Hook, HookCall, Services, Verdict};
use cas_text::excerpt;
use serde_json::Value;

use crate::{
    hooks::event::{About, Event},
    turn::Turn,
};

const NOTICE_BYTES: usize = 2000;
const MOST_NOTICE_LINES: usize = 10;

tokio::task_local! {
    /// The hooks whose work has led to what is happening now. None of them gets an event of it, so
    /// every chain of hooks ends.
    static CAUSES: Vec<Arc<Hook>>;
}

pub fn causes() -> Vec<Arc<Hook>> {
    CAUSES.try_with(Clone::clone).unwrap_or_default()
}

pub fn is_a_cause(hook: &Arc<Hook>) -> bool {
    CAUSES.try_with(|all| all.iter().any(|it| Arc::ptr_eq(it, hook))).unwrap_or(false)
}

/// Returns the steering or the watching hooks that get this event, in order. It loads no plugin.
pub async fn subscribers(
    turn: &Turn,
    event: Event,
    about: About<'_>,
    steers: bool,
) -> Vec<Arc<Hook>> {
    let (Services { catalog, policy, .. }, directory) = (&*turn.services, turn.session.directory());
    // A guard is spared only its own calls. Otherwise another plugin could act on an event that the
    // guard has caused, and so get past it.
    let is_spared = |hook: &Arc<Hook>| match steers && event == Event::ToolCall {
        true => causes().last().is_some_and(|last| Arc::ptr_eq(last, hook)),
        false => is_a_cause(hook),
    };
    let is_for = |hook: &&Arc<Hook>| {
        hook.steers == steers
            && hook.event == event.name()
            && match about {
                About::Session => hook.tools.is_empty(),
                About::Check(_) if !hook.is_required => false,
                About::Tool(tool) | About::Check(tool) => {
                    hook.tools.is_empty() || hook.tools.iter().any(|it| it == tool)
                }
                About::Plugin(plugin) => hook.plugin == plugin,
            }
            && (!hook.needs_screen || turn.session.is_watched())
            && !is_spared(hook)
            && hook.directory.iter().all(|own| policy.resolve(directory).starts_with(own))
            && (hook.needs_files.is_empty() || catalog.finds_any(&hook.needs_files, directory))
    };
    catalog.hooks().await.iter().filter(is_for).cloned().collect()
}

/// Returns an event's own fields together with those that every event has.
pub fn with_common_fields(turn: &Turn, event: Event, own: Value) -> Verdict {
    let mut fields = Verdict::from_iter([
        ("event".into(), event.name().into()),
        ("session".into(), turn.session.id().0.clone().into()),
        ("directory".into(), with_slashes(turn.session.directory()).into()),
    ]);
    fields.extend(turn.subagent.iter().map(|it| ("subagent".into(), it.plugin.clone().into())));
    if let Value::Object(own) = own {
        fields.extend(own);
    }
    fields
}

/// Calls a hook with an event's JSON, shows its notice, and returns the rest of its verdict. A hook
/// that may not run has no verdict, and the user is told so once.
pub async fn call(
    turn: &Turn,
    hook: &Arc<Hook>,
    (event, free_tokens): (&str, u64),
    mut causes: Vec<Arc<Hook>>,
) -> Result<Verdict, Error> {
    let (Hook { plugin, event: name, .. }, start) = (&**hook, Instant::now());
    if hook.is_blocked && !turn.plugins.is_first(format!("{plugin} is blocked on {name}")) {
        return Ok(Verdict::new());
    }
    causes.push(hook.clone());
    let calling = turn.nested.call_hook(turn, HookCall { hook, event, free_tokens });
    let verdict = CAUSES.scope(causes, calling).await;
    if hook.is_blocked {
        let report = |error| format!("The hook of {plugin} on {name} does not run: {error}");
        verdict.err().into_iter().for_each(|error| turn.notice(report(error)));
        return Ok(Verdict::new());
    }
    turn.services.catalog.note_hook_time(hook, start.elapsed());
    let mut verdict = verdict?;
    if let Some(Value::String(notice)) = verdict.remove("notice") {
        for line in notice.lines().filter(|line| !line.trim().is_empty()).take(MOST_NOTICE_LINES) {
            let text = format!("{}: {}", plugin_label(plugin), excerpt(line, NOTICE_BYTES, "…"));
            if !turn.record.has_message(&text) {
                turn.notice(text);
            }
        }
    }
    Ok(verdict)
}
