//! Fakes for the model and the programs of one test case.

use std::{collections::VecDeque, time::Duration};

use async_trait::async_trait;
use cas_api::{Code, Ending, Error, Kind, Stream};
use cas_ports::{
    Confinement, Finish, Finished, Launch, Model, ModelChoice, ModelRequest, Profile, Provider,
    Sandbox, Sink, StopReason, StreamEvent,
};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

const MODEL: &str = "test";

/// A program that the case expects to be run, and its canned result.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    program: String,
    /// If given, the program must be run with exactly these arguments.
    args: Option<Vec<String>>,
    #[serde(default)]
    status: i32,
    #[serde(default)]
    stdout: String,
    #[serde(default)]
    stderr: String,
}

/// A fake provider and sandbox. Each reply and each program is used once, in order.
pub struct Fakes {
    profile: Profile,
    replies: Mutex<VecDeque<String>>,
    programs: Mutex<Vec<Program>>,
}

impl Fakes {
    /// Describes each declared reply and program that the plugin has not used.
    pub fn unused(&self) -> Vec<String> {
        let replies = self.replies.lock();
        let programs = self.programs.lock();
        let replies = replies.iter().map(|reply| format!("the `model` reply {reply:?}"));
        replies.chain(programs.iter().map(|it| format!("`exec` of {}", it.program))).collect()
    }

    pub fn new(replies: Vec<String>, programs: Vec<Program>) -> Self {
        let profile =
            Profile { name: MODEL.into(), setup: String::new(), can_pull: false, context: None };
        Self { profile, replies: Mutex::new(replies.into()), programs: Mutex::new(programs) }
    }
}

fn undeclared(what: impl std::fmt::Display) -> Error {
    Error::failed(Code::Case, format!("the case does not declare {what}"))
}

#[async_trait]
impl Provider for Fakes {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn prepare(&self) -> Result<(), Error> {
        Ok(())
    }

    async fn generate(&self, _: ModelRequest, sink: Sink<StreamEvent>) -> Result<Finish, Error> {
        let hint = "A message that is no command goes to the model.";
        let missing = || undeclared("a `model` reply for this").hint(hint);
        let reply = self.replies.lock().pop_front();
        let _ = sink.send(StreamEvent::Text(reply.ok_or_else(missing)?));
        let reason = StopReason::End;
        Ok(Finish { reason, detail: String::new(), usage: None, parts: Vec::new() })
    }

    async fn models(&self) -> Result<Vec<Model>, Error> {
        Ok(vec![self.describe(MODEL).await?])
    }

    async fn describe(&self, id: &str) -> Result<Model, Error> {
        Ok(Model { id: id.into(), context: None, abilities: Vec::new() })
    }

    async fn health(&self) -> Result<String, Error> {
        Ok(MODEL.into())
    }

    async fn pull(&self, _: &str, _: Sink<StreamEvent>) -> Result<(), Error> {
        Err(undeclared("a download"))
    }
}

impl ModelChoice for Fakes {
    fn model(&self, _: Option<Kind>) -> Option<String> {
        Some(MODEL.into())
    }

    fn choose(&self, _: Option<Kind>, _: &str) -> Result<(), Error> {
        Err(undeclared("another model"))
    }
}

#[async_trait]
impl Sandbox for Fakes {
    async fn confinement(&self) -> Confinement {
        Confinement::Enforced { by: "running nothing".into(), gaps: Vec::new() }
    }

    async fn converse(
        &self,
        launch: Launch,
        _: bool,
        _: tokio::io::DuplexStream,
        _: Sink<(Stream, String)>,
        _: CancellationToken,
    ) -> Result<Finished, Error> {
        Err(undeclared(format!("the process {}", launch.language)))
    }

    async fn run(
        &self,
        launch: Launch,
        _: bool,
        output: Sink<(Stream, String)>,
        _: CancellationToken,
    ) -> Result<Finished, Error> {
        let mut programs = self.programs.lock();
        let fits = |it: &Program| {
            launch.programs.contains(&it.program)
                && it.args.as_ref().is_none_or(|args| *args == launch.args)
        };
        let missing =
            || undeclared(format!("`exec` for {} {:?}", launch.programs.join(" or "), launch.args));
        let at = programs.iter().position(fits).ok_or_else(missing)?;
        let Program { status, stdout, stderr, .. } = programs.remove(at);
        let _ = (output.send((Stream::Stdout, stdout)), output.send((Stream::Stderr, stderr)));
        Ok(Finished::new(Ending::Exit(status), Duration::ZERO))
    }
}
