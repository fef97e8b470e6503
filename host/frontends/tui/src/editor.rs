//! The editor's key bindings: desktop-style keys, with an optional Vim mode on top.

mod checkbox;
pub mod typing;
mod vim;

use std::ops::Range;

pub use checkbox::toggle_checkbox;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use vim::Vim;

use crate::field::Field;

#[derive(Default)]
pub struct Clipboard {
    pub text: String,
    /// Whether the text is whole lines, which Vim pastes linewise.
    is_lines: bool,
}

/// An action that the editor asks the workbench to carry out.
#[derive(Clone, Debug, PartialEq)]
pub enum EditorAction {
    Save,
    Leave,
    /// The editor's clipboard has changed, and should be copied to the system clipboard.
    Copied,
    Search {
        forward: bool,
    },
    SearchFor(String),
    /// Go to the next match: in the last search's direction if `onward`, otherwise against it.
    Next {
        onward: bool,
    },
    CommandLine,
    Instruct,
    Review,
    External,
    Say(&'static str),
}

pub struct Editor {
    vim: Option<Vim>,
    /// The field's revision when editing began or the user last saved.
    pub saved_revision: u64,
    /// The tab's version when editing began or the user last saved.
    pub saved_version: u64,
}

impl Clipboard {
    pub fn set(&mut self, text: String) {
        *self = Self { text, is_lines: false };
    }
}

impl Editor {
    pub fn new(is_vim: bool, field: &mut Field, version: u64) -> Self {
        let vim = is_vim.then(|| Vim::new(field));
        Self { vim, saved_revision: field.sheet.revision(), saved_version: version }
    }

    /// Returns Vim's mode and the keys of any incomplete command, or `None` without Vim mode.
    pub fn mode(&self) -> Option<String> {
        self.vim.as_ref().map(Vim::mode)
    }

    /// Returns whether letters are inserted as text rather than read as commands.
    pub fn takes_text(&self) -> bool {
        self.vim.as_ref().is_none_or(Vim::is_inserting)
    }

    pub fn selection(&self, field: &Field) -> Option<Range<usize>> {
        self.vim.as_ref().and_then(|vim| vim.selection(field)).or(field.selection())
    }

    pub fn deselect(&mut self, field: &mut Field) {
        field.anchor = None;
        self.vim.iter_mut().for_each(|vim| vim.deselect(field));
    }

    /// Swaps the UI's search with Vim's. Called before and after each key, so that they share one.
    pub(crate) fn swap_search(&mut self, search: &mut Option<crate::search::Search>) {
        self.vim.iter_mut().for_each(|vim| std::mem::swap(vim.last_search(), search));
    }

    pub fn on_key(
        &mut self,
        key: KeyEvent,
        field: &mut Field,
        clipboard: &mut Clipboard,
    ) -> Option<EditorAction> {
        let is_control = key.modifiers == KeyModifiers::CONTROL;
        let letter = key.code.as_char().filter(|_| is_control).unwrap_or(' ');
        match (letter, &mut self.vim) {
            ('s', _) => Some(EditorAction::Save),
            ('k', _) => Some(EditorAction::Instruct),
            ('g', _) => Some(EditorAction::External),
            ('o', _) => Some(EditorAction::Review),
            ('t', _) => (!toggle_checkbox(field, field.cursor()))
                .then_some(EditorAction::Say("This line is not a list item")),
            (_, Some(vim)) => vim.on_key(key, field, clipboard),
            _ if key.code == KeyCode::Esc => Some(EditorAction::Leave),
            _ => {
                // Start a new undo step at each word.
                let ends_word = matches!(key.code, KeyCode::Char(' ') | KeyCode::Enter);
                if ends_word || field.selection().is_some() {
                    field.seal();
                }
                usual_key(key, field, clipboard)
            }
        }
    }
}

/// Handles a desktop-style editing key. Vim's insert mode uses these keys too.
fn usual_key(key: KeyEvent, field: &mut Field, clipboard: &mut Clipboard) -> Option<EditorAction> {
    let (line, cursor) = (field.text().line_of(field.cursor()), field.cursor());
    match (key.code, key.modifiers == KeyModifiers::CONTROL) {
        (KeyCode::Char('f'), true) => return Some(EditorAction::Search { forward: true }),
        (KeyCode::Char('d'), true) => return Some(EditorAction::Review),
        (KeyCode::F(3), _) => return Some(EditorAction::Next { onward: key.modifiers.is_empty() }),
        (KeyCode::Char('z'), true) => {
            return (!field.undo(false)).then_some(EditorAction::Say("Nothing to undo"));
        }
        (KeyCode::Char('y'), true) => {
            return (!field.undo(true)).then_some(EditorAction::Say("Nothing to redo"));
        }
        (KeyCode::Char('a'), true) => {
            field.anchor = Some(0);
            field.go_to(field.text().len());
        }
        (KeyCode::Char(letter @ ('c' | 'x')), true) => {
            let whole_line = field.text().start_of(line)..field.text().start_of(line + 1);
            let bytes = field.selection().unwrap_or(whole_line);
            clipboard.set(field.text().slice(bytes.clone()).into_owned());
            if letter == 'x' {
                field.seal();
                field.replace(bytes, "");
            }
            return Some(EditorAction::Copied);
        }
        (KeyCode::Char('v'), true) => {
            return (!field.paste(&clipboard.text)).then_some(EditorAction::Say(typing::TOO_LONG));
        }
        (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => {
            let bytes = field.text().start_of(line)..field.text().indented(line).min(cursor);
            let text = format!("{}{}", field.line_end(), field.text().slice(bytes));
            field.insert(&text);
        }
        (KeyCode::Tab, _) if field.selection().is_none() => field.insert(field.indent()),
        (KeyCode::Tab | KeyCode::BackTab, _) => {
            let bytes = field.selection().unwrap_or(cursor..cursor);
            let last = field.text().line_of(bytes.end.saturating_sub(1).max(bytes.start));
            field.seal();
            shift(field, field.text().line_of(bytes.start)..last + 1, key.code == KeyCode::Tab);
        }
        _ => _ = typing::on_key(key, field, clipboard),
    }
    None
}

/// Indents or dedents `lines` by one level. Empty lines stay empty.
fn shift(field: &mut Field, lines: Range<usize>, deeper: bool) {
    let indent = field.indent();
    for line in lines {
        let (start, end) = (field.text().start_of(line), field.text().indented(line));
        let level = if field.text().char_at(start) == Some('\t') { 1 } else { 4 };
        match deeper {
            true if !field.text().line(line).is_empty() => _ = field.splice(start..start, indent),
            false if start < end => _ = field.splice(start..end.min(start + level), ""),
            _ => {}
        }
    }
}
