//! Loading, limits and the gate, with a plugin that misbehaves.

use std::{
    fs,
    sync::{Arc, Mutex},
    time::Duration,
};

use cas_api::{Error, ErrorKind};
use cas_ports::{ModelRequest, Runners, Source};
use cas_runtime::{BoundSecret, Limits, Options, Plugin, ProviderPlugin, Resolver};
use cas_signing::{Algorithm, Manifest, Right, Rights, SigningKey, Trust};

use crate::harness::{
    Cas, Reply, Server,
    components::{LIMITS, connect, generate, options, plugin},
    plugins::guest,
};

const HEAD: &str = "name = 'test/rogue'\nversion = '1.0.0'\ndescription = 'Misbehaves'\n";
const ROLES: &str = "roles = ['provider', 'runner']
providers = [{ name = 'rogue', setup = '', secret = { env = 'KEY', header = 'x-key' } }]\n";
const KEY: &str = "a-long-secret-key";

struct Rogue {
    bytes: Vec<u8>,
    manifest: Manifest,
    granted: Rights,
    trust: Trust,
    limits: Limits,
    resolver: Option<Resolver>,
}

impl Rogue {
    fn with_manifest(rest: &str) -> Self {
        let (text, key) =
            (format!("{HEAD}{rest}"), SigningKey::generate(Algorithm::Ed25519).unwrap());
        let bytes =
            cas_signing::sign(&cas_signing::pack(&guest("rogue"), &text).unwrap(), &key).unwrap();
        let (manifest, trust): (Manifest, _) =
            (text.parse().unwrap(), Trust::default().with("test", key.public()));
        Self { bytes, granted: manifest.rights(), manifest, trust, limits: LIMITS, resolver: None }
    }

    fn new() -> Self {
        Self::with_manifest(&format!("{ROLES}capabilities = {{ endpoint = true, exec = ['sh'] }}"))
    }

    fn plugin(self) -> Plugin {
        let options = Options { limits: self.limits, resolver: self.resolver, ..options() };
        plugin(self.bytes, self.manifest, self.trust, self.granted, options)
    }

    fn at(self, endpoint: &str) -> ProviderPlugin {
        let binding = self.manifest.providers[0].secret.as_ref().unwrap();
        let (right, url) = (Right::secret(binding, None), endpoint.parse().unwrap());
        let secret = BoundSecret::new(binding, right, &url, Ok(KEY.into()));
        connect(self.plugin(), "rogue", endpoint, Some(secret))
    }

    fn provider(self) -> ProviderPlugin {
        self.at("http://127.0.0.1:1")
    }
}

async fn order(rogue: &ProviderPlugin, order: &str) -> Result<String, Error> {
    Ok(generate(rogue, ModelRequest { model: order.into(), ..ModelRequest::default() })
        .await?
        .detail)
}

#[tokio::test]
async fn a_package_loads_only_as_its_publisher_signed_and_declared_it() {
    let mut altered = Rogue::new();
    altered.bytes[1000] ^= 1;
    let listed_with_more = Rogue { manifest: Rogue::with_manifest(ROLES).manifest, ..Rogue::new() };
    for (rogue, cause) in [
        (altered, "changed after it was signed"),
        (
            Rogue { trust: Rogue::new().trust, ..Rogue::new() },
            "not signed by a key that is trusted",
        ),
        (listed_with_more, "not the package that was installed"),
        (Rogue::with_manifest("roles = ['runner']"), "which its manifest does not declare"),
    ] {
        let error = rogue.plugin().load().await.unwrap_err();
        assert!(error.kind == ErrorKind::Refused && error.message.contains(cause), "{error}");
    }
    Rogue::new().plugin().load().await.unwrap();
}

#[tokio::test]
async fn a_plugin_starts_with_nothing() {
    assert_eq!(order(&Rogue::new().provider(), "look").await.unwrap(), "env 0 files false");
}

