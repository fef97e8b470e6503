//! Downloading a file over HTTPS.

use cas_api::{Code, Error};
use reqwest::{Certificate, Client, ClientBuilder, NoProxy, Proxy, StatusCode, redirect};
use url::Url;

use super::{
    CONNECT_TIMEOUT, READ_TIMEOUT, USER_AGENT, download, proxy, record, root_cause, roots,
    unreachable,
};
use crate::PluginRegistry;

/// Returns a builder for a client that speaks only HTTPS, or else one for an `is_plain` HTTP address.
pub fn client(registry: &PluginRegistry, is_plain: bool) -> Result<ClientBuilder, Error> {
    let bad = |cause: reqwest::Error| Error::usage(Code::Config, root_cause(&cause));
    let roots = roots(registry)?.into_iter().map(|der| Certificate::from_der(&der));
    let (builder, roots) = (Client::builder(), roots.collect::<Result<Vec<_>, _>>().map_err(bad)?);
    // The system's certificates are slow to load, and a small container has none.
    let mut builder =
        if is_plain { builder.tls_certs_only(roots) } else { builder.tls_certs_merge(roots) }
            .https_only(!is_plain)
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .user_agent(USER_AGENT);
    if let (Some(address), except) = proxy(registry, "https") {
        builder = builder
            .proxy(Proxy::https(address).map_err(bad)?.no_proxy(NoProxy::from_string(&except)));
    }
    Ok(builder)
}

/// Returns a client for `url` that uses the user's proxy and CA file, and follows no redirect.
pub fn http_client(registry: &PluginRegistry, url: &Url) -> Result<Client, Error> {
    let builder = client_for(registry, url)?.redirect(redirect::Policy::none());
    builder.build().map_err(|cause| Error::usage(Code::Config, root_cause(&cause)))
}

fn client_for(registry: &PluginRegistry, url: &Url) -> Result<ClientBuilder, Error> {
    let builder = client(registry, url.scheme() == "http")?;
    Ok(if cas_policy::is_loopback(url) && url.scheme() == "http" {
        builder.no_proxy()
    } else {
        builder
    })
}

/// Downloads `url`, following no redirect from HTTPS to HTTP. The inner `Err` is an unsuccessful status.
pub async fn get(
    registry: &PluginRegistry,
    url: &Url,
    limit: usize,
) -> Result<Result<Vec<u8>, StatusCode>, Error> {
    let failed = |cause: reqwest::Error| unreachable(url, root_cause(&cause));
    let guard = registry.guard().clone();
    let log = move |url: &Url| record(&guard, "GET", &url.origin().ascii_serialization(), 0);
    log(url)?;
    let redirects = redirect::Policy::custom(move |hop| match log(hop.url()) {
        Ok(()) => redirect::Policy::default().redirect(hop),
        Err(error) => hop.error(error),
    });
    let client = client_for(registry, url)?.redirect(redirects).build().map_err(failed)?;
    let response = client.get(url.clone()).send().await.map_err(failed)?;
    if !response.status().is_success() {
        return Ok(Err(response.status()));
    }
    let total = response.content_length().unwrap_or(0);
    download(registry, url, (total, limit), response.bytes_stream()).await.map(Ok)
}
