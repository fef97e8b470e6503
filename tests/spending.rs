//! What requests cost, the caps on that, and the catalogue of prices.

use serde_json::{Value, json};

use crate::harness::{
    Cas, Reply, Server, has,
    model::{Model, Move, read},
    tmux::Tmux,
    wire,
};

const FILE: &str = "home/.cas/config.toml";
const PRICE: &str =
    "[providers.openai-compatible]\nprice = { input = 3, output = 15, cache-read = 0.5 }\n";

/// At that price each request costs 0.15 + 0.025 + 0.15 dollars.
fn counting() -> Server {
    let usage = json!({ "prompt_tokens": 100_000, "completion_tokens": 10_000, "prompt_tokens_details": { "cached_tokens": 50_000 } });
    let body = wire::text("Hi.")
        + &wire::sse([json!({ "choices": [], "usage": usage })])
        + &wire::finish("stop");
    Server::replying([Reply::body(body)])
}

fn days(cas: &Cas) -> Value {
    cas.run(&["usage", "--json"]).ok().json()
}

#[test]
fn a_turn_a_session_and_a_day_each_have_their_cost_and_an_unknown_price_is_null() {
    let server = counting();
    let cas = Cas::with(&server);
    cas.write(FILE, PRICE);
    cas.agent("run").ok().says("100000 tokens in (50% cached), 10000 out, $0.3");
    assert_eq!(
        cas.run(&["-p", "/chat hi", "--new", "--json"]).ok().events("usage")[0]["usd"],
        0.325
    );
    cas.say("/chat hi").ok();
    let cost = cas.say("/cost").ok().stdout;
    ["this session: $0.65\n", "today: $0.9"].iter().for_each(|words| has(&cost, words));

    let session =
        cas.run(&["sessions", "--json"]).ok().json()[0]["id"].as_str().unwrap().to_owned();
    cas.run(&["sessions", "rm", &session]).ok();
    cas.write(FILE, "");
    cas.run(&["-p", "/chat hi", "--model", "unpriced"]).ok();
    let [priced, unpriced] = [0, 1].map(|at| days(&cas)[at].clone());
    assert_eq!(priced["day"], jiff::Zoned::now().date().to_string());
    let counts =
        ["model", "input_tokens", "output_tokens", "cached_tokens"].map(|key| &priced[key]);
    assert_eq!(json!(counts), json!(["mock", 300_000, 30_000, 150_000]));
    assert!((priced["usd"].as_f64().unwrap() - 0.975).abs() < 1e-9);
    assert_eq!((&unpriced["model"], &unpriced["usd"]), (&json!("unpriced"), &Value::Null));
    has(&cas.say("/cost").ok().stdout, "price unknown");
}

#[test]
fn at_a_cap_no_further_request_is_sent() {
    let server = counting();
    let cas = Cas::with(&server);
    cas.write(FILE, format!("{PRICE}[spending]\nsession-usd = 0.5\nday-usd = 0.9"));
    (0..2).for_each(|_| drop(cas.say("/chat hi").ok()));
    cas.say("/chat hi").exits(1).says("this session has cost $0.65, and its cap is $0.50");
    cas.run(&["-p", "/chat hi", "--new"]).ok();
    cas.run(&["-p", "hi", "--new", "--agent"]).exits(1).says("`day-usd`");
    assert_eq!(server.asks().len(), 3);

    cas.write(FILE, "");
    cas.run(&["-p", "hi", "--max-usd", "1"]).exits(2).says("the price of mock is unknown");
    assert_eq!(server.asks().len(), 3);
}

#[test]
fn a_script_s_limits_stop_the_agent_and_count_its_subagents() {
    let model = Model::heeding(|words, results| {
        Move::Say(match words {
            "delegate" => json!([["task", { "prompt": "look" }]]),
            _ => json!([read(&results.len().to_string())]),
        })
    });
    let cas = model.user();
    cas.run(&["-p", "look", "--agent", "--max-turns", "3"]).exits(1).says("after 3 rounds");
    assert_eq!(model.bodies(true).len(), 3);

    // A reply has seven tokens, which makes one dollar.
    cas.write(
        FILE,
        format!("[providers.openai-compatible]\nprice = {{ input = 0, output = {} }}", 1e6 / 7.0),
    );
    cas.run(&["-p", "delegate", "--agent", "--new", "--max-usd", "3.5"])
        .exits(1)
        .says("this turn has cost $4.00");
    assert_eq!(model.bodies(true).len(), 3 + 4);
    has(&cas.say("/cost").ok().stdout, "this session: $4.00");
}

#[test]
fn the_catalogue_gives_windows_and_prices_and_the_status_line_shows_them_with_the_branch() {
    let server = counting();
    let cas =
        Cas::using("gemini", &server.url).set("GEMINI_API_KEY", "key").set("CAS_MODEL", "large");
    let large = json!({ "limit": { "context": 1_000_000 }, "cost": { "input": 1, "output": 10, "tiers": [] } });
    cas.write(
        "project/api.json",
        json!({ "google": { "models": { "large": large } }, "other": { "models": { "a": {} } } })
            .to_string(),
    );
    cas.run(&["catalogue", "refresh", "api.json"]).ok().says("1 models");
    cas.write("project/api.json", "<html>");
    cas.run(&["catalogue", "refresh", "api.json"]).exits(1).says("is no catalogue");
    let usage = cas.say_json("/chat hi").ok().events("usage").remove(0);
    assert_eq!((&usage["usd"], &usage["context"]), (&json!(0.2), &json!(1_000_000)));

    crate::harness::Ran::from(cas.command("git").args(["init", "-qb", "topic"]).spawn().unwrap())
        .ok();
    let tmux = Tmux::start(&cas);
    tmux.resize(160, 30)
        .wait("topic")
        .send("/chat hi")
        .wait("11% of 1000k · $0.40")
        .wait("gemini large");
}

#[test]
fn a_cap_holds_for_a_server_that_reports_no_tokens_and_only_calls_tools() {
    let call = json!({ "index": 0, "id": "a", "function": { "name": "read", "arguments": "{\"path\":\"a\"}" } });
    let body = wire::sse([json!({ "choices": [{ "delta": { "tool_calls": [call] } }] })]);
    let server = Server::replying([Reply::body(body + &wire::finish("tool_calls"))]);
    let cas = Cas::with(&server);
    cas.write(FILE, PRICE);
    cas.run(&["-p", "go", "--agent", "--max-usd", "0.0001"]).exits(1).says("this turn has cost");
    assert_eq!(server.asks().len(), 1);
}
