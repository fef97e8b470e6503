//! Wording that the engine uses and does not know: it all comes from the configuration.

use regex::RegexBuilder;
use serde::Deserialize;

pub struct Phrases {
    pub prompts: Prompts,
    pub patterns: Patterns,
}

/// What the model is told. The default configuration explains each.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Prompts {
    pub chat: String,
    pub document: String,
    pub list: String,
    pub code: String,
    pub edit: String,
    pub tab: String,
    pub attachment: String,
    pub earlier: String,
    pub gap: String,
}

/// Regular expressions, matched in any letter case.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Patterns {
    /// A line that stands in for text which was left out.
    pub elision: Vec<String>,
    /// The start of a reply that declines.
    pub refusal: Vec<String>,
}

/// Compiled when a reply needs checking, never at start-up.
pub(crate) fn any_of(patterns: &[String]) -> Result<impl Fn(&str) -> bool, cas_api::Error> {
    let regex = RegexBuilder::new(&patterns.join("|")).case_insensitive(true).build();
    let regex = regex.map_err(|cause| cas_api::Error::failed("pattern", cause))?;
    Ok(move |text: &str| regex.is_match(text))
}

/// Replaces each `{name}` in one pass, so that braces in the values stay as they are.
pub(crate) fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = piece.split_once('}').and_then(|(name, rest)| {
            values.iter().find(|(known, _)| *known == name).map(|(_, value)| [*value, rest])
        });
        filled.extend(known.unwrap_or(["{", piece]));
    }
    filled
}
