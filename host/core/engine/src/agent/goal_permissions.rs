//! A turn that works for a goal. It has the rights that the goal has been given, and what it wants
//! beyond those becomes a gate.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use cas_api::{Autonomy, Code, Error};
use cas_goals::{Ask, Goal, Report, check_text};
use cas_ports::{Access, HostRequest, OfferedTool, Prompts, Reach, Sink, Tool, ToolUse, Toolbox};
use cas_session::blocking::blocking;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::agent::request::ApprovalRequest;

/// Of todos, and of gates, in one turn.
const MOST_PER_TURN: usize = 20;
const PROPOSE: &str = "propose_todo";
const ASK: &str = "ask_user";

/// Stores the tokens of a round, and says whether the goal has any left. It blocks.
pub type Meter = Arc<dyn Fn(u64) -> Result<bool, Error> + Send + Sync>;

pub struct GoalPermissions {
    pub allow: Vec<String>,
    pub network: bool,
    pub autonomy: Autonomy,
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
        let (report, has_tokens) = (Mutex::default(), Mutex::new(true));
        Self { allow, network, autonomy, rights, meter, report, has_tokens }
    }

    pub fn take_report(&self) -> Report {
        std::mem::take(&mut *self.report.lock())
    }

    pub fn is_for_the_agent(&self) -> bool {
        self.meter.is_some()
    }

    pub async fn spend(&self, tokens: u64) -> Result<(), Error> {
        let Some(meter) = self.meter.clone() else { return Ok(()) };
        let has_tokens = blocking(move || meter(tokens)).await?;
        *self.has_tokens.lock() = has_tokens;
        Ok(())
    }

    pub fn require_tokens(&self) -> Result<(), Error> {
        let spent =
            || Error { message: "the goal has used up its tokens".into(), ..Error::cancelled() };
        self.has_tokens.lock().then_some(()).ok_or_else(spent)
    }

    /// With the word for the log.
    pub fn permit(
        &self,
        request: &ApprovalRequest,
        prompts: &Prompts,
    ) -> (&'static str, Result<(), Error>) {
        let (key, mut text) =
            (json!(request.subject).to_string(), format!("{}\n{}", request.topic, request.shown));
        if request.subject.is_change() {
            text += "\nA yes holds for later changes there too.";
        }
        let refusal = |why: &str| Err(Error::refused(Code::NotApproved, why));
        match self.rights.get(&key) {
            Some(Ok(())) => ("yes", Ok(())),
            Some(Err(words)) => ("no", refusal(&format!("The user said no: {words}"))),
            None => {
                let added = self.add_gate(text, Ask::Permission(key));
                ("gate", added.and_then(|()| refusal(&prompts.goal_asked)))
            }
        }
    }

    fn add_gate(&self, text: String, ask: Ask) -> Result<(), Error> {
        let gates = &mut self.report.lock().gates;
        let is_known = gates.iter().any(|it| it.1 == ask && (ask != Ask::Question || it.0 == text));
        check_count(gates.len()).map(|()| gates.extend((!is_known).then_some((text, ask))))
    }
}

fn check_count(count: usize) -> Result<(), Error> {
    let why = format!("a turn has at most {MOST_PER_TURN} of those");
    if count < MOST_PER_TURN { Ok(()) } else { Err(Error::usage(Code::Tool, why)) }
}

/// The agent's only ways to a goal. Neither can touch its checks or its budget.
pub struct GoalTools {
    permissions: Arc<GoalPermissions>,
    offered: [OfferedTool; 2],
    asked: String,
}

impl GoalTools {
    pub fn new(permissions: Arc<GoalPermissions>, prompts: &Prompts) -> Self {
        let schema = json!({ "type": "object", "properties": { "text": { "type": "string" } }, "required": ["text"] });
        let offer = |name: &str, description: &str| {
            let (name, description) = (name.into(), description.into());
            let tool = Tool { name, description, schema: schema.to_string() };
            OfferedTool { tool, access: Some(Access::Nothing), arguments: Default::default() }
        };
        let offered = [offer(PROPOSE, &prompts.goal_propose), offer(ASK, &prompts.goal_ask)];
        Self { permissions, offered, asked: prompts.goal_asked.clone() }
    }
}

#[async_trait]
impl Toolbox for GoalTools {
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
            return self.permissions.add_gate(text, Ask::Question).map(|()| self.asked.clone());
        }
        let todos = &mut self.permissions.report.lock().todos;
        check_count(todos.len())?;
        todos.extend((!todos.contains(&text)).then_some(text));
        Ok("added".into())
    }
}
