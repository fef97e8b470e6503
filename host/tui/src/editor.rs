//! Editing a tab, and getting the result to the engine one save at a time.

use cas_api::{Action, RequestId, Requests, Tab, TabAction};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::{Modifier, Style};
use ratatui_textarea::{CursorMove, DataCursor, TextArea, WrapMode};

/// Marks the caret's cell, so that the view can put the terminal's own cursor there.
pub const CARET: Modifier = Modifier::RAPID_BLINK;
const UNDO_STEPS: usize = 10_000;
const BOM: char = '\u{feff}';

pub fn text_area(lines: Vec<String>) -> TextArea<'static> {
    let mut area = TextArea::new(lines);
    area.set_wrap_mode(WrapMode::WordOrGlyph);
    area.set_cursor_style(Style::new().add_modifier(CARET));
    area.set_cursor_line_style(Style::new());
    area.set_selection_style(Style::new().reversed());
    area.set_max_histories(UNDO_STEPS);
    area
}

/// Terminals send a pasted line break as CR.
pub fn paste(area: &mut TextArea, text: &str) {
    area.insert_str(text.replace("\r\n", "\n").replace('\r', "\n"));
}

pub struct Editor {
    pub area: TextArea<'static>,
    /// Its version is the one that the text is based on.
    pub tab: Tab,
    /// False once the user has left, while the last save is on its way.
    pub visible: bool,
    pub touched: bool,
    bom: bool,
    line_end: &'static str,
    /// The text that the engine has or is about to have.
    saved: String,
    /// A save must name the version that the one before it made, so it waits for that.
    in_flight: Option<RequestId>,
    save_wanted: bool,
}

impl Editor {
    /// The text area counts screen rows in 16 bits, and past that it would edit out of sight.
    pub fn can_hold(text: &str) -> bool {
        const NARROWEST_ROW: usize = 20;
        text.lines().map(|line| line.len() / NARROWEST_ROW + 1).sum::<usize>() <= 60_000
    }

    pub fn new(tab: &Tab, text: &str, line: usize) -> Self {
        // In a text with mixed line ends, each CR stays where it is, as part of its line.
        let all_crlf =
            text.contains('\n') && text.matches("\r\n").count() == text.matches('\n').count();
        let line_end = if all_crlf { "\r\n" } else { "\n" };
        let body = text.strip_prefix(BOM);
        let mut area = text_area(body.unwrap_or(text).split(line_end).map(str::to_owned).collect());
        area.set_line_number_style(Style::new().dim());
        area.set_hard_tab_indent(text.contains("\n\t"));
        area.move_cursor(CursorMove::Jump(line.try_into().unwrap_or(u16::MAX), 0));
        Self {
            area,
            tab: tab.clone(),
            visible: true,
            touched: false,
            bom: body.is_some(),
            line_end,
            saved: text.to_owned(),
            in_flight: None,
            save_wanted: false,
        }
    }

    pub fn text(&self) -> String {
        self.bom.then_some(BOM).into_iter().collect::<String>()
            + &self.area.lines().join(self.line_end)
    }

    pub fn on_key(&mut self, key: KeyEvent) {
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        self.touched |= match key.code {
            KeyCode::Char('z') if control => self.area.undo(),
            KeyCode::Char('y') if control => self.area.redo(),
            KeyCode::Char('v') if control => self.area.paste(),
            KeyCode::Char('u') if control => self.area.delete_line_by_head(),
            KeyCode::Char('j') if control => self.area.insert_str("\n"),
            KeyCode::Home | KeyCode::End if control => {
                self.area.move_cursor(if key.code == KeyCode::Home {
                    CursorMove::Top
                } else {
                    CursorMove::Bottom
                });
                self.area.input(KeyEvent::from(key.code))
            }
            KeyCode::Enter => {
                let DataCursor(row, column) = self.area.cursor();
                let before_caret = self.area.lines()[row].chars().take(column);
                let indent: String = before_caret.take_while(|c| matches!(c, ' ' | '\t')).collect();
                self.area.insert_str(format!("\n{indent}"))
            }
            _ => self.area.input(key),
        };
    }

    pub fn paste(&mut self, text: &str) {
        paste(&mut self.area, text);
        self.touched = true;
    }

    pub fn save(&mut self) {
        self.save_wanted = true;
    }

    pub fn is_saving(&self) -> bool {
        self.save_wanted || self.in_flight.is_some()
    }

    pub fn awaits(&self, request: RequestId) -> bool {
        self.in_flight == Some(request)
    }

    /// Sends the save that is wanted, when it can.
    pub fn flush(&mut self, requests: &Requests) {
        if self.in_flight.is_some() || !std::mem::take(&mut self.save_wanted) {
            return;
        }
        let text = self.text();
        self.touched = false;
        if text != self.saved {
            self.saved.clone_from(&text);
            let action = TabAction::Write { base: self.tab.version, text };
            self.in_flight =
                Some(requests.send(Action::Tab { name: self.tab.id.0.clone(), action }));
        }
    }

    /// The tab is gone, so the text becomes a new one.
    pub fn save_as_new(&mut self, requests: &Requests) {
        let (title, kind) = (format!("{} (recovered)", self.tab.title), Some(self.tab.kind));
        self.in_flight = Some(requests.send(Action::Put { title, kind, text: self.saved.clone() }));
    }

    /// If the engine merged other changes in, the text here is not that version, and the base stays.
    pub fn on_saved(&mut self, tab: Tab, content: &str) {
        self.in_flight = None;
        if content == self.saved {
            self.tab = tab;
        }
    }

    /// The user stays in the editor, or comes back to it if the text is nowhere else.
    pub fn on_refused(&mut self, kept_as_draft: bool) {
        self.in_flight = None;
        if !kept_as_draft {
            // No text has a NUL, so the next save is sent whatever it holds.
            (self.saved, self.visible, self.save_wanted) = ("\0".into(), true, false);
        }
        // Nor may a newer version take the place of what is on show.
        self.touched = self.visible;
    }

    /// Takes in a newer version if there is no typing that it would replace.
    pub fn catch_up(&mut self, tab: &Tab, text: &str) {
        if tab.version > self.tab.version && !self.touched && !self.is_saving() {
            let DataCursor(row, column) = self.area.cursor();
            *self = Self { visible: self.visible, ..Self::new(tab, text, row) };
            let [row, column] = [row, column].map(|n| n.try_into().unwrap_or(u16::MAX));
            self.area.move_cursor(CursorMove::Jump(row, column));
        }
    }
}
