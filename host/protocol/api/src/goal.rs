//! Goals, as requests and events carry them. `docs/reference/goals.md` explains each field.

use std::{fmt, path::PathBuf, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Autonomy, SessionId, TabId};

/// A goal's number. It counts from 1, and is written `g1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct GoalId(pub u64);

/// Replaces full-width letters, digits and marks with the ASCII that they stand for.
pub fn narrow(text: &str) -> String {
    let ascii = |c: char| match c {
        '！'..='～' => char::from((u32::from(c) - 0xfee0) as u8),
        '。' => '.',
        other => other,
    };
    text.chars().map(ascii).collect()
}

impl GoalId {
    /// Parses `g1`, or `g1.2` for one of its items.
    pub fn with_item(text: &str) -> Result<(Self, Option<u64>), String> {
        let text = &*narrow(text);
        let (goal, item) =
            text.split_once('.').map_or((text, None), |(goal, item)| (goal, Some(item)));
        let invalid = |_| format!("`{text}` is not a gate such as g1.2");
        let item = item.map(str::parse::<u64>).transpose().map_err(invalid)?;
        Ok((goal.parse()?, item))
    }
}

impl fmt::Display for GoalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "g{}", self.0)
    }
}

impl FromStr for GoalId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = narrow(text).trim().trim_start_matches(['g', 'G']).parse();
        number.map(Self).map_err(|_| format!("`{text}` is not a goal such as g1"))
    }
}

impl TryFrom<String> for GoalId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<GoalId> for String {
    fn from(id: GoalId) -> Self {
        id.to_string()
    }
}

