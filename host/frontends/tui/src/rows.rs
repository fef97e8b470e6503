//! Converts text to cells. All drawn text becomes [`Glyph`]s, which cannot hold control sequences.

use cas_api::CleanText;
use compact_str::CompactString;
use ratatui::{buffer::Buffer, layout::Rect, style::Style};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::theme::{TextStyle, Tone};

const TAB_STOP: usize = 4;
/// Closing punctuation, which must not start a row.
const CLOSING: &str = "，。、；：！？）》」』】”’,.;:!?)";
const OPENING: &str = "（「『《〈【“‘([";

/// One grapheme, ready to draw.
#[derive(Clone)]
pub struct Glyph {
    symbol: CompactString,
    pub width: usize,
    pub ink: TextStyle,
    /// The glyph's byte offset in the text, or `None` for decoration.
    pub at: Option<usize>,
}

pub type Row = Vec<Glyph>;

impl Glyph {
    pub fn is_space(&self) -> bool {
        self.symbol == " "
    }
}

/// Converts a line to glyphs. Invisible characters get a symbol, so code can hide nothing.
pub fn glyphs(text: &str, at: Option<usize>, ink: impl Into<TextStyle>) -> Row {
    let (ink, mut column) = (ink.into(), 0);
    let glyph = |(offset, grapheme): (usize, &str)| {
        let (symbol, width, ink) = match grapheme.as_bytes() {
            [b' '..=b'~'] => (grapheme.into(), 1, ink),
            b"\t" => (" ".into(), TAB_STOP - column % TAB_STOP, ink),
            b"\n" | b"\r\n" => (" ".into(), 1, ink),
            _ => match CleanText::visible(grapheme) {
                shown if shown.width() == 0 => ("·".into(), 1, Tone::Muted.into()),
                shown => (CompactString::new(&*shown), shown.width(), ink),
            },
        };
        column += width;
        Glyph { symbol, width, ink, at: at.map(|at| at + offset) }
    };
    text.grapheme_indices(true).map(glyph).collect()
}

/// Returns glyphs for decoration, which has no offset in any text.
pub fn label(text: &str, ink: impl Into<TextStyle>) -> Row {
    glyphs(text, None, ink)
}

pub fn width(row: &[Glyph]) -> usize {
    row.iter().map(|glyph| glyph.width).sum()
}

/// Truncates `row` with an ellipsis if it is wider than `most`.
pub fn fitted(mut row: Row, most: usize) -> Row {
    if width(&row) > most {
        let mut used = 0;
        row.retain(|glyph| {
            used += glyph.width;
            used < most
        });
        row.extend(label("…", row.last().map_or(TextStyle::default(), |last| last.ink)));
    }
    row
}

pub fn padded(row: Row, to: usize) -> Row {
    let mut row = fitted(row, to);
    row.extend(label(&" ".repeat(to.saturating_sub(width(&row))), Tone::Text));
    row
}

/// Wraps a line after spaces, which keeps paths whole, and next to wide characters. One space may
/// extend past the width. The first row starts with `lead`, and the others with `hang`.
pub fn wrap(line: &[Glyph], most: usize, lead: &[Glyph], hang: &[Glyph]) -> Vec<Row> {
    let (mut rows, mut rest) = (Vec::<Row>::new(), line);
    while !rest.is_empty() || rows.is_empty() {
        let margin = if rows.is_empty() { lead } else { hang };
        let margin = if width(margin) * 3 > most * 2 { &[] } else { margin };
        let mut used = width(margin);
        let fits = |glyph: &&Glyph| {
            used += glyph.width;
            used <= most + usize::from(glyph.is_space())
        };
        let fitting = rest.iter().take_while(fits).count().max(1).min(rest.len());
        let indentation = rest.iter().take_while(|glyph| glyph.is_space()).count();
        let may_break = |at: &usize| {
            let (last, next) = (&rest[at - 1], &rest[*at]);
            let beside_wide = last.width == 2 || next.width == 2;
            let clings = OPENING.contains(&*last.symbol) || CLOSING.contains(&*next.symbol);
            last.is_space() || (beside_wide && !next.is_space() && !clings)
        };
        let end = match fitting == rest.len() {
            true => fitting,
            false => (indentation + 1..=fitting).rev().find(may_break).unwrap_or(fitting),
        };
        rows.push([margin, &rest[..end]].concat());
        rest = &rest[end..];
    }
    rows
}

pub fn paragraph(text: &str, most: u16, ink: impl Into<TextStyle>) -> Vec<Row> {
    let ink = ink.into();
    text.lines().flat_map(|line| wrap(&label(line, ink), most.into(), &[], &[])).collect()
}

/// Draws as much of `row` as fits on the first row of `area`.
pub fn paint(
    buffer: &mut Buffer,
    area: Rect,
    row: &[Glyph],
    mut style: impl FnMut(&Glyph) -> Style,
) {
    let area = area.intersection(buffer.area);
    let mut x = area.x;
    for glyph in row {
        let end = x.saturating_add(glyph.width as u16);
        if end > area.right() || area.is_empty() {
            break;
        }
        let style = style(glyph);
        (x..end).for_each(|x| _ = buffer[(x, area.y)].set_symbol(" ").set_style(style));
        buffer[(x, area.y)].set_symbol(&glyph.symbol);
        x = end;
    }
}

#[cfg(test)]
pub fn plain(row: &[Glyph]) -> String {
    row.iter().map(|glyph| &*glyph.symbol).collect::<String>().trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_break_at_spaces_and_between_chinese_characters_but_not_before_a_stop() {
        let rows = |text, most| {
            Vec::from_iter(paragraph(text, most, Tone::Text).iter().map(|row| plain(row)))
        };
        assert_eq!(rows("see src/main.rs now", 11), ["see", "src/main.rs", "now"]);
        assert_eq!(rows("一二三，四五", 6), ["一二", "三，四", "五"]);
        assert_eq!(rows("abcdefgh", 3), ["abc", "def", "gh"]);
    }
}
