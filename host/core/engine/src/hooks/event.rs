//! The events, and the fields that a verdict on each may have.

use cas_ports::Verdict;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Event {
    SessionStart,
    SessionEnd,
    Message,
    AgentStart,
    Request,
    Reply,
    ToolCall,
    ToolResult,
    Approval,
    Compact,
    TurnEnd,
    Export,
    Discover,
    TabChange,
    RunEnd,
    JobEnd,
    SubagentStart,
    SubagentEnd,
    GoalChange,
    ModelChange,
    Timer,
}

/// What an event is about, which decides who gets it.
#[derive(Clone, Copy)]
pub enum About<'a> {
    Session,
    /// A hook with a `tools` filter gets the event only if that lists this tool.
    Tool(&'a str),
    /// Like `Tool`, for a goal's check. That is the user's own command, so only required plugins get it.
    Check(&'a str),
    /// Only this plugin gets the event.
    Plugin(&'a str),
}

impl Event {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Returns the fields that a verdict may have, besides `notice`.
    fn verdict_fields(self) -> &'static [&'static str] {
        match self {
            Self::SessionStart => &["context"],
            Self::Message => &["deny", "text", "context"],
            Self::AgentStart => &["system", "context", "autonomy"],
            Self::Request => &["deny", "context", "system", "messages", "tools", "model"],
            Self::ToolCall => &["deny", "ask", "arguments", "stop"],
            Self::ToolResult => &["result", "context", "instructions", "stop"],
            Self::Approval => &["deny"],
            Self::Compact => &["summary", "context"],
            Self::TurnEnd => &["continue"],
            Self::Export => &["deny", "text", "result"],
            Self::Discover => &["offers"],
            _ => &[],
        }
    }

    /// Returns the field that, once a hook has set it, leaves nothing for later hooks to do.
    pub fn settling_field(self) -> Option<&'static str> {
        match self {
            Self::Compact => Some("summary"),
            Self::TurnEnd => Some("continue"),
            Self::Export => Some("result"),
            _ => None,
        }
    }

    pub fn can_be_denied(self) -> bool {
        self.verdict_fields().contains(&"deny")
    }

    /// Fails if the verdict has a field that this event does not take, or one of the wrong type.
    pub fn check(self, verdict: &Verdict) -> Result<(), String> {
        for (field, value) in verdict {
            if !self.verdict_fields().contains(&field.as_str()) {
                let known = self.verdict_fields().join(", ");
                return Err(format!(
                    "it has the field {field:.40?}, and can have only {known} and notice"
                ));
            }
            let is_texts = || value.as_array().is_some_and(|all| all.iter().all(Value::is_string));
            let (fits, wanted) = match field.as_str() {
                "arguments" => (value.is_object(), "an object"),
                "messages" | "offers" => (value.is_array(), "a list"),
                "tools" | "instructions" => (is_texts(), "a list of strings"),
                _ => (value.is_string(), "a string"),
            };
            if !fits {
                return Err(format!("`{field}` must be {wanted}"));
            }
        }
        Ok(())
    }
}
