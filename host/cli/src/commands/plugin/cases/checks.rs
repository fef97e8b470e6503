//! Compares what has happened in a test case with what the case expects.

use std::fs;

use cas_api::{Error, PluginPane, Widget};

use super::{file::Expected, folders::Folders, player::Seen};

/// How the engine's notices begin when a hook has failed, has not run or has missed events.
const HOOK_PROBLEMS: [&str; 2] = ["The hook of ", "The hooks of "];

/// Returns each way in which the case has failed. `requests` has the text of each one to the model.
pub fn faults(
    expect: &Expected,
    reply: &Result<String, Error>,
    seen: &Seen,
    requests: &[String],
    folders: &Folders,
) -> Result<Vec<String>, Error> {
    let mut faults = Faults(seen.faults.clone());
    faults.check_reply(expect, reply);
    faults.check_log(expect.log.as_deref(), &seen.log);
    if let Some(intent) = &expect.intent {
        faults.require(*intent == seen.intent, "the intent", intent, &seen.intent);
    }

    faults.require_part("a request to the model with", expect.sent.as_deref(), requests);
    if let Some(part) = &expect.not_sent
        && let Some(request) = requests.iter().find(|request| request.contains(part))
    {
        faults.add("no request to the model with", part, request);
    }

    let status = Vec::from_iter(seen.screen.status.iter().map(|item| item.text.clone()));
    faults.require_part("a status item with", expect.status.as_deref(), &status);
    let panes = Vec::from_iter(seen.screen.panes.iter().map(text_of));
    faults.require_part("a pane with", expect.pane.as_deref(), &panes);
    faults.require_part("a notification with", expect.notification.as_deref(), &seen.notifications);

    for (name, wanted) in &expect.tabs {
        let got = seen.tabs.get(name);
        faults.require(
            got == Some(wanted),
            name,
            wanted,
            got.map_or("no such tab", String::as_str),
        );
    }
    for (name, wanted) in &expect.files {
        match fs::read_to_string(folders.path(name)?) {
            Ok(got) => faults.require(got == *wanted, name, wanted, &got),
            Err(cause) => faults.add(name, wanted, &cause.to_string()),
        }
    }
    Ok(faults.0)
}

struct Faults(Vec<String>);

impl Faults {
    fn add(&mut self, what: &str, wanted: &str, got: &str) {
        self.0.push(format!("expected {what} {wanted:?}\n     got {got:?}"));
    }

    fn require(&mut self, holds: bool, what: &str, wanted: &str, got: &str) {
        if !holds {
            self.add(what, wanted, got);
        }
    }

    /// Requires that one of `all` contains `part`, if the case has one.
    fn require_part(&mut self, what: &str, part: Option<&str>, all: &[String]) {
        if let Some(part) = part {
            self.require(all.iter().any(|it| it.contains(part)), what, part, &all.join("\n"));
        }
    }

    fn check_reply(&mut self, expect: &Expected, reply: &Result<String, Error>) {
        match (reply, &expect.error) {
            (Err(error), Some(words)) => {
                let error = as_installed(&error.to_string());
                self.require(error.contains(words), "an error with", words, &error);
            }
            (Ok(reply), Some(words)) => self.add("an error with", words, reply),
            (Err(error), None) => self.0.push(error.to_string()),
            (Ok(_), None) => {}
        }
        let Ok(reply) = reply.as_ref().map(|reply| reply.trim_end()) else { return };
        if let Some(wanted) = &expect.reply {
            self.require(wanted.trim_end() == reply, "the reply", wanted, reply);
        }
        if let Some(part) = &expect.contains {
            self.require(reply.contains(part), "a reply with", part, reply);
        }
    }

    /// Checks `expect.log`. A hook's failure is a fault too, unless that text is part of its notice.
    fn check_log(&mut self, wanted: Option<&str>, log: &[String]) {
        let is_in = |text: &str| {
            wanted.is_some_and(|part| text.contains(part) || as_installed(text).contains(part))
        };
        if let Some(part) = wanted {
            let whole = log.join("\n");
            self.require(is_in(&whole), "a log with", part, &whole);
        }
        for notice in log {
            if HOOK_PROBLEMS.iter().any(|start| notice.starts_with(*start)) && !is_in(notice) {
                self.0.push(notice.clone());
            }
        }
    }
}

/// Returns a message as it will read once the plugin is installed.
fn as_installed(text: &str) -> String {
    text.replacen("@dev", "", 1)
}

/// Returns a pane's title and then its widgets, with a line for each item, row and button.
fn text_of(pane: &PluginPane) -> String {
    let mut lines = vec![pane.title.clone()];
    for widget in &pane.widgets {
        match widget {
            Widget::Markdown { text } | Widget::Diff { text } => lines.push(text.clone()),
            Widget::List { items } => lines.extend(items.iter().map(|item| item.text.clone())),
            Widget::Table { columns, rows } => {
                lines.push(columns.join(" | "));
                lines.extend(rows.iter().map(|row| row.cells.join(" | ")));
            }
            Widget::Progress { label, done, total } => {
                lines.push(format!("{label} {done}/{total}"))
            }
            Widget::Buttons { buttons } => lines.extend(buttons.iter().map(|it| it.label.clone())),
        }
    }
    lines.join("\n")
}
