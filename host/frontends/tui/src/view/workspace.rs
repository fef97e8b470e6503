//! Draws the tabs pane: the labels, the selected tab, and below it any streaming edit or offer.

use ratatui::layout::{Constraint, Layout, Rect};

use super::{Corner, caption, edge, framed, write_over};
use crate::{
    app::{Focus, Session, UiState, Writing},
    field::Field,
    page::{Canvas, Place},
    pane::{Overlay, Pane, PaneSource},
    panes::Panes,
    rows::{fitted, label, paragraph, width},
    search::Search,
    theme::{TextStyle, Tone},
};

const WIDEST_LABEL: usize = 32;
const MOST_STREAM_ROWS: u16 = 6;

pub fn draw(area: Rect, canvas: &mut Canvas, session: &mut Session, ui: &mut UiState) {
    let has_focus = ui.focus == Focus::Workspace;
    let inner = framed(area, canvas, edge(has_focus));
    ui.targets.labels = draw_labels(area, canvas, &session.panes);
    let Some(pane) = session.panes.current_mut() else {
        caption(area, canvas, Corner::TopLeft, "Tabs", Tone::Text);
        let words = "What you ask for opens here, and so does a file with /open.";
        let rows = paragraph(words, inner.width.saturating_sub(1), Tone::Muted);
        return canvas.paint_rows(inner, &rows);
    };
    let stream = match session.turn.as_mut().map(|turn| &mut turn.writing) {
        Some(Writing::Edit(id, stream)) if pane.tab().is_some_and(|tab| tab.id == *id) => {
            Some(&mut **stream)
        }
        _ => None,
    };
    let inner = draw_problem(inner, canvas, pane);
    let inner = draw_panel(inner, canvas, pane, stream);
    match &mut pane.overlay {
        Some(Overlay::Review(review)) => review.draw(inner, canvas, true),
        Some(Overlay::History(history)) => history.draw(inner, canvas),
        Some(Overlay::Offer) => {
            pane.offer.iter_mut().for_each(|offer| offer.draw(inner, canvas, true))
        }
        None if pane.editor.is_some() => draw_editor(inner, canvas, pane, ui.search.as_ref()),
        None => draw_reader(inner, canvas, pane, ui.search.as_ref(), has_focus),
    }
    let (words, tone) = state(pane);
    caption(area, canvas, Corner::BottomRight, &words, tone);
}

fn state(pane: &Pane) -> (String, Tone) {
    let tab = match &pane.about {
        PaneSource::Draft { is_streaming: true, .. } => return ("writing".into(), Tone::Yellow),
        PaneSource::Draft { .. } => return ("not applied: /keep or /discard".into(), Tone::Yellow),
        PaneSource::Tab(tab) => tab,
    };
    let count =
        |review: &crate::review::Review| format!("{} of {}", review.selected + 1, review.total);
    match (&pane.overlay, &pane.editor) {
        _ if pane.autosave.is_failing => ("not stored".into(), Tone::Red),
        (Some(Overlay::Review(review)), _) => {
            (format!("version {} · change {}", review.version, count(review)), Tone::Yellow)
        }
        (Some(Overlay::Offer), _) => {
            let change = pane.offer.as_ref().map(count).unwrap_or_default();
            (format!("offer · change {change}"), Tone::Yellow)
        }
        (Some(Overlay::History(_)), _) => ("history".into(), Tone::Yellow),
        (None, Some(editor)) => {
            let (text, cursor) = (pane.field.text(), pane.field.cursor());
            let unsaved = if pane.has_unstored_typing() { ", unsaved" } else { "" };
            let mode = editor.mode().map_or(String::new(), |mode| format!(" · {mode}"));
            (format!("editing{unsaved}{mode} · line {}", text.line_of(cursor) + 1), Tone::Yellow)
        }
        (None, None) => {
            let kind = tab.language.as_deref().unwrap_or(tab.kind.name());
            (format!("{kind} · version {}", tab.version), Tone::Muted)
        }
    }
}

/// Draws the tab labels, scrolled to show the selected one. Returns each label's area and index.
fn draw_labels(area: Rect, canvas: &mut Canvas, panes: &Panes) -> Vec<(Rect, usize)> {
    let room = usize::from(area.width.saturating_sub(4));
    let row = |at: usize| {
        let ink = if at == panes.selected {
            TextStyle(Tone::Accent, ratatui::style::Modifier::REVERSED)
        } else {
            Tone::Text.into()
        };
        let most = WIDEST_LABEL.min(room.saturating_sub(2));
        [label(" ", ink), fitted(label(&panes.all[at].label(), ink), most), label(" ", ink)]
            .concat()
    };
    if panes.all.is_empty() || room < 4 {
        return Vec::new();
    }
    let (mut first, mut used) = (panes.selected, width(&row(panes.selected)));
    while first > 0 && used + width(&row(first - 1)) < room {
        first -= 1;
        used += width(&row(first)) + 1;
    }
    if first > 0 {
        write_over(area.x + 1, area.y, canvas, label("‹", Tone::Accent));
    }
    let (mut x, mut places) = (area.x + 1 + u16::from(first > 0), Vec::new());
    for at in first..panes.all.len() {
        let (row, left) = (row(at), usize::from(area.right().saturating_sub(x + 2)));
        if width(&row) > left {
            write_over(area.right() - 2, area.y, canvas, label("›", Tone::Accent));
            break;
        }
        places.push((Rect::new(x, area.y, width(&row) as u16, 1), at));
        write_over(x, area.y, canvas, row.clone());
        x += width(&row) as u16 + 1;
    }
    places
}

