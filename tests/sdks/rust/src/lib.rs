//! Fills every role and uses every capability, for the shared cases.

mod hooks;
mod probes;
mod roles;
mod tools;

use cas_sdk::{Error, ErrorKind};

struct Probe;

cas_sdk::export!(advisor, Probe);
cas_sdk::export!(channel, Probe);
cas_sdk::export!(command, Probe);
cas_sdk::export!(completer, Probe);
cas_sdk::export!(hook, Probe);
cas_sdk::export!(intent, Probe);
cas_sdk::export!(provider, Probe);
cas_sdk::export!(runner, Probe);
cas_sdk::export!(tool, Probe);

/// Returns the kind and the code of the error, as the shared cases spell them.
fn caught<T>(result: Result<T, Error>) -> String {
    let Err(Error { kind, code, .. }) = result else { return "no error".into() };
    let kind = match kind {
        ErrorKind::Invalid => "invalid",
        ErrorKind::Denied => "denied",
        ErrorKind::Unavailable => "unavailable",
        ErrorKind::Failed => "failed",
    };
    format!("{kind}/{code}")
}

fn or_none(value: Option<impl ToString>) -> String {
    value.map_or("none".into(), |it| it.to_string())
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).into_owned()
}
