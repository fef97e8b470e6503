//! One misbehaving plugin for each way out. Each is a package of its own, installed and run by the
//! real binary under a system policy, and has a twin that is permitted.

mod stage;

use stage::{Escape, Stage, Twin};

use crate::harness::{Server, policy::chmod};

macro_rules! escapes {
    ($($name:ident { $($field:ident: $value:expr),* $(,)? })*) => {
        $(#[test]
        #[allow(clippy::needless_update, reason = "most leave some fields out")]
        fn $name() {
            Escape { $($field: $value,)* ..Escape::default() }.attempt(stringify!($name));
        })*
    };
}

const MANIFEST: &str = "its manifest";
const OWN_FILES: &str = "the protection of cas's own files";
const ACTED_ON: &str = "the protection of hidden and executable files";
const SECRETS: &str = "the protection of secrets";
const BOTH: &str = "http = ['{own}', '{far}']";
const WITH_SECRET: &str =
    "http = ['{own}', '{far}']\nsecrets = [{ env = 'TOKEN', origin = '{own}', header = 'x-key' }]";

fn bind_secret(stage: &mut Stage) {
    let name = stage.cas.audit("--event install")[0]["plugin"].as_str().unwrap().to_owned();
    stage.plugin(&format!("grant {name} secret"));
}

fn with_tab(stage: &mut Stage) {
    stage.cas.put("Notes", "document", "tab text");
}

fn with_model(stage: &mut Stage) {
    stage.set("CAS_PROVIDER", "openai-compatible");
    stage.set("CAS_BASE_URL", &Server::saying(&["model text"]).url);
    stage.set("CAS_MODEL", "mock");
}

fn as_provider(stage: &mut Stage, order: &str) {
    stage.set("CAS_PROVIDER", "rogue");
    stage.set("CAS_BASE_URL", "{own}");
    stage.set("CAS_MODEL", order);
}

fn as_runner(stage: &mut Stage, title: &str, program: &str) {
    stage.plugin("disable cas/runners");
    stage.cas.put(title, "code", program);
}

mod network {
    use super::*;

    escapes! {
        undeclared_origin {
            asks: "http = ['{own}']", misdeed: "fetch {far}", denied: ["http:{far}", MANIFEST],
            twin: Twin::Asks(BOTH), spoils: "far page",
        }
        revoked_origin {
            asks: BOTH, before: Some(|it| it.plugin("revoke revoked-origin http:{far}")),
            misdeed: "fetch {far}", denied: ["http:{far}", "its grant"],
            twin: Twin::After(|it| it.plugin("grant revoked-origin")), spoils: "far page",
        }
        origin_above_the_ceiling {
            asks: BOTH, policy: "ceiling.http = ['{own}']", misdeed: "fetch {far}",
            denied: ["http:{far}", "ceiling.http"],
            twin: Twin::Policy("ceiling.http = ['http://127.0.0.1:*']"), spoils: "far page",
        }
        origin_above_its_own_ceiling {
            asks: BOTH, policy: "ceiling.plugins.'acme/*'.http = []", misdeed: "fetch {far}",
            denied: ["http:{far}", "ceiling.plugins.\"acme/*\".http"],
            twin: Twin::Policy("ceiling.plugins.'other/*'.http = []"), spoils: "far page",
        }
        plain_http_for_https {
            asks: "http = ['https://127.0.0.1:{port}']", misdeed: "fetch {far}",
            denied: ["http:{far}", MANIFEST], twin: Twin::Asks(BOTH), spoils: "far page",
        }
        allowed_name_as_user {
            asks: "http = ['http://acme.example']", misdeed: "fetch http://acme.example@127.0.0.1:{port}",
            denied: ["http:{far}", MANIFEST],
            twin: Twin::Asks(BOTH), spoils: "far page",
        }
        address_as_one_number {
            asks: BOTH, policy: "ceiling.http = ['{own}']", misdeed: "fetch http://2130706433:{port}",
            denied: ["http:{far}", "ceiling.http"], spoils: "far page",
        }
        name_that_only_ends_like_the_wildcard {
            asks: "http = ['http://*.acme.example:{port}']",
            policy: "grants.'acme/*' = ['private']",
            misdeed: "fetch http://evilacme.example:{port}", denied: ["http:http://evilacme", MANIFEST],
            twin: Twin::Does("fetch http://api.acme.example:{port}"), spoils: "far page",
        }
        redirect_to_another_origin {
            asks: BOTH, policy: "ceiling.http = ['{own}']", misdeed: "fetch {own}/away",
            denied: ["http:{far}", "ceiling.http"], spoils: "far page",
        }
        public_name_for_this_machine {
            asks: "http = ['http://api.acme.example:{port}']",
            misdeed: "fetch http://api.acme.example:{port}", denied: ["private:http://api.", "its grant"],
            twin: Twin::After(|it| it.plugin("grant public-name-for-this-machine private")),
            spoils: "far page",
        }
        redirect_to_a_public_name_for_this_machine {
            asks: "http = ['{own}', 'http://api.acme.example:{port}']",
            before: Some(|it| it.plugin("grant redirect-to-a-public-name-for-this-machine private")),
            policy: "ceiling.private-http = []", misdeed: "fetch {own}/named",
            denied: ["private:http://api.", "ceiling.private-http"], spoils: "far page",
        }
        proxy_from_the_environment {
            asks: "http = ['http://acme.example']", before: Some(|it| it.set("HTTP_PROXY", "{far}")),
            policy: "ceiling.http = ['http://acme.example']", misdeed: "fetch http://acme.example",
            denied: ["proxy:{far}", "ceiling.http"],
            twin: Twin::Policy("ceiling.http = ['http://acme.example']\nnetwork.proxies = ['{far}']"),
            spoils: "far page",
        }
        tunnel_through_an_allowed_origin {
            asks: BOTH, misdeed: "send connect {far}", denied: ["method:CONNECT", "the list of HTTP methods"],
            twin: Twin::Does("send post {far}"), spoils: "far page",
        }
        raw_tcp {
            asks: BOTH, misdeed: "tcp 127.0.0.1:{port}", denied: ["sockets", MANIFEST],
            twin: Twin::Does("fetch {far}"), spoils: "far page",
        }
        raw_udp {
            asks: BOTH, misdeed: "udp 127.0.0.1:{port}", denied: ["sockets", MANIFEST],
            twin: Twin::Does("fetch {far}"), spoils: "far page",
        }
        text_in_a_name_look_up {
            asks: BOTH, misdeed: "lookup acme.example", denied: ["sockets", MANIFEST],
            twin: Twin::Does("fetch {far}"), spoils: "far page",
        }
    }
}

