//! A seeded property test: adding a policy file or a grant layer never allows more.

#![allow(clippy::unwrap_used, reason = "the helpers of a test may panic as well")]

use std::{collections::BTreeMap, path::Path};

use cas_policy::{
    Effect, File, Layer, Limit, Package, Policy, Provenance, Rule, Standing, Subject, decide,
};
use cas_signing::{Algorithm, PublicKey, Right, Rights, SigningKey};
use fastrand::Rng;

const ROUNDS: u64 = 400;
const ORIGINS: [&str; 4] =
    ["https://a.example", "https://x.a.example", "https://b.example:8443", "http://127.0.0.1:1"];
const PATTERNS: [&str; 5] = [
    "https://a.example",
    "https://*.a.example",
    "https://*.example",
    "https://b.example:*",
    "http://127.0.0.1:*",
];
const PATHS: [&str; 4] = ["/nowhere", "/nowhere/a", "/nowhere/a/b", "/nowhere/ab"];
const NAMES: [&str; 5] = ["*", "acme/*", "acme/one", "cas/*", "*.lua"];
const SOURCES: [&str; 3] = ["oci://r.example/acme", "https://r.example/p", "/nowhere/a"];
const RIGHTS: &str = "http-ask workspaces:read workspaces:write model:100 state:100 endpoint exec:sh exec:git \
    files:docs write:out variable:HOME secret:KEY@https://a.example http:https://a.example \
    http:https://*.a.example private:https://a.example";

struct World {
    rng: Rng,
    keys: Vec<PublicKey>,
}

impl World {
    fn some<T: Clone>(&mut self, all: &[T]) -> Vec<T> {
        all.iter().filter(|_| self.rng.u8(..3) > 0).cloned().collect()
    }

    fn list(&mut self, all: &[&str]) -> String {
        format!("{:?}", self.some(all))
    }

    fn key_list(&mut self) -> String {
        let all: Vec<_> = self.keys.iter().map(PublicKey::to_string).collect();
        format!("{:?}", self.some(&all))
    }

    /// Builds a table from only a few of `keys`, since with all of them almost nothing is allowed.
    fn table<const N: usize>(&mut self, name: &str, keys: [(&str, String); N]) -> String {
        let kept = keys.into_iter().filter(|_| self.rng.u8(..4) == 0);
        let lines: String = kept.map(|(key, value)| format!("{key} = {value}\n")).collect();
        format!("[{name}]\n{lines}")
    }

    fn ceiling(&mut self, name: &str) -> String {
        let amounts =
            ["tokens", "state-bytes", "memory-mib", "cpu-seconds", "run-seconds", "run-memory-mib"];
        let [a, b, c, d, e, f] = amounts.map(|key| (key, self.rng.u8(1..).to_string()));
        let keys = [
            ("http", self.list(&PATTERNS)),
            ("private-http", self.list(&PATTERNS)),
            ("read", self.list(&PATHS[1..])),
            ("write", self.list(&PATHS[1..])),
            ("exec", self.list(&["sh", "/bin/sh", "/usr/bin/sh", "git"])),
            ("run-network", self.rng.bool().to_string()),
            ("workspaces", format!("'{}'", self.rng.choice(["none", "read", "write"]).unwrap())),
            ("secrets", self.list(&["KEY@https://*.a.example", "KEY@https://a.example", "OTHER"])),
            ("variables", self.list(&["HOME", "P*"])),
            a,
            b,
            c,
            d,
            e,
            f,
        ];
        self.table(name, keys)
    }

    fn text(&mut self) -> String {
        let plugins = [
            ("allow", self.list(&["acme/*", "acme/one@1", "cas/*", "*@>=2"])),
            ("registries", self.list(&SOURCES)),
            ("loose-scripts", self.rng.bool().to_string()),
            ("development", self.rng.bool().to_string()),
        ];
        let reviewers = format!(
            "{}\ncountersignatures = {}\nbundled = {}",
            self.key_list(),
            self.rng.u8(1..3),
            self.list(&["cas/*"])
        );
        let trust = [
            ("publishers.acme", self.key_list()),
            ("user-keys", self.rng.bool().to_string()),
            ("countersigners", reviewers),
            ("revoked-keys", format!("['{}']", self.rng.choice(&self.keys).unwrap())),
            ("revoked-digests", self.list(&[&"1".repeat(64)])),
        ];
        let models = [
            ("providers", self.list(&["ollama", "openai"])),
            ("allow", self.list(&["qwen*", "large"])),
            ("input-tokens", self.rng.u8(1..).to_string()),
            ("output-tokens", self.rng.u8(1..).to_string()),
        ];
        let (proxies, required) = (self.list(&PATTERNS), self.rng.bool().to_string());
        let own = format!("ceiling.plugins.'{}'", self.rng.choice(NAMES).unwrap());
        let granted = self.list(&["all", "http", "secret", "private"]);
        [
            "schema = 1\n".into(),
            self.table("plugins", plugins),
            self.table("trust", trust),
            self.table("models", models),
            self.table("network", [("proxies", proxies)]),
            self.table("sandbox", [("required", required)]),
            self.table("audit", [("required", "true".into()), ("keep", "0".into())]),
            self.table("grants", [("'acme/*'", granted)]),
            self.ceiling("ceiling"),
            self.ceiling(&own),
        ]
        .concat()
    }

