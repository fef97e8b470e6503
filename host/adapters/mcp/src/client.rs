//! What cas does when a server asks or tells it something during a call.

use std::sync::{Arc, atomic::AtomicBool};

use cas_api::Progress;
use cas_ports::{HostRequest, Sink};
use parking_lot::Mutex;
use rmcp::{
    ClientHandler, ErrorData, RoleClient,
    model::{
        ClientConfig, ElicitRequestParams, ElicitResult, ElicitationAction, Implementation,
        ProgressNotificationParam, ProtocolVersion,
    },
    service::{NotificationContext, RequestContext},
};
use serde_json::json;
use tokio::sync::Notify;

use crate::elicitation;

const PROGRESS_CHARS: usize = 200;

#[derive(Clone, Default)]
pub struct Client {
    pub have_tools_changed: Arc<AtomicBool>,
    /// The way to the user, while a tool is being called.
    pub host: Arc<Mutex<Option<Sink<HostRequest>>>>,
    /// Is notified when the server reports progress or the user has answered it, so that the call goes on.
    pub activity: Arc<Notify>,
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let name = Implementation::new("cas", env!("CARGO_PKG_VERSION"));
        let abilities = serde_json::from_value(json!({ "elicitation": { "form": {}, "url": {} } }));
        let mut info = ClientConfig::new(abilities.unwrap_or_default(), name);
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let Some(host) = self.host.lock().clone() else {
            return Ok(ElicitResult::new(ElicitationAction::Cancel));
        };
        Ok(elicitation::ask(&host, &json!(request), &self.activity).await)
    }

    async fn on_progress(
        &self,
        report: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        self.activity.notify_one();
        let count = report
            .total
            .map_or(report.progress.to_string(), |total| format!("{} of {total}", report.progress));
        let label = format!("{count} {:.PROGRESS_CHARS$}", report.message.unwrap_or_default());
        let progress = HostRequest::Progress(Progress::waiting(label.trim_end(), false));
        self.host.lock().as_ref().map(|host| host.send(progress));
    }
}
