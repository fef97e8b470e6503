//! The SDK's own provider code, compiled again over the stand-in's HTTP and `emit`.

#[path = "../../../sdk/rust/src/provider/failure.rs"]
mod failure;
#[path = "../../../sdk/rust/src/provider/reply.rs"]
mod reply;
#[path = "../../../sdk/rust/src/provider/retry.rs"]
mod retry;
#[path = "../../../sdk/rust/src/provider/stream.rs"]
mod stream;
#[path = "../../../sdk/rust/src/provider/think.rs"]
mod think;

use std::{
    cell::RefCell,
    panic::{UnwindSafe, catch_unwind, resume_unwind},
};

pub use failure::{parse, service_error};
pub use real_sdk::provider::*;
pub use reply::Reply;
pub use retry::fetch;
pub use stream::{Decoder, Flow, Framing, generate, read_stream};

std::thread_local! {
    static EMITTED: RefCell<Vec<Event>> = RefCell::default();
}

pub fn emit(events: &[Event]) {
    if let [Event::Retry(retry)] = events {
        // The plugin would sleep next. Unlike a panic, this does not make libFuzzer abort.
        resume_unwind(Box::new(retry.clone()));
    }
    EMITTED.with_borrow_mut(|all| all.extend_from_slice(events));
}

/// What a call returns and emits. If it comes to a retry, it is given up there.
pub fn first_attempt<T>(call: impl FnOnce() -> T + UnwindSafe) -> (Result<T, Retry>, Vec<Event>) {
    EMITTED.set(Vec::new());
    let outcome = catch_unwind(call).map_err(|cause| match cause.downcast::<Retry>() {
        Ok(retry) => *retry,
        Err(panic) => resume_unwind(panic),
    });
    (outcome, EMITTED.take())
}
