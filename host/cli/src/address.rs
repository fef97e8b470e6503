//! Parses a service's address leniently, as users write it.

use std::net::{Ipv4Addr, Ipv6Addr};

use cas_signing::ProviderEntry;
use url::{Host, Url};

pub fn parse(text: &str, entry: &ProviderEntry) -> Result<Url, String> {
    let text = text.trim().trim_matches(['"', '\'']);
    if let Some(url) = entry.endpoint_aliases.get(&text.trim_end_matches('/').to_lowercase()) {
        return Ok(url.clone());
    }
    beside(text, entry.endpoint.as_ref())
}

/// Parses an address. One without a scheme takes the scheme and the port of `usual`.
pub fn beside(text: &str, usual: Option<&Url>) -> Result<Url, String> {
    let mut url =
        if text.contains("://") { parse_url(text)? } else { without_scheme(text, usual)? };
    if !matches!(url.scheme(), "http" | "https") {
        return Err("it must start with http:// or https://".into());
    }
    // Refuse credentials in the address, because the plugin can read it.
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
        return Err(
            "it must not hold a user, a password or a query; a key has its own variable".into()
        );
    }
    url.set_fragment(None);
    // A server listens on `0.0.0.0` or `::`, but a client has to connect to loopback.
    let _ = match url.host() {
        Some(Host::Ipv4(any)) if any.is_unspecified() => {
            url.set_ip_host(Ipv4Addr::LOCALHOST.into())
        }
        Some(Host::Ipv6(any)) if any.is_unspecified() => {
            url.set_ip_host(Ipv6Addr::LOCALHOST.into())
        }
        _ => Ok(()),
    };
    Ok(url)
}

fn without_scheme(text: &str, usual: Option<&Url>) -> Result<Url, String> {
    let (authority, path) = text.split_once('/').unwrap_or((text, ""));
    let mut authority = match authority.parse::<Ipv6Addr>() {
        Ok(bare) => format!("[{bare}]"),
        Err(_) if authority.starts_with(':') => format!("127.0.0.1{authority}"),
        Err(_) => authority.to_owned(),
    };
    let has_port = authority.rsplit(']').next().is_some_and(|end| end.contains(':'));
    if let Some(port) = usual.and_then(Url::port).filter(|_| !has_port) {
        authority += &format!(":{port}");
    }
    let local = match parse_url(&format!("http://{authority}"))?.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
        host => host == Some(Host::Domain("localhost")),
    };
    let scheme = if local { "http" } else { usual.map_or("https", Url::scheme) };
    parse_url(&format!("{scheme}://{authority}/{path}"))
}

fn parse_url(text: &str) -> Result<Url, String> {
    Url::parse(text).map_err(|cause| cause.to_string())
}
