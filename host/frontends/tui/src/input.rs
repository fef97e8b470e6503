//! Reads terminal input, and detects pastes in terminals that lack bracketed paste.

use std::{
    io,
    sync::mpsc::Receiver,
    time::{Duration, Instant},
};

use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};

use crate::editor::typing::typed;

/// Keys that arrive closer together than this were not typed by hand.
const BURST_GAP: Duration = Duration::from_millis(4);
/// Once input is known to be a paste, wait this long for its next part.
const PASTE_GAP: Duration = Duration::from_millis(100);
/// The shortest poll timeout. With a timeout of zero, crossterm does not check for input at all.
const GLANCE: Duration = Duration::from_micros(50);

/// Passes each batch of events to `hand_over`, then waits for `taken` before reading more, because
/// the next keys may be meant for another program, such as an external editor.
pub fn read(hand_over: impl Fn(Vec<Event>), taken: &Receiver<()>) -> io::Result<()> {
    let mut last_key: Option<Instant> = None;
    loop {
        let (mut batch, mut is_paste) = (Vec::new(), false);
        loop {
            let event = event::read()?;
            let is_quick = last_key.is_some_and(|last| last.elapsed() < BURST_GAP);
            if !matches!(event, Event::Key(key) if key.kind == KeyEventKind::Release) {
                last_key = letter(&event).map(|_| Instant::now());
                is_paste |=
                    batch.last().and_then(letter).is_some_and(is_break) && last_key.is_some();
                batch.push(event);
            }
            let may_go_on = is_quick && batch.last().and_then(letter).is_some_and(is_break);
            let wait = if is_paste { PASTE_GAP } else { BURST_GAP * u32::from(may_go_on) };
            if !event::poll(wait.max(GLANCE))? {
                break;
            }
        }
        hand_over(batch);
        if taken.recv().is_err() {
            return Ok(());
        }
    }
}

fn is_break(c: char) -> bool {
    matches!(c, '\r' | '\n')
}

/// Returns the character that this event would stand for in pasted text.
fn letter(event: &Event) -> Option<char> {
    let key = event.as_key_event()?;
    match (key.code, key.modifiers) {
        (KeyCode::Enter, KeyModifiers::NONE) => Some('\r'),
        (KeyCode::Char('j'), KeyModifiers::CONTROL) => Some('\n'),
        (KeyCode::Tab, KeyModifiers::NONE) => Some('\t'),
        _ => typed(key),
    }
}

/// Returns the paste at the start of `events` and its event count, or else the number of text keys.
/// A paste has a line break with more text after it, since a final one may be a script's Enter.
pub fn leading_paste(events: &[Event]) -> Result<(String, usize), usize> {
    let text: String = events.iter().map_while(letter).collect();
    let (count, body) = (text.chars().count(), text.trim_end_matches(is_break));
    if body.contains(is_break) { Ok((text, count)) } else { Err(count) }
}
