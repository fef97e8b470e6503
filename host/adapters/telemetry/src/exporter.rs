//! Posts what is waiting to the collector.

use std::{fs, time::Duration};

use cas_api::{Code, Error};
use cas_os::access;
use cas_policy::{Collector, audit::Log};
use opentelemetry_proto::tonic::{
    collector::{
        logs::v1::{ExportLogsServiceRequest, ExportLogsServiceResponse},
        metrics::v1::ExportMetricsServiceRequest,
        trace::v1::ExportTraceServiceRequest,
    },
    common::v1::InstrumentationScope,
    logs::v1::{ResourceLogs, ScopeLogs},
    metrics::v1::{ResourceMetrics, ScopeMetrics},
    resource::v1::Resource,
    trace::v1::{ResourceSpans, ScopeSpans},
};
use prost::Message;
use reqwest::{Client, StatusCode, header::CONTENT_TYPE};
use serde_json::json;

use crate::{Spool, attributes::attributes, logs, metrics};

/// Each audit line is sent twice in a request, so this keeps one under the 1 MiB that proxies often allow.
const BATCH_BYTES: usize = 256 << 10;
const REQUEST_TIME: Duration = Duration::from_secs(10);
const SCHEMA_URL: &str = "https://opentelemetry.io/schemas/1.41.0";
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Exporter {
    pub collector: Collector,
    pub client: Client,
    pub spool: Spool,
    pub log: Log,
    /// Further attributes of the resource, which cannot replace those that cas sets.
    pub labels: Vec<(String, String)>,
}

struct Failure {
    error: Error,
    status: Option<StatusCode>,
}

impl Failure {
    /// Whether the collector will never take this request.
    fn is_final(&self) -> bool {
        matches!(
            self.status,
            Some(StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND | StatusCode::PAYLOAD_TOO_LARGE)
        )
    }
}

impl Exporter {
    /// Sends the audit lines and the spans that are waiting. The caller must be the only exporter.
    pub async fn send_all(&self) -> Result<(), Error> {
        self.send_log().await.and(self.send_spans().await)
    }

    /// Sends a request with nothing in it, to see whether the collector takes audit events.
    pub async fn probe(&self) -> Result<(), Error> {
        self.post("logs", ExportLogsServiceRequest::default())
            .await
            .map(drop)
            .map_err(|it| it.error)
    }

    async fn send_log(&self) -> Result<(), Error> {
        let unreadable =
            |cause| Error::failed(Code::Audit, format!("{}: {cause}", self.log.file().display()));
        let (mut outcome, mut batch_bytes) = (Ok(()), BATCH_BYTES);
        loop {
            // As a last resort, one line goes alone, and shortened.
            let (with_contents, is_shortened) = (self.collector.contents, batch_bytes == 0);
            let unsent = self.log.unsent(&self.collector, batch_bytes).map_err(unreadable)?;
            let lines = unsent
                .lines
                .iter()
                .filter_map(|line| logs::of_line(line, with_contents, is_shortened));
            let log_records = Vec::from_iter(unsent.lost.iter().map(logs::of_rewrite).chain(lines));
            if log_records.is_empty() {
                return outcome;
            }
            let scope_logs =
                vec![ScopeLogs { scope: scope(), log_records, schema_url: SCHEMA_URL.into() }];
            let resource_logs =
                vec![ResourceLogs { resource: self.resource(), scope_logs, ..Default::default() }];
            // Whatever the refusal is, the lines stay, since it may be the collector that is set up wrongly.
            let answer = match self.post("logs", ExportLogsServiceRequest { resource_logs }).await {
                Err(failure)
                    if failure.status == Some(StatusCode::PAYLOAD_TOO_LARGE) && batch_bytes > 0 =>
                {
                    batch_bytes /= 8;
                    continue;
                }
                answer => answer.map_err(|it| it.error)?,
            };
            batch_bytes = batch_bytes.max(1);
            self.log.keep_cursor(&unsent.after).map_err(unreadable)?;
            // The protocol forbids sending the rest of a partial success again.
            let partial =
                ExportLogsServiceResponse::decode(&*answer).ok().and_then(|it| it.partial_success);
            if let Some(part) = partial.filter(|it| it.rejected_log_records > 0) {
                let why = format!(
                    "the collector has rejected {} audit events: {:.200}",
                    part.rejected_log_records, part.error_message
                );
                outcome = Err(Error::failed(Code::Audit, why));
            }
        }
    }

