//! Has Git pass over the secret files, which the sandbox does not let it read.
//!
//! Those that are not tracked are ignored. Those that are get the index's `skip-worktree` mark when
//! a command first calls Git, and lose it when that command has ended. `git.sh` does both, inside the
//! sandbox, since even writing an index can make Git run a program of the project's.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use cas_os::folder::Folder;
use cas_text::secrets::has_secret_name;

use super::layout::Checkout;

/// A line for the shell that takes the marks off again.
pub const UNMARK: &str = "\"$HOME/bin/git\" --unmark-secrets";
/// Lists the marked entries, in the checkout's own store, for as long as they are marked.
const MARKED_LIST: &str = "cas-secrets";

pub fn has_marks(checkout: &Checkout) -> bool {
    checkout.own.join(MARKED_LIST).exists()
}

fn inside<'p>(checkout: &Checkout, hidden: &'p [PathBuf]) -> impl Iterator<Item = &'p Path> {
    hidden.iter().filter_map(|path| path.strip_prefix(&checkout.top).ok())
}

/// Lines for an ignore file. A name that is secret anywhere stays ignored if its folder is moved.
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

/// Puts `git.sh` in the command's own `bin`, if any of the checkouts needs it.
pub fn wrap_git(checkouts: &[Checkout], hidden: &[PathBuf], own_home: &Path) -> io::Result<()> {
    let needs_it = |it: &&Checkout| inside(it, hidden).next().is_some() || has_marks(it);
    for (number, checkout) in checkouts.iter().filter(needs_it).enumerate() {
        let state = own_home.join(format!(".git-secrets/{number}"));
        Folder::open(&state, true)?.make_link("top".as_ref(), checkout.top.as_os_str())?;
        let paths = inside(checkout, hidden).map(|path| path.as_os_str().as_encoded_bytes());
        fs::write(state.join("paths"), Vec::from_iter(paths).join(&0))?;
        if number == 0 {
            fs::create_dir(own_home.join("bin"))?;
            fs::write(own_home.join("bin/git"), include_str!("git.sh"))?;
            cas_os::access::set_mode(&own_home.join("bin/git"), 0o700)?;
        }
    }
    Ok(())
}
