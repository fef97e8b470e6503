//! Tabs, their versions and their files, and the contracts that every write has to pass.
//!
//! Nothing here is async or calls a plugin. A change runs inside one [`transaction::Transaction`].

pub mod binding;
pub mod checkpoint_store;
pub mod contracts;
pub mod disk;
pub mod elision;
pub mod extract;
pub mod history;
pub mod index;
pub mod query;
pub mod revise;
pub mod secrets;
pub mod titles;
pub mod transaction;
