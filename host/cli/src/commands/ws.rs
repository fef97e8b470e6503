//! `cas ws`, and the output of `cas ws`, `cas route`, `cas sessions` and `cas search`.

use std::io::{self, IsTerminal};

use cas_api::{Action, Error, Outcome, Route, SessionId, TabAction};

use crate::{
    args::{Sessions, Ws},
    console,
    wiring::absolute,
};

pub fn action(command: Ws) -> Result<Action, Error> {
    let (name, action) = match command {
        Ws::List { all } => return Ok(Action::ListTabs { all }),
        Ws::Open { file } => return Ok(Action::OpenFile(absolute(&file)?)),
        Ws::Put { title, kind } => {
            if io::stdin().is_terminal() {
                console::note("Type the text, then Ctrl+D.");
            }
            return Ok(Action::Put { title, kind, text: console::read_input("the input")? });
        }
        Ws::Cat { name, version } => (name, TabAction::Read { version }),
        Ws::Save { name, file, force } => {
            (name, TabAction::SaveFile { file: file.as_deref().map(absolute).transpose()?, force })
        }
        Ws::Export { name, format, to } => (
            name,
            TabAction::Export { directory: to.as_deref().map(absolute).transpose()?, format },
        ),
        Ws::Restore { name, version } => (name, TabAction::Restore(version)),
        Ws::History { name } => (name, TabAction::History),
        Ws::Diff { name, from, to } => (name, TabAction::Diff { from, to }),
        Ws::Undo { name } => (name, TabAction::Undo),
        Ws::Redo { name } => (name, TabAction::Redo),
        Ws::Rm { name } => (name, TabAction::Delete),
    };
    Ok(Action::Tab { name, action })
}

pub fn on_sessions(command: Option<Sessions>) -> Action {
    match command {
        None | Some(Sessions::List) => Action::ListSessions,
        Some(Sessions::Rename { id, title }) => Action::RenameSession(SessionId(id), title),
        Some(Sessions::Rm { id }) => Action::DeleteSession(SessionId(id)),
    }
}

pub fn show(outcome: Outcome, json: bool) -> Result<(), Error> {
    match &outcome {
        Outcome::Tabs { tabs } if json => console::print_json(tabs),
        Outcome::History { versions } if json => console::print_json(versions),
        Outcome::Sessions { sessions } if json => console::print_json(sessions),
        Outcome::Hits { hits } if json => console::print_json(hits),
        Outcome::Skills { skills } if json => console::print_json(skills),
        Outcome::Days { days } if json => console::print_json(days),
        Outcome::Route(route) if json => console::print_json(route),
        _ if json => super::json::print_outcome(&outcome),
        Outcome::Tabs { tabs } => console::print_table(tabs.iter().map(|tab| {
            let mark = if tab.active { "*" } else { " " };
            let title =
                if tab.open { tab.title.clone() } else { format!("{} (closed)", tab.title) };
            [format!("{mark} {}", tab.id), tab.kind.to_string(), format!("v{}", tab.version), title]
        })),
        Outcome::History { versions } => console::print_table(versions.iter().map(|it| {
            [it.version.to_string(), time(it.time), it.author.to_string(), it.note.clone()]
        })),
        Outcome::Sessions { sessions } => console::print_table(sessions.iter().map(|s| {
            let directory = s.directory.display().to_string();
            [s.id.to_string(), time(s.updated), s.title.clone(), directory, s.tabs.join(", ")]
        })),
        Outcome::Hits { hits } => console::print_table(
            hits.iter()
                .map(|hit| [hit.session.to_string(), hit.place.to_string(), hit.excerpt.clone()]),
        ),
        Outcome::Skills { skills } => console::print_table(
            skills
                .iter()
                .map(|it| [it.kind.clone(), it.name.clone(), format!("{:.100}", it.description)]),
        ),
        Outcome::Days { days } => console::print_table(days.iter().map(|it| {
            let tokens = format!(
                "{} in ({} cached), {} out",
                it.input_tokens, it.cached_tokens, it.output_tokens
            );
            let cost = it.usd.map_or("price unknown".into(), cas_api::dollars);
            [it.day.clone(), it.provider.clone(), it.model.clone(), tokens, cost]
        })),
        Outcome::Route(route) => console::print_table([[describe(route)]]),
        Outcome::Tab { content, change: None, .. } => console::print_exact(content),
        Outcome::Text { text } | Outcome::Reply { text } => console::print_exact(text),
        Outcome::Tab { .. } | Outcome::Report { .. } => {
            console::note(&outcome.report());
            Ok(())
        }
        _ => Ok(()),
    }
}

fn describe(route: &Route) -> String {
    let mut words = vec![route.intent.clone()];
    words.extend(route.kind.map(|kind| kind.to_string()));
    words.extend(route.title.iter().chain(&route.targets).map(|title| format!("\"{title}\"")));
    words.extend(route.context.iter().map(|name| format!("with \"{name}\"")));
    words.extend(route.plugin.iter().map(|plugin| format!("(from {plugin})")));
    words.extend(route.problem.iter().map(|problem| format!("would fail: {problem}")));
    words.join(" ")
}

fn time(seconds: u64) -> String {
    let time = jiff::Timestamp::from_second(seconds as i64).unwrap_or_default();
    time.to_zoned(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}
