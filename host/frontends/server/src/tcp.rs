//! The TCP listener: validates its settings and limits its connections.

mod credentials;

use std::{
    collections::HashMap,
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use cas_api::{Code, Error};
use cas_grpc::pb::ListenRequest;
use cas_policy::{Effect, Exposure, audit::Event};
use credentials::{acceptor, token};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use url::Url;

use crate::{
    Backend,
    connection::{self, Peer},
    tcp_access::{self, TcpAccess},
};

const USUAL_PORT: u32 = 7447;
const MOST_CONNECTIONS: usize = 512;
const MOST_FROM_ELSEWHERE: usize = 64;
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

fn bad(why: impl std::fmt::Display) -> Error {
    Error::usage(Code::Listen, why)
}

pub fn listen(backend: &Arc<Backend>, request: &ListenRequest) -> Result<Arc<TcpAccess>, Error> {
    let (address, url) = (address(request)?, request.url.as_deref().map(site).transpose()?);
    let is_near = address.ip().is_loopback() && url.as_ref().is_none_or(cas_policy::is_loopback);
    let exposure = if is_near { Exposure::Loopback } else { Exposure::Network };
    backend.admit(Effect::Listen(exposure))?;
    let tls = match (&request.certificate, &request.key) {
        (Some(certificate), Some(key)) => Some(acceptor(certificate.as_ref(), key.as_ref())?),
        (None, None) if address.ip().is_loopback() => None,
        _ => {
            let error = bad(format!("listening on {} needs TLS", address.ip()));
            let hint = "Give --tls-cert and --tls-key, or stay on loopback and use an SSH tunnel.";
            return Err(error.hint(hint));
        }
    };
    if url.is_none() && address.ip().is_unspecified() {
        let error = bad(format!("clients cannot connect to the address {}", address.ip()));
        return Err(error.hint("Give their URL with --url, such as https://desk.example:7447."));
    }
    let token = token(request.token.as_deref(), &backend.folder.token_file(), exposure)?;

    let bind = || {
        let listener = std::net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        io::Result::Ok((listener.local_addr()?, TcpListener::from_std(listener)?))
    };
    let (address, listener) = bind().map_err(|cause| {
        Error::failed(Code::Listen, format!("cannot listen on {address}: {cause}"))
            .hint("--port chooses another port.")
    })?;
    let own = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
    backend.permissions.current()?.record(Event::Listen { address: &own })?;
    let url = url.map_or_else(|| Url::parse(&own).map_err(bad), Ok)?;
    let (has_tls, request, guesses) = (tls.is_some(), request.clone(), Mutex::default());
    let tcp_access =
        Arc::new(TcpAccess { exposure, address, has_tls, url, token, request, guesses });
    tracing::info!(event = "listen", address = own, url = tcp_access.site());
    backend.live_sessions.engines.set_site(tcp_access.site());
    let accepting = accept(backend.clone(), tcp_access.clone(), listener, tls);
    tokio::spawn(backend.stopping.clone().run_until_cancelled_owned(accepting));
    Ok(tcp_access)
}

pub fn address(request: &ListenRequest) -> Result<SocketAddr, Error> {
    let ip = match request.address.as_deref() {
        None => Ipv4Addr::LOCALHOST.into(),
        Some(name) if name.eq_ignore_ascii_case("localhost") => Ipv4Addr::LOCALHOST.into(),
        Some(text) => (text.trim_matches(['[', ']']).parse()).map_err(|_| {
            bad(format!("`{text}` is not an IP address")).hint("The port goes in --port.")
        })?,
    };
    let port = request.port.unwrap_or(USUAL_PORT);
    Ok(SocketAddr::new(ip, port.try_into().map_err(|_| bad(format!("{port} is not a port")))?))
}

fn site(text: &str) -> Result<Url, Error> {
    let is_origin =
        |url: &Url| url.as_str().strip_suffix('/') == Some(&url.origin().ascii_serialization());
    let url = Url::parse(text).ok().filter(is_origin);
    let is_safe = |url: &Url| {
        url.scheme() == "https" || (url.scheme() == "http" && cas_policy::is_loopback(url))
    };
    url.filter(is_safe)
        .ok_or_else(|| bad(format!("`{text}` is not an https:// address with no path")))
}

async fn accept(
    backend: Arc<Backend>,
    tcp_access: Arc<TcpAccess>,
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
) {
    let connections = ConnectionCounts::default();
    loop {
        let admit = |(stream, from): (TcpStream, SocketAddr)| {
            ConnectionSlot::take(&connections, from.ip()).map(|place| (stream, place))
        };
        match listener.accept().await.and_then(admit) {
            Ok((stream, place)) => {
                let peer = Peer::Tcp(tcp_access.clone(), place.from);
                let serving = serve(backend.clone(), stream, peer, tls.clone());
                backend.connections.spawn(async move { (serving.await, place) });
            }
            Err(cause) => connection::refused(&cause).await,
        }
    }
}

async fn serve(backend: Arc<Backend>, stream: TcpStream, peer: Peer, tls: Option<TlsAcceptor>) {
    let _ = stream.set_nodelay(true);
    let Some(tls) = tls else { return connection::serve(backend, stream, peer).await };
    if let Ok(Ok(stream)) = tokio::time::timeout(HANDSHAKE_TIME, tls.accept(stream)).await {
        connection::serve(backend, stream, peer).await;
    }
}

type ConnectionCounts = Arc<Mutex<HashMap<IpAddr, usize>>>;

/// Counts one connection against the limits until it is dropped.
struct ConnectionSlot {
    connections: ConnectionCounts,
    from: IpAddr,
}

impl ConnectionSlot {
    fn take(connections: &ConnectionCounts, from: IpAddr) -> io::Result<Self> {
        let (mut counts, from) = (connections.lock(), tcp_access::rate_limit_key(from));
        let is_greedy =
            !from.is_loopback() && counts.get(&from).is_some_and(|&it| it >= MOST_FROM_ELSEWHERE);
        if is_greedy || counts.values().sum::<usize>() >= MOST_CONNECTIONS {
            let why = format!("there are too many connections to accept another from {from}");
            return Err(io::Error::other(why));
        }
        *counts.entry(from).or_default() += 1;
        Ok(Self { connections: connections.clone(), from })
    }
}

impl Drop for ConnectionSlot {
    fn drop(&mut self) {
        let mut counts = self.connections.lock();
        counts.entry(self.from).and_modify(|count| *count -= 1);
        counts.retain(|_, count| *count > 0);
    }
}
