use cas_api::{Completion, Error};
use cas_policy::Effect;
use cas_signing::Right;

use super::guest_error;
use crate::{
    Plugin, bindings::exports::cas::completer::completer, capabilities::one_line, state::Scope,
};

const MOST_COMPLETIONS: usize = 50;
const MAX_CHARS: usize = 300;

impl Plugin {
    pub(super) async fn run_completer(
        &self,
        command: Option<String>,
        typed: String,
        scope: Scope,
    ) -> Result<Vec<Completion>, Error> {
        let right = command.as_deref().map_or(Right::Mentions, Right::command);
        self.permissions().current()?.check(&Effect::Use(&right))?;
        let found = invoke!(self, scope, completer.call_complete(command.as_deref(), &typed));
        let found = found.await?.map_err(|error| guest_error(self.name(), &error))?;
        let completion = |completer::Completion { text, description }| Completion {
            plugin: self.name().to_owned(),
            text: one_line(&text, MAX_CHARS),
            description: one_line(&description, MAX_CHARS),
        };
        Ok(found.into_iter().take(MOST_COMPLETIONS).map(completion).collect())
    }
}
