//! Reads a template's name and a title out of the words after the command.

/// Returns the name of the template that `words` select, and the title for the new tab.
pub fn choose<'n>(names: &'n [String], words: &str) -> Option<(&'n str, String)> {
    let words: Vec<_> = words.split_whitespace().collect();
    let parts = |name: &'n str| name.split(['-', '_', ' ']);
    let longest = names.iter().map(|name| parts(name).count()).max().unwrap_or(0);
    let in_full = (1..=words.len().min(longest)).rev().find_map(|used| {
        let typed = words[..used].join("-").to_lowercase().replace('_', "-");
        Some((names.iter().find(|name| name.replace(['_', ' '], "-") == typed)?, used))
    });
    let first = words.first()?.to_lowercase();
    let mut by_word = names.iter().filter(|name| parts(name).any(|part| part == first));
    let (name, used) =
        in_full.or_else(|| Some((by_word.next().filter(|_| by_word.next().is_none())?, 1)))?;
    let capitalised = |part: &str| {
        let (head, tail) = part.split_at(part.ceil_char_boundary(1));
        head.to_uppercase() + tail
    };
    let title = match &words[used..] {
        [] => parts(name).map(capitalised).collect::<Vec<_>>().join(" "),
        given => given.join(" "),
    };
    Some((name, title))
}
