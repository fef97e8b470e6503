//! Starts `servers.py`, which has package registries, a Git server and a proxy.

use std::{
    io::{BufRead, BufReader},
    path::PathBuf,
    process::Child,
};

use crate::harness::Cas;

pub const GREETING: &str = "hello from the registry";
pub const PASSWORD: &str = "Zq7-git-password-4410";

pub struct Servers {
    process: Child,
    log: PathBuf,
    pub port: u16,
    pub url: String,
}

impl Servers {
    /// Its Git repositories are those in `served/`.
    pub fn start(cas: &Cas) -> Self {
        let log = cas.write("served/requests.log", "");
        let mut python = cas.command("python3");
        python.args(["-c", include_str!("servers.py")]).arg(cas.path("served")).arg(PASSWORD);
        let mut process = python.spawn().unwrap();
        let first = BufReader::new(process.stdout.take().unwrap()).lines().next();
        let port = first.unwrap().unwrap().parse().unwrap();
        Self { process, log, port, url: format!("http://127.0.0.1:{port}") }
    }

    pub fn requests(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
