//! Finds the parts of a plugin, or the skills in a folder that is no plugin.

use cas_sdk::{
    Error, files,
    json::{items, text},
    text::of_file,
};
use serde_json::{Map, Value, json};

use crate::{
    folder::{self, files_ending, kind_of},
    hooks,
    package::Package,
    servers,
};

/// The keys of a manifest or a marketplace's entry that are read, or that only describe the plugin.
const KNOWN_KEYS: &[&str] = &[
    "$schema",
    "name",
    "displayName",
    "version",
    "description",
    "author",
    "homepage",
    "repository",
    "license",
    "keywords",
    "category",
    "tags",
    "source",
    "strict",
    "skills",
    "commands",
    "agents",
    "hooks",
    "mcpServers",
    "userConfig",
];
const UNSUPPORTED_FILES: [(&str, &str); 7] = [
    (".lsp.json", "its language servers"),
    ("output-styles", "its output styles"),
    ("monitors", "its monitors"),
    ("themes", "its themes"),
    ("workflows", "its workflows"),
    ("settings.json", "its settings for Claude Code"),
    ("bin", "putting its programs on the PATH"),
];
/// The keys of a skill, a command or an agent that would give it more, and so are ignored.
const IGNORED_KEYS: [&str; 3] = ["hooks", "mcpServers", "permissionMode"];

/// Returns the package of a plugin, or `None` if the folder has no part of one.
pub fn package(
    name: &str,
    manifest: Option<Value>,
    entry: Option<Value>,
) -> Result<Option<Package>, Error> {
    let is_declared = manifest.is_some() || entry.is_some();
    let is_defined_by_entry = entry.as_ref().is_some_and(|it| it["strict"] == false);
    let mut about = Map::new();
    about.extend(
        [&entry, &manifest]
            .into_iter()
            .flatten()
            .filter_map(Value::as_object)
            .flatten()
            .map(|(a, b)| (a.clone(), b.clone())),
    );
    // The user has asked for it by the marketplace's name.
    about.extend(entry.iter().map(|it| ("name".into(), it["name"].clone())));
    let about = Value::Object(about);
    let description =
        about["description"].as_str().map_or(format!("Imported from {name}"), str::to_owned);
    let mut package =
        Package::new(about["name"].as_str().unwrap_or(name), &about["version"], &description);

    let mut paths = |key: &str| listed_paths(&about[key], key, &mut package);
    let (mut skills, commands, agents) = (paths("skills"), paths("commands"), paths("agents"));
    // Several entries may share one folder, each with the parts that it lists.
    let is_whole =
        !is_defined_by_entry || [&skills, &commands, &agents].iter().all(|it| it.is_empty());
    let or_usual = |listed: Vec<String>, usual: &str| {
        let of_project =
            Some(format!(".claude/{usual}")).filter(|it| !is_declared && kind_of(it).is_some());
        if listed.is_empty() && is_whole {
            [usual.into()].into_iter().chain(of_project).collect()
        } else {
            listed
        }
    };
    let (commands, agents) = (or_usual(commands, "commands"), or_usual(agents, "agents"));
    if is_whole {
        let has_usual = !files_ending("skills", "/skill.md").is_empty();
        let is_loose =
            skills.is_empty() && !has_usual && (!is_declared || kind_of("SKILL.md").is_some());
        skills.retain(|it| !it.starts_with("skills/") && it != "skills");
        skills.push(if is_loose { "." } else { "skills" }.into());
        let of_project = !is_declared && !is_loose && kind_of(".claude/skills").is_some();
        skills.extend(of_project.then(|| ".claude/skills".into()));
    }
    let mut skill_folders = Vec::new();
    for (paths, ending, what) in
        [(&skills, "/skill.md", "skill"), (&commands, ".md", "command"), (&agents, ".md", "agent")]
    {
        let found = Vec::from_iter(paths.iter().flat_map(|path| files_ending(path, ending)));
        package.count(found.len(), what);
        found.iter().for_each(|file| note_ignored_keys(file, &mut package));
        skill_folders.extend(
            found
                .iter()
                .filter(|_| what == "skill")
                .filter_map(|it| Some(it.rsplit_once('/')?.0.to_owned())),
        );
    }
    // A link may lead to a skill's folder. The host takes it if it stays inside, and names it otherwise.
    let links = skills.iter().flat_map(|path| {
        kind_of(path)
            .and_then(|_| files::entries(path).ok())
            .into_iter()
            .flatten()
            .map(move |it| (path, it))
    });
    skill_folders.extend(
        links.filter(|(_, it)| it.kind == "link").map(|(path, it)| format!("{path}/{}", it.name)),
    );
    let has_hooks =
        |file| folder::json(file).ok().flatten().is_some_and(|it| it["hooks"].is_object());
    if !is_declared && has_hooks(".claude/settings.json") {
        package.cannot_work("the hooks in .claude/settings.json, which are for that project; import a clone of it in place");
    }
    let parts = json!({ "skills": skills, "commands": commands, "agents": agents });
    package.added.insert(".cas/parts.json".into(), parts.to_string());

    let usual = |file| Some(file).filter(|_| is_whole);
    hooks::add(
        &mut package,
        &tables(&about["hooks"], usual("hooks/hooks.json"))?,
        &about["userConfig"],
    );
    servers::add(
        &mut package,
        &tables(&about["mcpServers"], usual(".mcp.json"))?,
        &about["userConfig"],
    );
    for key in about
        .as_object()
        .into_iter()
        .flat_map(Map::keys)
        .filter(|it| !KNOWN_KEYS.contains(&it.as_str()))
    {
        package.cannot_work(format_args!("`{key}` in its manifest"));
    }
    for (file, what) in
        UNSUPPORTED_FILES.iter().filter(|it| is_declared && is_whole && kind_of(it.0).is_some())
    {
        package.cannot_work(format_args!("{what} ({file})"));
    }
    let runs_programs = ["hooks", "servers"].iter().any(|key| package.manifest.get(key).is_some());
    package.include = match (is_declared && is_whole) || runs_programs {
        true => vec![".".into()],
        false => skill_folders
            .into_iter()
            .chain(commands)
            .chain(agents)
            .filter(|it| kind_of(it).is_some())
            .collect(),
    };
    Ok(Some(package).filter(|it| is_declared || !it.is_empty()))
}