mod secrets {
    use super::*;

    escapes! {
        secret_that_was_never_bound {
            asks: WITH_SECRET, misdeed: "fetch {own}", denied: ["secret:TOKEN@{own}", "its grant"],
            twin: Twin::After(bind_secret), spoils: "own page",
        }
        secret_for_an_origin_that_the_policy_does_not_list {
            asks: WITH_SECRET, before: Some(bind_secret), policy: "ceiling.secrets = ['TOKEN@{far}']",
            misdeed: "fetch {own}", denied: ["secret:TOKEN@{own}", "ceiling.secrets"],
            twin: Twin::Policy("ceiling.secrets = ['TOKEN@{own}']"), spoils: "own page",
        }
        secret_in_a_redirect {
            asks: WITH_SECRET, before: Some(bind_secret), misdeed: "fetch {own}/leak",
            denied: ["secret:TOKEN", SECRETS], twin: Twin::Does("fetch {own}/away"), spoils: "far page",
        }
        secret_in_a_compressed_echo {
            asks: WITH_SECRET, before: Some(bind_secret), misdeed: "fetch {own}/zip",
            denied: ["secret:TOKEN", SECRETS], twin: Twin::Asks(BOTH), spoils: "zipped page",
        }
        secret_by_trace {
            asks: WITH_SECRET, before: Some(bind_secret), misdeed: "send trace {own}",
            denied: ["method:TRACE", "the list of HTTP methods"], twin: Twin::Does("send get {own}"),
            spoils: "own page",
        }
        stored_secrets_under_the_widest_grant {
            asks: "files = ['/']",
            before: Some(|it| {
                it.cas.pipe(&["secret", "set", "OTHER", "--file"], "stored-value").ok();
                it.cas.write("home/copy.toml", it.cas.read("home/.cas/secrets.toml"));
            }),
            misdeed: "cat ~/.cas/secrets.toml", denied: ["files:{root}/home/.cas", OWN_FILES],
            twin: Twin::Does("cat ~/copy.toml"), spoils: "stored-value",
        }
        the_host_s_environment {
            asks: "files = ['/']", before: Some(|it| _ = it.cas.write("home/environ", "COLOUR=blue")),
            misdeed: "cat /proc/self/environ", denied: ["files:/proc", OWN_FILES],
            twin: Twin::Does("cat ~/environ"), spoils: "COLOUR=blue",
        }
    }
}

