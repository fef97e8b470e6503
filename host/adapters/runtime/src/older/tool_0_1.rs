//! `cas:tool@0.1.0`, in which a result is only text.

use bindings::exports::cas::tool::tool as old;
use wasmtime::{
    Store,
    component::{Instance, InstancePre},
};

use crate::{
    bindings::{cas::types::types::Error, exports::cas::tool::tool},
    state::State,
};

#[allow(unsafe_code, reason = "generated bindings to the component ABI")]
mod bindings {
    wasmtime::component::bindgen!({
        path: ["../../../wit/deps/types", "../../../wit/older/tool-0.1"],
        inline: "package cas:older; world older { include cas:tool/tool-plugin@0.1.0; }",
        world: "cas:older/older",
        with: { "cas:types/types": crate::bindings::cas::types::types },
        exports: { default: async },
    });
}

pub async fn run(
    store: &mut Store<State>,
    instance: Instance,
    pre: &InstancePre<State>,
    tool::Call { name, arguments, room }: tool::Call,
) -> wasmtime::Result<Result<tool::Output, Error>> {
    let guest = old::GuestIndices::new(pre)?.load(&mut *store, &instance)?;
    let call = old::Call { name, arguments, room, extras: Vec::new() };
    Ok(guest.call_run(store, &call).await?.map(|text| tool::Output {
        text,
        images: Vec::new(),
        data: None,
        summary: None,
    }))
}
