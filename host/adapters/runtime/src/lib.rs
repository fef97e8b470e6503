//! The WebAssembly runtime, which loads plugins, calls them and enforces their limits.
//!
//! A plugin is loaded at its first call: it is verified, checked against its manifest, and compiled
//! or read from the cache. It gets standard WASI with nothing granted. HTTP and the `cas:*`
//! capabilities go through the permission check.

mod bindings;
mod cache;
mod capabilities;
mod code;
mod http;
mod instances;
pub mod interfaces;
mod limits;
mod older;
mod plugin;
mod preview1;
mod roles;
mod sockets;
mod state;
mod stdio;

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

pub use capabilities::{Places, server_launch};
use cas_api::{Code, Error, Progress};
use cas_policy::PolicyStore;
pub use code::{Location, PluginCode};
pub use http::{
    BoundSecret, Channel, Endpoint, LoginClient, Resolver, Responder, Secret, USER_AGENT,
    connect_failure, extra_roots, root_cause,
};
pub use limits::Limits;
pub use plugin::{Plugin, Script, Terms};
pub use roles::{ChannelPlugin, Declaration, ProviderPlugin, ToolPlugin};
pub use stdio::Listener;
use wasmtime::component::{HasSelf, Linker};

use crate::{limits::Ticker, state::State};

/// Every `cas:*` package that this host links, once for each of its versions.
const PACKAGES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/packages.rs"));
/// The guest's stack size. Wasmtime's default lets an interpreter nest only a few hundred calls.
const STACK_BYTES: usize = 4 << 20;
const HOST_STACK_BYTES: usize = 2 << 20;

pub struct Options {
    pub guard: Arc<PolicyStore>,
    /// The cache directory for compiled code.
    pub cache: PathBuf,
    pub limits: Limits,
    pub places: Places,
    /// A PEM file of certificates to trust besides the system's.
    pub ca_file: Option<PathBuf>,
    /// Replaces the network in a plugin author's tests.
    pub responder: Option<Responder>,
    /// Replaces the system's DNS resolver.
    pub resolver: Option<Resolver>,
    /// Called when compilation starts and when it ends.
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
        let clients = Arc::new(http::Clients::new(&options));
        Arc::new(Self { options, clients, wasm: OnceLock::new() })
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    fn wasm(&self) -> Result<&Wasm, Error> {
        let wasm = self.wasm.get_or_init(|| Wasm::new().map_err(|error| format!("{error:#}")));
        wasm.as_ref().map_err(|cause| {
            Error::failed(Code::Runtime, format!("cannot start the plugin runtime: {cause}"))
        })
    }
}

impl Wasm {
    fn new() -> wasmtime::Result<Self> {
        let mut config = wasmtime::Config::new();
        config.epoch_interruption(true).max_wasm_stack(STACK_BYTES);
        // Only debuggers need these two, and they slow down every load and every exit.
        config.generate_address_map(false).native_unwind_info(cas_os::NEEDS_UNWIND_TABLES);
        let engine =
            wasmtime::Engine::new(config.async_stack_size(STACK_BYTES + HOST_STACK_BYTES))?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        sockets::report_attempts(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        bindings::Linked::add_to_linker::<_, HasSelf<State>>(&mut linker, |state| state)?;
        older::project_0_1::link(&mut linker)?;
        Ok(Self { ticker: Ticker::start(&engine)?, engine, linker })
    }
}
