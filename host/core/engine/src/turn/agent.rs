//! A turn of the agent's: ask the model, carry out its calls, and go on until it makes none.

mod approval;
mod arguments;
mod calls;
mod change;
mod command;
mod conversation;
mod instructions;
mod journal;
mod ledger;
mod mandate;
mod obstacles;
pub mod plan;
mod review;
mod round;
mod schedule;
mod schema;
mod told;
mod tools;
mod undo;

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use cas_api::{Author, Autonomy, Code, Error, Outcome, Role, Update};
use cas_ports::{Project, Provider};
use cas_store::agent::{CallResult, Entry};
pub(super) use journal::Journal;
pub use mandate::{GoalPermissions, Meter};
use parking_lot::Mutex;
pub(super) use tools::server_tool_names;
pub(super) use undo::note_changed_files;

use self::{
    calls::Asked, conversation::Conversation, ledger::ReadTracker, tools::Tools, undo::UndoLog,
};
use super::{Turn, attach::decoded, compact::Summariser};
use crate::{blocking, extract::fenced, mode, phrases::fill, queue::Listener, router::Task};

/// After the same calls have had the same results this often in a row, more will not help.
const MOST_REPEATS: usize = 5;
const MOST_NAMED_FILES: usize = 10;

/// What a session keeps from turn to turn, and does not store.
#[derive(Default)]
pub struct Memory {
    ledger: Mutex<ReadTracker>,
    pub(super) summarisers: [Mutex<Summariser>; 2],
}

impl Memory {
    pub async fn finish_summaries(&self) {
        for summariser in &self.summarisers {
            Summariser::finish(summariser).await;
        }
    }
}

/// What the calls of one turn share.
struct ToolContext {
    project: Arc<Project>,
    tools: Tools,
    autonomy: Autonomy,
    /// What the user had chosen for the session when the turn began.
    chosen_autonomy: Option<Autonomy>,
    undo: Arc<UndoLog>,
    author: Author,
    /// The most bytes that one result may have.
    room: usize,
    tally: Mutex<Tally>,
    mandate: Option<Arc<GoalPermissions>>,
}

#[derive(Default)]
struct Tally {
    changed: BTreeSet<PathBuf>,
    /// Those of them that have been opened as tabs.
    opened: BTreeSet<PathBuf>,
    approved_secrets: BTreeSet<PathBuf>,
    unapproved: bool,
    /// What the user has been told that the sandbox stopped.
    obstacles: BTreeSet<String>,
    /// The code of the last call that was refused.
    refusal: Option<Code>,
}

struct Work {
    context: ToolContext,
    provider: Arc<dyn Provider>,
    conversation: Conversation,
    rounds: usize,
    /// Tokens: in, of those cached, and out.
    spent: [u64; 3],
}

impl Turn {
    pub(super) async fn agent(&mut self, task: Task) -> Result<Outcome, Error> {
        self.record.exchange.is_agent_s = true;
        let (queue, is_apart) =
            (self.session.queue.clone(), !self.prompt.history || self.prompt.autonomy.is_some());
        let _listening =
            queue.listen(if is_apart { Listener::Apart } else { Listener::Conversation });
        let mut work = self.set_up().await?;
        if self.mandate.is_none() {
            mode::follow_task(&self.prompt, &self.session).await?;
        }
        let lead = self.lead(&task, work.context.autonomy).await?;
        let spans = task.about.iter().filter(|tab| tab.file.is_none()).count() >= 2;
        let wants_plan = task.is_planned
            || (spans && work.context.autonomy == Autonomy::Confirm && self.prompt.attended);
        let text = match wants_plan {
            true => self.by_plan(&mut work, lead, task.words).await,
            false => self.work(&mut work, Entry::Said { lead, words: task.words }).await,
        };
        let changed = work.context.changed();
        let text = text.map_err(|error| {
            changed.iter().fold(error, |error, it| error.hint(format!("The agent has {it}")))
        })?;
        let report = [work.spending()].into_iter().chain(changed).collect::<Vec<_>>().join("\n");
        let unapproved = work.context.tally.lock().unapproved;
        self.finish(move |_| Ok(Outcome::Agent { text, report, unapproved })).await
    }

    pub(super) fn project(&self) -> Result<Arc<Project>, Error> {
        let [root, spill, session_folder] =
            [self.session.directory(), &self.session.spill.folder, &self.session.temporary.folder]
                .map(|it| self.parts.policy.resolve(it));
        if root.parent().is_none() {
            let error = Error::usage(
                Code::Project,
                "the agent works in a project, and this is the whole disk",
            );
            return Err(error.hint("Start cas in the project's directory."));
        }
        let (shell, sandbox) = (self.parts.shell.clone(), self.parts.sandbox.clone());
        Ok(Arc::new(Project { root, spill, session_folder, shell, sandbox }))
    }

