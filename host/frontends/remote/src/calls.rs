//! Converts an action to a gRPC call, and the call's reply to an outcome.

use cas_api::{Action, Code, Error, GoalAction, Outcome, TabAction};
use cas_grpc::{
    SEQ, Wire, error_of,
    pb::{self, outcome::Of},
};
use tonic::{Response, Status};

use crate::Connection;

const WAITING: &str = "Waiting for another client's message to end.";

pub struct Reply {
    /// The sequence number of the last event that must be delivered before this reply.
    pub seq: u64,
    pub result: Result<Outcome, Error>,
}

fn reply<T>(response: Result<Response<T>, Status>, outcome: fn(T) -> Option<Of>) -> Reply {
    let metadata = response.as_ref().map_or_else(Status::metadata, Response::metadata);
    let seq = metadata.get(SEQ).and_then(|seq| seq.to_str().ok()?.parse().ok()).unwrap_or(0);
    let outcome = response.map(|it| pb::Outcome { of: outcome(it.into_inner()) });
    Reply { seq, result: outcome.map_err(|status| error_of(&status)).and_then(Wire::from_wire) }
}

fn nothing<T>(_: T) -> Option<Of> {
    Some(Of::Nothing(pb::Nothing {}))
}

pub async fn wait(connection: Connection, context: Option<pb::Context>) -> Reply {
    reply(connection.workbench().wait(pb::SessionRequest { context }).await, |outcome| outcome.of)
}

macro_rules! call {
    ($($method:ident($request:ident: $($field:ident)*) -> $reply:ident in $outcome:ident [$($action:tt)*])*) => {
        /// Sends `action`. A `Send` reply only confirms acceptance, with a notice if it is queued.
        pub async fn call(
            connection: Connection,
            context: Option<pb::Context>,
            action: Action,
        ) -> Reply {
            let mut client = connection.workbench();
            match action {
                $($($action)* => {
                    let request = pb::$request { context, $($field: $field.to_wire()),* };
                    reply(client.$method(request).await, |it| Some(Of::$outcome(it)))
                })*
                Action::Send(prompt) => {
                    let request = pb::PromptRequest { context, prompt: prompt.to_wire() };
                    reply(client.send(request).await, |accepted| match accepted.is_waiting {
                        true => Some(Of::Text(pb::Text { text: WAITING.into() })),
                        false => nothing(()),
                    })
                }
                Action::Cancel => {
                    reply(client.cancel(pb::CancelRequest { context, message: None }).await, nothing)
                }
                Action::Withdraw(message) => {
                    let request = pb::CancelRequest { context, message: Some(message.0) };
                    reply(client.cancel(request).await, nothing)
                }
                Action::Open { .. } | Action::AddServer(..) | Action::AwaitWatchers { .. } => {
                    Reply { seq: 0, result: Err(Error::usage(Code::Request, "a backend does not support this action")) }
                }
            }
        }
    };
}

cas_grpc::actions!(call);
