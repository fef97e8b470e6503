//! The tool role, servers of tools, and what the policy says of the agent. `wit/deps/tool` and
//! `wit/deps/project` document the fields.

use std::{
    collections::BTreeMap,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use cas_api::{Autonomy, Error, Server};

use crate::{Answer, HostRequest, Launch, Sandbox, Sink, Tool};

/// What a tool declares that it does to the file or folder in its argument `path`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Nothing,
    Read,
    Write,
}

/// All that one call may touch.
#[derive(Clone, Debug, PartialEq)]
pub enum Footprint {
    Nothing,
    /// Each has a real path, and covers what lies beneath it.
    Read(PathBuf),
    Write(PathBuf),
    Anything,
}

/// Where a tool's work takes effect, beyond what the host sees and asks about by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Nowhere,
    /// Origins, folders or a confined server that the user has agreed to.
    Granted,
    /// A program outside the sandbox, or in one that cannot keep it from secrets and hooks.
    Unconfined,
}

#[derive(Clone, Debug)]
pub struct OfferedTool {
    pub tool: Tool,
    pub access: Option<Access>,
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
    pub tool: String,
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub usual_time: Duration,
    pub longest_time: Duration,
}

/// Where the agent works. The paths are real ones.
#[derive(Clone)]
pub struct Project {
    pub root: PathBuf,
    /// Has the whole of each output that was shortened.
    pub spill: PathBuf,
    /// Holds what the session's commands keep outside the project.
    pub session_folder: PathBuf,
    pub shell: Arc<Shell>,
    pub sandbox: Arc<dyn Sandbox>,
}

impl Project {
    /// What the session's commands have as `/tmp`, inside `session_folder`.
    pub const TMP: &str = "tmp";

    /// The file that a command would read at this path. No link has been followed.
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
}

/// The tools of one plugin or server.
#[async_trait]
pub trait Toolbox: Send + Sync {
    fn name(&self) -> &str;

    /// Where they run, for the user. An approval holds for this place alone.
    fn place(&self) -> &str {
        self.name()
    }

    fn tools(&self) -> &[OfferedTool];

    fn reach(&self) -> Reach;

    /// Whether it is a program that can write files without the host's seeing it.
    fn may_write(&self) -> bool {
        false
    }

    /// The same server with its tools as they are now, if it has said that they have changed.
    async fn renewed(&self) -> Option<Arc<dyn Toolbox>> {
        None
    }

    /// Takes leave of a server.
    async fn close(&self) {}

    /// Loads the plugin ahead of its first call.
    async fn prepare(&self) {}

    async fn call(&self, call: ToolUse, needs: Sink<HostRequest>) -> Result<String, Error>;
}

/// A file at one moment.
#[derive(Clone)]
pub struct Snapshot {
    /// What tools work on. For a file in UTF-16 it is the text in UTF-8, and otherwise `bytes`.
    pub content: Arc<[u8]>,
    pub bytes: Arc<[u8]>,
    /// In hexadecimal.
    pub digest: String,
}

impl Snapshot {
    pub fn tag(&self) -> &str {
        &self.digest[..8]
    }
}

/// A change that has passed the permission check and has not been made.
pub struct FileChange {
    pub path: PathBuf,
    pub before: Option<Snapshot>,
    pub after: Snapshot,
    /// Whether it replaces the file, and not parts that the tool has found in it.
    pub is_whole: bool,
    /// Whether Git would later run or obey the file, outside the sandbox.
    pub is_run_by_git: bool,
    /// Fails if the file is no longer as `before`. It blocks.
    pub apply: Box<dyn FnOnce() -> Result<(), Error> + Send>,
}

pub struct ShellJob {
    pub command: String,
    pub shows_secrets: bool,
    /// Whether the policy lets the user agree to that.
    pub may_show_secrets: bool,
    pub launch: Launch,
}

/// What a running tool wants of the agent. It has passed the permission check.
pub enum ToolRequest {
    Secret(PathBuf, Answer<()>),
    Read(PathBuf, Snapshot, Answer<()>),
    Shown(PathBuf, Range<usize>, Answer<()>),
    Recall(PathBuf, String, Answer<Option<Arc<[u8]>>>),
    Change(Box<FileChange>, Answer<()>),
    /// Gives the output, and the status unless the time ran out.
    Shell(Box<ShellJob>, Answer<(String, Option<i32>)>),
}

#[async_trait]
pub trait Connector: Send + Sync {
    /// Those of the user's configuration, by name.
    fn configured(&self) -> &BTreeMap<String, Server>;

    /// With no `name`, the toolbox has the one that the server gives itself.
    async fn connect(
        &self,
        name: Option<&str>,
        server: &Server,
        project: &Project,
    ) -> Result<Arc<dyn Toolbox>, Error>;
}

/// The policy's part in the agent's work, as it is at each call.
pub trait AgentPolicy: Send + Sync {
    /// `wanted` if it is allowed. If it is not, it fails when `is_asked_for`, and else gives less.
    fn autonomy(&self, wanted: Autonomy, is_asked_for: bool) -> Result<Autonomy, Error>;

    fn offers(&self, tool: &str) -> bool;

    fn may_start(&self, program: &str) -> bool;

    /// Decides on a call, and logs it.
    fn admit(&self, tool: &str, place: &str) -> Result<(), Error>;

    fn log_approval(&self, tool: &str, domain: &str, answer: &str) -> Result<(), Error>;

    /// Decides on a link to a tab, and logs it.
    fn admit_share(&self, tab: &str, expires: u64) -> Result<(), Error>;

    /// Follows links and `..`, as the permission check does.
    fn resolve(&self, path: &Path) -> PathBuf;
}
