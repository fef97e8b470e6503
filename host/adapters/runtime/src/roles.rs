//! Implements the engine's trait for each plugin role, by calling the plugin's exports.

/// Calls one export of a role's interface on a plugin. The arguments are moved into the call.
macro_rules! invoke {
    ($plugin:expr, $scope:expr, $interface:ident.$function:ident($($argument:expr),*)) => {
        $plugin.call($scope, None, move |store, instance, pre| {
            Box::pin(async move {
                let guest = $interface::GuestIndices::new(pre)?.load(&mut *store, &instance)?;
                guest.$function(store, $($argument),*).await
            })
        })
    };
}

mod advisor;
mod channel;
mod command;
mod completer;
mod handler;
mod hook;
mod intent;
mod program;
mod provider;
mod runner;
mod script;
mod tool;

use cas_api::{Code, Error, ErrorKind};
pub use channel::ChannelPlugin;
pub use provider::ProviderPlugin;
pub use script::Declaration;
pub(crate) use script::load_script;
pub use tool::ToolPlugin;

use crate::{bindings::cas::types::types, state::State};

impl types::Host for State {}

/// The size limit of a command's reply, which stays in the chat. Longer text belongs in a tab.
const MAX_REPLY_BYTES: usize = 4 << 20;
const MAX_MESSAGE_BYTES: usize = 16 << 10;
/// The error codes that a guest may return without a `plugin:` prefix, since the host acts on them.
const SHARED_CODES: [Code; 6] = [
    Code::ContextOverflow,
    Code::MalformedCall,
    Code::BadReasoning,
    Code::ModelNotFound,
    Code::Unreachable,
    Code::Unauthorised,
];

/// Converts the error that a guest has returned. If that is the host's `last` error passed on, it
/// keeps its kind and its hint.
fn returned_error(speaker: &str, error: &types::Error, last: Option<Error>) -> Error {
    match last {
        Some(own) if error.message.ends_with(&own.message) => {
            Error { message: format!("{speaker}: {}", own.message), ..own }
        }
        _ => guest_error(speaker, error),
    }
}

/// Converts a guest's error to a failure with a prefixed code, so it cannot pass for a host error.
fn guest_error(speaker: &str, error: &types::Error) -> Error {
    let mark = if SHARED_CODES.contains(&error.code.clone().into()) { "" } else { "plugin:" };
    let [code, message] = [&error.code, &error.message]
        .map(|text| &text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)]);
    // A script's errors already start with its file and line.
    let named = message.strip_prefix(speaker).is_some_and(|rest| rest.starts_with(':'));
    let message = if named { message.to_owned() } else { format!("{speaker}: {message}") };
    let kind = if code == "usage" { ErrorKind::Usage } else { ErrorKind::Failed };
    Error::new(kind, format!("{mark}{code}").into(), message)
}
