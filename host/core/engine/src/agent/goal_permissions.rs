//! The permissions of a turn that works for a goal. A request for more than the goal has been
//! granted becomes a gate, which is a question that the user answers later.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use cas_api::{Autonomy, Code, Error};
use cas_goals::{Ask, Goal, Report, check_text};
use cas_ports::{
    Access, HostLink, OfferedTool, Prompts, Reach, Tool, ToolOutput, ToolUse, Toolbox,
};
use cas_session::blocking::blocking;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::agent::request::ApprovalRequest;

/// One turn may add at most this many todos, and this many gates.
const MOST_PER_TURN: usize = 20;
const PROPOSE: &str = "propose_todo";
const ASK: &str = "ask_user";

/// Records the tokens of a round, and returns whether the goal has any left. It blocks.
pub type Meter = Arc<dyn Fn(u64) -> Result<bool, Error> + Send + Sync>;

pub struct GoalPermissions {
    pub allow: Vec<String>,
    pub network: bool,
    pub autonomy: Autonomy,
    rights: BTreeMap<String, Result<(), String>>,
    /// Counts the agent's tokens. It is `None` for a check, which is the user's own command.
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

    /// Returns the audit log's word and the decision for a request. An undecided one adds a gate.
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

/// The agent's only tools for changing its goal. Neither can change the checks or the budget.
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
            OfferedTool {
                tool,
                access: Some(Access::Nothing),
                arguments: Default::default(),
                display: None,
                needs: None,
            }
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

    async fn call(&self, call: ToolUse, _: HostLink) -> Result<ToolOutput, Error> {
        let arguments: Value = call.arguments.parse().unwrap_or_default();
        let text = check_text(arguments["text"].as_str().unwrap_or_default(), "`text`")?;
        if call.name == ASK {
            return self
                .permissions
                .add_gate(text, Ask::Question)
                .map(|()| self.asked.clone().into());
        }
        let todos = &mut self.permissions.report.lock().todos;
        check_count(todos.len())?;
        todos.extend((!todos.contains(&text)).then_some(text));
        Ok(String::from("added").into())
    }
}
