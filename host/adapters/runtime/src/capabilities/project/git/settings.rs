//! The allowlist of Git settings that can never make it start a program.

use std::collections::HashSet;

/// The harmless setting names of each section. `.*` marks a section with subsections.
const HARMLESS: &[(&str, &str)] = &[
    (
        "core",
        "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode \
         symlinks autocrlf eol safecrlf quotepath whitespace abbrev longpaths sparsecheckout \
         sparsecheckoutcone",
    ),
    ("extensions", "objectformat refstorage worktreeconfig partialclone"),
    ("index", "sparse"),
    ("commit", "gpgsign verbose"),
    ("tag", "gpgsign"),
    ("gc", "auto"),
    ("maintenance", "auto"),
    ("user", "name email"),
    ("author", "name email"),
    ("committer", "name email"),
    ("remote", "pushdefault"),
    (
        "remote.*",
        "url pushurl fetch push tagopt prune skipdefaultupdate mirror promisor \
         partialclonefilter gh-resolved",
    ),
    ("branch", "autosetupmerge autosetuprebase sort"),
    ("branch.*", "remote pushremote merge rebase description vscode-merge-base"),
    ("submodule.*", "url active branch"),
    ("init", "defaultbranch"),
    ("fetch", "prune"),
    ("pull", "rebase ff"),
    ("push", "default autosetupremote followtags"),
    ("merge", "ff conflictstyle"),
    ("rebase", "autostash autosquash updaterefs"),
    ("rerere", "enabled"),
    ("diff", "renames algorithm"),
    ("color", "ui"),
    ("advice", "detachedhead"),
    ("lfs", "repositoryformatversion"),
    ("lfs.*", "access locksverify"),
];

/// Whether the setting's value may be the address of a repository.
pub fn is_address(name: &str) -> bool {
    matches!(name, "url" | "pushurl" | "remote" | "pushremote" | "pushdefault" | "partialclone")
}

/// Whether a setting cannot start a program. `section` ends in `.*` for a subsection.
pub fn is_harmless(section: &str, name: &str, value: &str) -> bool {
    let mut names = HARMLESS.iter().filter(|it| it.0 == section).flat_map(|it| it.1.split(' '));
    // An address such as `ext::COMMAND` names a program.
    let helper = value.split_once("::").filter(|(before, _)| !before.contains('['));
    // An address must not disguise which folder it refers to, either.
    let is_obscure =
        value.starts_with(['-', '~']) || (value.starts_with("file:") && value.contains('%'));
    let names_a_program = is_address(name) && (helper.is_some() || is_obscure);
    names.any(|known| known.eq_ignore_ascii_case(name)) && !names_a_program
}

/// Whether every line that `now` adds to the configuration `before` is harmless. It does not run
/// Git, so it accepts only lines that are formatted as Git writes them.
pub fn adds_nothing(before: &str, now: &str) -> bool {
    let known: HashSet<_> = doubtful(before).collect();
    doubtful(now).all(|line| known.contains(&line))
}

/// Returns each line that is not known to be harmless, paired with its section header.
fn doubtful(config: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut header = "";
    config.lines().map(str::trim).filter(|line| !line.is_empty()).filter_map(move |line| {
        header = if line.starts_with('[') { line } else { header };
        let inside = header.trim_matches(['[', ']']);
        let section = inside.split_once(" \"").map_or(inside.into(), |it| format!("{}.*", it.0));
        let is_plain = match line.starts_with('[') {
            // A key may follow a section's name on the same line.
            true => line.find(']') == Some(line.len() - 1),
            false => line
                .split_once(" = ")
                .is_some_and(|(name, value)| is_harmless(&section, name, &value.replace('"', ""))),
        };
        (!is_plain || line.contains(|c: char| c == '\\' || c.is_control()))
            .then_some((header, line))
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
            "[remote \"origin\"]\n\turl = \"ext:\":sh",
        ] {
            assert!(!is_plain(text), "{text}");
        }
    }
}
