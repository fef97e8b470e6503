//! The proxy outside the sandbox. It accepts a run's connections on listeners that the helper has made
//! inside, and relays each through the route that the engine has given for it.

use std::{
    collections::HashMap,
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use cas_ports::{
    ConnectRequest, Connection, NetworkEvent, Route, RunPorts, Sink, relay, tcp_connection,
};
use cas_text::hosts::Destination;
use parking_lot::Mutex;
use rustix::net::{AddressFamily, SocketFlags, SocketType, socketpair};
use tokio::{
    io::Interest,
    net::{TcpListener, TcpSocket, UnixDatagram},
    sync::{Semaphore, mpsc, oneshot, watch},
    task::JoinSet,
};

use crate::link::{self, FromHelper, FromHost, listeners};

/// With these limits a run cannot use up the descriptors of cas. Further connections wait.
const MOST_CONNECTIONS: usize = 200;
const MOST_DESTINATIONS: usize = 100;

pub struct Proxy {
    link: UnixDatagram,
    /// The helper's folder in `/proc`.
    helper: PathBuf,
    /// The addresses at which the proxy listens inside, or is about to.
    forwards: Mutex<HashMap<SocketAddr, Option<oneshot::Sender<OwnedFd>>>>,
    /// The sockets that the helper has made. Whoever asks for one holds the lock until it is there.
    sockets: tokio::sync::Mutex<mpsc::UnboundedReceiver<Option<OwnedFd>>>,
    connections: Arc<Semaphore>,
    undecided: watch::Sender<usize>,
}

/// Returns the host's and the helper's end of a new link.
pub fn new_link() -> io::Result<(OwnedFd, OwnedFd)> {
    let ends = socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
    rustix::io::ioctl_fionbio(&ends.0, true)?;
    Ok(ends)
}

/// Serves a run until its helper hangs up. `undecided` counts the connections that wait for the engine.
pub async fn serve(
    link: OwnedFd,
    helper: u32,
    events: Sink<NetworkEvent>,
    undecided: watch::Sender<usize>,
) -> io::Result<()> {
    let (made, sockets) = mpsc::unbounded_channel();
    let proxy = Arc::new(Proxy {
        link: UnixDatagram::from_std(link.into())?,
        helper: format!("/proc/{helper}").into(),
        forwards: Mutex::default(),
        sockets: sockets.into(),
        connections: Semaphore::new(MOST_CONNECTIONS).into(),
        undecided,
    });
    let mut tasks = JoinSet::new();
    loop {
        let (message, fd) =
            proxy.link.async_io(Interest::READABLE, || link::receive(&proxy.link)).await?;
        while tasks.try_join_next().is_some() {}
        match message {
            FromHelper::Ready => drop(events.send(NetworkEvent::Started(proxy.clone()))),
            FromHelper::Socket => drop(made.send(fd)),
            FromHelper::Opened(address) => {
                let waiting = proxy.forwards.lock().get_mut(&address).and_then(Option::take);
                drop(waiting.zip(fd).map(|(waiting, listener)| waiting.send(listener)));
            }
            FromHelper::Wants { address, host } => {
                let (proxy, events) = (proxy.clone(), events.clone());
                tasks.spawn(async move {
                    proxy.hold_time_limit(true);
                    let route = proxy.decide(&host, address, &events).await;
                    proxy.hold_time_limit(false);
                    proxy.forward(address, route).await
                });
            }
        }
    }
}

impl Proxy {
    async fn send(&self, message: FromHost) -> io::Result<()> {
        self.link.async_io(Interest::WRITABLE, || link::send(&self.link, &message, None)).await
    }

    async fn decide(
        &self,
        host: &str,
        address: SocketAddr,
        events: &Sink<NetworkEvent>,
    ) -> Option<Arc<dyn Route>> {
        let has_room = self.forwards.lock().len() < MOST_DESTINATIONS;
        let to = Destination::new(host, address.port()).filter(|_| has_room)?;
        let serves = |it: &SocketAddr| {
            it.port() == to.port
                && (it.ip().is_unspecified() || it.ip().to_canonical().is_loopback())
        };
        let is_served_locally =
            to.is_loopback() && listeners(Path::new("/proc/self")).iter().any(serves);
        let (answer, answered) = oneshot::channel();
        events
            .send(NetworkEvent::Connect(ConnectRequest { to, is_served_locally, answer }))
            .ok()?;
        answered.await.ok()
    }

    /// Relays every connection to `address`. The first one fails as it would outside if the server is down.
    async fn forward(&self, address: SocketAddr, route: Option<Arc<dyn Route>>) -> io::Result<()> {
        let Some(route) = route else { return self.send(FromHost::Refuse(address)).await };
        let Ok(first) = route.connect().await else {
            return self.send(FromHost::Refuse(address)).await;
        };
        let (opened, listener) = oneshot::channel();
        self.forwards.lock().insert(address, Some(opened));
        self.send(FromHost::Open(address)).await?;
        let Ok(listener) = listener.await.map(std::net::TcpListener::from) else {
            self.forwards.lock().remove(&address);
            return Ok(());
        };
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;
        relay(listener, route, Some(first), self.connections.clone()).await
    }

    fn own_listeners(&self) -> Vec<SocketAddr> {
        let mut all = listeners(&self.helper);
        all.retain(|address| !self.forwards.lock().contains_key(address));
        all
    }
}

#[async_trait]
impl RunPorts for Proxy {
    fn hold_time_limit(&self, is_held: bool) {
        self.undecided.send_modify(|count| *count = if is_held { *count + 1 } else { *count - 1 });
    }

    fn listening(&self) -> Vec<u16> {
        let ports = self.own_listeners().into_iter().map(|it| it.port());
        std::collections::BTreeSet::from_iter(ports).into_iter().collect()
    }

    async fn connect(&self, port: u16) -> io::Result<Connection> {
        let found = self.own_listeners().into_iter().find(|it| it.port() == port);
        let mut address = found.ok_or(io::ErrorKind::ConnectionRefused)?;
        match address {
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        }
        let socket = {
            let mut sockets = self.sockets.lock().await;
            // A caller that has given up may have left its socket behind.
            while sockets.try_recv().is_ok() {}
            self.send(FromHost::Socket(address)).await?;
            sockets.recv().await.flatten().ok_or(io::ErrorKind::ConnectionRefused)?
        };
        tcp_connection(TcpSocket::from_std_stream(socket.into()).connect(address).await?)
    }
}
