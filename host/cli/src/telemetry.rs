//! Decides which OpenTelemetry collector gets this user's telemetry, if any.

use std::{collections::BTreeMap, path::Path};

use cas_api::{Code, Error};
use cas_policy::{Collector, Denial, Effect, Policy, PolicyStore, Subject, WebAddress, audit::Log};
use cas_registry::PluginRegistry;
use cas_telemetry::{Exporter, Spool};
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use crate::config::{Config, variable};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct TelemetryConfig {
    otlp: Option<WebAddress>,
    headers: BTreeMap<String, String>,
    contents: bool,
}

/// Whether the user's settings or variables name a collector.
pub fn is_wanted(config: &Config) -> bool {
    (config.telemetry.otlp.is_some() || variable(ENDPOINT).is_some())
        && !variable("OTEL_SDK_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true"))
}

/// Tells the log about the user's own collector, if that is the one in use.
pub fn announce(guard: &PolicyStore, config: &Config) {
    let policy = is_wanted(config)
        .then(|| guard.policy().ok())
        .flatten()
        .filter(|it| it.collector().is_none());
    guard.export_to(policy.and_then(|policy| collector(&policy, config).ok().flatten()));
}

/// Returns the collector to send to now. While a remote policy is missing, the user's own gets nothing,
/// since that policy may name another.
pub fn current(guard: &PolicyStore, config: &Config) -> Result<Option<(Collector, Log)>, Error> {
    let (chosen, policy) = match guard.policy() {
        Ok(policy) => (collector(&policy, config)?, policy),
        Err(_) => guard.last_policy().map(|policy| (policy.collector(), policy))?,
    };
    Ok(chosen.map(|collector| (collector, guard.log(&policy))))
}

/// Returns the policy's collector, or else the user's. It fails if the policy forbids the user's.
pub fn collector(policy: &Policy, config: &Config) -> Result<Option<Collector>, Error> {
    let (managed, own) = (policy.collector(), &config.telemetry);
    if managed.is_some() || !is_wanted(config) {
        return Ok(managed);
    }
    let unfit = |why| Error::usage(Code::Config, format!("{ENDPOINT}: {why}"));
    let given =
        variable(ENDPOINT).map(|text| text.parse::<WebAddress>().map_err(unfit)).transpose()?;
    let Some(WebAddress(url)) = given.as_ref().or(own.otlp.as_ref()) else { return Ok(None) };
    let effect = Effect::Http { origin: &url.origin().ascii_serialization(), is_endpoint: false };
    policy.check(&Subject::Host, &effect).map_err(|rule| Denial::of("cas", &effect, rule))?;
    // The file's headers may hold a token, which is for the file's collector alone.
    let is_the_file_s = own.otlp.as_ref().is_none_or(|it| it.0.origin() == url.origin());
    let mut headers = if is_the_file_s { own.headers.clone() } else { BTreeMap::new() };
    headers.extend(pairs("OTEL_EXPORTER_OTLP_HEADERS"));
    Ok(Some(Collector {
        url: url.clone(),
        headers,
        contents: own.contents && policy.may_export_contents(),
    }))
}

pub fn spool(cas_home: &Path, collector: &Collector) -> Spool {
    // Each collector has its own folder, so that none gets what was recorded for another.
    let name = format!("{}{}", collector.id(), if collector.contents { "-contents" } else { "" });
    Spool { folder: cas_home.join("telemetry").join(name), with_contents: collector.contents }
}

pub fn exporter(
    registry: &PluginRegistry,
    config: &Config,
    cas_home: &Path,
) -> Result<Option<Exporter>, Error> {
    let Some((collector, log)) = current(registry.guard(), config)? else { return Ok(None) };
    Ok(Some(Exporter {
        client: cas_registry::http_client(registry, &collector.url)?,
        spool: spool(cas_home, &collector),
        log,
        labels: pairs("OTEL_RESOURCE_ATTRIBUTES"),
        collector,
    }))
}

/// Reads a variable of the form `name=value,name=value`, whose values are percent-encoded.
fn pairs(name: &str) -> Vec<(String, String)> {
    let pair = |text: &str| {
        let (name, value) = text.split_once('=')?;
        Some((name.trim().to_owned(), percent_decode_str(value.trim()).decode_utf8_lossy().into()))
    };
    variable(name).unwrap_or_default().split(',').filter_map(pair).collect()
}
