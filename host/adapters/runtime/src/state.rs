//! The host's state for one plugin instance, and for the call that it is serving.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use cas_api::{Error, MAX_TEXT_BYTES};
use cas_policy::{Cap, Effect, PermissionCheck, Permissions};
use cas_ports::{Footprint, HostRequest, Inbox, Project, Sink, StreamEvent};
use tokio::sync::Semaphore;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::{
    BoundSecret, Endpoint, Limits, PluginCode,
    capabilities::Usage,
    http::Socket,
    instances::SessionSlot,
    limits::{Exceeded, Heartbeat, MAX_HANDLES, MemoryBudget},
    stdio::Log,
};

pub struct State {
    wasi: WasiCtx,
    http: WasiHttpCtx,
    table: ResourceTable,
    pub log: Log,
    pub memory: MemoryBudget,
    pub call: Call,
    pub socket: Option<Box<Socket>>,
}

/// One call's rights, limits and usage. HTTP requests in flight hold a clone.
#[derive(Clone)]
pub struct Call {
    /// The name that the plugin runs under.
    pub plugin: Arc<str>,
    pub code: PluginCode,
    pub permissions: Arc<Permissions>,
    pub secrets: Arc<[BoundSecret]>,
    /// The plugin's settings, as a JSON object.
    pub settings: Arc<str>,
    pub scope: Scope,
    pub limits: Limits,
    pub heartbeat: Heartbeat,
    /// The first denial. It fails the call, even if the guest handles the error.
    pub denial: Arc<OnceLock<Error>>,
    pub usage: Usage,
    pub request_pages: Arc<Semaphore>,
    pub emitted_bytes: usize,
    /// The origins that the user has approved for this call.
    pub approved: Arc<tokio::sync::Mutex<Vec<String>>>,
}

/// The context that the caller provides for the duration of one call.
#[derive(Clone, Default)]
pub struct Scope {
    pub endpoint: Option<Arc<Endpoint>>,
    pub sink: Option<Sink<StreamEvent>>,
    /// The channel for host requests to the engine.
    pub host_requests: Option<Sink<HostRequest>>,
    /// Whether the call is to an advisor, whose host requests may only access its state.
    pub is_advice: bool,
    pub project: Option<Arc<ProjectScope>>,
    /// Whether the call is to one of the plugin's tools.
    pub is_tool: bool,
    /// Whether another plugin's call is waiting for this one.
    pub is_nested: bool,
    /// What the session keeps of the plugin.
    pub slot: Option<Arc<SessionSlot>>,
    /// The permissions of the plugin whose subagent makes this call.
    pub caller: Option<Arc<Permissions>>,
    /// The model's tokens that the call may spend without a right to them.
    pub free_tokens: u64,
    /// The inbox that a listening channel delivers messages to.
    pub inbox: Option<Arc<dyn Inbox>>,
    /// The folder that a command's relative paths are resolved against.
    pub directory: PathBuf,
    /// A CPU time limit lower than the usual one.
    pub cpu: Option<Duration>,
    /// A limit on silence in place of the usual one.
    pub silence: Option<Duration>,
    /// The policy's limit on a model's output tokens.
    pub output: Option<Cap>,
}

/// The project that a call works in, and the part of it that the call may touch.
pub struct ProjectScope {
    pub project: Arc<Project>,
    pub footprint: Footprint,
}

impl Call {
    pub fn check(&self, effect: &Effect) -> Result<(), Error> {
        self.with_permissions(|current| current.check(effect))
    }

    /// Runs `ask` under the current policy. Any error that it returns becomes the call's denial.
    pub fn with_permissions<T>(
        &self,
        ask: impl FnOnce(&PermissionCheck) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.unless_denied(|| ask(&self.permissions.current()?))
    }

    /// Runs `check` and records its error as the denial. After one denial, it always fails.
    pub fn unless_denied<T>(&self, check: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        match self.denial.get() {
            Some(denial) => Err(denial.clone()),
            None => check().map_err(|denial| self.denial.get_or_init(|| denial).clone()),
        }
    }

    /// Counts bytes that the guest streams to the user, and fails past the output limit.
    pub fn emit(&mut self, bytes: usize) -> Result<(), Exceeded> {
        self.emitted_bytes += bytes;
        (self.emitted_bytes <= MAX_TEXT_BYTES).then_some(()).ok_or(Exceeded::Output(MAX_TEXT_BYTES))
    }
}

pub fn confine<'w>(wasi: &'w mut WasiCtxBuilder, log: &Log) -> &'w mut WasiCtxBuilder {
    wasi.stderr(log.pipe()).allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false)
}

impl State {
    /// Creates a state with no files, environment, arguments or input, except those in `program`.
    pub fn new(program: Option<WasiCtxBuilder>, log: Log, call: Call) -> Self {
        let mut wasi = program.unwrap_or_else(|| {
            let mut wasi = WasiCtx::builder();
            wasi.stdout(log.pipe());
            wasi
        });
        confine(&mut wasi, &log);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let memory = MemoryBudget::new(call.limits.memory_bytes);
        let (wasi, http) = (wasi.build(), WasiHttpCtx::new());
        Self { wasi, http, table, log, memory, call, socket: None }
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.call }
    }
}
