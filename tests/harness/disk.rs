//! A small disk, from which nothing can be run, for the user's home, in a mount namespace that only the test's own cas sees.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader},
    path::PathBuf,
    process::{Child, Stdio},
};

use super::{Cas, Ran, compiled_cache};

/// The variable with the id of the process that keeps the namespace.
pub const HOLDER: &str = "TEST_DISK";

pub struct Disk {
    holder: Child,
    place: PathBuf,
}

impl Cas {
    pub fn on_small_disk(self) -> (Self, Disk) {
        let script =
            "mount --no-mtab -t tmpfs -o size=8m,noexec disk \"$0\" && echo mounted && exec cat";
        let (place, mut command) = (self.path("home"), self.command("unshare"));
        command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(&place);
        let (mut holder, mut line) =
            (command.stdin(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(holder.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "mounted\n");
        let disk = Disk { holder, place };
        fs::create_dir_all(disk.path(".cas/cache/compiled")).unwrap();
        let bundled = disk.path(".cas/cache/compiled/cas");
        std::os::unix::fs::symlink(compiled_cache().join("cas"), bundled).unwrap();
        (self.set(HOLDER, &disk.holder.id().to_string()), disk)
    }

    /// The line for a shell that starts cas as [`binary`](Self::binary) does.
    pub fn line(&self) -> String {
        let command = self.binary();
        let words = [command.get_program()].into_iter().chain(command.get_args());
        words.map(|word| format!("'{}' ", word.display())).collect()
    }
}

impl Disk {
    /// By which the test reaches a file on it.
    pub fn path(&self, relative: &str) -> PathBuf {
        format!("/proc/{}/root{}/{relative}", self.holder.id(), self.place.display()).into()
    }

    pub fn fill(&self) {
        let mut filler = File::create(self.path("filler")).unwrap();
        let full = io::copy(&mut io::repeat(1), &mut filler).unwrap_err();
        assert_eq!(full.kind(), io::ErrorKind::StorageFull);
    }

    pub fn make_room(&self) {
        fs::remove_file(self.path("filler")).unwrap();
    }

    pub fn make_read_only(&self, cas: &Cas) {
        let mut command = cas.command("nsenter");
        command.args(["--target", &self.holder.id().to_string(), "--user", "--mount"]);
        command.args(["--preserve-credentials", "mount", "--no-mtab", "-o", "remount,bind,ro"]);
        Ran::from(command.arg(&self.place).spawn().unwrap()).ok();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = (self.holder.kill(), self.holder.wait());
    }
}
