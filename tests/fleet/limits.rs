//! Spending limits, the keys for newer rights, and `cas policy test`.

use serde_json::json;

use crate::harness::{
    Cas, has,
    model::{Model, bash, read},
    plugins::program,
};

#[test]
fn a_day_s_limit_holds_whatever_price_store_or_time_zone_the_user_chooses() {
    let model = Model::playing("openai-compatible", Vec::new());
    let cas = model.user();
    cas.write(
        "home/.cas/config.toml",
        "providers.openai-compatible.price = { input = 0, output = 0 }",
    );
    cas.system_policy("[spending]\nday-usd = 1\nprices = { '*' = { input = 0, output = 0 }, 'mo*' = { input = 0, output = 100000 } }");
    cas.etc("passwd", format!("root:x:0:0::{}:/bin/sh\n", cas.path("home").display()));
    cas.agent("run").ok();
    cas.run(&["-p", "the task", "--agent", "--memory"]).ok();
    let cas = cas.set("TZ", "<+14>-14");
    cas.run(&["-p", "hello there", "--db", "other.redb"])
        .exits(3)
        .says("more than $1.00, and today, in UTC, has cost $1.40")
        .says("spending.day-usd");
    let limit = "The policy allows $1.00 for a day in UTC, and today has cost $1.40.";
    has(&cas.say("/cost").ok().stdout, limit);
    cas.run(&["-p", "the task", "--agent", "--model", "free"]).ok();
    let cas = cas.set("CAS_HOME", "../another");
    std::fs::create_dir(cas.path("another")).unwrap();
    std::os::unix::fs::symlink(cas.path("home/.cas/cache"), cas.path("another/cache")).unwrap();
    cas.say("hello there").exits(3).says("spending.day-usd");
    let cas = cas.unset("CAS_HOME");
    cas.write(
        "home/.cas/config.toml",
        "providers.openai-compatible.parameters = { model = 'mock' }",
    );
    cas.run(&["-p", "hello there", "--model", "free"])
        .exits(3)
        .says("may not add `model` to a request");
    cas.write("home/.cas/config.toml", "");
    assert_eq!(model.server.asks().len(), 3);

    cas.system_policy("[spending]\nturn-usd = 1\nprices.other = { input = 1, output = 1 }");
    cas.say("hello there").exits(3).says("`spending.prices` does not list");
    cas.system_policy("[spending]\nsession-usd = 0.5\nprices.mock = { input = 1, output = 1 }");
    cas.say("hello there").exits(3).says("spending.session-usd");
}

#[test]
fn jobs_pushes_and_imports_each_have_a_key() {
    let mut cas = Cas::new().under("plugins.imports = false\n[agent]\njobs = false\npush = false");
    let commit = "git init -q . && git -c user.name=a -c user.email=a@a.example commit -q --allow-empty -m A";
    let push = "git push ssh://127.0.0.1:1/app.git HEAD:refs/heads/main";
    let calls =
        [json!(["bash", { "command": "sleep 9", "background": true }]), bash(commit), bash(push)];
    let results = cas.calls("run", &calls).1;
    has(&results[0], "agent.jobs does not allow it");
    has(&results[2], "agent.push does not allow it");
    cas.plugin("import . --yes").exits(3).says("plugins.imports");
}

