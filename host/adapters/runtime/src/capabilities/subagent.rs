use cas_api::Error;
use cas_ports::{HostRequest, SubagentJob};
use cas_signing::Right;

use super::Reply;
use crate::{
    bindings::cas::subagent::subagent::{Host, Job, Report},
    state::{Call, State},
};

impl Call {
    async fn run_subagent(&mut self, job: Job) -> Result<Report, Error> {
        self.in_command()?;
        let spent = self.usage.subagent_tokens;
        let left = self.token_budget(Right::Subagent, spent + 1)? - spent;
        let job = SubagentJob {
            prompt: job.prompt,
            system: job.system.unwrap_or_default(),
            tools: job.tools,
            max_tokens: job.max_tokens.map_or(left, |wanted| wanted.min(left)),
            caller: self.permissions.clone(),
        };
        let report = self.host_request(|answer| HostRequest::Subagent(job, answer)).await?;
        self.usage.subagent_tokens += report.tokens.max(1);
        Ok(Report { text: self.record_denial(report.text)?, tokens: report.tokens })
    }
}

impl Host for State {
    async fn run(&mut self, job: Job) -> Reply<Report> {
        let report = self.call.run_subagent(job).await;
        self.call.reply(report)
    }
}
