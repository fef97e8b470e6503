//! Each role's exports behind the engine's trait for it.

/// Calls one export of a role's interface on a plugin. The arguments are moved into the call.
macro_rules! invoke {
    ($plugin:expr, $scope:expr, $interface:ident.$function:ident($($argument:expr),*)) => {
        $plugin.call($scope, move |store, instance, pre| {
            Box::pin(async move {
                let guest = $interface::GuestIndices::new(pre)?.load(&mut *store, &instance)?;
                guest.$function(store, $($argument),*).await
            })
        })
    };
}

mod intent;
mod provider;
mod runner;

use cas_api::Error;
pub use provider::ProviderPlugin;

use crate::{bindings::cas::types::types, state::State};

impl types::Host for State {}

const HEEDED_CODES: [&str; 4] =
    ["context-overflow", "model-not-found", "unreachable", "unauthorised"];

/// A guest's error can never pass for one of the host's: the work failed, and its code is marked.
fn guest_error(speaker: &str, error: &types::Error) -> Error {
    let mark = if HEEDED_CODES.contains(&&*error.code) { "" } else { "plugin:" };
    Error::failed(&format!("{mark}{}", error.code), format!("{speaker}: {}", error.message))
}
