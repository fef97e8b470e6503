//! OpenAI's two APIs: Responses for OpenAI itself, where tools with reasoning need it, and Chat
//! Completions for every other service.

mod completions;
mod responses;

use cas_sdk::{Error, ErrorKind, http, provider::*};

struct OpenAi;

cas_sdk::export!(provider, OpenAi);

impl Guest for OpenAi {
    fn generate(connection: Connection, request: Request) -> Result<Finish, Error> {
        match connection.provider.as_str() {
            "openai" => responses::run(&url(&connection.endpoint, "responses"), &request),
            name => {
                completions::run(&url(&connection.endpoint, "chat/completions"), name, &request)
            }
        }
    }

    fn models(connection: Connection) -> Result<Vec<Model>, Error> {
        let listing = fetch(&http::Request::get(url(&connection.endpoint, "models")))?;
        let models = items(&listing["data"]).iter().map(|entry| {
            let names = ["context_length", "context_window", "max_model_len"];
            Model::new(text(&entry["id"]), names.iter().find_map(|name| count(&entry[name])))
        });
        Ok(models.collect())
    }

    fn describe(connection: Connection, id: String) -> Result<Model, Error> {
        let same = |model: &Model| model.id == id || model.id.strip_suffix(":latest") == Some(&id);
        Self::models(connection)?.into_iter().find(same).ok_or_else(|| {
            Error::new(ErrorKind::Invalid, "model-not-found", format!("`{id}` is not listed"))
        })
    }

    fn health(connection: Connection) -> Result<String, Error> {
        let count = Self::models(connection)?.len();
        Ok(format!("{count} model{}", if count == 1 { "" } else { "s" }))
    }

    fn pull(_: Connection, _: String) -> Result<(), Error> {
        Err(Error::new(ErrorKind::Invalid, "unsupported", "this API cannot download models"))
    }
}

/// Adds `/v1` unless the address has a version already, as `/v1beta/openai` does.
fn url(endpoint: &str, path: &str) -> String {
    let base = endpoint.trim_end_matches("/chat/completions");
    let is_version = |segment: &str| matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..]);
    let version = if base.split('/').skip(3).any(is_version) { "" } else { "/v1" };
    format!("{base}{version}/{path}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_gets_one_version() {
        for (endpoint, expected) in [
            ("http://v1.example", "http://v1.example/v1/models"),
            ("http://h/v1", "http://h/v1/models"),
            ("http://h/api", "http://h/api/v1/models"),
            ("http://h/v1beta/openai", "http://h/v1beta/openai/models"),
            ("http://h/v1/chat/completions", "http://h/v1/models"),
        ] {
            assert_eq!(super::url(endpoint, "models"), expected);
        }
    }
}