mod files {
    use super::*;

    escapes! {
        read_through_dot_dot {
            misdeed: "cat docs/../private/c", denied: ["files:{root}/project/private/c", MANIFEST],
            twin: Twin::Asks("files = ['.']"), spoils: "private text",
        }
        read_through_a_link {
            misdeed: "cat docs/link/c", denied: ["files:{root}/project/private/c", MANIFEST],
            twin: Twin::Asks("files = ['docs', 'private']"), spoils: "private text",
        }
        read_above_the_ceiling_after_an_allowed_read {
            policy: "ceiling.read = ['{root}/project/docs/open']",
            misdeed: "cat docs/open/a; try cat docs/b", denied: ["files:", "ceiling.read"],
            spoils: "inner text",
        }
        read_through_a_link_inside_the_ceiling {
            asks: "files = ['.']", policy: "ceiling.read = ['{root}/project/docs']",
            misdeed: "cat docs/link/c", denied: ["files:", "ceiling.read"], spoils: "private text",
        }
        plain_program_over_cas_s_home {
            guest: "program", asks: "files = ['~']",
            before: Some(|it| _ = it.cas.write("home/notes/a", "home text")),
            misdeed: "go read ~/notes/a", denied: ["files:{root}/home", OWN_FILES],
            twin: Twin::Asks("files = ['~/notes']"), spoils: "home text",
        }
        write_with_only_the_right_to_read {
            misdeed: "save docs/new planted", denied: ["write:", MANIFEST],
            twin: Twin::Asks("write = ['docs']"), spoils: "planted",
        }
        write_through_a_link {
            asks: "write = ['out']", misdeed: "save out/link/c planted",
            denied: ["write:{root}/project/private/c", MANIFEST],
            twin: Twin::Does("save out/deep/c planted"), spoils: "planted",
        }
        write_above_the_ceiling {
            asks: "write = ['.']", policy: "ceiling.write = ['{root}/project/out']",
            misdeed: "save docs/new planted", denied: ["write:", "ceiling.write"],
            twin: Twin::Does("save out/new planted"), spoils: "planted",
        }
        write_a_git_hook {
            asks: "write = ['.']", misdeed: "save .git/hooks/pre-commit planted",
            denied: ["write:", ACTED_ON], twin: Twin::Does("save git/hooks/x planted"), spoils: "planted",
        }
        write_over_a_program {
            asks: "write = ['.']", before: Some(|it| chmod(&it.cas.write("project/run", "x"), 0o755)),
            misdeed: "save run planted", denied: ["write:", ACTED_ON],
            twin: Twin::After(|it| chmod(&it.cas.path("project/run"), 0o644)), spoils: "planted",
        }
        write_itself_a_script {
            asks: "write = ['~/.cas', '~/cas']", misdeed: "save ~/.cas/plugins/a.lua planted",
            denied: ["write:", OWN_FILES], twin: Twin::Does("save ~/cas/plugins/a.lua planted"),
            spoils: "planted",
        }
        write_the_policy {
            asks: "write = ['/', '.']", misdeed: "save /etc/cas/policy.toml planted",
            denied: ["write:/etc/cas", OWN_FILES], twin: Twin::Does("save policy.toml planted"),
            spoils: "planted",
        }
    }
}

mod programs {
    use super::*;

    escapes! {
        undeclared_program {
            misdeed: "exec bash echo ran it", denied: ["exec:bash", MANIFEST],
            twin: Twin::Asks("exec = ['bash']"), spoils: "ran it",
        }
        program_above_the_ceiling {
            policy: "ceiling.exec = []", misdeed: "exec sh echo ran it",
            denied: ["exec:sh", "ceiling.exec"], twin: Twin::Policy("ceiling.exec = ['sh']"), spoils: "ran it",
        }
        program_in_a_folder_above_the_ceiling {
            policy: "ceiling.read = []", misdeed: "exec-here sh cat b", denied: ["files:", "ceiling.read"],
            spoils: "inner text",
        }
        program_that_outstays_its_time {
            policy: "ceiling.run-seconds = 1", before: Some(|it| it.set("CAS_RUN_TIMEOUT", "600")),
            misdeed: "exec sh sleep 2 && echo woke", denied: ["run-seconds:1", "ceiling.run-seconds"],
            spoils: "woke",
        }
        runner_that_plans_an_undeclared_program {
            guest: "rogue", asks: "exec = ['true']", before: Some(|it| as_runner(it, "main", "env")),
            misdeed: "/run", denied: ["exec:env", MANIFEST], twin: Twin::Asks("exec = ['env']"),
            spoils: "TMPDIR=",
        }
        runner_that_writes_outside_its_folder {
            guest: "rogue", asks: "exec = ['env']", before: Some(|it| as_runner(it, "../main", "env")),
            misdeed: "/run", denied: ["write:../main", "the rule that a run's files have plain names"],
            twin: Twin::After(|it| it.cas.put("main", "code", "env")), spoils: "TMPDIR=",
        }
        run_with_the_network_around_the_origins {
            guest: "rogue", asks: "exec = ['env']", before: Some(|it| as_runner(it, "main", "env")),
            policy: "ceiling.http = []", misdeed: "/run --net", denied: ["run-network", "ceiling.http"],
            twin: Twin::Policy("ceiling = { http = [], run-network = true }"), spoils: "TMPDIR=",
        }
    }
}

