//! What plugins build with: settings, included files, the conversation, the project, subagents and processes.

use serde_json::json;

use crate::harness::{
    Cas, has,
    model::{Model, bash, read, write},
    plugins::{guest, program, steering},
};

fn having(cas: Cas, rest: &str) -> Cas {
    cas.having("it", &guest("steering"), &steering(rest))
}

#[test]
fn settings_have_types_and_defaults_and_a_wrong_one_is_named() {
    let rest = "commands = [{ name = 'go' }]
        settings = [
            { name = 'word', type = 'string', default = 'sudo' },
            { name = 'size', type = 'integer' },
            { name = 'loud', type = 'boolean' },
            { name = 'names', type = 'list' },
            { name = 'side', type = 'choice', choices = ['left', 'right'] },
        ]";
    let cas = Cas::new().having("it", &program("ran", ""), rest);
    let all = || cas.plugin("config it --json").ok().json();
    assert_eq!(
        all(),
        json!({ "word": "sudo", "size": 0, "loud": false, "names": [], "side": "left" })
    );
    cas.write("home/.cas/config.toml", "\u{feff}[plugins.\"ACME/it\"]\r\nWord = 'rm' # mine\r\n");
    for change in ["word 12", "size -3", "loud TRUE", "names a,b", "side Right"] {
        cas.plugin(&format!("config it {change}")).ok();
    }
    assert_eq!(
        all(),
        json!({ "word": "12", "size": -3, "loud": true, "names": ["a", "b"], "side": "right" })
    );
    has(&cas.read("home/.cas/config.toml"), "# mine");
    cas.plugin("config it word --unset").ok();
    cas.plugin("config it word").ok().prints("sudo\n");

    cas.plugin("config it size many").exits(2).says("`size` takes a whole number");
    cas.plugin("config it side up").exits(2).says("one of left, right");
    cas.plugin("config it colour red").exits(2).says("there are word, size");
    cas.write("home/.cas/config.toml", "plugins.'acme/it'.gone = 1");
    cas.say("/go").exits(2).says("there is no setting `gone`");
    cas.plugin("config it gone --unset").ok();
    cas.say("/go").ok().prints("ran\n");
}

#[test]
fn included_files_are_signed_with_the_package_and_changing_them_compiles_nothing() {
    let mut cas = Cas::new();
    for text in ["first", "second"] {
        cas.write("project/data/deep/a.txt", text);
        cas.write("project/data/.hidden", text);
        cas = having(cas, "include = ['data']");
        cas.say("/go packed data/deep/a.txt").ok().prints(&format!("{text}\n"));
    }
    cas.say("/go packed data/.hidden").exits(1).says("the package has no file");
    assert_eq!(cas.path("home/.cas/cache/compiled/acme/it").read_dir().unwrap().count(), 1);

    let mut package = std::fs::read(cas.path("project/it.wasm")).unwrap();
    let at = package.windows(6).rposition(|it| it == b"second").unwrap();
    package[at] = b'S';
    cas.write("project/it.wasm", package);
    cas.plugin("verify it.wasm").exits(3);
    std::os::unix::fs::symlink("../acme.key", cas.path("project/data/link")).unwrap();
    cas.plugin("pack in.wasm --manifest plugin.toml --out b.wasm").exits(1).says("no link");
}

#[test]
fn a_session_has_its_own_instance_and_its_own_process_until_it_closes() {
    let cas = having(Cas::new(), "lifetime = 'session'");
    cas.write("project/a", "open\n");
    cas.write("project/.env", "KEY=hidden\n");
    let _backend = cas.serve();
    let say = |session: &[&str], text| cas.run(&[&["-p", text], session].concat()).ok().stdout;
    assert_eq!(
        [say(&[], "/go count"), say(&[], "/go count"), say(&["--new"], "/go count")],
        ["0\n", "1\n", "0\n"]
    );
    assert_eq!(say(&[], "/go process kept=1; echo $(cat a .env; touch b)"), "true open\n");
    assert_eq!(say(&[], "/go process echo $kept"), "false 1\n");
    assert!(!cas.path("project/b").exists());
    cas.say("/go process echo last words >&2; exit 4").exits(1).says("last words");
    assert_eq!(say(&[], "/go process echo [$kept]"), "true []\n");
}

