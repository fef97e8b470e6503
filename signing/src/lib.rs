//! The cas package format.
//!
//! A package is one WebAssembly component with more custom sections: its [`Manifest`], any included
//! files, and its signatures. This crate builds, signs and verifies packages and needs nothing of the host.

mod events;
mod included;
mod index;
mod keys;
mod manifest;
pub mod origins;
mod package;
mod policy;
mod right_set;
mod rights;
mod statement;
mod trust;

pub use events::{HOOK_EVENTS, HookEvent};
pub use included::{Files, MOST_FILES, read_included};
pub use index::{IndexError, Listing, PluginIndex};
pub use keys::{Algorithm, KeyError, PublicKey, SigningKey};
pub use manifest::{
    Build, ChannelEntry, Colour, CommandEntry, HookEntry, HookOrder, KeyEntry, Lifetime, LoginFlow,
    LoginTerms, MAX_MANIFEST_BYTES, Manifest, ManifestError, Models, OAuth, PluginName,
    ProviderEntry, ReadOrWrite, Role, RunRights, ScriptEngine, SecretBinding, ServerEntry,
    SettingEntry, SettingKind, ThemeEntry, ToolAccess, ToolArguments, ToolEntry,
    check_command_name, check_hooks, check_publisher, check_settings, check_tools, check_variable,
};
pub use package::{
    Digest, Inspection, Interfaces, MAX_PACKAGE_BYTES, PackageError, empty_component, inspect,
    pack, pack_with, peek_manifest, sign, unpacked_component,
};
pub use policy::{PolicyBundle, PolicyError, PolicyText};
pub use right_set::Rights;
pub use rights::{Capabilities, Declared, IMPORTS, PACKAGE_FOLDER, Right, USER_FOLDERS};
pub use statement::{Change, StatementError, Statements};
pub use trust::{Publisher, Trust, VerifiedPackage, VerifyError};