#[derive(Clone, Debug, PartialEq)]
#[rustfmt::skip]
pub enum GoalAction {
    /// Lists the goals that have not ended, or have ended recently. With `all`, it lists every one.
    /// gRPC: ListGoals(ListGoalsRequest) -> Goals
    List { all: bool },
    /// gRPC: ShowGoal(GoalRequest goal) -> Goal
    Show(GoalId),
    /// Returns the goal's events as JSON lines.
    /// gRPC: ReadGoalLog(GoalRequest goal) -> Text
    Log(GoalId),
    /// gRPC: AddGoal(AddGoalRequest goal) -> Goal
    Add(NewGoal),
    /// gRPC: ExtendGoal(ExtendGoalRequest goal item) -> Goal
    Extend(GoalId, NewItem),
    /// Replaces the checks that are given, for the goal or for one `todo`.
    /// gRPC: EditGoal(EditGoalRequest) -> Goal
    Edit { goal: GoalId, todo: Option<u64>, checks: Option<Checks> },
    /// Answers a gate. If `gate` is left out, exactly one must be open.
    /// gRPC: AnswerGate(AnswerGateRequest) -> Goal
    Answer { goal: GoalId, gate: Option<u64>, words: String },
    /// gRPC: PauseGoal(GoalRequest goal) -> Goal
    Pause(GoalId),
    /// gRPC: ResumeGoal(GoalRequest goal) -> Goal
    Resume(GoalId),
    /// gRPC: CancelGoal(GoalRequest goal) -> Goal
    Cancel(GoalId),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct NewGoal {
    pub objective: String,
    /// The first todos. Each waits for the one before it.
    pub todos: Vec<String>,
    pub checks: Option<Checks>,
    pub protect: Vec<String>,
    pub budget: Option<Budget>,
    pub autonomy: Option<Autonomy>,
    pub allow: Vec<String>,
    pub network: bool,
    pub paused: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checks {
    pub verify: Option<String>,
    pub accept: Vec<String>,
}

impl Checks {
    pub fn is_empty(&self) -> bool {
        self.verify.is_none() && self.accept.is_empty()
    }
}

/// The most that a goal may spend. In a request, zero stands for the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub turns: u64,
    pub tokens: u64,
    pub seconds: u64,
    /// The number of attempts at each todo.
    pub attempts: u64,
    /// The time limit for one run of a verify or a monitor command.
    pub command_seconds: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NewItem {
    pub kind: ItemKind,
    /// The task, the question or the command.
    pub text: String,
    pub after: Vec<u64>,
    pub checks: Option<Checks>,
    /// A monitor's interval in seconds, and whether it waits for new output and not for status 0.
    pub every: u64,
    pub on_change: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ItemKind {
    Todo,
    Gate,
    Monitor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum GoalStatus {
    /// There is work, and no worker is at it.
    Ready,
    Running,
    /// It waits for a time to come, or for an answer.
    Waiting,
    Paused,
    Review,
    /// Its checks have passed.
    Done,
    /// It has no checks, and a person has accepted the work.
    Accepted,
    Cancelled,
}

impl GoalStatus {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Accepted | Self::Cancelled)
    }
}

impl fmt::Display for GoalStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// gRPC: Goal
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GoalInfo {
    pub id: GoalId,
    pub objective: String,
    pub status: GoalStatus,
    /// What happens next, and why.
    pub why: String,
    pub directory: PathBuf,
    /// The session in which it was added, and where its results land.
    pub session: SessionId,
    /// The session that holds the agent's turns.
    pub transcript: SessionId,
    /// The tab that gathers its results. It does not exist until the first result.
    pub tab: TabId,
    pub turns: u64,
    pub tokens: u64,
    pub seconds: u64,
    pub budget: Budget,
    pub checks: Checks,
    pub items: Vec<ItemInfo>,
}

/// gRPC: Item
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ItemInfo {
    pub number: u64,
    pub kind: ItemKind,
    pub text: String,
    /// `blocked`, `open`, `running`, `done` or `skipped`.
    pub state: String,
    pub after: Vec<u64>,
    /// The evidence, the answer, the output, or what was last wrong.
    pub note: String,
    /// The words that a gate takes, besides any others.
    pub options: Vec<String>,
}

impl GoalInfo {
    pub fn open_gates(&self) -> impl Iterator<Item = &ItemInfo> {
        let is_open = |item: &&ItemInfo| item.kind == ItemKind::Gate && item.state == "open";
        self.items.iter().filter(is_open).filter(|_| !self.status.has_ended())
    }

    /// Returns how many todos are closed, and how many there are. An objective alone counts as one.
    pub fn progress(&self) -> (usize, usize) {
        let todos = self.items.iter().filter(|item| item.kind == ItemKind::Todo);
        let closed = todos.clone().filter(|item| matches!(&*item.state, "done" | "skipped"));
        (closed.count(), todos.count().max(1))
    }

    pub fn headline(&self) -> String {
        let ((closed, all), objective) =
            (self.progress(), self.objective.lines().next().unwrap_or_default());
        format!("{} {}, {closed} of {all} todos: {objective:.100}", self.id, self.status)
    }

    pub fn spend(&self) -> String {
        let (Self { turns, tokens, budget, .. }, minutes) = (self, |seconds: u64| seconds / 60);
        let (time, most) = (minutes(self.seconds), minutes(budget.seconds));
        format!(
            "{turns} of {} turns, {tokens} of {} tokens, {time} of {most} minutes",
            budget.turns, budget.tokens
        )
    }

    /// Describes its directory and its checks.
    pub fn terms(&self) -> String {
        let verify = self.checks.verify.iter().map(|it| format!("\nverify: {it}"));
        let checks: String =
            verify.chain(self.checks.accept.iter().map(|it| format!("\naccept: {it}"))).collect();
        format!("in {}{checks}", self.directory.display())
    }

    /// Returns a gate's question and how to answer it. `command` is `/goal` or `cas goal`.
    pub fn question(&self, gate: &ItemInfo, command: &str) -> String {
        format!("{}\n{}", gate.text, self.answer_line(gate, command))
    }

    pub fn answer_line(&self, gate: &ItemInfo, command: &str) -> String {
        let words = if gate.options.is_empty() { "WORDS".into() } else { gate.options.join("|") };
        format!("{command} answer {}.{} {words}", self.id, gate.number)
    }

    pub fn describe(&self, command: &str) -> String {
        let mut lines = vec![self.headline(), self.why.clone(), self.spend(), self.terms()];
        let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        for ItemInfo { number, kind, text, state, note, .. } in &self.items {
            let kind = format!("{kind:?}").to_lowercase();
            lines.push(format!("{number:>3}. [{state}] {kind}: {:.200}", one_line(text)));
            if !note.trim().is_empty() {
                lines.push(format!("     {:.200}", one_line(note)));
            }
        }
        lines.extend(self.open_gates().map(|gate| format!("\n{}", self.question(gate, command))));
        lines.join("\n") + "\n"
    }
}
