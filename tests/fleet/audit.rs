//! The log says what the agent did, for whom and where, and `cas audit` reads a team's logs.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{
    Cas, has,
    model::{bash, read, write},
    plugins::program,
};

#[test]
fn by_default_the_log_has_commands_paths_and_the_session_but_no_secret_or_prompt() {
    let cas = Cas::new().having(
        "guard",
        &program(r#"{"deny":"no"}"#, ""),
        "hooks = [{ event = 'tool-call', tools = ['job'], steer = true }]",
    );
    let mut cas =
        cas.under("agent.commands = ['echo', 'touch', 'sleep']").set("DEPLOY_TOKEN", "swordfish");
    let (project, start) = (cas.path("project"), cas.audit("").len());
    cas.write("project/a.txt", "the file's text");
    let calls = [
        read("a.txt"),
        write("b.txt", "the new text"),
        bash("echo swordfish --password=hunter2"),
        bash("PGPASSWORD=hunter2 psql"),
        bash("curl -u me:hunter2 http://127.0.0.1:1"),
        json!(["bash", { "command": "sleep 60", "background": true }]),
        json!(["job", { "id": 1, "action": "stop" }]),
    ];
    cas.calls("run", &calls).0.ok();
    let session = cas.run(&["sessions", "--json"]).ok().json()[0]["id"].clone();
    cas.calls("confirm", &[bash("touch c.txt")]);

    let (lines, text) = (cas.audit("").split_off(start), cas.read("home/.cas/audit.jsonl"));
    for line in &lines {
        assert_eq!([&line["session"], &line["project"]], [&session, &json!(project)], "{line}");
    }
    for private in ["the task", "the file's text", "the new text", "hunter2", "swordfish"] {
        assert!(!text.contains(private), "{private} in {text}");
    }
    let has_line = |event: &str, key: &str, value: Value| {
        lines.iter().any(|it| it["event"] == event && it[key] == value)
    };
    assert!(
        has_line("read", "path", json!(project.join("a.txt")))
            && has_line("write", "path", json!(project.join("b.txt")))
    );
    assert!(
        has_line("denial", "file", json!("acme/guard"))
            && has_line("tool", "path", json!(project.join("a.txt")))
    );

    let shown = cas.run(&["audit", "--commands", "--since", "Yesterday", "--project", "."]).ok();
    let mask = cas_text::credentials::MASK;
    let commands = shown.stdout.lines().map(|line| line.split_once("/project  ").unwrap().1);
    assert_eq!(
        Vec::from_iter(commands),
        [
            &format!("ran         echo {mask} --password={mask}"),
            &format!("denied      PGPASSWORD={mask} psql"),
            &format!("denied      curl -u me:{mask} http://127.0.0.1:1"),
            "ran         sleep 60",
            "unapproved  touch c.txt",
        ]
    );
    assert_eq!(shown.stderr, "");
    assert!(!cas.audit(&format!("--day {}", lines[0]["time"].as_str().unwrap())).is_empty());
    for filter in ["--day 2d", "--project elsewhere", "--session other", "--user nobody@nowhere"] {
        assert_eq!(cas.audit(&format!("--commands {filter}")).len(), 0, "{filter}");
    }
}

#[test]
fn a_team_s_logs_are_merged_by_time_and_a_gap_is_named_if_it_is_in_the_range() {
    let (team, mut users) = (Cas::new(), [Cas::new(), Cas::new()]);
    for number in 0..4 {
        users[number % 2].calls("run", &[bash(&format!("echo {number}"))]).0.ok();
    }
    let logs = users.each_ref().map(|cas| cas.read("home/.cas/audit.jsonl"));
    team.write("project/logs/desk/1000/audit.jsonl", &logs[0]);
    team.write("project/logs/laptop/1000/audit.jsonl", &logs[1]);
    let runs = team.audit("--from logs --commands");
    assert_eq!(
        Vec::from_iter(runs.iter().map(|it| it["command"].clone())),
        ["echo 0", "echo 1", "echo 2", "echo 3"]
    );
    assert_eq!(
        team.run(&["audit", "verify", "--from", "logs"]).ok().stdout.matches("ok: ").count(),
        2
    );

    let is_kept = |line: &&str| !line.contains(r#""program""#) || line.contains("echo 3");
    team.write(
        "project/logs/laptop/1000/audit.jsonl",
        String::from_iter(logs[1].split_inclusive('\n').filter(is_kept)),
    );
    let ran = team
        .run(&["audit", "--from", "logs", "--commands"])
        .ok()
        .says("gap between")
        .says("laptop/1000");
    assert_eq!(ran.stdout.lines().count(), 3);
    has(&ran.stdout, &format!("@{}", cas_os::access::host_name()));
    let later =
        team.run(&["audit", "--from", "logs", "--since", runs[2]["time"].as_str().unwrap()]).ok();
    assert_eq!(later.stderr, "");
    team.run(&["audit", "verify", "--from", "logs"]).exits(1);

    let cas = &mut users[0];
    cas.system_policy("audit = { rotate-kib = 1, keep = 1 }");
    cas.calls("run", &[bash("echo 4")]).0.ok();
    cas.run(&["audit", "--since", "1d"]).ok().says("gap before").says("rotation has dropped");
    fs::remove_file(cas.path("home/.cas/audit.jsonl")).unwrap();
    cas.run(&["audit", "--since", "1d"]).ok().says("removed or moved, at the end");
}