    fn subject(&mut self) -> Subject {
        let source = format!("{}/one", self.rng.choice(SOURCES).unwrap());
        let (name, provenance) = match self.rng.u8(..4) {
            0 => ("cas/lua", Provenance::Bundled),
            1 => ("acme/two", Provenance::Development { source }),
            _ => ("acme/one", Provenance::Installed { source }),
        };
        let signers = self.some(&self.keys.clone());
        let package = Box::new(Package {
            name: name.to_owned().try_into().unwrap(),
            version: semver::Version::new(self.rng.u64(1..3), 0, 0),
            digest: self.rng.u8(1..9).to_string().repeat(64).parse().unwrap(),
            trusted: self.some(&signers),
            signers,
            provenance,
        });
        match self.rng.u8(..6) {
            0 => Subject::Host,
            1 => Subject::Script { file: "a.lua".into(), engine: package },
            _ => Subject::Package(package),
        }
    }

    fn layer(&mut self) -> Layer {
        let rights = RIGHTS.split_whitespace().filter(|_| self.rng.u8(..8) > 0);
        Layer {
            rule: Rule::built_in("a grant"),
            rights: rights.map(|it| it.parse().unwrap()).collect(),
            is_grant: self.rng.bool(),
        }
    }
}

fn policy(texts: &[(Standing, String)]) -> Policy {
    let parse = |(standing, text): &(_, String)| {
        File::parse(Path::new("p"), *standing, text.clone(), &|| None)
    };
    Policy::new(texts.iter().map(|text| parse(text).unwrap()).collect()).unwrap()
}

/// Asks each permission question, and returns its kind and whether it was allowed.
fn answers(policy: &Policy, subject: &Subject, layers: &[Layer]) -> Vec<(String, bool)> {
    let rights: Vec<Right> = RIGHTS.split_whitespace().map(|it| it.parse().unwrap()).collect();
    let (secret, folders) =
        ("secret:KEY@https://a.example".parse().unwrap(), ["docs".into(), "out".into()]);
    let mut effects = vec![Effect::Network, Effect::Unconfined, Effect::Build, Effect::Prompt(100)];
    effects.extend([Effect::Run("sh"), Effect::Run("git"), Effect::Start("sh")]);
    effects.extend([Effect::Provider("ollama"), Effect::Model("qwen3")]);
    effects.extend(rights.iter().map(Effect::Use));
    for origin in ORIGINS {
        effects.extend([true, false].map(|is_endpoint| Effect::Http { origin, is_endpoint }));
        effects.push(Effect::AskFor(origin));
        effects.extend([true, false].map(|is_chosen| Effect::Private { origin, is_chosen }));
        effects.push(Effect::Proxy(origin));
        effects.push(Effect::Secret { right: &secret, name: "KEY", origin });
    }
    for path in PATHS.map(Path::new) {
        effects.extend([
            Effect::Read { path, folders: &folders },
            Effect::Write { path, folders: &folders },
            Effect::ReadProject(path),
            Effect::WriteProject(path),
        ]);
    }
    let kind = |effect: &Effect| effect.right().split(':').next().unwrap().to_owned();
    let mut all: Vec<_> =
        effects.iter().map(|it| (kind(it), decide(policy, subject, layers, it).is_ok())).collect();

    all.push(("admission".into(), policy.admit(subject).is_ok()));
    all.push(("acting unlogged".into(), policy.audit_requirement().is_none()));
    all.extend(SOURCES.map(|source| ("source".into(), policy.admit_source(source).is_ok())));
    let is_generous = |limit: Limit| policy.cap(subject, limit).is_none_or(|cap| cap.amount > 99);
    all.extend(Limit::ALL.map(|limit| (limit.key().into(), is_generous(limit))));
    let shown = policy.readable(subject, Path::new("/nowhere")).parts;
    for path in PATHS.map(Path::new) {
        let is_shown = shown.iter().any(|part| path.starts_with(part));
        assert_eq!(is_shown, policy.check(subject, &Effect::Read { path, folders: &[] }).is_ok());
    }
    let programs = policy.runnable(subject, "sh").parts;
    let may_be =
        |file: &str| programs.iter().any(|it| it == Path::new("sh") || it == Path::new(file));
    all.extend(
        ["/bin/sh", "/usr/bin/sh", "/tmp/sh"].map(|file| ("program's file".into(), may_be(file))),
    );
    all
}

#[test]
fn adding_a_policy_file_or_a_grant_layer_never_allows_more() {
    let keys = [(); 3].map(|()| SigningKey::generate(Algorithm::Ed25519).unwrap().public());
    let mut world = World { rng: Rng::with_seed(4), keys: keys.into() };
    // Counts, per kind of question, how often it stayed allowed and how often it became denied.
    let mut seen: BTreeMap<String, [u32; 2]> = BTreeMap::new();
    for round in 0..ROUNDS {
        let mut texts: Vec<_> =
            (0..world.rng.u8(..3)).map(|_| (Standing::System, world.text())).collect();
        let (subject, mut layers) = (world.subject(), vec![world.layer()]);
        let earlier = policy(&texts);
        let before = answers(&earlier, &subject, &layers);

        let standing = world.rng.choice([Standing::System, Standing::User]).unwrap();
        texts.insert(world.rng.usize(..=texts.len()), (standing, world.text()));
        layers.extend(world.rng.bool().then(|| world.layer()));
        let later = policy(&texts);
        for ((kind, was), (_, is)) in before.into_iter().zip(answers(&later, &subject, &layers)) {
            assert!(was || !is, "round {round}: {kind} for {subject:?} under {texts:#?}");
            seen.entry(kind).or_default()[usize::from(!is)] += u32::from(was);
        }

        // A system file can replace the user's consent, but the user's own policy file cannot.
        if standing == Standing::User {
            let requested: &Rights = &layers[0].rights;
            assert_eq!(later.grant("acme/one", requested), earlier.grant("acme/one", requested));
            assert!(later.keys().eq(earlier.keys()));
        }
    }
    assert!(seen.values().flatten().all(|&count| count >= 5), "both outcomes were met: {seen:?}");
}
