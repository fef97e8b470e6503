//! Finds the tab that a message means.

use std::cmp::Reverse;

use cas_api::{DraftId, Error, Selection, TabId};
use cas_ports::Target;
use cas_store::{Read, Session, Tab};

use crate::{contracts::Rule, desk::same_title};

/// In a shorter word, one wrong letter makes another word.
const SHORTEST_FUZZY: usize = 6;

/// The session as the router sees it.
pub struct Scene {
    tabs: Vec<Tab>,
    selected: Option<TabId>,
    just_closed: Option<TabId>,
    /// The draft that the user is looking at.
    shown_draft: Option<DraftId>,
    /// Each draft and its tab, oldest first.
    drafts: Vec<(DraftId, TabId)>,
}

impl Scene {
    pub fn read(
        read: &Read,
        session: &Session,
        selection: Option<Selection>,
    ) -> Result<Self, Error> {
        let drafts = read.drafts(&session.id)?;
        let shown = drafts.iter().find(|draft| selection == Some(Selection::Draft(draft.id)));
        Ok(Self {
            tabs: read.tabs(&session.id)?,
            selected: match (&selection, shown) {
                (Some(Selection::Tab(id)), _) => Some(id.clone()),
                (_, Some(draft)) => Some(draft.tab.id.clone()),
                _ => session.active.clone(),
            },
            just_closed: session.just_closed.clone(),
            shown_draft: shown.map(|draft| draft.id),
            drafts: drafts.iter().map(|draft| (draft.id, draft.tab.id.clone())).collect(),
        })
    }

    pub fn selected(&self) -> Option<&Tab> {
        self.open().find(|tab| self.is_selected(tab))
    }

    pub fn just_closed(&self) -> Option<&Tab> {
        self.tabs.iter().find(|tab| !tab.open && self.just_closed.as_ref() == Some(&tab.id))
    }

    /// The one on show, else the newest that is for the selected tab or for a new one, else the newest.
    pub fn draft(&self) -> Result<DraftId, Error> {
        let is_near = |tab: &TabId| {
            self.selected.as_ref() == Some(tab) || self.tabs.iter().all(|t| t.id != *tab)
        };
        let best = self.drafts.iter().max_by_key(|(_, tab)| is_near(tab)).map(|(draft, _)| *draft);
        self.shown_draft.or(best).ok_or_else(|| Rule::TabExists.broken("there is no draft"))
    }

    /// The tab that the hints or the kind point at, with no falling back on the selected one.
    pub fn mentioned(&self, target: &Target) -> Option<Tab> {
        let is_named = |tab: &Tab| {
            target.kind == Some(tab.kind) || target.hints.iter().any(|hint| matches(tab, hint))
        };
        self.best(target).ok().filter(is_named)
    }

    /// The tab whose whole title is in `text`.
    pub fn titled_in(&self, text: &str) -> Option<Tab> {
        let text = format!(" {} ", words(text).join(" "));
        let titled =
            self.open().filter(|tab| text.contains(&format!(" {} ", words(&tab.title).join(" "))));
        titled.max_by_key(|tab| tab.title.len()).cloned()
    }

    pub fn exactly(&self, name: &str) -> Option<Tab> {
        self.open().find(|tab| tab.id.0 == name || same_title(&tab.title, name)).cloned()
    }

    /// A slash command's argument: a title, some of its words, or nothing for the selected tab.
    pub fn named(&self, name: &str) -> Result<Tab, Error> {
        let name = name.trim().trim_matches(['"', '\'']);
        let required = name.split_whitespace().map(str::to_owned).collect();
        self.exactly(name)
            .map_or_else(|| self.resolve(&Target { required, ..Target::default() }), Ok)
    }

    pub fn closed(&self, name: &str) -> Result<Tab, Error> {
        let mut closed = self.tabs.iter().rev().filter(|tab| !tab.open);
        let found = match name {
            "" => self.just_closed().or(closed.next()),
            _ => (closed.clone().find(|tab| tab.id.0 == name || same_title(&tab.title, name)))
                .or(closed.find(|tab| matches(tab, name))),
        };
        found.cloned().ok_or_else(|| Rule::TabExists.broken("there is no such closed tab"))
    }

