//! The index: the one file that records what is installed, trusted and granted. Packages are stored
//! beside it under their digests, so an install takes effect when the index is replaced.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use cas_api::{Code, Error};
use cas_policy::{Package, Policy, Provenance, disk::resolve};
use cas_runtime::Location;
use cas_signing::{
    Digest, Inspection, Manifest, PluginName, PublicKey, Right, Rights, StatementError, Statements,
    Trust, VerifiedPackage,
};
use serde::{Deserialize, Serialize};

use crate::{PluginRegistry, disk};

const MAX_INDEX_BYTES: usize = 64 << 20;
const FORMAT: u32 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Index {
    format: u32,
    pub publishers: Trust,
    pub plugins: BTreeMap<PluginName, Installed>,
    /// Development releases. Each is active only while its `cas plugin dev` runs.
    pub development: BTreeMap<PluginName, Arc<Release>>,
    /// The user's grants, keyed by the name that a plugin or script runs under.
    pub grants: BTreeMap<String, Grant>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Installed {
    pub current: Arc<Release>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous: Option<Arc<Release>>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Release {
    pub manifest: Manifest,
    pub digest: Digest,
    /// The keys with a valid signature. The one that got the package accepted comes first.
    pub signers: Vec<PublicKey>,
    /// The source that updates are fetched from.
    pub source: String,
    /// An address that always gives exactly these bytes, if the source has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pinned: Option<String>,
}

impl Release {
    /// Returns the version for display, with a short digest if `other` has the same version.
    pub fn label(&self, other: &Self) -> String {
        let version = &self.manifest.version;
        if *version != other.manifest.version {
            return version.to_string();
        }
        format!("{version} ({:.8})", self.digest.to_string())
    }

    /// Checks that this release, which was verified when it was installed, is still trusted.
    pub fn check_trusted(&self, trust: &Trust) -> Result<(), Error> {
        let checked = trust.check(&self.manifest, self.digest, &self.signers);
        checked.map(drop).map_err(|error| Error::refused(Code::Signature, error))
    }

    /// Describes the release for the policy. No `trust` means a development version and key.
    pub fn package(&self, trust: Option<&Trust>) -> Package {
        let Self { manifest: Manifest { name, version, .. }, digest, signers, .. } = self;
        let mut trusted = signers.clone();
        if let Some(trust) = trust {
            let publisher = trust.publisher(name.publisher());
            trusted.retain(|key| publisher.is_some_and(|it| it.vouches_for(key)));
        }
        let source = real_source(&self.source);
        let provenance = match trust {
            Some(_) => Provenance::Installed { source },
            None => Provenance::Development { source },
        };
        let (name, version, signers) = (name.clone(), version.clone(), signers.clone());
        Package { name, version, digest: *digest, signers, trusted, provenance }
    }

    /// Creates a release from an unverified package, only to check it against the policy.
    pub fn found(found: &Inspection, source: String) -> Self {
        let (manifest, signers) = (found.manifest.clone(), found.signers.clone());
        Self { manifest, digest: found.digest, signers, source, pinned: None }
    }

    pub fn new(package: &VerifiedPackage, source: String, pinned: Option<String>) -> Self {
        let mut signers = package.signers().to_vec();
        signers.sort_by_key(|key| key != package.signer());
        let (manifest, digest) = (package.manifest().clone(), package.digest());
        Self { manifest, digest, signers, source, pinned }
    }
}

/// Resolves the symlinks in a path, or removes a URL's query, which may hold a token.
pub fn real_source(source: &str) -> String {
    match Path::new(source) {
        path if path.is_absolute() => resolve(path).display().to_string(),
        _ => source.split(['?', '#']).next().unwrap_or(source).to_owned(),
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Grant {
    pub granted: Rights,
    /// Overrides rights that a bundled plugin, a script or a policy grant has without asking.
    #[serde(skip_serializing_if = "Rights::is_empty")]
    pub revoked: Rights,
}

impl Grant {
    pub fn give(&mut self, right: Right) {
        self.revoked.remove(&right);
        self.granted.insert(right);
    }

    pub fn take(&mut self, right: Right) {
        self.granted.remove(&right);
        self.revoked.insert(right);
    }
}

impl Index {
    /// Returns the user's trust store, plus the keys that the policy trusts.
    pub fn trust(&self, policy: &Policy) -> Trust {
        policy.keys().fold(self.publishers.clone(), |all, (name, key)| all.with(name, key.clone()))
    }

    /// Applies a publisher's statements, and returns whether anything changed.
    pub fn apply_statements(
        &mut self,
        statements: &Statements,
        policy: &Policy,
    ) -> Result<bool, StatementError> {
        let own = policy.keys().filter(|(name, _)| *name == statements.publisher());
        self.publishers.apply_with(statements, &Vec::from_iter(own.map(|(_, key)| key.clone())))
    }

    pub fn grant(&mut self, name: &str) -> &mut Grant {
        self.grants.entry(name.to_owned()).or_default()
    }

    /// Returns the rights of `name`: the `implied` defaults, changed by the user's own decisions.
    pub fn granted(&self, name: &str, mut implied: Rights) -> Rights {
        if let Some(Grant { granted, revoked }) = self.grants.get(name) {
            revoked.iter().for_each(|right| implied.remove(right));
            implied.extend(granted.iter().cloned());
        }
        implied
    }
}

impl PluginRegistry {
    pub(crate) fn index_file(&self) -> PathBuf {
        self.directory().join("index.json")
    }

    pub(crate) fn package_file(&self, digest: Digest) -> PathBuf {
        self.directory().join(format!("packages/{digest}.wasm"))
    }

    pub(crate) fn location(&self, release: &Release) -> Location {
        Location::File(self.package_file(release.digest), release.digest, release.signers.clone())
    }

    /// Reads the index. An unreadable one is an error, not empty, since it may hold revocations.
    pub(crate) fn index(&self) -> Result<Index, Error> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let path = self.index_file();
        let bad = |why: String| Error::usage(Code::Index, format!("{}: {why}", path.display()));
        let text = match cas_os::files::read_text(&path, MAX_INDEX_BYTES) {
            Err(missing) if missing.kind() == io::ErrorKind::NotFound => {
                return Ok(Index::default());
            }
            read => read.map_err(|cause| bad(cause.to_string()))?,
        };
        let parsed = serde_json::from_str::<Index>(&text);
        let header = |_| serde_json::from_str::<Header>(&text).map_or(FORMAT, |head| head.format);
        let format = parsed.as_ref().map_or_else(header, |index| index.format);
        if format != FORMAT {
            let why = format!("it has format {format}, and this cas reads {FORMAT}; update cas");
            return Err(bad(why));
        }
        let hint = "Restore it, or move it away and install your plugins again.";
        parsed.map_err(|cause| bad(format!("it is damaged: {cause}")).hint(hint))
    }

    /// Edits the index under a lock shared by all processes. If `change` fails, it is not written.
    pub(crate) fn edit<T>(
        &self,
        change: impl FnOnce(&mut Index) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let path = self.directory().join("lock");
        fs::create_dir_all(self.directory()).map_err(disk::unwritable(&path))?;
        let _lock = disk::lock(&path)?;
        let mut index = Index { format: FORMAT, ..self.index()? };
        index.development.retain(|name, _| self.is_in_development(name));
        let before = index.clone();
        let value = change(&mut index)?;
        self.record_edit(&before, &index).inspect_err(|_| self.sweep(&before))?;
        if !self.has_installed_anything() {
            // The first install has just looked for revocations.
            let _ = fs::File::create_new(self.refresh_stamp());
        }
        disk::write_json(&self.index_file(), &index)?;
        self.sweep(&index);
        Ok(value)
    }

    /// Deletes the packages that the index does not list, such as those left by a killed install.
    fn sweep(&self, index: &Index) {
        let installed =
            index.plugins.values().flat_map(|it| it.previous.iter().chain([&it.current]));
        let releases = installed.chain(index.development.values());
        let own =
            |it: &Arc<Release>| [self.package_file(it.digest), self.unpacked_folder(it.digest)];
        let named: BTreeSet<_> = releases.flat_map(own).collect();
        let folders =
            ["packages", "unpacked"].map(|name| fs::read_dir(self.directory().join(name)));
        let files = folders.into_iter().flatten().flatten().flatten();
        for path in files.map(|file| file.path()).filter(|path| !named.contains(path)) {
            let _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
        }
    }
}
