//! Credentials that have no shape of their own, and are known by the name that they are given, as in
//! `password = "…"`. Code assigns to such names all the time, so the value has to look like data.

use std::ops::Range;

use super::has_letters_and_digits;

/// How a name ends, in lower case and without its separators. Any word is a credential after these.
const SURE_NAMES: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "secretkey",
    "secretkeybase",
    "apikey",
    "accesskey",
    "privatekey",
    "authkey",
    "masterkey",
    "encryptionkey",
    "signingkey",
    "accountkey",
    "authtoken",
];
/// After these, only a value that looks random is one. They are whole words of the name.
const LIKELY_WORDS: &[&str] = &["token", "auth", "pass", "pwd", "credential", "credentials"];
/// A value that has one of these is more likely a name, or an instruction to the reader.
const TELLING_WORDS: &[&str] = &["password", "secret", "token", "key"];
const PLACEHOLDERS: &[&str] = &[
    "your",
    "example",
    "changeme",
    "change-me",
    "change_me",
    "placeholder",
    "redacted",
    "xxxx",
    "***",
    "...",
];
const PLAIN_WORDS: &[&str] = &[
    "pass",
    "password",
    "string",
    "required",
    "optional",
    "hidden",
    "boolean",
    "default",
    "unknown",
    "undefined",
];
const SHORTEST_SURE: usize = 6;
const SHORTEST_LIKELY: usize = 12;
const LONGEST_NAME: usize = 100;
const LONGEST_VALUE: usize = 4096;

#[derive(PartialEq)]
enum Name {
    Sure,
    Likely,
}

pub fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    value.starts_with(['$', '<', '{', '%', '[', '~', '.'])
        || ["${", "{{", "$(", "://"].iter().chain(PLACEHOLDERS).any(|mark| lower.contains(mark))
        || PLAIN_WORDS.contains(&&*lower)
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// The name that `before` ends with, in quotation marks or not.
fn name_at_end(before: &str) -> &str {
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(LONGEST_NAME))..];
    let before = before.trim_end_matches([' ', '\t']).trim_end_matches(['"', '\'', ']', '\\']);
    &before[before.trim_end_matches(is_in_name).len()..]
}

fn classify(name: &str) -> Option<Name> {
    // Most names are ruled out by their last letter.
    let last = name.chars().next_back()?.to_ascii_lowercase();
    "detynhsl".contains(last).then_some(())?;
    let plain = name.to_ascii_lowercase().replace(['_', '-'], "");
    let is_last_word = |word: &&str| {
        let Some(start) = name.len().checked_sub(word.len()) else { return false };
        let (head, tail) = name.split_at(start);
        let starts_a_word = !head.ends_with(char::is_alphanumeric)
            || (head.ends_with(char::is_lowercase) && tail.starts_with(char::is_uppercase));
        tail.eq_ignore_ascii_case(word) && starts_a_word
    };
    match SURE_NAMES.iter().any(|end| plain.ends_with(end)) {
        true => Some(Name::Sure),
        false => (LIKELY_WORDS.iter().any(is_last_word) || name.ends_with("_KEY"))
            .then_some(Name::Likely),
    }
}

/// Whether it is made of words, as `next_token` and `PrivateKey` are, and one of them is telling.
fn is_a_name(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_joined =
        value.contains(['_', '-', '.']) || value.chars().skip(1).any(char::is_uppercase);
    let has_digits =
        value.split(|c: char| !c.is_ascii_digit()).filter(|it| !it.is_empty()).count() > 1;
    is_joined && !has_digits && TELLING_WORDS.iter().any(|word| lower.contains(word))
}

/// The value that `after` starts with, if that is a credential. `is_variable` if it is written as an
/// environment variable is set.
fn value(after: &str, name: &Name, is_variable: bool) -> Option<Range<usize>> {
    let rest = after.trim_start_matches([' ', '\t']);
    let rest = rest.strip_prefix('\\').unwrap_or(rest);
    let quote = rest.chars().next().filter(|c| matches!(c, '"' | '\''));
    let rest = &rest[quote.map_or(0, char::len_utf8)..];
    let start = after.len() - rest.len();
    let rest = &rest[..rest.floor_char_boundary(LONGEST_VALUE)];
    let ends = |c: char| c.is_whitespace() || quote.map_or("\"'`,;&)}".contains(c), |it| it == c);
    let (value, next) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
    let value = value.trim_end_matches('\\');

    let is_path =
        value.starts_with('/') && value[1..].contains('/') && !has_letters_and_digits(value);
    let is_code = match quote {
        // A sentence, such as a prompt or a message.
        Some(quote) => !next.starts_with(quote),
        None if is_variable => {
            value.contains(['(', '['])
                || !value.contains(|c: char| !c.is_ascii_uppercase() && c != '_')
        }
        None => {
            value.contains(['(', '[', '<', '.', ':', '*', '|'])
                || next.trim_start_matches(' ').starts_with([',', ';', ')', '=', '{'])
                || !has_letters_and_digits(value)
        }
    };
    let is_telling = match name {
        Name::Sure => value.len() >= SHORTEST_SURE,
        Name::Likely if is_variable && quote.is_none() => value.len() >= SHORTEST_SURE,
        Name::Likely => value.len() >= SHORTEST_LIKELY && has_letters_and_digits(value),
    };
    let is_credential =
        is_telling && !is_code && !is_path && !is_placeholder(value) && !is_a_name(value);
    is_credential.then_some(start..start + value.len())
}

pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::<Range<usize>>::new();
    for (at, sign) in text.match_indices(['=', ':']) {
        let (before, after) = (&text[..at], &text[at + 1..]);
        let is_other_sign =
            after.starts_with(sign) || found.last().is_some_and(|last| at < last.end);
        let name = name_at_end(before);
        let Some(kind) = classify(name).filter(|_| !is_other_sign) else { continue };
        let is_variable = sign == "="
            && before.ends_with(name)
            && !after.starts_with(' ')
            && !name.contains(char::is_lowercase);
        // `=>` and `:=` assign too.
        let after = after.strip_prefix(['>', '=']).unwrap_or(after);
        let start = text.len() - after.len();
        found.extend(value(after, &kind, is_variable).map(|it| start + it.start..start + it.end));
    }
    found
}
