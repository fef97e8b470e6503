//! Has the model write a tab. The reply streams into a draft, and becomes a version only if it ends
//! normally and passes the postconditions.

use std::{ops::Range, path::PathBuf};

use cas_api::{Author, Code, Error, ErrorKind, Kind, Outcome, Passage, Role, Update};
use cas_ports::{Finish, Outline, Source, fill, recognise};
use cas_session::{blocking::blocking, tab_files};
use cas_store::{Draft, Tab};
use cas_tabs::{
    contracts::Approved,
    extract::{fences, patch, task::EditTask},
    query,
};
use cas_text::credentials::mask;

use crate::{
    model::{
        ask::ask,
        disclose::disclose,
        prompt::{PromptParts, Shown, Use, prompt_parts},
        stream::Reply,
    },
    plugins::advise::advise,
    turn::Turn,
};

/// How much of the text on each side of a passage the model gets to see.
const SURROUNDING_BYTES: usize = 4000;
/// A version's note is the first line of the request, cut to this many characters.
const NOTE_CHARS: usize = 200;
/// A reply with more code blocks than this is rejected before their languages are examined.
const MOST_BLOCKS: usize = 50;

/// A request to write a tab's text. It owns the data that an [`EditTask`] borrows.
#[derive(Clone)]
struct OwnedTask {
    request: String,
    tab: Tab,
    text: Option<String>,
    part: Range<usize>,
}

impl OwnedTask {
    fn job(&self) -> EditTask<'_> {
        let Self { request, tab, text, part } = self;
        EditTask { request, tab, text: text.as_deref(), part: part.clone() }
    }
}

/// Writes a new tab. The tabs that are `shown` are its context, or the material to combine into it.
pub async fn create(
    turn: &Turn,
    request: String,
    Outline { kind, title, language }: Outline,
    shown: Vec<Tab>,
    used_as: Use,
) -> Result<Outcome, Error> {
    let tab = Tab { language, ..Tab::new(turn.session.id().clone(), &title, kind) };
    let (action, combine) = match used_as {
        Use::Context => ("create", None),
        Use::Material => ("combine", Some(&*turn.services.phrases.prompts.combine)),
    };
    let system = system(turn, &tab, Some(kind_rules(turn, kind)), combine);
    let shown = shown.into_iter().map(|tab| (tab, used_as)).collect();
    let mut parts = prompt_parts(turn, system, &request, shown, false).await?;
    let material = parts.tabs.iter().filter(|shown| shown.used_as == Use::Material);
    parts.reply_size = material.map(|shown| shown.text.len()).sum();
    advise(turn, &mut parts.request, action, Some(&tab), &request).await;
    write_tab(turn, OwnedTask { request, tab, text: None, part: 0..0 }, parts).await
}

/// Opens the file as a tab, and edits that.
pub async fn edit_file(
    turn: &Turn,
    request: String,
    path: PathBuf,
    about: Vec<Tab>,
) -> Result<Outcome, Error> {
    let opened = tab_files::open(&turn.services.runners, &turn.session, path).await?;
    let Outcome::Tab { tab, .. } = opened else {
        return Err(Error::failed(Code::Bug, "opening a file gave no tab"));
    };
    let tab = turn.session.read_now(|read, own| query::find(read, own, &tab.id.0))?;
    edit(turn, request, tab, about).await
}

pub async fn edit(
    turn: &Turn,
    request: String,
    mut tab: Tab,
    about: Vec<Tab>,
) -> Result<Outcome, Error> {
    let source = turn.session.source(tab.clone()).await?;
    if tab.kind == Kind::Code {
        tab.language = language_of(turn, &source).await.or(tab.language);
    }
    let (text, phrases) = (source.content, turn.services.phrases.clone());
    let passage = turn.prompt.passage.as_ref().map(|it| locate(&text, it)).transpose()?;
    let part = passage.clone().unwrap_or(0..text.len());
    let task = OwnedTask { request, tab, text: Some(text.clone()), part };
    let (job, prompts) = (task.job(), &phrases.prompts);
    let system = match job.wants_patch() {
        true => system(turn, job.tab, None, Some(&prompts.patch)),
        false => system(turn, job.tab, Some(kind_rules(turn, job.tab.kind)), Some(&prompts.edit)),
    };
    let about = about.into_iter().map(|tab| (tab, Use::Context)).collect();
    let mut parts = prompt_parts(turn, system, job.request, about, false).await?;
    parts.reply_size = if job.wants_patch() { 0 } else { job.part.len() };

    let start = text.floor_char_boundary(job.part.start.saturating_sub(SURROUNDING_BYTES));
    let shown = &text[start..text.floor_char_boundary(job.part.end + SURROUNDING_BYTES)];
    let shown = disclose(turn, job.tab, &text, shown).await?;
    parts.tabs.push(Shown { tab: job.tab.clone(), text: shown, used_as: Use::Material });
    if let Some(passage) = passage {
        let passage = disclose(turn, job.tab, &text, &text[passage]).await?;
        parts.prepend(&prompts.passage, "", &passage);
    }
    if let Some(run) = turn.session.read_now(|read, _| Ok(read.failed_run(&job.tab.id)?))? {
        parts.prepend(&prompts.failed_run, &run.report, &mask(&run.output));
    }
    advise(turn, &mut parts.request, "edit", Some(job.tab), job.request).await;
    write_tab(turn, task, parts).await
}

