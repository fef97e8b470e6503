//! Rust types for the plugin API.

#![allow(unsafe_code, reason = "generated bindings to the component ABI")]

/// `build.rs` writes the call of this macro.
macro_rules! bind {
    ($path:tt, $world:tt) => {
        wasmtime::component::bindgen!({
            path: $path,
            inline: $world,
            world: "cas:linked/linked",
            imports: { "cas:provider/events": trappable, "cas:ui/ui.progress": trappable, default: async },
            exports: { default: async },
        });
    };
}

include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
