use cas_api::Error;
use cas_ports::{Answer, HostRequest};
use cas_signing::Right;

use super::Reply;
use crate::{
    bindings::cas::state::state::Host,
    state::{Call, State},
};

const ANY_STATE: Right = Right::State(1);

impl Call {
    /// Checks the right to keep state, then sends the request that `host_request` builds from the quota.
    async fn with_state<T>(
        &mut self,
        host_request: impl FnOnce(u64, Answer<T>) -> HostRequest,
    ) -> Reply<T> {
        let result: Result<T, Error> = async {
            self.use_right(ANY_STATE)?;
            let quota = self.with_permissions(|current| Ok(current.amount(&ANY_STATE)))?;
            self.host_request(|answer| host_request(quota, answer)).await
        }
        .await;
        self.reply(result)
    }
}

impl Host for State {
    async fn get(&mut self, key: String) -> Reply<Option<String>> {
        self.call.with_state(|_, answer| HostRequest::Get(key, answer)).await
    }

    async fn set(&mut self, key: String, value: String) -> Reply<()> {
        let value = Some(value);
        self.call.with_state(|quota, answer| HostRequest::Set { key, value, quota, answer }).await
    }

    async fn remove(&mut self, key: String) -> Reply<()> {
        let value = None;
        self.call.with_state(|quota, answer| HostRequest::Set { key, value, quota, answer }).await
    }

    async fn keys(&mut self) -> Reply<Vec<String>> {
        self.call.with_state(|_, answer| HostRequest::Keys(answer)).await
    }
}
