//! `cas serve` and its clients: the real binary, real sockets, `grpcurl`, Chromium and Firefox.

mod browser;
mod browser_devices;
mod browser_faults;
mod browser_plugins;
mod browser_trust;
mod clients;
mod doors;
mod events;
mod nothing_lost;
mod share;

use crate::harness::{Cas, Ran, Reply, Server, has, server::Gate, wire};

/// A model that says `first`, and `rest` once the gate is open.
fn held(first: &str, rest: &str) -> (Server, Gate) {
    let gate = Gate::default();
    (
        Server::replying([Reply::body(wire::text(first)).hold(&gate).then(wire::completion(rest))]),
        gate,
    )
}

/// The status line, the headers and the body.
fn curl(cas: &Cas, args: &[&str]) -> String {
    let output = cas.command("curl").args(["--silent", "--include"]).args(args).output().unwrap();
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn grpcurl(cas: &Cas, args: &[&str]) -> Ran {
    Ran::from(cas.command("grpcurl").args(args).spawn().unwrap())
}
