//! A policy's ceilings: the most that a plugin, the agent or a run may do, whatever has been granted.
//!
//! No match on an effect or a right here has a catch-all arm, so a new one does not compile until this
//! file says which key limits it.

use std::{
    collections::BTreeMap,
    fmt,
    num::NonZeroU64,
    path::{Path, PathBuf},
};

use cas_signing::{Right, origins::covers};
use serde::Deserialize;
use toml::Spanned;

use crate::{
    Effect, Exposure, File, Policy, Rule, Standing, Subject,
    file::{Binding, Folder, Glob, Hosts, Key, Names, Origins, Program, Tabs, value},
};

/// The keys of `[ceiling]`, and of each table under `ceiling.plugins`.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub(crate) struct Ceiling {
    pub http: Key<Vec<Origins>>,
    pub private_http: Key<Vec<Origins>>,
    pub read: Key<Vec<Folder>>,
    pub write: Key<Vec<Folder>>,
    pub exec: Key<Vec<Program>>,
    pub websocket: Key<bool>,
    pub run_network: Key<bool>,
    pub hosts: Key<Vec<Hosts>>,
    pub workspaces: Key<Tabs>,
    pub watch: Key<Vec<Glob>>,
    pub steer: Key<Vec<Glob>>,
    pub conversation: Key<bool>,
    pub screen: Key<bool>,
    pub subagents: Key<bool>,
    pub processes: Key<bool>,
    pub fixed_commands: Key<bool>,
    pub servers: Key<bool>,
    pub lend: Key<bool>,
    pub secrets: Key<Vec<Binding>>,
    pub variables: Key<Vec<Glob>>,
    pub tokens: Key<u64>,
    pub state_bytes: Key<u64>,
    pub memory_mib: Key<NonZeroU64>,
    pub cpu_seconds: Key<NonZeroU64>,
    pub run_seconds: Key<NonZeroU64>,
    pub run_memory_mib: Key<NonZeroU64>,
    pub plugins: BTreeMap<Spanned<Names>, Ceiling>,
}

/// An amount that a policy can cap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// The tokens for one run of a command.
    Tokens,
    StateBytes,
    MemoryMib,
    CpuSeconds,
    RunSeconds,
    RunMemoryMib,
    /// The tokens in one request to a model.
    InputTokens,
    /// The tokens in one reply.
    OutputTokens,
}

impl Limit {
    pub const ALL: [Self; 8] = [
        Self::Tokens,
        Self::StateBytes,
        Self::MemoryMib,
        Self::CpuSeconds,
        Self::RunSeconds,
        Self::RunMemoryMib,
        Self::InputTokens,
        Self::OutputTokens,
    ];

    pub fn key(self) -> &'static str {
        match self {
            Self::Tokens => "tokens",
            Self::StateBytes => "state-bytes",
            Self::MemoryMib => "memory-mib",
            Self::CpuSeconds => "cpu-seconds",
            Self::RunSeconds => "run-seconds",
            Self::RunMemoryMib => "run-memory-mib",
            Self::InputTokens => "input-tokens",
            Self::OutputTokens => "output-tokens",
        }
    }
}

/// The lowest value that any file gives a limit.
#[derive(Clone, Debug)]
pub struct Cap {
    pub amount: u64,
    pub rule: Rule,
}

/// The parts of a folder, an origin pattern or a program name that the ceilings allow.
#[derive(Clone, Debug)]
pub struct Reach<T> {
    pub parts: Vec<T>,
    /// The last rule that took anything away.
    pub rule: Option<Rule>,
}

/// `[ceiling]`, or one of the tables under `ceiling.plugins`.
#[derive(Clone, Copy)]
pub(crate) struct Table<'p> {
    file: &'p File,
    names: Option<&'p str>,
    pub keys: &'p Ceiling,
}

impl<'p> Table<'p> {
    /// Whether this is `[ceiling]` itself, which also limits the agent.
    pub(crate) fn is_for_all(self) -> bool {
        self.names.is_none()
    }

