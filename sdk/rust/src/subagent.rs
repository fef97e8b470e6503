//! An agent with a conversation of its own. Needs `subagent = TOKENS`.

capability!(
    "cas:sdk/uses-subagent",
    "package cas:sdk; world uses-subagent { import cas:subagent/subagent@0.1.0; }"
);

pub use bindings::cas::subagent::subagent::{Job, Report, run};

impl Job {
    pub fn new(prompt: impl Into<String>, tools: &[&str]) -> Self {
        let tools = tools.iter().map(|name| (*name).to_owned()).collect();
        Self { prompt: prompt.into(), system: None, tools, max_tokens: None }
    }
}
