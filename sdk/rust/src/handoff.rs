//! Hands a task to the user's agent. Needs `agent = true`.

capability!(
    "cas:sdk/uses-handoff",
    "package cas:sdk; world uses-handoff { import cas:subagent/handoff@0.1.0; }"
);

pub use bindings::cas::subagent::handoff::{Task, hand_over};

impl Task {
    /// A task for the agent itself, with all its tools.
    pub fn new(prompt: impl Into<String>) -> Self {
        let (subagent, system, model, tools, without, max_rounds, max_tokens) = Default::default();
        Self {
            prompt: prompt.into(),
            subagent,
            system,
            model,
            tools,
            without,
            max_rounds,
            max_tokens,
        }
    }
}
