//! Builds the `sandbox-exec` command line that confines a run on macOS.
//!
//! Of the rules for one operation, the last that matches wins. A rule that names an operation also
//! outranks one for its whole family, such as `file-write*`, in any order. So every path gets a
//! verdict for the same operations, outermost path first.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use crate::{Access, Rules, Spec};

const BASE: &str = include_str!("seatbelt/base.sbpl");
const NETWORK: &str = include_str!("seatbelt/network.sbpl");

/// Operations, and the access that they need. A hard link is a second name with rules of its own,
/// so only a writable file may get one.
const OPERATIONS: [(&str, Access); 2] = [
    ("file-read-data file-read-xattr file-clone process-exec*", Access::Read),
    ("file-write* file-link", Access::Write),
];
/// One call clones a whole folder, with no check of the hidden files in it.
const NO_FOLDER_CLONES: &str = "(deny file-clone (vnode-type DIRECTORY))\n";

/// What the Linux sandbox enforces and this one cannot.
#[cfg_attr(not(unix), allow(dead_code))]
pub const GAPS: [&str; 5] = [
    "a process that leaves its process group stays confined, but outlives the run",
    "a run can tell whether a path exists",
    "a command can read any credentials in the repository's Git configuration",
    "a run gets the whole network or none, and no loopback without it",
    "memory and processes are not limited",
];

/// A profile and its parameters. Paths are parameters, so that they cannot inject profile syntax.
#[derive(Default)]
struct Profile {
    text: String,
    paths: Vec<PathBuf>,
}

impl Profile {
    fn of(spec: &Spec) -> Self {
        let mut profile = Self { text: BASE.into(), ..Self::default() };
        if spec.network {
            profile.text += NETWORK;
        }
        for (path, access, _) in spec.rules.changes() {
            let path = profile.parameter(path);
            for (operations, needed) in OPERATIONS {
                let verdict = if access >= needed { "allow" } else { "deny" };
                profile.text += &format!("({verdict} {operations} (subpath {path}))\n");
            }
        }
        for path in immovable(&spec.rules) {
            let path = profile.parameter(path);
            profile.text +=
                &format!("(deny file-write-unlink file-write-create (literal {path}))\n");
        }
        if let Some(folder) = socket_folder(spec) {
            let sockets = format!("unix-socket (subpath {})", profile.parameter(&folder));
            profile.text += &format!("(allow network-bind network-inbound (local {sockets}))\n");
            profile.text += &format!("(allow network-outbound (remote {sockets}))\n");
        }
        profile.text += NO_FOLDER_CLONES;
        profile
    }

    /// Adds a parameter, and returns the expression for its value.
    fn parameter(&mut self, path: &Path) -> String {
        self.paths.push(path.into());
        format!("(param \"P{}\")", self.paths.len() - 1)
    }
}

/// Returns the writable paths that have a rule, or lead to one. Rules match by name, so a move would
/// take a file away from its rule, and a symlink left in its place would redirect the next run's.
fn immovable(rules: &Rules) -> BTreeSet<&Path> {
    let steps = rules.changes().flat_map(|(path, ..)| path.ancestors());
    steps.filter(|path| rules.at(path) == Access::Write).collect()
}

/// Returns the run's own temporary folder, the one place where no outside program listens.
fn socket_folder(spec: &Spec) -> Option<PathBuf> {
    let of_a_tab = || Path::new(spec.env.get("TMPDIR")?).canonicalize().ok();
    spec.rules.tmp.clone().or_else(of_a_tab).filter(|real| spec.rules.at(real) == Access::Write)
}

