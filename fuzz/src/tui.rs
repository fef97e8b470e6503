//! The editor's keys, and the layout of Markdown.

use cas_api::is_unsafe;
use cas_tui::parsers::{Clipboard, Editor, Field, Form, Sheet, paint};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::{buffer::Buffer, layout::Rect, style::Style};

use crate::input::{text, texts};

/// These two, and counts of two digits, keep a run from being asked to make megabytes of text.
const MOST_KEYS: usize = 200;
const MOST_BYTES: usize = 8192;

fn key(sign: char) -> KeyEvent {
    match sign {
        '␛' => KeyCode::Esc.into(),
        '↵' => KeyCode::Enter.into(),
        '⇥' => KeyCode::Tab.into(),
        '⇤' => KeyCode::BackTab.into(),
        '⌫' => KeyCode::Backspace.into(),
        '⌦' => KeyCode::Delete.into(),
        '←' => KeyCode::Left.into(),
        '↑' => KeyCode::Up.into(),
        '→' => KeyCode::Right.into(),
        '↓' => KeyCode::Down.into(),
        '®' => KeyEvent::new(KeyCode::Char('r'), KeyModifiers::CONTROL),
        '✓' => KeyEvent::new(KeyCode::Char('t'), KeyModifiers::CONTROL),
        letter => KeyCode::Char(letter).into(),
    }
}

/// A text and keys, with Vim and without. Whatever is pressed, undo brings the text back.
pub fn editor(bytes: &[u8]) {
    let [original, signs] = texts(bytes);
    let mut digits = 0;
    let is_pressed = |sign: &char| {
        digits = if sign.is_ascii_digit() { digits + 1 } else { 0 };
        digits <= 2
    };
    let signs = signs.chars().filter(|sign| !sign.is_control());
    let keys: Vec<_> = signs.filter(is_pressed).take(MOST_KEYS).map(key).collect();
    for is_vim in [true, false] {
        let (mut field, mut clipboard) = (Field::plain(&original), Clipboard::default());
        field.go_to(0);
        field.lay_out(Rect::new(0, 0, 20, 5));
        let mut editor = Editor::new(is_vim, &mut field, 1);
        for &key in &keys {
            editor.on_key(key, &mut field, &mut clipboard);
            assert_eq!(field.text().floor(field.cursor()), field.cursor());
            if field.text().len() > MOST_BYTES {
                break;
            }
        }
        while field.undo(false) {}
        assert_eq!(field.text().whole(), original);
    }
}

/// Every row, as it is drawn.
fn drawn(sheet: &mut Sheet, width: u16) -> Vec<String> {
    let (area, mut rows, mut next) = (Rect::new(0, 0, width, 1), Vec::new(), Some(0));
    while let Some(at) = next {
        let piece = sheet.piece(at, usize::from(width));
        for row in &piece.rows {
            let mut buffer = Buffer::empty(area);
            paint(&mut buffer, area, row, |_| Style::default());
            rows.push(buffer.content.iter().map(|cell| cell.symbol()).collect::<String>());
        }
        next = piece.next;
        assert!(next.is_none_or(|next| next > at), "the layout moves on");
    }
    rows
}

/// It looks the same if it has come in two parts, and cannot command a terminal.
pub fn markdown(bytes: &[u8]) {
    let (source, width) = (text(bytes), 1 + (bytes.len() % 60) as u16);
    let whole = drawn(&mut Sheet::new(&source, Form::Markdown), width);
    assert!(!whole.iter().any(|row| row.contains(is_unsafe) || row.contains(['\n', '\t'])));
    let (start, rest) = source.split_at(source.floor_char_boundary(source.len() / 2));
    let mut streamed = Sheet::new(start, Form::Markdown);
    drawn(&mut streamed, width);
    streamed.append(rest);
    assert_eq!(drawn(&mut streamed, width), whole);
}
