//! OpenAI's two APIs: Responses for the services where tools with reasoning need it, and Chat
//! Completions for every other service.

mod completions;
mod responses;

use cas_sdk::{Error, ErrorKind, http, provider::*};
use serde_json::Value;

struct OpenAi;

cas_sdk::export!(provider, OpenAi);

impl Guest for OpenAi {
    fn generate(connection: Connection, request: Request) -> Result<Finish, Error> {
        at_its_address(&connection, |base| match connection.provider.as_str() {
            "openai" | "azure" | "xai" => responses::run(&format!("{base}/responses"), &request),
            name => completions::run(&format!("{base}/chat/completions"), name, &request),
        })
    }

    fn models(connection: Connection) -> Result<Vec<Model>, Error> {
        let model = |entry: &Value| Model::new(text(&entry["id"]), window(entry));
        Ok(listing(&connection)?.1.iter().map(model).collect())
    }

    fn describe(connection: Connection, id: String) -> Result<Model, Error> {
        let (base, entries) = listing(&connection)?;
        let same = |entry: &&Value| {
            [Some(text(&entry["id"])), text(&entry["id"]).strip_suffix(":latest")]
                .contains(&Some(&id))
        };
        // llama.cpp serves its one model under any name.
        let only = entries.first().filter(|it| entries.len() == 1 && it["owned_by"] == "llamacpp");
        let entry = entries.iter().find(same).or(only).ok_or_else(|| {
            Error::new(ErrorKind::Invalid, "model-not-found", format!("`{id}` is not listed"))
        })?;
        let window = window(entry).or_else(|| window_of_local_server(&base, entry));
        Ok(Model::new(&id, window).with_parameters(entry["meta"]["n_params"].as_u64()))
    }

    fn health(connection: Connection) -> Result<String, Error> {
        let count = Self::models(connection)?.len();
        Ok(format!("{count} model{}", if count == 1 { "" } else { "s" }))
    }

    fn pull(_: Connection, _: String) -> Result<(), Error> {
        Err(Error::new(ErrorKind::Invalid, "unsupported", "this API cannot download models"))
    }
}

/// The address that has answered, and its models.
fn listing(connection: &Connection) -> Result<(String, Vec<Value>), Error> {
    at_its_address(connection, |base| {
        let listing = fetch(&http::Request::get(format!("{base}/models")))?;
        Ok((base.to_owned(), items(listing.get("data").unwrap_or(&listing)).to_vec()))
    })
}

fn window(entry: &Value) -> Option<u32> {
    let places = [
        "/context_length",
        "/context_window",
        "/max_model_len",
        "/max_context_length",
        "/meta/n_ctx",
    ];
    places.iter().find_map(|place| count(entry.pointer(place)?)).filter(|tokens| *tokens > 0)
}

/// LM Studio and older builds of llama.cpp give the window only in their own APIs.
fn window_of_local_server(base: &str, entry: &Value) -> Option<u32> {
    let (path, place) = match text(&entry["owned_by"]) {
        "llamacpp" => ("props".into(), "/default_generation_settings/n_ctx"),
        "organization_owner" => {
            (format!("api/v0/models/{}", text(&entry["id"])), "/loaded_context_length")
        }
        _ => return None,
    };
    let about =
        fetch(&http::Request::get(format!("{}/{path}", base.trim_end_matches("/v1")))).ok()?;
    count(about.pointer(place)?)
}

/// Where the API may be, the likeliest first. A path is the user's word, and a bare host means the
/// usual `/v1`.
fn bases(endpoint: &str) -> Vec<String> {
    if let Some(base) =
        endpoint.strip_suffix("/chat/completions").or(endpoint.strip_suffix("/responses"))
    {
        return vec![base.into()];
    }
    let is_version = |segment: &str| matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..]);
    let path = Vec::from_iter(endpoint.split('/').skip(3));
    match (endpoint.to_owned(), format!("{endpoint}/v1")) {
        (given, _) if path.iter().any(|segment| is_version(segment)) => vec![given],
        (given, with_version) if path.is_empty() => vec![with_version, given],
        (given, with_version) => vec![given, with_version],
    }
}

/// Goes on to the other place only if there is no API at the first.
fn at_its_address<T>(
    connection: &Connection,
    call: impl Fn(&str) -> Result<T, Error>,
) -> Result<T, Error> {
    let is_absent =
        |error: &Error| error.code == "rejected" && error.message.starts_with("HTTP 404");
    // Azure's portal shows a resource's address without the API's path.
    let bases = match connection.endpoint.split('/').count() {
        3 if connection.provider == "azure" => vec![format!("{}/openai/v1", connection.endpoint)],
        _ => bases(&connection.endpoint),
    };
    call(&bases[0]).or_else(|first| match bases.get(1).filter(|_| is_absent(&first)) {
        Some(other) => {
            call(other).map_err(|second| if is_absent(&second) { first } else { second })
        }
        None => Err(first),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_with_a_path_is_used_as_it_is_given() {
        for (endpoint, expected) in [
            ("http://v1.example", &["http://v1.example/v1", "http://v1.example"][..]),
            ("http://h/v1", &["http://h/v1"]),
            ("http://h/api", &["http://h/api", "http://h/api/v1"]),
            ("http://h/v1beta/openai", &["http://h/v1beta/openai"]),
            ("http://h/chat/completions", &["http://h"]),
        ] {
            assert_eq!(super::bases(endpoint), expected);
        }
    }
}
