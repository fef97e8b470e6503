//! The Vim commands that change text.

use std::ops::Range;

use cas_api::MAX_TEXT_BYTES;
use unicode_segmentation::UnicodeSegmentation;

use super::{
    LastSearches,
    grammar::{Motion, OperatorTarget},
    last_line,
    motions::{self, Reach},
    objects,
};
use crate::{
    editor::{Clipboard, EditorAction, shift, typing::TOO_LONG},
    field::{Field, unix_lines},
    motion::{Class, Words},
    text::Text,
};

#[derive(Clone)]
pub enum Span {
    Bytes(Range<usize>),
    Lines(Range<usize>),
}

impl Span {
    pub fn bytes(&self, text: &Text) -> Range<usize> {
        match self {
            Self::Bytes(bytes) => bytes.clone(),
            Self::Lines(lines) => text.start_of(lines.start)..text.start_of(lines.end),
        }
    }

    /// Extends the span to whole lines.
    pub fn lines(&self, text: &Text) -> Self {
        Self::Lines(self.numbers(text))
    }

    fn numbers(&self, text: &Text) -> Range<usize> {
        match self {
            Self::Bytes(bytes) => {
                text.line_of(bytes.start)
                    ..text.line_of(text.previous(bytes.end).max(bytes.start)) + 1
            }
            Self::Lines(lines) => lines.clone(),
        }
    }
}

/// Returns the span an operator acts on. For special cases, see Vim's `:help word` and `exclusive`.
pub fn span(
    operator: char,
    over: OperatorTarget,
    count: Option<usize>,
    field: &Field,
    sought: &mut LastSearches,
) -> Option<Span> {
    let (text, from, times) = (field.text(), field.cursor(), count.unwrap_or(1));
    let line = text.line_of(from);
    let motion = match over {
        OperatorTarget::Motion(motion) => motion,
        OperatorTarget::Search { forward } => {
            let search = sought.text.as_mut()?;
            search.forward = forward;
            Motion::To(search.nth(text, from, times)?)
        }
        OperatorTarget::Object(object) => return objects::find(object, times, text, from),
        OperatorTarget::Lines | OperatorTarget::Selection => {
            return Some(Span::Lines(line..(line + times).min(last_line(text) + 1)));
        }
    };
    if let Motion::Key(key @ ('w' | 'W')) = motion {
        let words = Words { text, big: key == 'W' };
        if operator == 'c' && words.class(from) != Class::Space {
            return Some(Span::Bytes(from..(0..times).fold(from, |at, _| words.next_end(at))));
        }
        let last =
            (1..times).fold(from, |at, _| words.next_start(at)).min(text.line(last_line(text)).end);
        if !text.line_at(last).is_empty() {
            return Some(Span::Bytes(from..words.next_start(last).min(text.line_at(last).end)));
        }
    }
    let (to, reach) = motions::target(motion, count, field, &mut sought.letter)?;
    let (start, end) = (from.min(to), from.max(to));
    let (first, last) = (text.line_of(start), text.line_of(end));
    let starts_a_line = start <= text.indented(first);
    Some(match reach {
        Reach::Lines => Span::Lines(first..last + 1),
        Reach::Inclusive => Span::Bytes(start..motions::right(text, end, 1)),
        Reach::Exclusive
            if last > first && end == text.start_of(last) && motion != Motion::Key('$') =>
        {
            match starts_a_line {
                true => Span::Lines(first..last),
                false => Span::Bytes(start..text.line(last - 1).end),
            }
        }
        Reach::Exclusive
            if operator == 'd' && last > first && starts_a_line && end == text.line(last).end =>
        {
            Span::Lines(first..last + 1)
        }
        Reach::Exclusive => Span::Bytes(start..end),
    })
}

pub fn apply(
    operator: char,
    span: Span,
    times: usize,
    field: &mut Field,
    clipboard: &mut Clipboard,
) {
    let (text, is_lines) = (field.text(), matches!(span, Span::Lines(_)));
    let (bytes, lines) = (span.bytes(text), span.numbers(text));
    let old = text.slice(bytes.clone()).into_owned();
    let lacks_an_end = is_lines && !old.ends_with('\n');
    if "dcy".contains(operator) && (is_lines || !old.is_empty()) {
        *clipboard =
            Clipboard { text: format!("{old}{}", if lacks_an_end { "\n" } else { "" }), is_lines };
    }
    match operator {
        'y' if is_lines && text.line_of(field.cursor()) == lines.start => {}
        'y' => field.go_to(bytes.start),
        'c' if is_lines => {
            field.replace(text.indented(lines.start)..text.line(lines.end - 1).end, "")
        }
        // Deleting every line keeps the final line ending.
        'd' if is_lines && bytes == (0..text.len()) => {
            field.replace(0..text.line(lines.end - 1).end, "")
        }
        'd' if lacks_an_end => field.replace(text.previous(bytes.start)..bytes.end, ""),
        'c' | 'd' => field.replace(bytes, ""),
        '>' | '<' => (0..times.min(100)).for_each(|_| shift(field, lines.clone(), operator == '>')),
        _ => {
            let turned = |c: char| match operator == 'U' || (operator == '~' && c.is_lowercase()) {
                true => c.to_uppercase().to_string(),
                false => c.to_lowercase().to_string(),
            };
            field.replace(bytes.clone(), &old.chars().map(turned).collect::<String>());
            field.go_to(bytes.start);
        }
    }
    if matches!(operator, '>' | '<') || (operator == 'd' && is_lines) {
        field.go_to(field.text().indented(lines.start.min(last_line(field.text()))));
    }
}

