//! What a backend and its clients have in common: the schema in `cas.proto`, how it maps to
//! `cas_api`, and the local socket.

mod convert;
pub mod local;
mod status;

pub use convert::Wire;
pub use status::{SEQ, error_of, status_of};

/// Generated from `cas.proto` by `cargo run -p cas-schema`.
#[allow(clippy::all, clippy::unwrap_used, reason = "it is generated")]
pub mod pb {
    include!("generated/cas.v1.rs");
}

/// The compiled schema, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!("generated/cas.v1.bin");
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The metadata in which a client may give its version, to be refused if that is not the backend's.
pub const VERSION_KEY: &str = "cas-version";
/// Room for two of the longest texts, as a write has.
pub const MAX_REQUEST_BYTES: usize = 2 * cas_api::MAX_TEXT_BYTES + (1 << 20);
