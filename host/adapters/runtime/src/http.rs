//! The host's `wasi:http`. Every hop passes the permission check, and only the host sees secrets.

mod address;
mod body;
mod channel;
mod clients;
mod consent;
mod egress;
mod git_relay;
mod login;
mod secret;
mod tls;
mod websocket;

use std::time::Duration;

pub use address::Resolver;
use bytes::Bytes;
use cas_policy::{Effect, PermissionCheck, Rule, audit::Event};
use cas_signing::origins::has_public_name;
pub use channel::Channel;
pub use clients::{Clients, Responder, USER_AGENT, connect_failure, root_cause};
use clients::{Route, SendError};
pub use egress::CommandEgress;
use http::{Method, StatusCode, header};
use http_body_util::BodyExt;
pub use login::LoginClient;
pub use secret::{BoundSecret, Secret};
pub use tls::extra_roots;
use tokio::sync::SemaphorePermit;
use url::Url;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};
pub use websocket::Socket;

use crate::state::Call;

const PAGE_BYTES: usize = 64 << 10;
pub const MAX_REQUEST_PAGES: usize = (64 << 20) / PAGE_BYTES;
const MAX_REDIRECTS: usize = 5;
/// The response header that tells the guest the final URL after redirects.
const LOCATION: header::HeaderName = header::HeaderName::from_static("cas-location");
const MAX_METHOD_BYTES: usize = 16;
/// How much of a request's body is logged, if the policy asks for contents to be logged.
const LOGGED_BODY_BYTES: usize = 1 << 20;

/// A provider's or a channel's address, and the secret that is bound to its origin.
pub struct Endpoint {
    pub url: Url,
    /// Whether the user configured the address. Otherwise it is the manifest's default.
    pub is_chosen: bool,
    pub secret: Option<BoundSecret>,
    /// The user's own headers for that origin. The plugin is not told of them.
    pub headers: http::HeaderMap,
}

impl Endpoint {
    pub fn new(url: Url, is_chosen: bool, secret: Option<BoundSecret>) -> Self {
        Self { url, is_chosen, secret, headers: http::HeaderMap::new() }
    }
}

type Io = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Call {
    /// Returns false, since the HTTP client sets `Host` itself for each hop.
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Io,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Io), Error>> + Send> {
        let call = self.clone();
        // Check here and not in the task, so that a denial is recorded before the guest continues.
        let url = Url::parse(&request.uri().to_string()).map_err(|_| Error::HttpRequestUriInvalid);
        let url = url.and_then(|url| {
            self.with_permissions(|current| self.check_origin(current, &url)).map_err(denied)?;
            Ok(url)
        });
        Box::new(cas_ports::work::inherit(async move {
            let response = call.exchange(url?, request).await?;
            Ok((response, Box::new(async { Ok(()) }) as Io))
        }))
    }
}

impl Call {
    fn endpoint_at(&self, url: &Url) -> Option<&Endpoint> {
        self.scope.endpoint.as_deref().filter(|endpoint| endpoint.url.origin() == url.origin())
    }

    fn bound_to(&self, url: &Url) -> Option<&BoundSecret> {
        let of_endpoint = self.endpoint_at(url).and_then(|endpoint| endpoint.secret.as_ref());
        of_endpoint.or(self.secrets.iter().find(|it| it.origin == url.origin()))
    }

