//! Dispatches requests so that none waits for a slower kind. Answers and cancels are handled at
//! once, tab actions in order, messages one at a time, and each lookup in its own task.

use std::{pin::pin, sync::Arc};

use cas_api::{
    Action, Client, Code, Error, ErrorKind, Outcome, Prompt, Request, RequestId, Requests, Update,
};
use cas_os::watch::FileWatch;
use cas_ports::ServiceSource;
use cas_router::{plan::Plan, slash::about_running_work};
use cas_session::{
    blocking::{blocking, bug},
    environment::Environment,
    events::{Answer, Events},
    queue::QueuedMessage,
    session::Session,
    tab_files,
};
use cas_store::Store;
use tokio::{
    sync::mpsc::{UnboundedReceiver, unbounded_channel},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use crate::{
    actions, hooks,
    memory::Memory,
    message,
    model::{choice, providers},
    nested::Nested,
    plugins::complete::complete,
    trace,
    turn::{OpenSession, Turn},
};

const MOST_REASON_BYTES: usize = 64 << 10;

/// Starts an engine on the current tokio runtime. The returned [`Events`] sends updates that belong
/// to no request. `open_store` runs on a thread where it may block.
pub fn start(
    source: ServiceSource,
    env: Arc<Environment>,
    open_store: impl FnOnce() -> Result<Arc<Store>, Error> + Send + 'static,
) -> (Client, Events) {
    let ((requests, mut inbox), (ordered, queue)) =
        (unbounded_channel::<Request>(), unbounded_channel());
    let (events, outbox) = Events::new();
    let open = Err(Error::usage(Code::NoSession, "no session is open"));
    let dispatcher = Dispatcher { source, env, events: events.clone(), open, running: None };
    let (lane, own) = (tokio::spawn(dispatcher.run(open_store, queue)), events.clone());
    tokio::spawn(async move {
        let mut cancel = CancellationToken::new();
        while let Some(request) = inbox.recv().await {
            if let Action::Answer { question, choice, reason, revision } = request.action {
                let short = |words: String| cas_text::excerpt(&words, MOST_REASON_BYTES, "…");
                own.answer(question, Answer { choice, reason: reason.map(short), revision });
                own.of(request.id).end(Ok(Outcome::Nothing));
                continue;
            } else if request.action == Action::Cancel {
                std::mem::take(&mut cancel).cancel();
            }
            let _ = ordered.send((request, cancel.child_token()));
        }
        cancel.cancel();
        drop(ordered);
        let _ = lane.await;
        own.close();
    });
    (Client { requests: Requests::new(requests), events: outbox }, events)
}

/// Takes one client's requests in order, and works on one message at a time.
struct Dispatcher {
    source: ServiceSource,
    env: Arc<Environment>,
    events: Events,
    open: Result<OpenSession, Error>,
    running: Option<Running>,
}

struct Running {
    id: RequestId,
    /// The session that the message belongs to. The client may have opened another since.
    open: OpenSession,
    reply: Events,
    cancel: CancellationToken,
    /// Each turn runs in its own task, so that a panic fails only that turn.
    task: JoinHandle<Result<Outcome, Error>>,
}

impl Dispatcher {
    async fn run(
        mut self,
        open_store: impl FnOnce() -> Result<Arc<Store>, Error> + Send + 'static,
        mut queue: UnboundedReceiver<(Request, CancellationToken)>,
    ) {
        // Reading the plugins' index and opening the store take about as long, so they overlap.
        let (store, _) = tokio::join!(blocking(open_store), async { (self.source)() });
        let mut watch = FileWatch::default();
        'requests: loop {
            let watched = self.open.as_ref().ok().filter(|it| it.session.is_watched());
            let mut change = pin!(outside_change(watched.map(|it| it.session.clone()), &mut watch));
            // A lookup comes with every key and changes nothing, so the same wait goes on after it.
            let mut was_lookup = true;
            while std::mem::take(&mut was_lookup) {
                tokio::select! {
                    biased;
                    result = turn_end(&mut self.running) => self.end_turn(result).await,
                    session = &mut change => self.catch_up(&session).await,
                    next = queue.recv() => {
                        let Some((request, cancel)) = next else { break 'requests };
                        was_lookup = request.action.is_lookup();
                        self.on_request(&store, request, cancel).await
                    }
                }
            }
        }
        while self.running.is_some() {
            let result = turn_end(&mut self.running).await;
            self.end_turn(result).await;
        }
        if let Ok(OpenSession { session, memory, plugins, .. }) = self.open {
            // A client that does not watch will be gone before a summary could be made again.
            if !session.is_watched() {
                memory.finish_summaries().await;
            }
            plugins.close().await;
            session.close().await;
        }
    }

    async fn on_request(
        &mut self,
        store: &Result<Arc<Store>, Error>,
        request: Request,
        cancel: CancellationToken,
    ) {
        let Request { id, action, directory } = request;
        let reply = self.events.of(id);
        if let (Action::Send(prompt), Some(running)) = (&action, &self.running)
            && let Some(plan) = about_running_work(&prompt.text)
        {
            let shown = match plan {
                Plan::Jobs(words) => running.open.plugins.jobs.command(&words).await,
                Plan::Subagents(words) => running.open.plugins.subagents.command(&words),
                _ => Ok(String::new()),
            };
            return reply.end(
                shown.map(|text| reply.send(Update::Notice { text })).map(|()| Outcome::Nothing),
            );
        }
        let message = |prompt, only_steers| QueuedMessage {
            id,
            prompt,
            directory: directory.clone(),
            reply: reply.clone(),
            cancel,
            only_steers,
        };
        let open = self
            .open
            .clone()
            .map(|it| OpenSession { session: it.session.with_directory(directory.clone()), ..it });
        match (action, open) {
            (Action::Open { directory, session, watch }, previous) => {
                previous.iter().for_each(|it| it.session.stop_watching());
                let (env, events) = (self.env.clone(), self.events.clone());
                let opened =
                    Session::open(store.clone(), env, &directory, session, events, watch).await;
                if let Some(session) = opened.as_ref().ok().filter(|_| watch) {
                    session.follow((self.source)().ok()).await;
                }
                previous.iter().for_each(|it| self.close_plugins_if_left(it));
                let windows = previous.map(|it| it.memory.windows.clone()).unwrap_or_default();
                let memory = Arc::new(Memory { windows, ..Memory::default() });
                self.open = opened
                    .map(|session| OpenSession { memory, ..OpenSession::new(session, &Nested) });
                if watch && let (Ok(open), Ok(services)) = (&self.open, (self.source)()) {
                    // Listing the hooks may have to load scripts, which must not hold up the client.
                    let turn = Turn::in_background(services, open.clone());
                    tokio::spawn(async move { hooks::session::start(&turn).await });
                }
                reply.end(self.open.clone().map(|_| Outcome::Nothing));
            }
            (Action::Cancel, open) => {
                let running = self.running.as_ref().map(|it| &it.open);
                for OpenSession { session, queue, .. } in running.into_iter().chain(&open) {
                    queue.hold(session, |message| message.cancel.is_cancelled()).await;
                }
                reply.end(Ok(Outcome::Nothing));
            }
            (_, Err(error)) => reply.end(Err(error)),
            (Action::Withdraw(id), Ok(open)) => {
                let withdrawn = withdraw(self.running.as_ref(), &open, id).await;
                reply.end(withdrawn.map(|()| Outcome::Nothing))
            }
            (Action::Steer(text), Ok(open)) => {
                let prompt = Prompt { text, ..Prompt::default() };
                open.queue.add(message(prompt, true), &open.session).await
            }
            (Action::Send(prompt), Ok(open)) if self.running.is_some() => {
                open.queue.add(message(prompt, false), &open.session).await
            }
            (Action::Send(prompt), Ok(open)) => {
                self.begin_turn(message(prompt, false), open, false)
            }
            (Action::Prepare, Ok(open)) => {
                let services = (self.source)();
                let prepare = async move |reply: &Events| {
                    let services = services?;
                    let source = cas_session::provider::current(&open.session, &services);
                    match choice::prepare(&services, &source, reply).await {
                        Err(error) => Err(providers::with_remedy(&services, &source, error).await),
                        ready => ready,
                    }
                };
                tokio::spawn(async move { reply.end(prepare(&reply).await) });
            }
            (Action::AwaitWatchers { fire_timers }, Ok(OpenSession { session, plugins, .. })) => {
                if fire_timers {
                    plugins.timers.make_all_due();
                }
                tokio::spawn(async move {
                    reply.end(plugins.await_watchers(&session).await.map(|()| Outcome::Nothing));
                });
            }
            (Action::Complete { command, typed }, Ok(open)) => {
                let turn = (self.source)().map(|services| Turn::in_background(services, open));
                let work = async move || Ok(complete(&turn?, command, typed).await);
                tokio::spawn(async move { reply.end(work().await) });
            }
            (action, Ok(open)) => {
                let (is_lookup, services) = (action.is_lookup(), (self.source)());
                let context = trace::context(&open.session);
                let work = tokio::spawn(
                    context.scope(async move { actions::perform(services, &open, action).await }),
                );
                let end =
                    async move { reply.end(work.await.unwrap_or_else(|panic| Err(bug(panic)))) };
                if is_lookup { drop(tokio::spawn(end)) } else { end.await }
            }
        }
    }

    /// Tells the client what other programs have changed in the store, the settings and its files.
    async fn catch_up(&mut self, session: &Session) {
        let services = (self.source)().ok();
        session.follow(services.clone()).await;
        tab_files::refresh(session).await;
        if let (Ok(open), Some(services)) = (&self.open, &services) {
            open.plugins.follow(session, services.clone());
        }
        // Load the commands, so that an error in a saved script is reported right away.
        services
            .map(|services| tokio::spawn(async move { services.catalog.commands().await.len() }));
    }

    /// Ends the plugins' part in a session that the client has left, unless a turn still runs in it.
    fn close_plugins_if_left(&self, left: &OpenSession) {
        let plugins = left.plugins.clone();
        if !self.running.as_ref().is_some_and(|it| Arc::ptr_eq(&it.open.plugins, &plugins)) {
            tokio::spawn(async move { plugins.close().await });
        }
    }

    fn begin_turn(&mut self, queued: QueuedMessage, open: OpenSession, has_waited: bool) {
        let QueuedMessage { id, prompt, directory, reply, cancel, .. } = queued;
        let session = open.session.clone().with_directory(directory);
        let own = OpenSession { session: session.clone(), ..open.clone() };
        let turn = (self.source)()
            .map(|services| Turn::new(id, prompt, services, own, reply.clone(), cancel.clone()));
        let task = tokio::spawn(async move {
            if turn.is_err() && has_waited {
                session.write(move |tx| Ok(tx.store.hold_waiting(&tx.session.id, id)?)).await?;
            }
            let turn = turn?;
            trace::OpenSpan::start(&turn)
                .of_agent("cas", Box::pin(message::handle(turn, has_waited)))
                .await
        });
        self.running = Some(Running { id, open, reply, cancel, task });
    }

    /// Reports the end of the running turn, and begins the next.
    async fn end_turn(&mut self, result: Result<Outcome, Error>) {
        let Some(Running { open, reply, .. }) = self.running.take() else { return };
        // A cancel is not a failure: messages that the user sent after it should still run.
        let has_failed = result.as_ref().is_err_and(|error| error.kind != ErrorKind::Cancelled);
        reply.end(result);
        open.queue.hold(&open.session, |message| has_failed && depends_on_the_last(message)).await;
        for open in [open.clone()].into_iter().chain(self.open.clone()) {
            open.queue.hold(&open.session, |message| message.cancel.is_cancelled()).await;
            if let Some(message) = open.queue.next() {
                self.begin_turn(message, open, true);
                break;
            }
        }
        if !self.open.as_ref().is_ok_and(|it| Arc::ptr_eq(&it.plugins, &open.plugins)) {
            self.close_plugins_if_left(&open);
        }
    }
}

/// Returns whether the message continues the conversation, and so may rely on the previous one.
fn depends_on_the_last(message: &QueuedMessage) -> bool {
    message.prompt.history
}

/// Returns the running turn's result, and never returns if none is running.
async fn turn_end(running: &mut Option<Running>) -> Result<Outcome, Error> {
    match running {
        Some(running) => (&mut running.task).await.unwrap_or_else(|panic| Err(bug(panic))),
        None => std::future::pending().await,
    }
}

async fn withdraw(
    running: Option<&Running>,
    open: &OpenSession,
    id: RequestId,
) -> Result<(), Error> {
    let Some(Running { cancel, open, .. }) = running.filter(|running| running.id == id) else {
        return open.queue.withdraw(&open.session, id).await;
    };
    cancel.cancel();
    open.queue.hold(&open.session, depends_on_the_last).await;
    Ok(())
}

/// Returns the session when something that its client shows may have changed, and never without one.
async fn outside_change(session: Option<Session>, watch: &mut FileWatch) -> Session {
    let Some(session) = session else { return std::future::pending().await };
    watch.changed(session.watched_files(), session.has_busy_goal()).await;
    session
}
