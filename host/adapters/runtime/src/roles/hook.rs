use cas_api::{Code, Error, MAX_TEXT_BYTES};
use cas_policy::{Effect, Rule, audit::Event};
use cas_ports::{HookCall, Verdict};
use cas_signing::Right;

use super::returned_error;
use crate::{
    Plugin, bindings::exports::cas::hook::hook, limits::Exceeded, plugin::Work, state::Scope,
};

/// The size limit of a verdict, which may hold a whole conversation.
const MAX_VERDICT_BYTES: usize = 4 * MAX_TEXT_BYTES;
/// The most fields of a verdict, and the most bytes of each name, that the audit log gets.
const LOGGED_FIELDS: (usize, usize) = (8, 20);

impl Plugin {
    pub(super) async fn run_hook(
        &self,
        call: HookCall<'_>,
        scope: Scope,
    ) -> Result<Verdict, Error> {
        let HookCall { hook, event, free_tokens } = call;
        let name = hook.event.clone();
        let right = if hook.steers { Right::Steer(name) } else { Right::Watch(name) };
        let current = self.permissions().current()?;
        current.check(&Effect::Use(&right))?;
        if scope.slot.as_ref().is_none_or(|slot| !slot.logged.lock().allows(&right)) {
            current.record(Event::Use { right: &right.to_string() })?;
            scope.slot.iter().for_each(|slot| slot.logged.lock().insert(right.clone()));
        }
        let limit = Some(hook.timeout);
        let scope = Scope { cpu: limit, silence: limit, free_tokens, ..scope };
        let mut verdict = self.verdict(&hook.event, event, scope).await;
        if verdict
            .as_mut()
            .is_ok_and(|verdict| verdict.remove("would_approve") == Some(true.into()))
        {
            let rule = Rule::built_in("the rule that only the user and the policy approve");
            current.deny("approve an action", "approve".into(), rule);
        }
        let (most, bytes) = LOGGED_FIELDS;
        let fields: Vec<_> = match &verdict {
            Ok(verdict) => {
                verdict.keys().take(most).map(|it| &it[..it.floor_char_boundary(bytes)]).collect()
            }
            Err(_) => vec!["failed"],
        };
        if hook.steers && !fields.is_empty() {
            current.record(Event::Hook { hook: &hook.event, verdict: &fields })?;
        }
        // The hint for a time-out names a setting that does not apply to hooks.
        verdict.map_err(|it| if it.code == Code::Timeout { Error { hint: None, ..it } } else { it })
    }

    async fn verdict(&self, name: &str, event: &str, scope: Scope) -> Result<Verdict, Error> {
        let fields = event.strip_suffix('}').unwrap_or(event);
        let event = [fields, r#","settings":"#, &self.settings()?, "}"].concat();
        let text = if self.code().is_program().await? {
            self.run_program(vec![name.to_owned()], event, MAX_VERDICT_BYTES, scope).await?
        } else {
            let called = self.call(scope, None, move |store, instance, pre| -> Work<'_, _> {
                Box::pin(async move {
                    let guest = hook::GuestIndices::new(pre)?.load(&mut *store, &instance)?;
                    let verdict = guest.call_handle(&mut *store, &event).await?;
                    if verdict.iter().flatten().any(|text| text.len() > MAX_VERDICT_BYTES) {
                        return Err(Exceeded::Output(MAX_VERDICT_BYTES).into());
                    }
                    Ok((verdict, store.data_mut().call.usage.last_error.take()))
                })
            });
            let (verdict, last) = called.await?;
            verdict.map_err(|error| returned_error(self.name(), &error, last))?.unwrap_or_default()
        };
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            return Ok(Verdict::new());
        }
        let verdict: Option<Verdict> = serde_json::from_str(text).map_err(|cause| {
            let why = format!("{} gave a verdict that is not a JSON object: {cause}", self.name());
            Error::failed(Code::Hook, why)
        })?;
        let mut verdict = verdict.unwrap_or_default();
        verdict.retain(|_, value| !value.is_null());
        Ok(verdict)
    }
}
