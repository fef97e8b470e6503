//! The words after `/goal`.

use cas_api::{Checks, Error, GoalAction, GoalId, NewGoal};

use super::slash::first_word;

const USAGE: &str = "usage: /goal [add OBJECTIVE [--verify COMMAND] | show, why, pause, resume or cancel ID | answer ID.GATE WORDS]";

pub fn parse(text: &str) -> Result<GoalAction, Error> {
    let (verb, rest) = first_word(text);
    let (name, words) = first_word(rest);
    let named = || GoalId::with_item(name).map_err(|why| Error::usage("command", why).hint(USAGE));
    Ok(match (&*verb.to_lowercase(), words) {
        ("" | "list", _) if rest.is_empty() => GoalAction::List { all: false },
        ("add", _) => {
            // A phone's keyboard makes a dash of two hyphens.
            let parts = ["--verify", "—verify"].iter().find_map(|flag| rest.split_once(flag));
            let (objective, verify) = parts
                .map_or((rest, None), |(objective, verify)| (objective, Some(unquoted(verify))));
            let checks = Some(Checks { verify, accept: Vec::new() });
            GoalAction::Add(NewGoal { objective: objective.into(), checks, ..NewGoal::default() })
        }
        ("show" | "why", "") => GoalAction::Show(named()?.0),
        ("pause", "") => GoalAction::Pause(named()?.0),
        ("resume", "") => GoalAction::Resume(named()?.0),
        ("cancel", "") => GoalAction::Cancel(named()?.0),
        ("answer", _) => {
            named().map(|(goal, gate)| GoalAction::Answer { goal, gate, words: words.into() })?
        }
        _ => return Err(Error::usage("command", USAGE)),
    })
}

/// The command is the rest of the message, though whoever is used to a shell may quote it.
fn unquoted(command: &str) -> String {
    let command = command.trim_start_matches('=').trim();
    match shlex::split(command).as_deref() {
        Some([whole]) if command.starts_with(['"', '\'']) => whole.clone(),
        _ => command.to_owned(),
    }
}
