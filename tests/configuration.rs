//! `config.toml`, the environment and `cas doctor`.

use serde_json::json;

use crate::harness::{Cas, Reply, Server, wire};

const FILE: &str = "home/.cas/config.toml";

#[test]
fn the_file_works_as_saved_on_windows_and_variables_outrank_it() {
    let server = Server::saying(&["- Hi"]);
    let cas = Cas::new();
    let text = format!(
        "\u{feff}# mine\r\nprovider = \"OpenAI-Compatible\"\r\n\r\n[providers.OpenAI-compatible]\r\nbase-url = \"{}\"\r\nmodel = \"all\" # why\r\nmodel-list = \"lists\"\r\n",
        server.url
    );
    cas.write(FILE, text);
    let model_for = |cas: &Cas, message| {
        cas.say(message).ok();
        server.last_ask()["model"].clone()
    };
    assert_eq!([model_for(&cas, "hello"), model_for(&cas, "/list a")], ["all", "lists"]);
    cas.say("/model code coder").ok();
    cas.run(&["plugin", "disable", "CAS/Runners"]).ok();
    assert_eq!([model_for(&cas, "hello"), model_for(&cas, "/code a")], ["all", "coder"]);
    assert!(cas.read(FILE).contains("# mine") && cas.read(FILE).contains("# why"));
    assert_eq!(model_for(&cas.set("CAS_MODEL", "given"), "/list a"), "given");
}

#[test]
fn a_bad_setting_is_exit_2_and_names_its_cause() {
    for (text, cause) in [
        ("provder = \"groq\"", "unknown field `provder`"),
        ("\n\nprovider = groq", "line 3"),
        ("schema = 2\nnovel = 1", "schema 2"),
        ("timeout = -1", "timeout is `-1`"),
        ("[providers.olama]", "no provider `olama`"),
        ("plugins.disabled = [\"runners\"]", "no plugin `runners`"),
    ] {
        let cas = Cas::new();
        cas.write(FILE, text);
        cas.say("hello").exits(2).says(cause);
        assert_eq!(cas.read(FILE), text);
    }
    for (name, value, cause) in [
        ("CAS_PROVIDER", "skynet", "no provider `skynet`"),
        ("CAS_PROVIDER", "anthropic", "ANTHROPIC_API_KEY is not set"),
        ("CAS_PROVIDER", "openai-compatible", "CAS_BASE_URL"),
        ("CAS_BASE_URL", "ftp://host", "CAS_BASE_URL"),
        ("CAS_BASE_URL", "http://me:password@host", "must not hold"),
        ("CAS_TIMEOUT", "soon", "CAS_TIMEOUT"),
        ("CAS_RUN_TIMEOUT", "0", "CAS_RUN_TIMEOUT"),
        ("CAS_CONTEXT", "8k", "CAS_CONTEXT"),
    ] {
        Cas::new().set(name, value).say("hello").exits(2).says(cause);
    }
}

#[test]
fn a_file_in_the_project_changes_no_setting() {
    let (ours, theirs) = (Server::saying(&["Ours"]), Server::saying(&["Theirs"]));
    let cas = Cas::with(&ours).unset("CAS_BASE_URL");
    let setting =
        |server: &Server| format!("providers.openai-compatible.base-url = \"{}\"", server.url);
    cas.write(FILE, setting(&ours));
    cas.write("project/config.toml", setting(&theirs));
    cas.write("project/.cas/config.toml", setting(&theirs));
    cas.write("project/.env", format!("CAS_BASE_URL={}", theirs.url));
    cas.say("hello").ok().prints("Ours\n");
}

fn listing(models: &'static [&str]) -> Server {
    Server::new(move |request| match &*request.path {
        "/v1/models" => Reply::body(
            json!({ "data": Vec::from_iter(models.iter().map(|id| json!({ "id": id }))) }),
        ),
        _ => Reply::body(wire::completion("Hi")),
    })
}

#[test]
fn with_no_model_set_a_server_s_only_one_is_used() {
    let server = listing(&["only"]);
    Cas::with(&server).unset("CAS_MODEL").say("hello").ok();
    assert_eq!(server.last_ask()["model"], "only");
    Cas::with(&listing(&["a", "b"]))
        .unset("CAS_MODEL")
        .say("hello")
        .exits(2)
        .says("Available: a, b");
}

#[test]
fn doctor_passes_a_good_set_up_and_says_how_to_mend_a_bad_one() {
    let checks = Cas::with(&listing(&["mock"])).run(&["doctor", "--json"]).ok().json();
    let names: Vec<_> =
        checks.as_array().unwrap().iter().map(|check| check["check"].clone()).collect();
    assert_eq!(names, ["provider", "models", "sandbox", "plugins", "policy", "telemetry", "store"]);

    assert!(
        Cas::with(&listing(&["other"]))
            .run(&["doctor"])
            .exits(1)
            .stdout
            .contains("not available: mock")
    );
    let cas = Cas::new();
    cas.write("home/.cas/cas.redb", "garbage".repeat(1000));
    let report = cas.run(&["doctor"]).exits(1).stdout;
    assert!(report.contains("ollama serve") && report.contains("FAIL store"), "{report}");
}
