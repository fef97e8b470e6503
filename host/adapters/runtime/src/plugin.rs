//! [`Plugin`]: loaded code with a name and rights, and the life cycle of a call into it.

use std::{pin::Pin, sync::Arc, time::Duration};

use cas_api::{Code, Error};
use cas_policy::{Layer, Permissions, RevocationCheck, Rule, Subject};
use cas_ports::{Footprint, HostLink, HostRequest, Uses};
use cas_signing::{Lifetime, Manifest, Right, Rights};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use wasmtime::{
    Store, Trap,
    component::{Instance, InstancePre},
};
use wasmtime_wasi::WasiCtxBuilder;

use crate::{
    BoundSecret, Listener, PluginCode,
    code::Loaded,
    http::MAX_REQUEST_PAGES,
    instances::{SessionSlot, Warm},
    limits::{Exceeded, limited_store, supervise},
    roles::load_script,
    state::{Call, ProjectScope, Scope, State},
    stdio::Log,
};

const WITHDRAWAL_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) type Work<'a, T> = Pin<Box<dyn Future<Output = wasmtime::Result<T>> + Send + 'a>>;

/// The identity, rights and secrets that a plugin's code runs with.
pub struct Terms {
    /// Who the code runs as. Its name also labels the tab versions and state that it writes.
    pub subject: Subject,
    /// The layers that must allow each effect, in addition to the manifest.
    pub limits: Vec<Layer>,
    pub secrets: Vec<BoundSecret>,
    /// For a script engine, the script that each instance loads first.
    pub script: Option<Script>,
    /// The rights that a script has without its engine's manifest listing them, such as its hooks.
    pub passed_on: Rights,
    pub lifetime: Lifetime,
    /// The settings as a JSON object, or the error in them, which fails each call.
    pub settings: Result<Arc<str>, Error>,
    /// Receives each line that the plugin logs.
    pub listener: Option<Listener>,
    /// It is `None` for code that no publisher or index can revoke.
    pub revocation_check: Option<RevocationCheck>,
}

impl Terms {
    pub fn new(subject: Subject, limits: Vec<Layer>) -> Self {
        let (secrets, script, passed_on, lifetime, listener, revocation_check) = Default::default();
        let settings = Ok("{}".into());
        Self {
            subject,
            limits,
            secrets,
            script,
            passed_on,
            lifetime,
            settings,
            listener,
            revocation_check,
        }
    }
}

#[derive(Clone, PartialEq)]
pub struct Script {
    pub file: String,
    pub source: Arc<[u8]>,
}

/// A cheap handle to a plugin that can be called. Clones share one idle instance.
#[derive(Clone)]
pub struct Plugin(Arc<Inner>);

struct Inner {
    code: PluginCode,
    permissions: Arc<Permissions>,
    secrets: Arc<[BoundSecret]>,
    script: Option<Script>,
    lifetime: Lifetime,
    settings: Result<Arc<str>, Error>,
    uses: Uses,
    listener: Option<Listener>,
    /// An instance kept for reuse after its call returned. A concurrent call creates its own.
    idle: Mutex<Option<Warm>>,
}

impl PartialEq for Plugin {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Plugin {
    pub fn new(code: PluginCode, terms: Terms) -> Self {
        let Terms {
            subject,
            limits,
            secrets,
            script,
            passed_on,
            lifetime,
            settings,
            listener,
            revocation_check,
        } = terms;
        let manifest = match script {
            Some(_) => format!("the manifest of {}", code.manifest().name),
            None => "its manifest".into(),
        };
        let rule = Rule::new(&manifest, code.place());
        let mut request = Layer { rule, rights: code.manifest().rights(), is_grant: false };
        request.rights.extend(passed_on.iter().cloned());
        request.rights = request.rights.grantable();
        let is_for_the_project = |it: &Right| {
            matches!(
                it,
                Right::ReadProject | Right::Shell | Right::Process(_) | Right::FixedCommand(_)
            )
        };
        let layers = || limits.iter().chain([&request]);
        let uses = Uses {
            tabs: layers().all(|it| it.rights.allows(&Right::ReadTabs)),
            // A right that is only not granted has to end in a denial, which takes the project.
            project: layers()
                .filter(|it| !it.is_grant)
                .all(|it| it.rights.iter().any(is_for_the_project)),
        };
        let layers = [request].into_iter().chain(limits).collect();
        let permissions = Permissions::new(code.runtime().options.guard.clone(), subject, layers)
            .revocable(revocation_check)
            .into();
        let (secrets, idle) = (secrets.into(), Mutex::default());
        Self(Arc::new(Inner {
            code,
            permissions,
            secrets,
            script,
            lifetime,
            settings,
            uses,
            listener,
            idle,
        }))
    }

