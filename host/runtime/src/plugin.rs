//! One plugin: from bytes to a finished call.

use std::{
    borrow::Cow,
    pin::Pin,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use cas_api::{Error, Progress};
use cas_policy::Gate;
use cas_signing::{Capabilities, Manifest, VerifiedPackage};
use wasmtime::{
    Store, Trap,
    component::{Component, Instance, InstancePre},
};

use crate::{
    Runtime, Wasm, cache, imports,
    limits::{Exceeded, Pulse, supervise},
    state::{Call, Scope, State},
};

pub(crate) type Work<'a, T> = Pin<Box<dyn Future<Output = wasmtime::Result<T>> + Send + 'a>>;

/// A cheap handle. Clones share the loaded code.
#[derive(Clone)]
pub struct Plugin(Arc<Inner>);

struct Inner {
    runtime: Arc<Runtime>,
    bytes: Cow<'static, [u8]>,
    manifest: Manifest,
    granted: Capabilities,
    loaded: OnceLock<Result<Arc<Loaded>, Error>>,
    /// An instance whose last call went well. A concurrent call makes its own.
    idle: Mutex<Option<(Store<State>, Instance)>>,
}

pub(crate) struct Loaded {
    pre: InstancePre<State>,
    pub gate: Arc<Gate>,
}

impl Plugin {
    /// Does no work. `manifest` is what the plugin is listed under, and must be the package's own.
    pub fn new(
        runtime: &Arc<Runtime>,
        bytes: Cow<'static, [u8]>,
        manifest: Manifest,
        granted: Capabilities,
    ) -> Self {
        let (runtime, loaded, idle) = (runtime.clone(), OnceLock::new(), Mutex::default());
        Self(Arc::new(Inner { runtime, bytes, manifest, granted, loaded, idle }))
    }

    pub fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }

    /// Verifies and compiles the plugin, unless that is done.
    pub async fn load(&self) -> Result<(), Error> {
        self.loaded().await.map(drop)
    }

    pub(crate) async fn loaded(&self) -> Result<Arc<Loaded>, Error> {
        if let Some(loaded) = self.0.loaded.get() {
            return loaded.clone();
        }
        let inner = self.0.clone();
        let load = move || inner.loaded.get_or_init(|| inner.load().map(Arc::new)).clone();
        tokio::task::spawn_blocking(load).await.map_err(|panic| self.0.unloadable(panic))?
    }

    /// Runs `work` on an instance of its own, within the limits. Dropping the future discards the
    /// instance, as does any failure.
    pub(crate) async fn call<T: Send>(
        &self,
        scope: Scope,
        work: impl for<'a> FnOnce(&'a mut Store<State>, Instance, &'a InstancePre<State>) -> Work<'a, T>
        + Send,
    ) -> Result<T, Error> {
        let Inner { runtime, idle, .. } = &*self.0;
        let (loaded, wasm, limits) =
            (self.loaded().await?, runtime.wasm()?, runtime.options.limits);
        let call = Call {
            gate: loaded.gate.clone(),
            clients: runtime.clients.clone(),
            scope,
            pulse: Pulse::default(),
            denial: Arc::default(),
            emitted_bytes: 0,
        };
        let (pulse, denial) = (call.pulse.clone(), call.denial.clone());
        let reusable = idle.lock().unwrap_or_else(PoisonError::into_inner).take();
        let _ticking = wasm.ticker.hold();
        let outcome = supervise(limits, pulse, async {
            let (mut store, instance) = match reusable {
                Some((mut store, instance)) => {
                    store.data_mut().call = call;
                    (store, instance)
                }
                None => instantiate(&loaded.pre, State::new(limits.memory_bytes, call)).await?,
            };
            store.set_epoch_deadline(1);
            let value = work(&mut store, instance, &loaded.pre).await?;
            store.data_mut().call.scope = Scope::default();
            Ok((value, (store, instance)))
        })
        .await;

        if let Some(denial) = denial.get() {
            return Err(Error::refused("denied", denial));
        }
        let (value, instance) = outcome.map_err(|error| self.stopped(&error))?;
        *idle.lock().unwrap_or_else(PoisonError::into_inner) = Some(instance);
        Ok(value)
    }

    fn stopped(&self, error: &wasmtime::Error) -> Error {
        let name = &self.0.manifest.name;
        match (error.downcast_ref::<Exceeded>(), error.downcast_ref::<Trap>()) {
            (Some(silence @ Exceeded::Silence(_)), _) => {
                Error::failed("timeout", format!("{name} {silence}"))
                    .hint("CAS_TIMEOUT sets the limit, in seconds.")
            }
            (Some(limit), _) => Error::failed("limit", format!("{name} was stopped: {limit}")),
            (_, Some(trap)) => Error::failed("trap", format!("{name} crashed: {trap}")),
            _ => Error::failed("plugin", format!("{name} failed: {}", error.root_cause())),
        }
    }
}

async fn instantiate(
    pre: &InstancePre<State>,
    state: State,
) -> wasmtime::Result<(Store<State>, Instance)> {
    let mut store = Store::new(pre.engine(), state);
    store.limiter(|state| &mut state.memory);
    store.epoch_deadline_callback(|_| {
        // Tokio's own yield lets timers and cancellation be heard while a guest spins.
        Ok(wasmtime::UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
    });
    store.set_epoch_deadline(1);
    let instance = pre.instantiate_async(&mut store).await?;
    Ok((store, instance))
}

impl Inner {
    fn load(&self) -> Result<Loaded, Error> {
        let options = &self.runtime.options;
        let package = (options.trust.verify(self.bytes.clone()))
            .map_err(|error| Error::refused("signature", error))?;
        if *package.manifest() != self.manifest {
            return Err(self.refused("its manifest is not the one that it was installed with"));
        }
        let wasm = self.runtime.wasm()?;
        let component = self.component(wasm, &package)?;
        let shape = component.component_type();
        imports::check(&self.manifest, shape.imports(&wasm.engine).map(|(name, _)| name))
            .map_err(|cause| self.refused(&cause))?;
        let pre =
            wasm.linker.instantiate_pre(&component).map_err(|error| self.unloadable(error))?;
        let gate = Arc::new(Gate::new(&package, self.granted.clone(), options.audit.clone()));
        Ok(Loaded { pre, gate })
    }

    fn component(&self, wasm: &Wasm, package: &VerifiedPackage) -> Result<Component, Error> {
        let options = &self.runtime.options;
        let entry = cache::Entry::new(&options.cache, &wasm.engine, package);
        if let Some(component) = entry.load() {
            return Ok(component);
        }
        let label = format!("compiling {}", self.manifest.name);
        let report = |finished| {
            (options.progress)(Progress { label: label.clone(), done: 0, total: 0, finished });
        };
        report(false);
        let compiled = Component::from_binary(&wasm.engine, package.bytes());
        if let Ok(component) = &compiled {
            // Without a cache the next start is slower, and nothing worse.
            let _ = entry.store(component);
        }
        report(true);
        compiled.map_err(|error| self.unloadable(error))
    }

    fn refused(&self, cause: &str) -> Error {
        Error::refused("manifest", format!("{} is refused: {cause}", self.manifest.name))
    }

    fn unloadable(&self, cause: impl std::fmt::Display) -> Error {
        Error::failed("plugin", format!("{} cannot be loaded: {cause:#}", self.manifest.name))
    }
}
