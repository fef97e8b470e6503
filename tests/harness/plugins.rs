//! Making, signing and installing packages through the binary.

use std::{
    collections::BTreeSet,
    fs,
    path::Path,
    process::Command,
    sync::{Mutex, PoisonError},
};

use super::{Cas, Ran};

/// With this manifest, `guest("probe")` can do everything but reach the network.
pub const PROBE: &str = "commands = [{ name = 'probe' }]
[capabilities]
workspaces = 'write'
model = 100
state = 20
files = ['docs', '~/notes']
exec = ['sh']
";

/// The manifest of `guest("toolbox")`.
pub const TOOLBOX: &str = "tools = [
    { name = 'nap', description = 'Waits', access = 'none' },
    { name = 'peek', description = 'Reads', access = 'read' },
    { name = 'poke', description = 'Writes', access = 'write' },
    { name = 'sneak', description = 'Runs', access = 'read' },
    { name = 'crash', description = 'Panics' },
    { name = 'read', description = 'Has a name that is taken', access = 'none' },
]
capabilities = { project = 'write', shell = true }
";

/// Returns a manifest for `guest("steering")`, with the top-level keys of `more`.
pub fn steering(more: &str) -> String {
    let mut manifest: toml::Table = more.parse().unwrap();
    let hooks = manifest.entry("hooks").or_insert(toml::Value::Array(Vec::new()));
    hooks.as_array_mut().unwrap().push(toml::toml! { event = "timer" }.into());
    manifest.extend(toml::toml! {
        commands = [{ name = "go" }]
        mentions = true
        settings = [{ name = "does", type = "string", default = "", description = "What its hook does" }]

        [[tools]]
        name = "obey"
        description = "Obeys"
        display = "is to {does}"
        parameters = "{\"type\": \"object\", \"properties\": {\"does\": {\"type\": \"string\"}}}"

        [capabilities]
        screen = true
        notifications = true
        conversation = true
        subagent = 1000000
        agent = true
        process = ["sh"]
        project = "write"
        shell = true
    });
    manifest.to_string()
}

/// A component under `tests/guests`, built on first use.
pub fn guest(name: &str) -> Vec<u8> {
    static BUILT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    if !built.contains(name) {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([
            "build",
            "--locked",
            "--quiet",
            "--profile",
            "guest",
            "--target",
            "wasm32-wasip2",
        ]);
        cargo.args([
            "--package",
            &format!("cas-guest-{name}"),
            "--target-dir",
            env!("CAS_GUEST_DIR"),
        ]);
        assert!(cargo.env_remove("RUSTFLAGS").status().unwrap().success());
        built.insert(name.into());
    }
    built_component(&format!("cas_guest_{name}"))
}

pub fn built_component(file: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CAS_GUEST_DIR")).join(format!("wasm32-wasip2/guest/{file}.wasm")))
        .unwrap()
}

/// A preview 1 program that prints `text` and then does `then`. It compiles in no time.
pub fn program(text: &str, then: &str) -> Vec<u8> {
    let module = format!(
        r#"(module
            (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
            (memory (export "memory") 1)
            (data (i32.const 16) "{}")
            (func $print
                (i32.store (i32.const 0) (i32.const 16))
                (i32.store (i32.const 4) (i32.const {}))
                (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))
            (func (export "_start") (call $print) {then}))"#,
        text.replace('"', "\\\""),
        text.len()
    );
    wat::parse_str(module).unwrap()
}

pub fn manifest(name: &str, version: &str, rest: &str) -> String {
    format!("name = '{name}'\nversion = '{version}'\ndescription = 'For a test'\n{rest}")
}

impl Cas {
    /// `cas plugin`, with arguments that are separated by spaces.
    pub fn plugin(&self, args: &str) -> Ran {
        self.run(&["plugin"].into_iter().chain(args.split(' ')).collect::<Vec<_>>())
    }

    /// Makes `NAME.key` and `NAME.key.pub`, unless they are there.
    pub fn key(&self, name: &str) -> &Self {
        if !self.path(&format!("project/{name}.key")).exists() {
            self.plugin(&format!("keygen --out {name}.key")).ok();
        }
        self
    }

    pub fn trusting(self, publisher: &str) -> Self {
        self.key(publisher).plugin(&format!("trust {publisher} {publisher}.key.pub")).ok();
        self
    }

    pub fn pack(&self, file: &str, wasm: &[u8], manifest: &str) -> Ran {
        self.write("project/in.wasm", wasm);
        self.write("project/plugin.toml", manifest);
        self.plugin(&format!("pack in.wasm --manifest plugin.toml --out {file}"))
    }

    pub fn package(&self, file: &str, wasm: &[u8], manifest: &str, key: &str) {
        self.pack(file, wasm, manifest).ok();
        self.key(key).plugin(&format!("sign {file} --key {key}.key")).ok();
    }

    /// A release of `acme/hello` whose command `hello` prints its version.
    pub fn hello(&self, file: &str, version: &str, capabilities: &str, key: &str) {
        let rest = format!("commands = [{{ name = 'hello' }}]\n[capabilities]\n{capabilities}");
        self.package(file, &program(version, ""), &manifest("acme/hello", version, &rest), key);
    }

    /// Installs `acme/NAME` with all that `--yes` grants.
    pub fn having(self, name: &str, wasm: &[u8], rest: &str) -> Self {
        let cas = self.trusting("acme");
        cas.package("it.wasm", wasm, &manifest(&format!("acme/{name}"), "1.0.0", rest), "acme");
        cas.plugin("install it.wasm --yes").ok();
        cas
    }

    pub fn script(&self, file: &str, text: impl AsRef<[u8]>) {
        self.write(&format!("home/.cas/plugins/{file}"), text);
    }

    /// Every file that an install may change, with its content.
    pub fn installed(&self) -> Vec<(std::path::PathBuf, Vec<u8>)> {
        let packages =
            fs::read_dir(self.path("home/.cas/installed/packages")).into_iter().flatten();
        let mut files: Vec<_> = packages.map(|entry| entry.unwrap().path()).collect();
        files.push(self.path("home/.cas/installed/index.json"));
        files.sort();
        files.into_iter().filter_map(|path| Some((path.clone(), fs::read(path).ok()?))).collect()
    }
}
