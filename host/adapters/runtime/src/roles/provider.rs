use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use cas_api::{Code, Error, MAX_TEXT_BYTES, Usage};
use cas_policy::{Cap, Denial, Effect, Limit, PermissionCheck, audit::Event};
use cas_ports::{
    BYTES_PER_TOKEN, Finish, MOST_BYTES_PER_TOKEN, Message, Model, ModelRequest, Part, Profile,
    Provider, Reasoning, Sink, Speaker, StopReason, StreamEvent, Tool, ToolCall,
};
use url::Url;
use wildmatch::WildMatch;

use super::guest_error;
use crate::{
    Endpoint, Plugin,
    bindings::{
        cas::{
            provider::{events, types as wit},
            types::types,
        },
        exports::cas::provider::provider,
    },
    state::{Scope, State},
};

/// The longest announced retry delay that does not count towards the silence timeout.
const LONGEST_GRACE: Duration = Duration::from_secs(60);

/// One of a plugin's providers, at the address that the user configured.
pub struct ProviderPlugin {
    plugin: Plugin,
    profile: Profile,
    endpoint: Result<Arc<Endpoint>, Denial>,
    /// Maps an origin to the name patterns of the models that the server forwards to it.
    relays: BTreeMap<String, Vec<String>>,
}

impl ProviderPlugin {
    /// Creates a provider. If `endpoint` is a denial, every use of it is refused and logged.
    pub fn new(plugin: Plugin, profile: Profile, endpoint: Result<Endpoint, Denial>) -> Self {
        Self { plugin, profile, endpoint: endpoint.map(Arc::new), relays: BTreeMap::new() }
    }

    pub fn with_relays(self, relays: BTreeMap<String, Vec<String>>) -> Self {
        Self { relays, ..self }
    }

    /// Returns the effects of using `model`, including any relay that its name indicates.
    fn effects<'a>(&'a self, model: &'a str) -> impl Iterator<Item = Effect<'a>> {
        // Servers ignore spaces and letter case in a model's name.
        let name = model.replace(char::is_whitespace, "");
        let fits = move |pattern: &String| WildMatch::new_case_insensitive(pattern).matches(&name);
        let relays = self.relays.iter().filter(move |(_, names)| names.iter().any(&fits));
        let relays = relays.map(move |(origin, _)| Effect::Relay { model, origin });
        [Effect::Model(model)].into_iter().chain(relays)
    }

    /// Asks the server whether it relays `model`, since a user can give a relayed model any name.
    async fn check_relay(&self, model: &str) -> Result<(), Error> {
        if !self.profile.can_pull || !self.current()?.limits_origins() {
            return Ok(());
        }
        self.check_model(model)?;
        let extras = self.description(model).await?.extras;
        let Some((_, address)) = extras.iter().find(|(key, _)| key == "relay") else {
            return Ok(());
        };
        let origin =
            Url::parse(address).map_or(address.clone(), |it| it.origin().ascii_serialization());
        self.current()?.check(&Effect::Relay { model, origin: &origin })
    }

    async fn description(&self, id: &str) -> Result<wit::Model, Error> {
        let ((scope, connection), id) = (self.begin(None)?, id.to_owned());
        let described = invoke!(self.plugin, scope, provider.call_describe(&connection, &id));
        described.await?.map_err(|error| self.error(&error))
    }

