//! The cas package format.
//!
//! A package is one WebAssembly component with two more custom sections: its [`Manifest`] and
//! its signatures. This crate builds, signs and verifies packages and needs nothing of the host.

mod keys;
mod manifest;
mod package;
mod trust;

pub use keys::{KeyError, PublicKey, SigningKey};
pub use manifest::{
    Capabilities, Manifest, ManifestError, Models, PluginName, ProviderEntry, Role, RunRights,
    SecretBinding,
};
pub use package::{Digest, MAX_PACKAGE_BYTES, PackageError, pack, peek_manifest, sign};
pub use trust::{Trust, VerifiedPackage, VerifyError};
