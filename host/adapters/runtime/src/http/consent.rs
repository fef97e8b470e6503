//! The `http-ask` right: the user is asked about each origin that was not granted in advance.

use std::time::Duration;

use cas_api::Error;
use cas_policy::{Effect, PermissionCheck, audit::Event};
use cas_ports::HostRequest;
use url::Url;

use crate::state::Call;

const LONGEST_WAIT: Duration = Duration::from_secs(86_400);

impl Call {
    pub(super) fn check_origin(&self, current: &PermissionCheck, url: &Url) -> Result<(), Error> {
        let origin = &url.origin().ascii_serialization();
        match self.needs_consent(current, url) {
            true => current.check(&Effect::AskFor(origin)),
            false => current
                .check(&Effect::Http { origin, is_endpoint: self.endpoint_at(url).is_some() }),
        }
    }

    /// Asks the user if needed: one question at a time, once per origin. Call before each hop.
    pub(super) async fn obtain_consent(&self, url: &Url) -> Result<(), Error> {
        let asks = |current: &PermissionCheck| {
            let asks = self.needs_consent(current, url);
            asks.then(|| self.check_origin(current, url)).transpose().map(|_| asks)
        };
        if !self.code.manifest().capabilities.http_ask || !self.with_permissions(asks)? {
            return Ok(());
        }
        let (origin, mut approved) =
            (url.origin().ascii_serialization(), self.approved.lock().await);
        if approved.contains(&origin) {
            return Ok(());
        }
        self.heartbeat.beat(LONGEST_WAIT);
        let answer = self.host_request(|answer| HostRequest::Origin(origin.clone(), answer)).await;
        self.with_permissions(|current| {
            let right = format!("http:{origin}");
            match answer {
                Ok(()) => current.record(Event::Use { right: &right }),
                Err(refusal) => {
                    let rule = cas_policy::Rule::built_in("the need for the user's consent");
                    current.deny(format!("connect to {origin}"), right, rule);
                    Err(refusal)
                }
            }
        })?;
        approved.push(origin);
        Ok(())
    }

    fn needs_consent(&self, current: &PermissionCheck, url: &Url) -> bool {
        let (origin, is_endpoint) =
            (&url.origin().ascii_serialization(), self.endpoint_at(url).is_some());
        self.code.manifest().capabilities.http_ask
            && !current.allows(&Effect::Http { origin, is_endpoint })
    }
}
