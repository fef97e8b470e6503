//! The files through which Git would run a program, the next time that the user runs Git.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use cas_policy::disk::resolve;

const CONTROLS: [&str; 6] =
    ["hooks", "config", "config.worktree", "commondir", "modules", "worktrees"];

/// All that `git init` and `git clone` write.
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
    ("[branch \"", &["remote", "merge"]),
];
const LONGEST_PLAIN_CONFIG: u64 = 64 << 10;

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
        Some("config") if about.is_file() && about.len() <= LONGEST_PLAIN_CONFIG => {
            fs::read_to_string(control).is_ok_and(|text| is_plain(&text))
        }
        _ => false,
    }
}

fn is_plain(config: &str) -> bool {
    let mut keys: &[&str] = &[];
    config.lines().map(str::trim).filter(|line| !line.is_empty()).all(|line| {
        if line.contains(|c: char| c == '\\' || c.is_control()) {
            return false;
        } else if !line.starts_with('[') {
            return line.split_once(" = ").is_some_and(|(key, _)| keys.contains(&key));
        }
        let section = PLAIN_SETTINGS.iter().find(|(start, _)| line.starts_with(start));
        keys = section.map_or(&[], |(_, keys)| keys);
        // A key may follow a section's name on the same line.
        section.is_some() && line.find(']') == Some(line.len() - 1)
    })
}

#[cfg(test)]
mod tests {
    use super::is_plain;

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
            "[core]\n\tbare = false\rpager = x",
        ] {
            assert!(!is_plain(text), "{text}");
        }
    }
}
