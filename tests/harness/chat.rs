//! The loopback mock of a chat service, from `tests/chat`.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicUsize, Ordering},
};

use serde_json::{Value, json};

use super::{Cas, eventually};

pub const SERVICES: [&str; 2] = ["feishu", "dingtalk"];
pub const SECRET: &str = "app-secret-0123456789";
const APP: &str = "cli_test";

/// It ends when its input is closed.
pub struct Script(Child);

impl Script {
    fn start(name: &str, args: [&str; 3], output: Stdio) -> Self {
        let python = std::env::var("CAS_TEST_CHAT_PYTHON").expect("scripts/test sets this up");
        let file = format!("{}/../../tests/chat/{name}.py", env!("CARGO_MANIFEST_DIR"));
        Self(
            Command::new(python)
                .arg("-B")
                .arg(file)
                .args(args)
                .stdin(Stdio::piped())
                .stdout(output)
                .spawn()
                .unwrap(),
        )
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

pub struct Service {
    pub name: &'static str,
    pub url: String,
    ids: AtomicUsize,
    /// How many of the messages that it has been sent were looked at.
    heard: AtomicUsize,
    _mock: Script,
}

impl Service {
    pub fn start(name: &'static str) -> Self {
        let (mut mock, mut url) =
            (Script::start("mock", [name, APP, SECRET], Stdio::piped()), String::new());
        BufReader::new(mock.0.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        Self { name, url: url.trim().into(), ids: 0.into(), heard: 0.into(), _mock: mock }
    }

    /// The vendor's own SDK, as a bot that echoes.
    pub fn official_bot(&self) -> Script {
        Script::start(&format!("official_{}", self.name), [&self.url, APP, SECRET], Stdio::null())
    }

    /// `more` is further lines of its table.
    pub fn configure(&self, cas: &Cas, more: &str) {
        let (Self { name, url, .. }, project) = (self, cas.path("project"));
        let text = format!(
            "[channels.{name}]\napp-id = '{APP}'\nbase-url = '{url}'\ndirectory = {project:?}\n{more}"
        );
        std::fs::rename(cas.write("config.new", text), cas.path("home/.cas/config.toml")).unwrap();
    }

    /// It admits `ann`.
    pub fn serving(&self, cas: Cas) -> Cas {
        self.configure(&cas, "allow = ['ann']");
        cas.set(&format!("{}_APP_SECRET", self.name.to_uppercase()), SECRET)
    }

    pub fn control(&self, verb: &str, body: Value) -> Value {
        let mut curl = Command::new("curl");
        curl.args([
            "--silent",
            "--fail-with-body",
            "--noproxy",
            "*",
            "--json",
            "@-",
            &format!("{}/_/{verb}", self.url),
        ]);
        let mut curl = curl.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        serde_json::to_writer(curl.stdin.take().unwrap(), &body).unwrap();
        let output = curl.wait_with_output().unwrap();
        assert!(output.status.success(), "{verb}: {}", String::from_utf8_lossy(&output.stdout));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// It must have seen nothing that the service would not take.
    #[track_caller]
    pub fn state(&self) -> Value {
        let state = self.control("state", json!({}));
        assert_eq!(state["violations"], json!([]), "{}", self.name);
        state
    }

    /// Pushes it until it is acknowledged, as the service would. It is ann's unless it says otherwise.
    pub fn push(&self, mut message: Value) -> &Self {
        let fields = message.as_object_mut().unwrap();
        fields
            .entry("id")
            .or_insert(format!("m{}", self.ids.fetch_add(1, Ordering::SeqCst)).into());
        fields.entry("sender").or_insert("ann".into());
        eventually("an acknowledgement", || self.control("say", message.clone())["code"] == 200);
        self
    }

    pub fn say(&self, text: &str) -> &Self {
        self.push(json!({ "text": text }))
    }

    /// The chat and the text of the next message that it is sent.
    #[track_caller]
    pub fn next(&self) -> (String, String) {
        let at = self.heard.fetch_add(1, Ordering::SeqCst);
        eventually("a message", || self.state()["sent"][at].is_object());
        let field = |name: &str| self.state()["sent"][at][name].as_str().unwrap().to_owned();
        (field("chat"), field("text"))
    }

    /// The very next message must have these words.
    #[track_caller]
    pub fn hear(&self, words: &str) -> String {
        let (_, text) = self.next();
        super::has(&text, words);
        text
    }
}
