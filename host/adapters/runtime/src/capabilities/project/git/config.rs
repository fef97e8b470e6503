//! Git's configuration files. Git itself parses them, so that cas cannot read one differently.

use std::{
    collections::HashMap,
    fmt::Write as _,
    io::{Seek, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use parking_lot::Mutex;

pub const MOST_BYTES: usize = 1 << 20;
/// The limit on nested includes, the same as Git's.
pub const MOST_INCLUDE_DEPTH: usize = 10;
const MOST_REMEMBERED_FILES: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The full key, such as `remote.origin.url`. Its first and last parts are in lower case.
    pub key: String,
    pub value: String,
}

impl Entry {
    pub fn new(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self { key: key.into(), value: value.into() }
    }

    /// Splits the key into its section, its optional subsection, and its name.
    pub fn parts(&self) -> (&str, Option<&str>, &str) {
        let (section, rest) = self.key.split_once('.').unwrap_or_default();
        match rest.rsplit_once('.') {
            Some((subsection, name)) => (section, Some(subsection), name),
            None => (section, None, rest),
        }
    }

    /// Returns the key with `*` in place of its subsection, as in `remote.*.url`.
    pub fn kind(&self) -> String {
        match self.parts() {
            (section, Some(_), name) => format!("{section}.*.{name}"),
            _ => self.key.clone(),
        }
    }

    pub fn is_harmless(&self) -> bool {
        let kind = self.kind();
        let (section, name) = kind.rsplit_once('.').unwrap_or_default();
        super::settings::is_harmless(section, name, &self.value)
    }

    pub fn is_include(&self) -> bool {
        matches!(&*self.kind(), "include.path" | "includeif.*.path")
    }

    /// Returns the value as a path, expanding `~/` and resolving a relative path against `folder`.
    pub fn path(&self, folder: &Path, home: &Path) -> PathBuf {
        self.value.strip_prefix("~/").map_or(folder.join(&self.value), |rest| home.join(rest))
    }
}

/// Builds a `git config` command with no repository and only `PATH`. It starts no other program.
fn command() -> Command {
    let mut git = Command::new("git");
    git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    git.current_dir("/").stdin(Stdio::null()).stderr(Stdio::null()).arg("config");
    git
}

/// Changes `file` with `git config`, and returns whether that succeeded.
pub fn edit(file: &Path, arguments: &[&str]) -> bool {
    command().arg("--file").arg(file).args(arguments).status().is_ok_and(|it| it.success())
}

/// Parses configuration text. Returns `None` if Git is not installed, or rejects the text.
pub fn parse(text: &[u8]) -> Option<Vec<Entry>> {
    static KNOWN: LazyLock<Mutex<HashMap<Vec<u8>, Vec<Entry>>>> = LazyLock::new(Mutex::default);
    if let Some(entries) = KNOWN.lock().get(text) {
        return Some(entries.clone());
    }
    let mut input = tempfile::tempfile().ok()?;
    input.write_all(text).and_then(|()| input.rewind()).ok()?;
    let arguments = ["--file", "-", "--no-includes", "--list", "-z"];
    let listed = command().args(arguments).stdin(input).output().ok()?;
    // A key with no value is true.
    let entry = |line: &str| {
        let (key, value) = line.split_once('\n').unwrap_or((line, "true"));
        Entry::new(key, value)
    };
    let listing = listed.status.success().then(|| String::from_utf8_lossy(&listed.stdout))?;
    let (entries, mut known) =
        (Vec::from_iter(listing.split_terminator('\0').map(entry)), KNOWN.lock());
    if known.len() >= MOST_REMEMBERED_FILES {
        known.clear();
    }
    known.insert(text.into(), entries.clone());
    Some(entries)
}

/// Returns a file's entries, or none if it is missing or invalid.
pub fn read(file: &Path) -> Vec<Entry> {
    cas_os::files::read(file, MOST_BYTES).ok().and_then(|text| parse(&text)).unwrap_or_default()
}

/// Returns the entries of `files` and of all the files that they include, ignoring `includeIf`
/// conditions. The value of each include is made an absolute path.
pub fn read_with_includes(files: &[PathBuf], home: &Path) -> Vec<Entry> {
    let (mut all, mut files) = (Vec::new(), files.to_vec());
    for _ in 0..MOST_INCLUDE_DEPTH {
        for file in std::mem::take(&mut files) {
            for mut entry in read(&file) {
                if entry.is_include() {
                    let included = entry.path(file.parent().unwrap_or(&file), home);
                    entry.value = included.to_string_lossy().into();
                    files.extend((!files.contains(&included)).then_some(included));
                }
                all.push(entry);
            }
        }
    }
    all
}

/// Serializes `entries` as a configuration file.
pub fn text(entries: &[Entry]) -> String {
    let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    let mut text = String::new();
    for entry in entries {
        let (section, subsection, name) = entry.parts();
        let subsection = subsection.map(|it| format!(" \"{}\"", escaped(it))).unwrap_or_default();
        let _ = writeln!(text, "[{section}{subsection}]\n\t{name} = \"{}\"", escaped(&entry.value));
    }
    text
}
