//! Finds the plugin command that a message starts with.

use cas_ports::CommandListing;
use wildmatch::WildMatch;

/// Returns the spelling that always runs this command: `/NAME`, an alias, or else `/PLUGIN:NAME`.
pub fn spelling(listed: &CommandListing) -> String {
    let short = listed.has_name.then_some(&listed.name).or(listed.aliases.first());
    format!("/{}", short.cloned().unwrap_or_else(|| qualified(listed)))
}

fn qualified(listed: &CommandListing) -> String {
    format!("{}:{}", listed.plugin, listed.name)
}

/// Returns the command with the longest name that starts `text`, and the rest of the message.
pub fn find<'c, 't>(
    commands: &'c [CommandListing],
    text: &'t str,
) -> Option<(&'c CommandListing, &'t str)> {
    let (has_slash, text) = text.strip_prefix('/').map_or((false, text), |rest| (true, rest));
    let rest = |listed: &'c CommandListing| {
        let is_meant = |rest: &&str| listed.has_name && (has_slash || fits_bare(listed, rest));
        let by_name = after(text, &listed.name).filter(is_meant);
        let in_full = text.contains(':').then(|| after(text, &qualified(listed))).flatten();
        let by_alias = listed.aliases.iter().filter(|_| has_slash).find_map(|it| after(text, it));
        Some((listed, in_full.or(by_name).or(by_alias)?))
    };
    let (listed, rest) = commands.iter().filter_map(rest).min_by_key(|(_, rest)| rest.len())?;
    Some((listed, rest.strip_prefix(['.', '。']).unwrap_or(rest).trim()))
}

/// Whether `rest` may follow the command's name when it has no slash. This keeps a name that is an
/// everyday word from capturing each sentence that starts with it.
fn fits_bare(listed: &CommandListing, rest: &str) -> bool {
    let word = rest.trim().trim_end_matches(['.', '。']);
    let fits = |pattern: &String| WildMatch::new_case_insensitive(pattern).matches(word);
    let is_one_word = !word.contains(char::is_whitespace);
    listed.bare.as_ref().is_none_or(|all| is_one_word && all.iter().any(fits))
}

fn after<'t>(text: &'t str, name: &str) -> Option<&'t str> {
    let mut rest = text.chars();
    let same = |c: char| rest.next().is_some_and(|typed| typed.to_lowercase().eq(c.to_lowercase()));
    let fits = name.chars().all(same);
    let ends = rest.clone().next().is_none_or(|c| c.is_whitespace() || matches!(c, '.' | '。'));
    (fits && ends).then_some(rest.as_str())
}
