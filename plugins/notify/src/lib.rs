//! Sends a notification when a long turn ends, or when a turn waits for the user.

use cas_sdk::{
    Error,
    hook::{Approval, Event, Guest, TurnEnd, Verdict},
    notifications::notify,
    settings,
};
use serde::Deserialize;

#[derive(Deserialize)]
struct Settings {
    seconds: u64,
}

struct Notify;
cas_sdk::export!(hook, Notify);

impl Guest for Notify {
    fn handle(event: Event) -> Result<Verdict, Error> {
        match event.name.as_str() {
            "approval" => on_approval(event.fields()?)?,
            _ => on_turn_end(event.fields()?)?,
        }
        Ok(Verdict::default())
    }
}

fn on_approval(Approval { text, attended, .. }: Approval) -> Result<(), Error> {
    if attended { notify(&format!("Waiting for you: {text:.150}")) } else { Ok(()) }
}

fn on_turn_end(turn: TurnEnd) -> Result<(), Error> {
    let (settings, seconds): (Settings, u64) = (settings::all()?, turn.millis / 1000);
    match turn.outcome.as_str() {
        _ if seconds < settings.seconds => Ok(()),
        "done" => notify(&format!("Finished after {seconds} s")),
        "failed" => notify(&format!("Failed after {seconds} s")),
        // A user who has cancelled the turn knows that it has ended.
        _ => Ok(()),
    }
}
