//! Finds the skills, commands and agents of the project, of the user and of installed packages.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use cas_sdk::{Error, project, text};
use serde::Deserialize;

use crate::front_matter::{self, FrontMatter};

/// Where the tools keep them in a project. The user's own folders are in `plugin.toml`.
const PROJECT_FOLDERS: [&str; 5] = [".cas", ".agents", ".claude", ".opencode", ".pi"];
const BUILT_IN_AGENTS: [&str; 4] = ["general", "general-purpose", "explore", "plan"];
const DEPTH: u32 = 5;
/// Enough for the front matter of any real file.
const START_BYTES: u32 = 16 << 10;
const MOST_BYTES: u32 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Skill,
    Command,
    Agent,
}

const FOLDER_NAMES: [(&str, Kind); 7] = [
    ("skills", Kind::Skill),
    ("skill", Kind::Skill),
    ("commands", Kind::Command),
    ("command", Kind::Command),
    ("prompts", Kind::Command),
    ("agents", Kind::Agent),
    ("agent", Kind::Agent),
];

pub struct Item {
    pub kind: Kind,
    pub name: String,
    pub aliases: Vec<String>,
    pub description: String,
    pub file: PathBuf,
    /// The folder of the package that has it, if any.
    pub package: Option<PathBuf>,
    pub front: FrontMatter,
}

/// A file or folder to look in.
struct Place {
    kind: Kind,
    path: PathBuf,
    /// The name and the folder of the package that it belongs to.
    package: Option<(String, PathBuf)>,
}

/// `.cas/parts.json`, in which a package says where it has each kind.
#[derive(Deserialize)]
struct Parts {
    skills: Vec<String>,
    commands: Vec<String>,
    agents: Vec<String>,
}

impl Item {
    pub fn answers_to(&self, name: &str) -> bool {
        [&self.name].into_iter().chain(&self.aliases).any(|own| own.eq_ignore_ascii_case(name))
    }

    pub fn body(&self) -> Result<String, Error> {
        let whole = read(&self.file, MOST_BYTES + 1)?.unwrap_or_default();
        if whole.len() > MOST_BYTES as usize {
            return Err(Error::failed(format!(
                "{} is larger than the limit of 1 MiB",
                self.file.display()
            )));
        }
        Ok(front_matter::split(&whole).1.to_owned())
    }
}

/// Returns the start of a file, unless it is missing, secret or out of reach.
pub fn read(file: &Path, bytes: u32) -> Result<Option<String>, Error> {
    let found = project::collect(&file.to_string_lossy(), "", 0, bytes)?;
    Ok(found.iter().find(|it| Path::new(&it.path) == file).map(|it| text::of_file(&it.content)))
}

/// Lists the places in order of priority: the project from its root up, the user's, and packages.
fn places() -> Result<Vec<Place>, Error> {
    let Ok(project::Places { root, top, lent }) = project::layout() else { return Ok(Vec::new()) };
    let mut all = Vec::new();
    for folder in Path::new(&root).ancestors().take_while(|it| it.starts_with(&top)) {
        for own in PROJECT_FOLDERS.map(|name| folder.join(name)) {
            all.extend(FOLDER_NAMES.map(|(name, kind)| Place {
                kind,
                path: own.join(name),
                package: None,
            }));
        }
    }
    for path in lent.iter().filter(|it| !it.is_package).map(|it| Path::new(&it.path)) {
        let kind = FOLDER_NAMES.iter().find(|(name, _)| path.ends_with(name)).map(|it| it.1);
        let is_outermost = || !lent.iter().any(|other| path.parent() == Some(other.path.as_ref()));
        all.extend(kind.filter(|_| is_outermost()).map(|kind| Place {
            kind,
            path: path.into(),
            package: None,
        }));
    }
    for package in lent.iter().filter(|it| it.is_package) {
        let (folder, name) =
            (PathBuf::from(&package.path), package.plugin.rsplit('/').next().unwrap_or_default());
        let listed = read(&folder.join(".cas/parts.json"), MOST_BYTES)?
            .and_then(|it| serde_json::from_str(&it).ok());
        let [skills, commands, agents] =
            ["skills", "commands", "agents"].map(|it| vec![it.to_owned()]);
        let Parts { skills, commands, agents } =
            listed.unwrap_or(Parts { skills, commands, agents });
        for (kind, paths) in
            [(Kind::Skill, skills), (Kind::Command, commands), (Kind::Agent, agents)]
        {
            let package = || Some((name.to_owned(), folder.clone()));
            all.extend(paths.iter().map(|it| Place {
                kind,
                path: folder.join(it).components().collect(),
                package: package(),
            }));
        }
    }
    Ok(all)
}

