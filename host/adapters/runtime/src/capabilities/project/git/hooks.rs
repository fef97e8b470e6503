//! Distinguishes the hooks that Git installs in a new checkout from hooks that a command wrote.

use std::path::{Path, PathBuf};

use cas_os::files;

use super::{config, user};

const MOST_DEPTH: usize = 4;

/// Whether a new hook or hooks folder contains only what the user's Git already runs: copies of the
/// `trusted` hooks of the same name or of the user's template, and the Git LFS hooks.
pub fn is_copy(new: &Path, trusted: &[PathBuf], home: &Path) -> bool {
    let templates = user::entries(home).into_iter().filter(|entry| entry.key == "init.templatedir");
    let templates = templates.map(|entry| entry.path(home, home).join("hooks"));
    let originals = trusted.iter().cloned().chain(templates);
    let originals = Vec::from_iter(originals.filter(|it| it.file_name() == new.file_name()));
    // A copy of these is not equivalent, since their meaning depends on their location.
    let is_relative =
        ["config", "config.worktree", "commondir", ".git"].iter().any(|it| new.ends_with(it));
    !is_relative && matches_any(new, &originals, 0)
}

fn matches_any(new: &Path, originals: &[PathBuf], depth: usize) -> bool {
    if new.is_symlink() || depth > MOST_DEPTH {
        return false;
    } else if let Ok(mut entries) = new.read_dir() {
        return entries.all(|entry| {
            entry.is_ok_and(|entry| {
                let inner = Vec::from_iter(originals.iter().map(|it| it.join(entry.file_name())));
                matches_any(&entry.path(), &inner, depth + 1)
            })
        });
    }
    let read = |file: &Path| files::read(file, config::MOST_BYTES).ok();
    let Some(bytes) = read(new) else { return false };
    new.extension().is_some_and(|it| it == "sample")
        || originals.iter().any(|original| read(original).as_ref() == Some(&bytes))
        || str::from_utf8(&bytes).is_ok_and(|text| is_from_lfs(text, new))
}

/// Whether `text` is a stock Git LFS hook. Its message varies by release, so any plain text passes.
fn is_from_lfs(text: &str, hook: &Path) -> bool {
    let name = hook.file_name().unwrap_or_default().to_string_lossy();
    let message = (text.strip_prefix("#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { "))
        .and_then(|rest| rest.strip_suffix(&format!("; exit 2; }}\ngit lfs {name} \"$@\"\n")));
    let is_plain = |message: &str| {
        let mut unquoted = message.split('"').step_by(2);
        matches!(unquoted.next(), Some("echo >&2 " | "printf >&2 "))
            && unquoted.all(|between| between.trim_matches(' ').is_empty())
            && !message.contains(['$', '`'])
            && !message.contains("\\\"")
    };
    name.chars().all(|c| c.is_ascii_lowercase() || c == '-') && message.is_some_and(is_plain)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_stock_hook_of_lfs_is_taken_for_it() {
        let is_stock = |message: &str| {
            let check = format!("command -v git-lfs >/dev/null 2>&1 || {{ {message}; exit 2; }}");
            let text = format!("#!/bin/sh\n{check}\ngit lfs pre-push \"$@\"\n");
            super::is_from_lfs(&text, "pre-push".as_ref())
        };
        let stock = r#"printf >&2 "\n%s\n\n" "It is not on your path; see 'core.hookspath'.""#;
        assert!(is_stock(stock));
        let forged = [r#"echo >&2 "$(x)""#, r#"echo >&2 "a"; }; x; { : "b""#, "x"];
        assert!(!forged.into_iter().any(is_stock));
    }
}
