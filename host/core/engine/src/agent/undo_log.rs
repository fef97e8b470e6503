//! The checkpoints of one turn, and the record in the store that lets `/undo` find them.

use std::{io, path::Path, sync::Arc};

use cas_api::{Code, Error, RequestId};
use cas_checkpoint::{Record, Scope, repository_of};
use cas_ports::Services;
use cas_session::{blocking::blocking, environment::Environment, session::Session};
use cas_store::agent::{Effect, UndoRecord};
use cas_tabs::transaction::Transaction;
use parking_lot::Mutex;

pub fn checkpoint_error(cause: std::io::Error) -> Error {
    Error::failed(Code::Checkpoint, cause)
}

/// Returns the path to show for a file. Files inside `.git` are shown as that folder.
pub fn shown_as(path: &Path) -> &Path {
    repository_of(path).unwrap_or(path)
}

/// Holds the checkpoint record of one turn, which is created at its first change or command.
pub struct UndoLog {
    pub env: Arc<Environment>,
    session: String,
    request: RequestId,
    pub scope: Scope,
    record: Mutex<Option<Record>>,
}

impl UndoLog {
    pub fn new(session: &Session, request: RequestId, services: &Services, root: &Path) -> Self {
        let (env, settings) = (session.env.clone(), &services.settings);
        let own_files = env.checkpoints.own_files.iter().map(|it| services.policy.resolve(it));
        // No command can reach the hidden entries of a home that lies in the project.
        let user_home = services.policy.resolve(env.disk.home());
        let entries = user_home.starts_with(root).then(|| user_home.read_dir().ok()).flatten();
        let hidden = entries.into_iter().flatten().flatten();
        let hidden = hidden.filter(|it| it.file_name().as_encoded_bytes().starts_with(b"."));
        let left_out =
            own_files.chain(hidden.map(|it| it.path())).filter(|it| it.starts_with(root));
        let scope = Scope {
            root: root.into(),
            left_out: left_out.map(Into::into).collect(),
            build_folders: settings.build_folders.clone(),
            ignored_build_folders: settings.ignored_build_folders.clone(),
            budget: settings.undo_bytes,
        };
        Self { env, session: session.id().0.clone(), request, scope, record: Mutex::default() }
    }

    /// Runs `work` with the record, on a thread where it may block.
    pub async fn with<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &Record) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let this = self.clone();
        let with_record = move || {
            let mut slot = this.record.lock();
            let record = match &*slot {
                Some(record) => record,
                None => &*slot.insert(this.env.checkpoints.record(&this.session, this.request.0)?),
            };
            work(&this, record)
        };
        blocking(move || with_record().map_err(checkpoint_error)).await
    }
}

impl Drop for UndoLog {
    fn drop(&mut self) {
        self.record.get_mut().take().into_iter().for_each(|it| self.env.checkpoints.close(it));
    }
}

/// Adds an undo record and returns its number. A plain `/undo` then applies to the agent's turn.
pub fn note_effect(tx: &mut Transaction, request: RequestId, effect: Effect) -> Result<u64, Error> {
    (tx.session.undoes_agent, tx.session.redoes_agent) = (true, false);
    let record = UndoRecord { request, is_undone: false, effect };
    Ok(tx.store.put_undo_record(&tx.session.id, None, &record)?)
}
