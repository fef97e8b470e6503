//! Keeps notes across sessions in Markdown files: one for all projects, and one for each.

use cas_sdk::{
    Error,
    command::{self, Block, Invocation, Reply},
    files,
    hook::{self, Event, Verdict},
    project,
    tool::{self, Call, Output},
};
use serde::Deserialize;

const SHARED_FILE: &str = "~/cas-memory/all-projects.md";

#[derive(Deserialize)]
struct Arguments {
    text: String,
    everywhere: Option<bool>,
}

struct Memory;
cas_sdk::export!(hook, Memory);
cas_sdk::export!(tool, Memory);
cas_sdk::export!(command, Memory);

impl hook::Guest for Memory {
    fn handle(_session_start: Event) -> Result<Verdict, Error> {
        let mut context = String::new();
        for path in paths() {
            let notes = read(&path)?;
            if !notes.trim().is_empty() {
                context += &format!("Notes from earlier sessions, in {path}:\n{notes}\n");
            }
        }
        Ok(Verdict::context(context))
    }
}

impl tool::Guest for Memory {
    fn run(call: Call) -> Result<Output, Error> {
        let Arguments { text, everywhere } = call.parse()?;
        let note = Vec::from_iter(text.split_whitespace()).join(" ");
        if note.is_empty() {
            return Err(Error::invalid("`text` is empty"));
        }
        let path = match everywhere {
            Some(true) => SHARED_FILE.to_owned(),
            _ => project_file().ok_or_else(|| Error::invalid("there is no project here"))?,
        };
        let mut notes = read(&path)?;
        if !notes.is_empty() && !notes.ends_with('\n') {
            notes.push('\n');
        }
        files::write(&path, format!("{notes}- {note}\n").as_bytes())?;
        Ok(format!("Noted in {path}.").into())
    }
}

impl command::Guest for Memory {
    fn run(_: Invocation) -> Reply {
        let section = |path: String| -> Result<Block, Error> {
            let notes = read(&path)?;
            let notes = if notes.trim().is_empty() { "Nothing yet." } else { notes.as_str() };
            Ok(Block::Markdown(format!("`{path}`\n\n{notes}")))
        };
        paths().map(section).collect()
    }
}

fn paths() -> impl Iterator<Item = String> {
    [SHARED_FILE.to_owned()].into_iter().chain(project_file())
}

/// Returns the file for this project, or none if cas runs in a directory that is no project.
fn project_file() -> Option<String> {
    let root = project::locate(".").ok()??.target?;
    let folder = root.rsplit(['/', '\\']).next()?.replace(|c: char| !c.is_alphanumeric(), "-");
    // The FNV-1a hash of the path keeps apart two projects whose folders have the same name.
    let hash = root
        .bytes()
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    Some(format!("~/cas-memory/{folder:.40}-{hash:08x}.md"))
}

/// Returns a file's text, which is empty if the file does not exist yet.
fn read(path: &str) -> Result<String, Error> {
    match files::read(path) {
        Err(error) if error.code == "not-found" => Ok(String::new()),
        bytes => {
            String::from_utf8(bytes?).map_err(|_| Error::failed(format!("{path} is not UTF-8")))
        }
    }
}
