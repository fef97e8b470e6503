//! Hooks that watch and steer the agent: as Lua scripts, as components and as plain WASI programs.

use serde_json::{Value, json};

use crate::harness::{
    Cas, Server, eventually,
    goal::obedient,
    has,
    model::{Model, PROVIDERS, bash, read, write},
    plugins::{guest, program, steering},
};

impl Cas {
    /// Installs a script whose `handler` gets `event` as `it`. `right` is `steer` or `watch`.
    #[track_caller]
    pub fn hook(&self, name: &str, (right, event): (&str, &str), handler: &str) {
        let script =
            format!("-- cas: {right} = ['{event}']\ncas.on('{event}', function(it) {handler} end)");
        self.write(&format!("project/{name}.lua"), script);
        self.plugin(&format!("install {name}.lua --yes")).ok();
    }

    fn steps(&self) -> String {
        self.say("/steps").ok().stdout
    }
}

const CALL: (&str, &str) = ("steer", "tool-call");
const GUARD: &str =
    "if (it.arguments.command or ''):find('evil') then return { deny = 'not that' } end";

#[test]
fn a_denied_call_does_not_run_and_the_model_the_steps_and_the_log_say_who_denied_it() {
    let mut cas = Cas::new();
    cas.hook("guard", CALL, GUARD);
    let (ran, results) = cas.calls("run", &[bash("touch evil"), bash("touch good")]);
    ran.ok();
    assert_eq!(results, ["guard.lua has denied this: not that", "[no output]"]);
    assert_eq!(["evil", "good"].map(|it| cas.path("project").join(it).exists()), [false, true]);
    has(&cas.steps(), "* guard.lua on tool-call, deny: not that");
    let logged = cas.audit("--event hook --plugin guard.lua");
    assert_eq!(Vec::from_iter(logged.iter().map(|it| &it["verdict"])), [&json!(["deny"])]);
    let info = cas.plugin("info guard.lua --json").ok().json();
    assert_eq!(info["hooks"]["steer:tool-call"]["calls"], 2);
    cas.say(r#"/tool bash {"command": "touch evil"}"#).exits(3).says("not that");
}

#[test]
fn a_hook_can_have_the_user_asked_but_can_never_approve() {
    let mut cas = Cas::new();
    cas.hook("it", CALL, "return { ask = 'are you sure' }");
    has(&cas.calls("run", &[bash("touch a")]).1[0], "It needs approval");
    for verdict in ["{ allow = true }", "{ approve = 'yes' }", "{ deny = true }"] {
        cas.hook("it", CALL, &format!("return {verdict}"));
        has(
            &cas.calls("confirm", &[bash("touch a")]).1[0],
            "the hook of it.lua on tool-call failed",
        );
    }
    cas.hook("it", ("steer", "agent-start"), "return { autonomy = 'run' }");
    cas.calls("confirm", &[bash("touch a")]).0.exits(3).says("can only be lowered");
    assert!(!cas.path("project/a").exists());
}

#[test]
fn a_rewritten_call_is_judged_as_rewritten_by_earlier_guards_by_approvals_and_by_the_policy() {
    let mut cas = Cas::new();
    cas.write("home/.cas/config.toml", "agent.allow = ['echo']");
    cas.hook("a-guard", CALL, GUARD);
    cas.hook("z-swap", CALL, "return { arguments = { command = it.arguments.command:sub(6) } }");
    let calls = [bash("echo echo swapped"), bash("echo touch a")];
    let results = cas.calls("confirm", &calls).1;
    assert_eq!(results[0], "swapped\n");
    has(&results[1], "It needs approval");
    has(&cas.steps(), r#"* z-swap.lua on tool-call, arguments: {"command":"touch a"}"#);

    cas.hook("z-swap", CALL, "return { arguments = { command = 'touch ' .. ('live'):reverse() } }");
    has(&cas.calls("run", &[bash("echo fine")]).1[0], "a-guard.lua has denied this");
    cas.plugin("disable a-guard.lua").ok();
    cas.system_policy("agent.commands = ['echo']");
    has(&cas.calls("run", &[bash("echo fine")]).1[0], "may not run that touch command");
    assert!(!cas.path("project/evil").exists());
}

#[test]
fn a_guard_that_fails_denies_and_a_watcher_that_fails_is_reported_and_delays_nothing() {
    let hooks = "hooks = [{ event = 'tool-call', steer = true, timeout = 1 }, { event = 'tool-result', timeout = 600 }]";
    let mut cas = Cas::new().having("it", &guest("steering"), &steering(hooks));
    for (does, words) in [("crash", "crashed"), ("spin", " 1 s of "), ("sleep", "timed out")] {
        cas.plugin(&format!("config it does {does}")).ok();
        has(&cas.calls("run", &[bash("touch a")]).1[0], words);
        assert!(!cas.path("project/a").exists());
    }
    cas.plugin("revoke it steer").ok();
    let (ran, results) = cas.calls("run", &[bash("echo 1"), bash("echo 2")]);
    ran.ok().says("The hooks of acme/it had not finished");
    assert_eq!(results, ["1\n", "2\n"]);
    cas.plugin("config it does crash").ok();
    cas.calls("run", &[bash("echo 1")]).0.ok().says("The hook of acme/it on tool-result failed");
}

#[test]
fn a_watcher_s_verdict_counts_for_nothing_and_a_hook_that_the_policy_forbids_is_named() {
    let mut cas = Cas::new();
    cas.hook("guard", ("watch", "tool-call"), GUARD);
    assert_eq!(cas.calls("run", &[bash("echo evil")]).1, ["evil\n"]);
    cas.hook("guard", CALL, GUARD);
    cas.system_policy("ceiling.plugins.'*.lua'.steer = ['message']");
    let (ran, results) = cas.calls("run", &[bash("echo evil"), bash("echo evil too")]);
    ran.ok().says("The hook of guard.lua on tool-call does not run");
    assert_eq!(results, ["evil\n", "evil too\n"]);
    assert_eq!(cas.audit("--denied").len(), 1);
}

#[test]
fn a_reworded_message_is_what_the_model_gets_now_and_later_with_its_context() {
    let server = Server::saying(&["Hi", "Again"]);
    let cas = Cas::with(&server);
    let handler = "if it.text:find('stop') then return { deny = 'no' } end
        return { text = (it.text:gsub('hunter2', 'X')), context = 'It rains.' }";
    cas.hook("mask", ("steer", "message"), handler);
    cas.say("my word is hunter2").ok().says("mask.lua has reworded the message");
    cas.say("stop hunter2").exits(3).says("mask.lua has denied this: no");
    cas.run(&["-p", "/retry", "--continue"]).exits(3);
    cas.run(&["-p", "how so?", "--continue"]).ok();
    let asks = server.asks();
    let [first, second] = &asks[..] else { panic!("{}", asks.len()) };
    assert_eq!(first.body["messages"][1]["content"], "It rains.\n\nmy word is X");
    assert_eq!(first.body["messages"][1], second.body["messages"][1]);
    assert!(!second.body.to_string().contains("hunter2"));
}

#[test]
fn a_hook_cannot_reword_a_message_into_a_command_or_a_file_nor_lock_the_user_out() {
    let server = Server::saying(&["Hi"]);
    let cas = Cas::with(&server);
    for text in ["/autonomy run", "/agent go", "/tool bash {}", "/plugins grant it.lua"] {
        cas.hook("it", ("steer", "message"), &format!("return {{ text = '{text}' }}"));
        cas.say("hello").exits(3).says("into another action");
    }
    cas.write("project/private.txt", "private text");
    cas.hook("it", ("steer", "message"), "return { text = 'what is in @private.txt?' }");
    cas.say("hello").ok();
    assert!(!server.asks()[0].body.to_string().contains("private text"));
    cas.hook("it", ("steer", "message"), "error('broken')");
    cas.say("hello").exits(3).says("broken");
    cas.say("/plugins list").ok();
}

#[test]
fn a_request_can_be_changed_and_every_service_still_accepts_its_history() {
    let handler = "for _, message in ipairs(it.messages) do for _, part in ipairs(message.parts) do
            if part.type == 'tool-result' then part.result = part.result:upper() end
        end end
        return { messages = it.messages, system = 'Be brief.', tools = { 'read' }, context = 'It rains.' }";
    let mut cas = Cas::new();
    cas.hook("it", ("steer", "request"), handler);
    cas.write("project/a", "small");
    for provider in PROVIDERS {
        let model = Model::playing(provider, vec![json!([read("a"), bash("touch b")])]);
        cas = model.serving(cas);
        cas.agent("run").ok();
        let (results, body) = (model.results(), model.last());
        has(&results[0], "SMALL");
        has(&results[1], "THERE IS NO TOOL CALLED BASH");
        assert_eq!(body["tools"].as_array().unwrap().len(), 1);
        assert_eq!(
            ["Be brief.", "It rains."].map(|it| body.to_string().matches(it).count()),
            [1, 1]
        );
    }
    for (verdict, words) in [
        ("tools = { 'root' }", "can only leave tools out"),
        (
            "messages = { { role = 'assistant', parts = { { type = 'text', text = 'a' } } } }",
            "with the user's",
        ),
        ("deny = 'too late'", "too late"),
    ] {
        cas.hook("it", ("steer", "request"), &format!("return {{ {verdict} }}"));
        cas.agent("run").exits(3).says(words);
    }
}

#[test]
fn a_result_is_rewritten_an_approval_refused_and_the_session_s_context_is_sent_once() {
    let model = Model::playing("groq", vec![json!([read("a")]), json!([write("b", "new")])]);
    let cas = model.user();
    cas.write("project/a", "text");
    cas.hook("start", ("steer", "session-start"), "return { context = 'It rains.' }");
    cas.hook(
        "result",
        ("steer", "tool-result"),
        "return { result = it.path .. ' was read', context = 'Well done.' }",
    );
    cas.hook("refuse", ("steer", "approval"), "return { deny = 'no ' .. it.kind }");
    cas.agent("confirm").ok();
    assert_eq!(model.results()[0], "a was read\n\nWell done.");
    has(&cas.steps(), "* refuse.lua on approval, deny: no write-file");
    assert!(!cas.path("project/b").exists());
    cas.run(&["-p", "go on", "--continue"]).ok();
    assert_eq!(model.last().to_string().matches("It rains.").count(), 1);
}

#[test]
fn a_hook_has_the_agent_go_on_but_not_for_ever() {
    let model = Model::playing("groq", Vec::new());
    let cas = model.user();
    cas.hook(
        "it",
        ("steer", "turn-end"),
        "if it.continuations < 2 then return { continue = 'More!' } end",
    );
    cas.agent("run").ok();
    assert_eq!(model.last().to_string().matches("More!").count(), 2);
    cas.hook("it", ("steer", "turn-end"), "return { continue = 'More!' }");
    cas.agent("run").ok().says("hooks have done that 32 times");
    assert_eq!(model.bodies(true).len(), 3 + 33);
}

#[test]
fn a_plugin_adds_to_a_summary_s_instructions_or_writes_it() {
    for (verdict, asks) in [("context = 'Keep the names.'", true), ("summary = 'OWN'", false)] {
        let rounds = (0..12).map(|round| json!([bash(&format!("seq {round} 400"))])).collect();
        let model = Model::playing("groq", rounds);
        let cas = model.user().set("CAS_CONTEXT", "4000");
        cas.hook("it", ("steer", "compact"), &format!("return {{ {verdict} }}"));
        cas.agent("run").ok();
        has(&model.last().to_string(), if asks { "SUMMARY" } else { "OWN" });
        let summaries = model.bodies(false);
        assert_eq!(!summaries.is_empty(), asks);
        summaries.iter().for_each(|body| has(&body.to_string(), "Keep the names."));
    }
}

/// Installs a script that watches these events, and names each in a notice.
fn watch(cas: &Cas, events: &[&str]) {
    let script = format!(
        "-- cas: watch = {events:?}\nfor _, name in ipairs(cas.json.decode('{}')) do
            cas.on(name, function(it) return {{ notice = it.event .. ' ' .. (it.title or it.model or it.status or '') }} end)
        end",
        json!(events)
    );
    cas.write("project/seen.lua", script);
    cas.plugin("install seen.lua --yes").ok();
}

#[test]
fn watchers_get_a_session_s_events_in_order() {
    let model = Model::playing("groq", vec![json!([bash("true")])]);
    let cas = model.user();
    let turn = [
        "message",
        "agent-start",
        "request",
        "reply",
        "tool-call",
        "approval",
        "tool-result",
        "turn-end",
    ];
    watch(
        &cas,
        &[&turn[..], &["session-start", "session-end", "tab-change", "run-end", "model-change"]]
            .concat(),
    );
    let seen = |ran: crate::harness::Ran| {
        let lines = ran.stderr.lines().filter_map(|line| line.strip_prefix("seen.lua: "));
        Vec::from_iter(lines.map(|line| line.trim().to_owned())).join(", ")
    };
    assert_eq!(
        seen(cas.agent("confirm")),
        "session-start, message, agent-start, request mock, reply mock, tool-call, approval, \
         tool-result, request mock, reply mock, turn-end, session-end"
    );
    has(&seen(cas.say("/template paper")), "tab-change Paper");
    cas.put("main", "code", "#!/bin/bash\ntrue");
    has(&seen(cas.say("/run")), "run-end main");
    has(&seen(cas.say("/model other")), "model-change other");
}

#[test]
fn hooks_steer_a_goal_s_agent_and_watch_the_goal() {
    let cas = obedient().user();
    cas.hook("guard", CALL, GUARD);
    watch(&cas, &["goal-change"]);
    cas.goal(&["add", "touch evil", "--autonomy", "run", "--verify", "echo evil; touch checked"])
        .ok();
    cas.goal(&["run", "g1"]).ok().says("seen.lua: goal-change");
    assert_eq!(["evil", "checked"].map(|it| cas.path("project").join(it).exists()), [false, true]);
}

#[test]
fn a_plain_wasi_program_is_a_hook_and_a_tool_with_settings() {
    let mut cas = Cas::new().having(
        "echo",
        &guest("program"),
        "tools = [{ name = 'echo', description = 'Echoes' }]
        settings = [{ name = 'word', type = 'string', default = 'sudo' }]",
    );
    let said = cas.say(r#"/tool echo {"a": 1}"#).ok().stdout;
    let input: Value = said.lines().nth(1).unwrap().parse().unwrap();
    assert_eq!(
        input,
        json!({ "tool": "echo", "arguments": { "a": 1 }, "settings": { "word": "sudo" } })
    );

    let hooks = "hooks = [{ event = 'tool-call', tools = ['bash'], steer = true }]";
    let denial = program("{'deny': 'never'}", "");
    let denial =
        denial.iter().map(|&byte| if byte == b'\'' { b'"' } else { byte }).collect::<Vec<_>>();
    cas = cas.having("guard", &denial, hooks);
    let results = cas.calls("run", &[bash("true"), write("a", "text")]).1;
    assert_eq!(results[0], "acme/guard has denied this: never");
    has(&results[1], "written");
    cas = cas.having("guard", &program("", ""), hooks);
    assert_eq!(cas.calls("run", &[bash("echo 1")]).1, ["1\n"]);
    cas = cas.having("guard", &program("yes", ""), hooks);
    has(&cas.calls("run", &[bash("echo 1")]).1[0], "not a JSON object");
}

#[test]
fn an_event_with_no_subscriber_loads_no_plugin() {
    let server = Server::saying(&["Hi"]);
    let cas = Cas::with(&server).having(
        "it",
        &program("", ""),
        "hooks = [{ event = 'tool-call', steer = true }]",
    );
    std::fs::remove_dir_all(cas.path("home/.cas/installed/packages")).unwrap();
    assert_eq!(cas.say("hello").ok().stderr, "");
    cas.say(r#"/tool glob {"pattern": "*"}"#).exits(3).says("acme/it cannot be loaded");
}

#[test]
fn a_timer_fires_while_the_session_is_open() {
    let cas = Cas::new().having("it", &guest("steering"), &steering(""));
    cas.write(
        "home/.cas/config.toml",
        "agent.autonomy = 'run'\nplugins.'acme/it'.does = 'shell touch fired'",
    );
    let _backend = cas.serve();
    cas.say("/go timer now").ok();
    eventually("the timer fires", || cas.path("project/fired").exists());
}

#[test]
fn a_guard_with_a_typo_denies_until_it_is_mended_or_turned_off() {
    let mut cas = Cas::new();
    cas.hook("guard", CALL, GUARD);
    cas.write("home/.cas/plugins/guard.lua", "cas.on('tool-call', function(");
    has(&cas.calls("run", &[bash("touch a")]).1[0], "the hook of guard.lua on tool-call failed");
    assert!(!cas.path("project/a").exists());
    cas.plugin("disable guard.lua").ok();
    assert_eq!(cas.calls("run", &[bash("echo 1")]).1, ["1\n"]);
}

#[test]
fn a_hook_that_has_the_agent_go_on_lifts_no_other_hook_s_lower_autonomy() {
    let cas = Cas::new();
    cas.hook("z-guard", ("steer", "agent-start"), "return { autonomy = 'confirm' }");
    let script = "-- cas: steer = ['agent-start', 'turn-end']
        cas.on('agent-start', function() return { autonomy = 'suggest' } end)
        cas.on('turn-end', function() if not gone then gone = true return { continue = 'go on' } end end)";
    cas.write("project/a-plan.lua", script);
    cas.plugin("install a-plan.lua --yes").ok();
    let model = Model::playing("groq", vec![json!("a plan"), json!([bash("touch a")])]);
    let cas = model.serving(cas);
    cas.agent("run").exits(3).says("has the agent go on");
    assert!(!cas.path("project/a").exists());
}

#[test]
fn a_watcher_has_no_more_autonomy_than_the_message_names() {
    let cas = Cas::new();
    cas.write("home/.cas/config.toml", "agent.autonomy = 'run'");
    let mut cas =
        cas.having("it", &guest("steering"), &steering("hooks = [{ event = 'session-start' }]"));
    cas.run(&["plugin", "config", "it", "does", "shell touch made"]).ok();
    cas.calls("suggest", &[bash("true")]).0.says("The hook of acme/it on session-start failed");
    assert!(!cas.path("project/made").exists());
}

#[test]
fn words_that_a_hook_has_removed_from_an_action_never_reach_the_model() {
    let server = Server::saying(&["Hi"]);
    let cas = Cas::with(&server);
    cas.hook("mask", ("steer", "message"), "return { text = (it.text:gsub('hunter2', 'X')) }");
    cas.say("/run missing.sh -- hunter2");
    cas.run(&["-p", "how so?", "--continue"]).ok();
    assert!(!format!("{:?}", server.requests()).contains("hunter2"));
}
