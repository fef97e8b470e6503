//! Cuts an instruction into clauses and takes the politeness off each.

use super::create::WANTING;
use super::vocabulary::{
    ADJECTIVES, BOUNDARIES, COURTESY, DEFINITE, FINITE, List, SUBORDINATE, Words, words,
};
use crate::message::Message;

const OPENERS: &Words = &words(
    "please pls plz kindly now just then and also ok okay k so hey hi yo next but alright actually \
     quickly quick maybe ew wait damn omg lol dude bro um uh well right ooh argh possibly cool great nice yeah yep oops whoops ugh hmm oh aight nah nope \
     let's lets",
);
const REQUESTS: &[&str] = &[
    "can you",
    "could you",
    "would you",
    "will you",
    "can we",
    "could we",
    "can u",
    "could u",
    "could ya",
    "will ya",
    "would u",
    "can ya",
    "do you mind",
    "mind",
    "any chance you could",
    "would it be possible to",
    "be able to",
    "be so kind as to",
    "shall we",
];
const LEAD_INS: &[&str] = &[
    "i want you to",
    "i need you to",
    "i'd like you to",
    "i would like you to",
    "go ahead and",
    "need you to",
    "you can",
    "u can",
    "you may",
    "feel free to",
    "time to",
    "do me a favor and",
    "i'd appreciate it if you could",
    "it would be great if you could",
    "when you get a chance",
    "i was wondering if you could",
    "i guess",
    "i think we should",
    "i think you should",
    "we should",
    "you should",
    "u should",
    "no wait",
    "oh no",
    "ew no",
    "wait no",
    "real quick",
    "let us",
    "never mind",
    "nvm",
];
/// These announce what the user will do as often as they ask for it.
const WISHES: &[&str] =
    &["i want to", "i need to", "i'd like to", "i would like to", "i wanna", "help me"];
/// "Can I have a checklist?" asks for one.
const ASKING_FOR: &[&str] =
    &["can i get", "could i get", "can i have", "could i have", "may i have"];
/// They are still known with two letters swapped, or after "would you mind".
const COMMON_VERBS: &str = "write create make draft build generate prepare close run execute undo \
    revert merge combine add remove delete change rewrite shorten fix update rename replace put";

const QUESTION_WORDS: &Words = &words(
    "how what what's whats why when where which who whose is isn't are aren't was were does \
     doesn't did didn't should shall may might can could would will wat wtf",
);
const SUPPOSING: &Words =
    &words("if unless once before after suppose imagine whenever tomorrow later");
pub const REPORTING: &Words = &words("said says say told wrote asked means yelled");

#[derive(Clone)]
pub struct Word<'a> {
    pub lower: String,
    pub typed: &'a str,
}

impl Word<'_> {
    pub fn is(&self, list: impl List) -> bool {
        list.has(&self.lower)
    }
}

#[derive(Default)]
pub struct Clause<'a> {
    /// From the verb on.
    pub words: Vec<Word<'a>>,
    /// Led by "I need to" or the like.
    pub wish: bool,
    /// Led by "could you" or the like.
    is_request: bool,
    /// Led by "but".
    pub objects: bool,
    /// Ended by a colon: what it speaks of follows.
    pub introduces: bool,
    /// It is the last, and more lines or what a colon introduces follow.
    pub has_material: bool,
    /// "run it. no, wait"
    pub retracts: bool,
    question: bool,
}

/// What follows `phrase` if the words start with it.
pub fn after<'w, 'a>(mut words: &'w [Word<'a>], mut phrase: &str) -> Option<&'w [Word<'a>]> {
    while let [word, rest @ ..] = words {
        let left = phrase.strip_prefix(&word.lower)?;
        if left.is_empty() {
            return Some(rest);
        }
        (words, phrase) = (rest, left.strip_prefix(' ')?);
    }
    None
}

