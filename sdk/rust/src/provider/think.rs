//! Separates `<think>` sections from the answer while it streams.

use super::Event;

const OPEN: &str = "<think>";
pub(super) const CLOSE: &str = "</think>";
/// The pairs that can open a reply. Only the first one's closing tag ever comes alone.
const PAIRS: [(&str, &str); 4] = [
    (OPEN, CLOSE),
    ("<thinking>", "</thinking>"),
    ("<reasoning>", "</reasoning>"),
    ("[THINK]", "[/THINK]"),
];

#[derive(Default)]
enum Phase {
    /// Only white space so far, or what may become an opening tag.
    #[default]
    Start,
    /// Until this tag.
    Thinking(&'static str),
    /// Just after the closing tag, where blank lines are dropped.
    Gap,
    Answer,
}

#[derive(Default)]
pub(super) struct ThinkTags {
    phase: Phase,
    /// Text that is not sent yet, because it may be the start of a tag.
    held: String,
    /// The answer so far. Some chat templates put the opening tag in the prompt, and then this
    /// turns out to be reasoning when a closing tag comes alone.
    lead_in: String,
    no_lone_close: bool,
}

impl ThinkTags {
    /// From here on a closing tag without an opening one is ordinary text.
    pub(super) fn expect_no_lone_close(&mut self) {
        self.no_lone_close = true;
    }

    pub(super) fn push(&mut self, text: &str, out: &mut Vec<Event>) {
        self.held.push_str(text);
        while self.step(out) {}
    }

    pub(super) fn end(&mut self, out: &mut Vec<Event>) {
        let rest = std::mem::take(&mut self.held);
        match self.phase {
            Phase::Thinking(_) => add_reasoning(out, &rest),
            _ => add_text(out, &rest),
        }
    }

    /// Returns whether the held text needs another look.
    fn step(&mut self, out: &mut Vec<Event>) -> bool {
        match self.phase {
            Phase::Start => {
                let start = self.held.trim_start();
                if let Some((open, close)) = PAIRS.iter().find(|(open, _)| start.starts_with(open))
                {
                    (self.held, self.phase) =
                        (start[open.len()..].to_owned(), Phase::Thinking(close));
                } else if PAIRS.iter().any(|(open, _)| open.starts_with(start)) {
                    return false;
                } else {
                    self.phase = Phase::Answer;
                }
                true
            }
            Phase::Thinking(close) => {
                let (before, closed) = self.take_until(close);
                add_reasoning(out, &before);
                if closed {
                    self.leave_reasoning();
                }
                closed
            }
            Phase::Gap => {
                let Some(first) = self.held.find(|c: char| !c.is_whitespace()) else {
                    return false;
                };
                // The first line's indentation is part of the answer.
                self.held.drain(..self.held[..first].rfind('\n').map_or(first, |at| at + 1));
                self.phase = Phase::Answer;
                true
            }
            Phase::Answer if self.no_lone_close => {
                add_text(out, &std::mem::take(&mut self.held));
                false
            }
            Phase::Answer => {
                let (before, closed) = self.take_until(CLOSE);
                add_text(out, &before);
                self.lead_in.push_str(&before);
                if closed && quotes_a_tag(&self.lead_in) {
                    add_text(out, CLOSE);
                    self.lead_in.push_str(CLOSE);
                } else if closed {
                    out.push(Event::TextWasReasoning);
                    self.leave_reasoning();
                }
                closed
            }
        }
    }

    fn leave_reasoning(&mut self) {
        (self.phase, self.no_lone_close) = (Phase::Gap, true);
    }

    /// Takes the text before the closing tag, and the tag; else all that cannot begin one.
    fn take_until(&mut self, close: &str) -> (String, bool) {
        if let Some((before, after)) = self.held.split_once(close) {
            let before = before.to_owned();
            self.held = after.to_owned();
            return (before, true);
        }
        let partial =
            self.held.rfind(&close[..1]).filter(|&at| close.starts_with(&self.held[at..]));
        let rest = self.held.split_off(partial.unwrap_or(self.held.len()));
        (std::mem::replace(&mut self.held, rest), false)
    }
}

/// Whether a closing tag that follows `text` is part of code or is being talked about.
fn quotes_a_tag(text: &str) -> bool {
    let fences = text.lines().filter(|line| line.trim_start().starts_with("```")).count();
    let line = text.rsplit('\n').next().unwrap_or_default();
    let inside = |text: &str, quote: &str| text.matches(quote).count() % 2 == 1;
    text.contains(OPEN)
        || fences % 2 == 1
        || (line.trim().is_empty() && (line.len() > 1 || line == "\t"))
        || inside(text, "\"\"\"")
        || (fences == 0 && inside(line, "`"))
        || inside(line, "\"")
        || line.ends_with(['\'', '(', '/', '\\'])
        || (line.ends_with(' ') && line.trim_end().ends_with(char::is_alphanumeric))
}

fn add_text(out: &mut Vec<Event>, more: &str) {
    match out.last_mut() {
        _ if more.is_empty() => {}
        Some(Event::Text(text)) => text.push_str(more),
        _ => out.push(Event::Text(more.to_owned())),
    }
}

pub(super) fn add_reasoning(out: &mut Vec<Event>, more: &str) {
    match out.last_mut() {
        _ if more.is_empty() => {}
        Some(Event::Reasoning(text)) => text.push_str(more),
        _ => out.push(Event::Reasoning(more.to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asserts the same result for every size of delta.
    fn check(reply: &str, reasoning: &str, answer: &str) {
        let chars: Vec<char> = reply.chars().collect();
        for size in 1..=chars.len() {
            let (mut tags, mut events) = (ThinkTags::default(), Vec::new());
            for delta in chars.chunks(size) {
                tags.push(&String::from_iter(delta), &mut events);
            }
            tags.end(&mut events);
            let (mut thought, mut said) = (String::new(), String::new());
            for event in events {
                match event {
                    Event::Text(text) => said += &text,
                    Event::Reasoning(text) => thought += &text,
                    Event::TextWasReasoning => thought += &std::mem::take(&mut said),
                    other => panic!("{other:?}"),
                }
            }
            assert_eq!((thought.as_str(), said.as_str()), (reasoning, answer), "by {size}");
        }
    }

    #[test]
    fn a_leading_section_is_reasoning() {
        check("\n<think>a < b 好</think>\n\n  indented", "a < b 好", "  indented");
        check("[THINK]a[b][/THINK]c", "a[b]", "c");
        check("<think>never closed </thi", "never closed </thi", "");
    }

    #[test]
    fn a_lone_closing_tag_makes_the_lead_in_reasoning() {
        check("Let me see.\n</think>\n\nFour", "Let me see.\n", "Four");
        check("it's easy</think>Four", "it's easy", "Four");
        check("```\nx\n```\n</think>Four", "```\nx\n```\n", "Four");
    }

    #[test]
    fn tags_in_code_or_under_discussion_stay() {
        for text in [
            "```xml\n</think>\n```\n",
            "Split on `</think>` first",
            "text.split(\"\\n</think>\")",
            "text.split('</think>')",
            "The tag </think> ends it",
            "Wrap it: <think>so</think>.",
            "<thing> and a <",
            "Close with:\n\n    </think>\n\nThe end.",
        ] {
            check(text, "", text);
        }
        check("<think>a</think>b\n</think>\nc", "a", "b\n</think>\nc");
    }
}
