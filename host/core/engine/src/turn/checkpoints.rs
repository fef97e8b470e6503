//! What every turn does for the checkpoints: recovery before it, and the budget after it.

use cas_api::{Code, Error, RequestId};

use super::{Turn, agent::note_changed_files};
use crate::blocking;

pub fn checkpoint_error(cause: std::io::Error) -> Error {
    Error::failed(Code::Checkpoint, cause)
}

impl Turn {
    /// Makes what a command did before a crash something that `/undo` takes back.
    pub(super) async fn recover_commands(&mut self) {
        let (home, session) = (self.session.home.clone(), self.session.clone());
        if !home.checkpoints.has_commands() {
            return;
        }
        let recover = async {
            let id = session.id().0.clone();
            for turn in
                blocking(move || home.checkpoints.recover(&id).map_err(checkpoint_error)).await?
            {
                session.write(move |desk| note_changed_files(desk, RequestId(turn))).await?;
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = recover.await {
            self.notice(format!("What an interrupted command did cannot be undone yet: {error}"));
        }
    }

    pub(super) async fn keep_to_budget(&self) {
        let (home, budget) = (self.session.home.clone(), self.parts.settings.undo_bytes);
        if home.checkpoints.may_be_over_budget()
            && let Err(error) =
                blocking(move || home.checkpoints.enforce(budget).map_err(checkpoint_error)).await
        {
            self.session.notify(format!("Old checkpoints could not be removed: {error}"));
        }
    }
}
