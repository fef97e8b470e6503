//! The channel role: carry messages between a chat service and the host.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    time::{Duration, Instant},
};

#[doc(hidden)]
pub use bindings::export_channel as export;
pub use bindings::{
    cas::channel::inbox::{Message, connected, deliver},
    exports::cas::channel::channel::{Account, Guest, Post},
};
use serde_json::Value;

use crate::{Error, ErrorKind, http::Request};

#[doc(hidden)]
#[allow(unsafe_code, reason = "generated bindings to the component ABI")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "cas:channel/channel-plugin",
        with: { "cas:types/types@0.1.0": crate::types },
        runtime_path: "::cas_sdk::rt",
        pub_export_macro: true,
        export_macro_name: "export_channel",
        default_bindings_module: "cas_sdk::channel::bindings",
    });
}

const REQUEST_TIME: Duration = Duration::from_secs(30);
const RENEWAL_MARGIN: Duration = Duration::from_secs(600);

/// The status, and the body if that is JSON. It fails for a service that is busy or down.
pub fn ask(request: Request) -> Result<(u16, Value), Error> {
    let response = request.header("accept", "application/json").within(REQUEST_TIME).send()?;
    match (response.status(), response.text()?) {
        (status @ (408 | 429 | 500..), text) => {
            Err(Error::new(ErrorKind::Unavailable, "busy", format!("HTTP {status}: {text:.300}")))
        }
        (status, text) => Ok((status, text.parse().unwrap_or_default())),
    }
}

/// The service has not accepted the app, or not allowed it this.
pub fn unauthorised(words: impl Into<String>) -> Error {
    Error::new(ErrorKind::Denied, "unauthorised", words)
}

impl Account {
    /// Does `work` with an access token, and once more with a new one if that is `unauthorised`.
    /// `fetch` gives a token and its life in seconds.
    pub fn with_token<T>(
        &self,
        fetch: impl Fn(&Self) -> Result<(String, u64), Error>,
        work: impl Fn(&str) -> Result<T, Error>,
    ) -> Result<T, Error> {
        thread_local!(static TOKENS: RefCell<BTreeMap<String, (String, Instant)>> = RefCell::default());
        let key = format!("{} {}", self.endpoint, self.app_id);
        let known = TOKENS
            .with_borrow(|all| all.get(&key).filter(|(_, end)| Instant::now() < *end).cloned());
        match known.map(|(token, _)| work(&token)) {
            Some(Err(error)) if error.code == "unauthorised" => {}
            Some(result) => return result,
            None => {}
        }
        let (token, seconds) = fetch(self)?;
        let life = Duration::from_secs(seconds.min(u32::MAX.into())).saturating_sub(RENEWAL_MARGIN);
        TOKENS.with_borrow_mut(|all| all.insert(key, (token.clone(), Instant::now() + life)));
        work(&token)
    }
}
