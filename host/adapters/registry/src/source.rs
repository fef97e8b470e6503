//! The sources of packages and statements. No source is trusted: only signatures are.

mod distribution;
mod git;
mod https;
mod location;
mod oci;
mod policy;

use std::{
    fmt,
    path::{Path, PathBuf},
    time::Duration,
};

use cas_api::{Code, Error, Progress, Update};
use cas_policy::{PolicyStore, audit::Event};
use cas_runtime::{USER_AGENT, root_cause};
use cas_signing::{MAX_PACKAGE_BYTES, Statements};
use futures_util::{Stream, StreamExt};
pub use git::Import;
pub use https::http_client;
use url::Url;

use crate::{PluginRegistry, disk, index::real_source};

const MAX_STATEMENT_BYTES: usize = 4 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// Hosts that always bypass the proxy, which would take them to mean its own machine.
const LOOPBACK: &str = "localhost,127.0.0.0/8,::1";

#[derive(Clone)]
pub enum Source {
    Path(PathBuf),
    Https(Url),
    Oci(location::Location),
    /// Another tool's plugin, which becomes a package on this machine.
    Import(Import),
}

pub(crate) struct Fetched {
    pub bytes: Vec<u8>,
    /// An address that will always give exactly these bytes.
    pub pinned: Option<String>,
}

impl Source {
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::within(text, Path::new("."))
    }

    /// Parses a source, resolving a relative path against `folder`.
    pub(crate) fn within(text: &str, folder: &Path) -> Result<Self, Error> {
        let bad = |why: &dyn fmt::Display| Error::usage(Code::Source, why);
        if let Some(rest) = text.strip_prefix(git::PREFIX) {
            return Import::parse(rest).map(Self::Import);
        }
        let Some((scheme, rest)) = text.split_once("://") else {
            return std::path::absolute(folder.join(text)).map(Self::Path).map_err(|e| bad(&e));
        };
        match scheme.to_lowercase().as_str() {
            "oci" => location::Location::parse(rest).map(Self::Oci),
            "https" => match Url::parse(text).map_err(|e| bad(&e))? {
                // The password would be stored, displayed, and written into lock files.
                url if url.authority().contains('@') => {
                    Err(bad(&"the address has a password in it")
                        .hint("Download the file yourself, or use a private registry."))
                }
                url => Ok(Self::Https(url)),
            },
            other => Err(bad(&format!("a source is a path, https:// or oci://, not {other}://"))),
        }
    }

    /// Returns the source to fetch updates from: this one without its OCI version tag.
    pub(crate) fn newest(self) -> Self {
        match self {
            Self::Oci(location) => Self::Oci(location.without_version()),
            other => other,
        }
    }

    pub(crate) fn shares_repository(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Oci(one), Self::Oci(other)) => one.tagged("") == other.tagged(""),
            (Self::Import(one), Self::Import(other)) => one.location == other.location,
            _ => false,
        }
    }

    /// Returns the location of `publisher`'s statements, given that of one of its packages.
    pub(crate) fn statements_of(&self, publisher: &str) -> Self {
        let file = format!("{publisher}.statements.json");
        match self {
            Self::Path(path) => Self::Path(path.with_file_name(file)),
            Self::Https(url) => Self::Https(url.join(&file).unwrap_or(url.clone())),
            Self::Oci(_) | Self::Import(_) => self.clone(),
        }
    }

    pub(crate) fn admit(&self, registry: &PluginRegistry) -> Result<(), Error> {
        let policy = registry.guard().policy()?;
        let source = real_source(&self.to_string());
        policy.admit_source(&source).map_err(|denial| registry.guard().deny(&policy, denial))?;
        registry.guard().try_out_once(&policy, |trial| trial.admit_source(&source));
        Ok(())
    }

    pub(crate) async fn fetch(&self, registry: &PluginRegistry) -> Result<Fetched, Error> {
        self.admit(registry)?;
        let (bytes, pinned) = match self {
            Self::Path(path) => (disk::read_bytes(path, MAX_PACKAGE_BYTES)?, None),
            Self::Https(url) => {
                let bytes = https::get(registry, url, MAX_PACKAGE_BYTES).await?;
                (bytes.map_err(|status| unreachable(self, format!("it answers {status}")))?, None)
            }
            Self::Oci(location) => {
                return oci::Registry::at(registry, location).await?.package().await;
            }
            Self::Import(_) => {
                return Err(Error::usage(Code::Source, format!("{self} is not a file")));
            }
        };
        Ok(Fetched { bytes, pinned })
    }

    /// Fetches the statements at this source, or returns `None` if there are none.
    pub async fn statements(&self, registry: &PluginRegistry) -> Result<Option<Statements>, Error> {
        // The policy does not restrict local files here, so a revocation can always be applied.
        if !matches!(self, Self::Path(_)) {
            self.admit(registry)?;
        }
        let bytes = match self {
            Self::Import(_) => None,
            Self::Path(path) if !path.exists() => None,
            Self::Path(path) => Some(disk::read_bytes(path, MAX_STATEMENT_BYTES)?),
            Self::Https(url) => match https::get(registry, url, MAX_STATEMENT_BYTES).await? {
                // Object stores answer 403 for a missing object.
                Err(status) if matches!(status.as_u16(), 403 | 404 | 410) => None,
                Err(status) => return Err(unreachable(self, format!("it answers {status}"))),
                Ok(bytes) => Some(bytes),
            },
            Self::Oci(location) => {
                oci::Registry::at(registry, location).await?.statements().await?
            }
        };
        let parse = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).parse();
        (bytes.map(parse).transpose())
            .map_err(|why| Error::refused(Code::Statement, format!("{self}: {why}")))
    }

    /// Pushes a signed package to an OCI registry, and returns its address.
    pub async fn publish(
        &self,
        registry: &PluginRegistry,
        package: Vec<u8>,
        force: bool,
    ) -> Result<String, Error> {
        self.registry(registry).await?.push_package(package, force).await
    }

    pub async fn publish_statements(
        &self,
        registry: &PluginRegistry,
        statements: &Statements,
        force: bool,
    ) -> Result<String, Error> {
        self.registry(registry).await?.push_statements(statements, force).await
    }

    async fn registry<'a>(
        &'a self,
        registry: &'a PluginRegistry,
    ) -> Result<oci::Registry<'a>, Error> {
        let Self::Oci(location) = self else {
            return Err(Error::usage(Code::Source, "publish pushes to oci://REGISTRY/REPOSITORY")
                .hint("For https://, put the signed file on any web server."));
        };
        self.admit(registry)?;
        oci::Registry::at(registry, location).await
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Https(url) => url.fmt(f),
            Self::Oci(location) => location.fmt(f),
            Self::Import(import) => import.fmt(f),
        }
    }
}

