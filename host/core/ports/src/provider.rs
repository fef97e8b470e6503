//! The provider role. `wit/deps/provider` documents the fields.

use std::{sync::Arc, time::Duration};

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
    /// How many parameters it has, if its server says.
    pub parameters: Option<u64>,
}

/// The levels of reasoning effort, from least to most. No model has them all.
pub const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// Returns the level that `text` names, in any letter case.
pub fn parse_effort(text: &str) -> Result<String, String> {
    let level = EFFORTS.into_iter().find(|level| level.eq_ignore_ascii_case(text.trim()));
    level
        .map(Into::into)
        .ok_or_else(|| format!("the effort `{text}` is none of {}", EFFORTS.join(", ")))
}

/// Dollars for a million tokens. Cached tokens with no price of their own cost the same as the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Price {
    pub input: f64,
    pub output: f64,
    #[serde(alias = "cache_read")]
    pub cache_read: Option<f64>,
    #[serde(alias = "cache_write")]
    pub cache_write: Option<f64>,
}

impl Price {
    pub fn of(&self, usage: &Usage) -> f64 {
        let fresh = usage.input.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
        let parts = [
            (fresh, self.input),
            (usage.cache_read, self.cache_read.unwrap_or(self.input)),
            (usage.cache_write, self.cache_write.unwrap_or(self.input)),
            (usage.output, self.output),
        ];
        parts.into_iter().map(|(tokens, price)| f64::from(tokens) * price).sum::<f64>() / 1e6
    }
}

/// What the catalogue and the user's settings say of a model.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ModelFacts {
    /// The context window, in tokens.
    pub window: Option<u32>,
    pub price: Option<Price>,
}

/// What is known of a provider without loading it.
#[derive(Clone)]
pub struct Profile {
    /// The name by which the user chooses it.
    pub name: String,
    /// The name in its plugin's manifest, which is what a policy lists.
    pub service: String,
    /// Instructions for setting the provider up.
    pub setup: String,
    pub can_pull: bool,
    /// Whether it is a kind of server that users run themselves, or any server on this machine.
    pub is_self_hosted: bool,
    /// The context window that the user asked for, in tokens.
    pub context: Option<u32>,
    pub effort: Option<String>,
    pub temperature: Option<f64>,
    /// A JSON object with further fields for each request's body.
    pub parameters: Option<String>,
    /// The provider to use while this one is down.
    pub fallback: Option<String>,
    /// Looks a model up by its name.
    pub facts: Arc<dyn Fn(&str) -> ModelFacts + Send + Sync>,
}

impl Profile {
    /// Returns the profile of a provider that has no settings.
    pub fn named(name: &str) -> Self {
        let (setup, can_pull, context, effort, temperature, parameters, fallback) =
            Default::default();
        let (name, service, facts) =
            (name.into(), name.into(), Arc::new(|_: &str| ModelFacts::default()));
        Self {
            name,
            service,
            setup,
            can_pull,
            is_self_hosted: false,
            context,
            effort,
            temperature,
            parameters,
            fallback,
            facts,
        }
    }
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

/// A provider, or why it cannot be used, with its choice of models.
#[derive(Clone)]
pub struct ModelSource {
    pub provider: Result<Arc<dyn Provider>, Error>,
    pub models: Arc<dyn ModelChoice>,
}

pub struct ProviderListing {
    pub name: String,
    /// Whether it is a server that users run on their own machine.
    pub is_local: bool,
    /// Whether it has an address and any key that it needs, and the policy allows it.
    pub is_set_up: bool,
}

/// All the providers that plugins offer and that the user has named.
pub trait Providers: Send + Sync {
    /// It may read the keychain, and so block.
    fn list(&self) -> Vec<ProviderListing>;

    /// Returns the provider with this name, or the default one. `effort` replaces its own.
    fn get(&self, name: Option<&str>, effort: Option<&str>) -> Result<ModelSource, Error>;

    /// Returns a text that changes whenever the user selects the default provider anew. A session's own
    /// choice holds only while this stays the same.
    fn selection(&self) -> &str;

    /// Whether the user has never chosen a provider.
    fn is_unchosen(&self) -> bool;

    /// Makes a provider the default one. It may write to disk.
    fn choose(&self, name: &str) -> Result<(), Error>;
}
