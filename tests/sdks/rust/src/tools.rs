//! The tools, and the capabilities that a tool uses.

use cas_sdk::{
    Error,
    project::{self, Splice},
    shell,
    tool::{Call, Guest, Image, Output},
};
use serde::Deserialize;
use serde_json::Value;

use crate::{Probe, caught, or_none, text};

impl Guest for Probe {
    fn run(call: Call) -> Result<Output, Error> {
        match call.name.as_str() {
            "echo" => echo(&call),
            "rewrite" => rewrite(call.parse()?),
            _ => sh(call.parse()?),
        }
    }
}

fn echo(call: &Call) -> Result<Output, Error> {
    let arguments: Value = call.parse()?;
    if arguments["refuse"] == true {
        return Err(Error::invalid("not today"));
    }
    if let Some(data) = arguments.get("data") {
        return Ok(Output { data: Some(data.to_string()), .."".into() });
    }
    if arguments["picture"] == true {
        let images = vec![Image { media_type: "image/gif".into(), data: b"GIF89a".into() }];
        return Ok(Output { images, summary: Some("drew a dot".into()), .."a dot".into() });
    }
    Ok(format!("{} {arguments} {}", call.name, call.room > 0).into())
}

#[derive(Deserialize)]
struct Rewrite {
    path: String,
    #[serde(default)]
    unseen: bool,
}

fn rewrite(Rewrite { path, unseen }: Rewrite) -> Result<Output, Error> {
    let splice = |start, end, content: &str| Splice { start, end, bytes: content.into() };
    let old = project::read(&path)?;
    let length = old.content.len() as u64;
    project::shown(&path, 0, length)?;
    if !unseen {
        project::edit(&path, &old.tag, &[splice(0, length, "")])?;
    }
    let written = project::write(&path, "one two")?;
    let edited = project::edit(&path, &written, &[splice(0, 3, "é"), splice(7, 7, "!")])?;
    let now = project::read(&path)?;
    let findings = [
        text(now.content),
        (now.tag == edited).to_string(),
        or_none(project::recall(&path, &old.tag)?.map(text)),
        or_none(project::recall(&path, "none")?.map(text)),
        caught(project::edit(&path, &written, &[splice(0, 1, "")])),
    ];
    Ok(findings.join("|").into())
}

#[derive(Deserialize)]
struct Sh {
    command: String,
    #[serde(default)]
    network: bool,
    #[serde(default)]
    secrets: bool,
    seconds: Option<u32>,
}

fn sh(Sh { command, network, secrets, seconds }: Sh) -> Result<Output, Error> {
    let outcome = shell::run(&shell::Job { command, network, secrets, seconds })?;
    Ok(format!("{}|{}", or_none(outcome.status), outcome.output).into())
}
