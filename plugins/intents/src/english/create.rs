//! Requests for something new, and the titles of their tabs.

use cas_sdk::intent::{Outline, Proposal};

use super::{
    phrases::mentions,
    sentence::{Clause, Word, after_any, has_own_verb, noun_phrase},
    vocabulary::{ACCOUNTS, ADJECTIVES, ARTICLES, DEFINITE, NOT_SOFTWARE, PRONOUNS, kind_of},
};
use crate::{languages::language, names::selected_tab, proposal};

/// Whatever one writes is a document, unless it is known to be something else.
const WRITING: &[&str] =
    &["write up", "write out", "write", "draft up", "draft", "compose", "type up", "pen"];
const CODING: &[&str] = &["implement", "code up", "code", "program", "script up", "script me"];
/// These need a noun that names a tab: "make a sandwich" and "I need a break" are chat.
const MAKING: &[&str] = &[
    "create",
    "creat",
    "make",
    "generate",
    "build",
    "prepare",
    "put together",
    "draw up",
    "whip up",
    "throw together",
    "knock together",
    "knock up",
    "come up with",
    "cook up",
    "hack together",
    "spin up",
    "produce",
    "develop",
    "design",
    "compile",
    "set up",
    "start",
    "jot down",
    "outline",
    "brainstorm",
    "scaffold",
    "knock out",
    "do me",
    "do up",
    "work up",
    "sketch out",
    "bang out",
    "crank out",
];
pub const WANTING: &[&str] = &[
    "i need",
    "i want",
    "i'd like",
    "id like",
    "i would like",
    "i'd love",
    "we need",
    "we want",
    "need",
    "looking for",
    "i'm looking for",
    "i wanna have",
    "gonna need",
    "i could use",
    "could use",
    "i could do with",
    "could do with",
    "give me",
    "gimme",
    "get me",
    "new",
];

const MINOR_WORDS: &str = "a an the of on for about to in and or";
const TITLE_WORDS: usize = 5;

/// A clause that `stands_alone` can do without a verb: "python script to rename photos".
pub fn propose(clause: &Clause, stands_alone: bool) -> Option<Proposal> {
    let verbless =
        || Some((None, true, &clause.words[..])).filter(|_| stands_alone && is_an_order(clause));
    // "turn these notes into a report:" has its material with it.
    let result = || {
        let at = clause.words.windows(2).position(|it| it[0].is("into in") && it[1].is("a an"))?;
        let points_ahead = clause.words.get(1)?.is("this these") && clause.has_material;
        let is_new = clause.words.get(at + 2)?.is("new separate fresh");
        ((points_ahead && clause.starts_with("turn make convert"))
            || (is_new && clause.starts_with("turn put chuck stick move copy jot")))
        .then(|| (None, false, &clause.words[at + 1..]))
    };
    let (fallback, wanting, object) = result().or_else(|| verb(&clause.words)).or_else(verbless)?;
    let first = object.first()?;
    let definite = first.is(DEFINITE) || first.is(PRONOUNS);
    let (phrase, rest) = noun_phrase(object);
    // "a function matching this spec"
    let goes_on =
        |pair: &[Word]| kind_of(&pair[0].lower).is_some() && pair[1].lower.ends_with("ing");
    let cut = phrase.windows(2).position(goes_on).filter(|at| at + 2 < phrase.len());
    let (phrase, rest) = cut.map_or((phrase, rest), |at| object.split_at(at + 1));
    if (definite
        && (wanting || clause.starts_with("make start compile build") || first.is(PRONOUNS)))
        || (!first.is(ARTICLES) && has_own_verb(object))
        || (wanting && phrase.iter().any(|word| word.is("help advice")))
    {
        return None;
    }
    let code = find_language(phrase, rest).map(|_| "code");
    let is_text = phrase.iter().any(|word| word.is(NOT_SOFTWARE)) && code.is_none()
        || phrase.last().is_some_and(|head| head.is(ACCOUNTS) && (!wanting || phrase.len() > 2))
        || rest.get(1).is_some_and(|word| word.is("conduct ethics"))
        || (rest.first().is_some_and(|it| it.is("for"))
            && noun_phrase(&rest[1..])
                .0
                .last()
                .is_some_and(|it| it.is("video film podcast movie")));
    let file = given_title(rest).and_then(|name| {
        let (_, extension) = name.rsplit_once('.')?;
        Some(if matches!(extension, "md" | "txt") { "document" } else { "code" })
    });
    let kind = (phrase.last().and_then(|head| kind_of(&head.lower)))
        .or(file)
        .map(|kind| if is_text && kind == "code" { "document" } else { kind })
        .or(Some("document")
            .filter(|_| is_text && (!wanting || phrase.iter().any(|it| it.lower.contains("page")))))
        .or(code.filter(|_| !wanting || first.is(ARTICLES)))
        .or_else(|| {
            phrase
                .iter()
                .rev()
                .find_map(|w| kind_of(&w.lower))
                .filter(|_| !wanting || phrase.last().is_some_and(|it| it.is("page file")))
        })
        .or(fallback.filter(|_| {
            first.is(ARTICLES)
                || first.is("about something")
                || first.lower.starts_with(|c: char| c.is_ascii_digit())
        }))?;
    let mut proposal = Proposal { tentative: false, ..proposal("create", selected_tab()) };
    proposal.outline = Some(outline(kind, phrase, rest));
    // "a summary of the proposal", "a test for this function"
    proposal.others = mentions(rest);
    if rest
        .windows(2)
        .take(3)
        .any(|pair| pair[0].is("of for from about on using") && pair[1].is(PRONOUNS))
    {
        proposal.about_selected = true;
    }
    Some(proposal)
}

