//! The chat pane keeps each message as a sheet that can be drawn, folded and scrolled.

use cas_api::{CleanText, Cleaner, Exchange, Message, RequestId, Role};
use ratatui::layout::Rect;

use crate::{
    page::{Canvas, Page, Place},
    sheet::{Form, Sheet},
    theme::Tone,
};

/// A user's message with more lines or bytes than these is folded.
const MOST_OPEN_LINES: usize = 8;
const MOST_OPEN_BYTES: usize = 1000;
const MOST_OPEN_DIFF_LINES: usize = 24;
const CALL_LINES: usize = 4;
const SUMMARY_BYTES: usize = 200;

pub struct Chat {
    pub page: Page,
    /// Each message has one sheet and one entry, at the same index.
    sheets: Vec<Sheet>,
    entries: Vec<Entry>,
    is_unfolded: bool,
}

struct Entry {
    request: Option<RequestId>,
    /// The form that is not shown: folded while the chat is unfolded, and otherwise the full text.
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

    /// Adds a message that belongs to no exchange.
    pub fn note(&mut self, role: Role, text: &str) {
        self.insert(self.entries.len(), None, role, text.trim_end());
    }

    pub fn message(&mut self, request: RequestId, role: Role, text: &str) {
        self.insert(self.span(request).end, Some(request), role, text.trim_end());
    }

    /// Sets the message at index `at` of a request's exchange, or adds it after the last.
    pub fn put(&mut self, request: RequestId, at: usize, message: Message, is_running: bool) {
        self.remove(request, at);
        let (span, Message { role, mut text }) = (self.span(request), message);
        if is_running {
            text.insert_str(text.find('\n').unwrap_or(text.len()), " …");
        }
        let may_grow = matches!(role, Role::Assistant | Role::Reasoning | Role::Output);
        let text = if may_grow { &text } else { text.trim_end() };
        self.insert_shown(span.end.min(span.start + at), Some(request), role, text, is_running);
    }

    pub fn remove(&mut self, request: RequestId, at: usize) {
        if let Some(at) = self.span(request).nth(at) {
            self.sheets.remove(at);
            self.entries.remove(at);
        }
    }

