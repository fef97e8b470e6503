//! Decides from a file's name and content whether it is a secret file.

use std::path::Path;

use crate::credentials;

const NAMES: &[&str] = &[
    ".envrc",
    ".netrc",
    "_netrc",
    ".pypirc",
    ".git-credentials",
    ".pgpass",
    ".my.cnf",
    ".htpasswd",
    ".s3cfg",
    ".boto",
    ".dockercfg",
    ".vault-token",
    ".vault_pass",
    "master.key",
    "kubeconfig",
    "local.settings.json",
];
/// Names that are secret alone and with any further extension, as in `.env.local`.
const FAMILIES: &[&str] = &[".env", ".dev.vars"];
/// Stems that are secret with an extension from `SETTINGS`, but not as source code or a document.
const STEMS: &[&str] = &["secrets", "secret", "credentials"];
const SETTINGS: &[&str] =
    &["", "json", "toml", "yml", "yaml", "ini", "cfg", "conf", "properties", "txt"];
const ENDINGS: &[&str] = &[
    ".env",
    ".p12",
    ".pfx",
    ".jks",
    ".keystore",
    ".ppk",
    ".kdbx",
    ".tfvars",
    ".tfvars.json",
    ".tfstate",
    ".tfstate.backup",
];
/// Tool configuration files. Builds need them, so they are secret only if they hold a credential.
const TOOL_SETTINGS: &[&str] = &[
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".flaskenv",
    "pip.conf",
    "auth.json",
    "token.json",
    "gradle.properties",
    ".terraformrc",
    "nuget.config",
];
/// Extensions that make a file named `env` secret, as in `env.production`.
const STAGES: &[&str] = &["local", "dev", "development", "staging", "prod", "production"];
const SAMPLES: &[&str] = &["example", "sample", "template", "dist"];
/// How much of a file is searched for a key. It allows for a certificate chain or JSON before it.
pub const SNIFFED_BYTES: usize = 16 << 10;
const SHORTEST_BARE_KEY: usize = 16;

fn name_and_extension(path: &Path) -> (String, String) {
    let lower =
        |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().to_lowercase();
    (lower(path.file_name()), lower(path.extension()))
}

pub fn has_secret_name(path: &Path) -> bool {
    let (name, extension) = name_and_extension(path);
    let is_of_family = |family: &&str| {
        name.strip_prefix(family).is_some_and(|it| !it.starts_with(char::is_alphanumeric))
    };
    let stem = name.trim_start_matches('.').split('.').next().unwrap_or_default();
    let words = || name.split(['.', '-', '_']);
    let last_word = words().nth_back(1).filter(|_| !extension.is_empty()).unwrap_or_default();
    let is_settings = SETTINGS.contains(&&*extension)
        && (STEMS.contains(&stem)
            || STEMS.contains(&last_word)
            || stem.starts_with("client_secret"));
    let is_secret = NAMES.contains(&&*name)
        || FAMILIES.iter().any(is_of_family)
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || (stem == "env" && STAGES.contains(&&*extension))
        || is_settings;
    is_secret && !words().skip(1).any(|part| SAMPLES.contains(&part))
}

/// Returns whether the name is typical of a key file. Source files with a test key do not match.
pub fn may_be_key(path: &Path) -> bool {
    let (name, extension) = name_and_extension(path);
    matches!(&*extension, "" | "pem" | "key" | "asc" | "p8")
        || name.starts_with("id_")
        || TOOL_SETTINGS.contains(&&*name)
        || (matches!(&*extension, "json" | "txt" | "bak")
            && (is_named_for_a_key(&name) || name.contains("account")))
}

fn is_named_for_a_key(name: &str) -> bool {
    ["key", "credential", "secret", "token", "password"].iter().any(|word| name.contains(word))
}

pub fn is_secret(path: &Path, content: &[u8]) -> bool {
    let has_credential = || {
        let start = String::from_utf8_lossy(&content[..content.len().min(SNIFFED_BYTES)]);
        let (name, word) =
            (name_and_extension(path).0, start.trim_start_matches('\u{feff}').trim());
        let is_in_key = |c: char| c.is_ascii_alphanumeric() || "+/=_-.".contains(c);
        let is_bare_key = word.len() >= SHORTEST_BARE_KEY && word.chars().all(is_in_key);
        credentials::has_private_key(&start)
            || (is_named_for_a_key(&name) && is_bare_key)
            || (TOOL_SETTINGS.contains(&&*name) && credentials::has_any(&start))
    };
    has_secret_name(path) || (may_be_key(path) && has_credential())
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
            (".env~", "", true),
            (".env_prod", "", true),
            (".env-example", "", false),
            ("env.production", "", true),
            ("prod.secrets.yaml", "", true),
            ("db-credentials.yml", "", true),
            (".env.example", "", false),
            ("environment.rs", "", false),
            ("id_ed25519", key, true),
            ("deploy", key, true),
            ("service-account.json", key, true),
            ("both.pem", &format!("{certificate}{key}"), true),
            ("ca.pem", certificate, false),
            ("parser_test.go", key, false),
            ("config/master.key", "", true),
            (".dev.vars.staging", "", true),
            ("prod.auto.tfvars", "", true),
            ("terraform.tfvars.example", "", false),
            (".streamlit/Secrets.toml", "", true),
            ("credentials.json", "", true),
            ("credentials.py", "", false),
            ("secrets.example.yml", "", false),
            ("credentials/production.key", "0123456789abcdef0123456789abcdef\r\n", true),
            (".npmrc", "//registry.example/:_authToken=3f9a1c7e-55aa-4bcd\r\n", true),
            (".npmrc", "save-exact=true\n//registry.example/:_authToken=${NPM_TOKEN}\n", false),
        ] {
            assert_eq!(is_secret(name.as_ref(), content.as_bytes()), expected, "{name}");
        }
    }
}
