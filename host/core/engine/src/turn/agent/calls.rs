//! Carries out the calls of one reply, and serves what each needs while it runs.

use std::{
    path::{Path, PathBuf},
    pin::pin,
    sync::Arc,
};

use cas_api::{
    Activity, Call, CallState, Code, Diff, Error, ErrorKind, RequestId, Role, TabId, Update,
};
use cas_ports::{
    Access, AgentPolicy, Answer, Footprint, HostRequest, Reach, ToolRequest, ToolUse, Toolbox,
};
use cas_store::{Message, agent::CallResult};
use cas_text::{
    credentials::{self, MASK},
    excerpt,
};
use serde_json::{Map, Value};
use tokio::sync::{Mutex, mpsc::unbounded_channel, watch};
use tokio_util::sync::CancellationToken;

use super::{ToolContext, schedule, undo::with_heartbeat};
use crate::{
    Events, Services, blocking, desk,
    secrets::holds_secret,
    session::Session,
    turn::{Turn, command::Changes},
};

const TITLE_CHARS: usize = 160;
/// How much of a result the chat has.
pub const SHOWN_BYTES: usize = 1500;
const MOST_CALLS: usize = 200;

pub struct Asked {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

/// What the calls of one reply work with.
pub struct CallBatch<'c> {
    pub context: &'c ToolContext,
    pub parts: Arc<Services>,
    pub session: Session,
    pub events: Events,
    pub cancel: CancellationToken,
    pub request: RequestId,
    /// Whoever holds it has the user's ear.
    pub turn: Mutex<&'c mut Turn>,
    /// Which of the calls have ended.
    pub ended: watch::Sender<Vec<bool>>,
}

/// One call.
pub struct Job<'j> {
    pub batch: &'j CallBatch<'j>,
    pub number: usize,
    pub call: Call,
    /// What the user has said to it.
    pub approval: Option<String>,
    pub diffs: Vec<String>,
    /// What it had printed when it was interrupted.
    pub so_far: String,
    /// The tabs that it has read, and their versions.
    pub read_tabs: Vec<(TabId, u64)>,
    /// Values to mask in its result, besides those that look like credentials. `None` if the user has
    /// agreed that it shows secrets.
    pub credentials: Option<Vec<String>>,
}

impl Asked {
    fn fields(&self) -> Map<String, Value> {
        serde_json::from_str(&self.arguments).unwrap_or_default()
    }

    fn title(&self) -> String {
        let fields = self.fields();
        let main = ["command", "pattern", "path", "title"]
            .iter()
            .filter_map(|key| fields.get(*key)?.as_str());
        let main = main.collect::<Vec<_>>().join(" ");
        let shown = if main.is_empty() && !fields.is_empty() { &self.arguments } else { &main };
        let words = [&*self.name].into_iter().chain(shown.split_whitespace()).take(TITLE_CHARS);
        let title = words.collect::<Vec<_>>().join(" ");
        if title.chars().count() > TITLE_CHARS {
            format!("{title:.TITLE_CHARS$}…")
        } else {
            title
        }
    }
}

impl ToolContext {
    fn footprint(&self, policy: &dyn AgentPolicy, call: &Asked) -> Footprint {
        let path = call.fields().remove("path").unwrap_or_default();
        let path = path.as_str().unwrap_or_default();
        match self.tools.get(&call.name).map(|(_, offered, _)| offered.access) {
            None | Some(Some(Access::Nothing)) => Footprint::Nothing,
            Some(Some(Access::Read)) => {
                Footprint::Read(policy.resolve(&self.project.to_read(path)))
            }
            Some(Some(Access::Write)) => {
                Footprint::Write(policy.resolve(&self.project.root.join(path)))
            }
            Some(None) => Footprint::Anything,
        }
    }

    pub fn path(&self, policy: &dyn AgentPolicy, call: &Asked) -> Option<PathBuf> {
        match self.footprint(policy, call) {
            Footprint::Read(path) | Footprint::Write(path) => Some(path),
            _ => None,
        }
    }
}

impl Turn {
    /// Every call gets a result, also after a cancel.
    pub(super) async fn carry_out(
        &mut self,
        context: &ToolContext,
        asked: &[Asked],
    ) -> Vec<CallResult> {
        let (mut results, mut rest) = (Vec::new(), asked);
        while !rest.is_empty() {
            // Up to and with the next barrier, after which the paths may lead elsewhere.
            let mut footprints = Vec::new();
            for call in rest.iter().take(MOST_CALLS) {
                let footprint = context.footprint(&*self.parts.policy, call);
                // A link that leads nowhere yet may lead to what an earlier call makes.
                let is_loose = matches!(&footprint, Footprint::Read(path) | Footprint::Write(path) if path.ancestors().any(Path::is_symlink));
                if is_loose && !footprints.is_empty() {
                    break;
                }
                footprints.push(footprint);
                if is_loose || footprints.last().is_some_and(schedule::is_barrier) {
                    break;
                }
            }
            let (now, later) = rest.split_at(footprints.len());
            if footprints.last() == Some(&Footprint::Anything) {
                self.checkpoint(|_| {});
            }
            let batch = CallBatch {
                context,
                parts: self.parts.clone(),
                session: self.session.clone(),
                events: self.events.clone(),
                cancel: self.cancel.clone(),
                request: self.record.exchange.request,
                turn: Mutex::new(self),
                ended: watch::Sender::new(vec![false; now.len()]),
            };
            let done =
                schedule::run(&footprints, |at| batch.call(at, &now[at], &footprints[at])).await;
            for (result, messages) in done {
                results.push(result);
                self.record.exchange.messages.extend(messages);
            }
            rest = later;
        }
        results
    }
}

