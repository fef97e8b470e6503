//! A repository in an OCI registry, in the CNCF layout for Wasm artifacts. Each release is tagged
//! with its version, and the publisher's statements with `statements`.

use std::collections::BTreeMap;

use cas_api::{Code, Error, Progress, Update};
use cas_signing::{MAX_PACKAGE_BYTES, Statements};
use oci_spec::distribution::Reference;
use serde_json::json;

use super::{
    Fetched, MAX_STATEMENT_BYTES,
    distribution::{self, Manifest, Repository},
    location::{Location, version},
    record,
};
use crate::{PluginRegistry, install::refused};

const WASM_CONFIG: &str = "application/vnd.wasm.config.v0+json";
const WASM_LAYER: &str = "application/wasm";
const STATEMENTS_CONFIG: &str = "application/vnd.cas.statements.config.v1+json";
const STATEMENTS_LAYER: &str = "application/vnd.cas.statements.v1+json";
const POLICY_CONFIG: &str = "application/vnd.cas.policy.config.v1+json";
const POLICY_LAYER: &str = "application/vnd.cas.policy.v1+json";
const STATEMENTS_TAG: &str = "statements";
/// The annotation that holds the package's own digest, which countersigning does not change.
const DIGEST_NOTE: &str = "cas.digest";
const TAGS_PER_PAGE: usize = 100;
const MOST_TAG_PAGES: usize = 100;

pub struct Registry<'a> {
    registry: &'a PluginRegistry,
    location: &'a Location,
    repository: Repository<'a>,
}

impl<'a> Registry<'a> {
    pub async fn at(registry: &'a PluginRegistry, location: &'a Location) -> Result<Self, Error> {
        let host = location.reference.resolve_registry();
        record(registry.guard(), "GET", &format!("oci://{host}"), 0)?;
        Ok(Self { registry, location, repository: Repository::at(registry, location).await? })
    }

    pub async fn package(&self) -> Result<Fetched, Error> {
        let reference = match self.location.exact {
            true => self.location.reference.clone(),
            false => self.location.tagged(&self.newest_tag().await?),
        };
        let missing = || Error::failed(Code::Download, format!("there is no oci://{reference}"));
        let (manifest, digest) = self.manifest(&reference).await?.ok_or_else(missing)?;
        let bytes = self.layer(&reference, &manifest, WASM_LAYER, MAX_PACKAGE_BYTES).await?;
        let pinned = Some(format!("oci://{}", reference.clone_with_digest(digest)));
        Ok(Fetched { bytes, pinned })
    }

    pub async fn statements(&self) -> Result<Option<Vec<u8>>, Error> {
        let reference = self.location.tagged(STATEMENTS_TAG);
        let Some((manifest, _)) = self.manifest(&reference).await? else { return Ok(None) };
        self.layer(&reference, &manifest, STATEMENTS_LAYER, MAX_STATEMENT_BYTES).await.map(Some)
    }

    pub async fn policy(&self) -> Result<Vec<u8>, Error> {
        let reference = &self.location.reference;
        let missing = || Error::failed(Code::Download, format!("there is no oci://{reference}"));
        let (manifest, _) = self.manifest(reference).await?.ok_or_else(missing)?;
        self.layer(reference, &manifest, POLICY_LAYER, cas_policy::MAX_SIGNED_BYTES).await
    }

    pub async fn push_policy(&self, signed: &str) -> Result<String, Error> {
        let parts = [(POLICY_CONFIG, &b"{}"[..]), (POLICY_LAYER, signed.as_bytes())];
        self.push(self.location.reference.tag().unwrap_or("latest"), parts, BTreeMap::new()).await
    }

    async fn published(&self) -> Result<Option<Statements>, Error> {
        Ok(self.statements().await?.and_then(|bytes| String::from_utf8_lossy(&bytes).parse().ok()))
    }

    pub async fn push_package(&self, package: Vec<u8>, force: bool) -> Result<String, Error> {
        let found = cas_signing::inspect(&package).map_err(refused)?;
        found.author().map_err(refused)?;
        cas_runtime::interfaces::check(&found.manifest, &found.interfaces)?;
        let (manifest, digest) = (&found.manifest, found.digest.to_string());
        let own_tag = manifest.version.to_string().replace('+', "_");
        let tag = self.location.reference.tag().filter(|_| self.location.exact).unwrap_or(&own_tag);
        if tag == STATEMENTS_TAG || version(tag).is_some_and(|tagged| tagged != manifest.version) {
            let why = format!("{} {} cannot have the tag {tag}", manifest.name, manifest.version);
            return Err(Error::usage(Code::Source, why));
        }
        let reference = self.location.tagged(tag);
        let there = before_push(self.manifest(&reference).await)?;
        let notes = there.map(|(there, _)| there.annotations.unwrap_or_default());
        let differs = notes.is_some_and(|notes| notes.get(DIGEST_NOTE) != Some(&digest));
        if differs && version(tag).is_some() && !force {
            let why = format!("oci://{reference} is published already, with other content");
            return Err(Error::refused(Code::Published, why)
                .hint("Raise the version, or replace it with --force."));
        }
        let config = json!({
            "created": jiff::Timestamp::now().to_string(),
            "author": manifest.name.publisher(),
            "architecture": "wasm",
            "os": "wasip2",
            "layerDigests": [distribution::digest(&package)],
            "component": { "imports": found.interfaces.imports, "exports": found.interfaces.exports },
        });
        let notes = [
            ("org.opencontainers.image.title", manifest.name.to_string()),
            ("org.opencontainers.image.version", manifest.version.to_string()),
            ("org.opencontainers.image.description", manifest.description.clone()),
            (DIGEST_NOTE, digest),
        ];
        let notes = notes.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let config = config.to_string();
        self.push(tag, [(WASM_CONFIG, config.as_bytes()), (WASM_LAYER, &package)], notes).await
    }

