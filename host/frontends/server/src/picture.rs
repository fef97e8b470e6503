//! What a session's events add up to, for a client that has not had them.

use std::collections::{BTreeMap, HashMap};

use cas_api::{Exchange, Progress, RequestId, Update, WaitingMessage, Workspace};

const MOST_EXCHANGES: usize = 200;

#[derive(Default)]
pub struct Picture {
    /// With the text of every tab.
    workspace: Option<Workspace>,
    exchanges: BTreeMap<u64, Exchange>,
    model: Option<Update>,
    usage: Option<Update>,
    goals: Option<Update>,
    mode: Option<Update>,
    waiting: Vec<WaitingMessage>,
    jobs: Vec<Progress>,
    /// The message at work, and its events with each run of text joined.
    turn: Option<(RequestId, Vec<Update>)>,
}

impl Picture {
    pub fn turn(&self) -> Option<RequestId> {
        self.turn.as_ref().map(|(id, _)| *id)
    }

    pub fn has_exchange(&self, request: RequestId) -> bool {
        self.exchanges.values().any(|exchange| exchange.request == request)
    }

    pub fn is_waiting(&self, request: RequestId) -> bool {
        self.waiting.iter().any(|message| message.request == request)
    }

    pub fn take(&mut self, request: Option<RequestId>, update: &Update) {
        match (update, &mut self.turn) {
            (Update::Reset { .. }, _) => (self.workspace, self.exchanges) = Default::default(),
            (Update::Workspace(new), _) => {
                let old = self.workspace.take().into_iter().flat_map(|old| old.contents);
                let mut texts: HashMap<_, _> = old.chain(new.contents.clone()).collect();
                let contents =
                    new.tabs.iter().filter_map(|tab| texts.remove_entry(&tab.id)).collect();
                let (tabs, drafts, offers) =
                    (new.tabs.clone(), new.drafts.clone(), new.offers.clone());
                let session = new.session.clone();
                self.workspace = Some(Workspace { session, tabs, contents, drafts, offers });
            }
            (Update::Exchange(exchange), _) => {
                self.exchanges.insert(exchange.number, exchange.clone());
                if self.exchanges.len() > MOST_EXCHANGES {
                    self.exchanges.pop_first();
                }
            }
            (Update::Model { .. }, _) => self.model = Some(update.clone()),
            (Update::Goals { .. }, _) => self.goals = Some(update.clone()),
            (Update::Mode(_), _) => self.mode = Some(update.clone()),
            (Update::Waiting { messages }, _) => self.waiting.clone_from(messages),
            (Update::Usage(_), _) => self.usage = Some(update.clone()),
            (Update::Progress(job), _) => {
                self.jobs.retain(|other| other.label != job.label);
                self.jobs.extend((!job.finished).then(|| job.clone()));
            }
            (Update::Began { .. }, turn) => *turn = request.map(|id| (id, vec![update.clone()])),
            (Update::Done(_) | Update::Failed(_), turn) => {
                _ = turn.take_if(|it| Some(it.0) == request)
            }
            (_, Some((id, so_far))) if request == Some(*id) => join(so_far, update),
            _ => {}
        }
    }

    /// What is stored of the message at work lags behind its events, so those stand in for its draft
    /// and come before its exchange.
    pub fn events(&self) -> Vec<(Option<RequestId>, Update)> {
        let turn = self.turn();
        let workspace = self.workspace.clone().map(|mut workspace| {
            workspace.drafts.retain(|draft| Some(draft.id) != turn || draft.problem.is_some());
            Update::Workspace(workspace)
        });
        let exchanges = |of_turn: bool| {
            let all =
                self.exchanges.values().filter(move |it| (Some(it.request) == turn) == of_turn);
            all.cloned().map(Update::Exchange)
        };
        let settled = workspace.into_iter().chain(exchanges(false));
        let settled =
            settled.chain(self.model.clone()).chain(self.usage.clone()).chain(self.goals.clone());
        let waiting = Update::Waiting { messages: self.waiting.clone() };
        let settled = settled.chain(self.mode.clone()).chain([waiting]);
        let settled = settled.chain(self.jobs.iter().cloned().map(Update::Progress));
        let live = self.turn.iter().flat_map(|(_, so_far)| so_far).map(|it| (turn, it.clone()));
        settled
            .map(|it| (None, it))
            .chain(live)
            .chain(exchanges(true).map(|it| (None, it)))
            .collect()
    }
}

fn join(so_far: &mut Vec<Update>, update: &Update) {
    use Update::*;
    match (so_far.last_mut(), update) {
        (Some(Text { text } | Replace { text }), Text { text: more })
        | (Some(Reasoning { text }), Reasoning { text: more }) => *text += more,
        (Some(Output { stream, text }), Output { stream: of, text: more }) if stream == of => {
            *text += more
        }
        (Some(last @ (Text { .. } | Replace { .. })), Replace { .. }) => *last = update.clone(),
        (_, Answered { .. }) => so_far.retain(|earlier| !matches!(earlier, Question(_))),
        (_, Call(call)) => {
            // A model may use an id again once its call has ended.
            let is_it = |earlier: &&mut Update| matches!(earlier, Call(it) if it.id == call.id && it.state == cas_api::CallState::Running);
            match so_far.iter_mut().rfind(is_it) {
                Some(earlier) => *earlier = update.clone(),
                None => so_far.push(update.clone()),
            }
        }
        _ => so_far.push(update.clone()),
    }
}