fn kind_rules(turn: &Turn, kind: Kind) -> &str {
    let prompts = &turn.services.phrases.prompts;
    match kind {
        Kind::Document => &prompts.document,
        Kind::List => &prompts.list,
        Kind::Code => &prompts.code,
    }
}

fn system(turn: &Turn, tab: &Tab, kind_rules: Option<&str>, task: Option<&str>) -> String {
    let guide = tab.language.as_ref().and_then(|language| turn.services.catalog.guide(language));
    [kind_rules, guide, task].into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

async fn write_tab(turn: &Turn, task: OwnedTask, mut parts: PromptParts) -> Result<Outcome, Error> {
    let id = turn.request;
    let draft = Draft::new(id, task.tab.clone(), Author::User, String::new());
    turn.events.send(Update::Draft(query::draft_view(draft.clone())));
    let (new, language) = loop {
        let mut reply = Reply::for_draft(draft.clone(), &task.job());
        let checked = match ask(turn, &mut parts, &mut reply).await {
            Ok(finish) => check(turn, &reply, finish, task.clone()).await,
            Err(error) if error.kind == ErrorKind::Failed && !reply.text.is_empty() => {
                Err(Error { hint: error.hint, ..Error::failed(Code::ReplyComplete, error.message) })
            }
            Err(error) => Err(error),
        };
        match checked {
            Ok((new, language)) => {
                turn.record.add(Role::Reasoning, reply.reasoning);
                // Keep the text as a draft, in case storing the version fails.
                let (author, text) = (new.author().clone(), new.text().to_owned());
                turn.record.lock().draft = Some(Draft { author, text, ..draft });
                break (new, language);
            }
            Err(error) if error.code == Code::PatchApplies && parts.failed_reply.is_none() => {
                let template = &turn.services.phrases.prompts.patch_failed;
                parts.failed_reply =
                    Some([reply.text, fill(template, &[("reason", &error.message)])]);
                turn.events.send(Update::Replace { text: String::new() });
                turn.notice("The model's patch did not apply; asking once more.".into());
            }
            Err(error) => {
                reply.add_partial(&mut turn.record.lock());
                let hint = "The tab is unchanged. /retry asks again.";
                return Err(if error.code == Code::PatchApplies {
                    error.hint(hint)
                } else {
                    error
                });
            }
        }
    };

    let OwnedTask { request, mut tab, .. } = task;
    let note: String = request.lines().take(1).flat_map(str::chars).take(NOTE_CHARS).collect();
    tab.language = language.or(tab.language);
    let is_script = tab.language.as_ref().is_some_and(|l| turn.services.catalog.guide(l).is_some());
    if is_script && tab.version == 0 {
        turn.notice("If this is a cas command, /install makes it live.".into());
    }
    turn.finish(move |tx| {
        tx.store.set_failed_run(&tab.id, None)?;
        tx.write(&tab, &new, &note)
    })
    .await
}

async fn check(
    turn: &Turn,
    reply: &Reply,
    finish: Finish,
    task: OwnedTask,
) -> Result<(Approved, Option<String>), Error> {
    let (text, services) = (reply.text.replace("\r\n", "\n"), turn.services.clone());
    let mut blocks = fences::blocks(&text);
    if task.tab.kind == Kind::Code && !patch::is_one(&text, "") {
        Code::OneBlock
            .require(blocks.len() <= MOST_BLOCKS, "the reply has too many code blocks")?;
        for block in &mut blocks {
            let source =
                Source { content: block.text.clone(), tag: block.tag.clone(), name: String::new() };
            let tag = block.tag.clone().filter(|_| services.runners.is_empty());
            block.language = language_of(turn, &source).await.or(tag);
        }
    }
    let (author, patterns) = (Author::Model(reply.model.clone()), services.phrases.clone());
    blocking(move || {
        Approved::reply(&text, &blocks, &finish, author, &task.job(), &patterns.patterns)
    })
    .await
}

/// Returns the language of `source`. A runner's failure gives `None`, so that writing still works.
async fn language_of(turn: &Turn, source: &Source) -> Option<String> {
    recognise(&turn.services.runners, source).await.ok().flatten().map(|language| language.name)
}

/// Finds the selected passage in `text`. The range omits surrounding whitespace, which models drop,
/// but keeps the indentation of the first line if that line is selected in full.
fn locate(text: &str, passage: &Passage) -> Result<Range<usize>, Error> {
    let unmoved = text.get(passage.near..).filter(|rest| rest.starts_with(&passage.text));
    let found = text.match_indices(&passage.text).map(|(at, _)| at);
    let at =
        unmoved.map(|_| passage.near).or_else(|| found.min_by_key(|at| at.abs_diff(passage.near)));
    let why = "the selected text is no longer in the tab";
    let at = at.ok_or_else(|| Error::failed(Code::HasPassage, why))?;
    Code::HasPassage.require(!passage.text.trim().is_empty(), "the selection is blank")?;
    let first = at + passage.text.len() - passage.text.trim_start().len();
    let line = text[..first].rfind('\n').map_or(0, |end| end + 1);
    Ok(if line >= at { line } else { first }..at + passage.text.trim_end().len())
}
