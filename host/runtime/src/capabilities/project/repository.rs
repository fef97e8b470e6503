//! The files through which Git would run a program, the next time that the user runs Git.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use cas_policy::disk::resolve;

const CONTROLS: [&str; 6] =
    ["hooks", "config", "config.worktree", "commondir", "modules", "worktrees"];

/// What `git init`, `git clone` and a new branch write.
const PLAIN_SETTINGS: &[(&str, &[&str])] = &[
    (
        "[core]",
        &[
            "repositoryformatversion",
            "filemode",
            "bare",
            "logallrefupdates",
            "ignorecase",
            "precomposeunicode",
            "symlinks",
        ],
    ),
    ("[extensions]", &["objectformat", "refstorage"]),
    ("[user]", &["name", "email"]),
    ("[remote \"", &["url", "fetch"]),
    ("[branch \"", &["remote", "merge", "rebase", "vscode-merge-base"]),
];
const LONGEST_CONFIG: u64 = 1 << 20;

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
    let linked = ["", "hooks", "config"].map(|name| resolve(&root.join(".git").join(name)));
    beneath.iter().any(is_marker)
        || real.file_name().is_some_and(|name| name == "HEAD")
        || linked.iter().any(|place| real.starts_with(place))
        || real.ancestors().take_while(|step| step.starts_with(root)).any(is_store)
}

/// Those that are there. A `.git` that is no folder names one, and so is a control itself.
pub fn controls(store: &Path) -> Vec<PathBuf> {
    let mut all = Vec::from(CONTROLS.map(|name| store.join(name)));
    all.extend(store.symlink_metadata().is_ok_and(|it| !it.is_dir()).then(|| store.to_owned()));
    all.retain(|path| path.symlink_metadata().is_ok());
    all
}

/// Whether a control that is new can make Git run nothing.
pub fn is_harmless(control: &Path) -> bool {
    let Ok(about) = control.symlink_metadata() else { return true };
    match control.file_name().and_then(OsStr::to_str) {
        Some("hooks") if about.is_dir() => fs::read_dir(control).is_ok_and(|mut hooks| {
            hooks.all(|hook| hook.is_ok_and(|it| it.path().extension() == Some("sample".as_ref())))
        }),
        _ => settings(control).is_some_and(|text| adds_nothing("", &text)),
    }
}

/// The text, if the control is a configuration.
pub fn settings(control: &Path) -> Option<String> {
    let about =
        control.symlink_metadata().ok().filter(|it| it.is_file() && it.len() <= LONGEST_CONFIG);
    about.filter(|_| control.ends_with("config")).and_then(|_| fs::read_to_string(control).ok())
}

/// Whether all that is new in a configuration is plain.
pub fn adds_nothing(before: &str, now: &str) -> bool {
    let known: std::collections::HashSet<_> = doubtful(before).collect();
    doubtful(now).all(|line| known.contains(&line))
}

/// Each line that is not known to start nothing, with the line of its section.
fn doubtful(config: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut section = "";
    config.lines().map(str::trim).filter(|line| !line.is_empty()).filter_map(move |line| {
        section = if line.starts_with('[') { line } else { section };
        let keys = PLAIN_SETTINGS.iter().find(|(start, _)| section.starts_with(start));
        let is_plain = keys.is_some_and(|(_, keys)| match line.starts_with('[') {
            // A key may follow a section's name on the same line.
            true => line.find(']') == Some(line.len() - 1),
            false => line.split_once(" = ").is_some_and(|(key, _)| keys.contains(&key)),
        });
        (!is_plain || line.contains(|c: char| c == '\\' || c.is_control()))
            .then_some((section, line))
    })
}

#[cfg(test)]
mod tests {
    fn is_plain(text: &str) -> bool {
        super::adds_nothing("[alias]\n\tx = !y", text)
    }

    #[test]
    fn a_configuration_is_plain_only_if_it_can_start_nothing() {
        assert!(is_plain(
            "[core]\n\tbare = false\n[remote \"origin\"]\n\turl = https://a.example/b\n"
        ));
        for text in [
            "[core]\n\tfsmonitor = x",
            "[core] fsmonitor = x [y]",
            "[include]\n\tpath = x",
            "[user]\n\tbare = x",
            "[pager]\n\tx = !y",
            "[core]\n\tbare = false\rpager = x",
        ] {
            assert!(!is_plain(text), "{text}");
        }
    }
}
