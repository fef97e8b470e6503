//! The `Backend` gRPC service, which reports on and controls the backend process.

use std::{sync::Arc, time::UNIX_EPOCH};

use cas_api::{Code, Error};
use cas_grpc::{VERSION, Wire, pb, status_of};
use cas_policy::{Effect, Exposure, audit::Event};
use tonic::{Request, Response, Status};

use crate::{Access, Backend, Device};

pub struct Service {
    pub backend: Arc<Backend>,
    pub is_local: bool,
    /// The device whose token or pairing code the call has.
    pub device: Option<Device>,
}

impl Service {
    fn require_local(&self) -> Result<(), Status> {
        let refusal =
            Error::refused(Code::NotLocal, "only a client of the local socket may do that");
        if self.is_local { Ok(()) } else { Err(status_of(refusal)) }
    }
}

#[tonic::async_trait]
impl pb::backend_server::Backend for Service {
    async fn status(
        &self,
        call: Request<pb::StatusRequest>,
    ) -> Result<Response<pb::BackendStatus>, Status> {
        let (backend, variables) = (&self.backend, &call.get_ref().variables);
        // Comparing variables would let a remote client confirm a guess at an API key.
        if !variables.is_empty() {
            self.require_local()?;
        }
        let loads: Vec<_> =
            backend.live_sessions.sessions().iter().map(|live| live.load()).collect();
        let refusal = match backend.stopping.is_cancelled() {
            true => Some(crate::stopping()),
            false => backend.admit(Effect::Listen(Exposure::Socket)).err(),
        };
        Ok(Response::new(pb::BackendStatus {
            version: VERSION.into(),
            pid: std::process::id(),
            started: backend.started.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs(),
            url: backend.tcp_access.lock().as_ref().map(|tcp_access| tcp_access.site()),
            sessions: loads.len() as u32,
            clients: loads.iter().map(|load| load.clients as u32).sum(),
            messages: loads.iter().map(|load| load.messages as u32).sum(),
            questions: loads.iter().map(|load| load.questions as u32).sum(),
            differing: (backend.differing)(variables),
            refusal: refusal.to_wire(),
            autonomy: backend.live_sessions.engines.autonomy().map_or(0, Wire::to_wire),
            access: self.device.as_ref().map_or(Access::Full, |it| it.access).name().into(),
        }))
    }

    async fn listen(
        &self,
        call: Request<pb::ListenRequest>,
    ) -> Result<Response<pb::Listener>, Status> {
        self.require_local()?;
        self.backend.listen(call.into_inner()).map(Response::new).map_err(status_of)
    }

    async fn pair(
        &self,
        call: Request<pb::PairRequest>,
    ) -> Result<Response<pb::PairedDevice>, Status> {
        let no_code = || Status::unauthenticated("send the pairing code in place of a token");
        let Device { id, access, .. } = self.device.as_ref().ok_or_else(no_code)?;
        let log = |device: &Device| {
            let event = Event::Device {
                device: &format!("{id} {}", device.name),
                access: access.name(),
                paired: true,
            };
            self.backend.permissions.current()?.record(event)
        };
        let token = self.backend.devices.pair(id, &call.get_ref().name, log).map_err(status_of)?;
        Ok(Response::new(pb::PairedDevice { token, access: access.name().into() }))
    }

    async fn stop(&self, _: Request<pb::StopRequest>) -> Result<Response<pb::Nothing>, Status> {
        self.require_local()?;
        self.backend.stopping.cancel();
        Ok(Response::new(pb::Nothing {}))
    }
}
