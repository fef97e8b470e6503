//! The conductor. It keeps counts, never a message, and none of it leaves the machine but the note.

mod profile;
mod styles;
mod today;

use cas_sdk::{
    Error,
    advisor::{self, Occasion},
    command::{self, Invocation, Reply, say},
    state,
};
use profile::Profile;

const OFF: &str = "off";

struct Conductor;

cas_sdk::export!(advisor, Conductor);
cas_sdk::export!(command, Conductor);

impl advisor::Guest for Conductor {
    fn advise(occasion: Occasion) -> Result<Option<String>, Error> {
        if state::get(OFF)?.is_some() {
            return Ok(None);
        }
        let mut profile = Profile::load()?;
        let note = profile.note(&occasion);
        profile.learn(&occasion);
        profile.store().map(|()| note)
    }
}

impl command::Guest for Conductor {
    fn run(invocation: Invocation) -> Reply {
        match (&*invocation.command, invocation.text.to_lowercase().trim_end_matches('.')) {
            ("today", _) => today::gather(),
            (_, "" | "show") => Profile::load()?.show(state::get(OFF)?.is_none()),
            (_, "reset") => Profile::default().store().and(say("The profile is empty again.")),
            (_, "off" | "disable") => {
                state::set(OFF, "").and(say("The conductor now learns nothing, and adds no note."))
            }
            (_, "on" | "enable") => state::remove(OFF).and(say("The conductor is on.")),
            _ => Err(Error::invalid("usage: /profile [reset|off|on]")),
        }
    }
}
