//! The HTTP clients: proxies, certificates and connection pools, all set up on first use.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use rustls::{
    DigitallySignedStruct, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use rustls_platform_verifier::Verifier;
use url::{Host, Url};
use wasmtime_wasi_http::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Gives a status and a body for a method, a URL and a body, or nothing if no server is to answer.
pub type Responder = Arc<dyn Fn(&str, &Url, &[u8]) -> Option<(u16, String)> + Send + Sync>;

pub struct Clients {
    responder: Option<Responder>,
    verifier: Arc<LazyVerifier>,
    proxied: OnceLock<Result<reqwest::Client, String>>,
    /// For this machine, which a proxy would take to mean its own.
    direct: OnceLock<Result<reqwest::Client, String>>,
}

impl Clients {
    pub fn new(ca_file: Option<PathBuf>, responder: Option<Responder>) -> Self {
        let crypto = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = Arc::new(LazyVerifier { ca_file, crypto, inner: OnceLock::new() });
        Self { responder, verifier, proxied: OnceLock::new(), direct: OnceLock::new() }
    }

    pub(super) async fn send(&self, request: reqwest::Request) -> Result<reqwest::Response, Error> {
        let origin = request.url().origin().ascii_serialization();
        let unreachable =
            |cause: &str| Error::InternalError(Some(format!("cannot reach {origin}: {cause}")));
        if let Some(responder) = &self.responder {
            let (method, url) = (request.method().as_str(), request.url());
            let sent = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
            let unexpected = format!(
                "no `http` of the case fits {method} {url} {}",
                String::from_utf8_lossy(sent)
            );
            let (status, body) =
                responder(method, url, sent).ok_or_else(|| unreachable(unexpected.trim_end()))?;
            let response = http::Response::builder().status(status).body(body);
            return response.map(Into::into).map_err(|error| unreachable(&error.to_string()));
        }
        let direct = is_loopback(request.url());
        let client = if direct { &self.direct } else { &self.proxied };
        let client = client.get_or_init(|| self.build(direct).map_err(|error| root_cause(&*error)));
        let client = client.as_ref().map_err(|cause| unreachable(cause))?;
        client.execute(request).await.map_err(|error| {
            if error.is_connect() {
                unreachable(&root_cause(&error))
            } else {
                Error::ConnectionTerminated
            }
        })
    }

    fn build(&self, direct: bool) -> Result<reqwest::Client, Box<dyn std::error::Error>> {
        let mut tls = rustls::ClientConfig::builder_with_provider(self.verifier.crypto.clone())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(self.verifier.clone())
            .with_no_client_auth();
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        let builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .user_agent(concat!("cas/", env!("CARGO_PKG_VERSION")));
        Ok(if direct { builder.no_proxy() } else { builder }.build()?)
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// The outer errors only say that a request failed.
fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// The system's verifier, made at the first handshake. Reading the system's certificates takes
/// longer than a whole request to a local model, which needs none.
#[derive(Debug)]
struct LazyVerifier {
    ca_file: Option<PathBuf>,
    crypto: Arc<CryptoProvider>,
    inner: OnceLock<Result<Verifier, rustls::Error>>,
}

impl LazyVerifier {
    fn get(&self) -> Result<&Verifier, rustls::Error> {
        let load = || {
            let roots = extra_roots(self.ca_file.as_deref()).map_err(rustls::Error::General)?;
            Verifier::new_with_extra_roots(roots, self.crypto.clone())
        };
        self.inner.get_or_init(load).as_ref().map_err(Clone::clone)
    }
}

/// The certificates in the user's CA file.
pub fn extra_roots(ca_file: Option<&Path>) -> Result<Vec<CertificateDer<'static>>, String> {
    let Some(path) = ca_file else { return Ok(Vec::new()) };
    let bad = |cause: &dyn std::fmt::Display| format!("the CA file {}: {cause}", path.display());
    let text = std::fs::read_to_string(path).map_err(|error| bad(&error))?;
    let roots = CertificateDer::pem_slice_iter(text.trim_start_matches('\u{feff}').as_bytes());
    match roots.collect::<Result<Vec<_>, _>>().map_err(|error| bad(&error))? {
        roots if roots.is_empty() => Err(bad(&"it holds no PEM certificate")),
        roots => Ok(roots),
    }
}

impl ServerCertVerifier for LazyVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.get()?.verify_server_cert(leaf, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.get()?.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.get()?.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.crypto.signature_verification_algorithms.supported_schemes()
    }
}