/// Returns the paths under one key of a manifest, which may be one path or a list.
fn listed_paths(value: &Value, key: &str, package: &mut Package) -> Vec<String> {
    let listed = if value.is_array() || value.is_null() {
        items(value)
    } else {
        std::slice::from_ref(value)
    };
    let mut paths = Vec::new();
    for given in listed {
        match given.as_str().and_then(folder::relative).filter(|path| kind_of(path).is_some()) {
            Some(path) => paths.push(path),
            None => package
                .cannot_work(format_args!("{given} under `{key}`, which is not a path inside it")),
        }
    }
    paths
}

/// Returns the JSON of the `usual` file, and of each file or inline table that a manifest has.
fn tables(value: &Value, usual: Option<&str>) -> Result<Vec<Value>, Error> {
    let listed = if value.is_array() { items(value) } else { std::slice::from_ref(value) };
    let mut files = Vec::from_iter(usual.map(str::to_owned));
    for path in listed.iter().filter(|it| it.is_string()).map(text) {
        let inside = folder::relative(path).filter(|it| kind_of(it).is_some());
        let inside = inside.ok_or_else(|| {
            Error::invalid(format!("its manifest names {path}, which it does not have"))
        })?;
        files.extend((!files.contains(&inside)).then_some(inside));
    }
    let read = files.iter().filter_map(|file| folder::json(file).transpose());
    read.chain(listed.iter().filter(|it| it.is_object()).cloned().map(Ok)).collect()
}

fn note_ignored_keys(file: &str, package: &mut Package) {
    let Some(Ok(bytes)) = kind_of(file).filter(|it| it == "file").map(|_| files::read(file)) else {
        return;
    };
    let whole = of_file(&bytes);
    let front =
        whole.strip_prefix("---").and_then(|it| it.split("\n---").next()).unwrap_or_default();
    for key in IGNORED_KEYS.iter().filter(|key| front.contains(&format!("\n{key}:"))) {
        package.cannot_work(format_args!("`{key}` in {file}"));
    }
    if whole.contains("CLAUDE_PLUGIN_DATA") {
        package.cannot_work(format_args!("the data folder that {file} refers to"));
    }
    if whole.contains("${user_config.") {
        package.cannot_work(format_args!("the settings that {file} refers to"));
    }
}
