//! The Anthropic Messages API.

mod request;
mod stream;

use cas_sdk::{Error, ErrorKind, http, provider::*};

const VERSION: &str = "2026-10-21";

struct Anthropic;

cas_sdk::export!(provider, Anthropic);

impl Guest for Anthropic {
    fn generate(connection: Connection, request: Request) -> Result<Finish, Error> {
        let call =
            http::Request::post_json(url(&connection, "messages"), &request::body(&request)?);
        generate::<stream::Events>(&request, &call.header("anthropic-version", VERSION))
    }

    fn models(connection: Connection) -> Result<Vec<Model>, Error> {
        let listing = get(&connection, "models?limit=1000")?;
        Ok(items(&listing["data"]).iter().map(model).collect())
    }

    fn describe(connection: Connection, id: String) -> Result<Model, Error> {
        // Unlike the listing, this knows aliases.
        Ok(model(&get(&connection, &format!("models/{id}"))?))
    }

    fn health(connection: Connection) -> Result<String, Error> {
        let count = Self::models(connection)?.len();
        Ok(format!("{count} model{}", if count == 1 { "" } else { "s" }))
    }

    fn pull(_: Connection, _: String) -> Result<(), Error> {
        Err(Error::new(ErrorKind::Invalid, "unsupported", "hosted models need no download"))
    }
}

fn url(connection: &Connection, path: &str) -> String {
    let base = connection.endpoint.trim_end_matches("/v1/messages").trim_end_matches("/v1");
    format!("{base}/v1/{path}")
}

fn get(connection: &Connection, path: &str) -> Result<serde_json::Value, Error> {
    fetch(&http::Request::get(url(connection, path)).header("anthropic-version", VERSION))
}

fn model(entry: &serde_json::Value) -> Model {
    Model::new(text(&entry["id"]), count(&entry["max_input_tokens"]))
}