#[cfg_attr(not(unix), allow(dead_code))]
pub fn command(spec: &Spec) -> Vec<String> {
    let Profile { text, paths } = Profile::of(spec);
    let mut command = vec!["/usr/bin/sandbox-exec".to_owned(), "-p".to_owned(), text];
    let define = |(number, path): (usize, &PathBuf)| format!("-DP{number}={}", path.display());
    command.extend(paths.iter().enumerate().map(define));
    command.push("--".to_owned());
    command.extend(spec.command.iter().cloned());
    command
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::fs;

    use super::*;

    const TREE: [(&str, Access); 6] = [
        ("project", Access::Write),
        ("project/.git/hooks", Access::Read),
        ("project/deploy/keys/.env", Access::Hidden),
        ("project/a\") (allow default", Access::Hidden),
        ("toolchain", Access::Read),
        ("tmp", Access::Write),
    ];

    /// Returns a spec with the rules of `TREE`, and the real folder that holds the tree.
    fn fixture() -> (Spec, PathBuf, tempfile::TempDir) {
        let folder = tempfile::tempdir().unwrap();
        let (root, mut rules) = (folder.path().canonicalize().unwrap(), Rules::default());
        for (path, access) in TREE {
            fs::create_dir_all(root.join(path)).unwrap();
            rules.add(&root.join(path), access);
        }
        (Spec::new(vec!["-program".into()], root.clone(), rules), root, folder)
    }

    /// Evaluates the generated rules for one operation on a path.
    fn allows(spec: &Spec, operation: &str, path: &Path) -> bool {
        let Profile { text, paths } = Profile::of(spec);
        let verdict = |line: &str| {
            let (rule, number) = line.split_once("(param \"P")?;
            let named = &paths[number.split('"').next()?.parse::<usize>().ok()?];
            let is_named = |word: &str| match word.strip_suffix('*') {
                Some(family) => operation.starts_with(family),
                None => word == operation,
            };
            let is_match =
                path == named.as_path() || (rule.contains("(subpath") && path.starts_with(named));
            (is_match && rule.split(' ').any(is_named)).then(|| rule.starts_with("(allow"))
        };
        text.lines().rev().find_map(verdict).unwrap_or(false)
    }

    fn without_comments(spec: &Spec) -> String {
        let text = Profile::of(spec).text;
        Vec::from_iter(text.lines().filter(|line| !line.starts_with(';'))).join("\n")
    }

    #[test]
    fn each_path_gets_the_access_of_its_innermost_rule() {
        let (spec, root, _folder) = fixture();
        for (path, reads, writes) in [
            ("project/src/main.rs", true, true),
            ("project/.git/index", true, true),
            ("project/.git/hooks/pre-commit", true, false),
            ("project/deploy/keys/.env", false, false),
            ("toolchain/bin/cc", true, false),
            ("elsewhere", false, false),
        ] {
            for operation in ["file-read-data", "file-read-xattr", "file-clone", "process-exec"] {
                assert_eq!(allows(&spec, operation, &root.join(path)), reads, "{operation} {path}");
            }
            for operation in ["file-write-data", "file-write-unlink", "file-link"] {
                assert_eq!(
                    allows(&spec, operation, &root.join(path)),
                    writes,
                    "{operation} {path}"
                );
            }
        }
    }

    #[test]
    fn no_folder_on_the_way_to_a_rule_can_be_moved_or_replaced() {
        let (mut spec, root, _folder) = fixture();
        spec.rules.pin(&root.join("project/vendor/module"));
        let above = ["project/.git", "project/deploy", "project/deploy/keys", "project/vendor"];
        for path in above.into_iter().chain(["project", "project/vendor/module", "tmp"]) {
            for operation in ["file-write-unlink", "file-write-create"] {
                assert!(!allows(&spec, operation, &root.join(path)), "{operation} {path}");
                assert!(allows(&spec, operation, &root.join(path).join("new")), "in {path}");
            }
        }
        assert!(Profile::of(&spec).text.ends_with(NO_FOLDER_CLONES));
    }

    #[test]
    fn neither_a_path_nor_the_program_is_read_as_syntax() {
        let (spec, ..) = fixture();
        let command = command(&spec);
        assert!(!command[2].contains("allow default"));
        assert!(command.iter().any(|it| it.starts_with("-DP") && it.ends_with("(allow default")));
        assert_eq!(command[command.len() - 2..], ["--", "-program"]);
    }

    #[test]
    fn unix_sockets_work_only_in_the_run_s_own_temporary_folder() {
        let (mut spec, root, _folder) = fixture();
        let connects = |spec: &Spec, path: &str| allows(spec, "network-outbound", &root.join(path));
        spec.env.insert("TMPDIR".into(), root.display().to_string());
        assert!(!connects(&spec, "socket"));
        spec.env.insert("TMPDIR".into(), root.join("tmp").display().to_string());
        assert!(connects(&spec, "tmp/socket"));
        spec.env.insert("TMPDIR".into(), root.join("project").display().to_string());
        (spec.rules.tmp, spec.network) = (Some(root.join("tmp")), true);
        assert!(connects(&spec, "tmp/socket") && !connects(&spec, "project/socket"));
    }

    #[test]
    fn addresses_names_and_certificate_checks_need_the_network() {
        let (mut spec, ..) = fixture();
        for network in [false, true] {
            spec.network = network;
            let text = without_comments(&spec);
            for part in ["(remote ip)", "(local ip)", "mDNSResponder", "trustd", "routetable"] {
                assert_eq!(text.contains(part), network, "{part}");
            }
            assert_eq!(text.matches('(').count(), text.matches(')').count());
        }
    }

    #[test]
    fn no_run_reaches_a_service_that_would_act_for_it_or_sees_other_processes() {
        let (mut spec, ..) = fixture();
        spec.network = true;
        let text = without_comments(&spec);
        let services = ["SecurityServer", "securityd", "pasteboard", "launchservices", "lsd."];
        let operations = ["appleevent", "lsopen", "job-creation", "user-preference-write"];
        let broad = ["name-prefix \"com.", "(allow sysctl-read)", "procargs", "kern.proc.all"];
        for part in services.into_iter().chain(operations).chain(broad) {
            assert!(!text.contains(part), "{part}");
        }
        assert!(text.starts_with("(version 1)\n(deny default)"));
        assert!(text.contains("(deny process-info* "));
    }
}
