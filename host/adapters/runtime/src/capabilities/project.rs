//! Plugins' access to the project. This module decides what is allowed; the engine asks for approval.

mod change;
mod collect;
mod fixed;
mod git;
mod jobs;
mod search;
mod shell;
mod survey;
mod sweep;
mod watch;

use std::{
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use cas_api::{Code, Error};
use cas_os::{
    encoding::{self, Encoding},
    files::read_open,
    folder::open,
    paths::with_slashes,
};
use cas_policy::{Effect, PermissionCheck, Rule, disk::resolve};
use cas_ports::{Footprint, HostRequest, Project, Snapshot, ToolRequest};
use cas_signing::Right;
use cas_text::secrets::{SNIFFED_BYTES, has_secret_name, is_secret};
use sha2::{Digest, Sha256};
pub use shell::server_launch;

use super::{
    Reply,
    files::{OWN_FILES, check_length, is_under},
};
use crate::{
    bindings::cas::project::project::{
        File, FileStart, Findings, Host, Place, Places, Query, Splice,
    },
    state::{Call, ProjectScope, State},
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

/// Returns the project's own settings, if it has any. They limit the agent, so it cannot change them.
fn settings_file(root: &Path, home: &Path) -> Option<PathBuf> {
    let file = root.join(".cas/config.toml");
    (root != home && file.is_file() && resolve(&file) == file).then_some(file)
}

impl Call {
    pub(super) fn project_scope(&self) -> Result<Arc<ProjectScope>, Error> {
        let why = "this works only while a command, a tool or a hook runs in a project";
        self.scope.project.clone().ok_or_else(|| Error::usage(Code::NoTool, why))
    }

    /// Returns the scope of the running call, after checking that `path` is not too long.
    fn project_scope_for(&self, path: &str) -> Result<Arc<ProjectScope>, Error> {
        check_length(path)?;
        self.project_scope()
    }

    /// Whether `real`, which is outside the project, is readable by commands and so also by tools.
    fn is_beside(&self, project: &Project, real: &Path) -> bool {
        let named = project.shell.read.iter().chain(&project.shell.write);
        let mut named = named.map(|name| self.places().folder(name, &project.root));
        let checkout =
            || git::layout::Checkout::around(&project.root, &resolve(&self.places().home));
        named.any(|folder| real.starts_with(folder))
            || checkout().is_some_and(|checkout| real.starts_with(checkout.top))
            || is_under(real, &project.sandbox.libraries(project))
    }

    /// Returns the effect that reading `real` is, or the built-in rule that forbids it.
    fn reading<'p>(
        &self,
        current: &PermissionCheck,
        ProjectScope { project, footprint }: &ProjectScope,
        real: &'p Path,
    ) -> Result<Effect<'p>, Rule> {
        let is_declared = match footprint {
            // The whole project includes what is lent to it, and the repository around it.
            Footprint::Read(place) if *place == project.root => true,
            Footprint::Read(place) | Footprint::Write(place) => real.starts_with(place),
            other => *other == Footprint::Anything,
        };
        if !is_declared {
            Err(Rule::built_in(DECLARED))
        } else if is_command_s_own(project, real) {
            Ok(Effect::Use(&Right::ReadProject))
        } else if is_under(real, &self.places().protected(&current.policy)) {
            let is_lent = project.is_lent(real);
            is_lent.then_some(Effect::ReadProject(real)).ok_or_else(|| Rule::built_in(OWN_FILES))
        } else if !real.starts_with(&project.root)
            && !project.is_lent(real)
            && !self.is_beside(project, real)
        {
            let remedy = "The user can open a folder with `read` under [agent] in config.toml.";
            Err(Rule::built_in(BOUNDS).remedy(remedy))
        } else {
            Ok(Effect::ReadProject(real))
        }
    }

    /// Checks that the running call may read `path`, and returns its canonical form.
    fn project_readable(&mut self, path: &str) -> Result<PathBuf, Error> {
        let scope = self.project_scope_for(path)?;
        let real = resolve(&scope.project.to_read(path));
        let asked = Effect::ReadProject(&real);
        self.with_permissions(|current| match self.reading(current, &scope, &real) {
            Ok(effect) => current.check(&effect),
            Err(rule) => Err(current.deny(asked, asked.right(), rule)),
        })?;
        self.log_use(Right::ReadProject).map(|()| real)
    }

    /// Whether the user has to approve a read of this file, which starts with `content`.
    fn needs_approval(&self, path: &str, real: &Path, content: &[u8]) -> Result<bool, Error> {
        let (home, scope) = (resolve(&self.places().home), self.project_scope()?);
        let is_hidden = is_or_backs_home_s_own(real, &home, &scope.project.root)
            && !is_command_s_own(&scope.project, real)
            && !scope.project.is_lent(real);
        Ok(is_hidden || has_secret_name(path.as_ref()) || is_secret(real, content))
    }

    async fn project_locate(&mut self, path: &str) -> Result<Option<Place>, Error> {
        let scope = self.project_scope_for(path)?;
        let named = scope.project.to_read(path);
        let Some((folder, name)) = named.parent().zip(named.file_name()) else { return Ok(None) };
        if named.symlink_metadata().is_err() {
            return Ok(None);
        }
        let (entry, real) = (resolve(folder).join(name), resolve(&named));
        let [is_visible, is_readable] = self.with_permissions(|current| {
            let is_allowed = |effect| current.allows(&effect);
            Ok([&entry, &real].map(|it| self.reading(current, &scope, it).is_ok_and(is_allowed)))
        })?;
        // A link that the user has lent is known by where it leads.
        let is_visible = is_visible || scope.project.is_lent(&real);
        if !is_visible || !is_readable {
            return Ok(is_visible.then_some(Place { target: None, is_folder: false }));
        }
        self.log_use(Right::ReadProject)?;
        let (is_folder, place) = (real.is_dir(), real.clone());
        let sniff = move || {
            let mut start = Vec::new();
            open(&place)?.take(SNIFFED_BYTES as u64).read_to_end(&mut start)?;
            Ok(encoding::decode_start(start))
        };
        let is_open = is_folder
            || match self.on_disk(String::new(), sniff).await {
                Ok(start) => !self.needs_approval(path, &real, &start)?,
                Err(_) => false,
            };
        Ok(Some(Place { target: is_open.then(|| with_slashes(&real)), is_folder }))
    }

    /// Reads a project file. A secret file is returned only once it has been approved.
    async fn project_file(&self, path: &str, real: &Path) -> Result<Snapshot, Error> {
        let place = real.to_owned();
        let read = move || read_open(open(&place)?, MAX_READ_BYTES).map(snapshot);
        let file = self.on_disk(format!("read {path}"), read).await?;
        if self.needs_approval(path, real, &file.content)? {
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
        self.log_read(&real)?;
        self.tool_request(|answer| ToolRequest::Read(real, file.clone(), answer)).await?;
        Ok(File { content: file.content.to_vec(), tag: file.tag().into() })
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

    async fn locate(&mut self, path: String) -> Reply<Option<Place>> {
        let place = self.call.project_locate(&path).await;
        self.call.reply(place)
    }

    async fn layout(&mut self) -> Reply<Places> {
        let places = self.call.project_layout();
        self.call.reply(places)
    }

    async fn collect(
        &mut self,
        path: String,
        ending: String,
        depth: u32,
        bytes: u32,
    ) -> Reply<Vec<FileStart>> {
        let found = self.call.project_collect(path, collect::Wanted { ending, depth, bytes }).await;
        self.call.reply(found)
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
