//! The arguments of `cas goal`.

use std::num::NonZeroU64;

use cas_api::GoalId;
use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum GoalCommand {
    /// Add a goal for the current directory. A running backend starts it immediately
    #[command(after_help = "\
Example:

    cas goal add \"port the parser\" --verify \"cargo test\" --protect tests")]
    Add(Add),
    /// Add a todo, a gate (a question for you) or a monitor to a goal
    #[command(after_help = "\
Examples:

    cas goal todo g1 \"write the docs\" --after 1
    cas goal todo g1 \"Ship it?\" --ask
    cas goal todo g1 \"test -f build/ok\" --every 15m")]
    Todo(Todo),
    /// Replace the checks of a goal or of one of its todos
    Edit {
        /// A goal, such as g1, or a todo, such as g1.2
        #[arg(value_parser = GoalId::with_item)]
        id: (GoalId, Option<u64>),
        #[command(flatten)]
        checks: Checks,
    },
    /// Work on a goal in the foreground, until it ends or needs an answer
    Run {
        /// The goal's ID, such as g1
        id: GoalId,
        /// Keep waiting for answers and through provider outages, instead of exiting
        #[arg(long)]
        wait: bool,
    },
    /// List the goals that are unfinished or ended in the last two days
    List {
        /// Include older goals
        #[arg(long)]
        all: bool,
    },
    /// Show a goal's items, the budget it has used, and its open gates
    #[command(alias = "status")]
    Show {
        /// The goal's ID, such as g1
        id: GoalId,
        /// Print the goal's events instead, as JSON lines
        #[arg(long)]
        log: bool,
    },
    /// Explain what a goal will do next, and why
    Why {
        /// The goal's ID, such as g1
        id: GoalId,
    },
    /// Answer a gate (a question that a goal is waiting on)
    #[command(after_help = "\
Example:

    cas goal answer g1.2 yes")]
    Answer {
        /// The gate, such as g1.2. The goal's ID is enough if only one gate is waiting
        #[arg(value_parser = GoalId::with_item)]
        gate: (GoalId, Option<u64>),
        /// Your answer
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Pause a goal, and stop its running turn
    Pause {
        /// The goal's ID, such as g1
        id: GoalId,
    },
    /// Resume a paused goal
    Resume {
        /// The goal's ID, such as g1
        id: GoalId,
    },
    /// Cancel a goal permanently. The work done so far is kept
    Cancel {
        /// The goal's ID, such as g1
        id: GoalId,
    },
}

#[derive(Args)]
pub struct Checks {
    /// A command that must succeed for the work to pass. It runs in the sandbox
    #[arg(long, value_name = "CMD")]
    pub verify: Option<String>,
    /// Words that the agent's reply must contain
    #[arg(long, value_name = "WORDS")]
    pub accept: Vec<String>,
}

#[derive(Args)]
pub struct Add {
    /// What the agent should achieve
    pub objective: String,
    /// Add a step. Repeat the option for more steps, which run in order
    #[arg(long, value_name = "TEXT")]
    pub todo: Vec<String>,
    #[command(flatten)]
    pub checks: Checks,
    /// A file or directory that must not change, such as the tests
    #[arg(long, value_name = "PATH")]
    pub protect: Vec<String>,
    /// The budget of turns. The default is 100
    #[arg(long, value_name = "N", value_parser = amount)]
    pub max_turns: Option<NonZeroU64>,
    /// The budget of tokens, such as 500k. The default is 5M
    #[arg(long, value_name = "N", value_parser = amount)]
    pub max_tokens: Option<NonZeroU64>,
    /// The budget of working time, such as 90m. The default is 8h
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    pub max_time: Option<NonZeroU64>,
    /// The number of attempts allowed for each todo. The default is 5
    #[arg(long, value_name = "N")]
    pub max_attempts: Option<NonZeroU64>,
    /// The time limit for one run of a verify or monitor command. The default is 10m
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    pub verify_timeout: Option<NonZeroU64>,
    /// With --autonomy confirm: allow commands that start with these words without asking
    #[arg(long, value_name = "WORDS")]
    pub allow: Vec<String>,
    /// Allow the goal's commands to use the network
    #[arg(long)]
    pub network: bool,
    /// Add the goal paused, so that you can add items before it starts
    #[arg(long)]
    pub paused: bool,
}

#[derive(Args)]
pub struct Todo {
    /// The goal's ID, such as g1
    pub id: GoalId,
    /// The task, the question or the command
    pub text: String,
    /// Wait for the items with these numbers, separated by commas
    #[arg(long, value_name = "N", value_delimiter = ',')]
    pub after: Vec<u64>,
    #[command(flatten)]
    pub checks: Checks,
    /// Add a gate: TEXT is a question for you to answer
    #[arg(long, conflicts_with = "every")]
    pub ask: bool,
    /// Add a monitor: run the command TEXT at this interval, such as 15m, until it succeeds
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    pub every: Option<NonZeroU64>,
    /// With --every: wait until the command's output changes instead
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
