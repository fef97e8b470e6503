use std::time::Duration;

use cas_ports::HostRequest;
use cas_signing::Right;
use jiff::{Timestamp, tz::TimeZone};

use super::{Reply, one_line};
use crate::{
    bindings::cas::time::{timers, zone},
    state::{Call, State},
};

const SHORTEST_MILLIS: u64 = 100;
const LONGEST_MILLIS: u64 = 366 * 24 * 3_600_000;
const MAX_NAME_CHARS: usize = 200;

impl zone::Host for State {
    async fn utc_offset(&mut self, seconds: i64) -> i32 {
        let time = Timestamp::from_second(seconds).unwrap_or_default();
        TimeZone::system().to_offset(time).seconds()
    }
}

impl Call {
    async fn set_timer(&mut self, name: &str, delay: Option<Duration>) -> Reply<()> {
        let request = |answer| HostRequest::Timer(one_line(name, MAX_NAME_CHARS), delay, answer);
        self.request_with(Right::Watch("timer".into()), request).await
    }
}

impl timers::Host for State {
    async fn set(&mut self, name: String, millis: u64) -> Reply<()> {
        let delay = Duration::from_millis(millis.clamp(SHORTEST_MILLIS, LONGEST_MILLIS));
        self.call.set_timer(&name, Some(delay)).await
    }

    async fn cancel(&mut self, name: String) -> Reply<()> {
        self.call.set_timer(&name, None).await
    }
}
