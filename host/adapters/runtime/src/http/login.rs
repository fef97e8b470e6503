//! The requests that the host makes for a plugin's login, and the use of its token in the plugin's
//! own requests. The login's requests follow no redirect, and their contents are never logged.

use std::{sync::Arc, time::Duration};

use cas_api::{Code, Error, ErrorKind};
use cas_policy::{Effect, Permissions, audit::Event};
use cas_signing::{LoginTerms, Right, origins::has_public_name};
use url::Url;

use super::{
    BoundSecret, Clients,
    clients::{Route, SendError},
};
use crate::{Runtime, state::Call};

pub(super) const LONGEST_REQUEST: Duration = Duration::from_secs(30);
/// A renewal may first have to wait for one in another process.
const LONGEST_RENEWAL: Duration = Duration::from_secs(90);
const MAX_RESPONSE_BYTES: usize = 64 << 10;

/// Sends the requests of one login, each after the permission check.
pub struct LoginClient {
    clients: Arc<Clients>,
    permissions: Permissions,
    right: Right,
}

impl LoginClient {
    /// Creates a client. `permissions` must allow `right`, and connections to the login's origins.
    pub fn new(runtime: &Runtime, permissions: Permissions, right: Right) -> Self {
        Self { clients: runtime.clients.clone(), permissions, right }
    }

    /// Fails, and logs the denial, unless the login is allowed at every one of its origins.
    pub fn check(&self) -> Result<(), Error> {
        let (current, terms) = (self.permissions.current()?, self.terms()?);
        for origin in &terms.origins {
            current.check(&Effect::Secret { right: &self.right, name: terms.name, origin })?;
            current.check(&Effect::Http { origin, is_endpoint: false })?;
        }
        Ok(())
    }

    /// Logs an audit event in the plugin's name.
    pub fn record(&self, event: Event) -> Result<(), Error> {
        self.permissions.current()?.record(event)
    }

    /// Posts `request`, and returns the status and the body of the response.
    pub async fn post(
        &self,
        request: http::Request<Vec<u8>>,
    ) -> Result<http::Response<Vec<u8>>, Error> {
        let (head, body) = request.into_parts();
        let url =
            Url::parse(&head.uri.to_string()).map_err(|cause| Error::failed(Code::Http, cause))?;
        let origin = url.origin().ascii_serialization();
        let route = self.admit(&url, body.len())?;
        let mut request = reqwest::Request::new(http::Method::POST, url);
        *request.headers_mut() = head.headers;
        *request.body_mut() = Some(body.into());
        *request.timeout_mut() = Some(LONGEST_REQUEST);

        let silent = || Error::failed(Code::Unreachable, format!("{origin} did not answer"));
        let response = match self.clients.send(request, route).await {
            Ok(response) => response,
            Err(SendError::Private(address)) => {
                let private = Effect::Private { origin: &origin, is_chosen: false };
                let denial = self.permissions.current()?.check(&private).err();
                return Err(denial
                    .unwrap_or_else(silent)
                    .hint(format!("Its name leads to {address}.")));
            }
            Err(SendError::Failed(wasmtime_wasi_http::Error::InternalError(Some(why)))) => {
                return Err(Error::failed(Code::Unreachable, why));
            }
            Err(SendError::Failed(_)) => return Err(silent()),
        };
        read_whole(response, &origin, true).await
    }

    fn terms(&self) -> Result<LoginTerms<'_>, Error> {
        LoginTerms::of(&self.right).ok_or_else(|| Error::failed(Code::Bug, "that is no login"))
    }

    /// Checks and logs a request of `bytes`, and returns its route.
    fn admit(&self, url: &Url, bytes: usize) -> Result<Route, Error> {
        self.check()?;
        let (current, origin) = (self.permissions.current()?, &url.origin().ascii_serialization());
        current.check(&Effect::Http { origin, is_endpoint: false })?;
        let (proxy, private) =
            (self.clients.proxy_for(url), Effect::Private { origin, is_chosen: false });
        let route = match &proxy {
            Some(proxy) => current.check(&Effect::Proxy(proxy)).map(|()| Route::Proxy)?,
            None if has_public_name(origin) && !current.allows(&private) => Route::Public,
            None => Route::Anywhere,
        };
        let (secret, proxy) = (Some(self.terms()?.name), proxy.as_deref());
        let event = Event::Request { origin, method: "POST", bytes, secret, proxy, contents: None };
        current.record(event).map(|()| route)
    }
}

/// Reads a response of a login, which is never large.
pub(super) async fn read_whole(
    mut response: reqwest::Response,
    origin: &str,
    has_body: bool,
) -> Result<http::Response<Vec<u8>>, Error> {
    let silent = |_| Error::failed(Code::Unreachable, format!("{origin} did not answer"));
    let mut whole: http::Response<Vec<u8>> = http::Response::new(Vec::new());
    (*whole.status_mut(), *whole.headers_mut()) = (response.status(), response.headers().clone());
    // Some servers give JSON another type, which the OAuth library would refuse.
    whole.headers_mut().remove(http::header::CONTENT_TYPE);
    while has_body && let Some(chunk) = response.chunk().await.map_err(silent)? {
        whole.body_mut().extend_from_slice(&chunk);
        if whole.body().len() > MAX_RESPONSE_BYTES {
            let why = format!("{origin} sent more than {} KiB", MAX_RESPONSE_BYTES >> 10);
            return Err(Error::failed(Code::TooLarge, why));
        }
    }
    Ok(whole)
}

impl Call {
    /// Returns the secret that is bound to `url`. For a login, it holds a token that is valid now.
    pub(super) async fn current_secret(&self, url: &Url) -> Result<Option<BoundSecret>, Error> {
        let Some(mut bound) = self.bound_to(url).cloned() else { return Ok(None) };
        let Some(source) = bound.token_source.clone() else { return Ok(Some(bound)) };
        let origin = url.origin().ascii_serialization();
        let is_allowed = self.with_permissions(|current| {
            self.check_origin(current, url).map(|()| current.allows(&bound.effect(&origin)))
        })?;
        if !is_allowed {
            return Ok(Some(bound));
        }
        self.heartbeat.beat(LONGEST_RENEWAL);
        // A blocking task runs to its end even if the call is cancelled, so no new token is lost.
        let renewed =
            tokio::task::spawn_blocking(cas_ports::work::inherit_blocking(move || source())).await;
        self.heartbeat.beat(Duration::ZERO);
        bound.secret = match renewed {
            Ok(Ok(renewed)) => renewed.secret,
            Ok(Err(denial)) if denial.kind == ErrorKind::Refused => {
                return self.unless_denied(|| Err(denial));
            }
            Ok(Err(error)) => Err(error.to_string()),
            Err(_) => Err("the login could not be renewed".into()),
        };
        Ok(Some(bound))
    }
}
