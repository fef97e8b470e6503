//! Draws the status bar: key hints or the latest status message, plugins' items, and the model.

use cas_api::{Progress, StatusItem, StatusTone, plugin_label};
use ratatui::layout::Rect;

use super::write_over;
use crate::{
    app::{Focus, Purpose, Session, UiState},
    page::Canvas,
    pane::{Overlay, PaneSource},
    rows::{Row, fitted, label, width},
    theme::Tone,
};

/// The hints shrink to make room for the model's name, but not below this width.
const NARROWEST_HINTS: usize = 33;
const SEPARATOR: &str = " · ";

pub struct StatusInfo<'f> {
    pub session: &'f Session,
    pub jobs: &'f [Progress],
    pub model: &'f str,
    pub is_served: bool,
    pub goals: &'f [cas_api::GoalInfo],
    pub other_intent: Option<(&'static str, &'static str)>,
}

pub fn draw(area: Rect, canvas: &mut Canvas, facts: &StatusInfo, ui: &mut UiState) {
    let room = usize::from(area.width.saturating_sub(2));
    if let Some(line) = &mut ui.line {
        let prompt = match &line.purpose {
            Purpose::Find { forward: true } => "/",
            Purpose::Find { forward: false } => "?",
            Purpose::Command => ":",
            Purpose::Instruction(Some(_)) => "Change the selection: ",
            Purpose::Instruction(None) => "Change this tab: ",
        };
        let lead = label(prompt, Tone::Accent.bold());
        let used = (width(&lead) as u16 + 1).min(area.width);
        write_over(area.x + 1, area.y, canvas, lead);
        let rest = Rect { x: area.x + used, width: area.width - used, ..area };
        return line.field.draw(rest, canvas, true);
    }
    let mut notes: Vec<String> = crate::app::goal_summary(facts.goals).into_iter().collect();
    notes.extend(facts.is_served.then(|| "attached".to_owned()));
    let named = |name: &str| {
        joined([name.to_owned()].into_iter().chain(notes.clone()), usize::MAX, Tone::Muted)
    };
    let short_name = facts.model.split_once(' ').map_or("", |it| it.1);
    let about = |most: usize| {
        // To save space, drop the provider's name first, then the model's, then the notes.
        let names = [facts.model, short_name, ""];
        names.into_iter().map(named).find(|row| width(row) <= most).unwrap_or_default()
    };
    let (left, right) = match (facts.jobs.last(), &ui.status) {
        (None, None) => {
            let right = about(room.saturating_sub(NARROWEST_HINTS));
            (joined(hints(facts, ui), room.saturating_sub(width(&right) + 2), Tone::Text), right)
        }
        (job, status) => {
            let progress = job.map(|job| format!("{} {}", job.label, job.bar()));
            let words = progress.or(status.clone()).unwrap_or_default();
            let left = fitted(label(words.lines().next().unwrap_or_default(), Tone::Yellow), room);
            let right = about(room.saturating_sub(width(&left) + 2));
            (left, right)
        }
    };
    // Plugins get the room that is left, and that of the provider's name if more items then fit.
    let (items, free) = (&facts.session.state.screen.status, room.saturating_sub(width(&left) + 2));
    let items_beside = |own: &Row| width(&plugin_items(items, free.saturating_sub(width(own))));
    let shorter = named(short_name);
    let own = if items_beside(&shorter) > items_beside(&right) { shorter } else { right };
    let right = with_items(own, items, free);
    write_over(area.x + 1, area.y, canvas, left);
    write_over(area.right().saturating_sub(width(&right) as u16 + 1), area.y, canvas, right);
}

/// Joins as many of `parts` as fit in `most` columns.
fn joined(parts: impl IntoIterator<Item = String>, most: usize, tone: Tone) -> Row {
    let mut row = Row::new();
    for part in parts.into_iter().filter(|part| !part.trim().is_empty()) {
        let separator = if row.is_empty() { "" } else { SEPARATOR };
        let next = [label(separator, Tone::Muted), label(&part, tone)].concat();
        if width(&row) + width(&next) > most {
            break;
        }
        row.extend(next);
    }
    row
}

/// Returns as many of the plugins' `items` as fit in `most` columns, each followed by a separator.
fn plugin_items(items: &[StatusItem], most: usize) -> Row {
    let mut row = Row::new();
    for item in items {
        let tone = match item.tone {
            StatusTone::Plain => Tone::Text,
            StatusTone::Muted => Tone::Muted,
            StatusTone::Good => Tone::Green,
            StatusTone::Warning => Tone::Yellow,
            StatusTone::Bad => Tone::Red,
        };
        let name = label(&format!("{}: ", plugin_label(&item.plugin)), Tone::Muted);
        let next = [name, label(&item.text, tone), label(SEPARATOR, Tone::Muted)].concat();
        if width(&row) + width(&next) <= most {
            row.extend(next);
        }
    }
    row
}

