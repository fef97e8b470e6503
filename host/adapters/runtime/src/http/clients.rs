//! The HTTP clients, one per route, each built on first use. They share no connections, so a
//! connection to a private address is never reused by a request that may not go there.

use std::{
    collections::BTreeMap,
    net::IpAddr,
    sync::{Arc, LazyLock, OnceLock},
    time::Duration,
};

use hyper_util::client::proxy::matcher::Matcher;
use url::Url;
use wasmtime_wasi_http::Error;

use super::{
    address::{self, Lookup, Private, Resolver},
    tls::LazyVerifier,
};
use crate::Options;

pub const USER_AGENT: &str = concat!("cas/", env!("CARGO_PKG_VERSION"));
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A mock network. It maps a request's method, URL, headers and body to the response's status, headers
/// and body, or to `None` for no answer. The names of a request's headers are in lower case.
pub type Responder =
    Arc<dyn Fn(&str, &Url, &Headers, &[u8]) -> Option<(u16, Headers, String)> + Send + Sync>;

type Headers = BTreeMap<String, String>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// Connects directly, and only to a public address.
    Public,
    Anywhere,
    /// Connects through the proxy, which resolves the name itself.
    Proxy,
}

pub(super) enum SendError {
    /// The route was public, but the name resolved only to private addresses, such as this one.
    Private(IpAddr),
    Failed(Error),
}

pub struct Clients {
    responder: Option<Responder>,
    pub(super) resolver: Resolver,
    verifier: Arc<LazyVerifier>,
    /// The system's proxy settings, as reqwest reads them.
    pub(super) proxies: LazyLock<Matcher>,
    /// Matches every address except the system's proxy exceptions that reqwest does not know of.
    not_exempt: LazyLock<Matcher>,
    /// Two clients per route. The second is for upgrades, which HTTP/2 does not support.
    by_route: [[OnceLock<Result<reqwest::Client, String>>; 2]; 3],
}

impl Clients {
    pub fn new(options: &Options) -> Self {
        Self {
            responder: options.responder.clone(),
            resolver: options.resolver.clone().unwrap_or_else(address::system),
            verifier: LazyVerifier::new(options.ca_file.clone()),
            proxies: LazyLock::new(Matcher::from_system),
            not_exempt: LazyLock::new(|| {
                Matcher::builder().all("http://any").no(cas_os::proxy::exceptions()).build_lossy()
            }),
            by_route: Default::default(),
        }
    }

    /// Returns the origin of the proxy for `url`. Loopback has none: a proxy would reach its own.
    pub(super) fn proxy_for(&self, url: &Url) -> Option<String> {
        let is_direct = cas_policy::is_loopback(url) || self.responder.is_some();
        let origin = (!is_direct).then(|| url.origin().ascii_serialization().parse().ok())??;
        let proxy = self.proxies.intercept(&origin)?.uri().to_string();
        self.not_exempt.intercept(&origin)?;
        Some(Url::parse(&proxy).map_or(proxy, |url| url[..url::Position::AfterPort].to_lowercase()))
    }

    pub(super) async fn send(
        &self,
        request: reqwest::Request,
        route: Route,
    ) -> Result<reqwest::Response, SendError> {
        let origin = request.url().origin().ascii_serialization();
        let unreachable = |cause: &str| {
            SendError::Failed(Error::InternalError(Some(format!("cannot reach {origin}: {cause}"))))
        };
        if let Some(responder) = &self.responder {
            let (method, url) = (request.method().as_str(), request.url());
            let sent = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
            let text = String::from_utf8_lossy(sent);
            let unexpected = format!("no `http` of the case fits {method} {url} {text}");
            let sent_headers = Headers::from_iter(request.headers().iter().map(|(name, value)| {
                (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
            }));
            let (status, headers, body) = responder(method, url, &sent_headers, sent)
                .ok_or_else(|| unreachable(unexpected.trim_end()))?;
            let mut response = http::Response::builder().status(status);
            for (name, value) in headers {
                response = response.header(name, value);
            }
            let response = response.body(body);
            return response.map(Into::into).map_err(|error| unreachable(&error.to_string()));
        }
        let is_upgrade = request.headers().contains_key(http::header::UPGRADE);
        let build = || {
            self.build(route, Default::default(), is_upgrade)
                .map_err(|error| root_cause(&*error).to_string())
        };
        let client = self.by_route[route as usize][usize::from(is_upgrade)].get_or_init(build);
        let client = client.as_ref().map_err(|cause| unreachable(cause))?;
        client.execute(request).await.map_err(|error| match root_cause(&error).downcast_ref() {
            Some(&Private(address)) => SendError::Private(address),
            None if error.is_connect() => unreachable(&connect_failure(root_cause(&error))),
            None => SendError::Failed(Error::ConnectionTerminated),
        })
    }

    pub(super) fn build(
        &self,
        route: Route,
        headers: http::HeaderMap,
        is_upgrade: bool,
    ) -> Result<reqwest::Client, Box<dyn std::error::Error>> {
        let lookup =
            Lookup { resolver: self.resolver.clone(), only_public: route == Route::Public };
        let mut tls = self.verifier.configuration()?;
        tls.alpn_protocols.retain(|protocol| !is_upgrade || protocol != b"h2");
        let builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .default_headers(headers)
            .dns_resolver(lookup)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .user_agent(USER_AGENT);
        Ok(if route == Route::Proxy { builder } else { builder.no_proxy() }.build()?)
    }
}

/// Describes a connection failure, replacing the TLS library's messages with plainer ones.
pub fn connect_failure(cause: &(dyn std::error::Error + 'static)) -> String {
    let mut inner = cause;
    while let Some(wrapped) = inner.downcast_ref().and_then(std::io::Error::get_ref) {
        inner = wrapped;
    }
    match inner.downcast_ref() {
        Some(rustls::Error::InvalidMessage(_)) => {
            "it does not speak TLS; if it is a plain server, start its address with http://".into()
        }
        Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
            "its certificate is signed by an authority that this machine does not trust".into()
        }
        Some(rustls::Error::InvalidCertificate(why)) => {
            format!("its certificate is not valid: {why}")
        }
        Some(other) => {
            format!("the TLS handshake failed ({other}); check the address and any proxy")
        }
        None if inner.to_string().contains("handshake eof") => {
            "it hung up during the TLS handshake; check the address and any proxy".into()
        }
        None => cause.to_string(),
    }
}

/// Returns the innermost error, since the outer ones only say that a request failed.
pub fn root_cause<'e>(
    error: &'e (dyn std::error::Error + 'static),
) -> &'e (dyn std::error::Error + 'static) {
    error.source().map_or(error, root_cause)
}