pub fn after_any<'w, 'a>(words: &'w [Word<'a>], phrases: &[&str]) -> Option<&'w [Word<'a>]> {
    let first = words.first()?.lower.bytes().next();
    phrases.iter().filter(|it| it.bytes().next() == first).find_map(|phrase| after(words, phrase))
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

/// Whether there is a finite verb outside any subordinate clause or quotation.
pub fn has_own_verb(words: &[Word]) -> bool {
    let is_main = |(at, word): &(usize, &Word)| {
        (*at == 0 || !word.is(SUBORDINATE))
            && !word.is("to i we it")
            && !word.typed.starts_with(['"', '\''])
    };
    words.iter().enumerate().take_while(is_main).any(|(_, word)| word.is(FINITE))
}

/// Quoted text never starts a clause.
pub fn clauses<'m>(message: &'m Message) -> Vec<Clause<'m>> {
    let (mut clauses, mut words, mut quoted) = (Vec::<Clause>::new(), Vec::<Word>::new(), false);
    let mut sentence_start = 0;
    for token in message.instruction.split_ascii_whitespace() {
        // "I have paid it so cross it off"
        let gives_reason =
            words.len() > 2 && words[0].is("i i've i'm we we've the it it's that that's sent");
        if gives_reason
            && !quoted
            && token == "so"
            && after_any(&words, WISHES).is_none()
            && after_any(&words, WANTING).is_none()
        {
            clauses.push(Clause::new(std::mem::take(&mut words), false));
        }
        let is_dash = !quoted
            && matches!(token, "-" | "–" | "—" | "--")
            && !words.iter().any(|it| it.is("with"));
        let typed =
            if is_dash { "" } else { token.trim_end_matches(['.', ',', ';', '!', '?', '…']) };
        let mark = &token[typed.len()..];
        match words.last_mut() {
            // A name in quotes after `@` is one word.
            Some(name) if quoted && name.lower.starts_with('@') => {
                name.lower += &format!(" {}", typed.to_lowercase())
            }
            _ if typed.contains(|c: char| c.is_alphanumeric() || c.is_ascii()) => {
                words.push(Word { lower: spelled_out(typed), typed })
            }
            _ => {}
        }
        quoted ^= token.bytes().filter(|byte| matches!(byte, b'"' | b'`')).count() % 2 == 1;
        // "a short, friendly email"
        let lists_adjectives =
            mark == "," && words.len() > 2 && words.last().is_some_and(|w| w.is(ADJECTIVES));
        if mark.is_empty() || quoted || lists_adjectives {
            continue;
        }
        let asks_kindly = clauses[sentence_start..].iter().any(|it| it.is_request);
        clauses.push(Clause::new(std::mem::take(&mut words), mark.contains('?') && !asks_kindly));
        // "run it, or close it?" is one question.
        if clauses.last().is_some_and(|clause| clause.question && !clause.is_courtesy()) {
            clauses[sentence_start..].iter_mut().for_each(|clause| clause.question = true);
        }
        if mark != "," {
            sentence_start = clauses.len();
        }
    }
    if !words.is_empty() {
        clauses.push(Clause::new(words, false));
    }
    clauses.last_mut().into_iter().for_each(|last| {
        (last.introduces, last.has_material) = (message.introduces, !message.material.is_empty())
    });
    clauses
}

fn spelled_out(typed: &str) -> String {
    let lower = typed.to_ascii_lowercase();
    let long = match &*lower {
        "em" | "'em" => "them",
        "w" | "w/" => "with",
        "teh" => "the",
        "smth" | "sth" => "something",
        "ur" => "your",
        _ => return lower,
    };
    long.into()
}

impl<'a> Clause<'a> {
    fn new(mut all: Vec<Word<'a>>, question: bool) -> Self {
        let taking_back =
            "no wait don't dont do not never mind nevermind nvm actually yet kidding jk stop just";
        let retracts = !all.is_empty() && all.iter().all(|word| word.is(taking_back));
        let (mut clause, mut words, mut minds) =
            (Self { question, retracts, ..Self::default() }, &all[..], false);
        while let [first, others @ ..] = words {
            words = if let Some(rest) = after_any(words, REQUESTS) {
                (clause.question, clause.is_request) = (false, true);
                minds |= words[..words.len() - rest.len()].last().is_some_and(|it| it.is("mind"));
                rest
            } else if let Some(rest) = after_any(words, WISHES) {
                clause.wish = true;
                rest
            } else if let Some(rest) = after_any(words, LEAD_INS).filter(|rest| !rest.is_empty()) {
                rest
            } else if first.is(OPENERS) {
                clause.objects |= first.is("but");
                others
            } else {
                break;
            };
        }
        let asks_for = after_any(words, ASKING_FOR).is_some();
        all.drain(..all.len() - words.len());
        if asks_for {
            clause.question = false;
            all.splice(..3, [Word { lower: "need".into(), typed: "need" }]);
        }
        if let Some(verb) = all.first_mut() {
            let known = COMMON_VERBS.split(' ').find(|known| is_form_of(known, &verb.lower, minds));
            known.into_iter().for_each(|known| verb.lower = known.into());
        }
        Self { words: all, ..clause }
    }

    pub fn starts_with(&self, list: impl List) -> bool {
        self.words.first().is_some_and(|word| word.is(list))
    }

    /// After a question, a condition or reported speech, an imperative is not a request.
    pub fn asks_or_supposes(&self) -> bool {
        (self.question && !self.is_courtesy())
            || self.starts_with(QUESTION_WORDS)
            || self.starts_with(SUPPOSING)
            || after_any(&self.words, &["do i", "do you", "do we", "do u"]).is_some()
            || (self.words.last().is_some_and(|word| word.is(REPORTING)) && self.words.len() < 6)
    }

    pub fn is_courtesy(&self) -> bool {
        self.words.iter().all(|word| word.is(COURTESY))
    }
}

/// "wirte", "excute" or, where a gerund is due, "writing". Another first letter makes another word.
fn is_form_of(verb: &str, typed: &str, is_gerund: bool) -> bool {
    let (verb, word) = (verb.as_bytes(), typed.as_bytes());
    if let Some(stem) = word.strip_suffix(b"ing").filter(|_| is_gerund) {
        return verb == stem
            || verb.strip_suffix(b"e") == Some(stem)
            || stem.split_last().is_some_and(|it| it.1 == verb);
    }
    let at = verb.iter().zip(word).take_while(|(a, b)| a == b).count();
    match (&verb[at..], &word[at..]) {
        _ if at == 0 => false,
        ([a, b, rest @ ..], [c, d, others @ ..]) if (a, b, rest) == (d, c, others) => true,
        // A letter has gone missing, or has been doubled.
        ([_, rest @ ..], others) if rest == others => verb.len() >= 6,
        (rest, [extra, others @ ..]) => rest == others && *extra == word[at - 1],
        _ => false,
    }
}
