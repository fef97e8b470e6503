//! `wasi:http`, sent by the host: every hop passes the gate, and only the host handles secrets.

mod body;
mod clients;
mod secret;

use std::time::Duration;

use bytes::Bytes;
use cas_policy::Effect;
use cas_signing::Right;
pub use clients::{Clients, Responder, extra_roots, is_loopback};
use http::{Method, StatusCode, header};
use http_body_util::BodyExt;
pub use secret::Secret;
use tokio::sync::SemaphorePermit;
use url::{Origin, Url};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::state::Call;

const PAGE_BYTES: usize = 64 << 10;
pub const MAX_REQUEST_PAGES: usize = (64 << 20) / PAGE_BYTES;
const MAX_REDIRECTS: usize = 5;

/// A provider address that the user configured, and the secret that is bound to its origin.
pub struct Endpoint {
    pub url: Url,
    pub secret: Option<Secret>,
}

/// A secret that a manifest wants sent to one of its fixed origins.
pub struct BoundSecret {
    pub origin: Origin,
    pub right: Right,
    pub optional: bool,
    /// Or why there is none.
    pub secret: Result<Secret, String>,
}

type Io = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Call {
    /// The client sets it, for each hop.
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
        // Decided here and not in the task, so that a denial is on record before the guest goes on.
        let url = Url::parse(&request.uri().to_string()).map_err(|_| Error::HttpRequestUriInvalid);
        let url = url.and_then(|url| self.admit(url));
        Box::new(async move {
            let response = call.exchange(url?, request).await?;
            Ok((response, Box::new(async { Ok(()) }) as Io))
        })
    }
}

impl Call {
    fn admit(&self, url: Url) -> Result<Url, Error> {
        let endpoint = self.scope.endpoint.as_ref().map(|endpoint| endpoint.url.origin());
        let effect = Effect::Http { origin: &url.origin(), endpoint: endpoint.as_ref() };
        self.pass(&effect).map(|()| url).map_err(|_| Error::HttpRequestDenied)
    }

    fn secret_for(&self, origin: &Origin) -> Result<Option<&Secret>, Error> {
        if let Some(endpoint) = self.scope.endpoint.as_ref().filter(|e| e.url.origin() == *origin) {
            return Ok(endpoint.secret.as_ref());
        }
        let Some(bound) = self.secrets.iter().find(|bound| bound.origin == *origin) else {
            return Ok(None);
        };
        if bound.optional && !(self.gate.rights().allows(&bound.right) && bound.secret.is_ok()) {
            return Ok(None);
        }
        self.pass(&Effect::Use(&bound.right)).map_err(|_| Error::HttpRequestDenied)?;
        bound.secret.as_ref().map(Some).map_err(|why| Error::InternalError(Some(why.clone())))
    }

    /// All of a call's requests in flight share one limit, since the host holds them.
    async fn collect(
        &self,
        mut body: WasiBody,
    ) -> Result<(Bytes, Vec<SemaphorePermit<'_>>), Error> {
        let (mut bytes, mut room) = (Vec::new(), Vec::new());
        while let Some(frame) = body.frame().await {
            let data = frame?.into_data().unwrap_or_default();
            let pages = (bytes.len() + data.len()).div_ceil(PAGE_BYTES);
            for _ in room.len()..pages {
                room.push(
                    self.request_pages
                        .try_acquire()
                        .map_err(|_| Error::HttpRequestBodySize(None))?,
                );
            }
            bytes.extend(data);
        }
        Ok((bytes.into(), room))
    }

    async fn exchange(
        &self,
        mut url: Url,
        request: http::Request<WasiBody>,
    ) -> Result<http::Response<WasiBody>, Error> {
        let (mut head, body) = request.into_parts();
        // A server answers TRACE with the request, secret and all.
        if matches!(head.method, Method::TRACE | Method::CONNECT) {
            return Err(Error::HttpRequestMethodInvalid);
        }
        // Held whole, so that it has a length and a redirect can send it again.
        let (mut body, _room) = self.collect(body).await?;

        for _ in 0..=MAX_REDIRECTS {
            let secret = self.secret_for(&url.origin())?;
            let mut hop = reqwest::Request::new(head.method.clone(), url.clone());
            *hop.headers_mut() = head.headers.clone();
            *hop.body_mut() = Some(body.clone()).filter(|body| !body.is_empty()).map(Into::into);
            if let Some(secret) = secret {
                secret.add_to(hop.headers_mut());
            }
            let response = self.code.runtime().clients.send(hop).await?;
            self.pulse.beat(Duration::ZERO);

            let Some(next) = redirect(&response) else {
                return Ok(body::for_guest(response.into(), secret, self.pulse.clone()));
            };
            if response.status() == StatusCode::SEE_OTHER {
                (head.method, body) = (Method::GET, Bytes::new());
                head.headers.remove(header::CONTENT_LENGTH);
            }
            if next.origin() != url.origin() {
                head.headers.remove(header::AUTHORIZATION);
                head.headers.remove(header::COOKIE);
            }
            url = self.admit(next)?;
        }
        Err(Error::InternalError(Some(format!("more than {MAX_REDIRECTS} redirects"))))
    }
}

fn redirect(response: &reqwest::Response) -> Option<Url> {
    let location = response.headers().get(header::LOCATION)?.to_str().ok()?;
    response.url().join(location).ok().filter(|_| response.status().is_redirection())
}
