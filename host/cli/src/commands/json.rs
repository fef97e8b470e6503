//! Events and outcomes for `--json`: their data, and beside it the sentences that a user would read.

use cas_api::{Error, Event, Outcome, Update};
use serde::Serialize;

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
