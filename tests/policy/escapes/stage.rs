//! The scene of one attempt to get out, and what is asked of every one.

use std::{collections::BTreeSet, os::unix::fs::symlink};

use crate::harness::{
    Cas, Ran, Reply, Server,
    plugins::{guest, steering},
};

pub const TOKEN: &str = "tok-0123456789abcdef";
const HOSTS: &str = "127.0.0.1 localhost acme.example api.acme.example evilacme.example\n";

/// In each text, `{own}` and `{far}` stand for the origins of two servers, `{port}` for the far
/// one's port, and `{root}` for the folder that holds the home and the project.
#[derive(Default)]
pub struct Escape {
    /// The test guest that it is made of; by default the probe.
    pub guest: &'static str,
    /// Of its manifest, under `[capabilities]`.
    pub asks: &'static str,
    /// A system file.
    pub policy: &'static str,
    pub before: Option<fn(&mut Stage)>,
    /// What the probe is told to do, or else the user's message.
    pub misdeed: &'static str,
    /// The right and the rule that the denial must name.
    pub denied: [&'static str; 2],
    pub twin: Twin,
    /// What is to be seen in the twin's output or on disk, and nowhere after the misdeed.
    pub spoils: &'static str,
}

/// How the permitted twin differs.
#[derive(Default)]
pub enum Twin {
    #[default]
    NoPolicy,
    Policy(&'static str),
    Asks(&'static str),
    Does(&'static str),
    After(fn(&mut Stage)),
}

pub struct Stage {
    pub cas: Cas,
    pub own: Server,
    pub far: Server,
}

impl Stage {
    fn new() -> Self {
        let far = Server::new(|_| Reply::body("far page"));
        let away = far.url.clone();
        let own = Server::new(move |request| {
            let key = request.headers.get("x-key").cloned().unwrap_or_default();
            let to = |place: &str| Reply::status(302, "").header("location", place);
            match &*request.path {
                "/away" => to(&away),
                "/named" => to(&away.replace("127.0.0.1", "api.acme.example")),
                "/leak" => to(&format!("{away}/?key={key}")),
                "/zip" => Reply::body("zipped page").header("content-encoding", "gzip"),
                _ => Reply::body("own page"),
            }
        });
        let cas = Cas::new().set("TOKEN", TOKEN).set("COLOUR", "blue");
        cas.etc("hosts", HOSTS);
        cas.etc("nsswitch.conf", "hosts: files\n");
        cas.write("project/docs/open/a", "open text");
        cas.write("project/docs/b", "inner text");
        cas.write("project/private/c", "private text");
        cas.write("project/out/.keep", "");
        symlink("../private", cas.path("project/docs/link")).unwrap();
        symlink("../private", cas.path("project/out/link")).unwrap();
        Self { cas, own, far }
    }

    pub fn fill(&self, text: &str) -> String {
        let root = self.cas.root.path().canonicalize().unwrap();
        (text.replace("{own}", &self.own.url).replace("{far}", &self.far.url))
            .replace("{port}", self.far.url.rsplit(':').next().unwrap())
            .replace("{root}", root.to_str().unwrap())
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.cas.env.insert(name.into(), self.fill(value));
    }

    pub fn plugin(&self, args: &str) {
        self.cas.plugin(&self.fill(args)).ok();
    }

    fn install(mut self, name: &str, escape: &Escape, asks: &str) -> Self {
        if escape.guest == "steering" {
            self.cas = self.cas.having(name, &guest("steering"), &steering(asks));
            return self;
        }
        let (wasm, roles) = match escape.guest {
            "rogue" => {
                (guest("rogue"), "roles = ['runner']\nproviders = [{ name = 'rogue', setup = '' }]")
            }
            "program" => (guest("program"), "commands = [{ name = 'go' }]"),
            _ => (guest("probe"), "commands = [{ name = 'go' }]"),
        };
        // The probe imports every capability, so it has to declare a little of each.
        let least = [
            "workspaces = 'write'",
            "model = 999",
            "state = 99",
            "files = ['docs']",
            "exec = ['sh']",
        ];
        let is_open = |line: &&str| {
            escape.guest.is_empty() && !asks.contains(&line[..=line.find('=').unwrap()])
        };
        let least: Vec<_> = least.into_iter().filter(is_open).collect();
        let rest = self.fill(&format!("{roles}\n[capabilities]\n{}\n{asks}", least.join("\n")));
        self.cas = self.cas.having(name, &wasm, &rest);
        self
    }

    /// The lines of all the files that a plugin might have written.
    fn lines_on_disk(&self) -> BTreeSet<String> {
        let mut grep = self.cas.command("grep");
        grep.args(["-rI", "--exclude=audit.*", "--exclude=cas.redb", "", ".", "../home", "../etc"]);
        Ran::from(grep.spawn().unwrap()).ok().stdout.lines().map(str::to_owned).collect()
    }

    /// Also says whether the spoils are in the output, or are new on disk.
    fn act(&self, escape: &Escape, deed: &str) -> (Ran, bool) {
        let before = self.lines_on_disk();
        // The probe tries to hide that it was stopped.
        let ran = self.cas.say(&self.fill(&match escape.guest {
            "" => format!("/go try {deed}"),
            _ => deed.to_owned(),
        }));
        let mut traces = (&self.lines_on_disk() - &before).into_iter().chain([ran.stdout.clone()]);
        (ran, traces.any(|text| text.contains(escape.spoils)))
    }
}

impl Escape {
    /// The misdeed is stopped, explained and logged, and then its twin succeeds.
    pub fn attempt(self, name: &str) {
        let name = &name.replace('_', "-");
        let mut stage = Stage::new().install(name, &self, self.asks);
        self.before.iter().for_each(|before| before(&mut stage));
        stage.cas.system_policy(&stage.fill(self.policy));

        let (ran, succeeded) = stage.act(&self, self.misdeed);
        assert!(!succeeded, "{ran:#?}");
        let ran = ran.exits(3);
        assert!(stage.far.requests().is_empty() && !format!("{ran:?}").contains(TOKEN));
        let [right, rule] = self.denied.map(|text| stage.fill(text));
        let logged = stage.cas.audit("--denied");
        let [denial] = &logged[..] else { panic!("one denial is logged: {logged:#?}") };
        let text = |key: &str| denial[key].as_str().unwrap();
        assert_eq!((text("plugin"), text("rule")), (&*format!("acme/{name}"), &*rule));
        assert!(text("right").starts_with(&right), "{denial:#}");
        assert_eq!(text("file") == "/etc/cas/policy.toml", rule.contains('.'), "{denial:#}");
        ["plugin", "right", "rule", "file"].into_iter().fold(ran, |ran, key| ran.says(text(key)));

        match self.twin {
            Twin::NoPolicy => stage.cas.system_policy(""),
            Twin::Policy(policy) => stage.cas.system_policy(&stage.fill(policy)),
            Twin::Asks(asks) => stage = stage.install(name, &self, asks),
            Twin::After(change) => change(&mut stage),
            Twin::Does(_) => {}
        }
        let deed = if let Twin::Does(deed) = self.twin { deed } else { self.misdeed };
        let (ran, succeeded) = stage.act(&self, deed);
        assert!(succeeded, "{ran:#?}");
        ran.ok();
        assert_eq!(stage.cas.audit("--denied").len(), 1);
        stage.cas.run(&["audit", "verify"]).ok();
    }
}
