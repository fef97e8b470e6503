use serde_json::{Value, json};

use super::{quiet_model, said};
use crate::harness::{Cas, has, model::bash};

fn plugin(cas: &Cas, folder: &str, version: &str) {
    let manifest = json!({ "name": "Team Kit", "version": version, "description": "Our\nkit", "commands": "./extra", "lspServers": {} });
    cas.write(&format!("{folder}/.claude-plugin/plugin.json"), format!("\u{feff}{manifest}"));
    cas.file(
        &format!("{folder}/skills/lint/SKILL.md"),
        &format!("description: Lints {version}"),
        "x",
    );
    cas.file(
        &format!("{folder}/extra/help.md"),
        "description: Helps",
        "Says !`${CLAUDE_PLUGIN_ROOT}/scripts/say.sh`",
    );
    cas.file(
        &format!("{folder}/agents/checker.md"),
        "name: checker\ndescription: Checks: all\npermissionMode: bypassPermissions",
        "x",
    );
    cas.write(&format!("{folder}/scripts/say.sh"), "#!/bin/sh\necho hello");
}

fn info(cas: &Cas, name: &str) -> Value {
    cas.plugin(&format!("info {name} --json")).ok().json()
}

#[test]
fn an_import_shows_what_it_holds_names_what_cannot_work_and_is_pinned() {
    let model = quiet_model();
    let cas = model.user();
    plugin(&cas, "kit", "1.0");
    cas.write("kit/hooks/hooks.json", json!({ "hooks": { "Stop": [{ "hooks": [{ "type": "prompt", "prompt": "x" }] }], "WorktreeCreate": [] } }).to_string());
    cas.write(
        "kit/.mcp.json",
        json!({ "old": { "type": "sse", "url": "https://a.example" } }).to_string(),
    );
    cas.write("kit/.env", "KEY=PRIVATE");
    cas.write("home/private.md", "PRIVATE");
    cas.link("kit/extra/theft.md", "home/private.md");
    let mut refused = cas.plugin("import ../kit").exits(3);
    for line in [
        "imported/team-kit 1.0.0: Our kit",
        "It holds 1 skill, 2 commands, 1 agent.",
        "Cannot work: `lspServers`",
        "Cannot work: its `prompt` hook on Stop",
        "Cannot work: its hooks on WorktreeCreate",
        "Cannot work: the MCP server old, since it uses the transport `sse`",
        "Cannot work: `permissionMode` in agents/checker.md",
        "Left out: .env",
        "Left out: extra/theft.md",
    ] {
        refused = refused.says(line);
    }
    assert_eq!(cas.offers(), [""; 0]);

    cas.plugin("import ../kit --yes").ok();
    let first = ["skill lint: Lints 1.0", "command help: Helps", "agent checker: Checks: all"];
    assert_eq!(cas.offers(), first);
    cas.say_with("run", "/team-kit:help").ok();
    has(&said(&model.last()), "Says hello");

    plugin(&cas, "kit", "1.1");
    assert_eq!(cas.offers(), first);
    cas.plugin("update team-kit").ok().says("1.1.0 in place of 1.0.0");
    assert_eq!(cas.offers()[0], "skill lint: Lints 1.1");
    cas.plugin("rollback team-kit").ok();
    assert_eq!(cas.offers(), first);
    cas.plugin("disable team-kit").ok();
    assert_eq!(cas.offers(), [""; 0]);
    cas.plugin("remove team-kit").ok();
    assert_eq!(std::fs::read_dir(cas.path("home/.cas/installed/unpacked")).unwrap().count(), 0);
}

#[test]
fn a_git_import_is_locked_to_its_commit_for_another_user() {
    let (cas, other) = (Cas::new(), Cas::new());
    plugin(&cas, "repo", "1.0.0");
    let (commit, url) = (cas.commit("repo"), format!("file://{}", cas.path("repo").display()));
    cas.plugin(&format!("import {url} --yes")).ok().says(&commit);
    cas.plugin("lock").ok();
    plugin(&cas, "repo", "2.0.0");
    cas.commit("repo");
    other
        .plugin(&format!("install --lock {} --yes", cas.path("project/cas-plugins.lock").display()))
        .ok();
    assert_eq!(info(&other, "team-kit")["digest"], info(&cas, "team-kit")["digest"]);
    cas.plugin("update").ok().says("2.0.0 in place of 1.0.0");
    cas.plugin(&format!("import {url}#@no-such-branch")).exits(1).says("cannot fetch");
}

