//! Draws plugins' panes. Their blue double border sets them apart from a question.

use cas_api::plugin_label;
use ratatui::{
    layout::Rect,
    widgets::{Block, BorderType, Borders, Widget},
};

use super::{Corner, caption, write_over};
use crate::{
    page::Canvas,
    plugin_panes::{PaneView, PluginPanes},
    rows::{fitted, label},
    theme::Tone,
};

const MOST_CONTENT_ROWS: u16 = 12;
/// An open pane needs a row of content and its lower border, besides its title.
const FEWEST_OPEN_ROWS: u16 = 2;

/// Draws the panes at the bottom of `area`, in at most half of it. Returns the area above them.
pub fn draw(area: Rect, canvas: &mut Canvas, panes: &mut PluginPanes) -> Rect {
    let heights = heights(panes, area.width, area.height / 2);
    let above = Rect { height: area.height - heights.iter().sum::<u16>(), ..area };
    let mut y = above.bottom();
    for (at, (view, height)) in panes.all.iter_mut().zip(heights).enumerate() {
        view.area = Rect { y, height, ..area };
        draw_pane(view, canvas, panes.focused == Some(at));
        y += height;
    }
    above
}

/// Shares `room` rows between the panes: first a row for each title, and then rows for content.
/// The focused pane is served first, so that F2 reaches every pane however many there are.
fn heights(panes: &mut PluginPanes, width: u16, mut room: u16) -> Vec<u16> {
    let mut heights: Vec<u16> = vec![0; panes.all.len()];
    let mut others: Vec<usize> = (0..panes.all.len()).collect();
    others.retain(|at| Some(*at) != panes.focused);
    if let Some(at) = panes.focused.filter(|_| room > 0) {
        heights[at] = 1 + rows_below_title(&mut panes.all[at], width, room - 1);
        room -= heights[at];
    }
    others.truncate(room.into());
    room -= others.len() as u16;
    let mut open = others.iter().filter(|at| !panes.all[**at].is_folded).count() as u16;
    for at in others {
        let view = &mut panes.all[at];
        let share = (room / open.max(1)).max(FEWEST_OPEN_ROWS).min(room);
        let rows = rows_below_title(view, width, share);
        heights[at] = 1 + rows;
        room -= rows;
        open -= u16::from(!view.is_folded);
    }
    heights
}

/// Returns how many of `most` rows the pane's content and its lower border take.
fn rows_below_title(view: &mut PaneView, width: u16, most: u16) -> u16 {
    if view.is_folded || most < FEWEST_OPEN_ROWS {
        return 0;
    }
    let most_content = MOST_CONTENT_ROWS.min(most - 1);
    view.page.rows(&mut view.content.sheets, width.saturating_sub(3), most_content) + 1
}

fn draw_pane(view: &mut PaneView, canvas: &mut Canvas, has_focus: bool) {
    let (area, is_open) = (view.area, view.area.height > 1);
    if area.is_empty() {
        return;
    }
    let ink = if has_focus { Tone::Accent.bold() } else { Tone::Blue.into() };
    let borders = if is_open { Borders::ALL } else { Borders::TOP };
    let block = Block::new().borders(borders).border_type(BorderType::Double);
    let inner = block.inner(area);
    block.border_style(canvas.palette.style(ink)).render(area, canvas.buffer);
    let (sign, name) = (if is_open { '▾' } else { '▸' }, plugin_label(&view.declared.plugin));
    if area.width > 2 {
        let title = label(&format!(" {sign} {name}: {} ", view.declared.title), ink);
        write_over(area.x + 1, area.y, canvas, fitted(title, usize::from(area.width - 2)));
    }

    view.content.highlight(view.chosen.filter(|_| has_focus));
    let inner =
        Rect { x: inner.x + inner.width.min(1), width: inner.width.saturating_sub(1), ..inner };
    let (page, sheets) = (&mut view.page, &mut view.content.sheets);
    page.draw(sheets, inner, canvas);
    let has_more = page.shown().last().is_some_and(|(last, _)| page.step(sheets, last, 1) != last);
    caption(
        area,
        canvas,
        Corner::BottomRight,
        if has_more { "more · F2" } else { "F2" },
        Tone::Muted,
    );
}
