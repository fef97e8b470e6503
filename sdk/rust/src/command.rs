//! The command role: answer the commands that `plugin.toml` lists.

#[doc(hidden)]
#[allow(unsafe_code, reason = "generated bindings to the component ABI")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "cas:command/command-plugin",
        with: { "cas:types/types@0.1.0": crate::types },
        additional_derives: [PartialEq],
        runtime_path: "::cas_sdk::rt",
        pub_export_macro: true,
        export_macro_name: "export_command",
        default_bindings_module: "cas_sdk::command::bindings",
    });
}
#[doc(hidden)]
pub use bindings::export_command as export;
pub use bindings::exports::cas::command::command::{Block, Guest, Invocation, Table};

/// What [`Guest::run`] returns.
pub type Reply = Result<Vec<Block>, crate::Error>;

/// A reply that is one piece of Markdown.
pub fn say(markdown: impl Into<String>) -> Reply {
    Ok(vec![Block::Markdown(markdown.into())])
}

impl Block {
    pub fn table<const N: usize>(
        columns: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        let columns = columns.map(str::to_owned).into();
        Self::Table(Table { columns, rows: rows.into_iter().map(Vec::from).collect() })
    }
}
