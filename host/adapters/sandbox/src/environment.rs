//! Builds a run's environment from scratch, so that it has no secrets and no tool waits for input.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use cas_ports::Launch;

const HARMLESS: &[&str] = &["LANG", "LC_ALL", "LC_CTYPE", "TZ"];
/// Variables that Windows programs need to find the system, other programs and their own files.
const WINDOWS: &[&str] = &[
    "SystemRoot",
    "SystemDrive",
    "windir",
    "ComSpec",
    "PATHEXT",
    "USERPROFILE",
    "APPDATA",
    "LOCALAPPDATA",
    "ProgramData",
    "ProgramFiles",
    "ProgramFiles(x86)",
];
const PROXIES: &[&str] = &["http_proxy", "https_proxy", "all_proxy", "no_proxy"];
/// Variables that name a file or folder of trusted CA certificates.
const CERTIFICATES: &[&str] = &[
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NIX_SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "CARGO_HTTP_CAINFO",
    "AWS_CA_BUNDLE",
];

/// An agent command needs certificates even offline, since it may use TLS with its own server.
fn needs_certificates(launch: &Launch) -> bool {
    launch.network || launch.project.is_some()
}

/// Returns the paths of the user's CA certificates, which the run must be able to read.
pub fn certificates(launch: &Launch) -> Vec<PathBuf> {
    let values = CERTIFICATES.iter().filter(|_| needs_certificates(launch)).filter_map(env::var_os);
    values.flat_map(|paths| Vec::from_iter(env::split_paths(&paths))).collect()
}

/// Returns the run's environment. `own_programs` comes first on its `PATH`.
pub fn build(
    launch: &Launch,
    is_shown: impl Fn(&Path) -> bool,
    own_programs: Option<PathBuf>,
    [home, tmp]: [&Path; 2],
) -> BTreeMap<String, String> {
    let path = env::var_os("PATH").unwrap_or_default();
    let shown = env::split_paths(&path).filter(|entry| is_shown(entry));
    let path = env::join_paths(own_programs.into_iter().chain(shown)).unwrap_or_default();
    let (path, home, tmp) = (path.to_string_lossy(), home.to_string_lossy(), tmp.to_string_lossy());
    let fixed = [
        ("PATH", &*path),
        ("HOME", &home),
        ("TMPDIR", &tmp),
        ("LANG", "C.UTF-8"),
        ("TERM", "dumb"),
        ("NO_COLOR", "1"),
        ("EDITOR", "true"),
        ("VISUAL", "true"),
        ("GIT_EDITOR", "true"),
        ("PAGER", "cat"),
        ("GIT_PAGER", "cat"),
        ("GIT_TERMINAL_PROMPT", "0"),
    ];
    let on_windows = [("TEMP", &*tmp), ("TMP", &tmp)].into_iter().filter(|_| cfg!(windows));
    let fixed = fixed.into_iter().chain(on_windows).map(|(name, it)| (name.into(), it.into()));
    let inherits = |name: &str, value: &str| {
        // A proxy's address may hold a password.
        let is_proxy = PROXIES.contains(&&*name.to_ascii_lowercase()) && !value.contains('@');
        HARMLESS.contains(&name)
            || (cfg!(windows) && WINDOWS.iter().any(|it| it.eq_ignore_ascii_case(name)))
            || launch.inherit_env.iter().any(|inherited| inherited == name)
            || (launch.network && is_proxy)
            || (needs_certificates(launch) && CERTIFICATES.contains(&name))
    };
    let inherited = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, value)| inherits(name, value));
    fixed.chain(inherited).collect()
}
