//! The format of `cases.toml`.

use std::{
    collections::{BTreeMap, VecDeque},
    path::Path,
};

use cas_api::{Code, Error, Kind};
use cas_registry::read_text;
use serde::Deserialize;
use url::Url;

use super::fakes::Program;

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
    pub input: Option<String>,
    pub tabs: Vec<Tab>,
    pub files: BTreeMap<String, String>,
    pub model: Vec<String>,
    pub answers: VecDeque<String>,
    pub http: Vec<Page>,
    pub exec: Vec<Program>,
    pub expect: Expected,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tab {
    pub title: String,
    pub kind: Option<Kind>,
    pub content: String,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Page {
    pub url: Url,
    pub method: Option<String>,
    /// Text that the request's body must contain.
    #[serde(default)]
    pub sent: String,
    pub status: Option<u16>,
    #[serde(default)]
    pub body: String,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Expected {
    pub reply: Option<String>,
    pub contains: Option<String>,
    pub error: Option<String>,
    pub intent: Option<String>,
    pub log: Option<String>,
    pub tabs: BTreeMap<String, String>,
}

pub fn read(path: &Path) -> Result<Vec<Case>, Error> {
    let bad =
        |why: String| Error::usage(Code::Cases, format!("{}: {}", path.display(), why.trim_end()));
    let text = read_text(path, MAX_CASES_BYTES)?.replace("\r\n", "\n");
    let cases = toml::from_str::<Cases>(&text).map_err(|why| bad(why.to_string()))?.case;
    let is_incomplete = |case: &Case| case.message.is_empty() || case.expect == Expected::default();
    match cases.iter().position(is_incomplete) {
        Some(at) => {
            Err(bad(format!("case {} needs a `message` and something to `expect`", at + 1)))
        }
        None if cases.is_empty() => Err(bad("it has no [[case]]".into())),
        None => Ok(cases),
    }
}
