//! Computes where each Vim motion moves the cursor.

use super::{
    grammar::{Find, Motion},
    last_line,
    objects::partner,
};
use crate::{
    field::Field,
    motion::{Class, Words},
    rows::{Row, glyphs, width},
    text::Text,
    theme::Tone,
};

/// Columns are measured only this many bytes into a line.
const FURTHEST_COLUMN_BYTES: usize = 16 << 10;

/// How much of the text that a motion crosses an operator acts on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Exclusive,
    Inclusive,
    Lines,
}

pub fn go(motion: Motion, count: Option<usize>, field: &mut Field, last_find: &mut Option<Find>) {
    let (times, stride) = (count.unwrap_or(1) as isize, field.page.stride());
    let rows = match motion {
        Motion::Prefixed('j') => times,
        Motion::Prefixed('k') => -times,
        Motion::Key('\x06') => stride,
        Motion::Key('\x02') => -stride,
        Motion::Key('\x04') => stride / 2,
        Motion::Key('\x15') => -stride / 2,
        _ => 0,
    };
    if rows != 0 {
        if let Motion::Key(_) = motion {
            let (page, sheets) = field.view();
            page.scroll(sheets, rows);
        }
        field.go_by_rows(rows);
        return;
    }
    let goal = match motion {
        Motion::Key('j' | 'k') => Some(column(field)),
        Motion::Key('$') => Some(usize::MAX),
        _ => None,
    };
    if let Some((to, _)) = target(motion, count, field, last_find) {
        field.go_to(to);
        field.goal = goal;
    }
}

/// Returns the glyphs from `start` to `end`, as far as columns are measured.
fn measured(text: &Text, start: usize, end: usize) -> Row {
    let end = end.min(text.floor(start + FURTHEST_COLUMN_BYTES));
    glyphs(&text.slice(start..end), Some(start), Tone::Text)
}

fn column(field: &Field) -> usize {
    let (text, cursor) = (field.text(), field.cursor());
    field.goal.unwrap_or_else(|| width(&measured(text, text.line_at(cursor).start, cursor)))
}

fn at_column(text: &Text, line: usize, column: usize) -> usize {
    let (line, mut used) = (text.line(line), 0);
    let row = measured(text, line.start, line.end);
    let covering = row.iter().find(|glyph| {
        used += glyph.width;
        used > column
    });
    covering.and_then(|glyph| glyph.at).unwrap_or(line.end)
}

/// Returns the offset `count` graphemes to the right of `from`, stopping at the end of the line.
pub fn right(text: &Text, from: usize, count: usize) -> usize {
    let end = text.line_at(from).end;
    (0..count).fold(from, |at, _| if at < end { text.next(at) } else { at })
}

/// Returns a motion's destination and reach, or `None` if it fails, as `j` does on the last line.
pub fn target(
    motion: Motion,
    count: Option<usize>,
    field: &Field,
    last_find: &mut Option<Find>,
) -> Option<(usize, Reach)> {
    let (text, from, times) = (field.text(), field.cursor(), count.unwrap_or(1));
    let (line, last) = (text.line_of(from), last_line(text));
    let below = (line < last).then(|| last.min(line + times));
    let above = (line > 0).then(|| line.saturating_sub(times));
    let is_empty = |&line: &usize| text.line(line).is_empty();
    let repeat = |step: &dyn Fn(usize) -> usize| (0..times).fold(from, |at, _| step(at));
    let words = |key: char| Words { text, big: key.is_uppercase() };
    let numbered = |otherwise: usize| {
        (text.indented(count.map_or(otherwise, |it| last.min(it - 1))), Reach::Lines)
    };
    Some(match motion {
        Motion::Key('h') => {
            (repeat(&|at| text.previous(at).max(text.start_of(line))), Reach::Exclusive)
        }
        Motion::Key('l' | ' ') => (right(text, from, times), Reach::Exclusive),
        Motion::Key('j') | Motion::Prefixed('j') => {
            (at_column(text, below?, column(field)), Reach::Lines)
        }
        Motion::Key('k') | Motion::Prefixed('k') => {
            (at_column(text, above?, column(field)), Reach::Lines)
        }
        Motion::Key('+' | '\r') => (text.indented(below?), Reach::Lines),
        Motion::Key('-') => (text.indented(above?), Reach::Lines),
        Motion::Key('G') => numbered(last),
        Motion::Prefixed('g') => numbered(0),
        Motion::Key('0') => (text.start_of(line), Reach::Exclusive),
        Motion::Key('^') => (text.indented(line), Reach::Exclusive),
        Motion::Key('$') => (text.line(last.min(line + times - 1)).end, Reach::Exclusive),
        Motion::Key(key @ ('w' | 'W')) => {
            (repeat(&|at| words(key).next_start(at)).min(text.line(last).end), Reach::Exclusive)
        }
        Motion::Key(key @ ('b' | 'B')) => {
            (repeat(&|at| words(key).previous_start(at)), Reach::Exclusive)
        }
        Motion::Key(key @ ('e' | 'E')) => {
            let end = repeat(&|at| {
                text.previous(words(key).next_end(text.next(at)).min(text.line(last).end))
            });
            (end, Reach::Inclusive)
        }
        Motion::Prefixed(_) => {
            let words = words('e');
            let back = |at: usize| {
                let start =
                    if words.class(at) == Class::Space { at } else { words.around(at).start };
                let before = words.previous_start(start);
                text.previous(words.around(before).end).max(before).min(text.previous(start))
            };
            (repeat(&back), Reach::Inclusive)
        }
        Motion::Key('}') => {
            let step = |line: usize| (line..=last).skip_while(is_empty).find(is_empty);
            let found = (0..times).try_fold(line, |line, _| step(line));
            (found.map_or(text.line(last).end, |it| text.start_of(it)), Reach::Exclusive)
        }
        Motion::Key('{') => {
            let step = |line: usize| (0..=line).rev().skip_while(is_empty).find(is_empty);
            let found = (0..times).try_fold(line, |line, _| step(line));
            (text.start_of(found.unwrap_or(0)), Reach::Exclusive)
        }
        Motion::Key('%') => {
            let mut rest = text.after(from).take_while(|(_, c)| *c != '\n');
            (partner(text, rest.find(|(_, c)| "()[]{}".contains(*c))?.0)?, Reach::Inclusive)
        }
        Motion::Key(key @ (';' | ',')) => {
            let last = (*last_find)?;
            find(text, from, Find { forward: last.forward == (key == ';'), ..last }, times, true)?
        }
        Motion::Find(wanted) => find(text, from, *last_find.insert(wanted), times, false)?,
        Motion::To(place) => (place, Reach::Exclusive),
        Motion::Key(_) => return None,
    })
}

/// Finds the target of `f`, `F`, `t` or `T`. A repeated `t` (`again`) skips an adjacent match.
fn find(
    text: &Text,
    from: usize,
    Find { wanted, forward, till }: Find,
    times: usize,
    again: bool,
) -> Option<(usize, Reach)> {
    let skipped = usize::from(till && again && times == 1);
    let nth = |chars: &mut dyn Iterator<Item = (usize, char)>| {
        let line = chars.take_while(|(_, c)| *c != '\n').skip(skipped);
        line.filter(|(_, c)| *c == wanted).nth(times - 1).map(|(at, _)| at)
    };
    if forward {
        let at = nth(&mut text.after(right(text, from, 1)))?;
        Some((if till { text.previous(at) } else { at }, Reach::Inclusive))
    } else {
        let at = nth(&mut text.before(from))?;
        Some((if till { text.next(at) } else { at }, Reach::Exclusive))
    }
}
