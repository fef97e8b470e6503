//! Previews code while it streams, by showing the inside of its fence once there is one. This is
//! only for display; the stored text is extracted from the whole reply.

use cas_api::Update;

use crate::extract::fences::Fence;

#[derive(Default)]
pub struct Preview {
    /// The line in progress, and how much of it has been shown.
    line: String,
    shown: usize,
    fence: Option<Fence>,
    closed: bool,
}

impl Preview {
    pub fn push(&mut self, more: &str) -> Option<Update> {
        let (mut text, mut restart) = (String::new(), false);
        for piece in more.split_inclusive('\n') {
            if self.closed {
                break;
            }
            self.line += piece;
            let complete = piece.ends_with('\n');
            match &self.fence {
                None if complete && let Some(fence) = Fence::opening(self.line.trim_end()) => {
                    (self.fence, restart) = (Some(fence), true);
                    text.clear();
                }
                Some(open)
                    if complete
                        && Fence::read(self.line.trim_end()).is_some_and(|f| f.closes(open)) =>
                {
                    self.closed = true;
                }
                _ if !complete && self.shown == 0 && may_become_a_fence(&self.line) => {}
                _ => {
                    text += &self.line[self.shown..];
                    self.shown = self.line.len();
                }
            }
            if complete {
                (self.line, self.shown) = (String::new(), 0);
            }
        }
        if restart {
            Some(Update::Replace { text })
        } else {
            (!text.is_empty()).then_some(Update::Text { text })
        }
    }
}

fn may_become_a_fence(line: &str) -> bool {
    const LONGEST_FENCE: usize = 1000;
    line.len() <= LONGEST_FENCE && line.trim_start().chars().take(3).all(|c| c == '`' || c == '~')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_code_is_left_on_show_however_it_is_cut() {
        let reply = "Sure:\n```python\nif a:\n    b(`c`)\n```\nThat is all.";
        for size in 1..=reply.len() {
            let (mut preview, mut shown) = (Preview::default(), String::new());
            for piece in reply.as_bytes().chunks(size) {
                match preview.push(str::from_utf8(piece).unwrap()) {
                    Some(Update::Replace { text }) => shown = text,
                    Some(Update::Text { text }) => shown += &text,
                    _ => {}
                }
            }
            assert_eq!(shown, "if a:\n    b(`c`)\n", "by {size}");
        }
    }
}
