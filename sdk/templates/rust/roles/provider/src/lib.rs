use cas_sdk::{
    Error, http,
    provider::{
        Connection, Event, Finish, Guest, Model, Part, Request, StopReason, emit, fetch, text,
    },
};
use serde_json::{Value, json};

struct Plugin;

cas_sdk::export!(provider, Plugin);

impl Guest for Plugin {
    /// Waits for the whole reply. `cas_sdk::provider::generate` reads a streamed one.
    fn generate(connection: Connection, request: Request) -> Result<Finish, Error> {
        let messages = request.messages.iter();
        let messages: Vec<Value> =
            messages.map(|it| json!({ "role": it.role.name(), "text": it.text() })).collect();
        let body =
            json!({ "model": request.model, "system": request.system, "messages": messages });
        let url = format!("{}/reply", connection.endpoint);
        let answer = fetch(&http::Request::post_json(url, &body))?;
        let reply = text(&answer["text"]);
        emit(&[Event::Text(reply.into())]);
        Ok(Finish {
            reason: StopReason::End,
            detail: String::new(),
            usage: None,
            parts: vec![Part::Text(reply.into())],
            extras: Vec::new(),
        })
    }

    fn models(_: Connection) -> Result<Vec<Model>, Error> {
        Ok(vec![Model::new("small", None)])
    }

    fn describe(_: Connection, model: String) -> Result<Model, Error> {
        Ok(Model::new(&model, None))
    }

    fn health(connection: Connection) -> Result<String, Error> {
        let answer = fetch(&http::Request::get(format!("{}/version", connection.endpoint)))?;
        Ok(text(&answer["version"]).into())
    }

    fn pull(_: Connection, _: String) -> Result<(), Error> {
        Err(Error::invalid("this service cannot download models"))
    }
}
