//! The host functions that plugins import, with one module per capability. Each runs the permission
//! check, and then does the work or sends a host request to the engine.

automod::dir!("src/capabilities");

use std::{
    path::Path,
    time::{Duration, Instant},
};

use cas_api::{Code, Error, ErrorKind};
use cas_policy::{Effect, audit::Event};
use cas_ports::{Answer, HostRequest, ProcessRequest, ToolRequest};
use cas_signing::{Right, Rights};
pub use exec::launch;
pub use files::Places;
pub use project::server_launch;
pub(crate) use ui::one_line;

use crate::{bindings::cas::types::types, state::Call};

type Reply<T> = Result<T, types::Error>;

/// Tracks what one plugin call has done with its capabilities.
#[derive(Clone, Default)]
pub struct Usage {
    /// The rights used so far, so that each is logged only once per call.
    used: Rights,
    tokens: u64,
    subagent_tokens: u64,
    written: files::Written,
    progress: Option<ui::Shown>,
    /// The last error returned to the guest. If the guest passes it on, the user gets its hint too.
    pub last_error: Option<Error>,
}

impl Call {
    fn use_right(&mut self, right: Right) -> Result<(), Error> {
        if !(self.scope.is_advice && matches!(right, Right::State(_))) {
            self.in_command()?;
        }
        self.check(&Effect::Use(&right))?;
        self.log_use(right)
    }

    /// Checks `right`, sends a host request, and returns the answer as the guest gets it.
    async fn request_with<T>(
        &mut self,
        right: Right,
        host_request: impl FnOnce(Answer<T>) -> HostRequest,
    ) -> Reply<T> {
        let answer = match self.use_right(right) {
            Ok(()) => self.host_request(host_request).await,
            Err(denial) => Err(denial),
        };
        self.reply(answer)
    }

    fn log_use(&mut self, right: Right) -> Result<(), Error> {
        if !self.usage.used.allows(&right) {
            let name = right.to_string();
            self.with_permissions(|current| current.record(Event::Use { right: &name }))?;
            self.usage.used.insert(right);
        }
        Ok(())
    }

    fn log_read(&self, real: &Path) -> Result<(), Error> {
        // Plugins look for many files that are not there.
        if !real.exists() {
            return Ok(());
        }
        self.with_permissions(|current| current.record(Event::Read { path: real }))
    }

    fn in_command(&self) -> Result<&cas_ports::Sink<HostRequest>, Error> {
        let outside = || {
            Error::usage(Code::NoCommand, "this works only while a command, a tool or a hook runs")
        };
        self.scope.host_requests.as_ref().filter(|_| !self.scope.is_advice).ok_or_else(outside)
    }

    /// Sends a host request to the engine and waits for the answer. The wait counts as the guest's
    /// CPU time, unless it is for the user, the model or a program.
    pub(crate) async fn host_request<T>(
        &self,
        host_request: impl FnOnce(Answer<T>) -> HostRequest,
    ) -> Result<T, Error> {
        let (answer, answered) = tokio::sync::oneshot::channel();
        self.unless_denied(|| Ok(()))?;
        let (host_request, start) = (host_request(answer), Instant::now());
        let waits = matches!(
            host_request,
            HostRequest::Model(..)
                | HostRequest::Exec(..)
                | HostRequest::Question { .. }
                | HostRequest::Form(..)
                | HostRequest::Subagent(..)
                | HostRequest::Process(_, ProcessRequest::Start(..) | ProcessRequest::Read(..))
                | HostRequest::Origin(..)
                | HostRequest::ToolRequest(
                    ToolRequest::Secret(..)
                        | ToolRequest::Change(..)
                        | ToolRequest::Shell(..)
                        | ToolRequest::Fixed(..)
                        | ToolRequest::StartJob(..)
                        | ToolRequest::Job(..)
                )
        );
        let is_for_state = matches!(
            host_request,
            HostRequest::Get(..) | HostRequest::Set { .. } | HostRequest::Keys(_)
        );
        let for_state = self.scope.host_requests.as_ref().filter(|_| is_for_state);
        let _ = for_state.map_or_else(|| self.in_command(), Ok)?.send(host_request);
        let result = answered.await.unwrap_or_else(|_| Err(Error::cancelled()));
        self.heartbeat.beat(Duration::ZERO);
        self.heartbeat.charge(if waits { Duration::ZERO } else { start.elapsed() });
        self.record_denial(result)
    }

    /// Records a denial from the engine, such as of a model or a run, as this call's denial. The
    /// guest then cannot hide it.
    pub(crate) fn record_denial<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        match result {
            Err(denial) if matches!(denial.code, Code::Denied | Code::Audit | Code::Policy) => {
                self.unless_denied(|| Err(denial))
            }
            result => result,
        }
    }

    pub(crate) fn reply<T>(&mut self, result: Result<T, Error>) -> Reply<T> {
        result.map_err(|error| {
            let kind = match error.kind {
                ErrorKind::Refused => types::ErrorKind::Denied,
                ErrorKind::Usage => types::ErrorKind::Invalid,
                ErrorKind::Failed | ErrorKind::Cancelled => types::ErrorKind::Failed,
            };
            let Error { code, message, .. } = self.usage.last_error.insert(error).clone();
            types::Error { kind, code: code.into(), message }
        })
    }
}