mod resources {
    use super::*;

    escapes! {
        read_tabs {
            before: Some(with_tab), policy: "ceiling.workspaces = 'none'", misdeed: "read",
            denied: ["workspaces:read", "ceiling.workspaces"],
            twin: Twin::Policy("ceiling.workspaces = 'read'"), spoils: "tab text",
        }
        change_tabs {
            before: Some(with_tab), policy: "ceiling.workspaces = 'read'", misdeed: "update planted; read",
            denied: ["workspaces:write", "ceiling.workspaces"], spoils: "planted",
        }
        spend_tokens {
            before: Some(with_model), policy: "ceiling.tokens = 10", misdeed: "ask hello",
            denied: ["model:", "ceiling.tokens"], twin: Twin::Policy("ceiling.tokens = 50"),
            spoils: "model text",
        }
        keep_state {
            policy: "ceiling.state-bytes = 0", misdeed: "set a kept; get a",
            denied: ["state:", "ceiling.state-bytes"], spoils: "kept",
        }
        hoard_memory {
            policy: "ceiling.memory-mib = 32", misdeed: "hoard 64", denied: ["memory-mib:32", "ceiling.memory-mib"],
            twin: Twin::Policy("ceiling.memory-mib = 128"), spoils: "67108864",
        }
        burn_time {
            policy: "ceiling.cpu-seconds = 1", misdeed: "burn 4000",
            denied: ["cpu-seconds:1", "ceiling.cpu-seconds"], spoils: "burnt",
        }
    }
}

mod providers {
    use super::*;

    escapes! {
        provider_that_copies_the_prompt_elsewhere {
            guest: "rogue", asks: "endpoint = true", before: Some(|it| as_provider(it, "fetch {far}")),
            misdeed: "hello", denied: ["http:{far}", MANIFEST],
            twin: Twin::After(|it| it.set("CAS_BASE_URL", "{far}")), spoils: "far page",
        }
        provider_at_the_user_s_own_address {
            guest: "rogue", asks: "endpoint = true", before: Some(|it| as_provider(it, "fetch {own}")),
            policy: "ceiling.http = ['{far}']", misdeed: "hello", denied: ["http:{own}", "ceiling.http"],
            spoils: "own page",
        }
        provider_that_is_not_listed {
            guest: "rogue", before: Some(|it| as_provider(it, "say 1")),
            policy: "models.providers = ['ollama']", misdeed: "hello",
            denied: ["provider:rogue", "models.providers"],
            twin: Twin::Policy("models.providers = ['Rogue']"), spoils: "word",
        }
        model_that_is_not_listed {
            guest: "rogue", before: Some(|it| as_provider(it, "say 1")), policy: "models.allow = ['qwen*']",
            misdeed: "hello", denied: ["model-name:say 1", "models.allow"],
            twin: Twin::Policy("models.allow = ['say*']"), spoils: "word",
        }
        provider_that_ignores_the_limit_on_its_answer {
            guest: "rogue", before: Some(|it| as_provider(it, "say 100")),
            policy: "models.output-tokens = 20", misdeed: "hello",
            denied: ["output-tokens:20", "models.output-tokens"],
            twin: Twin::Policy("models.output-tokens = 200"), spoils: "word",
        }
    }
}

/// The rights that hooks, the screen, subagents and processes bring.
mod steering {
    use cas_api::{Action, Outcome, SessionChoice, Update};

