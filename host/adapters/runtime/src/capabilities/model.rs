use cas_api::{Code, Error};
use cas_policy::{Effect, Limit, Provenance, Subject};
use cas_ports::{BYTES_PER_TOKEN, HostRequest, ModelQuestion};
use cas_signing::Right;

use super::Reply;
use crate::{
    bindings::cas::model::model::{Answer, Host, Question},
    state::{Call, State},
};

/// The fewest tokens that must be left for the answer. With fewer it would only be cut short.
const SHORTEST_ANSWER: u64 = 16;
/// The default answer limit in tokens. Some services reject a limit above their model's own.
const USUAL_ANSWER: u32 = 8192;

fn estimate(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

impl Call {
    /// Checks that the plugin may spend at least `least` tokens, and returns its whole budget.
    pub(super) fn token_budget(
        &mut self,
        right: fn(u64) -> Right,
        least: u64,
    ) -> Result<u64, Error> {
        let least = right(least);
        let budget = self.with_permissions(|current| {
            current.check(&Effect::Use(&least)).map(|()| current.amount(&least))
        })?;
        self.log_use(right(budget)).map(|()| budget)
    }

    /// Returns the tokens that writing a summary may take. The policy's ceiling on a plugin's tokens
    /// holds here too, unless the plugin is part of cas.
    fn free_budget(&mut self, least: u64) -> Result<u64, Error> {
        let is_bundled = matches!(self.permissions.subject(), Subject::Package(it) if it.provenance == Provenance::Bundled);
        let cap = self.with_permissions(|current| Ok(current.cap(Limit::Tokens)))?;
        let cap = cap.filter(|_| !is_bundled).map_or(u64::MAX, |cap| cap.amount);
        let budget = self.scope.free_tokens.min(cap);
        Code::Budget.require(least <= budget, format_args!("it has spent its {budget} tokens"))?;
        self.log_use(Right::Model(budget)).map(|()| budget)
    }

    async fn ask_model(&mut self, question: Question) -> Result<Answer, Error> {
        self.in_command()?;
        let Question { prompt, system, max_tokens, .. } = question;
        let system = system.unwrap_or_default();
        let asking = estimate(system.len() + prompt.len());
        let (least, is_free) =
            (self.usage.tokens + asking + SHORTEST_ANSWER, self.scope.free_tokens > 0);
        let budget = match is_free {
            true => self.free_budget(least)?,
            false => self.token_budget(Right::Model, least)?,
        };
        let left = u32::try_from(budget - self.usage.tokens - asking).unwrap_or(u32::MAX);
        // Work for cas itself gets the model's own limit, which fits however small its window is.
        let max_tokens =
            max_tokens.or((!is_free).then_some(USUAL_ANSWER)).map(|it| it.clamp(1, left));

        let question = ModelQuestion { system, prompt, max_tokens };
        let answer = self.host_request(|answer| HostRequest::Model(question, answer)).await?;
        let tokens = answer.tokens.unwrap_or(asking + estimate(answer.streamed_bytes)).max(1);
        self.usage.tokens += tokens;
        let tokens = u32::try_from(tokens).unwrap_or(u32::MAX);
        Ok(Answer { text: self.record_denial(answer.text)?, tokens, extras: Vec::new() })
    }
}

impl Host for State {
    async fn ask(&mut self, question: Question) -> Reply<Answer> {
        let answer = self.call.ask_model(question).await;
        self.call.reply(answer)
    }
}
