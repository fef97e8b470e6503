//! Rust types for the plugin API.

#![allow(unsafe_code, reason = "generated bindings to the component ABI")]

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "all-roles",
    imports: { default: trappable },
    exports: { default: async },
});
