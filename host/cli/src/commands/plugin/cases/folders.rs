//! The temporary folders of one test case, with its files and its configuration.

use std::{
    fmt::Display,
    fs,
    path::{Component, Path, PathBuf},
};

use cas_api::{Code, Error};
use serde_json::json;
use tempfile::TempDir;

use super::file::Case;
use crate::commands::plugin::new::write_with_folders;

pub struct Folders {
    pub home: PathBuf,
    pub project: PathBuf,
    pub cas_home: PathBuf,
    /// Dropping this removes all three.
    _scratch: TempDir,
}

impl Folders {
    /// `plugin` is the name under which the configuration has the case's settings.
    pub fn create(case: &Case, plugin: &str) -> Result<Self, Error> {
        let scratch = tempfile::tempdir().map_err(failed)?;
        let [home, project, cas_home] =
            ["home", "project", "cas"].map(|name| scratch.path().join(name));
        [&home, &project, &cas_home].into_iter().try_for_each(fs::create_dir).map_err(failed)?;
        let mut config = json!({ "agent": { "autonomy": case.autonomy } });
        if !case.settings.is_empty() {
            config["plugins"][plugin] = case.settings.clone().into();
        }
        let config = toml::to_string(&config).map_err(failed)?;
        fs::write(cas_home.join("config.toml"), config).map_err(failed)?;

        let folders = Self { home, project, cas_home, _scratch: scratch };
        for (name, text) in &case.files {
            write_with_folders(&folders.path(name)?, text).map_err(failed)?;
        }
        Ok(folders)
    }

    /// Returns the real path of a file that the case names.
    pub fn path(&self, name: &str) -> Result<PathBuf, Error> {
        let (root, rest) =
            name.strip_prefix("~/").map_or((&self.project, name), |rest| (&self.home, rest));
        let descends = |step: Component| matches!(step, Component::Normal(_) | Component::CurDir);
        if !Path::new(rest).components().all(descends) {
            let why = format!("`{name}` is not under `~` or the project");
            return Err(Error::usage(Code::Cases, why));
        }
        Ok(root.join(rest))
    }
}

fn failed(cause: impl Display) -> Error {
    Error::failed(Code::File, format!("cannot set the case up: {cause}"))
}
