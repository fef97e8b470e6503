//! Where policies are found, and that cas stops for any that it cannot use.

use std::{fs, os::unix::fs::symlink};

use crate::harness::{
    Cas, Reply, Server,
    plugins::{PROBE, guest},
    policy::chmod,
    server::Gate,
    tmux::Tmux,
    wire,
};

#[test]
fn a_file_that_cannot_be_used_stops_the_work_with_its_line_and_cause() {
    let server = Server::saying(&["Hi"]);
    let cas = Cas::with(&server).under("");
    cas.put("Notes", "document", "mine");
    let path = cas.path("policy.toml").display().to_string();
    let utf_16: Vec<u8> = "\u{feff}schema = 1".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let huge = format!("schema = 1\n#{}", "x".repeat(4 << 20));
    for (text, line, cause) in [
        (&b""[..], ":1", "no `schema = 1`"),
        (b"[plugins]\nschema = 1", ":1", "no `schema = 1`"),
        (b"\nschema = 2\nnew-key = 1", ":2", "schema 2, and this cas reads 1; update cas"),
        (b"schema = '1'", ":1", "invalid type"),
        (b"schema = 1\n\n[plugins\n", ":3", "expected `]`"),
        (b"schema = 1\n[plugins]\nloose_scripts = false", ":3", "unknown key `loose_scripts`"),
        (b"schema = 1\n[Ceiling]\nhttp = []", ":2", "unknown key `Ceiling`"),
        (b"schema = 1\n[ceiling]\nexec = []\nexec = ['sh']", ":4", "duplicate key"),
        (b"schema = 1\n[ceiling.plugins.'acme/*']\nhtpp = []", ":3", "unknown key `htpp`"),
        (b"schema = 1\n[ceiling.plugins.acme]\nhttp = []", ":2", "not PUBLISHER/PLUGIN"),
        (
            b"schema = 1\nceiling.http = [\n'https://a.example',\n'b.example',\n]",
            ":4",
            "not an origin",
        ),
        (b"schema = 1\nceiling.http = 'https://a.example'", ":2", "invalid type"),
        (b"schema = 1\nceiling.read = ['docs']", ":2", "must be an absolute path"),
        (b"schema = 1\nceiling.memory-mib = 0", ":2", "nonzero"),
        (b"schema = 1\nplugins.allow = ['cas/*, acme/*']", ":2", "not PUBLISHER/PLUGIN"),
        (b"schema = 1\nplugins.allow = ['acme/a@one']", ":2", "in `acme/a@one`"),
        (b"schema = 1\ntrust.revoked-digests = ['abc']", ":2", "64 hexadecimal digits"),
        (b"schema = 1\ntrust.bundled = ['cas/*']", ":2", "needs `countersigners`"),
        (b"schema = 1\ngrants.'acme/a' = ['network']", ":2", "not `all` or a right"),
        (b"schema = 1\ngrants.'acme/a' = ['workspaces:rw']", ":2", "not a right"),
        (b"schema = 1\n# caf\xe9", ":2", "not UTF-8"),
        (&utf_16, ":1", "not UTF-8"),
        (huge.as_bytes(), "", "limit of 4 MiB"),
    ] {
        cas.write("policy.toml", text);
        cas.say("hello").exits(2).says(&format!("{path}{line} cannot be used")).says(cause);
        cas.run(&["policy", "check", &path]).exits(2).says(cause);
    }
    fs::remove_file(&path).unwrap();
    for args in [&["-p", "hello"][..], &["plugin", "list"], &["ws", "save", "Notes", "a.md"], &[]] {
        cas.run(args).exits(2).says(&path).says("No such file");
    }
    assert!(cas.run(&["doctor"]).exits(2).stdout.contains("FAIL policy"));
    assert_eq!(cas.cat("Notes"), "mine", "the user's work stays in reach");
    fs::create_dir(&path).unwrap();
    cas.say("hello").exits(2).says("not a regular file");
    assert!(server.requests().is_empty());
}

#[test]
fn a_file_is_read_as_administrators_save_and_type_it() {
    let server = Server::saying(&["Hi"]);
    let cas = Cas::with(&server).under("");
    let allowed = format!(" {}/ ", server.url.to_uppercase());
    let text = format!(
        "\u{feff}# ours\r\nschema = 1\r\n\r\n[ceiling]\r\nhttp = ['{allowed}']\r\nexec = []\r\n\
         workspaces = 'Read'\r\n[plugins]\r\nallow = ['CAS/*']"
    );
    let path = cas.write("policy.toml", text);
    cas.say("hello").ok().prints("Hi\n");
    cas.execute("#!/bin/bash\necho hi").exits(3).says(&format!("{}:6)", path.display()));
}

