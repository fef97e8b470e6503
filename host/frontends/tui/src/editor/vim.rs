//! Vim emulation and its modes. Keys are buffered until they parse as a command.

mod grammar;
mod motions;
mod objects;
mod operators;
#[cfg(test)]
mod tests;

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use grammar::{Command, Find, OperatorTarget, Parsed, Verb};
use operators::Span;
use unicode_segmentation::UnicodeSegmentation;

use super::{Clipboard, EditorAction, typing::typed, usual_key};
use crate::{field::Field, motion::Words, search::Search, text::Text};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Mode {
    #[default]
    Normal,
    Insert,
    Visual,
    VisualLines,
}

#[derive(Default)]
pub struct Vim {
    mode: Mode,
    keys: Vec<char>,
    sought: LastSearches,
    /// The change that `.` repeats.
    last_change: Option<Change>,
    /// The change that entered the current insert mode.
    inserting: Option<Change>,
}

/// The last character search (`f`, `t`) and the last text search, for repeating them.
#[derive(Default)]
struct LastSearches {
    letter: Option<Find>,
    text: Option<Search>,
}

#[derive(Clone)]
struct Change {
    command: Command,
    selected: Option<Extent>,
    search: Option<Search>,
    /// The keys typed in the insert mode that the command entered.
    keys: Vec<KeyEvent>,
}

/// The size of a visual selection, which `.` reuses.
#[derive(Clone, Copy)]
struct Extent {
    mode: Mode,
    more_lines: usize,
    /// The number of characters before the last selected one, counted from the start of the
    /// selection or of its last line. `None` after `$`, which selects to the end of any line.
    column: Option<usize>,
}

impl Extent {
    fn of(mode: Mode, field: &Field) -> Option<Self> {
        let (text, anchor) = (field.text(), field.anchor.filter(|_| mode != Mode::Normal)?);
        let (start, last) = (anchor.min(field.cursor()), anchor.max(field.cursor()));
        let column = text.slice(start.max(text.line_at(last).start)..last).graphemes(true).count();
        let column = (field.goal != Some(usize::MAX)).then_some(column);
        Some(Self { mode, more_lines: text.line_of(last) - text.line_of(start), column })
    }

    /// Selects a region of this size, starting at the cursor.
    fn select(self, field: &mut Field) {
        let (text, cursor) = (field.text(), field.cursor());
        let line = last_line(text).min(text.line_of(cursor) + self.more_lines);
        let right = |count| motions::right(text, cursor.max(text.start_of(line)), count);
        field.go_to(self.column.map_or(text.line(line).end, right));
        field.anchor = Some(cursor);
    }
}

/// Returns the last line's index as Vim sees it: a final line feed does not start a new line.
fn last_line(text: &Text) -> usize {
    let last = text.lines() - 1;
    last - usize::from(last > 0 && text.line(last).is_empty())
}

/// Moves the cursor back onto a character. Only insert mode allows it past the end of a line.
fn rest_on_a_character(field: &mut Field) {
    let (text, goal) = (field.text(), field.goal);
    let line = text.line(text.line_of(field.cursor()).min(last_line(text)));
    if field.cursor() >= line.end {
        field.go_to(text.previous(line.end).max(line.start));
        field.goal = goal;
    }
}

impl Vim {
    pub fn new(field: &mut Field) -> Self {
        rest_on_a_character(field);
        Self::default()
    }

    pub fn mode(&self) -> String {
        let name = match self.mode {
            Mode::Normal => "NORMAL",
            Mode::Insert => "INSERT",
            Mode::Visual => "VISUAL",
            Mode::VisualLines => "VISUAL LINE",
        };
        format!("{name} {}", String::from_iter(&self.keys)).trim_end().to_owned()
    }

    pub fn last_search(&mut self) -> &mut Option<Search> {
        &mut self.sought.text
    }

    pub fn is_inserting(&self) -> bool {
        self.mode == Mode::Insert
    }

    pub fn selection(&self, field: &Field) -> Option<Range<usize>> {
        self.visual(field).map(|span| span.bytes(field.text()))
    }

    pub fn deselect(&mut self, field: &mut Field) {
        if self.mode != Mode::Insert {
            (self.mode, field.anchor) = (Mode::Normal, None);
            rest_on_a_character(field);
        }
    }

    fn visual(&self, field: &Field) -> Option<Span> {
        let (text, anchor) = (field.text(), field.anchor?);
        let (start, last) = (anchor.min(field.cursor()), anchor.max(field.cursor()));
        match self.mode {
            Mode::Visual => Some(Span::Bytes(start..text.next(last))),
            Mode::VisualLines => Some(Span::Lines(text.line_of(start)..text.line_of(last) + 1)),
            Mode::Normal | Mode::Insert => None,
        }
    }

