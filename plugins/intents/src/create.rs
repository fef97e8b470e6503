//! Requests for something new, and the titles of their tabs.

use cas_sdk::intent::{Outline, Proposal};

use crate::{
    edit::add_hints,
    proposal, selected_tab,
    sentence::{Clause, Word, after_any, noun_phrase},
    vocabulary::{ACCOUNTS, ADJECTIVES, DEFINITE, NOT_SOFTWARE, PRONOUNS, kind_of, language},
};

/// Whatever one writes is a document, unless it is known to be something else.
const WRITING: &[&str] = &["write up", "write out", "write", "draft", "compose"];
const CODING: &[&str] = &["implement", "code up"];
/// These need a noun that names a tab: "make a sandwich" and "I need a break" are chat.
const MAKING: &[&str] = &["create", "make", "generate", "build", "prepare", "put together"];
const WANTING: &[&str] = &["i need", "i want", "i'd like", "i would like", "give me", "new"];

const ARTICLES: &str = "a an some another two three four five";
const MINOR_WORDS: &str = "a an the of on for about to in and or";
const TITLE_WORDS: usize = 5;

pub fn propose(clause: &Clause) -> Option<Proposal> {
    let (fallback, wanting, object) = verb(&clause.words)?;
    let first = object.first()?;
    let definite = first.is(DEFINITE) || first.is(PRONOUNS);
    if definite && (wanting || clause.words[0].is("make") || first.is(PRONOUNS)) {
        return None;
    }
    let (phrase, rest) = noun_phrase(object);
    let code = find_language(phrase, rest).map(|_| "code");
    let is_text = phrase.iter().any(|word| word.is(NOT_SOFTWARE)) && code.is_none()
        || phrase.last().is_some_and(|head| head.is(ACCOUNTS) && !wanting)
        || rest.get(1).is_some_and(|word| word.is("conduct ethics"));
    let file = given_title(rest).and_then(|name| {
        let (_, extension) = name.rsplit_once('.')?;
        Some(if matches!(extension, "md" | "txt") { "document" } else { "code" })
    });
    let kind = (phrase.last().and_then(|head| kind_of(&head.lower)))
        .or(file)
        .map(|kind| if is_text && kind == "code" { "document" } else { kind })
        .or(Some("document").filter(|_| is_text && !wanting))
        .or(code.filter(|_| !wanting || first.is(ARTICLES)))
        .or_else(|| phrase.iter().rev().find_map(|w| kind_of(&w.lower)).filter(|_| !wanting))
        .or(fallback.filter(|_| first.is(ARTICLES) || first.is("about")))?;
    let mut proposal = Proposal { tentative: false, ..proposal("create", selected_tab()) };
    proposal.outline = Some(outline(kind, phrase, rest));
    // "a summary of the proposal", "a test for this function"
    if let [link, source @ ..] =
        rest.get(usize::from(after_any(rest, &["based on"]).is_some())..)?
        && link.is("of for from about on using")
    {
        add_hints(source, &mut proposal.target);
        if source.first().is_some_and(|word| word.is(PRONOUNS)) {
            proposal.extras.push(("about-selected".into(), "true".into()));
        }
    }
    Some(proposal)
}

/// For `/doc`, `/list` and `/code`, whose request may lack a verb.
pub fn outline_as(kind: &str, clause: &Clause) -> Option<Outline> {
    let object = verb(&clause.words).map_or(&clause.words[..], |(_, _, object)| object);
    let (phrase, rest) = noun_phrase(object);
    Some(outline(kind, phrase, rest))
}

/// The kind to fall back on, whether the verb only expresses a want, and its object.
fn verb<'w, 'a>(words: &'w [Word<'a>]) -> Option<(Option<&'static str>, bool, &'w [Word<'a>])> {
    let verbs = [(WRITING, Some("document")), (CODING, Some("code")), (MAKING, None)];
    let (fallback, wanting, rest) = (verbs.into_iter())
        .find_map(|(verbs, fallback)| Some((fallback, false, after_any(words, verbs)?)))
        .or_else(|| Some((None, true, after_any(words, WANTING)?)))?;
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
    const QUOTES: [char; 5] = ['"', '“', '”', '\'', '`'];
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
