//! Programs in the project: the shell, and servers of tools.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use cas_api::{Error, Server};
use cas_policy::{Effect, Gate, disk::resolve};
use cas_ports::{
    Errand, Finished, Footprint, Launch, Permit, Project, ProjectRun, ShellJob, Subpaths,
};
use cas_signing::Right;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::{
    DECLARED, is_home_s_own,
    survey::{Grounds, Known},
};
use crate::{
    Places,
    bindings::cas::project::shell::{Host, Job, Outcome},
    capabilities::{Reply, exec::bare_launch, files::refuse},
    state::{Call, State},
};

/// Linux takes no longer argument.
const MAX_COMMAND_BYTES: usize = 128_000;

/// What one program is to have, if the policy agrees.
struct Wishes<'w> {
    programs: Vec<String>,
    network: bool,
    secrets: bool,
    variables: Vec<String>,
    read: &'w [String],
    write: Vec<String>,
    /// What else its cache is kept apart by, than the project.
    owner: &'w str,
}

fn launch(
    gate: &Arc<Gate>,
    places: &Places,
    project: &Project,
    wishes: Wishes,
) -> Result<Launch, Error> {
    let Wishes { programs, network, secrets, mut variables, read, write, owner } = wishes;
    let launch = bare_launch(gate, programs, |name| Effect::Start(name), network)?;
    let (bounds, Project { root, shell, .. }) = (gate.bounds()?, project);
    let (policy, subject) = (&bounds.policy, bounds.subject());
    launch.permit.check_readable(root)?;
    secrets.then(|| bounds.check(&Effect::SecretFiles)).transpose()?;
    variables.extend(shell.variables.iter().cloned());
    variables
        .retain(|name| policy.check(subject, &Effect::Use(&Right::Variable(name.clone()))).is_ok());

    let readable = |folder: PathBuf| policy.readable(subject, &folder).parts;
    let named = |name: &String| places.folder(name, root);
    let folders = read.iter().chain(&write).map(named).chain([root.clone()]).flat_map(readable);
    let writable = write.iter().map(named).flat_map(readable);
    let writable = writable.flat_map(|folder| policy.writable(subject, &folder).parts);
    let grounds = Grounds {
        root: root.clone(),
        home: resolve(&places.home),
        unsearched: shell.unsearched.clone(),
        protected: places.protected(policy),
        policies: policy.places().map(|place| resolve(&place)).filter(|it| it.exists()).collect(),
        hides_secrets: !secrets,
        is_writable: !write.is_empty(),
    };
    let key =
        Sha256::digest([root.as_os_str().as_encoded_bytes(), b"\0", owner.as_bytes()].concat());
    Ok(Launch {
        permit: Arc::new(Watch {
            permit: launch.permit.clone(),
            grounds,
            mounted: OnceLock::new(),
            secrets: OnceLock::new(),
            known: Mutex::default(),
        }),
        companions: launch.programs.clone(),
        env: shell.env.clone().into_iter().collect(),
        inherit_env: variables,
        toolchains: shell.toolchains.clone(),
        installs: shell.installs.clone(),
        folders: folders.collect(),
        cache: Path::new("projects").join(hex::encode(&key[..8])),
        directory: Some(root.clone()),
        project: Some(ProjectRun { writable: writable.collect(), write_log: None }),
        ..launch
    })
}

/// It may read the project, and has whatever else its configuration gives it.
pub fn server_launch(
    gate: &Arc<Gate>,
    places: &Places,
    project: &Project,
    server: &Server,
) -> Result<Launch, Error> {
    let (program, args) = server.command.split_at(server.command.len().min(1));
    let wishes = Wishes {
        programs: program.into(),
        network: server.network,
        secrets: false,
        variables: server.variables.clone(),
        read: &server.read,
        write: server.write.clone(),
        owner: &server.command.join(" "),
    };
    let mut launch = launch(gate, places, project, wishes)?;
    if server.sandbox == Some(false) {
        launch.permit.check_unconfined()?;
        launch.env.clear();
    }
    launch.env.extend(server.env.clone());
    Ok(Launch { language: "this server".into(), user_args: args.into(), ..launch })
}

#[derive(Debug)]
struct Watch {
    permit: Arc<dyn Permit>,
    grounds: Grounds,
    /// As it was when the mounts were made.
    mounted: OnceLock<BTreeMap<PathBuf, Option<u64>>>,
    secrets: OnceLock<Vec<PathBuf>>,
    /// As it was when the program was last given work, until that is swept.
    known: Mutex<Option<Known>>,
}

impl Permit for Watch {
    fn check_unconfined(&self) -> Result<(), Error> {
        self.permit.check_unconfined()
    }

    fn readable(&self, real: &Path) -> Vec<PathBuf> {
        self.permit.readable(real)
    }

