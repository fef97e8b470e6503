//! The HTTP clients, each set up on first use. They share no connections, so one that was made to a
//! private address never serves a request that may not go there.

use std::{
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
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Gives a status and a body for a method, a URL and a body, or nothing if no server is to answer.
pub type Responder = Arc<dyn Fn(&str, &Url, &[u8]) -> Option<(u16, String)> + Send + Sync>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// Directly, and only to a public address.
    Public,
    Anywhere,
    /// It is the proxy that looks the name up.
    Proxy,
}

pub(super) enum Unsent {
    /// On the public route, the name led only to addresses such as this.
    Private(IpAddr),
    Failed(Error),
}

pub struct Clients {
    responder: Option<Responder>,
    resolver: Resolver,
    verifier: Arc<LazyVerifier>,
    /// The same that reqwest goes by.
    proxies: LazyLock<Matcher>,
    /// Takes every address but those that the system exempts and reqwest does not know of.
    not_exempt: LazyLock<Matcher>,
    /// The second of each pair is for upgrades, which HTTP/2 does not have.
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

    /// The proxy's origin. There is none for this machine, which a proxy would take to mean its own.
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
    ) -> Result<reqwest::Response, Unsent> {
        let origin = request.url().origin().ascii_serialization();
        let unreachable = |cause: &str| {
            Unsent::Failed(Error::InternalError(Some(format!("cannot reach {origin}: {cause}"))))
        };
        if let Some(responder) = &self.responder {
            let (method, url) = (request.method().as_str(), request.url());
            let sent = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
            let unexpected = format!(
                "no `http` of the case fits {method} {url} {}",
                String::from_utf8_lossy(sent)
            );
            let (status, body) =
                responder(method, url, sent).ok_or_else(|| unreachable(unexpected.trim_end()))?;
            let response = http::Response::builder().status(status).body(body);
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
            Some(&Private(address)) => Unsent::Private(address),
            None if error.is_connect() => unreachable(&connect_failure(root_cause(&error))),
            None => Unsent::Failed(Error::ConnectionTerminated),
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

/// The TLS library's words for a failed handshake mean little to a user.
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

/// The outer errors only say that a request failed.
pub fn root_cause<'e>(
    error: &'e (dyn std::error::Error + 'static),
) -> &'e (dyn std::error::Error + 'static) {
    error.source().map_or(error, root_cause)
}
