//! The keys that work in every text field: inserting, deleting, moving and selecting.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::Clipboard;
use crate::{field::Field, motion::Words};

pub const TOO_LONG: &str = "That would pass the limit of 16 MiB";

/// Returns the character that a key types, if any. AltGr may be reported as Ctrl+Alt.
pub fn typed(key: KeyEvent) -> Option<char> {
    let is_plain =
        key.modifiers.contains(KeyModifiers::CONTROL) == key.modifiers.contains(KeyModifiers::ALT);
    key.code.as_char().filter(|c| is_plain && !c.is_control())
}

/// Handles a key that inserts, deletes or moves. Returns whether the key was consumed.
pub fn on_key(key: KeyEvent, field: &mut Field, clipboard: &mut Clipboard) -> bool {
    if let Some(c) = typed(key) {
        field.insert(c.encode_utf8(&mut [0; 4]));
        return true;
    }
    delete(key, field, clipboard) || go(key, field)
}

/// Like [`on_key`], with readline's other bindings added.
pub fn readline_key(key: KeyEvent, field: &mut Field, clipboard: &mut Clipboard) -> bool {
    let (cursor, line) = (field.cursor(), field.text().line_at(field.cursor()));
    let same = match (key.code, key.modifiers) {
        (KeyCode::Char('a'), KeyModifiers::CONTROL) => KeyCode::Home,
        (KeyCode::Char('e'), KeyModifiers::CONTROL) => KeyCode::End,
        (KeyCode::Char('b'), KeyModifiers::CONTROL) => KeyCode::Left,
        (KeyCode::Char('f'), KeyModifiers::CONTROL) => KeyCode::Right,
        (KeyCode::Char('d'), KeyModifiers::CONTROL) => KeyCode::Delete,
        (KeyCode::Char('y'), KeyModifiers::CONTROL) => return field.paste(&clipboard.text),
        (KeyCode::Char('z' | '_' | '7'), KeyModifiers::CONTROL) => return field.undo(false),
        (KeyCode::Char('k'), KeyModifiers::CONTROL) => {
            kill(field, cursor..line.end.max(field.text().next(cursor)), clipboard);
            return true;
        }
        _ => return on_key(key, field, clipboard),
    };
    on_key(same.into(), field, clipboard)
}

fn kill(field: &mut Field, bytes: std::ops::Range<usize>, clipboard: &mut Clipboard) {
    clipboard.set(field.text().slice(bytes.clone()).into_owned());
    field.replace(bytes, "");
}

fn delete(key: KeyEvent, field: &mut Field, clipboard: &mut Clipboard) -> bool {
    const NONE: KeyModifiers = KeyModifiers::NONE;
    const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
    let (text, cursor) = (field.text(), field.cursor());
    let words = Words { text, big: false };
    match (key.code, key.modifiers - KeyModifiers::SHIFT) {
        (KeyCode::Backspace | KeyCode::Delete, _) if field.selection().is_some() => {
            field.insert("")
        }
        (KeyCode::Backspace, NONE) | (KeyCode::Char('h'), CONTROL) => {
            field.replace(text.previous(cursor)..cursor, "")
        }
        (KeyCode::Delete, NONE) => field.replace(cursor..text.next(cursor), ""),
        (KeyCode::Backspace, _) | (KeyCode::Char('w'), CONTROL) => {
            kill(field, words.previous_start(cursor)..cursor, clipboard)
        }
        (KeyCode::Delete, _) | (KeyCode::Char('d'), KeyModifiers::ALT) => {
            kill(field, cursor..words.next_end(cursor), clipboard)
        }
        (KeyCode::Char('u'), CONTROL) => kill(field, text.line_at(cursor).start..cursor, clipboard),
        _ => return false,
    }
    true
}

/// Handles a key that moves the cursor, or with Shift extends the selection.
fn go(key: KeyEvent, field: &mut Field) -> bool {
    let (text, cursor, stride) = (field.text(), field.cursor(), field.page.stride());
    let (words, selects) =
        (Words { text, big: false }, key.modifiers.contains(KeyModifiers::SHIFT));
    let is_far = key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
    let (selection, is_alt) =
        (field.selection().filter(|_| !selects), key.modifiers == KeyModifiers::ALT);
    let (to, rows) = match (key.code, is_far) {
        (KeyCode::Left, false) => (selection.map_or(text.previous(cursor), |it| it.start), 0),
        (KeyCode::Right, false) => (selection.map_or(text.next(cursor), |it| it.end), 0),
        (KeyCode::Left, true) => (words.previous_start(cursor), 0),
        (KeyCode::Right, true) => (words.next_end(cursor), 0),
        (KeyCode::Char('b'), _) if is_alt => (words.previous_start(cursor), 0),
        (KeyCode::Char('f'), _) if is_alt => (words.next_end(cursor), 0),
        (KeyCode::Home, false) => (text.line_at(cursor).start, 0),
        (KeyCode::End, false) => (text.line_at(cursor).end, 0),
        (KeyCode::Home, true) => (0, 0),
        (KeyCode::End, true) => (text.len(), 0),
        (KeyCode::Up, _) => (0, -1),
        (KeyCode::Down, _) => (text.len(), 1),
        (KeyCode::PageUp, _) => (0, -stride),
        (KeyCode::PageDown, _) => (text.len(), stride),
        _ => return false,
    };
    field.seal();
    field.anchor = selects.then(|| field.anchor.unwrap_or(cursor));
    if rows.abs() > 1 {
        let (page, sheets) = field.view();
        page.scroll(sheets, rows);
    }
    // Moving past the first or last row goes to the start or end of the text.
    if rows == 0 || !field.go_by_rows(rows) {
        field.go_to(to);
    }
    true
}
