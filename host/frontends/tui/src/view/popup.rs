//! Draws a pop-up in the middle of the screen.

use ratatui::layout::{Constraint, Layout, Rect};

use super::{Corner, caption, framed};
use crate::{app::Popup, page::Canvas, rows::label, theme::Tone};

const WIDEST: u16 = 100;
const HELP_WIDTH: u16 = 80;
const MOST_LISTED: usize = 14;

pub fn draw(body: Rect, canvas: &mut Canvas, popup: &mut Popup) {
    let ((title, keys), if_empty) = (popup.words(), popup.if_empty());
    let area = match popup {
        Popup::Help { sheets, page, .. } => {
            let width = HELP_WIDTH.min(body.width);
            let rows = page.rows(sheets, width.saturating_sub(3), body.height);
            body.centered(Constraint::Length(width), Constraint::Length(rows + 2))
        }
        Popup::List { picker, .. } => {
            let rows = picker.as_ref().map_or(1, |it| it.len().clamp(1, MOST_LISTED)) as u16 + 4;
            let area =
                body.centered_horizontally(Constraint::Length(WIDEST.min(body.width.max(74) - 8)));
            // The list grows downwards, so that the input line does not move.
            let margin = area.height / 8;
            Rect { y: area.y + margin, height: rows.min(area.height - margin), ..area }
        }
    };
    let inner = framed(area, canvas, Tone::Accent);
    caption(area, canvas, Corner::TopLeft, title, Tone::Accent.bold());
    caption(area, canvas, Corner::BottomRight, keys, Tone::Muted);
    canvas.cursor = None;
    match popup {
        Popup::Help { sheets, page, .. } => page.draw(sheets, inner, canvas),
        Popup::List { typed, picker, .. } => {
            let heights = [Constraint::Length(1), Constraint::Length(1), Constraint::Fill(1)];
            let [line, rule, list] = Layout::vertical(heights).areas(inner);
            typed.draw(line, canvas, true);
            canvas.paint_rule(rule);
            match picker {
                Some(picker) if picker.len() > 0 => picker.draw(list, canvas),
                _ => canvas.paint_rows(list, &[label(if_empty, Tone::Muted)]),
            }
        }
    }
}