    fn check_readable(&self, real: &Path) -> Result<(), Error> {
        self.permit.check_readable(real)
    }

    fn subpaths(&self) -> Subpaths {
        let (subpaths, known) = self.grounds.survey();
        let _ = self.mounted.set(known.guarded.clone());
        let is_project_s =
            |path: &&PathBuf| !is_home_s_own(path, &self.grounds.home, &self.grounds.root);
        let _ = self.secrets.set(known.secrets.iter().filter(is_project_s).cloned().collect());
        *self.known.lock() = Some(known);
        subpaths
    }

    fn secret_files(&self) -> Vec<PathBuf> {
        self.secrets.get().cloned().unwrap_or_default()
    }

    fn resume(&self) -> bool {
        let Some(mounted) = self.mounted.get() else { return true };
        let (_, known) = self.grounds.survey();
        // It cannot write there, so a repository that has changed is no reason to start it again.
        let holds = |(path, inode): (&PathBuf, _)| {
            mounted.get(path) == Some(inode)
                || !(self.grounds.is_writable || known.secrets.contains(path))
        };
        let holds = known.guarded.iter().all(holds);
        *self.known.lock() = holds.then_some(known);
        holds
    }

    fn sweep(&self) -> Result<(), Error> {
        let known = self.known.lock().take();
        let swept =
            known.filter(|_| self.grounds.is_writable).map(|known| self.grounds.sweep(&known));
        match swept.filter(|swept| !swept.is_empty()) {
            Some(swept) => {
                let what =
                    "while the program ran, something was made that could act outside the sandbox";
                Err(Error::refused("planted", format!("{what}: {}", swept.join("; "))))
            }
            None => Ok(()),
        }
    }

    fn refuse_folder(&self, real: &Path) -> Error {
        self.permit.refuse_folder(real)
    }

    fn start(&self, command: &[String], confined: bool) -> Result<(), Error> {
        self.permit.start(command, confined)
    }

    fn end(&self, finished: &Finished) -> Result<(), Error> {
        let ended = self.permit.end(finished);
        self.sweep().and(ended)
    }
}

/// Who the user is to Git, and nothing else of their configuration, which may hold tokens.
fn git_identity(home: &Path) -> String {
    const MAX_CONFIG_BYTES: usize = 1 << 20;
    let files = [".config/git/config", ".gitconfig"]
        .map(|name| cas_os::files::read_text(&home.join(name), MAX_CONFIG_BYTES));
    let (mut identity, mut section) = (String::from("[user]\n"), "");
    for line in files.iter().flatten().flat_map(|text| text.lines()).map(str::trim) {
        section = if line.starts_with('[') { line } else { section };
        let key = line.split('=').next().unwrap_or_default().trim().to_lowercase();
        if section.eq_ignore_ascii_case("[user]") && matches!(&*key, "name" | "email") {
            identity.extend([line, "\n"]);
        }
    }
    identity
}

impl Call {
    async fn shell(&mut self, job: Job) -> Result<Outcome, Error> {
        let (Job { command, network, secrets, seconds, .. }, tool) = (job, self.tool()?);
        if command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
            let why = format!("a command is at most {MAX_COMMAND_BYTES} bytes of text");
            return Err(Error::usage("command", why));
        }
        let (shell, places) = (&tool.project.shell, self.places());
        let launch = self.at_gate(|bounds| {
            let effect = Effect::Command(&command);
            if tool.footprint != Footprint::Anything {
                return Err(refuse(bounds, effect, DECLARED));
            }
            bounds.check(&effect)?;
            let wishes = Wishes {
                programs: shell.programs.clone(),
                network,
                secrets,
                variables: Vec::new(),
                read: &shell.read,
                write: shell.write.iter().cloned().chain([".".into()]).collect(),
                owner: "",
            };
            launch(&self.gate, places, &tool.project, wishes)
        })?;
        let wanted = seconds.map_or(shell.usual_time, |it| Duration::from_secs(it.max(1).into()));
        let launch = Launch {
            language: "a command".into(),
            args: shell.args.clone(),
            user_args: vec![command.clone()],
            files: vec![(".gitconfig".into(), git_identity(&places.home))],
            timeout: [wanted, shell.longest_time].into_iter().chain(launch.timeout).min(),
            ..launch
        };
        let may_ask = self.at_gate(|bounds| Ok(bounds.allows(&Effect::SecretFiles)))?;
        let job = ShellJob { command, shows_secrets: secrets, may_show_secrets: may_ask, launch };
        let (output, status) = self.errand(|answer| Errand::Shell(job.into(), answer)).await?;
        Ok(Outcome { output, status, extras: Vec::new() })
    }
}

impl Host for State {
    async fn run(&mut self, job: Job) -> Reply<Outcome> {
        let outcome = self.call.shell(job).await;
        self.call.reply(outcome)
    }
}