    fn key(self, key: &'p str) -> impl fmt::Display + 'p {
        fmt::from_fn(move |f| match self.names {
            Some(names) => write!(f, "ceiling.plugins.\"{names}\".{key}"),
            None => write!(f, "ceiling.{key}"),
        })
    }

    fn any<T>(
        self,
        name: &'p str,
        key: &Key<Vec<T>>,
        fits: impl Fn(&T) -> bool,
    ) -> Result<(), Rule> {
        self.file.require(self.key(name), key, |list| list.iter().any(fits))
    }

    /// Fails if the key is set, whatever its value.
    pub(crate) fn unset<T>(self, name: &'p str, key: &Key<T>) -> Result<(), Rule> {
        self.file.require(self.key(name), key, |_| false)
    }

    fn reaches(self, origin: &str) -> Result<(), Rule> {
        self.any("http", &self.keys.http, |it| covers(&it.0, origin))
    }

    fn at_most(self, name: &'p str, key: &Key<u64>, amount: u64) -> Result<(), Rule> {
        self.file.require(self.key(name), key, |&most| amount <= most)
    }

    pub(crate) fn tabs(self, access: Tabs) -> Result<(), Rule> {
        self.file.require(self.key("workspaces"), &self.keys.workspaces, |&most| access <= most)
    }

    /// The whole network passes no list, so `http` and `hosts` forbid it unless `run-network` is set.
    pub(crate) fn network(self) -> Result<(), Rule> {
        match &self.keys.run_network {
            None => self.unset("http", &self.keys.http).and(self.unset("hosts", &self.keys.hosts)),
            given => self.file.require_true(self.key("run-network"), given),
        }
    }

    /// Fails if the table has a limit that only a sandbox could enforce.
    fn needs_no_sandbox(self) -> Result<(), Rule> {
        self.network()?;
        self.unset("read", &self.keys.read)?;
        self.unset("write", &self.keys.write)
    }

    fn check(self, effect: &Effect) -> Result<(), Rule> {
        let (keys, body) = (self.keys, &self.file.body);
        let sandbox_is_settled = body.sandbox.required.is_some();
        match *effect {
            Effect::Http { origin, .. } | Effect::AskFor(origin) | Effect::Relay { origin, .. } => {
                self.reaches(origin)
            }
            Effect::Private { origin, .. } => {
                self.any("private-http", &keys.private_http, |it| covers(&it.0, origin))
            }
            // A proxy sees where a request goes, and all of it unless it is encrypted.
            Effect::Proxy(origin) if body.network.proxies.is_none() => self.reaches(origin),
            Effect::Secret { name, origin, .. } => {
                self.any("secrets", &keys.secrets, |it| it.allows(name, origin))
            }
            Effect::Run(program) | Effect::Start(program) => {
                self.any("exec", &keys.exec, |it| it.is_named(program))
            }
            Effect::Network => self.network(),
            Effect::Host(_) if keys.hosts.is_none() => self.network(),
            Effect::Host(to) => self.any("hosts", &keys.hosts, |it| it.0.matches(to)),
            Effect::Unconfined if !sandbox_is_settled => self.needs_no_sandbox(),
            Effect::Build if body.plugins.development.is_none() => {
                self.unset("exec", &keys.exec)?;
                self.check(&Effect::Unconfined)
            }
            Effect::Read { path, .. } | Effect::ReadProject(path) => {
                self.any("read", &keys.read, |it| path.starts_with(&it.0))
            }
            Effect::Write { path, .. } | Effect::WriteProject(path) => {
                self.any("write", &keys.write, |it| path.starts_with(&it.0))
            }
            Effect::Use(right) => self.check_right(right),
            // `File::check` has the keys for these.
            Effect::Proxy(_)
            | Effect::Unconfined
            | Effect::Build
            | Effect::SecretFiles
            | Effect::Command(_)
            | Effect::Job
            | Effect::Push(_)
            | Effect::Import
            | Effect::Tool(_)
            | Effect::Autonomy(_)
            | Effect::Server(_)
            | Effect::ServerProgram(_)
            | Effect::Provider(_)
            | Effect::Channel(_)
            | Effect::Model(_)
            | Effect::Parameter(_)
            | Effect::Prompt(_)
            | Effect::Listen(_)
            | Effect::Share => Ok(()),
            // No manifest can allow it.
            Effect::Socket => Ok(()),
        }
    }

    /// Fails if a hook on this event would see tabs, and `workspaces` forbids that.
    fn sees(self, event: &str) -> Result<(), Rule> {
        let sees_tabs = matches!(event, "tab-change" | "run-end" | "export");
        if sees_tabs { self.tabs(Tabs::Read) } else { Ok(()) }
    }

    fn check_right(self, right: &Right) -> Result<(), Rule> {
        let keys = self.keys;
        match right {
            Right::WebSocket => self.file.require_true(self.key("websocket"), &keys.websocket),
            Right::ReadTabs => self.tabs(Tabs::Read),
            Right::WriteTabs => self.tabs(Tabs::Write),
            Right::Model(tokens) => self.at_most("tokens", &keys.tokens, *tokens),
            Right::State(bytes) => self.at_most("state-bytes", &keys.state_bytes, *bytes),
            Right::Variable(name) => self.any("variables", &keys.variables, |it| it.matches(name)),
            Right::Watch(event) => {
                self.any("watch", &keys.watch, |it| it.matches(event)).and(self.sees(event))
            }
            // A steering hook also sees the event, so `watch` limits it too.
            Right::Steer(event) => {
                self.any("steer", &keys.steer, |it| it.matches(event))?;
                self.check_right(&Right::Watch(event.clone()))
            }
            Right::Conversation => {
                self.file.require_true(self.key("conversation"), &keys.conversation)
            }
            Right::Screen | Right::Notifications | Right::Key(_) | Right::Mentions => {
                self.file.require_true(self.key("screen"), &keys.screen)
            }
            Right::Agent => self.file.require_true(self.key("subagents"), &keys.subagents),
            Right::Subagent(tokens) => {
                self.check_right(&Right::Agent)?;
                self.at_most("tokens", &keys.tokens, *tokens)
            }
            Right::Process(program) => {
                self.file.require_true(self.key("processes"), &keys.processes)?;
                self.check(&Effect::Start(program))
            }
            Right::FixedCommand(_) => {
                self.file.require_true(self.key("fixed-commands"), &keys.fixed_commands)
            }
            Right::Server(_) => self.file.require_true(self.key("servers"), &keys.servers),
            Right::Lend(_) => self.file.require_true(self.key("lend"), &keys.lend),
            Right::ServerNetwork(_) => self.network(),
            // A role comes with the plugin, which the policy admits or refuses as a whole.
            Right::Command(_)
            | Right::Intent
            | Right::Advisor
            | Right::Runner
            | Right::Scripts(_) => Ok(()),
            // Each use of these is an effect of its own, with its path, origin or name.
            Right::Provider(_)
            | Right::Tool(_)
            | Right::Channel(_)
            | Right::ReadProject
            | Right::WriteProject
            | Right::Shell
            | Right::Http(_)
            | Right::HttpAsk
            | Right::Private(_)
            | Right::Endpoint
            | Right::Files(_)
            | Right::Write(_)
            | Right::Exec(_)
            | Right::Toolchain(_)
            | Right::Installation(_)
            | Right::Login(_)
            | Right::Secret(_) => Ok(()),
        }
    }

    fn cap(self, limit: Limit) -> Option<Cap> {
        let (keys, models) = (self.keys, &self.file.body.models);
        let name = match limit {
            Limit::InputTokens | Limit::OutputTokens => format!("models.{}", limit.key()),
            _ => self.key(limit.key()).to_string(),
        };
        let amount = |key: &Key<u64>| {
            key.as_ref().map(|it| Cap { amount: *it.get_ref(), rule: self.file.rule(&name, it) })
        };
        let positive = |key: &Key<NonZeroU64>| {
            key.as_ref()
                .map(|it| Cap { amount: it.get_ref().get(), rule: self.file.rule(&name, it) })
        };
        match limit {
            Limit::Tokens => amount(&keys.tokens),
            Limit::StateBytes => amount(&keys.state_bytes),
            Limit::MemoryMib => positive(&keys.memory_mib),
            Limit::CpuSeconds => positive(&keys.cpu_seconds),
            Limit::RunSeconds => positive(&keys.run_seconds),
            Limit::RunMemoryMib => positive(&keys.run_memory_mib),
            Limit::InputTokens => positive(&models.input_tokens),
            Limit::OutputTokens => positive(&models.output_tokens),
        }
    }
}

impl File {
    pub(crate) fn tables<'p>(&'p self, subject: &'p Subject) -> impl Iterator<Item = Table<'p>> {
        let own = self.body.ceiling.plugins.iter().filter_map(move |(names, keys)| {
            let applies = subject.names().iter().any(|name| names.get_ref().1.matches(name));
            applies.then_some(Table { file: self, names: Some(&names.get_ref().0), keys })
        });
        [Table { file: self, names: None, keys: &self.body.ceiling }].into_iter().chain(own)
    }

