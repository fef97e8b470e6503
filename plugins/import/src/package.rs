//! The package that an import is to become, and what the user is told of it.

use std::collections::{BTreeMap, BTreeSet};

use cas_sdk::json::push;
use serde_json::{Value, json};

const NAME_CHARS: usize = 64;
pub const LINE_CHARS: usize = 300;

pub struct Package {
    name: String,
    pub manifest: Value,
    pub include: Vec<String>,
    pub added: BTreeMap<String, String>,
    /// A digest of the scripts that its hooks run, if the user agrees to exactly those.
    pub scripts_digest: Option<String>,
    /// What it holds, such as "2 skills".
    holds: Vec<String>,
    pub notes: BTreeSet<String>,
}

/// Returns a name that cas accepts for a plugin, a server or a setting.
pub fn slug(name: &str) -> String {
    let lower = name.to_lowercase();
    let words = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let slug = Vec::from_iter(words).join("-");
    if slug.is_empty() { "plugin".into() } else { format!("{slug:.NAME_CHARS$}") }
}

pub fn one_line(text: &str) -> String {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|it| !it.is_empty());
    format!("{:.LINE_CHARS$}", Vec::from_iter(words).join(" "))
}

/// Returns a semantic version. What has none is 0.0.0, and its digest tells its releases apart.
pub fn version(given: &Value) -> String {
    let given = given.as_str().unwrap_or_default().trim_start_matches('v');
    let forms = [given.to_owned(), format!("{given}.0"), format!("{given}.0.0")];
    forms.into_iter().find(|it| semver::Version::parse(it).is_ok()).unwrap_or("0.0.0".into())
}

impl Package {
    pub fn new(name: &str, given_version: &Value, description: &str) -> Self {
        let capabilities = json!({ "lend": ["$PACKAGE"] });
        let manifest = json!({ "version": version(given_version), "description": one_line(description), "capabilities": capabilities });
        let (include, added, scripts_digest, holds, notes) = Default::default();
        Self { name: slug(name), manifest, include, added, scripts_digest, holds, notes }
    }

    pub fn add_to(&mut self, table: &str, entry: Value) {
        push(&mut self.manifest[table], entry);
    }

    pub fn count(&mut self, count: usize, what: &str) {
        let plural = if count == 1 { "" } else { "s" };
        self.holds.extend((count > 0).then(|| format!("{count} {what}{plural}")));
    }

    pub fn is_empty(&self) -> bool {
        self.holds.is_empty() && self.notes.is_empty()
    }

    pub fn cannot_work(&mut self, what: impl std::fmt::Display) {
        self.notes.insert(one_line(&format!("Cannot work: {what}.")));
    }

    pub fn differs(&mut self, how: impl std::fmt::Display) {
        self.notes.insert(one_line(&format!("Differs: {how}.")));
    }

    pub fn into_answer(self) -> Value {
        let Self { name, manifest, include, added, holds, notes, .. } = self;
        let code = manifest.get("hooks").map(|_| "cas/command-hooks");
        let holds =
            if holds.is_empty() { "nothing that cas can use".into() } else { holds.join(", ") };
        let notes = Vec::from_iter([format!("It holds {holds}.")].into_iter().chain(notes));
        json!({ "package": { "name": name, "manifest": manifest, "code": code, "include": include, "added": added, "notes": notes } })
    }
}