/// Downloads a file of at most `limit` bytes over HTTPS, and logs the request.
pub async fn download_file(
    registry: &PluginRegistry,
    url: &url::Url,
    limit: usize,
) -> Result<Vec<u8>, Error> {
    let origin = &url.origin().ascii_serialization();
    registry
        .host_permissions()
        .current()?
        .check(&cas_policy::Effect::Http { origin, is_endpoint: false })?;
    if url.scheme() != "https" {
        return Err(unreachable(url, "it is not an https:// address"));
    }
    https::get(registry, url, limit)
        .await?
        .map_err(|status| unreachable(url, format!("it has answered {status}")))
}

/// Writes a request that cas makes for itself to the audit log.
fn record(guard: &PolicyStore, method: &str, origin: &str, bytes: usize) -> Result<(), Error> {
    let (secret, proxy, contents) = Default::default();
    let event = Event::Request { origin, method, bytes, secret, proxy, contents };
    guard.record(&*guard.last_policy()?, "cas", event)
}

fn unreachable(what: &dyn fmt::Display, why: impl fmt::Display) -> Error {
    let error = Error::failed(Code::Download, format!("cannot reach {what}: {why}"));
    if why.to_string().contains("certificate") {
        return error.hint("To trust a private CA, name its PEM file in CAS_CA_FILE.");
    }
    error
}

/// Returns the certificates in the user's CA file, and installs the TLS provider that clients need.
fn roots(registry: &PluginRegistry) -> Result<Vec<Vec<u8>>, Error> {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let roots = cas_runtime::extra_roots(registry.runtime().options().ca_file.as_deref());
    let roots = roots.map_err(|why| Error::usage(Code::Config, why))?;
    Ok(roots.iter().map(|der| der.to_vec()).collect())
}

/// Returns the user's proxy for `scheme`, if any, and the hosts that bypass it.
fn proxy(registry: &PluginRegistry, scheme: &str) -> (Option<String>, String) {
    let variable = registry.options.variable;
    let read = |name: &str| {
        variable(&format!("{name}_proxy")).or(variable(&format!("{name}_proxy").to_uppercase()))
    };
    (read(scheme).or(read("all")), format!("{LOOPBACK},{}", read("no").unwrap_or_default()))
}

/// Collects a download while reporting progress, and fails as soon as it exceeds `limit`.
async fn download<B: AsRef<[u8]>, E: std::error::Error + 'static>(
    registry: &PluginRegistry,
    what: &(dyn fmt::Display + Sync),
    (total, limit): (u64, usize),
    pieces: impl Stream<Item = Result<B, E>>,
) -> Result<Vec<u8>, Error> {
    let report = |done: usize, finished| {
        let (label, done) = (format!("downloading {what}"), done as u64);
        (registry.options.report)(Update::Progress(Progress { label, done, total, finished }));
    };
    let (mut pieces, mut bytes) = (std::pin::pin!(pieces), Vec::new());
    let outcome = loop {
        if total.max(bytes.len() as u64) > limit as u64 {
            break Err(disk::too_large(what, limit));
        }
        report(bytes.len(), false);
        match pieces.next().await {
            Some(Ok(piece)) => bytes.extend(piece.as_ref()),
            Some(Err(error)) => {
                let why = format!("the download of {what} failed: {}", root_cause(&error));
                break Err(Error::failed(Code::Download, why));
            }
            None => break Ok(()),
        }
    };
    report(bytes.len(), true);
    outcome.map(|()| bytes)
}
