//! Finding and reading the policy files. A faulty file is an error, and never treated as absent.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use cas_api::Error;
use cas_os::{SYSTEM_FOLDERS, access, files};

use crate::{File, Standing, file::broken};

const MAX_FILE_BYTES: usize = 4 << 20;

#[derive(Clone, Default)]
pub struct Sources {
    system: Vec<PathBuf>,
    own: Option<PathBuf>,
    home: Option<PathBuf>,
    /// The folder for the copies of remote policies.
    pub(crate) copies: PathBuf,
}

pub(crate) type Text = (PathBuf, Standing, String);

impl Sources {
    /// Uses the system's policy files, then the user's file `own`, in which `~` expands to `home`.
    pub fn new(own: Option<PathBuf>, home: PathBuf, copies: PathBuf) -> Self {
        Self {
            system: SYSTEM_FOLDERS.iter().map(PathBuf::from).collect(),
            own,
            home: Some(home),
            copies,
        }
    }

    /// Parses the file at `path` as if it were installed as a system file.
    pub fn draft(&self, path: &Path) -> Result<File, Error> {
        self.parse((path.to_owned(), Standing::System, read(path)?))
    }

    /// Lists the files and folders in which a change of policy shows.
    pub fn watched_files(&self) -> Vec<PathBuf> {
        let system = self.system.iter().flat_map(|it| [it.clone(), it.join("policy.d")]);
        system.chain(self.own.clone()).chain([self.copies.clone()]).collect()
    }

    pub(crate) fn read(&self) -> Result<Vec<Text>, Error> {
        let mut texts = Vec::new();
        for folder in &self.system {
            let entries = entries(folder)?;
            let named = |name: &'static str| {
                let is_it = move |path: &&PathBuf| {
                    path.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name))
                };
                entries.iter().filter(is_it)
            };
            let mut paths: Vec<_> = named("policy.toml").cloned().collect();
            for folder in named("policy.d") {
                paths.extend(self::entries(folder)?.into_iter().filter(|path| is_policy(path)));
            }
            for path in paths {
                access::require_admin_only(&path).map_err(|cause| broken(&path, None, cause))?;
                texts.push((path.clone(), Standing::System, read(&path)?));
            }
        }
        if let Some(path) = &self.own {
            let text = read(path).map_err(|error| error.hint("CAS_POLICY names it."))?;
            texts.push((path.clone(), Standing::User, text));
        }
        Ok(texts)
    }

    pub(crate) fn parse_all(&self, texts: Vec<Text>) -> Result<Vec<File>, Error> {
        texts.into_iter().map(|text| self.parse(text)).collect()
    }

    pub(crate) fn parse(&self, (path, standing, text): Text) -> Result<File, Error> {
        let home = || match standing {
            // Ignore HOME: the user controls it, and `HOME=/` would make `~` the whole disk.
            Standing::System => access::recorded_home(),
            _ => self.home.clone(),
        };
        File::parse(&path, standing, text, &home)
    }
}

/// Whether `path` is a `.toml` file that is not hidden. Editors create hidden temporary files.
fn is_policy(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
        && !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Lists a policy folder, sorted by name. A missing folder counts as empty.
fn entries(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    if folder.symlink_metadata().is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound) {
        return Ok(Vec::new());
    }
    let list = || {
        // Anyone who can write to the folder could remove a policy file from it.
        access::require_admin_only(folder)?;
        let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
        paths.collect::<io::Result<Vec<_>>>()
    };
    let mut paths = list().map_err(|cause| broken(folder, None, cause))?;
    paths.sort();
    Ok(paths)
}

fn read(path: &Path) -> Result<String, Error> {
    let bytes = files::read(path, MAX_FILE_BYTES).map_err(|cause| broken(path, None, cause))?;
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        broken(path, Some(valid.split(|&byte| byte == b'\n').count()), "it is not UTF-8")
    })
}