/// It gives each answer once, in order.
fn resolver(answers: &[&str]) -> Option<Resolver> {
    let parse = |answer: &&str| answer.split(' ').map(|it| it.parse().unwrap()).collect::<Vec<_>>();
    let answers = Mutex::new(answers.iter().map(parse).collect::<Vec<_>>().into_iter());
    Some(Arc::new(move |_| Ok(answers.lock().unwrap().next().expect("a further look-up"))))
}

#[tokio::test]
async fn a_public_name_leads_to_this_machine_only_if_that_is_granted() {
    let server = Server::new(|_| Reply::body("page"));
    let origin = server.url.replace("127.0.0.1", "api.acme.example");
    let wildcard = origin.replace("api.", "*.");
    let rogue = |answers: &[&str]| Rogue {
        resolver: resolver(answers),
        ..Rogue::with_manifest(&format!("{ROLES}capabilities.http = ['{wildcard}']"))
    };
    let fetch = format!("fetch {origin}");
    for address in ["127.0.0.1", "::ffff:127.0.0.1", "::1 127.0.0.1", "0.0.0.0"] {
        let error = order(&rogue(&[address]).provider(), &fetch).await.unwrap_err();
        assert!(error.message.contains(&format!("{origin} at a private address")), "{error}");
    }
    assert!(server.requests().is_empty());

    // Nothing listens on the second address, and a third look-up would panic.
    let mut granted = rogue(&["127.0.0.1", "127.0.0.2"]);
    granted.granted.insert(Right::Private(wildcard.clone()));
    let granted = granted.provider();
    assert_eq!(order(&granted, &fetch).await.unwrap(), "page");
    assert_eq!(order(&granted, &fetch).await.unwrap(), "");
    assert_eq!(server.requests().len(), 1, "each connection goes where its own look-up said");

    let chosen = Rogue { resolver: resolver(&["127.0.0.1"]), ..Rogue::new() }.at(&origin);
    assert_eq!(order(&chosen, &fetch).await.unwrap(), "page");
}

#[tokio::test]
async fn a_name_that_is_not_allowed_is_not_even_looked_up() {
    let rogue = Rogue { resolver: resolver(&[]), ..Rogue::new() }.provider();
    let error = order(&rogue, "fetch https://stolen-text.evil.example").await.unwrap_err();
    assert!(error.message.contains("its manifest does not allow it"), "{error}");
}

#[tokio::test]
async fn a_trap_or_a_passed_limit_costs_that_call_only() {
    let limits = Limits { cpu: Duration::from_secs(3), silence: Duration::from_secs(20), ..LIMITS };
    let rogue = Rogue { limits, ..Rogue::new() }.provider();
    assert_eq!(order(&rogue, "allocate 32").await.unwrap(), "32");
    for (misdeed, cause) in [
        ("trap", "crashed"),
        ("spin", "3 s of CPU"),
        ("allocate 100", "64 MiB of memory"),
        ("flood", "16 MiB of output"),
    ] {
        let error = order(&rogue, misdeed).await.unwrap_err();
        assert!(error.message.contains("test/rogue") && error.message.contains(cause), "{error}");
        assert_eq!(order(&rogue, "count").await.unwrap(), "1", "a fresh instance");
        assert_eq!(order(&rogue, "count").await.unwrap(), "2", "which is then reused");
    }
}

#[tokio::test]
async fn the_deadlines_count_cpu_and_silence_and_not_total_time() {
    let limits = Limits { cpu: Duration::from_secs(1), silence: Duration::from_secs(2), ..LIMITS };
    let rogue = Rogue { limits, ..Rogue::new() }.provider();
    assert_eq!(order(&rogue, "drip 150").await.unwrap(), "dripped");
    assert_eq!(order(&rogue, "sleep").await.unwrap_err().code.to_string(), "timeout");
}

