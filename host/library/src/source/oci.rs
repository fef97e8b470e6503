//! A repository in an OCI registry, in the CNCF layout for Wasm artifacts. Each release is tagged
//! with its version, and the publisher's statements with `statements`.

use std::{collections::BTreeMap, time::Duration};

use cas_api::{Error, Progress, Update};
use cas_signing::{MAX_PACKAGE_BYTES, Statements};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::{
    Client, Reference,
    client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol, Config, ImageLayer},
    errors::{OciDistributionError, OciErrorCode},
    manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest},
    secrets::RegistryAuth,
};
use serde_json::json;

use super::{
    CONNECT_TIMEOUT, Fetched, MAX_STATEMENT_BYTES, READ_TIMEOUT, USER_AGENT, download, https,
    location::{Location, version},
    proxy, record, root_cause, roots, unreachable,
};
use crate::{Library, install::refused};

const WASM_CONFIG: &str = "application/vnd.wasm.config.v0+json";
const WASM_LAYER: &str = "application/wasm";
const STATEMENTS_CONFIG: &str = "application/vnd.cas.statements.config.v1+json";
const STATEMENTS_LAYER: &str = "application/vnd.cas.statements.v1+json";
const STATEMENTS_TAG: &str = "statements";
/// The package's own digest, which countersigning does not change.
const DIGEST_NOTE: &str = "cas.digest";
const TAGS_PER_PAGE: usize = 100;
const MOST_TAG_PAGES: usize = 100;
/// For an answer that the client reads whole. It has no way to limit the size of one.
const ANSWER_TIME: Duration = Duration::from_secs(20);

pub struct Registry<'a> {
    library: &'a Library,
    location: &'a Location,
    client: Client,
    auth: RegistryAuth,
}

impl<'a> Registry<'a> {
    pub async fn at(library: &'a Library, location: &'a Location) -> Result<Self, Error> {
        let host = location.reference.resolve_registry();
        record(library.guard(), "GET", &format!("oci://{host}"), 0)?;
        let plain = speaks_plain_http(library, host).await?.then(|| host.to_owned());
        let root = |data| Certificate { encoding: CertificateEncoding::Der, data };
        let ((https_proxy, no_proxy), (http_proxy, _)) =
            (proxy(library, "https"), proxy(library, "http"));
        let config = ClientConfig {
            protocol: ClientProtocol::HttpsExcept(plain.into_iter().collect()),
            extra_root_certificates: roots(library)?.into_iter().map(root).collect(),
            connect_timeout: Some(CONNECT_TIMEOUT),
            read_timeout: Some(READ_TIMEOUT),
            user_agent: USER_AGENT,
            https_proxy,
            http_proxy,
            no_proxy: Some(no_proxy),
            ..ClientConfig::default()
        };
        let client =
            Client::try_from(config).map_err(|why| unreachable(location, root_cause(&why)))?;
        Ok(Self { library, location, client, auth: credentials(location.reference.registry())? })
    }

    pub async fn package(&self) -> Result<Fetched, Error> {
        let reference = match self.location.exact {
            true => self.location.reference.clone(),
            false => self.location.tagged(&self.newest_tag().await?),
        };
        let missing = || Error::failed("download", format!("there is no oci://{reference}"));
        let (manifest, digest) = self.manifest(&reference).await?.ok_or_else(missing)?;
        let bytes = self.layer(&reference, &manifest, WASM_LAYER, MAX_PACKAGE_BYTES).await?;
        Ok(Fetched {
            bytes,
            pinned: Some(format!("oci://{}", reference.clone_with_digest(digest))),
        })
    }

