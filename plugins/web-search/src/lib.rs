//! The `web_search` tool, for Brave Search, Tavily and SearXNG.

use cas_sdk::{
    Error,
    http::Request,
    json::{items, text},
    settings,
    tool::{Call, Guest, Output},
};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

const MOST_RESULTS: usize = 8;
const EXTRACT_CHARS: usize = 400;

#[derive(Deserialize)]
struct Settings {
    service: String,
}

#[derive(Deserialize)]
struct Arguments {
    query: String,
}

struct WebSearch;
cas_sdk::export!(tool, WebSearch);

impl Guest for WebSearch {
    fn run(call: Call) -> Result<Output, Error> {
        let (Settings { service }, Arguments { query }) = (settings::all()?, call.parse()?);
        let response =
            request(service.trim(), &query)?.header("accept", "application/json").send()?;
        if !(200..300).contains(&response.status()) {
            return Err(Error::failed(format!(
                "{service} has answered with status {}",
                response.status()
            )));
        }
        let not_json = |_| Error::failed(format!("{service} has not answered with JSON"));
        let answer: Value = response.text()?.parse().map_err(not_json)?;
        // Brave has its results under `web`, and calls an extract a description.
        let results =
            items(&answer.get("web").unwrap_or(&answer)["results"]).iter().take(MOST_RESULTS);
        let lines = results.map(|it| {
            let extract = text(it.get("content").unwrap_or(&it["description"]));
            format!("{}\n{}\n{extract:.EXTRACT_CHARS$}", text(&it["title"]), text(&it["url"]))
        });
        let all = Vec::from_iter(lines).join("\n\n");
        Ok(if all.is_empty() { "[no result]".into() } else { all }.into())
    }
}

fn request(service: &str, query: &str) -> Result<Request, Error> {
    let get = |address: &str, more: (&str, &str)| {
        let unfit = |_| {
            Error::failed(
                "the setting `service` must be brave, tavily or an address with http:// or https://",
            )
        };
        Ok(Request::get(Url::parse_with_params(address, [("q", query), more]).map_err(unfit)?))
    };
    match &*service.to_lowercase() {
        "brave" => {
            get("https://api.search.brave.com/res/v1/web/search", ("text_decorations", "false"))
        }
        "tavily" => {
            let body = json!({ "query": query, "max_results": MOST_RESULTS });
            Ok(Request::post_json("https://api.tavily.com/search", &body))
        }
        _ => get(
            &format!("{}/search", service.trim_end_matches('/').trim_end_matches("/search")),
            ("format", "json"),
        ),
    }
}
