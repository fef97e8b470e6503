//! Installs `git.sh`, which wraps Git for a command. It runs inside the sandbox, since even writing
//! the index can make Git run a program from the project.
//!
//! The wrapper makes Git skip secret files, which are unreadable there. Untracked ones are ignored.
//! Tracked ones have the `skip-worktree` bit from a command's first Git call until the command
//! ends. It also refuses a checkout, a merge or the like that would change a read-only file, and it
//! has `remote.sh` relay fetches and pushes.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use cas_os::folder::Folder;
use cas_text::secrets::has_secret_name;

use super::layout::Checkout;

/// The shell command that clears the `skip-worktree` bits. It prints the secret files that are no
/// longer at the path where Git tracks them.
pub const UNMARK: &str = "\"$HOME/bin/git\" --unmark-secrets";
/// The file in the Git directory that lists the `skip-worktree` entries while they are marked.
const MARKED_LIST: &str = "cas-secrets";

pub fn has_marks(checkout: &Checkout) -> bool {
    checkout.own.join(MARKED_LIST).exists()
}

fn inside<'p>(checkout: &Checkout, hidden: &'p [PathBuf]) -> impl Iterator<Item = &'p Path> {
    hidden.iter().filter_map(|path| path.strip_prefix(&checkout.top).ok())
}

/// Returns ignore patterns for `hidden`. A name that is secret anywhere is ignored in any folder.
pub fn patterns(checkout: &Checkout, hidden: &[PathBuf]) -> Vec<u8> {
    let mut lines = Vec::new();
    for path in inside(checkout, hidden) {
        let name = path.file_name().filter(|_| has_secret_name(path));
        lines.extend(name.is_none().then_some(b'/'));
        for &byte in name.unwrap_or(path.as_os_str()).as_encoded_bytes() {
            match byte {
                b'\n' | b'\r' => lines.push(b'?'),
                b'\\' | b'*' | b'?' | b'[' | b' ' | b'!' | b'#' => lines.extend([b'\\', byte]),
                _ => lines.push(byte),
            }
        }
        lines.push(b'\n');
    }
    lines
}

/// Returns pathspecs for the checkout's files that a command cannot write: those outside the
/// project, and the `programs`. They are two lists because Git cannot combine them.
fn read_only(checkout: &Checkout, project: &Path, programs: &[PathBuf]) -> [Vec<Vec<u8>>; 2] {
    let pathspec =
        |magic: &str, path: &Path| [magic.as_bytes(), path.as_os_str().as_encoded_bytes()].concat();
    let subfolder = project.strip_prefix(&checkout.top).ok().filter(|it| *it != Path::new(""));
    let outside = subfolder.map(|it| vec![b":/".into(), pathspec(":(top,literal,exclude)", it)]);
    let programs = inside(checkout, programs).map(|path| pathspec(":(top,literal)", path));
    [outside.unwrap_or_default(), programs.collect()]
}

/// Installs `git.sh` in the command's own `bin`, if the project has any checkout.
pub fn install(
    checkouts: &[Checkout],
    project: &Path,
    [hidden, programs]: [&[PathBuf]; 2],
    own_home: &Path,
) -> io::Result<()> {
    let mut count = 0;
    for checkout in checkouts {
        let hidden =
            inside(checkout, hidden).map(|path| path.as_os_str().as_encoded_bytes().to_vec());
        let [outside, programs] = read_only(checkout, project, programs);
        let lists =
            [("hidden", hidden.collect()), ("read-only-1", outside), ("read-only-2", programs)];
        if lists.iter().all(|(_, paths)| paths.is_empty()) && !has_marks(checkout) {
            continue;
        }
        let state = own_home.join(format!(".git-wrapper/{count}"));
        Folder::open(&state, true)?.make_link("top".as_ref(), checkout.top.as_os_str())?;
        lists.iter().try_for_each(|(name, paths)| fs::write(state.join(name), paths.join(&0)))?;
        count += 1;
    }
    if !checkouts.is_empty() {
        for (path, text) in [
            ("bin/git", include_str!("git.sh")),
            (".git-wrapper/.remote", include_str!("remote.sh")),
        ] {
            let path = own_home.join(path);
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::write(&path, text)?;
            cas_os::access::set_mode(&path, 0o700)?;
        }
    }
    Ok(())
}
