//! Runs a plugin's call, and serves the requests that it makes of the host meanwhile.

use std::pin::pin;

use cas_api::{Code, Ending, Error, Progress, Stream, TabId, Topic, Update};
use cas_ports::{
    Answer, ExecOutput, HostRequest, Launch, MOST_BYTES_PER_TOKEN, Message, ModelAnswer,
    ModelQuestion, ModelRequest, Order, Sink, Speaker, StreamEvent,
};
use cas_session::blocking::blocking;
use cas_store::Tab;
use tokio::sync::mpsc::unbounded_channel;

use crate::{model::choice::model_for, pending::PendingChanges, turn::Turn};

/// Answers a running plugin's requests.
pub trait Serve {
    fn serve(&mut self, request: HostRequest) -> impl Future<Output = ()> + Send;
}

/// Starts a plugin's call with `start`, and serves its requests until it returns or is cancelled.
pub async fn run_plugin<T, F: Future<Output = Result<T, Error>>>(
    turn: &Turn,
    server: &mut impl Serve,
    start: impl FnOnce(Sink<HostRequest>) -> F,
) -> Result<T, Error> {
    let (sink, mut requests) = unbounded_channel();
    let mut running = pin!(start(sink));
    let result = loop {
        tokio::select! {
            biased;
            () = turn.cancel.cancelled() => break Err(Error::cancelled()),
            Some(request) = requests.recv() => server.serve(request).await,
            result = &mut running => break result,
        }
    };
    // Serve the last notifications, which the plugin sent without waiting for an answer.
    use HostRequest::{Log, Notice, Progress};
    while let Ok(request @ (Progress(_) | Notice(_) | Log(_))) = requests.try_recv() {
        server.serve(request).await;
    }
    result
}

/// Sends a result to the plugin, which may no longer be waiting.
pub fn give<T>(answer: Answer<T>, result: Result<T, Error>) {
    let _ = answer.send(result);
}

/// Serves the capabilities that commands, advisors and tools have in common.
pub struct PluginHost<'t> {
    turn: &'t Turn,
    pub changes: PendingChanges,
    progress: Option<Progress>,
}

impl<'t> PluginHost<'t> {
    /// Creates the host for one call of `plugin`, which can see only `tabs`.
    pub fn new(turn: &'t Turn, plugin: &str, tabs: Vec<Tab>, selected: Option<TabId>) -> Self {
        let (session, phrases) = (turn.session.clone(), turn.services.phrases.clone());
        let changes = PendingChanges::new(plugin, session, phrases, tabs, selected);
        Self { turn, changes, progress: None }
    }

    /// Replaces the plugin's one line of progress.
    pub fn show_progress(&mut self, next: Option<Progress>) {
        let label = next.as_ref().map(|next| &next.label);
        let ended = std::mem::replace(&mut self.progress, next.clone())
            .filter(|old| Some(&old.label) != label);
        let ended = ended.map(|old| Progress { finished: true, ..old });
        for step in ended.into_iter().chain(next) {
            self.turn.events.send(Update::Progress(step));
        }
    }
}

impl Serve for PluginHost<'_> {
    async fn serve(&mut self, request: HostRequest) {
        let (turn, changes) = (self.turn, &mut self.changes);
        let plugin = changes.plugin().to_owned();
        match request {
            HostRequest::Tabs(answer) => give(answer, Ok(changes.tabs())),
            HostRequest::Read(tab, answer) => give(answer, changes.show(&tab).await),
            HostRequest::Recent(days, answer) => give(answer, changes.recent(days).await),
            HostRequest::Origin(origin, answer) => {
                give(answer, consent(turn, &plugin, &origin).await)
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
                let masked = ModelQuestion { system, prompt, ..question };
                give(answer, ask_for_plugin(turn, masked).await)
            }
            HostRequest::Exec(launch, answer) => give(answer, exec(turn, &plugin, *launch).await),
            HostRequest::Question { text, options, answer } if turn.prompt.attended => {
                give(answer, turn.ask_user(Topic::FromPlugin { plugin, text }, options, None).await)
            }
            HostRequest::Question { text, answer, .. } => {
                let why = format!("nobody is there to answer \"{text}\"");
                let refusal = Error::refused(Code::Unattended, why).hint("Run it in a terminal.");
                give(answer, Err(refusal))
            }
            HostRequest::ToolRequest(_) => {}
            HostRequest::Notice(line) | HostRequest::Log(line) => turn.notice(line),
            HostRequest::Progress(progress) => {
                let label = format!("{plugin}: {}", progress.label);
                self.show_progress(Some(Progress { label, ..progress }))
            }
        }
    }
}

