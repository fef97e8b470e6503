//! Finds a plan's program, and the directories that it needs to read.

use std::{
    env,
    path::{Path, PathBuf},
};

use cas_api::Error;
use cas_ports::Launch;

/// How far above a program its installation may start.
const INSTALL_DEPTH: usize = 5;

fn on_path(name: &String) -> Option<PathBuf> {
    // A relative entry would let a file in the current project become the program.
    let path = env::var_os("PATH")?;
    let path = env::join_paths(env::split_paths(&path).filter(|entry| entry.is_absolute())).ok();
    which::which_in_global(name, path).ok()?.next()
}

pub fn find(launch: &Launch) -> Result<PathBuf, Error> {
    launch.programs.iter().find_map(on_path).ok_or_else(|| {
        let (language, programs) = (&launch.language, launch.programs.join(" or "));
        Error::failed("no-program", format!("running {language} needs {programs} on PATH"))
            .hint("Install it, then try again.")
    })
}

/// Never the home directory itself, nor anything above it. No link is followed from a path that is
/// not `trusted`.
pub fn readable(launch: &Launch, home: &Path, trusted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let real_home = home.canonicalize().unwrap_or_else(|_| home.to_owned());
    let spares_home =
        |path: &Path| path.canonicalize().is_ok_and(|real| !real_home.starts_with(real));

    let mut paths: Vec<_> =
        launch.toolchains.iter().filter_map(|path| expand(path, home)).collect();
    // A virtual environment's interpreter is a link into another installation; both are needed.
    let follow =
        |link: &PathBuf| Some(link.parent()?.canonicalize().ok()?.join(link.read_link().ok()?));
    let programs = launch.companions.iter().filter_map(on_path).filter(|it| trusted(it));
    let steps = programs.flat_map(|program| std::iter::successors(Some(program), follow));
    let path = env::var_os("PATH").filter(|_| launch.project.is_some()).unwrap_or_default();
    let folders = env::split_paths(&path).filter(|entry| entry.is_absolute());
    for step in steps.chain(folders) {
        for prefix in step
            .ancestors()
            .skip(step.is_file().into())
            .take(INSTALL_DEPTH)
            .filter(|p| spares_home(p))
        {
            let installs =
                launch.installs.iter().filter(|(marker, _)| prefix.join(marker).exists());
            paths.extend(installs.flat_map(|(_, entries)| entries).map(|entry| prefix.join(entry)));
        }
        paths.push(step);
    }
    paths.retain(|path| spares_home(path) && trusted(path));
    paths
}

/// Resolves a leading `~` or `$VARIABLE`. An unset variable gives no path.
fn expand(pattern: &str, home: &Path) -> Option<PathBuf> {
    let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
    let path = match first.strip_prefix('$') {
        Some(variable) => PathBuf::from(env::var_os(variable)?).join(rest),
        None if first == "~" => home.join(rest),
        None => pattern.into(),
    };
    path.is_absolute().then(|| path.components().collect())
}