impl<'c> CallBatch<'c> {
    /// With what the chat is to keep of it.
    async fn call(
        &'c self,
        number: usize,
        asked: &Asked,
        footprint: &Footprint,
    ) -> (CallResult, Vec<Message>) {
        let (activity, path) = match footprint.clone() {
            Footprint::Read(path) => (Activity::Read, Some(path)),
            Footprint::Write(path) => (Activity::Write, Some(path)),
            _ => (Activity::Other, None),
        };
        let (id, tool, title) = (asked.id.clone(), asked.name.clone(), asked.title());
        let call = Call {
            id,
            tool,
            title,
            activity,
            path,
            state: CallState::Running,
            text: String::new(),
        };
        self.events.send(Update::Call(call.clone()));
        let mut job = Job {
            batch: self,
            number,
            call,
            approval: None,
            diffs: Vec::new(),
            so_far: String::new(),
            read_tabs: Vec::new(),
            credentials: Some(Vec::new()),
        };
        let (text, is_error) = match job.run(asked, footprint).await {
            Ok(text) if text.trim().is_empty() => ("[no output]".into(), false),
            Ok(text) => (text, false),
            Err(error) if error.kind == ErrorKind::Cancelled => {
                (format!("{}The user has interrupted this call.", job.so_far), true)
            }
            Err(error) => {
                if error.code == Code::Planted {
                    self.turn.lock().await.notice(error.message.clone());
                }
                if error.kind == ErrorKind::Refused {
                    self.context.tally.lock().refusal = Some(error.code.clone());
                }
                (error.to_string(), true)
            }
        };
        if !is_error && text.len() <= self.context.room {
            self.session.memory.ledger.lock().tabs_on_the_way.append(&mut job.read_tabs);
        }
        let content = job.shorten(text, self.context.room).await;
        let content = job.mask(content, is_error && asked.arguments.contains(MASK));
        let (state, role) = if is_error {
            (CallState::Failed, Role::FailedCall)
        } else {
            (CallState::Done, Role::Call)
        };
        let call = Call { state, text: excerpt(&content, SHOWN_BYTES, "…"), ..job.call };
        let mut messages = vec![Message::new(role, format!("{}\n{}", call.title, call.text))];
        messages.extend(job.diffs.into_iter().map(|diff| Message::new(Role::Diff, diff)));
        self.events.send(Update::Call(call));
        self.ended.send_modify(|ended| ended[number] = true);
        (CallResult { id: asked.id.clone(), content, is_error, approval: job.approval }, messages)
    }

    async fn shorten(&self, text: String, room: usize) -> String {
        if text.len() <= room {
            return text;
        }
        self.session.home.checkpoints.note_growth();
        let (spill, phrases) = (self.session.spill.clone(), self.parts.phrases.clone());
        let shortened = blocking(move || Ok(spill.shorten(text, room, &phrases.prompts))).await;
        shortened.unwrap_or_else(|error| error.message)
    }
}

fn give<T>(answer: Answer<T>, result: Result<T, Error>) {
    let _ = answer.send(result);
}

/// A program would take the mask for the credential, and might write it to a file.
pub fn refuse_mask(text: &str) -> Result<(), Error> {
    Code::NoMask.require(
        !text.contains(MASK),
        "it was not run, because it has a mask in place of a credential",
    )
}