    pub async fn statements(&self) -> Result<Option<Vec<u8>>, Error> {
        let reference = self.location.tagged(STATEMENTS_TAG);
        let Some((manifest, _)) = self.manifest(&reference).await? else { return Ok(None) };
        self.layer(&reference, &manifest, STATEMENTS_LAYER, MAX_STATEMENT_BYTES).await.map(Some)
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
            return Err(Error::usage("source", why));
        }
        let reference = self.location.tagged(tag);
        let there = before_push(self.manifest(&reference).await)?
            .filter(|_| version(tag).is_some() && !force);
        if there.is_some_and(|(there, _)| {
            there.annotations.unwrap_or_default().get(DIGEST_NOTE) != Some(&digest)
        }) {
            let why = format!("oci://{reference} is published already, with other content");
            return Err(Error::refused("published", why)
                .hint("Raise the version, or replace it with --force."));
        }
        let layer = ImageLayer::new(package, WASM_LAYER.into(), None);
        let config = json!({
            "created": jiff::Timestamp::now().to_string(),
            "author": manifest.name.publisher(),
            "architecture": "wasm",
            "os": "wasip2",
            "layerDigests": [layer.sha256_digest()],
            "component": { "imports": found.interfaces.imports, "exports": found.interfaces.exports },
        });
        let notes = [
            ("org.opencontainers.image.title", manifest.name.to_string()),
            ("org.opencontainers.image.version", manifest.version.to_string()),
            ("org.opencontainers.image.description", manifest.description.clone()),
            (DIGEST_NOTE, digest),
        ];
        let notes = notes.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        self.push(
            &reference,
            layer,
            Config::new(config.to_string(), WASM_CONFIG.into(), None),
            notes,
        )
        .await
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
        let layer = ImageLayer::new(statements.to_string(), STATEMENTS_LAYER.into(), None);
        let config = Config::new("{}", STATEMENTS_CONFIG.into(), None);
        self.push(&self.location.tagged(STATEMENTS_TAG), layer, config, BTreeMap::new()).await
    }

    async fn push(
        &self,
        reference: &Reference,
        layer: ImageLayer,
        config: Config,
        notes: BTreeMap<String, String>,
    ) -> Result<String, Error> {
        let origin = format!("oci://{}", reference.resolve_registry());
        record(self.library.guard(), "PUT", &origin, layer.data.len())?;
        let (layers, place) = ([layer], format!("oci://{reference}"));
        let mut manifest = OciImageManifest::build(&layers, &config, Some(notes));
        manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.into());
        let report = |finished| {
            let label = format!("uploading {place}");
            (self.library.options.report)(Update::Progress(Progress {
                label,
                done: 0,
                total: 0,
                finished,
            }));
        };
        report(false);
        let pushed = self.client.push(reference, &layers, config, &self.auth, Some(manifest)).await;
        report(true);
        pushed.map(|_| place).map_err(|error| self.failed(&error))
    }

    /// The highest version that is not withdrawn, a pre-release only if there is no other, and else
    /// `latest`. The statements are not checked here: a registry could as well hide a tag.
    async fn newest_tag(&self) -> Result<String, Error> {
        let mut tags: Vec<String> = Vec::new();
        for _ in 0..MOST_TAG_PAGES {
            let (reference, last) = (&self.location.reference, tags.last().map(String::as_str));
            let page = match self
                .soon(self.client.list_tags(reference, &self.auth, Some(TAGS_PER_PAGE), last))
                .await?
            {
                Err(error) if is_missing(&error) => break,
                page => page.map_err(|error| self.failed(&error))?.tags,
            };
            // Some registries know no pages, and send the whole list each time.
            let done = page.len() != TAGS_PER_PAGE || page.last() == tags.last();
            tags.extend(page);
            if done {
                break;
            }
        }
        let versions = tags.into_iter().filter_map(|tag| Some((version(&tag)?, tag)));
        let mut versions: Vec<_> = versions.collect();
        versions.sort_by_key(|(version, _)| (version.pre.is_empty(), version.clone()));
        let Some(statements) = self.published().await? else {
            return Ok(versions.pop().map_or("latest".into(), |(_, tag)| tag));
        };
        for (_, tag) in versions.iter().rev().take(TAGS_PER_PAGE) {
            let notes =
                self.manifest(&self.location.tagged(tag)).await?.and_then(|(it, _)| it.annotations);
            let digest = notes.and_then(|notes| notes.get(DIGEST_NOTE)?.parse().ok());
            if !digest.is_some_and(|digest| statements.mention_revoking(digest)) {
                return Ok(tag.clone());
            }
        }
        Ok(versions.pop().map_or("latest".into(), |(_, tag)| tag))
    }

    async fn manifest(
        &self,
        reference: &Reference,
    ) -> Result<Option<(OciImageManifest, String)>, Error> {
        match self.soon(self.client.pull_image_manifest(reference, &self.auth)).await? {
            Err(error) if is_missing(&error) => Ok(None),
            found => found.map(Some).map_err(|error| self.failed(&error)),
        }
    }

    async fn layer(
        &self,
        reference: &Reference,
        manifest: &OciImageManifest,
        media_type: &str,
        limit: usize,
    ) -> Result<Vec<u8>, Error> {
        let place = format!("oci://{reference}");
        let layer = match &manifest.layers[..] {
            [layer] if layer.media_type == media_type => layer,
            _ => {
                return Err(Error::refused(
                    "package",
                    format!("{place} is not one {media_type} layer"),
                ));
            }
        };
        // By digest alone: a descriptor can also name other hosts to fetch it from.
        let pieces =
            self.soon(self.client.pull_blob_stream(reference, layer.digest.as_str())).await?;
        let pieces = pieces.map_err(|error| self.failed(&error))?;
        download(self.library, &place, (layer.size.max(0) as u64, limit), pieces).await
    }

    async fn soon<T>(&self, answer: impl Future<Output = T>) -> Result<T, Error> {
        let why = format!("its answer has not ended after {} s", ANSWER_TIME.as_secs());
        tokio::time::timeout(ANSWER_TIME, answer).await.map_err(|_| unreachable(self.location, why))
    }

    fn failed(&self, error: &OciDistributionError) -> Error {
        let denied =
            |code: &OciErrorCode| matches!(code, OciErrorCode::Unauthorized | OciErrorCode::Denied);
        let registry = self.location.reference.registry();
        match error {
            OciDistributionError::RegistryError { envelope, .. }
                if !envelope.errors.iter().any(|e| denied(&e.code)) =>
            {
                unreachable(self.location, envelope.to_string())
            }
            OciDistributionError::RegistryError { .. }
            | OciDistributionError::UnauthorizedError { .. }
            | OciDistributionError::AuthenticationFailure(_)
            | OciDistributionError::ServerError { code: 401 | 403, .. } => Error::failed(
                "unauthorised",
                format!("{registry} does not let you in to {}", self.location),
            )
            .hint(format!("cas uses Docker's credentials: docker login {registry}")),
            other => unreachable(self.location, root_cause(other)),
        }
    }
}

