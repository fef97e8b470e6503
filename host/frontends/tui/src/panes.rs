//! The open tabs and drafts, and which of them is selected.

use std::collections::HashMap;

use cas_api::{DraftId, Selection, TabId, Workspace};

use crate::{
    page::Page,
    pane::{Overlay, Pane, PaneSource},
    review::Review,
};

#[derive(Default)]
pub struct Panes {
    pub all: Vec<Pane>,
    pub selected: usize,
    /// The session's active tab, according to the engine.
    pub active: Option<TabId>,
    /// Whether `select` is disabled, so that the selection stays where it is.
    pub is_pinned: bool,
}

impl Panes {
    pub fn current(&self) -> Option<&Pane> {
        self.all.get(self.selected)
    }

    pub fn current_mut(&mut self) -> Option<&mut Pane> {
        self.all.get_mut(self.selected)
    }

    pub fn find(&mut self, wanted: &Selection) -> Option<&mut Pane> {
        self.all.iter_mut().find(|pane| pane.selection() == *wanted)
    }

    pub fn of_tab(&mut self, id: &TabId) -> Option<&mut Pane> {
        self.all.iter_mut().find(|pane| pane.tab().is_some_and(|tab| tab.id == *id))
    }

    pub fn position(&self, wanted: &Selection) -> Option<usize> {
        self.all.iter().position(|pane| pane.selection() == *wanted)
    }

    /// Returns whether any tab has a write that the engine has not answered yet.
    pub fn is_writing(&self) -> bool {
        self.all.iter().any(|pane| pane.autosave.is_writing())
    }

    /// Returns whether any tab's last write was refused.
    pub fn is_failing(&self) -> bool {
        self.all.iter().any(|pane| pane.autosave.is_failing)
    }

    pub fn is_editing(&self) -> bool {
        self.current().is_some_and(|pane| pane.editor.is_some())
    }

    /// Selects a pane and returns true, unless it is missing, `is_pinned` or the editor is open.
    pub fn select(&mut self, wanted: &Selection) -> bool {
        let found = self.position(wanted).filter(|_| !self.is_editing() && !self.is_pinned);
        found.inspect(|&at| self.selected = at).is_some()
    }

    /// Syncs the panes with `workspace`, keeping the selection if its pane still exists. `live` is
    /// the draft of the running turn, whose streamed text is newer than the stored copy.
    pub fn update(&mut self, workspace: Workspace, live: Option<DraftId>, has_colour: bool) {
        let Workspace { tabs, contents, drafts, offers, .. } = workspace;
        let selection = self.current().map(Pane::selection);
        let mut contents: HashMap<_, _> = contents.into_iter().collect();
        let mut offers: HashMap<_, _> =
            offers.into_iter().map(|offer| (offer.tab.clone(), offer)).collect();
        // Most panes keep their order, so each is usually found at the front.
        let mut old = std::collections::VecDeque::from(std::mem::take(&mut self.all));
        let mut take = |wanted: Selection| {
            old.iter().position(|it| it.selection() == wanted).and_then(|at| old.remove(at))
        };

        self.active = tabs.iter().find(|tab| tab.active).map(|tab| tab.id.clone());
        for tab in tabs {
            let (text, offer) = (contents.remove(&tab.id), offers.remove(&tab.id));
            let mut pane = match take(Selection::Tab(tab.id.clone())) {
                Some(mut pane) => {
                    pane.overlay.take_if(|overlay| match overlay {
                        Overlay::Review(review) => review.is_outdated_by(tab.version),
                        _ => false,
                    });
                    text.into_iter().for_each(|text| pane.autosave.offer(tab.version, text));
                    pane.about = PaneSource::Tab(tab);
                    pane.choose_form();
                    pane
                }
                None => Pane::new(PaneSource::Tab(tab), &text.unwrap_or_default()),
            };
            pane.offer =
                offer.map(|offer| Review::of_offer(offer, pane.offer.as_ref(), has_colour));
            pane.overlay
                .take_if(|overlay| matches!(overlay, Overlay::Offer) && pane.offer.is_none());
            self.all.push(pane);
        }
        for draft in
            drafts.into_iter().filter(|draft| Some(draft.id) != live || draft.problem.is_some())
        {
            let (known, text) = (take(Selection::Draft(draft.id)), draft.text.clone());
            let about = PaneSource::Draft { draft, is_streaming: false };
            self.all.push(match known {
                Some(mut pane) => {
                    pane.turn_into(&text);
                    pane.about = about;
                    pane
                }
                None => Pane::new(about, &text),
            });
        }
        // Keep a tab that was closed or deleted elsewhere while it has edits to recover.
        let stays = |pane: &Pane| {
            pane.is_streaming() || pane.editor.is_some() || pane.has_unstored_typing()
        };
        self.all.extend(old.into_iter().filter(stays));
        self.settle_on([selection, None]);
    }

    pub fn begin_draft(&mut self, draft: cas_api::Draft) {
        let (id, mut pane) =
            (draft.id, Pane::new(PaneSource::Draft { draft, is_streaming: true }, ""));
        pane.field.page = Page::at_end();
        self.all.push(pane);
        self.select(&Selection::Draft(id));
    }

    /// Removes a pane. If it was selected, selects `successor` or else the active tab.
    pub fn remove(&mut self, gone: &Selection, successor: Option<Selection>) {
        let current = self.current().map(Pane::selection).filter(|current| current != gone);
        self.all.retain(|pane| pane.selection() != *gone);
        self.settle_on([current, successor]);
    }

    fn settle_on(&mut self, wanted: [Option<Selection>; 2]) {
        let mut wanted =
            wanted.into_iter().flatten().chain(self.active.clone().map(Selection::Tab));
        self.selected = wanted.find_map(|it| self.position(&it)).unwrap_or(0);
    }
}