    pub async fn push_statements(
        &self,
        statements: &Statements,
        force: bool,
    ) -> Result<String, Error> {
        if !force
            && before_push(self.published().await)?.is_some_and(|there| !statements.extends(&there))
        {
            let why = "these statements do not go on from those that are published";
            return Err(refused(why).hint("Add to the file that has all of them, or use --force."));
        }
        let text = statements.to_string();
        let parts = [(STATEMENTS_CONFIG, &b"{}"[..]), (STATEMENTS_LAYER, text.as_bytes())];
        self.push(STATEMENTS_TAG, parts, BTreeMap::new()).await
    }

    /// Pushes an artifact. `parts` are its configuration and its layer, each with its media type.
    async fn push(
        &self,
        tag: &str,
        parts: [(&str, &[u8]); 2],
        notes: BTreeMap<String, String>,
    ) -> Result<String, Error> {
        let reference = self.location.tagged(tag);
        let origin = format!("oci://{}", reference.resolve_registry());
        record(self.registry.guard(), "PUT", &origin, parts[1].1.len())?;
        let place = format!("oci://{reference}");
        let report = |finished| {
            let label = format!("uploading {place}");
            let progress = Progress { label, done: 0, total: 0, finished };
            (self.registry.options.report)(Update::Progress(progress));
        };
        report(false);
        let pushed = self.repository.push(tag, parts, notes).await;
        report(true);
        pushed.map(|()| place)
    }

    /// Returns the tag of the highest unrevoked version, a pre-release only if there is no other,
    /// or else `latest`. The statements are not verified: a registry could hide a tag anyway.
    async fn newest_tag(&self) -> Result<String, Error> {
        let mut tags: Vec<String> = Vec::new();
        for _ in 0..MOST_TAG_PAGES {
            let page = self.repository.tags(TAGS_PER_PAGE, tags.last()).await?;
            // Some registries ignore pagination, and send the whole list each time.
            let done = page.len() != TAGS_PER_PAGE || page.last() == tags.last();
            tags.extend(page);
            if done {
                break;
            }
        }
        let versions = tags.into_iter().filter_map(|tag| Some((version(&tag)?, tag)));
        let mut versions: Vec<_> = versions.collect();
        versions.sort_by_key(|(version, _)| (version.pre.is_empty(), version.clone()));
        if let Some(statements) = self.published().await? {
            for (_, tag) in versions.iter().rev().take(TAGS_PER_PAGE) {
                let manifest = self.manifest(&self.location.tagged(tag)).await?;
                let notes = manifest.and_then(|(it, _)| it.annotations);
                let digest = notes.and_then(|notes| notes.get(DIGEST_NOTE)?.parse().ok());
                if !digest.is_some_and(|digest| statements.mention_revoking(digest)) {
                    return Ok(tag.clone());
                }
            }
        }
        Ok(versions.pop().map_or("latest".into(), |(_, tag)| tag))
    }

    async fn manifest(&self, reference: &Reference) -> Result<Option<(Manifest, String)>, Error> {
        self.repository.manifest(reference.digest().or(reference.tag()).unwrap_or("latest")).await
    }

    async fn layer(
        &self,
        reference: &Reference,
        manifest: &Manifest,
        media_type: &str,
        limit: usize,
    ) -> Result<Vec<u8>, Error> {
        let place = format!("oci://{reference}");
        match &manifest.layers[..] {
            [one] if one.media_type == media_type => self.repository.blob(one, &place, limit).await,
            _ => {
                Err(Error::refused(Code::Package, format!("{place} is not one {media_type} layer")))
            }
        }
    }
}

/// Treats "unauthorized" as "not found", which is how a registry may answer for a repository that
/// does not exist yet. If the credentials are wrong, the push itself reports it.
fn before_push<T>(found: Result<Option<T>, Error>) -> Result<Option<T>, Error> {
    found.or_else(|error| if error.code == Code::Unauthorised { Ok(None) } else { Err(error) })
}
