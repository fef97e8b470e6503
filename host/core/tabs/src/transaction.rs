//! The operations on a session's tabs. Each runs inside one transaction and checks its contract.

use std::{borrow::Cow, collections::HashSet, path::Path};

use cas_api::{
    Author, Code, Completed, DraftId, Error, Outcome, RequestId, TabChange, TabEffect, TabId,
};
use cas_store::{Binding, Draft, Session, Tab, Taken, Version, Writer};
use cas_text::{Merged, merge, merge_keystrokes};

use crate::{
    contracts,
    contracts::{Approved, MAX_TITLE_CHARS},
    query::{existing, folded, is_generated, offers, open_labels, same_title, view, with_offer},
};

/// The note of a version that comes from an editor.
pub const TYPED: &str = "typed";

pub struct Transaction<'t> {
    pub store: &'t Writer<'t>,
    pub session: Session,
    /// The agent's turn that is writing, if any. That turn's versions of a tab count as one change.
    pub turn: Option<RequestId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Undo,
    Redo,
}

/// How a text is written.
#[derive(Default)]
pub struct WriteOptions<'a> {
    pub note: &'a str,
    /// The text that the new one was made from, if that is not the base version's.
    pub ancestor: Option<&'a str>,
    /// Whether the new text wins where others have changed the same lines meanwhile.
    pub prevails: bool,
    /// Whether the text continues the user's last typing, so that one undo takes back both.
    pub continues: bool,
    /// The client that typed the text.
    pub writer: Option<u64>,
    /// Whether the text is a model's or a plugin's draft that the user chose to keep.
    pub is_kept_draft: bool,
    /// A file that holds exactly this text. The tab is then bound to it.
    pub file: Option<&'a Path>,
}

