//! The main job against a real Ollama. A small model's wording varies and its code may be wrong,
//! so these assert on structure.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::harness::{Cas, tmux::Tmux};

const REQUEST: &str = "create a python script that prints the first ten primes";
/// It ends the program, since the model's part may never end, and would bury this output.
const OWN_LINE: &str = "print('mine', 6 * 7); raise SystemExit";

/// One at a time: the server has one small model and little CPU.
fn real(provider: &str) -> (Cas, MutexGuard<'static, ()>) {
    static SERVER: Mutex<()> = Mutex::new(());
    let url = std::env::var("CAS_TEST_OLLAMA")
        .expect("scripts/test starts the model that this test needs");
    let cas = Cas::using(provider, &url).set("CAS_MODEL", "cas-test").set("CAS_RUN_TIMEOUT", "10");
    (cas, SERVER.lock().unwrap_or_else(PoisonError::into_inner))
}

#[test]
fn the_main_job_in_a_real_terminal() {
    let (cas, _turn) = real("ollama");
    let tmux = Tmux::start(&cas);
    tmux.send(REQUEST).wait("Python Script…").wait("python · version 1").wait("% of 8.2k");
    let written = cas.cat("Python Script");
    assert!(written.contains("print") && !written.contains("```"), "{written}");

    tmux.press("Tab Home e")
        .wait("editing")
        .type_text(OWN_LINE)
        .press("Enter Escape")
        .wait_gone("editing")
        .wait("Saved");
    tmux.press("Tab")
        .send("run it")
        .wait("ran python (")
        .wait("exit 0)")
        .wait("mine 42")
        .wait("Enter send")
        .press("C-c")
        .ended(0);
    drop(tmux);

    Tmux::start(&cas).wait(OWN_LINE).wait("> create a python script").wait("mine 42");
    assert_eq!(cas.cat("Python Script"), format!("{OWN_LINE}\n{written}"));
}

#[test]
fn create_then_run_works_through_every_wire_protocol() {
    for provider in ["ollama", "anthropic", "openai", "openai-compatible"] {
        let (cas, _turn) = real(provider);
        // Two of these APIs sample at random, and then the contracts may rightly reject a reply.
        let created = (0..5)
            .map(|_| cas.run(&["-p", "create a python script that prints hello world", "--json"]));
        let mut created = created.inspect(|ran| {
            let rules = ["reply-complete", "not-refused", "not-empty", "code-only", "one-block"];
            let is_rejected = || rules.iter().any(|rule| ran.events("failed")[0]["code"] == *rule);
            assert!(ran.status == Some(0) || is_rejected(), "{ran:?}")
        });
        let ran = created.find(|ran| ran.status == Some(0)).expect(provider);
        assert!(ran.events("usage")[0]["output"].as_u64() > Some(0), "{provider}");
        let code = cas.cat("Python Script");
        assert!(!code.trim().is_empty() && !code.contains("```"), "{provider}: {code}");
        cas.say("run it").says("ran python (");
    }
}

#[test]
fn a_prompt_past_the_real_window_is_refused_and_a_missing_model_is_named() {
    let (cas, _turn) = real("ollama");
    cas.run(&["doctor"]).ok();
    cas.pipe(&["-p", "summarise"], "1 2 3 4 5 6 7 8 9\n".repeat(1000))
        .exits(1)
        .says("exceeds the context length");
    cas.unset("CAS_MODEL").say("hello").exits(1).says("'qwen3.5:9b' not found").says("cas-test");
}
