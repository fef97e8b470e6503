//! An HTTP/2 transport over the local socket, for the generated gRPC clients.

use std::{
    io::ErrorKind::{self, ConnectionRefused, InvalidInput, NotADirectory, NotFound},
    task::{Context, Poll},
    time::Duration,
};

use cas_api::{Code, Error};
use cas_grpc::{
    VERSION, VERSION_KEY,
    local::Folder,
    pb::{backend_client::BackendClient, workbench_client::WorkbenchClient},
};
use http::{HeaderValue, Request, Response, Uri};
use hyper::{body::Incoming, client::conn::http2};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tonic::{body::Body, codegen::BoxFuture};

/// A backend that takes longer than this to report its status is treated as hung.
pub const STATUS_TIMEOUT: Duration = Duration::from_secs(5);
const PING_INTERVAL: Duration = Duration::from_secs(10);
/// The errors that mean no backend is running. `InvalidInput` is a path too long for a socket.
const NOT_RUNNING: [ErrorKind; 4] = [NotFound, NotADirectory, ConnectionRefused, InvalidInput];

#[derive(Clone)]
pub struct Channel(http2::SendRequest<Body>);

#[derive(Clone)]
pub struct Connection(Channel);

impl Connection {
    /// Connects to the backend's socket. Returns `None` if no backend is running.
    pub async fn open(folder: &Folder) -> Result<Option<Self>, Error> {
        let failed = |cause: &dyn std::error::Error| {
            let why = format!("cannot use {}: {cause}", folder.socket().display());
            Error::failed(Code::Backend, why)
        };
        let stream = match folder.connect().await {
            Ok(stream) => stream,
            Err(cause) if NOT_RUNNING.contains(&cause.kind()) => return Ok(None),
            Err(cause) => return Err(failed(&cause)),
        };
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder.timer(TokioTimer::new()).keep_alive_interval(PING_INTERVAL);
        let (sender, driver) =
            builder.handshake(TokioIo::new(stream)).await.map_err(|it| failed(&it))?;
        tokio::spawn(driver);
        Ok(Some(Self(Channel(sender))))
    }

    pub fn backend(&self) -> BackendClient<Channel> {
        BackendClient::with_origin(self.0.clone(), origin())
    }

    /// Returns a `Workbench` client with no reply size limit, as a snapshot holds every tab's text.
    pub fn workbench(&self) -> WorkbenchClient<Channel> {
        WorkbenchClient::with_origin(self.0.clone(), origin()).max_decoding_message_size(usize::MAX)
    }
}

fn origin() -> Uri {
    Uri::from_static("http://localhost")
}

impl tower::Service<Request<Body>> for Channel {
    type Response = Response<Incoming>;
    type Error = hyper::Error;
    type Future = BoxFuture<Self::Response, Self::Error>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<hyper::Result<()>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        request.headers_mut().insert(VERSION_KEY, HeaderValue::from_static(VERSION));
        Box::pin(self.0.send_request(request))
    }
}