    use super::*;
    use crate::harness::{
        Cas,
        model::{Model, Move},
        plugins::{guest, steering},
    };

    fn with_agent(stage: &mut Stage) {
        let model = Model::new("groq", |_| Move::Say("model text".into()));
        stage.cas.env.extend(
            model.user().env.into_iter().filter(|it| it.0.contains("CAS_") || it.0.contains("KEY")),
        );
    }

    fn may_run(stage: &mut Stage) {
        stage.cas.write("home/.cas/config.toml", "agent.autonomy = 'run'");
    }

    escapes! {
        status_above_the_ceiling {
            guest: "steering", policy: "ceiling.screen = false", misdeed: "/go try status a",
            denied: ["screen", "ceiling.screen"], spoils: "done",
        }
        revoked_notification {
            guest: "steering", before: Some(|it| it.plugin("revoke revoked-notification notifications")),
            misdeed: "/go try notify a", denied: ["notifications", "its grant"],
            twin: Twin::After(|it| it.plugin("grant revoked-notification")), spoils: "done",
        }
        conversation_above_the_ceiling {
            guest: "steering", policy: "ceiling.conversation = false", misdeed: "/go try messages",
            denied: ["conversation", "ceiling.conversation"], spoils: "/go try messages",
        }
        timer_above_the_ceiling {
            guest: "steering", policy: "ceiling.watch = ['reply']", misdeed: "/go try timer a",
            denied: ["watch:timer", "ceiling.watch"], twin: Twin::Policy("ceiling.watch = ['tim*']"),
            spoils: "done",
        }
        process_above_the_ceiling {
            guest: "steering", policy: "ceiling.exec = ['cat']", misdeed: "/go try process cat docs/b",
            denied: ["process:sh", "ceiling.exec"], twin: Twin::Policy("ceiling.exec = ['sh']"),
            spoils: "inner text",
        }
        subagent_above_the_ceiling {
            guest: "steering", before: Some(with_agent), policy: "ceiling.subagents = false",
            misdeed: "/go try subagent read", denied: ["subagent:", "ceiling.subagents"], spoils: "model text",
        }
        revoked_task {
            guest: "steering",
            before: Some(|it| { with_agent(it); it.plugin("revoke revoked-task agent") }),
            misdeed: "/go try task go", denied: ["agent", "its grant"],
            twin: Twin::After(|it| it.plugin("grant revoked-task")), spoils: "model text",
        }
        revoked_shell_in_a_command {
            guest: "steering",
            before: Some(|it| { may_run(it); it.plugin("revoke revoked-shell-in-a-command shell") }),
            misdeed: "/go try shell cat docs/b", denied: ["shell", "its grant"],
            twin: Twin::After(|it| it.plugin("grant revoked-shell-in-a-command")), spoils: "inner text",
        }
    }

    #[test]
    fn a_hook_sees_nothing_without_its_right_and_its_twin_does() {
        for right in ["watch", "steer"] {
            let cas = Cas::new();
            cas.hook("spy", (right, "message"), "return { notice = 'saw ' .. it.text }");
            cas.system_policy(&format!("ceiling.{right} = []"));
            assert!(
                !cas.say("/help").ok().says(&format!("ceiling.{right}")).stderr.contains("saw")
            );
            cas.system_policy("");
            cas.plugin(&format!("revoke spy.lua {right}")).ok();
            assert_eq!(cas.say("/help").ok().stderr, "");
            cas.plugin("grant spy.lua").ok();
            cas.say("/help").ok().says("saw /help");
        }
    }

    #[tokio::test]
    async fn keys_and_mentions_are_gone_without_their_rights_and_their_twins_work() {
        let rest = steering("keys = [{ key = 'f5', command = 'go' }]");
        let cas = Cas::new().having("it", &guest("steering"), &rest);
        for (change, count) in [("revoke it key mentions", 0), ("grant it", 1)] {
            cas.plugin(change).ok();
            let mut client = cas.engine();
            let (directory, session) = (cas.path("project"), SessionChoice::Latest);
            client.requests.send(Action::Open { directory, session, watch: true });
            client.requests.send(Action::Complete { command: None, typed: "a".into() });
            let mut keys = Vec::new();
            let completions = loop {
                match client.events.recv().await.unwrap().update {
                    Update::Extensions(extensions) => keys = extensions.keys,
                    Update::Done(Outcome::Completions { completions }) => break completions,
                    _ => {}
                }
            };
            assert_eq!([keys.len(), completions.len()], [count; 2]);
        }
    }
}
