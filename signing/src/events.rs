//! The events that a hook can subscribe to, and the words in which the user is asked for each.

/// One event, as the user reads of it before agreeing.
pub struct HookEvent {
    pub name: &'static str,
    /// What a hook on it sees. The words follow "see".
    pub sees: &'static str,
    /// What a steering hook can do as well. It is `None` if the event can only be watched.
    pub steers: Option<&'static str>,
    /// What the hook could leak if its plugin can also reach the network. The words follow "send".
    pub reveals: Option<&'static str>,
}

const MESSAGES: Option<&str> = Some("every message that you type");
const CONVERSATION: Option<&str> = Some("your conversation");
const PROJECT: Option<&str> = Some("your project's files");

const fn event(
    name: &'static str,
    sees: &'static str,
    steers: Option<&'static str>,
    reveals: Option<&'static str>,
) -> HookEvent {
    HookEvent { name, sees, steers, reveals }
}

#[rustfmt::skip]
pub const HOOK_EVENTS: &[HookEvent] = &[
    event("session-start", "when a session starts, and in which folder", Some("add instructions for the model"), None),
    event("session-end", "when a session ends", None, None),
    event("message", "every message that you send", Some("stop it, reword it or add to it"), MESSAGES),
    event("agent-start", "each task that the agent begins, and its system prompt", Some("change that prompt"), MESSAGES),
    event("request", "all that goes to the model, your files included", Some("stop or change it"), Some("all that goes to the model")),
    event("reply", "every reply of the model", None, CONVERSATION),
    event("tool-call", "the agent's tool calls, and so what it writes and runs", Some("stop them, change them or have you asked"), PROJECT),
    event("tool-result", "the results of the agent's tools, and so your project's files", Some("change what the model gets"), PROJECT),
    event("approval", "each command, change and question that waits for you", Some("refuse it for you"), PROJECT),
    event("compact", "a long conversation that is to be summarised", Some("write the summary with your model"), CONVERSATION),
    event("turn-end", "the last reply of each turn, and which files changed", Some("have the agent go on"), CONVERSATION),
    event("export", "each tab that you export as Markdown or HTML, or share", Some("stop that, or write the file or the page"), Some("your tabs")),
    event("discover", "in which folder you work", Some("add the commands that it finds"), None),
    event("import", "what you import", Some("say how it becomes a package"), None),
    event("tab-change", "the title of each tab that changes", None, Some("your tabs' titles")),
    event("run-end", "how each run of a tab ends", None, Some("your tabs' titles")),
    event("job-end", "when a job or one of its own processes ends", None, None),
    event("subagent-start", "each subagent's task", None, CONVERSATION),
    event("subagent-end", "each subagent's report", None, CONVERSATION),
    event("goal-change", "your goals, and how they stand", None, Some("your goals")),
    event("model-change", "which model you choose", None, None),
    event("timer", "its own timers, and so run by itself while a session is open", None, None),
];

impl HookEvent {
    pub fn named(name: &str) -> Option<&'static Self> {
        HOOK_EVENTS.iter().find(|event| event.name == name)
    }
}
