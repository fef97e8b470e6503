//! The fake sandbox of one test case. It runs nothing, and answers from `exec` and `shell`.

use std::time::Duration;

use async_trait::async_trait;
use cas_api::{Ending, Error, Stream};
use cas_ports::{Confinement, Finished, Launch, Sandbox, Sink};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::undeclared;

/// A program that the case expects to be run, and its canned result.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    program: String,
    /// If given, the program must be run with exactly these arguments.
    args: Option<Vec<String>>,
    #[serde(default)]
    status: i32,
    #[serde(default)]
    stdout: String,
    #[serde(default)]
    stderr: String,
}

/// A command that the case expects to be run in the project, and its canned result.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShellCommand {
    /// Text that the command must contain.
    command: String,
    #[serde(default)]
    status: i32,
    #[serde(default)]
    output: String,
}

/// Each program and each command is used once.
pub struct FakeSandbox {
    programs: Mutex<Vec<Program>>,
    commands: Mutex<Vec<ShellCommand>>,
}

impl FakeSandbox {
    pub fn new(programs: &[Program], commands: &[ShellCommand]) -> Self {
        Self { programs: Mutex::new(programs.to_vec()), commands: Mutex::new(commands.to_vec()) }
    }

    /// Describes each program and each command that has not been run.
    pub fn unused(&self) -> Vec<String> {
        let (programs, commands) = (self.programs.lock(), self.commands.lock());
        let programs = programs.iter().map(|it| format!("`exec` of {}", it.program));
        programs.chain(commands.iter().map(|it| format!("`shell` for {:?}", it.command))).collect()
    }

    fn take_program(&self, launch: &Launch) -> Option<Program> {
        let mut programs = self.programs.lock();
        let at = programs.iter().position(|it| {
            launch.programs.contains(&it.program)
                && it.args.as_ref().is_none_or(|args| *args == launch.args)
        })?;
        Some(programs.remove(at))
    }

    fn take_command(&self, line: &str) -> Option<ShellCommand> {
        let mut commands = self.commands.lock();
        let at = commands.iter().position(|it| line.contains(&it.command))?;
        Some(commands.remove(at))
    }
}

#[async_trait]
impl Sandbox for FakeSandbox {
    async fn confinement(&self) -> Confinement {
        Confinement::Enforced { by: "running nothing".into(), gaps: Vec::new() }
    }

    /// Without this, the user would be asked before every command, whatever the autonomy.
    async fn guards_subpaths(&self) -> bool {
        true
    }

    async fn converse(
        &self,
        launch: Launch,
        _: bool,
        _: tokio::io::DuplexStream,
        _: Sink<(Stream, String)>,
        _: CancellationToken,
    ) -> Result<Finished, Error> {
        Err(undeclared(format!("the process {}", launch.language))
            .hint("`sandbox = true` runs it."))
    }

    async fn run(
        &self,
        launch: Launch,
        _: bool,
        output: Sink<(Stream, String)>,
        _: CancellationToken,
    ) -> Result<Finished, Error> {
        let (status, stdout, stderr) = if launch.project.is_some() {
            // The shell's own options come first, and the command is the last argument.
            let line =
                launch.args.iter().chain(&launch.user_args).next_back().map_or("", String::as_str);
            let missing = || undeclared(format!("`shell` for {line:?}"));
            let command = self.take_command(line).ok_or_else(missing)?;
            (command.status, command.output, String::new())
        } else {
            let names = launch.programs.join(" or ");
            let missing = || undeclared(format!("`exec` for {names} {:?}", launch.args));
            let program = self.take_program(&launch).ok_or_else(missing)?;
            (program.status, program.stdout, program.stderr)
        };
        let _ = (output.send((Stream::Stdout, stdout)), output.send((Stream::Stderr, stderr)));
        Ok(Finished::new(Ending::Exit(status), Duration::ZERO))
    }
}
