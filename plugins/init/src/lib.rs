//! `/init`, which gives the agent the task of drafting AGENTS.md.

use cas_sdk::{
    command::{Guest, Invocation, Reply},
    handoff::{Task, hand_over},
};

const TASK: &str = "Write AGENTS.md at the top of this project, for a coding agent that is new to it. First \
    read the README, the build files, the CI configuration and a few source files. Then write at most 60 \
    lines: what the project is, the exact commands to build, to run all tests, to run one test and to \
    lint, where the main parts are, and the conventions that a newcomer would get wrong. Write only what \
    you have seen. If AGENTS.md exists, improve it and keep what still holds. Take over what CLAUDE.md or \
    another tool's rules say, since AGENTS.md will be read in their place.";

struct Init;
cas_sdk::export!(command, Init);

impl Guest for Init {
    fn run(invocation: Invocation) -> Reply {
        hand_over(&Task::new(format!("{TASK}\n\n{}", invocation.text).trim_end()))?;
        Ok(Vec::new())
    }
}
