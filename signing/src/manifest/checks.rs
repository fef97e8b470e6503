//! Validation of a manifest, beyond what deserializing it checks.

use std::path::Path;

use url::Url;

use super::{
    Capabilities, CommandEntry, Manifest, Role, RunRights, SecretBinding, ServerEntry, ThemeEntry,
    ToolArguments, ToolEntry, check_hooks, check_settings,
};
use crate::{PACKAGE_FOLDER, USER_FOLDERS, origins};

const MAX_STATE_BYTES: u64 = 16 << 20;
const MAX_LINE_CHARS: usize = 300;
const MAX_COMMAND_CHARS: usize = 64;
const LEAST_MESSAGE_BYTES: usize = 200;

impl Manifest {
    pub(super) fn check(&self) -> Result<(), String> {
        for (role, entries, key) in [
            (Role::Command, self.commands.len(), "commands"),
            (Role::Provider, self.providers.len(), "providers"),
            (Role::Tool, self.tools.len(), "tools"),
            (Role::Channel, self.channels.len(), "channels"),
            (Role::Hook, self.hooks.len(), "hooks"),
        ] {
            if self.roles.contains(&role) && entries == 0 {
                return Err(format!("one of its roles needs a [[{key}]] entry"));
            }
        }
        let entries = self.roles.len()
            + self.commands.len()
            + self.providers.len()
            + self.tools.len()
            + self.channels.len()
            + self.hooks.len()
            + self.servers.len()
            + self.capabilities.lend.len()
            + self.themes.len();
        if entries == 0 && self.scripts.is_none() && !self.mentions {
            return Err("it has no [[commands]] and no other role, so it would do nothing".into());
        }
        check_line(&self.description)?;
        let mut names = Vec::new();
        for CommandEntry { name, description, arguments, .. } in &self.commands {
            check_command_name(name)?;
            check_line(description).and(check_line(arguments))?;
            if names.contains(&name.to_lowercase()) {
                return Err(format!("it lists the command `{name}` twice"));
            }
            names.push(name.to_lowercase());
        }
        for entry in &self.providers {
            check_word(&entry.name, "the provider name")?;
            entry
                .endpoint
                .iter()
                .chain(entry.endpoint_aliases.values())
                .try_for_each(check_endpoint)?;
            entry.endpoint_env.iter().try_for_each(|name| check_variable(name))?;
            entry.secret.iter().try_for_each(SecretBinding::check_for_endpoint)?;
            if let Some(oauth) = entry.secret.as_ref().and_then(|it| it.oauth.as_ref()) {
                let only = entry.endpoint.as_ref().filter(|_| entry.endpoint_aliases.is_empty());
                oauth.check(
                    only.ok_or("a provider with a login has an `endpoint`, and no aliases")?,
                )?;
            }
        }
        for entry in &self.channels {
            check_word(&entry.name, "the channel name")?;
            check_endpoint(&entry.endpoint)?;
            entry.secret.iter().try_for_each(SecretBinding::check_for_endpoint)?;
            if entry.secret.as_ref().is_some_and(|it| it.oauth.is_some()) {
                return Err("a channel's secret cannot come from a login".into());
            }
            if entry.message_bytes < LEAST_MESSAGE_BYTES {
                return Err(format!("`message-bytes` is at least {LEAST_MESSAGE_BYTES}"));
            }
        }
        check_tools(&self.tools)?;
        check_hooks(&self.hooks)?;
        self.servers.iter().try_for_each(ServerEntry::check)?;
        self.directory.iter().try_for_each(|path| check_line(path))?;
        check_settings(&self.settings)?;
        self.keys.iter().try_for_each(|key| key.check(&self.commands))?;
        self.themes.iter().try_for_each(ThemeEntry::check)?;
        let is_outside = |path: &&String| {
            path.is_empty()
                || path.contains(['\\', ':'])
                || path.starts_with('/')
                || has_parent_step(path)
        };
        if let Some(path) = self.include.iter().find(is_outside) {
            return Err(format!(
                "{path:?} must be a path inside the project, with `/` between names"
            ));
        }
        let is_called = self.commands.len() + self.tools.len() + self.hooks.len() > 0;
        if self.capabilities.uses_project()
            && !is_called
            && self.scripts.is_none()
            && !self.mentions
        {
            return Err("the project and the shell are only for commands, tools and hooks".into());
        }
        if let Some(engine) = &self.scripts {
            check_word(&engine.extension, "the extension")?;
            check_word(&engine.language, "the language")?;
            if engine.extension == "wasm" {
                return Err("a .wasm file is a package, and no script".into());
            }
        }
        self.capabilities.check()
    }
}

