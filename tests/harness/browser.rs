//! The browser client in real Chromium. Things are found as a user finds them, by role and name.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Stdio},
};

use serde_json::{Value, json};

use super::{Cas, Ran, backend::Backend, eventually};

const DRIVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/harness/browser.mjs");

pub struct Browser(Child);

impl Browser {
    /// `device` is `phone` or `desktop`.
    pub fn start(cas: &Cas, device: &str) -> Self {
        let chromium =
            Ran::from(cas.command("sh").args(["-c", "command -v chromium"]).spawn().unwrap()).ok();
        let mut node = cas.command("node");
        node.args([DRIVER, chromium.stdout.trim()]).arg(cas.path("profile")).arg(device);
        Self(node.stdin(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap())
    }

    pub fn at(cas: &Cas, backend: &Backend) -> Self {
        let mut browser = Self::start(cas, "desktop");
        browser.open(backend.told("link")).see("Send");
        browser
    }

    #[track_caller]
    pub fn step(&mut self, step: Value) -> Value {
        writeln!(self.0.stdin.as_mut().unwrap(), "{step}").unwrap();
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let mut reply: Value = line.parse().unwrap();
        assert!(reply["error"].is_null(), "{step}: {}", reply["error"].as_str().unwrap());
        reply["value"].take()
    }

    #[track_caller]
    fn and(&mut self, step: Value) -> &mut Self {
        self.step(step);
        self
    }

    #[track_caller]
    pub fn open(&mut self, url: &str) -> &mut Self {
        self.and(json!(["open", url]))
    }

    #[track_caller]
    pub fn see(&mut self, text: &str) -> &mut Self {
        self.and(json!(["see", text]))
    }

    #[track_caller]
    pub fn miss(&mut self, text: &str) -> &mut Self {
        self.and(json!(["miss", text]))
    }

    #[track_caller]
    pub fn click(&mut self, role: &str, name: &str) -> &mut Self {
        self.and(json!(["click", role, name]))
    }

    #[track_caller]
    pub fn fill(&mut self, label: &str, text: &str) -> &mut Self {
        self.and(json!(["fill", label, text]))
    }

    pub fn type_text(&mut self, text: &str) -> &mut Self {
        self.and(json!(["type", text]))
    }

    /// Keys by their DOM names, separated by spaces.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        keys.split(' ').fold(self, |this, key| this.and(json!(["press", key])))
    }

    #[track_caller]
    pub fn send(&mut self, message: &str) -> &mut Self {
        self.fill("Message", message).click("button", "Send")
    }

    /// Opens the editor, with the cursor at the start.
    #[track_caller]
    pub fn edit(&mut self) -> &mut Self {
        self.click("button", "Edit").click("textbox", "Editor").press("Control+Home")
    }

    #[track_caller]
    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.step(json!(["evaluate", expression]))
    }

    #[track_caller]
    pub fn until(&mut self, expression: &str) -> &mut Self {
        eventually(expression, || self.evaluate(expression) == true);
        self
    }

    /// No script has failed, the security policy has had nothing to stop, and no other host was asked.
    #[track_caller]
    pub fn was_clean(&mut self, backend: &Backend) {
        assert_eq!(
            self.step(json!(["problems"])),
            json!({ "problems": [], "origins": [backend.told("url")] })
        );
    }
}

/// The driver closes the browser when its input ends.
impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
