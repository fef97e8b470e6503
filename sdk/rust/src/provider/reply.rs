//! A reply in the making: what a decoder writes to.

use super::{
    Event, Finish, Part, Reasoning, Request, StopReason, ToolCall, Usage, emit,
    think::{self, ThinkTags},
};
use crate::{Error, ErrorKind};

pub struct Reply {
    pub usage: Option<Usage>,
    parts: Vec<Part>,
    stop: Option<(StopReason, String)>,
    tags: ThinkTags,
    pending: Vec<Event>,
    has_shown_text: bool,
}

impl Reply {
    pub(super) fn new(request: &Request) -> Self {
        let mut parts = request.messages.iter().flat_map(|message| &message.parts);
        let mut tags = ThinkTags::default();
        if parts.any(|part| matches!(part, Part::Text(text) if text.contains(think::CLOSE))) {
            tags.expect_no_lone_close();
        }
        Self {
            usage: None,
            parts: Vec::new(),
            stop: None,
            tags,
            pending: Vec::new(),
            has_shown_text: false,
        }
    }

    /// More of the answer. A think-tag section in it becomes reasoning.
    pub fn text(&mut self, text: &str) {
        self.tags.push(text, &mut self.pending);
    }

    /// More of the reasoning, from a service that sends it apart.
    pub fn reasoning(&mut self, text: &str) {
        if !text.is_empty() {
            self.tags.expect_no_lone_close();
            think::add_reasoning(&mut self.pending, text);
        }
    }

    /// A complete block of reasoning, for the host to store and return.
    pub fn block(&mut self, block: Reasoning) {
        self.flush();
        self.parts.push(Part::Reasoning(block));
    }

    /// Reasoning that is complete only at the end, and that came before all else.
    pub fn leading_block(&mut self, block: Reasoning) {
        self.parts.insert(0, Part::Reasoning(block));
    }

    /// A whole call. One without an id, or with one already used, gets a new id.
    pub fn tool_call(&mut self, id: &str, name: &str, arguments: &str) {
        self.tool_call_with(id, name, arguments, Vec::new());
    }

    /// The `extras` come back with the call in later requests.
    pub fn tool_call_with(
        &mut self,
        id: &str,
        name: &str,
        arguments: &str,
        extras: Vec<(String, String)>,
    ) {
        let id = if id.is_empty() || calls(&self.parts).any(|call| call.id == id) {
            format!("call_{:016x}", wasip2::random::random::get_random_u64())
        } else {
            id.to_owned()
        };
        let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
        let (name, arguments) = (name.to_owned(), arguments.to_owned());
        self.flush();
        self.parts.push(Part::ToolCall(ToolCall { id, name, arguments, extras }));
    }

    /// Records that the service said why the reply ended.
    pub fn stop(&mut self, reason: StopReason, detail: &str) {
        self.stop = Some((reason, detail.to_owned()));
    }

    pub(super) fn flush(&mut self) {
        for event in &self.pending {
            match (event, self.parts.last_mut()) {
                (Event::Text(more), Some(Part::Text(text))) => text.push_str(more),
                (Event::Text(text), _) => self.parts.push(Part::Text(text.clone())),
                (Event::TextWasReasoning, _) => {
                    self.parts.retain(|part| !matches!(part, Part::Text(_)))
                }
                _ => {}
            }
        }
        if !self.pending.is_empty() {
            self.has_shown_text |= self.pending.iter().any(|event| matches!(event, Event::Text(_)));
            emit(&std::mem::take(&mut self.pending));
        }
    }

    /// Sends what was held back, and tells whether any of the answer was ever shown.
    pub(super) fn close(&mut self) -> bool {
        self.tags.end(&mut self.pending);
        self.flush();
        self.has_shown_text
    }

    pub(super) fn finish(mut self) -> Result<Finish, Error> {
        let (mut reason, mut detail) = self.stop.ok_or_else(|| {
            let message = match self.parts.is_empty() {
                true => "the service's reply was empty; try again, or check the provider's address",
                false => "the stream ended without a stop reason; the reply is incomplete",
            };
            Error::new(ErrorKind::Unavailable, "cut", message)
        })?;
        if matches!(reason, StopReason::End | StopReason::ToolCalls) {
            let is_object = |json: &str| {
                serde_json::from_str::<serde_json::Value>(json).is_ok_and(|value| value.is_object())
            };
            reason = match calls(&self.parts).find(|call| !is_object(&call.arguments)) {
                Some(call) => {
                    detail = format!("the arguments for `{}` are not a JSON object", call.name);
                    StopReason::Other
                }
                None if calls(&self.parts).next().is_none() => StopReason::End,
                None => StopReason::ToolCalls,
            };
        }
        if reason != StopReason::ToolCalls {
            self.parts.retain(|part| !matches!(part, Part::ToolCall(_)));
        }
        Ok(Finish { reason, detail, usage: self.usage, parts: self.parts, extras: Vec::new() })
    }
}

fn calls(parts: &[Part]) -> impl Iterator<Item = &ToolCall> {
    parts.iter().filter_map(|part| if let Part::ToolCall(call) = part { Some(call) } else { None })
}