    pub fn on_key(
        &mut self,
        key: KeyEvent,
        field: &mut Field,
        clipboard: &mut Clipboard,
    ) -> Option<EditorAction> {
        // If Esc and the next key arrive together, the terminal reports Alt with that key.
        if key.modifiers - KeyModifiers::SHIFT == KeyModifiers::ALT && key.code.as_char().is_some()
        {
            self.escape(field, clipboard);
            return self.on_key(key.code.into(), field, clipboard);
        }
        let is_control_c = (key.code, key.modifiers) == (KeyCode::Char('c'), KeyModifiers::CONTROL);
        if key.code == KeyCode::Esc || is_control_c {
            self.escape(field, clipboard);
            return None;
        }
        if self.mode == Mode::Insert {
            self.inserting.iter_mut().for_each(|change| change.keys.push(key));
            return usual_key(key, field, clipboard);
        }
        // The mouse may have started a selection, and an undo or a paste may have cleared one.
        self.mode = match (self.mode, field.anchor) {
            (_, None) => Mode::Normal,
            (Mode::Normal, Some(_)) if field.selection().is_some() => Mode::Visual,
            (mode, _) => mode,
        };
        // Another writer's change may have left the cursor after the last line.
        if self.mode == Mode::Normal {
            rest_on_a_character(field);
        }
        match (grammar::query(&self.keys), key.code) {
            (None, _) => self.keys.push(letter(key)?),
            (Some(query), KeyCode::Enter) => {
                self.keys.push('\r');
                if !query.is_empty() {
                    self.sought.text = Search::new(&query, true);
                }
            }
            (Some(query), KeyCode::Backspace) => {
                self.keys.truncate(if query.is_empty() { 0 } else { self.keys.len() - 1 })
            }
            (Some(_), _) => self.keys.push(typed(key)?),
        }
        let command = match grammar::parse(&self.keys, self.mode != Mode::Normal) {
            Parsed::Incomplete => return None,
            Parsed::Invalid => None,
            Parsed::Complete(command) => Some(command),
        };
        self.keys.clear();
        self.perform(command?, field, clipboard)
    }

    fn perform(
        &mut self,
        command: Command,
        field: &mut Field,
        clipboard: &mut Clipboard,
    ) -> Option<EditorAction> {
        let (revision, selected) = (field.sheet.revision(), Extent::of(self.mode, field));
        field.seal();
        let order = self.carry_out(command, field, clipboard);
        let searches = matches!(command.verb, Verb::Operate(_, OperatorTarget::Search { .. }));
        let search = self.sought.text.as_ref().filter(|_| searches).cloned();
        let change = move || Change { command, selected, search, keys: Vec::new() };
        let is_repeatable = !matches!(command.verb, Verb::Key('u' | '\x12' | '.'));
        if self.mode == Mode::Insert {
            self.inserting = is_repeatable.then(change);
            return order;
        }
        if is_repeatable && field.sheet.revision() != revision {
            self.last_change = Some(change());
        }
        // In visual mode the end of a line can be selected too.
        let is_past_end = field.text().line_of(field.cursor()) > last_line(field.text());
        if self.mode == Mode::Normal || is_past_end {
            rest_on_a_character(field);
        }
        order
    }

