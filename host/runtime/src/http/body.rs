//! A response on its way to the guest.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http::HeaderValue;
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use wasmtime_wasi_http::{Error, WasiBody};

use super::secret::{Mask, Secret};
use crate::limits::Pulse;

/// Masks the secret, and counts every byte, keep-alives included, as a sign of life.
pub(super) fn for_guest(
    mut response: http::Response<reqwest::Body>,
    secret: Option<&Secret>,
    pulse: Pulse,
) -> http::Response<WasiBody> {
    let mask = secret.and_then(Secret::mask);
    for value in response.headers_mut().values_mut() {
        if mask.as_ref().is_some_and(|mask| mask.finds(value.as_bytes())) {
            *value = HeaderValue::from_static("*");
        }
    }
    response.map(|inner| Watched { inner: Some(inner), mask, pulse }.boxed_unsync())
}

struct Watched {
    /// `None` once it has ended.
    inner: Option<reqwest::Body>,
    mask: Option<Mask>,
    pulse: Pulse,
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
