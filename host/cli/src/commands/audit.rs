//! `cas audit`: lists and verifies the audit log.

use std::{collections::VecDeque, io, process::ExitCode};

use cas_api::{Code, Error};
use cas_policy::audit::{Fault, Line, Log};
use cas_signing::Digest;
use jiff::{Span, Timestamp, Zoned, civil::DateTime, tz::TimeZone};
use serde_json::{Map, Value};
use wildmatch::WildMatch;

use crate::{
    args::admin::{Audit, AuditCommand},
    console,
    wiring::Setup,
};

const MOST_FAULTS_SHOWN: usize = 20;
/// The fields omitted from a line's details, as they rarely vary or have their own column.
const COMMON: [&str; 10] =
    ["format", "seq", "time", "user", "pid", "policy", "plugin", "event", "allowed", "prev"];

type Record = Map<String, Value>;

pub fn run(setup: &Setup, args: Audit, json: bool) -> Result<ExitCode, Error> {
    let guard = setup.registry.guard();
    let log = match args.from.clone() {
        Some(folder) if !Log::at(folder.clone()).exists() => {
            let why = format!("{} holds no audit log", folder.display());
            let hint = "Under a policy's `audit.folder`, each user has a folder of their own.";
            return Err(Error::usage(Code::Audit, why).hint(hint));
        }
        Some(folder) => Log::at(folder),
        None => guard.log(&*guard.policy()?),
    };
    match &args.command {
        Some(AuditCommand::Verify { anchor }) => verify(&log, *anchor, args.from.is_some(), json),
        None => list(&log, &args, json).map(|()| ExitCode::SUCCESS),
    }
}

fn unreadable(log: &Log) -> impl Fn(io::Error) -> Error {
    move |cause| {
        Error::failed(Code::Audit, format!("cannot read {}: {cause}", log.file().display()))
    }
}

/// Verifies the hash chain. With `may_be_copy` the head may be missing, as log shippers omit it.
fn verify(
    log: &Log,
    anchor: Option<Digest>,
    may_be_copy: bool,
    json: bool,
) -> Result<ExitCode, Error> {
    let anchor = anchor.map(|hash| hash.to_string());
    let mut found = log.verify(anchor.as_deref()).map_err(unreadable(log))?;
    let cause = match (found.has_head, found.lines) {
        (true, _) => None,
        (_, 0) => Some("there is no log: nothing has been logged, or it was removed"),
        _ if may_be_copy => {
            console::note("There is no audit.head, so only --anchor can show a cut at the end.");
            None
        }
        _ => Some("audit.head is gone, so the end cannot be checked"),
    };
    let fault = |cause: &str| Fault { file: log.file(), line: None, cause: cause.into() };
    found.faults.extend(cause.map(fault));
    if json {
        console::print_json(&found)?;
    } else if found.faults.is_empty() {
        let mut text = format!("ok: {} lines are unbroken", found.lines);
        if found.dropped > 0 {
            text += &format!(", after {} that rotation dropped", found.dropped);
        }
        text.extend(found.hash.iter().map(|hash| format!("; the last hash is {hash}")));
        console::print_visible(&(text + "\n"))?;
    }
    if found.faults.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    let mut lines: Vec<_> =
        found.faults.iter().take(MOST_FAULTS_SHOWN).map(|it| it.to_string()).collect();
    let more = found.faults.len() - lines.len();
    lines.extend((more > 0).then(|| format!("and {more} more, which --json lists")));
    Err(Error::failed(Code::Audit, format!("the audit log does not verify:\n{}", lines.join("\n"))))
}

