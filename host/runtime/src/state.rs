//! What the host keeps for one instance, and for the call that it is serving.

use std::sync::{Arc, OnceLock};

use cas_policy::{Denial, Effect, Gate};
use cas_ports::{Sink, StreamEvent};
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::{
    Endpoint,
    http::Clients,
    limits::{MemoryBudget, Pulse},
};

/// Handles live in the host's memory, outside the guest's budget.
const MAX_HANDLES: usize = 1024;

pub struct State {
    wasi: WasiCtx,
    http: WasiHttpCtx,
    table: ResourceTable,
    pub memory: MemoryBudget,
    pub call: Call,
}

/// One call's rights and record. Requests in flight hold a clone.
#[derive(Clone)]
pub struct Call {
    pub gate: Arc<Gate>,
    pub clients: Arc<Clients>,
    pub scope: Scope,
    pub pulse: Pulse,
    /// The first denial. It fails the call, whatever the guest makes of it.
    pub denial: Arc<OnceLock<Denial>>,
    pub emitted_bytes: usize,
}

/// What the caller lends to one call.
#[derive(Clone, Default)]
pub struct Scope {
    pub endpoint: Option<Arc<Endpoint>>,
    pub sink: Option<Sink<StreamEvent>>,
}

impl Call {
    pub fn allows(&self, effect: &Effect) -> bool {
        let denial = self.gate.check(effect).err();
        denial.map(|denial| self.denial.set(denial)).is_none()
    }
}

impl State {
    /// No files, environment, arguments, stdio or sockets.
    pub fn new(memory_bytes: usize, call: Call) -> Self {
        let mut wasi = WasiCtx::builder();
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let memory = MemoryBudget::new(memory_bytes);
        Self { wasi: wasi.build(), http: WasiHttpCtx::new(), table, memory, call }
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
