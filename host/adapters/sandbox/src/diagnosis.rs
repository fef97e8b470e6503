//! Finds out why Linux refuses the sandbox its namespaces, and which command changes that.

use std::{fs, path::Path};

const PROFILE: &str = include_str!("../../../../packaging/apparmor/cas");
/// The program that the shipped profile is for.
const PACKAGED: &str = "/usr/bin/cas";
/// Where a program goes if AppArmor cannot name the place where it is.
const PLAIN_PLACE: &str = "/usr/local/bin/cas";
/// The characters that AppArmor reads as a pattern, a variable or the end of a quoted path.
const SPECIAL: &str = "\"\\*?[]{}^";
/// A profile that attaches to no program, for a container to be started under.
const CONTAINER_PROFILE: &str =
    "abi <abi/4.0>, profile cas-container flags=(unconfined) { userns, }";
/// The kernel settings that turn user namespaces off when they are 0, and a value that does not.
const SWITCHES: [(&str, u32); 2] =
    [("kernel.unprivileged_userns_clone", 1), ("user.max_user_namespaces", 15000)];

/// Why the sandbox has no namespaces, and how to give it them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remedy {
    pub cause: String,
    /// One line for a POSIX shell. For a container, `IMAGE` stands for the image and its options.
    pub fix: String,
}

/// Returns the first known obstacle to the namespaces of `program`, which is this executable.
///
/// It only reads settings, so call it once the namespaces have been refused.
pub fn remedy(program: &Path) -> Option<Remedy> {
    System(Path::new("/")).remedy(&program.canonicalize().unwrap_or_else(|_| program.into()))
}

/// Returns the AppArmor profile that lets `program` create user namespaces.
pub fn apparmor_profile(program: &Path) -> Result<String, String> {
    // AppArmor attaches a profile by the real path.
    let real = program.canonicalize();
    profile_for(&real.map_err(|cause| format!("cannot find {}: {cause}", program.display()))?)
}

fn profile_for(real: &Path) -> Result<String, String> {
    let is_plain = |path: &&str| {
        path.starts_with('/') && !path.contains(|c: char| c.is_control() || SPECIAL.contains(c))
    };
    let Some(path) = real.to_str().filter(is_plain) else {
        return Err(format!(
            "an AppArmor profile cannot name {real:?}. Move cas to a path such as {PLAIN_PLACE}, \
             with none of {SPECIAL} in it"
        ));
    };
    let own = format!("profile {} \"{path}\"", profile_name(real));
    Ok(PROFILE.replace(&format!("profile cas \"{PACKAGED}\""), &own))
}

/// Gives each path its own name, since a profile replaces any other of the same name.
fn profile_name(real: &Path) -> String {
    if real == Path::new(PACKAGED) {
        return "cas".into();
    }
    // FNV-1a, because the name must stay the same from one release to the next.
    let mix = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
    format!("cas-{:08x}", real.as_os_str().as_encoded_bytes().iter().fold(0x811c_9dc5, mix))
}

/// Quotes a path as one word for a shell.
fn quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    match path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)) {
        true => path.into_owned(),
        false => format!("'{}'", path.replace('\'', "'\\''")),
    }
}

/// Returns a command that saves and loads the profile `name`, which the command `print` prints.
fn install_profile(print: &str, name: &str) -> String {
    let file = format!("/etc/apparmor.d/{name}");
    format!("{print} | sudo tee {file} >/dev/null && sudo apparmor_parser -r {file}")
}

#[derive(Clone, Copy, PartialEq)]
enum Container {
    Docker,
    Podman,
}

/// The root of a file system, which in tests is a folder.
struct System<'r>(&'r Path);

