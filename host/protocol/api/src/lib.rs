//! Requests and events: all that a front end may know of the engine.
//!
//! A front end sends [`Request`]s and reads [`Event`]s. Every request ends in exactly one
//! [`Update::Done`] or [`Update::Failed`]. Everything here is plain data, so that the same
//! conversation can cross a socket.

mod agent;
mod change;
mod client;
mod code;
mod commands;
mod error;
mod event;
mod goal;
mod model;
mod question;
mod request;
mod text;

pub use agent::{Activity, Autonomy, Call, CallState, Diff, Mode, Server};
pub use change::{Change, Hunk, Piece};
pub use client::{Client, Requests};
pub use code::Code;
pub use commands::{CommandInfo, FRONT_END_COMMANDS};
pub use error::{Error, ErrorKind};
pub use event::{Event, Outcome, Progress, Stream, Update, Usage, WaitingMessage, Workspace};
pub use goal::{
    Budget, Checks, GoalAction, GoalId, GoalInfo, GoalStatus, ItemInfo, ItemKind, NewGoal, NewItem,
    narrow,
};
pub use model::{
    Author, Draft, DraftId, Ending, Exchange, Hit, Kind, Message, Offer, Place, Role, Route,
    RunReport, SessionId, SessionInfo, Tab, TabId, VersionInfo,
};
pub use question::{Approval, Question, Reply, plain_words};
pub use request::{
    Action, Format, Passage, Prompt, Request, RequestId, Selection, SessionChoice, TabAction,
    Typing,
};
pub use text::{CleanText, Cleaner, is_unsafe};

/// The most text that a tab, a message or an attachment may hold.
pub const MAX_TEXT_BYTES: usize = 16 << 20;
