//! The cas package format.
//!
//! A package is one WebAssembly component with two more custom sections: its [`Manifest`] and
//! its signatures. This crate builds, signs and verifies packages and needs nothing of the host.

mod keys;
mod manifest;
pub mod origins;
mod package;
mod right_set;
mod rights;
mod statement;
mod trust;

pub use keys::{Algorithm, KeyError, PublicKey, SigningKey};
pub use manifest::{
    Build, ChannelEntry, CommandEntry, MAX_MANIFEST_BYTES, Manifest, ManifestError, Models,
    PluginName, ProviderEntry, ReadOrWrite, Role, RunRights, ScriptEngine, SecretBinding,
    ToolAccess, ToolArguments, ToolEntry, check_command_name, check_publisher, check_variable,
};
pub use package::{
    Digest, Inspection, Interfaces, MAX_PACKAGE_BYTES, PackageError, inspect, pack, peek_manifest,
    sign,
};
pub use right_set::Rights;
pub use rights::{Capabilities, Declared, IMPORTS, Right};
pub use statement::{Change, StatementError, Statements};
pub use trust::{Publisher, Trust, VerifiedPackage, VerifyError};
