use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use cas_api::{Error, Usage};
use cas_ports::{
    Finish, Message, Model, ModelRequest, Part, Profile, Provider, Reasoning, Sink, Speaker,
    StopReason, StreamEvent, ToolCall,
};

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

/// The longest announced wait that does not count as silence.
const LONGEST_GRACE: Duration = Duration::from_secs(60);

/// One of a plugin's providers, at the address that the user configured.
pub struct ProviderPlugin {
    plugin: Plugin,
    profile: Profile,
    endpoint: Arc<Endpoint>,
}

impl ProviderPlugin {
    pub fn new(plugin: Plugin, profile: Profile, endpoint: Endpoint) -> Self {
        Self { plugin, profile, endpoint: Arc::new(endpoint) }
    }

    fn begin(&self, sink: Option<Sink<StreamEvent>>) -> (Scope, wit::Connection) {
        let connection = wit::Connection {
            provider: self.profile.name.clone(),
            endpoint: self.endpoint.url.as_str().trim_end_matches('/').to_owned(),
            context: self.profile.context,
            extras: Vec::new(),
        };
        (Scope { endpoint: Some(self.endpoint.clone()), sink, ..Scope::default() }, connection)
    }

    fn error(&self, error: &types::Error) -> Error {
        let failure = guest_error(&self.profile.name, error);
        match error.code.as_str() {
            "unreachable" if error.message.contains("certificate") => {
                failure.hint("To trust a private CA, name its PEM file in CAS_CA_FILE.")
            }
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
        let tools = request.tools.into_iter();
        wit::Request {
            model: request.model,
            system: request.system,
            messages: request.messages.into_iter().map(message).collect(),
            tools: tools
                .map(|t| wit::Tool {
                    name: t.name,
                    description: t.description,
                    schema: t.schema,
                    extras: Vec::new(),
                })
                .collect(),
            max_output_tokens: request.max_output_tokens,
            extras: Vec::new(),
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
        };
        let part = |part| match part {
            wit::Part::Text(text) => Some(Part::Text(text)),
            wit::Part::Reasoning(wit::Reasoning { text, opaque }) => {
                Some(Part::Reasoning(Reasoning {
                    provider: self.profile.name.clone(),
                    text,
                    opaque,
                }))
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

fn model(model: wit::Model) -> Model {
    Model { id: model.id, context: model.context, abilities: model.abilities }
}

#[async_trait]
impl Provider for ProviderPlugin {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn prepare(&self) -> Result<(), Error> {
        self.plugin.load().await
    }

    async fn generate(
        &self,
        request: ModelRequest,
        sink: Sink<StreamEvent>,
    ) -> Result<Finish, Error> {
        let ((scope, connection), request) = (self.begin(Some(sink)), self.request(request));
        let finish = invoke!(self.plugin, scope, provider.call_generate(&connection, &request));
        Ok(self.finish(finish.await?.map_err(|error| self.error(&error))?))
    }

    async fn models(&self) -> Result<Vec<Model>, Error> {
        let (scope, connection) = self.begin(None);
        let models = invoke!(self.plugin, scope, provider.call_models(&connection)).await?;
        Ok(models.map_err(|error| self.error(&error))?.into_iter().map(model).collect())
    }

    async fn describe(&self, id: &str) -> Result<Model, Error> {
        let ((scope, connection), id) = (self.begin(None), id.to_owned());
        let described = invoke!(self.plugin, scope, provider.call_describe(&connection, &id));
        described.await?.map(model).map_err(|error| self.error(&error))
    }

    async fn health(&self) -> Result<String, Error> {
        let (scope, connection) = self.begin(None);
        let health = invoke!(self.plugin, scope, provider.call_health(&connection));
        health.await?.map_err(|error| self.error(&error))
    }

    async fn pull(&self, id: &str, sink: Sink<StreamEvent>) -> Result<(), Error> {
        let ((scope, connection), id) = (self.begin(Some(sink)), id.to_owned());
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
            // An empty event costs the host something too.
            call.emit(bytes.max(1))?;
            call.pulse.beat(match event {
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
