//! The `oauth` table of a secret, whose value then comes from a login and not from a variable.

use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::checks::check_line;
use crate::Right;

/// An OAuth 2.0 login for a public client. The host runs it, and keeps the tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct OAuth {
    pub flow: LoginFlow,
    pub client_id: String,
    pub token_url: Url,
    pub device_url: Option<Url>,
    pub authorize_url: Option<Url>,
    #[serde(default)]
    pub scopes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LoginFlow {
    /// The user types a code into a page, on any device (RFC 8628).
    DeviceCode,
    /// The user's browser returns to a port on this machine (RFC 7636).
    Pkce,
}

impl OAuth {
    /// Returns the address at which the login starts.
    pub fn start_url(&self) -> &Url {
        // A checked manifest has exactly one of the two.
        self.device_url.as_ref().or(self.authorize_url.as_ref()).unwrap_or(&self.token_url)
    }

    /// Whether a code or a token may be sent to `url`: it is encrypted, or stays on this machine.
    pub fn is_safe_address(url: &Url) -> bool {
        let is_loopback = match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        };
        url.scheme() == "https" || (url.scheme() == "http" && is_loopback)
    }

    /// Returns the right to this login. It has every address and scope, so a change asks again.
    pub(crate) fn right(&self, name: &str, origin: &str) -> Right {
        let mut parts = vec![origin, self.start_url().as_str(), self.token_url.as_str()];
        parts.extend(self.scopes.iter().map(String::as_str));
        Right::Login(format!("{name}@{}", parts.join(",")))
    }

    /// Validates a login whose access token goes to `service`.
    pub(super) fn check(&self, service: &Url) -> Result<(), String> {
        match (self.flow, &self.device_url, &self.authorize_url) {
            (LoginFlow::DeviceCode, Some(_), None) | (LoginFlow::Pkce, None, Some(_)) => {}
            (LoginFlow::DeviceCode, ..) => {
                return Err("a `device-code` login has `device-url`, and no `authorize-url`".into());
            }
            (LoginFlow::Pkce, ..) => {
                return Err("a `pkce` login has `authorize-url`, and no `device-url`".into());
            }
        }
        for url in [service, self.start_url(), &self.token_url] {
            check_line(url.as_str())?;
            if !Self::is_safe_address(url) {
                return Err(format!("`{url}` is part of a login, so it must be https or loopback"));
            }
            if url.as_str().contains([',', '*', '#']) || url.authority().contains('@') {
                return Err(format!(
                    "`{url}` is part of a login, so it has no user, `,`, `*` or `#`"
                ));
            }
        }
        check_line(&self.client_id)?;
        check_line(&self.scopes.join(" "))?;
        let is_word = |scope: &str| {
            !scope.is_empty() && scope.bytes().all(|byte| byte.is_ascii_graphic() && byte != b',')
        };
        match self.scopes.iter().find(|scope| !is_word(scope)) {
            Some(scope) => Err(format!("the scope {scope:?} must be one word, without `,`")),
            None => Ok(()),
        }
    }
}

/// What the text of a [`Right::Login`] says.
pub struct LoginTerms<'r> {
    pub name: &'r str,
    /// The origins of the service that gets the token, of the login's start and of its tokens.
    pub origins: [String; 3],
    scopes: Vec<&'r str>,
}

impl<'r> LoginTerms<'r> {
    /// Returns `None` for any other right.
    pub fn of(right: &'r Right) -> Option<Self> {
        let Right::Login(text) = right else { return None };
        let (name, rest) = text.split_once('@')?;
        let mut parts = rest.split(',');
        let mut origin = || Some(Url::parse(parts.next()?).ok()?.origin().ascii_serialization());
        let origins = [origin()?, origin()?, origin()?];
        Some(Self { name, origins, scopes: parts.collect() })
    }

    /// Returns the words in which the user is asked for the right.
    pub(crate) fn words(&self) -> String {
        let [service, site, issuer] = &self.origins;
        let scopes = match self.scopes.is_empty() {
            true => String::new(),
            false => format!(" for \"{}\"", self.scopes.join(" ")),
        };
        let from = if site == issuer { String::new() } else { format!(" from {issuer}") };
        format!("have you log in at {site}{scopes}, and have the token{from} sent to {service}")
    }
}
