//! `cas audit`: lists and verifies audit logs, one user's or a whole team's.

mod filter;
mod gaps;
mod print;

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
    io,
    path::Path,
    process::ExitCode,
};

use cas_api::{Code, Error};
use cas_policy::audit::{Fault, Line, Log, Verified};
use cas_signing::Digest;
use filter::Filter;
use print::Printer;
use serde_json::{Map, Value, json};

use crate::{
    args::admin::{Audit, AuditCommand},
    console,
    wiring::Setup,
};

const MOST_FAULTS_SHOWN: usize = 20;
/// How far below `--from` logs are looked for, as in `TEAM/HOST/cas/UID`.
const DEEPEST_LOG: usize = 4;

type Record = Map<String, Value>;

pub fn run(
    setup: &Setup,
    args: Audit,
    session: Option<String>,
    json: bool,
) -> Result<ExitCode, Error> {
    let guard = setup.registry.guard();
    let logs = match &args.from {
        Some(folder) => logs_under(folder, DEEPEST_LOG),
        None => vec![guard.log(&*guard.last_policy()?)],
    };
    if let (Some(folder), []) = (&args.from, &logs[..]) {
        return Err(Error::usage(Code::Audit, format!("{} holds no audit log", folder.display())));
    }
    match &args.command {
        Some(AuditCommand::Verify { anchor }) => verify(&logs, *anchor, args.from.is_some(), json),
        None => list(&logs, &Filter::new(&args, session)?, json),
    }
}

/// Finds the logs in a folder. One below the top that cannot be listed counts, so that it is reported.
fn logs_under(folder: &Path, depth: usize) -> Vec<Log> {
    let log = Log::at(folder.to_owned());
    match folder.read_dir() {
        _ if log.exists() => vec![log],
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => vec![log],
        Ok(entries) if depth > 0 => {
            let inner =
                entries.flatten().filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
            let mut inner = Vec::from_iter(inner.map(|it| it.path()));
            inner.sort();
            inner.iter().flat_map(|it| logs_under(it, depth - 1)).collect()
        }
        _ => Vec::new(),
    }
}

fn unreadable(log: &Log) -> impl Fn(io::Error) -> Error {
    move |cause| {
        Error::failed(Code::Audit, format!("cannot read {}: {cause}", log.file().display()))
    }
}

/// Verifies one hash chain. With `may_be_copy` the head may be missing, as log shippers omit it.
fn verify_one(log: &Log, anchor: Option<&str>, may_be_copy: bool) -> Verified {
    let fault = |cause: String| Fault::new(log.file(), None, cause);
    let mut found = match log.verify(anchor) {
        Ok(found) => found,
        Err(cause) => {
            return Verified {
                faults: vec![fault(format!("it cannot be read: {cause}"))],
                ..Verified::default()
            };
        }
    };
    let cause = match (found.has_head, found.lines) {
        (true, _) => None,
        (_, 0) => Some("there is no log: nothing has been logged, or it was removed"),
        _ if may_be_copy => None,
        _ => Some("audit.head is gone, so the end cannot be checked"),
    };
    found.faults.extend(cause.map(|cause| fault(cause.into())));
    found
}

