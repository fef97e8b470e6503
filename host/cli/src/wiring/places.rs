//! Locates cas's home directory and opens the store.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use cas_api::{Code, Error};
use cas_os::access;
use cas_store::{Store, StoreError};

use crate::{
    args::{Args, Command},
    config,
};

/// Returns the user's home directory and cas's (`CAS_HOME` or `~/.cas`).
pub fn homes() -> Result<(PathBuf, PathBuf), Error> {
    let no_home = || Error::usage(Code::Config, "there is no home directory").hint("Set HOME.");
    let user_home = env::home_dir().ok_or_else(no_home)?;
    let cas_home = match env::var_os("CAS_HOME").filter(|path| !path.is_empty()) {
        Some(path) => absolute(path.as_ref())?,
        None => user_home.join(".cas"),
    };
    Ok((user_home, cas_home))
}

/// Like [`homes`], but also creates cas's home and makes it private.
pub fn private_homes(args: &Args) -> Result<(PathBuf, PathBuf), Error> {
    let (user_home, cas_home) = homes()?;
    let only_reads = matches!(args.command, Some(Command::Audit(_) | Command::Policy(_)));
    // Ignore a failure if the store is elsewhere or the command only reads.
    if let (Err(cause), false) =
        (make_private(&cas_home, &user_home), args.memory || args.db.is_some() || only_reads)
    {
        let advice = "Set CAS_HOME to another directory, or use --memory to run without one.";
        return Err(config::bad(&cas_home, cause).hint(advice));
    }
    Ok((user_home, cas_home))
}

/// Returns the path of the store, or `None` with `--memory`.
pub fn store_of(args: &Args, cas_home: &Path) -> Result<Option<PathBuf>, Error> {
    match &args.db {
        _ if args.memory => Ok(None),
        Some(path) => absolute(path).map(Some),
        None => Ok(Some(cas_home.join("cas.redb"))),
    }
}

pub fn open_store(path: Option<&Path>) -> Result<Store, Error> {
    let Some(path) = path else { return Ok(Store::in_memory()?) };
    path.parent().into_iter().for_each(|parent| drop(fs::create_dir_all(parent)));
    Store::open(path).map_err(|cause| unopened(path, cause))
}

pub fn unopened(store: &Path, cause: StoreError) -> Error {
    cause
        .after(format_args!("cannot open the store {}", store.display()))
        .hint("The file was not changed. Use --db PATH for another store, or --memory for none.")
}

pub fn absolute(path: &Path) -> Result<PathBuf, Error> {
    std::path::absolute(path)
        .map_err(|cause| Error::usage(Code::Path, format!("{}: {cause}", path.display())))
}

pub fn file_error(verb: &str, path: &Path, cause: io::Error) -> Error {
    Error::failed(Code::File, format!("cannot {verb} {}: {cause}", path.display()))
}

/// Creates cas's home with mode 0700, because compiled code is loaded from it. A directory that cas
/// shares, such as the user's home or `/tmp`, keeps its mode.
fn make_private(directory: &Path, user_home: &Path) -> io::Result<()> {
    access::folder_builder(0o700).recursive(true).create(directory)?;
    if access::is_needlessly_open(&directory.metadata()?) && !user_home.starts_with(directory) {
        access::set_mode(directory, 0o700)?;
    }
    Ok(())
}
