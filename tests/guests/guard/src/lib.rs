//! The usual shape of a hook, for the benchmark: it reads its event, and has no capability.

use cas_sdk::{
    Error,
    hook::{Event, Guest, Message, Verdict},
};

struct Guard;
cas_sdk::export!(hook, Guard);

impl Guest for Guard {
    fn handle(event: Event) -> Result<Verdict, Error> {
        let Message { text, .. } = event.fields()?;
        Ok(if text.contains("password") { Verdict::deny("not that") } else { Verdict::default() })
    }
}