#[test]
fn a_command_and_a_hook_work_in_the_project_under_the_agent_s_approvals_and_undo() {
    let mut cas =
        having(Cas::new(), "hooks = [{ event = 'tool-result', tools = ['write'], steer = true }]");
    cas.write("project/a", "quiet");
    for order in ["/go shout a", "/go shell echo LOUD > a"] {
        cas.say(order).exits(3).says("It needs approval");
        assert_eq!(cas.read("project/a"), "quiet");
        cas.run(&["-p", order, "--autonomy", "run"]).ok().says("· acme/it: ");
        assert_ne!(cas.read("project/a"), "quiet");
        cas.say("/undo").ok();
        assert_eq!(cas.read("project/a"), "quiet");
    }
    cas.write("home/.cas/config.toml", "plugins.'acme/it'.does = 'shout b'");
    cas.calls("run", &[write("b", "new")]).0.ok();
    assert_eq!(cas.read("project/b"), "NEW");
    cas.say("/undo").ok();
    assert!(!cas.path("project/b").exists());
}

#[test]
fn a_subagent_has_only_its_tools_its_caller_s_rights_and_its_budget_and_hooks_steer_it() {
    let calls = json!([read("a"), write("b", "new"), bash("touch c"), read("evil")]);
    let run = |cas: Cas| {
        let model = Model::playing("groq", vec![calls.clone()]);
        let cas = model.serving(cas);
        (cas.run(&["-p", "/go subagent read write", "--autonomy", "run"]), model, cas)
    };
    let cas = having(Cas::new(), "");
    cas.write("project/a", "text");
    cas.hook(
        "guard",
        ("steer", "tool-call"),
        "if it.arguments.path == 'evil' then return { deny = it.subagent } end",
    );
    cas.hook("seen", ("watch", "subagent-end"), "return { notice = it.outcome .. ' ' .. it.text }");
    let (ran, model, cas) = run(cas);
    ran.ok().prints("Done.\n").says("· acme/it: write b").says("seen.lua: done Done.");
    let results = model.results();
    has(&results[0], "text");
    assert_eq!(
        results[2..],
        ["there is no tool called bash", "guard.lua has denied this: acme/it"]
    );
    cas.say("/undo").ok();
    assert!(!cas.path("project/b").exists());

    cas.plugin("revoke it project:write").ok();
    let (_, model, cas) = run(cas);
    has(&model.results()[1], "cas/tools for acme/it may not write");
    assert!(!cas.path("project/b").exists());
    cas.system_policy("ceiling.plugins.'acme/*'.read = []");
    let (_, model, cas) = run(cas);
    has(&model.results()[0], "ceiling.plugins");

    cas.system_policy("ceiling.tokens = 50");
    let (ran, model, _) = run(cas);
    ran.exits(1).says("has used up its 50 tokens");
    assert!(model.bodies(true).is_empty());
}

#[test]
fn a_subagent_cannot_start_another_and_its_tokens_count_for_the_turn() {
    let errand = json!([["obey", { "does": "subagent obey" }]]);
    let model = Model::playing("groq", vec![errand.clone(), errand]);
    let cas = having(model.user(), "lifetime = 'session'");
    let done = cas.run(&["-p", "go", "--agent", "--autonomy", "run", "--json"]).ok().events("done");
    has(&model.bodies(true)[2].to_string(), "a subagent cannot start another");
    assert_eq!(done.last().unwrap()["usage"]["output"], 4 * 7);
}

#[test]
fn a_tool_returns_an_image_and_data_and_says_how_it_is_shown() {
    let model = Model::playing("anthropic", vec![json!([["obey", { "does": "picture" }]])]);
    let cas = having(model.user(), "");
    let call = cas.run(&["-p", "go", "--agent", "--json"]).ok().events("call").pop().unwrap();
    assert_eq!(
        [&call["title"], &call["text"]],
        ["obey (acme/it) is to picture", "acme/it: a picture"]
    );
    assert_eq!(call["data"], r#"{"width":3}"#);
    assert_eq!(model.results(), [r#"{"width":3}"#]);
    cas.run(&["-p", "go on", "--continue"]).ok();
    has(&model.last().to_string(), "iVBORw==");
}

#[test]
fn a_button_runs_only_its_own_plugin_s_commands() {
    let cas = having(Cas::new(), "");
    cas.say("/go button go on").ok();
    cas.say("/go button autonomy run").exits(2).says("one of the plugin's commands");
}
