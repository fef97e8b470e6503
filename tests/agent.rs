//! The coding agent, through the real binary, the real tools and the real sandbox. The model is
//! scripted, and its server rejects any history that its service would.

mod acp;
mod approvals;
mod attended;
mod checkpoints;
mod compaction;
mod control;
mod edits;
mod files;
mod further_tools;
mod git;
mod hosts;
mod jobs;
mod limits;
pub mod mcp;
mod ordinary_work;
mod packages;
mod project_settings;
mod proposals;
mod protocols;
mod remotes;
mod review;
mod safety;
mod scripting;
mod servers;
mod services;
mod session;
mod small_model;
mod tools;
mod undo;
mod whole_day;

use crate::harness::{Cas, has, tmux::Tmux};

/// Each result has its words.
#[track_caller]
fn all_have(results: &[String], words: &[&str]) {
    assert_eq!(results.len(), words.len(), "{results:#?}");
    results.iter().zip(words).for_each(|(result, words)| has(result, words));
}

fn git(cas: &Cas, line: &str) -> String {
    let mut git = cas.command("git");
    git.args(["-c", "user.name=T", "-c", "user.email=t@t.test"]).args(line.split(' '));
    crate::harness::Ran::from(git.spawn().unwrap()).ok().stdout
}

/// Gives the agent a task with `cas -p`, in a terminal at which the test answers.
fn attended<'c>(cas: &'c Cas, autonomy: &str) -> Tmux<'c> {
    let binary = cas.binary();
    let words = [binary.get_program()].into_iter().chain(binary.get_args());
    let start = String::from_iter(words.map(|word| format!("'{}' ", word.display())));
    Tmux::running(cas, &format!("{start}-p go --agent --autonomy {autonomy}"))
}

/// Waits for the question with this number, counted from 1.
fn asked(tmux: &Tmux, number: usize) {
    tmux.until("a further question", |screen| screen.matches("y once").count() == number);
}
