//! A turn that works for a goal. It has the rights that the goal has been given, and what it wants
//! beyond those becomes a gate.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use cas_api::{Author, Autonomy, Code, Error, Outcome, Prompt, RequestId, Role};
use cas_goals::{Ask, CheckRun, Goal, Report, check_text};
use cas_ports::{Access, HostRequest, OfferedTool, Reach, Sink, Tool, ToolUse, Toolbox};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{approval::ApprovalRequest, calls::Asked};
use crate::{
    Events, Prompts, Services, blocking,
    router::Task,
    session::Session,
    turn::{ContextWindows, Turn},
};

/// Of todos, and of gates, in one turn.
const MOST_WISHES: usize = 20;
const PROPOSE: &str = "propose_todo";
const ASK: &str = "ask_user";

/// Stores the tokens of a round, and says whether the goal has any left. It blocks.
pub type Meter = Arc<dyn Fn(u64) -> Result<bool, Error> + Send + Sync>;

pub struct GoalPermissions {
    pub allow: Vec<String>,
    pub network: bool,
    autonomy: Autonomy,
    rights: BTreeMap<String, Result<(), String>>,
    /// A command that the user has given has none.
    meter: Option<Meter>,
    report: Mutex<Report>,
    has_tokens: Mutex<bool>,
}

impl GoalPermissions {
    pub fn new(goal: &Goal, meter: Option<Meter>) -> Self {
        let (charter, rights) = (&goal.charter, goal.rights.clone());
        let autonomy = if meter.is_some() { charter.autonomy } else { Autonomy::Run };
        let (allow, network) = (charter.allow.clone(), charter.network);
        Self {
            allow,
            network,
            autonomy,
            rights,
            meter,
            report: Mutex::default(),
            has_tokens: true.into(),
        }
    }

    pub fn take_report(&self) -> Report {
        std::mem::take(&mut *self.report.lock())
    }

    pub(super) fn autonomy(&self) -> Autonomy {
        self.autonomy
    }

    pub(super) fn is_for_the_agent(&self) -> bool {
        self.meter.is_some()
    }

    pub(super) async fn spend(&self, tokens: u64) -> Result<(), Error> {
        let Some(meter) = self.meter.clone() else { return Ok(()) };
        let has_tokens = blocking(move || meter(tokens)).await?;
        *self.has_tokens.lock() = has_tokens;
        Ok(())
    }

    pub(super) fn require_tokens(&self) -> Result<(), Error> {
        let spent =
            || Error { message: "the goal has used up its tokens".into(), ..Error::cancelled() };
        self.has_tokens.lock().then_some(()).ok_or_else(spent)
    }

    /// With the word for the log.
    pub(super) fn permit(
        &self,
        wish: &ApprovalRequest,
        prompts: &Prompts,
    ) -> (&'static str, Result<(), Error>) {
        let (key, mut text) =
            (json!(wish.subject).to_string(), format!("{}\n{}", wish.question, wish.shown));
        if wish.subject.is_change() {
            text += "\nA yes holds for later changes there too.";
        }
        let refusal = |why: &str| Err(Error::refused(Code::NotApproved, why));
        match self.rights.get(&key) {
            Some(Ok(())) => ("yes", Ok(())),
            Some(Err(words)) => ("no", refusal(&format!("The user said no: {words}"))),
            None => (
                "gate",
                self.raise(text, Ask::Permission(key)).and_then(|()| refusal(&prompts.goal_asked)),
            ),
        }
    }

    fn raise(&self, text: String, ask: Ask) -> Result<(), Error> {
        let gates = &mut self.report.lock().gates;
        let is_known = gates.iter().any(|it| it.1 == ask && (ask != Ask::Question || it.0 == text));
        require_room(gates.len()).map(|()| gates.extend((!is_known).then_some((text, ask))))
    }
}

fn require_room(count: usize) -> Result<(), Error> {
    (count < MOST_WISHES).then_some(()).ok_or_else(|| {
        Error::usage(Code::Tool, format!("a turn has at most {MOST_WISHES} of those"))
    })
}

/// The agent's only ways to a goal. Neither can touch its checks or its budget.
pub(super) struct Tools {
    mandate: Arc<GoalPermissions>,
    offered: [OfferedTool; 2],
    asked: String,
}

impl Tools {
    pub fn new(mandate: Arc<GoalPermissions>, prompts: &Prompts) -> Self {
        let schema = json!({ "type": "object", "properties": { "text": { "type": "string" } }, "required": ["text"] });
        let offered = [(PROPOSE, &prompts.goal_propose), (ASK, &prompts.goal_ask)].map(
            |(name, description)| {
                let tool = Tool {
                    name: name.into(),
                    description: description.clone(),
                    schema: schema.to_string(),
                };
                OfferedTool { tool, access: Some(Access::Nothing) }
            },
        );
        Self { mandate, offered, asked: prompts.goal_asked.clone() }
    }
}

#[async_trait]
impl Toolbox for Tools {
    fn name(&self) -> &str {
        "goal"
    }

    fn tools(&self) -> &[OfferedTool] {
        &self.offered
    }

    fn reach(&self) -> Reach {
        Reach::Nowhere
    }

    async fn call(&self, call: ToolUse, _: Sink<HostRequest>) -> Result<String, Error> {
        let arguments: Value = call.arguments.parse().unwrap_or_default();
        let text = check_text(arguments["text"].as_str().unwrap_or_default(), "`text`")?;
        if call.name == ASK {
            return self.mandate.raise(text, Ask::Question).map(|()| self.asked.clone());
        }
        let todos = &mut self.mandate.report.lock().todos;
        require_room(todos.len())?;
        todos.extend((!todos.contains(&text)).then_some(text));
        Ok("added".into())
    }
}

impl Turn {
    pub fn for_goal(
        mandate: Arc<GoalPermissions>,
        parts: Arc<Services>,
        windows: Arc<ContextWindows>,
        session: Session,
        events: Events,
        cancel: CancellationToken,
    ) -> Self {
        let turn = Self::new(
            RequestId::random(),
            Prompt::default(),
            parts,
            windows,
            session,
            events,
            cancel,
        );
        Self { mandate: Some(mandate), ..turn }
    }

    pub async fn pursue(mut self, words: String) -> Result<Outcome, Error> {
        self.record.add(Role::User, words.clone());
        self.recover_commands().await;
        let result = match self.agent(Task { words, about: Vec::new(), is_planned: false }).await {
            Ok(outcome) => Ok(outcome),
            Err(error) => Err(self.fail(error).await),
        };
        self.keep_to_budget().await;
        result
    }

    /// Runs a verify or a monitor command as the agent's would be, and stores nothing.
    pub async fn try_command(mut self, command: String, seconds: u64) -> Result<CheckRun, Error> {
        let (mut context, network) =
            (self.context(Author::User).await?, self.mandate.as_ref().is_some_and(|it| it.network));
        // The limits in the configuration are for what the model asks and sees.
        context.room = usize::MAX;
        Arc::make_mut(&mut Arc::make_mut(&mut context.project).shell).longest_time =
            Duration::from_secs(seconds);
        let arguments = json!({ "command": command, "timeout": seconds.min(u32::MAX.into()), "network": network });
        let asked = Asked {
            id: "check".into(),
            name: self.parts.shell.tool.clone(),
            arguments: arguments.to_string(),
        };
        let result = self.carry_out(&context, &[asked]).await.remove(0);
        self.until_cancelled(async {
            Ok(CheckRun { command, has_passed: !result.is_error, output: result.content })
        })
        .await
    }
}
