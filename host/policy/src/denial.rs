//! Who was refused what, and by which rule.

use std::fmt;

use cas_api::{Code, Error};
use serde::Serialize;

/// A plugin chooses some of a denial's words, and so their length.
const MAX_PART_BYTES: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Rule {
    /// A policy's key, or words such as "its grant".
    #[serde(rename = "rule")]
    pub name: String,
    pub file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// What would get past it.
    #[serde(skip)]
    pub remedy: Option<String>,
}

impl Rule {
    pub fn new(name: &str, file: impl fmt::Display) -> Self {
        Self { name: name.to_owned(), file: file.to_string(), line: None, remedy: None }
    }

    /// One that no file sets.
    pub fn built_in(name: &str) -> Self {
        Self::new(name, "cas itself")
    }

    #[must_use]
    pub fn remedy(self, remedy: impl fmt::Display) -> Self {
        Self { remedy: Some(remedy.to_string()), ..self }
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
    /// What was denied, worded to follow "may not". The audit log's field is called `deed`.
    #[serde(rename = "deed")]
    pub action: String,
    pub right: String,
    #[serde(flatten)]
    pub rule: Box<Rule>,
}

impl Denial {
    pub fn new(
        plugin: &str,
        action: impl fmt::Display,
        right: impl fmt::Display,
        rule: Rule,
    ) -> Self {
        let [action, right] = [action.to_string(), right.to_string()].map(|mut text| {
            text.truncate(text.floor_char_boundary(MAX_PART_BYTES));
            text.replace(char::is_control, " ")
        });
        Self { plugin: plugin.to_owned(), action, right, rule: rule.into() }
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { plugin, action, right, rule } = self;
        // What cas does for itself it does at the user's word.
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
