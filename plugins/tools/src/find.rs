//! `grep` and `glob`.

use std::fmt::Write;

use cas_sdk::{
    Error, ErrorKind,
    project::{self, Query, SkipReason, Skipped},
    text::regex_escaped,
};
use serde::Deserialize;

const NOTHING: &str = "[nothing found]";

#[derive(Deserialize)]
pub struct Find {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    ignore_case: Option<bool>,
    context: Option<u32>,
}

pub fn grep(find: Find) -> Result<String, Error> {
    let mut query = Query {
        path: find.path.unwrap_or_default(),
        glob: find.glob.filter(|glob| !glob.is_empty()),
        pattern: Some(find.pattern),
        ignore_case: find.ignore_case == Some(true),
        context: find.context.unwrap_or(0),
    };
    let found = search(&query);
    // Code such as `f(x)` is often meant as it stands.
    let literal = query.pattern.as_deref().filter(|it| it.contains(['(', '['])).map(regex_escaped);
    let has_missed = match &found {
        Ok(text) => text.starts_with(NOTHING),
        Err(error) => error.kind == ErrorKind::Invalid,
    };
    if !has_missed || literal.is_none() {
        return found;
    }
    query.pattern = literal;
    match search(&query)? {
        text if text.starts_with(NOTHING) => found,
        text => {
            Ok(format!("[nothing fits it as a regular expression; as plain text it is in]\n{text}"))
        }
    }
}

pub fn glob(Find { pattern, path, .. }: Find) -> Result<String, Error> {
    let (path, glob) = (path.unwrap_or_default(), Some(pattern));
    search(&Query { path, glob, pattern: None, ignore_case: false, context: 0 })
}

/// A file's name is given once, and not on each of its lines.
fn search(query: &Query) -> Result<String, Error> {
    let (findings, mut text) = (project::search(query)?, String::new());
    for file in &findings.files {
        let _ = writeln!(text, "{}", file.path);
        for line in &file.lines {
            let _ = writeln!(
                text,
                "{}{}{}",
                line.number,
                if line.is_match { ':' } else { '-' },
                line.text
            );
        }
    }
    match findings.is_complete {
        true if text.is_empty() => text = format!("{NOTHING}\n"),
        true => {}
        false => text += "[there is more; narrow the search]\n",
    }
    for Skipped { reason, paths, more } in &findings.skipped {
        let why = match reason {
            SkipReason::Ignored => "ignored; give one as path to search it",
            SkipReason::Secret => "secret",
            SkipReason::Binary => "binary",
            SkipReason::Special => "links or special files; give a link as path to follow it",
            SkipReason::Unreadable => "unreadable",
        };
        let more = (*more > 0).then(|| format!("{more} more"));
        let names = Vec::from_iter(paths.iter().cloned().chain(more)).join(", ");
        let _ = writeln!(text, "[skipped {names} ({why})]");
    }
    Ok(if text.ends_with("]\n") && findings.files.is_empty() {
        text.trim_end().into()
    } else {
        text
    })
}
