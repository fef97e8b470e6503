//! Loose scripts: single files that an engine plugin turns into plugins. A script must be run to
//! learn what it has, so the result is cached on disk until the script or its engine changes.

use std::{
    collections::BTreeMap,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    sync::Arc,
};

use cas_api::{Code, Error, ErrorKind};
use cas_os::files;
use cas_policy::audit::Event;
use cas_ports::Change;
use cas_runtime::{Declaration, Script};
use cas_signing::{
    Capabilities, CommandEntry, HookEntry, ManifestError, Right, Rights, ScriptEngine,
    SettingEntry, ToolEntry, check_command_name, check_hooks, check_settings, check_tools,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Entry, Origin, PluginRegistry, PluginSet, Status, consent, disk, grants};

pub const MAX_SCRIPT_BYTES: usize = 1 << 20;
const MAX_CACHE_BYTES: usize = 64 << 20;
const MAX_COMMANDS: usize = 200;

/// What a script has in place of a manifest.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Declared {
    pub commands: Vec<CommandEntry>,
    pub tools: Vec<ToolEntry>,
    pub hooks: Vec<HookEntry>,
    pub settings: Vec<SettingEntry>,
    requested: Rights,
}

/// The cache of declarations, keyed by a hash of the script, its file stamp and its engine.
type DeclarationCache = BTreeMap<u64, Result<Declared, String>>;

/// Reads a JSON cache. One that is missing or damaged counts as empty.
fn read_cache<T: DeserializeOwned + Default>(file: &Path) -> T {
    let bytes = files::read(file, MAX_CACHE_BYTES).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

impl PluginRegistry {
    /// Lists the scripts folder by name, skipping hidden files such as an editor's temporary ones.
    pub(crate) fn script_files(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.scripts_directory()).into_iter().flatten().flatten();
        let shown = files.filter(|file| !file.file_name().to_string_lossy().starts_with('.'));
        let mut paths: Vec<_> = shown.map(|file| file.path()).collect();
        paths.sort();
        paths
    }

    /// Stores why the policy now forbids each script, and returns the reasons stored before. A user
    /// who cannot change the policy is then told once, and not by every `cas -p`.
    pub(crate) fn remember_denials<'d>(
        &self,
        denials: impl Iterator<Item = &'d str>,
    ) -> Vec<String> {
        let file = self.options.home.join("cache/forbidden-scripts.json");
        let (before, now): (Vec<String>, Vec<_>) = (read_cache(&file), denials.collect());
        if before != now {
            let _ = disk::write_json(&file, &now);
        }
        before
    }
}

impl PluginSet {
    /// Returns the enabled engines by priority, then forbidden ones, so their scripts can say why.
    pub(crate) fn engines(&self) -> impl Iterator<Item = (&Entry, &ScriptEngine)> {
        let engines =
            self.packages().iter().filter_map(|it| Some((it, it.manifest()?.scripts.as_ref()?)));
        let engines =
            engines.filter(|(entry, engine)| entry.granted.allows(&Right::scripts(engine)));
        let forbidden = engines.clone().filter(|(entry, _)| entry.is_forbidden());
        engines.filter(|(entry, _)| entry.is_enabled()).chain(forbidden)
    }

    pub fn engine_for(&self, file: &Path) -> Option<&Entry> {
        let extension = file.extension()?;
        let found =
            self.engines().find(|(_, engine)| extension.eq_ignore_ascii_case(&engine.extension));
        found.map(|(entry, _)| entry)
    }

    pub(crate) async fn scripts(&self) -> &[Entry] {
        self.scripts.get_or_init(|| self.load_scripts()).await
    }

