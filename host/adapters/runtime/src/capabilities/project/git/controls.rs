//! Finds and checks a repository's *controls*: the files that could make the user's own Git run a
//! program later. A *store* is a Git directory, such as `.git`.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use cas_policy::disk::resolve;

use super::{
    config,
    layout::{Checkout, follow},
    settings::{self, adds_nothing},
};

const CONTROLS: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];
/// The subfolders of a Git directory that contain further Git directories.
const NESTS: [&str; 2] = ["modules", "worktrees"];
/// The files that say how a stopped rebase, cherry-pick or `git am` continues, each with a test for
/// a line that would run a program. A merge strategy that is not built in is a program.
const PENDING: [(&str, LineTest); 4] = [
    ("rebase-merge/git-rebase-todo", |line| {
        matches!(line.split_whitespace().next(), Some("exec" | "x"))
    }),
    ("rebase-merge/strategy", |line| !is_built_in(line)),
    ("sequencer/opts", |line| {
        let setting = line.to_lowercase().replace("strategy-option", "");
        setting.contains("strategy")
            && !line.trim().strip_prefix("strategy = ").is_some_and(is_built_in)
    }),
    ("rebase-apply/apply-opt", |line| line.contains("--u")),
];

type LineTest = fn(&str) -> bool;

fn is_built_in(strategy: &str) -> bool {
    matches!(strategy, "ort" | "recursive" | "resolve" | "octopus" | "ours" | "subtree")
}

pub fn is_marker(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}

/// Whether `folder` is a Git directory. Git judges that by its contents, whatever its name.
pub fn is_store(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).symlink_metadata().is_ok();
    has("HEAD") && (has("refs") || has("commondir"))
}

/// Whether writing to `real` would change a repository's own files, or create a repository.
pub fn is_part(real: &Path, root: &Path) -> bool {
    let beneath = real.strip_prefix(root).unwrap_or(real);
    let linked = ["", "config"].map(|name| resolve(&root.join(".git").join(name)));
    beneath.iter().any(is_marker)
        || real.file_name().is_some_and(|name| name == "HEAD")
        || linked.iter().any(|place| real.starts_with(place))
        || real.ancestors().take_while(|step| step.starts_with(root)).any(is_store)
}

/// Returns `store` and the Git directories of its submodules and linked worktrees. A symlink in
/// place of one of them is returned too.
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

/// Lists the existing controls of `store`. A `.git` file or symlink is itself a control.
pub fn controls(store: &Path) -> Vec<PathBuf> {
    let mut all = Vec::from(CONTROLS.map(|name| store.join(name)));
    all.extend(store.symlink_metadata().is_ok_and(|it| !it.is_dir()).then(|| store.to_owned()));
    all.retain(|path| path.symlink_metadata().is_ok());
    all
}

/// Whether `store` belongs to a linked worktree outside `root`. The sandbox hides that worktree, so
/// Git would consider it deleted and prune `store`.
pub fn is_other_worktree(store: &Path, root: &Path) -> bool {
    let marker = follow(&store.join("gitdir"), "").filter(|marker| marker.exists());
    let top = marker.as_deref().and_then(Path::parent);
    top.is_some_and(|top| !top.starts_with(root) && !root.starts_with(top))
}

/// Returns the state files of a stopped operation, each with its lines that would run a program.
pub fn pending_steps(store: &Path) -> Vec<(PathBuf, Vec<String>)> {
    let steps = |(name, names_a_program): (&str, LineTest)| {
        let file = Some(store.join(name)).filter(|file| file.exists())?;
        // Treat an unreadable file as dangerous, since it may contain anything.
        let Ok(bytes) = cas_os::files::read(&file, config::MOST_BYTES) else {
            return Some((file, vec![name.to_owned()]));
        };
        let text = String::from_utf8_lossy(&bytes);
        Some((file, text.lines().filter(|it| names_a_program(it)).map(String::from).collect()))
    };
    PENDING.into_iter().filter_map(steps).collect()
}

/// Whether a new control cannot make Git run anything. `stores` are the checked Git directories.
pub fn is_harmless(control: &Path, stores: &[PathBuf], root: &Path) -> bool {
    let Ok(about) = control.symlink_metadata() else { return true };
    let is_checked = |store: PathBuf| store.is_dir() && stores.contains(&store);
    match control.file_name().and_then(OsStr::to_str) {
        _ if about.is_symlink() => false,
        Some(".git") => follow(control, "gitdir: ").is_some_and(is_checked),
        Some("commondir") => follow(control, "")
            .filter(|common| control.ancestors().nth(2) == Some(&common.join("worktrees")))
            .is_some_and(is_checked),
        _ => settings(control).is_some_and(|text| {
            // A submodule's configuration names its working tree, which Git would write to.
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

/// Returns the text of `control` if it is a configuration file.
pub fn settings(control: &Path) -> Option<String> {
    let is_config = ["config", "config.worktree"].iter().any(|it| control.ends_with(it))
        && !control.is_symlink();
    is_config.then(|| cas_os::files::read_text(control, config::MOST_BYTES).ok()).flatten()
}

/// Returns the configuration `text` with only the settings that cannot start a program.
pub fn harmless_part(text: &str) -> String {
    let mut entries = config::parse(text.as_bytes()).unwrap_or_default();
    entries.retain(config::Entry::is_harmless);
    config::text(&entries)
}

/// Removes each remote URL that points into `protected`, where a command could have left a
/// repository with hooks. A symlink can redirect an old URL there. Returns a message per removal.
pub fn remove_remotes_into(checkout: &Checkout, protected: &[PathBuf]) -> Vec<String> {
    let leads_there = |value: &str| {
        let path = checkout.top.join(value.trim_matches('"').trim_start_matches("file://"));
        let places = [path.clone(), path.with_added_extension("git"), path.join(".git")];
        let is_protected = |path: &Path| protected.iter().any(|it| resolve(path).starts_with(it));
        places.iter().any(|it| it.exists() && is_protected(it))
    };
    let mut removed = Vec::new();
    for file in checkout.config_files().iter().filter(|file| resolve(file) == **file) {
        // Check the text first, which avoids starting Git for nearly all files.
        let text = settings(file).unwrap_or_default();
        let mut values = text.lines().filter_map(|line| Some(line.split_once(" = ")?.1.trim()));
        if !values.any(|value| value.contains(['"', ';', '#']) || leads_there(value)) {
            continue;
        }
        for entry in config::read(file) {
            if settings::is_address(entry.parts().2) && leads_there(&entry.value) {
                let key = &entry.key;
                let is_removed = config::edit(file, &["--unset-all", "--", key]);
                let outcome = if is_removed { "is removed" } else { "COULD NOT BE REMOVED" };
                removed.push(format!("{key} led to a repository of the sandbox's, and {outcome}"));
            }
        }
    }
    removed
}
