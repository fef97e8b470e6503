//! Implements `/steps`, and collects the part of the chat that the agent has not seen.

use std::fmt::Write;

use cas_api::{Code, Error, Outcome, Role, SessionId};
use cas_ports::history::{Entry, HookChange, Piece};
use cas_store::Read;
use cas_text::excerpt;

use crate::{record::typed_command, turn::Turn};

const CHAT_BYTES: usize = 8000;
const CHANGE_BYTES: usize = 160;
const SHOWN_BYTES: usize = 400;

/// Returns the last part of the chat since the agent's last turn, including reports of undos.
pub fn chat_since_agent(read: &Read, session: &cas_store::Session) -> Result<String, Error> {
    let mut bytes = 0;
    let recent = read.standing_exchanges(session, 0, |exchange| {
        bytes += exchange.messages.iter().map(|message| message.text.len()).sum::<usize>();
        exchange.is_by_agent || bytes > CHAT_BYTES
    })?;
    let mut text = String::new();
    for (_, exchange) in recent.iter().filter(|(_, exchange)| !exchange.is_by_agent) {
        if let Some((line, output)) = typed_command(exchange) {
            let _ = writeln!(text, "user ran: {line}\n{output}");
            continue;
        }
        let has_result =
            |it: &cas_store::Message| matches!(it.role, Role::Assistant | Role::Report);
        for message in exchange.messages.iter().filter(|_| exchange.messages.iter().any(has_result))
        {
            let _ = match message.role {
                Role::User => writeln!(text, "user: {}", message.text),
                Role::Assistant => writeln!(text, "assistant: {}", message.text),
                Role::Report => writeln!(text, "workbench: {}", message.text),
                _ => Ok(()),
            };
        }
    }
    Ok(cas_text::tail(&text, CHAT_BYTES).to_owned())
}

fn steps(read: &Read, session: &SessionId, back: usize) -> Result<String, Error> {
    let mut all = read.steps(session)?;
    all.retain(|(_, step)| step.entry != Entry::Rewound);
    let mut seen = std::collections::HashSet::new();
    let turns: Vec<_> =
        all.iter().map(|(_, it)| it.request).filter(|it| seen.insert(*it)).collect();
    let why = format!("the agent has had {} turns in this session", turns.len());
    let request = *turns.iter().rev().nth(back).ok_or_else(|| Error::usage(Code::Command, why))?;
    let entries: Vec<_> =
        all.iter().filter(|(_, it)| it.request == request).map(|(_, it)| &it.entry).collect();
    let short = |text: &str| excerpt(text.trim(), SHOWN_BYTES, "…").replace('\n', "\n     ");
    let changed = |HookChange { plugin, event, field, excerpt }: &HookChange| {
        let line = Vec::from_iter(excerpt.split_whitespace()).join(" ");
        format!(
            "  * {plugin} on {event}, {field}: {}",
            cas_text::excerpt(&line, CHANGE_BYTES, "…").replace('\n', " ")
        )
    };
    let (mut text, mut number) = (String::new(), 0);
    for (at, entry) in entries.iter().enumerate() {
        let pieces = match entry {
            Entry::Said { lead, words } => {
                let _ = writeln!(text, "> {}", short(if words.is_empty() { lead } else { words }));
                continue;
            }
            Entry::Changed(change) => {
                let _ = writeln!(text, "{}", changed(change));
                continue;
            }
            Entry::Reply { pieces, .. } => pieces,
            _ => continue,
        };
        let results = match entries.get(at + 1) {
            Some(Entry::Results(results)) => &results[..],
            _ => &[],
        };
        for piece in pieces {
            let _ = match piece {
                Piece::Text(said) => writeln!(text, "{}", short(said)),
                Piece::Call { id, name, arguments, .. } => {
                    number += 1;
                    let result = results.iter().find(|result| result.id == *id);
                    let ending = result
                        .map_or("unfinished", |it| if it.is_error { "failed" } else { "done" });
                    let approval = result
                        .and_then(|it| it.approval.as_ref())
                        .map_or(String::new(), |it| format!(", approval: {it}"));
                    let content = short(result.map_or("", |it| &it.content));
                    let call = format!("{name} {}", short(arguments));
                    let changes = result.iter().flat_map(|it| &it.changes);
                    let changes =
                        String::from_iter(changes.map(|it| format!("\n   {}", changed(it))));
                    writeln!(
                        text,
                        "{number:>3}. {call}{changes}\n     [{ending}{approval}] {content}"
                    )
                }
                Piece::Reasoning(_) => Ok(()),
            };
        }
    }
    Ok(text)
}

pub async fn review_steps(turn: &Turn, back: usize) -> Result<Outcome, Error> {
    let text = turn.session.read(move |read, own| steps(read, &own.id, back)).await?;
    turn.answer(Outcome::Text { text }).await
}
