//! Lets Git inside the sandbox fetch and push with credentials that it never sees.
//!
//! `remote.sh` sends Git's traffic for any remote to the name [`NAME`], and so to this relay. After the
//! user's yes, the relay passes that traffic on, and nothing else: over HTTP with the login from the
//! user's credential helper, or through the user's `ssh`. No program out here reads the repository.

mod over_http;
mod over_ssh;

use std::{env, io, path::Path, process::Stdio, sync::Arc};

use async_trait::async_trait;
use cas_api::Error;
use cas_policy::{Effect, audit::Event, disk::resolve};
use cas_ports::{Connection, GitGrant, GitRequest, GitTransport, NetworkEvent, Route, Sink};
use cas_text::hosts::Destination;
use tokio::{process::Command, sync::oneshot};

use super::CommandEgress;

const NAME: &str = "git.cas.internal";
const PIPE_BYTES: usize = 256 << 10;

struct Relay {
    egress: CommandEgress,
    requests: Sink<NetworkEvent>,
    logins: over_http::Logins,
}

/// A fetch from one remote, or a push to it.
struct Transfer {
    url: String,
    to: Destination,
    is_push: bool,
}

struct Entrance {
    relay: Arc<Relay>,
    is_for_ssh: bool,
}

pub fn route(
    egress: &CommandEgress,
    to: &Destination,
    requests: &Sink<NetworkEvent>,
) -> Option<Arc<dyn Route>> {
    (to.host() == NAME && matches!(to.port, 22 | 80)).then(|| {
        let (egress, requests, logins) = (egress.clone(), requests.clone(), Default::default());
        let relay = Arc::new(Relay { egress, requests, logins });
        Arc::new(Entrance { relay, is_for_ssh: to.port == 22 }) as _
    })
}

#[async_trait]
impl Route for Entrance {
    async fn connect(&self) -> io::Result<Connection> {
        let ((ours, theirs), relay) = (tokio::io::duplex(PIPE_BYTES), self.relay.clone());
        let is_for_ssh = self.is_for_ssh;
        tokio::spawn(cas_ports::work::inherit(async move {
            let serving = async {
                match is_for_ssh {
                    true => drop(over_ssh::serve(&relay, ours).await),
                    false => over_http::serve(relay.clone(), ours).await,
                }
            };
            // Nothing of the relay outlives the command.
            tokio::select! {
                () = serving => {}
                () = relay.requests.closed() => {}
            }
        }));
        Ok(Box::new(theirs))
    }
}

impl Relay {
    async fn ask(&self, transfer: &Transfer, transport: GitTransport) -> Result<GitGrant, Error> {
        if transfer.is_push {
            self.egress.permissions.current()?.check(&Effect::Push(&transfer.url))?;
        }
        let (answer, answered) = oneshot::channel();
        let (url, to, is_push) = (transfer.url.clone(), transfer.to.clone(), transfer.is_push);
        let _ = self.requests.send(NetworkEvent::Git(GitRequest {
            url,
            to,
            is_push,
            transport,
            answer,
        }));
        answered.await.unwrap_or_else(|_| Err(Error::cancelled()))
    }

    fn log(&self, Transfer { url, is_push, .. }: &Transfer) -> Result<(), Error> {
        let right = &format!("git-{}:{url}", if *is_push { "push" } else { "fetch" });
        self.egress.permissions.current()?.record(Event::Use { right })
    }

    /// Prepares one of the user's programs, away from the project and from any program in it.
    fn program(&self, name: &str) -> Command {
        let is_safe = |folder: &Path| {
            let mut reals = folder.ancestors().map(resolve);
            folder.is_absolute()
                && !reals.any(|real| self.egress.writable.iter().any(|it| real.starts_with(it)))
        };
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(env::split_paths(&path).filter(|it| is_safe(it)));
        let mut command = Command::new(name);
        command
            .env("PATH", path.ok().filter(|it| !it.is_empty()).unwrap_or("/usr/bin:/bin".into()));
        command.env("GIT_TERMINAL_PROMPT", "0").env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.current_dir("/").kill_on_drop(true);
        command
    }
}
