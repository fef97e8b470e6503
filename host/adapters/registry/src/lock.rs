//! Lock files, which record the installed plugins so that another machine can install the same.

use std::path::Path;

use cas_api::{Code, Error};
use cas_signing::{Digest, PluginName, Rights};
use serde::{Deserialize, Serialize};

use crate::{ConsentPrompt, InstallOptions, Origin, PluginSet, Source, Status, disk};

const SCHEMA: u32 = 1;
const MAX_LOCK_BYTES: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Lock {
    schema: u32,
    #[serde(default)]
    plugins: Vec<Locked>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Locked {
    name: PluginName,
    version: semver::Version,
    digest: Digest,
    /// The package's source. A relative path is relative to the lock file's folder.
    source: String,
    /// The OCI address, by digest, of exactly these bytes.
    pinned: Option<String>,
    /// The granted rights, never including a secret or a variable.
    rights: Rights,
}

fn folder(file: &Path) -> std::path::PathBuf {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
    file.parent().unwrap_or(&file).to_owned()
}

impl PluginSet {
    /// Writes a lock file of the installed plugins that are in use.
    pub fn write_lock(&self, file: &Path) -> Result<String, Error> {
        let mut plugins = Vec::new();
        for entry in self.packages() {
            let (Origin::Installed(release), Status::Enabled | Status::Shadowed) =
                (&entry.origin, &entry.status)
            else {
                continue;
            };
            let near = Path::new(&release.source).strip_prefix(folder(file));
            plugins.push(Locked {
                name: release.manifest.name.clone(),
                version: release.manifest.version.clone(),
                digest: release.digest,
                source: near.map_or(release.source.clone(), |path| path.display().to_string()),
                pinned: release.pinned.clone(),
                rights: entry.granted.iter().filter(|it| !it.is_explicit()).cloned().collect(),
            });
        }
        let report =
            format!("wrote {}; installed plugins in it: {}", file.display(), plugins.len());
        let text = toml::to_string_pretty(&Lock { schema: SCHEMA, plugins });
        let text = text.map_err(|cause| Error::failed(Code::Bug, cause))?;
        disk::write_over(file, text.as_bytes()).map(|()| report)
    }

    /// Installs all of a lock file's plugins or none. The file itself trusts and grants nothing.
    pub async fn install_lock(
        &self,
        file: &Path,
        options: &InstallOptions,
        person: &dyn ConsentPrompt,
    ) -> Result<String, Error> {
        let mut candidates = Vec::new();
        for locked in read(file)? {
            let source = Source::within(&locked.source, &folder(file))?;
            let pinned = locked.pinned.as_deref().map(Source::parse).transpose()?;
            if pinned.as_ref().is_some_and(|pinned| !pinned.shares_repository(&source)) {
                let why =
                    format!("{}: {} is pinned to another repository", file.display(), locked.name);
                return Err(Error::usage(Code::Lock, why));
            }
            let mut candidate = self.candidate(pinned.unwrap_or(source.clone())).await?;
            let (Locked { name, version, digest, .. }, found) = (&locked, &candidate.found);
            let (other, at) = (&found.manifest.name, &found.manifest.version);
            if (name, version, *digest) != (other, at, found.digest) {
                let why = format!(
                    "{source} holds {other} {at} with digest {}, and the lock file wants {name} \
                     {version} with {digest}",
                    found.digest
                );
                return Err(Error::refused(Code::Package, why));
            }
            candidate.statements = self.apply_statements(&source, name.publisher(), person).await?;
            (candidate.source, candidate.rights) = (source, Some(locked.rights));
            candidates.push(candidate);
        }
        // A lock file names exact versions, so a downgrade is intended.
        let options = InstallOptions { allow_downgrade: true, ..options.clone() };
        let (mut trust, mut batch) = (self.registry.index()?.trust(&self.policy), Vec::new());
        for candidate in candidates {
            batch.push(self.accept(candidate, &mut trust, &options, person).await?);
        }
        self.commit(batch)
    }
}

fn read(file: &Path) -> Result<Vec<Locked>, Error> {
    #[derive(Deserialize)]
    struct Header {
        schema: u32,
    }
    let text = disk::read_text(file, MAX_LOCK_BYTES)?;
    let bad =
        |why: String| Error::usage(Code::Lock, format!("{}: {}", file.display(), why.trim_end()));
    let Header { schema } = toml::from_str(&text).map_err(|cause| bad(cause.to_string()))?;
    if schema != SCHEMA {
        let why = format!("it has schema {schema}, and this cas reads {SCHEMA}; update cas");
        return Err(bad(why));
    }
    let Lock { plugins, .. } = toml::from_str(&text).map_err(|cause| bad(cause.to_string()))?;
    let mut names = std::collections::BTreeSet::new();
    match plugins.iter().find(|locked| !names.insert(&locked.name)) {
        Some(twice) => Err(bad(format!("it lists {} twice", twice.name))),
        None => Ok(plugins),
    }
}
