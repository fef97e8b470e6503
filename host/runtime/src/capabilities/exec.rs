use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use cas_api::{Ending, Error};
use cas_policy::{Bounds, Cap, Effect, Gate, Limit, Policy, Rule, audit::Event};
use cas_ports::{Finished, Launch, Need, Permit, Printed};
use cas_signing::{Manifest, Right};

use super::Reply;
use crate::{
    bindings::cas::exec::exec::{Host, Job, Output},
    state::{Call, State},
};

/// Passes the gate, and gives a launch with those of the manifest's rights that are allowed. Of
/// `names`, whichever is allowed and installed will run.
pub fn launch(
    gate: &Arc<Gate>,
    manifest: &Manifest,
    names: Vec<String>,
    network: bool,
) -> Result<Launch, Error> {
    let launch = bare_launch(gate, names, |name| Effect::Run(name), network)?;
    let (bounds, own) = (gate.bounds()?, &manifest.capabilities);
    let allows = |right: Right| bounds.allows(&Effect::Use(&right));
    let granted = |names: &[String], right: fn(String) -> Right| {
        names.iter().filter(|&name| allows(right(name.clone()))).cloned().collect()
    };
    let mut installs = own.run.installs.clone();
    installs.retain(|marker, entries| allows(Right::installation(marker, entries)));
    Ok(Launch {
        companions: runnable(&bounds, &own.exec, |name| Effect::Run(name)),
        inherit_env: granted(&own.run.env, Right::Variable),
        toolchains: granted(&own.run.toolchains, Right::Toolchain),
        installs,
        ..launch
    })
}

type Running = fn(&str) -> Effect;

fn runnable(bounds: &Bounds, names: &[String], running: Running) -> Vec<String> {
    let allowed = names.iter().filter(|name| bounds.allows(&running(name)));
    let files = allowed.flat_map(|name| bounds.policy.runnable(bounds.subject(), name).parts);
    files.map(|file| file.to_string_lossy().into_owned()).collect()
}

/// It has the policy's limits, and sees nothing but the system.
pub(super) fn bare_launch(
    gate: &Arc<Gate>,
    names: Vec<String>,
    running: Running,
    network: bool,
) -> Result<Launch, Error> {
    let bounds = gate.bounds()?;
    let programs = runnable(&bounds, &names, running);
    if programs.is_empty() {
        let first = names.first().map_or("", |name| name);
        let effect = running(first);
        bounds.check(&effect)?;
        // Two ceilings allow the name as different files.
        let rule = bounds.policy.runnable(bounds.subject(), first).rule;
        return Err(bounds.deny(effect, effect.right(), rule.unwrap_or(Rule::built_in("exec"))));
    }
    network.then(|| bounds.check(&Effect::Network)).transpose()?;

    let (time, policy) = (bounds.cap(Limit::RunSeconds), bounds.policy.clone());
    let (language, files, args, env, folders, cache, input, directory) = Default::default();
    let (companions, inherit_env, toolchains, installs) = Default::default();
    Ok(Launch {
        programs,
        companions,
        inherit_env,
        toolchains,
        installs,
        hidden: Vec::from_iter(policy.audit_folder().map(Path::to_owned)),
        timeout: time.as_ref().map(|cap| Duration::from_secs(cap.amount)),
        memory_bytes: bounds.cap(Limit::RunMemoryMib).map(|cap| cap.amount.saturating_mul(1 << 20)),
        network,
        permit: Arc::new(RunPermit { gate: gate.clone(), policy, names, network, time }),
        for_program: false,
        project: None,
        language,
        files,
        args,
        user_args: Vec::new(),
        env,
        folders,
        cache,
        input,
        directory,
    })
}

struct RunPermit {
    gate: Arc<Gate>,
    /// The one that the launch was made under.
    policy: Arc<Policy>,
    names: Vec<String>,
    network: bool,
    time: Option<Cap>,
}

impl fmt::Debug for RunPermit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.gate.name())
    }
}

impl Permit for RunPermit {
    fn check_unconfined(&self) -> Result<(), Error> {
        self.gate.bounds()?.check(&Effect::Unconfined)
    }

    fn readable(&self, real: &Path) -> Vec<PathBuf> {
        self.policy.readable(self.gate.subject(), real).parts
    }

    fn check_readable(&self, path: &Path) -> Result<(), Error> {
        let (bounds, effect) = (self.gate.bounds()?, Effect::Read { path, folders: &[] });
        let checked = bounds.policy.check(bounds.subject(), &effect);
        checked.map_err(|rule| bounds.deny(effect, effect.right(), rule))
    }

    fn refuse_folder(&self, real: &Path) -> Error {
        let rule = Rule::built_in("the sandbox").remedy(
            "It shows a folder that is there, unless the grant is of the whole home or above.",
        );
        let (deed, right) =
            (format!("run a program in {}", real.display()), format!("files:{}", real.display()));
        self.gate.bounds().map_or_else(|error| error, |bounds| bounds.deny(deed, right, rule))
    }

    fn start(&self, command: &[String], confined: bool) -> Result<(), Error> {
        let bounds = self.gate.bounds()?;
        let program = command.first().map_or("", |program| program);
        // The user may have been asked a question, for any length of time.
        if bounds.policy.id() != self.policy.id() {
            let rule = Rule::built_in("a change of policy").remedy("Try again.");
            let names = self.names.join(" or ");
            return Err(bounds.deny(
                format!("run {names} as planned"),
                format!("exec:{names}"),
                rule,
            ));
        }
        (!confined).then(|| bounds.check(&Effect::Unconfined)).transpose()?;
        let contents = command.get(1..).filter(|_| bounds.policy.audits_contents());
        bounds.record(Event::Run { program, network: self.network, sandbox: confined, contents })
    }

    fn end(&self, &Finished { ending, elapsed, .. }: &Finished) -> Result<(), Error> {
        // What has happened is not undone by hiding its result.
        let Ok(bounds) = self.gate.bounds() else { return Ok(()) };
        let _ = bounds.record(Event::Ran { ending, millis: elapsed.as_millis() as u64 });
        match self.time.clone().filter(|cap| elapsed.as_secs() >= cap.amount) {
            Some(Cap { amount, rule }) if ending == Ending::TimedOut => {
                let right = format!("{}:{amount}", Limit::RunSeconds.key());
                Err(bounds.deny(format!("run code for more than {amount} s"), right, rule))
            }
            _ => Ok(()),
        }
    }
}

impl Call {
    async fn exec(&mut self, job: Job) -> Result<Printed, Error> {
        self.in_command()?;
        let Job { program, args, input, directory, .. } = job;
        let names = vec![program.clone()];
        let launch =
            self.unless_denied(|| launch(&self.gate, self.code.manifest(), names, false))?;
        let directory = directory.map(|path| self.readable(&path)).transpose()?;
        let folders = self.open_folders()?.into_iter().map(|(_, real)| real).collect();
        let launch = Launch {
            language: program,
            args,
            input,
            directory,
            folders,
            for_program: true,
            ..launch
        };
        self.need(|answer| Need::Exec(Box::new(launch), answer)).await
    }
}

impl Host for State {
    async fn run(&mut self, job: Job) -> Reply<Output> {
        let printed = self.call.exec(job).await;
        let Printed { status, stdout, stderr } = self.call.reply(printed)?;
        Ok(Output { status, stdout, stderr, extras: Vec::new() })
    }
}
