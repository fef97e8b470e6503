use cas_sdk::{
    Error,
    hook::{Event, Guest, ToolCall, Verdict},
    settings,
};
use serde::Deserialize;

struct Plugin;

cas_sdk::export!(hook, Plugin);

#[derive(Deserialize)]
struct Settings {
    word: String,
}

impl Guest for Plugin {
    fn handle(event: Event) -> Result<Verdict, Error> {
        let Settings { word } = settings::all()?;
        let call: ToolCall = event.fields()?;
        if call.arguments["command"].as_str().is_some_and(|command| command.contains(&word)) {
            return Ok(Verdict::deny(format!("{word} is not allowed")));
        }
        Ok(Verdict::default())
    }
}