async fn consent(turn: &Turn, plugin: &str, origin: &str) -> Result<(), Error> {
    let refusal = Error::refused(Code::NotApproved, format!("{origin} was not approved"))
        .hint(format!("`cas plugin grant {plugin} http:{origin}` allows it from now on."));
    let options = ["no", "yes, this time", "yes, always"].map(str::to_owned).into();
    let topic = Topic::Connect { plugin: plugin.into(), origin: origin.into() };
    match turn.ask_user(topic, options, Some(1)).await?.unwrap_or(0) {
        0 => Err(refusal),
        1 => Ok(()),
        _ => {
            let order = Order::Grant(plugin.to_owned(), vec![format!("http:{origin}")]);
            blocking(turn.services.catalog.prepare(order).await?.apply).await.map(drop)
        }
    }
}

/// Asks the model a plugin's question. The model sees nothing else of the session.
async fn ask_for_plugin(turn: &Turn, question: ModelQuestion) -> Result<ModelAnswer, Error> {
    let provider = turn.services.provider.clone()?;
    let model = model_for(turn, &*provider, None).await?;
    let ModelQuestion { system, prompt, max_tokens } = question;
    let messages = vec![Message::text(Speaker::User, prompt)];
    let max_output_tokens = Some(max_tokens);
    let request = ModelRequest { model, system, messages, tools: Vec::new(), max_output_tokens };
    let (sink, mut stream) = unbounded_channel();
    let mut generation = pin!(turn.until_cancelled(provider.generate(request, sink)));
    let (mut text, mut streamed_bytes, mut ended) = (String::new(), 0, None);
    let finish = loop {
        let event = tokio::select! {
            biased;
            Some(event) = stream.recv() => event,
            finish = &mut generation, if ended.is_none() => {
                // Handle the events that are still in the channel before ending.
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
    usage.iter().for_each(|usage| turn.events.send(Update::Usage(*usage)));
    let tokens = usage.map(|usage| u64::from(usage.input) + u64::from(usage.output));
    let text = finish.and_then(|finish| finish.check()).map(|()| text);
    Ok(ModelAnswer { text, tokens, streamed_bytes })
}

async fn exec(turn: &Turn, plugin: &str, launch: Launch) -> Result<ExecOutput, Error> {
    let program = launch.language.clone();
    let what = format!("{program} {:?} for {plugin}", launch.args);
    let unconfined = turn.confirm_unconfined(&launch, what).await?;
    let (sink, mut stream) = unbounded_channel();
    let finished = turn.services.sandbox.run(launch, unconfined, sink, turn.cancel.clone()).await?;
    let status = match finished.ending {
        _ if finished.truncated => {
            return Err(Error::failed(Code::TooMuchOutput, format!("{program} printed too much")));
        }
        Ending::Exit(status) => status,
        Ending::Signal(signal) => 128 + signal,
        Ending::Cancelled => return Err(Error::cancelled()),
        Ending::TimedOut => {
            let late = Error::failed(Code::Timeout, format!("{program} timed out"));
            return Err(late.hint("CAS_RUN_TIMEOUT sets the limit, in seconds."));
        }
    };
    let mut printed = ExecOutput { status, stdout: String::new(), stderr: String::new() };
    while let Ok((stream, text)) = stream.try_recv() {
        *if stream == Stream::Stdout { &mut printed.stdout } else { &mut printed.stderr } += &text;
    }
    Ok(printed)
}
