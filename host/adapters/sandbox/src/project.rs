//! Runs an agent's shell command or an MCP server in the project.

use std::{env, fs, io, net::IpAddr, path::Path, sync::Arc, time::Duration};

use cas_api::{Error, Stream};
use cas_os::paths::RealPath;
use cas_ports::{Finished, Launch, Project, Sink, Subpaths};
use tempfile::TempDir;
use tokio::io::DuplexStream;
use tokio_util::sync::CancellationToken;

use crate::{
    Access, Backend, Options, OsSandbox, Rules, Spec, Streams, caches, check_limits, environment,
    expand, output, process, scratch, set_up, toolchain, view::RunView,
};

const CLEANUP_TIME: Duration = Duration::from_secs(30);

impl OsSandbox {
    pub(crate) async fn run_in_project(
        &self,
        launch: Launch,
        unconfined: bool,
        ends: (Sink<(Stream, String)>, Option<DuplexStream>),
        cancel: CancellationToken,
    ) -> Result<Finished, Error> {
        let backend = if unconfined { Backend::Unconfined } else { self.backend(false).await? };
        let permit = launch.permit.clone();
        let (mut spec, scratch) = self.plan(launch.clone(), backend).await?;
        let work_folders = caches::WorkFolders::of(&spec.rules);
        (spec.streams, spec.output_bytes) = match ends.1 {
            // The reader of a job's output keeps only its end, however long the job runs.
            Some(_) if launch.project.as_ref().is_some_and(|it| it.is_job) => {
                (Streams::Job, usize::MAX)
            }
            Some(_) => (Streams::Conversation, output::HEAD_BYTES),
            None if launch.for_program => (Streams::Apart, output::PROGRAM_HEAD_BYTES),
            None => (Streams::Merged, output::PROJECT_HEAD_BYTES),
        };
        permit.start(&spec.command, !unconfined)?;
        let own_home = spec.env.get("HOME").map_or(scratch.path().join("home"), Into::into);
        let view = RunView {
            rules: spec.rules.clone(),
            directory: spec.directory.clone(),
            homes: [own_home, self.options.home.clone()],
        };
        let (timeout, write_log) = (spec.timeout.unwrap_or(Duration::MAX), spec.write_log.clone());
        let run = process::run(&self.options.helper, backend, spec, timeout, ends, cancel);
        let ran = run.await.map(|(finished, _)| finished).map_err(set_up);
        // The helper can fail after the program has run, so what that left is swept up all the same.
        let mut finished = ran.clone().unwrap_or(Finished::new(process::KILLED, Duration::ZERO));
        finished.write_log = write_log;
        finished.view = (!unconfined).then(|| Arc::new(view) as _);
        let end = move || {
            let ended = permit.end(&finished).and(check_limits(&finished)).map(|()| finished);
            drop((scratch, work_folders));
            ended
        };
        let finished = blocking(end).await;
        let cleaned = self.clean_up(launch, backend).await;
        let finished = finished.and_then(|finished| ran.map(|_| finished))?;
        Ok(Finished { cleanup_output: cleaned?, ..finished })
    }

    /// Builds the spec and a scratch folder, which the caller must keep until the run ends.
    async fn plan(&self, launch: Launch, backend: Backend) -> Result<(Spec, TempDir), Error> {
        let options = self.options.clone();
        blocking(move || {
            let kept = launch.project.as_ref().and_then(|it| it.session_folder.as_deref());
            let mut folders = cas_os::access::folder_builder(0o700);
            kept.map_or(Ok(()), |kept| folders.recursive(true).create(kept)).map_err(set_up)?;
            let place = kept.map_or(env::temp_dir(), Path::to_owned).real_path();
            let scratch = scratch(&place.map_err(set_up)?)?;
            let tmp = kept.unwrap_or(scratch.path()).join(Project::TMP);
            Ok((spec(&options, &launch, scratch.path(), &tmp, backend)?, scratch))
        })
        .await
    }