    async fn context(&mut self, author: Author) -> Result<ToolContext, Error> {
        let (asked_for, settings) = (self.prompt.autonomy, &self.parts.settings);
        let own = self.session.glance(|_, own| Ok(own.clone()))?;
        let usual = match &self.mandate {
            Some(mandate) => mandate.autonomy(),
            None => mode::usual_autonomy(&own, &self.parts, self.prompt.history),
        };
        let autonomy =
            self.parts.policy.autonomy(asked_for.unwrap_or(usual), asked_for.is_some())?;
        let (project, room) = (self.project()?, settings.output_bytes);
        let tools = self.tools(&project).await?;
        Ok(ToolContext {
            undo: UndoLog::new(
                &self.session,
                self.record.exchange.request,
                &self.parts,
                &project.root,
            )
            .into(),
            chosen_autonomy: own.autonomy,
            project,
            tools,
            autonomy,
            author,
            room,
            tally: Mutex::default(),
            mandate: self.mandate.clone(),
        })
    }

    async fn set_up(&mut self) -> Result<Work, Error> {
        let provider = self.parts.provider.clone()?;
        let model = self.model_for(&*provider, None).await?;
        let context = self.context(Author::Model(model.clone())).await?;
        for toolbox in self.parts.toolboxes.clone() {
            tokio::spawn(async move { toolbox.prepare().await });
        }
        let (home, project, phrases) =
            (self.session.home.clone(), context.project.clone(), self.parts.phrases.clone());
        let system = move || Ok(instructions::system(&*home.disk, &project.root, &phrases.prompts));
        let (system, notices) = blocking(system).await?;
        notices.into_iter().for_each(|text| self.notice(text));

        let (mut conversation, resumes) = (Conversation::new(model, system), self.prompt.history);
        conversation.tools = self.definitions(&context.tools);
        let request = self.record.exchange.request;
        let load = move |read: &cas_store::Read, own: &cas_store::Session| {
            match resumes {
                true => conversation.load(read, &own.id)?,
                false => conversation.begin_apart(read, &own.id, request)?,
            }
            Ok(conversation)
        };
        let mut conversation = self.session.read(load).await?;
        if !self.record.images.all.is_empty() {
            self.until_cancelled(super::ask::check_sight(&*provider, &conversation.model)).await?;
            conversation.images.insert(self.record.exchange.request, decoded(&self.record.images));
        }
        self.record.journal = conversation.journal.clone();
        Ok(Work { context, provider, conversation, rounds: 0, spent: [0; 3] })
    }

    /// What goes before the user's words. In the system prompt it would cost the cached prefix.
    async fn lead(&mut self, task: &Task, autonomy: Autonomy) -> Result<String, Error> {
        let (attachment, passage) = (self.disclose_attachment(), self.disclose_passage().await?);
        let prompts = &self.parts.phrases.prompts;
        let chat = match self.prompt.history {
            true => self.session.read(|read, own| review::chat_since_agent(read, &own.id)).await?,
            false => String::new(),
        };
        let name = |tab: &cas_store::Tab| {
            tab.file
                .as_ref()
                .map_or(format!("\"{}\"", tab.title), |it| it.path.display().to_string())
        };
        let names = task.about.iter().map(name).collect::<Vec<_>>().join(", ");
        let quoted = |text: &str| if text.is_empty() { String::new() } else { fenced(text, "") };
        let pieces = [
            (&prompts.earlier_chat, quoted(&chat)),
            (&prompts.attachment, quoted(&attachment.unwrap_or_default())),
            (&prompts.excerpt, quoted(&passage.unwrap_or_default())),
            (&prompts.named_tabs, names),
            (&prompts.unsaved_tabs, self.unsaved_tabs()?),
        ];
        let pieces = pieces.iter().filter(|(_, text)| !text.is_empty());
        let pieces = pieces.map(|(template, text)| fill(template, &[("text", text)]));
        let mode = (autonomy == Autonomy::Suggest).then(|| prompts.only_suggest.clone());
        Ok(pieces.chain(self.revisions().await?).chain(mode).collect::<Vec<_>>().join("\n\n"))
    }

