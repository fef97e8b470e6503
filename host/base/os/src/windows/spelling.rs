//! `canonicalize` returns `\\?\C:\a`. That is not equal to `C:\a`, and few programs accept it.

use std::{
    ffi::OsString,
    io,
    path::{self, Component, Path, PathBuf, Prefix},
};

/// A long path loses its prefix too, or it would not be under the folders that hold it. The standard
/// library adds the prefix again when it opens such a path.
pub fn real(path: &Path) -> io::Result<PathBuf> {
    let verbatim = path.canonicalize()?;
    // Without the prefix, a name such as `nul` or `a.` means another file.
    let means_the_same = |plain: &PathBuf| path::absolute(plain).is_ok_and(|it| it == *plain);
    Ok(without_prefix(&verbatim).filter(means_the_same).unwrap_or(verbatim))
}

fn without_prefix(path: &Path) -> Option<PathBuf> {
    let mut steps = path.components();
    let Component::Prefix(prefix) = steps.next()? else { return None };
    let mut plain = PathBuf::from(match prefix.kind() {
        Prefix::VerbatimDisk(letter) => OsString::from(format!("{}:", char::from(letter))),
        Prefix::VerbatimUNC(server, share) => {
            OsString::from_iter([r"\\".as_ref(), server, r"\".as_ref(), share])
        }
        _ => return None,
    });
    plain.extend(steps);
    Some(plain)
}

/// Adds the prefix to an absolute path that does not have it.
pub fn with_prefix(path: &Path) -> Option<PathBuf> {
    let mut steps = path.components();
    let Component::Prefix(prefix) = steps.next()? else { return None };
    let mut verbatim = PathBuf::from(match prefix.kind() {
        Prefix::Disk(letter) if path.has_root() => {
            OsString::from(format!(r"\\?\{}:", char::from(letter)))
        }
        Prefix::UNC(server, share) => {
            OsString::from_iter([r"\\?\UNC\".as_ref(), server, r"\".as_ref(), share])
        }
        _ => return None,
    });
    verbatim.extend(steps);
    Some(verbatim)
}

pub fn as_created(path: PathBuf) -> PathBuf {
    // On NTFS, `a::$DATA` is the file `a`, and `a::$INDEX_ALLOCATION` is the folder.
    let name = path.file_name().and_then(|name| name.to_str()).filter(|name| name.contains(":$"));
    let plain = name.and_then(|name| Some(path.with_file_name(name.split_once(':')?.0)));
    let path = plain.unwrap_or(path);
    path::absolute(&path).unwrap_or(path)
}

pub fn with_slashes(path: &Path) -> String {
    let text = path.to_string_lossy();
    // After this prefix, `/` is not a separator.
    if text.starts_with(r"\\?\") { text.into_owned() } else { text.replace('\\', "/") }
}
