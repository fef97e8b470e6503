//! The indexes and marketplaces in which the user looks for plugins. They vouch for none.

use std::{cmp::Reverse, collections::BTreeSet, fs, io, path::Path};

use cas_api::{Code, Error};
use cas_os::paths::RealPath;
use cas_signing::{Digest, Listing, MAX_PACKAGE_BYTES, PluginIndex, PublicKey, SigningKey};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Import, PluginRegistry, PluginSet, Source, disk, import, report::key_line};

const FORMAT: u32 = 1;
const MAX_FILE_BYTES: usize = 64 << 20;
/// An index on another machine is fetched again once its copy is this old.
const FRESH_SECONDS: i64 = 600;

#[derive(Serialize, Deserialize)]
struct Indexes {
    format: u32,
    indexes: Vec<Known>,
}

/// An index that the user has added, with its latest contents.
#[derive(Clone, Serialize, Deserialize)]
pub struct Known {
    pub source: String,
    /// The key that had signed it when it was added. A marketplace has none.
    pub key: Option<PublicKey>,
    fetched: i64,
    pub index: PluginIndex,
}

fn bad(source: impl std::fmt::Display, why: impl std::fmt::Display) -> Error {
    Error::refused(Code::Index, format!("{source}: {why}"))
}

/// Lists the signed packages in `folder`, and writes the signed index to `out`.
pub fn build_index(
    folder: &Path,
    key: &SigningKey,
    out: &Path,
    base: Option<&str>,
    mut revoked: BTreeSet<Digest>,
) -> Result<String, Error> {
    // A new build keeps the revocations of the one that it replaces.
    let earlier =
        disk::read_text(out, MAX_FILE_BYTES).ok().and_then(|it| PluginIndex::verify(&it).ok());
    revoked
        .extend(earlier.into_iter().filter(|it| it.1 == key.public()).flat_map(|it| it.0.revoked));
    let unreadable =
        |cause| Error::usage(Code::File, format!("cannot read {}: {cause}", folder.display()));
    let (real, mut plugins) = (folder.real_path().map_err(unreadable)?, Vec::new());
    let beside = std::path::absolute(out)
        .ok()
        .and_then(|it| it.parent()?.real_path().ok())
        .unwrap_or_default();
    for file in real.read_dir().map_err(unreadable)?.flatten().map(|it| it.path()) {
        if !file.extension().is_some_and(|it| it.eq_ignore_ascii_case("wasm")) {
            continue;
        }
        let found = cas_signing::inspect(&disk::read_bytes(&file, MAX_PACKAGE_BYTES)?)
            .map_err(|why| bad(file.display(), why))?;
        found.author().map_err(|why| bad(file.display(), why))?;
        if revoked.contains(&found.digest) {
            continue;
        }
        let near = file.strip_prefix(if base.is_some() { &real } else { &beside }).unwrap_or(&file);
        let source = base.map_or(String::new(), |it| format!("{}/", it.trim_end_matches('/')))
            + &near.to_string_lossy().replace('\\', "/");
        let (manifest, digest) = (found.manifest, Some(found.digest));
        plugins.push(Listing {
            name: manifest.name,
            version: manifest.version,
            description: manifest.description,
            source,
            digest,
        });
    }
    plugins.sort_by(|one, other| {
        (&one.name, &one.version, &one.source).cmp(&(&other.name, &other.version, &other.source))
    });
    let is_same_release = |pair: &&[Listing]| {
        (&pair[0].name, &pair[0].version) == (&pair[1].name, &pair[1].version)
            && pair[0].digest != pair[1].digest
    };
    if let Some([one, other]) = plugins.windows(2).find(is_same_release) {
        let why = format!(
            "{} and {} are both {} {}, and differ",
            one.source, other.source, one.name, one.version
        );
        return Err(Error::usage(Code::Index, why)
            .hint("Remove the older one, or give the newer one a higher version."));
    }
    let mut report = format!("wrote {}; releases in it: {}", out.display(), plugins.len());
    report.extend((!revoked.is_empty()).then(|| format!("; revoked: {}", revoked.len())));
    let text = PluginIndex { built: Timestamp::now().as_second(), plugins, revoked }.sign(key);
    disk::write_over(out, text.map_err(|why| bad(out.display(), why))?.as_bytes()).map(|()| report)
}