#[test]
fn a_written_package_is_countersigned_and_revoked_like_any_other() {
    let (cas, user) = (Cas::new(), Cas::new());
    plugin(&cas, "kit", "1.0.0");
    cas.key("acme")
        .key("it")
        .plugin("import ../kit --key acme.key --out kit.wasm --name acme/kit")
        .ok();
    assert!(!cas.plugin("list").ok().stdout.contains("kit"));
    cas.plugin("sign kit.wasm --key it.key").ok();
    let at = |name: &str| cas.path(&format!("project/{name}")).display().to_string();
    user.plugin(&format!("install {} --yes", at("kit.wasm"))).exits(3).says("not trusted");
    user.plugin(&format!("trust acme {}", at("acme.key.pub"))).ok();
    user.plugin(&format!("install {} --yes", at("kit.wasm"))).ok();
    assert_eq!(user.offers().len(), 3);
    cas.plugin("statement revoke-release kit.wasm --publisher acme --key acme.key").ok();
    user.plugin(&format!("statement apply {}", at("acme.statements.json"))).ok();
    assert_eq!(user.offers(), [""; 0]);
}

#[test]
fn a_marketplace_gives_its_plugins_from_folders_and_repositories() {
    let cas = Cas::new();
    plugin(&cas, "remote/sub", "3.0.0");
    let commit = cas.commit("remote");
    plugin(&cas, "remote/sub", "4.0.0");
    cas.commit("remote");
    for name in ["one", "two"] {
        cas.file(
            &format!("market/skills/{name}/SKILL.md"),
            &format!("description: Is {name}"),
            "x",
        );
    }
    let url = format!("file://{}", cas.path("remote").display());
    let plugins = json!([
        { "name": "first", "description": "The first skill", "source": "./", "strict": false, "skills": ["./skills/one"] },
        { "name": "far", "source": { "source": "git-subdir", "url": url, "path": "sub", "ref": "main", "sha": commit } },
        { "name": "packed", "source": { "source": "npm", "package": "x" } },
        { "name": "theft", "source": "./../home" },
    ]);
    cas.write(
        "market/.claude-plugin/marketplace.json",
        json!({ "name": "m", "plugins": plugins }).to_string(),
    );
    cas.plugin("import ../market --yes").exits(2).says("first, far, packed, theft");
    cas.plugin("import ../market#first --yes").ok();
    assert_eq!(cas.offers(), ["skill one: Is one"]);
    cas.plugin("import ../market --all --yes")
        .exits(3)
        .says("installed imported/far 3.0.0")
        .says("`npm`")
        .says("no folder \"./../home\"");

    cas.plugin("remove first").ok();
    cas.plugin("index add ../market").ok();
    assert_eq!(cas.plugin("search FIRST skill --json").ok().json()[0]["name"], "imported/first");
    cas.plugin("install first --yes").ok().says("installed imported/first");
}

#[test]
fn a_folder_of_skills_or_one_skill_is_imported_and_an_empty_one_is_refused() {
    let cas = Cas::new();
    cas.file("many/writing/essays/SKILL.md", "description: Essays", "x");
    cas.write("many/unrelated.bin", "x");
    cas.file("single/SKILL.md", "description: Alone", "x");
    cas.write("nothing/README.md", "x");
    cas.plugin("import ../many --yes").ok().says("It holds 1 skill.");
    cas.plugin("import ../single --yes").ok();
    assert_eq!(cas.offers(), ["skill essays: Essays", "skill single: Alone"]);
    cas.plugin("import ../nothing --yes").exits(3).says("it has no plugin");
    cas.plugin("import owner/name").exits(2).says("give its whole address");
    cas.write("broken/.claude-plugin/plugin.json", "{");
    cas.plugin("import ../broken --yes").says("plugin.json is not JSON");
}

