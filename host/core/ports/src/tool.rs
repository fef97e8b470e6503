//! The tool role, MCP servers, and the policy for the agent. `wit/deps/tool` and `wit/deps/project`
//! document the fields.

use std::{
    collections::BTreeMap,
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
    time::Duration,
};

use async_trait::async_trait;
use cas_api::{Autonomy, Error, Server};
use cas_text::hosts::HostPattern;

use crate::{Answer, CallerRights, Egress, HostLink, Image, Launch, Sandbox, Tool, give};

/// What a tool declares that it does to the file or folder that a call names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Nothing,
    Read,
    Write,
}

/// The files that one tool call may touch.
#[derive(Clone, Debug, PartialEq)]
pub enum Footprint {
    Nothing,
    /// The path here and in `Write` is a real path, and covers everything beneath it.
    Read(PathBuf),
    Write(PathBuf),
    Anything,
}

impl Footprint {
    pub fn path(&self) -> Option<&Path> {
        if let Self::Read(path) | Self::Write(path) = self { Some(path) } else { None }
    }
}

/// What a tool can affect beyond the actions that the host sees and asks the user about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Nowhere,
    /// Origins, folders or a confined server that the user has agreed to.
    Granted,
    /// A program that has no sandbox, or one that cannot protect secret files and Git hooks.
    Unconfined,
}

#[derive(Clone, Debug)]
pub struct OfferedTool {
    pub tool: Tool,
    pub access: Option<Access>,
    pub arguments: ArgumentNames,
    /// The plugin's own words for the title of a call, in which `{NAME}` is an argument.
    pub display: Option<String>,
    /// The kind of thing that the plugin must have discovered for the tool to be offered.
    pub needs: Option<String>,
}

/// Which of a tool's arguments mean what. `[tools.arguments]` in a manifest documents the fields.
#[derive(Clone, Debug)]
pub struct ArgumentNames {
    pub path: String,
    pub title: Vec<String>,
    pub command: String,
    pub timeout: String,
    pub network: String,
}

/// The names for a tool that declares none.
impl Default for ArgumentNames {
    fn default() -> Self {
        let [path, command, timeout, network] =
            ["path", "command", "timeout", "network"].map(Into::into);
        let title = ["command", "pattern", "path", "title"].map(Into::into).into();
        Self { path, title, command, timeout, network }
    }
}

/// How a command runs in the project. The default configuration explains each field.
#[derive(Clone, Debug, Default)]
pub struct Shell {
    pub programs: Vec<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub variables: Vec<String>,
    pub locations: BTreeMap<String, Vec<String>>,
    pub toolchains: Vec<String>,
    pub installs: BTreeMap<String, Vec<String>>,
    pub unsearched: Vec<String>,
    pub caches: BTreeMap<String, String>,
    /// The hosts that commands may reach without asking.
    pub hosts: Vec<HostPattern>,
    /// Lists of hosts that make up one service, and so share one approval.
    pub host_groups: Vec<Vec<String>>,
    pub tool: String,
    pub read_tool: String,
    pub read_plainly: String,
    pub write_tool: String,
    pub write_content: String,
    pub simple_edit_tools: Vec<String>,
    pub basic_tools: Vec<String>,
    pub advanced_tools: Vec<String>,
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub usual_time: Duration,
    pub longest_time: Duration,
}

/// The project that the agent works in. All its paths are real paths.
#[derive(Clone)]
pub struct Project {
    pub root: PathBuf,
    /// The folder that holds the full text of each truncated output.
    pub spill: PathBuf,
    /// The folder for what the session's commands keep outside the project.
    pub session_folder: PathBuf,
    pub shell: Arc<Shell>,
    pub sandbox: Arc<dyn Sandbox>,
    pub lent: Arc<Lent>,
}

/// The lent paths, which are looked up when they are first needed.
pub type Lent = LazyLock<Vec<LentPath>, Box<dyn FnOnce() -> Vec<LentPath> + Send>>;

/// A file or folder outside the project that a plugin lets the agent read.
pub struct LentPath {
    pub plugin: String,
    /// The path as the user knows it, which may lead through links.
    pub path: PathBuf,
    pub real: PathBuf,
    /// Whether it is the folder with the plugin's included files.
    pub is_package: bool,
}

impl Project {
    /// The subfolder of `session_folder` that the session's commands see as `/tmp`.
    pub const TMP: &str = "tmp";

    /// Whether a plugin has lent `real`, or a folder above it.
    pub fn is_lent(&self, real: &Path) -> bool {
        self.lent.iter().any(|it| real.starts_with(&it.real))
    }

