//! `cas plugin new`: creates a project from a template, with the WIT and the SDK that it needs.

use std::{fs, io, path::Path};

use cas_api::{Code, Error};
use cas_signing::PluginName;
use clap::ValueEnum;

use super::project::Project;
use crate::{args::plugin::Language, wiring::file_error};

/// The embedded template, SDK and WIT files: each one's path in the repository, and its text.
static SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

const DEFAULT_PUBLISHER: &str = "local";

pub fn create(name: &str, language: Language) -> Result<String, Error> {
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
    if fs::read_dir(directory).map_or(directory.exists(), |mut entries| entries.next().is_some()) {
        return taken(&format!("{short} is there already, and is not empty"));
    }

    let language = language.to_possible_value().unwrap_or_default().get_name().to_owned();
    let (template, sdk) = (format!("sdk/templates/{language}/"), format!("sdk/{language}/"));
    let has_sdk = SOURCES.iter().any(|(path, _)| path.starts_with(&sdk));
    for (path, text) in SOURCES {
        let (path, text) = match path.strip_prefix(&template) {
            Some(path) => (path.to_owned(), fill(text, &name)),
            None if path.starts_with(&sdk) || (has_sdk && path.starts_with("wit/")) => {
                (format!("vendor/{path}"), (*text).to_owned())
            }
            None => continue,
        };
        write(&directory.join(path), &text)?;
    }
    if has_sdk {
        let world = cas_runtime::interfaces::world(&Project::open(directory)?.manifest, &[]);
        write(&directory.join("vendor/wit/world.wit"), &world)?;
    }
    Ok(format!("created {name} in {short}/\nNext: cd {short} && cas plugin test"))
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