pub fn check_tools(tools: &[ToolEntry]) -> Result<(), String> {
    for (at, ToolEntry { name, parameters, arguments, display, .. }) in tools.iter().enumerate() {
        let is_plain = name.bytes().all(|c| c.is_ascii_alphanumeric() || b"_-".contains(&c));
        if !is_plain || !(1..=MAX_COMMAND_CHARS).contains(&name.len()) {
            return Err(format!(
                "the tool name `{name}` must be up to {MAX_COMMAND_CHARS} letters, digits, `_` and `-`"
            ));
        }
        if tools[..at].iter().any(|earlier| earlier.name == *name) {
            return Err(format!("it lists the tool `{name}` twice"));
        }
        display.iter().try_for_each(|words| check_line(words))?;
        let unfit = |why: &dyn std::fmt::Display| {
            format!("the parameters of `{name}` are not a JSON Schema of an object: {why}")
        };
        let schema: serde_json::Value =
            serde_json::from_str(parameters).map_err(|it| unfit(&it))?;
        if schema["type"] != "object" {
            return Err(unfit(&r#"it lacks "type": "object""#));
        }
        let ToolArguments { path, title, command, timeout, network } = arguments;
        let named = [path, command, timeout, network].into_iter().flatten();
        let mut named = named.chain(title.iter().flatten());
        if let Some(key) = named.find(|key| schema["properties"].get(key).is_none()) {
            return Err(format!("the tool `{name}` has no parameter `{key}`"));
        }
    }
    Ok(())
}

fn has_parent_step(path: &str) -> bool {
    path.split(['/', '\\']).any(|step| step == "..")
}

impl Capabilities {
    pub(super) fn check(&self) -> Result<(), String> {
        for url in &self.http {
            let origin = origins::pattern(url.as_str(), origins::WEB)?;
            if origin.split_once('*').is_some_and(|(_, rest)| rest.matches('.').count() < 2) {
                return Err(format!("`{origin}` is too wide: a `*` needs a domain after it"));
            }
        }
        for binding @ SecretBinding { env, origin, .. } in &self.secrets {
            binding.check()?;
            let listed =
                |origin: &Url| self.http.contains(origin) && !origin.as_str().contains('*');
            if !origin.as_ref().is_some_and(listed) {
                return Err(format!(
                    "the secret {env} needs an `origin` that is listed in `http`, with no `*`"
                ));
            }
            if let Some((oauth, origin)) = binding.oauth.as_ref().zip(origin.as_ref()) {
                oauth.check(origin)?;
            }
        }
        if self.state.is_some_and(|bytes| bytes.get() > MAX_STATE_BYTES) {
            return Err(format!("`state` is at most {MAX_STATE_BYTES} bytes"));
        }
        let programs = || self.exec.iter().chain(&self.process);
        if let Some(program) = programs().find(|name| name.contains(['/', '\\'])) {
            return Err(format!("the program `{program}` must be a name, not a path"));
        }
        let is_odd = |path: &&String| path.starts_with('~') && path.split('/').next() != Some("~");
        let folders = || self.files.iter().chain(&self.write);
        if let Some(path) = folders().find(is_odd) {
            return Err(format!("`{path}` must start with `~/`, or without `~`"));
        }
        let is_open = |path: &&String| USER_FOLDERS.contains(&path.as_str());
        let mut own = self.files.iter().filter(|it| !is_open(it)).chain(&self.write);
        if let Some(path) = own.find(|path| path.starts_with("$CAS_HOME")) {
            let open = USER_FOLDERS.join(", ");
            return Err(format!("`{path}` is cas's own; a plugin can only read {open}"));
        }
        let is_lendable = |path: &&String| {
            let is_below_home = path
                .strip_prefix("~/")
                .is_some_and(|it| !it.starts_with('*') && !it.trim_matches(['.', '/']).is_empty());
            let is_user_s_own = USER_FOLDERS.iter().any(|it| Path::new(path).starts_with(it));
            is_below_home || is_user_s_own || *path == PACKAGE_FOLDER
        };
        if let Some(path) = self.lend.iter().find(|path| !is_lendable(path)) {
            return Err(format!(
                "`{path}` cannot be lent; use a path beneath `~/`, or {PACKAGE_FOLDER}"
            ));
        }
        self.fixed_commands.iter().try_for_each(|line| check_line(line))?;
        let RunRights { toolchains, installs, env } = &self.run;
        env.iter().try_for_each(|name| check_variable(name))?;
        let inside =
            || installs.iter().flat_map(|(marker, entries)| entries.iter().chain([marker]));
        // The user grants these as they are written, so they must not hide what they refer to.
        for text in folders().chain(&self.lend).chain(programs()).chain(toolchains).chain(inside())
        {
            check_line(text)?;
            if text.trim().is_empty() || has_parent_step(text) {
                return Err(format!("`{text}` is empty, or leads out through `..`"));
            }
        }
        match inside().find(|entry| Path::new(entry).has_root() || entry.contains([',', '='])) {
            Some(entry) => Err(format!("`{entry}` is not a path inside an installation")),
            None => Ok(()),
        }
    }
}

impl SecretBinding {
    fn check(&self) -> Result<(), String> {
        check_variable(&self.env)?;
        if self.header.is_some() != self.fields.is_empty() {
            return Err(format!("the secret {} needs either `header` or `fields`", self.env));
        }
        let odd = self.fields.keys().find(|path| !path.starts_with('/'));
        odd.map_or(Ok(()), |path| Err(format!("the path `{path}` must start with `/`")))
    }

    fn check_for_endpoint(&self) -> Result<(), String> {
        let misplaced =
            |_| Err(format!("the secret {} goes to its endpoint, and has no origin", self.env));
        self.check().and(self.origin.as_ref().map_or(Ok(()), misplaced))
    }
}

fn check_endpoint(url: &Url) -> Result<(), String> {
    match url.authority().contains(['*', ',', '@']) {
        true => Err(format!("`{url}` is not one service's address")),
        false => Ok(()),
    }
}

/// Validates a command name, which users type at the start of a message to run the command.
pub fn check_command_name(name: &str) -> Result<(), String> {
    let fits = (1..=MAX_COMMAND_CHARS).contains(&name.chars().count()) && name.trim() == name;
    if fits && !name.contains(['/', ':']) && !name.contains(char::is_control) {
        return Ok(());
    }
    Err(format!(
        "the command name {name:?} must be 1 to {MAX_COMMAND_CHARS} characters, without `/` or `:`"
    ))
}

pub fn check_publisher(name: &str) -> Result<(), String> {
    check_word(name, "the publisher")
}

pub(super) fn check_word(text: &str, what: &str) -> Result<(), String> {
    is_word(text).then_some(()).ok_or_else(|| format!("{what} `{text}` {WORD_RULE}"))
}

pub fn check_variable(name: &str) -> Result<(), String> {
    let plain = name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    (plain && !name.is_empty())
        .then_some(())
        .ok_or_else(|| format!("{name:?} is no variable's name"))
}

/// Requires one short line. The user reads this text to approve a plugin, so it must not add lines.
pub(super) fn check_line(text: &str) -> Result<(), String> {
    let start: String = text.chars().take(40).collect();
    (text.chars().count() <= MAX_LINE_CHARS && !text.contains(char::is_control))
        .then_some(())
        .ok_or_else(|| format!("{start:?} must be one line of at most {MAX_LINE_CHARS} characters"))
}

pub const WORD_RULE: &str = "must be 1 to 64 lower-case letters, digits or hyphens";

pub fn is_word(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
}