    /// Fails if `key` is set and none of its patterns matches `name`. The hint lists the patterns.
    fn require_listed(&self, key_name: &str, key: &Key<Vec<Glob>>, name: &str) -> Result<(), Rule> {
        self.require(key_name, key, |all| all.iter().any(|it| it.matches(name))).map_err(|rule| {
            let allowed: Vec<_> = value(key).into_iter().flatten().map(Glob::to_string).collect();
            let others = rule.remedy.clone().unwrap_or_default();
            match &allowed[..] {
                [] => rule,
                _ => rule.remedy(format!("It allows: {}\n{others}", allowed.join(", "))),
            }
        })
    }

    /// Checks an effect against the keys outside `[ceiling]`.
    fn check(&self, effect: &Effect) -> Result<(), Rule> {
        let (body, models, agent) = (&self.body, &self.body.models, &self.body.agent);
        let (proxies, servers) = (&body.network.proxies, &body.mcp.servers);
        let (development, listen) = (&body.plugins.development, &body.server.listen);
        match *effect {
            Effect::Proxy(origin) => self.require("network.proxies", proxies, |all| {
                all.iter().any(|it| covers(&it.0, origin))
            }),
            Effect::Build if development.is_some() => {
                self.require_true("plugins.development", development)
            }
            Effect::Build => {
                self.admit_unsigned("plugins.development = true")?;
                self.check(&Effect::Unconfined)
            }
            Effect::Unconfined => {
                self.require("sandbox.required", &body.sandbox.required, |&required| !required)
            }
            Effect::SecretFiles => self.require_true("agent.secret-files", &agent.secret_files),
            Effect::Command(line) => self.require("agent.commands", &agent.commands, |all| {
                cas_text::commands::is_covered(line, all.iter().map(|it| &*it.0))
            }),
            Effect::Job => self.require_true("agent.jobs", &agent.jobs),
            Effect::Push(_) => self.require_true("agent.push", &agent.push),
            Effect::Import => self.require_true("plugins.imports", &body.plugins.imports),
            Effect::Tool(name) => self.require_listed("agent.tools", &agent.tools, name),
            Effect::Autonomy(level) => {
                self.require("agent.autonomy", &agent.autonomy, |&most| level <= most)
            }
            Effect::ServerProgram(_) if servers.is_none() => self.admit_unsigned("mcp.servers"),
            Effect::Server(place) | Effect::ServerProgram(place) => {
                self.require("mcp.servers", servers, |all| all.iter().any(|it| it.has(place)))
            }
            Effect::Listen(level) => self.require("server.listen", listen, |&most| level <= most),
            // A chat service is a way in from other machines, whatever is listened on.
            Effect::Channel(_) if body.channels.allow.is_none() => {
                let rule = self.require("server.listen", listen, |&most| most == Exposure::Network);
                rule.map_err(|rule| rule.remedy("`channels.allow` in that file would admit it."))
            }
            Effect::Share => self.require_true("server.share", &body.server.share),
            Effect::Provider(name) => {
                self.require_listed("models.providers", &models.providers, name)
            }
            Effect::Channel(name) => {
                self.require_listed("channels.allow", &body.channels.allow, name)
            }
            Effect::Model(name) => self.require_listed("models.allow", &models.allow, name),
            // A field can choose another model or a longer answer, and only the provider knows which.
            Effect::Parameter(_) if models.parameters.is_none() => {
                let rules = || {
                    self.require("models.allow", &models.allow, |_| false)?;
                    self.require("models.output-tokens", &models.output_tokens, |_| false)?;
                    body.spending.limits().into_iter().try_for_each(|(period, limit)| {
                        self.require(format_args!("spending.{period}-usd"), limit, |_| false)
                    })
                };
                rules()
                    .map_err(|rule| rule.remedy("`models.parameters` in that file would admit it."))
            }
            Effect::Parameter(name) => {
                self.require_listed("models.parameters", &models.parameters, name)
            }
            Effect::Prompt(tokens) => {
                self.require("models.input-tokens", &models.input_tokens, |it| tokens <= it.get())
            }
            // `Table::check` has the keys for these.
            Effect::Http { .. }
            | Effect::AskFor(_)
            | Effect::Private { .. }
            | Effect::Secret { .. }
            | Effect::Relay { .. }
            | Effect::Socket
            | Effect::Run(_)
            | Effect::Start(_)
            | Effect::Network
            | Effect::Host(_)
            | Effect::Read { .. }
            | Effect::Write { .. }
            | Effect::ReadProject(_)
            | Effect::WriteProject(_)
            | Effect::Use(_) => Ok(()),
        }
    }
}

impl Policy {
    /// Checks an effect against every policy file. It does not consider the manifest or the grants.
    pub fn check(&self, subject: &Subject, effect: &Effect) -> Result<(), Rule> {
        self.files_for(subject).try_for_each(|file| {
            file.check(effect)?;
            file.tables(subject).try_for_each(|table| table.check(effect))
        })?;
        if let Effect::Use(right) = effect { self.check_implied(subject, right) } else { Ok(()) }
    }