    pub fn name(&self) -> &str {
        self.0.permissions.name()
    }

    pub fn manifest(&self) -> &Manifest {
        self.0.code.manifest()
    }

    pub fn code(&self) -> &PluginCode {
        &self.0.code
    }

    pub async fn load(&self) -> Result<(), Error> {
        self.0.permissions.current()?;
        self.0.code.load().await
    }

    pub(crate) fn warm_up(&self) {
        if self.0.permissions.is_admitted() {
            self.0.code.warm_up();
        }
    }

    pub fn permissions(&self) -> &Arc<Permissions> {
        &self.0.permissions
    }

    pub(crate) fn uses(&self) -> Uses {
        self.0.uses
    }

    pub(crate) fn lifetime(&self) -> Lifetime {
        self.0.lifetime
    }

    /// Returns the settings as a JSON object.
    pub(crate) fn settings(&self) -> Result<Arc<str>, Error> {
        self.0.settings.clone()
    }

    /// Returns the scope of a call that runs in a session.
    pub(crate) fn scope(&self, link: HostLink) -> Scope {
        let HostLink { requests, instances, is_nested, directory, project } = link;
        let whole = |project| Arc::new(ProjectScope { project, footprint: Footprint::Anything });
        Scope {
            host_requests: Some(requests),
            slot: instances.map(|all| SessionSlot::of(&all, &self.0.permissions)),
            project: project.map(whole),
            is_nested,
            directory,
            ..Scope::default()
        }
    }

    /// Starts a call. Fails if the policy does not allow the plugin to run.
    pub(crate) fn begin(&self, scope: Scope) -> Result<Call, Error> {
        let Inner { code, permissions, secrets, .. } = &*self.0;
        let shared = |caller: &Arc<Permissions>| Arc::new(permissions.on_behalf_of(caller));
        let permissions = scope.caller.as_ref().map_or_else(|| permissions.clone(), shared);
        let mut limits = code.runtime().options.limits.within(&permissions.current()?);
        limits.cpu = scope.cpu.map_or(limits.cpu, |less| less.min(limits.cpu));
        limits.silence = scope.silence.unwrap_or(limits.silence);
        Ok(Call {
            plugin: self.name().into(),
            code: code.clone(),
            permissions,
            settings: self.settings()?,
            secrets: secrets.clone(),
            scope,
            limits,
            heartbeat: Default::default(),
            denial: Arc::default(),
            usage: Default::default(),
            request_pages: Arc::new(Semaphore::new(MAX_REQUEST_PAGES)),
            emitted_bytes: 0,
            approved: Arc::default(),
        })
    }

    /// Runs `work` with exclusive use of an instance, within the limits. A trap or dropping the
    /// future discards the instance. With `program`, it uses a new instance in that WASI context.
    pub(crate) async fn call<T: Send>(
        &self,
        scope: Scope,
        program: Option<WasiCtxBuilder>,
        work: impl for<'a> FnOnce(&'a mut Store<State>, Instance, &'a InstancePre<State>) -> Work<'a, T>
        + Send,
    ) -> Result<T, Error> {
        let Inner { code, idle, script, .. } = &*self.0;
        let is_session_s = self.0.lifetime == Lifetime::Session && program.is_none();
        let slot = scope.slot.clone().filter(|_| is_session_s);
        let mut own = match &slot {
            Some(slot) => slot.take_turn(&scope).await?,
            None => None,
        };
        // An instance that several sessions share must not hold what one of them has told it.
        let reuses = program.is_none() && !(is_session_s && scope.host_requests.is_some());
        let call = self.begin(scope)?;
        let loaded = code.loaded().await?;
        let Loaded::Component { pre, .. } = &*loaded else {
            return Err(Error::failed(Code::Plugin, format!("{} is only a program", self.name())));
        };
        let mut reusable =
            own.as_mut().map_or_else(|| idle.lock().take_if(|_| reuses), |own| own.take());
        reusable.take_if(|(store, _)| !store.data_mut().memory.set_limit(call.limits.memory_bytes));
        let log = reusable.as_ref().map(|(store, _)| store.data().log.clone()).unwrap_or_default();
        let running = async {
            let (mut store, instance) = match reusable {
                Some(warm) => warm,
                None => {
                    let mut unlent = call.clone();
                    unlent.scope = Scope::default();
                    let state = State::new(program, log.clone(), unlent);
                    instantiate(pre, state, script.as_ref()).await?
                }
            };
            store.data_mut().call = call.clone();
            store.set_epoch_deadline(1);
            let value = work(&mut store, instance, pre).await?;
            store.data_mut().call.scope = Scope::default();
            store.data_mut().socket = None;
            Ok((value, (store, instance)))
        };
        let (value, instance) = self.watch(&call, &log, running).await?;
        match &mut own {
            Some(own) => **own = Some(instance),
            None if reuses => *idle.lock() = Some(instance),
            None => {}
        }
        call.unless_denied(|| Ok(value))
    }