/// Takes a file or an address that ends in `.json` for an index, and anything else for a marketplace.
fn parse(text: &str) -> Result<Source, Error> {
    let is_file = Path::new(text).is_file() || text.to_lowercase().ends_with(".json");
    if is_file || text.starts_with("import:") {
        Source::parse(text)
    } else {
        Import::parse(text).map(Source::Import)
    }
}

impl PluginRegistry {
    pub fn indexes(&self) -> Result<Vec<Known>, Error> {
        let path = self.directory().join("indexes.json");
        let text = match cas_os::files::read_text(&path, MAX_FILE_BYTES) {
            Err(missing) if missing.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            read => read.map_err(|cause| bad(path.display(), cause))?,
        };
        match serde_json::from_str(&text).map_err(|cause| bad(path.display(), cause))? {
            Indexes { format: FORMAT, indexes } => Ok(indexes),
            Indexes { format, .. } => {
                Err(bad(path.display(), format!("it has format {format}; update cas")))
            }
        }
    }

    fn edit_indexes<T>(&self, change: impl FnOnce(&mut Vec<Known>) -> T) -> Result<T, Error> {
        let path = self.directory().join("indexes.json");
        fs::create_dir_all(self.directory()).map_err(disk::unwritable(&path))?;
        let _lock = disk::lock(&path.with_extension("lock"))?;
        let mut indexes = self.indexes()?;
        let value = change(&mut indexes);
        self.keep_revocations_of(&indexes)?;
        disk::write_json(&path, &Indexes { format: FORMAT, indexes }).map(|()| value)
    }

    pub fn remove_index(&self, text: &str) -> Result<String, Error> {
        let source = parse(text)?.to_string();
        match self.edit_indexes(|all| all.extract_if(.., |it| it.source == source).count())? {
            0 => Err(Error::usage(Code::Index, format!("{text} is not one of your indexes"))
                .hint("`cas plugin index list` shows them.")),
            _ => Ok(format!("removed the index {source}; what was installed from it stays")),
        }
    }
}

impl PluginSet {
    async fn fetch_index(&self, source: &Source) -> Result<Known, Error> {
        let (index, key) = match source {
            Source::Import(own) => {
                let offered = self
                    .marketplace(own)
                    .await?
                    .ok_or_else(|| bad(&own.location, "it is not a marketplace"))?;
                let listing = |import::Offered { name, version, description }| {
                    let source = Import { pick: Some(name.clone()), ..own.clone() }.to_string();
                    let name = format!("{}/{name}", import::PUBLISHER).try_into().ok()?;
                    Some(Listing { name, version, description, source, digest: None })
                };
                (
                    PluginIndex {
                        built: 0,
                        revoked: BTreeSet::new(),
                        plugins: offered.into_iter().filter_map(listing).collect(),
                    },
                    None,
                )
            }
            _ => {
                let text = String::from_utf8_lossy(&source.fetch(&self.registry).await?.bytes)
                    .into_owned();
                let (mut index, key) =
                    PluginIndex::verify(&text).map_err(|why| bad(source, why))?;
                for listing in &mut index.plugins {
                    listing.source = beside(source, &listing.source)?.to_string();
                }
                (index, Some(key))
            }
        };
        Ok(Known { source: source.to_string(), key, fetched: Timestamp::now().as_second(), index })
    }

    /// Adds an index. From now on only the key that has signed it can update it.
    pub async fn add_index(
        &self,
        text: &str,
        expected: Option<PublicKey>,
    ) -> Result<String, Error> {
        let new = self.fetch_index(&parse(text)?).await?;
        if expected.is_some() && expected != new.key {
            return Err(bad(&new.source, "it is not signed with that key"));
        }
        let signer = new
            .key
            .iter()
            .map(|key| format!("\nsigned with {}", key_line(key)))
            .collect::<String>();
        let report = format!(
            "added the index {}; releases in it: {}{signer}",
            new.source,
            new.index.plugins.len()
        );
        let known =
            self.registry.edit_indexes(|all| match all.iter().find(|it| it.source == new.source) {
                Some(old) => Some(old.key == new.key),
                None => {
                    all.push(new.clone());
                    None
                }
            });
        match known? {
            Some(false) => Err(bad(&new.source, "its key has changed")
                .hint("Remove it first, if you expect that.")),
            _ => Ok(report),
        }
    }

