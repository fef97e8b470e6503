//! Handles the user's requests about goals. `cas_goals` makes every decision.

pub mod requests;
pub mod slash;
pub mod tampering;
