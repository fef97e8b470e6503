//! `cas plugin new`, `test` and `dev`.

use std::fs;

use super::tutorials::author;
use crate::harness::{
    BINARY, Cas, Ran, eventually,
    plugins::{PROBE, built_component, guest, manifest, program},
    tmux::Tmux,
};

fn project(cas: &Cas, wasm: &[u8], rest: &str) {
    cas.write("project/p/plugin.wasm", wasm);
    cas.write("project/p/plugin.toml", manifest("acme/p", "0.1.0", rest));
}

#[test]
fn new_overwrites_nothing_and_refuses_a_name_that_could_not_work() {
    let cas = Cas::new();
    cas.write("project/taken/notes", "mine");
    for (name, cause) in [
        ("taken", "not empty"),
        ("../up", "publisher/plugin"),
        ("run", "taken by cas"),
        ("cas/x", "taken by the bundled"),
    ] {
        cas.plugin(&format!("new {name} --lang c")).exits(2).says(cause);
    }
    assert_eq!(fs::read_dir(cas.path("project")).unwrap().count(), 1);
    cas.plugin("new 2nd-try --lang RUST").ok();
    assert!(cas.read("project/2nd-try/plugin.toml").starts_with("name = \"local/2nd-try\""));
}

#[test]
fn cases_fake_every_capability_and_touch_nothing_of_the_user_s() {
    let cas = Cas::new();
    project(
        &cas,
        &guest("probe"),
        &format!("roles = ['intent']\n{PROBE}http = ['https://api.example']"),
    );
    let cases = r#"
        [[case]]
        before = ["/probe set a 1"]
        message = "/probe ask hi; fetch https://api.example/x; cat ~/notes/a; exec sh x; choose a b; get a; update new"
        tabs = [{ title = "Notes", content = "old" }]
        model = ["model"]
        http = [{ url = "https://api.example/x", body = "page" }]
        files = { "~/notes/a" = "file" }
        exec = [{ program = "sh", args = ["-c", "x"], status = 2, stdout = "out" }]
        answers = ["b"]
        expect.reply = """
model

page

file

2 "out" ""

Some(1)

Some("1") of ["a"]"""
        expect.tabs.Notes = "new"

        [[case]]
        message = "/probe put https://api.example hello; log sent; fetch https://other.example"
        http = [{ url = "https://api.example", method = "put", sent = "ell" }]
        expect = { error = "acme/p may not connect to https://other.example", log = "sent" }

        [[case]]
        message = "schließen"
        tabs = [{ title = "Notes", content = "old" }]
        expect.intent = "close"
    "#;
    cas.write("project/p/cases.toml", format!("\u{feff}{}", cases.replace('\n', "\r\n")));
    cas.plugin("test p").ok().says("3 of 3 passed");
    assert!(cas.titles().is_empty() && cas.installed().is_empty());

    for (case, fault) in [
        ("message = '/probe log why; a'\nexpect.reply = 'b'", "[acme/p@dev] why"),
        ("message = '/probe a'\nexpect.contains = 'b'", "expected a reply with \"b\""),
        ("message = '/probe a'\nexpect.error = 'a'", "expected an error"),
        ("message = '/probe a'\nexpect.intent = 'close'", "got \"command\""),
        ("message = '/probe a'\nexpect.tabs.X = ''", "no such tab"),
        ("message = '/probe log a'\nexpect.log = 'b'", "expected a log with"),
        (
            "message = '/probe put https://api.example a'\nexpect.reply = '200'\n\
             http = [{ url = 'https://api.example', sent = 'b' }, { url = 'https://api.example', method = 'get' }]",
            "fits PUT https://api.example/ a",
        ),
        ("message = '/probe a'\nexpect.reply = 'a'\nmodel = ['b']", "reply \"b\" was never used"),
        (
            "message = '/probe a'\nexpect.reply = 'a'\nhttp = [{ url = 'https://a.example' }]",
            "never used",
        ),
        ("message = '/probe ask a'\nexpect.reply = ''", "does not declare a `model` reply"),
        ("message = '/probe confirm a'\nexpect.reply = 'false'", "`answers` has nothing"),
    ] {
        cas.write("project/p/cases.toml", format!("[[case]]\n{case}"));
        let stdout = cas.plugin("test p").exits(1).stdout;
        assert!(stdout.starts_with("FAIL") && stdout.contains(fault), "{stdout}");
    }
    cas.write("project/p/cases.toml", "[[case]]\nmessage = 'probe'");
    cas.plugin("test p").exits(2).says("something to `expect`");
}

