//! Web origins and origin patterns. Both are compared in the normalized form that URL parsing
//! gives: lower case, Punycode, and no default port.

use url::{Host, Url};

pub const WEB: &[&str] = &["http", "https"];
/// Reserved domain suffixes, which nobody can register in the public DNS.
const RESERVED: [&str; 4] = [".localhost", ".local", ".internal", ".home.arpa"];

/// Parses and normalizes an origin pattern. The host may start with `*.`, and the port may be `*`.
pub fn pattern(text: &str, schemes: &[&str]) -> Result<String, String> {
    let odd = || format!("`{text}` is not an origin such as https://api.example.com");
    let trimmed = text.trim().trim_end_matches('/');
    let fixed = trimmed.strip_suffix(":*");
    let url = Url::parse(fixed.unwrap_or(trimmed)).map_err(|_| odd())?;
    let host = url.host_str().filter(|_| trimmed.contains("://")).ok_or_else(odd)?.to_lowercase();
    let is_bare = matches!(url.path(), "" | "/")
        && url.query().or(url.fragment()).is_none()
        && !url.authority().contains('@');
    if !is_bare || !schemes.contains(&url.scheme()) || fixed.and(url.port()).is_some() {
        return Err(odd());
    }
    if host.strip_prefix("*.").unwrap_or(&host).contains(['*', ',']) || host == "*." {
        return Err(format!("in `{text}`, a `*` can only be the first part of the host's name"));
    }
    let port = fixed.map(|_| ":*".into()).or(url.port().map(|port| format!(":{port}")));
    Ok(format!("{}://{host}{}", url.scheme(), port.unwrap_or_default()))
}

/// Whether `pattern` matches all that `other` matches. A wildcard does not match the bare domain.
pub fn covers(pattern: &str, other: &str) -> bool {
    let (Some([scheme, host, port]), Some([its_scheme, its_host, its_port])) =
        (split(pattern), split(other))
    else {
        return false;
    };
    let is_under = |domain: &str| its_host.strip_suffix(domain).is_some_and(|it| !it.is_empty());
    scheme == its_scheme
        && (port == its_port || port == ":*")
        && (host == its_host || host.strip_prefix('*').is_some_and(is_under))
}

/// Whether the host is a name that anybody could register, and so could resolve to any address.
/// False for an IP address, and for a local name such as `localhost`, `nas` or `wiki.internal`.
pub fn has_public_name(origin: &str) -> bool {
    let Some([_, host, _]) = split(origin) else { return false };
    let is_name = matches!(Host::parse(host), Ok(Host::Domain(_)));
    is_name && host.contains('.') && !RESERVED.iter().any(|end| host.ends_with(end))
}

/// Splits an origin into its scheme, its host, and its port with the colon.
fn split(origin: &str) -> Option<[&str; 3]> {
    let (scheme, rest) = origin.split_once("://")?;
    let colon = rest.rfind(':').filter(|&at| !rest[at..].contains(']'));
    let (host, port) = rest.split_at(colon.unwrap_or(rest.len()));
    Some([scheme, host, port])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_matches_by_scheme_host_and_port_after_parsing() {
        for (text, url, matches) in [
            ("HTTPS://A.Example:443/", "https://a.example/path", true),
            ("https://bücher.example", "https://xn--bcher-kva.example", true),
            ("http://127.0.0.1:80", "http://2130706433", true),
            ("https://a.example", "http://a.example", false),
            ("https://a.example", "https://a.example:444", false),
            ("https://a.example", "https://a.example@b.example", false),
            ("https://a.example", "https://a.example.b.example", false),
            ("https://a.example", "https://x.a.example", false),
            ("https://*.a.example", "https://x.a.example", true),
            ("https://*.a.example", "https://y.x.a.example", true),
            ("https://*.a.example", "https://a.example", false),
            ("https://*.a.example", "https://xa.example", false),
            ("https://*.a.example", "https://x.a.example:444", false),
            ("https://*.a.example", "https://b.example/x.a.example", false),
            ("http://[::1]:*", "http://[0::1]:8080", true),
            ("http://localhost:*", "http://localhost", true),
            ("http://localhost:*", "https://localhost:1", false),
        ] {
            let origin = Url::parse(url).unwrap().origin().ascii_serialization();
            assert_eq!(covers(&pattern(text, WEB).unwrap(), &origin), matches, "{text} {url}");
        }
    }

    #[test]
    fn what_is_more_or_less_than_an_origin_is_refused() {
        for text in [
            "*",
            "a.example",
            "https://*",
            "https://*.",
            "https://a.*",
            "https://*.*.example",
            "https://a.example/v1",
            "https://u@a.example",
            "https://a.example?q",
            "ftp://a.example",
            "https://a.example:1:*",
            "http://*.0.0.1",
            "https:a.example",
        ] {
            assert!(pattern(text, WEB).is_err(), "{text}");
        }
    }

    #[test]
    fn only_a_name_that_a_stranger_could_own_is_public() {
        for host in
            ["a.example", "*.a.example:8", "localhost.a.example", "internal.", "a.local.com"]
        {
            assert!(has_public_name(&format!("https://{host}")), "{host}");
        }
        for host in ["localhost:1", "nas", "a.localhost", "wiki.internal", "10.0.0.1", "[::1]:1"] {
            assert!(!has_public_name(&format!("https://{host}")), "{host}");
        }
    }
}
