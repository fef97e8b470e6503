//! What people ask of goals. `cas_goals` makes every decision.

pub mod requests;
pub mod slash;
pub mod tampering;
