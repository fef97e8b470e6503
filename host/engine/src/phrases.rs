//! Wording that the engine uses and does not know: it all comes from the configuration.

use std::cell::OnceCell;

use regex::{Regex, RegexBuilder};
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
    pub patch: String,
    pub patch_failed: String,
    pub combine: String,
    pub combine_request: String,
    pub passage: String,
    pub excerpt: String,
    pub failed_run: String,
    pub file: String,
    pub tab: String,
    pub attachment: String,
    pub earlier: String,
    pub gap: String,
}

/// Regular expressions, matched in any letter case. The default configuration explains each.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Patterns {
    elision: Vec<String>,
    refusal: Vec<String>,
    lead_in: Vec<String>,
    sign_off: Vec<String>,
    usage: Vec<String>,
    shrink: Vec<String>,
    blocked: Vec<String>,
}

/// Each pattern is compiled when it is first needed, and never at start-up.
pub(crate) struct Matchers<'a> {
    pub elision: Matcher<'a>,
    pub refusal: Matcher<'a>,
    pub lead_in: Matcher<'a>,
    pub sign_off: Matcher<'a>,
    pub usage: Matcher<'a>,
    pub shrink: Matcher<'a>,
    pub blocked: Matcher<'a>,
}

pub(crate) struct Matcher<'a>(&'a [String], OnceCell<Regex>);

impl Patterns {
    pub(crate) fn matchers(&self) -> Matchers<'_> {
        let of = |patterns| Matcher(patterns, OnceCell::new());
        Matchers {
            elision: of(&self.elision),
            refusal: of(&self.refusal),
            lead_in: of(&self.lead_in),
            sign_off: of(&self.sign_off),
            usage: of(&self.usage),
            shrink: of(&self.shrink),
            blocked: of(&self.blocked),
        }
    }
}

impl Matcher<'_> {
    pub fn is_match(&self, text: &str) -> bool {
        let build = || RegexBuilder::new(&self.0.join("|")).case_insensitive(true).build();
        self.1.get_or_init(|| build().expect("the patterns are part of the binary")).is_match(text)
    }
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
