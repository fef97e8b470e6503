//! Finds credentials that have no recognisable format by the name they are assigned to, as in
//! `password = "…"`. Code often assigns to such names, so the value must also look like data.

use std::ops::Range;

use super::has_letters_and_digits;
use crate::tail;

/// Name suffixes, in lower case and without separators, after which any word is a credential.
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
    "keydata",
];
/// Last words of names whose value is a credential only if it looks random.
const LIKELY_WORDS: &[&str] = &["token", "auth", "pass", "pwd", "credential", "credentials"];
/// A value that contains one of these is more likely an identifier or an instruction.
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

/// Returns the identifier, quoted or not, at the end of `before`.
fn name_at_end(before: &str) -> &str {
    let before = tail(before, LONGEST_NAME);
    let before = before.trim_end_matches([' ', '\t']).trim_end_matches(['"', '\'', ']', '\\']);
    &before[before.trim_end_matches(is_in_name).len()..]
}

fn classify(name: &str) -> Option<Name> {
    // Most names are ruled out by their last letter.
    let last = name.chars().next_back()?.to_ascii_lowercase();
    "adetynhsl".contains(last).then_some(())?;
    let plain = name.to_ascii_lowercase().replace(['_', '-'], "");
    let is_last_word = |word: &&str| {
        let Some(start) = name.len().checked_sub(word.len()) else { return false };
        let (head, rest) = name.split_at(start);
        let starts_a_word = !head.ends_with(char::is_alphanumeric)
            || (head.ends_with(char::is_lowercase) && rest.starts_with(char::is_uppercase));
        rest.eq_ignore_ascii_case(word) && starts_a_word
    };
    match SURE_NAMES.iter().any(|end| plain.ends_with(end)) {
        true => Some(Name::Sure),
        false => (LIKELY_WORDS.iter().any(is_last_word) || name.ends_with("_KEY"))
            .then_some(Name::Likely),
    }
}

/// Returns whether a value looks like an identifier, such as `next_token` or `PrivateKey`.
fn is_a_name(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_joined =
        value.contains(['_', '-', '.']) || value.chars().skip(1).any(char::is_uppercase);
    let has_digits =
        value.split(|c: char| !c.is_ascii_digit()).filter(|it| !it.is_empty()).count() > 1;
    is_joined && !has_digits && TELLING_WORDS.iter().any(|word| lower.contains(word))
}

/// Returns the range of the value at the start of `after`, if it is a credential. `is_variable`
/// means that the assignment is written as a setting, whose value needs no quotes.
fn value(after: &str, name: &Name, is_variable: bool) -> Option<Range<usize>> {
    let rest = after.trim_start_matches([' ', '\t']);
    let rest = rest.strip_prefix('\\').unwrap_or(rest);
    let quote = rest.chars().next().filter(|c| matches!(c, '"' | '\''));
    let rest = &rest[quote.map_or(0, char::len_utf8)..];
    let start = after.len() - rest.len();
    let rest = &rest[..rest.floor_char_boundary(LONGEST_VALUE)];
    let stops = if is_variable { "\"'`<" } else { "\"'`,;&)}" };
    let ends = |c: char| c.is_whitespace() || quote.map_or(stops.contains(c), |it| it == c);
    let (value, next) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
    let value = value.trim_end_matches(|c| c == '\\' || (quote.is_none() && ",;&)}".contains(c)));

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
    // An identifier in code may contain a digit, but a quoted value or a setting with one is data.
    let is_data = (is_variable || quote.is_some()) && value.contains(|c: char| c.is_ascii_digit());
    let is_credential = is_telling
        && !is_code
        && !is_path
        && !is_placeholder(value)
        && (is_data || !is_a_name(value));
    is_credential.then_some(start..start + value.len())
}

/// Returns the name before a type annotation, as in `password: str`.
fn declared_name(before: &str) -> Option<&str> {
    let before = tail(before, LONGEST_NAME);
    let (name, kind) = before.rsplit_once(": ")?;
    kind.chars().all(|c| is_in_name(c) || " &'[]<>|?".contains(c)).then(|| name_at_end(name))
}

/// Recognises an environment variable, a property, a connection string's field or an XML element.
fn is_setting(before: &str, name: &str, sign: &str, after: &str) -> bool {
    let Some(lead) = before.strip_suffix(name) else { return false };
    let is_capitals = !name.contains(char::is_lowercase);
    let is_last_word = || {
        let line =
            after[..after.floor_char_boundary(LONGEST_VALUE)].lines().next().unwrap_or_default();
        line.trim().chars().all(|c| c.is_ascii_alphanumeric() || "-+/=!@#%".contains(c))
    };
    let is_property = || lead.ends_with('.') && !lead.ends_with("self.") && is_last_word();
    match sign {
        "=" => !after.starts_with(' ') && (is_capitals || lead.ends_with(';') || is_property()),
        ":" => is_capitals && is_last_word(),
        _ => sign == ">",
    }
}

pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::<Range<usize>>::new();
    for (at, sign) in text.match_indices(['=', ':', ',', '>']) {
        let (before, after) = (&text[..at], &text[at + 1..]);
        let is_quoted = || after.trim_start_matches(' ').starts_with(['"', '\'']);
        if after.starts_with(sign) || found.last().is_some_and(|last| at < last.end) {
            continue;
        }
        let name = match sign {
            // As in `define('DB_PASSWORD', '…')`.
            "," if !(before.ends_with(['"', '\'']) && is_quoted()) => continue,
            ">" if !before.trim_end_matches(is_in_name).ends_with('<') => continue,
            _ => name_at_end(before),
        };
        let declared = || declared_name(before).filter(|_| sign == "=" && is_quoted());
        let Some(kind) = classify(name).or_else(|| classify(declared()?)) else { continue };
        let is_variable = is_setting(before, name, sign, after);
        // `=>` and `:=` assign too.
        let after = after.strip_prefix(['>', '=']).unwrap_or(after);
        let start = text.len() - after.len();
        let value = value(after, &kind, is_variable).filter(|it| match sign {
            "," => has_letters_and_digits(&after[it.clone()]),
            ">" => after[it.end..].starts_with("</"),
            _ => true,
        });
        found.extend(value.map(|it| start + it.start..start + it.end));
    }
    found
}
