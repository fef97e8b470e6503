//! Turns the audit log's lines into log records.

use std::time::SystemTime;

use cas_policy::audit::Cursor;
use opentelemetry_proto::tonic::logs::v1::{LogRecord, SeverityNumber};
use serde_json::{Map, Value, json};

use crate::{
    attributes::{attributes, value},
    spans::nanos,
};

/// The length of each field of a line that is too large for the collector.
const SHORT_BYTES: usize = 2 << 10;

/// The body is the line as it is in the log, so that the collector's copy can be verified. Each field is
/// also an attribute.
pub fn of_line(line: &[u8], with_contents: bool, is_shortened: bool) -> Option<LogRecord> {
    let mut fields: Map<String, Value> = serde_json::from_slice(line).ok()?;
    let mut is_changed =
        (!with_contents || is_shortened) && fields.shift_remove("contents").is_some();
    for field in fields.values_mut().filter(|_| is_shortened) {
        if let Some(long) = field.as_str().filter(|text| text.len() > SHORT_BYTES) {
            (*field, is_changed) = (cas_text::excerpt(long, SHORT_BYTES, "…").into(), true);
        }
    }
    let body = if is_changed {
        serde_json::to_string(&fields).ok()?
    } else {
        String::from_utf8_lossy(line).into()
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
