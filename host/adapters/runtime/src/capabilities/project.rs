//! Tools' access to the project. This module decides what is allowed; the engine asks for approval.

mod change;
mod git;
mod search;
mod shell;
mod survey;
mod sweep;
mod watch;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use cas_api::{Code, Error};
use cas_os::{
    encoding::{self, Encoding},
    files::read_open,
    folder::open,
};
use cas_policy::{Effect, Rule, disk::resolve};
use cas_ports::{Footprint, HostRequest, Project, Snapshot, ToolRequest, ToolUse};
use cas_signing::Right;
use cas_text::secrets::{has_secret_name, is_secret};
use sha2::{Digest, Sha256};
pub use shell::server_launch;

use super::{
    Reply,
    files::{OWN_FILES, check_length, is_under, refuse},
};
use crate::{
    bindings::cas::project::project::{File, Findings, Host, Query, Splice},
    state::{Call, State},
};

/// The largest file that a tool can read. The longest saved output of a command fits in it.
const MAX_READ_BYTES: usize = 65 << 20;
const BOUNDS: &str = "the rule that tools stay inside the project";
const DECLARED: &str = "the `access` that the tool declares";

fn snapshot(bytes: Vec<u8>) -> Snapshot {
    let (digest, bytes) = (hex::encode(Sha256::digest(&bytes)), Arc::<[u8]>::from(bytes));
    let content = match Encoding::of(&bytes) {
        Encoding::Plain => bytes.clone(),
        _ => encoding::decode(bytes.to_vec()).0.into(),
    };
    Snapshot { digest, content, bytes }
}

