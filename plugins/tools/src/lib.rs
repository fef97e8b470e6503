//! The agent's tools. The host decides what each may touch, and asks the user.

mod anchors;
mod edit;
mod find;
mod lines;
mod read;
mod replace;
mod tabs;

use cas_sdk::{
    Error, project, shell,
    tool::{Call, Guest, Output},
};
use serde::Deserialize;

struct Tools;
cas_sdk::export!(tool, Tools);

impl Guest for Tools {
    fn run(call: Call) -> Result<Output, Error> {
        let text = match call.name.as_str() {
            "read" => read::read(call.parse()?, call.room as usize),
            "write" => write(call.parse()?),
            "replace" => replace::replace(call.parse()?),
            "edit" => edit::edit(call.parse()?),
            "grep" => find::grep(call.parse()?),
            "glob" => find::glob(call.parse()?),
            "bash" => bash(call.parse()?),
            "tabs" => tabs::read(call.parse()?),
            "write_tab" => tabs::write(call.parse()?),
            other => Err(Error::invalid(format!("there is no tool {other}"))),
        };
        text.map(Output::from)
    }
}

#[derive(Deserialize)]
struct Write {
    path: String,
    content: String,
}

fn write(Write { path, content }: Write) -> Result<String, Error> {
    let tag = project::write(&path, &content)?;
    Ok(format!("[{path}#{tag}] written"))
}

#[derive(Deserialize)]
struct Bash {
    command: String,
    timeout: Option<u32>,
    network: Option<bool>,
    secrets: Option<bool>,
}

fn bash(Bash { command, timeout, network, secrets }: Bash) -> Result<String, Error> {
    let (network, secrets) = (network == Some(true), secrets == Some(true));
    let job = shell::Job { command, network, secrets, seconds: timeout };
    let shell::Outcome { output, status, .. } = shell::run(&job)?;
    let ending = match status {
        Some(0) if output.trim().is_empty() => return Ok("[no output]".into()),
        Some(0) => return Ok(output),
        Some(status) => format!("[exit {status}]"),
        None => "[timed out]".into(),
    };
    Err(Error::failed(format!("{}\n{ending}", output.trim_end()).trim_start_matches('\n')))
}
