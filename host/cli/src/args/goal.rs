//! The arguments of `cas goal`.

use std::num::NonZeroU64;

use cas_api::GoalId;
use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum GoalCommand {
    /// Add a goal for this directory. A backend starts on it at once
    Add(Add),
    /// Add a todo, a gate or a monitor to a goal
    Todo(Todo),
    /// Replace a check of a goal, or of one of its todos, such as g1.2
    Edit {
        #[arg(value_parser = GoalId::with_item)]
        id: (GoalId, Option<u64>),
        #[command(flatten)]
        checks: Checks,
    },
    /// Work on a goal here, until it ends or must wait for a person
    Run {
        id: GoalId,
        /// Stay for answers, and through an outage
        #[arg(long)]
        wait: bool,
    },
    /// List those that have not ended, or have in the last two days
    List {
        #[arg(long)]
        all: bool,
    },
    /// Show its items, its spend and its open gates
    #[command(alias = "status")]
    Show {
        id: GoalId,
        /// Print its events instead, as JSON lines
        #[arg(long)]
        log: bool,
    },
    /// Say what happens next, and why
    Why { id: GoalId },
    /// Answer a gate, such as g1.2. A goal's id will do if only one waits
    Answer {
        #[arg(value_parser = GoalId::with_item)]
        gate: (GoalId, Option<u64>),
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Stop its work, the turn that is running too
    Pause { id: GoalId },
    /// Let it go on after a pause
    Resume { id: GoalId },
    /// End it for good. What it has done stays
    Cancel { id: GoalId },
}

#[derive(Args)]
pub struct Checks {
    /// A command that must succeed in the sandbox
    #[arg(long, value_name = "CMD")]
    pub verify: Option<String>,
    /// Words that the agent's reply must have
    #[arg(long, value_name = "WORDS")]
    pub accept: Vec<String>,
}

#[derive(Args)]
pub struct Add {
    pub objective: String,
    /// A step, which comes after the one before it
    #[arg(long, value_name = "TEXT")]
    pub todo: Vec<String>,
    #[command(flatten)]
    pub checks: Checks,
    /// A file or folder that must stay as it is, such as the tests
    #[arg(long, value_name = "PATH")]
    pub protect: Vec<String>,
    /// Default 100
    #[arg(long, value_name = "N", value_parser = amount)]
    pub max_turns: Option<NonZeroU64>,
    /// Such as 500k; default 5M
    #[arg(long, value_name = "N", value_parser = amount)]
    pub max_tokens: Option<NonZeroU64>,
    /// Of work, such as 90m; default 8h
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    pub max_time: Option<NonZeroU64>,
    /// For each todo; default 5
    #[arg(long, value_name = "N")]
    pub max_attempts: Option<NonZeroU64>,
    /// For one run of a verify or a monitor command; default 10m
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    pub verify_timeout: Option<NonZeroU64>,
    /// Under --autonomy confirm, the first words of commands that need no approval
    #[arg(long, value_name = "WORDS")]
    pub allow: Vec<String>,
    /// Its commands may use the network
    #[arg(long)]
    pub network: bool,
    /// So that more can be added before it starts
    #[arg(long)]
    pub paused: bool,
}

#[derive(Args)]
pub struct Todo {
    pub id: GoalId,
    /// The task, the question or the command
    pub text: String,
    /// The numbers of the items that it waits for
    #[arg(long, value_name = "N", value_delimiter = ',')]
    pub after: Vec<u64>,
    #[command(flatten)]
    pub checks: Checks,
    /// It is a gate: a question for a person
    #[arg(long, conflicts_with = "every")]
    pub ask: bool,
    /// It is a monitor: a command that is run this often, such as 15m, until it succeeds
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    pub every: Option<NonZeroU64>,
    /// The monitor waits for its output to change instead
    #[arg(long, requires = "every")]
    pub on_change: bool,
}

fn amount(text: &str) -> Result<NonZeroU64, String> {
    let amount = cas_text::amount(text).and_then(NonZeroU64::new);
    amount.ok_or_else(|| "it is not a number above 0, such as 20, 500k or 5M".into())
}

fn seconds(text: &str) -> Result<NonZeroU64, String> {
    let seconds = cas_text::seconds(text).and_then(NonZeroU64::new);
    seconds.ok_or_else(|| "it is not a time such as 30s, 15m, 8h or 2d".into())
}
