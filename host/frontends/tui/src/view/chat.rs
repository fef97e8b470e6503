//! Draws the chat pane: the conversation, plugins' panes, any open question, and the composer.

use cas_api::{Autonomy, Kind, Route, WaitingMessage};
use ratatui::layout::{Constraint, Layout, Rect};

use super::{Corner, caption, edge, framed, plugin_panes};
use crate::{
    app::{Focus, Session, UiState},
    page::Canvas,
    rows::{label, paragraph},
    theme::{TextStyle, Tone},
};

const MOST_COMPOSER_ROWS: u16 = 8;
const MOST_QUEUED_ROWS: usize = 3;
const MOST_MENU_ROWS: usize = 8;
const WIDEST_MENU: u16 = 80;

const WELCOME: [(&str, Tone); 7] = [
    ("Ask in plain words, English or Chinese:", Tone::Muted),
    ("create a python script that prints the first ten primes", Tone::Text),
    ("write a project proposal", Tone::Text),
    ("帮我做个购物清单", Tone::Text),
    ("Then edit it, or say \"run it\".", Tone::Muted),
    ("Shift+Tab gives your messages to the coding agent.", Tone::Muted),
    ("/ lists the commands, @ your tabs and files, and F1 the keys.", Tone::Muted),
];

/// Draws the chat pane in `area`. The completion menu may extend over all of `body`.
pub fn draw(
    area: Rect,
    body: Rect,
    canvas: &mut Canvas,
    session: &mut Session,
    ui: &mut UiState,
    agent: Option<Autonomy>,
) {
    let (width, (page, sheets)) = (area.width.saturating_sub(3), ui.composer.field.view());
    let typing = page.rows(sheets, width, MOST_COMPOSER_ROWS.min(area.height / 3).max(1)) + 2;
    let room = area.height.saturating_sub(typing).into();
    let asked = session.question.as_ref().map(|it| it.rows(width.saturating_sub(1)).len());
    let asking = asked.map_or(0, |rows| (rows + 2).min(room));
    let heights =
        [Constraint::Fill(1), Constraint::Length(asking as u16), Constraint::Length(typing)];
    let [log, asking, typing] = Layout::vertical(heights).areas(area);

    let log = plugin_panes::draw(log, canvas, &mut session.plugin_panes);
    draw_log(log, canvas, session);
    if let Some(question) = &mut session.question
        && question.draw(framed(asking, canvas, Tone::Yellow), canvas)
    {
        caption(asking, canvas, Corner::BottomLeft, "PgDn for more", Tone::Yellow.bold());
    }
    let is_reviewing = session.question.iter().flat_map(|it| &it.proposal).any(|it| it.has_focus);
    let has_focus =
        ui.focus == Focus::Chat && !is_reviewing && session.plugin_panes.focused.is_none();
    ui.composer.field.draw(framed(typing, canvas, edge(has_focus)), canvas, has_focus);
    if let Some((words, ink)) =
        ui.route.as_ref().and_then(preview).filter(|_| ui.composer.field.text().len() > 1)
    {
        caption(typing, canvas, Corner::TopLeft, &words, ink);
    }
    if let Some(level) = agent {
        let words = format!("agent · {level}");
        caption(typing, canvas, Corner::BottomRight, &words, Tone::Purple.bold());
    }
    let names = ui.attachments.iter().map(|it| it.file_name().unwrap_or_default());
    let attached: Vec<_> = names.map(|name| format!("+ {}", name.display())).collect();
    caption(typing, canvas, Corner::BottomLeft, &attached.join(" "), Tone::Green);

    if let Some(completion) = ui.composer.completion.as_ref().filter(|_| has_focus) {
        let height =
            (completion.picker.len().min(MOST_MENU_ROWS) as u16 + 2).min(typing.y - body.y);
        let menu = Rect::new(body.x, typing.y - height, body.width.min(WIDEST_MENU), height);
        let inner = framed(menu, canvas, Tone::Accent);
        completion.picker.draw(inner, canvas);
    }
}

fn draw_log(area: Rect, canvas: &mut Canvas, session: &mut Session) {
    let inner = framed(area, canvas, Tone::Muted);
    caption(area, canvas, Corner::TopLeft, "Chat", Tone::Text);
    if session.chat.is_empty() {
        let paragraphs =
            WELCOME.map(|(text, tone)| paragraph(text, inner.width.saturating_sub(1), tone));
        canvas.paint_rows(inner, &paragraphs.join(&Vec::new()));
    }
    let line = |message: &WaitingMessage| {
        let start: String = message.text.lines().take(1).flat_map(str::chars).take(200).collect();
        label(&format!("{} {start}", if message.is_held { "not sent:" } else { "…" }), Tone::Muted)
    };
    let waiting: Vec<_> =
        session.state.waiting.iter().rev().take(MOST_QUEUED_ROWS).rev().map(line).collect();
    let heights = [Constraint::Fill(1), Constraint::Length(waiting.len() as u16)];
    let [said, queued] = Layout::vertical(heights).areas(inner);
    session.chat.draw(said, canvas);
    canvas.paint_rows(queued, &waiting);
    let note = match session.state.waiting.iter().filter(|message| !message.is_held).count() {
        _ if waiting.is_empty() && !session.chat.page.is_following() => {
            "PgDn for the latest".into()
        }
        _ if waiting.is_empty() => String::new(),
        0 => "Up recalls what was not sent".into(),
        count => format!("{count} queued"),
    };
    caption(area, canvas, Corner::BottomRight, &note, Tone::Yellow);
}

/// Describes what Enter will do, such as "edit · Project Proposal".
fn preview(route: &Route) -> Option<(String, TextStyle)> {
    let Route { intent, kind, targets, title, context, candidates, problem, plugin } = route;
    let new = |kind: Kind| format!("new {kind} · {}", title.as_deref().unwrap_or_default());
    let with =
        if context.is_empty() { String::new() } else { format!(" · with {}", context.join(", ")) };
    Some(match (&**intent, problem) {
        ("command", _) if plugin.is_none() => return None,
        (_, Some(_)) if !candidates.is_empty() => {
            (format!("{intent} · asks which tab"), Tone::Yellow.into())
        }
        (_, Some(problem)) => (format!("{intent} · {problem}"), Tone::Red.into()),
        ("command", _) => (format!("command · {}", plugin.as_deref()?), Tone::Accent.bold()),
        ("agent" | "tool", _) => (format!("{intent}{with}"), Tone::Purple.bold()),
        ("chat", _) => (format!("chat{with}"), Tone::Muted.into()),
        ("create", _) => (new((*kind)?) + &with, Tone::Green.bold()),
        _ => (format!("{intent} · {}{with}", targets.join(", ")), Tone::Yellow.bold()),
    })
}
