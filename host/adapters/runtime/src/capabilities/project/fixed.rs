//! Runs the commands that a manifest lists under `fixed-commands`, which need no approval.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use cas_api::{Code, Error, MAX_TEXT_BYTES};
use cas_os::{access::folder_builder, folder::Folder, paths::with_slashes};
use cas_policy::{Effect, Rule, disk::resolve};
use cas_ports::{FixedJob, FixedOutput, Launch, Project, ToolRequest};
use cas_signing::Right;

use super::shell::{LaunchRequest, cache_name, launch};
use crate::{
    bindings::cas::project::fixed_commands::{Folders, Host, Job, Outcome},
    capabilities::Reply,
    state::{Call, State},
};

fn temporary(project: &Project) -> PathBuf {
    project.session_folder.join(Project::TMP)
}

/// Writes files where commands see them. A command may have left a link there, so none is followed.
fn put_files(folder: &Path, files: &[(String, String)]) -> io::Result<()> {
    folder_builder(0o700).recursive(true).create(folder)?;
    let folder = Folder::open(&resolve(folder), false)?;
    for (name, text) in files {
        let name = Path::new(name).file_name().ok_or(io::ErrorKind::InvalidFilename)?;
        let _ = folder.remove(name);
        folder.create(name, text.as_bytes())?;
    }
    Ok(())
}

impl Call {
    /// Each plugin has its own cache, so that it cannot plant code in that of the agent's commands.
    fn cache_name(&self, project: &Project) -> PathBuf {
        cache_name(&project.root, Some(&self.plugin))
    }

    fn own_folders(&self) -> Result<Folders, Error> {
        let project = &self.project_scope()?.project;
        let package = project.lent.iter().find(|it| it.is_package && it.plugin == *self.plugin);
        let data = project.sandbox.cache_folder(&self.cache_name(project));
        Ok(Folders {
            package_folder: package.map(|it| with_slashes(&it.path)),
            data: with_slashes(&data.unwrap_or(temporary(project))),
            temporary: with_slashes(&temporary(project)),
        })
    }

    async fn run_fixed(&mut self, job: Job) -> Result<FixedOutput, Error> {
        let (Job { command, input, env, files, seconds }, scope) = (job, self.project_scope()?);
        let (project, shell) = (&scope.project, &scope.project.shell);
        Code::NoCommand.require(!self.scope.is_tool, "a tool cannot run a fixed command")?;
        let bytes =
            input.len() + files.iter().chain(&env).map(|it| it.1.len() + 4096).sum::<usize>();
        Code::TooLarge.require(bytes <= 4 * MAX_TEXT_BYTES, "its input is too large")?;
        self.use_right(Right::FixedCommand(command.clone()))?;
        let mut launch = self.with_permissions(|current| {
            // The right stands in for `shell`, and the policy's list of commands still holds.
            current.check_policy(&Effect::Command(&command))?;
            let may_write = current.allows(&Effect::WriteProject(&project.root));
            let wanted = LaunchRequest {
                programs: shell.programs.clone(),
                network: false,
                secrets: false,
                variables: Vec::new(),
                read: &shell.read,
                write: Vec::from_iter(may_write.then(|| ".".into())),
                server: None,
                is_job: false,
            };
            launch(&self.permissions, self.places(), project, wanted)
        })?;
        let folder = temporary(project);
        self.on_disk("write its files".into(), move || put_files(&folder, &files)).await?;
        launch.env.extend(env);
        let wanted = seconds.map_or(shell.usual_time, |it| Duration::from_secs(it.max(1).into()));
        let launch = Launch {
            language: "a command".into(),
            args: shell.args.clone(),
            user_args: vec![command.clone()],
            timeout: [wanted, shell.longest_time].into_iter().chain(launch.timeout).min(),
            input: Some(input),
            for_program: true,
            cache: self.cache_name(project),
            ..launch
        };
        let permissions = self.permissions.clone();
        let log_obstacle = Box::new(move |obstacle: &str| {
            let action = format!("have a command pass the sandbox ({obstacle})");
            let rule = Rule::built_in("the sandbox");
            drop(permissions.current().map(|it| it.deny(action, "unconfined".into(), rule)));
        });
        let job = FixedJob { command, launch, log_obstacle };
        self.tool_request(|answer| ToolRequest::Fixed(job.into(), answer)).await
    }
}

impl Host for State {
    async fn own_folders(&mut self) -> Reply<Folders> {
        let folders = self.call.own_folders();
        self.call.reply(folders)
    }

    async fn run(&mut self, job: Job) -> Reply<Outcome> {
        let output = self.call.run_fixed(job).await;
        let FixedOutput { stdout, stderr, status } = self.call.reply(output)?;
        Ok(Outcome { stdout, stderr, status })
    }
}
