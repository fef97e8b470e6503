//! WASI sockets. They are linked because language runtimes import them, but every use is refused.

use cas_policy::Effect;
use wasmtime::component::Linker;
use wasmtime_wasi::{
    p2::bindings::sockets::{ip_name_lookup, tcp_create_socket, udp_create_socket},
    sockets::{WasiSockets, WasiSocketsCtxView, WasiSocketsView},
};

use crate::state::State;

/// Makes each socket attempt a logged denial, since WASI's own refusal is silent.
pub fn report_attempts(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    fn attempt(state: &mut State) -> WasiSocketsCtxView<'_> {
        let _ = state.call.check(&Effect::Socket);
        state.sockets()
    }
    linker.allow_shadowing(true);
    tcp_create_socket::add_to_linker::<_, WasiSockets>(linker, attempt)?;
    udp_create_socket::add_to_linker::<_, WasiSockets>(linker, attempt)?;
    ip_name_lookup::add_to_linker::<_, WasiSockets>(linker, attempt)?;
    linker.allow_shadowing(false);
    Ok(())
}