    /// For acting on a tab as it stands. It never settles for a tab that the words do not fit.
    pub fn resolve(&self, target: &Target) -> Result<Tab, Error> {
        let tab = self.best(target);
        let means_the_draft =
            *target == Target::default() || tab.as_ref().is_ok_and(|t| self.is_selected(t));
        if self.shown_draft.is_some() && means_the_draft {
            let error = Rule::NotADraft.broken("the selected tab is a draft");
            return Err(error.hint("/keep or /discard it, or select another tab."));
        }
        tab
    }

    /// For edits, where "the list" may as well be one in the selected tab.
    pub fn resolve_loosely(&self, target: &Target) -> Result<Tab, Error> {
        let kind = target.kind.filter(|&kind| self.open().any(|tab| tab.kind == kind));
        self.best(&Target { kind, ..target.clone() })
    }

    fn best(&self, target: &Target) -> Result<Tab, Error> {
        let hits = |tab: &Tab| target.hints.iter().filter(|hint| matches(tab, hint)).count();
        let of_kind = |tab: &Tab| target.kind == Some(tab.kind);
        let is_meant = |tab: &&Tab| match &target.required[..] {
            [] => hits(tab) > 0 || of_kind(tab) || (target.kind.is_none() && self.is_selected(tab)),
            required => required.iter().all(|word| matches(tab, word)),
        };
        // Of the titles that have the words, the shortest is the one that was spelled out.
        let brevity = |tab: &Tab| Reverse(target.required.first().map(|_| words(&tab.title).len()));
        let rank = |tab: &Tab| (hits(tab), of_kind(tab), self.is_selected(tab), brevity(tab));
        let top = self.open().filter(is_meant).map(rank).max();
        match &self.open().filter(|tab| is_meant(tab) && Some(rank(tab)) == top).collect::<Vec<_>>()
            [..]
        {
            [only] => Ok((*only).clone()),
            [] => Err(Rule::TabExists.broken(match (&target.required[..], target.kind) {
                ([], None) => "no tab is open".to_owned(),
                ([], Some(kind)) => format!("no {kind} tab is open"),
                (words, _) => format!("no open tab matches \"{}\"", words.join(" ")),
            })),
            tied => {
                let titles: Vec<_> = tied.iter().map(|tab| format!("\"{}\"", tab.title)).collect();
                Err(Rule::OneTarget
                    .broken(format!("that could be {}", titles.join(" or ")))
                    .hint("Name the tab, or select it first."))
            }
        }
    }

    pub fn open(&self) -> impl Iterator<Item = &Tab> {
        self.tabs.iter().filter(|tab| tab.open)
    }

    fn is_selected(&self, tab: &Tab) -> bool {
        self.selected.as_ref() == Some(&tab.id)
    }
}

/// Whether every word of `text` is in the tab's title or is its language.
fn matches(tab: &Tab, text: &str) -> bool {
    let known = words(&format!("{} {}", tab.title, tab.language.as_deref().unwrap_or_default()));
    let alike = |known: &String, word: &String| {
        let (shorter, apart) = (known.len().min(word.len()), known.len().abs_diff(word.len()));
        known == word
            || (shorter >= 3
                && apart == 1
                && (known.starts_with(word) || word.starts_with(known))
                && !has_digit(known, word))
            || (shorter >= SHORTEST_FUZZY
                && apart <= 1
                && !has_digit(known, word)
                && strsim::osa_distance(known, word) <= 1)
    };
    let wanted = words(text);
    !wanted.is_empty() && wanted.iter().all(|word| known.iter().any(|known| alike(known, word)))
}

/// "report2" is no misspelling of "report1".
fn has_digit(one: &str, other: &str) -> bool {
    one.chars().chain(other.chars()).any(|c| c.is_ascii_digit())
}

fn words(text: &str) -> Vec<String> {
    let joined = text.to_lowercase().replace(['-', '\'', '’'], "");
    joined
        .split(|c: char| !c.is_alphanumeric())
        .filter(|w| !w.is_empty())
        .map(str::to_owned)
        .collect()
}