    /// Whether any ceiling says where the subject's data may go.
    pub fn limits_origins(&self, subject: &Subject) -> bool {
        self.tables(subject).any(|table| table.keys.http.is_some())
    }

    pub fn cap(&self, subject: &Subject, limit: Limit) -> Option<Cap> {
        self.tables(subject).filter_map(|table| table.cap(limit)).min_by_key(|cap| cap.amount)
    }

    /// Returns the parts of a real path that may be read.
    pub fn readable(&self, subject: &Subject, path: &Path) -> Reach<PathBuf> {
        self.folders(subject, path, "read", |keys| &keys.read)
    }

    pub fn writable(&self, subject: &Subject, path: &Path) -> Reach<PathBuf> {
        self.folders(subject, path, "write", |keys| &keys.write)
    }

    /// Returns the parts of an origin pattern that may be reached.
    pub fn reachable(&self, subject: &Subject, origins: &str) -> Reach<String> {
        let inner = |own: &String, Origins(listed): &Origins| match covers(listed, own) {
            true => Some(own.clone()),
            false => covers(own, listed).then(|| listed.clone()),
        };
        self.narrow(subject, origins.to_owned(), "http", |keys| &keys.http, inner)
    }

    /// Returns the origins that the user may be asked about, if a ceiling limits them.
    pub fn askable(&self, subject: &Subject) -> Reach<String> {
        let inner =
            |own: &String, Origins(listed): &Origins| match own.is_empty() || covers(own, listed) {
                true => Some(listed.clone()),
                false => covers(listed, own).then(|| own.clone()),
            };
        self.narrow(subject, String::new(), "http", |keys| &keys.http, inner)
    }

