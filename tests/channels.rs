//! The bundled channels in a real backend, against the project's mock of each service.

mod admission;
mod delivery;
mod work;

use crate::harness::{Cas, Reply, Server, wire};

/// Its model repeats the last message.
fn echoing() -> (Server, Cas) {
    let server = Server::new(|request| {
        let last =
            request.body["messages"].as_array().and_then(|all| all.last()?["content"].as_str());
        Reply::body(wire::completion(&format!("echo: {}", last.unwrap_or_default())))
    });
    let cas = Cas::with(&server);
    (server, cas)
}
