//! The operations on a session's tabs. Each runs inside one transaction and checks its contract.

use cas_api::{self as api, Author, DraftId, Error, Outcome, TabId};
use cas_store::{Draft, Read, Session, Tab, Version, Writer};
use similar::TextMerge;

use crate::contracts::{self, Approved, MAX_TITLE_CHARS, Rule};

pub struct Desk<'t> {
    pub store: &'t Writer<'t>,
    pub session: Session,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Undo,
    Redo,
}

impl Desk<'_> {
    /// Writes `new` to the tab that was read as `base`, or creates the tab if it has no version.
    /// What others wrote in between is merged in, and a clash is refused.
    pub fn write(&mut self, base: &Tab, new: &Approved, note: &str) -> Result<Outcome, Error> {
        if base.version == 0 {
            let mut tab = base.clone();
            tab.title = self.free_title(&tab.title)?;
            self.append(&mut tab, new.author(), note, new.text())?;
            return self.show(tab, new.text().to_owned(), "created");
        }
        let mut tab = self.tab(&base.id)?;
        let current = self.store.content(&tab.id, tab.version)?;
        let (text, verb) = if tab.version == base.version {
            (new.text().to_owned(), "updated")
        } else {
            let ancestor = self.store.content(&tab.id, base.version)?;
            (merge(&tab, &ancestor, &current, new.text())?, "merged the change into")
        };
        // Closing a tab in one place must not throw away what is being written to it in another.
        self.reopen_quietly(&mut tab)?;
        (tab.kind, tab.language) = (base.kind, base.language.clone());
        if text == current {
            self.store.put_tab(&tab)?;
            return self.show(tab, text, "no change to");
        }
        self.append(&mut tab, new.author(), note, &text)?;
        self.show(tab, text, verb)
    }

    /// Undo and redo add a version with the earlier text, so they destroy nothing.
    pub fn step(&mut self, id: &TabId, step: Step) -> Result<Outcome, Error> {
        let mut tab = self.tab(id)?;
        contracts::check_open(&tab)?;
        let head = self.store.version(id, tab.version)?;
        let (target, rule, noun, verb) = match step {
            Step::Undo => (head.undo, Rule::HasEarlierVersion, "undo", "undid the last change to"),
            Step::Redo => (head.redo, Rule::HasLaterVersion, "redo", "redid a change to"),
        };
        let target = target
            .ok_or_else(|| rule.broken(format!("\"{}\" has nothing to {noun}", tab.title)))?;
        let (restored, text) = (self.store.version(id, target)?, self.store.content(id, target)?);
        let version = Version {
            undo: restored.undo,
            redo: if step == Step::Undo { Some(tab.version) } else { restored.redo },
            ..Version::new(Author::User, &format!("{noun}: as version {target}"))
        };
        self.store.add_version(&mut tab, &version, &text)?;
        self.show(tab, text, verb)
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
        self.session.just_closed = Some(tab.id);
        Ok(Outcome::Report { report: format!("closed \"{}\"; /undo reopens it", tab.title) })
    }

    pub fn reopen(&mut self, id: &TabId) -> Result<Outcome, Error> {
        let mut tab = self.tab(id)?;
        self.reopen_quietly(&mut tab)?;
        let text = self.store.content(id, tab.version)?;
        self.show(tab, text, "reopened")
    }

    pub fn delete(&mut self, id: &TabId) -> Result<Outcome, Error> {
        let tab = self.tab(id)?;
        self.move_off(id)?;
        self.session.just_closed = None;
        self.store.delete_tab(&tab)?;
        Ok(Outcome::Report { report: format!("deleted \"{}\" and its history", tab.title) })
    }

    pub fn rename(&mut self, id: &TabId, title: &str) -> Result<Outcome, Error> {
        let mut tab = self.tab(id)?;
        contracts::check_title(title)?;
        tab.title =
            if same_title(&tab.title, title) { title.to_owned() } else { self.free_title(title)? };
        self.store.put_tab(&tab)?;
        Ok(Outcome::Report { report: format!("renamed the tab to \"{}\"", tab.title) })
    }

    /// The user has been told that the draft clashes with its tab, so keeping it replaces that.
    pub fn rebase_draft(&self, id: DraftId) -> Result<(), Error> {
        for mut draft in
            self.store.drafts(&self.session.id)?.into_iter().filter(|draft| draft.id == id)
        {
            draft.tab.version = self.tab(&draft.tab.id)?.version;
            self.store.put_draft(&draft)?;
        }
        Ok(())
    }

    /// It is a write like any other: what came after the draft's base is merged in.
    pub fn keep_draft(&mut self, id: DraftId) -> Result<Outcome, Error> {
        let draft = self.take_draft(id)?;
        let tab = match self.store.tab(&draft.tab.id)? {
            Some(_) => draft.tab,
            None => Tab { version: 0, file: None, ..draft.tab },
        };
        self.write(
            &tab,
            &Approved::by_user(draft.text)?,
            &format!("kept a draft by {}", draft.author),
        )
    }

    pub fn discard_draft(&mut self, id: DraftId) -> Result<Outcome, Error> {
        let title = self.take_draft(id)?.tab.title;
        Ok(Outcome::Report { report: format!("discarded the draft of \"{title}\"") })
    }

    pub fn tab(&self, id: &TabId) -> Result<Tab, Error> {
        self.store.tab(id)?.ok_or_else(|| Rule::TabExists.broken("the tab has been deleted"))
    }

    fn take_draft(&mut self, id: DraftId) -> Result<Draft, Error> {
        let draft = self.store.drafts(&self.session.id)?.into_iter().find(|draft| draft.id == id);
        self.store.remove_draft(&self.session.id, id)?;
        draft.ok_or_else(|| Rule::TabExists.broken("the draft is gone"))
    }

    fn append(&self, tab: &mut Tab, author: &Author, note: &str, text: &str) -> Result<(), Error> {
        contracts::check_text(text, "the text")?;
        let undo = Some(tab.version).filter(|&version| version > 0);
        Ok(self.store.add_version(
            tab,
            &Version { undo, ..Version::new(author.clone(), note) },
            text,
        )?)
    }

    /// Makes the tab the active one, and reports on it.
    fn show(&mut self, tab: Tab, content: String, verb: &str) -> Result<Outcome, Error> {
        self.select(&tab.id)?;
        let report = format!("{verb} \"{}\" ({}, version {})", tab.title, tab.kind, tab.version);
        Ok(Outcome::Tab { tab: view(tab, &self.session), content, report })
    }

    fn reopen_quietly(&self, tab: &mut Tab) -> Result<(), Error> {
        if !tab.open {
            (tab.title, tab.open) = (self.free_title(&tab.title)?, true);
            self.store.put_tab(tab)?;
        }
        Ok(())
    }

    /// If `id` is the active tab, makes its neighbour that.
    fn move_off(&mut self, id: &TabId) -> Result<(), Error> {
        if self.session.active.as_ref() == Some(id) {
            let tabs = open_tabs(self.store, &self.session)?;
            let at = tabs.iter().position(|tab| tab.id == *id).unwrap_or(0);
            self.session.active = tabs.get(at + 1).or(tabs[..at].last()).map(|tab| tab.id.clone());
        }
        Ok(())
    }

    /// No two open tabs share a title, so that a title always names one.
    fn free_title(&self, wanted: &str) -> Result<String, Error> {
        contracts::check_title(wanted)?;
        let tabs = open_tabs(self.store, &self.session)?;
        let stem: String = wanted.trim().chars().take(MAX_TITLE_CHARS - 8).collect();
        let (mut title, mut number) = (wanted.trim().to_owned(), 1);
        while tabs.iter().any(|tab| same_title(&tab.title, &title)) {
            number += 1;
            title = format!("{stem} {number}");
        }
        Ok(title)
    }
}

