//! `cas plugin new`: creates a project from a template, with the WIT and the SDK that it needs.

use std::{collections::BTreeMap, fs, io, path::Path};

use cas_api::{Code, Error};
use cas_signing::PluginName;
use clap::ValueEnum;

use super::project::Project;
use crate::{
    args::plugin::{Language, TemplateRole},
    wiring::file_error,
};

/// The embedded template, SDK and WIT files: each one's path in the repository, and its text.
static SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

const DEFAULT_PUBLISHER: &str = "local";
const BASE_ROLE: &str = "command";
const CASES_FILE: &str = "cases.toml";

/// The text of each file, by its path in the new project.
type Template = BTreeMap<&'static str, &'static str>;

pub fn create(name: &str, language: Language, role: TemplateRole) -> Result<String, Error> {
    let whole =
        if name.contains('/') { name.to_owned() } else { format!("{DEFAULT_PUBLISHER}/{name}") };
    let name = PluginName::try_from(whole).map_err(|why| Error::usage(Code::Name, why))?;
    let (short, directory) = (name.short(), Path::new(name.short()));
    let taken = |why: &str| Err(Error::usage(Code::Name, why));
    if name.publisher() == cas_registry::BUNDLED_PUBLISHER {
        return taken("the publisher `cas` is taken by the bundled plugins");
    }
    if cas_engine::is_built_in(short) {
        return taken(&format!("the command /{short} is taken by cas itself"));
    }
    let files = template(&word(language), &word(role))?;
    if matches!(language, Language::Lua) {
        return create_script(&name, &files);
    }
    if fs::read_dir(directory).map_or(directory.exists(), |mut entries| entries.next().is_some()) {
        return taken(&format!("{short} is there already, and is not empty"));
    }

    let next = if files.contains_key(CASES_FILE) { "test" } else { "build" };
    for (path, text) in files {
        write(&directory.join(path), &fill(text, &name))?;
    }
    let sdk = format!("sdk/{}/", word(language));
    if !files_under(&sdk).is_empty() {
        for (path, text) in SOURCES {
            if path.starts_with(&sdk) || path.starts_with("wit/") {
                write(&directory.join("vendor").join(path), text)?;
            }
        }
        let world = cas_runtime::interfaces::world(&Project::open(directory)?.manifest, &[]);
        write(&directory.join("vendor/wit/world.wit"), &world)?;
    }
    Ok(format!("created {name} in {short}/\nNext: cd {short} && cas plugin {next}"))
}

/// Writes a script and its cases into the current directory.
fn create_script(name: &PluginName, files: &Template) -> Result<String, Error> {
    if let Some(path) = files.keys().map(|path| fill(path, name)).find(|it| Path::new(it).exists())
    {
        return Err(Error::usage(Code::Name, format!("{path} is there already")));
    }
    for (path, text) in files {
        write(Path::new(&fill(path, name)), &fill(text, name))?;
    }
    let short = name.short();
    Ok(format!("created {short}.lua and {short}.cases.toml\nNext: cas plugin test {short}.lua"))
}

/// Returns a value as the command line spells it.
fn word(value: impl ValueEnum) -> String {
    value.to_possible_value().unwrap_or_default().get_name().to_owned()
}

/// Returns the embedded files under `folder`, by their paths in it.
fn files_under(folder: &str) -> Template {
    SOURCES.iter().filter_map(|&(path, text)| Some((path.strip_prefix(folder)?, text))).collect()
}

/// Returns the language's base template, which is a command, with the role's files laid over it.
fn template(language: &str, role: &str) -> Result<Template, Error> {
    let of_role = |role: &str| files_under(&format!("sdk/templates/{language}/roles/{role}/"));
    let has = |role: &str| role == BASE_ROLE || !of_role(role).is_empty();
    if !has(role) {
        let roles = TemplateRole::value_variants().iter().copied().map(word);
        let known = Vec::from_iter(roles.filter(|role| has(role))).join(", ");
        let why = format!("{language} has no template for the role {role}; it has {known}");
        return Err(Error::usage(Code::Name, why));
    }
    let mut files = files_under(&format!("sdk/templates/{language}/"));
    files.retain(|path, _| !path.starts_with("roles/"));
    if role != BASE_ROLE {
        // The base template's cases test its command, and a channel has none to put in their place.
        files.remove(CASES_FILE);
    }
    files.extend(of_role(role));
    Ok(files)
}

/// Fills in the placeholders in one pass, so that a name containing one is not replaced again.
fn fill(template: &str, name: &PluginName) -> String {
    let pieces =
        template.split("my-plugin").map(|piece| piece.replace("my-name", name.publisher()));
    pieces.collect::<Vec<_>>().join(name.short())
}

fn write(path: &Path, text: &str) -> Result<(), Error> {
    write_with_folders(path, text).map_err(|cause| file_error("write", path, cause))
}

/// Writes a file, first creating any missing folders above it.
pub fn write_with_folders(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, text)
}
