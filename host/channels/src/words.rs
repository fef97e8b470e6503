//! What is written in a chat, and how its own few commands are read.

use cas_api::{Action, Error, Exchange, Outcome, Question, Role};

pub const HELP: &str = "\
Write as you would in cas. This chat has a session of its own.
/agent TASK: have the agent work on the project
/goal add OBJECTIVE --verify COMMAND: hand over a goal
/goal: list the goals; /goal show, pause, resume or cancel ID
/goal answer ID.GATE WORDS: answer a goal's question
/stop: cancel what is at work in this chat";

pub fn stranger(channel: &str, sender: &str, has_tried: bool) -> String {
    let start =
        if has_tried { "That code is wrong, used or expired." } else { "You are not paired." };
    format!("{start} `cas channel pair {channel}` prints what to send here. Your id is {sender}.")
}

/// The name of a slash command in lower case, or else nothing, and the rest.
pub fn command(text: &str) -> (String, &str) {
    let text = text.strip_prefix(['/', '／']).unwrap_or_default();
    let (verb, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (verb.to_lowercase(), rest.trim())
}

/// Whether it is about the message that is at work, and so does not wait for it.
pub fn overtakes(verb: &str) -> bool {
    matches!(verb, "yes" | "no" | "pick" | "stop")
}

/// An answer has to name its question, since a chat may deliver it late, when another one is open.
fn code(question: &Question) -> String {
    format!("{:04}", question.id % 10_000)
}

fn is_choice(question: &Question) -> bool {
    question.approval.is_none() && !question.options.is_empty()
}

pub fn choices(question: &Question) -> String {
    let code = code(question);
    match question.approval {
        Some(_) => format!("/yes {code}\n/no {code} [why not]"),
        None if !is_choice(question) => format!("/yes {code}\n/no {code}"),
        None => {
            let picks = question
                .options
                .iter()
                .zip(1..)
                .map(|(option, at)| format!("/pick {code} {at}: {option}\n"));
            format!("{}/no {code}", picks.collect::<String>())
        }
    }
}

pub fn question(question: &Question) -> String {
    let shown = question.approval.as_ref().map_or("", |approval| &approval.shown);
    joined([&*question.text, shown, &choices(question)])
}

pub fn answer(question: Option<&Question>, verb: &str, rest: &str) -> Result<Action, String> {
    let question =
        question.ok_or("No question waits here. A goal's is answered with /goal answer.")?;
    let (given, rest) =
        rest.split_once(char::is_whitespace).map_or((rest, ""), |(code, rest)| (code, rest.trim()));
    let unfit = || format!("The question that waits takes one of:\n{}", choices(question));
    let (choice, reason) = match verb {
        _ if given != code(question) => return Err(unfit()),
        "no" => (None, Some(rest.to_owned()).filter(|why| !why.is_empty())),
        "yes" if !is_choice(question) && rest.is_empty() => (Some(0), None),
        "pick" if is_choice(question) => {
            (Some(question.read_option(rest).ok_or_else(unfit)?), None)
        }
        _ => return Err(unfit()),
    };
    Ok(Action::Answer { question: question.id, choice, reason })
}

pub fn ending(result: Result<Outcome, Error>, stored: Option<&Exchange>) -> String {
    let text = match result {
        Ok(Outcome::Reply { text } | Outcome::Text { text } | Outcome::Report { report: text }) => {
            text
        }
        Ok(Outcome::Tab { content: text, report, .. } | Outcome::Command { text, report, .. }) => {
            joined([&*text, &report])
        }
        Ok(Outcome::Agent { text, report, .. }) => joined([&*text, &report]),
        Ok(_) => stored.map(exchange).unwrap_or_default(),
        Err(error) => error.to_string(),
    };
    if text.trim().is_empty() { "done".into() } else { text }
}

/// What came of it, without the agent's steps.
fn exchange(exchange: &Exchange) -> String {
    let last_step = exchange
        .messages
        .iter()
        .rposition(|it| matches!(it.role, Role::User | Role::Call | Role::FailedCall | Role::Diff));
    let rest = exchange.messages[last_step.map_or(0, |at| at + 1)..].iter();
    joined(rest.filter(|it| it.role != Role::Reasoning).map(|it| &*it.text))
}

fn joined<'t>(texts: impl IntoIterator<Item = &'t str>) -> String {
    texts
        .into_iter()
        .map(str::trim_end)
        .filter(|text| !text.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}
