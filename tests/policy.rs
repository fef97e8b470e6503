//! Lock-down: the policy files, the gate, secrets and the audit log.

mod admission;
mod audit;
mod ceilings;
mod escapes;
mod examples;
mod files;
mod secrets;
