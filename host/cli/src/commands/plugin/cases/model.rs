//! The fake model of one test case.

use std::collections::VecDeque;

use async_trait::async_trait;
use cas_api::{Error, Kind, Usage};
use cas_ports::{
    BYTES_PER_TOKEN, Finish, Model, ModelChoice, ModelRequest, Part, Profile, Provider, Sink,
    StopReason, StreamEvent, ToolCall,
};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::undeclared;

const MODEL: &str = "test";

#[derive(Clone, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(
    expecting = "a reply is a string, or a table with `text` and `calls = [{ tool, arguments }]`"
)]
pub enum Reply {
    Text(String),
    Table {
        #[serde(default)]
        text: String,
        #[serde(default)]
        calls: Vec<Call>,
    },
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    tool: String,
    #[serde(default)]
    arguments: Map<String, Value>,
}

/// A provider that gives each of the case's replies once, in order.
pub struct FakeModel {
    profile: Profile,
    replies: Mutex<VecDeque<(String, Vec<Call>)>>,
    /// The text of each request so far.
    requests: Mutex<Vec<String>>,
}

impl FakeModel {
    pub fn new(replies: &[Reply]) -> Self {
        let profile = Profile::named(MODEL);
        let replies = replies.iter().cloned().map(|reply| match reply {
            Reply::Text(text) => (text, Vec::new()),
            Reply::Table { text, calls } => (text, calls),
        });
        Self { profile, replies: Mutex::new(replies.collect()), requests: Mutex::default() }
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().clone()
    }

    /// Describes each reply that nothing has asked for.
    pub fn unused(&self) -> Vec<String> {
        let describe = |(text, calls): &(String, Vec<Call>)| match calls.first() {
            Some(call) => format!("the `model` reply that calls {}", call.tool),
            None => format!("the `model` reply {text:?}"),
        };
        self.replies.lock().iter().map(describe).collect()
    }
}

fn tokens(text: &str) -> u32 {
    u32::try_from(text.len().div_ceil(BYTES_PER_TOKEN)).unwrap_or(u32::MAX)
}

/// Returns the system prompt, the messages, the calls' arguments and their results.
fn text_of(request: &ModelRequest) -> String {
    let parts = request.messages.iter().flat_map(|message| &message.parts);
    let texts = parts.filter_map(|part| match part {
        Part::Text(text) => Some(text.as_str()),
        Part::ToolCall(call) => Some(call.arguments.as_str()),
        Part::ToolResult(result) => Some(result.content.as_str()),
        Part::Image(_) | Part::Reasoning(_) => None,
    });
    Vec::from_iter([request.system.as_str()].into_iter().chain(texts)).join("\n")
}

#[async_trait]
impl Provider for FakeModel {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn prepare(&self) -> Result<(), Error> {
        Ok(())
    }

    async fn generate(
        &self,
        request: ModelRequest,
        sink: Sink<StreamEvent>,
    ) -> Result<Finish, Error> {
        let hint = "A message that is no command goes to the model.";
        let missing = || undeclared("a `model` reply for this").hint(hint);
        let mut requests = self.requests.lock();
        let asked = text_of(&request);
        let input = tokens(&asked);
        requests.push(asked);
        let (text, calls) = self.replies.lock().pop_front().ok_or_else(missing)?;
        let reason = if calls.is_empty() { StopReason::End } else { StopReason::ToolCalls };
        let usage = Usage { input, output: tokens(&text), ..Usage::default() };
        let mut parts = Vec::new();
        if !text.is_empty() {
            let _ = sink.send(StreamEvent::Text(text.clone()));
            parts.push(Part::Text(text));
        }
        for (at, Call { tool, arguments }) in calls.into_iter().enumerate() {
            let id = format!("call_{}_{at}", requests.len());
            let arguments = Value::Object(arguments).to_string();
            parts.push(Part::ToolCall(ToolCall { id, name: tool, arguments, extras: Vec::new() }));
        }
        Ok(Finish { reason, detail: String::new(), usage: Some(usage), parts })
    }

    async fn models(&self) -> Result<Vec<Model>, Error> {
        Ok(vec![self.describe(MODEL).await?])
    }

    async fn describe(&self, id: &str) -> Result<Model, Error> {
        Ok(Model { id: id.into(), context: None, abilities: Vec::new(), parameters: None })
    }

    async fn health(&self) -> Result<String, Error> {
        Ok(MODEL.into())
    }

    async fn pull(&self, _: &str, _: Sink<StreamEvent>) -> Result<(), Error> {
        Err(undeclared("a download"))
    }
}

impl ModelChoice for FakeModel {
    fn model(&self, _: Option<Kind>) -> Option<String> {
        Some(MODEL.into())
    }

    fn choose(&self, _: Option<Kind>, _: &str) -> Result<(), Error> {
        Err(undeclared("another model"))
    }
}