    /// Returns the indexes, brought up to date. One that cannot be is used as it was, with a notice.
    async fn current_indexes(&self) -> Result<Vec<Known>, Error> {
        let mut all = self.registry.indexes()?;
        for known in &mut all {
            let source = Source::parse(&known.source)?;
            let is_local = matches!(&source, Source::Path(_))
                || matches!(&source, Source::Import(it) if it.is_local());
            if !is_local
                && (0..FRESH_SECONDS).contains(&(Timestamp::now().as_second() - known.fetched))
            {
                continue;
            }
            match self.update_index(known).await {
                Ok(new) => *known = new,
                Err(error) => self
                    .registry
                    .notice(format!("Using the last copy of an index: {}", error.message)),
            }
        }
        Ok(all)
    }

    /// Fetches an index again, and keeps it unless it has another key or is older.
    async fn update_index(&self, known: &Known) -> Result<Known, Error> {
        let source = Source::parse(&known.source)?;
        let new = self.fetch_index(&source).await?;
        let (old_index, new_index) = (&known.index, &new.index);
        // Two builds in one second have the same time, but the later has every revocation of the earlier.
        let is_older = new_index.built < old_index.built
            || (new_index.built == old_index.built
                && !new_index.revoked.is_superset(&old_index.revoked));
        if new.key != known.key {
            return Err(bad(&source, "its key has changed"));
        } else if is_older {
            return Err(bad(&source, "it is older than before"));
        }
        let is_it = |it: &&mut Known| it.source == new.source;
        self.registry.edit_indexes(|all| all.iter_mut().find(is_it).map(|it| *it = new.clone()))?;
        Ok(new)
    }

    /// Fetches the signed indexes again, and returns the failures. A marketplace revokes nothing.
    pub(crate) async fn refresh_indexes(&self) -> Result<Vec<Error>, Error> {
        let all = self.registry.indexes()?;
        let signed =
            all.iter().filter(|it| it.key.is_some() && self.is_admitted_source(&it.source));
        let outcomes = futures_util::future::join_all(signed.map(|it| self.update_index(it))).await;
        Ok(outcomes.into_iter().filter_map(Result::err).collect())
    }

    /// Returns each plugin's latest release. The first index to list a name keeps it.
    async fn listings(&self) -> Result<Vec<Listing>, Error> {
        let mut all = Vec::new();
        for Known { mut index, .. } in self.current_indexes().await? {
            index
                .plugins
                .sort_by_key(|it| (!it.version.pre.is_empty(), Reverse(it.version.clone())));
            all.extend(index.plugins);
        }
        all.sort_by(|one, other| one.name.cmp(&other.name));
        all.dedup_by(|later, first| later.name == first.name);
        Ok(all)
    }

    /// Lists the plugins whose name or description has all of `words`. Those named so come first.
    pub async fn search(&self, words: &str) -> Result<Vec<Listing>, Error> {
        if self.registry.indexes()?.is_empty() {
            return Err(Error::usage(Code::NotSetUp, "you have no index to search")
                .hint("`cas plugin index add SOURCE` adds one."));
        }
        let (mut found, words) = (self.listings().await?, words.to_lowercase());
        let has_all = |text: &str| words.split_whitespace().all(|word| text.contains(word));
        found.retain(|it| has_all(&format!("{} {}", it.name, it.description).to_lowercase()));
        found.sort_by_key(|it| !has_all(it.name.as_str()));
        Ok(found)
    }

    /// Finds a plugin in the indexes by its full name, or by its short name if that is unambiguous.
    pub(crate) async fn listed(&self, name: &str) -> Result<Option<Listing>, Error> {
        let mut found = self.listings().await?;
        found.retain(|it| {
            [it.name.as_str(), it.name.short()].iter().any(|own| own.eq_ignore_ascii_case(name))
        });
        if found.len() > 1 {
            let names = Vec::from_iter(found.iter().map(|it| it.name.as_str())).join(" or ");
            return Err(Error::usage(Code::NoPlugin, format!("`{name}` may be {names}")));
        }
        Ok(found.pop())
    }
}

/// Resolves a listing's source. An index on another machine cannot name a file on this one.
fn beside(index: &Source, source: &str) -> Result<Source, Error> {
    let found = match index {
        Source::Path(path) => Source::within(source, path.parent().unwrap_or(path))?,
        Source::Https(url) if !source.contains("://") => {
            Source::parse(url.join(source).map_err(|why| bad(index, why))?.as_str())?
        }
        _ => Source::parse(source)?,
    };
    let may_be_local = matches!(index, Source::Path(_));
    match found {
        Source::Path(_) if !may_be_local => Err(bad(index, format!("it lists the file {source}"))),
        Source::Import(_) => Err(bad(index, format!("it lists {source}, which is not a package"))),
        found => Ok(found),
    }
}
