//! Finding and reading the policy files. Whatever is wrong with one is an error, never its absence.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use cas_api::Error;

use crate::{File, Policy, Standing, file::broken};

/// Fixed, since any variable that led here could also lead away.
pub(crate) const SYSTEM: &[&str] = if cfg!(windows) {
    &[r"C:\ProgramData\cas"]
} else if cfg!(target_os = "macos") {
    &["/etc/cas", "/Library/Application Support/cas"]
} else {
    &["/etc/cas"]
};
const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone, Default)]
pub struct Sources {
    system: Vec<PathBuf>,
    own: Option<PathBuf>,
    home: Option<PathBuf>,
}

pub(crate) type Text = (PathBuf, Standing, String);

impl Sources {
    /// The system's files, and then `own`, in which `~` is `home`.
    pub fn new(own: Option<PathBuf>, home: PathBuf) -> Self {
        Self { system: SYSTEM.iter().map(PathBuf::from).collect(), own, home: Some(home) }
    }

    /// One file, as it would be read once it is a system file.
    pub fn draft(&self, path: &Path) -> Result<File, Error> {
        self.parse((path.to_owned(), Standing::System, read(path)?))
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
                check_owner(&path).map_err(|cause| broken(&path, None, cause))?;
                texts.push((path.clone(), Standing::System, read(&path)?));
            }
        }
        if let Some(path) = &self.own {
            let text = read(path).map_err(|error| error.hint("CAS_POLICY names it."))?;
            texts.push((path.clone(), Standing::User, text));
        }
        Ok(texts)
    }

    pub(crate) fn policy(&self, texts: Vec<Text>) -> Result<Policy, Error> {
        Policy::new(texts.into_iter().map(|text| self.parse(text)).collect::<Result<_, _>>()?)
    }

    fn parse(&self, (path, standing, text): Text) -> Result<File, Error> {
        let home = || match standing {
            // HOME is the user's to set, and `HOME=/` would make `~` the whole disk.
            #[cfg(unix)]
            Standing::System => {
                Some(nix::unistd::User::from_uid(nix::unistd::geteuid()).ok()??.dir)
            }
            _ => self.home.clone(),
        };
        File::parse(&path, standing, text, &home)
    }
}

/// Editors leave hidden files beside the one that is open.
fn is_policy(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
        && !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// In name order. A folder that is not there has none.
fn entries(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    if folder.symlink_metadata().is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound) {
        return Ok(Vec::new());
    }
    let list = || {
        // Whoever can write to the folder can take a file away.
        check_owner(folder)?;
        let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
        paths.collect::<io::Result<Vec<_>>>()
    };
    let mut paths = list().map_err(|cause| broken(folder, None, cause))?;
    paths.sort();
    Ok(paths)
}

fn read(path: &Path) -> Result<String, Error> {
    let read = || {
        let (about, mut bytes) = (fs::metadata(path)?, Vec::new());
        if !about.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        bytes.reserve(about.len().min(MAX_FILE_BYTES) as usize + 1);
        if fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64
            > MAX_FILE_BYTES
        {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(io::Error::other(format!("it is larger than the limit of {limit} MiB")));
        }
        Ok(bytes)
    };
    String::from_utf8(read().map_err(|cause| broken(path, None, cause))?).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        broken(path, Some(valid.split(|&byte| byte == b'\n').count()), "it is not UTF-8")
    })
}

/// Nobody but root may be able to change the file, a folder above it, or a link on the way.
#[cfg(unix)]
fn check_owner(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    const STICKY: u32 = 0o1000;

    // It fails for a loop of links, which the steps below would follow for ever.
    path.metadata()?;
    for (step, parent) in path.ancestors().zip(path.ancestors().skip(1)) {
        let about = step.symlink_metadata()?;
        let open = |how: &str| {
            let step = step.display();
            Err(io::Error::other(format!("ordinary users can write to it, since {step} {how}")))
        };
        if about.uid() != 0 {
            return open(&format!("belongs to user {} and not to root", about.uid()));
        } else if about.is_symlink() {
            check_owner(&parent.join(step.read_link()?))?;
        } else if about.mode() & 0o022 != 0 && !(about.is_dir() && about.mode() & STICKY != 0) {
            return open(&format!("has mode {:o}", about.mode() & 0o777));
        }
    }
    Ok(())
}

#[cfg(not(unix))]
fn check_owner(path: &Path) -> io::Result<()> {
    if path.metadata()?.is_file() && fs::OpenOptions::new().append(true).open(path).is_ok() {
        return Err(io::Error::other("ordinary users can write to it, as this account can"));
    }
    Ok(())
}
