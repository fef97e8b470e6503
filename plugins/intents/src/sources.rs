//! The files that an edit names as material, as in "update it to match spec.md", and not as the
//! thing to change.

use super::message::{Message, is_han};

/// After one of these, a name is where the change goes.
const PLACES: &str = "in inside within into onto";
/// All that follows one of these is about something else than the text to change.
const MODELS: &str = "using based per according like match matches matching against following";
/// Directly after one of these, a name is what gets used or spoken of.
const LINKS: &str = "with from for about as and or by mention import include read load call";
const ADDING: &str = "add append prepend insert copy move put mention include";
/// Directly after one of these, a name is what gets changed.
const CHANGING: &str = "fix update edit change correct rewrite refactor improve";
const PRONOUNS: &str = "it this";
const CHINESE_LINKS: [&str; 9] = ["根据", "按照", "按", "参考", "参照", "依据", "仿照", "像", "用"];

fn is(word: &str, words: &str) -> bool {
    words.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

fn is_source(before: &[&str]) -> bool {
    let has = |words: &str| before.iter().any(|it| is(it, words));
    let is_filler = |word: &&&str| is(word, "the file a");
    let last = before.iter().rfind(|word| !is_filler(word)).copied().unwrap_or_default();
    let after_model = before.iter().skip_while(|it| !is(it, MODELS)).nth(1);
    match last {
        _ if last.contains(is_han) => CHINESE_LINKS.iter().any(|link| last.ends_with(link)),
        _ if is(last, CHANGING) => false,
        // "using the notes in spec.md", and not "using recursion in b.py".
        _ if is(last, PLACES) => after_model.is_some_and(|next| has(PRONOUNS) || is(next, "the")),
        _ if is(last, "to") => !has(ADDING) || has("link call reference"),
        _ if is(last, "of") && has("import mention") => true,
        _ if is(last, "from") => has(ADDING) || has(PRONOUNS),
        _ => is(last, LINKS) || is(last, ADDING) || has(MODELS) || has(PRONOUNS),
    }
}

/// Every word that would be a source if it were a file's name. Only the host knows which are.
pub fn find(message: &Message) -> Vec<String> {
    let mut words = Vec::new();
    for piece in
        message.instruction.split(|c: char| c.is_whitespace() || ",;!?()[]<>#*\"`".contains(c))
    {
        // In Chinese, no space stands between a name and the words around it.
        let mut rest = piece;
        while let Some(first) = rest.chars().next() {
            let (word, after) =
                rest.split_at(rest.find(|c| is_han(c) != is_han(first)).unwrap_or(rest.len()));
            words.push(word.trim_end_matches('.'));
            rest = after;
        }
    }
    let could_be_name = |word: &str| {
        word.contains(['.', '/', '@'])
            || word.starts_with(char::is_uppercase)
            || word.ends_with("file")
            || is(word, "readme changelog license contributing")
    };
    let named = (0..words.len()).filter(|&at| could_be_name(words[at]) && is_source(&words[..at]));
    let material = message.material.lines().take(1).flat_map(str::split_whitespace);
    // What follows a colon is the text to put in.
    let material = material.filter(|word| message.introduces && could_be_name(word));
    let all = named
        .map(|at| words[at])
        .chain(material.map(|word| word.trim_matches(|c: char| ",;!?()\"`".contains(c))));
    all.map(|name| name.trim_start_matches('@').trim_end_matches('.').to_owned()).collect()
}
