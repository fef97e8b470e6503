//! A turn that runs a plugin's command, and serves what it needs while it runs.

mod changes;
mod layout;

use std::pin::pin;

use cas_api::{Code, Ending, Error, Outcome, Progress, Stream, TabId, Update};
use cas_ports::{
    Answer, CommandListing, HostRequest, Invocation, Launch, MOST_BYTES_PER_TOKEN, Message,
    ModelAnswer, ModelQuestion, ModelRequest, Order, Printed, Speaker, StreamEvent,
};
use cas_store::Tab;
pub(super) use changes::Changes;
use tokio::sync::mpsc::unbounded_channel;

use super::Turn;
use crate::{blocking, contracts::check_finish};

impl Turn {
    pub(super) async fn command(
        &mut self,
        listed: CommandListing,
        text: String,
        tabs: Vec<Tab>,
        selected: Option<TabId>,
    ) -> Result<Outcome, Error> {
        let (plugin, phrases) = (&listed.plugin, self.parts.phrases.clone());
        let handler = self.parts.catalog.handler(plugin).await?;
        let mut changes = Changes::new(plugin, self.session.clone(), phrases, tabs, selected);
        let invocation = Invocation {
            command: listed.name.clone(),
            text,
            input: self.prompt.attachment.clone(),
            directory: self.session.directory().to_owned(),
        };
        let (sink, mut needs) = unbounded_channel();
        let mut running = pin!(handler.run(invocation, sink));
        let (cancel, mut shown) = (self.cancel.clone(), None);
        let blocks = loop {
            tokio::select! {
                biased;
                () = cancel.cancelled() => break Err(Error::cancelled()),
                Some(need) = needs.recv() => self.serve(need, &mut changes, &mut shown).await,
                blocks = &mut running => break blocks,
            }
        };
        // What the command has not waited for.
        while let Ok(
            need @ (HostRequest::Progress(_) | HostRequest::Notice(_) | HostRequest::Log(_)),
        ) = needs.try_recv()
        {
            self.serve(need, &mut changes, &mut shown).await;
        }
        self.show_progress(&mut shown, None);
        let text = layout::markdown(&blocks?);
        // With nothing to store but the exchange, the reply need not wait for the disk.
        if changes.is_empty() && !text.is_empty() {
            self.events.send(Update::Text { text: text.clone() });
        }

        self.finish(move |desk| changes.store(desk, &listed.name, text)).await
    }

    pub(super) async fn serve(
        &mut self,
        need: HostRequest,
        changes: &mut Changes,
        shown: &mut Option<Progress>,
    ) {
        fn give<T>(answer: Answer<T>, result: Result<T, Error>) {
            let _ = answer.send(result);
        }
        let plugin = changes.plugin().to_owned();
        match need {
            HostRequest::Tabs(answer) => give(answer, Ok(changes.tabs())),
            HostRequest::Read(tab, answer) => give(answer, changes.show(&tab).await),
            HostRequest::Recent(days, answer) => give(answer, changes.recent(days).await),
            HostRequest::Origin(origin, answer) => {
                give(answer, self.consent(&plugin, &origin).await)
            }
            HostRequest::Create { title, kind, text, answer } => {
                give(answer, changes.create(&title, kind, text))
            }
            HostRequest::Update { tab, text, answer } => {
                give(answer, changes.update(&tab, text).await)
            }
            HostRequest::Get(key, answer) => {
                give(answer, changes.state().await.map(|state| state.get(&key).cloned()))
            }
            HostRequest::Keys(answer) => {
                give(answer, changes.state().await.map(|state| state.keys().cloned().collect()))
            }
            HostRequest::Set { key, value, quota, answer } => {
                give(answer, changes.set(key, value, quota).await)
            }
            HostRequest::Model(question, answer) => {
                let known = changes.credentials();
                let mask = |text: &str| cas_text::credentials::mask_with(text, known).into_owned();
                let (system, prompt) = (mask(&question.system), mask(&question.prompt));
                give(
                    answer,
                    self.ask_for_plugin(ModelQuestion { system, prompt, ..question }).await,
                )
            }
            HostRequest::Exec(launch, answer) => give(answer, self.exec(&plugin, *launch).await),
            HostRequest::Question { text, options, answer } if self.prompt.attended => {
                give(answer, self.ask_user(format!("{plugin} asks: {text}"), options, None).await)
            }
            HostRequest::Question { text, answer, .. } => {
                let why = format!("nobody is there to answer \"{text}\"");
                give(
                    answer,
                    Err(Error::refused(Code::Unattended, why).hint("Run it in a terminal.")),
                )
            }
            HostRequest::ToolRequest(_) => {}
            HostRequest::Notice(line) | HostRequest::Log(line) => self.notice(line),
            HostRequest::Progress(progress) => {
                let label = format!("{plugin}: {}", progress.label);
                self.show_progress(shown, Some(Progress { label, ..progress }))
            }
        }
    }

