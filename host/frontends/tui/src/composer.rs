//! The input field for chat messages.

mod completion;
mod suggestions;

pub use completion::{Completion, Sources};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
pub use suggestions::Query;

use crate::{
    chat::extent,
    editor::{Clipboard, typing},
    field::{Field, unix_lines},
};

/// A paste with more lines or bytes than these is folded into a placeholder.
const MOST_OPEN_LINES: usize = 8;
const MOST_OPEN_BYTES: usize = 1000;

pub struct Composer {
    pub field: Field,
    pub completion: Option<Completion>,
    /// The placeholder and the full text of each folded paste.
    folds: Vec<(String, String)>,
    history: Vec<String>,
    /// The index of the history entry shown, and the text typed before browsing the history.
    recalled: Option<(usize, String)>,
}

impl Default for Composer {
    fn default() -> Self {
        Self {
            field: Field::plain(""),
            completion: None,
            folds: Vec::new(),
            history: Vec::new(),
            recalled: None,
        }
    }
}

impl Composer {
    pub fn is_empty(&self) -> bool {
        self.field.text().is_empty()
    }

    /// Returns the message with its folded pastes expanded.
    pub fn text(&self) -> String {
        self.start(usize::MAX)
    }

    /// Like `text`, but takes only the first `bytes` of the typed text and of each folded paste.
    pub fn start(&self, bytes: usize) -> String {
        let (typed, mut text) =
            (self.field.text().slice(0..self.field.text().floor(bytes)), String::new());
        let mut rest = &typed[..];
        let next = |rest: &str| {
            let found = self.folds.iter().filter_map(|fold| Some((rest.find(&fold.0)?, fold)));
            found.min_by_key(|it| it.0)
        };
        while let Some((at, (label, folded))) = next(rest) {
            text.extend([&rest[..at], &folded[..folded.floor_char_boundary(bytes)]]);
            rest = &rest[at + label.len()..];
        }
        text + rest
    }

    pub fn take(&mut self) -> String {
        let text = self.text();
        self.set("");
        (self.folds, self.recalled) = Default::default();
        text
    }

    /// Empties the field like `take`, and adds its text to the history.
    pub fn take_into_history(&mut self) -> String {
        let text = self.take();
        self.remember(&text);
        text
    }

    pub fn set(&mut self, text: &str) {
        (self.field, self.completion) = (Field::plain(text), None);
    }

    pub fn remember(&mut self, message: &str) {
        if self.history.last().is_none_or(|last| last != message) {
            self.history.push(message.to_owned());
        }
    }

    /// Inserts pasted text, folding it if it is long. Returns false if it exceeds the size limit.
    pub fn paste(&mut self, text: &str) -> bool {
        let text = unix_lines(text);
        if text.len() > cas_api::MAX_TEXT_BYTES {
            return false;
        }
        if text.len() <= MOST_OPEN_BYTES && text.lines().count() <= MOST_OPEN_LINES {
            self.field.paste(&text);
        } else {
            let label = format!("[paste {}: {}]", self.folds.len() + 1, extent(&text));
            self.field.paste(&label);
            self.folds.push((label, text));
        }
        self.completion = None;
        true
    }

    /// Handles a key. Returns whether it edited the text, so that completions need a refresh.
    pub fn on_key(&mut self, key: KeyEvent, clipboard: &mut Clipboard) -> bool {
        let (cursor, revision) = (self.field.cursor(), self.field.sheet.revision());
        let ends_here = |label: &&String| {
            let start = self.field.text().floor(cursor.saturating_sub(label.len()));
            self.field.text().slice(start..cursor) == **label
        };
        let fold = self.folds.iter().map(|(label, _)| label).find(ends_here).map(String::len);
        match (key.code, key.modifiers, fold) {
            (KeyCode::Enter, ..) | (KeyCode::Char('j'), KeyModifiers::CONTROL, _) => {
                self.field.insert("\n")
            }
            (KeyCode::Backspace, _, Some(length)) => {
                self.field.replace(cursor - length..cursor, "")
            }
            (KeyCode::Up | KeyCode::Down, KeyModifiers::NONE, _) => {
                if !self.field.go_by_rows(if key.code == KeyCode::Up { -1 } else { 1 }) {
                    self.recall(key.code == KeyCode::Up);
                }
                return false;
            }
            _ => _ = typing::readline_key(key, &mut self.field, clipboard),
        }
        self.field.sheet.revision() != revision
    }

    fn recall(&mut self, older: bool) {
        let (at, typed) =
            self.recalled.take().unwrap_or_else(|| (self.history.len(), self.field.text().whole()));
        // A history entry that the user has edited becomes the text being typed.
        let shown = self.field.text().whole();
        let is_changed = self.history.get(at).is_some_and(|entry| *entry != shown);
        let typed = if is_changed {
            self.history.extend((!typed.trim().is_empty()).then_some(typed));
            shown
        } else {
            typed
        };
        let at = if older { at.saturating_sub(1) } else { at + 1 };
        match self.history.get(at).cloned() {
            Some(message) => {
                self.set(&message);
                self.recalled = Some((at, typed));
            }
            None => self.set(&typed),
        }
    }
}
