//! Goals, through the real binary, tools and sandbox. `host/goals/tests` has the simulation.

mod clients;
mod completion;
mod crashes;
mod gates;
