//! A folder of files that belong to one session, and are of no use for long.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use cas_api::SessionId;

const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);

/// Whoever first writes in it makes it.
pub struct SessionFolder {
    pub folder: PathBuf,
    is_lasting: bool,
}

impl SessionFolder {
    /// `all` holds those of all sessions. Without it, this lasts as long as the session is open.
    pub fn new(all: Option<&Path>, session: &SessionId) -> Self {
        let passing = || std::env::temp_dir().join(format!("cas-session-{}", SessionId::random()));
        Self {
            folder: all.map_or_else(passing, |all| all.join(&session.0)),
            is_lasting: all.is_some(),
        }
    }

    /// Before this one is first used, removes those of the sessions that have long not used theirs.
    pub fn prune_others(&self) {
        let all = self.folder.parent().filter(|_| self.is_lasting && !self.folder.exists());
        for entry in all.and_then(|all| all.read_dir().ok()).into_iter().flatten().flatten() {
            let changed = entry.metadata().and_then(|about| about.modified());
            if changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }

    pub fn clear(&self) {
        let _ = fs::remove_dir_all(&self.folder);
    }

    pub fn close(&self) {
        if !self.is_lasting {
            self.clear();
        }
    }
}

impl Drop for SessionFolder {
    fn drop(&mut self) {
        self.close();
    }
}
