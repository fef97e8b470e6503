//! Write cas plugins in Rust.
//!
//! Build a `cdylib` for `wasm32-wasip2`, implement the `Guest` trait of each role that the plugin
//! fills, and call [`export!`] for each. A capability's module may be used only if `plugin.toml`
//! asks for that capability. What a plugin prints goes to its log.

/// Generates the bindings of one imported interface. Each world needs a name of its own.
macro_rules! capability {
    ($world:tt, $wit:tt) => {
        #[allow(unsafe_code, reason = "generated bindings to the component ABI")]
        mod bindings {
            wit_bindgen::generate!({
                path: "../../wit",
                inline: $wit,
                world: $world,
                with: { "cas:types/types@0.1.0": crate::types },
                generate_all,
                additional_derives: [PartialEq],
            });
        }
    };
}

pub mod channel;
pub mod command;
pub mod completer;
pub mod contents;
pub mod conversation;
pub mod exec;
pub mod files;
pub mod fixed_commands;
pub mod form;
pub mod handoff;
pub mod hook;
pub mod http;
pub mod jobs;
pub mod json;
pub mod model;
pub mod notifications;
pub mod paths;
pub mod process;
pub mod project;
pub mod provider;
pub mod screen;
pub mod settings;
pub mod shell;
pub mod state;
pub mod subagent;
pub mod text;
pub mod timers;
pub mod tool;
pub mod ui;
pub mod websocket;
pub mod workspaces;
pub mod zone;

pub use types::{Error, ErrorKind, Extension, Extras};
#[doc(hidden)]
pub use wit_bindgen::rt;

/// Types that every role shares.
pub mod types {
    mod bindings {
        wit_bindgen::generate!({
            path: "../../wit",
            inline: "package cas:sdk; world shared { import cas:types/types@0.1.0; }",
            world: "cas:sdk/shared",
            generate_all,
            generate_unused_types: true,
            additional_derives: [PartialEq],
        });
    }
    pub use bindings::cas::types::types::*;
}

/// The intent role: read a message and propose what to do.
pub mod intent {
    #[doc(hidden)]
    #[allow(unsafe_code, reason = "generated bindings to the component ABI")]
    pub mod bindings {
        wit_bindgen::generate!({
            path: "../../wit",
            world: "cas:intent/intent-plugin",
            additional_derives: [Default, PartialEq],
            runtime_path: "::cas_sdk::rt",
            pub_export_macro: true,
            export_macro_name: "export_intent",
            default_bindings_module: "cas_sdk::intent::bindings",
        });
    }
    #[doc(hidden)]
    pub use bindings::export_intent as export;
    pub use bindings::exports::cas::intent::intent::{
        Guest, Outline, Proposal, RunOptions, Target,
    };

    impl Proposal {
        /// Proposes an action on the selected tab. Set the other fields to say more.
        pub fn new(action: &str) -> Self {
            Self { action: action.into(), ..Self::default() }
        }
    }
}

/// The role of an engine for the user's loose scripts. It fills the command role too.
pub mod script {
    #[doc(hidden)]
    #[allow(unsafe_code, reason = "generated bindings to the component ABI")]
    pub mod bindings {
        wit_bindgen::generate!({
            path: "../../wit",
            world: "cas:command/script-plugin",
            with: { "cas:types/types@0.1.0": crate::types },
            runtime_path: "::cas_sdk::rt",
            pub_export_macro: true,
            export_macro_name: "export_script",
            default_bindings_module: "cas_sdk::script::bindings",
        });
    }
    #[doc(hidden)]
    pub use bindings::export_script as export;
    pub use bindings::exports::cas::command::script::{
        CommandEntry, Declaration, Guest, HookEntry, SettingEntry, ToolEntry,
    };
}

/// The runner role: recognise a language and plan how to run it.
pub mod runner {
    #[doc(hidden)]
    #[allow(unsafe_code, reason = "generated bindings to the component ABI")]
    pub mod bindings {
        wit_bindgen::generate!({
            path: "../../wit",
            world: "cas:runner/runner-plugin",
            with: { "cas:types/types@0.1.0": crate::types },
            runtime_path: "::cas_sdk::rt",
            pub_export_macro: true,
            export_macro_name: "export_runner",
            default_bindings_module: "cas_sdk::runner::bindings",
        });
    }
    #[doc(hidden)]
    pub use bindings::export_runner as export;
    pub use bindings::exports::cas::runner::runner::{Guest, Language, Launch, Source};
}

/// The advisor role: put a note before what goes to the model.
pub mod advisor {
    #[doc(hidden)]
    #[allow(unsafe_code, reason = "generated bindings to the component ABI")]
    pub mod bindings {
        wit_bindgen::generate!({
            path: "../../wit",
            world: "cas:advisor/advisor-plugin",
            with: { "cas:types/types@0.1.0": crate::types },
            runtime_path: "::cas_sdk::rt",
            pub_export_macro: true,
            export_macro_name: "export_advisor",
            default_bindings_module: "cas_sdk::advisor::bindings",
        });
    }
    #[doc(hidden)]
    pub use bindings::export_advisor as export;
    pub use bindings::exports::cas::advisor::advisor::{Guest, Occasion};
}

/// Exports a type that implements a role's `Guest` trait: `export!(provider, MyProvider)`.
///
/// On other targets than WebAssembly it only checks the type, so unit tests build natively.
#[macro_export]
macro_rules! export {
    ($role:ident, $guest:ident) => {
        #[cfg(target_family = "wasm")]
        $crate::$role::export!($guest);

        #[cfg(not(target_family = "wasm"))]
        const _: () = {
            const fn fills_the_role<T: $crate::$role::Guest>() {}
            fills_the_role::<$guest>();
        };
    };
}

// The generated code names its runtime by this path, here and in the plugins that export it.
extern crate self as cas_sdk;

impl Error {
    pub fn new(kind: ErrorKind, code: &str, message: impl Into<String>) -> Self {
        Self { kind, code: code.to_owned(), message: message.into() }
    }

    /// The user has asked for something that cannot be done.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, "invalid", message)
    }

    /// The user has mistyped the command's arguments. `cas -p` then exits with status 2.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, "usage", message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, "failed", message)
    }
}
