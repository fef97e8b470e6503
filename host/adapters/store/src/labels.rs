//! The index of a session's tabs. Every message is matched against all their titles, so labels are
//! packed many to a row, apart from the fields that change with each version.

use cas_api::{Kind, SessionId, TabId};
use serde::{Deserialize, Serialize};

use crate::{
    Read, Result, StoreError, Tab, Writer,
    tables::{ALL, LABELS},
};

const LABELS_IN_A_ROW: usize = 256;

/// The fields by which a tab is looked up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Label {
    pub id: TabId,
    pub title: String,
    pub kind: Kind,
    pub language: Option<String>,
    pub open: bool,
    pub has_file: bool,
}

/// A label's stored form. It is a tuple, since field names would take most of the space.
type Stored = (TabId, String, Kind, Option<String>, bool, bool);

impl From<Stored> for Label {
    fn from((id, title, kind, language, open, has_file): Stored) -> Self {
        Self { id, title, kind, language, open, has_file }
    }
}

impl From<Label> for Stored {
    fn from(Label { id, title, kind, language, open, has_file }: Label) -> Self {
        (id, title, kind, language, open, has_file)
    }
}

impl Tab {
    pub fn label(&self) -> Label {
        let Self { id, title, kind, language, open, file, .. } = self.clone();
        Label { id, title, kind, language, open, has_file: file.is_some() }
    }
}

impl Read<'_> {
    /// Returns the labels of the session's open and closed tabs, oldest first.
    pub fn labels(&self, session: &SessionId) -> Result<Vec<Label>> {
        let rows = LABELS.all(self.0, &session.0)?;
        let mut labels = Vec::with_capacity(rows.iter().map(|(_, row)| row.len()).sum());
        labels.extend(rows.into_iter().flat_map(|(_, row)| row));
        Ok(labels)
    }

    /// Returns the tabs whose label `is_wanted` accepts, oldest first.
    pub fn tabs_where(
        &self,
        session: &SessionId,
        is_wanted: impl FnMut(&Label) -> bool,
    ) -> Result<Vec<Tab>> {
        let wanted = self.labels(session)?.into_iter().filter(is_wanted);
        wanted.filter_map(|label| self.tab(&label.id).transpose()).collect()
    }
}

impl Writer<'_> {
    pub(crate) fn add_label(&self, tab: &Tab) -> Result<()> {
        let (transaction, session) = (self.transaction, &tab.session.0);
        match LABELS.last(transaction, session)? {
            Some((number, mut row)) if row.len() < LABELS_IN_A_ROW => {
                row.push(tab.label());
                LABELS.put(transaction, session, number, &row)
            }
            _ => LABELS.append(transaction, session, &vec![tab.label()]).map(drop),
        }
    }

    /// Replaces the tab's label, or removes it.
    pub(crate) fn set_label(&self, tab: &Tab, new: Option<Label>) -> Result<()> {
        let (transaction, session) = (self.transaction, &tab.session.0);
        let place = |row: &Vec<Label>| row.iter().position(|label| label.id == tab.id);
        let rows = LABELS.back_until(transaction, session, ALL, |row| place(row).is_some())?;
        let found = rows.into_iter().find_map(|(number, row)| Some((number, place(&row)?, row)));
        let missing = || format!("tab {} is missing from its session's list", tab.id);
        let (number, at, mut row) = found.ok_or_else(|| StoreError::Damaged(missing()))?;
        row.splice(at..=at, new);
        match row.is_empty() {
            true => LABELS.remove(transaction, session, number..=number),
            false => LABELS.put(transaction, session, number, &row),
        }
    }
}

#[cfg(test)]
mod tests {
    use cas_api::Author;

    use super::*;
    use crate::{Binding, Store, Version};

    #[test]
    fn the_labels_follow_every_change_to_the_tabs() {
        let (session, version) = (SessionId::random(), Version::new(Author::User, "test"));
        let (mut random, mut tabs) = (fastrand::Rng::with_seed(3), Vec::<Tab>::new());
        let work = |writer: &Writer| {
            for round in 0..4 * LABELS_IN_A_ROW {
                let at = random.usize(..tabs.len().max(1));
                match (random.u8(..10), tabs.get_mut(at)) {
                    (0, Some(_)) => writer.delete_tab(&tabs.remove(at))?,
                    (1, Some(tab)) => {
                        (tab.open, tab.title) = (!tab.open, format!("Renamed {round}"));
                        writer.put_tab(tab)?;
                    }
                    (2, Some(tab)) => {
                        tab.file = Some(Binding { path: "/a.py".into(), version: 1 });
                        (tab.kind, tab.language) = (Kind::Code, Some("python".into()));
                        writer.add_version(tab, &version, "more")?;
                    }
                    _ => {
                        let mut tab = Tab::new(session.clone(), &format!("T{round}"), Kind::List);
                        writer.add_version(&mut tab, &version, "text")?;
                        tabs.push(tab);
                    }
                }
            }
            assert!(tabs.len() > 2 * LABELS_IN_A_ROW);
            assert_eq!(writer.labels(&session)?, Vec::from_iter(tabs.iter().map(Tab::label)));
            assert_eq!(writer.tabs(&session)?, tabs);
            tabs.iter().try_for_each(|tab| writer.delete_tab(tab))?;
            LABELS.all(writer.transaction, &session.0)
        };
        assert_eq!(Store::in_memory().unwrap().write(work).unwrap(), []);
    }
}
