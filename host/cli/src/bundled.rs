//! The plugins that the binary carries. They take the same path as any other: a signature check
//! against a trusted key, a grant, and the gate.

use std::sync::Arc;

use cas_api::{Code, Error};
use cas_registry::{BUNDLED_PUBLISHER, Bundle};
use cas_signing::Trust;

include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

/// Reads the manifests and nothing else of the packages.
pub fn bundles() -> Result<Vec<Arc<Bundle>>, Error> {
    let read = |&(digest, bytes): &(&str, &'static [u8])| {
        let manifest = cas_signing::peek_manifest(bytes).map_err(damaged)?.into();
        Ok(Arc::new(Bundle { manifest, digest: digest.parse().map_err(damaged)?, bytes }))
    };
    PACKAGES.iter().map(read).collect()
}

/// Trusts the key that this build signed with.
pub fn bundled_trust() -> Result<Trust, Error> {
    Ok(Trust::default().with(BUNDLED_PUBLISHER, KEY.to_owned().try_into().map_err(damaged)?))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::refused(Code::Signature, format!("this binary is damaged: {cause}"))
        .hint("Install cas again.")
}
