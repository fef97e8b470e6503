//! Launches programs in the project: the agent's shell commands, and MCP servers.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use cas_api::{Code, Error, Server};
use cas_policy::{Effect, Permissions, disk::resolve};
use cas_ports::{Footprint, Launch, Project, ProjectRun, ShellJob, ToolRequest};
use cas_signing::Right;
use sha2::{Digest, Sha256};

use super::{
    DECLARED,
    git::layout::Checkout,
    survey::ProjectAccess,
    watch::{ProjectPermit, RunKind},
};
use crate::{
    Places,
    bindings::cas::project::shell::{Host, Job, Outcome},
    capabilities::{Reply, exec::bare_launch, files::refuse},
    http::CommandEgress,
    state::{Call, State},
};

/// The longest command, just under Linux's limit for one argument.
const MAX_COMMAND_BYTES: usize = 128_000;

/// The access that a program should get, if the policy allows it.
pub(super) struct LaunchRequest<'w> {
    pub programs: Vec<String>,
    pub network: bool,
    pub secrets: bool,
    pub variables: Vec<String>,
    pub read: &'w [String],
    pub write: Vec<String>,
    /// The command line, if the program is an MCP server. Each server has its own cache.
    pub server: Option<&'w str>,
    /// Whether the program is a job in the background.
    pub is_job: bool,
}

/// Returns the cache folder's name for a server, or for the project's commands if there is none.
pub(super) fn cache_name(root: &Path, server: Option<&str>) -> PathBuf {
    let server = server.unwrap_or_default().as_bytes();
    let key = Sha256::digest([root.as_os_str().as_encoded_bytes(), b"\0", server].concat());
    Path::new("projects").join(hex::encode(&key[..8]))
}

pub(super) fn launch(
    permissions: &Arc<Permissions>,
    places: &Places,
    project: &Project,
    wanted: LaunchRequest,
) -> Result<Launch, Error> {
    let LaunchRequest { programs, network, secrets, mut variables, read, write, server, is_job } =
        wanted;
    let launch = bare_launch(permissions, programs, |name| Effect::Start(name), network)?;
    let (current, Project { root, shell, .. }) = (permissions.current()?, project);
    let (policy, subject) = (&current.policy, current.subject());
    launch.permit.check_readable(root)?;
    secrets.then(|| current.check(&Effect::SecretFiles)).transpose()?;
    variables.extend(shell.variables.iter().cloned());
    variables
        .retain(|name| policy.check(subject, &Effect::Use(&Right::Variable(name.clone()))).is_ok());

    let readable = |folder: PathBuf| policy.readable(subject, &folder).parts;
    let named = |name: &String| places.folder(name, root);
    let (home, is_command) = (resolve(&places.home), server.is_none());
    let checkout = Checkout::around(root, &home);
    let around = checkout.iter().flat_map(|it| [it.top.clone(), it.common.clone()]);
    let around = Vec::from_iter(around.filter(|folder| !folder.starts_with(root)));
    // Only commands may write to an outer repository: no checkpoint covers a server's writes.
    let repository = checkout.as_ref().map(|it| it.common.clone());
    let repository = repository.filter(|folder| is_command && !is_job && !folder.starts_with(root));
    let folders = read.iter().chain(&write).map(named).chain([root.clone()]).chain(around);
    let writable = write.iter().map(named).chain(repository.clone()).flat_map(readable);
    let writable = writable.flat_map(|folder| policy.writable(subject, &folder).parts);
    let grounds = ProjectAccess {
        root: root.clone(),
        checkout,
        home: home.clone(),
        unsearched: shell.unsearched.clone(),
        protected: places.protected(policy),
        policies: policy
            .places()
            .map(|place| resolve(&place))
            .filter(|it| it.exists())
            .chain(super::settings_file(root, &home))
            .collect(),
        hides_secrets: !secrets,
        is_writable: !write.is_empty(),
    };
    let located = shell.locations.iter().filter_map(|(variable, folders)| {
        let found = folders.iter().map(named).find(|folder| folder.is_dir())?;
        Some((variable.clone(), found.into_os_string().into_string().ok()?))
    });
    let run = ProjectRun {
        writable: writable.collect(),
        repository,
        session_folder: is_command.then(|| project.session_folder.clone()),
        is_job,
        ..ProjectRun::default()
    };
    let kind = match (is_command, is_job) {
        (true, false) => RunKind::Command,
        (true, true) => RunKind::Job,
        (false, _) => RunKind::Server,
    };
    Ok(Launch {
        permit: Arc::new(ProjectPermit::new(launch.permit.clone(), grounds, kind)),
        companions: launch.programs.clone(),
        env: shell.env.clone().into_iter().chain(located).collect(),
        inherit_env: variables,
        toolchains: shell.toolchains.clone(),
        installs: shell.installs.clone(),
        folders: folders.flat_map(readable).collect(),
        lent: project.lent.iter().filter(|it| it.real.is_dir()).map(|it| it.path.clone()).collect(),
        cache: cache_name(root, server),
        directory: Some(root.clone()),
        project: Some(run),
        ..launch
    })
}

