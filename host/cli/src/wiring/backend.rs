//! Starts a backend, or decides whether to attach to a running one.

use std::{collections::HashMap, env, path::PathBuf, sync::Arc};

use cas_api::{Client, Error, GoalId, Update};
use cas_engine::EnginePool;
use cas_grpc::local::Folder;
use cas_remote::BackendFinder;
use cas_server::{Backend, Options};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::{
    Setup, absolute,
    channels::{ChannelHost, ConfiguredChannels},
    open_store,
};
use crate::config::variable;

/// The names of the variables that hold the address and key of the backend's provider.
type ProviderVariables = Arc<Mutex<Vec<String>>>;

impl Setup {
    pub fn has_usual_store(&self) -> bool {
        self.store == Some(self.cas_home.join("cas.redb"))
    }

    pub fn finder(&self) -> BackendFinder {
        let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let variables =
            names.filter_map(|name| Some((name.clone(), digest(&name, &variable(&name)?))));
        BackendFinder { folder: Folder::of(&self.cas_home), variables: variables.collect() }
    }

    /// Attaches to the backend if one is running and would behave exactly as this process would.
    /// Otherwise starts an in-process engine on the same store.
    pub async fn client(self) -> Result<Client, Error> {
        // The gRPC schema sends paths as strings, so non-UTF-8 ones need a local engine.
        let is_text = env::args_os()
            .chain(env::current_dir().map(Into::into))
            .all(|it| it.to_str().is_some());
        let may_attach = !self.is_alone && self.has_usual_store() && is_text;
        if !may_attach || !Folder::of(&self.cas_home).socket().exists() {
            return self.start_engine();
        }
        self.check_early()?;
        let (finder, reporter) = (self.finder(), self.reporter.clone());
        match finder.find().await {
            Ok(Some(connection)) => Ok(finder.attach(connection, Box::new(|| self.start_engine()))),
            Ok(None) => self.start_engine(),
            Err(why) => self.start_engine().inspect(|_| {
                let text = format!("Running without the backend: {why}");
                reporter.send(Update::Notice { text })
            }),
        }
    }

    /// Starts an engine pool for working on goals in this process.
    pub fn start_worker(self) -> Result<EnginePool, Error> {
        self.check_early()?;
        let (store, sandbox) = (open_store(self.store.as_deref())?, Arc::new(self.sandbox()?));
        let (services_source, home) = self.services_source(sandbox, Self::models(false));
        Ok(EnginePool::new(services_source, home, store, false))
    }

    /// Returns the backend, and a future that runs its goals and channels until it stops.
    pub async fn start_backend(
        self,
        directory: PathBuf,
    ) -> Result<(Arc<Backend>, impl Future<Output = ()>), Error> {
        self.check_early()?;
        let (lines, cas_home) =
            (ConfiguredChannels::new(&self, directory.clone()).into(), self.cas_home.clone());
        let (permissions, folder) = (self.host_permissions(), Folder::of(&self.cas_home));
        let store = open_store(self.store.as_deref())?;
        let (registry, reporter, of_provider) =
            (self.registry.clone(), self.reporter.clone(), ProviderVariables::default());
        let (mut model, seen) = (Self::models(true), of_provider.clone());
        let sandbox = Arc::new(self.sandbox()?);
        let (mut services_source, home) = self.services_source(sandbox, move |setup, providers| {
            let (_, own) = setup.selected(&providers.plugin_set)?;
            *seen.lock() = own.entry.endpoint_env.iter().chain(own.key_name()).cloned().collect();
            model(setup, providers)
        });
        services_source()?;
        let for_problems = registry.clone();
        let problems = Box::new(move || for_problems.problems());
        // Compare only the variables that the client has set. For the rest, the backend's apply.
        let differing = Box::new(move |theirs: &HashMap<String, Vec<u8>>| {
            let of_provider = of_provider.lock().clone();
            let value = |name: &str| registry.secrets().get(name).ok().flatten();
            let own = |name: &str| value(name).map(|it| digest(name, &it));
            let differs = |name: &&String| {
                (steers(name) || of_provider.contains(name))
                    && own(name).as_ref() != theirs.get(*name)
            };
            let mut names: Vec<_> = theirs.keys().filter(differs).cloned().collect();
            names.sort();
            names
        });
        let pool = EnginePool::new(services_source, home, store, true);
        let engines = pool.clone();
        let options =
            Options { engines: pool, permissions, folder, directory, differing, problems };
        let backend = Backend::new(options).await?;
        let weak = Arc::downgrade(&backend);
        reporter.direct(move |update| {
            weak.upgrade().into_iter().zip([update]).for_each(|(to, it)| to.announce(it))
        });
        let (stop, store) = (backend.stopping(), engines.store.clone());
        let tell = Arc::new(|goal: GoalId, text: &str, is_step| {
            if is_step {
                tracing::info!(event = "goal", goal = goal.to_string(), text);
            }
        });
        let goals = engines.clone().tend_goals(stop.clone(), tell);
        let channels =
            cas_channels::serve(Arc::new(ChannelHost { engines, lines, cas_home }), store, stop);
        Ok((backend, async { _ = tokio::join!(tokio::spawn(goals), tokio::spawn(channels)) }))
    }
}

/// Returns whether a variable affects the model, where requests go, or the policy.
fn steers(name: &str) -> bool {
    let upper = name.to_uppercase();
    (name.starts_with("CAS_") && !matches!(name, "CAS_HOME" | "CAS_TOKEN"))
        || matches!(
            &*upper,
            "OTEL_EXPORTER_OTLP_ENDPOINT" | "HOME" | "HTTP_PROXY" | "HTTPS_PROXY" | "ALL_PROXY"
        )
}

/// Hashes a variable's value. Paths are made absolute, as each process has its own directory.
fn digest(name: &str, value: &str) -> Vec<u8> {
    let is_path = matches!(name, "CAS_POLICY" | "CAS_CA_FILE");
    let path = is_path.then(|| absolute(value.as_ref()).ok()).flatten();
    let bytes = path.as_ref().map_or(value.as_bytes(), |it| it.as_os_str().as_encoded_bytes());
    Sha256::digest(bytes).to_vec()
}
