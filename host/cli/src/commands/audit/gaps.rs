//! Says where a log cannot answer for the period that was asked about.

use cas_policy::audit::{Fault, Log, Verified};
use jiff::Timestamp;

use super::{MOST_FAULTS_SHOWN, filter::Filter, print::local};

pub fn of(log: &Log, found: &Verified, filter: &Filter) -> Vec<String> {
    let overlaps = |after: Option<Timestamp>, before: Option<Timestamp>| {
        filter.since.zip(before).is_none_or(|(since, before)| since < before)
            && filter.until.zip(after).is_none_or(|(until, after)| after < until)
    };
    let describe = |fault: &Fault| match (fault.after.map(local), fault.before.map(local)) {
        (Some(after), Some(before)) => format!("gap between {after} and {before}: {fault}"),
        (Some(after), None) => format!("gap after {after}: {fault}"),
        (None, Some(before)) => format!("gap before {before}: {fault}"),
        (None, None) => format!("gap: {fault}"),
    };
    // The last few entries are no question about the oldest ones.
    let is_about_the_start = filter.args.last.is_none() && overlaps(None, found.since);
    let rotated = found.since.filter(|_| found.dropped > 0 && is_about_the_start).map(|since| {
        format!(
            "gap before {}: {}: rotation has dropped {} entries",
            local(since),
            log.file().display(),
            found.dropped
        )
    });
    let faults = found.faults.iter().filter(|it| overlaps(it.after, it.before));
    rotated.into_iter().chain(faults.take(MOST_FAULTS_SHOWN).map(describe)).collect()
}
