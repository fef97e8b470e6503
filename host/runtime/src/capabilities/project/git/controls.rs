//! The files of a repository through which Git would run a program, the next time that the user runs
//! Git. A store is a folder that holds a repository, such as `.git`.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use cas_policy::disk::resolve;

use super::{config, layout::follow, settings::adds_nothing};

const CONTROLS: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];
/// The folders of a store that hold further stores.
const NESTS: [&str; 2] = ["modules", "worktrees"];
/// The steps that are left of a rebase, which may be commands.
const REBASE_STEPS: &str = "rebase-merge/git-rebase-todo";

pub fn is_marker(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}

/// Git takes any folder with these for a repository, whatever its name is.
pub fn is_store(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).symlink_metadata().is_ok();
    has("HEAD") && (has("refs") || has("commondir"))
}

/// Whether writing to it would change a repository, or begin one.
pub fn is_part(real: &Path, root: &Path) -> bool {
    let beneath = real.strip_prefix(root).unwrap_or(real);
    let linked = ["", "config"].map(|name| resolve(&root.join(".git").join(name)));
    beneath.iter().any(is_marker)
        || real.file_name().is_some_and(|name| name == "HEAD")
        || linked.iter().any(|place| real.starts_with(place))
        || real.ancestors().take_while(|step| step.starts_with(root)).any(is_store)
}

/// The store itself, and those of its submodules and linked worktrees. A link in the place of one
/// of those is given too.
pub fn with_nested(store: &Path) -> Vec<PathBuf> {
    let (mut stores, mut waiting) =
        (vec![store.to_owned()], Vec::from(NESTS.map(|name| store.join(name))));
    while let Some(path) = waiting.pop() {
        if path.is_symlink() {
            stores.push(path);
        } else if is_store(&path) {
            waiting.extend(NESTS.map(|name| path.join(name)));
            stores.push(path);
        } else {
            // A submodule's name may have several parts.
            waiting.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path()));
        }
    }
    stores
}

/// Those that are there. A `.git` that is no folder names one, and so is a control itself.
pub fn controls(store: &Path) -> Vec<PathBuf> {
    let mut all = Vec::from(CONTROLS.map(|name| store.join(name)));
    all.extend(store.symlink_metadata().is_ok_and(|it| !it.is_dir()).then(|| store.to_owned()));
    all.retain(|path| path.symlink_metadata().is_ok());
    all
}

/// Whether it is the store of a linked worktree that lies outside `root`. Git would take that for
/// deleted, since the sandbox hides it, and prune the store.
pub fn is_other_worktree(store: &Path, root: &Path) -> bool {
    let marker = follow(&store.join("gitdir"), "").filter(|marker| marker.exists());
    let top = marker.as_deref().and_then(Path::parent);
    top.is_some_and(|top| !top.starts_with(root) && !root.starts_with(top))
}

/// The file of a rebase that has stopped, and the commands that going on with it would run.
pub fn rebase_commands(store: &Path) -> (PathBuf, Vec<String>) {
    let file = store.join(REBASE_STEPS);
    let steps = match cas_os::files::read(&file, config::MOST_BYTES) {
        Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        // What cannot be read here may hold anything.
        Err(_) if file.exists() => "exec".into(),
        Err(_) => String::new(),
    };
    let is_command = |line: &&str| matches!(line.split_whitespace().next(), Some("exec" | "x"));
    (file, steps.lines().filter(is_command).map(str::to_owned).collect())
}

/// Whether a control that is new can make Git run nothing. `stores` are all that have been checked.
pub fn is_harmless(control: &Path, stores: &[PathBuf], root: &Path) -> bool {
    let Ok(about) = control.symlink_metadata() else { return true };
    let is_checked = |store: PathBuf| store.is_dir() && stores.contains(&store);
    match control.file_name().and_then(OsStr::to_str) {
        _ if about.is_symlink() => false,
        _ if about.is_dir() => fs::read_dir(control).is_ok_and(|mut hooks| {
            hooks.all(|hook| hook.is_ok_and(|it| it.path().extension() == Some("sample".as_ref())))
        }),
        Some(".git") => follow(control, "gitdir: ").is_some_and(is_checked),
        Some("commondir") => follow(control, "")
            .filter(|common| control.ancestors().nth(2) == Some(&common.join("worktrees")))
            .is_some_and(is_checked),
        _ => settings(control).is_some_and(|text| {
            // A submodule's names its working tree, to which Git would write.
            let tree = text.lines().find_map(|line| line.strip_prefix("\tworktree = "));
            let is_inside = |tree: &&str| {
                !tree.contains(['"', '~', '#', ';', '\\'])
                    && resolve(&control.with_file_name(tree.trim())).starts_with(root)
            };
            let allowed = tree.filter(is_inside).map(|it| format!("[core]\n\tworktree = {it}"));
            adds_nothing(&allowed.unwrap_or_default(), &text)
        }),
    }
}

/// The text, if the control is a configuration.
pub fn settings(control: &Path) -> Option<String> {
    let is_config = control.ends_with("config") && !control.is_symlink();
    is_config.then(|| cas_os::files::read_text(control, config::MOST_BYTES).ok()).flatten()
}

/// Whether a configuration that was `before` has gained nothing that could start a program.
pub fn is_still_harmless(control: &Path, before: &str) -> bool {
    settings(control).is_some_and(|now| adds_nothing(before, &now))
}
