//! Reads macOS's list of hosts that bypass the proxy, which the HTTP library does not read.

use std::process::Command;

/// Returns the hosts that bypass the system proxy, in `NO_PROXY` format. The list is empty on other
/// systems, and if an environment variable sets the proxy, since that takes precedence.
pub fn exceptions() -> String {
    let is_set = |name: &str| {
        [name.into(), name.to_uppercase()].iter().any(|it| std::env::var_os(it).is_some())
    };
    let variables = ["http_proxy", "https_proxy", "all_proxy"];
    if !cfg!(target_os = "macos") || variables.into_iter().any(is_set) {
        return String::new();
    }
    let settings = Command::new("/usr/sbin/scutil").arg("--proxy").output();
    settings.map(|it| parse(&String::from_utf8_lossy(&it.stdout))).unwrap_or_default()
}

fn parse(settings: &str) -> String {
    let lines = settings.lines().map(str::trim).skip_while(|it| !it.starts_with("ExceptionsList"));
    let entries = lines.skip(1).map_while(|line| Some(line.split_once(" : ")?.1));
    let written_out = |entry: &str| match entry.split_once('/') {
        // macOS omits the trailing zeros of a network address.
        Some((network, bits)) if !network.contains(':') => {
            let zeros = ".0".repeat(3usize.saturating_sub(network.matches('.').count()));
            format!("{network}{zeros}/{bits}")
        }
        _ => entry.strip_prefix("*.").unwrap_or(entry).to_owned(),
    };
    Vec::from_iter(entries.map(written_out)).join(",")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_exceptions_come_out_as_no_proxy_has_them() {
        let settings = "<dictionary> {\n  ExceptionsList : <array> {\n    0 : *.local\n    1 : 169.254/16\n    2 : gpu-box\n  }\n  HTTPEnable : 1\n}";
        assert_eq!(super::parse(settings), "local,169.254.0.0/16,gpu-box");
    }
}