/// Puts the `items` that fit in `most` columns before the host's `own` words.
fn with_items(own: Row, items: &[StatusItem], most: usize) -> Row {
    let mut row = plugin_items(items, most.saturating_sub(width(&own)));
    if own.is_empty() {
        row.truncate(row.len().saturating_sub(SEPARATOR.chars().count()));
    }
    row.extend(own);
    row
}

/// Returns the key hints for the current state, most useful first.
fn hints(facts: &StatusInfo, ui: &UiState) -> Vec<String> {
    let StatusInfo { session, other_intent, is_served, .. } = facts;
    let (pane, in_chat) = (session.panes.current(), ui.focus == Focus::Chat);
    let (overlay, editor) =
        (pane.and_then(|it| it.overlay.as_ref()), pane.and_then(|it| it.editor.as_ref()));
    let has_news = pane.is_some_and(|pane| pane.offer.is_some() || pane.is_unreviewed);
    let again = other_intent
        .filter(|_| in_chat && ui.composer.is_empty())
        .map(|(_, name)| format!("Ctrl+R resend as {name}"));
    let again = again.unwrap_or_default();
    let proposal = session.question.as_ref().and_then(|it| it.proposal.as_ref());
    let hints: Vec<&str> = match (overlay.filter(|_| !in_chat), editor, &session.turn) {
        _ if ui.popup.is_some() => Vec::new(),
        (_, Some(_), _) if session.question.is_some() => vec!["A question waits in the chat"],
        (Some(Overlay::Review(_)), ..) => {
            vec!["x reject", "Enter done", "Up Down choose", "Ctrl+Z undo all"]
        }
        (Some(Overlay::Offer), ..) => {
            vec!["Space take", "Enter done", "K take all", "D D discard", "Up Down choose"]
        }
        (Some(Overlay::History(_)), ..) => vec!["Enter restore", "Esc close", "Up Down choose"],
        (None, Some(editor), _) => {
            let review = if has_news { "Ctrl+O review" } else { "" };
            match editor.mode() {
                Some(_) => vec![review, ":w save", "Ctrl+K ask the model", ":q leave"],
                None => vec![review, "Esc save and leave", "Ctrl+K ask the model", "Ctrl+S save"],
            }
        }
        _ if session.question.is_some() && !ui.targets.shows_chat() => {
            vec!["A question waits: Tab"]
        }
        _ if session.is_asked_for_text() => vec!["Enter answers", "Esc declines"],
        _ if proposal.is_some() && ui.focus == Focus::Workspace => vec!["A change waits: Tab"],
        _ if proposal.is_some_and(|it| it.has_focus) => {
            vec!["y accept", "x reject hunk", "j k hunks", "e edit", "n no", "Esc back"]
        }
        _ if session.question.is_some() => vec!["Enter answers", "Esc cancels"],
        _ if session.plugin_panes.focused.is_some() => {
            vec!["Esc back", "Left Right choose", "Enter press", "Space fold", "Up Down scroll"]
        }
        (_, _, Some(turn)) => {
            let may_edit = if turn.intent == "edit" && !in_chat { "e edit meanwhile" } else { "" };
            let activity = if turn.intent == "run" { "running" } else { "working" };
            let may_detach = if *is_served { "/quit detaches" } else { "" };
            vec![activity, "Esc cancels", may_edit, may_detach, &again]
        }
        _ if in_chat && ui.composer.completion.is_some() => {
            vec!["Tab complete", "Up Down choose", "Esc close"]
        }
        _ if in_chat && overlay.is_some() => vec!["Tab review", "Esc dismiss", &again, "F1 help"],
        _ if in_chat && !again.is_empty() => vec![&again, "F1 help", "Enter send", "Tab tabs"],
        _ if in_chat => vec!["Enter send", "Tab tabs", "F1 help"],
        _ if pane.is_some_and(|it| matches!(it.about, PaneSource::Draft { .. })) => {
            vec!["K keep", "D D discard", "[ ] switch"]
        }
        _ if pane.is_some_and(|it| it.offer.is_some()) => {
            vec!["K take the offer", "D D discard", "Ctrl+D review", "e edit"]
        }
        _ => vec![
            "e edit",
            "[ ] switch",
            "Tab chat",
            "Ctrl+Z undo",
            "Ctrl+D review",
            "Ctrl+R history",
            "F1 help",
        ],
    };
    hints.into_iter().map(str::to_owned).collect()
}