impl Transaction<'_> {
    pub fn write(&mut self, base: &Tab, new: &Approved, note: &str) -> Result<Outcome, Error> {
        let prevails = *new.author() == Author::User;
        self.write_as(base, new, WriteOptions { note, prevails, ..WriteOptions::default() })
    }

    /// Writes `new` to the tab that was read as `base`, or creates the tab if it has no version.
    /// What others wrote in between is merged in. Lines that lose a conflict become an offer.
    pub fn write_as(
        &mut self,
        base: &Tab,
        new: &Approved,
        options: WriteOptions,
    ) -> Result<Outcome, Error> {
        let turn = self.turn.filter(|_| is_generated(new.author()));
        let version = Version::new(new.author().clone(), options.note);
        let mut version = Version { turn, writer: options.writer, ..version };
        // Undoing the agent's turn spares the user's own changes to files, so those keep it undoable.
        if base.file.is_none() || !matches!(new.author(), Author::User | Author::File) {
            (self.session.undoes_agent, self.session.redoes_agent) = (false, false);
        }
        if base.version == 0 {
            let mut tab = base.clone();
            tab.title = self.free_title(&tab.title)?;
            self.store.add_version(&mut tab, &version, new.text())?;
            self.bind(&mut tab, options.file)?;
            return self.show(tab, new.text().to_owned(), TabEffect::Created);
        }
        let mut tab = self.tab(&base.id)?;
        let head = self.store.version(&tab.id, tab.version)?;
        let current = self.store.content(&tab.id, tab.version)?;
        let is_stale = tab.version != base.version;
        let ancestor = match options.ancestor {
            Some(text) => Cow::Borrowed(text),
            None if is_stale => self.store.content(&tab.id, base.version)?.into(),
            None => Cow::Borrowed(&*current),
        };
        let (Merged { text, alternative }, yielder) = match options.prevails {
            true => {
                let merged = merge(&ancestor, new.text(), &current);
                let clashes = |text: &str| merge(&ancestor, new.text(), text).alternative.is_some();
                let other = match merged.alternative {
                    Some(_) => {
                        self.clashing_version(&tab, base.version, options.writer, clashes)?
                    }
                    None => None,
                };
                let is_typed = |note: &str| note == TYPED && options.note == TYPED;
                let both_type = other.as_ref().is_some_and(|it| is_typed(&it.note));
                let finer = both_type.then(|| merge_keystrokes(&ancestor, new.text(), &current));
                let merged =
                    finer.flatten().map_or(merged, |text| Merged { text, alternative: None });
                (merged, other.map_or((Author::User, None), |it| (it.author, it.writer)))
            }
            false => {
                (merge(&ancestor, &current, new.text()), (new.author().clone(), options.writer))
            }
        };
        // Closing a tab in one place must not throw away what is being written to it in another.
        self.reopen_quietly(&mut tab)?;
        (tab.kind, tab.language) = (base.kind, base.language.clone());
        let effect = if text == current {
            self.store.put_tab(&tab)?;
            TabEffect::Unchanged
        } else {
            version.taken_from = match new.author() {
                Author::User if options.is_kept_draft => Some(Taken::Draft),
                Author::User if self.takes_from_an_offer(&tab, &text)? => Some(Taken::Offer),
                _ => None,
            };
            let types_on = version.taken_from.is_none()
                && options.continues
                && head.author == Author::User
                && head.note == options.note;
            version.continues = types_on || (turn.is_some() && head.turn == turn);
            // A file's new text is based on the last saved version, and lacks the unsaved changes.
            let binding = options.file.and(tab.file.as_ref());
            version.base = binding.filter(|_| tab.is_unsaved()).map(|it| it.version);
            version.undo = if version.continues { head.undo } else { Some(tab.version) };
            self.append(&mut tab, &version, &text)?;
            if is_stale { TabEffect::Merged } else { TabEffect::Updated }
        };
        self.bind(&mut tab, options.file)?;
        let Some(offered) = alternative else { return self.show(tab, text, effect) };
        let (yielder, writer) = yielder;
        let offer = Draft::new(RequestId::random(), tab.clone(), yielder.clone(), offered);
        self.store.put_draft(&Draft { is_offer: true, writer, ..offer })?;
        self.show(tab, text, TabChange { effect, file: None, offer_by: Some(yielder) })
    }

    pub fn restore(&mut self, id: &TabId, version: u64) -> Result<Outcome, Error> {
        let tab = self.tab(id)?;
        let text = self.store.content(id, existing(&tab, version)?)?;
        self.write(&tab, &Approved::by_user(text)?, &format!("restored version {version}"))
    }

    /// Undoes or redoes a change by adding a version with the earlier text, so nothing is lost.
    pub fn step(&mut self, id: &TabId, step: Step) -> Result<TabEffect, Error> {
        let mut tab = self.tab(id)?;
        contracts::check_open(&tab)?;
        let head = self.store.version(id, tab.version)?;
        let (target, rule, noun, effect) = match step {
            Step::Undo => (head.undo, Code::HasEarlierVersion, "undo", TabEffect::Undone),
            Step::Redo => (head.redo, Code::HasLaterVersion, "redo", TabEffect::Redone),
        };
        let nothing = || Error::failed(rule, format!("\"{}\" has nothing to {noun}", tab.title));
        let target = target.ok_or_else(nothing)?;
        let (restored, text) = (self.store.version(id, target)?, self.store.content(id, target)?);
        let version = Version {
            undo: restored.undo,
            redo: if step == Step::Undo { Some(tab.version) } else { restored.redo },
            undoes_unsaved: step == Step::Undo && tab.is_unsaved(),
            ..Version::new(Author::User, &format!("{noun}: as version {target}"))
        };
        self.append(&mut tab, &version, &text)?;
        self.session.redoes_agent = false;
        Ok(effect)
    }

    pub fn select(&mut self, id: &TabId) -> Result<(), Error> {
        contracts::check_open(&self.tab(id)?)?;
        (self.session.active, self.session.just_closed) = (Some(id.clone()), None);
        Ok(())
    }

    pub fn close(&mut self, id: &TabId) -> Result<Outcome, Error> {
        let mut tab = self.tab(id)?;
        contracts::check_open(&tab)?;
        self.move_off(id)?;
        tab.open = false;
        self.store.put_tab(&tab)?;
        let is_unsaved = tab.is_unsaved();
        let shares = self.store.shares()?.into_iter();
        let links =
            shares.filter(|(_, share)| share.tab == tab.id && share.expires > cas_store::now());
        let links = links.map(|(number, _)| number).collect();
        self.session.just_closed = Some(tab.id);
        Ok(Completed::ClosedTab { title: tab.title, is_unsaved, links }.into())
    }

    pub fn reopen(&mut self, id: &TabId) -> Result<Outcome, Error> {
        let mut tab = self.tab(id)?;
        self.reopen_quietly(&mut tab)?;
        let text = self.store.content(id, tab.version)?;
        self.show(tab, text, TabEffect::Reopened)
    }

    pub fn delete(&mut self, id: &TabId) -> Result<Outcome, Error> {
        let tab = self.tab(id)?;
        self.move_off(id)?;
        self.session.just_closed = None;
        self.store.delete_tab(&tab)?;
        Ok(Completed::DeletedTab { title: tab.title }.into())
    }

    pub fn rename(&mut self, id: &TabId, title: &str) -> Result<Outcome, Error> {
        let mut tab = self.tab(id)?;
        contracts::check_title(title)?;
        tab.title =
            if same_title(&tab.title, title) { title.to_owned() } else { self.free_title(title)? };
        self.store.put_tab(&tab)?;
        Ok(Completed::RenamedTab { title: tab.title }.into())
    }

    /// Applies a draft or an offer, merged with the tab's later changes. Where those changed the
    /// same lines, the draft's lines become an offer, which the user can review and keep too.
    pub fn keep_draft(&mut self, id: DraftId) -> Result<Outcome, Error> {
        let draft = self.draft(id)?;
        let note = format!("kept the text of {}", draft.author);
        let is_kept_draft = !draft.is_offer && is_generated(&draft.author);
        let (tab, text) = match self.store.tab(&draft.tab.id)? {
            Some(tab) if draft.is_offer => (tab.clone(), with_offer(self.store, &tab, &draft)?.1),
            Some(_) => (draft.tab, draft.text),
            None => (Tab { version: 0, file: None, ..draft.tab }, draft.text),
        };
        let options = WriteOptions { note: &note, is_kept_draft, ..WriteOptions::default() };
        let outcome = self.write_as(&tab, &Approved::by_user(text)?, options)?;
        self.store.remove_draft(&self.session.id, id)?;
        Ok(outcome)
    }

    /// Whether `text` has a part of an offer by a model or a plugin that the tab lacks.
    fn takes_from_an_offer(&self, tab: &Tab, text: &str) -> Result<bool, Error> {
        for offer in offers(self.store, tab)?.iter().filter(|it| is_generated(&it.author)) {
            let (current, offered) = with_offer(self.store, tab, offer)?;
            let lacks = |text: &str| cas_text::hunks(text, &offered).len();
            if lacks(text) < lacks(&current) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn discard_draft(&mut self, id: DraftId) -> Result<Outcome, Error> {
        let Draft { tab, is_offer, .. } = self.draft(id)?;
        self.store.remove_draft(&self.session.id, id)?;
        Ok(Completed::Discarded { title: tab.title, is_offer }.into())
    }

    pub fn tab(&self, id: &TabId) -> Result<Tab, Error> {
        let tab = self.store.tab(id)?;
        tab.ok_or_else(|| Error::failed(Code::TabExists, "the tab has been deleted"))
    }

    fn draft(&self, id: DraftId) -> Result<Draft, Error> {
        let draft = self.store.drafts(&self.session.id)?.into_iter().find(|draft| draft.id == id);
        draft.ok_or_else(|| Error::failed(Code::TabExists, "the draft is gone"))
    }

    /// Adds a version to the tab, and removes each offer that then has nothing left to add.
    fn append(&self, tab: &mut Tab, version: &Version, text: &str) -> Result<(), Error> {
        contracts::check_text(text, "the text")?;
        // A tab that is back at its file's text has nothing to save.
        if let Some(file) = &mut tab.file
            && self.store.content(&tab.id, file.version)? == text
        {
            file.version = tab.version + 1;
        }
        self.store.add_version(tab, version, text)?;
        for offer in offers(self.store, tab)? {
            if with_offer(self.store, tab, &offer)?.1 == text {
                self.store.remove_draft(&tab.session, offer.id)?;
            }
        }
        Ok(())
    }

    /// Finds the first version after `since` whose text `clashes`, skipping those by `writer`.
    fn clashing_version(
        &self,
        tab: &Tab,
        since: u64,
        writer: Option<u64>,
        clashes: impl Fn(&str) -> bool,
    ) -> Result<Option<Version>, Error> {
        let mut others = Vec::new();
        for number in since + 1..=tab.version {
            let version = self.store.version(&tab.id, number)?;
            if writer.is_none() || version.writer != writer {
                others.push((number, version));
            }
        }
        let is_clear = |number| self.store.content(&tab.id, number).is_ok_and(|it| !clashes(&it));
        others.truncate(others.partition_point(|(number, _)| is_clear(*number)) + 1);
        Ok(others.pop().map(|(_, version)| version))
    }

    /// Notes that `file` holds the tab's current version.
    pub fn bind(&self, tab: &mut Tab, file: Option<&Path>) -> Result<(), Error> {
        let Some(path) = file else { return Ok(()) };
        tab.file = Some(Binding { path: path.into(), version: tab.version });
        Ok(self.store.put_tab(tab)?)
    }

    /// Makes the tab the active one, and reports on it.
    pub fn show(
        &mut self,
        tab: Tab,
        content: String,
        change: impl Into<TabChange>,
    ) -> Result<Outcome, Error> {
        self.select(&tab.id)?;
        Ok(Outcome::Tab { tab: view(tab, &self.session), content, change: Some(change.into()) })
    }

    fn reopen_quietly(&self, tab: &mut Tab) -> Result<(), Error> {
        if !tab.open {
            (tab.title, tab.open) = (self.free_title(&tab.title)?, true);
            self.store.put_tab(tab)?;
        }
        Ok(())
    }

    /// Selects a neighbouring tab if `id` is the active one.
    fn move_off(&mut self, id: &TabId) -> Result<(), Error> {
        if self.session.active.as_ref() == Some(id) {
            let tabs = open_labels(self.store, &self.session)?;
            let at = tabs.iter().position(|tab| tab.id == *id).unwrap_or(0);
            self.session.active = tabs.get(at + 1).or(tabs[..at].last()).map(|tab| tab.id.clone());
        }
        Ok(())
    }

    /// Returns `wanted`, with a number added if an open tab has that title, so titles stay unique.
    fn free_title(&self, wanted: &str) -> Result<String, Error> {
        contracts::check_title(wanted)?;
        let tabs = open_labels(self.store, &self.session)?;
        let taken: HashSet<_> = tabs.iter().map(|tab| folded(&tab.title)).collect();
        let stem: String = wanted.trim().chars().take(MAX_TITLE_CHARS - 8).collect();
        let (mut title, mut number) = (wanted.trim().to_owned(), 1);
        while taken.contains(&folded(&title)) {
            number += 1;
            title = format!("{stem} {number}");
        }
        Ok(title)
    }
}
