//! Serves one client's connection: checks each request, and routes it to a service.

use std::{
    collections::BTreeSet,
    convert::Infallible,
    fmt::Display,
    net::IpAddr,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use cas_api::Error;
use cas_grpc::{
    DESCRIPTORS, MAX_REQUEST_BYTES, VERSION, VERSION_KEY,
    local::Duplex,
    pb::{backend_server::BackendServer, workbench_server::WorkbenchServer},
    status_of,
};
use cas_policy::{Effect, Exposure};
use http::{Method, Request, Response, StatusCode, header::CONTENT_TYPE};
use hyper::body::Incoming;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
};
use parking_lot::Mutex;
use tonic::{Code, Status, body::Body};
use tower::{Layer, ServiceExt};

use crate::{Access, Backend, Device, process, tcp_access::TcpAccess, web, workbench};

const MOST_CALLS: u32 = 128;
const MOST_HEADER_BYTES: usize = 32 << 10;
/// How long a TCP connection may stay open without presenting a valid token.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(60);
const PING_INTERVAL: Duration = Duration::from_secs(30);
const REFUSAL_PAUSE: Duration = Duration::from_millis(50);

pub enum Peer {
    /// A client of the local socket, which is known to belong to the same user.
    Local,
    Tcp(Arc<TcpAccess>, IpAddr),
}

struct Connection {
    backend: Arc<Backend>,
    peer: Peer,
    has_logged_in: AtomicBool,
    /// The IDs of the paired devices that have used this connection. A proxy may share it among several.
    devices: Mutex<BTreeSet<String>>,
}

/// Logs a refusal, then pauses so that a flood or a lack of descriptors cannot fill the log.
pub async fn refused(cause: &(dyn Display + Sync)) {
    tracing::warn!(event = "connection-refused", cause = %cause);
    tokio::time::sleep(REFUSAL_PAUSE).await;
}

pub async fn serve(backend: Arc<Backend>, stream: impl Duplex, peer: Peer) {
    let is_local = matches!(peer, Peer::Local);
    let connection = Arc::new(Connection {
        backend,
        peer,
        has_logged_in: is_local.into(),
        devices: Mutex::default(),
    });
    let this = connection.clone();
    let service = hyper::service::service_fn(move |request| {
        let this = this.clone();
        async move { Ok::<_, Infallible>(this.answer(request).await) }
    });
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).max_buf_size(8 * MOST_HEADER_BYTES);
    builder
        .http2()
        .timer(TokioTimer::new())
        .max_concurrent_streams(MOST_CALLS)
        .max_header_list_size(MOST_HEADER_BYTES as u32)
        // Do not ping local clients: one that is silent has only been suspended.
        .keep_alive_interval((!is_local).then_some(PING_INTERVAL));
    let mut serving = pin!(builder.serve_connection(TokioIo::new(stream), service));
    // An event stream makes no more requests that a new policy or a revocation could deny.
    let forbidden = async {
        let mut changes = connection.backend.policy_changes.subscribe();
        while changes.changed().await.is_ok() && connection.is_still_allowed() {}
    };
    let anonymous = async {
        tokio::time::sleep(LOGIN_TIMEOUT).await;
        if connection.has_logged_in.load(Ordering::Relaxed) {
            std::future::pending().await
        }
    };
    tokio::select! {
        _ = &mut serving => return,
        () = forbidden => return,
        () = anonymous => return,
        () = connection.backend.stopped.cancelled() => serving.as_mut().graceful_shutdown(),
    }
    let _ = serving.await;
}

