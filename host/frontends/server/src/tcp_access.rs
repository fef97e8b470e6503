//! Access control for TCP: the host, origin and token checks.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv6Addr, SocketAddr},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use cas_api::{Code, Error};
use cas_grpc::pb;
use cas_policy::Exposure;
use http::{
    header::{AUTHORIZATION, HOST, ORIGIN},
    request::Parts,
};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tonic::Status;
use url::{Host, Url};

use crate::{Device, Devices};

/// After this many different wrong tokens, an address is locked out for the rest of the period.
const MOST_GUESSES: usize = 10;
const GUESS_PERIOD: Duration = Duration::from_secs(60);
const MOST_GUESSERS: usize = 4096;

type Hash = [u8; 32];

pub struct TcpAccess {
    pub exposure: Exposure,
    pub address: SocketAddr,
    pub has_tls: bool,
    /// The URL that clients use.
    pub url: Url,
    pub token: String,
    /// The request that opened the listener.
    pub request: pb::ListenRequest,
    pub guesses: Mutex<Guesses>,
}

/// For each address, the time of its first wrong token and the hashes of those it tried.
#[derive(Default)]
pub struct Guesses(HashMap<IpAddr, (Instant, Vec<Hash>)>);

/// Returns the address that limits apply to. For IPv6 that is the /64, as one user has all of it.
pub fn rate_limit_key(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(it) if !it.is_loopback() => Ipv6Addr::from_bits(it.to_bits() >> 64 << 64).into(),
        other => other,
    }
}

fn ip(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

impl TcpAccess {
    pub fn site(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Returns the listener's URL and token. Fails if `request` asks for different settings.
    pub fn describe(&self, request: &pb::ListenRequest) -> Result<pb::Listener, Error> {
        let fits =
            |wanted: &Option<String>, own: &Option<String>| wanted.is_none() || wanted == own;
        let (pb::ListenRequest { address, port, token, certificate, key, url }, own) =
            (request, &self.request);
        let is_it = (address.is_none() || crate::tcp::address(request)?.ip() == self.address.ip())
            && port.is_none_or(|port| port == 0 || port == u32::from(self.address.port()))
            && fits(token, &Some(self.token.clone()))
            && fits(certificate, &own.certificate)
            && fits(key, &own.key)
            && fits(url, &own.url);
        if !is_it {
            let why = format!("the backend is listening at {} with other settings", self.site());
            return Err(Error::usage(Code::Listening, why).hint("`cas serve stop` stops it."));
        }
        Ok(pb::Listener { url: self.site(), token: self.token.clone() })
    }

    /// Checks `Host` and `Origin`, to block cross-site requests and DNS rebinding. Any port is
    /// accepted, since a tunnel changes it.
    pub fn check_site(&self, head: &Parts) -> Result<(), &'static str> {
        let header = |name| head.headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = head.uri.authority().map(|it| it.as_str()).or(header(HOST)).unwrap_or_default();
        let scheme = if self.has_tls { "https" } else { "http" };
        let is_own = |url: &Url| {
            let is_named = cas_policy::is_loopback(url)
                || url.host() == self.url.host()
                || ip(url) == Some(self.address.ip());
            is_named && !host.contains(['@', '/', '\\', '?', '#'])
        };
        let asked = Url::parse(&format!("{scheme}://{host}")).ok().filter(is_own);
        let asked = asked
            .ok_or("This server does not go by that name. Start it with --url to give it one.")?;
        let is_foreign = |it: &str| it != asked.origin().ascii_serialization() && it != self.site();
        if header(ORIGIN).is_some_and(is_foreign) {
            return Err("Pages of other origins may not use this server.");
        }
        Ok(())
    }

    /// Checks the bearer token, and returns its device unless it is the user's own token. Others' wrong
    /// guesses do not lock out a logged-in connection.
    pub fn check_token(
        &self,
        head: &Parts,
        from: IpAddr,
        has_logged_in: &AtomicBool,
        devices: &Devices,
    ) -> Result<Option<Device>, Status> {
        let value =
            head.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let Some((_, given)) = value.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Err(Status::unauthenticated("send the token as `authorization: Bearer TOKEN`"));
        };
        // Compare fixed-length hashes, so that timing does not reveal the token's length.
        let (token, from) = (given.trim(), rate_limit_key(from));
        let [given, own]: [Hash; 2] = [token, &self.token].map(|it| Sha256::digest(it).into());
        let is_own = bool::from(given.ct_eq(&own));
        let device = if is_own { None } else { devices.find(token).map_err(unreadable)? };
        let mut guesses = self.guesses.lock();
        if !has_logged_in.load(Ordering::Relaxed) && guesses.are_used_up(from, Instant::now()) {
            return Err(Status::resource_exhausted("too many wrong tokens; try again in a minute"));
        }
        let is_right = is_own || device.is_some();
        // A wrong token logs the connection out, because a proxy shares it among clients.
        has_logged_in.store(is_right, Ordering::Relaxed);
        if is_right {
            return Ok(device);
        }
        if guesses.note(from, given, Instant::now()) {
            tracing::warn!(event = "wrong-token", %from);
        }
        Err(Status::unauthenticated("the token is wrong"))
    }
}

/// Logs why the paired devices cannot be read. The caller has not logged in, and is not told.
fn unreadable(error: Error) -> Status {
    tracing::error!(event = "devices-unreadable", %error);
    Status::unavailable("the backend cannot read its list of devices")
}

impl Guesses {
    fn are_used_up(&mut self, from: IpAddr, now: Instant) -> bool {
        self.0.retain(|_, (first, _)| now < *first + GUESS_PERIOD);
        let is_full = self.0.len() >= MOST_GUESSERS;
        self.0.get(&from).map_or(is_full, |(_, all)| all.len() >= MOST_GUESSES)
    }

    /// Records a wrong token. Returns whether it counts: retrying an old token counts only once.
    fn note(&mut self, from: IpAddr, guess: Hash, now: Instant) -> bool {
        let (_, all) = self.0.entry(from).or_insert((now, Vec::new()));
        let counts = all.len() < MOST_GUESSES && !all.contains(&guess);
        all.extend(counts.then_some(guess));
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guesses_count_by_network_and_are_forgotten_after_the_period() {
        let (mut guesses, now) = (Guesses::default(), Instant::now());
        let from = |address: &str| rate_limit_key(address.parse().unwrap());
        for number in 0..MOST_GUESSES as u8 {
            assert!(!guesses.are_used_up(from("2001:db8::1"), now));
            let address = from(&format!("2001:db8::{number}"));
            assert!(
                guesses.note(address, [number; 32], now)
                    && !guesses.note(address, [number; 32], now)
            );
        }
        assert!(guesses.are_used_up(from("2001:db8::ffff"), now + GUESS_PERIOD / 2));
        assert!(!guesses.are_used_up(from("2001:db8:0:1::1"), now));
        assert!(!guesses.are_used_up(from("2001:db8::1"), now + GUESS_PERIOD));
    }
}
