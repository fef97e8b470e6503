//! Goals, through the real binary, tools and sandbox. `host/core/goals/tests` has the simulation.

mod clients;
mod completion;
mod crashes;
mod gates;
