//! Real components in this process, for what the binary has no way to ask of them.

use std::{sync::Arc, time::Duration};

use cas_api::Error;
use cas_policy::Audit;
use cas_ports::{Finish, ModelRequest, Profile, Provider};
use cas_runtime::{
    Code, Endpoint, Layer, Limits, Location, Options, Places, Plugin, ProviderPlugin, Runtime,
    Secret, Terms,
};
use cas_signing::{Manifest, Rights, Trust};

pub const LIMITS: Limits =
    Limits { cpu: Duration::from_secs(60), silence: super::PATIENCE, memory_bytes: 64 << 20 };

pub fn plugin(
    bytes: Vec<u8>,
    manifest: Manifest,
    trust: Trust,
    granted: Rights,
    limits: Limits,
) -> Plugin {
    let runtime = Runtime::new(Options {
        audit: Arc::new(Audit(None)),
        cache: super::compiled_cache(),
        limits,
        places: Places { home: "/nowhere".into(), protected: Vec::new() },
        ca_file: None,
        responder: None,
        progress: Box::new(drop),
    });
    let (name, limits) = (manifest.name.to_string(), vec![Layer::new("its grant", granted)]);
    let code = Code::new(&runtime, Location::Memory(bytes.into()), manifest, trust);
    Plugin::new(code, Terms { name, limits, ..Terms::default() })
}

pub fn connect(plugin: Plugin, name: &str, url: &str, secret: Option<Secret>) -> ProviderPlugin {
    let profile =
        Profile { name: name.into(), setup: String::new(), can_pull: false, context: None };
    ProviderPlugin::new(plugin, profile, Endpoint { url: url.parse().unwrap(), secret })
}

pub fn bundled(name: &str, url: &str) -> ProviderPlugin {
    let mut bundles = cas::bundles().unwrap().into_iter();
    let bundle =
        bundles.find(|it| it.manifest.providers.iter().any(|entry| entry.name == name)).unwrap();
    let (trust, granted) = (cas::bundled_trust().unwrap(), bundle.manifest.rights());
    connect(
        plugin(bundle.bytes.into(), (*bundle.manifest).clone(), trust, granted, LIMITS),
        name,
        url,
        None,
    )
}

pub async fn generate(provider: &ProviderPlugin, request: ModelRequest) -> Result<Finish, Error> {
    provider.generate(request, tokio::sync::mpsc::unbounded_channel().0).await
}
