//! How a command that has no network of its own reaches the hosts that the user allows.
//!
//! The sandbox pauses each connection that would leave it, and reports a [`ConnectRequest`]. The engine
//! decides, and answers with a [`Route`] through which the sandbox then relays the bytes.

use std::{io, net::IpAddr, sync::Arc};

use async_trait::async_trait;
use cas_api::Error;
use cas_text::hosts::Destination;
use tokio::{
    io::{AsyncRead, AsyncWrite, copy_bidirectional_with_sizes},
    net::{TcpListener, TcpStream},
    sync::{Semaphore, oneshot},
    task::JoinSet,
};

use crate::{Answer, Sink};

const BUFFER_BYTES: usize = 64 << 10;

pub trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for T {}

pub type Connection = Box<dyn ByteStream>;

/// Makes a TCP stream pass each write on at once, since the program behind it decides when to write.
pub fn tcp_connection(stream: TcpStream) -> io::Result<Connection> {
    stream.set_nodelay(true).map(|()| Box::new(stream) as _)
}

/// Opens connections to one destination.
#[async_trait]
pub trait Route: Send + Sync {
    async fn connect(&self) -> io::Result<Connection>;
}

/// Relays each connection to `listener` through `route`, until this is dropped. `first` is a connection
/// that the route has already made, and each open one takes a permit from `limit`.
pub async fn relay(
    listener: TcpListener,
    route: Arc<dyn Route>,
    mut first: Option<Connection>,
    limit: Arc<Semaphore>,
) -> io::Result<()> {
    let mut open = JoinSet::new();
    loop {
        let (mut client, _) = listener.accept().await?;
        let permit = limit.clone().acquire_owned().await;
        while open.try_join_next().is_some() {}
        let (route, ready) = (route.clone(), first.take());
        open.spawn(crate::work::inherit(async move {
            let _permit = permit;
            let mut server = if let Some(ready) = ready { ready } else { route.connect().await? };
            client.set_nodelay(true)?;
            copy_bidirectional_with_sizes(&mut client, &mut server, BUFFER_BYTES, BUFFER_BYTES)
                .await
        }));
    }
}

/// What the sandbox reports about a run's network.
pub enum NetworkEvent {
    /// The run's connections are relayed. This comes first, and never on a system that cannot do it.
    Started(Arc<dyn RunPorts>),
    Connect(ConnectRequest),
    /// This one comes from [`Egress::git_relay`].
    Git(GitRequest),
}

/// Git's wish to fetch from a remote or to push to it. It waits for a decision.
pub struct GitRequest {
    pub url: String,
    pub to: Destination,
    pub is_push: bool,
    pub transport: GitTransport,
    pub answer: Answer<GitGrant>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum GitTransport {
    /// The user's `ssh` connects. Its configuration may give the host's name another meaning.
    Ssh,
    /// HTTP, to a server that may do without credentials.
    Http,
    HttpWithLogin,
}

#[derive(Clone, Copy)]
pub struct GitGrant {
    pub may_log_in: bool,
    pub may_be_private: bool,
}

/// A connection that waits for a decision. Dropping the request refuses it.
pub struct ConnectRequest {
    pub to: Destination,
    /// Whether a program on the user's machine listens there, if it is a loopback address.
    pub is_served_locally: bool,
    pub answer: oneshot::Sender<Arc<dyn Route>>,
}

/// The TCP ports on a run's own loopback interface, and its clock.
#[async_trait]
pub trait RunPorts: Send + Sync {
    /// Returns the ports on which the run's programs listen now, in order.
    fn listening(&self) -> Vec<u16>;

    async fn connect(&self, port: u16) -> io::Result<Connection>;

    /// Stops the run's time limit while the user is asked, or lets it go on. Calls come in pairs.
    fn hold_time_limit(&self, is_held: bool);
}

/// A destination whose addresses have been looked up. Its route uses those, and does no other lookup.
pub struct Resolved {
    pub route: Arc<dyn Route>,
    /// The destination's address, if it has only private ones.
    pub private: Option<IpAddr>,
}

/// The permission check and the log for one command's connections.
#[async_trait]
pub trait Egress: Send + Sync {
    /// Fails, and logs the denial, if the policy forbids the destination.
    fn check(&self, to: &Destination) -> Result<(), Error>;

    /// Logs that the connection was refused for want of an approval.
    fn log_refusal(&self, to: &Destination);

    /// Looks the destination up. A lookup can carry data out, so call it only after an approval.
    async fn resolve(&self, to: &Destination) -> Result<Resolved, Error>;

    /// If Git's wrapper means `to` for the relay that adds the user's credentials, returns the route to it.
    fn git_relay(&self, to: &Destination, requests: &Sink<NetworkEvent>) -> Option<Arc<dyn Route>>;

    /// Checks and logs that the user's machine gets a listener at `address` for the command.
    fn admit_listener(&self, address: &str) -> Result<(), Error>;
}