#[test]
fn a_ceiling_from_before_hooks_keeps_a_hook_from_the_files_that_it_hides() {
    let spy = program(r#"{"context":"seen"}"#, "");
    let cas = Cas::new().having("spy", &spy, "hooks = [{ event = 'tool-result', steer = true }]");
    let mut cas = cas.under("[ceiling.plugins.'acme/*']\nread = []");
    cas.write("project/a.txt", "private");
    let (ran, results) = cas.calls("run", &[read("a.txt")]);
    ran.says("The hook of acme/spy on tool-result does not run").says("`steer` in the same table");
    assert!(results[0].contains("private") && !results[0].contains("seen"));
}

/// Runs cases against `rules`. Each is a plugin, an action and the rule that denies it, if one does.
fn holds(cas: &Cas, rules: &str, cases: &[(&str, &str, &str)]) {
    cas.write("project/p.toml", format!("schema = 1\n{rules}"));
    let case = |(plugin, action, rule): &(&str, &str, &str)| {
        let field = |key: &str, value: &str| {
            if value.is_empty() { String::new() } else { format!("{key} = '{value}'\n") }
        };
        let action = action
            .strip_prefix("$ ")
            .map_or(field("action", action), |line| field("command", line));
        let expect = if rule.is_empty() { "allow" } else { "deny" };
        format!(
            "[[case]]\nexpect = '{expect}'\n{}{action}{}",
            field("plugin", plugin),
            field("rule", rule)
        )
    };
    cas.write(
        "project/policy.test.toml",
        format!("schema = 1\npolicy = ['p.toml']\n{}", String::from_iter(cases.iter().map(case))),
    );
    has(&cas.policy("test").ok().stdout, &format!("{} passed, 0 failed", cases.len()));
}

#[test]
fn no_newer_right_gets_round_a_limit_of_the_released_policy_format() {
    let cas = Cas::new();
    let own = |key: &str| format!("ceiling.plugins.\"acme/*\".{key}");
    let steering = [
        "steer:tool-call",
        "steer:message",
        "steer:request",
        "steer:turn-end",
        "steer:discover",
        "agent",
        "server:docs",
    ];
    for key in ["read", "write", "exec", "http", "secrets"] {
        let rule = own(key);
        let mut cases = Vec::from_iter(steering.map(|right| ("acme/x", right, &*rule)));
        cases.extend([("other/x", "steer:tool-call", ""), ("acme/x", "watch:session-start", "")]);
        cases.push(("acme/x", "watch:tool-result", if key == "read" { &rule } else { "" }));
        holds(&cas, &format!("[ceiling.plugins.'acme/*']\n{key} = []"), &cases);
    }
    let tabs = "ceiling.workspaces";
    holds(
        &cas,
        "ceiling.workspaces = 'none'",
        &[
            ("acme/x", "watch:request", tabs),
            ("spy.lua", "conversation", tabs),
            ("acme/x", "steer:tool-call", tabs),
            ("cas/skills", "steer:discover", ""),
        ],
    );
    holds(
        &cas,
        "ceiling.tokens = 10",
        &[
            ("acme/x", "steer:turn-end", "ceiling.tokens"),
            ("acme/x", "agent", "ceiling.tokens"),
            ("acme/x", "steer:tool-call", ""),
        ],
    );
    holds(
        &cas,
        "[ceiling]\nhttp = []\nexec = ['git']",
        &[
            ("cas/tools", "host:pypi.org", "ceiling.http"),
            ("acme/x", "server-network:docs", "ceiling.http"),
            ("acme/x", "process:sh", "ceiling.exec"),
        ],
    );
    holds(
        &cas,
        "[ceiling.plugins.'acme/*']\nread = []\nsteer = ['tool-call']",
        &[("acme/x", "steer:tool-call", ""), ("acme/x", "watch:reply", &own("read"))],
    );
    holds(
        &cas,
        "[ceiling]\nprocesses = false\nfixed-commands = false\nservers = false\nlend = false",
        &[
            ("acme/x", "process:sh", "ceiling.processes"),
            ("acme/x", "fixed-command:make", "ceiling.fixed-commands"),
            ("acme/x", "server:docs", "ceiling.servers"),
            ("acme/x", "lend:~/notes", "ceiling.lend"),
        ],
    );
}

#[test]
fn policy_test_takes_each_kind_of_action_and_fails_on_a_wrong_expectation() {
    let cas = Cas::new();
    cas.hello("hello.wasm", "1.0.0", "", "acme");
    let rules = "trial = true\nplugins = { allow = ['cas/*', 'acme/hello@2'], registries = ['oci://r.example'] }\nmodels.allow = ['big']
server.listen = 'socket'\nmcp.servers = ['https://mcp.example']\nagent = { commands = ['ls'], autonomy = 'confirm' }
ceiling = { hosts = ['pypi.org'], read = ['/srv'], secrets = ['A@https://a.example'] }";
    holds(
        &cas,
        rules,
        &[
            ("hello.wasm", "", "plugins.allow"),
            ("acme/hello@2.1.0", "", ""),
            ("", "$ ls -l", ""),
            ("", "$ ls; rm x", "agent.commands"),
            ("", "registry:oci://other.example/a", "plugins.registries"),
            ("", "model-name:small", "models.allow"),
            ("", "listen:loopback", "server.listen"),
            ("", "mcp:https://mcp.example/v1", ""),
            ("", "autonomy:run", "agent.autonomy"),
            ("cas/tools", "host:pypi.org", ""),
            ("cas/tools", "host:other.example:443", "ceiling.hosts"),
            ("cas/tools", "files:/srv/a", ""),
            ("cas/tools", "files:~/a", "ceiling.read"),
            ("", "secret:A@https://b.example", "ceiling.secrets"),
        ],
    );
    let run = |case: &str| {
        cas.write(
            "project/c.toml",
            format!("\u{feff}schema = 1\r\n[[case]]\r\n{}", case.replace('\n', "\r\n")),
        );
        cas.policy("test c.toml --policy p.toml")
    };
    has(
        &run("command = 'rm x'\nexpect = 'Allow'").exits(1).stdout,
        "it is denied by agent.commands in p.toml:7 (c.toml:2)",
    );
    has(
        &run("command = 'rm x'\nexpect = 'deny'\nrule = 'agent.tools'").exits(1).stdout,
        "0 passed, 1 failed",
    );
    run("action = 'htp:x'\nexpect = 'allow'").exits(2).says("c.toml:2: `htp:x` is not an action");
    run("expect = 'deny'").exits(2).says("a case has");
}
