//! Marks which session a piece of work belongs to, and times it as a span if a collector wants that.

use std::{
    sync::Arc,
    time::{Instant, SystemTime},
};

use cas_api::{Code, Error};
use cas_ports::{
    Finish, ModelRequest, Operation, Part, Provider, Span, SpanId, Telemetry, work::WorkContext,
};
use cas_session::session::Session;

use crate::turn::Turn;

/// Returns the context of the current task, or a new one if that does not work for `session` yet.
pub fn context(session: &Session) -> WorkContext {
    let current = WorkContext::current().filter(|it| it.session == session.id().0);
    current.map(Arc::unwrap_or_clone).unwrap_or_else(|| WorkContext {
        session: session.id().0.clone(),
        project: session.directory().to_owned(),
        ..WorkContext::default()
    })
}

pub struct OpenSpan {
    /// The context for the work inside the span.
    pub context: WorkContext,
    parent: Option<SpanId>,
    telemetry: Option<Arc<dyn Telemetry>>,
    start: (SystemTime, Instant),
}

impl OpenSpan {
    pub fn start(turn: &Turn) -> Self {
        let (mut context, telemetry) = (context(&turn.session), turn.services.telemetry.clone());
        let parent = context.span;
        let trace = || parent.map_or_else(|| fastrand::u128(1..), |it| it.trace);
        context.span =
            telemetry.as_ref().map(|_| SpanId { trace: trace(), span: fastrand::u64(1..) });
        Self { context, parent, telemetry, start: (SystemTime::now(), Instant::now()) }
    }

    pub fn wants_contents(&self) -> bool {
        self.telemetry.as_ref().is_some_and(|it| it.wants_contents())
    }

    pub fn end(self, error: Option<Code>, operation: impl FnOnce() -> Operation) {
        let Some((telemetry, id)) = self.telemetry.zip(self.context.span) else { return };
        telemetry.record(Span {
            id,
            parent: self.parent.map(|it| it.span),
            session: self.context.session,
            start: self.start.0,
            duration: self.start.1.elapsed(),
            error,
            operation: operation(),
        });
    }

    /// Does `work` as the agent called `name`.
    pub async fn of_agent<T>(
        self,
        name: &str,
        work: std::pin::Pin<Box<impl Future<Output = Result<T, Error>>>>,
    ) -> Result<T, Error> {
        let result = self.context.clone().scope(work).await;
        self.end(result.as_ref().err().map(|it| it.code.clone()), || Operation::Agent {
            name: name.into(),
        });
        result
    }
}

/// The span of one request to a model.
pub struct ModelSpan {
    span: OpenSpan,
    model: String,
    request: Option<ModelRequest>,
}

impl ModelSpan {
    pub fn start(turn: &Turn, request: &ModelRequest) -> Self {
        let span = OpenSpan::start(turn);
        Self {
            model: request.model.clone(),
            request: span.wants_contents().then(|| request.clone()),
            span,
        }
    }

    pub fn context(&self) -> WorkContext {
        self.span.context.clone()
    }

    pub fn end(self, provider: &dyn Provider, text: &str, result: &Result<Finish, Error>) {
        let (Self { span, model, request }, finish) = (self, result.as_ref().ok());
        let calls =
            finish.iter().flat_map(|it| &it.parts).filter(|it| matches!(it, Part::ToolCall(_)));
        let parts = || [Part::Text(text.into())].into_iter().chain(calls.cloned()).collect();
        span.end(result.as_ref().err().map(|it| it.code.clone()), || Operation::Model {
            provider: provider.profile().service.clone(),
            model,
            usage: finish.and_then(|it| it.usage),
            reason: finish.map(|it| it.reason),
            contents: request.map(|request| (request, parts())),
        });
    }
}
