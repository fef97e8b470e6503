//! The line that the user types messages in.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui_textarea::{CursorMove, TextArea};

use crate::editor::{paste, text_area};

pub struct Composer {
    pub area: TextArea<'static>,
    history: Vec<String>,
    /// The entry on show, and what had been typed before going back.
    recalled: Option<(usize, String)>,
}

impl Default for Composer {
    fn default() -> Self {
        Self { area: text_area(Vec::new()), history: Vec::new(), recalled: None }
    }
}

impl Composer {
    pub fn text(&self) -> String {
        self.area.lines().join("\n")
    }

    pub fn take(&mut self) -> String {
        let text = self.text();
        self.set("");
        self.recalled = None;
        text
    }

    pub fn remember(&mut self, message: &str) {
        if self.history.last().is_none_or(|last| last != message) {
            self.history.push(message.to_owned());
        }
    }

    pub fn paste(&mut self, text: &str) {
        paste(&mut self.area, text);
    }

    /// The text area has the other readline keys.
    pub fn on_key(&mut self, key: KeyEvent) {
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        match key.code {
            KeyCode::Enter => self.area.insert_newline(),
            KeyCode::Char('j') if control => self.area.insert_newline(),
            KeyCode::Char('u') if control => _ = self.area.delete_line_by_head(),
            KeyCode::Up | KeyCode::Down => {
                let before = self.area.screen_cursor().row;
                self.area.input(key);
                if self.area.screen_cursor().row == before {
                    self.recall(key.code == KeyCode::Up);
                }
            }
            _ => _ = self.area.input(key),
        }
    }

    fn recall(&mut self, older: bool) {
        let (at, typed) = self.recalled.take().unwrap_or_else(|| (self.history.len(), self.text()));
        let at = if older { at.saturating_sub(1) } else { at + 1 };
        match self.history.get(at).cloned() {
            Some(message) => {
                self.set(&message);
                self.recalled = Some((at, typed));
            }
            None => self.set(&typed),
        }
    }

    fn set(&mut self, text: &str) {
        self.area.clear();
        self.area.insert_str(text);
        self.area.move_cursor(CursorMove::End);
    }
}