/// Returns the launch of an MCP server. It may read the project, plus what its configuration adds.
pub fn server_launch(
    permissions: &Arc<Permissions>,
    places: &Places,
    project: &Project,
    server: &Server,
) -> Result<Launch, Error> {
    let (program, args) = server.command.split_at(server.command.len().min(1));
    let line = server.command.join(" ");
    let wanted = LaunchRequest {
        programs: program.into(),
        network: server.network,
        secrets: false,
        variables: server.variables.clone(),
        read: &server.read,
        write: server.write.clone(),
        server: Some(&line),
        is_job: false,
    };
    let mut launch = launch(permissions, places, project, wanted)?;
    if server.sandbox == Some(false) {
        launch.permit.check_unconfined()?;
        launch.env.clear();
    }
    launch.env.extend(server.env.clone());
    Ok(Launch { language: "this server".into(), user_args: args.into(), ..launch })
}

impl Call {
    /// Checks a command, and plans its launch. Only a policy limits the time of a job in the background.
    pub(super) fn shell_job(&mut self, job: Job, is_job: bool) -> Result<ShellJob, Error> {
        let (Job { command, network, secrets, seconds }, scope) = (job, self.project_scope()?);
        if command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
            let why = format!("a command is at most {MAX_COMMAND_BYTES} bytes of text");
            return Err(Error::usage(Code::Command, why));
        }
        let (shell, places) = (&scope.project.shell, self.places());
        let launch = self.with_permissions(|current| {
            let effect = Effect::Command(&command);
            if scope.footprint != Footprint::Anything {
                return Err(refuse(current, effect, DECLARED));
            }
            current.check(&effect)?;
            is_job.then(|| current.check(&Effect::Job)).transpose()?;
            let wanted = LaunchRequest {
                programs: shell.programs.clone(),
                network,
                secrets,
                variables: Vec::new(),
                read: &shell.read,
                write: shell.write.iter().cloned().chain([".".into()]).collect(),
                server: None,
                is_job,
            };
            launch(&self.permissions, places, &scope.project, wanted)
        })?;
        let wanted = seconds.map_or(shell.usual_time, |it| Duration::from_secs(it.max(1).into()));
        let limits = [wanted, shell.longest_time].into_iter().filter(|_| !is_job);
        let mut launch = Launch {
            language: "a command".into(),
            args: shell.args.clone(),
            user_args: vec![command.clone()],
            timeout: limits.chain(launch.timeout).min(),
            ..launch
        };
        let may_ask = self.with_permissions(|current| Ok(current.allows(&Effect::SecretFiles)))?;
        launch.project.iter_mut().for_each(|run| run.package_caches = shell.caches.clone());
        let (permissions, clients) =
            (self.permissions.clone(), self.code.runtime().clients.clone());
        let writable = launch.project.iter().flat_map(|run| run.writable.clone()).collect();
        Ok(ShellJob {
            command,
            shows_secrets: secrets,
            may_show_secrets: may_ask,
            owner: self.plugin.to_string(),
            launch,
            egress: Arc::new(CommandEgress { permissions, clients, writable }),
        })
    }

    async fn shell(&mut self, job: Job) -> Result<Outcome, Error> {
        let job = self.shell_job(job, false)?;
        let (output, status) =
            self.tool_request(|answer| ToolRequest::Shell(job.into(), answer)).await?;
        Ok(Outcome { output, status })
    }
}

impl Host for State {
    async fn run(&mut self, job: Job) -> Reply<Outcome> {
        let outcome = self.call.shell(job).await;
        self.call.reply(outcome)
    }
}
