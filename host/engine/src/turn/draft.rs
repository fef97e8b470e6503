//! A turn that writes a tab. The reply streams into a draft, and becomes a version only if it
//! ends normally and passes the postconditions.

use cas_api::{Author, Error, ErrorKind, Kind, Outcome, Update};
use cas_ports::Outline;
use cas_store::{self as store, Draft, Tab};

use super::{Turn, ask::Reply};
use crate::{
    blocking,
    contracts::{Approved, Rule},
    desk,
};

/// The request is a version's note, as far as this.
const NOTE_CHARS: usize = 200;

impl Turn {
    pub(super) async fn create(
        &mut self,
        request: String,
        outline: Outline,
    ) -> Result<Outcome, Error> {
        let tab = Tab::new(self.session.id().clone(), &outline.title, outline.kind);
        self.write_tab(request, Tab { language: outline.language, ..tab }).await
    }

    pub(super) async fn edit(&mut self, request: String, tab: Tab) -> Result<Outcome, Error> {
        self.write_tab(request, tab).await
    }

    async fn write_tab(&mut self, request: String, mut tab: Tab) -> Result<Outcome, Error> {
        let (parts, editing) = (self.parts.clone(), tab.version > 0);
        let prompts = &parts.phrases.prompts;
        let form = match tab.kind {
            Kind::Document => &prompts.document,
            Kind::List => &prompts.list,
            Kind::Code => &prompts.code,
        };
        let system = if editing { format!("{form}\n\n{}", prompts.edit) } else { form.clone() };
        let brief =
            self.brief(system, &request, editing.then(|| (tab.clone(), true)), false).await?;

        let (id, time) = (self.record.exchange.request, store::now());
        let draft = Draft {
            id,
            tab: tab.clone(),
            author: Author::User,
            time,
            text: String::new(),
            problem: None,
        };
        self.events.send(Update::Draft(desk::draft_view(draft.clone())));
        let mut reply = Reply::for_draft(draft);
        let finished = self.ask(&brief, &mut reply).await;
        // From here on any failure leaves the draft behind.
        reply.leave_in(&mut self.record);
        let finish = finished.map_err(|error| match error.kind {
            ErrorKind::Failed if !reply.text.is_empty() => {
                Error { hint: error.hint, ..Rule::ReplyComplete.broken(error.message) }
            }
            _ => error,
        })?;

        let (base, checked) = (brief.tab.map(|shown| shown.text), tab.clone());
        let (new, language) = blocking(move || {
            let author = Author::Model(reply.model);
            Approved::reply(
                &reply.text,
                &finish,
                author,
                &checked,
                base.as_deref(),
                &parts.phrases.patterns,
            )
        })
        .await?;
        if let Some(draft) = &mut self.record.draft {
            new.text().clone_into(&mut draft.text);
        }
        tab.language = language.or(tab.language);
        let note: String =
            request.lines().next().unwrap_or_default().chars().take(NOTE_CHARS).collect();
        self.finish(move |desk| desk.write(&tab, &new, &note)).await
    }
}
