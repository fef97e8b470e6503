//! Checks, logs and makes the connections of a command in the sandbox.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;
use cas_api::{Code, Error};
use cas_policy::{Effect, Exposure, Permissions, Rule, audit::Event};
use cas_ports::{Connection, Egress, NetworkEvent, Resolved, Route, Sink, tcp_connection};
use cas_signing::origins::has_public_name;
use cas_text::hosts::Destination;
use hyper_util::client::legacy::connect::{HttpConnector, proxy::Tunnel};
use tokio::{net::TcpStream, time::timeout};
use tower_service::Service;

use super::{
    address::is_public,
    clients::{CONNECT_TIMEOUT, Clients},
    git_relay, root_cause,
};

#[derive(Clone)]
pub struct CommandEgress {
    pub permissions: Arc<Permissions>,
    pub clients: Arc<Clients>,
    /// The folders that the command can write in. No program outside the sandbox may come from there.
    pub writable: Vec<PathBuf>,
}

#[async_trait]
impl Egress for CommandEgress {
    fn check(&self, to: &Destination) -> Result<(), Error> {
        self.permissions.current()?.check(&Effect::Host(to))
    }

    fn log_refusal(&self, to: &Destination) {
        let (effect, rule) = (Effect::Host(to), Rule::built_in("the need for the user's consent"));
        drop(self.permissions.current().map(|it| it.deny(effect, effect.right(), rule)));
    }

    async fn resolve(&self, to: &Destination) -> Result<Resolved, Error> {
        let proxy = to.origin().parse().ok().and_then(|url| self.clients.proxy_for(&url));
        let mut addresses = match (to.address(), &proxy) {
            _ if to.host() == Destination::LOCALHOST => {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            }
            (Some(address), _) => vec![address],
            // A proxy resolves the name itself.
            (None, Some(_)) => Vec::new(),
            (None, None) => self.look_up(to.host()).await?,
        };
        let private =
            addresses.first().copied().filter(|_| !addresses.iter().any(|it| is_public(*it)));
        addresses.retain(|address| private.is_some() || is_public(*address));
        let (egress, to, is_private) = (self.clone(), to.clone(), private.is_some());
        let route =
            HostRoute { egress, to, addresses, is_private, proxy, is_logged: OnceLock::new() };
        route.check()?;
        Ok(Resolved { route: Arc::new(route), private })
    }

    fn git_relay(&self, to: &Destination, requests: &Sink<NetworkEvent>) -> Option<Arc<dyn Route>> {
        git_relay::route(self, to, requests)
    }

    fn admit_listener(&self, address: &str) -> Result<(), Error> {
        let effect = Effect::Listen(Exposure::Loopback);
        self.permissions.current()?.pass(&effect, Event::Listen { address })
    }
}

impl CommandEgress {
    async fn look_up(&self, name: &str) -> Result<Vec<IpAddr>, Error> {
        let (resolver, own) = (self.clients.resolver.clone(), name.to_owned());
        let found = tokio::task::spawn_blocking(move || resolver(&own)).await;
        let unknown =
            |cause| Error::failed(Code::Unreachable, format!("cannot find {name}: {cause}"));
        found.unwrap_or_else(|panic| Err(panic.into())).map_err(unknown)
    }
}

struct HostRoute {
    egress: CommandEgress,
    to: Destination,
    addresses: Vec<IpAddr>,
    is_private: bool,
    /// The origin of the user's proxy, if the connection has to go through that.
    proxy: Option<String>,
    is_logged: OnceLock<()>,
}

impl HostRoute {
    fn check(&self) -> Result<(), Error> {
        let (current, origin) = (self.egress.permissions.current()?, &*self.to.origin());
        let private = Effect::Private { origin, is_chosen: true };
        let effects = [
            Some(Effect::Host(&self.to)),
            (self.is_private && has_public_name(origin)).then_some(private),
            self.proxy.as_deref().map(Effect::Proxy),
        ];
        effects.iter().flatten().try_for_each(|effect| current.check(effect))
    }

    /// Repeats the check, since a job can outlast a policy, and logs the first connection.
    fn admit(&self) -> Result<(), Error> {
        self.check()?;
        if self.is_logged.get().is_none() {
            let right = &Effect::Host(&self.to).right();
            self.egress.permissions.current()?.record(Event::Use { right })?;
            let _ = self.is_logged.set(());
        }
        Ok(())
    }

    async fn connect_directly(&self) -> io::Result<TcpStream> {
        let mut last = Err(io::ErrorKind::HostUnreachable.into());
        // Each address gets a share of the time, so that one without a route does not use it all.
        let share = CONNECT_TIMEOUT / self.addresses.len().clamp(1, 5) as u32;
        for address in &self.addresses {
            let connecting = TcpStream::connect(SocketAddr::new(*address, self.to.port));
            last = timeout(share, connecting).await.unwrap_or_else(|late| Err(late.into()));
            if last.is_ok() {
                break;
            }
        }
        last
    }

    async fn connect_through(&self, proxy: &str) -> io::Result<TcpStream> {
        let target: http::Uri = self.to.origin().parse().map_err(io::Error::other)?;
        let settings = self.egress.clients.proxies.intercept(&target);
        let Some(settings) = settings.filter(|_| proxy.starts_with("http://")) else {
            return Err(io::Error::other(format!(
                "a command can use only an http:// proxy, not {proxy}"
            )));
        };
        let mut tunnel = Tunnel::new(settings.uri().clone(), HttpConnector::new());
        if let Some(login) = settings.basic_auth() {
            tunnel = tunnel.with_auth(login.clone());
        }
        let connected = timeout(CONNECT_TIMEOUT, tunnel.call(target)).await?;
        let refused =
            |cause| io::Error::other(format!("the proxy {proxy}: {}", root_cause(&cause)));
        connected.map(|it| it.into_inner()).map_err(refused)
    }
}

#[async_trait]
impl Route for HostRoute {
    async fn connect(&self) -> io::Result<Connection> {
        self.admit().map_err(|denial| io::Error::other(denial.message))?;
        tcp_connection(match &self.proxy {
            Some(proxy) => self.connect_through(proxy).await?,
            None => self.connect_directly().await?,
        })
    }
}
