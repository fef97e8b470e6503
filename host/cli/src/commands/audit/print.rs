//! Prints audit records one at a time, since a log can be too large to hold in memory.

use cas_api::Error;
use jiff::{Timestamp, tz::TimeZone};
use serde_json::Value;

use super::{Record, filter::is_unapproved, text};
use crate::console;

/// The fields left out of a line's details, as they rarely vary or have their own column.
const COMMON: [&str; 15] = [
    "format", "seq", "time", "host", "user", "account", "pid", "policy", "session", "project",
    "plugin", "event", "allowed", "prev", "hash",
];

pub struct Printer {
    json: bool,
    shows_users: bool,
    shows_commands: bool,
    count: usize,
}

pub fn local(time: Timestamp) -> String {
    time.to_zoned(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}

impl Printer {
    pub fn new(json: bool, shows_users: bool, shows_commands: bool) -> Self {
        Self { json, shows_users, shows_commands, count: 0 }
    }

    pub fn print(&mut self, record: &Record) -> Result<(), Error> {
        self.count += 1;
        if self.json {
            console::print_visible(if self.count == 1 { "[" } else { "," })?;
            return console::print_json(record);
        }
        let mut columns = vec![local(text(record, "time").parse().unwrap_or_default())];
        if self.shows_users {
            let name =
                text(record, if record.contains_key("account") { "account" } else { "user" });
            columns.push(format!("{name}@{}", text(record, "host")).trim_end_matches('@').into());
        }
        let (event, project) = (text(record, "event"), text(record, "project").to_owned());
        if self.shows_commands {
            let outcome = match event {
                "run" => "ran",
                "input" => "typed",
                _ if is_unapproved(record) => "unapproved",
                _ => "denied",
            };
            // A log from before commands were recorded has only the program.
            let command =
                text(record, if record.contains_key("command") { "command" } else { "program" });
            columns.extend([project, format!("{outcome:<10}"), command.replace('\n', "\\n")]);
        } else {
            columns.extend([format!("{event:<7}"), text(record, "plugin").into(), details(record)]);
            columns.extend(
                (!project.is_empty())
                    .then(|| format!("({project}, session {})", text(record, "session"))),
            );
        }
        columns.retain(|column| !column.is_empty());
        console::print_visible(&format!("{}\n", columns.join("  ").replace('\n', " ").trim_end()))
    }

    pub fn end(self) -> Result<(), Error> {
        let end = if self.count == 0 { "[]\n" } else { "]\n" };
        if self.json { console::print_visible(end) } else { Ok(()) }
    }
}

fn details(record: &Record) -> String {
    let field = |(key, value): (&String, &Value)| match value {
        Value::String(word) if !word.contains(char::is_whitespace) => format!("{key}={word}"),
        _ => format!("{key}={value}"),
    };
    let verb = match text(record, "event") {
        "denial" => "may not",
        "trial" => "would not be allowed to",
        _ => {
            let own = record.iter().filter(|(key, _)| !COMMON.contains(&key.as_str()));
            return own.map(field).collect::<Vec<_>>().join(" ");
        }
    };
    let line = record.get("line").map(|line| format!(":{line}")).unwrap_or_default();
    let [deed, rule, file] = ["deed", "rule", "file"].map(|key| text(record, key));
    let command =
        record.get_key_value("command").map(|it| format!(" {}", field(it))).unwrap_or_default();
    format!("{verb} {deed}: {rule} in {file}{line}{command}")
}
