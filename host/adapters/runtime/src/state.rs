//! What the host keeps for one instance, and for the call that it is serving.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use cas_api::{Error, MAX_TEXT_BYTES};
use cas_policy::{Cap, Effect, PermissionCheck, Permissions};
use cas_ports::{HostRequest, Inbox, Sink, StreamEvent, ToolUse};
use tokio::sync::Semaphore;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::{
    BoundSecret, Endpoint, Limits, PluginCode,
    capabilities::Usage,
    http::{MAX_REQUEST_PAGES, Socket},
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

/// One call's rights and record. Requests in flight hold a clone.
#[derive(Clone)]
pub struct Call {
    pub code: PluginCode,
    pub permissions: Arc<Permissions>,
    pub secrets: Arc<[BoundSecret]>,
    pub scope: Scope,
    pub limits: Limits,
    pub heartbeat: Heartbeat,
    /// The first denial. It fails the call, whatever the guest makes of it.
    pub denial: Arc<OnceLock<Error>>,
    pub usage: Usage,
    pub request_pages: Arc<Semaphore>,
    pub emitted_bytes: usize,
    /// The origins that the user has agreed to for this call.
    pub approved: Arc<tokio::sync::Mutex<Vec<String>>>,
}

/// What the caller lends to one call.
#[derive(Clone, Default)]
pub struct Scope {
    pub endpoint: Option<Arc<Endpoint>>,
    pub sink: Option<Sink<StreamEvent>>,
    /// A command's way to the engine.
    pub needs: Option<Sink<HostRequest>>,
    /// Whether those are an advisor's, which may be for state alone.
    pub is_advice: bool,
    /// The call that a tool is answering.
    pub tool: Option<Arc<ToolUse>>,
    /// Where a channel that is listening delivers to.
    pub inbox: Option<Arc<dyn Inbox>>,
    /// Where a command's relative paths start.
    pub directory: PathBuf,
    /// Less CPU time than usual.
    pub cpu: Option<Duration>,
    /// The policy's limit on a model's answer.
    pub output: Option<Cap>,
}

impl Call {
    /// Fails if the policy does not let the plugin run.
    pub fn new(
        code: PluginCode,
        permissions: Arc<Permissions>,
        secrets: Arc<[BoundSecret]>,
        scope: Scope,
    ) -> Result<Self, Error> {
        let mut limits = code.runtime().options.limits.within(&permissions.current()?);
        limits.cpu = scope.cpu.map_or(limits.cpu, |less| less.min(limits.cpu));
        let (heartbeat, denial, usage, emitted_bytes, approved) = Default::default();
        let request_pages = Arc::new(Semaphore::new(MAX_REQUEST_PAGES));
        Ok(Self {
            code,
            permissions,
            secrets,
            scope,
            limits,
            heartbeat,
            denial,
            usage,
            request_pages,
            emitted_bytes,
            approved,
        })
    }

    pub fn check(&self, effect: &Effect) -> Result<(), Error> {
        self.with_permissions(|current| current.check(effect))
    }

    /// Asks the permission check, under the policy as it is now. Any failure there is the call's denial.
    pub fn with_permissions<T>(
        &self,
        ask: impl FnOnce(&PermissionCheck) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.unless_denied(|| ask(&self.permissions.current()?))
    }

    /// After one denial nothing more goes through, since the call is going to fail.
    pub fn unless_denied<T>(&self, check: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        match self.denial.get() {
            Some(denial) => Err(denial.clone()),
            None => check().map_err(|denial| self.denial.get_or_init(|| denial).clone()),
        }
    }

    /// Counts what the guest streams to the user.
    pub fn emit(&mut self, bytes: usize) -> Result<(), Exceeded> {
        self.emitted_bytes += bytes;
        (self.emitted_bytes <= MAX_TEXT_BYTES).then_some(()).ok_or(Exceeded::Output(MAX_TEXT_BYTES))
    }
}

pub fn confine<'w>(wasi: &'w mut WasiCtxBuilder, log: &Log) -> &'w mut WasiCtxBuilder {
    wasi.stderr(log.pipe()).allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false)
}

impl State {
    /// No files, environment, arguments, input or sockets, but for what a `program` is given.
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
        Self {
            wasi: wasi.build(),
            http: WasiHttpCtx::new(),
            table,
            log,
            memory,
            call,
            socket: None,
        }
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
