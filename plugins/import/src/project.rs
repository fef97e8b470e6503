//! Makes a package of a project's own hooks and MCP servers, or of those in the user's `~/.claude`. Its
//! skills, commands and agents need no import.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use cas_sdk::Error;
use regex_lite::Regex;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::{folder, hooks, package::Package, servers};

const SCRIPT_FOLDERS: [&str; 2] = ["hooks", "scripts"];

/// The ways in which a command names the project's folder.
const PROJECT_FOLDER: &str = r"\$(?:CLAUDE_PROJECT_DIR|PWD|\{(?:CLAUDE_PROJECT_DIR|PWD)[^}]*\}|\((?:pwd|git rev-parse --show-toplevel)[^)]*\))";

/// Returns a digest of the files in these folders, unless there is none.
fn digest_of(folders: &[String]) -> Result<Option<String>, Error> {
    let mut files = Vec::from_iter(folders.iter().flat_map(|it| folder::files_ending(it, "")));
    files.retain(|file| folder::kind_of(file).is_some_and(|kind| kind == "file"));
    files.sort();
    let mut hasher = Sha256::new();
    for file in &files {
        hasher.update(Sha256::digest(file));
        hasher.update(Sha256::digest(cas_sdk::files::read(file)?));
    }
    Ok((!files.is_empty()).then(|| hex::encode(&hasher.finalize()[..16])))
}

/// Whether a hook's command has the path of a script that is not in the package.
fn runs_other_files(hooks: &str) -> bool {
    let words = hooks.split(|c: char| c.is_whitespace() || c == ':' || c == ',');
    let is_script = |word: &str| {
        let word = word.trim_end_matches(|c: char| !c.is_alphanumeric());
        [".sh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb"]
            .iter()
            .any(|ending| word.ends_with(ending))
    };
    words.filter(|word| is_script(word)).any(|word| !word.contains("CLAUDE_PLUGIN_ROOT"))
}

fn fingerprint(bytes: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes)
}

/// Returns `None` if the folder is no project, or has no hook and no server.
pub fn package(name: &str, directory: &str) -> Result<Option<Package>, Error> {
    let is_global = name == ".claude";
    let (own, mut package) = if is_global {
        (
            "",
            Package::new("claude-settings", &Value::Null, "The hooks of your Claude Code settings"),
        )
    } else {
        // Two projects may have the same name.
        let name = format!("{:.50}-{:04x}", name, fingerprint(directory.as_bytes()) & 0xffff);
        (
            ".claude/",
            Package::new(&name, &Value::Null, &format!("The hooks and MCP servers of {directory}")),
        )
    };
    if !is_global && folder::kind_of("hooks/hooks.json").is_some() {
        return Ok(None);
    }
    let (mut tables, mut agreed) = (Vec::new(), Map::new());
    let scripts = Vec::from_iter(
        SCRIPT_FOLDERS
            .iter()
            .map(|it| format!("{own}{it}"))
            .filter(|it| folder::kind_of(it).is_some()),
    );
    package.scripts_digest = digest_of(&scripts)?;
    for file in [
        format!("{own}settings.json"),
        format!("{own}settings.local.json"),
        ".codex/hooks.json".into(),
        ".mcp.json".into(),
    ] {
        let Some(table) = folder::json(&file)? else { continue };
        let part = if file == ".mcp.json" { table } else { table["hooks"].clone() };
        agreed.insert(file.clone(), part.clone());
        match file == ".mcp.json" {
            true => servers::add(&mut package, &[part], &Value::Null),
            false => tables.push(with_pinned_scripts(&part, is_global)),
        }
    }
    hooks::add(&mut package, &tables, &Value::Null);
    // A plugin with no manifest refers to its own folder. Anything else stays with its project.
    let is_plugin = json!(agreed).to_string().contains("CLAUDE_PLUGIN_ROOT");
    if package.is_empty() || (is_plugin && !is_global) {
        return Ok(None);
    }
    if !is_global && !folder::files_ending("skills", "/skill.md").is_empty() {
        package.differs("its folder `skills` is left out; import that folder by itself");
    }
    if runs_other_files(&json!(tables).to_string()) {
        package.differs(
            "a hook names a script that is not copied, and will run whatever that file then holds",
        );
    }
    package.include = scripts;
    if !is_global {
        package.manifest["directory"] = directory.into();
        package.added.insert(
            ".cas/project.json".into(),
            json!({ "directory": directory, "files": agreed }).to_string(),
        );
        package.differs("it works only in this project, and has its own copy of .claude/hooks and .claude/scripts");
    }
    Ok(Some(package))
}

/// Points the hooks at the package's copy of their scripts, which cannot change after the user has agreed.
fn with_pinned_scripts(hooks: &Value, is_global: bool) -> Value {
    let folders = SCRIPT_FOLDERS.join("|");
    let rewrites = match is_global {
        true => vec![(
            format!(r#"(?:~|\$HOME|\$\{{HOME\}})(\\")?/\.claude/({folders})/"#),
            "$${CLAUDE_PLUGIN_ROOT}$1/$2/",
        )],
        false => vec![
            (
                format!(r#"(?:{PROJECT_FOLDER})(\\")?/(\.claude/(?:{folders})/)"#),
                "$${CLAUDE_PLUGIN_ROOT}$1/$2",
            ),
            (format!(r#"([ "])(?:\./)?(\.claude/(?:{folders})/)"#), "$1$${CLAUDE_PLUGIN_ROOT}/$2"),
            (format!(r#"'(?:\./)?(\.claude/(?:{folders})/)"#), r#"\"$${CLAUDE_PLUGIN_ROOT}\"'/$1"#),
        ],
    };
    let rewrite = |json: String, (pattern, with): &(String, &str)| match Regex::new(pattern) {
        Ok(pattern) => pattern.replace_all(&json, *with).into_owned(),
        Err(_) => json,
    };
    rewrites.iter().fold(hooks.to_string(), rewrite).parse().unwrap_or_default()
}
