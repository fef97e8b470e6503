//! No credential goes to a provider without a yes, and no mask goes into a file.

use cas_text::credentials::MASK;
use serde_json::json;

use crate::harness::{
    BINARY, Cas, Server, has,
    model::{bash, read, replace, write},
    tmux::Tmux,
};

/// Put together here, so that no scanner takes this file for a leak.
fn token() -> String {
    ["ghp", "_", "R8m2Kx7Qv4Lw9Zt3Bn6Yc1Hd5Js0Pf8Ga2Ue"].concat()
}

fn sent(server: &Server) -> String {
    server.requests().iter().map(|request| request.body.to_string()).collect()
}

#[test]
fn an_open_secret_file_goes_to_the_model_only_after_a_yes() {
    let server = Server::saying(&["Hello."]);
    let cas = Cas::with(&server);
    cas.write("project/.env", "COLOUR=ultramarine\n");
    cas.run(&["ws", "open", ".env"]).ok();
    cas.say("what is the time in Lima?").ok().says("holds secrets, and was not sent");
    for message in
        ["what does @.env set?", "summarise this", "add a line for the port", "/agent hi"]
    {
        cas.say(message);
    }
    assert!(!server.asks().is_empty() && !sent(&server).contains("ultramarine"));

    let tmux = Tmux::running(&cas, &format!("'{BINARY}' -p 'what does @.env set?'"));
    tmux.wait("Send it to the model?").send("y").wait("ended with 0");
    has(&server.last_ask().to_string(), "ultramarine");
    cas.run(&["-p", "and what is the time in Quito?", "--continue"]).ok();
    assert!(!server.last_ask().to_string().contains("ultramarine"));
}

#[test]
fn a_link_with_a_secret_s_name_opens_as_a_secret() {
    let server = Server::saying(&["Hello."]);
    let cas = Cas::with(&server);
    let real = cas.write("project/shared/dev", "COLOUR=ultramarine\n");
    std::os::unix::fs::symlink(real, cas.path("project/.env")).unwrap();
    cas.run(&["ws", "open", ".env"]).ok();
    cas.say("hello there").ok().says("holds secrets");
    assert!(!sent(&server).contains("ultramarine"));
}

#[test]
fn the_agent_gets_no_credential_by_a_read_a_search_or_a_command() {
    let mut cas = Cas::new();
    let value = "5f1e9c07b3a84d62a7e0c4d19b8f3a65";
    let files = [
        (".npmrc", format!("//registry.npmjs.org/:_authToken={value}\n")),
        ("config/master.key", value.into()),
        (".dev.vars", format!("SESSION={value}\n")),
        ("terraform.tfvars", format!("db = \"{value}\"\n")),
        ("secrets.toml", format!("\u{feff}signing = \"{value}\"\r\n")),
        ("Credentials.JSON", format!("{{\"installed\": \"{value}\"}}")),
        ("settings.py", format!("API_KEY = \"{value}\"\nGITHUB = \"{}\"\n", token())),
    ];
    let mut calls = Vec::new();
    for (name, text) in &files {
        cas.write(&format!("project/{name}"), text);
        let grep = json!(["grep", { "pattern": ".", "path": name }]);
        calls.extend([read(name), grep, bash(&format!("cat {name}"))]);
    }
    calls.extend([json!(["grep", { "pattern": "5f1e" }]), bash("grep -r . .")]);
    let (_, results) = cas.calls("run", &calls);
    assert_eq!(results.len(), calls.len());
    for result in &results {
        assert!(!result.contains(value) && !result.contains(&token()), "{result}");
    }
    has(&results[18], &format!("GITHUB = \"{MASK}\""));
}

#[test]
fn settings_with_no_credential_and_samples_are_read_as_they_are() {
    let mut cas = Cas::new();
    let files = [
        (".npmrc", "save-exact=true"),
        (".env.example", "API_KEY=your-key-here"),
        ("secrets.py", "password = request.form.get(name)"),
    ];
    files.iter().for_each(|(name, text)| drop(cas.write(&format!("project/{name}"), text)));
    let (_, results) = cas.calls("run", &files.map(|(name, _)| read(name)));
    results.iter().zip(files).for_each(|(result, (_, text))| has(result, text));
}

#[test]
fn the_agent_s_edits_keep_a_credential_and_never_write_its_mask() {
    let mut cas = Cas::new();
    let text = |token: &str, port: u16| format!("TOKEN = \"{token}\"\nPORT = {port}\n");
    cas.write("project/settings.py", text(&token(), 1));
    let (_, results) = cas.calls(
        "run",
        &[
            read("settings.py"),
            write("settings.py", &text(MASK, 2)),
            replace("settings.py", "PORT = 2", &format!("COPY = \"{MASK}\"")),
            write("copy.py", &text(MASK, 2)),
            bash(&format!("echo 'TOKEN = \"{MASK}\"' > settings.py")),
        ],
    );
    results[2..].iter().for_each(|result| has(result, "mask"));
    assert_eq!(cas.read("project/settings.py"), text(&token(), 2));
    assert!(!cas.path("project/copy.py").exists());
    assert!(!results.concat().contains(&token()));
}

#[test]
fn neither_a_new_name_nor_colour_codes_bring_a_credential_into_sight() {
    let mut cas = Cas::new();
    cas.write("project/a.py", "password = \"Qq29fjq0Pz7\"\n");
    let calls =
        [replace("a.py", "password", "word"), read("a.py"), bash("grep --color=always pass a.py")];
    let (_, results) = cas.calls("run", &calls);
    has(&results[0], "would no longer be masked");
    results[1..].iter().for_each(|result| has(result, &format!("password = \"{MASK}\"")));
}

#[test]
fn a_model_s_edit_of_a_tab_keeps_its_credential() {
    let text = |token: &str, port: u16| format!("TOKEN = \"{token}\"\nPORT = {port}\n");
    let moved = format!("print(\"{MASK}\")\nPORT = 3\n");
    let server = Server::saying(&[&text(MASK, 2), &moved]);
    let cas = Cas::with(&server);
    cas.put("Settings", "code", &text(&token(), 1));
    cas.say("change the port to 2").ok().says("are masked for the model");
    cas.say("change the port to 3").breaks("no-mask");
    assert_eq!(cas.cat("Settings"), text(&token(), 2));
    cas.pipe(&["-p", "what is this?"], token()).ok();
    assert!(!sent(&server).contains(&token()));
}
