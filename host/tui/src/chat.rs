//! The conversation.

use cas_api::{Cleaner, Exchange, RequestId, Role};
use ratatui::layout::Rect;

use crate::{
    page::{Canvas, Page, Place},
    sheet::{Form, Sheet},
    theme::Tone,
};

/// A longer message of the user's is folded.
const MOST_OPEN_LINES: usize = 8;
const MOST_OPEN_BYTES: usize = 1000;
const SUMMARY_BYTES: usize = 200;

pub struct Chat {
    pub page: Page,
    /// One of each for a message.
    sheets: Vec<Sheet>,
    entries: Vec<Entry>,
    is_unfolded: bool,
}

struct Entry {
    request: Option<RequestId>,
    role: Role,
    /// Its other form, if it can be folded.
    spare: Option<Sheet>,
    cleaner: Cleaner,
}

impl Default for Chat {
    fn default() -> Self {
        Self { page: Page::at_end(), sheets: Vec::new(), entries: Vec::new(), is_unfolded: false }
    }
}

impl Chat {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// A message that belongs to no exchange.
    pub fn note(&mut self, role: Role, text: &str) {
        self.insert(self.entries.len(), None, role, text.trim_end());
    }

    pub fn message(&mut self, request: RequestId, role: Role, text: &str) {
        self.insert(self.span(request).end, Some(request), role, text.trim_end());
    }

    /// More of a message that is streaming.
    pub fn stream(&mut self, request: RequestId, role: Role, text: &str) {
        let span = self.span(request);
        let Some(last) = span.clone().last().filter(|&last| self.entries[last].role == role) else {
            return self.insert(span.end, Some(request), role, text);
        };
        let Entry { spare, cleaner, .. } = &mut self.entries[last];
        let (shown, text) = (&mut self.sheets[last], cleaner.push(text));
        match spare {
            None => shown.append(&text),
            Some(spare) => {
                let (whole, folded) =
                    if self.is_unfolded { (shown, spare) } else { (spare, shown) };
                whole.append(&text);
                folded.splice(0..folded.text().len(), &thinking(whole, "thinking"));
            }
        }
    }

    /// Takes back the streaming answer.
    pub fn retract(&mut self, request: RequestId) {
        if let Some(last) =
            self.span(request).last().filter(|&last| self.entries[last].role == Role::Assistant)
        {
            self.sheets.remove(last);
            self.entries.remove(last);
        }
    }

    /// Shows an exchange as it is stored, in place of what streamed.
    pub fn settle(&mut self, exchange: &Exchange) {
        let span = self.span(exchange.request);
        self.sheets.drain(span.clone());
        self.entries.drain(span.clone());
        for (at, message) in (span.start..).zip(&exchange.messages) {
            let mark = if message.role == Role::Unfinished { " [incomplete]" } else { "" };
            self.insert(
                at,
                Some(exchange.request),
                message.role,
                &format!("{}{mark}", message.text.trim_end()),
            );
        }
    }

    pub fn toggle_folds(&mut self) {
        self.is_unfolded ^= true;
        for (shown, entry) in self.sheets.iter_mut().zip(&mut self.entries) {
            entry.spare.iter_mut().for_each(|spare| std::mem::swap(shown, spare));
        }
    }

    /// Returns whether it is among those that are loaded.
    pub fn show(&mut self, request: RequestId) -> bool {
        let first = self.span(request).next();
        first.inspect(|&first| self.page.go_to(Place::start_of(first))).is_some()
    }

    pub fn last_reply(&self) -> Option<String> {
        let at = self
            .entries
            .iter()
            .rposition(|it| matches!(it.role, Role::Assistant | Role::Command | Role::Output))?;
        Some(self.sheets[at].text().whole())
    }

    pub fn scroll(&mut self, rows: isize) {
        self.page.scroll(&mut self.sheets, rows);
    }

    pub fn draw(&mut self, area: Rect, canvas: &mut Canvas) {
        self.page.draw(&mut self.sheets, area, canvas);
    }

    /// The messages of a request. If it has none, the empty span at the end.
    fn span(&self, request: RequestId) -> std::ops::Range<usize> {
        let is_its = |entry: &Entry| entry.request == Some(request);
        let end = self.entries.iter().rposition(is_its).map_or(self.entries.len(), |last| last + 1);
        end - self.entries[..end].iter().rev().take_while(|entry| is_its(entry)).count()..end
    }

    fn insert(&mut self, at: usize, request: Option<RequestId>, role: Role, text: &str) {
        let mut cleaner = Cleaner::default();
        let text = cleaner.push(text);
        let has_gap = at > 0 && (request.is_none() || self.entries[at - 1].request != request);
        let make = |text: &str| {
            let sheet = match role {
                Role::User => Sheet::plain(text, Tone::Accent.bold()).led_by("> ", Tone::Accent),
                Role::Reasoning => Sheet::plain(text, Tone::Muted.italic()),
                Role::Assistant | Role::Command => Sheet::new(text, Form::Markdown),
                Role::Output => Sheet::plain(text, Tone::Text),
                Role::Unfinished => Sheet::plain(text, Tone::Muted),
                Role::Report => Sheet::plain(text, Tone::Green),
                Role::Notice => Sheet::plain(text, Tone::Yellow),
                Role::Error => Sheet::plain(&format!("error: {text}"), Tone::Red),
            };
            sheet.with_gap(has_gap)
        };
        let (mut shown, lines) = (make(&text), text.lines().count());
        let mut spare = match role {
            Role::Reasoning => Some(make(&thinking(&shown, "thought"))),
            Role::User if lines > MOST_OPEN_LINES || text.len() > MOST_OPEN_BYTES => {
                let first = text.lines().next().unwrap_or_default();
                Some(make(&format!(
                    "{}\n▸ {} · Ctrl+O",
                    &first[..first.floor_char_boundary(SUMMARY_BYTES)],
                    extent(&text)
                )))
            }
            _ => None,
        };
        spare
            .iter_mut()
            .filter(|_| !self.is_unfolded)
            .for_each(|folded| std::mem::swap(&mut shown, folded));
        self.sheets.insert(at, shown);
        self.entries.insert(at, Entry { request, role, spare, cleaner });
    }
}

fn thinking(reasoning: &Sheet, verb: &str) -> String {
    format!("▸ {verb}, {} · Ctrl+O", size(reasoning.text().len()))
}

/// How much text it is, in a few words.
pub fn extent(text: &str) -> String {
    match text.lines().count() {
        0 | 1 => size(text.len()),
        lines => format!("{lines} lines"),
    }
}

fn size(bytes: usize) -> String {
    if bytes < 1000 { format!("{bytes} bytes") } else { format!("{:.1} kB", bytes as f64 / 1000.0) }
}
