//! The plugins that the binary carries. They take the same path as any other: a signature check
//! against a trusted key, a grant, and the gate.

use std::sync::Arc;

use cas_api::Error;
use cas_runtime::{Plugin, Runtime};
use cas_signing::{Manifest, Trust};

include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

const PUBLISHER: &str = "cas";

pub struct Bundle {
    pub manifest: Manifest,
    pub bytes: &'static [u8],
}

impl Bundle {
    /// Reads the manifests and nothing else of the packages.
    pub fn all() -> Result<Vec<Self>, Error> {
        let read = |&bytes: &&'static [u8]| {
            let manifest = cas_signing::peek_manifest(bytes).map_err(damaged)?;
            Ok(Self { manifest, bytes })
        };
        PACKAGES.iter().map(read).collect()
    }

    /// Trusts the key that this build signed with.
    pub fn trust() -> Result<Trust, Error> {
        Ok(Trust::default().with(PUBLISHER, KEY.parse().map_err(damaged)?))
    }

    /// Installing cas is the consent to what its own plugins ask for.
    pub fn plugin(&self, runtime: &Arc<Runtime>) -> Plugin {
        let granted = self.manifest.capabilities.clone();
        Plugin::new(runtime, self.bytes.into(), self.manifest.clone(), granted)
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::refused("signature", format!("this binary is damaged: {cause}"))
        .hint("Install cas again.")
}
