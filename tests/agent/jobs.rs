//! Commands in the background, `/jobs`, and the user's own `!COMMAND`.

use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use super::{all_have, attended, has};
use crate::harness::{
    Cas, Ran, eventually,
    model::{Model, bash},
    tmux::Tmux,
};

pub fn background(command: &str) -> Value {
    json!(["bash", { "command": command, "background": true }])
}

pub fn job(id: u32, action: &str, input: &str) -> Value {
    json!(["job", { "id": id, "action": action, "input": input }])
}

fn is_running(cas: &Cas, marker: &str) -> bool {
    let search = cas.command("pgrep").args(["-f", marker]).spawn().unwrap();
    Ran::from(search).status == Some(0)
}

/// Returns a command that sleeps, and that no other test has.
fn sleeper() -> String {
    static COUNT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    format!(
        "sleep 600.{}{}",
        std::process::id(),
        COUNT.fetch_add(1, std::sync::atomic::Ordering::Relaxed)
    )
}

#[test]
fn later_commands_reach_a_job_s_port_until_it_is_stopped() {
    let mut cas = Cas::new();
    cas.write("project/page", "served");
    let calls = [
        background("python3 -m http.server 8124"),
        job(1, "wait", ""),
        bash("curl -sS localhost:8124/page"),
        job(1, "wait", "GET /page"),
        job(1, "stop", ""),
        bash("curl -sS localhost:8124/page"),
        job(2, "output", ""),
    ];
    let words = [
        "[job 1 has started]",
        "[job 1 is running, port 8124]",
        "served",
        "GET /page",
        "[job 1 was stopped]",
        "[exit 7]",
        "there is no job 2",
    ];
    all_have(&cas.calls("run", &calls).1, &words);
}

#[test]
fn the_model_types_into_a_job_and_waits_for_its_end_and_undo_takes_back_its_changes() {
    let mut cas = Cas::new();
    let calls = [
        background("echo Name?; read -r name; echo \"Hello $name\" | tee made; exit 4"),
        job(1, "wait", "Name?"),
        job(1, "send", "Ann"),
        job(1, "wait", ""),
    ];
    let (_, results) = cas.calls("run", &calls);
    assert_eq!(results[1], "Name?\n[job 1 is running]");
    assert_eq!(results[2..].concat().matches("Hello Ann").count(), 1, "{results:#?}");
    has(&results[3], "[job 1 has ended, exit 4]");
    assert_eq!(cas.read("project/made"), "Hello Ann\n");
    cas.say("/undo").ok();
    assert!(!cas.path("project/made").exists());
}

#[test]
fn no_job_outlives_cas() {
    let (mut cas, command) = (Cas::new(), sleeper());
    let start = [background(&format!("setsid {command} & echo up; wait")), job(1, "wait", "up")];
    cas.calls("run", &start).0.ok();
    assert!(!is_running(&cas, &command));

    let model = Model::playing("groq", vec![json!(start), json!([bash("sleep 170")])]);
    let cas = model.serving(cas);
    let mut process = cas.spawn(&["-p", "go", "--agent", "--autonomy", "run"]);
    eventually("the job's start", || is_running(&cas, &format!("^{command}")));
    process.kill().unwrap();
    process.wait().unwrap();
    eventually("the job's end", || !is_running(&cas, &command));
}

#[test]
fn the_user_s_programs_reach_a_job_only_after_a_yes() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let calls = [
        background(&format!("python3 -m http.server {port}")),
        job(1, "wait", ""),
        job(1, "open", ""),
        bash("echo holding; until test -e go; do sleep 0.1; done"),
    ];
    let model = Model::playing("groq", calls.map(|call| json!([call])).into());
    let cas = model.user();
    cas.write("project/page", "served");
    let tmux = attended(&cas, "run");
    tmux.wait(&format!("reach port {port} of this job?"));
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
    tmux.send("y").wait("echo holding");
    let browser = cas.command("curl").arg(format!("localhost:{port}/page")).spawn();
    Ran::from(browser.unwrap()).ok().prints("served");
    cas.write("project/go", "");
    tmux.wait("ended with 0");
    has(&model.results()[2], &format!("http://localhost:{port} for the user"));
    assert_eq!(cas.audit("--event listen")[0]["address"], format!("127.0.0.1:{port}"));
}

