//! A scripted model that thinks and calls tools, in any service's format and under its rules.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use regex::Regex;
use serde_json::{Value, json};

use super::{
    Cas, Ran, Reply, Server,
    history::{self, Item, THOUGHT},
    wire,
};

pub const PROVIDERS: [&str; 7] =
    ["ollama", "anthropic", "openai", "deepseek", "groq", "openrouter", "openai-compatible"];

/// The calls of one reply, each as `[name, arguments]`. A string is a final answer. In arguments,
/// `{tag}` is the latest tag that a result has shown.
pub type Round = Value;

pub enum Move {
    Say(Round),
    Raw(Reply),
}

#[derive(Clone)]
pub struct Model {
    pub server: Server,
    provider: &'static str,
    rejections: Arc<Mutex<Vec<String>>>,
}

pub fn bash(command: &str) -> Value {
    json!(["bash", { "command": command }])
}

pub fn read(path: &str) -> Value {
    json!(["read", { "path": path }])
}

pub fn write(path: &str, content: &str) -> Value {
    json!(["write", { "path": path, "content": content }])
}

pub fn replace(path: &str, old: &str, new: &str) -> Value {
    json!(["replace", { "path": path, "old": old, "new": new }])
}

impl Model {
    /// It says "Done." when it has no more rounds.
    pub fn playing(provider: &'static str, rounds: Vec<Round>) -> Self {
        Self::new(provider, move |round| {
            Move::Say(rounds.get(round).cloned().unwrap_or(json!("Done.")))
        })
    }

    pub fn new(
        provider: &'static str,
        script: impl Fn(usize) -> Move + Send + Sync + 'static,
    ) -> Self {
        Self::summarising(provider, || {}, script)
    }

    /// `script` gets the number of the round. A request with no tools is for a summary, which is
    /// given when `pause` returns.
    pub fn summarising(
        provider: &'static str,
        pause: impl Fn() + Send + Sync + 'static,
        script: impl Fn(usize) -> Move + Send + Sync + 'static,
    ) -> Self {
        Self::start(provider, pause, move |round, _| script(round))
    }

    /// `script` gets the user's first message, and the results of the calls since.
    pub fn heeding(script: impl Fn(&str, &[String]) -> Move + Send + Sync + 'static) -> Self {
        Self::start(
            "openai-compatible",
            || {},
            move |_, body| {
                let of = |role: &'static str| {
                    let messages = body["messages"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .filter(move |it| it["role"] == role);
                    messages.map(|it| it["content"].as_str().unwrap().to_owned())
                };
                script(&of("user").next().unwrap(), &of("tool").collect::<Vec<_>>())
            },
        )
    }

    fn start(
        provider: &'static str,
        pause: impl Fn() + Send + Sync + 'static,
        script: impl Fn(usize, &Value) -> Move + Send + Sync + 'static,
    ) -> Self {
        let (rejections, rounds) = (Arc::new(Mutex::new(Vec::new())), AtomicUsize::new(0));
        let (rejected, tag) = (rejections.clone(), Regex::new("#([0-9a-f]{8})]").unwrap());
        let server = Server::new(move |request| {
            let body = &request.body;
            let reply = if !body["messages"].is_array() && !body["input"].is_array() {
                Reply::status(404, "not found")
            } else if let Err(why) = history::check(provider, body) {
                rejected.lock().unwrap().push(why.clone());
                Reply::status(400, json!({ "error": { "message": why } }))
            } else if !body["tools"].is_array() {
                pause();
                Reply::body(render(provider, body, &json!("SUMMARY"), 0))
            } else {
                let round = rounds.fetch_add(1, Ordering::SeqCst);
                let mut text = match script(round, body) {
                    Move::Raw(reply) => return reply,
                    Move::Say(said) => said.to_string(),
                };
                if text.contains("{tag}") {
                    text = text
                        .replace("{tag}", &tag.captures_iter(&body.to_string()).last().unwrap()[1]);
                }
                Reply::body(render(provider, body, &text.parse().unwrap(), round))
            };
            reply.header("connection", "keep-alive")
        });
        Self { server, provider, rejections }
    }

    /// Points the user at it.
    pub fn serving(&self, mut cas: Cas) -> Cas {
        cas.env.extend(
            Cas::using(self.provider, &self.server.url)
                .env
                .into_iter()
                .filter(|it| it.0.contains("CAS_") || it.0.contains("KEY")),
        );
        cas.set("CAS_MODEL", "mock")
    }

    pub fn user(&self) -> Cas {
        self.serving(Cas::new())
    }

    /// The agent's requests, or with `false` those for a summary. No history may have been rejected.
    #[track_caller]
    pub fn bodies(&self, of_agent: bool) -> Vec<Value> {
        assert_eq!(*self.rejections.lock().unwrap(), [""; 0], "{}", self.provider);
        let bodies = self.server.asks().into_iter().map(|request| request.body);
        bodies.filter(|body| body["tools"].is_array() == of_agent).collect()
    }