    fn current(&self) -> Result<PermissionCheck<'_>, Error> {
        let current = self.plugin.permissions().current()?;
        current.check(&Effect::Provider(&self.profile.service))?;
        self.endpoint(&current).map(|_| current)
    }

    fn endpoint(&self, current: &PermissionCheck) -> Result<Arc<Endpoint>, Error> {
        self.endpoint.clone().map_err(|it| current.deny(it.action, it.right, *it.rule))
    }

    /// Checks and logs a request, and caps its output. Returns the policy's cap if that is binding.
    fn admit(&self, request: &mut ModelRequest) -> Result<Option<Cap>, Error> {
        let (current, model) = (self.current()?, &request.model);
        self.effects(model).try_for_each(|effect| current.check(&effect))?;
        let parameters =
            self.profile.parameters.as_deref().map(serde_json::from_str::<serde_json::Map<_, _>>);
        parameters
            .into_iter()
            .flatten()
            .flatten()
            .try_for_each(|(name, _)| current.check(&Effect::Parameter(&name)))?;
        let tokens = request.text_bytes().div_ceil(BYTES_PER_TOKEN) as u64;
        current
            .pass(&Effect::Prompt(tokens), Event::Model { provider: &self.profile.name, model })?;
        let Some(cap) = current.cap(Limit::OutputTokens) else { return Ok(None) };
        let most = u32::try_from(cap.amount).unwrap_or(u32::MAX);
        let asked = request.max_output_tokens.get_or_insert(most);
        *asked = most.min(*asked);
        Ok((*asked == most).then_some(cap))
    }

    fn begin(&self, sink: Option<Sink<StreamEvent>>) -> Result<(Scope, wit::Connection), Error> {
        let endpoint = self.endpoint(&self.current()?)?;
        let connection = wit::Connection {
            provider: self.profile.service.clone(),
            endpoint: endpoint.url.as_str().trim_end_matches('/').to_owned(),
            context: self.profile.context,
            extras: Vec::new(),
        };
        Ok((Scope { endpoint: Some(endpoint), sink, ..Scope::default() }, connection))
    }

    fn error(&self, error: &types::Error) -> Error {
        let failure = guest_error(&self.profile.name, error);
        match error.code.as_str() {
            "unreachable" if error.message.contains("certificate") => {
                failure.hint("To trust a private CA, name its PEM file in CAS_CA_FILE.")
            }
            "unreachable" if error.message.contains("TLS") => failure,
            "unreachable" | "unauthorised" => failure.hint(&self.profile.setup),
            _ => failure,
        }
    }

    fn request(&self, request: ModelRequest) -> wit::Request {
        let message = |Message { speaker, parts }| wit::Message {
            role: match speaker {
                Speaker::User => wit::Role::User,
                Speaker::Assistant => wit::Role::Assistant,
            },
            parts: parts.into_iter().filter_map(|part| self.part(part)).collect(),
            extras: Vec::new(),
        };
        let tool = |Tool { name, description, schema }| wit::Tool {
            name,
            description,
            schema,
            extras: Vec::new(),
        };
        let Profile { effort, temperature, parameters, .. } = self.profile.clone();
        let temperature = temperature.map(|it| it.to_string());
        let extras = [("effort", effort), ("temperature", temperature), ("parameters", parameters)];
        wit::Request {
            model: request.model,
            system: request.system,
            messages: request.messages.into_iter().map(message).collect(),
            tools: request.tools.into_iter().map(tool).collect(),
            max_output_tokens: request.max_output_tokens,
            extras: extras.into_iter().filter_map(|(key, it)| Some((key.into(), it?))).collect(),
        }
    }

    fn part(&self, part: Part) -> Option<wit::Part> {
        Some(match part {
            Part::Text(text) => wit::Part::Text(text),
            Part::Image(image) => {
                wit::Part::Image(wit::Image { media_type: image.media_type, data: image.data })
            }
            Part::Reasoning(block) if block.provider != self.profile.name => return None,
            Part::Reasoning(Reasoning { text, opaque, .. }) => {
                wit::Part::Reasoning(wit::Reasoning { text, opaque })
            }
            Part::ToolCall(ToolCall { id, name, arguments, extras }) => {
                wit::Part::ToolCall(wit::ToolCall { id, name, arguments, extras })
            }
            Part::ToolResult(result) => wit::Part::ToolResult(wit::ToolResult {
                call_id: result.call_id,
                name: result.name,
                content: result.content,
                is_error: result.is_error,
                extras: Vec::new(),
            }),
        })
    }

    fn finish(&self, finish: wit::Finish) -> Finish {
        let reason = match finish.reason {
            wit::StopReason::End => StopReason::End,
            wit::StopReason::ToolCalls => StopReason::ToolCalls,
            wit::StopReason::Length => StopReason::Length,
            wit::StopReason::Refusal => StopReason::Refusal,
            wit::StopReason::Other => StopReason::Other,
        };
        let usage = |wit::Usage { input, output, cache_read, cache_write, context, .. }| Usage {
            input,
            output,
            cache_read,
            cache_write,
            context,
            usd: None,
        };
        let part = |part| match part {
            wit::Part::Text(text) => Some(Part::Text(text)),
            wit::Part::Reasoning(wit::Reasoning { text, opaque }) => {
                let provider = self.profile.name.clone();
                Some(Part::Reasoning(Reasoning { provider, text, opaque }))
            }
            wit::Part::ToolCall(wit::ToolCall { id, name, arguments, extras })
                if reason == StopReason::ToolCalls =>
            {
                Some(Part::ToolCall(ToolCall { id, name, arguments, extras }))
            }
            _ => None,
        };
        let parts = finish.parts.into_iter().filter_map(part).collect();
        Finish { reason, detail: finish.detail, usage: finish.usage.map(usage), parts }
    }
}

/// Limits a reply's tool calls. They arrive whole at the end, so no streaming limit covers them.
fn check_calls(finish: &Finish) -> Result<(), Error> {
    const MOST_CALLS: usize = 1000;
    let sizes = finish.parts.iter().filter_map(|part| match part {
        Part::ToolCall(call) => Some(call.id.len() + call.name.len() + call.arguments.len()),
        _ => None,
    });
    if sizes.clone().count() <= MOST_CALLS && sizes.sum::<usize>() <= MAX_TEXT_BYTES {
        return Ok(());
    }
    let size = cas_os::files::size(MAX_TEXT_BYTES);
    let why = format!("the reply has more than {MOST_CALLS} calls, or {size} of them");
    Err(Error::failed(Code::Limit, why))
}