    /// Maps a path as a command sees it to the host's path, without following symlinks.
    pub fn to_read(&self, path: &str) -> PathBuf {
        let path = self.root.join(path);
        let in_tmp = path.strip_prefix("/tmp").ok().filter(|_| !path.starts_with(&self.root));
        let own = in_tmp.map(|rest| self.session_folder.join(Self::TMP).join(rest));
        own.filter(|own| own.exists()).unwrap_or(path)
    }
}

#[derive(Clone)]
pub struct ToolUse {
    pub name: String,
    pub arguments: String,
    pub room: usize,
    pub project: Arc<Project>,
    pub footprint: Footprint,
    /// If a plugin's subagent makes the call, that plugin's rights, which limit it too.
    pub caller: Option<CallerRights>,
}

/// What a tool call has returned. `wit/deps/tool` documents the fields.
#[derive(Default)]
pub struct ToolOutput {
    pub text: String,
    pub images: Vec<Image>,
    pub data: Option<serde_json::Value>,
    pub summary: Option<String>,
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

/// The tools of one plugin or server.
#[async_trait]
pub trait Toolbox: Send + Sync {
    fn name(&self) -> &str;

    /// Returns where the tools run, as shown to the user. An approval applies only to this place.
    fn place(&self) -> &str {
        self.name()
    }

    fn tools(&self) -> &[OfferedTool];

    fn reach(&self) -> Reach;

    /// Returns whether this is a program that can write files without the host seeing it.
    fn may_write(&self) -> bool {
        false
    }

    /// Returns whether one instance serves all calls, so that they must not run beside others.
    fn is_serial(&self) -> bool {
        false
    }

    /// Returns a toolbox with the new tool list, if the server has announced a change.
    async fn renewed(&self) -> Option<Arc<dyn Toolbox>> {
        None
    }

    /// Returns what a server has besides its tools.
    fn contents(&self) -> Option<&dyn ServerContents> {
        None
    }

    /// Whether it is a server whose plugin has been revoked or forbidden since it was connected.
    fn is_withdrawn(&self) -> bool {
        false
    }

    /// Disconnects from the server, if there is one.
    async fn close(&self) {}

    /// Loads the plugin ahead of its first call.
    async fn prepare(&self) {}

    async fn call(&self, call: ToolUse, link: HostLink) -> Result<ToolOutput, Error>;
}

/// An MCP server's prompts and resources.
#[async_trait]
pub trait ServerContents: Send + Sync {
    /// A server that has none, or that fails to list them, gives an empty list.
    async fn prompts(&self, project: &Project) -> &[ServerPrompt];

    /// Returns each resource's URI and name.
    async fn resources(&self, project: &Project) -> Vec<(String, String)>;

    async fn prompt(
        &self,
        project: &Project,
        name: &str,
        arguments: BTreeMap<String, String>,
    ) -> Result<String, Error>;

