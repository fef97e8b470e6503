//! The coding agent, through the real binary, the real tools and the real sandbox. The model is
//! scripted, and its server rejects any history that its service would.

mod acp;
mod approvals;
mod attended;
mod checkpoints;
mod compaction;
mod edits;
mod files;
mod git;
mod limits;
pub mod mcp;
mod ordinary_work;
mod protocols;
mod review;
mod safety;
mod services;
mod session;
mod tools;
mod undo;

use crate::harness::has;

/// Each result has its words.
#[track_caller]
fn all_have(results: &[String], words: &[&str]) {
    assert_eq!(results.len(), words.len(), "{results:#?}");
    results.iter().zip(words).for_each(|(result, words)| has(result, words));
}

fn git(cas: &crate::harness::Cas, line: &str) -> String {
    let mut git = cas.command("git");
    git.args(["-c", "user.name=T", "-c", "user.email=t@t.test"]).args(line.split(' '));
    crate::harness::Ran::from(git.spawn().unwrap()).ok().stdout
}
