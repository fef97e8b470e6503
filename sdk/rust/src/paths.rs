//! The paths of the user's machine. In a plugin, `std::path` follows the rules of Unix even on Windows.

use std::path::{Path, PathBuf};

/// Like [`Path::join`], but also knows the drives and backslashes of Windows, if `folder` is there.
pub fn join(folder: &Path, path: &str) -> PathBuf {
    let text = folder.to_string_lossy();
    if !has_drive(&text) && !text.starts_with("//") {
        return folder.join(path);
    }
    let path = path.replace('\\', "/");
    if has_drive(&path) { path.into() } else { folder.join(path) }
}

fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':', b'/', ..] if letter.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_read_by_the_rules_of_its_folder_s_system() {
        for (folder, path, joined) in [
            ("C:/app", r"src\a.rs", "C:/app/src/a.rs"),
            ("C:/app", r"d:\other\a.rs", "d:/other/a.rs"),
            ("C:/app", r"\\server\share\a.rs", "//server/share/a.rs"),
            ("//server/share", "C:/a.rs", "C:/a.rs"),
            ("/app", "/etc/hosts", "/etc/hosts"),
            ("/app", r"C:/a\b", r"/app/C:/a\b"),
        ] {
            assert_eq!(join(Path::new(folder), path).to_str(), Some(joined));
        }
    }
}
