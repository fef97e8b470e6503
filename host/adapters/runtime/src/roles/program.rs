//! Runs a plain WASI program as a command: words in argv, JSON on stdin, and the reply on stdout.

use std::{path::Path, sync::Arc};

use cas_api::{Code, Error};
use cas_policy::{Effect, Rule};
use cas_signing::Right;
use parking_lot::Mutex;
use serde_json::{Value, json};
use wasmtime_wasi::{
    FsPerms, I32Exit, WasiCtxBuilder,
    p2::{bindings::Command, pipe::MemoryInputPipe},
};

use super::MAX_REPLY_BYTES;
use crate::{
    Plugin,
    bindings::exports::cas::command::command::Invocation,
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
        invocation: Invocation,
        scope: Scope,
    ) -> Result<String, Error> {
        let (mut wasi, mut call) = (WasiCtxBuilder::new(), self.begin(scope.clone())?);
        let stdout = Arc::new(Mutex::new(Vec::new()));
        let written = stdout.clone();
        wasi.stdout(Pipe::new(move |bytes| {
            let mut written = written.lock();
            written.extend(bytes);
            let fits = written.len() <= MAX_REPLY_BYTES;
            if fits { Ok(()) } else { Err(Exceeded::Output(MAX_REPLY_BYTES)) }
        }));
        wasi.arg(&invocation.command).args(&invocation.args);
        wasi.stdin(MemoryInputPipe::new(input(&mut call, invocation).await?.to_string()));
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

/// Builds the JSON for stdin. Without the right to read tabs it omits them, and logs no denial.
async fn input(call: &mut Call, invocation: Invocation) -> Result<Value, Error> {
    let (mut active, mut workspaces) = (Value::Null, Vec::new());
    if call.permissions.current()?.allows(&Effect::Use(&Right::ReadTabs)) {
        for tab in call.tabs().await? {
            let content = call.read_tab(tab.id.clone()).await?;
            let object =
                json!({ "id": tab.id, "type": tab.kind, "title": tab.title, "content": content });
            if tab.active {
                active = object.clone();
            }
            workspaces.push(object);
        }
    }
    let Invocation { command, args, text, input, .. } = invocation;
    Ok(json!({
        "command": command,
        "args": args,
        "text": text,
        "input": input,
        "active": active,
        "workspaces": workspaces,
    }))
}

/// Preopens each granted folder at `/NAME`, so the program can open `docs` or `~/notes` by name.
fn open_folders(call: &mut Call, wasi: &mut WasiCtxBuilder) -> Result<(), Error> {
    // Without `PWD`, Go takes the first preopened folder as its working directory.
    wasi.env("PWD", "/");
    for (name, real) in call.open_folders()? {
        let name = name.to_string_lossy();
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
