//! Denials: who was refused which action, and by which rule.

use std::fmt;

use cas_api::{Code, Error};
use serde::Serialize;

use crate::Effect;

/// The length limit for a denial's action and right, since a plugin controls part of their text.
const MAX_PART_BYTES: usize = 1000;

/// The rule behind a denial, and where it is set.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Rule {
    /// A policy key, or a description such as "its grant".
    #[serde(rename = "rule")]
    pub name: String,
    pub file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// A hint that tells the user how to get the action allowed.
    #[serde(skip)]
    pub remedy: Option<String>,
}

impl Rule {
    pub fn new(name: &str, file: impl fmt::Display) -> Self {
        Self { name: name.to_owned(), file: file.to_string(), line: None, remedy: None }
    }

    /// Creates a rule that is built into cas, and not set by any file.
    pub fn built_in(name: &str) -> Self {
        Self::new(name, "cas itself")
    }

    #[must_use]
    pub fn remedy(self, remedy: impl fmt::Display) -> Self {
        Self { remedy: Some(remedy.to_string()), ..self }
    }

    /// Returns the rule as one of `plugin`'s, for the denial of a tool that works for that plugin.
    pub(crate) fn of(&self, plugin: &str) -> Self {
        Self { name: format!("{} ({plugin})", self.name), ..self.clone() }
    }

    pub fn place(&self) -> String {
        self.line.map_or(self.file.clone(), |line| format!("{}:{line}", self.file))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.name, self.place())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Denial {
    #[serde(skip)]
    pub plugin: String,
    /// What was denied, worded to follow "may not". The audit log calls this field `deed`.
    #[serde(rename = "deed")]
    pub action: String,
    pub right: String,
    #[serde(flatten)]
    pub rule: Box<Rule>,
    /// The command line that was denied, for the audit log.
    #[serde(skip)]
    pub command: Option<String>,
}

impl Denial {
    pub fn new(
        plugin: &str,
        action: impl fmt::Display,
        right: impl fmt::Display,
        rule: Rule,
    ) -> Self {
        let [action, right] = [action.to_string(), right.to_string()].map(|text| {
            let mut text = crate::audit::mask(&text);
            text.truncate(text.floor_char_boundary(MAX_PART_BYTES));
            text.replace(char::is_control, " ")
        });
        Self { plugin: plugin.to_owned(), action, right, rule: rule.into(), command: None }
    }

    pub fn of(plugin: &str, effect: &Effect, rule: Rule) -> Self {
        let command =
            if let Effect::Command(line) = effect { Some((*line).to_owned()) } else { None };
        Self { command, ..Self::new(plugin, effect, effect.right(), rule) }
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { plugin, action, right, rule, .. } = self;
        // cas acts for itself only on the user's request, so address the user.
        let plugin = if plugin == "cas" { "you" } else { plugin };
        let (name, place) = (&rule.name, rule.place());
        write!(
            f,
            "{plugin} may not {action}: {name} does not allow it (right {right}; rule in {place})"
        )
    }
}

impl From<Denial> for Error {
    fn from(denial: Denial) -> Self {
        Self { hint: denial.rule.remedy.clone(), ..Self::refused(Code::Denied, denial) }
    }
}
