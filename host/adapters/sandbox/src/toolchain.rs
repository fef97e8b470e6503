//! Finds a run's program, and the toolchain directories that it needs to read.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use cas_api::{Code, Error};
use cas_os::paths::RealPath;
use cas_ports::{Launch, Project};

use crate::environment;

/// How many levels above a program to look for the root of its installation.
const INSTALL_DEPTH: usize = 5;
const SYSTEM_LIBRARIES: &[&str] = &[
    "/usr/include",
    "/usr/lib",
    "/usr/lib64",
    "/usr/share",
    "/usr/local/include",
    "/usr/local/lib",
    "/usr/local/share",
    "/nix/store",
    "/opt/homebrew/Cellar",
    "/opt/homebrew/lib",
    "/Library/Developer",
];

fn on_path(name: &String) -> Option<PathBuf> {
    // A relative PATH entry would let a file in the current project run as the program.
    which::which_in_global(name, env::join_paths(path_folders()).ok()).ok()?.next()
}

pub fn find(launch: &Launch) -> Result<PathBuf, Error> {
    launch.programs.iter().find_map(on_path).ok_or_else(|| {
        let (language, programs) = (&launch.language, launch.programs.join(" or "));
        Error::failed(Code::NoProgram, format!("running {language} needs {programs} on PATH"))
            .hint("Install it, then try again.")
    })
}

/// Returns `paths` plus the toolchain paths that the run must read, but never the home directory or
/// its ancestors. Symlinks are followed only from `trusted` paths.
pub fn readable(
    launch: &Launch,
    mut paths: Vec<PathBuf>,
    home: &Path,
    trusted: impl Fn(&Path) -> bool,
) -> Vec<PathBuf> {
    paths.extend(launch.toolchains.iter().filter_map(|path| expand(path, home)));
    paths.extend(environment::certificates(launch));
    // A virtual environment's interpreter is a link into another installation; both are needed.
    let follow =
        |link: &PathBuf| Some(link.parent()?.real_path().ok()?.join(link.read_link().ok()?));
    let programs = launch.companions.iter().filter_map(on_path).filter(|it| trusted(it));
    let steps = programs.flat_map(|program| std::iter::successors(Some(program), follow));
    let folders = path_folders().into_iter().filter(|_| launch.project.is_some());
    for step in steps.chain(folders) {
        paths.extend(installation(&step, &launch.installs, home));
        paths.push(step);
    }
    paths.retain(|path| spares_home(path, home) && trusted(path));
    paths
}

/// Returns the real folders outside the project that hold the libraries its commands use.
pub fn libraries(project: &Project, home: &Path) -> Vec<PathBuf> {
    let Project { shell, root, .. } = project;
    let installs =
        path_folders().into_iter().flat_map(|it| installation(&it, &shell.installs, home));
    let toolchains = shell.toolchains.iter().filter_map(|path| expand(path, home));
    let all = toolchains.chain(installs).chain(SYSTEM_LIBRARIES.iter().map(PathBuf::from));
    // A command may have replaced a folder in the project with a symlink to anywhere.
    let is_trusted = |path: &PathBuf| {
        path.ancestors().flat_map(Path::real_path).all(|real| !real.starts_with(root))
    };
    all.filter(|it| spares_home(it, home) && is_trusted(it)).flat_map(|it| it.real_path()).collect()
}

fn path_folders() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).filter(|entry| entry.is_absolute()).collect()
}

fn spares_home(path: &Path, home: &Path) -> bool {
    let real_home = || home.real_path().unwrap_or_else(|_| home.to_owned());
    path.real_path().is_ok_and(|real| !real_home().starts_with(real))
}

/// Returns the parts of the installations that contain a program or a folder of programs.
fn installation(
    path: &Path,
    installs: &BTreeMap<String, Vec<String>>,
    home: &Path,
) -> Vec<PathBuf> {
    let prefixes = path.ancestors().skip(path.is_file().into()).take(INSTALL_DEPTH);
    let mut parts = Vec::new();
    for prefix in prefixes {
        let found = installs.iter().filter(|(marker, _)| prefix.join(marker).exists());
        let entries = found.filter(|_| spares_home(prefix, home)).flat_map(|(_, entries)| entries);
        parts.extend(entries.map(|entry| prefix.join(entry)));
    }
    parts
}

/// Resolves a leading `~` or `$VARIABLE`. An unset variable gives no path.
pub fn expand(pattern: &str, home: &Path) -> Option<PathBuf> {
    let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
    let path = match first.strip_prefix('$') {
        Some(variable) => PathBuf::from(env::var_os(variable)?).join(rest),
        None if first == "~" => home.join(rest),
        None => pattern.into(),
    };
    path.is_absolute().then(|| path.components().collect())
}
