//! An HTTP client with which a host adapter reaches one configured address. It follows no redirect.

use std::sync::Arc;

use cas_api::{Code, Error};
use cas_policy::{Effect, Permissions, audit::Event};
use cas_signing::origins::has_public_name;
use http::HeaderMap;
use url::Url;

use super::{BoundSecret, clients::Route};
use crate::Runtime;

pub struct Channel {
    permissions: Arc<Permissions>,
    origin: String,
    proxy: Option<String>,
    route: Route,
    secret: Option<BoundSecret>,
    /// The client. It adds the secret to every request, so use it only for that address.
    pub client: reqwest::Client,
}

impl Channel {
    pub fn new(
        runtime: &Runtime,
        permissions: Arc<Permissions>,
        url: &Url,
        mut headers: HeaderMap,
        secret: Option<BoundSecret>,
    ) -> Result<Self, Error> {
        let (origin, proxy) = (url.origin().ascii_serialization(), runtime.clients.proxy_for(url));
        let private = Effect::Private { origin: &origin, is_chosen: true };
        let route = match proxy {
            Some(_) => Route::Proxy,
            None if has_public_name(&origin) && !permissions.current()?.allows(&private) => {
                Route::Public
            }
            None => Route::Anywhere,
        };
        if let Some(bound) = &secret {
            let secret = bound.secret.as_ref().map_err(|why| Error::usage(Code::Secret, why))?;
            secret.add_to(&mut headers);
        }
        let client = runtime.clients.build(route, headers, false);
        let client = client.map_err(|cause| Error::failed(Code::Http, cause))?;
        Ok(Self { permissions, origin, proxy, route, secret, client })
    }

    /// Runs the permission check and logs a request of `bytes`. Call it before every request.
    pub fn admit(&self, bytes: usize) -> Result<(), Error> {
        self.admit_as("POST", bytes)
    }

    /// Checks, logs and sends one request of a login to the channel's origin, and returns the response.
    pub async fn exchange(
        &self,
        request: http::Request<Vec<u8>>,
    ) -> Result<http::Response<Vec<u8>>, Error> {
        let failed = |cause: reqwest::Error| {
            Error::failed(
                Code::Unreachable,
                format!("cannot reach {}: {}", self.origin, super::root_cause(&cause)),
            )
        };
        self.admit_as(request.method().as_str(), request.body().len())?;
        let mut request = reqwest::Request::try_from(request).map_err(failed)?;
        *request.timeout_mut() = Some(super::login::LONGEST_REQUEST);
        let response = self.client.execute(request).await.map_err(failed)?;
        // A server that takes the request may answer with a stream that never ends.
        let has_body = !response
            .headers()
            .get("content-type")
            .is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"));
        super::login::read_whole(response, &self.origin, has_body).await
    }

    fn admit_as(&self, method: &str, bytes: usize) -> Result<(), Error> {
        let (current, origin, proxy) =
            (self.permissions.current()?, &*self.origin, self.proxy.as_deref());
        let may_be_private = self.route == Route::Anywhere && has_public_name(origin);
        let effects = [
            Some(Effect::Http { origin, is_endpoint: false }),
            may_be_private.then_some(Effect::Private { origin, is_chosen: true }),
            proxy.map(Effect::Proxy),
            self.secret.as_ref().map(|bound| bound.effect(origin)),
        ];
        effects.iter().flatten().try_for_each(|effect| current.check(effect))?;
        let secret = self.secret.as_ref().map(|bound| &*bound.name);
        let event = Event::Request { origin, method, bytes, secret, proxy, contents: None };
        current.record(event)
    }

    /// Masks the secret in `text`. Pass everything that the server sends through this.
    pub fn masked(&self, text: &str) -> String {
        let Some(Ok(secret)) = self.secret.as_ref().map(|bound| &bound.secret) else {
            return text.to_owned();
        };
        String::from_utf8_lossy(&secret.masked(text.as_bytes())).into_owned()
    }
}
