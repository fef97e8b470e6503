//! Turns the audit log's lines into log records.

use std::time::SystemTime;

use cas_policy::audit::Cursor;
use opentelemetry_proto::tonic::logs::v1::{LogRecord, SeverityNumber};
use serde_json::{Map, Value, json};

use crate::{
    attributes::{attributes, value},
    spans::nanos,
};

/// The body is the line as it is in the log, so that the collector's copy can be verified. Each field is
/// also an attribute.
pub fn of_line(line: &[u8], with_contents: bool) -> Option<LogRecord> {
    let mut fields: Map<String, Value> = serde_json::from_slice(line).ok()?;
    let body = match fields.shift_remove("contents").filter(|_| !with_contents) {
        Some(_) => serde_json::to_string(&fields).ok()?,
        None => String::from_utf8_lossy(line).into(),
    };
    let time: jiff::Timestamp = fields.get("time")?.as_str()?.parse().ok()?;
    let event = fields.get("event")?.as_str()?.to_owned();
    let is_notable =
        matches!(&*event, "denial" | "trial" | "head-lost") || fields.contains_key("refused");
    let severity = if is_notable { SeverityNumber::Warn } else { SeverityNumber::Info };
    let named =
        fields.into_iter().map(|(key, field)| (format!("cas.audit.{key}"), field)).collect();
    Some(LogRecord {
        time_unix_nano: nanos(time.into()),
        ..record(&event, severity, body, Value::Object(named))
    })
}

/// Says that the log no longer has the last line that was sent.
pub fn of_rewrite(Cursor { seq, hash, .. }: &Cursor) -> LogRecord {
    let body = format!(
        "The audit log no longer has entry {seq} as it was sent. All that is left is sent again."
    );
    record(
        "rewritten",
        SeverityNumber::Error,
        body,
        json!({ "cas.audit.lost.seq": seq, "cas.audit.lost.hash": hash }),
    )
}

fn record(event: &str, severity: SeverityNumber, body: String, fields: Value) -> LogRecord {
    LogRecord {
        event_name: format!("cas.audit.{event}"),
        observed_time_unix_nano: nanos(SystemTime::now()),
        severity_number: severity.into(),
        body: value(body.into()),
        attributes: attributes(fields),
        ..Default::default()
    }
}
