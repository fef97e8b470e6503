//! All policy files combined. Each applies on its own: no file can lift a limit that another sets.

use std::path::{Path, PathBuf};

use cas_api::Error;
use cas_signing::{PublicKey, Right, Rights};
use sha2::{Digest, Sha256};

use crate::{
    File, Rule, Standing,
    audit::Rotation,
    file::{self, Key, broken, value},
};

const ROTATE_KIB: u64 = 16 << 10;
const KEPT_FILES: u64 = 10;

#[derive(Debug, Default)]
pub struct Policy {
    /// The files that are enforced.
    files: Vec<File>,
    /// The files that only log what they would deny.
    trial: Option<Box<Policy>>,
    id: Option<String>,
}

impl Policy {
    pub fn new(files: Vec<File>) -> Result<Self, Error> {
        let policy = Self::partial(files)?;
        policy.check_required_keys().map(|()| policy)
    }

    /// Combines files that may rely on others which are not among them.
    pub fn partial(files: Vec<File>) -> Result<Self, Error> {
        let id = id_of(&files);
        let (tried, files): (Vec<_>, _) = files.into_iter().partition(|file| file.is_trial);
        let trial = id_of(&tried).map(|id| Self { files: tried, trial: None, id: Some(id) }.into());
        let policy = Self { files, trial, id };
        for file in policy.system() {
            let agrees = |folder: &file::Folder| Some(&*folder.0) == policy.audit_folder();
            file.require("", &file.body.audit.folder, agrees).map_err(|rule| {
                broken(&file.path, rule.line, "an earlier file names another audit folder")
            })?;
        }
        Ok(policy)
    }

    pub fn files(&self) -> &[File] {
        &self.files
    }

    pub fn trial(&self) -> Option<&Self> {
        self.trial.as_deref()
    }

    /// Returns the enforced files, and then the trial files.
    pub fn all_files(&self) -> impl Iterator<Item = &File> {
        self.files.iter().chain(self.trial().into_iter().flat_map(Self::files))
    }

    pub(crate) fn is_the_same_as(&self, other: &Self) -> bool {
        fn key(file: &File) -> (&Path, Standing, &str) {
            (&file.path, file.standing, &file.text)
        }
        self.all_files().map(key).eq(other.all_files().map(key))
    }

    /// Returns a short hash of the text of all policy files, or `None` if there are no files.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    pub(crate) fn system(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter(|file| file.standing == Standing::System)
    }

    /// Returns the publisher keys that system files trust, with no action by the user.
    pub fn keys(&self) -> impl Iterator<Item = (&str, &PublicKey)> {
        let publishers = self.system().flat_map(|file| &file.body.trust.publishers);
        publishers.flat_map(|(name, keys)| keys.get_ref().iter().map(|key| (&*name.0, &key.0)))
    }

    /// Returns the rights that system files grant to an installed plugin in advance, or `None` if
    /// they do not list it. Like any grant, it applies only within the ceilings.
    pub fn grant(&self, plugin: &str, requested: &Rights) -> Option<Rights> {
        let entries = self.system().flat_map(|file| &file.body.grants);
        let mut lists = entries.filter(|(names, _)| names.1.matches(plugin)).peekable();
        let all = self.manages(plugin).then(|| file::GrantWord("all".into()));
        if lists.peek().is_none() && all.is_none() {
            return None;
        }
        let grantable = requested.grantable();
        let mut granted: Rights = grantable.named("command").into_iter().collect();
        for file::GrantWord(word) in lists.flat_map(|(_, words)| words.get_ref()).chain(&all) {
            let rights: Vec<Right> = if word == "all" {
                requested.iter().filter(|right| !right.is_explicit()).cloned().collect()
            } else {
                grantable.named(word)
            };
            granted.extend(Rights::from_iter(rights).beyond(&granted).iter().cloned());
        }
        Some(granted)
    }

    pub fn is_countersigner(&self, key: &PublicKey) -> bool {
        let mut listed =
            self.files.iter().filter_map(|file| value(&file.body.trust.countersigners)).flatten();
        listed.any(|id| id.0 == key.fingerprint())
    }

    /// Returns each file's `models.allow` list and its rule. A model must match every list.
    pub fn models(&self) -> impl Iterator<Item = (Vec<String>, Rule)> {
        self.files.iter().filter_map(|file| {
            let list = file.body.models.allow.as_ref()?;
            let names = list.get_ref().iter().map(ToString::to_string).collect();
            Some((names, file.rule("models.allow", list)))
        })
    }

    /// Returns the rule that forbids any action that cannot be logged, if a file sets it.
    pub fn audit_requirement(&self) -> Option<Rule> {
        let required = |file: &File| {
            file.require("audit.required", &file.body.audit.required, |&is| !is).err()
        };
        self.files.iter().find_map(required)
    }

    pub fn audit_folder(&self) -> Option<&Path> {
        self.audit_settings(|audit| &audit.folder).next().map(|folder| &*folder.0)
    }

    pub fn audits_contents(&self) -> bool {
        self.audit_settings(|audit| &audit.contents).any(|&is| is)
    }

    pub(crate) fn rotation(&self) -> Rotation {
        let kib = self.audit_settings(|audit| &audit.rotate_kib).max().map(|kib| kib.get());
        let kept = self.audit_settings(|audit| &audit.keep).max().copied();
        let full_bytes = kib.unwrap_or(ROTATE_KIB).saturating_mul(1024);
        Rotation { full_bytes, kept: kept.unwrap_or(KEPT_FILES), collector: None }
    }

    fn audit_settings<'p, T: 'p>(
        &'p self,
        key: fn(&file::Audit) -> &Key<T>,
    ) -> impl Iterator<Item = &'p T> {
        self.system().filter_map(move |file| value(key(&file.body.audit)))
    }

    /// Returns the paths of the policy files, and of the folders that are searched for more.
    pub fn places(&self) -> impl Iterator<Item = PathBuf> {
        let files = self.all_files().filter(|file| !file.is_remote).map(|file| file.path.clone());
        files.chain(cas_os::SYSTEM_FOLDERS.iter().map(PathBuf::from))
    }
}

fn id_of(files: &[File]) -> Option<String> {
    let mut hasher = Sha256::new();
    files.iter().for_each(|file| hasher.update([file.text.as_bytes(), b"\0"].concat()));
    (!files.is_empty()).then(|| hex::encode(&hasher.finalize()[..6]))
}