fn too_long(current: &PermissionCheck, Cap { amount, rule }: Cap) -> Error {
    let right = format!("{}:{amount}", Limit::OutputTokens.key());
    current.deny(format!("answer with more than {amount} tokens"), right, rule)
}

fn model(model: wit::Model) -> Model {
    let parameters = model.extras.iter().find(|(key, _)| key == "parameters");
    let parameters = parameters.and_then(|(_, count)| count.parse().ok());
    Model { id: model.id, context: model.context, abilities: model.abilities, parameters }
}

#[async_trait]
impl Provider for ProviderPlugin {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn check_model(&self, model: &str) -> Result<(), Error> {
        let current = self.current()?;
        self.effects(model).try_for_each(|effect| current.check(&effect))
    }

    fn most_input(&self) -> Option<usize> {
        let permissions = self.plugin.permissions();
        let policy = self.plugin.code().runtime().options.guard.policy().ok()?;
        let tokens = usize::try_from(policy.cap(permissions.subject(), Limit::InputTokens)?.amount);
        Some(tokens.ok()?.saturating_mul(BYTES_PER_TOKEN))
    }

    async fn prepare(&self) -> Result<(), Error> {
        self.current()?;
        self.plugin.load().await
    }

    fn warm_up(&self) {
        self.plugin.warm_up();
    }

    async fn generate(
        &self,
        mut request: ModelRequest,
        sink: Sink<StreamEvent>,
    ) -> Result<Finish, Error> {
        self.check_relay(&request.model).await?;
        let output = self.admit(&mut request)?;
        let ((scope, connection), request) = (self.begin(Some(sink))?, self.request(request));
        let scope = Scope { output: output.clone(), ..scope };
        let finish = invoke!(self.plugin, scope, provider.call_generate(&connection, &request));
        let finish = self.finish(finish.await?.map_err(|error| self.error(&error))?);
        check_calls(&finish)?;
        // The reply may have been cut by the model's context window, and not by the cap.
        let is_reached =
            |cap: &Cap| finish.usage.is_none_or(|it| u64::from(it.output) >= cap.amount);
        match output.filter(|cap| finish.reason == StopReason::Length && is_reached(cap)) {
            Some(cap) => Err(too_long(&self.current()?, cap)),
            None => Ok(finish),
        }
    }

    async fn models(&self) -> Result<Vec<Model>, Error> {
        let (scope, connection) = self.begin(None)?;
        let models = invoke!(self.plugin, scope, provider.call_models(&connection)).await?;
        let (models, current) = (models.map_err(|error| self.error(&error))?, self.current()?);
        let is_allowed =
            |it: &wit::Model| self.effects(&it.id).all(|effect| current.allows(&effect));
        Ok(models.into_iter().filter(is_allowed).map(model).collect())
    }

    async fn describe(&self, id: &str) -> Result<Model, Error> {
        self.description(id).await.map(model)
    }

    async fn health(&self) -> Result<String, Error> {
        let (scope, connection) = self.begin(None)?;
        let health = invoke!(self.plugin, scope, provider.call_health(&connection));
        health.await?.map_err(|error| self.error(&error))
    }

    async fn pull(&self, id: &str, sink: Sink<StreamEvent>) -> Result<(), Error> {
        self.check_model(id)?;
        let ((scope, connection), id) = (self.begin(Some(sink))?, id.to_owned());
        let pulled = invoke!(self.plugin, scope, provider.call_pull(&connection, &id));
        pulled.await?.map_err(|error| self.error(&error))
    }
}

impl wit::Host for State {}

impl events::Host for State {
    fn emit(&mut self, events: Vec<wit::Event>) -> wasmtime::Result<()> {
        let call = &mut self.call;
        for event in events {
            let (bytes, event) = match event {
                wit::Event::Text(text) => (text.len(), StreamEvent::Text(text)),
                wit::Event::Reasoning(text) => (text.len(), StreamEvent::Reasoning(text)),
                wit::Event::TextWasReasoning => (0, StreamEvent::TextWasReasoning),
                wit::Event::Retry(wit::Retry { cause, delay_ms }) => {
                    let delay = Duration::from_millis(delay_ms.into());
                    (cause.len(), StreamEvent::Retry { cause, delay })
                }
                wit::Event::Progress(wit::Progress { status, done, total }) => {
                    (status.len(), StreamEvent::Progress { status, done, total })
                }
                wit::Event::Extension(_) => continue,
            };
            // Count an empty event too, since it still costs the host work.
            call.emit(bytes.max(1))?;
            let tokens = (call.emitted_bytes / MOST_BYTES_PER_TOKEN) as u64;
            if let Some(cap) = call.scope.output.as_ref().filter(|cap| tokens > cap.amount) {
                call.with_permissions::<()>(|current| Err(too_long(current, cap.clone())))?;
            }
            call.heartbeat.beat(match event {
                StreamEvent::Retry { delay, .. } => delay.min(LONGEST_GRACE),
                _ => Duration::ZERO,
            });
            if let Some(sink) = &call.scope.sink {
                let _ = sink.send(event);
            }
        }
        Ok(())
    }
}
