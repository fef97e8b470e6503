//! Cuts a message into clauses and takes the politeness off each.

use crate::vocabulary::{ADJECTIVES, BOUNDARIES, COURTESY, DEFINITE, among};

/// An instruction is short. Whatever follows it is material, however long.
const INSTRUCTION_CHARS: usize = 600;

const OPENERS: &str = "please pls kindly now just then and also ok okay so hey hi next but";
const REQUESTS: &[&str] =
    &["can you", "could you", "would you", "will you", "can we", "could we", "can u"];
const LEAD_INS: &[&str] =
    &["i want you to", "i need you to", "i'd like you to", "i would like you to", "go ahead and"];
/// These announce what the user will do as often as they ask for it.
const WISHES: &[&str] = &["i want to", "i need to", "i'd like to", "i would like to", "help me"];

const QUESTION_WORDS: &str = "how what what's whats why when where which who whose is isn't are \
    aren't was were does doesn't did didn't should shall may might can could would will";
const SUPPOSING: &str = "if unless once before after suppose imagine whenever";
const REPORTING: &str = "said says say told wrote asked means";

#[derive(Clone)]
pub struct Word<'a> {
    pub lower: String,
    pub typed: &'a str,
}

impl Word<'_> {
    pub fn is(&self, list: &str) -> bool {
        among(&self.lower, list)
    }
}

pub struct Clause<'a> {
    /// From the verb on.
    pub words: Vec<Word<'a>>,
    /// Led by "I need to" or the like.
    pub wish: bool,
    /// Ended by a colon: what it speaks of follows.
    pub introduces: bool,
    question: bool,
}

/// What follows `phrase` if the words start with it.
pub fn after<'w, 'a>(words: &'w [Word<'a>], phrase: &str) -> Option<&'w [Word<'a>]> {
    phrase.split(' ').try_fold(words, |rest, expected| match rest {
        [word, rest @ ..] if word.lower == expected => Some(rest),
        _ => None,
    })
}

pub fn after_any<'w, 'a>(words: &'w [Word<'a>], phrases: &[&str]) -> Option<&'w [Word<'a>]> {
    phrases.iter().find_map(|phrase| after(words, phrase))
}

/// Splits off the leading noun phrase.
pub fn noun_phrase<'w, 'a>(words: &'w [Word<'a>]) -> (&'w [Word<'a>], &'w [Word<'a>]) {
    // "to do list" and "that script" start with words that otherwise end a phrase.
    let ends = |(at, word): (usize, &Word)| {
        word.is(BOUNDARIES)
            && after(&words[at..], "to do list").is_none()
            && !(at == 0 && word.is(DEFINITE))
    };
    words.split_at(words.iter().enumerate().position(ends).unwrap_or(words.len()))
}

/// The clauses of the first line, up to a colon. Quoted text never starts a clause.
pub fn clauses(message: &str) -> Vec<Clause<'_>> {
    let line = message.trim_start_matches('\u{feff}').trim_start().lines().next().unwrap_or("");
    let line = line.char_indices().nth(INSTRUCTION_CHARS).map_or(line, |(at, _)| &line[..at]);
    let (mut clauses, mut words, mut quoted) = (Vec::new(), Vec::new(), false);
    let mut sentence_start = 0;
    for token in line.split_whitespace() {
        let typed = token.trim_end_matches(['.', ',', ';', '!', '?', ':', '…']);
        let mark = &token[typed.len()..];
        if !typed.is_empty() {
            words.push(Word { lower: typed.to_ascii_lowercase().replace('’', "'"), typed });
        }
        quoted ^= token.matches(['"', '“', '”', '`']).count() % 2 == 1;
        // "a short, friendly email"
        let lists_adjectives =
            mark == "," && words.len() > 2 && words.last().is_some_and(|w| w.is(ADJECTIVES));
        if mark.is_empty() || quoted || lists_adjectives {
            continue;
        }
        clauses.push(Clause::new(&std::mem::take(&mut words), mark.contains('?')));
        // "run it, or close it?" is one question.
        if clauses.last().is_some_and(|clause| clause.question && !clause.is_courtesy()) {
            clauses[sentence_start..].iter_mut().for_each(|clause| clause.question = true);
        }
        if mark.contains(':') {
            clauses.last_mut().into_iter().for_each(|clause| clause.introduces = true);
            return clauses;
        }
        if mark != "," {
            sentence_start = clauses.len();
        }
    }
    if !words.is_empty() {
        clauses.push(Clause::new(&words, false));
    }
    clauses
}

impl<'a> Clause<'a> {
    fn new(mut words: &[Word<'a>], mut question: bool) -> Self {
        let mut wish = false;
        loop {
            words = if let Some(rest) = after_any(words, REQUESTS) {
                question = false;
                rest
            } else if let Some(rest) = after_any(words, WISHES) {
                wish = true;
                rest
            } else if let Some(rest) = after_any(words, LEAD_INS).or(after(words, "let's")) {
                rest
            } else if words.first().is_some_and(|word| word.is(OPENERS)) {
                &words[1..]
            } else {
                return Self { words: words.to_vec(), wish, introduces: false, question };
            };
        }
    }

    /// After a question, a condition or reported speech, an imperative is not a request.
    pub fn asks_or_supposes(&self) -> bool {
        let starts = |list| self.words.first().is_some_and(|word| word.is(list));
        (self.question && !self.is_courtesy())
            || starts(QUESTION_WORDS)
            || starts(SUPPOSING)
            || after_any(&self.words, &["do i", "do you", "do we"]).is_some()
            || (self.words.last().is_some_and(|word| word.is(REPORTING)) && self.words.len() < 6)
    }

    /// "run it. no, wait"
    pub fn retracts(&self) -> bool {
        let words = "no wait don't dont do not never mind nevermind actually yet kidding stop";
        !self.words.is_empty() && self.words.iter().all(|word| word.is(words))
    }

    pub fn is_courtesy(&self) -> bool {
        self.words.iter().all(|word| word.is(COURTESY))
    }
}
