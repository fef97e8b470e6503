//! Wording that the engine uses and does not know: it all comes from the configuration.

use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Phrases {
    pub prompts: Prompts,
    pub obstacles: Obstacles,
    pub patterns: Patterns,
}

/// What the model and the user are told that the sandbox has stopped, and how to allow it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Obstacles {
    pub hidden: String,
    pub secret: String,
    pub read_only: String,
    pub guarded: String,
    pub unwritable: String,
    pub network: String,
    pub host: String,
    pub host_of_job: String,
    pub login: String,
    pub signature: String,
    pub socket: String,
    pub time_limit: String,
    pub background: String,
    pub git_setting: String,
    pub git_marks: String,
    pub git_moved_secret: String,
    pub git_half_updated: String,
    pub git_refused: String,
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
    pub rewrite: String,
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
    pub only_suggest: String,
    pub named_tabs: String,
    pub unsaved_tabs: String,
    pub revised: String,
    pub masked: String,
    pub earlier_chat: String,
    pub revised_proposal: String,
    pub output_schema: String,
    pub output_unfit: String,
    pub cut_short: String,
    pub malformed_call: String,
    pub spilled: String,
    pub goal: String,
    pub goal_todo: String,
    pub goal_result: String,
    pub goal_answer: String,
    pub goal_verify: String,
    pub goal_accept: String,
    pub goal_protected: String,
    pub goal_setback: String,
    pub find_tools: String,
    pub tools_loaded: String,
    pub no_tool_found: String,
    pub edit_file: String,
    pub load_tool: String,
    pub editor: String,
    pub editor_task: String,
    pub editor_earlier: String,
    pub goal_propose: String,
    pub goal_ask: String,
    pub goal_asked: String,
    pub summary: String,
    pub summary_words: String,
}

/// Regular expressions, matched in any letter case. The default configuration explains each.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Patterns {
    pub elision: Matcher,
    pub refusal: Matcher,
    pub lead_in: Matcher,
    pub sign_off: Matcher,
    pub usage: Matcher,
    pub shrink: Matcher,
    pub missing: Matcher,
    pub unreadable: Matcher,
    pub special_file: Matcher,
    pub half_updated: Matcher,
    pub refused_by_wrapper: Matcher,
    pub unwritable: Matcher,
    pub denied: Matcher,
    pub no_network: Matcher,
    pub no_login: Matcher,
    pub no_signature: Matcher,
    pub no_socket: Matcher,
}

/// It is compiled when it is first needed, and never at start-up.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Matcher {
    patterns: Vec<String>,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

impl Matcher {
    pub fn is_match(&self, text: &str) -> bool {
        let build = || RegexBuilder::new(&self.patterns.join("|")).case_insensitive(true).build();
        let compile = || build().expect("the patterns are part of the binary");
        self.compiled.get_or_init(compile).is_match(text)
    }
}

/// Replaces each `{name}` in one pass, so that braces in the values stay as they are.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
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
