//! End-to-end tests, through the real binary and real components. One test binary, since each
//! would link wasmtime again. `scripts/test` sets up the programs and the model that they need.

#![allow(clippy::unwrap_used, reason = "the helpers of a test may panic as well")]

mod harness;

#[cfg(target_os = "linux")]
mod agent;
mod backup;
mod browse;
#[cfg(target_os = "linux")]
mod channels;
mod chat;
mod conductor;
mod configuration;
mod context;
mod contracts;
#[cfg(target_os = "linux")]
mod extensions;
mod extraction;
#[cfg(target_os = "linux")]
mod faults;
mod files;
#[cfg(target_os = "linux")]
mod fleet;
mod formats;
#[cfg(target_os = "linux")]
mod goals;
mod limits;
mod manual;
mod models;
mod network;
mod ollama;
mod patches;
mod plugins;
#[cfg(target_os = "linux")]
mod policy;
mod real_model;
mod routing;
mod runners;
mod runtime;
#[cfg(target_os = "linux")]
mod sandbox;
#[cfg(target_os = "linux")]
mod secrets;
#[cfg(target_os = "linux")]
mod served;
mod sessions;
mod spending;
mod store;
mod streams;
mod subjects;
mod templates;
mod tidy;
mod together;
mod tools;
mod tui;
mod workspaces;