pub fn merge(tab: &Tab, ancestor: &str, current: &str, new: &str) -> Result<String, Error> {
    let merged = TextMerge::from_lines(ancestor, current, new);
    let why = format_args!("the same lines of \"{}\" were changed meanwhile", tab.title);
    Rule::CurrentBase.require(!merged.is_conflicted(), why)?;
    Ok(merged.to_string())
}

pub fn same_title(one: &str, other: &str) -> bool {
    one.trim().to_lowercase() == other.trim().to_lowercase()
}

pub fn open_tabs(read: &Read, session: &Session) -> Result<Vec<Tab>, Error> {
    Ok(read.tabs(&session.id)?.into_iter().filter(|tab| tab.open).collect())
}

/// By id in any session, else by title in this one: an open tab before the newest closed one.
pub fn find(read: &Read, session: &Session, name: &str) -> Result<Tab, Error> {
    if let Some(tab) = read.tab(&TabId(name.to_owned()))? {
        return Ok(tab);
    }
    let named = read.tabs(&session.id)?.into_iter().filter(|tab| same_title(&tab.title, name));
    named.max_by_key(|tab| tab.open).ok_or_else(|| {
        Rule::TabExists
            .broken(format!("no tab is called \"{name}\""))
            .hint("`cas ws list --all` lists them.")
    })
}

pub fn view(tab: Tab, session: &Session) -> api::Tab {
    api::Tab {
        active: session.active.as_ref() == Some(&tab.id),
        id: tab.id,
        title: tab.title,
        kind: tab.kind,
        version: tab.version,
        open: tab.open,
        session: tab.session,
        language: tab.language,
        file: tab.file.map(|binding| binding.path),
    }
}

pub fn draft_view(Draft { id, tab, text, problem, .. }: Draft) -> api::Draft {
    api::Draft { id, tab: tab.id, title: tab.title, kind: tab.kind, text, problem }
}
