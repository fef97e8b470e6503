//! TLS certificate verification, against the system's roots and the user's CA file.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use rustls::{
    DigitallySignedStruct, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use rustls_platform_verifier::Verifier;

/// The system's certificate verifier, created at the first handshake. Loading the system's
/// certificates takes longer than a whole request to a local model, which needs none.
#[derive(Debug)]
pub(super) struct LazyVerifier {
    ca_file: Option<PathBuf>,
    crypto: Arc<CryptoProvider>,
    inner: OnceLock<Result<Verifier, rustls::Error>>,
}

impl LazyVerifier {
    pub fn new(ca_file: Option<PathBuf>) -> Arc<Self> {
        let crypto = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        Arc::new(Self { ca_file, crypto, inner: OnceLock::new() })
    }

    pub fn configuration(self: &Arc<Self>) -> Result<rustls::ClientConfig, rustls::Error> {
        let mut tls = rustls::ClientConfig::builder_with_provider(self.crypto.clone())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(self.clone())
            .with_no_client_auth();
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(tls)
    }

    fn get(&self) -> Result<&Verifier, rustls::Error> {
        let load = || {
            let roots = extra_roots(self.ca_file.as_deref()).map_err(rustls::Error::General)?;
            Verifier::new_with_extra_roots(roots, self.crypto.clone())
        };
        self.inner.get_or_init(load).as_ref().map_err(Clone::clone)
    }
}

/// Returns the certificates in the user's CA file, if there is one.
pub fn extra_roots(ca_file: Option<&Path>) -> Result<Vec<CertificateDer<'static>>, String> {
    const MAX_CA_BYTES: usize = 4 << 20;
    let Some(path) = ca_file else { return Ok(Vec::new()) };
    let bad = |cause: &dyn std::fmt::Display| format!("the CA file {}: {cause}", path.display());
    let text = cas_os::files::read_text(path, MAX_CA_BYTES).map_err(|error| bad(&error))?;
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
