//! Decides which records `cas audit` shows.

use std::path::{Path, PathBuf};

use cas_api::{Code, Error};
use cas_os::paths::RealPath;
use jiff::{Span, Timestamp, ToSpan, Zoned, civil::DateTime, tz::TimeZone};
use wildmatch::WildMatch;

use super::{Record, text};
use crate::args::admin::Audit;

pub struct Filter<'a> {
    pub args: &'a Audit,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    session: Option<String>,
    plugin: Option<WildMatch>,
    /// The folder that `--project` names on this machine, if it names one.
    folder: Option<PathBuf>,
}

/// Whether the record is an approval that was not given.
pub fn is_unapproved(record: &Record) -> bool {
    text(record, "event") == "approval"
        && matches!(text(record, "answer"), "no" | "nobody to ask" | "gate")
}

impl<'a> Filter<'a> {
    pub fn new(args: &'a Audit, session: Option<String>) -> Result<Self, Error> {
        let parse = |text: &Option<String>| text.as_deref().map(moment).transpose();
        let day = parse(&args.day)?.map(|time| time.start_of_day()).transpose().map_err(unfit)?;
        let next_day = day.as_ref().map(|it| it.checked_add(1.day())).transpose().map_err(unfit)?;
        Ok(Self {
            args,
            since: day.or(parse(&args.since)?).map(|it| it.timestamp()),
            until: next_day.or(parse(&args.until)?).map(|it| it.timestamp()),
            session,
            plugin: args.plugin.as_deref().map(WildMatch::new_case_insensitive),
            folder: args.project.as_ref().and_then(|it| Path::new(it).real_path().ok()),
        })
    }

    /// Returns false for a line whose time is outside the period, which is quicker to see than to parse.
    pub fn may_fit(&self, line: &[u8]) -> bool {
        let time = line.split(|&byte| byte == b'"').skip_while(|part| *part != b"time").nth(2);
        let time = time.and_then(|it| str::from_utf8(it).ok()?.parse().ok());
        time.is_none() || self.is_in_period(time)
    }

    fn is_in_period(&self, time: Option<Timestamp>) -> bool {
        self.since.is_none_or(|since| time >= Some(since))
            && self.until.is_none_or(|until| time < Some(until))
    }

    pub fn fits(&self, record: &Record) -> bool {
        let Audit { event: events, denied, commands, project, user, .. } = self.args;
        let [event, plugin, own_project] =
            ["event", "plugin", "project"].map(|key| text(record, key));
        let is_named = |name: &WildMatch| {
            let short = plugin.trim_end_matches("@dev").rsplit('/').next().unwrap_or_default();
            name.matches(plugin) || name.matches(short)
        };
        let is_project = |name: &String| {
            let own = Path::new(own_project);
            own.starts_with(name)
                || own.ends_with(name)
                || self.folder.as_ref().is_some_and(|it| own.starts_with(it))
        };
        let is_user = |name: &String| {
            let (name, host) = name.split_once('@').unwrap_or((name, text(record, "host")));
            host.eq_ignore_ascii_case(text(record, "host"))
                && ["account", "user"]
                    .iter()
                    .any(|key| text(record, key).eq_ignore_ascii_case(name))
        };
        let was_stopped = record.contains_key("command")
            && (event == "denial"
                || (is_unapproved(record)
                    && matches!(text(record, "domain"), "commands" | "tools")));
        self.plugin.as_ref().is_none_or(is_named)
            && (events.is_empty() || events.iter().any(|it| it.eq_ignore_ascii_case(event)))
            && (!denied || event == "denial" || (*commands && was_stopped))
            && (!commands || matches!(event, "run" | "input") || was_stopped)
            && self.session.as_ref().is_none_or(|it| it == text(record, "session"))
            && project.as_ref().is_none_or(is_project)
            && user.as_ref().is_none_or(is_user)
            && self.is_in_period(text(record, "time").parse().ok())
    }
}

fn unfit(cause: jiff::Error) -> Error {
    Error::usage(Code::Usage, cause)
}

/// Parses a timestamp, a date, a day's name, or a duration before now. Without an offset, it is local time.
fn moment(text: &str) -> Result<Zoned, Error> {
    let (lower, zone) = (text.trim().to_lowercase(), TimeZone::system());
    let exact = || text.parse::<Timestamp>().map(|it| it.to_zoned(zone.clone()));
    let local = || text.parse::<DateTime>()?.to_zoned(zone.clone());
    let ago = || Zoned::now().checked_sub(lower.parse::<Span>()?.abs());
    let parsed = match &*lower {
        "today" => Zoned::now().start_of_day(),
        "yesterday" => Zoned::now().yesterday().and_then(|it| it.start_of_day()),
        _ => exact().or_else(|_| local()).or_else(|_| ago()),
    };
    let why = format!("`{text}` is not like 2026-03-01, 2026-03-01T09:30, yesterday or 90m");
    parsed.map_err(|_| Error::usage(Code::Usage, why))
}