/// A registry may refuse a look at a repository that is not there yet. If the credentials are at
/// fault, the push says so.
fn before_push<T>(found: Result<Option<T>, Error>) -> Result<Option<T>, Error> {
    found.or_else(|error| if error.code == "unauthorised" { Ok(None) } else { Err(error) })
}

fn is_missing(error: &OciDistributionError) -> bool {
    let unknown = |code: &OciErrorCode| {
        matches!(
            code,
            OciErrorCode::ManifestUnknown | OciErrorCode::NameUnknown | OciErrorCode::NotFound
        )
    };
    match error {
        OciDistributionError::RegistryError { envelope, .. } => {
            envelope.errors.iter().any(|e| unknown(&e.code))
        }
        other => matches!(
            other,
            OciDistributionError::ImageManifestNotFoundError(_)
                | OciDistributionError::ServerError { code: 404, .. }
        ),
    }
}

/// As with Docker, only a registry on this machine may go without TLS.
async fn speaks_plain_http(library: &Library, host: &str) -> Result<bool, Error> {
    let Ok(url) = url::Url::parse(&format!("http://{host}/v2/")) else { return Ok(false) };
    if !cas_policy::is_loopback(&url) {
        return Ok(false);
    }
    let client =
        https::client(library)?.no_proxy().redirect(reqwest::redirect::Policy::none()).build();
    let answer = async { client?.get(url).send().await }.await;
    // That is how a TLS server answers plain HTTP, if it does at all.
    Ok(answer.is_ok_and(|answer| answer.status() != reqwest::StatusCode::BAD_REQUEST))
}

fn credentials(registry: &str) -> Result<RegistryAuth, Error> {
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        Ok(DockerCredential::IdentityToken(_)) => Err(Error::usage(
            "credentials",
            format!("Docker has only an identity token for {registry}"),
        )
        .hint("Log in with a user name and a password or an access token.")),
        Err(CredentialRetrievalError::CredentialDecodingError) => Err(Error::usage(
            "credentials",
            format!("Docker's credentials for {registry} are damaged"),
        )),
        // A helper fails for a registry that it does not know, and public ones need no login.
        Err(_) => Ok(RegistryAuth::Anonymous),
    }
}
