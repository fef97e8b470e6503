//! Runs a plain WASI program as a command, a tool or a hook: JSON on stdin, and the answer on stdout.

use std::{path::Path, sync::Arc};

use cas_api::{Code, Error};
use cas_os::paths::with_slashes;
use cas_policy::Rule;
use parking_lot::Mutex;
use wasmtime_wasi::{
    FsPerms, I32Exit, WasiCtxBuilder,
    p2::{bindings::Command, pipe::MemoryInputPipe},
};

use crate::{
    Plugin,
    code::Loaded,
    limits::Exceeded,
    plugin::Work,
    preview1,
    state::{Call, Scope},
    stdio::{Log, Pipe},
};

impl Plugin {
    pub(super) async fn run_program(
        &self,
        args: Vec<String>,
        input: String,
        max_bytes: usize,
        scope: Scope,
    ) -> Result<String, Error> {
        let (mut wasi, mut call) = (WasiCtxBuilder::new(), self.begin(scope.clone())?);
        let stdout = Arc::new(Mutex::new(Vec::new()));
        let written = stdout.clone();
        wasi.stdout(Pipe::new(move |bytes| {
            let mut written = written.lock();
            written.extend(bytes);
            let fits = written.len() <= max_bytes;
            if fits { Ok(()) } else { Err(Exceeded::Output(max_bytes)) }
        }));
        wasi.args(&args).stdin(MemoryInputPipe::new(input));
        open_folders(&mut call, &mut wasi)?;

        let (succeeded, stderr_tail) = match &*self.code().loaded().await? {
            Loaded::Preview1(pre) => {
                let log = Log::default();
                let running = async {
                    let ended = preview1::run(pre, wasi, &log, call.limits.memory_bytes).await;
                    Ok((succeeded(ended.map(Ok))?, log.stderr_tail()))
                };
                self.watch(&call, &log, running).await?
            }
            Loaded::Component { .. } => {
                let ran = self.call(scope, Some(wasi), |store, instance, _| -> Work<'_, _> {
                    Box::pin(async move {
                        let program = Command::new(&mut *store, &instance)?;
                        let ended = program.wasi_cli_run().call_run(&mut *store).await;
                        Ok((succeeded(ended)?, store.data().log.stderr_tail()))
                    })
                });
                ran.await?
            }
        };
        let stdout = stdout.lock();
        let reply = String::from_utf8_lossy(&stdout).into_owned();
        if succeeded {
            return Ok(reply);
        }
        let said = stderr_tail.or(Some(reply.trim().to_owned()).filter(|reply| !reply.is_empty()));
        let said = said.unwrap_or("it exited with an error".into());
        Err(Error::failed(Code::PluginExit, format!("{}: {said}", self.name())))
    }
}

/// Whether a program succeeded. Wasmtime reports `exit` as an error, but it is not a crash.
fn succeeded(ended: wasmtime::Result<Result<(), ()>>) -> wasmtime::Result<bool> {
    ended.map(|result| result.is_ok()).or_else(|stop| Ok(stop.downcast::<I32Exit>()?.0 == 0))
}

/// Preopens each granted folder at `/NAME`, so the program can open `docs` or `~/notes` by name.
fn open_folders(call: &mut Call, wasi: &mut WasiCtxBuilder) -> Result<(), Error> {
    // Without `PWD`, Go takes the first preopened folder as its working directory.
    wasi.env("PWD", "/");
    for (name, real) in call.open_folders()? {
        let name = with_slashes(&name);
        // WASI cannot hide a path under a preopened folder, so refuse the whole folder.
        call.with_permissions(|current| {
            let protected = call.code.runtime().options.places.protected(&current.policy);
            let Some(hidden) = protected.iter().find(|it| it.starts_with(&real)) else {
                return Ok(());
            };
            let (folder, hidden) = (real.display(), hidden.display());
            let rule = Rule::built_in("the protection of cas's own files");
            let action = format!("be given {folder}, which holds {hidden}, as a plain program");
            let rule = rule.remedy("Start cas in a subfolder.");
            Err(current.deny(action, format!("files:{folder}"), rule))
        })?;
        let steps = name.split('/').filter(|step| !matches!(*step, "" | "."));
        let guest = format!("/{}", steps.collect::<Vec<_>>().join("/"));
        preopen(wasi, &real, &guest).map_err(|cause| {
            Error::failed(Code::File, format!("cannot open {}: {cause}", real.display()))
        })?;
    }
    Ok(())
}

fn preopen(wasi: &mut WasiCtxBuilder, real: &Path, guest: &str) -> wasmtime::Result<()> {
    cas_os::folder::with_pinned(real, |it| {
        wasi.preopened_dir(it, guest, FsPerms::ReadOnly).map(drop)
    })?
}