    #[track_caller]
    pub fn last(&self) -> Value {
        self.bodies(true).pop().unwrap()
    }

    /// Those in the last request.
    #[track_caller]
    pub fn results(&self) -> Vec<String> {
        let result = |item| if let Item::Result(_, text) = item { Some(text) } else { None };
        history::items(&self.last()).into_iter().filter_map(result).collect()
    }
}

impl Cas {
    pub fn agent(&self, autonomy: &str) -> Ran {
        self.run(&["-p", "the task", "--agent", "--autonomy", autonomy])
    }

    /// Has the agent make these calls, one to a round, and gives their results.
    #[track_caller]
    pub fn calls(&mut self, autonomy: &str, calls: &[Value]) -> (Ran, Vec<String>) {
        let model =
            Model::playing("openai-compatible", calls.iter().map(|call| json!([call])).collect());
        self.env.extend(
            [
                ("CAS_PROVIDER", model.provider),
                ("CAS_BASE_URL", &model.server.url),
                ("CAS_MODEL", "mock"),
            ]
            .map(|(a, b)| (a.into(), b.into())),
        );
        let ran = self.agent(autonomy);
        assert!(!model.bodies(true).is_empty(), "{ran:#?}");
        (ran, model.results())
    }
}

/// It counts four bytes to a token.
fn render(provider: &str, body: &Value, said: &Round, round: usize) -> String {
    let (text, tokens) = (said.as_str().unwrap_or("On it."), body.to_string().len() / 4);
    let calls = said
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(at, call)| (at, format!("id{round}x{at}"), &call[0], &call[1]));
    match provider {
        "ollama" => {
            let calls: Vec<_> = calls.map(|(at, _, name, it)| json!({ "function": { "index": at, "name": name, "arguments": it } })).collect();
            wire::ollama_line(json!({ "thinking": THOUGHT, "content": text, "tool_calls": calls }))
                + &format!(
                    "{}\n",
                    json!({ "done": true, "done_reason": "stop", "prompt_eval_count": tokens, "eval_count": 7 })
                )
        }
        "anthropic" => {
            let signature = history::signature(body, body["messages"].as_array().unwrap().len());
            let thinking = vec![
                json!({ "type": "thinking_delta", "thinking": THOUGHT }),
                json!({ "type": "signature_delta", "signature": signature }),
            ];
            let mut blocks = vec![
                (json!({ "type": "thinking" }), thinking),
                (json!({ "type": "text" }), vec![json!({ "type": "text_delta", "text": text })]),
            ];
            blocks.extend(calls.map(|(_, id, name, it)| {
                (
                    json!({ "type": "tool_use", "id": id, "name": name }),
                    vec![json!({ "type": "input_json_delta", "partial_json": it.to_string() })],
                )
            }));
            let blocks: Vec<_> =
                blocks.iter().map(|(start, deltas)| (start.clone(), &deltas[..])).collect();
            wire::message(&blocks, if said.is_array() { "tool_use" } else { "end_turn" })
                .replace("\"input_tokens\":10", &format!("\"input_tokens\":{tokens}"))
        }
        "openai" => {
            let done = |item| json!({ "type": "response.output_item.done", "item": item });
            let calls = calls.map(|(_, id, name, it)| done(json!({ "type": "function_call", "call_id": id, "name": name, "arguments": it.to_string() })));
            let start = [
                done(
                    json!({ "type": "reasoning", "id": format!("rs_{round}"), "summary": [], "encrypted_content": "sealed" }),
                ),
                json!({ "type": "response.output_text.delta", "delta": text }),
            ];
            wire::sse(start.into_iter().chain(calls))
                + &wire::response_end(None).replace(":17", &format!(":{tokens}"))
        }
        _ => {
            let thinking = match provider {
                "deepseek" => json!({ "reasoning_content": THOUGHT }),
                "openrouter" => {
                    json!({ "reasoning": THOUGHT, "reasoning_details": history::details() })
                }
                _ => json!({ "reasoning": THOUGHT }),
            };
            let call = |(at, id, name, it): (_, _, _, &Value)| {
                wire::delta(
                    json!({ "tool_calls": [{ "index": at, "id": id, "function": { "name": name, "arguments": it.to_string() } }] }),
                )
            };
            let usage = json!({ "prompt_tokens": tokens, "completion_tokens": 7, "prompt_tokens_details": { "cached_tokens": tokens / 2 } });
            wire::delta(thinking)
                + &wire::text(text)
                + &calls.map(call).collect::<String>()
                + &wire::sse([json!({ "choices": [], "usage": usage })])
                + &wire::finish(if said.is_array() { "tool_calls" } else { "stop" })
        }
    }
}
