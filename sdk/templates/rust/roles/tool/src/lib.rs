use cas_sdk::{
    Error,
    tool::{Call, Guest, Output},
};
use serde::Deserialize;

struct Plugin;

cas_sdk::export!(tool, Plugin);

/// These match the tool's `parameters` in `plugin.toml`.
#[derive(Deserialize)]
struct Arguments {
    text: String,
}

impl Guest for Plugin {
    fn run(call: Call) -> Result<Output, Error> {
        let Arguments { text } = call.parse()?;
        Ok(format!("{} words", text.split_whitespace().count()).into())
    }
}
