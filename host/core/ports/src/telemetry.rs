//! The spans that describe a turn to an organisation's monitoring.

use std::time::{Duration, SystemTime};

use cas_api::{Code, Usage};

use crate::{ModelRequest, Part, StopReason};

#[derive(Clone, Copy, Debug)]
pub struct SpanId {
    pub trace: u128,
    pub span: u64,
}

/// A piece of work that has ended.
pub struct Span {
    pub id: SpanId,
    pub parent: Option<u64>,
    pub session: String,
    pub start: SystemTime,
    pub duration: Duration,
    pub error: Option<Code>,
    pub operation: Operation,
}

/// What a span has done. Each field called `contents` is `None` unless contents are wanted.
pub enum Operation {
    /// The work on a message, a goal's step or a subagent's task.
    Agent { name: String },
    Model {
        provider: String,
        model: String,
        usage: Option<Usage>,
        reason: Option<StopReason>,
        /// The request and the reply.
        contents: Option<(ModelRequest, Vec<Part>)>,
    },
    Tool {
        name: String,
        call: String,
        /// The arguments and the result.
        contents: Option<(String, String)>,
    },
}

pub trait Telemetry: Send + Sync {
    fn wants_contents(&self) -> bool;

    /// Keeps a span until it can be sent. It never waits for the network.
    fn record(&self, span: Span);
}