impl System<'_> {
    fn remedy(&self, program: &Path) -> Option<Remedy> {
        let container = self.container();
        self.switched_off(container.is_some()).or_else(|| match container {
            Some(container) => self.in_container(container),
            None => self.restricted(program),
        })
    }

    fn read(&self, path: &str) -> String {
        let bytes = fs::read(self.0.join(path)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).trim().to_owned()
    }

    fn setting(&self, name: &str) -> String {
        self.read(&format!("proc/sys/{}", name.replace('.', "/")))
    }

    fn container(&self) -> Option<Container> {
        let signs = [("run/.containerenv", Container::Podman), (".dockerenv", Container::Docker)];
        signs.into_iter().find(|(path, _)| self.0.join(path).exists()).map(|(_, kind)| kind)
    }

    /// Returns this process's AppArmor profile as `NAME (MODE)`, if it has one.
    fn profile(&self) -> Option<String> {
        // The second file is that of older kernels, and belongs to SELinux where that is in use.
        let files = ["proc/self/attr/apparmor/current", "proc/self/attr/current"];
        files.into_iter().map(|file| self.read(file)).find(|label| label.contains(" ("))
    }

    /// Returns whether AppArmor withholds user namespaces from programs that have no profile.
    fn needs_profile(&self) -> bool {
        self.setting("kernel.apparmor_restrict_unprivileged_userns") == "1"
            && self.read("sys/module/apparmor/parameters/enabled") != "N"
    }

    fn switched_off(&self, is_in_container: bool) -> Option<Remedy> {
        let (name, value) = SWITCHES.into_iter().find(|(name, _)| self.setting(name) == "0")?;
        let place = if is_in_container { " on this container's host" } else { "" };
        let file = format!("/etc/sysctl.d/99-cas-{}.conf", name.replace(['.', '_'], "-"));
        Some(Remedy {
            cause: format!("user namespaces are turned off{place}: {name} is 0"),
            fix: format!("echo {name}={value} | sudo tee {file} && sudo sysctl -p {file}"),
        })
    }

    fn restricted(&self, program: &Path) -> Option<Remedy> {
        if !self.needs_profile() || self.profile().is_some() {
            return None;
        }
        let install = |program: &Path| {
            let print = format!("{} doctor --apparmor-profile", quoted(program));
            install_profile(&print, &profile_name(program))
        };
        let cause = "AppArmor gives user namespaces only to programs that have a profile";
        Some(match profile_for(program) {
            Ok(_) => Remedy { cause: format!("{cause}, and cas has none"), fix: install(program) },
            Err(_) => Remedy {
                cause: format!("{cause}, and none can name this path. Use a copy in {PLAIN_PLACE}"),
                fix: format!(
                    "sudo install {} {PLAIN_PLACE} && {}",
                    quoted(program),
                    install(Path::new(PLAIN_PLACE))
                ),
            },
        })
    }

    fn in_container(&self, container: Container) -> Option<Remedy> {
        let (status, mounts) = (self.read("proc/self/status"), self.read("proc/self/mountinfo"));
        // Podman's default filter allows the calls that the sandbox makes.
        let is_filtered = container == Container::Docker
            && status.lines().any(|line| line.split_whitespace().eq(["Seccomp:", "2"]));
        // The kernel refuses a new /proc while a part of the old one is covered.
        let mut places = mounts.lines().filter_map(|line| line.split(' ').nth(4));
        let is_masked = places.any(|it| it.starts_with("/proc/") && !it.contains("binfmt_misc"));
        let is_confined = self.profile().is_some_and(|it| it.ends_with("(enforce)"));
        let obstacles = [
            (is_filtered, "a seccomp filter"),
            (is_confined, "an AppArmor profile"),
            (is_masked, "masked paths in /proc"),
            (self.needs_profile() && self.profile().is_none(), "the host's AppArmor restriction"),
        ];
        let found = Vec::from_iter(obstacles.into_iter().filter(|it| it.0).map(|it| it.1));
        if found.is_empty() {
            return None;
        }

        let (engine, options) = match container {
            Container::Docker => ("docker", ["seccomp=unconfined", "systempaths=unconfined"]),
            Container::Podman => ("podman", ["unmask=ALL", "label=disable"]),
        };
        let run = |profile: &str| {
            let options = options.join(" --security-opt ");
            format!("{engine} run --security-opt {options} --security-opt apparmor={profile} IMAGE")
        };
        // On such a host, a container with no profile is restricted like any other program.
        // Rootless Podman cannot choose a profile, and its containers inherit its own.
        let fix = if self.needs_profile() && (container == Container::Docker || is_confined) {
            let print = format!("echo '{CONTAINER_PROFILE}'");
            format!("{} && {}", install_profile(&print, "cas-container"), run("cas-container"))
        } else {
            run("unconfined")
        };
        let cause = format!(
            "this container keeps cas from using namespaces, with {}. Start it again from the host",
            found.join(" and ")
        );
        Some(Remedy { cause, fix })
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    type File = (&'static str, &'static str);

    const UBUNTU: File = ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n");
    const DOCKER: File = (".dockerenv", "");
    const FILTERED: File = ("proc/self/status", "Name:\tcas\nSeccomp:\t2\nSeccomp_filters:\t1\n");
    const MASKED: File = ("proc/self/mountinfo", "7 6 0:5 /null /proc/kcore rw - tmpfs tmpfs rw\n");
    const LABEL: &str = "proc/self/attr/apparmor/current";

    fn diagnose(program: &str, files: &[File]) -> Option<Remedy> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        System(root.path()).remedy(Path::new(program))
    }

    #[test]
    fn a_system_with_no_known_obstacle_gets_no_remedy() {
        let cases: [&[File]; 6] = [
            &[],
            &[DOCKER],
            &[FILTERED, (UBUNTU.0, "0\n"), ("proc/sys/user/max_user_namespaces", "100\n")],
            &[UBUNTU, (LABEL, "cas (unconfined)\n")],
            &[UBUNTU, DOCKER, (LABEL, "cas-container (unconfined)\n")],
            &[UBUNTU, ("sys/module/apparmor/parameters/enabled", "N\n")],
        ];
        for files in cases {
            assert_eq!(diagnose(PACKAGED, files), None, "{files:?}");
        }
    }

    #[test]
    fn ubuntu_s_restriction_is_fixed_by_a_profile_for_this_program() {
        let fix = |program| diagnose(program, &[UBUNTU, (LABEL, "unconfined\n")]).unwrap().fix;
        assert_eq!(
            fix(PACKAGED),
            "/usr/bin/cas doctor --apparmor-profile | sudo tee /etc/apparmor.d/cas >/dev/null \
             && sudo apparmor_parser -r /etc/apparmor.d/cas"
        );
        let elsewhere = fix("/home/it's $me/cas");
        assert!(elsewhere.starts_with(r"'/home/it'\''s $me/cas' doctor "), "{elsewhere}");
        assert!(elsewhere.contains("tee /etc/apparmor.d/cas-"), "{elsewhere}");
        let copied = "sudo install '/opt/[x]/cas' /usr/local/bin/cas && /usr/local/bin/cas doctor ";
        assert!(fix("/opt/[x]/cas").starts_with(copied));
    }

    #[test]
    fn a_profile_names_exactly_one_path() {
        assert_eq!(profile_for(Path::new(PACKAGED)).unwrap(), PROFILE);
        let own = profile_for(Path::new("/home/a b@corp/cas")).unwrap();
        assert!(own.contains("profile cas-11d88e1f \"/home/a b@corp/cas\" flags="), "{own}");
        assert!(!own.contains(PACKAGED));
        for path in ["cas", "/a/*", "/a/c?s", "/@{HOME}/cas", "/a\" {}", "/a\\b", "/a\nb", "/[a]"] {
            assert!(profile_for(Path::new(path)).is_err(), "{path}");
        }
    }

    #[test]
    fn a_default_docker_container_needs_three_options() {
        let files = [DOCKER, FILTERED, MASKED, (LABEL, "docker-default (enforce)\n")];
        let Remedy { cause, fix } = diagnose(PACKAGED, &files).unwrap();
        assert!(["seccomp", "AppArmor", "/proc"].into_iter().all(|it| cause.contains(it)));
        assert_eq!(
            fix,
            "docker run --security-opt seccomp=unconfined --security-opt systempaths=unconfined \
             --security-opt apparmor=unconfined IMAGE"
        );
        assert_eq!(diagnose(PACKAGED, &[DOCKER, MASKED]).unwrap().fix, fix);
    }

    #[test]
    fn a_container_on_ubuntu_needs_a_profile_on_the_host() {
        let fix = diagnose(PACKAGED, &[DOCKER, UBUNTU]).unwrap().fix;
        assert!(fix.starts_with("echo 'abi ") && fix.ends_with("apparmor=cas-container IMAGE"));
    }

    #[test]
    fn podman_gets_its_own_options_and_keeps_its_filter() {
        let files = [("run/.containerenv", ""), FILTERED, MASKED];
        let Remedy { cause, fix } = diagnose(PACKAGED, &files).unwrap();
        assert!(fix.starts_with("podman run --security-opt unmask=ALL "), "{fix}");
        assert!(!cause.contains("seccomp") && !fix.contains("seccomp"));
    }

    #[test]
    fn a_kernel_setting_that_turns_namespaces_off_comes_first() {
        for (file, setting) in [
            ("proc/sys/kernel/unprivileged_userns_clone", "kernel.unprivileged_userns_clone=1"),
            ("proc/sys/user/max_user_namespaces", "user.max_user_namespaces=15000"),
        ] {
            let Remedy { cause, fix } = diagnose(PACKAGED, &[UBUNTU, (file, "0\n")]).unwrap();
            assert!(fix.starts_with(&format!("echo {setting} | sudo tee /etc/sysctl.d/")), "{fix}");
            assert!(!cause.contains("host"));
            assert!(diagnose(PACKAGED, &[DOCKER, (file, "0\n")]).unwrap().cause.contains("host"));
        }
    }
}
