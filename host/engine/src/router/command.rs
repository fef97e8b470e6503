//! Finds the plugin command that a message starts with.

use cas_ports::Listed;

/// How a user can always reach it.
pub fn spelling(listed: &Listed) -> String {
    if listed.has_name { format!("/{}", listed.name) } else { format!("/{}", qualified(listed)) }
}

fn qualified(listed: &Listed) -> String {
    format!("{}:{}", listed.plugin, listed.name)
}

/// The command with the longest name that fits, and the rest of the message.
pub fn find<'c, 't>(commands: &'c [Listed], text: &'t str) -> Option<(&'c Listed, &'t str)> {
    let text = text.strip_prefix('/').unwrap_or(text);
    let rest = |listed: &'c Listed| {
        let by_name = after(text, &listed.name).filter(|_| listed.has_name);
        let in_full = text.contains(':').then(|| after(text, &qualified(listed))).flatten();
        Some((listed, in_full.or(by_name)?))
    };
    let (listed, rest) = commands.iter().filter_map(rest).min_by_key(|(_, rest)| rest.len())?;
    Some((listed, rest.strip_prefix(['.', '。']).unwrap_or(rest).trim()))
}

fn after<'t>(text: &'t str, name: &str) -> Option<&'t str> {
    let mut rest = text.chars();
    let same = |c: char| rest.next().is_some_and(|typed| typed.to_lowercase().eq(c.to_lowercase()));
    let fits = name.chars().all(same);
    let ends = rest.clone().next().is_none_or(|c| c.is_whitespace() || matches!(c, '.' | '。'));
    (fits && ends).then_some(rest.as_str())
}
