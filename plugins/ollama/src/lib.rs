//! Ollama's native API. Its OpenAI-compatible one cannot set the context window.

mod chat;

use std::time::Duration;

use cas_sdk::{Error, ErrorKind, http, provider::*};
use serde_json::{Value, json};

/// Ollama's own default of 4,096 tokens is too small to edit a few pages. It lowers this one to
/// the model's trained length by itself.
const DEFAULT_CONTEXT: u32 = 16_384;

struct Ollama;

cas_sdk::export!(provider, Ollama);

impl Guest for Ollama {
    fn generate(connection: Connection, request: Request) -> Result<Finish, Error> {
        let body = chat::body(&request, window(&connection))?;
        let call = http::Request::post_json(url(&connection, "chat"), &body);
        let mut finish = generate::<chat::Lines>(&request, &call)?;
        if let Some(usage) = &mut finish.usage {
            usage.context = loaded_window(&connection, &request.model);
        }
        Ok(finish)
    }

    fn models(connection: Connection) -> Result<Vec<Model>, Error> {
        let tags = fetch(&http::Request::get(url(&connection, "tags")))?;
        Ok(items(&tags["models"]).iter().map(|tag| Model::new(text(&tag["name"]), None)).collect())
    }

    fn describe(connection: Connection, model: String) -> Result<Model, Error> {
        let call = http::Request::post_json(url(&connection, "show"), &json!({ "model": model }));
        let shown = fetch(&call)?;
        let info = &shown["model_info"];
        let trained =
            count(&info[format!("{}.context_length", text(&info["general.architecture"]))]);
        Ok(Model {
            abilities: items(&shown["capabilities"]).iter().map(|a| text(a).to_owned()).collect(),
            extras: Vec::from_iter(
                shown["remote_host"].as_str().map(|host| ("relay".into(), host.into())),
            ),
            ..Model::new(&model, Some(window(&connection).min(trained.unwrap_or(u32::MAX))))
        }
        .with_parameters(info["general.parameter_count"].as_u64()))
    }

    fn health(connection: Connection) -> Result<String, Error> {
        let about = fetch(&http::Request::get(url(&connection, "version")))?;
        Ok(format!("version {}", text(&about["version"])))
    }

    fn pull(connection: Connection, model: String) -> Result<(), Error> {
        let call = http::Request::post_json(url(&connection, "pull"), &json!({ "model": model }));
        let mut succeeded = false;
        read_stream(&call, Framing::JsonLines, |data| {
            let line = checked(data)?;
            succeeded = line["status"] == "success";
            emit(&[Event::Progress(Progress {
                status: text(&line["status"]).to_owned(),
                done: line["completed"].as_u64().unwrap_or(0),
                total: line["total"].as_u64().unwrap_or(0),
            })]);
            Ok(if succeeded { Flow::Done } else { Flow::More })
        })?;
        let cut = || Error::new(ErrorKind::Unavailable, "cut", "the download stopped early");
        succeeded.then_some(()).ok_or_else(cut)
    }
}

fn url(connection: &Connection, path: &str) -> String {
    let base = &connection.endpoint;
    let base = base.strip_suffix("/v1").or(base.strip_suffix("/api")).unwrap_or(base);
    format!("{base}/api/{path}")
}

/// The same for every request, since a change makes Ollama load the model again.
fn window(connection: &Connection) -> u32 {
    connection.context.unwrap_or(DEFAULT_CONTEXT)
}

/// Only for display, so a failure here must not cost the user a finished reply.
fn loaded_window(connection: &Connection, model: &str) -> Option<u32> {
    let request = http::Request::get(url(connection, "ps")).within(Duration::from_secs(1));
    let body = request.send().ok()?.text().ok()?;
    let running: Value = parse(&body).ok()?;
    let untagged = |name: &str| name.trim_end_matches(":latest").to_ascii_lowercase();
    let is_ours = |loaded: &&Value| untagged(text(&loaded["name"])) == untagged(model);
    count(&items(&running["models"]).iter().find(is_ours)?["context_length"])
}

/// A line of a stream. After the first byte, errors come as lines too.
fn checked(data: &str) -> Result<Value, Error> {
    let line: Value = parse(data)?;
    if line["error"].is_null() { Ok(line) } else { Err(service_error(None, data)) }
}
