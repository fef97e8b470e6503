//! The traits through which the engine reaches plugins, the sandbox and the user's settings.
//!
//! These traits keep wasmtime, HTTP and the operating system out of the engine. Dropping a call's
//! future cancels the call.

mod advisor;
mod catalog;
mod chat;
mod command;
mod disk;
mod intent;
mod provider;
mod run;
mod templates;
mod tool;

pub use advisor::{AdviceRequest, Advisor};
pub use catalog::{Catalog, Change, CommandListing, Order};
pub use chat::{ChatService, Inbox, Incoming};
pub use command::{
    Answer, Block, Command, HostRequest, Invocation, ModelAnswer, ModelQuestion, OpenTab, Printed,
    Recent,
};
pub use disk::Disk;
pub use intent::{Intents, Outline, Proposal, Target};
pub use provider::{
    BYTES_PER_TOKEN, Finish, Image, MOST_BYTES_PER_TOKEN, Message, Model, ModelChoice,
    ModelRequest, Part, Profile, Provider, Reasoning, Speaker, StopReason, StreamEvent, Tool,
    ToolCall, ToolResult,
};
pub use run::{
    Confinement, Exceeded, Finished, Language, Launch, Permit, ProjectRun, Runners, Sandbox, Sight,
    Source, Subpaths, View,
};
pub use templates::{Template, Templates};
pub use tool::{
    Access, AgentPolicy, Connector, FileChange, Footprint, OfferedTool, Project, Reach, Shell,
    ShellJob, Snapshot, ToolRequest, ToolUse, Toolbox,
};

/// The channel to which a call streams its events.
pub type Sink<T> = tokio::sync::mpsc::UnboundedSender<T>;
