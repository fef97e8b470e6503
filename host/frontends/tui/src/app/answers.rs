//! Handles the engine's responses to all requests other than chat messages.

use std::time::Instant;

use cas_api::{
    Action, Code, Error, ErrorKind, Outcome, Place, RequestId, Role, Selection, TabAction, TabId,
};

use super::{Focus, Workbench};
use crate::{composer::Query, history::History, pane::Overlay, review::Review};

/// What a pending request was sent for, which decides how its response is handled.
pub(super) enum Awaited {
    /// Opening a session, with the place to show once it is open.
    Open(Option<Place>),
    /// Select the tab in the response, and scroll to the given line.
    Show(Option<usize>),
    /// Show the response's report in the status bar.
    Status,
    /// Show the response's report in the chat.
    Note,
    /// An explicit save from the editor.
    Saved(TabId),
    /// A change of mode, with the new autonomy level if that is what changed.
    Mode(Option<cas_api::Autonomy>),
    Route,
    Commands,
    Files,
    /// The plugins' completions of this text.
    Suggestions(Query),
    /// Fill the open pop-up with the list in the response.
    Popup,
    /// A search for this query.
    Hits(String),
    Review {
        tab: TabId,
        is_asked_for: bool,
    },
    Decision(TabId, usize),
    History(TabId),
    /// The diff of the version that is selected in this tab's history.
    Version(TabId),
    /// A new tab that recovers the unsaved text of this deleted tab.
    Rescue(TabId),
}

impl Workbench {
    pub(super) fn on_answer(&mut self, request: Option<RequestId>, result: Result<Outcome, Error>) {
        let Some(request) = request else { return };
        let awaited = self.awaited.remove(&request);
        if let Some(Awaited::Decision(tab, at)) = &awaited
            && let Some(Some(Overlay::Review(review))) =
                self.session.panes.of_tab(tab).map(|pane| &mut pane.overlay)
        {
            review.decided(*at, result.is_ok());
        }
        let is_write = self.session.panes.all.iter().any(|it| it.autosave.awaits(request));
        let is_own_message = self.own_message(request).is_some();
        match (awaited, result) {
            (None, result) if is_own_message => self.on_unbegun(request, result),
            (None, result) if is_write => self.on_written(request, result),
            (Some(Awaited::Suggestions(query)), result) => self.on_suggestions(query, result),
            (Some(awaited), Ok(outcome)) => self.on_success(awaited, outcome),
            (None, Ok(_)) => {}
            (Some(Awaited::Route | Awaited::Commands | Awaited::Files | Awaited::Hits(_)), _) => {}
            (Some(Awaited::Open(_)), Err(error))
                if self.session.id.is_none() && self.model.is_empty() =>
            {
                (self.fatal, self.is_quitting) = (Some(error), true);
            }
            (_, Err(error)) if error.kind == ErrorKind::Cancelled => {}
            (_, Err(error))
                if matches!(error.code, Code::HasEarlierVersion | Code::HasLaterVersion) =>
            {
                self.say(error.message)
            }
            (awaited, Err(error)) => {
                self.ui.popup.take_if(|_| matches!(awaited, Some(Awaited::Popup)));
                self.show_error(&error);
                // A failed open leaves the engine without a session, so start a new one.
                if let Some(Awaited::Open(_)) = awaited {
                    self.open(cas_api::SessionChoice::New, None);
                }
            }
        }
    }

    fn on_written(&mut self, request: RequestId, result: Result<Outcome, Error>) {
        let Some(pane) = self.session.panes.all.iter_mut().find(|it| it.autosave.awaits(request))
        else {
            return;
        };
        let error = match result {
            Ok(Outcome::Tab { tab, content, .. }) => {
                return pane.autosave.written(tab.version, content);
            }
            Ok(_) => return,
            Err(error) => error,
        };
        let was_failing = pane.autosave.is_failing;
        pane.autosave.refused(Instant::now(), error.code == Code::Backend);
        match pane.tab().cloned() {
            Some(tab) if error.code == Code::TabExists => {
                let (title, kind) = (format!("{:.180} (recovered)", tab.title), Some(tab.kind));
                let text = pane.text();
                self.ask(Action::Put { title, kind, text }, Awaited::Rescue(tab.id));
            }
            _ if was_failing => {}
            _ => self.show_error(
                &error.hint("Your text is still on the screen, and cas will try again."),
            ),
        }
    }

