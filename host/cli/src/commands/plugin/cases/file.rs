//! The format of `cases.toml`.

use std::{
    collections::{BTreeMap, VecDeque},
    path::Path,
};

use cas_api::{Autonomy, Code, Error, Kind};
use cas_registry::read_text;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    model::Reply,
    network::Page,
    sandbox::{Program, ShellCommand},
};

pub const MAX_CASES_BYTES: usize = 16 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cases {
    case: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Case {
    pub name: String,
    /// Messages to send before `message`. Each must succeed.
    pub before: Vec<String>,
    pub message: String,
    /// What the user has typed so far. It takes the place of `message`.
    pub complete: String,
    /// Whether the timers that are set after the message then fire.
    pub timers: bool,
    /// The label of a button to press last.
    pub press: Option<String>,
    pub input: Option<String>,
    pub settings: Map<String, Value>,
    pub autonomy: Autonomy,
    pub tabs: Vec<Tab>,
    pub files: BTreeMap<String, String>,
    pub model: Vec<Reply>,
    pub answers: VecDeque<String>,
    pub http: Vec<Page>,
    pub exec: Vec<Program>,
    pub shell: Vec<ShellCommand>,
    /// Whether programs and commands run in the real sandbox.
    pub sandbox: bool,
    pub expect: Expected,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tab {
    pub title: String,
    pub kind: Option<Kind>,
    pub content: String,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Expected {
    pub reply: Option<String>,
    pub contains: Option<String>,
    pub error: Option<String>,
    pub intent: Option<String>,
    pub log: Option<String>,
    pub sent: Option<String>,
    pub not_sent: Option<String>,
    pub status: Option<String>,
    pub pane: Option<String>,
    pub notification: Option<String>,
    pub tabs: BTreeMap<String, String>,
    pub files: BTreeMap<String, String>,
}

pub fn read(path: &Path) -> Result<Vec<Case>, Error> {
    let bad =
        |why: String| Error::usage(Code::Cases, format!("{}: {}", path.display(), why.trim_end()));
    let text = read_text(path, MAX_CASES_BYTES)?.replace("\r\n", "\n");
    let cases = toml::from_str::<Cases>(&text).map_err(|why| bad(why.to_string()))?.case;
    if cases.is_empty() {
        return Err(bad("it has no [[case]]".into()));
    }
    for (case, number) in cases.iter().zip(1..) {
        case.check().map_err(|why| bad(format!("case {number} {why}")))?;
    }
    Ok(cases)
}

impl Case {
    pub fn title(&self) -> &str {
        [&self.name, &self.message].into_iter().find(|it| !it.is_empty()).unwrap_or(&self.complete)
    }

    fn check(&self) -> Result<(), &'static str> {
        let (sends, completes) = (!self.message.is_empty(), !self.complete.is_empty());
        if !(sends || completes) || self.expect == Expected::default() {
            Err("needs a `message` and something to `expect`")
        } else if sends && completes {
            Err("has both `message` and `complete`")
        } else if completes && !self.complete.starts_with(['/', '@']) {
            Err("has a `complete` that starts with neither `/` nor `@`")
        } else if self.sandbox && !(self.exec.is_empty() && self.shell.is_empty()) {
            Err("has `sandbox = true`, so it cannot have `exec` or `shell`")
        } else {
            Ok(())
        }
    }
}
