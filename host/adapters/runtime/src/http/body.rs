//! Prepares an HTTP response for the guest.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::{HeaderMap, HeaderValue, header};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::{runtime::Handle, task::yield_now, time::timeout};
use wasmtime_wasi_http::{Error, WasiBody};

use super::secret::{Mask, Secret};
use crate::limits::Heartbeat;

const BATCH_BYTES: usize = 32 << 10;
const LONGEST_DRAIN: Duration = Duration::from_millis(100);

pub(super) fn is_compressed(headers: &HeaderMap) -> bool {
    let mut codings = [header::CONTENT_ENCODING, header::TRANSFER_ENCODING]
        .into_iter()
        .flat_map(|name| headers.get_all(name));
    codings
        .any(|it| !matches!(&*it.as_bytes().to_ascii_lowercase(), b"" | b"identity" | b"chunked"))
}

/// Masks the secret in a response, and counts every byte, keep-alives included, as a heartbeat.
pub(super) fn for_guest(
    mut response: http::Response<reqwest::Body>,
    secret: Option<&Secret>,
    heartbeat: Heartbeat,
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
    response.map(|inner| {
        StreamBody::new(in_batches(Watched { inner: Some(inner), mask, heartbeat }).fuse())
            .boxed_unsync()
    })
}

/// Joins the chunks that have already arrived. A stream's chunks are tiny, and each one costs a
/// call into the guest and wakes every thread on the way to the screen.
fn in_batches(body: Watched) -> impl Stream<Item = Result<Frame<Bytes>, Error>> {
    stream::unfold((body, None), async |(mut body, mut failure)| {
        let mut batch = Vec::new();
        while batch.len() < BATCH_BYTES && failure.is_none() {
            let next = tokio::select! {
                biased;
                next = body.next() => next,
                // Yield once, since the connection's task hands over only one chunk at a time.
                () = yield_now(), if !batch.is_empty() => break,
            };
            match next {
                Some(Ok(data)) => batch.extend_from_slice(&data),
                Some(Err(error)) => failure = Some(error),
                None => break,
            }
        }
        let item =
            if batch.is_empty() { Err(failure.take()?) } else { Ok(Frame::data(batch.into())) };
        Some((item, (body, failure)))
    })
}

struct Watched {
    /// The body, or `None` once it has ended.
    inner: Option<reqwest::Body>,
    mask: Option<Mask>,
    heartbeat: Heartbeat,
}

/// Briefly drains the rest of the body, so that the connection can be reused. A guest stops reading
/// at its service's end marker, which may come just before the end of the body.
impl Drop for Watched {
    fn drop(&mut self) {
        if let Some((mut rest, tokio)) = self.inner.take().zip(Handle::try_current().ok()) {
            let drain = async move { while let Some(Ok(_)) = rest.frame().await {} };
            tokio.spawn(async { timeout(LONGEST_DRAIN, drain).await });
        }
    }
}

impl Watched {
    /// Returns the next chunk, masked. This is cancel-safe.
    async fn next(&mut self) -> Option<Result<Bytes, Error>> {
        Some(match self.inner.as_mut()?.frame().await {
            Some(Ok(frame)) => {
                self.heartbeat.beat(Duration::ZERO);
                // Drop trailers, since they would bypass the mask.
                let data = frame.into_data().unwrap_or_default();
                Ok(self.mask.as_mut().map(|mask| mask.push(&data)).unwrap_or(data))
            }
            Some(Err(_)) => Err(Error::ConnectionTerminated),
            None => {
                self.inner = None;
                Ok(self.mask.take().map(Mask::rest).unwrap_or_default())
            }
        })
    }
}
