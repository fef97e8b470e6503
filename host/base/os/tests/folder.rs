//! Tests that opening a checked path reaches the checked file or fails.

#![cfg(unix)]

use std::{fs, io::read_to_string, os::unix::fs::symlink};

use cas_os::folder::{Folder, open};

#[test]
fn a_link_that_appears_after_the_check_is_not_followed() {
    let root = tempfile::tempdir().unwrap();
    let at = |path: &str| root.path().join(path);
    for folder in ["granted", "private"] {
        fs::create_dir(at(folder)).unwrap();
        fs::write(at(folder).join("a"), folder).unwrap();
    }
    let checked = at("private/../granted/a").canonicalize().unwrap();
    assert_eq!(read_to_string(open(&checked).unwrap()).unwrap(), "granted");
    let held = Folder::open(checked.parent().unwrap(), false).unwrap();

    fs::rename(at("granted"), at("moved")).unwrap();
    symlink("private", at("granted")).unwrap();
    assert!(open(&checked).is_err() && Folder::open(checked.parent().unwrap(), true).is_err());
    held.replace("a".as_ref(), b"new").unwrap();
    symlink("../private/a", at("moved/link")).unwrap();
    assert!(held.replace("link".as_ref(), b"new").is_err() && held.read("link".as_ref()).is_err());
    let texts = ["moved/a", "private/a"].map(|path| fs::read_to_string(at(path)).unwrap());
    assert_eq!(texts, ["new", "private"]);
}
