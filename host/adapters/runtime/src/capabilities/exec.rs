use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use cas_api::{Ending, Error};
use cas_policy::{Cap, Effect, Limit, PermissionCheck, Permissions, Policy, Rule, audit::Event};
use cas_ports::{ExecOutput, Finished, HostRequest, Launch, Permit};
use cas_signing::{Manifest, Right};

use super::Reply;
use crate::{
    bindings::cas::exec::exec::{Host, Job, Output},
    state::{Call, State},
};

/// Runs the permission check, and returns a launch with the manifest's run rights that are granted.
/// `names` are alternative programs: one that is allowed and installed will run.
pub fn launch(
    permissions: &Arc<Permissions>,
    manifest: &Manifest,
    names: Vec<String>,
    network: bool,
) -> Result<Launch, Error> {
    let launch = bare_launch(permissions, names, |name| Effect::Run(name), network)?;
    let (current, own) = (permissions.current()?, &manifest.capabilities);
    let allows = |right: Right| current.allows(&Effect::Use(&right));
    let granted = |names: &[String], right: fn(String) -> Right| {
        names.iter().filter(|&name| allows(right(name.clone()))).cloned().collect()
    };
    let mut installs = own.run.installs.clone();
    installs.retain(|marker, entries| allows(Right::installation(marker, entries)));
    Ok(Launch {
        companions: runnable(&current, &own.exec, |name| Effect::Run(name)),
        inherit_env: granted(&own.run.env, Right::Variable),
        toolchains: granted(&own.run.toolchains, Right::Toolchain),
        installs,
        ..launch
    })
}

type Running = fn(&str) -> Effect;

fn runnable(current: &PermissionCheck, names: &[String], running: Running) -> Vec<String> {
    let allowed = names.iter().filter(|name| current.allows(&running(name)));
    let files = allowed.flat_map(|name| current.policy.runnable(current.subject(), name).parts);
    files.map(|file| file.to_string_lossy().into_owned()).collect()
}

/// Returns a launch that has the policy's limits, and can see only the system's files.
pub(super) fn bare_launch(
    permissions: &Arc<Permissions>,
    names: Vec<String>,
    running: Running,
    network: bool,
) -> Result<Launch, Error> {
    let current = permissions.current()?;
    let programs = runnable(&current, &names, running);
    if programs.is_empty() {
        let first = names.first().map_or("", |name| name);
        let effect = running(first);
        current.check(&effect)?;
        // Two ceilings each allow the name, but as different files.
        let rule = current.policy.runnable(current.subject(), first).rule;
        return Err(current.deny(effect, effect.right(), rule.unwrap_or(Rule::built_in("exec"))));
    }
    network.then(|| current.check(&Effect::Network)).transpose()?;

    let (time, policy) = (current.cap(Limit::RunSeconds), current.policy.clone());
    let timeout = time.as_ref().map(|cap| Duration::from_secs(cap.amount));
    let hidden = Vec::from_iter(policy.audit_folder().map(Path::to_owned));
    let permit = RunPermit { permissions: permissions.clone(), policy, names, network, time };
    Ok(Launch {
        programs,
        hidden,
        timeout,
        memory_bytes: current.cap(Limit::RunMemoryMib).map(|it| it.amount.saturating_mul(1 << 20)),
        network,
        permit: Arc::new(permit),
        companions: Vec::new(),
        inherit_env: Vec::new(),
        toolchains: Vec::new(),
        installs: Default::default(),
        for_program: false,
        project: None,
        language: String::new(),
        files: Vec::new(),
        args: Vec::new(),
        user_args: Vec::new(),
        env: Vec::new(),
        folders: Vec::new(),
        lent: Vec::new(),
        cache: PathBuf::new(),
        input: None,
        directory: None,
    })
}

struct RunPermit {
    permissions: Arc<Permissions>,
    /// The policy in force when the launch was prepared.
    policy: Arc<Policy>,
    names: Vec<String>,
    network: bool,
    time: Option<Cap>,
}

impl fmt::Debug for RunPermit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.permissions.name())
    }
}

impl Permit for RunPermit {
    fn check_unconfined(&self) -> Result<(), Error> {
        self.permissions.current()?.check(&Effect::Unconfined)
    }

    fn readable(&self, real: &Path) -> Vec<PathBuf> {
        self.policy.readable(self.permissions.subject(), real).parts
    }

    fn check_readable(&self, path: &Path) -> Result<(), Error> {
        let (current, effect) = (self.permissions.current()?, Effect::Read { path, folders: &[] });
        let checked = current.policy.check(current.subject(), &effect);
        checked.map_err(|rule| current.deny(effect, effect.right(), rule))
    }

    fn refuse_folder(&self, real: &Path) -> Error {
        let rule = Rule::built_in("the sandbox").remedy(
            "The folder must exist, and the granted folder must not be the whole home or above.",
        );
        let (action, right) =
            (format!("run a program in {}", real.display()), format!("files:{}", real.display()));
        self.permissions
            .current()
            .map_or_else(|error| error, |current| current.deny(action, right, rule))
    }

    fn start(&self, command: &[String], confined: bool) -> Result<(), Error> {
        let current = self.permissions.current()?;
        let program = command.first().map_or("", |program| program);
        // The policy may have changed while the user was being asked a question.
        if current.policy.id() != self.policy.id() {
            let rule = Rule::built_in("a change of policy").remedy("Try again.");
            let names = self.names.join(" or ");
            let action = format!("run {names} as planned");
            return Err(current.deny(action, format!("exec:{names}"), rule));
        }
        (!confined).then(|| current.check(&Effect::Unconfined)).transpose()?;
        let contents = command.get(1..).filter(|_| current.policy.audits_contents());
        let command = &*cas_text::commands::as_typed(command);
        current.record(Event::Run {
            program,
            command,
            network: self.network,
            sandbox: confined,
            contents,
        })
    }

    fn end(&self, &Finished { ending, elapsed, .. }: &Finished) -> Result<(), Error> {
        // The run has already happened, so a policy error is no reason to hide its result.
        let Ok(current) = self.permissions.current() else { return Ok(()) };
        let _ = current.record(Event::Ran { ending, millis: elapsed.as_millis() as u64 });
        match self.time.clone().filter(|cap| elapsed.as_secs() >= cap.amount) {
            Some(Cap { amount, rule }) if ending == Ending::TimedOut => {
                let right = format!("{}:{amount}", Limit::RunSeconds.key());
                Err(current.deny(format!("run code for more than {amount} s"), right, rule))
            }
            _ => Ok(()),
        }
    }
}

impl Call {
    async fn exec(&mut self, job: Job) -> Result<ExecOutput, Error> {
        self.in_command()?;
        let Job { program, args, input, directory, .. } = job;
        let (names, language) = (vec![program.clone()], program);
        let launch =
            self.unless_denied(|| launch(&self.permissions, self.code.manifest(), names, false))?;
        let directory = directory.map(|path| self.readable(&path)).transpose()?;
        let folders = self.open_folders()?.into_iter().map(|(_, real)| real).collect();
        let launch =
            Launch { language, args, input, directory, folders, for_program: true, ..launch };
        self.host_request(|answer| HostRequest::Exec(Box::new(launch), answer)).await
    }
}

impl Host for State {
    async fn run(&mut self, job: Job) -> Reply<Output> {
        let printed = self.call.exec(job).await;
        let ExecOutput { status, stdout, stderr } = self.call.reply(printed)?;
        Ok(Output { status, stdout, stderr, extras: Vec::new() })
    }
}