#[test]
fn every_system_file_and_the_variable_s_must_allow_a_request() {
    let server = Server::saying(&["Hi"]);
    let cas = Cas::with(&server).under("models.allow = ['*']");
    let (open, shut) = ("schema = 1\nmodels.allow = ['mock']", "schema = 1\nmodels.allow = []");
    let files = ["cas/policy.toml", "cas/policy.d/10-a.toml", "cas/policy.d/20-B.TOML"];
    files.iter().for_each(|file| cas.etc(file, open));
    cas.etc("cas/policy.d/.#20-b.toml", "an editor's lock");
    cas.etc("cas/policy.d/old.toml.bak", shut);
    cas.say("hello").ok();
    for file in files {
        cas.etc(file, shut);
        cas.say("hello").exits(3).says(&format!("/etc/{file}:2"));
        cas.etc(file, open);
    }
    assert_eq!(
        cas.run(&["policy", "check", "--json"]).ok().json()["files"].as_array().unwrap().len(),
        4
    );
    cas.own_policy("models.allow = []");
    cas.say("hello").exits(3).says("CAS_POLICY names that file");
    assert_eq!(server.asks().len(), 1);
}

#[test]
fn a_system_file_that_ordinary_users_can_change_is_refused() {
    let cas = Cas::new();
    cas.etc("cas/policy.d/a.toml", "schema = 1");
    let check = |cas: &Cas| cas.run(&["plugin", "list"]);
    for (path, open, usual) in [
        ("etc/cas/policy.d/a.toml", 0o666, 0o644),
        ("etc/cas/policy.d/a.toml", 0o664, 0o644),
        ("etc/cas/policy.d", 0o777, 0o755),
        ("etc/cas", 0o775, 0o755),
    ] {
        chmod(&cas.path(path), open);
        check(&cas)
            .exits(2)
            .says("ordinary users can write")
            .says(&format!("/{path} has mode {open:o}"));
        chmod(&cas.path(path), usual);
        check(&cas).ok();
    }

    symlink("../kept/policy", cas.path("etc/cas/policy.toml")).unwrap();
    check(&cas).exits(2).says("/etc/cas/policy.toml cannot be used: No such file");
    cas.etc("kept/policy", "schema = 1");
    check(&cas).ok();
    chmod(&cas.path("etc/kept"), 0o777);
    check(&cas).exits(2).says("kept has mode 777");
    chmod(&cas.path("etc/kept"), 0o755);
    check(&cas.set("TEST_UID", "1000")).exits(2).says("belongs to user 1000");
}

#[test]
fn no_flag_variable_or_setting_moves_a_system_ceiling() {
    let cas = Cas::new().having("probe", &guest("probe"), &PROBE.replace("'docs'", "'/'"));
    cas.etc("passwd", format!("root:x:0:0::{}:/bin/sh\n", cas.path("home").display()));
    cas.etc("nsswitch.conf", "passwd: files\n");
    cas.system_policy("ceiling.read = ['~/work']");
    let [inside, outside] = ["home/work/a", "other/work/a"].map(|path| cas.write(path, "text"));
    let cat = |path: &std::path::Path| format!("/probe cat {}", path.display());
    cas.say(&cat(&inside)).ok();

    let (home, other) = (cas.path("home/.cas"), cas.path("other"));
    let cas = cas.set("CAS_HOME", home.to_str().unwrap()).set("HOME", other.to_str().unwrap());
    let cas = cas.under("ceiling.read = ['/']\ngrants.'*' = ['all']");
    cas.write("project/policy.toml", "schema = 1");
    for flag in ["--new", "--memory"] {
        cas.run(&["-p", &cat(&outside), flag]).exits(3).says("/etc/cas/policy.toml:2");
    }
}

