//! `--worktree`: moves this process into a checkout of its own.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use cas_api::{Code, Error};

use crate::console;

/// Where the worktrees are, from the top of the repository.
const FOLDER: &str = ".cas/worktrees";

fn git(directory: &Path, args: &[&str]) -> Result<String, Error> {
    git_with(directory, args, &[])
}

/// Runs Git without the repository's hooks and with these `settings`, and returns its output.
fn git_with(directory: &Path, args: &[&str], settings: &[(&str, &str)]) -> Result<String, Error> {
    let failed = |why: &str| Error::usage(Code::Project, format!("--worktree: {}", why.trim()));
    let mut git = Command::new("git");
    git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]).args(args);
    // A partial clone would fetch what it lacks, through programs that the repository names.
    git.env("GIT_ALLOW_PROTOCOL", "none");
    for (at, (key, value)) in settings.iter().enumerate() {
        git.env(format!("GIT_CONFIG_KEY_{at}"), key).env(format!("GIT_CONFIG_VALUE_{at}"), value);
        git.env("GIT_CONFIG_COUNT", (at + 1).to_string());
    }
    let ran = git
        .current_dir(directory)
        .output()
        .map_err(|cause| failed(&format!("cannot run git: {cause}")))?;
    match ran.status.success() {
        true => Ok(String::from_utf8_lossy(&ran.stdout).trim_end_matches(['\r', '\n']).into()),
        false => Err(failed(&String::from_utf8_lossy(&ran.stderr))),
    }
}

/// Fills a new worktree. Only the filters in the user's own configuration run.
fn check_out(worktree: &Path) -> Result<(), Error> {
    let listed = git(worktree, &["config", "--list", "--show-scope", "--name-only", "-z"])?;
    let words = Vec::from_iter(listed.split('\0'));
    let off = words.as_chunks().0.iter().filter_map(|&[scope, key]| {
        let is_the_repository_s = matches!(scope, "local" | "worktree");
        (is_the_repository_s && key.starts_with("filter.")).then_some((key, ""))
    });
    let reset = ["reset", "--hard", "--quiet", "--no-recurse-submodules"];
    git_with(worktree, &reset, &Vec::from_iter(off)).map(drop)
}

/// Creates the worktree and its branch from `HEAD` unless they exist, and changes to the folder there
/// that corresponds to `directory`.
pub fn enter(directory: &Path, name: Option<&str>) -> Result<(), Error> {
    let unfit = |why: String| Error::usage(Code::Project, format!("--worktree: {why}"));
    let fresh = || {
        format!(
            "{}-{:04x}",
            jiff::Zoned::now().strftime("%m%d-%H%M"),
            cas_api::RequestId::random().0 as u16
        )
    };
    let name = name.map_or_else(fresh, str::to_owned);
    if !name.starts_with(char::is_alphanumeric)
        || !name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
    {
        return Err(unfit(format!(
            "`{name}` must have only letters, digits, dots, dashes and underscores"
        )));
    }
    let top = PathBuf::from(git(directory, &["rev-parse", "--show-toplevel"])?);
    let (folder, branch) = (top.join(FOLDER), format!("cas/{name}"));
    let (path, failed) =
        (folder.join(&name), |cause: std::io::Error| unfit(format!("{FOLDER}: {cause}")));
    // The repository's own files could be links to anywhere, or could pass for a worktree.
    if path.ancestors().take(3).any(Path::is_symlink)
        || !git(&top, &["ls-files", FOLDER])?.is_empty()
    {
        return Err(unfit(format!("{FOLDER} is a link, or has files of the repository")));
    }
    if !path.join(".git").exists() {
        git(&top, &["rev-parse", "--verify", "HEAD"])
            .map_err(|_| unfit("the repository has no commit yet".into()))?;
        fs::create_dir_all(&folder).map_err(failed)?;
        // This fails for a file that exists, and so never writes through a link.
        if let Ok(mut ignore) = fs::File::create_new(folder.join(".gitignore")) {
            ignore.write_all(b"*\n").map_err(failed)?;
        }
        let has_branch =
            git(&top, &["rev-parse", "--verify", &format!("refs/heads/{branch}")]).is_ok();
        let place = format!("{FOLDER}/{name}");
        let args: &[&str] = if has_branch { &[&place, &branch] } else { &["-b", &branch, &place] };
        git(&top, &[&["worktree", "add", "--quiet", "--no-checkout"], args].concat())?;
        check_out(&path)
            .inspect_err(|_| drop(git(&top, &["worktree", "remove", "--force", &place])))?;
    }
    let own = path.join(git(directory, &["rev-parse", "--show-prefix"])?);
    std::env::set_current_dir(if own.is_dir() { &own } else { &path }).map_err(failed)?;
    console::note(&format!(
        "Working in {}, on the branch {branch}. `--worktree {name}` comes back to it.",
        path.display()
    ));
    Ok(())
}