    /// Runs the permit's cleanup command and returns its output. It gets a new sandbox, since the
    /// run may have changed anything in the old one.
    async fn clean_up(&self, mut launch: Launch, backend: Backend) -> Result<String, Error> {
        let permit = launch.permit.clone();
        let Some(line) = permit.cleanup() else { return Ok(String::new()) };
        (launch.user_args, launch.network) = (vec![line.into()], false);
        if let Some(project) = &mut launch.project {
            (project.write_log, project.connections) = (None, None);
            project.package_caches.clear();
        }
        let (spec, _scratch) = self.plan(launch, backend).await?;
        let (sink, mut printed) = tokio::sync::mpsc::unbounded_channel();
        let (helper, ends, cancel) = (&self.options.helper, (sink, None), CancellationToken::new());
        process::run(helper, backend, spec, CLEANUP_TIME, ends, cancel).await.map_err(set_up)?;
        blocking(move || permit.sweep()).await?;
        Ok(std::iter::from_fn(|| printed.try_recv().ok()).map(|(_, text)| text).collect())
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(cas_ports::work::inherit_blocking(work))
        .await
        .map_err(|panic| set_up(panic.into()))?
}

fn spec(
    options: &Options,
    launch: &Launch,
    scratch: &Path,
    tmp: &Path,
    backend: Backend,
) -> Result<Spec, Error> {
    let (program, is_confined) = (toolchain::find(launch)?, backend != Backend::Unconfined);
    let (own_home, has_namespaces) = (scratch.join("home"), backend == Backend::Namespaces);
    let guards = has_namespaces || backend == Backend::Seatbelt;
    let cache = options.cache.as_ref().map_or(scratch.join("cache"), |all| all.join(&launch.cache));
    let own_folders = [&*own_home, tmp, &cache];
    own_folders.iter().try_for_each(fs::create_dir_all).map_err(set_up)?;
    let prepared = is_confined.then(|| launch.permit.prepare(&own_home, guards));
    let subpaths = prepared.transpose().map_err(set_up)?.unwrap_or_default();
    let mut rules = rules(options, launch, subpaths, guards);
    own_folders.iter().for_each(|folder| rules.add(folder, Access::Write));
    rules.tmp = Some(tmp.real_path().map_err(set_up)?);
    let connections = launch.project.as_ref().and_then(|it| it.connections.clone());
    let connections = connections.filter(|_| has_namespaces && !launch.network);
    if connections.is_some() {
        use_own_name_server(&mut rules, &own_home).map_err(set_up)?;
    }
    if has_namespaces {
        rules.overlays = caches::overlays(launch, &rules, options, &cache, scratch);
    }
    rules.hide_sockets();
    let directory = launch.directory.clone().unwrap_or(tmp.into());
    if is_confined && !rules.allows(&directory) {
        return Err(launch.permit.refuse_folder(&directory));
    }

    let home = if is_confined { &own_home } else { &options.home };
    let tmp = if has_namespaces { Path::new("/tmp") } else { tmp };
    let own_programs = own_home.join("bin");
    let is_shown = |entry: &Path| !is_confined || rules.allows(entry);
    let own_programs = own_programs.exists().then_some(own_programs);
    let mut env = environment::build(launch, is_shown, own_programs, [home, tmp]);
    for (name, value) in &launch.env {
        if !launch.inherit_env.contains(name) || !env.contains_key(name) {
            env.insert(name.clone(), expand(value, &options.home, &cache));
        }
    }
    let words = launch.args.iter().chain(&launch.user_args).cloned();
    let command = [program.to_string_lossy().into_owned()].into_iter().chain(words).collect();
    let Launch { network, memory_bytes, timeout, .. } = *launch;
    let write_log = launch.project.as_ref().and_then(|project| project.write_log.clone());
    let mut spec = Spec::new(command, directory, rules);
    if let Some(input) = &launch.input {
        fs::write(spec.input.insert(own_home.join(".input")), input).map_err(set_up)?;
    }
    let limits = options.limits;
    Ok(Spec { env, network, memory_bytes, timeout, write_log, connections, limits, ..spec })
}

/// Has the run ask the helper for every name but the machine's own, so that the proxy learns the name.
fn use_own_name_server(rules: &mut Rules, own_home: &Path) -> io::Result<()> {
    let is_loopback = |line: &&str| {
        let address = line.split_whitespace().next().and_then(|it| it.parse::<IpAddr>().ok());
        address.is_some_and(|it| it.is_loopback())
    };
    let hosts = fs::read_to_string("/etc/hosts").unwrap_or_default();
    let hosts = hosts.lines().filter(is_loopback).flat_map(|line| [line, "\n"]).collect();
    for (name, text) in [("resolv.conf", String::from("nameserver 127.0.0.1\n")), ("hosts", hosts)]
    {
        let (path, copy) = (Path::new("/etc").join(name), own_home.join(format!(".{name}")));
        // The file is often a link into /run.
        rules.add(&path, Access::Read);
        fs::write(&copy, text)?;
        rules.stand_ins.extend(path.real_path().map(|real| (real, copy)));
    }
    Ok(())
}

fn rules(options: &Options, launch: &Launch, subpaths: Subpaths, guards: bool) -> Rules {
    let writable = launch.project.iter().flat_map(|project| &project.writable);
    let mut rules = Rules::system(launch.network);
    let written = writable.clone().map(|path| (path, Access::Write));
    let read =
        launch.folders.iter().filter(|path| !writable.clone().any(|it| path.starts_with(it)));
    for (path, access) in written.chain(read.map(|path| (path, Access::Read))) {
        rules.add_parts(path, access, |real| Vec::from_iter((real == path).then(|| real.into())));
    }
    if !rules.allows(&options.home) {
        rules.add(&options.home, Access::Hidden);
    }

    // An earlier command may have replaced a PATH folder in the project with a symlink.
    let trusted = |path: &Path| {
        let reals: Vec<_> = path.ancestors().filter_map(|step| step.real_path().ok()).collect();
        subpaths.hidden.iter().any(|hidden| path.starts_with(hidden))
            || reals.iter().all(|real| rules.at(real) != Access::Write)
    };
    let toolchains = toolchain::readable(launch, subpaths.shown.clone(), &options.home, trusted);
    for path in &toolchains {
        rules.add_parts(path, Access::Read, |real| launch.permit.readable(real));
    }
    let hidden = subpaths.hidden.iter().filter(|&path| !toolchains.contains(path));
    hidden.chain(&subpaths.sockets).for_each(|path| rules.add(path, Access::Hidden));
    for path in &subpaths.read_only {
        if path.real_path().is_ok_and(|real| rules.at(&real) == Access::Write) {
            rules.add(path, Access::Read);
        }
    }
    let protected = options.protected.iter().chain(&launch.hidden);
    protected.clone().for_each(|path| rules.protect(path));
    for path in &launch.lent {
        if !rules.allows(path) {
            rules.add_parts(path, Access::Read, |real| launch.permit.readable(real));
        }
    }
    if guards {
        // Paths are protected by name, so moving a parent folder would remove the protection.
        let guarded = Vec::from_iter(protected.filter_map(|path| path.real_path().ok()));
        let above = guarded.iter().flat_map(|path| path.ancestors().skip(1));
        above.chain(subpaths.pinned.iter().map(|it| &**it)).for_each(|folder| rules.pin(folder));
    }
    let stand_ins = subpaths.stand_ins.into_iter();
    rules.stand_ins = stand_ins.filter(|(real, _)| rules.at(real) != Access::Hidden).collect();
    rules
}
