//! The host functions that need more than one call of the SDK. Lists and records travel as JSON.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use cas_sdk::{
    Error,
    http::Request,
    screen::{self, Tone},
    shell::Job,
    timers, zone,
};
use serde_json::{Map, Value, json};

/// The headers of a response that a script gets. The SDK looks a header up by its name.
const RESPONSE_HEADERS: [&str; 9] = [
    "cache-control",
    "content-length",
    "content-type",
    "date",
    "etag",
    "last-modified",
    "link",
    "location",
    "retry-after",
];

pub fn status([id, text, tone]: &[String; 3]) -> Result<bool, Error> {
    let tone = match tone.as_str() {
        "plain" => Tone::Plain,
        "muted" => Tone::Muted,
        "good" => Tone::Good,
        "warning" => Tone::Warning,
        "bad" => Tone::Bad,
        _ => return Err(Error::invalid("the tone must be plain, muted, good, warning or bad")),
    };
    screen::set_status(id, text, tone).map(|()| true)
}

/// Empty `seconds` cancel the timer.
pub fn timer([name, seconds]: &[String; 2]) -> Result<bool, Error> {
    if seconds.is_empty() {
        return timers::cancel(name).map(|()| true);
    }
    timers::set(name, (number(seconds)? * 1000.0) as u64).map(|()| true)
}

pub fn shell([command]: &[String; 1]) -> Result<String, Error> {
    let outcome = cas_sdk::shell::run(&Job::new(command.as_str()))?;
    Ok(json!({ "output": outcome.output, "status": outcome.status }).to_string())
}

pub fn http([method, url, headers, body]: &[String; 4]) -> Result<String, Error> {
    let headers: BTreeMap<String, String> = serde_json::from_str(headers)
        .map_err(|_| Error::invalid("the headers must be a table of names and strings"))?;
    // A script can handle this error, whereas the host's limit on silence would end the call.
    let mut request = Request::new(method, url.as_str()).within(Duration::from_secs(60));
    for (name, value) in &headers {
        request = request.header(name, value);
    }
    if !body.is_empty() {
        request = request.body(body.as_str());
    }
    let response = request.send()?;
    let header = |name: &str| Some((name.to_owned(), Value::from(response.header(name)?)));
    let headers: Map<String, Value> = RESPONSE_HEADERS.into_iter().filter_map(header).collect();
    let (status, body) = (response.status(), response.text()?);
    Ok(json!({ "status": status, "headers": headers, "body": body }).to_string())
}

pub fn settings(_: &[String; 0]) -> Result<String, Error> {
    Ok(cas_sdk::settings::all::<Value>()?.to_string())
}

pub fn now(_: &[String; 0]) -> Result<f64, Error> {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed();
    Ok(elapsed.map_err(|_| Error::failed("the clock is set before 1970"))?.as_secs() as f64)
}

pub fn utc_offset([seconds]: &[String; 1]) -> Result<f64, Error> {
    Ok(f64::from(zone::utc_offset(number(seconds)? as i64)))
}

fn number(seconds: &str) -> Result<f64, Error> {
    let number = seconds.parse::<f64>().ok().filter(|number| number.is_finite());
    number.ok_or_else(|| Error::invalid("the seconds must be a number"))
}
