//! A turn that writes a tab. The reply streams into a draft, and becomes a version only if it
//! ends normally and passes the postconditions.

use cas_api::{Author, Error, ErrorKind, Kind, Outcome, Update};
use cas_ports::{Finish, Outline, Source};
use cas_store::{self as store, Draft, Tab};

use super::{Turn, ask::Reply};
use crate::{
    blocking,
    contracts::{Approved, Job, Rule},
    desk, extract,
};

/// The request is a version's note, as far as this.
const NOTE_CHARS: usize = 200;
/// A reply with more is no single program, whatever their languages are.
const MOST_BLOCKS: usize = 50;

impl Turn {
    /// `about` is an open tab that the request speaks of.
    pub(super) async fn create(
        &mut self,
        request: String,
        outline: Outline,
        about: Option<Tab>,
    ) -> Result<Outcome, Error> {
        let tab = Tab::new(self.session.id().clone(), &outline.title, outline.kind);
        self.write_tab(request, Tab { language: outline.language, ..tab }, about).await
    }

    pub(super) async fn edit(&mut self, request: String, mut tab: Tab) -> Result<Outcome, Error> {
        if tab.kind == Kind::Code {
            let source = self.session.source(tab.clone()).await?;
            tab.language = self.language_of(&source).await.or(tab.language);
        }
        self.write_tab(request, tab.clone(), Some(tab)).await
    }

    async fn write_tab(
        &mut self,
        request: String,
        mut tab: Tab,
        shown: Option<Tab>,
    ) -> Result<Outcome, Error> {
        let (prompts, editing) = (&self.parts.phrases.prompts, tab.version > 0);
        let form = match tab.kind {
            Kind::Document => &prompts.document,
            Kind::List => &prompts.list,
            Kind::Code => &prompts.code,
        };
        let guide = tab.language.as_ref().and_then(|language| self.parts.catalog.guide(language));
        let pieces = [Some(form.as_str()), guide, editing.then_some(&prompts.edit)];
        let system = pieces.into_iter().flatten().collect::<Vec<_>>().join("\n\n");
        let brief =
            self.brief(system, &request, shown.map(|shown| (shown, editing)), false).await?;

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

        let note: String =
            request.lines().next().unwrap_or_default().chars().take(NOTE_CHARS).collect();
        let base = brief.tab.filter(|shown| shown.editing).map(|shown| shown.text);
        let (new, language) = self.check(reply, finish, request, tab.clone(), base).await?;
        if let Some(draft) = &mut self.record.draft {
            new.text().clone_into(&mut draft.text);
        }
        tab.language = language.or(tab.language);
        let is_script =
            tab.language.as_ref().is_some_and(|l| self.parts.catalog.guide(l).is_some());
        if is_script && !editing {
            self.notice("If this is a cas command, /install makes it live.".into());
        }
        self.finish(move |desk| desk.write(&tab, &new, &note)).await
    }

    async fn check(
        &self,
        reply: Reply,
        finish: Finish,
        request: String,
        tab: Tab,
        base: Option<String>,
    ) -> Result<(Approved, Option<String>), Error> {
        let (text, parts) = (reply.text.replace("\r\n", "\n"), self.parts.clone());
        let mut blocks = extract::blocks(&text);
        if tab.kind == Kind::Code {
            Rule::OneBlock
                .require(blocks.len() <= MOST_BLOCKS, "the reply has too many code blocks")?;
            for block in &mut blocks {
                let source = Source {
                    content: block.text.clone(),
                    tag: block.tag.clone(),
                    name: String::new(),
                };
                let tag = block.tag.clone().filter(|_| parts.runners.is_empty());
                block.language = self.language_of(&source).await.or(tag);
            }
        }
        blocking(move || {
            let job = Job { request: &request, tab: &tab, base: base.as_deref() };
            Approved::reply(
                &text,
                &blocks,
                &finish,
                Author::Model(reply.model),
                &job,
                &parts.phrases.patterns,
            )
        })
        .await
    }

    /// Writing code does not depend on being able to run it, so a runner's failure is no answer.
    async fn language_of(&self, source: &Source) -> Option<String> {
        crate::recognise(&self.parts.runners, source)
            .await
            .ok()
            .flatten()
            .map(|language| language.name)
    }
}
