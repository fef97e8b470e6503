//! A turn that writes a tab. The reply streams into a draft, and becomes a version only if it
//! ends normally and passes the postconditions.

use std::{ops::Range, path::PathBuf};

use cas_api::{Author, Code, Error, ErrorKind, Kind, Outcome, Passage, Role, Update};
use cas_ports::{Finish, Outline, Source};
use cas_store::{Draft, Tab};
use cas_text::credentials::mask;

use super::{
    Turn,
    ask::Reply,
    brief::{Brief, Shown, Use},
};
use crate::{
    blocking,
    contracts::{Approved, Job},
    desk, extract, files,
    phrases::fill,
};

/// How much of the text on each side of a passage the model gets to see.
const SURROUNDING_BYTES: usize = 4000;
/// The request is a version's note, as far as this.
const NOTE_CHARS: usize = 200;
/// A reply with more is no single program, whatever their languages are.
const MOST_BLOCKS: usize = 50;

/// A request for a tab's text. It owns what a [`Job`] borrows.
#[derive(Clone)]
struct Task {
    request: String,
    tab: Tab,
    text: Option<String>,
    part: Range<usize>,
}

impl Task {
    fn job(&self) -> Job<'_> {
        let Self { request, tab, text, part } = self;
        Job { request, tab, text: text.as_deref(), part: part.clone() }
    }
}

impl Turn {
    /// `about` are the open tabs that the request speaks of.
    pub(super) async fn create(
        &mut self,
        request: String,
        outline: Outline,
        about: Vec<Tab>,
    ) -> Result<Outcome, Error> {
        self.write_new("create", request, outline, about, Use::Context).await
    }

    pub(super) async fn combine(
        &mut self,
        request: String,
        outline: Outline,
        tabs: Vec<Tab>,
    ) -> Result<Outcome, Error> {
        self.write_new("combine", request, outline, tabs, Use::Material).await
    }

    async fn write_new(
        &mut self,
        action: &'static str,
        request: String,
        Outline { kind, title, language }: Outline,
        shown: Vec<Tab>,
        used_as: Use,
    ) -> Result<Outcome, Error> {
        let tab = Tab { language, ..Tab::new(self.session.id().clone(), &title, kind) };
        let combine =
            Some(&*self.parts.phrases.prompts.combine).filter(|_| used_as == Use::Material);
        let system = self.system(&tab, Some(self.form(kind)), combine);
        let shown = shown.into_iter().map(|tab| (tab, used_as)).collect();
        let mut brief = self.brief(system, &request, shown, false).await?;
        let material = brief.tabs.iter().filter(|shown| shown.used_as == Use::Material);
        brief.reply_size = material.map(|shown| shown.text.len()).sum();
        self.advise(&mut brief, action, Some(&tab), &request).await;
        self.write_tab(Task { request, tab, text: None, part: 0..0 }, brief).await
    }

    /// Opens the file as a tab, and edits that.
    pub(super) async fn edit_file(
        &mut self,
        request: String,
        path: PathBuf,
        about: Vec<Tab>,
    ) -> Result<Outcome, Error> {
        let Outcome::Tab { tab, .. } =
            files::open(&self.parts.runners, &self.session, path).await?
        else {
            return Err(Error::failed(Code::Bug, "opening a file gave no tab"));
        };
        let tab = self.session.glance(|read, own| desk::find(read, own, &tab.id.0))?;
        self.edit(request, tab, about).await
    }

    pub(super) async fn edit(
        &mut self,
        request: String,
        mut tab: Tab,
        about: Vec<Tab>,
    ) -> Result<Outcome, Error> {
        let source = self.session.source(tab.clone()).await?;
        if tab.kind == Kind::Code {
            tab.language = self.language_of(&source).await.or(tab.language);
        }
        let (text, phrases) = (source.content, self.parts.phrases.clone());
        let passage = self.prompt.passage.as_ref().map(|it| locate(&text, it)).transpose()?;
        let part = passage.clone().unwrap_or(0..text.len());
        let task = Task { request, tab, text: Some(text.clone()), part };
        let (job, prompts) = (task.job(), &phrases.prompts);
        let system = match job.wants_patch() {
            true => self.system(job.tab, None, Some(&prompts.patch)),
            false => self.system(job.tab, Some(self.form(job.tab.kind)), Some(&prompts.edit)),
        };
        let about = about.into_iter().map(|tab| (tab, Use::Context)).collect();
        let mut brief = self.brief(system, job.request, about, false).await?;
        brief.reply_size = if job.wants_patch() { 0 } else { job.part.len() };

        let start = text.floor_char_boundary(job.part.start.saturating_sub(SURROUNDING_BYTES));
        let shown = &text[start..text.floor_char_boundary(job.part.end + SURROUNDING_BYTES)];
        let shown = self.disclose(job.tab, &text, shown).await?;
        brief.tabs.push(Shown { tab: job.tab.clone(), text: shown, used_as: Use::Material });
        if let Some(passage) = passage {
            brief.lead_with(
                &prompts.passage,
                "",
                &self.disclose(job.tab, &text, &text[passage]).await?,
            );
        }
        if let Some(run) = self.session.glance(|read, _| Ok(read.failed_run(&job.tab.id)?))? {
            brief.lead_with(&prompts.failed_run, &run.report, &mask(&run.output));
        }
        self.advise(&mut brief, "edit", Some(job.tab), job.request).await;
        self.write_tab(task, brief).await
    }

