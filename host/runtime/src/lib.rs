//! Loads, limits and calls plugins.
//!
//! Nothing happens until a plugin's first call. Then it is verified, compiled or read from the
//! cache, and checked against its manifest. A plugin gets standard WASI with nothing granted, and
//! HTTP through the gate.

mod bindings;
mod cache;
mod http;
mod imports;
mod limits;
mod plugin;
mod roles;
mod state;

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use cas_api::Progress;
use cas_policy::Audit;
use cas_signing::Trust;
pub use http::{Endpoint, Secret};
pub use limits::Limits;
pub use plugin::Plugin;
pub use roles::ProviderPlugin;
use wasmtime::component::{HasSelf, Linker};

use crate::{limits::Ticker, state::State};

pub struct Options {
    pub trust: Trust,
    pub audit: Arc<Audit>,
    /// The directory for compiled code.
    pub cache: PathBuf,
    pub limits: Limits,
    /// Certificates to trust besides the system's.
    pub ca_file: Option<PathBuf>,
    /// Told when compilation starts and ends.
    pub progress: Box<dyn Fn(Progress) + Send + Sync>,
}

pub struct Runtime {
    options: Options,
    clients: Arc<http::Clients>,
    wasm: OnceLock<Result<Wasm, String>>,
}

/// The parts of wasmtime that all plugins share.
struct Wasm {
    engine: wasmtime::Engine,
    linker: Linker<State>,
    ticker: Ticker,
}

impl Runtime {
    pub fn new(options: Options) -> Arc<Self> {
        let clients = Arc::new(http::Clients::new(options.ca_file.clone()));
        Arc::new(Self { options, clients, wasm: OnceLock::new() })
    }

    fn wasm(&self) -> Result<&Wasm, cas_api::Error> {
        let wasm = self.wasm.get_or_init(|| Wasm::new().map_err(|error| format!("{error:#}")));
        wasm.as_ref().map_err(|cause| {
            cas_api::Error::failed("runtime", format!("cannot start the plugin runtime: {cause}"))
        })
    }
}

impl Wasm {
    fn new() -> wasmtime::Result<Self> {
        let engine = wasmtime::Engine::new(wasmtime::Config::new().epoch_interruption(true))?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        bindings::AllRoles::add_to_linker::<_, HasSelf<State>>(&mut linker, |state| state)?;
        Ok(Self { ticker: Ticker::start(&engine)?, engine, linker })
    }
}