/// Whether `real` is under a hidden entry of the home, where keys, tokens and start-up files are.
/// Always false unless the project `root` contains the home.
fn is_home_s_own(real: &Path, home: &Path, root: &Path) -> bool {
    let first = real.strip_prefix(home).ok().and_then(|rest| rest.iter().next());
    home.starts_with(root) && first.is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Like [`is_home_s_own`], but also true under the target of such an entry that is a symlink.
fn is_or_backs_home_s_own(real: &Path, home: &Path, root: &Path) -> bool {
    let entries = home.starts_with(root).then(|| home.read_dir().ok()).flatten();
    let own = entries.into_iter().flatten().flatten().map(|entry| entry.path());
    let mut targets =
        own.filter(|it| it.is_symlink() && is_home_s_own(it, home, root)).map(|it| resolve(&it));
    is_home_s_own(real, home, root)
        || targets.any(|target| real.starts_with(&target) && !home.starts_with(&target))
}

/// Whether `real` is among the files that cas keeps for commands: long outputs, `/tmp` and cache.
fn is_command_s_own(project: &Project, real: &Path) -> bool {
    let cache = || project.sandbox.cache_folder(&shell::cache_name(&project.root, None));
    real.starts_with(&project.spill)
        || real.starts_with(project.session_folder.join(Project::TMP))
        || cache().is_some_and(|cache| real.starts_with(cache))
}

impl Call {
    fn tool(&self) -> Result<Arc<ToolUse>, Error> {
        let outside = || Error::usage(Code::NoTool, "this works only while a tool runs");
        self.scope.tool.clone().ok_or_else(outside)
    }

    /// Returns the running tool call, after checking that `path` is not too long.
    fn tool_for(&self, path: &str) -> Result<Arc<ToolUse>, Error> {
        check_length(path)?;
        self.tool()
    }

    /// Whether `real`, which is outside the project, is readable by commands and so also by tools.
    fn is_lent(&self, project: &Project, real: &Path) -> bool {
        let named = project.shell.read.iter().chain(&project.shell.write);
        let mut named = named.map(|name| self.places().folder(name, &project.root));
        let checkout =
            || git::layout::Checkout::around(&project.root, &resolve(&self.places().home));
        named.any(|folder| real.starts_with(folder))
            || checkout().is_some_and(|checkout| real.starts_with(checkout.top))
            || is_under(real, &project.sandbox.libraries(project))
    }

    /// Checks that the running tool may read `path`, and returns its canonical form.
    fn project_readable(&mut self, path: &str) -> Result<PathBuf, Error> {
        let tool = self.tool_for(path)?;
        let real = resolve(&tool.project.to_read(path));
        let (project, effect) = (&tool.project, Effect::ReadProject(&real));
        self.with_permissions(|current| {
            let is_declared = match &tool.footprint {
                Footprint::Read(place) | Footprint::Write(place) => real.starts_with(place),
                other => *other == Footprint::Anything,
            };
            if !is_declared {
                return Err(refuse(current, effect, DECLARED));
            } else if is_command_s_own(project, &real) {
                return current.check(&Effect::Use(&Right::ReadProject));
            } else if is_under(&real, &self.places().protected(&current.policy)) {
                return Err(refuse(current, effect, OWN_FILES));
            }
            if !real.starts_with(&project.root) && !self.is_lent(project, &real) {
                let remedy = "The user can open a folder with `read` under [agent] in config.toml.";
                let rule = Rule::built_in(BOUNDS).remedy(remedy);
                return Err(current.deny(effect, effect.right(), rule));
            }
            current.check(&effect)
        })?;
        self.log_use(Right::ReadProject).map(|()| real)
    }

    /// Reads a project file. A secret file is returned only once it has been approved.
    async fn project_file(&self, path: &str, real: &Path) -> Result<Snapshot, Error> {
        let place = real.to_owned();
        let read = move || read_open(open(&place)?, MAX_READ_BYTES).map(snapshot);
        let file = self.on_disk(format!("read {path}"), read).await?;
        let (home, tool) = (resolve(&self.places().home), self.tool()?);
        let is_hidden = is_or_backs_home_s_own(real, &home, &tool.project.root)
            && !is_command_s_own(&tool.project, real);
        if is_hidden || has_secret_name(path.as_ref()) || is_secret(real, &file.content) {
            self.check(&Effect::SecretFiles)?;
            self.tool_request(|answer| ToolRequest::Secret(real.to_owned(), answer)).await?;
        }
        Ok(file)
    }

    async fn tool_request<T>(
        &self,
        tool_request: impl FnOnce(cas_ports::Answer<T>) -> ToolRequest,
    ) -> Result<T, Error> {
        self.host_request(|answer| HostRequest::ToolRequest(tool_request(answer))).await
    }

    async fn project_read(&mut self, path: &str) -> Result<File, Error> {
        let real = self.project_readable(path)?;
        let file = self.project_file(path, &real).await?;
        self.tool_request(|answer| ToolRequest::Read(real, file.clone(), answer)).await?;
        Ok(File { content: file.content.to_vec(), tag: file.tag().into(), extras: Vec::new() })
    }

    async fn project_shown(&mut self, path: &str, start: u64, end: u64) -> Result<(), Error> {
        let real = self.project_readable(path)?;
        self.tool_request(|answer| ToolRequest::Shown(real, start as usize..end as usize, answer))
            .await
    }

    async fn project_recall(&mut self, path: &str, tag: String) -> Result<Option<Vec<u8>>, Error> {
        let real = self.project_readable(path)?;
        let known = self.tool_request(|answer| ToolRequest::Recall(real, tag, answer)).await?;
        Ok(known.map(|content| content.to_vec()))
    }
}

impl Host for State {
    async fn read(&mut self, path: String) -> Reply<File> {
        let read = self.call.project_read(&path).await;
        self.call.reply(read)
    }

    async fn shown(&mut self, path: String, start: u64, end: u64) -> Reply<()> {
        let noted = self.call.project_shown(&path, start, end).await;
        self.call.reply(noted)
    }

    async fn recall(&mut self, path: String, tag: String) -> Reply<Option<Vec<u8>>> {
        let known = self.call.project_recall(&path, tag).await;
        self.call.reply(known)
    }

    async fn write(&mut self, path: String, content: String) -> Reply<String> {
        let written = self.call.project_write(&path, content).await;
        self.call.reply(written)
    }

    async fn edit(&mut self, path: String, tag: String, splices: Vec<Splice>) -> Reply<String> {
        let edited = self.call.project_edit(&path, &tag, splices).await;
        self.call.reply(edited)
    }

    async fn search(&mut self, query: Query) -> Reply<Findings> {
        let found = self.call.project_search(query).await;
        self.call.reply(found)
    }
}
