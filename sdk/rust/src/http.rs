//! A small blocking client over `wasi:http`. Any other `wasi:http` client works as well.
//!
//! The host sends each request. It checks the origin, adds secrets, follows redirects and applies
//! the user's proxy and certificates.

use std::time::Duration;

use wasip2::{
    clocks::monotonic_clock::subscribe_duration,
    http::{
        outgoing_handler,
        types::{
            ErrorCode, Fields, IncomingBody, IncomingResponse, Method, OutgoingBody,
            OutgoingRequest, Scheme, http_error_code,
        },
    },
    io::poll::{Pollable, poll},
    io::streams::{InputStream, OutputStream, StreamError},
};

use crate::{Error, ErrorKind};

const READ_BYTES: u64 = 64 << 10;
const MAX_BODY_BYTES: usize = 16 << 20;

#[derive(Clone, Debug)]
pub struct Request {
    method: String,
    url: String,
    headers: Vec<(String, Vec<u8>)>,
    body: Option<Vec<u8>>,
    limit: Option<Duration>,
}

/// Fields drop in order, and a child resource must go before its parent.
pub struct Response {
    stream: InputStream,
    _body: IncomingBody,
    head: IncomingResponse,
    deadline: Option<Pollable>,
}

impl Request {
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        let method = method.to_ascii_uppercase();
        Self { method, url: url.into(), headers: Vec::new(), body: None, limit: None }
    }

    pub fn get(url: impl Into<String>) -> Self {
        Self::new("GET", url)
    }

    pub fn post_json(url: impl Into<String>, body: &serde_json::Value) -> Self {
        Self::new("POST", url).body(body.to_string()).header("content-type", "application/json")
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: Some(body.into()), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.into()));
        self
    }

    /// Gives up after this long in all. Without it, only the host's limit on silence applies, and
    /// that ends the whole call.
    pub fn within(self, limit: Duration) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// Returns once the response's headers have come, whatever its status.
    pub fn send(&self) -> Result<Response, Error> {
        let request = self.outgoing().ok_or_else(|| {
            Error::new(ErrorKind::Invalid, "bad-request", format!("cannot request {}", self.url))
        })?;
        let body = request.body().map_err(|()| lost())?;
        let pending = outgoing_handler::handle(request, None).map_err(transport)?;
        // When a write fails, the response tells why.
        if let (Some(bytes), Ok(stream)) = (&self.body, body.write()) {
            let _ = write_all(&stream, bytes);
        }
        let _ = OutgoingBody::finish(body, None);

        let deadline = self.limit.map(|limit| subscribe_duration(limit.as_nanos() as u64));
        wait(&pending.subscribe(), deadline.as_ref())?;
        let head = pending.get().and_then(Result::ok).ok_or_else(lost)?.map_err(transport)?;
        let body = head.consume().map_err(|()| lost())?;
        Ok(Response { stream: body.stream().map_err(|()| lost())?, _body: body, head, deadline })
    }

    fn outgoing(&self) -> Option<OutgoingRequest> {
        let (scheme, rest) = match self.url.split_once("://")? {
            ("http", rest) => (Scheme::Http, rest),
            ("https", rest) => (Scheme::Https, rest),
            _ => return None,
        };
        let (authority, path) = rest.find(['/', '?']).map_or((rest, "/"), |at| rest.split_at(at));
        let request = OutgoingRequest::new(Fields::from_list(&self.headers).ok()?);
        request.set_method(&Method::Other(self.method.clone())).ok()?;
        request.set_scheme(Some(&scheme)).ok()?;
        request.set_authority(Some(authority)).ok()?;
        let slash = if path.starts_with('/') { "" } else { "/" };
        request.set_path_with_query(Some(&format!("{slash}{path}"))).ok()?;
        Some(request)
    }
}

impl Response {
    pub fn status(&self) -> u16 {
        self.head.status()
    }

    pub fn header(&self, name: &str) -> Option<String> {
        String::from_utf8(self.head.headers().get(name).pop()?).ok()
    }

    /// The next bytes of the body, or `None` at its end.
    pub fn chunk(&mut self) -> Result<Option<Vec<u8>>, Error> {
        if self.deadline.is_some() {
            wait(&self.stream.subscribe(), self.deadline.as_ref())?;
        }
        match self.stream.blocking_read(READ_BYTES) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(StreamError::Closed) => Ok(None),
            Err(StreamError::LastOperationFailed(cause)) => {
                Err(http_error_code(&cause).map_or_else(lost, transport))
            }
        }
    }

    /// The rest of the body, up to 16 MiB.
    pub fn text(mut self) -> Result<String, Error> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk()? {
            bytes.extend(chunk);
            if bytes.len() > MAX_BODY_BYTES {
                let message = "the response is larger than 16 MiB";
                return Err(Error::new(ErrorKind::Failed, "too-large", message));
            }
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

fn wait(ready: &Pollable, deadline: Option<&Pollable>) -> Result<(), Error> {
    let awaited: Vec<_> = [ready].into_iter().chain(deadline).collect();
    let late =
        || Error::new(ErrorKind::Unavailable, "timeout", "the server did not answer in time");
    poll(&awaited).contains(&0).then_some(()).ok_or_else(late)
}

fn write_all(stream: &OutputStream, mut bytes: &[u8]) -> Result<(), StreamError> {
    while !bytes.is_empty() {
        stream.subscribe().block();
        let room = usize::try_from(stream.check_write()?).unwrap_or(usize::MAX);
        let (now, later) = bytes.split_at(room.min(bytes.len()));
        stream.write(now)?;
        bytes = later;
    }
    stream.blocking_flush()
}

fn lost() -> Error {
    Error::new(ErrorKind::Unavailable, "cut", "the connection was lost; the reply is incomplete")
}

fn transport(code: ErrorCode) -> Error {
    match code {
        ErrorCode::HttpRequestDenied => {
            Error::new(ErrorKind::Denied, "denied", "the host refused the request")
        }
        ErrorCode::InternalError(Some(cause)) => {
            Error::new(ErrorKind::Unavailable, "unreachable", cause)
        }
        _ => lost(),
    }
}