    fn private<'o>(&self, url: &Url, origin: &'o str) -> Effect<'o> {
        Effect::Private { origin, is_chosen: self.endpoint_at(url).is_some_and(|it| it.is_chosen) }
    }

    /// Checks a request's origin, proxy and secret, and returns its route and the secret to send.
    /// Logs the request, unless it cannot be sent because its secret is missing.
    fn admit<'s>(
        &self,
        current: &PermissionCheck,
        (method, url, body): (&Method, &Url, &[u8]),
        bound: Option<&'s BoundSecret>,
    ) -> Result<(Route, Option<&'s BoundSecret>), cas_api::Error> {
        self.check_origin(current, url)?;
        let origin = &url.origin().ascii_serialization();
        let proxy = self.code.runtime().clients.proxy_for(url);
        let route = match &proxy {
            Some(proxy) => current.check(&Effect::Proxy(proxy)).map(|()| Route::Proxy)?,
            None if has_public_name(origin) && !current.allows(&self.private(url, origin)) => {
                Route::Public
            }
            None => Route::Anywhere,
        };
        let is_due = |bound: &&BoundSecret| {
            !bound.optional || (bound.secret.is_ok() && current.allows(&bound.effect(origin)))
        };
        let bound = bound.filter(is_due);
        bound.map(|bound| current.check(&bound.effect(origin))).transpose()?;
        if bound.is_none_or(|bound| bound.secret.is_ok()) {
            let logged = &body[..body.len().min(LOGGED_BODY_BYTES)];
            let text = current.policy.audits_contents().then(|| String::from_utf8_lossy(logged));
            let sent = bound.filter(|it| it.secret.as_ref().is_ok_and(|it| it.goes_to(url)));
            current.record(Event::Request {
                origin,
                method: method.as_str().get(..MAX_METHOD_BYTES).unwrap_or(method.as_str()),
                bytes: body.len(),
                secret: sent.map(|it| &*it.name),
                proxy: proxy.as_deref(),
                contents: text.as_deref().map(|text| [&url[url::Position::BeforePath..], text]),
            })?;
        }
        Ok((route, bound))
    }

    /// Denies a response in which the secret could reach the guest unmasked.
    fn refuse_echo(&self, bound: &BoundSecret, how: &str) -> Error {
        let (origin, name) = (bound.origin.ascii_serialization(), &bound.name);
        let _ = self.with_permissions::<()>(|current| {
            let rule = Rule::built_in("the protection of secrets");
            let action = format!("get an answer from {origin} that {how} {name}");
            Err(current.deny(action, bound.effect(&origin).right(), rule))
        });
        Error::HttpRequestDenied
    }

    /// Buffers a request body in host memory. All of a call's requests in flight share one limit.
    async fn collect(
        &self,
        mut body: WasiBody,
    ) -> Result<(Bytes, Vec<SemaphorePermit<'_>>), Error> {
        let (mut bytes, mut room) = (Vec::new(), Vec::new());
        while let Some(frame) = body.frame().await {
            let data = frame?.into_data().unwrap_or_default();
            let pages = (bytes.len() + data.len()).div_ceil(PAGE_BYTES);
            for _ in room.len()..pages {
                let page = self.request_pages.try_acquire();
                room.push(page.map_err(|_| Error::HttpRequestBodySize(None))?);
            }
            bytes.extend(data);
        }
        Ok((bytes.into(), room))
    }

    /// Checks and sends one request. Returns the response and the secret that it may echo.
    async fn hop(
        &self,
        method: &Method,
        url: &Url,
        mut headers: http::HeaderMap,
        body: &Bytes,
    ) -> Result<(reqwest::Response, Option<BoundSecret>), Error> {
        self.obtain_consent(url).await.map_err(denied)?;
        let bound = self.current_secret(url).await.map_err(denied)?;
        let (route, bound) = self
            .with_permissions(|current| self.admit(current, (method, url, body), bound.as_ref()))
            .map_err(denied)?;
        let secret = bound.map(|bound| bound.secret.as_ref()).transpose();
        let secret = secret.map_err(|why| Error::InternalError(Some(why.clone())))?;
        self.endpoint_at(url).iter().for_each(|it| headers.extend(it.headers.clone()));
        secret.iter().for_each(|secret| secret.add_to(&mut headers));
        let filled = secret.and_then(|secret| secret.put_into(url, body));
        filled.iter().for_each(|_| _ = headers.remove(header::CONTENT_LENGTH));
        let mut hop = reqwest::Request::new(method.clone(), url.clone());
        *hop.headers_mut() = headers;
        *hop.body_mut() =
            filled.or(Some(body.clone())).filter(|body| !body.is_empty()).map(Into::into);
        match self.code.runtime().clients.send(hop, route).await {
            Ok(response) => {
                self.heartbeat.beat(Duration::ZERO);
                Ok((response, bound.cloned()))
            }
            Err(SendError::Failed(error)) => Err(error),
            Err(SendError::Private(address)) => {
                let origin = url.origin().ascii_serialization();
                let led =
                    |denial: cas_api::Error| denial.hint(format!("Its name leads to {address}."));
                let _ = self.with_permissions(|current| {
                    current.check(&self.private(url, &origin)).map_err(led)
                });
                Err(Error::HttpRequestDenied)
            }
        }
    }

    async fn exchange(
        &self,
        mut url: Url,
        request: http::Request<WasiBody>,
    ) -> Result<http::Response<WasiBody>, Error> {
        let (mut head, body) = request.into_parts();
        // TRACE and TRACK echo the request with its secret, and CONNECT can tunnel anywhere.
        let (method, forbidden) = (head.method.as_str(), ["TRACE", "TRACK", "CONNECT"]);
        if let Some(method) = forbidden.iter().find(|it| it.eq_ignore_ascii_case(method)) {
            let rule = Rule::built_in("the list of HTTP methods");
            let deny = |current: &PermissionCheck| {
                current.deny(format!("send {method}"), format!("method:{method}"), rule)
            };
            return self.with_permissions(|current| Err(deny(current))).map_err(denied);
        }
        // Buffer the whole body, so that it has a length and can be sent again after a redirect.
        let (mut body, _room) = self.collect(body).await?;

        for hops in 0..=MAX_REDIRECTS {
            let (response, bound) =
                self.hop(&head.method, &url, head.headers.clone(), &body).await?;
            let bound = bound.as_ref();
            let secret = bound.and_then(|bound| bound.secret.as_ref().ok());
            let next = redirect(&response);
            if let Some((bound, secret)) = bound.zip(secret) {
                if next.as_ref().is_some_and(|next| secret.is_in_address(next)) {
                    return Err(self.refuse_echo(bound, "redirects to an address with"));
                } else if next.is_none() && body::is_compressed(response.headers()) {
                    return Err(self.refuse_echo(bound, "is compressed, and so may hide"));
                }
            }
            let Some(next) = next else {
                // A short model key is a placeholder, and may also be a word in the reply.
                let is_reply = self.endpoint_at(&url).is_some() && response.status().is_success();
                let secret = secret.filter(|secret| !(is_reply && secret.is_short()));
                let mut response = http::Response::from(response);
                response.headers_mut().remove(LOCATION);
                let moved = header::HeaderValue::from_str(url.as_str()).ok().filter(|_| hops > 0);
                response.headers_mut().extend(moved.map(|url| (LOCATION, url)));
                return Ok(body::for_guest(response, secret, self.heartbeat.clone()));
            };
            if response.status() == StatusCode::SEE_OTHER {
                (head.method, body) = (Method::GET, Bytes::new());
                head.headers.remove(header::CONTENT_LENGTH);
            }
            if next.origin() != url.origin() {
                head.headers.remove(header::AUTHORIZATION);
                head.headers.remove(header::COOKIE);
            }
            url = next;
        }
        Err(Error::InternalError(Some(format!("more than {MAX_REDIRECTS} redirects"))))
    }
}

/// Converts a denial for the guest. The call has recorded the original, and will fail with it.
fn denied(_: cas_api::Error) -> Error {
    Error::HttpRequestDenied
}

fn redirect(response: &reqwest::Response) -> Option<Url> {
    let location = response.headers().get(header::LOCATION)?.to_str().ok()?;
    response.url().join(location).ok().filter(|_| response.status().is_redirection())
}