    async fn load_scripts(&self) -> Vec<Entry> {
        let mut files = self.registry.script_files();
        files.retain(|path| self.engine_for(path).is_some() && path.is_file());
        if files.is_empty() {
            return Vec::new();
        }
        let cache = self.registry.options.home.join("cache/scripts.json");
        let before: DeclarationCache = read_cache(&cache);
        let (mut now, mut entries) = (DeclarationCache::new(), Vec::new());
        for (path, engine) in files.iter().filter_map(|path| Some((path, self.engine_for(path)?))) {
            let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let source = disk::read_bytes(path, MAX_SCRIPT_BYTES);
            let script = Script { file, source: source.as_deref().unwrap_or_default().into() };
            let key = fingerprint(path, &script, engine);
            let subject = self.script_subject(&script.file, engine).ok();
            let denial = subject.and_then(|subject| self.policy.admit(&subject).err());
            let declared = match (source, before.get(&key)) {
                (Err(error), _) => Err(error.message),
                (_, Some(known)) => now.entry(key).or_insert(known.clone()).clone(),
                (_, None) if self.is_disabled(&script.file) => Err(String::new()),
                // A forbidden script must not be run, so guess its command from its file name.
                (_, None) if denial.is_some() => Ok(guess(path)),
                (_, None) => match self.declare(engine, &script).await {
                    // Do not cache an error that is not the script's fault.
                    Err(error)
                        if error.kind != ErrorKind::Failed || self.engine_error(engine).await =>
                    {
                        Err(error.message)
                    }
                    declared => {
                        now.entry(key).or_insert(declared.map_err(|e| e.to_string())).clone()
                    }
                },
            };
            let mut entry = self.script_entry(script, engine, declared);
            if let Some(denial) = denial.filter(|_| entry.status != Status::Disabled) {
                entry.status = Status::Forbidden(denial.to_string());
            }
            entries.push(entry);
        }
        if !now.keys().eq(before.keys()) {
            // If the cache cannot be written, the scripts are simply run again next time.
            let _ = disk::write_json(&cache, &now);
        }
        entries
    }

    async fn engine_error(&self, engine: &Entry) -> bool {
        async { self.code(engine)?.load().await }.await.is_err()
    }

    async fn declare(&self, engine: &Entry, script: &Script) -> Result<Declared, Error> {
        let bad = |why: String| Error::failed(Code::Script, format!("{}: {why}", script.file));
        let subject = self.script_subject(&script.file, engine)?;
        let declaration = self.code(engine)?.declare(subject, script.clone()).await?;
        let parsed = declaration.capabilities.parse::<Capabilities>();
        let capabilities = parsed.map_err(|why: ManifestError| {
            bad(why.to_string().replacen("manifest", "declaration", 1)).hint(allowed(engine))
        })?;
        let mut requested = capabilities.rights();
        let beyond = requested.beyond(&engine.requested);
        if let Some(right) = beyond.iter().find(|right| !is_passed_on(right, &engine.requested)) {
            return Err(bad(format!("{} gives no script the right {right}", engine.name))
                .hint(allowed(engine)));
        }
        let Declaration { mut commands, tools, hooks, settings, .. } = declaration;
        for (count, what) in
            [(commands.len(), "commands"), (tools.len(), "tools"), (settings.len(), "settings")]
        {
            if count > MAX_COMMANDS {
                return Err(bad(format!("it has more than {MAX_COMMANDS} {what}")));
            }
        }
        check_tools(&tools).and(check_hooks(&hooks)).and(check_settings(&settings)).map_err(bad)?;
        requested.extend(tools.iter().map(|tool| Right::Tool(tool.name.clone())));
        requested.extend(hooks.iter().map(HookEntry::right));
        for command in &mut commands {
            check_command_name(&command.name).map_err(bad)?;
            command.description =
                command.description.split_whitespace().collect::<Vec<_>>().join(" ");
            command.description.truncate(command.description.floor_char_boundary(300));
            requested.insert(Right::command(&command.name));
        }
        requested.insert(Right::ReadTabs);
        Ok(Declared { commands, tools, hooks, settings, requested })
    }

    fn script_entry(
        &self,
        script: Script,
        engine: &Entry,
        declared: Result<Declared, String>,
    ) -> Entry {
        let name = script.file.clone();
        let status = match &declared {
            _ if self.is_disabled(&name) => Status::Disabled,
            Err(why) => Status::Broken(why.clone()),
            Ok(_) => Status::Enabled,
        };
        let declared = Arc::new(declared.unwrap_or_default());
        let requested = declared.requested.clone();
        // By putting a script in the folder, the user agrees to its commands and to reading tabs.
        let implied =
            requested.iter().filter(|it| matches!(it, Right::Command(_) | Right::ReadTabs));
        let granted = requested.keeps(&self.index.granted(&name, implied.cloned().collect()));
        let origin = Origin::Script { script, engine: engine.name.clone(), declared };
        Entry { name, origin, requested, granted, status }
    }

