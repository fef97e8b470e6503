//! Sends traces, metrics and the audit log to an OpenTelemetry collector, over OTLP/HTTP.
//!
//! A turn never talks to the collector. It leaves each span in the [`Spool`], and its audit events in the
//! log. An [`Exporter`] in another process sends both, and computes the metrics from the spans. Names
//! follow release 1.41 of the semantic conventions for generative AI.

mod attributes;
mod exporter;
mod logs;
mod metrics;
mod spans;
mod spool;

pub use exporter::Exporter;
pub use spool::Spool;
