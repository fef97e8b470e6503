//! What a command can do with each right, and cannot do without it.

use std::os::unix::fs::symlink;

use crate::harness::{
    Cas, Reply, Server,
    plugins::{PROBE, guest},
    server::Gate,
    tmux::Tmux,
    wire,
};

pub fn probing(cas: Cas, more: &str) -> Cas {
    cas.having("probe", &guest("probe"), &format!("{PROBE}{more}"))
}

#[test]
fn a_command_gets_its_words_and_its_reply_is_laid_out_as_text() {
    let cas = probing(Cas::new(), "");
    for message in ["probe args  a", "/PROBE args a", "Probe. args a", "/acme/probe:probe args a"] {
        cas.say(message).ok().prints("probe [\"args\", \"a\"] None\n");
    }
    cas.pipe(&["-p", "/probe args"], "piped").ok().prints("probe [\"args\"] Some(\"piped\")\n");
    let table = "| 名    | b   |\n| ----- | --- |\n| a\\| b | 1   |\n";
    cas.say("/probe \x1b[2J# Hi; table").ok().prints(&format!("# Hi\n\n{table}"));
    let route = cas.run(&["route", "--json", "probe it"]).ok().json();
    assert_eq!((&route["intent"], &route["plugin"]), (&"command".into(), &"acme/probe".into()));
    assert_eq!(cas.run(&["route", "--json", "probes are fun"]).ok().json()["intent"], "chat");
    cas.say("/prob").exits(2).says("Did you mean /probe?");

    let steps = cas.run(&["-p", "/probe progress counting", "--json"]).ok().events("progress");
    let finished: Vec<_> = steps.iter().map(|step| step["finished"].as_bool().unwrap()).collect();
    assert_eq!(
        (&steps[0]["label"], &finished[..]),
        (&"acme/probe: counting".into(), &[false, true][..])
    );
}

#[test]
fn a_change_to_a_tab_is_one_attributed_version_that_undo_takes_back() {
    let cas = probing(Cas::new(), "");
    cas.put("Notes", "document", "mine");
    cas.say("/probe update first; update second; read; create Notes new; tabs")
        .ok()
        .prints("second\n\n- Notes\n- Notes\n")
        .says("created \"Notes 2\"");
    let history = cas.run(&["ws", "history", "Notes", "--json"]).ok().json();
    assert_eq!(history.as_array().unwrap().len(), 2);
    assert_eq!(
        (&history[1]["author"], &history[1]["name"]),
        (&"plugin".into(), &"acme/probe".into())
    );
    cas.run(&["ws", "undo", "Notes"]).ok();
    assert_eq!((cas.cat("Notes"), cas.cat("Notes 2")), ("mine".into(), "new".into()));
}

#[test]
fn a_command_that_fails_or_breaks_a_contract_changes_nothing() {
    let cas = probing(Cas::new(), "");
    let text = "one line of text\nand then another\nand a third\n";
    cas.put("Notes", "document", text);
    for (ending, cause) in [
        ("fail no good", "acme/probe: no good"),
        ("panic at the end", "at the end"),
        ("create Empty", "the text is empty"),
        ("create \x07 text", "a title is 1 to 200 characters"),
    ] {
        cas.say(&format!("/probe update lost; create New lost; set a 1; {ending}"))
            .exits(1)
            .says(cause);
    }
    cas.say("/probe update one line of text|... rest unchanged ...").breaks("no-elision");
    assert_eq!((cas.titles(), cas.cat("Notes")), (vec!["Notes".to_owned()], text.into()));
    cas.say("/probe get a").ok().prints("None of []\n");
}

#[test]
fn what_the_user_writes_meanwhile_is_merged_or_kept() {
    for (typed, status, result) in
        [("1\n2\n3\nFOUR\n", 0, "ONE\n2\n3\nFOUR\n"), ("mine\n2\n3\n4\n", 1, "mine\n2\n3\n4\n")]
    {
        let gate = Gate::default();
        let server = Server::replying([Reply::body("").hold(&gate).then(wire::completion("Go"))]);
        let cas = probing(Cas::with(&server), "");
        cas.put("Notes", "document", "1\n2\n3\n4\n");
        let running = cas.spawn(&["-p", "/probe ask wait; update ONE|2|3|4|"]);
        crate::harness::eventually("the question", || !server.asks().is_empty());
        cas.put("Notes", "document", typed);
        gate.open();
        crate::harness::Ran::from(running).exits(status);
        assert_eq!(cas.cat("Notes"), result);
        if status == 1 {
            cas.say("/keep").ok().prints("ONE\n2\n3\n4\n");
        }
    }
}

