//! Finds the tab that a message means.

use std::cmp::Reverse;

use cas_api::{Code, Error};
use cas_ports::Target;
use cas_store::Tab;
use cas_tabs::{index::IndexedTab, titles::Fit};

use crate::{plan::RouteError, view::SessionView};

/// A mention that matches more tabs than this is too vague, and is ignored.
const MOST_MENTIONED: usize = 3;

/// How well a tab matches a target. An earlier field outweighs all later ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    at_names: usize,
    names: usize,
    slips: Reverse<usize>,
    is_of_kind: bool,
    names_in_title: usize,
    in_order: bool,
    spelled_out: bool,
    /// Whether the tab is selected. This counts only if no word of its title was given.
    is_selected: bool,
    is_chosen: bool,
}

impl SessionView<'_> {
    /// Returns the tabs that the targets name. It never falls back on the selected tab.
    pub fn mentioned<'t>(
        &self,
        targets: impl IntoIterator<Item = &'t Target>,
    ) -> Result<Vec<Tab>, Error> {
        let named = |target: &Target| {
            let mut tabs = self.best(target);
            tabs.retain(|(_, rank)| rank.names > 0 || rank.is_of_kind);
            Some(tabs).filter(|tabs| tabs.len() <= MOST_MENTIONED)
        };
        self.tabs(targets.into_iter().filter_map(named).flatten().map(|(tab, _)| tab))
    }

    /// Finds the tab that a slash command's argument names by its title, some of the title's words
    /// or its start. An empty name means the selected tab.
    pub fn named(&self, name: &str) -> Result<Tab, RouteError> {
        let name = name.trim().trim_start_matches('@').trim_matches(['"', '\'']);
        let required = name.split_whitespace().map(str::to_owned).collect();
        if let Some(tab) = self.exactly(name)? {
            return Ok(tab);
        }
        match self.resolve(&Target { required, ..Target::default() }) {
            Err(RouteError::Error(error)) if error.code == Code::TabExists => {
                let mut started = self.open().filter(|tab| tab.words().starts_with(name));
                Ok(self.tab(started.next().filter(|_| started.next().is_none()))?.ok_or(error)?)
            }
            found => found,
        }
    }

    /// Finds the one tab that the target means. Fails if none or several match, or if it is a draft.
    pub fn resolve(&self, target: &Target) -> Result<Tab, RouteError> {
        let tab = self.one(target);
        let means_the_draft =
            *target == Target::default() || tab.as_ref().is_ok_and(|t| self.is_selected(&t.id));
        if self.shown_draft.is_some() && means_the_draft {
            let error = Error::failed(Code::NotADraft, "the selected tab is a draft");
            return Err(error.hint("/keep or /discard it, or select another tab.").into());
        }
        tab
    }

    /// Finds the tab for an edit. It ignores a kind that no open tab has, since "the list" may then
    /// be a list inside the selected tab.
    pub fn resolve_loosely(&self, target: &Target) -> Result<Tab, RouteError> {
        let kind = target.kind.filter(|&kind| self.open().any(|tab| tab.kind == kind));
        self.one(&Target { kind, ..target.clone() })
    }

    /// Whether some of the target's words are in the tab's title or language.
    pub fn is_named(&self, tab: &Tab, target: &Target) -> bool {
        let entry = self.open().find(|entry| entry.id == tab.id);
        entry.and_then(|entry| self.rank(entry, target)).is_some_and(|rank| rank.names > 0)
    }

    fn one(&self, target: &Target) -> Result<Tab, RouteError> {
        let word = |name: &String| name.split('|').next().unwrap_or_default().to_owned();
        let best = self.tabs(self.best(target).into_iter().map(|(tab, _)| tab))?;
        let why = match (&best[..], &target.required[..], target.kind) {
            ([only], ..) => return Ok(only.clone()),
            ([], [], None) => "no tab is open".to_owned(),
            ([], [], Some(kind)) => format!("no {kind} tab is open"),
            ([], names, _) => {
                let words = names.iter().map(word).collect::<Vec<_>>().join(" ");
                format!("no open tab matches \"{words}\"")
            }
            _ => return Err(RouteError::Tie(best)),
        };
        Err(Error::failed(Code::TabExists, why).into())
    }

    fn best(&self, target: &Target) -> Vec<(&IndexedTab, Rank)> {
        let ranked = self.open().filter_map(|tab| Some((tab, self.rank(tab, target)?)));
        let mut ranked: Vec<_> = ranked.collect();
        let top = ranked.iter().map(|(_, rank)| *rank).max();
        ranked.retain(|(_, rank)| Some(*rank) == top);
        ranked
    }

    /// Ranks a tab against a target. Returns `None` if the target cannot mean this tab.
    fn rank(&self, tab: &IndexedTab, target: &Target) -> Option<Rank> {
        let fit = |name: &String| match name.strip_prefix('@') {
            Some(name) if tab.words().starts_with(name) && tab.words().fit(name).is_none() => {
                Some(Fit { slips: 1, at: Some(0), bytes: 0 })
            }
            _ => tab.words().fit(name),
        };
        let mut fits: Vec<_> = target.required.iter().map(fit).collect::<Option<_>>()?;
        fits.extend(target.hints.iter().filter_map(fit));
        let (is_of_kind, is_selected) = (target.kind == Some(tab.kind), self.is_selected(&tab.id));
        let places: Vec<_> = fits.iter().filter_map(|fit| fit.at).collect();
        let at_names = target.hints.iter().filter(|name| name.starts_with('@'));
        let rank = Rank {
            at_names: at_names.filter_map(fit).count(),
            names: fits.len(),
            slips: Reverse(fits.iter().map(|fit| fit.slips).sum()),
            is_of_kind,
            names_in_title: places.len(),
            in_order: places.is_sorted(),
            spelled_out: !places.is_empty()
                && fits.iter().map(|fit| fit.bytes).sum::<usize>() >= tab.words().bytes(),
            is_selected: is_selected && places.is_empty(),
            is_chosen: self.chosen.contains(&tab.id),
        };
        (!fits.is_empty() || is_of_kind || (target.kind.is_none() && is_selected)).then_some(rank)
    }
}
