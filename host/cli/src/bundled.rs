//! The plugins embedded in the binary. Like any other plugin, they need a signature from a trusted
//! key, a grant, and the permission check.

use std::sync::Arc;

use cas_api::{Code, Error};
use cas_registry::{BUNDLED_PUBLISHER, Bundle};
use cas_signing::Trust;

include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

/// Returns the bundled plugins, parsing only their manifests.
pub fn bundles() -> Result<Vec<Arc<Bundle>>, Error> {
    let read = |&(digest, bytes): &(&str, &'static [u8])| {
        let manifest = cas_signing::peek_manifest(bytes).map_err(damaged)?.into();
        Ok(Arc::new(Bundle { manifest, digest: digest.parse().map_err(damaged)?, bytes }))
    };
    PACKAGES.iter().map(read).collect()
}

/// Returns a trust store with the key that this build signed the bundled plugins with.
pub fn bundled_trust() -> Result<Trust, Error> {
    Ok(Trust::default().with(BUNDLED_PUBLISHER, KEY.to_owned().try_into().map_err(damaged)?))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::refused(Code::Signature, format!("this binary is damaged: {cause}"))
        .hint("Install cas again.")
}