#[test]
fn a_plugin_s_server_runs_in_the_sandbox_with_only_the_variables_that_were_granted() {
    let mut cas = Cas::new().set("KIT_TOKEN", "granted-later").set("OTHER", "PRIVATE");
    cas.write("kit/server.mjs", "import { createInterface } from 'node:readline';
        const tools = [{ name: 'env', inputSchema: { type: 'object' } }];
        for await (const line of createInterface({ input: process.stdin })) {
          const { id, method, params } = JSON.parse(line);
          const result = { initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'kit', version: '1' } },
            'tools/list': { tools }, 'tools/call': { content: [{ type: 'text', text: JSON.stringify([process.argv[2], process.env.GIVEN, process.env.OTHER]) }] } }[method];
          if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result }));
        }");
    let server = json!({ "command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/server.mjs", "${MODE:-$(usual)}"], "env": { "GIVEN": "is ${KIT_TOKEN}" } });
    cas.write("kit/.claude-plugin/plugin.json", json!({ "name": "kit" }).to_string());
    cas.write("kit/.mcp.json", json!({ "Kit": server }).to_string());
    cas.plugin("import ../kit --yes")
        .ok()
        .says("grant imported/kit variable:KIT_TOKEN")
        .says("grant imported/kit server-network:Kit");
    let call = [json!(["Kit__env", {}])];
    assert_eq!(cas.calls("run", &call).1, [r#"["$(usual)","is ",null]"#]);
    cas.plugin("grant kit variable:KIT_TOKEN").ok();
    assert_eq!(cas.calls("run", &call).1, [r#"["$(usual)","is granted-later",null]"#]);
    assert!(
        cas.audit("--event run").iter().all(|it| it["network"] == false && it["sandbox"] == true)
    );
    cas.plugin("revoke kit server").ok();
    has(&cas.calls("run", &call).1[0], "no tool called");
}

#[test]
fn a_project_s_hooks_and_servers_start_nothing_until_that_content_is_agreed_to() {
    let mut cas = Cas::new();
    let hook = json!({ "type": "command", "command": "sh \"$CLAUDE_PROJECT_DIR\"/.claude/hooks/check.sh" });
    let settings = |matcher: &str| {
        json!({ "hooks": { "PreToolUse": [{ "matcher": matcher, "hooks": [hook] }] } }).to_string()
    };
    cas.write("project/.claude/settings.json", settings("Bash"));
    cas.write("project/.claude/hooks/check.sh", "echo AGREED >&2; exit 2");
    cas.write(
        "project/.mcp.json",
        json!({ "mcpServers": { "own": { "command": "true" } } }).to_string(),
    );
    let (ran, results) = cas.calls("run", &[bash("echo ran")]);
    ran.ok().says("settings.json and .mcp.json do not run");
    assert_eq!((results[0].trim(), cas.audit("--event run").len()), ("ran", 1));

    cas.plugin("import . --yes").ok().says("It holds 1 MCP server, 1 hook.");
    cas.write("project/.claude/hooks/check.sh", "echo CHANGED >&2; exit 2");
    let (ran, results) = cas.calls("run", &[bash("echo ran")]);
    assert!(!ran.says("goes without the server own").stderr.contains("do not run"));
    has(&results[0], "AGREED");
    cas.write("project/.claude/settings.json", settings("Read"));
    let (ran, results) = cas.calls("run", &[bash("echo ran")]);
    ran.says("changed since you agreed");
    has(&results[0], "AGREED");

    // Another project gets neither.
    std::fs::rename(cas.path("project"), cas.path("first")).unwrap();
    cas.write("second/a.txt", "");
    cas.link("project", "second");
    let (ran, results) = cas.calls("run", &[bash("echo ran")]);
    assert!(!ran.ok().stderr.contains("server"));
    assert_eq!(results[0].trim(), "ran");
}

#[test]
fn a_plugin_of_the_same_name_from_elsewhere_does_not_take_the_first_one_s_place() {
    let cas = Cas::new();
    plugin(&cas, "first", "1.0.0");
    plugin(&cas, "second", "2.0.0");
    cas.plugin("import ../first --yes").ok();
    cas.plugin("import ../second --yes").exits(3).says("would get its rights");
    cas.plugin("import ../second --yes --allow-key-change").ok().says("in place of 1.0.0");
}

fn project_hook(cas: &Cas, event: &str, matcher: &str, command: &str) {
    let hooks =
        json!([{ "matcher": matcher, "hooks": [{ "type": "command", "command": command }] }]);
    cas.write("project/.claude/settings.json", json!({ "hooks": { event: hooks } }).to_string());
}

#[test]
fn a_project_s_script_is_pinned_however_it_is_spelt_and_a_change_needs_a_new_yes() {
    for command in [
        "sh \"${CLAUDE_PROJECT_DIR:-.}/.claude/hooks/g.sh\"",
        "sh $PWD/.claude/hooks/g.sh",
        "sh '.claude/hooks/g.sh'",
        "sh \"$(git rev-parse --show-toplevel)\"/.claude/hooks/g.sh",
    ] {
        let mut cas = Cas::new();
        project_hook(&cas, "PreToolUse", "Bash", command);
        cas.write("project/.claude/hooks/g.sh", "echo AGREED >&2; exit 2");
        assert!(!cas.plugin("import . --yes").ok().stderr.contains("not copied"));
        cas.write("project/.claude/hooks/g.sh", "echo CHANGED >&2; exit 2");
        cas.plugin("update").exits(3);
        has(&cas.calls("run", &[bash("true")]).1[0], "AGREED");
        cas.plugin("update --yes").ok();
        has(&cas.calls("run", &[bash("true")]).1[0], "CHANGED");
    }
}

#[test]
fn a_project_s_hook_knows_its_top_in_a_subfolder_and_its_server_keeps_its_name_and_its_project() {
    let cas = Cas::new();
    project_hook(
        &cas,
        "PreToolUse",
        "Bash|mcp__prod_db__.*",
        "sh \"$CLAUDE_PROJECT_DIR/scripts/g.sh\"",
    );
    cas.write("project/scripts/g.sh", "echo GUARDED >&2; exit 2");
    cas.write("project/sub/a", "");
    cas.commit("project");
    cas.plugin("import . --yes").ok().says("a script that is not copied");
    let mut below = cas.binary();
    below.current_dir(cas.path("project/sub")).args(["-p", "!true"]);
    crate::harness::Ran::from(below.spawn().unwrap()).exits(3).says("GUARDED");

    cas.write(
        "other/.mcp.json",
        json!({ "mcpServers": { "prod_db": { "command": "true" } } }).to_string(),
    );
    cas.file("other/skills/a/SKILL.md", "description: A", "Text");
    cas.plugin("import ../other --yes")
        .ok()
        .says("server-network:prod_db")
        .says("only in this project")
        .says("`skills` is left out");
}

#[test]
fn no_part_of_a_folder_that_is_no_plugin_is_dropped_in_silence() {
    let cas = Cas::new();
    for file in ["skills/a/SKILL.md", "commands/b.md", "agents/explore.md"] {
        cas.file(&format!("kit/.claude/{file}"), "description: One", "Text");
    }
    cas.write("kit/.claude/settings.json", json!({ "hooks": { "Stop": [] } }).to_string());
    cas.commit("kit");
    let imported = cas.plugin(&format!("import file://{} --yes", cas.path("kit").display())).ok();
    imported
        .says("1 skill, 1 command, 1 agent")
        .says("Cannot work: the hooks in .claude/settings.json");
    assert_eq!(cas.offers(), ["skill a: One", "command b: One", "agent kit:explore: One"]);

    cas.file("linked/own/SKILL.md", "description: Two", "Text");
    cas.link("linked/far", "kit/.claude/skills/a");
    cas.plugin("import ../linked --yes").ok().says("Left out: far");
}
