use cas_api::Error;
use cas_policy::{Effect, Gate};
use cas_ports::{Launch, Need, Printed};
use cas_signing::{Capabilities, Manifest, Right};

use super::Reply;
use crate::{
    bindings::cas::exec::exec::{Host, Job, Output},
    state::{Call, State, refusal},
};

/// Passes the gate, and gives a launch with those of the manifest's rights that are granted.
pub fn launch(
    gate: &Gate,
    manifest: &Manifest,
    programs: Vec<String>,
    network: bool,
) -> Result<Launch, Error> {
    gate.check(&Effect::Run { programs: &programs, network }).map_err(refusal)?;
    let Capabilities { exec, run, .. } = &manifest.capabilities;
    let granted = |names: &[String], right: fn(String) -> Right| {
        names.iter().filter(|&name| gate.rights().allows(&right(name.clone()))).cloned().collect()
    };
    let mut installs = run.installs.clone();
    installs.retain(|marker, entries| gate.rights().allows(&Right::installation(marker, entries)));
    Ok(Launch {
        programs,
        companions: granted(exec, Right::Exec),
        inherit_env: granted(&run.env, Right::Variable),
        toolchains: granted(&run.toolchains, Right::Toolchain),
        installs,
        network,
        ..Launch::default()
    })
}

impl Call {
    async fn exec(&mut self, job: Job) -> Result<Printed, Error> {
        self.in_command()?;
        let Job { program, args, input, directory, .. } = job;
        let programs = vec![program.clone()];
        let mut launch =
            self.unless_denied(|| launch(&self.gate, self.code.manifest(), programs, false))?;
        let directory = directory.map(|path| self.readable(&path)).transpose()?;
        let folders = self.granted_folders().into_iter();
        launch.toolchains.extend(folders.map(|(_, real)| real.to_string_lossy().into_owned()));
        let launch =
            Launch { language: program, args, input, directory, for_program: true, ..launch };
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