    async fn consent(&self, plugin: &str, origin: &str) -> Result<(), Error> {
        let refusal = Error::refused(Code::NotApproved, format!("{origin} was not approved"))
            .hint(format!("`cas plugin grant {plugin} http:{origin}` allows it from now on."));
        let options = ["no", "yes, this time", "yes, always"].map(str::to_owned).into();
        match self
            .choose(format!("Let {plugin} connect to {origin}?"), options, Some(1), refusal.clone())
            .await?
        {
            0 => Err(refusal),
            1 => Ok(()),
            _ => {
                let order = Order::Grant(plugin.to_owned(), vec![format!("http:{origin}")]);
                blocking(self.parts.catalog.prepare(order).await?.apply).await.map(drop)
            }
        }
    }

    /// A command has one line of progress at a time.
    fn show_progress(&self, shown: &mut Option<Progress>, next: Option<Progress>) {
        let label = next.as_ref().map(|next| &next.label);
        let ended = std::mem::replace(shown, next.clone()).filter(|old| Some(&old.label) != label);
        let ended = ended.map(|old| Progress { finished: true, ..old });
        ended.into_iter().chain(next).for_each(|step| self.events.send(Update::Progress(step)));
    }

    /// The model sees the plugin's words and nothing of the session.
    async fn ask_for_plugin(&mut self, question: ModelQuestion) -> Result<ModelAnswer, Error> {
        let provider = self.parts.provider.clone()?;
        let model = self.model_for(&*provider, None).await?;
        let ModelQuestion { system, prompt, max_tokens } = question;
        let messages = vec![Message::text(Speaker::User, prompt)];
        let request = ModelRequest {
            model,
            system,
            messages,
            tools: Vec::new(),
            max_output_tokens: Some(max_tokens),
        };
        let (sink, mut stream) = unbounded_channel();
        let mut generation = pin!(self.until_cancelled(provider.generate(request, sink)));
        let (mut text, mut streamed_bytes, mut ended) = (String::new(), 0, None);
        let finish = loop {
            let event = tokio::select! {
                biased;
                Some(event) = stream.recv() => event,
                finish = &mut generation, if ended.is_none() => {
                    // What is still in the channel comes first.
                    stream.close();
                    ended = Some(finish);
                    continue;
                }
                else => break ended.unwrap_or_else(|| Err(Error::cancelled())),
            };
            match event {
                StreamEvent::Text(more) => {
                    streamed_bytes += more.len();
                    text += &more;
                }
                StreamEvent::Reasoning(more) => streamed_bytes += more.len(),
                StreamEvent::TextWasReasoning => text.clear(),
                StreamEvent::Retry { .. } | StreamEvent::Progress { .. } => {}
            }
            if streamed_bytes / MOST_BYTES_PER_TOKEN > max_tokens as usize {
                let why = format!("the answer went past its limit of {max_tokens} tokens");
                break Err(Error::failed(Code::Budget, why));
            }
        };
        let usage = finish.as_ref().ok().and_then(|finish| finish.usage);
        usage.iter().for_each(|usage| self.events.send(Update::Usage(*usage)));
        let tokens = usage.map(|usage| u64::from(usage.input) + u64::from(usage.output));
        let text = finish.and_then(|finish| check_finish(&finish)).map(|()| text);
        Ok(ModelAnswer { text, tokens, streamed_bytes })
    }

    async fn exec(&self, plugin: &str, launch: Launch) -> Result<Printed, Error> {
        let program = launch.language.clone();
        let what = format!("{program} {:?} for {plugin}", launch.args);
        let unconfined = self.unconfined(&launch, &what).await?;
        let (sink, mut stream) = unbounded_channel();
        let finished =
            self.parts.sandbox.run(launch, unconfined, sink, self.cancel.clone()).await?;
        let status = match finished.ending {
            _ if finished.truncated => {
                return Err(Error::failed(
                    Code::TooMuchOutput,
                    format!("{program} printed too much"),
                ));
            }
            Ending::Exit(status) => status,
            Ending::Signal(signal) => 128 + signal,
            Ending::Cancelled => return Err(Error::cancelled()),
            Ending::TimedOut => {
                let late = Error::failed(Code::Timeout, format!("{program} timed out"));
                return Err(late.hint("CAS_RUN_TIMEOUT sets the limit, in seconds."));
            }
        };
        let mut printed = Printed { status, stdout: String::new(), stderr: String::new() };
        while let Ok((stream, text)) = stream.try_recv() {
            *if stream == Stream::Stdout { &mut printed.stdout } else { &mut printed.stderr } +=
                &text;
        }
        Ok(printed)
    }
}
