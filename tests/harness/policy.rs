//! Policies and the audit log. A system file is tried where it belongs, in an `/etc` that only the
//! test's own cas sees.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use serde_json::Value;

use super::{BINARY, Cas};

pub fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

impl Cas {
    pub fn binary(&self) -> Command {
        if let Some(holder) = self.env.get(super::disk::HOLDER) {
            let mut command = self.command("nsenter");
            command.args(["--target", holder, "--user", "--mount", "--preserve-credentials"]);
            command.args(["env", "-C"]).arg(self.path("project")).arg(BINARY);
            return command;
        }
        if !self.path("etc").exists() {
            return self.command(BINARY);
        }
        // The test's files belong to whichever user it appears as.
        let user = self.env.get("TEST_UID").map_or("0", |uid| uid);
        let mut command = self.command("unshare");
        command.args(["--mount", "--keep-caps", "--map-user", user, "--map-group", user]);
        let script = "mount --no-mtab --bind \"$0\" /etc && exec \"$@\"";
        command.args(["sh", "-c", script]).arg(self.path("etc")).arg(BINARY);
        command
    }

    /// A file under `/etc`, as root would leave it.
    pub fn etc(&self, file: &str, text: impl AsRef<[u8]>) {
        let path = self.write(&format!("etc/{file}"), text);
        chmod(&path, 0o644);
        let folders = path.ancestors().skip(1).take_while(|it| it.starts_with(self.path("etc")));
        folders.for_each(|folder| chmod(folder, 0o755));
    }

    pub fn system_policy(&self, rest: &str) {
        self.etc("cas/policy.toml", format!("schema = 1\n{rest}"));
    }

    /// With `CAS_POLICY`.
    pub fn under(self, rest: &str) -> Self {
        let path = self.own_policy(rest);
        self.set("CAS_POLICY", &path)
    }

    /// Replaces that file in one step, and returns its path.
    pub fn own_policy(&self, rest: &str) -> String {
        let path = self.path("policy.toml");
        fs::rename(self.write("policy.new", format!("schema = 1\n{rest}")), &path).unwrap();
        path.display().to_string()
    }

    /// The text of `NAME.key.pub`, as a TOML string.
    pub fn public_key(&self, name: &str) -> String {
        format!("'''{}'''", self.key(name).read(&format!("project/{name}.key.pub")))
    }

    /// `cas audit`, with arguments that are separated by spaces.
    pub fn audit(&self, args: &str) -> Vec<Value> {
        let args: Vec<_> = ["audit", "--json"].into_iter().chain(args.split_whitespace()).collect();
        self.run(&args).ok().json().as_array().unwrap().clone()
    }
}