#[test]
fn a_job_outlasts_its_turn_and_the_user_lists_reads_and_stops_it() {
    let command = sleeper();
    let calls = [background(&format!("echo $((6 * 7))00; {command}")), job(1, "wait", "42")];
    let model = Model::playing("groq", vec![json!(calls), json!("It runs.")]);
    let cas = model.user();
    cas.write("home/.cas/config.toml", "agent.autonomy = 'run'");
    let tmux = Tmux::start(&cas);
    tmux.send("/agent start it").wait("It runs.").send("/jobs").wait("(running)");
    tmux.send("/jobs 1").wait("4200").send("/jobs stop 1").wait("(stopped)");
    assert!(!is_running(&cas, &command));
}

#[test]
fn a_job_has_the_sandbox_of_any_command_and_cannot_change_the_repository() {
    let mut cas = Cas::new();
    cas.write("project/.env", "KEY=PRIVATE");
    super::git(&cas, "init -q");
    let calls = [
        background("cat .env; touch .git/hooks/pre-commit; curl -sS http://a.example"),
        job(1, "wait", ""),
    ];
    let (_, results) = cas.calls("run", &calls);
    assert!(!results[1].contains("PRIVATE") && !cas.path("project/.git/hooks/pre-commit").exists());
    has(&results[1], "a job cannot ask the user");
}

#[test]
fn the_user_runs_a_command_without_a_question_and_the_model_sees_its_result() {
    let mut cas = Cas::new();
    cas.write("project/.env", "KEY=PRIVATE");
    cas.say("!echo $((6 * 7))00 | tee made").ok().prints("4200\n");
    cas.say("! cat .env").exits(1).says("Permission denied");
    let model = Model::playing("groq", Vec::new());
    cas = model.serving(cas);
    cas.run(&["-p", "go on", "--agent", "--continue"]).ok();
    has(&model.last().to_string(), "4200");
    has(&model.last().to_string(), "Permission denied");
    cas.say("/undo --agent").ok();
    assert!(!cas.path("project/made").exists());
}

#[test]
fn a_job_does_not_see_the_passwords_of_the_repository() {
    let mut cas = Cas::new();
    super::git(&cas, "init -q");
    super::git(&cas, "remote add origin https://ann:terces@a.example/b.git");
    let calls = [background("rev .git/config"), job(1, "wait", "")];
    let seen = cas.calls("run", &calls).1.join("\n");
    assert!(seen.contains("elpmaxe.a") && !seen.contains("secret"), "{seen}");
}

#[test]
fn a_hook_that_a_job_makes_is_disabled_while_it_runs_and_the_user_s_own_files_are_left() {
    let plant =
        "until [ -e go ]; do sleep 0.1; done; mkdir hooks; echo x > hooks/pre-commit; sleep 999";
    let model = Model::playing("groq", vec![json!([background(plant)])]);
    let cas = model.user();
    super::git(&cas, "init -q");
    super::git(&cas, "config core.hooksPath hooks");
    let tmux = Tmux::start(&cas);
    tmux.send("/agent go").wait("y once").send("y").wait("Done.");
    super::git(&cas, "init -q vendor");
    super::git(&cas, "-C vendor config core.sshCommand mine");
    cas.write("project/go", "");
    eventually("the hook is disabled", || cas.path("project/disabled-1-hooks").exists());
    tmux.wait("Job 1, `");
    assert_eq!(super::git(&cas, "-C vendor config core.sshCommand"), "mine\n");
}
