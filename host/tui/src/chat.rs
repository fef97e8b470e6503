//! The conversation on the left.

use cas_api::{CleanText, Cleaner, Exchange, RequestId, Role};
use ratatui::style::Style;

use crate::page::Page;

const REASONING_SUMMARY_CHARS: usize = 70;

#[derive(Default)]
pub struct Chat {
    pub page: Page,
    items: Vec<Item>,
}

/// The lines of one exchange, or of one note.
struct Item {
    request: Option<RequestId>,
    lines: usize,
    /// The role of its last message, and how many of its lines come before that message.
    last: Option<(Role, usize)>,
    cleaner: Cleaner,
}

impl Chat {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// A message that belongs to no exchange.
    pub fn note(&mut self, role: Role, text: &str) {
        let item = self.item(None);
        self.add(item, role, text.trim_end(), false);
    }

    pub fn message(&mut self, request: RequestId, role: Role, text: &str) {
        let item = self.item(Some(request));
        self.add(item, role, text.trim_end(), false);
    }

    /// More of a message that is streaming.
    pub fn stream(&mut self, request: RequestId, role: Role, text: &str) {
        let item = self.item(Some(request));
        let continues = self.items[item].last.is_some_and(|(last, _)| last == role);
        self.add(item, role, text, continues);
    }

    /// Takes back the streaming answer.
    pub fn retract(&mut self, request: RequestId) {
        let item = self.item(Some(request));
        if let Some((Role::Assistant, before)) = self.items[item].last {
            self.cut(item, before);
        }
    }

    /// Shows an exchange as it is stored, in place of what streamed.
    pub fn settle(&mut self, exchange: &Exchange) {
        let item = self.item(Some(exchange.request));
        self.cut(item, 0);
        for message in &exchange.messages {
            let text = message.text.trim_end();
            match message.role {
                Role::Reasoning => self.add(item, Role::Reasoning, &summary(text), false),
                Role::Unfinished => {
                    self.add(item, Role::Unfinished, &format!("{text} [incomplete]"), false)
                }
                role => self.add(item, role, text, false),
            }
        }
    }

    fn item(&mut self, request: Option<RequestId>) -> usize {
        let known =
            self.items.iter().rposition(|item| request.is_some() && item.request == request);
        known.unwrap_or_else(|| {
            self.items.push(Item { request, lines: 0, last: None, cleaner: Cleaner::default() });
            self.items.len() - 1
        })
    }

    fn end_of(&self, item: usize) -> usize {
        self.page.lines.len() - self.items[item + 1..].iter().map(|item| item.lines).sum::<usize>()
    }

    fn cut(&mut self, item: usize, keep: usize) {
        let (end, item) = (self.end_of(item), &mut self.items[item]);
        self.page.remove(end - (item.lines - keep)..end);
        (item.lines, item.last) = (keep, None);
    }

    fn add(&mut self, index: usize, role: Role, text: &str, continues: bool) {
        let (mut end, item) = (self.end_of(index), &mut self.items[index]);
        if item.lines == 0 && index > 0 {
            item.lines = self.page.insert(end, &CleanText::default(), Style::new(), false);
            end += item.lines;
        }
        let plain = Style::new();
        let (prefix, style) = match role {
            Role::User => ("> ", plain.cyan().bold()),
            Role::Reasoning => ("thinking: ", plain.dim().italic()),
            Role::Assistant | Role::Output => ("", plain),
            Role::Unfinished => ("", plain.dim()),
            Role::Report => ("", plain.green()),
            Role::Notice => ("", plain.yellow()),
            Role::Error => ("error: ", plain.red()),
        };
        let text = if continues {
            item.cleaner.push(text)
        } else {
            (item.last, item.cleaner) = (Some((role, item.lines)), Cleaner::default());
            item.cleaner.push(&format!("{prefix}{text}"))
        };
        item.lines += self.page.insert(end, &text, style, continues);
    }
}

fn summary(reasoning: &str) -> String {
    let start: String = reasoning.trim_start().chars().take(REASONING_SUMMARY_CHARS).collect();
    let more = if start.len() < reasoning.trim_start().len() { "…" } else { "" };
    format!("{}{more}", start.replace('\n', " "))
}
