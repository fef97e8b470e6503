//! A client's session: async access to the store, the events that keep the client up to date, the
//! messages that wait, and the files behind its tabs. It knows nothing of routing, models or the agent.

pub mod blocking;
pub mod environment;
pub mod events;
pub mod folder;
pub mod goal_cache;
pub mod liveness;
pub mod mode;
pub mod provider;
pub mod publisher;
pub mod queue;
pub mod servers;
pub mod session;
pub mod tab_files;