impl Job<'_> {
    pub async fn shorten(&self, mut text: String, room: usize) -> String {
        if text.len() > room && self.credentials.is_some() {
            let mask = move || Ok(credentials::mask_private_keys(&text).into_owned());
            text = blocking(mask).await.unwrap_or_else(|error| error.message);
        }
        self.batch.shorten(text, room).await
    }

    /// The model is told what a mask is if the result has one, or if it `has_tripped` over one.
    fn mask(&self, text: String, has_tripped: bool) -> String {
        // Colour codes would stand between a credential and its name.
        let plain = text.contains('\x1b').then(|| cas_api::CleanText::stripped(&text));
        let plain = plain.as_deref().unwrap_or(&text);
        let masked = self.credentials.as_ref().map(|known| credentials::mask_with(plain, known));
        match masked.filter(|masked| has_tripped || masked.contains(MASK)) {
            Some(masked) => format!("{masked}\n{}", self.batch.parts.phrases.prompts.masked),
            None => text,
        }
    }

    async fn run(&mut self, asked: &Asked, footprint: &Footprint) -> Result<String, Error> {
        let CallBatch { context, parts, session, cancel, .. } = self.batch;
        let unknown =
            || Error::usage(Code::Tool, format!("there is no tool called {}", asked.name));
        let (toolbox, offered, parameters) = context.tools.get(&asked.name).ok_or_else(unknown)?;
        let arguments = parameters.fit(&asked.arguments)?;
        let asked = &Asked { id: asked.id.clone(), name: asked.name.clone(), arguments };
        (!cancel.is_cancelled()).then_some(()).ok_or_else(Error::cancelled)?;
        let has_effect = matches!(footprint, Footprint::Anything | Footprint::Write(_));
        if has_effect && session.queue.has_steering(session) {
            return Err(Error::failed(
                Code::Steered,
                "It was not run, because the user has sent a message.",
            ));
        }
        parts.policy.admit(&asked.name, toolbox.place())?;
        if toolbox.reach() != Reach::Nowhere {
            refuse_mask(&asked.arguments)?;
            self.approve_tool(&**toolbox, asked).await?;
            self.batch.note_irreversible(format!("what {} did", self.call.title)).await?;
        }
        let call = ToolUse {
            name: offered.tool.name.clone(),
            arguments: asked.arguments.clone(),
            room: context.room,
            project: context.project.clone(),
            footprint: footprint.clone(),
        };
        let mut changes = self.changes(&**toolbox)?;
        let (sink, mut needs) = unbounded_channel();
        let mut running = pin!(toolbox.call(call, sink));
        let checkpoint =
            if toolbox.may_write() { self.begin_checkpoint(None).await? } else { None };
        let serving = async {
            loop {
                tokio::select! {
                    biased;
                    () = cancel.cancelled() => break Err(Error::cancelled()),
                    Some(need) = needs.recv() => self.serve(need, footprint, &mut changes).await,
                    text = &mut running => break text,
                }
            }
        };
        let text = with_heartbeat(checkpoint.as_ref(), serving).await;
        self.end_checkpoint(checkpoint).await;
        Ok(text? + &self.store_changes(changes).await?)
    }

    /// The tools see no secret tab.
    fn changes(&self, toolbox: &dyn Toolbox) -> Result<Changes, Error> {
        let CallBatch { session, parts, .. } = self.batch;
        let (tabs, active) = session.glance(|read, own| {
            let tabs =
                desk::open_tabs(read, own)?.into_iter().filter(|tab| !holds_secret(read, tab));
            Ok((tabs.collect(), own.active.clone()))
        })?;
        Ok(Changes::new(toolbox.name(), session.clone(), parts.phrases.clone(), tabs, active))
    }

    async fn serve(&mut self, need: HostRequest, footprint: &Footprint, changes: &mut Changes) {
        let ledger = &self.batch.session.memory.ledger;
        let shared = || {
            Error::usage(
                Code::Declared,
                "a tool that declares its `access` runs beside others, and cannot do this",
            )
        };
        match need {
            HostRequest::ToolRequest(ToolRequest::Secret(path, answer)) => {
                give(answer, self.approve_secret(path).await)
            }
            HostRequest::ToolRequest(ToolRequest::Read(path, file, answer)) => {
                if let (Some(known), Ok(text)) =
                    (&mut self.credentials, str::from_utf8(&file.content))
                {
                    known.extend(credentials::private_key_lines(text));
                }
                ledger.lock().note(&path, file);
                give(answer, Ok(()))
            }
            HostRequest::ToolRequest(ToolRequest::Shown(path, bytes, answer)) => {
                ledger.lock().will_show(&path, bytes);
                give(answer, Ok(()))
            }
            HostRequest::ToolRequest(ToolRequest::Recall(path, tag, answer)) => {
                give(answer, Ok(ledger.lock().recall(&path, &tag)))
            }
            HostRequest::ToolRequest(ToolRequest::Change(change, answer)) => {
                give(answer, self.change_file(*change).await)
            }
            HostRequest::ToolRequest(ToolRequest::Shell(job, answer)) => {
                give(answer, self.run_command(*job).await)
            }
            HostRequest::Create { answer, .. } if *footprint != Footprint::Anything => {
                give(answer, Err(shared()))
            }
            HostRequest::Update { answer, .. } | HostRequest::Set { answer, .. }
                if *footprint != Footprint::Anything =>
            {
                give(answer, Err(shared()))
            }
            HostRequest::Progress(progress) => self.show(&progress.label),
            need => {
                if let HostRequest::Read(tab, _) = &need {
                    self.read_tabs
                        .extend(changes.version(tab).map(|version| (tab.clone(), version)));
                }
                self.batch.turn.lock().await.serve(need, changes, &mut None).await
            }
        }
    }

    /// What it has to say while it runs.
    pub fn show(&self, text: &str) {
        self.batch.events.send(Update::Call(Call { text: text.to_owned(), ..self.call.clone() }));
    }

    pub fn show_diff(&mut self, text: String, applied: bool) {
        self.diffs.push(text.clone());
        self.batch.events.send(Update::Diff(Diff { call: self.call.id.clone(), text, applied }));
    }
}
