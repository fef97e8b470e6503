//! Starts commands in the background, and passes on what a plugin wants of them.

use std::time::Duration;

use cas_api::{Code, Error};
use cas_policy::{Effect, audit::Event};
use cas_ports::{Footprint, JobAction, JobRequest, JobStatus, ToolRequest};
use cas_signing::Right;

use super::DECLARED;
use crate::{
    bindings::cas::project::{
        jobs::{Host, Port, Status},
        shell::Job,
    },
    capabilities::Reply,
    state::{Call, State},
};

const USUAL_WAIT: Duration = Duration::from_secs(60);
const MAX_INPUT_BYTES: usize = 64 << 10;

impl Call {
    async fn start_job(&mut self, job: Job) -> Result<u32, Error> {
        let job = self.shell_job(job, true)?;
        self.tool_request(|answer| ToolRequest::StartJob(job.into(), answer)).await
    }

    async fn act_on_job(&mut self, id: u32, mut action: JobAction) -> Result<Status, Error> {
        let scope = self.project_scope()?;
        Code::Declared.require(scope.footprint == Footprint::Anything, DECLARED)?;
        self.use_right(Right::Shell)?;
        match &mut action {
            JobAction::Wait(_, time) => *time = scope.project.shell.longest_time.min(*time),
            JobAction::Send(input) => {
                let why = format!("a job takes at most {MAX_INPUT_BYTES} bytes at once");
                Code::TooLarge.require(input.len() <= MAX_INPUT_BYTES, why)?;
                // The job may be a shell, so a policy's list of commands holds for its input too.
                self.with_permissions(|current| {
                    current.pass(
                        &Effect::Command(input.trim()),
                        Event::Input { job: id, command: input.trim() },
                    )
                })?;
            }
            JobAction::Read | JobAction::Stop | JobAction::Open => {}
        }
        let request = JobRequest { owner: self.plugin.to_string(), id, action };
        let JobStatus { output, is_running, status, ports } =
            self.tool_request(|answer| ToolRequest::Job(request, answer)).await?;
        let ports = ports.into_iter().map(|(inside, outside)| Port { inside, outside }).collect();
        Ok(Status { output, is_running, exit_status: status, ports })
    }
}

impl State {
    async fn job_status(&mut self, id: u32, action: JobAction) -> Reply<Status> {
        let status = self.call.act_on_job(id, action).await;
        self.call.reply(status)
    }
}

impl Host for State {
    async fn start(&mut self, command: String, network: bool, secrets: bool) -> Reply<u32> {
        let id = self.call.start_job(Job { command, network, secrets, seconds: None }).await;
        self.call.reply(id)
    }

    async fn read(&mut self, id: u32) -> Reply<Status> {
        self.job_status(id, JobAction::Read).await
    }

    async fn wait(&mut self, id: u32, text: Option<String>, seconds: Option<u32>) -> Reply<Status> {
        let time = seconds.map_or(USUAL_WAIT, |it| Duration::from_secs(it.into()));
        self.job_status(id, JobAction::Wait(text, time)).await
    }

    async fn send(&mut self, id: u32, input: String) -> Reply<Status> {
        self.job_status(id, JobAction::Send(input)).await
    }

    async fn stop(&mut self, id: u32) -> Reply<Status> {
        self.job_status(id, JobAction::Stop).await
    }

    async fn open(&mut self, id: u32) -> Reply<Status> {
        self.job_status(id, JobAction::Open).await
    }
}