    fn on_success(&mut self, awaited: Awaited, outcome: Outcome) {
        let (panes, has_colour) = (&mut self.session.panes, self.palette.has_colour);
        let report = outcome.report();
        match (awaited, outcome) {
            (Awaited::Open(place), _) => {
                place.into_iter().for_each(|place| self.show_place(place));
                if let Some(name) = self.ui.early_theme.take() {
                    self.theme_command(&name);
                }
            }
            (Awaited::Mode(Some(level)), _) => self.on_autonomy(level),
            (Awaited::Route, Outcome::Route(route)) => self.ui.route = Some(route),
            (Awaited::Commands, Outcome::Commands { commands }) => {
                self.ui.sources.commands = commands;
                self.refresh_completion();
            }
            (Awaited::Files, Outcome::Names { names }) => {
                self.ui.sources.files = names;
                self.refresh_completion();
            }
            (Awaited::Popup, outcome) => self.fill_popup(outcome),
            (Awaited::Hits(words), Outcome::Hits { hits }) => self.show_hits(&words, hits),
            (Awaited::Review { tab, is_asked_for }, Outcome::Changes { to, hunks, .. }) => {
                match panes.of_tab(&tab).filter(|pane| is_asked_for || pane.editor.is_none()) {
                    Some(pane) if !hunks.is_empty() => {
                        let current = pane.tab().map_or(to, |tab| tab.version);
                        pane.overlay =
                            Some(Overlay::Review(Review::new(to, current, hunks, has_colour)));
                    }
                    Some(_) if is_asked_for => self.say("That version changed nothing"),
                    _ => {}
                }
            }
            (Awaited::History(tab), Outcome::History { versions }) => {
                if let Some(pane) = panes.of_tab(&tab) {
                    pane.overlay = Some(Overlay::History(History::new(versions)));
                }
                self.on_tab(TabAction::Compare { from: None, to: None }, Awaited::Version);
            }
            (Awaited::Version(tab), Outcome::Changes { to, hunks, .. }) => {
                let overlay = panes.of_tab(&tab).and_then(|pane| pane.overlay.as_mut());
                if let Some(Overlay::History(history)) = overlay {
                    history.change = Some(Review::new(to, to, hunks, has_colour));
                }
            }
            (Awaited::Rescue(old), Outcome::Tab { tab, .. }) => {
                // Reuse the old pane for the new tab, to keep anything typed since.
                let Some(at) = panes.position(&Selection::Tab(old)) else { return };
                let new = Selection::Tab(tab.id.clone());
                let (was_selected, mut pane) = (panes.selected == at, panes.all.remove(at));
                pane.rebind(tab);
                panes.all.retain(|other| other.selection() != new);
                panes.all.push(pane);
                let last = panes.all.len() - 1;
                panes.selected = if was_selected { last } else { panes.selected.min(last) };
            }
            (Awaited::Show(line), Outcome::Tab { tab, .. }) => {
                panes.select(&Selection::Tab(tab.id));
                match line {
                    Some(line) => self.show_line(line),
                    None => self.say(report),
                }
            }
            (Awaited::Saved(tab), outcome) => {
                if let Some(pane) = panes.of_tab(&tab) {
                    let version = pane.tab().map_or(1, |tab| tab.version);
                    pane.editor.iter_mut().for_each(|editor| editor.saved_version = version);
                    pane.autosave.continues = false;
                }
                let has_report = matches!(outcome, Outcome::Report { .. });
                self.say(if has_report { report } else { "Saved".into() });
            }
            (Awaited::Note, Outcome::Report { .. }) => {
                self.session.chat.note(Role::Report, &report)
            }
            (Awaited::Status, Outcome::Tab { .. } | Outcome::Report { .. }) => self.say(report),
            _ => {}
        }
    }

    pub(super) fn show_place(&mut self, place: Place) {
        match place {
            Place::Tab { tab, line, .. } => self.reopen_tab(tab, Some(line - 1)),
            Place::Chat { request } if self.session.chat.show(request) => {
                self.ui.focus = Focus::Chat
            }
            Place::Chat { .. } => self.say("That message is further back than the chat shows"),
        }
    }

    pub(super) fn reopen_tab(&mut self, tab: TabId, line: Option<usize>) {
        let action = Action::Tab { name: tab.0, action: TabAction::Reopen };
        self.after_typing(action, Awaited::Show(line));
    }

    fn show_line(&mut self, line: usize) {
        if let Some(pane) = self.session.panes.current_mut() {
            (pane.overlay, self.ui.focus) = (None, Focus::Workspace);
            pane.mark(pane.field.text().start_of(line));
        }
    }
}
