//! The text that cas writes in a chat, and the parsing of the chat's own commands.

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

/// Splits a slash command into its lower-case name and the rest. Both are empty for other text.
pub fn command(text: &str) -> (String, &str) {
    let text = text.strip_prefix(['/', '／']).unwrap_or_default();
    let (verb, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (verb.to_lowercase(), rest.trim())
}

/// Returns whether the command concerns the running message, and so skips the queue.
pub fn skips_queue(verb: &str) -> bool {
    matches!(verb, "yes" | "no" | "pick" | "stop")
}

/// Returns the code that an answer must quote, so that a late one cannot answer another question.
fn code(question: &Question) -> String {
    format!("{:04}", question.id % 10_000)
}

fn is_choice(question: &Question) -> bool {
    question.approval.is_none() && !question.options.is_empty()
}

fn choices(question: &Question) -> String {
    let code = code(question);
    match question.approval {
        Some(_) => format!("/yes {code}\n/no {code} [why not]"),
        None if question.takes_text => format!(
            "Your next message is the answer.\n/yes {code}: take the default\n/no {code}: decline"
        ),
        None if !is_choice(question) => format!("/yes {code}\n/no {code}"),
        None => {
            let numbered = question.options.iter().zip(1..);
            let picks = numbered.map(|(option, at)| format!("/pick {code} {at}: {option}\n"));
            format!("{}/no {code}", picks.collect::<String>())
        }
    }
}

/// Formats a question followed by how to answer it. Returns `None` if that does not fit.
fn whole(question: &Question, fits: impl Fn(&str) -> bool) -> Option<String> {
    let shown = question.approval.as_ref().map_or("", |approval| &approval.shown);
    Some(joined([&*question.text(), shown, &choices(question)])).filter(|text| fits(text))
}

pub fn question(question: &Question, fits: impl Fn(&str) -> bool) -> String {
    whole(question, fits).unwrap_or_else(|| {
        let code = code(question);
        format!("A question is too long for a chat. Answer it in cas, or send /no {code}")
    })
}

/// Parses a chat command as an answer to `question`. Returns `None` if it is not a valid one.
pub fn answer(
    question: &Question,
    verb: &str,
    rest: &str,
    fits: impl Fn(&str) -> bool,
) -> Option<Action> {
    let (given, rest) =
        rest.split_once(char::is_whitespace).map_or((rest, ""), |(code, rest)| (code, rest.trim()));
    let (choice, reason) = match verb {
        _ if cas_api::narrow(given) != code(question) => return None,
        "no" => (None, Some(rest.to_owned()).filter(|why| !why.is_empty())),
        _ if whole(question, fits).is_none() => return None,
        "yes" if question.takes_text => (Some(0), Some(rest.to_owned())),
        "yes" if !is_choice(question) && rest.is_empty() => (Some(0), None),
        "pick"
            if is_choice(question)
                && let cas_api::Reply::Choice(at) = question.read(rest) =>
        {
            (Some(at), None)
        }
        _ => return None,
    };
    Some(Action::Answer { question: question.id, choice, reason, revision: None })
}

/// Makes a plain message the answer to `question`, if that takes text and the chat could show it.
pub fn text_answer(question: &Question, text: &str, fits: impl Fn(&str) -> bool) -> Option<Action> {
    let is_answer = question.takes_text && whole(question, fits).is_some();
    is_answer.then(|| Action::Answer {
        question: question.id,
        choice: Some(0),
        reason: Some(text.to_owned()),
        revision: None,
    })
}

pub fn ending(result: Result<Outcome, Error>, stored: Option<&Exchange>) -> String {
    let report = result.as_ref().map(Outcome::report).unwrap_or_default();
    let text = match result {
        Ok(Outcome::Reply { text } | Outcome::Text { text }) => text,
        Ok(Outcome::Report { .. }) => report,
        Ok(
            Outcome::Tab { content: text, .. }
            | Outcome::Command { text, .. }
            | Outcome::Agent { text, .. },
        ) => joined([&*text, &report]),
        Ok(_) => stored.map(exchange).unwrap_or_default(),
        Err(error) => error.to_string(),
    };
    if text.trim().is_empty() { "done".into() } else { text }
}

/// Returns the final result of an exchange, without the agent's steps.
fn exchange(exchange: &Exchange) -> String {
    let step_roles = [Role::User, Role::Call, Role::FailedCall, Role::Diff];
    let last_step = exchange.messages.iter().rposition(|it| step_roles.contains(&it.role));
    let rest = exchange.messages[last_step.map_or(0, |at| at + 1)..].iter();
    joined(rest.filter(|it| it.role != Role::Reasoning).map(|it| &*it.text))
}

fn joined<'t>(texts: impl IntoIterator<Item = &'t str>) -> String {
    let texts = texts.into_iter().map(str::trim_end).filter(|text| !text.is_empty());
    texts.collect::<Vec<_>>().join("\n\n")
}
