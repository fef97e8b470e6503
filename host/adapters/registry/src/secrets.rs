//! The user's secrets, each in the environment, the system keychain or a private file. That file
//! also lists the names in the keychain, since querying the keychain is slow and may prompt.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::PathBuf,
};

use cas_api::{Code, Error};
use cas_os::{access, keychain};
use cas_policy::audit::Event;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{PluginRegistry, disk};

const SCHEMA: u32 = 1;
const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_SECRET_BYTES: usize = 8000;
/// How the name of a login's tokens starts. No variable's name has a colon, so none can clash.
pub(crate) const LOGIN_PREFIX: &str = "login:";

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SecretBackend {
    Environment,
    Keychain,
    File,
}

/// The content of the secrets file. It does not implement `Debug`, so it cannot be printed.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Stored {
    schema: u32,
    keychain: BTreeSet<String>,
    values: BTreeMap<String, String>,
    /// Incremented by every edit, so that a running cas also notices a change in the keychain.
    revision: u64,
}

pub struct Secrets {
    pub(crate) file: PathBuf,
    variable: fn(&str) -> Option<String>,
    /// Caches the values read from the keychain, by name and revision.
    unlocked: Mutex<BTreeMap<(String, u64), String>>,
}

impl Secrets {
    pub(crate) fn new(file: PathBuf, variable: fn(&str) -> Option<String>) -> Self {
        Self { file, variable, unlocked: Mutex::default() }
    }

    /// Returns a secret's value. An environment variable takes priority over a stored value.
    pub fn get(&self, name: &str) -> Result<Option<String>, Error> {
        match (self.variable)(name) {
            Some(value) => Ok(Some(value)),
            // Only the login itself reads its tokens.
            None if name.starts_with(LOGIN_PREFIX) => Ok(None),
            None => self.stored(name),
        }
    }

    pub(crate) fn stored(&self, name: &str) -> Result<Option<String>, Error> {
        let stored = self.read()?;
        if !stored.keychain.contains(name) {
            let value = stored.values.get(name).map(|value| value.trim().to_owned());
            return Ok(value.filter(|value| !value.is_empty()));
        }
        let mut unlocked = self.unlocked.lock();
        let key = (name.to_owned(), stored.revision);
        if !unlocked.contains_key(&key) {
            let value = keychain::get(&self.account(name)).map_err(|why| {
                let why = format!("{name} cannot be read from the keychain: {why}");
                let hint = format!("Unlock it, or store it again with `cas secret set {name}`.");
                Error::usage(Code::Secret, why).hint(hint)
            })?;
            unlocked.insert(key.clone(), value);
        }
        Ok(unlocked.get(&key).cloned())
    }

    /// Lists the stored secrets and those in `wanted`, each with where it would be read from.
    pub fn list(
        &self,
        wanted: BTreeSet<String>,
    ) -> Result<Vec<(String, Option<SecretBackend>)>, Error> {
        let (stored, mut names) = (self.read()?, wanted);
        names.extend(stored.keychain.iter().chain(stored.values.keys()).cloned());
        let vault = |name: &String| match (self.variable)(name) {
            Some(_) => Some(SecretBackend::Environment),
            None if stored.keychain.contains(name) => Some(SecretBackend::Keychain),
            None => stored.values.contains_key(name).then_some(SecretBackend::File),
        };
        Ok(names.iter().map(|name| (name.clone(), vault(name))).collect())
    }

    /// Returns the stored secrets' names. It ignores an unreadable file, which `get` reports.
    pub(crate) fn names(&self) -> impl Iterator<Item = String> {
        let Stored { keychain, values, .. } = self.read().unwrap_or_default();
        keychain.into_iter().chain(values.into_keys())
    }

    /// Returns the keychain account. It names the cas home, so that two homes share no secret.
    fn account(&self, name: &str) -> String {
        format!("{name} in {}", self.file.parent().unwrap_or(&self.file).display())
    }

