//! The browser client in real Chromium and Firefox. Things are found as a user finds them, by role
//! and name.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Stdio},
};

use serde_json::{Value, json};

use super::{Cas, Ran, backend::Backend, eventually};

const DRIVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/harness/browser.mjs");

/// Makes two tests of each function that takes an [`Engine`]: `chromium::NAME` and `firefox::NAME`.
/// A function that is left out is dead code, which the lints refuse.
#[allow(unused_macros, reason = "the benchmarks share the harness, and have no tests")]
macro_rules! in_each_browser {
    ($($test:ident),+ $(,)?) => {
        mod chromium {
            $(#[test]
            fn $test() {
                super::$test($crate::harness::browser::Engine::Chromium);
            })+
        }
        mod firefox {
            $(#[test]
            fn $test() {
                super::$test($crate::harness::browser::Engine::Firefox);
            })+
        }
    };
}
pub(crate) use in_each_browser;

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Chromium,
    Firefox,
}

impl Engine {
    /// `device` is `phone`, `desktop` or `dark-desktop`.
    pub fn start(self, cas: &Cas, device: &str) -> Browser {
        self.with_profile(cas, device, "profile")
    }

    pub fn at(self, cas: &Cas, backend: &Backend) -> Browser {
        let mut browser = self.start(cas, "desktop");
        browser.open(backend.told("link")).see("Send");
        browser
    }

    /// A second browser, which shares no storage with the first.
    pub fn other_at(self, cas: &Cas, backend: &Backend) -> Browser {
        let mut browser = self.with_profile(cas, "desktop", "other-profile");
        browser.open(backend.told("link")).see("Send");
        browser
    }

    fn with_profile(self, cas: &Cas, device: &str, profile: &str) -> Browser {
        let (name, search) = match self {
            Self::Chromium => ("chromium", "command -v chromium"),
            Self::Firefox => ("firefox", "command -v firefox-esr || command -v firefox"),
        };
        let found = Ran::from(cas.command("sh").args(["-c", search]).spawn().unwrap());
        assert_eq!(found.status, Some(0), "{name} is not on PATH; scripts/test installs it");
        let mut node = cas.command("node");
        node.args([DRIVER, found.stdout.trim()]).arg(cas.path(profile)).args([device, name]);
        Browser(node.stdin(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap())
    }
}

pub struct Browser(Child);

impl Browser {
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
    pub fn reload(&mut self) -> &mut Self {
        self.and(json!(["reload"]))
    }

    /// While it is offline, every new request fails.
    pub fn set_offline(&mut self, is_offline: bool) -> &mut Self {
        self.and(json!(["offline", is_offline]))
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

    /// Each press lasts `millis`, so the second comes before or after the backend's reply.
    #[track_caller]
    pub fn double_click(&mut self, role: &str, name: &str, millis: u64) -> &mut Self {
        self.and(json!(["doubleClick", role, name, millis]))
    }

    /// Clicks, and returns the name of the file that the browser then downloads.
    #[track_caller]
    pub fn download(&mut self, role: &str, name: &str) -> String {
        self.step(json!(["download", role, name])).as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn resize(&mut self, width: u32, height: u32) -> &mut Self {
        self.and(json!(["resize", width, height]))
    }

    /// Clicks, says no to the confirmation that must follow, and returns what that asked.
    #[track_caller]
    pub fn decline(&mut self, role: &str, name: &str) -> String {
        self.step(json!(["decline", role, name])).as_str().unwrap().to_owned()
    }

    /// Picks an option of a drop-down list.
    #[track_caller]
    pub fn choose(&mut self, label: &str, option: &str) -> &mut Self {
        self.and(json!(["choose", label, option]))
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

    /// Waits until the message field holds exactly this text.
    #[track_caller]
    pub fn has_in_field(&mut self, text: &str) -> &mut Self {
        self.until(&format!("document.getElementById('message')?.value === {}", json!(text)))
    }

    /// Waits until a question with this text is open, and can be agreed to.
    #[track_caller]
    pub fn is_asked(&mut self, text: &str) -> &mut Self {
        self.until(&format!(
            "!!document.querySelector('.question:has(.primary:enabled)')?.innerText.includes({})",
            json!(text)
        ))
    }

    /// Waits until the page shows this autonomy.
    #[track_caller]
    pub fn shows_autonomy(&mut self, level: &str) -> &mut Self {
        self.until(&format!(
            "document.querySelector('[aria-label=Autonomy]')?.selectedOptions[0]?.text === '{level}'"
        ))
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