impl Connection {
    fn listening(&self) -> Effect<'static> {
        match &self.peer {
            Peer::Tcp(tcp_access, _) => Effect::Listen(tcp_access.exposure),
            Peer::Local => Effect::Listen(Exposure::Socket),
        }
    }

    fn is_still_allowed(&self) -> bool {
        self.backend.allows(self.listening()) && self.has_no_revoked_device()
    }

    fn has_no_revoked_device(&self) -> bool {
        let is_paired = |id: &String| {
            self.backend.devices.list().is_ok_and(|all| all.iter().any(|it| it.id == *id))
        };
        self.devices.lock().iter().all(is_paired)
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        let ((head, body), mut device) = (request.into_parts(), None);
        if let Peer::Tcp(tcp_access, address) = &self.peer {
            let is_page = matches!(head.method, Method::GET | Method::HEAD);
            match tcp_access.check_site(&head) {
                Err(why) if is_page => return web::plain(StatusCode::FORBIDDEN, why),
                Err(why) => return refusal(&head, Status::permission_denied(why)),
                Ok(()) if is_page && self.backend.allows(self.listening()) => {
                    return web::page(&self.backend, &head).await;
                }
                Ok(()) if is_page => {
                    return web::plain(StatusCode::FORBIDDEN, "The policy forbids this listener.");
                }
                Ok(()) => {}
            }
            device = match tcp_access.check_token(
                &head,
                *address,
                &self.has_logged_in,
                &self.backend.devices,
            ) {
                Ok(Some(Device { paired: None, .. }))
                    if head.uri.path() != "/cas.v1.Backend/Pair" =>
                {
                    return refusal(
                        &head,
                        Status::unauthenticated("a pairing code is only for `Pair`"),
                    );
                }
                Ok(device) => device,
                Err(status) => return refusal(&head, status),
            };
            // A revocation between the check and this note would otherwise go unnoticed.
            let is_new =
                device.as_ref().is_some_and(|it| self.devices.lock().insert(it.id.clone()));
            if is_new && !self.has_no_revoked_device() {
                return refusal(&head, Status::unauthenticated("the token has been revoked"));
            }
        }
        if let Err(error) = self.admit(&head) {
            return refusal(&head, status_of(error));
        }
        let service = tower::service_fn(|request| {
            let (this, device) = (self.clone(), device.clone());
            async move { this.call(request, device).await }
        });
        let service = tonic_web::GrpcWebLayer::new().layer(service);
        let Ok(response) = service.oneshot(Request::from_parts(head, body)).await;
        response
    }

    /// Checks policy and version. A local client may always call `Status` and `Stop`.
    fn admit(&self, head: &http::request::Parts) -> Result<(), Error> {
        let is_about_it =
            matches!(head.uri.path(), "/cas.v1.Backend/Status" | "/cas.v1.Backend/Stop");
        if !(is_about_it && matches!(self.peer, Peer::Local)) {
            self.backend.admit(self.listening())?;
        }
        match head.headers.get(VERSION_KEY).filter(|version| *version != VERSION && !is_about_it) {
            Some(other) => {
                let other = String::from_utf8_lossy(other.as_bytes());
                let why = format!("the backend is cas {VERSION}, and this client is cas {other}");
                Err(Error::failed(cas_api::Code::Version, why))
            }
            None => Ok(()),
        }
    }

    async fn call(
        &self,
        request: Request<Body>,
        device: Option<Device>,
    ) -> Result<Response<Body>, Infallible> {
        let (backend, is_local) = (self.backend.clone(), matches!(self.peer, Peer::Local));
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(DESCRIPTORS)
        };
        match request.uri().path().split('/').nth(1).unwrap_or_default() {
            "cas.v1.Workbench" => {
                let service = WorkbenchServer::new(workbench::Service(
                    backend,
                    device.map_or(Access::Full, |it| it.access),
                ));
                service.max_decoding_message_size(MAX_REQUEST_BYTES).oneshot(request).await
            }
            "cas.v1.Backend" => {
                BackendServer::new(process::Service { backend, is_local, device })
                    .oneshot(request)
                    .await
            }
            "grpc.reflection.v1.ServerReflection" if let Ok(service) = reflection().build_v1() => {
                service.oneshot(request).await
            }
            "grpc.reflection.v1alpha.ServerReflection"
                if let Ok(service) = reflection().build_v1alpha() =>
            {
                service.oneshot(request).await
            }
            _ => Ok(Status::unimplemented("there is no such service").into_http()),
        }
    }
}

/// Builds a refusal without reading the request body. Non-gRPC clients also get an HTTP status.
fn refusal(head: &http::request::Parts, status: Status) -> Response<Body> {
    let kind = head.headers.get(CONTENT_TYPE).map_or(&[][..], |kind| kind.as_bytes());
    let is_grpc = kind == b"application/grpc" || kind.starts_with(b"application/grpc+");
    let http_status = match status.code() {
        _ if is_grpc => StatusCode::OK,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
        Code::FailedPrecondition => StatusCode::PRECONDITION_FAILED,
        _ => StatusCode::FORBIDDEN,
    };
    let mut response = status.into_http();
    *response.status_mut() = http_status;
    response
}
