//! Runs a program confined by the operating system.
//!
//! The host describes a run in a [`Spec`] and starts its own executable again as a helper, which
//! confines the program and outlives every process of it. A new process is needed because only one
//! with a single thread can enter a user namespace.

mod caches;
mod diagnosis;
mod environment;
#[cfg(unix)]
mod helper;
#[cfg(target_os = "linux")]
mod link;
mod output;
mod paths;
mod process;
mod project;
#[cfg(target_os = "linux")]
mod proxy;
mod rules;
mod seatbelt;
mod toolchain;
mod view;

use std::{
    collections::BTreeMap,
    env, fs, io,
    num::NonZeroU32,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use async_trait::async_trait;
use cas_api::{Code, Error, Stream};
use cas_os::paths::RealPath;
use cas_ports::{Confinement, Exceeded, Finished, Launch, NetworkEvent, Project, Sandbox, Sink};
pub use diagnosis::{Remedy, apparmor_profile, remedy};
pub use rules::{Access, Rules};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

/// The argument that selects helper mode. Call [`serve_if_asked`] before starting any thread.
#[cfg(unix)]
const HELPER_ARGUMENT: &str = "--sandbox-helper";
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// Limits on all the processes of one run together. This is `[sandbox]` in the configuration.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Limits {
    /// Defaults to three quarters of the machine's memory.
    pub memory_mib: Option<NonZeroU32>,
    /// Each thread counts as one.
    pub processes: NonZeroU32,
    pub disk_mib: NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory_mib: None,
            processes: const { NonZeroU32::new(4096).unwrap() },
            disk_mib: const { NonZeroU32::new(64 << 10).unwrap() },
        }
    }
}

/// The complete description of one run. The program gets nothing that is not in here.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Spec {
    /// The program and its arguments. If it is empty, the helper only probes the confinement.
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    #[serde(with = "paths")]
    pub directory: PathBuf,
    pub rules: Rules,
    pub network: bool,
    /// A file for its standard input, which the rules must let it read.
    #[serde(with = "paths")]
    pub input: Option<PathBuf>,
    /// How many bytes of each stream are passed on in full. After that only the tail is kept.
    pub output_bytes: usize,
    /// The memory limit for each process.
    pub memory_bytes: Option<u64>,
    /// Replaces the default timeout, if it is shorter.
    pub timeout: Option<Duration>,
    pub streams: Streams,
    pub limits: Limits,
    /// An empty file in which to log the paths that the run writes to, if the system can.
    #[serde(with = "paths")]
    pub write_log: Option<PathBuf>,
    /// Where the host's proxy reports the run's connections. Without it there is no proxy.
    #[serde(skip)]
    pub connections: Option<Sink<NetworkEvent>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Streams {
    #[default]
    Apart,
    /// Stderr is redirected to stdout, which preserves their order.
    Merged,
    /// Stdin and stdout are a two-way connection to the host.
    Conversation,
    /// Stdin is a connection from the host, and stdout is redirected to stderr.
    Job,
}

impl Streams {
    fn has_peer(self) -> bool {
        matches!(self, Self::Conversation | Self::Job)
    }
}

impl Spec {
    /// Creates a spec with no input, no network and an empty environment.
    pub fn new(command: Vec<String>, directory: PathBuf, rules: Rules) -> Self {
        Self { command, directory, rules, output_bytes: output::HEAD_BYTES, ..Self::default() }
    }