/// Draws the reason why a draft was not applied. Returns the remaining area.
fn draw_problem(area: Rect, canvas: &mut Canvas, pane: &Pane) -> Rect {
    let PaneSource::Draft { draft, is_streaming: false } = &pane.about else { return area };
    let problem = draft.problem.as_deref().unwrap_or("this draft is unfinished");
    let problem = &problem[..problem.floor_char_boundary(1000)];
    let mut rows = paragraph(problem, area.width.saturating_sub(1), Tone::Red);
    rows.truncate(3);
    let heights = [Constraint::Length(rows.len() as u16 + 1), Constraint::Fill(1)];
    let [top, rest] = Layout::vertical(heights).areas(area);
    canvas.paint_rows(top, &rows);
    rest
}

/// Draws the model's streaming edit of the tab, or else its offer. Returns the remaining area.
fn draw_panel(
    area: Rect,
    canvas: &mut Canvas,
    pane: &mut Pane,
    stream: Option<&mut Field>,
) -> Rect {
    let hides_offer = matches!(pane.overlay, Some(Overlay::Offer | Overlay::History(_)));
    let offer = pane.offer.as_mut().filter(|_| !hides_offer);
    let split = |canvas: &mut Canvas, rows: u16, title: &str| {
        let heights = [Constraint::Fill(1), Constraint::Length(1), Constraint::Length(rows)];
        let [rest, rule, panel] = Layout::vertical(heights).areas(area);
        let line = [
            label("─ ", Tone::Muted),
            label(title, Tone::Yellow),
            label(&format!(" {}", "─".repeat(area.width.into())), Tone::Muted),
        ];
        canvas.paint_rows(Rect { width: rule.width.saturating_sub(1), ..rule }, &[line.concat()]);
        (rest, panel)
    };
    match (stream, offer) {
        (Some(stream), _) => {
            let (rest, panel) =
                split(canvas, MOST_STREAM_ROWS.min(area.height / 4), "the model is writing");
            let (page, sheets) = stream.view();
            page.draw(sheets, panel, canvas);
            rest
        }
        (None, Some(offer)) => {
            let by = match &offer.offer {
                _ if offer.is_own => "your words, which gave way to another client's".into(),
                Some((_, cas_api::Author::User)) => "typed in another client".into(),
                Some((_, author)) => format!("offered by {author}"),
                None => String::new(),
            };
            let (rest, panel) = split(canvas, offer.rows(area.width, area.height * 2 / 5), &by);
            offer.draw(panel, canvas, false);
            rest
        }
        (None, None) => area,
    }
}

fn draw_reader(
    area: Rect,
    canvas: &mut Canvas,
    pane: &mut Pane,
    search: Option<&Search>,
    has_focus: bool,
) {
    let (page, sheets) = pane.field.view();
    let in_view = page.lay_out(sheets, area);
    let found = search.map(|search| search.within(sheets[0].text(), in_view)).unwrap_or_default();
    page.paint(sheets, canvas, &[(&found, Tone::Found)]);
    // Keep the marker within the visible rows after scrolling.
    if let Some(((first, _), (last, _))) = page.shown().next().zip(page.shown().last()) {
        let marker = pane.marker.clamp(first, Place { row: usize::MAX, ..last });
        pane.marker = page.settle(sheets, marker).0.clamp(first, last);
    }
    if let Some((_, y)) = page.shown().find(|(place, _)| has_focus && *place == pane.marker) {
        write_over(area.x - 1, y, canvas, label("▎", Tone::Accent));
    }
}

fn draw_editor(area: Rect, canvas: &mut Canvas, pane: &mut Pane, search: Option<&Search>) {
    let digits = pane.field.text().lines().to_string().len().max(2);
    let widths = [Constraint::Length(digits as u16 + 1), Constraint::Fill(1)];
    let [numbers, area] = Layout::horizontal(widths).areas(area);
    let in_view = pane.field.lay_out(area);
    let found = search.map(|search| search.within(pane.field.text(), in_view)).unwrap_or_default();
    let selection = pane.editor.as_ref().and_then(|editor| editor.selection(&pane.field));
    let Field { page, sheet, fresh, .. } = &mut pane.field;
    let overlays =
        [(&fresh[..], Tone::Added), (&found, Tone::Found), (selection.as_slice(), Tone::Selected)];
    page.paint(std::slice::from_mut(sheet), canvas, &overlays);

    let (text, current) = (pane.field.text(), pane.field.text().line_of(pane.field.cursor()));
    let starts_line = |(it, _): &(Place, u16)| it.row == 0 && text.line_at(it.at).start == it.at;
    for (place, y) in pane.field.page.shown().filter(starts_line) {
        let line = text.line_of(place.at);
        let tone = if line == current { Tone::Accent } else { Tone::Muted };
        let number = label(&format!("{:>digits$}", line + 1), tone);
        canvas.paint_rows(Rect { y, height: 1, ..numbers }, &[number]);
    }
    canvas.cursor = pane.field.caret();
}
