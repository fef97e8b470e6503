//! What may run and what it may do, and the record of what did.
//!
//! A [`Policy`] is the administrator's files at one moment, and a [`Layer`] is a manifest or a
//! grant. [`decide`] and [`Policy::admit`] are pure functions of them. A [`Permissions`] applies both to one
//! plugin with the policy as it is now, and writes to the audit log through the [`PolicyStore`].

mod admission;
pub mod audit;
mod ceiling;
mod denial;
pub mod disk;
mod effect;
mod file;
mod guard;
mod layer;
mod permissions;
mod policy;
mod remarks;
mod sources;

pub use admission::{Package, Provenance, Subject};
pub use ceiling::{Cap, Limit, Reach};
pub use denial::{Denial, Rule};
pub use effect::{Effect, Exposure, is_loopback};
pub use file::{File, Standing};
pub use guard::{Extent, Logging, PolicyStore};
pub use layer::{Layer, decide};
pub use permissions::{PermissionCheck, Permissions};
pub use policy::Policy;
pub use sources::Sources;
