//! What the tests share.

pub mod backend;
pub mod browser;
pub mod chat;
pub mod components;
pub mod disk;
pub mod engine;
pub mod goal;
pub mod history;
pub mod model;
pub mod plugins;
pub mod policy;
pub mod pty;
mod rules;
pub mod server;
pub mod tls;
pub mod tmux;
pub mod wire;

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::Value;
pub use server::{Reply, Server};

/// `CAS_TEST_BINARY` names another, such as that of a release.
pub const BINARY: &str = match option_env!("CAS_TEST_BINARY") {
    Some(other) => other,
    None => env!("CARGO_BIN_EXE_cas"),
};
/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Shared by the tests, so that each bundled plugin is compiled once.
pub fn compiled_cache() -> PathBuf {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled");
    fs::create_dir_all(cache.join("cas")).unwrap();
    cache
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// In milliseconds.
#[allow(dead_code, reason = "the benchmarks use it")]
pub fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}

#[track_caller]
pub fn has(text: &str, words: &str) {
    assert!(text.contains(words), "no {words:?} in:\n{text}");
}

/// A user with a fresh home, a project directory and a cleared environment.
pub struct Cas {
    pub root: tempfile::TempDir,
    pub env: BTreeMap<String, String>,
}

impl Cas {
    pub fn new() -> Self {
        let mut cas = Self { root: tempfile::tempdir().unwrap(), env: BTreeMap::new() };
        for directory in ["home/.cas/cache/compiled", "project", "tmp"] {
            fs::create_dir_all(cas.path(directory)).unwrap();
        }
        let bundled = cas.path("home/.cas/cache/compiled/cas");
        std::os::unix::fs::symlink(compiled_cache().join("cas"), bundled).unwrap();
        for (name, value) in [
            ("HOME", cas.path("home").display().to_string()),
            ("TMPDIR", cas.path("tmp").display().to_string()),
            ("PATH", std::env::var("PATH").unwrap()),
            ("LANG", "C.UTF-8".into()),
            // Where nothing listens, so that no test reaches a developer's own server.
            ("OLLAMA_HOST", "127.0.0.1:1".into()),
            ("LMSTUDIO_BASE_URL", "127.0.0.1:1".into()),
            ("LLAMA_CPP_BASE_URL", "127.0.0.1:1".into()),
        ] {
            cas.env.insert(name.into(), value);
        }
        cas
    }

    /// Talks Chat Completions to `server`.
    pub fn with(server: &Server) -> Self {
        Self::using("openai-compatible", &server.url).set("CAS_MODEL", "mock")
    }

    pub fn using(provider: &str, url: &str) -> Self {
        let keys = ["ANTHROPIC", "OPENAI", "DEEPSEEK", "GROQ", "OPENROUTER"];
        let cas = keys.iter().fold(Self::new(), |cas, vendor| {
            cas.set(&format!("{vendor}_API_KEY"), &format!("secret-key-of-{vendor}"))
        });
        cas.set("CAS_PROVIDER", provider).set("CAS_BASE_URL", url)
    }

    pub fn set(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn unset(mut self, name: &str) -> Self {
        self.env.remove(name);
        self
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(self.path("project"));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Child {
        self.binary().args(args).spawn().unwrap()
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::from(self.spawn(args))
    }

    pub fn pipe(&self, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.binary().args(args).stdin(Stdio::piped()).spawn().unwrap();
        // A refusal may come before all of it is read.
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        Ran::from(child)
    }

    pub fn say(&self, message: &str) -> Ran {
        self.run(&["-p", message])
    }

    pub fn say_json(&self, message: &str) -> Ran {
        self.run(&["-p", message, "--json"])
    }

    pub fn put(&self, title: &str, kind: &str, text: &str) {
        self.pipe(&["ws", "put", title, "--kind", kind], text).ok();
    }

    /// Puts `code` in a tab and runs it.
    pub fn execute(&self, code: &str) -> Ran {
        self.put("Script", "code", code);
        self.say("/run")
    }

    pub fn cat(&self, name: &str) -> String {
        self.run(&["ws", "cat", name]).ok().stdout
    }

    pub fn tabs(&self) -> Vec<Value> {
        self.run(&["ws", "list", "--json"]).ok().json().as_array().unwrap().clone()
    }

    pub fn titles(&self) -> Vec<String> {
        self.tabs().iter().map(|tab| tab["title"].as_str().unwrap().to_owned()).collect()
    }
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Child> for Ran {
    fn from(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        Self { status: output.status.code(), stdout, stderr }
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self:#?}");
        self
    }

    /// Asserts that stderr has `words` in it.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no {words:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn prints(self, exactly: &str) -> Self {
        assert_eq!(self.stdout, exactly, "{self:#?}");
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The events of `-p --json` that have this name.
    pub fn events(&self, name: &str) -> Vec<Value> {
        let events = self.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|event| event["event"] == name).collect()
    }

    /// The joined text of those events.
    pub fn text_of(&self, name: &str) -> String {
        self.events(name).iter().map(|event| event["text"].as_str().unwrap()).collect()
    }
}

/// Runs `work` on a thread whose children get an error from these system calls, as they do where
/// a security module forbids user namespaces or the kernel has no Landlock.
#[cfg(target_os = "linux")]
pub fn denying<T: Send>(calls: &[libc::c_long], work: impl FnOnce() -> T + Send) -> T {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    let rules = calls.iter().map(|&call| (call, Vec::new())).collect();
    let (error, arch) = (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH);
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, error, arch.try_into().unwrap());
    let filter = BpfProgram::try_from(filter.unwrap()).unwrap();
    let confined = || {
        seccompiler::apply_filter(&filter).unwrap();
        work()
    };
    std::thread::scope(|scope| scope.spawn(confined).join()).unwrap()
}
