//! Runs the steering hooks of one event in order. Each sees what those before it have rewritten, and
//! the first denial ends the event. No verdict can approve anything.

use std::sync::Arc;

use cas_api::{CleanText, Code, Error, ErrorKind};
use cas_ports::{BYTES_PER_TOKEN, Hook, Verdict, history::HookChange};
use cas_text::{credentials::mask, excerpt};
use serde_json::Value;

use crate::{
    hooks::{
        event::{About, Event},
        subscribers::{call, causes, is_a_cause, subscribers, with_common_fields},
        watch::send,
    },
    turn::Turn,
};

/// The most bytes of one hook's context that go to the model.
const CONTEXT_BYTES: usize = 64 << 10;
const REASON_BYTES: usize = 2000;
const EXCERPT_BYTES: usize = 400;

/// What the steering hooks have made of an event.
#[derive(Default)]
pub struct Steered {
    /// The event's fields, as rewritten.
    fields: Verdict,
    pub context: Vec<String>,
    pub instructions: Vec<String>,
    /// The plugins that want the user asked, each with its reason.
    pub asks: Vec<(String, String)>,
    pub denial: Option<Error>,
    pub changes: Vec<HookChange>,
    /// The last failure of a hook that was skipped.
    pub failure: Option<Error>,
}

/// Checks the event's fields after a rewrite, and may normalise them. An error fails the hook.
pub type Check<'c> = &'c (dyn Fn(&mut Verdict) -> Result<(), String> + Sync);

pub const ANY: Check = &|_| Ok(());

impl Steered {
    pub fn cancelled() -> Self {
        Self { denial: Some(Error::cancelled()), ..Self::default() }
    }

    /// Returns the last plugin to have set this field.
    pub fn author(&self, field: &str) -> Option<&str> {
        self.changes.iter().rfind(|change| change.field == field).map(|change| &*change.plugin)
    }

    /// Returns the plugin whose hook has denied the event, or has failed so that it is denied.
    pub fn denier(&self) -> Option<&str> {
        self.author("deny").or(self.author("failed"))
    }

    /// Returns a field's value, if a hook has set it.
    pub fn rewritten(&self, field: &str) -> Option<&Value> {
        self.author(field).and(self.fields.get(field))
    }

    pub fn rewritten_text(&self, field: &str) -> Option<String> {
        Some(self.rewritten(field)?.as_str()?.to_owned())
    }

    /// Adds one hook's verdict, or fails and changes nothing. Returns whether it rewrote a field.
    fn apply(
        &mut self,
        hook: &Hook,
        event: Event,
        mut verdict: Verdict,
        check: Check,
    ) -> Result<bool, String> {
        event.check(&verdict)?;
        verdict.retain(|field, value| self.fields.get(field) != Some(value));
        let is_rewrite =
            |field: &str| !matches!(field, "deny" | "ask" | "context" | "instructions");
        let rewrites = verdict.keys().any(|field| is_rewrite(field));
        if rewrites && !verdict.contains_key("deny") {
            let mut fields = self.fields.clone();
            fields.extend(
                verdict.iter().filter(|it| is_rewrite(it.0)).map(|(a, b)| (a.clone(), b.clone())),
            );
            check(&mut fields)?;
            self.fields = fields;
        }
        let plugin = &hook.plugin;
        let for_model = |text: &str| mask(&excerpt(text, CONTEXT_BYTES, "…")).into_owned();
        for (field, value) in verdict {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let reason = || one_line(&excerpt(&text, REASON_BYTES, "…"));
            match field.as_str() {
                "deny" => {
                    let denial = format!("{plugin} has denied this: {}", reason());
                    self.denial = Some(Error::refused(Code::Hook, denial));
                }
                "ask" if self.asks.iter().any(|(asker, _)| asker == plugin) => continue,
                "ask" => self.asks.push((plugin.clone(), reason())),
                "context" if text.trim().is_empty() => continue,
                "context" => self.context.push(for_model(&text)),
                "instructions" => {
                    let all = value.as_array().into_iter().flatten().filter_map(Value::as_str);
                    self.instructions.extend(all.map(for_model));
                }
                _ => {}
            }
            self.note(hook, field, &text);
        }
        // Whoever writes the summary follows what the others have asked of it.
        if event == Event::Compact && !self.context.is_empty() {
            self.fields.insert("context".into(), self.context.join("\n\n").into());
        }
        Ok(rewrites)
    }