/// A noun for a tab with a word before it, and then what it is to be about.
fn is_an_order(clause: &Clause) -> bool {
    let (phrase, rest) = noun_phrase(&clause.words);
    let is_modifier = |word: &Word| {
        !word.is(DEFINITE) && !word.is("i you we no not nice great good love thanks explain describe review summarize summarise read show")
    };
    let goes_on = rest
        .first()
        .map_or(clause.introduces, |link| link.is("that to for about which of in please pls"));
    let is_a_format = matches!(phrase, [only] if only.is("dockerfile makefile regex readme"));
    (is_a_format || (2..=4).contains(&phrase.len()))
        && phrase.iter().all(is_modifier)
        && phrase
            .last()
            .is_some_and(|head| kind_of(&head.lower).is_some() && !head.lower.ends_with('s'))
        && (phrase[0].is("a an")
            || (is_a_format && rest.first().is_some_and(|it| it.is("for that to")))
            || find_language(phrase, rest).is_some()
            || language(&phrase[0].lower).is_some()
            || phrase.last().is_some_and(|it| it.is("list checklist letter")))
        && goes_on
        && !has_own_verb(&clause.words)
}

/// For `/doc`, `/list` and `/code`, whose request may lack a verb.
pub fn outline_as(kind: &str, clause: &Clause) -> Outline {
    let object = verb(&clause.words).map_or(&clause.words[..], |(_, _, object)| object);
    let (phrase, rest) = noun_phrase(object);
    outline(kind, phrase, rest)
}

/// It has a title only if the words give one.
pub fn outline_as_named(kind: &str, words: &[Word]) -> Outline {
    let title = (0..words.len()).find_map(|at| given_title(&words[at..])).unwrap_or_default();
    Outline { kind: kind.into(), title, language: None }
}

