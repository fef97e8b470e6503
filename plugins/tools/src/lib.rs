//! The agent's tools. The host decides what each may touch, and asks the user.

mod anchors;
mod commands;
mod edit;
mod find;
mod lines;
mod media;
mod read;
mod replace;
mod tabs;

use cas_sdk::{
    Error, project,
    tool::{Call, Guest, Output},
};
use serde::Deserialize;

struct Tools;
cas_sdk::export!(tool, Tools);

impl Guest for Tools {
    fn run(call: Call) -> Result<Output, Error> {
        let text = match call.name.as_str() {
            "read" => return read::read(call.parse()?, call.room as usize),
            "write" => write(call.parse()?),
            "replace" => replace::replace(call.parse()?),
            "edit" => edit::edit(call.parse()?),
            "grep" => find::grep(call.parse()?),
            "glob" => find::glob(call.parse()?),
            "bash" => commands::bash(call.parse()?),
            "job" => commands::job(call.parse()?),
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
