//! The open tabs. Needs `workspaces = "read"`, or `"write"` to change any.

capability!(
    "cas:sdk/uses-workspaces",
    "package cas:sdk; world uses-workspaces { import cas:workspaces/workspaces@0.1.0; import cas:workspaces/history@0.1.0; }"
);

pub use bindings::cas::workspaces::{
    history::{Change, recent},
    workspaces::{Tab, create, read, tabs, update},
};

use crate::Error;

/// The tab that the user has selected.
pub fn active() -> Result<Option<Tab>, Error> {
    Ok(tabs()?.into_iter().find(|tab| tab.active))
}
