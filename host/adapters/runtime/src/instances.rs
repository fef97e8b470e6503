//! What a session keeps of each plugin: its instance, if that lives as long as the session.

use std::{
    sync::{Arc, PoisonError},
    time::Duration,
};

use cas_api::{Code, Error};
use cas_policy::Permissions;
use cas_ports::SessionInstances;
use cas_signing::Rights;
use parking_lot::Mutex;
use tokio::{sync::MutexGuard, time::timeout};
use wasmtime::{Store, component::Instance};

use crate::state::{Scope, State};

const NESTED_WAIT: Duration = Duration::from_secs(1);

pub type Warm = (Store<State>, Instance);

pub struct SessionSlot {
    /// Identifies the code, rights and settings that the slot was made for.
    owner: Arc<Permissions>,
    /// A call holds the lock from start to end.
    instance: tokio::sync::Mutex<Option<Warm>>,
    /// The hooks whose use has been logged.
    pub logged: Mutex<Rights>,
}

impl SessionSlot {
    /// Returns a plugin's slot. It gets a new one whenever its code, rights or settings change.
    pub fn of(instances: &SessionInstances, owner: &Arc<Permissions>) -> Arc<Self> {
        let mut all = instances.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = all.get(owner.name()).and_then(|slot| slot.clone().downcast::<Self>().ok());
        known.filter(|slot| Arc::ptr_eq(&slot.owner, owner)).unwrap_or_else(|| {
            let (instance, logged) = Default::default();
            let slot = Arc::new(Self { owner: owner.clone(), instance, logged });
            all.insert(owner.name().to_owned(), slot.clone());
            slot
        })
    }

    /// Waits for the instance's running call to end. Returns `None` if a fresh instance has to do, since
    /// that call may in turn be waiting for the plugin that waits for this one.
    pub async fn take_turn(
        &self,
        scope: &Scope,
    ) -> Result<Option<MutexGuard<'_, Option<Warm>>>, Error> {
        let busy = |_| Error::failed(Code::Timeout, "it is still busy with an earlier call");
        match scope.silence {
            _ if scope.is_nested => Ok(timeout(NESTED_WAIT, self.instance.lock()).await.ok()),
            Some(limit) => timeout(limit, self.instance.lock()).await.map(Some).map_err(busy),
            None => Ok(Some(self.instance.lock().await)),
        }
    }
}