#[test]
fn a_tightened_policy_holds_for_a_running_workbench_from_its_next_message() {
    let server = Server::saying(&["First answer", "Second answer"]);
    let cas = Cas::with(&server).under("");
    cas.script(
        "count.lua",
        "n = 0 cas.command('count', '', function() n = n + 1 cas.reply('call ' .. n) end)",
    );
    let tmux = Tmux::start(&cas);
    tmux.send("hello").wait("First answer").send("count").wait("call 1");
    cas.own_policy("ceiling.http = []\nplugins.loose-scripts = false");
    tmux.send("again").wait("ceiling.http").send("count").wait("plugins.loose-scripts");
    cas.own_policy("ceiling.http = [");
    tmux.send("once more").wait("cannot be used");
    assert_eq!(server.asks().len(), 1);
    cas.own_policy("");
    tmux.send("and now").wait("Second answer").send("count").wait("call 2");
}

#[test]
fn a_tightened_policy_holds_within_a_call_from_its_next_request() {
    for (tighter, rule) in
        [("ceiling.http = []", "ceiling.http"), ("plugins.allow = []", "plugins.allow")]
    {
        let gate = Gate::default();
        let held = gate.clone();
        let server = Server::new(move |_| Reply::body("").hold(&held).then(wire::completion("")));
        let rest = format!("{PROBE}http = ['{}']", server.url);
        let cas = Cas::new().having("probe", &guest("probe"), &rest).under("");
        let running = cas.spawn(&["-p", &format!("/probe fetch {0}; fetch {0}", server.url)]);
        crate::harness::eventually("the first request", || !server.requests().is_empty());
        cas.own_policy(tighter);
        gate.open();
        crate::harness::Ran::from(running).exits(3).says(rule);
        assert_eq!(server.requests().len(), 1);
    }
}

#[test]
fn check_points_out_what_is_valid_and_leaves_a_hole() {
    let cas = Cas::new();
    cas.run(&["policy", "check"]).ok().prints("there is no policy file\n");
    let cas = cas.under(
        "plugins.allow = ['acme/*']\ngrants.'*' = ['all']\nceiling.plugins.'cas/opnai' = {}",
    );
    let notes = cas.run(&["policy", "check"]).ok().stdout;
    for words in [
        "no key for acme",
        "has no bundled plugin",
        "`cas/opnai`",
        "grant for `*`",
        "only in a system file",
    ] {
        assert!(notes.contains(words), "{notes}");
    }
}

#[test]
fn explain_sets_request_grant_ceiling_and_effect_side_by_side() {
    let rest = format!("{PROBE}http = ['https://*.acme.example', 'https://b.example']");
    let cas = Cas::new().having("probe", &guest("probe"), &rest);
    cas.plugin("revoke probe state").ok();
    let open = cas.path("project/docs/open").display().to_string();
    let cas = cas.under(&format!(
        "[ceiling]\nhttp = ['https://api.acme.example']\ntokens = 50\nread = ['{open}']\ncpu-seconds = 2"
    ));
    let json = cas.run(&["policy", "explain", "probe", "--json"]).ok().json();
    let row = |right: &str| {
        json["rights"].as_array().unwrap().iter().find(|it| it["right"] == right).unwrap()
    };
    for (right, granted, rule, effective) in [
        ("exec:sh", true, None, Some("exec:sh")),
        ("state:20", false, None, None),
        ("model:100", true, Some("ceiling.tokens"), Some("model:50")),
        ("http:https://b.example", true, Some("ceiling.http"), None),
        (
            "http:https://*.acme.example",
            true,
            Some("ceiling.http"),
            Some("http:https://api.acme.example"),
        ),
        ("files:docs", true, Some("ceiling.read"), Some(&*format!("files:{open}"))),
    ] {
        let row = row(right);
        let found = (
            !row["granted"].is_null(),
            row["ceiling"]["rule"].as_str(),
            row["effective"][0].as_str(),
        );
        assert_eq!(found, (granted, rule, effective), "{right}");
    }
    assert_eq!(
        cas.run(&["policy", "explain", "it.wasm", "--json"]).ok().json()["limits"],
        json["limits"]
    );
    let table = cas.run(&["policy", "explain", "probe"]).ok().stdout;
    let words: Vec<_> =
        table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for line in [
        "right requested granted ceiling effective",
        "model:100 yes yes part [1] 50",
        "state:20 yes no yes no",
    ] {
        assert!(words.iter().any(|it| it == line), "{table}");
    }
    assert!(
        table.contains("[1] ceiling.tokens in ") && table.contains("cpu-seconds: 2, by "),
        "{table}"
    );
}