    fn form(&self, kind: Kind) -> &str {
        let prompts = &self.parts.phrases.prompts;
        match kind {
            Kind::Document => &prompts.document,
            Kind::List => &prompts.list,
            Kind::Code => &prompts.code,
        }
    }

    fn system(&self, tab: &Tab, form: Option<&str>, task: Option<&str>) -> String {
        let guide = tab.language.as_ref().and_then(|language| self.parts.catalog.guide(language));
        [form, guide, task].into_iter().flatten().collect::<Vec<_>>().join("\n\n")
    }

    async fn write_tab(&mut self, task: Task, mut brief: Brief) -> Result<Outcome, Error> {
        let id = self.record.exchange.request;
        let draft = Draft::new(id, task.tab.clone(), Author::User, String::new());
        self.events.send(Update::Draft(desk::draft_view(draft.clone())));
        let (new, language) = loop {
            let mut reply = Reply::for_draft(draft.clone(), &task.job());
            let checked = match self.ask(&mut brief, &mut reply).await {
                Ok(finish) => self.check(&reply, finish, task.clone()).await,
                Err(error) if error.kind == ErrorKind::Failed && !reply.text.is_empty() => {
                    Err(Error {
                        hint: error.hint,
                        ..Error::failed(Code::ReplyComplete, error.message)
                    })
                }
                Err(error) => Err(error),
            };
            match checked {
                Ok((new, language)) => {
                    self.record.add(Role::Reasoning, reply.reasoning);
                    // If storing it fails, it is the text to keep.
                    let (author, text) = (new.author().clone(), new.text().to_owned());
                    self.record.draft = Some(Draft { author, text, ..draft });
                    break (new, language);
                }
                Err(error) if error.code == Code::PatchApplies && brief.setback.is_none() => {
                    let template = &self.parts.phrases.prompts.patch_failed;
                    brief.setback =
                        Some([reply.text, fill(template, &[("reason", &error.message)])]);
                    self.events.send(Update::Replace { text: String::new() });
                    self.notice("The model's patch did not apply; asking once more.".into());
                }
                Err(error) => {
                    reply.leave_in(&mut self.record);
                    let is_patch = error.code == Code::PatchApplies;
                    return Err(if is_patch {
                        error.hint("The tab is unchanged. /retry asks again.")
                    } else {
                        error
                    });
                }
            }
        };

        let Task { request, mut tab, .. } = task;
        let note: String = request.lines().take(1).flat_map(str::chars).take(NOTE_CHARS).collect();
        tab.language = language.or(tab.language);
        let is_script =
            tab.language.as_ref().is_some_and(|l| self.parts.catalog.guide(l).is_some());
        if is_script && tab.version == 0 {
            self.notice("If this is a cas command, /install makes it live.".into());
        }
        self.finish(move |desk| {
            desk.store.set_failed_run(&tab.id, None)?;
            desk.write(&tab, &new, &note)
        })
        .await
    }

    async fn check(
        &self,
        reply: &Reply,
        finish: Finish,
        task: Task,
    ) -> Result<(Approved, Option<String>), Error> {
        let (text, parts) = (reply.text.replace("\r\n", "\n"), self.parts.clone());
        let mut blocks = extract::blocks(&text);
        if task.tab.kind == Kind::Code && !extract::patch::is_one(&text, "") {
            Code::OneBlock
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
        let (author, patterns) = (Author::Model(reply.model.clone()), parts.phrases.clone());
        blocking(move || {
            Approved::reply(&text, &blocks, &finish, author, &task.job(), &patterns.patterns)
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

/// Where the passage is now. Models drop the space around a text, so that is left out of it; only
/// the indentation of a first line that is there in full stays in.
fn locate(text: &str, passage: &Passage) -> Result<Range<usize>, Error> {
    let near = text.get(passage.near..).filter(|rest| rest.starts_with(&passage.text));
    let found = text.match_indices(&passage.text).map(|(at, _)| at);
    let at =
        near.map(|_| passage.near).or_else(|| found.min_by_key(|at| at.abs_diff(passage.near)));
    let at = at.ok_or_else(|| {
        Error::failed(Code::HasPassage, "the selected text is no longer in the tab")
    })?;
    Code::HasPassage.require(!passage.text.trim().is_empty(), "the selection is blank")?;
    let first = at + passage.text.len() - passage.text.trim_start().len();
    let line = text[..first].rfind('\n').map_or(0, |end| end + 1);
    Ok(if line >= at { line } else { first }..at + passage.text.trim_end().len())
}
