//! Lists skills and agents for the model, within a budget, and searches those that do not fit.

use std::cmp::Reverse;

use crate::find::Item;

/// The lengths to which descriptions are cut, tried in turn.
const DESCRIPTION_CHARS: [usize; 6] = [1100, 400, 200, 120, 60, 0];
const MOST_MATCHES: usize = 10;

fn line(item: &Item, chars: usize) -> String {
    match item.description.chars().count() {
        _ if chars == 0 => format!("- {}\n", item.name),
        length if length > chars => format!("- {}: {:.chars$}…\n", item.name, item.description),
        _ => format!("- {}: {}\n", item.name, item.description),
    }
}

/// Returns `lead` and a line for each item, in at most `budget` bytes. If they do not all fit with their
/// descriptions, it ends with `how_to_search`.
pub fn within(budget: usize, items: &[&Item], lead: &str, how_to_search: &str) -> String {
    let closing = format!("There are {}, and this list is shortened. {how_to_search}", items.len());
    let room = budget.saturating_sub(lead.len() + closing.len() + 1);
    let all = |chars| String::from_iter(items.iter().map(|it| line(it, chars)));
    let fitting = DESCRIPTION_CHARS.into_iter().find(|&chars| all(chars).len() <= room);
    let mut lines = all(fitting.unwrap_or(0));
    lines.truncate(lines[..lines.floor_char_boundary(room)].rfind('\n').map_or(0, |end| end + 1));
    let closing = if fitting == Some(DESCRIPTION_CHARS[0]) { "" } else { &closing };
    format!("{lead}\n{lines}{closing}").trim_end().to_owned()
}

/// Returns a line for each of the items that fit `words` best. A rare word counts more than a common one.
pub fn matches(items: &[&Item], words: &str) -> String {
    let (words, mut scores) = (words.to_lowercase(), vec![0; items.len()]);
    let texts = Vec::from_iter(
        items.iter().map(|it| [&it.name, &it.description].map(|text| text.to_lowercase())),
    );
    for word in words.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).take(50) {
        let weight = |[name, description]: &[String; 2]| {
            2 * usize::from(name.contains(word)) + usize::from(description.contains(word))
        };
        let holders = texts.iter().filter(|it| weight(it) > 0).count().max(1);
        scores
            .iter_mut()
            .zip(&texts)
            .for_each(|(score, it)| *score += weight(it) * 100_000 / holders);
    }
    let mut ranked = Vec::from_iter(
        scores.into_iter().zip(items).filter(|it| it.0 > 0 || items.len() <= MOST_MATCHES),
    );
    ranked.sort_by_key(|it| Reverse(it.0));
    ranked.iter().take(MOST_MATCHES).map(|it| line(it.1, DESCRIPTION_CHARS[1])).collect()
}
