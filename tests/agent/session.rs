//! Agent mode, the autonomy and the waiting messages belong to the session.

use serde_json::json;

use super::has;
use crate::harness::{
    Cas, Ran, Reply, Server, eventually,
    model::{Model, Move, bash},
    server::Gate,
    tmux::Tmux,
};

#[test]
fn a_message_that_continues_goes_to_the_agent_with_its_history() {
    let model = Model::playing("groq", vec![json!([bash("echo the first step")])]);
    let cas = model.user();
    cas.agent("run").ok();
    cas.run(&["-p", "continue where you left off", "--continue"]).ok();
    has(&model.results()[0], "the first step");
    has(&model.last().to_string(), "continue where you left off");

    let tmux = Tmux::start(&cas);
    tmux.wait("agent · confirm").send("and the rest");
    eventually("the message", || model.last().to_string().contains("and the rest"));
    has(&model.results()[0], "the first step");

    // A script's message stands alone.
    cas.say("hello there").ok();
    assert!(!model.last().to_string().contains("hello there"));
}

#[test]
fn a_chosen_autonomy_outlasts_the_process_and_every_client_shows_it() {
    let mut cas = Cas::new();
    cas.write("home/.cas/config.toml", "agent.autonomy = 'run'");
    cas.write("project/kept", "precious");
    cas.say("/autonomy confirm").ok();
    cas = Model::playing("groq", vec![json!([bash("rm kept")])]).serving(cas);
    cas.run(&["-p", "tidy up", "--agent"]).exits(3);
    assert_eq!(cas.read("project/kept"), "precious");

    let tmux = Tmux::start(&cas);
    tmux.wait("agent · confirm");
    cas.say("/autonomy suggest").ok();
    tmux.wait("agent · suggest");
}

#[test]
fn a_narrower_autonomy_on_the_command_line_holds_for_what_continues_that_task() {
    let cas = Model::playing("groq", vec![json!("Ready."), json!([bash("rm kept")])]).user();
    cas.write("home/.cas/config.toml", "agent.autonomy = 'run'");
    cas.write("project/kept", "precious");
    cas.agent("confirm").ok();
    cas.run(&["-p", "go on", "--continue"]).exits(3);
    assert_eq!(cas.read("project/kept"), "precious");
}

#[test]
fn a_lower_autonomy_holds_for_the_turn_that_is_at_work() {
    let waits = bash("touch begun; until test -e go; do sleep 0.1; done");
    let cas = Model::playing("groq", vec![json!([waits]), json!([bash("rm kept")])]).user();
    cas.write("project/kept", "precious");
    let agent = cas.spawn(&["-p", "tidy up", "--agent", "--autonomy", "run"]);
    eventually("the first command", || cas.path("project/begun").exists());
    cas.say("/autonomy confirm").ok();
    cas.write("project/go", "");
    Ran::from(agent).exits(3);
    assert_eq!(cas.read("project/kept"), "precious");
}

#[test]
fn stop_runs_nothing_more_and_returns_the_waiting_words() {
    let model = Model::playing("groq", vec![json!([bash("echo asleep; sleep 600")])]);
    let cas = model.user();
    cas.say("/autonomy run").ok();
    let tmux = Tmux::start(&cas);
    tmux.send("/agent begin").until("its output", |screen| screen.matches("asleep").count() == 2);
    tmux.send("and then this").wait("1 queued").press("Escape").wait("│ and then this");
    tmux.wait_gone("queued");
    assert_eq!(model.bodies(true).len(), 1);
}

#[test]
fn a_message_that_waits_behind_a_failure_is_held_and_outlasts_the_process() {
    let gate = Gate::default();
    let server = Server::replying([Reply::body("").hold(&gate).abort()]);
    let cas = Cas::with(&server);
    cas.put("Script", "code", "#!/bin/sh\necho half done");
    let tmux = Tmux::start(&cas);
    tmux.send("change the script");
    eventually("the request", || server.asks().len() == 1);
    tmux.send("run it").wait("1 queued");
    gate.open();
    tmux.wait("not sent").send("/quit").wait("ended with 0");
    drop(tmux);
    Tmux::start(&cas).wait("not sent").press("Up").wait("│ run it");
    assert!(cas.audit("--event run").is_empty());
}

#[test]
fn a_task_that_a_crash_cut_short_is_in_the_agent_s_history() {
    let model = Model::new("groq", |round| match round {
        0 => Move::Raw(Reply::body("").stall()),
        _ => Move::Say(json!("Done.")),
    });
    let cas = model.user();
    let mut agent = cas.spawn(&["-p", "port the parser", "--agent"]);
    eventually("the request", || model.server.asks().len() == 1);
    let _ = (agent.kill(), agent.wait());
    cas.run(&["-p", "go on", "--continue"]).ok();
    has(&model.last().to_string(), "port the parser");
}

#[tokio::test]
async fn what_a_backend_has_acknowledged_is_there_after_it_is_killed() {
    let cas = Model::new("groq", |_| Move::Raw(Reply::body("").stall())).user();
    for round in 0..5 {
        let (backend, mut rpc) = (cas.serve(), cas.rpc().await);
        let words = [format!("atwork{round}"), format!("waiting{round}")];
        for (id, word) in (round * 2 + 1..).zip(&words) {
            rpc.send(id, &format!("/agent {word}")).await.unwrap();
        }
        drop(backend);
        for word in words {
            has(&cas.run(&["search", &word]).ok().stdout, &word);
        }
    }
}