    fn read(&self) -> Result<Stored, Error> {
        let bad = |why: &str| Error::usage(Code::Secret, format!("{}: {why}", self.file.display()));
        match fs::metadata(&self.file) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Stored::default()),
            Ok(about) if access::mode(&about).is_some_and(|mode| mode & 0o077 != 0) => {
                let advice = format!("Fix it with: chmod 600 {}", self.file.display());
                return Err(bad("other users can open it").hint(advice));
            }
            Ok(about) if !about.is_file() => return Err(bad("it is not a regular file")),
            _ => {}
        }
        let text = disk::read_text(&self.file, MAX_FILE_BYTES)?;
        // Do not use the parser's message: it quotes the line, which may hold a secret.
        let stored: Stored = toml::from_str(&text).map_err(|error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            let line = before.filter(|&byte| byte == b'\n').count() + 1;
            bad(&format!("line {line} is not as `cas secret set` writes it"))
        })?;
        match stored.schema {
            SCHEMA => Ok(stored),
            other => Err(bad(&format!("it has schema {other}, and this cas reads {SCHEMA}"))),
        }
    }

    /// Returns the stored names that start with `prefix`.
    pub(crate) fn names_under(&self, prefix: &str) -> Result<Vec<String>, Error> {
        let Stored { keychain, values, .. } = self.read()?;
        let names = keychain.into_iter().chain(values.into_keys());
        Ok(names.filter(|name| name.starts_with(prefix)).collect())
    }

    /// Blocks until no other thread or process is changing a login's tokens.
    pub(crate) fn lock_logins(&self) -> Result<fs::File, Error> {
        disk::lock(&self.file.with_file_name("logins.lock"))
    }

    /// Stores a login's tokens, and returns where they are. A keychain may cut a long value short,
    /// so that goes to the file.
    pub(crate) fn set_login(&self, name: &str, tokens: &str) -> Result<String, Error> {
        let vault = (tokens.len() > MAX_SECRET_BYTES).then_some(SecretBackend::File);
        self.edit(|stored| self.put(stored, name, tokens, vault))
    }

    /// Puts a value into `vault`, by default the keychain if there is one, and returns where it is.
    fn put(
        &self,
        stored: &mut Stored,
        name: &str,
        value: &str,
        vault: Option<SecretBackend>,
    ) -> Result<String, Error> {
        let account = self.account(name);
        let in_file = format!("{}, which only you can read", self.file.display());
        let tries_keychain = vault != Some(SecretBackend::File);
        let place = match tries_keychain.then(|| keychain::set(&account, value)) {
            Some(Ok(())) => {
                stored.values.remove(name);
                stored.keychain.insert(name.to_owned());
                return Ok("the keychain".to_owned());
            }
            Some(Err(why)) if vault.is_some() => {
                let why = format!("there is no keychain: {why}");
                return Err(Error::failed(Code::Secret, why));
            }
            Some(Err(why)) => format!("{in_file}, since there is no keychain: {why}"),
            None => in_file,
        };
        if stored.keychain.remove(name) {
            let _ = keychain::remove(&account);
        }
        stored.values.insert(name.to_owned(), value.to_owned());
        Ok(place)
    }

    fn edit<T>(&self, change: impl FnOnce(&mut Stored) -> Result<T, Error>) -> Result<T, Error> {
        let _lock = disk::lock(&self.file.with_extension("lock"))?;
        let mut stored = Stored { schema: SCHEMA, ..self.read()? };
        stored.revision += 1;
        let value = change(&mut stored)?;
        let text = toml::to_string(&stored).map_err(|cause| Error::failed(Code::Bug, cause))?;
        if text.len() > MAX_FILE_BYTES {
            return Err(disk::too_large("the file of secrets, with this one,", MAX_FILE_BYTES));
        }
        disk::write_private(&self.file, text.as_bytes()).map(|()| value)
    }
}

impl PluginRegistry {
    /// Stores a secret, by default in the keychain if there is one, and reports where it is.
    pub fn set_secret(
        &self,
        name: &str,
        text: &str,
        vault: Option<SecretBackend>,
    ) -> Result<String, Error> {
        let bad = |why: String| Err(Error::usage(Code::Secret, why));
        // The error does not quote the name: it may be the secret, typed in the wrong place.
        if cas_signing::check_variable(name).is_err() {
            return bad("a secret's name is that of its variable, such as ACME_API_KEY".into());
        }
        let (secrets, value) = (&self.secrets, text.trim_start_matches('\u{feff}').trim());
        let is_printable = value.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ');
        if !(1..=MAX_SECRET_BYTES).contains(&value.len()) || !is_printable {
            let why = format!("a secret is one line of 1 to {MAX_SECRET_BYTES} ASCII characters");
            return bad(why);
        }
        let place = secrets.edit(|stored| {
            self.record("cas", Event::Secret { name, change: "set" })?;
            secrets.put(stored, name, value, vault)
        })?;
        let outranked =
            (secrets.variable)(name).map(|_| format!("\nThe variable {name} outranks it."));
        Ok(format!("stored {name} in {place}{}", outranked.unwrap_or_default()))
    }

    pub fn remove_secret(&self, name: &str) -> Result<String, Error> {
        self.secrets.edit(|stored| {
            let in_keychain = stored.keychain.remove(name);
            if stored.values.remove(name).is_none() && !in_keychain {
                return Err(Error::usage(Code::Secret, "no secret of that name is stored")
                    .hint("`cas secret list` shows them."));
            }
            self.record("cas", Event::Secret { name, change: "removed" })?;
            if in_keychain && let Err(why) = keychain::remove(&self.secrets.account(name)) {
                return Ok(format!("cas no longer uses {name}, but the keychain has it: {why}"));
            }
            Ok(format!("removed {name}"))
        })
    }
}
