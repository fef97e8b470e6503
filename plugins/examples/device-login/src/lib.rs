//! A provider for a Chat Completions service with a device-code login. It handles text, and no tools.
//!
//! There is no code for the login: `plugin.toml` describes it, and the host adds the token.

use cas_sdk::{Error, ErrorKind, http, provider::*};
use serde_json::{Value, json};

struct Acme;

cas_sdk::export!(provider, Acme);

impl Guest for Acme {
    fn generate(connection: Connection, request: Request) -> Result<Finish, Error> {
        let mut messages: Vec<Value> = vec![json!({ "role": "system", "content": request.system })];
        for message in &request.messages {
            messages.push(json!({ "role": message.role.name(), "content": message.text() }));
        }
        let body: Value = json!({ "model": request.model, "messages": messages, "stream": true });
        let url: String = format!("{}/chat/completions", connection.endpoint);
        generate::<Chunks>(&request, &http::Request::post_json(url, &body))
    }

    fn models(connection: Connection) -> Result<Vec<Model>, Error> {
        let listing: Value = fetch(&http::Request::get(format!("{}/models", connection.endpoint)))?;
        Ok(items(&listing["data"]).iter().map(|it| Model::new(text(&it["id"]), None)).collect())
    }

    fn describe(_: Connection, id: String) -> Result<Model, Error> {
        Ok(Model::new(&id, None))
    }

    fn health(connection: Connection) -> Result<String, Error> {
        Ok(format!("models: {}", Self::models(connection)?.len()))
    }

    fn pull(_: Connection, _: String) -> Result<(), Error> {
        Err(Error::new(ErrorKind::Invalid, "unsupported", "this service cannot download models"))
    }
}

/// Reads the events of a streamed reply.
#[derive(Default)]
struct Chunks;

impl Decoder for Chunks {
    const FRAMING: Framing = Framing::ServerSentEvents;

    fn event(&mut self, data: &str, reply: &mut Reply) -> Result<Flow, Error> {
        if data == "[DONE]" {
            return Ok(Flow::Done);
        }
        let chunk: Value = parse(data)?;
        if !chunk["error"].is_null() {
            return Err(service_error(None, data));
        }
        let choice: &Value = &chunk["choices"][0];
        reply.text(text(&choice["delta"]["content"]));
        match text(&choice["finish_reason"]) {
            "" => {}
            "stop" => reply.stop(StopReason::End, "stop"),
            "length" => reply.stop(StopReason::Length, "length"),
            other => reply.stop(StopReason::Other, other),
        }
        Ok(Flow::More)
    }
}
