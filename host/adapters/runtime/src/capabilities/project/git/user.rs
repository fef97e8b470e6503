//! Gives a command the user's Git configuration, without the credentials in it.
//!
//! Each file is copied into the command's own home. Conditional includes stay conditional, so each
//! repository in the project gets the same settings as outside the sandbox.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use cas_policy::disk::resolve;
use cas_text::{credentials, secrets::is_secret};

use super::{
    config::{self, Entry},
    layout::Checkout,
    programs,
    settings::adds_nothing,
};

const SYSTEM_FILE: &str = "/etc/gitconfig";
/// Settings whose value is a file or a folder that Git has to read.
const PATHS: &str = "core.excludesfile core.attributesfile core.hookspath commit.template \
    init.templatedir blame.ignorerevsfile mailmap.file diff.orderfile gpg.*.allowedsignersfile \
    http.sslcainfo http.*.sslcainfo http.sslcapath http.*.sslcapath";
const CREDENTIAL_SECTIONS: &[&str] = &["credential", "sendemail", "imap"];
/// Parts of the names of settings that hold or locate a credential.
const CREDENTIAL_WORDS: &str =
    "token pass secret auth apikey api-key extraheader cookie sslkey sslcert";
/// A repository's configuration is untrusted: it may have come in an archive. It can expose a
/// user's file only if the file's name has one of these words, so that it cannot expose a key.
const GIT_FILE_WORDS: &str = "ignore exclude attributes message template";
/// Settings to turn off, or Git would detach maintenance that the sandbox then kills half-way.
const IN_THE_FOREGROUND: [&str; 2] = ["gc.autodetach", "maintenance.autodetach"];

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn xdg_folder(home: &Path) -> PathBuf {
    variable("XDG_CONFIG_HOME").unwrap_or(home.join(".config")).join("git")
}

/// Lists the user's configuration files in Git's order. The sandbox already shows `/etc/gitconfig`.
fn files(home: &Path) -> Vec<PathBuf> {
    let usual = || vec![xdg_folder(home).join("config"), home.join(".gitconfig")];
    let global = variable("GIT_CONFIG_GLOBAL").map_or_else(usual, |file| vec![file]);
    variable("GIT_CONFIG_SYSTEM").into_iter().chain(global).collect()
}

/// Returns the settings from `GIT_CONFIG_COUNT`, `GIT_CONFIG_KEY_n` and `GIT_CONFIG_VALUE_n`.
fn from_variables() -> impl Iterator<Item = Entry> {
    let count = env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok());
    let entry = |number: usize| {
        let [key, value] =
            ["KEY", "VALUE"].map(|it| env::var(format!("GIT_CONFIG_{it}_{number}")).ok());
        let given = Entry::new(key?, value?);
        let (section, subsection, name) = given.parts();
        let middle = subsection.map(|it| format!("{it}.")).unwrap_or_default();
        let key = format!("{}.{middle}{}", section.to_lowercase(), name.to_lowercase());
        Some(Entry::new(key, &given.value))
    };
    (0..count.unwrap_or(0)).map_while(entry)
}

/// Returns all of the system's and the user's settings, ignoring `includeIf` conditions.
pub fn entries(home: &Path) -> Vec<Entry> {
    let stored =
        config::read_with_includes(&[vec![SYSTEM_FILE.into()], files(home)].concat(), home);
    stored.into_iter().chain(from_variables()).collect()
}

/// Strips the login from a URL, or returns `None` if it has no secret one, as in `ssh://git@host`.
fn without_login(address: &str) -> Option<String> {
    let (scheme, rest) = address.split_once("://")?;
    let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
    let is_secret = login.contains(':') || scheme.contains("http");
    is_secret.then(|| format!("{scheme}://{}", &rest[login.len() + 1..]))
}

fn is_credential(entry: &Entry) -> bool {
    let (section, subsection, name) = entry.parts();
    let has_login = |address: &str| without_login(address).is_some();
    // An alias may have any name, and `author` must not match `auth`.
    let is_named_so = section != "alias"
        && CREDENTIAL_WORDS.split(' ').any(|word| name.replace("author", "").contains(word));
    CREDENTIAL_SECTIONS.contains(&section)
        || is_named_so
        || (name.ends_with("proxy") && entry.value.contains('@'))
        || subsection.into_iter().chain([&*entry.value]).any(has_login)
        || credentials::has_any(&entry.value)
}

/// Whose configuration a file is, which decides how far it is trusted.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    User,
    Repository,
}

pub struct Copier<'c> {
    home: &'c Path,
    own_home: &'c Path,
    copies: usize,
    /// The user's files that the copies refer to, which the sandbox must make readable.
    pub shown: Vec<PathBuf>,
    /// The hooks that Git would run.
    pub hooks: Vec<PathBuf>,
}

impl<'c> Copier<'c> {
    pub fn new(home: &'c Path, own_home: &'c Path) -> Self {
        Self { home, own_home, copies: 0, shown: Vec::new(), hooks: Vec::new() }
    }

