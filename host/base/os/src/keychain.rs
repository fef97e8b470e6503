//! Stores passwords in the system's keychain. Each error is a text that gives the cause.

pub use platform::{get, remove, set};

const SERVICE: &str = "cas";

#[cfg(any(target_os = "macos", windows))]
mod platform {
    use keyring::Entry;

    fn with<T>(account: &str, act: impl FnOnce(Entry) -> keyring::Result<T>) -> Result<T, String> {
        Entry::new(super::SERVICE, account).and_then(act).map_err(|why| why.to_string())
    }

    pub fn get(account: &str) -> Result<String, String> {
        with(account, |entry| entry.get_password())
    }

    pub fn set(account: &str, value: &str) -> Result<(), String> {
        with(account, |entry| entry.set_password(value))
    }

    pub fn remove(account: &str) -> Result<(), String> {
        with(account, |entry| entry.delete_credential())
    }
}

/// Uses the Secret Service through `secret-tool`, so that the binary needs no D-Bus library.
#[cfg(not(any(target_os = "macos", windows)))]
mod platform {
    use std::{
        env,
        io::{self, Write},
        process::{Command, Stdio},
    };

    const TOOL: &str = "secret-tool";
    const SESSION: [&str; 5] =
        ["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "DISPLAY", "HOME", "LANG"];

    fn run(verb: &[&str], account: &str, input: &str) -> Result<String, String> {
        // A relative PATH entry would let a file in the current project run as the tool.
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(env::split_paths(&path).filter(|it| it.is_absolute())).ok();
        let tool =
            which::which_in(TOOL, path, "/").map_err(|_| format!("{TOOL} is not installed"))?;
        let mut command = Command::new(tool);
        command.args(verb).args(["service", super::SERVICE, "account", account]).env_clear();
        command.envs(SESSION.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut ask = || -> io::Result<_> {
            let mut child = command.spawn()?;
            // If the tool has already exited, its status explains the failed write.
            let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
            child.wait_with_output()
        };
        let output = ask().map_err(|cause| format!("{TOOL}: {cause}"))?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        match text(&output.stderr) {
            _ if output.status.success() => Ok(text(&output.stdout)),
            said if said.is_empty() => Err("it is locked, or has no such entry".into()),
            said => Err(said),
        }
    }

    pub fn get(account: &str) -> Result<String, String> {
        run(&["lookup"], account, "")
    }

    pub fn set(account: &str, value: &str) -> Result<(), String> {
        run(&["store", "--label", &format!("cas: {account}")], account, value).map(drop)
    }

    pub fn remove(account: &str) -> Result<(), String> {
        run(&["clear"], account, "").map(drop)
    }
}