    fn note(&mut self, hook: &Hook, field: String, text: &str) {
        let excerpt = mask(&excerpt(text, EXCERPT_BYTES, "…")).into_owned();
        self.changes.push(HookChange {
            plugin: hook.plugin.clone(),
            event: hook.event.clone(),
            field,
            excerpt,
        });
    }

    /// Denies the event because a hook has failed, or skips that hook if it cannot be denied.
    fn fail(&mut self, turn: &Turn, hook: &Hook, event: Event, error: Error) {
        let failed = format!("hook of {} on {} failed", hook.plugin, hook.event);
        if error.kind == ErrorKind::Cancelled {
            self.denial = Some(error);
            return;
        }
        self.note(hook, "failed".into(), &error.message);
        // A required hook on results may be there to keep something from the model.
        if event.can_be_denied() || (hook.is_required && event == Event::ToolResult) {
            let why = format!("this is denied, because the {failed}: {}", error.message);
            self.denial = Some(Error { hint: error.hint, ..Error::refused(Code::Hook, why) });
        } else if event == Event::Compact {
            self.failure = Some(error);
        } else if let report = format!("The {failed}, and was skipped: {error}")
            && !turn.record.has_message(&report)
        {
            turn.notice(report);
        }
    }

    /// Calls one hook and adds its verdict. Returns whether it rewrote a field.
    async fn consult(
        &mut self,
        turn: &Turn,
        hook: &Arc<Hook>,
        event: Event,
        check: Check<'_>,
        may_rewrite: bool,
    ) -> bool {
        if is_a_cause(hook) {
            let why = "this call comes of its own work, by way of another plugin";
            self.fail(turn, hook, event, Error::failed(Code::Hook, why));
            return false;
        }
        let json = serde_json::to_string(&self.fields).unwrap_or_default();
        // Enough to read the transcript in small portions, each with the summary so far.
        let allowance = || (json.len() / BYTES_PER_TOKEN * 10 + 200_000) as u64;
        let free_tokens = if event == Event::Compact { allowance() } else { 0 };
        let applied =
            call(turn, hook, (&json, free_tokens), causes()).await.and_then(|mut verdict| {
                verdict.retain(|field, _| may_rewrite || matches!(field.as_str(), "deny" | "ask"));
                let unfit =
                    |why| Error::failed(Code::Hook, format!("its verdict does not fit: {why}"));
                self.apply(hook, event, verdict, check).map_err(unfit)
            });
        applied.unwrap_or_else(|error| {
            self.fail(turn, hook, event, error);
            false
        })
    }
}

/// Makes a reason one clean line, so that none of it can pass for the host's words.
fn one_line(text: &str) -> String {
    Vec::from_iter(CleanText::stripped(text).split_whitespace()).join(" ")
}

/// Runs an event's steering hooks, and then sends its final form to the watchers. `fields` is called
/// only if there is a hook.
pub async fn steer(
    turn: &Turn,
    event: Event,
    about: About<'_>,
    fields: impl FnOnce() -> Value,
    check: Check<'_>,
) -> Steered {
    let mut hooks = subscribers(turn, event, about, true).await;
    if event.settling_field().is_some() {
        // Another hook could end this event before the required ones, so here they come first.
        hooks.sort_by_key(|hook| !hook.is_required);
    }
    // These two are watched at other moments than they are steered.
    let watchers = match event {
        Event::SessionStart | Event::TurnEnd => Vec::new(),
        _ => subscribers(turn, event, about, false).await,
    };
    if hooks.is_empty() && watchers.is_empty() {
        return Steered::default();
    }
    let mut steered =
        Steered { fields: with_common_fields(turn, event, fields()), ..Steered::default() };
    let mut last_rewriter = 0;
    for (at, hook) in hooks.iter().enumerate() {
        if steered.consult(turn, hook, event, check, true).await {
            last_rewriter = at;
        }
        let is_settled = event.settling_field().and_then(|field| steered.author(field)).is_some();
        if is_settled || steered.denial.is_some() {
            break;
        }
    }
    // A guard that came before a rewrite has not seen the call that will run.
    for hook in hooks[..last_rewriter].iter().filter(|_| event == Event::ToolCall) {
        if steered.denial.is_none() {
            steered.consult(turn, hook, event, check, false).await;
        }
    }
    if !watchers.is_empty() {
        steered
            .fields
            .extend(steered.denial.iter().map(|it| ("denied".into(), it.message.clone().into())));
        send(turn, watchers, &steered.fields);
    }
    steered
}
