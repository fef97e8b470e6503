//! The hosts that commands connect to, and the patterns by which users and policies list them.

use std::{fmt, net::IpAddr, str::FromStr};

const WEB_PORTS: [u16; 2] = [80, 443];
const LONGEST_NAME: usize = 253;

/// A host and a TCP port. The host is an IP address, or a name in lower case with no final dot.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Destination {
    host: String,
    pub port: u16,
}

impl Destination {
    /// The host of `127.0.0.1` and `::1`, which programs take to be the same.
    pub const LOCALHOST: &str = "localhost";

    /// Returns `None` if `host` is neither an IP address nor a name in ASCII.
    pub fn new(host: &str, port: u16) -> Option<Self> {
        normalize(host).map(|host| Self { host, port })
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    /// Returns the host's IP address, if that is known without a lookup.
    pub fn address(&self) -> Option<IpAddr> {
        if self.host == Self::LOCALHOST {
            Some([127, 0, 0, 1].into())
        } else {
            self.host.parse().ok()
        }
    }

    pub fn is_loopback(&self) -> bool {
        self.address().is_some_and(|address| address.is_loopback())
    }

    /// Returns the web origin with this host and port. Any port but 80 counts as HTTPS.
    pub fn origin(&self) -> String {
        match self.port {
            80 => format!("http://{}", self.to_string().trim_end_matches(":80")),
            _ => format!("https://{self}"),
        }
    }
}

/// Leaves out the port 443, as a browser does.
impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]", self.host)?,
            false => f.write_str(&self.host)?,
        }
        if self.port == 443 { Ok(()) } else { write!(f, ":{}", self.port) }
    }
}

fn normalize(host: &str) -> Option<String> {
    if let Ok(address) = host.trim_matches(['[', ']']).parse::<IpAddr>() {
        let text = address.to_canonical().to_string();
        let is_local = matches!(&*text, "127.0.0.1" | "::1" | "0.0.0.0" | "::");
        return Some(if is_local { Destination::LOCALHOST.into() } else { text });
    }
    let name = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    // A resolver would take `0x7f.1` for an IP address. No real name ends in such a label.
    let ends_in_a_word = name.rsplit('.').next()?.starts_with(|c: char| !c.is_ascii_digit());
    (name.len() <= LONGEST_NAME && name.split('.').all(is_label) && ends_in_a_word).then_some(name)
}

/// `HOST`, `HOST:PORT` or `HOST:*`, in which the host may start with `*.`. A URL stands for its host
/// and port. With no port, it matches the ports 80 and 443.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPattern {
    host: String,
    is_wildcard: bool,
    /// Empty for any port.
    ports: Vec<u16>,
}

impl HostPattern {
    /// A wildcard matches the names beneath a domain, and not the domain itself.
    pub fn matches(&self, to: &Destination) -> bool {
        let is_beneath = || to.host.strip_suffix(&self.host).is_some_and(|it| it.ends_with('.'));
        (self.ports.is_empty() || self.ports.contains(&to.port))
            && if self.is_wildcard { is_beneath() } else { self.host == to.host }
    }

    pub fn is_wildcard(&self) -> bool {
        self.is_wildcard
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let odd = || {
            format!("`{text}` is not a host such as example.com, *.example.com or 127.0.0.1:8081")
        };
        let lower = text.trim().to_ascii_lowercase();
        let (authority, usual) = match lower.split_once("://") {
            None => (lower.trim_end_matches('/'), &WEB_PORTS[..]),
            Some(("http", rest)) => (rest.split('/').next().unwrap_or(rest), &WEB_PORTS[..1]),
            Some(("https", rest)) => (rest.split('/').next().unwrap_or(rest), &WEB_PORTS[1..]),
            Some(_) => return Err(odd()),
        };
        let (host, ports) = match authority.rsplit_once(':').filter(|it| !it.1.ends_with(']')) {
            None => (authority, usual.to_vec()),
            Some((host, _)) if host.contains(':') && !host.ends_with(']') => return Err(odd()),
            Some((host, "*")) => (host, Vec::new()),
            Some((host, port)) => (host, vec![port.parse().map_err(|_| odd())?]),
        };
        let domain = host.strip_prefix("*.");
        let host = normalize(domain.unwrap_or(host)).ok_or_else(odd)?;
        Ok(Self { host, is_wildcard: domain.is_some(), ports })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_by_host_and_port() {
        for (pattern, host, port, matches) in [
            (" PKG.Example. ", "pkg.example", 443, true),
            ("pkg.example", "PKG.example.", 80, true),
            ("pkg.example", "pkg.example", 22, false),
            ("pkg.example", "a.pkg.example", 443, false),
            ("pkg.example:22", "pkg.example", 22, true),
            ("pkg.example:*", "pkg.example", 5432, true),
            ("https://pkg.example/simple/", "pkg.example", 443, true),
            ("https://pkg.example", "pkg.example", 80, false),
            ("http://127.0.0.1:8081/", "::1", 8081, true),
            ("localhost:8081", "127.0.0.1", 8081, true),
            ("[::1]:8081", "localhost", 8081, true),
            ("localhost:8081", "127.0.0.2", 8081, false),
            ("*.example", "a.b.example", 443, true),
            ("*.pkg.example", "pkg.example", 443, false),
            ("*.pkg.example", "apkg.example", 443, false),
        ] {
            let (parsed, to) = (pattern.parse::<HostPattern>(), Destination::new(host, port));
            assert_eq!(parsed.unwrap().matches(&to.unwrap()), matches, "{pattern} {host}:{port}");
        }
    }

    #[test]
    fn what_is_no_host_is_refused() {
        for text in [
            "", "*", "a.*", "a b", "a,b", "a:b", "a:70000", "::1", "u@a", "ftp://a", "127.1", "a/b",
        ] {
            assert!(text.parse::<HostPattern>().is_err(), "{text}");
        }
        assert_eq!(Destination::new("a\x1b[2J.example", 443), None);
    }
}