    async fn resource(&self, project: &Project, uri: &str) -> Result<ToolOutput, Error>;
}

pub struct ServerPrompt {
    pub name: String,
    pub description: String,
    /// Each argument's name, and whether it is required.
    pub arguments: Vec<(String, bool)>,
}

/// A file's content at one moment.
#[derive(Clone)]
pub struct Snapshot {
    /// The content that tools work on: `bytes`, converted to UTF-8 if the file is UTF-16.
    pub content: Arc<[u8]>,
    pub bytes: Arc<[u8]>,
    /// The file's digest, in hexadecimal.
    pub digest: String,
}

impl Snapshot {
    pub fn tag(&self) -> &str {
        &self.digest[..8]
    }
}

/// A file change that has passed the permission check but has not been applied yet.
pub struct FileChange {
    pub path: PathBuf,
    pub before: Option<Snapshot>,
    pub after: Snapshot,
    /// Whether the change replaces the whole file, instead of parts that the tool found in it.
    pub is_whole: bool,
    /// Whether Git would later run or obey the file, outside the sandbox.
    pub is_run_by_git: bool,
    /// Returns another text in the file's encoding, to take the place of `after`.
    pub encode: Encoder,
    /// Writes `after` or its replacement, and blocks while it does. Fails if the file no longer matches
    /// `before`.
    pub apply: FileWriter,
}

pub type Encoder = Box<dyn Fn(&[u8]) -> Snapshot + Send + Sync>;
pub type FileWriter = Box<dyn FnOnce(&Snapshot) -> Result<(), Error> + Send>;

pub struct ShellJob {
    pub command: String,
    pub shows_secrets: bool,
    /// Whether the policy lets the user approve showing secret files to the command.
    pub may_show_secrets: bool,
    /// The plugin that runs the command.
    pub owner: String,
    pub launch: Launch,
    pub egress: Arc<dyn Egress>,
}

/// What a plugin wants of a job that it has started.
pub enum JobAction {
    Read,
    /// Waits until the job ends, prints the text or starts to listen on a port, or for this long.
    Wait(Option<String>, Duration),
    Send(String),
    Stop,
    /// Lets the user's own programs reach the job's ports.
    Open,
}

pub struct JobRequest {
    pub owner: String,
    pub id: u32,
    pub action: JobAction,
}

pub struct JobStatus {
    /// What the job has printed since the last status.
    pub output: String,
    pub is_running: bool,
    /// The exit status, if the job has ended by itself.
    pub status: Option<i32>,
    /// Each port that the job listens on, with the port of the user's machine that leads to it, if any.
    pub ports: Vec<(u16, Option<u16>)>,
}

/// One of a plugin's fixed commands, which needs no approval.
pub struct FixedJob {
    pub command: String,
    pub launch: Launch,
    /// Logs, as a denial, a restriction of the sandbox that the command has run into.
    pub log_obstacle: Box<dyn Fn(&str) + Send + Sync>,
}

pub struct FixedOutput {
    pub stdout: String,
    pub stderr: String,
    /// The exit status, or `None` on a timeout.
    pub status: Option<i32>,
}

/// A running plugin's request about the project. It has already passed the permission check.
pub enum ToolRequest {
    Secret(PathBuf, Answer<()>),
    Read(PathBuf, Snapshot, Answer<()>),
    Shown(PathBuf, Range<usize>, Answer<()>),
    Recall(PathBuf, String, Answer<Option<Arc<[u8]>>>),
    Change(Box<FileChange>, Answer<()>),
    /// Runs a command. The answer is its output and its exit status, or `None` on a timeout.
    Shell(Box<ShellJob>, Answer<(String, Option<i32>)>),
    Fixed(Box<FixedJob>, Answer<FixedOutput>),
    /// Starts a command in the background. The answer is the job's id.
    StartJob(Box<ShellJob>, Answer<u32>),
    Job(JobRequest, Answer<JobStatus>),
}

impl ToolRequest {
    /// Answers the request with an error.
    pub fn fail(self, error: Error) {
        match self {
            Self::Secret(_, answer)
            | Self::Read(.., answer)
            | Self::Shown(.., answer)
            | Self::Change(_, answer) => give(answer, Err(error)),
            Self::Recall(.., answer) => give(answer, Err(error)),
            Self::Shell(_, answer) => give(answer, Err(error)),
            Self::Fixed(_, answer) => give(answer, Err(error)),
            Self::StartJob(_, answer) => give(answer, Err(error)),
            Self::Job(_, answer) => give(answer, Err(error)),
        }
    }
}

/// Connects to MCP servers.
#[async_trait]
pub trait Connector: Send + Sync {
    /// Returns the servers that the user's configuration and plugins have for a project, by name.
    fn configured(&self, project: &Project) -> BTreeMap<String, Server>;

    /// Connects to a server. Without a `name`, the toolbox takes the name that the server reports.
    async fn connect(
        &self,
        name: Option<&str>,
        server: &Server,
        project: &Project,
    ) -> Result<Arc<dyn Toolbox>, Error>;
}

/// The policy's checks on the agent. Each call uses the current policy.
pub trait AgentPolicy: Send + Sync {
    /// Returns `wanted` if allowed. Otherwise fails if `is_asked_for`, or returns a lower level.
    fn autonomy(&self, wanted: Autonomy, is_asked_for: bool) -> Result<Autonomy, Error>;

    fn offers(&self, tool: &str) -> bool;

    fn may_start(&self, program: &str) -> bool;

    /// Checks a tool call against the policy, and logs it.
    fn admit(&self, tool: &str, place: &str) -> Result<(), Error>;

    fn log_approval(&self, tool: &str, domain: &str, answer: &str) -> Result<(), Error>;

    /// Logs that a hook of `plugin` has denied a call of `tool`.
    fn log_hook_denial(&self, tool: &str, plugin: &str);

    /// Returns a model's price: the policy's, or else the `known` one, or else that of a trial policy.
    fn price(&self, model: &str, known: Option<crate::Price>) -> Option<crate::Price>;

    /// Fails if one of the policy's spending limits has been reached, or could not be kept for this model.
    /// The turn's and the session's cost so far are in dollars.
    fn check_spending(
        &self,
        model: &str,
        turn_usd: f64,
        session_usd: &dyn Fn() -> Result<f64, Error>,
    ) -> Result<(), Error>;

    /// Returns a sentence for each of the policy's spending limits.
    fn describe_spending(&self) -> Result<Vec<String>, Error>;

    /// Counts dollars against the policy's limit for the day.
    fn count_spending(&self, usd: f64) -> Result<(), Error>;

    /// Checks a share link to a tab against the policy, and logs it.
    fn admit_share(&self, tab: &str, expires: u64) -> Result<(), Error>;

    /// Follows links and `..`, as the permission check does.
    fn resolve(&self, path: &Path) -> PathBuf;
}
