//! The completer role: suggest what may follow a command's name or an `@`.

#[doc(hidden)]
#[allow(unsafe_code, reason = "generated bindings to the component ABI")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "cas:completer/completer-plugin",
        with: { "cas:types/types@0.1.0": crate::types },
        runtime_path: "::cas_sdk::rt",
        pub_export_macro: true,
        export_macro_name: "export_completer",
        default_bindings_module: "cas_sdk::completer::bindings",
    });
}
#[doc(hidden)]
pub use bindings::export_completer as export;
pub use bindings::exports::cas::completer::completer::{Completion, Guest};
