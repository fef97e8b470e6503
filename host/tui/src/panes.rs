//! The tabs and drafts on the right, and which of them is selected.

use std::collections::HashMap;

use cas_api::{CleanText, Draft, DraftId, Selection, Tab, TabId, Workspace};
use ratatui::style::Style;

use crate::page::Page;

#[derive(Default)]
pub struct Panes {
    pub all: Vec<Pane>,
    selected: usize,
}

pub struct Pane {
    pub source: Source,
    pub page: Page,
}

pub enum Source {
    Tab { tab: Tab, text: String },
    Draft { draft: Draft, streaming: bool },
}

impl Pane {
    pub fn selection(&self) -> Selection {
        match &self.source {
            Source::Tab { tab, .. } => Selection::Tab(tab.id.clone()),
            Source::Draft { draft, .. } => Selection::Draft(draft.id),
        }
    }

    pub fn label(&self) -> CleanText {
        CleanText::visible(&match &self.source {
            Source::Tab { tab, .. } => tab.title.clone(),
            Source::Draft { draft, streaming: true } => format!("{}…", draft.title),
            Source::Draft { draft, .. } => format!("{} (draft)", draft.title),
        })
    }

    fn is_streaming(&self) -> bool {
        matches!(self.source, Source::Draft { streaming: true, .. })
    }
}

/// A tab is read before it is run, so nothing in it is hidden.
fn show(page: &mut Page, text: &str, replace: bool) {
    if replace {
        page.lines.clear();
    }
    let text = CleanText::visible(text.trim_start_matches('\u{feff}'));
    page.insert(page.lines.len(), &text, Style::new(), true);
}

impl Panes {
    pub fn selected(&self) -> Option<&Pane> {
        self.all.get(self.selected)
    }

    pub fn selected_index(&self) -> usize {
        self.selected
    }

    pub fn page(&mut self) -> Option<&mut Page> {
        self.all.get_mut(self.selected).map(|pane| &mut pane.page)
    }

    /// The selected tab and its text, unless a draft is selected.
    pub fn selected_tab(&self) -> Option<(&Tab, &str)> {
        self.selected().and_then(as_tab)
    }

    pub fn tab(&self, id: &TabId) -> Option<(&Tab, &str)> {
        self.all.iter().filter_map(as_tab).find(|(tab, _)| tab.id == *id)
    }

    pub fn select(&mut self, selection: &Selection) -> bool {
        let found = self.all.iter().position(|pane| pane.selection() == *selection);
        found.inspect(|&at| self.selected = at).is_some()
    }

    pub fn cycle(&mut self, step: isize) {
        self.selected =
            (self.selected as isize + step).rem_euclid(self.all.len().max(1) as isize) as usize;
    }

    /// The selection stays where it is, if that is still there.
    pub fn update(&mut self, workspace: Workspace) {
        let selection = self.selected().map(Pane::selection);
        let active = workspace.tabs.iter().position(|tab| tab.active);
        let mut contents: HashMap<_, _> = workspace.contents.into_iter().collect();
        let mut old = std::mem::take(&mut self.all);
        let mut take = |wanted: Selection| {
            old.iter().position(|pane| pane.selection() == wanted).map(|at| old.remove(at))
        };
        for tab in workspace.tabs {
            let (mut page, mut text) = match take(Selection::Tab(tab.id.clone())) {
                Some(Pane { source: Source::Tab { text, .. }, page }) => (page, text),
                _ => (Page::at_start(), String::new()),
            };
            if let Some(new) = contents.remove(&tab.id) {
                show(&mut page, &new, true);
                text = new;
            }
            self.all.push(Pane { source: Source::Tab { tab, text }, page });
        }
        for draft in workspace.drafts {
            self.all.push(match take(Selection::Draft(draft.id)) {
                // What streams here is ahead of what was stored of it.
                Some(pane) if pane.is_streaming() && draft.problem.is_none() => pane,
                known => {
                    let mut page = known.map_or_else(Page::at_start, |pane| pane.page);
                    show(&mut page, &draft.text, true);
                    Pane { source: Source::Draft { draft, streaming: false }, page }
                }
            });
        }
        self.all.extend(old.into_iter().filter(Pane::is_streaming));
        if !selection.is_some_and(|selection| self.select(&selection)) {
            self.selected = active.unwrap_or(0);
        }
    }

    pub fn begin_draft(&mut self, draft: Draft, select: bool) {
        self.all
            .push(Pane { source: Source::Draft { draft, streaming: true }, page: Page::default() });
        if select {
            self.selected = self.all.len() - 1;
        }
    }

    pub fn stream(&mut self, id: DraftId, text: &str, replace: bool) {
        let pane = self.all.iter_mut().find(|pane| pane.selection() == Selection::Draft(id));
        pane.into_iter().for_each(|pane| show(&mut pane.page, text, replace));
    }

    /// Takes a streaming draft away. If it was selected, `instead` is.
    pub fn end_draft(&mut self, id: DraftId, instead: Option<Selection>) {
        let ended = Selection::Draft(id);
        let current = self.selected().map(Pane::selection).filter(|current| *current != ended);
        self.all.retain(|pane| !(pane.is_streaming() && pane.selection() == ended));
        if ![current, Some(ended), instead].iter().flatten().any(|wanted| self.select(wanted)) {
            self.selected = self
                .all
                .iter()
                .position(|p| as_tab(p).is_some_and(|(tab, _)| tab.active))
                .unwrap_or(0);
        }
    }
}

fn as_tab(pane: &Pane) -> Option<(&Tab, &str)> {
    match &pane.source {
        Source::Tab { tab, text } => Some((tab, text)),
        Source::Draft { .. } => None,
    }
}
