use std::time::Duration;

use cas_api::{Error, Server};
use cas_ports::{Answer, HostRequest, Launch, ProcessRequest};
use cas_signing::Right;

use super::{Reply, server_launch};
use crate::{
    bindings::cas::process::process::Host,
    state::{Call, State},
};

const LONGEST_WAIT: Duration = Duration::from_secs(60);

impl Call {
    /// Returns the launch of a process. It gets what an MCP server gets by default.
    fn process_launch(&mut self, program: &str, args: Vec<String>) -> Result<Launch, Error> {
        self.use_right(Right::Process(program.into()))?;
        let (scope, command) = (self.project_scope()?, [vec![program.to_owned()], args].concat());
        let server = Server { command, ..Server::default() };
        let launch = || server_launch(&self.permissions, self.places(), &scope.project, &server);
        Ok(Launch { language: program.into(), ..self.unless_denied(launch)? })
    }

    async fn process<T>(
        &mut self,
        program: String,
        request: impl FnOnce(Answer<T>) -> ProcessRequest,
    ) -> Reply<T> {
        let right = Right::Process(program.clone());
        self.request_with(right, |answer| HostRequest::Process(program, request(answer))).await
    }
}

impl Host for State {
    async fn start(&mut self, program: String, args: Vec<String>) -> Reply<bool> {
        let launch = self.call.process_launch(&program, args);
        let launch = Box::new(self.call.reply(launch)?);
        self.call.process(program, |answer| ProcessRequest::Start(launch, answer)).await
    }

    async fn write(&mut self, program: String, bytes: Vec<u8>) -> Reply<()> {
        self.call.process(program, |answer| ProcessRequest::Write(bytes, answer)).await
    }

    async fn read(&mut self, program: String, millis: u32) -> Reply<Vec<u8>> {
        let wait = Duration::from_millis(millis.into()).min(LONGEST_WAIT);
        self.call.process(program, |answer| ProcessRequest::Read(wait, answer)).await
    }

    async fn stop(&mut self, program: String) -> Reply<()> {
        self.call.process(program, ProcessRequest::Stop).await
    }
}