#[test]
fn a_provider_and_a_script_have_cases_too() {
    let cas = Cas::new();
    let rest = "providers = [{ name = 'x', endpoint = 'https://llm.example/v1', setup = '' }]\ncapabilities.endpoint = true";
    project(&cas, &built_component("cas_plugin_openai"), rest);
    let page = format!(
        "{{ url = 'https://llm.example/v1/chat/completions', body = {:?} }}",
        crate::harness::wire::completion("Hi")
    );
    cas.write(
        "project/p/cases.toml",
        format!("[[case]]\nmessage = '/chat hello'\nhttp = [{page}]\nexpect.reply = 'Hi'"),
    );
    cas.plugin("test p").ok();

    cas.write(
        "project/a.lua",
        "-- cas: model = 99\ncas.command('a', '', function(x) cas.reply(cas.ask(x)) end)",
    );
    cas.write(
        "project/a.cases.toml",
        "[[case]]\nmessage = 'a b'\nmodel = ['c']\nexpect.reply = 'c'",
    );
    cas.plugin("test a.lua").ok();
}

#[test]
fn a_case_drives_the_agent_and_sees_what_hooks_do() {
    let cas = Cas::new();
    let script = r#"-- cas: steer = ["tool-call"]
-- cas: watch = ["turn-end", "timer"]
-- cas: screen = true
-- cas: notifications = true
-- cas: http = ["https://api.example"]
cas.setting("word", "string", "sudo", "The word to deny")
cas.on("tool-call", function(call)
  if (call.arguments.command or ""):find(cas.settings().word) then return { deny = "not that word" } end
end)
cas.on("turn-end", function()
  if cas.settings().word == "crash" then error("it broke") end
  cas.status("turns", "a turn ended")
  cas.timer("later", 3600)
end)
cas.on("timer", function(timer) cas.notify("it is " .. timer.name) end)
cas.command("etag", "", function()
  cas.reply(cas.http{ url = "https://api.example/", headers = { accept = "text/plain" } }.headers.etag)
end)
"#;
    let cases = r#"
        [[case]]
        settings = { word = "rm" }
        autonomy = "run"
        model = [
            { calls = [{ tool = "bash", arguments = { command = "rm a" } }] },
            { text = "Then this.", calls = [{ tool = "bash", arguments = { command = "ls -l" } }] },
            "Done.",
        ]
        shell = [{ command = "ls", output = "a listing" }]
        message = "/agent go"
        timers = true
        expect.reply = "Done."
        expect.sent = "not that word"
        expect.not-sent = "a turn ended"
        expect.status = "a turn ended"
        expect.notification = "it is later"

        [[case]]
        model = [{ calls = [{ tool = "write", arguments = { path = "a.txt", content = "new" } }] }, "Done."]
        answers = ["yes"]
        message = "/agent go"
        expect.files."a.txt" = "new"

        [[case]]
        settings = { word = "crash" }
        http = [{ url = "https://api.example", sent-headers = { Accept = "plain" }, headers = { etag = "7" } }]
        message = "/etag"
        expect = { reply = "7", log = "it broke" }
    "#;
    cas.write("project/a.lua", script);
    cas.write("project/a.cases.toml", cases);
    cas.plugin("test a.lua").ok().says("3 of 3 passed");

    let failing = r#"
        [[case]]
        settings = { word = "crash" }
        model = ["Hi."]
        shell = [{ command = "ls" }]
        message = "/chat hello"
        expect = { sent = "bye", not-sent = "hello", status = "a", pane = "b", notification = "c", files.d = "e" }

        [[case]]
        message = "/help"
        press = "Stop"
        expect.contains = "etag"
    "#;
    cas.write("project/a.cases.toml", failing);
    let stdout = cas.plugin("test a.lua").exits(1).stdout;
    for fault in [
        "The hook of a.lua on turn-end failed",
        "expected a request to the model with \"bye\"",
        "expected no request to the model with \"hello\"",
        "expected a status item with \"a\"",
        "expected a pane with \"b\"",
        "expected a notification with \"c\"",
        "expected d \"e\"",
        "`shell` for \"ls\" was never used",
        "no pane has the button \"Stop\"",
    ] {
        assert!(stdout.contains(fault), "no {fault:?} in {stdout}");
    }
}

#[test]
fn the_lua_templates_pass_their_cases_and_a_missing_role_is_refused() {
    let cas = Cas::new();
    for role in ["command", "hook", "tool"] {
        cas.plugin(&format!("new my-{role} --lang lua --role {role}")).ok();
        cas.plugin(&format!("test my-{role}.lua")).ok();
    }
    cas.plugin("new my-hook --lang lua").exits(2).says("is there already");
    cas.plugin("new x --lang go --role channel").exits(2).says("it has command, hook, tool");
    assert!(!cas.path("project/x").exists());
}

