//! Says which session, project and tool call the running code works for.
//!
//! The audit log and traces need this wherever an effect happens, so it travels with the task. Code that
//! starts a new task or thread for the same work passes it on with [`inherit`] or [`inherit_blocking`].

use std::{path::PathBuf, sync::Arc};

use tokio::task::futures::TaskLocalFuture;

use crate::SpanId;

tokio::task_local! {
    static CURRENT: Option<Arc<WorkContext>>;
}

pub type InContext<F> = TaskLocalFuture<Option<Arc<WorkContext>>, F>;

#[derive(Clone, Debug, Default)]
pub struct WorkContext {
    pub session: String,
    pub project: PathBuf,
    /// The span that new spans belong to, if the work is traced.
    pub span: Option<SpanId>,
    /// The command line in the arguments of the running tool call.
    pub command: Option<String>,
    /// The path in the arguments of the running tool call.
    pub path: Option<PathBuf>,
}

impl WorkContext {
    pub fn current() -> Option<Arc<Self>> {
        CURRENT.try_with(Clone::clone).ok().flatten()
    }

    pub fn scope<F: Future>(self, work: F) -> InContext<F> {
        CURRENT.scope(Some(self.into()), work)
    }
}

pub fn inherit<F: Future>(work: F) -> InContext<F> {
    CURRENT.scope(WorkContext::current(), work)
}

pub fn inherit_blocking<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let context = WorkContext::current();
    move || CURRENT.sync_scope(context, work)
}
