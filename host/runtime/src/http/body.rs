//! A response on its way to the guest.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header};
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use tokio::{runtime::Handle, time::timeout};
use wasmtime_wasi_http::{Error, WasiBody};

use super::secret::{Mask, Secret};
use crate::limits::Pulse;

const LONGEST_DRAIN: Duration = Duration::from_millis(100);

pub(super) fn is_compressed(headers: &HeaderMap) -> bool {
    let mut codings = [header::CONTENT_ENCODING, header::TRANSFER_ENCODING]
        .into_iter()
        .flat_map(|name| headers.get_all(name));
    codings
        .any(|it| !matches!(&*it.as_bytes().to_ascii_lowercase(), b"" | b"identity" | b"chunked"))
}

/// Masks the secret, and counts every byte, keep-alives included, as a sign of life.
pub(super) fn for_guest(
    mut response: http::Response<reqwest::Body>,
    secret: Option<&Secret>,
    pulse: Pulse,
) -> http::Response<WasiBody> {
    if let Some(secret) = secret {
        let headers = response.headers_mut();
        let names = headers.keys().filter(|name| secret.is_in(name.as_ref())).cloned();
        names.collect::<Vec<_>>().into_iter().for_each(|name| _ = headers.remove(name));
        for value in headers.values_mut().filter(|value| secret.is_in(value.as_bytes())) {
            *value = HeaderValue::from_static("*");
        }
    }
    let mask = secret.map(Secret::mask);
    response.map(|inner| Watched { inner: Some(inner), mask, pulse }.boxed_unsync())
}

struct Watched {
    /// `None` once it has ended.
    inner: Option<reqwest::Body>,
    mask: Option<Mask>,
    pulse: Pulse,
}

/// A guest stops at its service's end mark, which may come a moment before the body's own end.
/// Unless that is read too, the connection cannot serve the next request.
impl Drop for Watched {
    fn drop(&mut self) {
        if let Some((mut rest, tokio)) = self.inner.take().zip(Handle::try_current().ok()) {
            let drain = async move { while let Some(Ok(_)) = rest.frame().await {} };
            tokio.spawn(async { timeout(LONGEST_DRAIN, drain).await });
        }
    }
}

impl Body for Watched {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        while let Some(inner) = &mut self.inner {
            let data = match ready!(Pin::new(inner).poll_frame(context)) {
                Some(Ok(frame)) => {
                    self.pulse.beat(Duration::ZERO);
                    // Trailers would pass by the mask, so they are dropped.
                    let data = frame.into_data().unwrap_or_default();
                    self.mask.as_mut().map(|mask| mask.push(&data)).unwrap_or(data)
                }
                Some(Err(_)) => return Poll::Ready(Some(Err(Error::ConnectionTerminated))),
                None => {
                    self.inner = None;
                    self.mask.take().map(Mask::rest).unwrap_or_default()
                }
            };
            if !data.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(data))));
            }
        }
        Poll::Ready(None)
    }
}
