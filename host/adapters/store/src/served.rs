//! A backend's records. Their JSON form is part of the store's format.

use cas_api::{SessionId, TabId};
use serde::{Deserialize, Serialize};

use crate::{
    Read, Result, Writer,
    tables::{SERVED, SHARES},
};

/// A share link, which shows one tab.
#[derive(Clone, Serialize, Deserialize)]
pub struct Share {
    pub secret: String,
    pub tab: TabId,
    /// When the link expires, in seconds since 1970.
    pub expires: u64,
}

impl Read<'_> {
    /// The session and number of each exchange that a backend has begun and not ended.
    pub fn served(&self) -> Result<Vec<(SessionId, u64)>> {
        SERVED.records(self.0, "")
    }

    /// Returns the share links with their numbers, oldest first.
    pub fn shares(&self) -> Result<Vec<(u64, Share)>> {
        SHARES.all(self.0, "")
    }
}

impl Writer<'_> {
    pub fn set_served(&self, session: &SessionId, number: u64, is_going_on: bool) -> Result<()> {
        let exchange = (session.clone(), number);
        let row = SERVED.all(self.transaction, "")?.into_iter().find(|(_, it)| *it == exchange);
        match (row, is_going_on) {
            (None, true) => SERVED.append(self.transaction, "", &exchange).map(drop),
            (Some((row, _)), false) => SERVED.remove(self.transaction, "", row..=row),
            _ => Ok(()),
        }
    }

    pub fn add_share(&self, share: &Share) -> Result<u64> {
        SHARES.append(self.transaction, "", share)
    }

    pub fn remove_share(&self, number: u64) -> Result<()> {
        SHARES.remove(self.transaction, "", number..=number)
    }
}