fn verify(
    logs: &[Log],
    anchor: Option<Digest>,
    may_be_copy: bool,
    json: bool,
) -> Result<ExitCode, Error> {
    let (anchor, is_team) = (anchor.map(|hash| hash.to_string()), logs.len() > 1);
    if anchor.is_some() && is_team {
        return Err(Error::usage(
            Code::Usage,
            "an anchor belongs to one log, so give that user's folder",
        ));
    }
    let all =
        Vec::from_iter(logs.iter().map(|log| verify_one(log, anchor.as_deref(), may_be_copy)));
    if may_be_copy && all.iter().any(|it| !it.has_head && it.lines > 0) {
        console::note("There is no audit.head, so only --anchor can show a cut at the end.");
    }
    let named = logs.iter().map(|log| log.file().display().to_string()).zip(&all);
    match &all[..] {
        [one] if json => console::print_json(one)?,
        _ if json => {
            console::print_json(&Map::from_iter(named.map(|(name, found)| (name, json!(found)))))?
        }
        _ => {
            for (name, found) in named.filter(|(_, found)| found.faults.is_empty()) {
                let place = if is_team { format!(" in {name}") } else { String::new() };
                let mut text = format!("ok: {} lines are unbroken{place}", found.lines);
                text.extend(
                    (found.dropped > 0)
                        .then(|| format!(", after {} that rotation dropped", found.dropped)),
                );
                text.extend(found.hash.iter().map(|hash| format!("; the last hash is {hash}")));
                console::print_visible(&(text + "\n"))?;
            }
        }
    }
    let faults = Vec::from_iter(all.iter().flat_map(|it| &it.faults));
    if faults.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    let mut lines: Vec<_> =
        faults.iter().take(MOST_FAULTS_SHOWN).map(|it| it.to_string()).collect();
    let more = faults.len() - lines.len();
    lines.extend((more > 0).then(|| format!("and {more} more, which --json lists")));
    Err(Error::failed(Code::Audit, format!("the audit log does not verify:\n{}", lines.join("\n"))))
}

/// Returns the records of one log that pass the filter.
fn matching<'a>(
    log: &'a Log,
    filter: &'a Filter,
) -> Result<impl Iterator<Item = Result<Record, Error>> + 'a, Error> {
    Ok(log.lines().map_err(unreadable(log))?.filter_map(move |line| {
        let Line { file, number, bytes } = match line {
            Ok(line) => line,
            Err(cause) => return Some(Err(unreadable(log)(cause))),
        };
        filter.may_fit(&bytes).then_some(())?;
        let record = serde_json::from_slice(&bytes);
        let record =
            record.map_err(|_| console::note(&format!("{}:{number} is malformed", file.display())));
        record.ok().filter(|record| filter.fits(record)).map(Ok)
    }))
}

/// Prints the matching records of all logs in the order of their times, and then the gaps.
fn list(logs: &[Log], filter: &Filter, json: bool) -> Result<ExitCode, Error> {
    let (mut held, mut printer) =
        (VecDeque::new(), Printer::new(json, logs.len() > 1, filter.args.commands));
    // Another user's log that cannot be read is reported as a gap.
    let opened =
        logs.iter().map(|log| matching(log, filter)).filter(|it| it.is_ok() || logs.len() == 1);
    let mut streams = opened.map(|it| it.map(Iterator::peekable)).collect::<Result<Vec<_>, _>>()?;
    let (mut next, mut due) = (BinaryHeap::new(), 0..streams.len());
    loop {
        for at in due {
            let time =
                streams[at].peek().map(|it| it.as_ref().map(|it| text(it, "time").to_owned()).ok());
            next.extend(time.map(|time| Reverse((time, at))));
        }
        let Some(Reverse((_, at))) = next.pop() else { break };
        held.extend(streams[at].next().transpose()?);
        let surplus = held.drain(..held.len().saturating_sub(filter.args.last.unwrap_or(0)));
        surplus
            .filter(|_| filter.args.last.is_none())
            .try_for_each(|record| printer.print(&record))?;
        due = at..at + 1;
    }
    held.iter().try_for_each(|record| printer.print(record))?;
    printer.end()?;
    for log in logs.iter().filter(|log| log.exists() || filter.args.from.is_some()) {
        gaps::of(log, &verify_one(log, None, filter.args.from.is_some()), filter)
            .iter()
            .for_each(|gap| console::note(gap));
    }
    Ok(ExitCode::SUCCESS)
}

fn text<'r>(record: &'r Record, key: &str) -> &'r str {
    record.get(key).and_then(Value::as_str).unwrap_or_default()
}
