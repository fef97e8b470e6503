//! Records what a turn changes, so that it can be undone, and shows those changes in tabs.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use cas_api::{Code, Error, Kind, MAX_TEXT_BYTES};
use cas_checkpoint::{Change, Node, Record, RunningCommand, Scope};
use cas_ports::Snapshot;
use cas_session::tab_files;
use cas_store::agent::Effect;
use cas_tabs::{binding, transaction::Transaction};
use cas_text::secrets::is_secret;

use crate::agent::{
    call::{RunningCall, diff},
    undo_log::{UndoLog, note_effect, shown_as},
};

const MOST_OPENED_TABS: usize = 20;
/// A command that changes more files, as a checkout or a formatter does, shows no diffs in the chat.
const MOST_DIFFED_FILES: usize = 5;
const MOST_NAMED_LOSSES: usize = 5;
/// A checkpoint that takes longer is explained to the user.
const QUIET_WAIT: Duration = Duration::from_millis(500);
const BEAT_INTERVAL: Duration = Duration::from_millis(250);

impl RunningCall<'_> {
    /// Records that `what` cannot be undone. Call it before the action starts.
    pub async fn note_irreversible(&self, what: String) -> Result<(), Error> {
        let (request, effect) = (self.turn.request, Effect::Other(what));
        let note = move |tx: &mut Transaction| note_effect(tx, request, effect).map(drop);
        if self.context.is_for_the_agent() { self.turn.session.write(note).await } else { Ok(()) }
    }

    /// Records that the turn has changed files. Returns the undo record's number, if it is new.
    async fn note_changed_files(&self) -> Result<Option<u64>, Error> {
        let request = self.turn.request;
        let is_noted = self.turn.session.read_now(|read, own| {
            let last = read.undo_records(&own.id, |_| true)?.pop();
            Ok(own.undoes_agent
                && last.is_some_and(|(_, it)| it.request == request && it.effect == Effect::Files))
        })?;
        if is_noted {
            return Ok(None);
        }
        self.turn.session.write(move |tx| note_effect(tx, request, Effect::Files)).await.map(Some)
    }

    /// Writes a file with `apply`, after its old contents have been saved to disk for an undo.
    pub async fn write_file(
        &mut self,
        path: &Path,
        before: Option<Snapshot>,
        after: &Snapshot,
        apply: Box<dyn FnOnce() -> Result<(), Error> + Send>,
    ) -> Result<(), Error> {
        let _files_lock = self.turn.session.files.lock().await;
        let added = self.note_changed_files().await?;
        let (place, old, new) = (path.to_owned(), before.clone(), after.bytes.clone());
        let write = move |log: &UndoLog, record: &Record| {
            let change = (&*place, old.as_ref().map(|it| &*it.bytes), &*new);
            log.env.checkpoints.write(Some(record), change, apply)
        };
        let unkept = |error: Error| {
            let why =
                format!("nothing was written, since no copy could be kept for an undo: {error}");
            Error::failed(Code::Checkpoint, why)
        };
        if let Err(error) = self.context.undo.with(write).await.map_err(unkept).flatten() {
            if let Some(number) = added {
                let remove = move |tx: &mut Transaction| {
                    Ok(tx.store.remove_undo_record(&tx.session.id, number)?)
                };
                self.turn.session.write(remove).await?;
            }
            return Err(error);
        }
        self.context.totals.lock().changed.insert(path.to_owned());
        self.changed.insert(path.to_owned());
        if self.is_for_a_tab(path, true) {
            self.show_in_tab(path, before.as_ref().map(|it| &*it.content), &after.content).await;
        }
        Ok(())
    }

    /// Returns whether the file has a tab or, if it `may_open` one, the limit on tabs allows that.
    fn is_for_a_tab(&self, path: &Path, may_open: bool) -> bool {
        let has_room = may_open && self.context.totals.lock().opened.len() < MOST_OPENED_TABS;
        let tabs = || self.turn.session.bound_tabs().unwrap_or_default().into_iter();
        has_room || tabs().any(|tab| tab.file.is_some_and(|file| file.path == path))
    }

    /// Updates or opens the file's tab. Returns whether the file is plain text without secrets.
    async fn show_in_tab(&self, path: &Path, before: Option<&[u8]>, after: &[u8]) -> bool {
        let text =
            |bytes: &[u8]| String::from_utf8(bytes.into()).ok().filter(|it| !it.contains('\0'));
        let (Some(now), Some(_)) = (text(after), path.to_str()) else { return false };
        let is_plain = !before.into_iter().chain([after]).any(|bytes| is_secret(path, bytes));
        let opens = is_plain && {
            let opened = &mut self.context.totals.lock().opened;
            opened.extend((opened.len() < MOST_OPENED_TABS).then(|| path.to_owned()));
            opened.contains(path)
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let runners = &self.turn.services.runners;
        let kind = match opens {
            true => Some(tab_files::guess_kind(runners, &name, &now).await.unwrap_or(Kind::Code)),
            false => None,
        };
        let (texts, path) = ((before.and_then(text), now), path.to_owned());
        let (author, request) = (self.context.author.clone(), self.turn.request);
        let follow = move |tx: &mut Transaction| {
            tx.turn = Some(request);
            binding::follow(tx, path, texts, author, kind).map(|()| tx.session.undoes_agent = true)
        };
        // The file is written, whether or not a tab can hold it.
        let _ = self.turn.session.write(follow).await;
        is_plain
    }

    /// Takes the checkpoint before a program that may write in the project, and in a `repository`
    /// outside it.
    pub async fn begin_checkpoint(
        &self,
        repository: Option<PathBuf>,
    ) -> Result<Option<RunningCommand>, Error> {
        if !self.context.is_for_the_agent() {
            return Ok(None);
        }
        let begin = |log: &UndoLog, record: &Record| {
            let checkpoints = &log.env.checkpoints;
            let mut command = checkpoints.begin(record, log.scope.clone())?;
            if let Some(root) = repository {
                let scope = Scope { root, ..log.scope.clone() };
                checkpoints.also_cover(record, &mut command, scope)?;
            }
            Ok(command)
        };
        let mut beginning = std::pin::pin!(self.context.undo.with(begin));
        if let Ok(begun) = tokio::time::timeout(QUIET_WAIT, &mut beginning).await {
            return begun.map(Some);
        }
        self.show("copying the project's files, so that this can be undone");
        beginning.await.map(Some)
    }

    /// Takes the checkpoint after a program has run, and shows what the program has changed.
    pub async fn end_checkpoint(&mut self, command: Option<RunningCommand>) {
        let Some(command) = command else { return };
        let _files_lock = self.turn.session.files.lock().await;
        let finish =
            move |log: &UndoLog, record: &Record| log.env.checkpoints.finish(record, command);
        let recorded = async {
            let changes = self.context.undo.with(finish).await?;
            if !changes.is_empty() {
                self.note_changed_files().await?;
            }
            Ok::<_, Error>(changes)
        };
        match recorded.await {
            Ok(changes) => {
                self.show_changes(&changes).await;
                for (path, why) in losses(&changes).take(MOST_NAMED_LOSSES) {
                    let name = self.context.relative_path(path);
                    self.turn.notice(format!("/undo cannot bring {name} back, because {why}."));
                }
            }
            Err(error) => {
                let title = &self.call.title;
                self.turn.notice(format!("What `{title}` did cannot be undone yet: {error}"));
            }
        }
    }

    async fn show_changes(&mut self, changes: &[Change]) {
        let log = &self.context.undo;
        let is_folder = |node: &Option<Node>| node.as_ref().is_some_and(Node::is_folder);
        let files = changes.iter().filter(|it| !is_folder(&it.before) && !is_folder(&it.after));
        let shown: Vec<PathBuf> = files.clone().map(|it| shown_as(&it.path).into()).collect();
        self.changed.extend(shown.iter().cloned());
        self.context.totals.lock().changed.extend(shown);

        let bound = self.turn.session.bound_tabs().unwrap_or_default();
        let is_gone = |path: &Path| files.clone().any(|it| it.path == path && it.after.is_none());
        for tab in bound.iter().filter(|tab| tab.file.as_ref().is_some_and(|it| is_gone(&it.path)))
        {
            self.turn.notice(tab_files::gone(tab));
        }
        let bound: Vec<_> = bound.into_iter().filter_map(|tab| Some(tab.file?.path)).collect();
        let mut ignored = log.scope.ignore_rules();
        let files = files.filter(|it| shown_as(&it.path) == it.path);
        let shows_diffs = files.clone().count() <= MOST_DIFFED_FILES;
        for Change { path, before, after } in files {
            let [old, new] = [before, after].map(|node| node.as_ref().and_then(Node::digest));
            let has_room = self.context.totals.lock().opened.len() < MOST_OPENED_TABS;
            let is_wanted = bound.contains(path) || (has_room && !ignored.excludes(path, false));
            let is_small = || path.metadata().is_ok_and(|it| it.len() <= MAX_TEXT_BYTES as u64);
            let Some(new) = new.filter(|new| Some(*new) != old && is_wanted && is_small()) else {
                continue;
            };
            let read = move |log: &UndoLog, _: &Record| {
                let content = |digest| {
                    log.env.checkpoints.content(&digest).map(|it| cas_os::encoding::decode(it).0)
                };
                Ok((old.map(content).transpose()?, content(new)?))
            };
            let Ok((old, new)) = log.with(read).await else { continue };
            if (old.is_some() || !new.is_empty())
                && self.show_in_tab(path, old.as_deref(), &new).await
                && shows_diffs
            {
                let (old, new) =
                    (old.as_deref().map(String::from_utf8_lossy), String::from_utf8_lossy(&new));
                let text = diff(&self.context.relative_path(path), old.as_deref(), &new);
                self.show_diff(&text, true);
            }
        }
    }
}

/// Returns the files that were changed or removed, not just moved, and of which no copy was kept.
fn losses(changes: &[Change]) -> impl Iterator<Item = (&Path, cas_checkpoint::Unkept)> {
    let unkept = |node: &Option<Node>| match *node {
        Some(Node::Unkept { why, identity }) => Some((why, identity)),
        _ => None,
    };
    let still_there: Vec<_> = changes.iter().filter_map(|change| unkept(&change.after)).collect();
    changes.iter().filter_map(move |change| {
        let lost = unkept(&change.before).filter(|it| !still_there.contains(it))?;
        // Removing build output is routine, so it gets no warning. An undo still reports it.
        (lost.0 != cas_checkpoint::Unkept::BuildFolder).then_some((&*change.path, lost.0))
    })
}

/// Runs `work`, and tells the checkpoint meanwhile that its command is still alive.
pub async fn with_heartbeat<T>(
    command: Option<&RunningCommand>,
    work: impl Future<Output = T>,
) -> T {
    let mut work = std::pin::pin!(work);
    loop {
        match tokio::time::timeout(BEAT_INTERVAL, &mut work).await {
            Ok(result) => return result,
            Err(_) => command.iter().for_each(|command| command.beat()),
        }
    }
}
