//! A reply in the making: what a decoder writes to.

use super::{
    Event, Finish, Part, Reasoning, Request, StopReason, ToolCall, Usage, emit,
    think::{self, ThinkTags},
};
use crate::{Error, ErrorKind};

pub struct Reply {
    pub usage: Option<Usage>,
    /// Complete reasoning blocks, for the host to store and return.
    pub blocks: Vec<Reasoning>,
    calls: Vec<ToolCall>,
    stop: Option<(StopReason, String)>,
    tags: ThinkTags,
    pending: Vec<Event>,
    shown: bool,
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
            blocks: Vec::new(),
            calls: Vec::new(),
            stop: None,
            tags,
            pending: Vec::new(),
            shown: false,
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

    /// A whole call. One without an id, or with one already used, gets a new id.
    pub fn tool_call(&mut self, id: &str, name: &str, arguments: &str) {
        let id = if id.is_empty() || self.calls.iter().any(|call| call.id == id) {
            format!("call_{:016x}", wasip2::random::random::get_random_u64())
        } else {
            id.to_owned()
        };
        let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
        self.calls.push(ToolCall { id, name: name.to_owned(), arguments: arguments.to_owned() });
    }

    /// Records that the service said why the reply ended.
    pub fn stop(&mut self, reason: StopReason, detail: &str) {
        self.stop = Some((reason, detail.to_owned()));
    }

    pub(super) fn flush(&mut self) {
        if !self.pending.is_empty() {
            self.shown = true;
            emit(&std::mem::take(&mut self.pending));
        }
    }

    /// Sends what was held back, and tells whether anything was ever shown.
    pub(super) fn close(&mut self) -> bool {
        self.tags.end(&mut self.pending);
        self.flush();
        self.shown
    }

    pub(super) fn finish(mut self) -> Result<Finish, Error> {
        let (mut reason, mut detail) = self.stop.ok_or_else(|| {
            let message = "the stream ended without a stop reason; the reply is incomplete";
            Error::new(ErrorKind::Unavailable, "cut", message)
        })?;
        if matches!(reason, StopReason::End | StopReason::ToolCalls) {
            let is_object = |json: &str| {
                serde_json::from_str::<serde_json::Value>(json).is_ok_and(|value| value.is_object())
            };
            reason = match self.calls.iter().find(|call| !is_object(&call.arguments)) {
                Some(call) => {
                    detail = format!("the arguments for `{}` are not a JSON object", call.name);
                    StopReason::Other
                }
                None if self.calls.is_empty() => StopReason::End,
                None => StopReason::ToolCalls,
            };
        }
        if reason != StopReason::ToolCalls {
            self.calls.clear();
        }
        Ok(Finish {
            reason,
            detail,
            usage: self.usage,
            reasoning: self.blocks,
            tool_calls: self.calls,
            extras: Vec::new(),
        })
    }
}
