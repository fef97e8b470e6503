//! Progress and questions. Every command, tool and hook may use them.

capability!("cas:sdk/uses-ui", "package cas:sdk; world uses-ui { import cas:ui/ui@0.1.0; }");

pub use bindings::cas::ui::ui::{choose, confirm, progress};