#[test]
fn each_revoked_right_is_denied_and_logged_whatever_the_plugin_says() {
    let server = Server::new(|_| Reply::body(wire::completion("Hi")));
    let cas = probing(Cas::with(&server), &format!("http = ['{}']", server.url));
    cas.put("Notes", "document", "text");
    cas.write("project/docs/a", "file");
    for (right, order) in [
        ("workspaces:read", "read".to_owned()),
        ("workspaces:write", "create New text".into()),
        ("model", "ask hello".into()),
        ("state", "set a 1".into()),
        ("files", "cat docs/a".into()),
        ("exec", "exec sh true".into()),
        ("http", format!("fetch {}", server.url)),
    ] {
        let (message, requests) = (format!("/probe hide {order}"), server.requests().len());
        cas.plugin(&format!("revoke probe {right}")).ok();
        cas.say(&message).exits(3).prints("").says("its grant does not allow it");
        assert!(
            cas.read("home/.cas/audit.jsonl").lines().last().unwrap().contains("\"allowed\":false")
        );
        assert_eq!(server.requests().len(), requests);
        cas.plugin("grant probe").ok();
        cas.say(&message).ok().prints("done\n");
    }
    cas.plugin("grant probe exec:curl").exits(2).says("does not ask for");
    cas.say("/probe exec bash true").exits(3).says("its manifest does not allow it");
}

#[test]
fn the_model_sees_only_the_plugin_s_words_and_the_budget_holds() {
    let server = Server::saying(&["Fine", &"word ".repeat(500), "Fine"]);
    let cas = probing(Cas::with(&server), "");
    cas.put("Private", "document", "not for the plugin");
    cas.say("/probe ask how are you").ok().prints("Fine\n");
    let asked = server.last_ask();
    assert!(
        !asked.to_string().contains("not for the plugin")
            && asked.to_string().contains("how are you")
    );
    assert_eq!(asked["max_tokens"], 96);

    cas.say("/probe ask ramble").exits(1).says("went past its limit");
    let before = server.asks().len();
    cas.say(&format!("/probe ask {}", "x".repeat(300))).exits(3).says("may not spend 116 tokens");
    assert_eq!(server.asks().len(), before);
    cas.say(&format!("/probe {}", ["ask again"; 50].join(";")))
        .exits(3)
        .says("tokens on the model");
    assert_eq!(server.asks().len() - before, 21, "at 4 tokens each, until 18 more would not fit");
    cas.plugin("grant probe model:10").ok();
    cas.say("/probe ask hi").exits(3).says("its grant");

    let usage =
        "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":60,\"completion_tokens\":30}}\n\n";
    let counting = Server::new(move |_| Reply::body(usage).then(wire::completion("Fine")));
    cas.plugin("grant probe model").ok();
    let cas = cas.set("CAS_BASE_URL", &counting.url);
    cas.say("/probe ask one; ask two").exits(3).says("may not spend 107 tokens");
}

#[test]
fn state_is_private_lasts_and_stays_within_its_quota() {
    let cas = probing(Cas::new(), "");
    cas.say("/probe set a 123456789; set b 123456789").ok();
    cas.say("/probe set c 1").exits(1).says("its quota is 20");
    cas.say("/probe unset a; set c 1; get b")
        .ok()
        .prints("Some(\"123456789\") of [\"b\", \"c\"]\n");
    let cas = cas.having("other", &guest("probe"), &PROBE.replace("'probe'", "'other'"));
    cas.say("other get b").ok().prints("None of []\n");

    for (flag, left) in [("", "Some(\"1\") of [\"a\"]\n"), (" --purge", "None of []\n")] {
        cas.say("other set a 1").ok();
        cas.plugin(&format!("remove other{flag}")).ok();
        cas.plugin("install it.wasm --yes").ok();
        cas.say("other get a").ok().prints(left);
    }
}

#[test]
fn only_the_granted_folders_can_be_read() {
    let cas = probing(Cas::new(), "");
    cas.write("project/docs/a.md", "in docs");
    cas.write("home/notes/b.md", "in notes");
    let outside = cas.write("project/secret", "outside");
    symlink(&outside, cas.path("project/docs/link")).unwrap();
    cas.say("/probe cat docs/a.md; cat ~/notes/b.md; ls docs")
        .ok()
        .prints("in docs\n\nin notes\n\na.md:file link:link\n");
    cas.say("/probe cat docs/none").exits(1).says("No such file");
    cas.say(&format!("/probe cat docs/{}", "a/".repeat(30_000)))
        .exits(2)
        .says("at most 4096 bytes");
    for path in ["secret", "missing", "docs/../secret", "docs/none/../link", "docs/link", "docs2/a"]
    {
        cas.say(&format!("/probe cat {path}")).exits(3).says("may not read");
    }

    std::fs::remove_dir_all(cas.path("project/docs")).unwrap();
    symlink(cas.path("home/notes/.."), cas.path("project/docs")).unwrap();
    cas.say("/probe ls docs").exits(3);
}

