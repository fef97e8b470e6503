//! The provider role. `wit/deps/provider` documents the fields.

use std::time::Duration;

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use cas_api::{Code, Error, Kind, Usage};

use crate::Sink;

/// The estimate for an unsent prompt, or for a provider that reports no usage. It is low for
/// English, and about right for code and for Chinese.
pub const BYTES_PER_TOKEN: usize = 3;
/// An upper bound for any tokeniser, used to cut off a server that ignores the token limit.
pub const MOST_BYTES_PER_TOKEN: usize = 12;

#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    pub media_type: String,
    pub data: Vec<u8>,
}

impl Image {
    /// Returns the form in which an image is stored: its media type, and its bytes in base64.
    pub fn encoded(&self) -> (String, String) {
        (self.media_type.clone(), BASE64_STANDARD.encode(&self.data))
    }

    pub fn decoded((media_type, text): &(String, String)) -> Option<Self> {
        Some(Self { media_type: media_type.clone(), data: BASE64_STANDARD.decode(text).ok()? })
    }
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Reasoning {
    /// The provider that produced the reasoning. It is never sent to any other.
    pub provider: String,
    pub text: String,
    pub opaque: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub extras: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    pub call_id: String,
    pub name: String,
    pub content: String,
    pub is_error: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Text(String),
    Image(Image),
    Reasoning(Reasoning),
    ToolCall(ToolCall),
    ToolResult(ToolResult),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Speaker {
    User,
    Assistant,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub speaker: Speaker,
    pub parts: Vec<Part>,
}

impl Message {
    pub fn text(speaker: Speaker, text: impl Into<String>) -> Self {
        Self { speaker, parts: vec![Part::Text(text.into())] }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelRequest {
    pub model: String,
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    pub max_output_tokens: Option<u32>,
}

impl ModelRequest {
    pub fn text_bytes(&self) -> usize {
        let size = |part: &Part| match part {
            Part::Text(text) | Part::Reasoning(Reasoning { text, .. }) => text.len(),
            Part::ToolCall(call) => call.arguments.len(),
            Part::ToolResult(result) => result.content.len(),
            Part::Image(_) => 0,
        };
        let parts = self.messages.iter().flat_map(|message| &message.parts).map(size);
        let tools = self.tools.iter().map(|tool| tool.description.len() + tool.schema.len());
        self.system.len() + parts.chain(tools).sum::<usize>()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum StreamEvent {
    Text(String),
    Reasoning(String),
    TextWasReasoning,
    Retry { cause: String, delay: Duration },
    Progress { status: String, done: u64, total: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    End,
    ToolCalls,
    Length,
    Refusal,
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finish {
    pub reason: StopReason,
    pub detail: String,
    pub usage: Option<Usage>,
    pub parts: Vec<Part>,
}

impl Finish {
    /// Fails unless the reply ended normally and without calling a tool.
    pub fn check(&self) -> Result<(), Error> {
        let (code, what) = match self.reason {
            StopReason::End => return Ok(()),
            StopReason::Length => (Code::ReplyComplete, "the reply hit its token limit"),
            StopReason::Refusal => (Code::NotRefused, "the model refused"),
            StopReason::ToolCalls => (Code::ReplyComplete, "the model called a tool, and has none"),
            StopReason::Other => (Code::ReplyComplete, "the reply stopped early"),
        };
        Err(Error::failed(code, format!("{what}: {}", self.detail)))
    }

    pub fn reasoning(&self) -> impl Iterator<Item = &Reasoning> {
        self.parts
            .iter()
            .filter_map(|part| if let Part::Reasoning(block) = part { Some(block) } else { None })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub id: String,
    pub context: Option<u32>,
    pub abilities: Vec<String>,
}

/// What is known of a provider without loading it.
#[derive(Clone, Debug)]
pub struct Profile {
    pub name: String,
    /// Instructions for setting the provider up.
    pub setup: String,
    pub can_pull: bool,
    /// The context window that the user asked for, in tokens.
    pub context: Option<u32>,
}

/// One provider at one address.
#[async_trait]
pub trait Provider: Send + Sync {
    fn profile(&self) -> &Profile;

    /// Fails if the policy does not let this model be used.
    fn check_model(&self, _model: &str) -> Result<(), Error> {
        Ok(())
    }

    /// Returns the policy's limit on the bytes of text in one request.
    fn most_input(&self) -> Option<usize> {
        None
    }

    /// Loads the plugin ahead of its first call.
    async fn prepare(&self) -> Result<(), Error>;

    /// Starts loading the plugin for an upcoming request, which will report any failure.
    fn warm_up(&self) {}

    async fn generate(
        &self,
        request: ModelRequest,
        sink: Sink<StreamEvent>,
    ) -> Result<Finish, Error>;

    async fn models(&self) -> Result<Vec<Model>, Error>;

    async fn describe(&self, model: &str) -> Result<Model, Error>;

    async fn health(&self) -> Result<String, Error>;

    async fn pull(&self, model: &str, sink: Sink<StreamEvent>) -> Result<(), Error>;
}

/// The user's choice of model for chat and for each kind of tab.
pub trait ModelChoice: Send + Sync {
    /// Returns the model for a kind of tab, or for chat if `kind` is `None`.
    fn model(&self, kind: Option<Kind>) -> Option<String>;

    /// Sets the model for one kind of tab, or the default if `kind` is `None`. It may write to
    /// disk.
    fn choose(&self, kind: Option<Kind>, model: &str) -> Result<(), Error>;
}
