//! A run in the agent's project: a command of its shell, or a server of tools.

use std::{fs, path::Path, time::Duration};

use cas_api::{Error, Stream};
use cas_ports::{Finished, Launch, Sandbox, Sink};
use tokio::io::DuplexStream;
use tokio_util::sync::CancellationToken;

use crate::{
    Access, Backend, Options, OsSandbox, Rules, Spec, Streams, environment, expand, output,
    process, scratch, set_up, toolchain,
};

impl OsSandbox {
    /// Runs a server whose input and output are `peer`. One that is `unconfined` has no sandbox even
    /// where there is one.
    pub async fn converse(
        &self,
        launch: Launch,
        unconfined: bool,
        peer: DuplexStream,
        log: Sink<(Stream, String)>,
        cancel: CancellationToken,
    ) -> Result<Finished, Error> {
        self.run_in_project(launch, unconfined, (log, Some(peer)), cancel).await
    }

    pub(crate) async fn run_in_project(
        &self,
        launch: Launch,
        unconfined: bool,
        ends: (Sink<(Stream, String)>, Option<DuplexStream>),
        cancel: CancellationToken,
    ) -> Result<Finished, Error> {
        let backend = if unconfined { Backend::Unconfined } else { self.backend(false).await? };
        let (scratch, guards) = (scratch()?, !unconfined && self.guards_subpaths().await);
        let (options, permit) = (self.options.clone(), launch.permit.clone());
        let place = scratch.path().to_owned();
        let plan = move || spec(&options, &launch, &place, backend, guards);
        let mut spec = blocking(plan).await?;
        (spec.streams, spec.output_bytes) = match ends.1 {
            Some(_) => (Streams::Conversation, output::HEAD_BYTES),
            None => (Streams::Merged, output::PROJECT_HEAD_BYTES),
        };
        permit.start(&spec.command, !unconfined)?;
        let timeout = spec.timeout.unwrap_or(Duration::MAX);
        let run = process::run(&self.options.helper, backend, spec, timeout, ends, cancel);
        let (finished, _) = run.await.map_err(set_up)?;
        blocking(move || permit.end(&finished).map(|()| finished)).await
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|panic| set_up(panic.into()))?
}

fn spec(
    options: &Options,
    launch: &Launch,
    scratch: &Path,
    backend: Backend,
    guards: bool,
) -> Result<Spec, Error> {
    let (program, is_confined) = (toolchain::find(launch)?, backend != Backend::Unconfined);
    let [own_home, tmp] = ["home", "tmp"].map(|name| scratch.join(name));
    let cache = options.cache.as_ref().map_or(scratch.join("cache"), |all| all.join(&launch.cache));
    let mut rules = rules(options, launch, guards);
    for directory in [&own_home, &tmp, &cache] {
        fs::create_dir_all(directory).map_err(set_up)?;
        rules.add(directory, Access::Write);
    }
    for (name, text) in &launch.files {
        fs::write(own_home.join(name), text).map_err(set_up)?;
    }
    let directory = launch.directory.clone().unwrap_or(tmp.clone());
    if is_confined && !rules.allows(&directory) {
        return Err(launch.permit.refuse_folder(&directory));
    }

    let home = if is_confined { &own_home } else { &options.home };
    let mut env = environment(launch, |entry| !is_confined || rules.allows(entry), home, &tmp);
    for (name, value) in &launch.env {
        if !launch.inherit_env.contains(name) || !env.contains_key(name) {
            env.insert(name.clone(), expand(value, &options.home, &cache));
        }
    }
    let words = launch.args.iter().chain(&launch.user_args).cloned();
    let command = [program.to_string_lossy().into_owned()].into_iter().chain(words).collect();
    let Launch { network, memory_bytes, timeout, .. } = *launch;
    let write_log = launch.project.as_ref().and_then(|project| project.write_log.clone());
    Ok(Spec {
        env,
        network,
        memory_bytes,
        timeout,
        write_log,
        ..Spec::new(command, directory, rules)
    })
}

fn rules(options: &Options, launch: &Launch, guards: bool) -> Rules {
    let writable = launch.project.iter().flat_map(|project| &project.writable);
    let subpaths = if guards { launch.permit.subpaths() } else { Default::default() };
    let mut rules = Rules::system(launch.network);
    rules.has_own_tmp = true;
    let written = writable.clone().map(|path| (path, Access::Write));
    let read =
        launch.folders.iter().filter(|path| !writable.clone().any(|it| path.starts_with(it)));
    for (path, access) in written.chain(read.map(|path| (path, Access::Read))) {
        rules.add_parts(path, access, |real| Vec::from_iter((real == path).then(|| real.into())));
    }
    if !rules.allows(&options.home) {
        rules.add(&options.home, Access::Hidden);
    }

    // An earlier command may have made a folder of PATH that is in the project a link to anywhere.
    let trusted = |path: &Path| {
        let reals: Vec<_> = path.ancestors().filter_map(|step| step.canonicalize().ok()).collect();
        subpaths.hidden.iter().any(|hidden| path.starts_with(hidden))
            || reals.iter().all(|real| rules.at(real) != Access::Write)
    };
    let toolchains = toolchain::readable(launch, &options.home, trusted);
    for path in &toolchains {
        rules.add_parts(path, Access::Read, |real| launch.permit.readable(real));
    }
    for path in subpaths.hidden.iter().filter(|&path| !toolchains.contains(path)) {
        rules.add(path, Access::Hidden);
    }
    for path in &subpaths.read_only {
        if path.canonicalize().is_ok_and(|real| rules.at(&real) == Access::Write) {
            rules.add(path, Access::Read);
        }
    }
    let protected = options.protected.iter().chain(&launch.hidden);
    protected.clone().for_each(|path| rules.protect(path));
    if guards {
        // What is known by its path would be lost from sight if a folder above it were moved.
        let guarded = protected.chain(&subpaths.hidden).filter_map(|path| path.canonicalize().ok());
        let guarded: Vec<_> = guarded.collect();
        let above = guarded.iter().flat_map(|path| path.ancestors().skip(1));
        above.chain(subpaths.pinned.iter().map(|it| &**it)).for_each(|folder| rules.pin(folder));
    }
    rules
}