    fn carry_out(
        &mut self,
        command: Command,
        field: &mut Field,
        clipboard: &mut Clipboard,
    ) -> Option<EditorAction> {
        let (count, cursor, visual) =
            (command.count.unwrap_or(1), field.cursor(), self.visual(field));
        match (command.verb, visual) {
            (Verb::Go(motion), _) => {
                motions::go(motion, command.count, field, &mut self.sought.letter)
            }
            (Verb::Select(object), _) => {
                let span = objects::find(object, count, field.text(), cursor)?;
                self.mode =
                    if let Span::Lines(_) = span { Mode::VisualLines } else { Mode::Visual };
                let bytes = span.bytes(field.text());
                field.anchor = Some(bytes.start);
                field.go_to(field.text().previous(bytes.end).max(bytes.start));
            }
            (Verb::Operate(operator, over), visual) => {
                let span = match visual {
                    // In visual mode, a capital-letter operator acts on whole lines.
                    Some(span) if over == OperatorTarget::Lines => Some(span.lines(field.text())),
                    None => operators::span(operator, over, command.count, field, &mut self.sought),
                    span => span,
                }?;
                let times = if self.mode == Mode::Normal { 1 } else { count };
                (self.mode, field.anchor) =
                    (if operator == 'c' { Mode::Insert } else { Mode::Normal }, None);
                operators::apply(operator, span, times, field, clipboard);
                return (operator == 'y').then_some(EditorAction::Copied);
            }
            (Verb::Replace(new), visual) => {
                (self.mode, field.anchor) = (Mode::Normal, None);
                operators::overwrite(new, visual, count, field);
            }
            (Verb::Key(key @ ('v' | 'V')), _) => {
                let mode = if key == 'v' { Mode::Visual } else { Mode::VisualLines };
                field.anchor = (self.mode != mode)
                    .then(|| field.anchor.filter(|_| self.mode != Mode::Normal).unwrap_or(cursor));
                self.mode = if self.mode == mode { Mode::Normal } else { mode };
            }
            (Verb::Key('o'), Some(_)) => {
                let other = field.anchor.replace(cursor)?;
                field.go_to(other);
            }
            (Verb::Key(key @ ('p' | 'P' | 'J')), visual) => {
                (self.mode, field.anchor) = (Mode::Normal, None);
                match key {
                    'J' => operators::join(visual, count, field),
                    _ => return operators::put(key == 'p', visual, count, field, clipboard),
                }
            }
            (Verb::Key(key @ ('i' | 'a' | 'I' | 'A' | 'o' | 'O')), None) => {
                self.mode = Mode::Insert;
                operators::begin_insert(key, field);
            }
            (Verb::Key('~'), None) => {
                let end = motions::right(field.text(), cursor, count);
                operators::apply('~', Span::Bytes(cursor..end), 1, field, clipboard);
                field.go_to(end);
            }
            (Verb::Key(key @ ('u' | '\x12')), None) => {
                let steps = (0..count).take_while(|_| field.undo(key != 'u')).count();
                return (steps == 0).then_some(EditorAction::Say("No further change"));
            }
            (Verb::Key('.'), None) => {
                let Change { command: mut last, selected, search, keys } =
                    self.last_change.clone()?;
                self.sought.text = search.or(self.sought.text.take());
                match selected {
                    Some(extent) => {
                        self.mode = extent.mode;
                        extent.select(field);
                    }
                    None => last.count = command.count.or(last.count),
                }
                self.perform(last, field, clipboard);
                // Keep the original size, even if the end of the text cut this repeat short.
                let repeated = self.inserting.as_mut().or(self.last_change.as_mut());
                repeated.into_iter().for_each(|change| change.selected = selected);
                if self.mode == Mode::Insert {
                    keys.into_iter().for_each(|key| _ = self.on_key(key, field, clipboard));
                    self.escape(field, clipboard);
                }
            }
            (Verb::Key(key @ ('/' | '?')), _) => {
                return Some(EditorAction::Search { forward: key == '/' });
            }
            (Verb::Key(key @ ('n' | 'N')), _) => {
                return Some(EditorAction::Next { onward: key == 'n' });
            }
            (Verb::Key('*'), _) => {
                let word = Words { text: field.text(), big: false }.around(cursor);
                return Some(EditorAction::SearchFor(field.text().slice(word).into_owned()));
            }
            (Verb::Key(':'), _) => return Some(EditorAction::CommandLine),
            (Verb::Key('Z'), _) => return Some(EditorAction::Leave),
            (Verb::Key(_), _) => {}
        }
        None
    }

    fn escape(&mut self, field: &mut Field, clipboard: &mut Clipboard) {
        if let Some(change) = self.inserting.take() {
            let Change { command, keys, .. } = &change;
            // Apply the count: "3ix" inserts three times, and "3o" opens three lines.
            let times =
                if let Verb::Key(_) = command.verb { command.count.unwrap_or(1) } else { 1 };
            let new_line =
                matches!(command.verb, Verb::Key('o' | 'O')).then(|| KeyCode::Enter.into());
            let room = cas_api::MAX_TEXT_BYTES.saturating_sub(field.text().len());
            let times = times.min(1 + room / (size_of::<char>() * (keys.len() + 1)));
            for key in (1..times).flat_map(|_| new_line.iter().chain(keys)) {
                usual_key(*key, field, clipboard);
            }
            self.last_change = Some(change);
        }
        if self.mode == Mode::Insert {
            let text = field.text();
            field.go_to(text.previous(field.cursor()).max(text.line_at(field.cursor()).start));
        }
        (self.mode, field.anchor, self.keys) = (Mode::Normal, None, Vec::new());
        rest_on_a_character(field);
    }
}

/// Converts a key to Vim's command character. Ctrl with a letter becomes a control character.
fn letter(key: KeyEvent) -> Option<char> {
    Some(match key.code {
        KeyCode::Char(c @ 'a'..='z') if key.modifiers == KeyModifiers::CONTROL => {
            char::from(c as u8 & 0x1f)
        }
        KeyCode::Left | KeyCode::Backspace => 'h',
        KeyCode::Right => 'l',
        KeyCode::Up => 'k',
        KeyCode::Down => 'j',
        KeyCode::Home => '0',
        KeyCode::End => '$',
        KeyCode::Delete => 'x',
        KeyCode::Enter => '\r',
        KeyCode::PageUp => '\x02',
        KeyCode::PageDown => '\x06',
        _ => typed(key)?,
    })
}
