//! Runs programs built for WASI preview 1.
//!
//! A package wraps such a program in a component with the standard adapter. The adapter keeps its
//! state in pages that it adds to the program's memory, but Go's runtime and older C libraries use
//! all of that memory as their heap. So cas runs the inner module directly, without the adapter.

use wasmparser::{Parser, Payload};
use wasmtime::{InstancePre, Linker, Module};
use wasmtime_wasi::{WasiCtxBuilder, WasiView, p1::WasiP1Ctx};

use crate::{
    limits::{MAX_HANDLES, MemoryBudget, limited_store},
    stdio::Log,
};

const IMPORTS: &str = "wasi_snapshot_preview1";
const START: &str = "_start";

pub struct State {
    wasi: WasiP1Ctx,
    memory: MemoryBudget,
}

/// Returns the component's main module, if that is a whole program which needs only preview 1.
pub fn program_in(component: &[u8]) -> Option<&[u8]> {
    let module = Parser::new(0).parse_all(component).find_map(|payload| match payload {
        Ok(Payload::ModuleSection { unchecked_range, .. }) => Some(component.get(unchecked_range)),
        Ok(Payload::ComponentSection { .. }) | Err(_) => Some(None),
        Ok(_) => None,
    })??;
    let mut starts = false;
    for payload in Parser::new(0).parse_all(module) {
        match payload.ok()? {
            Payload::ImportSection(imports) => {
                let mut imports = imports.into_imports();
                imports.all(|it| it.is_ok_and(|it| it.module == IMPORTS)).then_some(())?;
            }
            Payload::ExportSection(exports) => {
                starts = exports.into_iter().map_while(Result::ok).any(|it| it.name == START);
            }
            _ => {}
        }
    }
    starts.then_some(module)
}

pub fn link(module: &Module) -> wasmtime::Result<InstancePre<State>> {
    let mut linker = Linker::new(module.engine());
    wasmtime_wasi::p1::add_to_linker_async(&mut linker, |state: &mut State| &mut state.wasi)?;
    // In a component, a second import of the same function is named `NAME [v2]`.
    for import in module.imports() {
        if let Some((name, _)) = import.name().split_once(" [") {
            linker.alias(IMPORTS, name, IMPORTS, import.name())?;
        }
    }
    linker.instantiate_pre(module)
}

pub async fn run(
    pre: &InstancePre<State>,
    mut wasi: WasiCtxBuilder,
    log: &Log,
    memory_bytes: usize,
) -> wasmtime::Result<()> {
    let mut wasi = crate::state::confine(&mut wasi, log).build_p1();
    wasi.ctx().table.set_max_capacity(MAX_HANDLES);
    let state = State { wasi, memory: MemoryBudget::new(memory_bytes) };
    let mut store = limited_store(pre.module().engine(), state, |state| &mut state.memory);
    let instance = pre.instantiate_async(&mut store).await?;
    instance.get_typed_func::<(), ()>(&mut store, START)?.call_async(&mut store, ()).await
}
