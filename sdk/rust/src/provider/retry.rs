//! Bounded retries that honour the service's own advice.

use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::{Event, Retry, emit, parse, service_error};
use crate::{
    Error, ErrorKind,
    http::{Request, Response},
};

const RETRIES: u32 = 2;
const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// A failed attempt, and whether and when to make another.
pub(super) struct Setback {
    pub error: Error,
    pub retry: bool,
    after: Option<Duration>,
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        // A refused connection or a bad certificate is the same half a second later.
        let retry = error.kind == ErrorKind::Unavailable && error.code != "unreachable";
        Self { error, retry, after: None }
    }
}

/// Sends a request, with retries, and parses the JSON response.
pub fn fetch(request: &Request) -> Result<Value, Error> {
    with_retries(|| Ok(parse(&open(request)?.text()?)?))
}

/// Sends a request once and fails unless its status is a success.
pub(super) fn open(request: &Request) -> Result<Response, Setback> {
    let response = request.send()?;
    let status = response.status();
    if (200..300).contains(&status) {
        return Ok(response);
    }
    let after = advised_delay(&response);
    let advice = response.header("x-should-retry").and_then(|value| value.parse().ok());
    let Setback { error, retry, .. } = service_error(Some(status), &response.text()?).into();
    Err(Setback { error, retry: advice.unwrap_or(retry), after })
}

pub(super) fn with_retries<T>(mut attempt: impl FnMut() -> Result<T, Setback>) -> Result<T, Error> {
    for retries in 0..RETRIES {
        let Setback { mut error, retry, after } = match attempt() {
            Ok(value) => return Ok(value),
            Err(setback) => setback,
        };
        let delay = after.unwrap_or_else(|| backoff(retries));
        if delay > LONGEST_WAIT {
            error.message += &format!(" (try again in {} s)", delay.as_secs());
        }
        if !retry || delay > LONGEST_WAIT {
            return Err(error);
        }
        emit(&[Event::Retry(Retry { cause: error.message, delay_ms: delay.as_millis() as u32 })]);
        std::thread::sleep(delay);
    }
    attempt().map_err(|setback| setback.error)
}

fn backoff(retries: u32) -> Duration {
    let jitter = Duration::from_millis(wasip2::random::insecure::get_insecure_random_u64() % 250);
    FIRST_DELAY * 2u32.pow(retries) + jitter
}

fn advised_delay(response: &Response) -> Option<Duration> {
    let seconds = |value: &str, unit: f64| {
        Duration::try_from_secs_f64(value.trim().parse::<f64>().ok()? * unit).ok()
    };
    if let Some(delay) = response.header("retry-after-ms").and_then(|ms| seconds(&ms, 0.001)) {
        return Some(delay);
    }
    let value = response.header("retry-after")?;
    seconds(&value, 1.0).or_else(|| {
        let date = httpdate::parse_http_date(&value).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    })
}