    /// Returns what may be started for a program's name: the name itself, found on PATH, or certain files.
    pub fn runnable(&self, subject: &Subject, name: &str) -> Reach<PathBuf> {
        let inner = |own: &PathBuf, listed: &Program| match &listed.0 {
            _ if !listed.is_named(name) => None,
            file if file.is_absolute() => {
                Some(file.clone()).filter(|it| own.is_relative() || it == own)
            }
            _ => Some(own.clone()),
        };
        self.narrow(subject, name.into(), "exec", |keys| &keys.exec, inner)
    }

    fn folders(
        &self,
        subject: &Subject,
        path: &Path,
        name: &str,
        key: fn(&Ceiling) -> &Key<Vec<Folder>>,
    ) -> Reach<PathBuf> {
        let inner = |own: &PathBuf, Folder(listed): &Folder| match own.starts_with(listed) {
            true => Some(own.clone()),
            false => listed.starts_with(own).then(|| listed.clone()),
        };
        self.narrow(subject, path.to_owned(), name, key, inner)
    }

    /// Narrows `whole` by each ceiling. `inner` returns what a part has in common with a list entry.
    fn narrow<T: Ord, L>(
        &self,
        subject: &Subject,
        whole: T,
        name: &str,
        key: fn(&Ceiling) -> &Key<Vec<L>>,
        inner: impl Fn(&T, &L) -> Option<T>,
    ) -> Reach<T> {
        let mut reach = Reach { parts: vec![whole], rule: None };
        for table in self.tables(subject) {
            let Some(list) = key(table.keys) else { continue };
            let mut parts = Vec::new();
            for own in &reach.parts {
                let common: Vec<_> =
                    list.get_ref().iter().filter_map(|it| inner(own, it)).collect();
                let is_whole = common.contains(own);
                parts.extend(common.into_iter().filter(|part| !is_whole || part == own));
            }
            parts.sort();
            parts.dedup();
            if parts != reach.parts {
                let rule = table.file.rule(&table.key(name).to_string(), list);
                reach = Reach { parts, rule: Some(rule) };
            }
        }
        reach
    }

    fn tables<'p>(&'p self, subject: &'p Subject) -> impl Iterator<Item = Table<'p>> {
        self.files_for(subject).flat_map(move |file| file.tables(subject))
    }

    /// Returns the files that limit `subject`. A user's own file cannot weaken a required plugin.
    fn files_for(&self, subject: &Subject) -> impl Iterator<Item = &File> {
        let is_managed = matches!(subject, Subject::Package(it) if self.manages(it.name.as_str()));
        self.files().iter().filter(move |file| !is_managed || file.standing == Standing::System)
    }
}