    fn stdin(&self) -> io::Result<Stdio> {
        self.input.as_ref().map_or(Ok(Stdio::null()), |file| fs::File::open(file).map(Stdio::from))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Backend {
    /// Namespaces and seccomp, with Landlock where the kernel has it.
    Namespaces,
    /// Landlock and seccomp alone.
    Landlock,
    Seatbelt,
    Unconfined,
}

#[derive(Clone)]
pub struct Options {
    /// The executable to start as the helper, which is cas itself.
    pub helper: PathBuf,
    /// The user's home directory.
    pub home: PathBuf,
    /// Paths that no run may see, whatever its plugin asks for.
    pub protected: Vec<PathBuf>,
    /// The folder for runners' caches. With `None`, nothing is kept between runs.
    pub cache: Option<PathBuf>,
    pub timeout: Duration,
    pub limits: Limits,
}

/// The [`Sandbox`] that uses the strongest confinement that this system offers.
pub struct OsSandbox {
    options: Options,
    probed: OnceCell<(Backend, Confinement)>,
}

#[async_trait]
impl Sandbox for OsSandbox {
    async fn confinement(&self) -> Confinement {
        self.probe().await.1.clone()
    }

    async fn converse(
        &self,
        launch: Launch,
        unconfined: bool,
        peer: tokio::io::DuplexStream,
        log: Sink<(Stream, String)>,
        cancel: CancellationToken,
    ) -> Result<Finished, Error> {
        self.run_in_project(launch, unconfined, (log, Some(peer)), cancel).await
    }

    async fn guards_subpaths(&self) -> bool {
        // Seatbelt guards them too, but cannot end a process that has left the run's process group.
        // That process could plant a Git hook after the sweep, or read a secret file made later.
        self.probe().await.0 == Backend::Namespaces
    }

    fn libraries(&self, project: &Project) -> Vec<PathBuf> {
        toolchain::libraries(project, &self.options.home)
    }

    fn cache_folder(&self, name: &Path) -> Option<PathBuf> {
        let folder = self.options.cache.as_ref()?.join(name);
        Some(folder.real_path().unwrap_or(folder))
    }

    async fn run(
        &self,
        launch: Launch,
        unconfined: bool,
        output: Sink<(Stream, String)>,
        cancel: CancellationToken,
    ) -> Result<Finished, Error> {
        if launch.project.is_some() {
            return self.run_in_project(launch, unconfined, (output, None), cancel).await;
        }
        let scratch = scratch(&env::temp_dir())?;
        let spec = self.spec(&launch, scratch.path())?;
        launch.permit.start(&spec.command, self.probe().await.0 != Backend::Unconfined)?;
        let mut finished = self.execute(spec.clone(), unconfined, output, cancel).await?;
        let mut entries = fs::read_dir(&spec.directory).into_iter().flatten().flatten();
        let is_new =
            |entry: fs::DirEntry| launch.files.iter().all(|(n, _)| entry.file_name() != **n);
        if !launch.for_program && entries.any(is_new) {
            let _kept = scratch.keep();
            finished.files = Some(spec.directory);
        }
        match (launch.permit.end(&finished).and(check_limits(&finished)), &finished.files) {
            (Err(error), Some(it)) => Err(error.hint(format!("Its files are in {}", it.display()))),
            (ended, _) => ended.map(|()| finished),
        }
    }
}

impl OsSandbox {
    pub fn new(options: Options) -> Self {
        Self { options, probed: OnceCell::new() }
    }

    /// Runs `spec` with the best available backend, and fails if that cannot enforce its rules.
    pub async fn execute(
        &self,
        spec: Spec,
        unconfined: bool,
        output: Sink<(Stream, String)>,
        cancel: CancellationToken,
    ) -> Result<Finished, Error> {
        let backend = self.backend(unconfined).await?;
        let Options { helper, timeout, .. } = &self.options;
        let timeout = spec.timeout.map_or(*timeout, |own| own.min(*timeout));
        let run = process::run(helper, backend, spec, timeout, (output, None), cancel);
        run.await.map(|(finished, _)| finished).map_err(set_up)
    }

    async fn backend(&self, unconfined: bool) -> Result<Backend, Error> {
        match self.probe().await {
            (_, Confinement::Unavailable { why }) if !unconfined => {
                Err(Error::refused(Code::NoSandbox, format!("there is no sandbox: {why}")))
            }
            (backend, _) => Ok(*backend),
        }
    }

    /// Finds a working backend by running each, since systems refuse them at different steps.
    async fn probe(&self) -> &(Backend, Confinement) {
        let probe = async || {
            let (backends, mut refusals): (&[_], _) = match env::consts::OS {
                "linux" => (&[Backend::Namespaces, Backend::Landlock], Vec::new()),
                "macos" => (&[Backend::Seatbelt], Vec::new()),
                other => (&[], vec![format!("cas supports none on {other}")]),
            };
            for &backend in backends {
                let spec = Spec::new(Vec::new(), "/".into(), Rules::system(false));
                let (sink, cancel) = (tokio::sync::mpsc::unbounded_channel().0, Default::default());
                let (helper, ends) = (&self.options.helper, (sink, None));
                match process::run(helper, backend, spec, PROBE_TIMEOUT, ends, cancel).await {
                    Ok((_, Some(enforced))) => return (backend, enforced),
                    Ok(_) => refusals.push("its self-test did not finish".into()),
                    Err(refusal) => refusals.push(refusal.to_string()),
                }
            }
            (Backend::Unconfined, Confinement::Unavailable { why: refusals.join("; ") })
        };
        self.probed.get_or_init(probe).await
    }

    fn spec(&self, launch: &Launch, scratch: &Path) -> Result<Spec, Error> {
        let Options { home, protected, cache, .. } = &self.options;
        let program = toolchain::find(launch)?;
        let [work, own_home, tmp] = ["work", "home", "tmp"].map(|name| scratch.join(name));
        let cache = cache.as_ref().map_or(scratch.join("cache"), |all| all.join(&launch.cache));
        // A run must not be able to plant code in a cache that its language does not even use.
        let values = || launch.args.iter().chain(launch.env.iter().map(|(_, value)| value));
        let used_cache = (!launch.for_program && values().any(|value| value.contains("{cache}")))
            .then_some(&cache);

        let mut rules = Rules::system(launch.network);
        for path in toolchain::readable(launch, Vec::new(), home, |_| true) {
            rules.add_parts(&path, Access::Read, |real| launch.permit.readable(real));
        }
        for folder in &launch.folders {
            rules.add_parts(folder, Access::Read, |real| {
                Vec::from_iter((real == folder).then(|| real.into()))
            });
        }
        if let (false, Ok(real)) = (rules.allows(&program), program.real_path()) {
            launch.permit.check_readable(&real)?;
        }
        protected.iter().chain(&launch.hidden).for_each(|path| rules.protect(path));
        rules.add(home, Access::Hidden);
        for directory in [&work, &own_home, &tmp].into_iter().chain(used_cache) {
            fs::create_dir_all(directory).map_err(set_up)?;
            rules.add(directory, Access::Write);
        }
        rules.hide_sockets();
        for (name, text) in &launch.files {
            // An editor's BOM or CRLF would break a shebang, and any shell script.
            let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
            fs::write(work.join(name), text).map_err(set_up)?;
        }

        let expand = |value: &String| expand(value, home, &cache);
        let mut env =
            environment::build(launch, |entry| rules.allows(entry), None, [&own_home, &tmp]);
        env.extend(launch.env.iter().map(|(name, value)| (name.clone(), expand(value))));
        let mut command = vec![program.to_string_lossy().into_owned()];
        let literal = |arg: &String| if launch.for_program { arg.clone() } else { expand(arg) };
        command.extend(launch.args.iter().map(literal));
        command.extend(launch.user_args.iter().map(Into::into));
        if let Some(hidden) = launch.directory.as_ref().filter(|place| !rules.allows(place)) {
            return Err(launch.permit.refuse_folder(hidden));
        }
        let mut spec = Spec::new(command, launch.directory.clone().unwrap_or(work), rules);
        (spec.env, spec.network, spec.limits) = (env, launch.network, self.options.limits);
        (spec.memory_bytes, spec.timeout) = (launch.memory_bytes, launch.timeout);
        if launch.for_program {
            spec.output_bytes = output::PROGRAM_HEAD_BYTES;
        }
        if let Some(input) = &launch.input {
            fs::write(spec.input.insert(tmp.join("input")), input).map_err(set_up)?;
        }
        Ok(spec)
    }
}

/// Runs the helper and exits, if this process was started as one. Call it first in `main`.
pub fn serve_if_asked() {
    #[cfg(unix)]
    if std::env::args_os().nth(1).is_some_and(|first| first == HELPER_ARGUMENT) {
        helper::serve();
    }
}

fn scratch(folder: &Path) -> Result<tempfile::TempDir, Error> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("cas-run-").tempdir_in(folder).map_err(set_up)
}

fn expand(value: &str, home: &Path, cache: &Path) -> String {
    value.replace("{home}", &home.to_string_lossy()).replace("{cache}", &cache.to_string_lossy())
}

/// Fails if the run was stopped at one of its [`Limits`].
fn check_limits(finished: &Finished) -> Result<(), Error> {
    let raise =
        |setting: &str| format!("`{setting}` under [sandbox] in config.toml raises that limit.");
    let Some(exceeded) = finished.exceeded else { return Ok(()) };
    let (what, hint) = match exceeded {
        Exceeded::MemoryMib(mib) => (format!("used over {mib} MiB of memory"), raise("memory-mib")),
        Exceeded::Processes(most) => {
            (format!("had over {most} processes and threads"), raise("processes"))
        }
        Exceeded::DiskMib(mib) => (format!("took {mib} MiB of the disk"), raise("disk-mib")),
        Exceeded::FreeDisk => {
            ("was about to fill the disk".into(), "What it wrote is still there.".into())
        }
    };
    let why = format!("the sandbox stopped the program, which {what}");
    Err(Error::failed(Code::RunLimit, why).hint(hint))
}

fn set_up(cause: io::Error) -> Error {
    Error::failed(Code::Sandbox, format!("the run could not be started: {cause}"))
}
