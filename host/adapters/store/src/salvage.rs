//! Builds a new store from the tabs and chats that are still readable in a damaged one.
//!
//! It scans the raw bytes for rows and ignores redb's page structure, so lost pages do not matter.
//! Freed pages can supply a lost row, but can also bring back a deleted one. So nothing that grants
//! a right or starts work is recovered.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use cas_api::{Author, Kind, SessionId, TabId};
use memchr::memmem;
use serde::de::DeserializeOwned;

use crate::{
    FORMAT, FORMAT_KEY, Result, Session, StoreError, Tab, Version, Writer,
    backup::write_store,
    row::{MARK, Row},
    tables::{
        BODIES, EXCHANGES, IMAGES, META, SESSION_LIST, SESSIONS, STATE, TABS, VERSIONS, put_row,
    },
};

/// The newest row for each table, owner and number.
struct Found<'a>(BTreeMap<(&'a str, &'a str, u64), Row<'a>>);

/// The id of the session that gets the tabs whose own session is unknown.
const ORPHAN_SESSION: &str = "salvaged";

#[derive(Debug, Default)]
pub struct Salvaged {
    pub sessions: usize,
    pub tabs: usize,
    /// The titles of the tabs that lost their newest versions.
    pub set_back: Vec<String>,
    /// The titles of the tabs that lost some earlier version.
    pub with_gaps: Vec<String>,
    /// The number of exchanges lost, not counting any after a chat's last surviving one.
    pub lost_exchanges: u64,
    /// The titles of the tabs that have no readable version.
    pub lost: Vec<String>,
}

/// Writes what can be recovered from `from` to a new store at `to`. `from` is not changed.
pub fn salvage(from: &Path, to: &Path) -> Result<Salvaged> {
    let bytes = fs::read(from)?;
    let (found, mut salvaged) = (Found::search(&bytes), Salvaged::default());
    match found.record(META.name(), FORMAT_KEY)? {
        Some(other) if other > FORMAT => return Err(StoreError::Newer(other)),
        None if found.0.is_empty() => {
            return Err(std::io::Error::other("it has no readable records").into());
        }
        _ => {}
    }
    write_store(to, |transaction| {
        META.put(transaction, FORMAT_KEY, 0, &FORMAT)?;
        let whole = [EXCHANGES.name(), IMAGES.name(), STATE.name(), VERSIONS.name(), BODIES.name()];
        for row in whole.into_iter().flat_map(|table| found.rows(table)) {
            put_row(transaction, row)?;
        }
        let writer = Writer::new(transaction);
        let mut sessions = found.owners(&[SESSIONS.name(), EXCHANGES.name()]);
        for id in found.owners(&[BODIES.name(), TABS.name()]) {
            sessions.extend(mend_tab(&writer, &found, id, &mut salvaged)?.map(|it| it.0));
        }
        for numbers in sessions.iter().map(|id| found.numbers(EXCHANGES.name(), id)) {
            salvaged.lost_exchanges += numbers.last().map_or(0, |last| last - numbers.len() as u64);
        }
        let sessions = sessions.into_iter().map(|id| session(&writer, &found, id));
        let mut sessions = sessions.collect::<Result<Vec<_>>>()?;
        sessions.sort_by_key(|session| session.updated);
        salvaged.sessions = sessions.len();
        sessions.iter().try_for_each(|session| {
            SESSION_LIST.append(transaction, "", &session.id)?;
            SESSIONS.put(transaction, &session.id.0, 0, session)?;
            writer.make_latest(session)
        })
    })?;
    Ok(salvaged)
}

/// Stores the tab at its newest version that can be read, and returns its session.
fn mend_tab(
    writer: &Writer,
    found: &Found,
    id: String,
    salvaged: &mut Salvaged,
) -> Result<Option<SessionId>> {
    let (transaction, id) = (writer.transaction, TabId(id));
    let orphan = || Tab {
        id: id.clone(),
        ..Tab::new(SessionId(ORPHAN_SESSION.into()), &format!("Salvaged {id}"), Kind::Document)
    };
    let mut tab = found.record(TABS.name(), &id.0)?.unwrap_or_else(orphan);
    let numbers = found.numbers(BODIES.name(), &id.0);
    let is_readable = |number: &u64| writer.content(&id, *number).is_ok();
    let newest = numbers.iter().copied().rev().find(is_readable).unwrap_or(0);
    BODIES.remove(transaction, &id.0, newest + 1..=u64::MAX)?;
    VERSIONS.remove(transaction, &id.0, newest + 1..=u64::MAX)?;
    if newest == 0 {
        salvaged.lost.push(tab.title);
        return Ok(None);
    }
    for number in 1..=newest {
        if VERSIONS.get(transaction, &id.0, number)?.is_none() {
            VERSIONS.put(transaction, &id.0, number, &Version::new(Author::User, "salvaged"))?;
        }
    }
    salvaged.tabs += 1;
    let has_gaps = numbers.get(newest as usize - 1) != Some(&newest);
    salvaged.with_gaps.extend(has_gaps.then(|| tab.title.clone()));
    salvaged.set_back.extend((newest < tab.version).then(|| tab.title.clone()));
    tab.version = newest;
    tab.file.take_if(|file| !is_readable(&file.version));
    writer.put_tab(&tab)?;
    Ok(Some(tab.session))
}

fn session(writer: &Writer, found: &Found, id: String) -> Result<Session> {
    let known = found.record(SESSIONS.name(), &id)?;
    let known = known.unwrap_or_else(|| Session {
        title: Some("Salvaged".into()),
        revision: 1,
        birth: 1,
        ..Session::new(SessionId(id), String::new())
    });
    let open = writer.tabs_where(&known.id, |tab| tab.open)?;
    let active = open.iter().find(|tab| Some(&tab.id) == known.active.as_ref()).or(open.last());
    let active = active.map(|tab| tab.id.clone());
    Ok(Session { active, just_closed: None, undoes_agent: false, redoes_agent: false, ..known })
}

impl<'a> Found<'a> {
    fn search(bytes: &'a [u8]) -> Self {
        let mut newest = BTreeMap::new();
        for row in memmem::find_iter(bytes, &MARK).filter_map(|at| Row::decode(&bytes[at..])) {
            let known: &mut Row = newest.entry((row.table, row.owner, row.number)).or_insert(row);
            if known.time < row.time {
                *known = row;
            }
        }
        Self(newest)
    }

    fn rows(&self, table: &'a str) -> impl Iterator<Item = &Row<'a>> {
        self.0.range((table, "", 0)..).map(|(_, row)| row).take_while(move |row| row.table == table)
    }

    fn numbers(&self, table: &str, owner: &str) -> Vec<u64> {
        self.0.range((table, owner, 0)..=(table, owner, u64::MAX)).map(|(key, _)| key.2).collect()
    }

    fn owners(&self, tables: &[&'a str]) -> BTreeSet<String> {
        tables.iter().flat_map(|table| self.rows(table)).map(|row| row.owner.to_owned()).collect()
    }

    fn record<T: DeserializeOwned>(&self, table: &str, owner: &str) -> Result<Option<T>> {
        let json = self.0.get(&(table, owner, 0)).map(|row| row.json);
        Ok(json.map(serde_json::from_slice).transpose()?)
    }
}
