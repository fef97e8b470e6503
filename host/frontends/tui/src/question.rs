//! Shows a question from the engine. The user cannot agree until all of it has been displayed.

use std::ops::Range;

use cas_api::{CleanText, Question, Reply};
use crossterm::event::KeyCode;
use ratatui::layout::Rect;

use crate::{
    chat::diff_tone,
    page::Canvas,
    proposal::ProposalView,
    rows::{Row, label, paragraph, wrap},
    theme::Tone,
};

pub struct QuestionView {
    pub question: Question,
    /// Whether the text in the composer was typed before the question arrived.
    pub is_interrupting: bool,
    highlighted: usize,
    reading: Reading,
    /// The change that the question is about, which is drawn apart from it.
    pub proposal: Option<ProposalView>,
}

/// How far the user has scrolled through rows that they have to see before they can agree.
#[derive(Default)]
pub struct Reading {
    /// The index of the first visible row. `page` is the number of rows that fit.
    top: usize,
    page: usize,
    total: usize,
    /// How many rows, counted from the first, have been displayed.
    seen: usize,
    seen_all: bool,
}

impl Reading {
    /// Returns the rows to draw now, and notes that they have been seen.
    pub fn show(&mut self, total: usize, page: usize) -> Range<usize> {
        (self.total, self.page) = (total, page);
        // Several keys may arrive between two frames, so never scroll past an unseen row.
        self.top = self.top.min(self.seen).min(total.saturating_sub(page));
        self.seen = self.seen.max(self.top + page);
        self.seen_all |= self.seen >= total;
        self.top..total.min(self.top + page)
    }

    pub fn has_more(&self) -> bool {
        self.top + self.page < self.total
    }

    pub fn go_to(&mut self, row: usize) {
        self.top = row;
    }

    pub fn scroll(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows);
    }

    /// Turns a page for PgUp or PgDn, and returns whether that key was of use here.
    fn turn(&mut self, key: KeyCode) -> bool {
        match key {
            KeyCode::PageDown if !self.seen_all || self.seen > self.page => self.top += self.page,
            KeyCode::PageUp if self.top > 0 => self.top = self.top.saturating_sub(self.page),
            _ => return false,
        }
        true
    }
}

/// The effect of a key on an open question.
pub enum Response {
    /// The question did not consume the key.
    Pass,
    Moved,
    /// The answer was not accepted. The text says why, for the status bar.
    NotYet(String),
    /// The chosen option, or `None` for no, with the typed text or the reason for a refusal.
    Answer(Option<usize>, Option<String>),
}

impl QuestionView {
    pub fn new(mut question: Question) -> Self {
        let proposal = question
            .approval
            .as_mut()
            .and_then(|it| it.proposal.take())
            .map(|it| ProposalView::new(*it));
        Self {
            question,
            is_interrupting: false,
            highlighted: 0,
            reading: Reading::default(),
            proposal,
        }
    }

    pub fn rows(&self, width: u16) -> Vec<Row> {
        let mut all = paragraph(&self.question.text(), width, Tone::Text);
        if let Some(approval) = &self.question.approval {
            let shown = if self.proposal.is_some() { "" } else { &approval.shown };
            for line in CleanText::visible(shown).lines() {
                let tone = if approval.is_diff { diff_tone(line) } else { Tone::Cyan };
                all.extend(wrap(&label(line, tone), width.into(), &[], &[]));
            }
            let keys = self.question.keys();
            let separator = if keys.chars().count() > width.into() { " · " } else { "\n" };
            for part in keys.split(separator) {
                all.extend(paragraph(part, width, Tone::Text.bold()));
            }
            if let Some(proposal) = &self.proposal {
                let hint = match proposal.is_hidden {
                    true => "Return to the chat to see the change",
                    false => "Ctrl+Y accepts · Tab picks hunks or edits",
                };
                all.extend(paragraph(hint, width, Tone::Muted));
            }
            return all;
        } else if self.question.takes_text {
            all.extend(paragraph("Type the answer, then Enter", width, Tone::Text.bold()));
            return all;
        } else if self.question.options.is_empty() {
            all.extend(paragraph("Type y or n, then Enter", width, Tone::Text.bold()));
        }
        for (at, option) in self.question.options.iter().enumerate() {
            let (sign, ink) = if at == self.highlighted {
                ('›', Tone::Accent.bold())
            } else {
                (' ', Tone::Text.into())
            };
            let (lead, hang) = (label(&format!("{sign}{}  ", at + 1), ink), label("    ", ink));
            all.extend(wrap(&label(option, ink), width.into(), &lead, &hang));
        }
        all
    }

    /// Draws the visible part of the question. Returns whether there is more below.
    pub fn draw(&mut self, area: Rect, canvas: &mut Canvas) -> bool {
        let rows = self.rows(area.width.saturating_sub(1));
        canvas.paint_rows(area, &rows[self.reading.show(rows.len(), area.height.into())]);
        self.reading.has_more()
    }

    /// Handles a key. An answer must be typed and sent with Enter, so that a keystroke meant for a
    /// message cannot approve anything.
    pub fn on_key(&mut self, key: KeyCode, typed: &str) -> Response {
        let options = self.question.options.len();
        let choice = match (key, typed.trim()) {
            (KeyCode::Esc, _) if self.question.takes_text => return Response::Answer(None, None),
            (KeyCode::Enter, "") if self.question.approval.is_some() => {
                return Response::NotYet("Type an answer first".into());
            }
            (KeyCode::Enter, "") if options > 0 && !self.question.takes_text => self.highlighted,
            (KeyCode::Enter, words) => match self.question.read(words) {
                Reply::Choice(choice) => choice,
                Reply::Text(text) => return Response::Answer(Some(0), Some(text)),
                Reply::No(reason) => return Response::Answer(None, reason),
                Reply::Unrelated if is_meant_as_answer(words) => {
                    let fitting = if options == 0 { "y".into() } else { format!("1 to {options}") };
                    return Response::NotYet(format!("Type {fitting} or n"));
                }
                Reply::Unrelated => return Response::Pass,
            },
            (KeyCode::Up | KeyCode::Down, "") if options > 0 => {
                let step = if key == KeyCode::Up { options - 1 } else { 1 };
                self.highlighted = (self.highlighted + step) % options;
                return Response::Moved;
            }
            _ if self.turn_page(key) => return Response::Moved,
            _ => return Response::Pass,
        };
        self.choose(choice)
    }

    /// Gives a choice as the answer, once the user has been shown all that it is about.
    pub fn choose(&self, choice: usize) -> Response {
        match self.reading.seen_all && self.proposal.as_ref().is_none_or(|it| it.reading.seen_all) {
            true => Response::Answer(Some(choice), None),
            false => Response::NotYet("Read it to the end first: PgDn".into()),
        }
    }

    /// The proposal takes the key once the question itself has been read.
    pub fn turn_page(&mut self, key: KeyCode) -> bool {
        let proposal = self.proposal.as_mut().filter(|_| self.reading.seen_all);
        proposal.is_some_and(|it| it.reading.turn(key)) || self.reading.turn(key)
    }
}

/// Returns whether `words` look like an answer. If no option matches, they must not be sent either.
fn is_meant_as_answer(words: &str) -> bool {
    ["y", "yes"].iter().any(|it| words.eq_ignore_ascii_case(it)) || words.parse::<usize>().is_ok()
}