    /// Adds text to a message that is streaming.
    pub fn append(&mut self, request: RequestId, at: usize, text: &str) {
        let Some(last) = self.span(request).nth(at) else { return };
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

    /// Replaces the streamed messages of an exchange with the stored ones.
    pub fn settle(&mut self, exchange: &Exchange) {
        let span = self.span(exchange.request);
        self.sheets.drain(span.clone());
        self.entries.drain(span.clone());
        for (at, message) in (span.start..).zip(&exchange.messages) {
            let mark = if message.role == Role::Unfinished { " [incomplete]" } else { "" };
            let text = format!("{}{mark}", message.text.trim_end());
            self.insert(at, Some(exchange.request), message.role, &text);
        }
    }

    pub fn toggle_folds(&mut self) {
        self.is_unfolded ^= true;
        for (shown, entry) in self.sheets.iter_mut().zip(&mut self.entries) {
            entry.spare.iter_mut().for_each(|spare| std::mem::swap(shown, spare));
        }
    }

    /// Scrolls to a request's exchange. Returns false if the chat does not contain it.
    pub fn show(&mut self, request: RequestId) -> bool {
        let first = self.span(request).next();
        first.inspect(|&first| self.page.go_to(Place::start_of(first))).is_some()
    }

    pub fn scroll(&mut self, rows: isize) {
        self.page.scroll(&mut self.sheets, rows);
    }

    pub fn draw(&mut self, area: Rect, canvas: &mut Canvas) {
        self.page.draw(&mut self.sheets, area, canvas);
    }

    /// Returns the indexes of a request's messages, or an empty range at the end if it has none.
    fn span(&self, request: RequestId) -> std::ops::Range<usize> {
        let is_its = |entry: &Entry| entry.request == Some(request);
        let end = self.entries.iter().rposition(is_its).map_or(self.entries.len(), |last| last + 1);
        end - self.entries[..end].iter().rev().take_while(|entry| is_its(entry)).count()..end
    }

    fn insert(&mut self, at: usize, request: Option<RequestId>, role: Role, text: &str) {
        self.insert_shown(at, request, role, text, false);
    }

    fn insert_shown(
        &mut self,
        at: usize,
        request: Option<RequestId>,
        role: Role,
        text: &str,
        is_running: bool,
    ) {
        let mut cleaner = Cleaner::default();
        let text = if role == Role::Diff { CleanText::visible(text) } else { cleaner.push(text) };
        let has_gap = at > 0 && (request.is_none() || self.entries[at - 1].request != request);
        let make = |text: &str| {
            let sheet = match role {
                Role::User => Sheet::plain(text, Tone::Accent.bold()).led_by("> ", Tone::Accent),
                Role::Reasoning => Sheet::plain(text, Tone::Muted.italic()),
                Role::Assistant | Role::Command => Sheet::new(text, Form::Markdown),
                Role::Output => Sheet::plain(text, Tone::Text),
                Role::Call => call_sheet(text, "· ", Tone::Cyan),
                Role::FailedCall => call_sheet(text, "✗ ", Tone::Red),
                Role::Diff => marked(text, |_, line| diff_tone(line)).led_by("  ", Tone::Text),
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
            // Fold a successful call to its title. A running or failed one keeps its last lines.
            Role::Call | Role::FailedCall if lines > 1 => {
                let kept = if is_running || role == Role::FailedCall { CALL_LINES } else { 0 };
                let last = text.lines().skip(lines.saturating_sub(kept).max(1));
                Some(make(&text.lines().take(1).chain(last).collect::<Vec<_>>().join("\n")))
            }
            Role::Diff if lines > MOST_OPEN_DIFF_LINES => {
                let start: String =
                    text.split_inclusive('\n').take(MOST_OPEN_DIFF_LINES - 1).collect();
                Some(make(&format!("{start}▸ {} · Ctrl+O", extent(&text))))
            }
            Role::User if lines > MOST_OPEN_LINES || text.len() > MOST_OPEN_BYTES => {
                let first = text.lines().next().unwrap_or_default();
                let summary = &first[..first.floor_char_boundary(SUMMARY_BYTES)];
                Some(make(&format!("{summary}\n▸ {} · Ctrl+O", extent(&text))))
            }
            _ => None,
        };
        if let Some(folded) = spare.as_mut().filter(|_| !self.is_unfolded) {
            std::mem::swap(&mut shown, folded);
        }
        self.sheets.insert(at, shown);
        self.entries.insert(at, Entry { request, spare, cleaner });
    }
}

/// Makes a sheet whose lines are coloured by `tone`, which gets each line and its index.
fn marked(text: &str, tone: impl Fn(usize, &str) -> Tone) -> Sheet {
    let (mut sheet, mut end) = (Sheet::plain(text, Tone::Text), 0);
    for (at, line) in text.split_inclusive('\n').enumerate() {
        end += line.len();
        sheet.marks.push((end - line.len()..end, tone(at, line).into()));
    }
    sheet
}

/// Makes the sheet of a tool call, whose sign and first line have `tone`.
fn call_sheet(text: &str, sign: &str, tone: Tone) -> Sheet {
    marked(text, |at, _| if at == 0 { tone } else { Tone::Muted }).led_by(sign, tone)
}

pub fn diff_tone(line: &str) -> Tone {
    match line.as_bytes() {
        [b'+', ..] => Tone::Green,
        [b'-', ..] => Tone::Red,
        [b' ', ..] => Tone::Text,
        _ => Tone::Muted,
    }
}

fn thinking(reasoning: &Sheet, verb: &str) -> String {
    format!("▸ {verb}, {} · Ctrl+O", size(reasoning.text().len()))
}

/// Describes the length of a text in a few words.
pub fn extent(text: &str) -> String {
    match text.lines().count() {
        0 | 1 => size(text.len()),
        lines => format!("{lines} lines"),
    }
}

fn size(bytes: usize) -> String {
    if bytes < 1000 { format!("{bytes} bytes") } else { format!("{:.1} kB", bytes as f64 / 1000.0) }
}
