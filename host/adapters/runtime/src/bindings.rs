//! Rust types for the plugin API.

#![allow(unsafe_code, reason = "generated bindings to the component ABI")]

wasmtime::component::bindgen!({
    path: "../../../wit",
    world: "all-roles",
    imports: { "cas:provider/events": trappable, "cas:ui/ui.progress": trappable, default: async },
    exports: { default: async },
});
