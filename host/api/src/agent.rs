//! What requests and events say of the agent.

use std::{collections::BTreeMap, fmt, path::PathBuf, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Question;

/// How much the agent does without asking, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", try_from = "String")]
pub enum Autonomy {
    Suggest,
    #[default]
    Confirm,
    Run,
}

impl Autonomy {
    pub const ALL: [Self; 3] = [Self::Suggest, Self::Confirm, Self::Run];

    pub fn name(self) -> &'static str {
        match self {
            Self::Suggest => "suggest",
            Self::Confirm => "confirm",
            Self::Run => "run",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Suggest => "reads, and only shows what it would change",
            Self::Confirm => "asks before each change and command",
            Self::Run => "edits and runs commands inside the sandbox without asking",
        }
    }
}

impl fmt::Display for Autonomy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Autonomy {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        (Self::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(text.trim())))
            .ok_or_else(|| format!("`{text}` is not suggest, confirm or run"))
    }
}

impl TryFrom<String> for Autonomy {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// A call of a tool, as it stands. A later one with the same id replaces it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub tool: String,
    /// The tool and its main arguments, on one line.
    pub title: String,
    pub activity: Activity,
    /// The file or folder that it is declared to work on.
    pub path: Option<PathBuf>,
    pub state: CallState,
    /// The latest that it has printed, and in the end its result, shortened.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activity {
    Read,
    Write,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CallState {
    Running,
    Done,
    Failed,
}

/// A change that a call has made to a file or a tab, or has only suggested.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diff {
    pub call: String,
    /// In the unified format.
    pub text: String,
    pub applied: bool,
}

/// What a question asks the user to approve. Its first option is yes, once, and its second, if it
/// has one, is yes from now on. A no may give a reason, which goes to the model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    pub call: String,
    /// The exact command, arguments or diff.
    pub shown: String,
    pub is_diff: bool,
}

impl Question {
    /// How an approval is answered, in every front end that has a keyboard.
    pub fn keys(&self) -> String {
        let always = self.options.get(1).map_or(String::new(), |words| format!("a {words} · "));
        format!("y once · {always}n no, or say why not")
    }

    /// The one option that has this number, from 1, or these words, or this first word.
    pub fn read_option(&self, typed: &str) -> Option<usize> {
        let typed = typed.trim().to_lowercase();
        if let Ok(number) = typed.parse::<usize>() {
            return number.checked_sub(1).filter(|at| *at < self.options.len());
        }
        let is_meant = |at: &usize| {
            let words = self.options[*at].to_lowercase();
            words == typed || words.split(' ').next() == Some(&typed)
        };
        let mut meant = (0..self.options.len()).filter(is_meant);
        meant.next().filter(|_| meant.next().is_none())
    }

    /// The choice, or the reason for a no.
    pub fn read_approval(&self, typed: &str) -> (Option<usize>, Option<String>) {
        match &*typed.trim().to_lowercase() {
            "y" | "yes" => (Some(0), None),
            "a" | "always" => (Some(self.options.len().saturating_sub(1)), None),
            "" | "n" | "no" => (None, None),
            _ => (None, Some(typed.trim().to_owned())),
        }
    }
}

/// A server of tools: an address, or a program to start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Server {
    pub url: Option<String>,
    /// The name of the secret that goes with each request.
    pub secret: Option<String>,
    /// The secret's header. By default it is a bearer token.
    pub header: Option<String>,
    pub headers: BTreeMap<String, String>,

    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The user's variables that it inherits.
    pub variables: Vec<String>,
    /// By default it is confined.
    pub sandbox: Option<bool>,
    pub network: bool,
    /// Folders to show it, and to let it write in.
    pub read: Vec<String>,
    pub write: Vec<String>,
}