#[tokio::test]
async fn a_spinning_call_holds_up_no_other_even_on_one_thread() {
    let rogue = Rogue::new().provider();
    assert_eq!(order(&rogue, "count").await.unwrap(), "1");
    tokio::select! {
        biased;
        spun = order(&rogue, "spin") => panic!("{spun:?}"),
        counted = order(&rogue, "count") => assert_eq!(counted.unwrap(), "1", "an instance of its own"),
    }
}

#[tokio::test]
async fn a_denial_fails_the_call_although_the_guest_hides_it() {
    let server = Server::new(|_| Reply::body("page"));
    let fetch = format!("fetch {}", server.url);
    let ungranted = Rogue { granted: Rights::default(), ..Rogue::new() };
    for (rogue, refuser) in
        [(Rogue::new().provider(), "its manifest"), (ungranted.at(&server.url), "its grant")]
    {
        let error = order(&rogue, &fetch).await.unwrap_err();
        assert!(error.kind == ErrorKind::Refused && error.message.contains(refuser), "{error}");
    }
    assert!(server.requests().is_empty());
    assert_eq!(order(&Rogue::new().at(&server.url), &fetch).await.unwrap(), "page");
}

#[tokio::test]
async fn a_secret_goes_to_its_own_origin_only_and_never_to_the_guest() {
    let echo = |request: &crate::harness::server::Request| {
        Reply::body(format!("{:?}", request.headers.get("x-key")))
    };
    let other = Server::new(echo);
    let away = other.url.clone();
    let own = Server::new(move |request| match &*request.path {
        "/away" => Reply::status(302, "").header("location", &away),
        _ => echo(request),
    });
    let rights = format!("{ROLES}capabilities = {{ endpoint = true, http = ['{}'] }}", other.url);
    let rogue = Rogue::with_manifest(&rights).at(&own.url);
    assert_eq!(
        order(&rogue, &format!("fetch {}", own.url)).await.unwrap(),
        format!("Some(\"{}\")", "*".repeat(KEY.len()))
    );
    assert_eq!(own.requests()[0].headers["x-key"], KEY);
    for url in [other.url.clone(), format!("{}/away", own.url)] {
        assert_eq!(order(&rogue, &format!("fetch {url}")).await.unwrap(), "None");
    }
}

#[tokio::test]
async fn a_plan_may_name_only_the_manifest_s_programs_and_a_plain_file() {
    let runner = Rogue::new().plugin();
    let plan = async |program: &str, file: &str| {
        runner.plan(&Source { content: program.into(), tag: None, name: file.into() }, false).await
    };
    assert_eq!(plan("sh", "main.sh").await.unwrap().unwrap().programs, ["sh"]);
    for (program, file) in [("curl", "main.sh"), ("sh", "../main.sh"), ("sh", "/tmp/main.sh")] {
        assert_eq!(plan(program, file).await.unwrap_err().kind, ErrorKind::Refused);
    }
}

#[test]
fn plugins_are_compiled_when_needed_and_a_damaged_cache_entry_is_rebuilt() {
    let cas = Cas::new();
    let cache = cas.path("home/.cas/cache/compiled");
    fs::remove_dir_all(&cache).unwrap();
    cas.run(&["ws", "list"]).ok();
    assert!(!cache.exists());

    let compiles = || {
        !cas.run(&["-p", "close it", "--json"]).says("no tab is open").events("progress").is_empty()
    };
    assert!(compiles() && !compiles());
    assert_eq!(
        fs::read_dir(cache.join("cas")).unwrap().count(),
        1,
        "only the plugin that was needed"
    );
    let entry = fs::read_dir(cache.join("cas/intents")).unwrap().next().unwrap().unwrap().path();
    let whole = fs::read(&entry).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 3] ^= 0xff;
    for damaged in [&flipped[..], &whole[..whole.len() / 2], &[]] {
        fs::write(&entry, damaged).unwrap();
        assert!(compiles() && !compiles());
    }
    fs::set_permissions(&entry, std::os::unix::fs::PermissionsExt::from_mode(0o666)).unwrap();
    assert!(compiles() && !compiles(), "code that anybody could have written is not loaded");
}
