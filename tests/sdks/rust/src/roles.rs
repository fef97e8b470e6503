//! Every role but those of commands, tools and hooks.

use cas_sdk::{
    Error, advisor, channel,
    completer::{self, Completion},
    http,
    intent::{self, Outline, Proposal, Target},
    provider::{self, Connection, Finish, Model},
    runner::{self, Language, Launch, Source},
};
use serde_json::json;

use crate::Probe;

impl advisor::Guest for Probe {
    fn advise(occasion: advisor::Occasion) -> Result<Option<String>, Error> {
        Ok(occasion.message.contains("advise me").then(|| format!("a note on {}", occasion.action)))
    }
}

/// No case can start a channel, so this shows only that it fits its world.
impl channel::Guest for Probe {
    fn listen(_: channel::Account) -> Result<(), Error> {
        channel::connected()
    }

    fn send(account: channel::Account, post: channel::Post) -> Result<(), Error> {
        http::Request::new("POST", account.endpoint).body(post.text).send().map(drop)
    }
}

impl completer::Guest for Probe {
    fn complete(command: Option<String>, typed: String) -> Result<Vec<Completion>, Error> {
        let texts = match command {
            Some(command) => vec![format!("{command}:{typed}"), "second".into()],
            None => vec![format!("@{typed}s")],
        };
        Ok(texts.into_iter().map(|text| Completion { text, description: "More".into() }).collect())
    }
}

impl intent::Guest for Probe {
    fn propose(message: String) -> Vec<Proposal> {
        let (verb, title) = message.split_once(' ').unwrap_or((&message, ""));
        let document = Outline { kind: "document".into(), title: title.into(), language: None };
        let (action, required, outline) = match verb {
            "launch" => ("run".into(), Vec::new(), None),
            "jot" => ("create".into(), Vec::new(), Some(document)),
            "bin" => ("close".into(), vec![title.into()], None),
            _ => return Vec::new(),
        };
        let target = Target { required, hints: Vec::new(), kind: None };
        vec![Proposal { action, target, outline, ..Proposal::default() }]
    }

    fn name_tab(kind: String, request: String) -> Option<Outline> {
        Some(Outline { kind, title: format!("About {request}"), language: None })
    }
}

impl runner::Guest for Probe {
    fn recognise(source: Source) -> Option<Language> {
        let is_awk = source.content.starts_with("BEGIN");
        is_awk.then(|| Language { name: "awk".into(), extension: "awk".into() })
    }

    fn plan(source: Source) -> Result<Option<Launch>, Error> {
        if source.content.contains("system") {
            return Err(Error::invalid("no subprocesses"));
        }
        Ok(Some(Launch {
            language: "awk".into(),
            file: "main.awk".into(),
            support: vec![("data.txt".into(), "1".into())],
            programs: vec!["awk".into()],
            args: vec!["-f".into(), "main.awk".into()],
            env: vec![("LC_ALL".into(), "C".into())],
            extras: Vec::new(),
        }))
    }
}

/// Echoes some requests, so that the cases see what was sent. Its endpoint answers the rest.
impl provider::Guest for Probe {
    fn generate(connection: Connection, request: provider::Request) -> Result<Finish, Error> {
        let prompt = request.messages.last().map(provider::Message::text).unwrap_or_default();
        let pieces = match prompt.as_str() {
            "crash" => return Err(Error::failed("the provider gave up")),
            "effort?" => vec![crate::or_none(request.effort())],
            "héllo" => {
                let limit = crate::or_none(request.max_output_tokens);
                vec![format!("{}|{prompt}|{limit}", request.system)]
            }
            _ if prompt.contains("[echo]") => vec![prompt],
            _ => {
                let response =
                    http::Request::get(format!("{}/chat", connection.endpoint)).send()?;
                response.text()?.lines().map(str::to_owned).collect()
            }
        };
        for piece in &pieces {
            provider::emit(&[provider::Event::Text(piece.clone())]);
        }
        Ok(Finish {
            reason: provider::StopReason::End,
            detail: String::new(),
            usage: Some(provider::Usage::new(&json!(3), &json!(4))),
            parts: vec![provider::Part::Text(pieces.concat())],
            extras: Vec::new(),
        })
    }

    fn models(_: Connection) -> Result<Vec<Model>, Error> {
        Ok(vec![Model::new("small", None)])
    }

    fn describe(_: Connection, model: String) -> Result<Model, Error> {
        Ok(Model::new(&model, None))
    }

    fn health(_: Connection) -> Result<String, Error> {
        Ok("well".into())
    }

    fn pull(_: Connection, _: String) -> Result<(), Error> {
        Err(Error::invalid("it has nothing to download"))
    }
}
