//! The `ast_grep` tool. It runs the user's ast-grep, which can read the project and change nothing.

use std::time::{Duration, Instant};

use cas_sdk::{
    Error, process,
    tool::{Call, Guest, Output},
};
use serde::Deserialize;

const PROGRAM: &str = "ast-grep";
const LONGEST_SEARCH: Duration = Duration::from_secs(60);
const POLL_MILLIS: u32 = 1000;
const NOTE_BYTES: usize = 100;

#[derive(Deserialize)]
struct Arguments {
    pattern: String,
    language: Option<String>,
    path: Option<String>,
}

struct AstGrep;
cas_sdk::export!(tool, AstGrep);

impl Guest for AstGrep {
    fn run(call: Call) -> Result<Output, Error> {
        let Arguments { pattern, language, path } = call.parse()?;
        // Joined to its option, a value cannot pass for another option.
        let mut args = ["run", "--color=never", "--heading=never"].map(String::from).to_vec();
        args.push(format!("--pattern={pattern}"));
        args.extend(language.filter(|it| !it.is_empty()).map(|it| format!("--lang={it}")));
        args.extend(["--".into(), path.filter(|it| !it.is_empty()).unwrap_or(".".into())]);
        process::start(PROGRAM, &args)?;
        let found = matches((call.room as usize).saturating_sub(NOTE_BYTES));
        process::stop(PROGRAM).and(found).map(Output::from)
    }
}

/// Reads the program's output until it ends, fills `room` or takes too long.
fn matches(room: usize) -> Result<String, Error> {
    let (start, mut bytes) = (Instant::now(), Vec::new());
    let note = loop {
        match process::read(PROGRAM, POLL_MILLIS) {
            Ok(more) => bytes.extend(more),
            // Its complaint, if it has one, follows a colon in this error.
            Err(end) if end.code == "closed" => match end.message.split_once(": ") {
                Some((_, complaint)) if bytes.is_empty() => return Err(Error::failed(complaint)),
                _ if bytes.is_empty() => break "[no match]",
                _ => break "",
            },
            Err(other) => return Err(other),
        }
        if bytes.len() > room || start.elapsed() > LONGEST_SEARCH {
            break "\n[The search was cut short. Narrow the pattern or the path.]";
        }
    };
    Ok(format!("{}{note}", String::from_utf8_lossy(&bytes[..bytes.len().min(room)])))
}