/// Implements `r`. Does nothing if fewer than `count` characters are left on the line.
pub fn overwrite(new: char, visual: Option<Span>, count: usize, field: &mut Field) {
    let (text, cursor) = (field.text(), field.cursor());
    let counted = cursor..motions::right(text, cursor, count);
    let bytes = visual.as_ref().map_or(counted, |span| span.bytes(text));
    let old = text.slice(bytes.clone()).into_owned();
    if visual.is_none() && old.graphemes(true).count() < count {
        return;
    }
    if new.is_control() {
        if new == '\r' && visual.is_none() {
            field.replace(bytes, field.line_end());
        }
        return;
    }
    let each = |old: &str| if old.ends_with('\n') { old.to_owned() } else { new.to_string() };
    field.replace(bytes.clone(), &old.graphemes(true).map(each).collect::<String>());
    field.go_to(if visual.is_some() { bytes.start } else { field.text().previous(field.cursor()) });
}

/// Joins lines, as `J` does.
pub fn join(visual: Option<Span>, count: usize, field: &mut Field) {
    let line = field.text().line_of(field.cursor());
    let lines = visual.map_or(line..line + count, |span| span.numbers(field.text()));
    for _ in 1..lines.len().max(2) {
        let text = field.text();
        if lines.start >= last_line(text) {
            break;
        }
        let (own, next) = (text.line(lines.start), text.indented(lines.start + 1));
        let is_spaced =
            own.is_empty() || text.char_at(text.previous(own.end)).is_some_and(char::is_whitespace);
        let needs_none = next == text.line(lines.start + 1).end || text.char_at(next) == Some(')');
        field.replace(own.end..next, if is_spaced || needs_none { "" } else { " " });
        field.go_to(own.end);
    }
}

/// Implements `p` and `P`. In visual mode, the text replaces the selection.
pub fn put(
    after: bool,
    visual: Option<Span>,
    count: usize,
    field: &mut Field,
    clipboard: &Clipboard,
) -> Option<EditorAction> {
    let (text, cursor, end) = (field.text(), field.cursor(), field.line_end());
    if text.len() + clipboard.text.len().saturating_mul(count) > MAX_TEXT_BYTES {
        return Some(EditorAction::Say(TOO_LONG));
    }
    let (new, line) =
        (unix_lines(&clipboard.text).replace('\n', end).repeat(count), text.line_of(cursor));
    let body = if clipboard.is_lines { new.strip_suffix(end).unwrap_or(&new) } else { &new };
    let point = |at: usize| at..at;
    let (bytes, before, behind) = match (visual, clipboard.is_lines) {
        _ if new.is_empty() => return None,
        (Some(Span::Lines(lines)), _) => {
            (text.start_of(lines.start)..text.line(lines.end - 1).end, "", "")
        }
        (Some(Span::Bytes(bytes)), true) => (bytes, end, end),
        (Some(Span::Bytes(bytes)), false) => (bytes, "", ""),
        (None, true) if after => (point(text.line(line).end), end, ""),
        (None, true) => (point(text.start_of(line)), "", end),
        (None, false) => (point(motions::right(text, cursor, usize::from(after))), "", ""),
    };
    let start = bytes.start + before.len();
    field.replace(bytes, &format!("{before}{body}{behind}"));
    field.go_to(match field.text() {
        text if clipboard.is_lines => text.indented(text.line_of(start)),
        _ if body.contains('\n') => start,
        text => text.previous(field.cursor()),
    });
    None
}

/// Moves the cursor or opens a line for `i`, `a`, `I`, `A`, `o` or `O`.
pub fn begin_insert(key: char, field: &mut Field) {
    let (text, cursor, end) = (field.text(), field.cursor(), field.line_end());
    let number = text.line_of(cursor);
    let (line, indented) = (text.line(number), text.indented(number));
    let indentation = text.slice(line.start..indented).into_owned();
    field.anchor = None;
    match key {
        'a' => field.go_to(motions::right(field.text(), cursor, 1)),
        'I' => field.go_to(indented),
        'A' => field.go_to(line.end),
        'o' => field.replace(line.end..line.end, &format!("{end}{indentation}")),
        'O' => {
            field.replace(line.start..line.start, &format!("{indentation}{end}"));
            field.go_to(indented);
        }
        _ => {}
    }
}
