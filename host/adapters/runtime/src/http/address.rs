//! DNS resolution. The client connects to the addresses returned here and does no second lookup, so
//! the address that was checked is the one that is used.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    sync::Arc,
};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};

/// Resolves a host name to its addresses. It may block.
pub type Resolver = Arc<dyn Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync>;

pub(super) fn system() -> Resolver {
    Arc::new(|name| Ok((name, 0).to_socket_addrs()?.map(|found| found.ip()).collect()))
}

#[derive(Debug, thiserror::Error)]
#[error("{0} is a private address")]
pub(super) struct Private(pub IpAddr);

pub(super) struct Lookup {
    pub resolver: Resolver,
    pub only_public: bool,
}

impl Resolve for Lookup {
    fn resolve(&self, name: Name) -> Resolving {
        let (resolver, only_public) = (self.resolver.clone(), self.only_public);
        Box::pin(async move {
            let mut found = tokio::task::spawn_blocking(move || resolver(name.as_str())).await??;
            let first = found.first().copied();
            found.retain(|&address| !only_public || is_public(address));
            match first.filter(|_| found.is_empty()) {
                Some(private) => Err(Private(private).into()),
                None => Ok(Box::new(found.into_iter().map(|ip| SocketAddr::new(ip, 0))) as Addrs),
            }
        })
    }
}

/// Whether `address` is public. 198.18.0.0/15 is: tunnelling proxies map public hosts into it.
pub(super) fn is_public(address: IpAddr) -> bool {
    let v6 = match address {
        IpAddr::V6(v6) => v6,
        IpAddr::V4(v4) => {
            // 0.0.0.0/8, multicast and above, carrier-grade NAT, and IETF protocol assignments.
            let special =
                matches!(v4.octets(), [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _]);
            return !(special || v4.is_loopback() || v4.is_private() || v4.is_link_local());
        }
    };
    match (embedded(v6), v6.segments()) {
        (Some(v4), _) => is_public(v4.into()),
        // Global unicast is 2000::/3.
        (None, [first, ..]) => first >> 13 == 1,
    }
}

/// Returns the IPv4 address inside an IPv4-mapped, NAT64 or 6to4 address.
fn embedded(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => Some((u32::from(high) << 16 | u32::from(low)).into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_on_the_internet_are_public() {
        let private = "0.0.0.0 127.0.0.2 10.1.2.3 172.16.0.1 172.31.255.255 192.168.0.1 169.254.0.1 \
            100.64.0.1 100.127.0.1 224.0.0.1 255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::10.0.0.1 \
            fe80::1 fd00::1 fec0::1 ff02::1 64:ff9b::10.0.0.1 2002:7f00:1::";
        let public = "203.0.113.1 172.32.0.1 100.128.0.1 198.18.0.1 2001:db8::1 ::ffff:203.0.113.1 \
            64:ff9b::203.0.113.1";
        for (addresses, expected) in [(private, false), (public, true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }
}
