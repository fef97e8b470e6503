//! Asks plugins for completions. Only one such request is in flight at a time.

use cas_api::{Action, Error, Outcome};

use super::{Awaited, Workbench};
use crate::composer::Query;

impl Workbench {
    /// Asks about the text at the cursor, unless the answer for that text is already here.
    pub(super) fn ask_for_suggestions(&mut self) {
        let sources = &mut self.ui.sources;
        sources.completes_mentions = self.session.state.extensions.completes_mentions;
        let query = Query::at(&self.ui.composer.field, sources);
        sources.suggested.take_if(|(answered, _)| Some(&*answered) != query.as_ref());
        if let Some(query) = query
            && sources.suggested.is_none()
            && !self.awaited.values().any(|it| matches!(it, Awaited::Suggestions(_)))
        {
            let Query { command, typed } = query.clone();
            self.ask(Action::Complete { command, typed }, Awaited::Suggestions(query));
        }
    }

    /// Adds an answer to the menu. If the text has changed since, it asks again instead.
    pub(super) fn on_suggestions(&mut self, query: Query, result: Result<Outcome, Error>) {
        let suggestions = match result {
            Ok(Outcome::Completions { completions }) => completions,
            _ => Vec::new(),
        };
        self.ui.sources.suggested = Some((query, suggestions));
        let before = self.ui.composer.completion.take();
        self.refresh_completion();
        // The choice that the user has moved to stays selected.
        if let (Some(before), Some(menu)) = (before, &mut self.ui.composer.completion)
            && let Some(chosen) = before.picker.chosen()
        {
            menu.picker.select(|value| *value == chosen.value);
            menu.is_complete = before.is_complete;
        }
    }
}
