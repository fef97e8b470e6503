//! The tool role: answer the agent's calls.

#[doc(hidden)]
#[allow(unsafe_code, reason = "generated bindings to the component ABI")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "cas:tool/tool-plugin",
        with: { "cas:types/types@0.1.0": crate::types },
        runtime_path: "::cas_sdk::rt",
        pub_export_macro: true,
        export_macro_name: "export_tool",
        default_bindings_module: "cas_sdk::tool::bindings",
    });
}
#[doc(hidden)]
pub use bindings::export_tool as export;
pub use bindings::exports::cas::tool::tool::{Call, Guest, Image, Output};

impl Call {
    /// The arguments as a type of the tool's own. The error tells the model what is wrong.
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T, crate::Error> {
        let not_json = |_| crate::Error::invalid("the arguments must be a JSON object");
        let value: serde_json::Value = serde_json::from_str(&self.arguments).map_err(not_json)?;
        serde_path_to_error::deserialize(value).map_err(|cause| {
            let (name, why) = (cause.path().to_string(), cause.inner().to_string());
            crate::Error::invalid(match why.rsplit_once(", expected ") {
                Some((_, rust_type)) => format!("`{name}` takes {}", in_words(rust_type)),
                None => format!("bad arguments: {why}"),
            })
        })
    }
}

fn in_words(expected: &str) -> &str {
    match expected {
        "usize" | "u8" | "u16" | "u32" | "u64" => "a whole number that is not negative or huge",
        "isize" | "i8" | "i16" | "i32" | "i64" => "a whole number",
        "f32" | "f64" => "a number",
        other if other.starts_with("struct ") => "an object",
        other => other,
    }
}

impl<T: Into<String>> From<T> for Output {
    fn from(text: T) -> Self {
        Self { text: text.into(), images: Vec::new(), data: None, summary: None }
    }
}