/// The kind to fall back on, whether the verb only expresses a want, and its object.
fn verb<'w, 'a>(words: &'w [Word<'a>]) -> Option<(Option<&'static str>, bool, &'w [Word<'a>])> {
    let verbs = [(WRITING, Some("document")), (CODING, Some("code")), (MAKING, None)];
    let (fallback, wanting, rest) = (verbs.into_iter())
        .find_map(|(verbs, fallback)| Some((fallback, false, after_any(words, verbs)?)))
        .or_else(|| Some((None, true, after_any(words, WANTING)?)))
        .or_else(|| {
            Some((
                None,
                true,
                after_any(words, &["do"])
                    .filter(|it| it.first().is_some_and(|it| it.is("a an")))?,
            ))
        })?;
    Some((fallback, wanting, after_any(rest, &["me", "us"]).unwrap_or(rest)))
}

/// A language before the noun, as in "a Go program", or after "in".
fn find_language(phrase: &[Word], rest: &[Word]) -> Option<(&'static str, &'static str)> {
    // As the last word it is the language only in "some python".
    let modifiers = if phrase.first().is_some_and(|word| word.is("some")) {
        phrase
    } else {
        &phrase[..phrase.len().saturating_sub(1)]
    };
    // "a cas command" is a script for the bundled engine.
    let is_command = |pair: &[Word]| pair[0].is("cas") && pair[1].is("command commands plugin");
    let script = language("lua").filter(|_| phrase.windows(2).any(is_command));
    let after_in = rest.windows(2).filter(|pair| pair[0].is("in using")).map(|pair| &pair[1]);
    modifiers.iter().chain(after_in).find_map(|word| language(&word.lower)).or(script)
}

fn outline(kind: &str, phrase: &[Word], rest: &[Word]) -> Outline {
    let named = find_language(phrase, rest).filter(|_| kind == "code");
    let title = given_title(rest).unwrap_or_else(|| {
        let is_padding = |word: &&Word| {
            word.is(ARTICLES) || word.is(DEFINITE) || word.is(ADJECTIVES) || word.is("please")
        };
        let mut words: Vec<_> = phrase.iter().filter(|word| !is_padding(word)).collect();
        words.drain(..words.len().saturating_sub(TITLE_WORDS));
        let shouted = phrase.iter().chain(rest).all(|w| !w.typed.contains(char::is_lowercase));
        // One word alone says too little.
        match (words.len(), named) {
            (1, Some((_, name))) if language(&words[0].lower).is_some() => {
                return format!("{name} Code");
            }
            (1, Some((_, name))) => return format!("{name} {}", title_case(&words, shouted)),
            (1, None) => words.extend(topic(rest)),
            (0, _) => words.extend(topic(rest).iter().skip(1)),
            _ => {}
        }
        title_case(&words, shouted)
    });
    Outline { kind: kind.into(), title, language: named.map(|(tag, _)| tag.into()) }
}

/// "on why bookshops close", if it is short enough for a title.
fn topic<'w, 'a>(rest: &'w [Word<'a>]) -> &'w [Word<'a>] {
    match rest {
        [_, object, ..] if object.is(PRONOUNS) => &[],
        [lead, words @ ..]
            if lead.is("on about of for")
                || (lead.is("to") && words.first().is_some_and(|w| w.is(DEFINITE))) =>
        {
            match noun_phrase(words).0.len() {
                length @ 1..TITLE_WORDS => &rest[..=length],
                _ => &[],
            }
        }
        _ => &[],
    }
}

/// `called primes.py`, `titled "Notes on Rust"`
fn given_title(rest: &[Word]) -> Option<String> {
    const QUOTES: [char; 3] = ['"', '\'', '`'];
    let words = after_any(rest, &["called", "named", "titled"])?;
    let length = if words.first()?.typed.starts_with(QUOTES) {
        words.iter().position(|word| word.typed.ends_with(QUOTES))? + 1
    } else {
        noun_phrase(words).0.len()
    };
    let typed: Vec<_> = words[..length].iter().map(|word| word.typed).collect();
    Some(typed.join(" ").trim_matches(QUOTES).to_owned()).filter(|title| !title.is_empty())
}

fn title_case(words: &[&Word], shouted: bool) -> String {
    let spell = |(at, word): (usize, &&Word)| match language(&word.lower) {
        Some((_, name)) => name.to_owned(),
        None if word.is("readme cv api cli faq csv json http") => word.lower.to_ascii_uppercase(),
        None if at > 0 && word.is(MINOR_WORDS) => word.lower.clone(),
        None if word.lower.contains('.') => word.typed.to_owned(),
        None => {
            let mut chars = if shouted { word.lower.chars() } else { word.typed.chars() };
            chars.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(chars).collect()
        }
    };
    words.iter().enumerate().map(spell).collect::<Vec<_>>().join(" ")
}
