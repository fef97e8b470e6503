//! A tab's versions, and what changed between them. A stretch of typing counts as one change, and so
//! does a turn of the agent's.

use std::time::Duration;

use cas_api::{Error, Outcome, TabId, VersionInfo};
use cas_ports::Recent;
use cas_store::{Read, Tab, Taken, Version};
use jiff::{Timestamp, Zoned};
use similar::TextDiff;

use crate::query::{existing, is_generated};

const DIFF_TIME: Duration = Duration::from_secs(5);

fn changes(read: &Read, tab: &TabId) -> Result<Vec<(u64, Version)>, Error> {
    let mut changes = Vec::new();
    for (number, version) in read.versions(tab)? {
        changes.pop_if(|_| version.continues);
        changes.push((number, version));
    }
    Ok(changes)
}

pub fn list(read: &Read, tab: &Tab) -> Result<Outcome, Error> {
    let info =
        |(version, Version { author, time, note, .. })| VersionInfo { version, author, time, note };
    Ok(Outcome::History { versions: changes(read, &tab.id)?.into_iter().map(info).collect() })
}

/// Lists the changes to `tabs` up to `days` days ago. Today is day 0, by the local clock.
pub fn recent(read: &Read, tabs: &[TabId], days: u32) -> Result<Vec<Recent>, Error> {
    let (now, mut recent) = (Zoned::now(), Vec::new());
    for tab in tabs {
        for (_, Version { author, time, note, .. }) in changes(read, tab)? {
            let then = Timestamp::from_second(time as i64).unwrap_or_default();
            let ago = now.date() - then.to_zoned(now.time_zone().clone()).date();
            let days_ago = ago.get_days().max(0) as u32;
            if days_ago <= days {
                recent.push(Recent { tab: tab.clone(), days_ago, author, note });
            }
        }
    }
    Ok(recent)
}

pub fn diff(read: &Read, tab: &Tab, from: Option<u64>, to: Option<u64>) -> Result<Outcome, Error> {
    let [(from, old), (to, new)] = ends(read, tab, from, to)?;
    let label = |version| format!("{} (version {version})", tab.title);
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&old, &new);
    Ok(Outcome::Text { text: diff.unified_diff().header(&label(from), &label(to)).to_string() })
}

pub fn compare(
    read: &Read,
    tab: &Tab,
    from: Option<u64>,
    to: Option<u64>,
) -> Result<Outcome, Error> {
    let [(from, old), (to, new)] = ends(read, tab, from, to)?;
    Ok(Outcome::Changes { from, to, hunks: cas_text::hunks(&old, &new) })
}

/// Returns the last version that a model or a plugin wrote, or that the user accepted from one.
pub fn last_generated(read: &Read, tab: &Tab) -> Result<Option<(u64, Version)>, Error> {
    generated_before(read, &tab.id, tab.version + 1)
}

fn generated_before(read: &Read, tab: &TabId, end: u64) -> Result<Option<(u64, Version)>, Error> {
    for number in (1..end).rev() {
        let version = read.version(tab, number)?;
        if is_generated(&version.author) || version.taken_from.is_some() {
            return Ok(Some((number, version)));
        }
    }
    Ok(None)
}

/// Shows what remains of the last change by a model or a plugin. It compares the current text with
/// the same text minus that change, so whatever was typed since is on both sides.
pub fn review(read: &Read, tab: &Tab) -> Result<Outcome, Error> {
    let current = read.content(&tab.id, tab.version)?;
    let (mut without, mut from, mut next) = (current.clone(), 0, last_generated(read, tab)?);
    while let Some((number, version)) = next {
        let mut first = (number, version.clone());
        while first.1.continues && first.0 > 1 {
            first = (first.0 - 1, read.version(&tab.id, first.0 - 1)?);
        }
        from = first.1.base.unwrap_or(first.0 - 1);
        // The change that created the tab has no earlier text to go back to.
        if from == 0 {
            break;
        }
        let (before, after) = (read.content(&tab.id, from)?, read.content(&tab.id, number)?);
        without = cas_text::merge_within_lines(&after, &without, &before);
        let is_same_change = |(_, earlier): &(u64, Version)| {
            version.taken_from == Some(Taken::Offer)
                || (version.turn.is_some() && earlier.turn == version.turn)
        };
        next = generated_before(read, &tab.id, first.0)?.filter(is_same_change);
    }
    if without == current {
        return compare(read, tab, None, None);
    }
    Ok(Outcome::Changes { from, to: tab.version, hunks: cas_text::hunks(&without, &current) })
}

/// Returns the two versions to compare, with their texts. By default they enclose the last change.
fn ends(
    read: &Read,
    tab: &Tab,
    from: Option<u64>,
    to: Option<u64>,
) -> Result<[(u64, String); 2], Error> {
    let to = existing(tab, to.unwrap_or(tab.version))?;
    let from = match (from, read.version(&tab.id, to)?) {
        (Some(from), _) => existing(tab, from)?,
        (None, Version { continues: true, undo, .. }) => undo.unwrap_or(0),
        (None, _) => to - 1,
    };
    let old = if from == 0 { String::new() } else { read.content(&tab.id, from)? };
    Ok([(from, old), (to, read.content(&tab.id, to)?)])
}
