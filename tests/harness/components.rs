//! Real components in this process, for what the binary has no way to ask of them.

use std::{sync::Arc, time::Duration};

use cas_api::Error;
use cas_policy::{
    Extent, Layer, Logging, Package, PolicyStore, Provenance, Rule, Sources, Subject,
};
use cas_ports::{Finish, ModelRequest, Profile, Provider};
use cas_runtime::{
    BoundSecret, Endpoint, Limits, Location, Options, Places, Plugin, PluginCode, ProviderPlugin,
    Runtime, Terms,
};
use cas_signing::{Manifest, Rights, Trust};

pub const LIMITS: Limits =
    Limits { cpu: Duration::from_secs(60), silence: super::PATIENCE, memory_bytes: 64 << 20 };

/// With no policy and no log.
pub fn options() -> Options {
    let logging =
        Logging { folder: "/nowhere".into(), extent: Extent::Nothing, warn: Arc::new(drop) };
    Options {
        guard: PolicyStore::new(Sources::default(), logging),
        cache: super::compiled_cache(),
        limits: LIMITS,
        places: Places {
            cas_home: Default::default(),
            home: "/nowhere".into(),
            protected: Vec::new(),
            replaced: "/nowhere".into(),
        },
        ca_file: None,
        responder: None,
        resolver: None,
        progress: Box::new(drop),
    }
}

pub fn plugin(
    bytes: Vec<u8>,
    manifest: Manifest,
    trust: Trust,
    granted: Rights,
    options: Options,
) -> Plugin {
    let package = Package {
        name: manifest.name.clone(),
        version: manifest.version.clone(),
        digest: cas_signing::inspect(&bytes).unwrap().digest,
        signers: Vec::new(),
        trusted: Vec::new(),
        provenance: Provenance::Unknown,
    };
    let limits =
        vec![Layer { rule: Rule::new("its grant", "this test"), rights: granted, is_grant: true }];
    let code =
        PluginCode::new(&Runtime::new(options), Location::Memory(bytes.into()), manifest, trust);
    Plugin::new(code, Terms::new(Subject::Package(package.into()), limits))
}

pub fn connect(
    plugin: Plugin,
    name: &str,
    url: &str,
    secret: Option<BoundSecret>,
) -> ProviderPlugin {
    let profile = Profile::named(name);
    let endpoint = Endpoint::new(url.parse().unwrap(), true, secret);
    ProviderPlugin::new(plugin, profile, Ok(endpoint))
}

pub fn bundled(name: &str, url: &str) -> ProviderPlugin {
    let mut bundles = cas::bundles().unwrap().into_iter();
    let bundle =
        bundles.find(|it| it.manifest.providers.iter().any(|entry| entry.name == name)).unwrap();
    let (trust, granted) = (cas::bundled_trust().unwrap(), bundle.manifest.rights());
    connect(
        plugin(bundle.bytes.into(), (*bundle.manifest).clone(), trust, granted, options()),
        name,
        url,
        None,
    )
}

pub async fn generate(provider: &ProviderPlugin, request: ModelRequest) -> Result<Finish, Error> {
    provider.generate(request, tokio::sync::mpsc::unbounded_channel().0).await
}
