//! Builds the `sandbox-exec` command line that confines a run on macOS.

use std::fmt::Write;

use crate::{Access, Spec};

const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow file-read* (literal "/"))
(allow file-read* file-write-data (subpath "/dev/fd"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
; Terminals of its own. The extension keeps it from the user's.
(allow pseudo-tty)
(allow file-read* file-write* file-ioctl (literal "/dev/ptmx"))
(allow file-read* file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
; git and cc are shims that ask Xcode where the real ones are.
(allow user-preference-read (preference-domain "com.apple.dt.Xcode"))
(allow mach-lookup (global-name "com.apple.bsd.dirhelper"))
"#;
const NETWORK: &str = r#"(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-inbound network-bind (local ip))
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.SystemConfiguration.configd"))
"#;

/// Paths are passed as parameters, so that they cannot inject profile syntax. The last matching
/// rule in a profile wins, so the rules are written outermost first.
#[cfg_attr(not(unix), allow(dead_code))]
pub fn command(spec: &Spec) -> Vec<String> {
    let mut profile = format!("{BASE}{}", if spec.network { NETWORK } else { "" });
    let mut command = vec!["/usr/bin/sandbox-exec".to_owned()];
    for (number, (path, access, _)) in spec.rules.changes().enumerate() {
        command.extend(["-D".into(), format!("P{number}={}", path.display())]);
        let filter = format!("(subpath (param \"P{number}\"))");
        let verdict = |needed| if access >= needed { "allow" } else { "deny" };
        for (operations, needed) in
            [("file-read-data file-read-xattr", Access::Read), ("file-write*", Access::Write)]
        {
            let _ = writeln!(profile, "({} {operations} {filter})", verdict(needed));
        }
        // Allow Unix sockets in the run's own `/tmp`. Loopback is shared with the whole machine.
        if spec.rules.tmp.as_deref() == Some(path) {
            profile += "(allow system-socket (socket-domain AF_UNIX))\n";
            profile += &format!("(allow network-bind network-inbound network-outbound {filter})\n");
        }
    }
    command.extend(["-p".into(), profile]);
    command.extend(spec.command.iter().cloned());
    command
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rules;

    #[test]
    fn an_inner_rule_comes_later_and_paths_stay_out_of_the_profile() {
        let folder = tempfile::tempdir().unwrap();
        let inner = folder.path().join("a\") (allow default");
        std::fs::create_dir(&inner).unwrap();
        let mut rules = Rules::default();
        rules.add(&inner, Access::Hidden);
        rules.add(folder.path(), Access::Write);
        let directory = Default::default();
        let command = command(&Spec::new(vec![], directory, rules));

        assert!(command[4].starts_with("P1=") && command[4].ends_with("(allow default"));
        let profile = &command[6];
        let allowed = profile.find("(allow file-write* (subpath (param \"P0\")))").unwrap();
        assert!(allowed < profile.find("(deny file-write* (subpath (param \"P1\")))").unwrap());
        assert!(!profile.contains("allow default") && !profile.contains("network"));
    }
}
