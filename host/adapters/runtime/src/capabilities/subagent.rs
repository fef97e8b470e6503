use cas_api::Error;
use cas_policy::Limit;
use cas_ports::{Handoff, HostRequest, SubagentJob, TaskTerms};
use cas_signing::Right;

use super::{Reply, one_line};
use crate::{
    bindings::cas::subagent::{
        handoff,
        subagent::{Host, Job, Report},
    },
    state::{Call, State},
};

const NAME_CHARS: usize = 64;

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

impl handoff::Host for State {
    async fn hand_over(&mut self, task: handoff::Task) -> Reply<()> {
        let handoff::Task {
            prompt,
            subagent,
            system,
            model,
            tools,
            without,
            max_rounds,
            max_tokens,
        } = task;
        let cap = self.call.with_permissions(|current| Ok(current.cap(Limit::Tokens)));
        let cap = self.call.reply(cap)?.map(|cap| cap.amount);
        let handoff = Box::new(Handoff {
            prompt,
            subagent: subagent.map(|name| one_line(&name, NAME_CHARS)),
            system: system.unwrap_or_default(),
            terms: TaskTerms {
                model,
                tools,
                without,
                max_rounds: max_rounds.map(|it| it as usize),
            },
            max_tokens: max_tokens.into_iter().chain(cap).min().unwrap_or(u64::MAX),
        });
        self.call.request_with(Right::Agent, |answer| HostRequest::HandOver(handoff, answer)).await
    }
}
