//! Real components in this process, for what the binary has no way to ask of them.

use std::{sync::Arc, time::Duration};

use cas::Bundle;
use cas_api::Error;
use cas_policy::Audit;
use cas_ports::{Finish, ModelRequest, Profile, Provider};
use cas_runtime::{Endpoint, Limits, Options, Plugin, ProviderPlugin, Runtime, Secret};
use cas_signing::Trust;

pub const LIMITS: Limits =
    Limits { cpu: Duration::from_secs(60), silence: super::PATIENCE, memory_bytes: 64 << 20 };

pub fn runtime(trust: Trust, limits: Limits) -> Arc<Runtime> {
    let (audit, cache) = (Arc::new(Audit(None)), super::compiled_cache());
    Runtime::new(Options { trust, audit, cache, limits, ca_file: None, progress: Box::new(drop) })
}

pub fn connect(plugin: Plugin, name: &str, url: &str, secret: Option<Secret>) -> ProviderPlugin {
    let profile =
        Profile { name: name.into(), setup: String::new(), can_pull: false, context: None };
    ProviderPlugin::new(plugin, profile, Endpoint { url: url.parse().unwrap(), secret })
}

pub fn bundled(name: &str, url: &str) -> ProviderPlugin {
    let has_it = |bundle: &Bundle| bundle.manifest.providers.iter().any(|entry| entry.name == name);
    let bundle = Bundle::all().unwrap().into_iter().find(has_it).unwrap();
    connect(bundle.plugin(&runtime(Bundle::trust().unwrap(), LIMITS)), name, url, None)
}

pub async fn generate(provider: &ProviderPlugin, request: ModelRequest) -> Result<Finish, Error> {
    provider.generate(request, tokio::sync::mpsc::unbounded_channel().0).await
}
