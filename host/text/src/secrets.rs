//! Which of a project's files hold secrets.

use std::path::Path;

const NAMES: &[&str] = &[".envrc", ".netrc", ".pypirc", ".git-credentials"];
const KEY_STORES: &[&str] = &["p12", "pfx", "jks", "keystore", "ppk"];
const SAMPLES: &[&str] = &["example", "sample", "template", "dist"];
/// A key's first line comes within this many bytes, also after a certificate chain or inside JSON.
pub const SNIFFED_BYTES: usize = 16 << 10;

fn name_and_extension(path: &Path) -> (String, String) {
    let lower =
        |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().to_lowercase();
    (lower(path.file_name()), lower(path.extension()))
}

pub fn has_secret_name(path: &Path) -> bool {
    let (name, extension) = name_and_extension(path);
    let is_env = name == ".env" || name.starts_with(".env.") || extension == "env";
    (is_env && !SAMPLES.contains(&&*extension))
        || NAMES.contains(&&*name)
        || KEY_STORES.contains(&&*extension)
}

/// Whether it has a name that keys are saved under. Source files with a key in a test do not.
pub fn may_be_key(path: &Path) -> bool {
    let (name, extension) = name_and_extension(path);
    matches!(&*extension, "" | "pem" | "key" | "asc" | "p8")
        || name.starts_with("id_")
        || (matches!(&*extension, "json" | "txt" | "bak")
            && ["key", "credential", "secret", "account"].iter().any(|word| name.contains(word)))
}

pub fn is_secret(path: &Path, content: &[u8]) -> bool {
    let has_key = || {
        let start = String::from_utf8_lossy(&content[..content.len().min(SNIFFED_BYTES)]);
        let mut labels = start.split("-----BEGIN ").skip(1).filter_map(|it| it.split_once("-----"));
        labels.any(|(label, _)| label.contains("PRIVATE KEY"))
    };
    has_secret_name(path) || (may_be_key(path) && has_key())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_known_by_name_or_by_a_key_inside() {
        let (key, certificate) =
            ("-----BEGIN OPENSSH PRIVATE KEY-----\n", "-----BEGIN CERTIFICATE-----\n");
        for (name, content, expected) in [
            (".env", "", true),
            ("a/.ENV.local", "", true),
            ("prod.env", "", true),
            (".env.example", "", false),
            ("environment.rs", "", false),
            ("id_ed25519", key, true),
            ("deploy", key, true),
            ("service-account.json", key, true),
            ("both.pem", &format!("{certificate}{key}"), true),
            ("ca.pem", certificate, false),
            ("parser_test.go", key, false),
        ] {
            assert_eq!(is_secret(name.as_ref(), content.as_bytes()), expected, "{name}");
        }
    }
}