    /// Writes the sanitized global configuration to the command's home, and returns its text.
    pub fn copy_global(&mut self) -> io::Result<String> {
        let mut entries = Vec::from(IN_THE_FOREGROUND.map(|key| Entry::new(key, "false")));
        // Without this, a sparse checkout clears the `skip-worktree` bits of secret files.
        entries.push(Entry::new("sparse.expectfilesoutsideofpatterns", "true"));
        for (key, name) in [("core.excludesfile", "ignore"), ("core.attributesfile", "attributes")]
        {
            let file = xdg_folder(self.home).join(name);
            entries.extend(file.exists().then(|| Entry::new(key, file.to_string_lossy())));
            self.shown.push(file);
        }
        for file in files(self.home) {
            entries.extend(self.without_credentials(&file, Source::User, 0)?);
        }
        for entry in from_variables().filter(|entry| !is_credential(entry)) {
            entries.push(self.adapt(entry, &self.home.join(".gitconfig"), Source::User, 0)?);
        }
        let text = config::text(&entries);
        fs::write(self.own_home.join(".gitconfig"), &text).map(|()| text)
    }

    pub fn show_hooks(&mut self, checkout: &Checkout) {
        let folders = programs::hook_folders(checkout, self.home);
        let folders = folders.into_iter().chain([checkout.common.join("hooks")]);
        for hook in folders.flat_map(|folder| Vec::from_iter(programs::hooks_in(&folder))) {
            let mode = hook.metadata().ok().and_then(|about| cas_os::access::mode(&about));
            if mode.is_some_and(|mode| mode & 0o100 != 0) && is_plain_file(&resolve(&hook)) {
                self.shown.extend([resolve(&hook), hook.clone()]);
                self.hooks.push(hook);
            }
        }
    }

    /// Returns the text that a command should see for the checkout's configuration `file`, or
    /// `None` if the file has no credential to hide and refers to none of the user's files.
    pub fn adapt_local(
        &mut self,
        checkout: &Checkout,
        file: &Path,
        hides_secrets: bool,
    ) -> io::Result<Option<String>> {
        let Ok(text) = cas_os::files::read(file, config::MOST_BYTES) else { return Ok(None) };
        let lines = String::from_utf8_lossy(&text);
        // Check the text first, which avoids starting Git for most files.
        if adds_nothing("", &lines) && lines.lines().all(|line| without_login(line).is_none()) {
            return Ok(None);
        }
        let (entries, mut adapted) = (config::parse(&text).unwrap_or_default(), Vec::new());
        for entry in &entries {
            if hides_secrets && is_credential(entry) {
                let address = without_login(&entry.value).filter(|_| entry.is_harmless());
                adapted.extend(address.map(|address| Entry::new(&entry.key, address)));
                continue;
            }
            let included = resolve(&entry.path(file.parent().unwrap_or(file), self.home));
            adapted.push(match entry.is_include() && included.starts_with(&checkout.top) {
                true => entry.clone(),
                false => self.adapt(entry.clone(), file, Source::Repository, 0)?,
            });
        }
        Ok((adapted != entries).then(|| config::text(&adapted)))
    }

    fn without_credentials(
        &mut self,
        file: &Path,
        source: Source,
        depth: usize,
    ) -> io::Result<Vec<Entry>> {
        let entries = config::read(file).into_iter().filter(|entry| !is_credential(entry));
        entries.map(|entry| self.adapt(entry, file, source, depth)).collect()
    }

    /// Rewrites an entry of `file` so that it means the same inside the sandbox as outside.
    fn adapt(
        &mut self,
        entry: Entry,
        file: &Path,
        source: Source,
        depth: usize,
    ) -> io::Result<Entry> {
        const MOST_COPIES: usize = 256;
        let folder = file.parent().unwrap_or(file);
        let path = entry.path(folder, self.home);
        let home = self.home;
        let may_name = || source == Source::User || is_for_git(&resolve(&path), &entry, home);
        if entry.is_include() {
            if depth >= config::MOST_INCLUDE_DEPTH || self.copies >= MOST_COPIES || !may_name() {
                return Ok(entry);
            }
            self.copies += 1;
            let copy = tempfile::Builder::new().prefix(".gitconfig-").tempfile_in(self.own_home)?;
            let copy = copy.keep()?.1;
            fs::write(&copy, config::text(&self.without_credentials(&path, source, depth + 1)?))?;
            return Ok(Entry::new(self.condition(&entry.key, folder), copy.to_string_lossy()));
        }
        let is_outside = entry.value.starts_with(['/', '~']);
        if is_outside && PATHS.split_whitespace().any(|kind| kind == entry.kind()) {
            self.shown.extend(may_name().then(|| path.clone()));
        } else if entry.key != "safe.directory" || !is_outside {
            return Ok(entry);
        }
        Ok(Entry::new(entry.key, path.to_string_lossy()))
    }

    /// Returns an `includeIf` key with the `~/` or `./` in its condition made absolute.
    fn condition(&self, key: &str, folder: &Path) -> String {
        let starts = [(":~/", self.home), (":./", folder)];
        let found = starts.into_iter().find(|(start, _)| key.contains(start));
        found.map_or(key.into(), |(start, folder)| {
            key.replacen(start, &format!(":{}/", resolve(folder).display()), 1)
        })
    }
}

fn is_plain_file(real: &Path) -> bool {
    cas_os::files::read(real, 64 << 20).is_ok_and(|content| !is_secret(real, &content))
}

/// Whether a repository's configuration may refer to the user's file `real`. An included file is
/// copied without its credentials, but any other is exposed as it is.
fn is_for_git(real: &Path, entry: &Entry, home: &Path) -> bool {
    let name = real.file_name().unwrap_or_default().to_string_lossy();
    let is_named_so = match entry.is_include() {
        true => name.contains("gitconfig") || real.starts_with(resolve(&xdg_folder(home))),
        false => GIT_FILE_WORDS.split(' ').any(|word| name.contains(word)),
    };
    is_named_so && is_plain_file(real)
}
