//! Reads the terminal, and tells a paste from typing where the terminal does not mark one.

use std::{
    io,
    sync::mpsc::Receiver,
    time::{Duration, Instant},
};

use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};

use crate::editor::typing::typed;

/// No hand presses two keys closer together.
const BURST_GAP: Duration = Duration::from_millis(4);
/// Once it is plainly a paste, its next part may take this long.
const PASTE_GAP: Duration = Duration::from_millis(100);
/// crossterm does not look at all if it is given no time.
const GLANCE: Duration = Duration::from_micros(50);

/// Hands over the events that came together, and reads no more until `taken` says so: the next
/// keys may be for another program.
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

/// What the key would be in a pasted text.
fn letter(event: &Event) -> Option<char> {
    let key = event.as_key_event()?;
    match (key.code, key.modifiers) {
        (KeyCode::Enter, KeyModifiers::NONE) => Some('\r'),
        (KeyCode::Char('j'), KeyModifiers::CONTROL) => Some('\n'),
        (KeyCode::Tab, KeyModifiers::NONE) => Some('\t'),
        _ => typed(key),
    }
}

/// The text that these events start with, and how many they are for it, if a line break in it is
/// followed by more. One at the very end may well be a script's Enter.
pub fn leading_paste(events: &[Event]) -> Result<(String, usize), usize> {
    let text: String = events.iter().map_while(letter).collect();
    let (count, body) = (text.chars().count(), text.trim_end_matches(is_break));
    if body.contains(is_break) { Ok((text, count)) } else { Err(count) }
}
