//! The policy, the permission check and the audit log.
//!
//! A [`Policy`] is a snapshot of the administrator's files, and a [`Layer`] is a manifest or a
//! grant. [`decide`] and [`Policy::admit`] are pure functions of them. [`Permissions`] applies both
//! to one plugin under the current policy, and logs through the [`PolicyStore`].

mod admission;
pub mod audit;
mod ceiling;
mod denial;
pub mod disk;
mod effect;
mod file;
mod guard;
mod implied;
mod layer;
mod managed;
mod permissions;
mod policy;
mod remarks;
mod remote;
mod sources;
mod spending;

pub use admission::{IMPORT_PUBLISHER, Package, Provenance, Subject};
pub use ceiling::{Cap, Limit, Reach};
pub use denial::{Denial, Rule};
pub use effect::{Effect, Exposure, is_loopback};
pub use file::{File, Period, Standing, WebAddress};
pub use guard::{Extent, Logging, PolicyStore};
pub use layer::{Layer, decide};
pub use managed::{Collector, Requirement};
pub use permissions::{PermissionCheck, Permissions, RevocationCheck};
pub use policy::Policy;
pub use remote::{MAX_SIGNED_BYTES, Remote, RemoteStatus};
pub use sources::Sources;
