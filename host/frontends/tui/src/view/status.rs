//! Draws the status bar: key hints or the latest status message, and the model.

use cas_api::{Progress, Usage};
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
    let mut usage = facts.session.state.usage.map(usage).unwrap_or_default();
    usage.extend(crate::app::goal_summary(facts.goals));
    usage.extend(facts.is_served.then(|| "attached".to_owned()));
    let about = |most: usize| {
        // To save space, drop the provider's name first, then the model's, then the figures.
        let names = [facts.model, facts.model.split_once(' ').map_or("", |it| it.1), ""];
        let row = |name: &str| {
            joined([name.to_owned()].into_iter().chain(usage.clone()), usize::MAX, Tone::Muted)
        };
        names.into_iter().map(row).find(|row| width(row) <= most).unwrap_or_default()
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
    write_over(area.x + 1, area.y, canvas, left);
    write_over(area.right().saturating_sub(width(&right) as u16 + 1), area.y, canvas, right);
}

/// Joins as many of `parts` as fit in `most` columns.
fn joined(parts: impl IntoIterator<Item = String>, most: usize, tone: Tone) -> Row {
    let mut row = Row::new();
    for part in parts.into_iter().filter(|part| !part.trim().is_empty()) {
        let separator = if row.is_empty() { "" } else { " · " };
        let next = [label(separator, Tone::Muted), label(&part, tone)].concat();
        if width(&row) + width(&next) > most {
            break;
        }
        row.extend(next);
    }
    row
}

fn usage(Usage { input, output, cache_read, context, .. }: Usage) -> Vec<String> {
    let short = |tokens: u32| match tokens {
        ..1000 => tokens.to_string(),
        1000..10_000 => format!("{:.1}k", f64::from(tokens) / 1000.0),
        _ => format!("{}k", tokens / 1000),
    };
    let used = input.saturating_add(output);
    let percent = |part: u32, whole: u32| u64::from(part) * 100 / u64::from(whole.max(1));
    let context = context.map_or(format!("{} tokens", short(used)), |all| {
        format!("{}% of {}", percent(used, all), short(all))
    });
    vec![context, format!("cache {}%", percent(cache_read, input))]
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
        _ if session.question.is_some() => vec!["Enter answers", "Esc cancels"],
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