#[test]
fn cas_s_own_files_and_variables_are_outside_the_widest_grant() {
    let cas = Cas::new().having("probe", &guest("probe"), &PROBE.replace("'docs'", "'/'"));
    cas.write("home/diary", "dear diary");
    cas.say("/probe cat ~/diary").ok().prints("dear diary\n");
    for order in ["cat ~/.cas/installed/index.json", "ls ~/.cas", "cat /proc/self/environ"] {
        cas.say(&format!("/probe {order}")).exits(3).prints("");
    }
}

#[test]
fn a_program_runs_in_the_sandbox_and_reads_only_the_granted_folders() {
    let cas = probing(Cas::new().set("TOKEN", "secret"), "");
    cas.write("project/docs/a", "in docs");
    let outside = cas.write("project/secret", "outside");
    cas.say("/probe exec sh cat && echo {home}$TOKEN >&2 && exit 4")
        .ok()
        .prints("4 \"in\" \"{home}\\n\"\n");
    cas.say("/probe exec-here sh cat a").ok().prints("0 \"in docs\" \"\"\n");
    for script in [format!("cat {}", outside.display()), "echo x > a".into()] {
        assert!(!cas.say(&format!("/probe exec-here sh {script}")).ok().stdout.starts_with('0'));
    }
    assert_eq!(cas.read("project/docs/a"), "in docs");
    cas.say("/probe exec sh head -c 9000000 /dev/zero").exits(1).says("printed too much");
}

#[test]
fn a_secret_is_bound_only_by_an_act_of_its_own() {
    let server = Server::new(|request| Reply::body(format!("{:?}", request.headers.get("x-key"))));
    let url = &server.url;
    let rights = format!(
        "http = ['{url}']\nsecrets = [{{ env = 'TOKEN', origin = '{url}', header = 'x-key' }}]"
    );
    let cas = probing(Cas::new().set("TOKEN", "a-long-secret"), &rights);
    cas.plugin("grant probe").ok().says("cas plugin grant acme/probe secret:TOKEN");
    cas.say(&format!("/probe fetch {url}")).exits(3).says("secret:TOKEN");
    assert!(server.requests().is_empty());

    cas.plugin("grant probe secret:TOKEN").ok();
    cas.say(&format!("/probe fetch {url}?q; put {url}/a [1]"))
        .ok()
        .prints("Some(\"*************\")\n\n200\n");
    let requests = server.requests();
    assert_eq!((&*requests[0].path, &*requests[0].headers["x-key"]), ("/?q", "a-long-secret"));
    assert_eq!(requests[1].body[0], 1);
    cas.unset("TOKEN").say(&format!("/probe fetch {url}")).exits(1).says("TOKEN is not set");
}

#[test]
fn questions_are_asked_in_the_plugin_s_name_and_refused_with_nobody_there() {
    let cas = probing(Cas::new(), "");
    cas.say("/probe confirm Sure?").exits(3).says("nobody is there");
    let tmux = Tmux::start(&cas);
    tmux.send("/probe confirm Sure?; choose tea coffee").wait("acme/probe asks: Sure?").send("y");
    tmux.wait("2  coffee").send("9").wait("Type 1 to 2").send("2").wait("Some(1)").wait("true");
    tmux.send("/probe create Fresh made by a plugin").wait("created \"Fresh\"");
    tmux.until("the new tab", |screen| screen.matches("made by a plugin").count() == 2);
}

#[test]
fn a_plugin_that_runs_wild_fails_that_call_alone_and_the_tui_stays_live() {
    let cas = probing(Cas::new(), "");
    let tmux = Tmux::start(&cas);
    tmux.send("/probe progress spinning; spin").wait("acme/probe: spinning");
    tmux.type_text("typed meanwhile").wait("typed meanwhile");
    assert!(tmux.screen().contains("acme/probe: spinning"));
    tmux.press("C-u").wait("10 s of").wait_gone("acme/probe: spinning");
    tmux.send("/probe progress again; spin")
        .wait("acme/probe: again")
        .press("Escape")
        .wait("cancelled");
    for (order, cause) in
        [("eat", "512 MiB"), ("flood", "4 MiB"), ("chatter", "16 MiB"), ("panic no", "crashed")]
    {
        tmux.send(&format!("/probe {order}")).wait(cause);
    }
    tmux.send("/probe args").wait("probe [\"args\"] None");
}
