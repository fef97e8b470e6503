//! The agent's project. What may be touched is decided here, and what needs approval by the engine.

mod change;
mod repository;
mod search;
mod shell;
mod survey;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use cas_api::Error;
use cas_os::{files::read_open, folder::open};
use cas_policy::{Effect, disk::resolve};
use cas_ports::{Errand, Footprint, Need, Snapshot, ToolUse};
use cas_signing::Right;
use cas_text::secrets::{has_secret_name, is_secret};
use sha2::{Digest, Sha256};
pub use shell::server_launch;

use super::{
    Reply,
    files::{MAX_PATH_BYTES, is_under, refuse},
};
use crate::{
    bindings::cas::project::project::{File, Findings, Host, Query, Splice},
    state::{Call, State},
};

/// The longest output of a command can be read back.
const MAX_READ_BYTES: usize = 65 << 20;
const OWN_FILES: &str = "the protection of cas's own files";
const BOUNDS: &str = "the rule that tools stay inside the project";
const DECLARED: &str = "the `access` that the tool declares";

fn snapshot(bytes: Vec<u8>) -> Snapshot {
    Snapshot { digest: hex::encode(Sha256::digest(&bytes)), content: bytes.into() }
}

/// Keys, tokens and start-up files live there. It matters for a project that holds the home.
fn is_home_s_own(real: &Path, home: &Path, root: &Path) -> bool {
    let first = real.strip_prefix(home).ok().and_then(|rest| rest.iter().next());
    home.starts_with(root) && first.is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// The same, or where one of those is a link to.
fn is_or_backs_home_s_own(real: &Path, home: &Path, root: &Path) -> bool {
    let entries = home.starts_with(root).then(|| home.read_dir().ok()).flatten();
    let own = entries.into_iter().flatten().flatten().map(|entry| entry.path());
    let mut targets =
        own.filter(|it| it.is_symlink() && is_home_s_own(it, home, root)).map(|it| resolve(&it));
    is_home_s_own(real, home, root)
        || targets.any(|target| real.starts_with(&target) && !home.starts_with(&target))
}

impl Call {
    fn tool(&self) -> Result<Arc<ToolUse>, Error> {
        let outside = || Error::usage("no-tool", "this works only while a tool runs");
        self.scope.tool.clone().ok_or_else(outside)
    }

    fn in_project(&self, path: &str) -> Result<(Arc<ToolUse>, PathBuf), Error> {
        if path.len() > MAX_PATH_BYTES {
            return Err(Error::usage("file", format!("a path is at most {MAX_PATH_BYTES} bytes")));
        }
        let tool = self.tool()?;
        let real = resolve(&tool.project.root.join(path));
        Ok((tool, real))
    }

    /// Passes the gate, and gives the real path.
    fn project_readable(&mut self, path: &str) -> Result<PathBuf, Error> {
        let (tool, real) = self.in_project(path)?;
        let (project, effect) = (&tool.project, Effect::ReadProject(&real));
        self.at_gate(|bounds| {
            let is_declared = match &tool.footprint {
                Footprint::Read(place) | Footprint::Write(place) => real.starts_with(place),
                other => *other == Footprint::Anything,
            };
            if !is_declared {
                return Err(refuse(bounds, effect, DECLARED));
            } else if real.starts_with(&project.spill) {
                return bounds.check(&Effect::Use(&Right::ReadProject));
            } else if is_under(&real, &self.places().protected(&bounds.policy)) {
                return Err(refuse(bounds, effect, OWN_FILES));
            }
            let lent = project.shell.read.iter().chain(&project.shell.write);
            let mut lent = lent.map(|name| self.places().folder(name, &project.root));
            if !real.starts_with(&project.root) && !lent.any(|folder| real.starts_with(folder)) {
                return Err(refuse(bounds, effect, BOUNDS));
            }
            bounds.check(&effect)
        })?;
        self.log_use(Right::ReadProject).map(|()| real)
    }

    /// Has a secret approved first.
    async fn project_file(&self, path: &str, real: &Path) -> Result<Snapshot, Error> {
        let place = real.to_owned();
        let read = move || read_open(open(&place)?, MAX_READ_BYTES).map(snapshot);
        let file = self.on_disk(format!("read {path}"), read).await?;
        let (home, tool) = (resolve(&self.places().home), self.tool()?);
        let is_hidden = is_or_backs_home_s_own(real, &home, &tool.project.root)
            && !real.starts_with(&tool.project.spill);
        if is_hidden || has_secret_name(path.as_ref()) || is_secret(real, &file.content) {
            self.check(&Effect::SecretFiles)?;
            self.errand(|answer| Errand::Secret(real.to_owned(), answer)).await?;
        }
        Ok(file)
    }

    async fn errand<T>(
        &self,
        errand: impl FnOnce(cas_ports::Answer<T>) -> Errand,
    ) -> Result<T, Error> {
        self.need(|answer| Need::Errand(errand(answer))).await
    }

    async fn project_read(&mut self, path: &str) -> Result<File, Error> {
        let real = self.project_readable(path)?;
        let file = self.project_file(path, &real).await?;
        self.errand(|answer| Errand::Read(real, file.clone(), answer)).await?;
        Ok(File { content: file.content.to_vec(), tag: file.tag().into(), extras: Vec::new() })
    }

    async fn project_shown(&mut self, path: &str, start: u64, end: u64) -> Result<(), Error> {
        let real = self.project_readable(path)?;
        self.errand(|answer| Errand::Shown(real, start as usize..end as usize, answer)).await
    }

    async fn project_recall(&mut self, path: &str, tag: String) -> Result<Option<Vec<u8>>, Error> {
        let real = self.project_readable(path)?;
        let known = self.errand(|answer| Errand::Recall(real, tag, answer)).await?;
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
