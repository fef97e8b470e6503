//! Draws a frame from the workbench's state.

mod chat;
mod plugin_panes;
mod popup;
mod status;
mod workspace;

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    widgets::{Block, BorderType, Widget},
};

use crate::{
    app::{ClickAreas, Focus, Workbench},
    page::Canvas,
    proposal::ProposalView,
    rows::{Row, fitted, label, width},
    theme::{TextStyle, Tone},
};

/// The minimum width for two panes. A narrower terminal shows only the focused pane.
const TWO_PANES_FROM: u16 = 72;
/// The number of rows taken by the composer and by a question's borders.
const QUESTION_MARGIN: usize = 5;

impl Workbench {
    pub fn draw(&mut self, frame: &mut Frame) {
        let (area, other_intent) = (frame.area(), self.other_intent());
        let Self { palette, highlighter, session, ui, jobs, model, is_served, goals, .. } = self;
        let mut canvas = Canvas { buffer: frame.buffer_mut(), palette, highlighter, cursor: None };
        canvas.buffer.set_style(area, palette.base);

        let [body, foot] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(area);
        let [left, right] =
            Layout::horizontal([Constraint::Fill(9), Constraint::Fill(11)]).areas(body);
        if let Some(proposal) = session.question.as_mut().and_then(|it| it.proposal.as_mut()) {
            proposal.is_hidden = ui.focus != Focus::Chat;
        }
        let asked = session.question.as_ref().map(|it| it.rows(left.width.saturating_sub(4)).len());
        let needs_width = ui.focus == Focus::Chat
            && asked.is_some_and(|rows| rows + QUESTION_MARGIN > body.height.into());
        let (chat, workspace) = match ui.focus {
            _ if body.width >= TWO_PANES_FROM && !needs_width => (left, right),
            Focus::Chat => (body, Rect::ZERO),
            Focus::Workspace => (Rect::ZERO, body),
        };
        let proposal = session.question.as_mut().and_then(|it| it.proposal.as_mut());
        let proposal = proposal.filter(|it| !it.is_hidden);
        // With one pane, the proposal takes the place of the chat's log.
        let [workspace, chat] = match asked.filter(|_| proposal.is_some() && workspace.is_empty()) {
            Some(rows) => {
                let own = (rows + QUESTION_MARGIN).min((body.height / 3 * 2).into()) as u16;
                Layout::vertical([Constraint::Fill(1), Constraint::Length(own)]).areas(body)
            }
            None => [workspace, chat],
        };
        ui.targets = ClickAreas { chat, workspace, labels: Vec::new() };
        if let Some(proposal) = proposal {
            draw_proposal(workspace, &mut canvas, proposal);
        } else if !workspace.is_empty() {
            workspace::draw(workspace, &mut canvas, session, ui);
        }
        if !chat.is_empty() {
            let agent = (session.mode.agent && !session.keeps_to_workbench)
                .then_some(session.mode.autonomy);
            chat::draw(chat, body, &mut canvas, session, ui, agent);
        }
        let is_served = *is_served;
        let info = status::StatusInfo { session, jobs, model, is_served, goals, other_intent };
        status::draw(foot, &mut canvas, &info, ui);
        ui.popup.iter_mut().for_each(|open| popup::draw(body, &mut canvas, open));
        if let Some(cursor) = canvas.cursor {
            frame.set_cursor_position(cursor);
        }
    }
}

fn draw_proposal(area: Rect, canvas: &mut Canvas, proposal: &mut ProposalView) {
    let inner = framed(area, canvas, if proposal.has_focus { Tone::Accent } else { Tone::Yellow });
    let has_more = proposal.draw(inner, canvas);
    caption(area, canvas, Corner::TopLeft, proposal.name(), Tone::Text.bold());
    caption(area, canvas, Corner::BottomRight, &proposal.summary(), Tone::Yellow);
    caption(
        area,
        canvas,
        Corner::BottomLeft,
        if has_more { "PgDn for more" } else { "" },
        Tone::Yellow.bold(),
    );
}

/// Clears `area`, draws a border and returns the inner area. That has a one-column margin on the
/// left; on the right, a page keeps its own last column free.
fn framed(area: Rect, canvas: &mut Canvas, tone: Tone) -> Rect {
    let area = area.intersection(canvas.buffer.area);
    area.positions().for_each(|position| canvas.buffer[position].reset());
    let block = Block::bordered().border_type(BorderType::Rounded).style(canvas.palette.base);
    let inner = block.inner(area);
    block.border_style(canvas.palette.style(tone)).render(area, canvas.buffer);
    Rect { x: inner.x + inner.width.min(1), width: inner.width.saturating_sub(1), ..inner }
}

fn edge(is_focused: bool) -> Tone {
    if is_focused { Tone::Accent } else { Tone::Muted }
}

#[derive(Clone, Copy)]
enum Corner {
    TopLeft,
    BottomLeft,
    BottomRight,
}

fn caption(
    area: Rect,
    canvas: &mut Canvas,
    corner: Corner,
    words: &str,
    ink: impl Into<TextStyle>,
) {
    let (ink, room) = (ink.into(), area.width.saturating_sub(4));
    if !words.is_empty() && room > 0 && area.height > 1 {
        let row =
            [label(" ", ink), fitted(label(words, ink), room.into()), label(" ", ink)].concat();
        let (x, y) = match corner {
            Corner::TopLeft => (area.x + 1, area.y),
            Corner::BottomLeft => (area.x + 1, area.bottom() - 1),
            Corner::BottomRight => (area.right() - 1 - width(&row) as u16, area.bottom() - 1),
        };
        write_over(x, y, canvas, row);
    }
}

fn write_over(x: u16, y: u16, canvas: &mut Canvas, row: Row) {
    let area = Rect::new(x, y, width(&row) as u16, 1).intersection(canvas.buffer.area);
    area.positions().for_each(|position| canvas.buffer[position].reset());
    canvas.buffer.set_style(area, canvas.palette.base);
    canvas.paint_rows(area, &[row]);
}
