//! Events and outcomes for `--json`: their data, and beside it the sentences that a user would read.

use std::process::ExitCode;

use cas_api::{Error, Event, Outcome, TurnUsage, Update};
use serde::Serialize;
use serde_json::{Value, json};

use crate::console;

#[derive(Serialize)]
struct Worded<'d, T> {
    #[serde(flatten)]
    data: &'d T,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    report: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    clashed: Option<bool>,
}

fn with_report<'d, T>(data: &'d T, outcome: &Outcome) -> Worded<'d, T> {
    let writes_tabs = matches!(outcome, Outcome::Tab { .. } | Outcome::Command { .. });
    let reports = writes_tabs || matches!(outcome, Outcome::Report { .. } | Outcome::Agent { .. });
    let (report, clashed) =
        (reports.then(|| outcome.report()), writes_tabs.then(|| outcome.clashed()));
    Worded { data, text: None, report, clashed }
}

pub fn print_outcome(outcome: &Outcome) -> Result<(), Error> {
    console::print_json(&with_report(outcome, outcome))
}

pub fn print_event(data: &Event) -> Result<(), Error> {
    match &data.update {
        Update::Done(outcome) => console::print_json(&with_report(data, outcome)),
        Update::Question(question) => {
            let text = Some(question.text());
            console::print_json(&Worded { data, text, report: None, clashed: None })
        }
        _ => console::print_json(data),
    }
}

/// Prints the one object of `--result-json`. `usage` is that of the requests that the client has seen.
pub fn print_result(
    outcome: Option<&Outcome>,
    status: &Result<ExitCode, Error>,
    usage: TurnUsage,
    has_schema: bool,
) -> Result<(), Error> {
    let text = match outcome {
        Some(Outcome::Reply { text } | Outcome::Text { text }) => text,
        Some(Outcome::Agent { text, .. } | Outcome::Command { text, .. }) => text,
        Some(Outcome::Tab { content, .. }) => content,
        _ => "",
    };
    let mut result = json!({
        "ok": status.as_ref().is_ok_and(|it| *it == ExitCode::SUCCESS),
        "text": text,
        "output": text.parse::<Value>().ok().filter(|_| has_schema),
        "report": outcome.map(Outcome::report),
        "usage": usage,
        "error": status.as_ref().err(),
    });
    if let Some(Outcome::Agent { usage, changed, failed_tool, .. }) = outcome {
        (result["usage"], result["changed"], result["failed_tool"]) =
            (json!(usage), json!(changed), json!(failed_tool));
    }
    console::print_json(&result)
}