fn list(log: &Log, args: &Audit, json: bool) -> Result<(), Error> {
    let [since, until] =
        [&args.since, &args.until].map(|text| text.as_deref().map(moment).transpose());
    let (since, until) = (since?, until?);
    let names = args.plugin.as_deref().map(WildMatch::new_case_insensitive);
    let fits = |record: &Record| {
        let (event, plugin) = (text(record, "event"), text(record, "plugin"));
        let time = text(record, "time").parse::<Timestamp>().ok();
        let is_named = |name: &WildMatch| {
            let short = plugin.trim_end_matches("@dev").rsplit('/').next().unwrap_or_default();
            name.matches(plugin) || name.matches(short)
        };
        names.as_ref().is_none_or(is_named)
            && (args.event.is_empty() || args.event.iter().any(|it| it.eq_ignore_ascii_case(event)))
            && (!args.denied || event == "denial")
            && since.is_none_or(|since| time >= Some(since))
            && until.is_none_or(|until| time < Some(until))
    };
    let (mut held, mut printer) =
        (VecDeque::new(), Printer { json, count: 0, zone: TimeZone::system() });
    for line in log.lines().map_err(unreadable(log))? {
        let Line { file, number, bytes } = line.map_err(unreadable(log))?;
        match (serde_json::from_slice::<Record>(&bytes), args.last) {
            (Err(_), _) => console::note(&format!("{}:{number} is malformed", file.display())),
            (Ok(record), _) if !fits(&record) => {}
            (Ok(record), None) => printer.print(&record)?,
            (Ok(record), Some(last)) => {
                held.push_back(record);
                held.drain(..held.len().saturating_sub(last));
            }
        }
    }
    held.iter().try_for_each(|record| printer.print(record))?;
    let end = if printer.count == 0 { "[]\n" } else { "]\n" };
    if json { console::print_visible(end) } else { Ok(()) }
}

/// Prints records one at a time, since the log can be too large to hold in memory.
struct Printer {
    json: bool,
    count: usize,
    zone: TimeZone,
}

impl Printer {
    fn print(&mut self, record: &Record) -> Result<(), Error> {
        self.count += 1;
        if self.json {
            console::print_visible(if self.count == 1 { "[" } else { "," })?;
            return console::print_json(record);
        }
        let time = text(record, "time").parse::<Timestamp>().unwrap_or_default();
        let time = time.to_zoned(self.zone.clone()).strftime("%Y-%m-%d %H:%M:%S %Z");
        let (event, plugin) = (text(record, "event"), text(record, "plugin"));
        let line = format!("{time}  {event:<7}  {plugin}  {}", details(record)).replace('\n', " ");
        console::print_visible(&format!("{}\n", line.trim_end()))
    }
}

fn details(record: &Record) -> String {
    if text(record, "event") == "denial" {
        let line = record.get("line").map(|line| format!(":{line}")).unwrap_or_default();
        let [deed, rule, file] = ["deed", "rule", "file"].map(|key| text(record, key));
        return format!("may not {deed}: {rule} in {file}{line}");
    }
    let own = record.iter().filter(|(key, _)| !COMMON.contains(&key.as_str()) && *key != "hash");
    let field = |(key, value): (&String, &Value)| match value {
        Value::String(word) if !word.contains(' ') => format!("{key}={word}"),
        _ => format!("{key}={value}"),
    };
    own.map(field).collect::<Vec<_>>().join(" ")
}

fn text<'r>(record: &'r Record, key: &str) -> &'r str {
    record.get(key).and_then(Value::as_str).unwrap_or_default()
}

/// Parses a timestamp, a date, or a duration before now. Without an offset, it is local time.
fn moment(text: &str) -> Result<Timestamp, Error> {
    let local = || text.parse::<DateTime>()?.to_zoned(TimeZone::system());
    let ago = || Zoned::now().checked_sub(text.to_lowercase().parse::<Span>()?.abs());
    let parsed = text.parse().or_else(|_| local().or_else(|_| ago()).map(|it| it.timestamp()));
    let why = format!("`{text}` is not like 2026-03-01, 2026-03-01T09:30 or 90m");
    parsed.map_err(|_| Error::usage(Code::Usage, why))
}