    /// Gives the model's last words.
    async fn work(&mut self, work: &mut Work, said: Entry) -> Result<String, Error> {
        let request = self.record.exchange.request;
        work.conversation.push(request, said);
        // After a crash, "go on" must find the task.
        self.flush().await;
        let (mut last, mut repeats) = (Vec::new(), 0);
        loop {
            if work.rounds >= self.parts.settings.max_rounds {
                let error = Error::failed(
                    Code::Rounds,
                    format!("the agent stopped after {} rounds", work.rounds),
                );
                return Err(error.hint(
                    "Another message has it go on; `max-rounds` under [agent] sets the limit.",
                ));
            }
            let (text, asked) = self.round(work).await?;
            if asked.is_empty() && !self.session.queue.has_steering(&self.session) {
                return Ok(text);
            } else if !asked.is_empty() {
                let results = self.carry_out(&work.context, &asked).await;
                let gist = |(call, result): (&Asked, &CallResult)| {
                    [call.name.clone(), call.arguments.clone(), result.content.clone()]
                };
                let now: Vec<_> = asked.iter().zip(&results).map(gist).collect();
                repeats = if std::mem::replace(&mut last, now) == last { repeats + 1 } else { 1 };
                work.conversation.push(request, Entry::Results(results));
                self.session.memory.ledger.lock().deliver();
                self.until_cancelled(async { Ok(()) }).await?;
                self.add_instructions(work, &asked);
                if self.session.servers.follow_changes().await {
                    work.context.tools = self.tools(&work.context.project).await?;
                    work.conversation.tools = self.definitions(&work.context.tools);
                }
            }
            if let Some(lead) = self.revisions().await? {
                work.conversation.push(request, Entry::Said { lead, words: String::new() });
            }
            self.take_steering(work).await;
            if repeats == MOST_REPEATS {
                let why =
                    format!("the agent made the same calls {repeats} times, with the same results");
                return Err(Error::failed(Code::NoProgress, why));
            }
            self.checkpoint(|_| {});
        }
    }

    /// The messages end once they are stored as part of this turn.
    async fn take_steering(&mut self, work: &mut Work) {
        let messages = self.session.queue.take_steering(&self.session);
        for message in &messages {
            let words = message.prompt.text.clone();
            self.record.add(Role::User, &words);
            self.record.taken_up.push(message.id);
            self.events.send(Update::Steered { text: words.clone() });
            let said = Entry::Said { lead: String::new(), words };
            work.conversation.push(self.record.exchange.request, said);
        }
        if !messages.is_empty() {
            self.flush().await;
        }
        messages.iter().for_each(|message| message.reply.end(Ok(Outcome::Nothing)));
    }

    /// A folder's own instructions come when the agent first works in it.
    fn add_instructions(&mut self, work: &mut Work, asked: &[Asked]) {
        let paths: Vec<_> =
            asked.iter().filter_map(|call| work.context.path(&*self.parts.policy, call)).collect();
        let (disk, prompts) = (&*self.session.home.disk, &self.parts.phrases.prompts);
        for lead in instructions::nested(disk, &work.context.project.root, &paths, prompts) {
            let exchange = &self.record.exchange;
            match lead {
                Ok(lead) if !work.conversation.has_lead(&lead) => work
                    .conversation
                    .push(exchange.request, Entry::Said { lead, words: String::new() }),
                Err(why) if !exchange.messages.iter().any(|it| it.text == why) => self.notice(why),
                _ => {}
            }
        }
    }

    /// `/tool`: the user calls one as the model would.
    pub(super) async fn call_tool(
        &mut self,
        name: String,
        arguments: String,
    ) -> Result<Outcome, Error> {
        let context = self.context(Author::User).await?;
        if name.is_empty() {
            let text = context.tools.listing();
            return self.finish(|_| Ok(Outcome::Text { text })).await;
        }
        let arguments = if arguments.is_empty() { "{}".into() } else { arguments };
        let mut results =
            self.carry_out(&context, &[Asked { id: "call".into(), name, arguments }]).await;
        self.session.memory.ledger.lock().forget_what_was_shown();
        let CallResult { content: text, is_error, .. } = results.remove(0);
        self.until_cancelled(async { Ok(()) }).await?;
        let refusal = context.tally.lock().refusal.take();
        match is_error {
            true => Err(match refusal {
                Some(code) => Error::refused(code, text),
                None => Error::failed(Code::Tool, text),
            }),
            false => self.finish(|_| Ok(Outcome::Text { text })).await,
        }
    }
}

impl ToolContext {
    fn near(&self, path: &std::path::Path) -> String {
        path.strip_prefix(&self.project.root).unwrap_or(path).display().to_string()
    }

    fn changed(&self) -> Option<String> {
        let mut changed = Vec::from_iter(self.tally.lock().changed.clone());
        changed.sort_by_key(|path| path.ends_with(".git"));
        let mut names: Vec<_> =
            changed.iter().take(MOST_NAMED_FILES).map(|path| self.near(path)).collect();
        names.extend(
            (changed.len() > names.len()).then(|| format!("{} more", changed.len() - names.len())),
        );
        (!names.is_empty()).then(|| format!("changed {}; /undo takes that back", names.join(", ")))
    }
}

impl Work {
    fn spending(&self) -> String {
        let [input, cached, output] = self.spent;
        let rounds = format!("{} round{}", self.rounds, if self.rounds == 1 { "" } else { "s" });
        match (cached * 100).checked_div(input) {
            Some(share) => format!("{rounds}, {input} tokens in ({share}% cached), {output} out"),
            None => rounds,
        }
    }
}
