//! Loads the clients' bearer token and the listener's TLS certificate.

use std::{path::Path, sync::Arc};

use cas_api::{Code, Error};
use cas_policy::Exposure;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio_rustls::TlsAcceptor;

use super::bad;
use crate::random_hex;

const MOST_TOKEN_BYTES: usize = 1000;
const LEAST_NETWORK_TOKEN_BYTES: usize = 16;
const MOST_FILE_BYTES: usize = 1 << 20;

/// Returns the given token, or else one kept in `file` so that an installed app survives restarts.
pub fn token(given: Option<&str>, file: &Path, exposure: Exposure) -> Result<String, Error> {
    let clean = |text: &str| text.trim_start_matches('\u{feff}').trim().to_owned();
    let token = match given {
        Some(given) => clean(given),
        None if file.exists() => {
            let kept = clean(&String::from_utf8_lossy(&read(file)?));
            if kept.is_empty() { generate(file)? } else { kept }
        }
        None => generate(file)?,
    };
    let least = if exposure == Exposure::Network { LEAST_NETWORK_TOKEN_BYTES } else { 1 };
    let is_graphic = token.bytes().all(|it| it.is_ascii_graphic());
    if is_graphic && (least..=MOST_TOKEN_BYTES).contains(&token.len()) {
        return Ok(token);
    }
    let rule = format!("{least} to {MOST_TOKEN_BYTES} ASCII characters with no space");
    Err(bad(format!("the token must be {rule}")))
}

fn generate(file: &Path) -> Result<String, Error> {
    let token = random_hex()?;
    let written = cas_os::files::replace(file, format!("{token}\n").as_bytes(), 0o600);
    written.map(|()| token).map_err(|cause| {
        Error::failed(Code::File, format!("cannot write {}: {cause}", file.display()))
    })
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    cas_os::files::read(path, MOST_FILE_BYTES)
        .map_err(|cause| bad(format!("cannot read {}: {cause}", path.display())))
}

pub fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor, Error> {
    let pem =
        |path| read(path).map(|it| it.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&it).to_vec());
    let lacks = |path: &Path, what| bad(format!("{} has no {what} in PEM", path.display()));
    let chain = CertificateDer::pem_slice_iter(&pem(certificate)?).collect::<Result<Vec<_>, _>>();
    let chain =
        chain.ok().filter(|it| !it.is_empty()).ok_or_else(|| lacks(certificate, "certificate"))?;
    let key = PrivateKeyDer::from_pem_slice(&pem(key)?)
        .map_err(|_| lacks(key, "unencrypted private key"))?;
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let mut config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|cause| bad(format!("the certificate and the key cannot be used: {cause}")))?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}