/// Returns all that there is of these kinds. Each name is unique within its kind.
pub fn find(kinds: &[Kind]) -> Result<Vec<Item>, Error> {
    let (mut all, mut owners, mut paths) = (Vec::<Item>::new(), HashMap::new(), HashMap::new());
    for (number, place) in places()?.iter().enumerate().filter(|(_, it)| kinds.contains(&it.kind)) {
        let ending = if place.kind == Kind::Skill { "SKILL.md" } else { ".md" };
        for found in project::collect(&place.path.to_string_lossy(), ending, DEPTH, START_BYTES)? {
            let Some(mut item) = item(place, found.path.into(), &text::of_file(&found.content))
            else {
                continue;
            };
            let owner = |name: &String| owners.get(&(item.kind, name.to_lowercase())).copied();
            // The project's own takes the place of the user's. Any other that clashes gets a longer name.
            let full_name =
                if item.kind == Kind::Command { item.aliases.last() } else { item.aliases.first() };
            let first_place =
                *paths.entry((item.kind, full_name.map(|it| it.to_lowercase()))).or_insert(number);
            if place.package.is_none() && first_place != number {
                continue;
            }
            // The model is told what the built-in agents may do, so no package can have their names.
            let is_reserved = |name: &String| {
                place.package.is_some()
                    && place.kind == Kind::Agent
                    && BUILT_IN_AGENTS.contains(&&*name.to_lowercase())
            };
            item.aliases.retain(|name| owner(name).is_none() && !is_reserved(name));
            if !item.aliases.is_empty() {
                item.name = item.aliases.remove(0);
                owners.insert((item.kind, item.name.to_lowercase()), number);
                all.push(item);
            }
        }
    }
    Ok(all)
}

/// Returns the item that a file is, with all its possible names as aliases, best first.
fn item(place: &Place, file: PathBuf, start: &str) -> Option<Item> {
    let (stem, (front, body)) = (file.file_stem()?.to_string_lossy(), front_matter::split(start));
    let own = match place.kind {
        Kind::Skill => file.parent().filter(|_| stem.eq_ignore_ascii_case("skill"))?.to_owned(),
        _ if stem.eq_ignore_ascii_case("readme") && front.raw("description").is_none() => {
            return None;
        }
        _ => file.with_extension(""),
    };
    let slug = |name: &str| Vec::from_iter(name.split_whitespace()).join("-");
    let package_itself = place.package.as_ref().filter(|it| it.1 == own).map(|it| it.0.clone());
    let by_path = package_itself.unwrap_or(slug(&own.file_name()?.to_string_lossy()));
    let steps =
        own.strip_prefix(&place.path).into_iter().flatten().map(|it| slug(&it.to_string_lossy()));
    let nested = Vec::from_iter(steps).join(":");
    let declared = front.text("name").filter(|_| place.kind != Kind::Command);
    let is_typable = |name: &String| !name.contains([' ', '/']);
    let mut names =
        Vec::from_iter(declared.clone().filter(is_typable).into_iter().chain([by_path, nested]));
    names.retain(|name| !name.is_empty());
    if let Some((package, _)) = &place.package {
        // A second choice would be a worse name than the first with its package before it.
        let in_full = Vec::from_iter(names.iter().map(|name| format!("{package}:{name}")));
        names.splice(1..1, in_full);
    }
    names.extend(declared);
    let aliases = names
        .iter()
        .enumerate()
        .filter(|(at, name)| !names[..*at].contains(name))
        .map(|it| it.1.clone())
        .collect();
    let first_line = || {
        body.lines()
            .map(|it| it.trim_start_matches('#').trim())
            .find(|it| !it.is_empty())
            .map(str::to_owned)
    };
    let described =
        front.text("description").or_else(first_line).into_iter().chain(front.text("whentouse"));
    let (description, package) =
        (Vec::from_iter(described).join(" "), place.package.clone().map(|it| it.1));
    Some(Item { kind: place.kind, name: String::new(), aliases, description, file, package, front })
}

/// Returns the item with this name, or else one with this alias.
pub fn named<'i>(all: &'i [Item], name: &str) -> Option<&'i Item> {
    let name = name.trim().trim_start_matches('/');
    all.iter()
        .find(|it| it.name.eq_ignore_ascii_case(name))
        .or_else(|| all.iter().find(|it| it.answers_to(name)))
}