    /// Checks a script and prepares its installation, for the user to confirm. If `file` is `None`,
    /// the script is named after its first command, tool or hook.
    pub async fn adopt_script(
        &self,
        engine: &Entry,
        file: Option<String>,
        source: Vec<u8>,
    ) -> Result<Change, Error> {
        let extension = engine.manifest().and_then(|manifest| manifest.scripts.as_ref());
        let extension = extension.map_or("", |engine| &engine.extension);
        if source.len() > MAX_SCRIPT_BYTES {
            return Err(disk::too_large("the script", MAX_SCRIPT_BYTES));
        }
        let shown = file.clone().unwrap_or(format!("script.{extension}"));
        let script = Script { file: shown, source: source.into() };
        let Declared { commands, tools, hooks, requested, .. } =
            self.declare(engine, &script).await?;
        let names = commands.iter().map(|it| &it.name).chain(tools.iter().map(|it| &it.name));
        let none = || Error::failed(Code::Script, "it has no command, tool or hook");
        let first = names.chain(hooks.iter().map(|it| &it.event)).next().ok_or_else(none)?;
        let stem = first.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "-");
        let name = file.unwrap_or(format!("{stem}.{extension}"));

        let path = self.registry.scripts_directory().join(&name);
        let (yielded, clashes) = self.clashes(&[&name], &requested).await;
        let wanted = requested.beyond(&yielded);
        let verb = if path.exists() { "Replace" } else { "Install" };
        let mut lines = vec![format!("{verb} the script {name}? It may:")];
        lines.extend(consent::describe(&wanted, &requested));
        lines.extend(self.withheld(&self.script_subject(&name, engine)?, &wanted));
        lines.extend(clashes);
        let (registry, disabled) = (self.registry.clone(), self.is_disabled(&name));
        lines.extend(disabled.then(|| format!("{name} is disabled; this enables it.")));

        let live = wanted.iter().filter_map(|right| match right {
            Right::Command(command) => Some(format!(" /{command}")),
            _ => None,
        });
        let mut report = format!("installed {}{}", path.display(), live.collect::<String>());
        let apply = move || {
            registry.edit(|index| {
                let source = &path.display().to_string();
                registry.record(&name, Event::Install { version: None, digest: None, source })?;
                // Read the old script only now: the user may have saved it during the question.
                let old = path.exists().then(|| files::read(&path, cas_api::MAX_TEXT_BYTES));
                let old = old.transpose().map_err(disk::unwritable(&path))?;
                if let Some(old) = old.filter(|old| **old != *script.source) {
                    report += &format!("\nthe earlier script is {}", keep(&path, &old)?.display());
                }
                disk::write_over(&path, &script.source)?;
                index.grants.remove(&name);
                wanted.iter().for_each(|right| index.grant(&name).give(right.clone()));
                yielded.iter().for_each(|right| index.grant(&name).take(right.clone()));
                Ok(())
            })?;
            if disabled {
                registry.switch(&name, true)?;
            }
            Ok(report)
        };
        Ok(Change { question: Some(lines.join("\n")), apply: Box::new(apply) })
    }
}

fn guess(path: &Path) -> Declared {
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let requested = Rights::from_iter([Right::command(&name)]);
    let command = CommandEntry { name, ..CommandEntry::default() };
    Declared { commands: vec![command], requested, ..Declared::default() }
}

/// Whether a script can have `right` although its engine, which has the rights `of_engine`, lacks it.
/// No manifest can list every tool, event and origin that a script may come to name.
pub(crate) fn is_passed_on(right: &Right, of_engine: &Rights) -> bool {
    match right {
        Right::Tool(_) | Right::Watch(_) | Right::Steer(_) => true,
        Right::Http(_) | Right::Private(_) => of_engine.allows(&Right::HttpAsk),
        _ => false,
    }
}

fn allowed(engine: &Entry) -> String {
    let rights = engine.manifest().map(|manifest| manifest.capabilities.rights());
    format!("A script can have up to: {}", grants::comma_list(&rights.unwrap_or_default()))
}

/// Saves a copy of a script under `old/`, since it may be the only copy of the user's work.
pub(crate) fn keep(path: &Path, source: &[u8]) -> Result<PathBuf, Error> {
    let (old, name) = (path.with_file_name("old"), path.file_name().unwrap_or_default().display());
    let numbered = (1..).map(|number: u32| old.join(format!("{number}-{name}")));
    let kept = numbered.into_iter().find(|path| !path.exists()).unwrap_or(old);
    disk::write_new(&kept, source, 0o666).map(|()| kept)
}

/// Returns a script's cache key. It includes the file's time, so saving a script runs it again.
fn fingerprint(path: &Path, script: &Script, engine: &Entry) -> u64 {
    let mut hasher = DefaultHasher::new();
    let code = match &engine.origin {
        Origin::Bundled(bundle) => bundle.digest.to_string(),
        _ => engine.release().map(|release| release.digest.to_string()).unwrap_or_default(),
    };
    (&script.file, &script.source, files::stamp(path), code).hash(&mut hasher);
    hasher.finish()
}