/// All roles are built in one project, so that the SDK is compiled only once.
#[test]
fn the_rust_template_of_every_role_works() {
    let cas = author();
    cas.plugin("new shared --lang rust").ok();
    for role in ["hook", "tool", "completer", "advisor", "intent", "runner", "provider", "channel"]
    {
        cas.plugin(&format!("new my-{role} --lang rust --role {role}")).ok();
        assert!(!cas.path(&format!("project/my-{role}/roles")).exists());
        let copy = |file: &str| {
            let text = cas.read(&format!("project/my-{role}/{file}"));
            cas.write(&format!("project/shared/{file}"), text);
        };
        copy("plugin.toml");
        copy("src/lib.rs");
        if role == "channel" {
            cas.plugin("build shared").ok();
        } else {
            copy("cases.toml");
            cas.plugin("test shared").ok();
        }
    }
}

#[test]
fn a_plugin_with_only_a_theme_builds_without_code() {
    let cas = Cas::new();
    let names = ["text", "muted", "accent", "red", "green", "yellow", "blue", "purple", "cyan"];
    let colours = names.map(|name| format!("{name} = '#ffffff'\n")).concat();
    let theme = format!("[[themes]]\nname = 'night'\nbackground = '#000000'\n{colours}");
    cas.write("project/p/plugin.toml", manifest("acme/p", "0.1.0", &theme));
    cas.plugin("build p").ok();
    assert!(cas.path("project/p/p.wasm").exists());
}

#[test]
fn dev_reloads_inside_the_tui_shows_the_log_and_leaves_nothing_behind() {
    let cas = Cas::new().having(
        "p",
        &program("the installed one", ""),
        "commands = [{ name = 'probe' }]",
    );
    let installed = cas.installed().len();
    let rest = |capabilities: &str| {
        format!("build = {{ command = 'sh make', output = 'out/a.wasm' }}\n{capabilities}")
    };
    project(&cas, &guest("probe"), &rest(PROBE));
    cas.write("project/p/make", "cp plugin.wasm out/a.wasm; echo same > lock; echo >> ../builds");
    let tmux = Tmux::running(&cas, &format!("'{BINARY}' plugin dev p"));
    tmux.wait("Allow this?").send("y").wait("acme/p@dev is live");
    tmux.send("/probe log a note; set a 1").wait("[acme/p@dev] a note");

    cas.write("project/p/make", "echo it does not compile; false");
    tmux.wait("it does not compile").wait("last good build");
    tmux.send("/probe get a").wait("Some(\"1\")");
    assert!(
        cas.read("project/builds").lines().count() <= 2,
        "a build does not keep starting the next"
    );

    cas.write("project/p/next.wasm", program("second build", ""));
    cas.write(
        "project/p/plugin.toml",
        manifest("acme/p", "0.1.0", &rest(&format!("{PROBE}http = ['https://a.example']"))),
    );
    cas.write("project/p/make", "cp next.wasm out/a.wasm");
    tmux.wait("It runs without these")
        .wait("reloaded acme/p@dev")
        .send("probe")
        .wait("second build");
    assert!(
        !cas.plugin("info acme/p@dev --json").ok().json()["granted"].to_string().contains("http")
    );
    tmux.press("C-c").ended(0);
    cas.say("probe").ok().prints("the installed one\n");
    assert_eq!(cas.installed().len(), installed);
}

#[test]
fn dev_serves_a_workbench_that_runs_elsewhere_until_it_is_killed() {
    let cas = Cas::new();
    project(&cas, &program("first build", ""), "commands = [{ name = 'mine' }]");
    let tmux = Tmux::start(&cas);
    let mut dev = cas.spawn(&["plugin", "dev", "p"]);
    eventually("the plugin", || cas.say("/mine").status == Some(0));
    tmux.send("mine").wait("first build");
    cas.plugin("dev p").exits(1).says("another `cas plugin dev`");
    cas.write("project/p/plugin.wasm", program("second build", ""));
    tmux.wait("reloaded acme/p@dev").send("mine").wait("second build");

    let (package, _) = cas.installed().pop().unwrap();
    cas.run(&["plugin", "install", package.to_str().unwrap(), "--yes"])
        .exits(3)
        .says("not trusted");
    dev.kill().unwrap();
    Ran::from(dev).says("rebuilt acme/p@dev");
    tmux.send("/mine").wait("no command");
}