    /// Returns the log listener. A command's log goes to its turn, to stay in order with the reply.
    fn listener(&self, scope: &Scope) -> Option<Listener> {
        let (outside, host_requests, name) =
            (self.0.listener.clone()?, scope.host_requests.clone(), self.name().to_owned());
        Some(Arc::new(move |line| match (&host_requests, format!("[{name}] {line}")) {
            (Some(host_requests), line) => drop(host_requests.send(HostRequest::Log(line))),
            (None, line) => outside(line),
        }))
    }

    /// Runs a guest under the time limits, and turns a failure into an error that says why.
    pub(crate) async fn watch<T>(
        &self,
        call: &Call,
        log: &Log,
        running: impl Future<Output = wasmtime::Result<T>>,
    ) -> Result<T, Error> {
        // Loading the code, which may have taken long, is no silence of the guest's.
        call.heartbeat.beat(Duration::ZERO);
        log.listen(self.listener(&call.scope));
        let _ticking = self.0.code.runtime().wasm()?.ticker.hold();
        let outcome = tokio::select! {
            biased;
            outcome = supervise(call.limits, call.heartbeat.clone(), running) => outcome,
            reason = withdrawal(&call.permissions), if call.permissions.is_revocable() => {
                Err(call.denial.get_or_init(|| reason).clone().into())
            }
        };
        let stderr_tail = log.finish();
        let denial = || call.denial.get().cloned();
        outcome.map_err(|error| denial().unwrap_or_else(|| self.stopped(&error, stderr_tail)))
    }

    fn stopped(&self, error: &wasmtime::Error, stderr_tail: Option<String>) -> Error {
        let (name, exceeded) = (self.name(), error.downcast_ref::<Exceeded>());
        let report = |limit: &Exceeded| {
            self.0.permissions.current().map_or_else(Some, |it| limit.report(&it))
        };
        if let Some(denial) = exceeded.and_then(report) {
            return denial;
        }
        let error = match (exceeded, error.downcast_ref::<Trap>()) {
            (Some(silence @ Exceeded::Silence(_)), _) => {
                return Error::failed(Code::Timeout, format!("{name} {silence}"))
                    .hint("CAS_TIMEOUT sets the limit, in seconds.");
            }
            (Some(limit), _) => {
                return Error::failed(Code::Limit, format!("{name} was stopped: {limit}"));
            }
            (_, Some(trap)) => Error::failed(Code::Trap, format!("{name} crashed: {trap}")),
            _ => Error::failed(Code::Plugin, format!("{name} failed: {}", error.root_cause())),
        };
        stderr_tail
            .into_iter()
            .fold(error, |error, words| error.hint(format!("It logged: {words}")))
    }
}

/// Returns once the plugin may no longer run, so that a long call ends even if it asks for nothing.
async fn withdrawal(permissions: &Permissions) -> Error {
    loop {
        tokio::time::sleep(WITHDRAWAL_CHECK_INTERVAL).await;
        if let Some(reason) = permissions.withdrawal() {
            return reason;
        }
    }
}

async fn instantiate(
    pre: &InstancePre<State>,
    state: State,
    script: Option<&Script>,
) -> wasmtime::Result<Warm> {
    let mut store = limited_store(pre.engine(), state, |state| &mut state.memory);
    let instance = pre.instantiate_async(&mut store).await?;
    if let Some(script) = script {
        load_script(&mut store, instance, pre, script).await?;
    }
    Ok((store, instance))
}