    async fn send_spans(&self) -> Result<(), Error> {
        let mut outcome = Ok(());
        loop {
            let (spans, files) = self.spool.oldest(BATCH_BYTES);
            if files.is_empty() {
                return outcome;
            }
            let metrics = metrics::of(&spans);
            let scope_spans =
                vec![ScopeSpans { scope: scope(), spans, schema_url: SCHEMA_URL.into() }];
            let resource_spans = vec![ResourceSpans {
                resource: self.resource(),
                scope_spans,
                ..Default::default()
            }];
            match self.post("traces", ExportTraceServiceRequest { resource_spans }).await {
                Err(failure) if !failure.is_final() => return Err(failure.error),
                sent => outcome = outcome.and(sent.map(drop).map_err(|it| it.error)),
            }
            for file in files {
                fs::remove_file(&file).map_err(|cause| {
                    Error::failed(Code::File, format!("{}: {cause}", file.display()))
                })?;
            }
            if !metrics.is_empty() {
                let scope_metrics =
                    vec![ScopeMetrics { scope: scope(), metrics, schema_url: SCHEMA_URL.into() }];
                let resource_metrics = vec![ResourceMetrics {
                    resource: self.resource(),
                    scope_metrics,
                    ..Default::default()
                }];
                let sent =
                    self.post("metrics", ExportMetricsServiceRequest { resource_metrics }).await;
                outcome = outcome.and(sent.map(drop).map_err(|it| it.error));
            }
        }
    }

    fn resource(&self) -> Option<Resource> {
        let mut all = json!({
            "service.name": "cas",
            "service.version": VERSION,
            "host.name": access::host_name(),
            "user.id": access::user(),
            "user.name": access::account(),
        });
        for (key, value) in &self.labels {
            all.as_object_mut()?.entry(key).or_insert(value.as_str().into());
        }
        Some(Resource { attributes: attributes(all), ..Default::default() })
    }

    /// Posts a request for one signal, and returns the answer's body.
    async fn post(&self, signal: &str, message: impl Message) -> Result<Vec<u8>, Failure> {
        let mut url = self.collector.url.clone();
        url.set_path(&format!("{}/v1/{signal}", url.path().trim_end_matches('/')));
        let place = format!("{}{}", url.origin().ascii_serialization(), url.path());
        let failure = |why: String, status| Failure {
            error: Error::failed(Code::Unreachable, format!("cannot send to {place}: {why}")),
            status,
        };
        let unreachable = |cause: reqwest::Error| {
            let cause = cause.without_url();
            let causes =
                std::iter::successors(Some(&cause as &dyn std::error::Error), |it| it.source());
            failure(causes.last().map(ToString::to_string).unwrap_or_default(), None)
        };
        let request = self
            .client
            .post(url)
            .timeout(REQUEST_TIME)
            .header(CONTENT_TYPE, "application/x-protobuf");
        let request = self
            .collector
            .headers
            .iter()
            .fold(request, |request, (name, value)| request.header(name, value));
        let mut response =
            request.body(message.encode_to_vec()).send().await.map_err(unreachable)?;
        let status = response.status();
        if !status.is_success() {
            return Err(failure(format!("it answers {status}"), Some(status)));
        }
        // A proxy's sign-in page also comes with status 200.
        let kind = response.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
        if kind.is_some_and(|kind| kind.starts_with("text/html")) {
            return Err(failure("it answers with a web page".into(), None));
        }
        Ok(response.chunk().await.ok().flatten().unwrap_or_default().into())
    }
}

fn scope() -> Option<InstrumentationScope> {
    Some(InstrumentationScope { name: "cas".into(), version: VERSION.into(), ..Default::default() })
}
