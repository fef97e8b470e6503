use fastrand::Rng;

use super::*;
use crate::*;

type Events = Vec<(Option<RequestId>, Update)>;

fn text(random: &mut Rng) -> String {
    (0..random.usize(..3)).map(|_| random.lowercase()).collect()
}

fn exchange(request: RequestId, last: String) -> Update {
    let messages = vec![Message { role: Role::Assistant, text: last }];
    Update::Exchange(Exchange { number: request.0, request, messages })
}

fn during_turn(random: &mut Rng, request: RequestId) -> Update {
    let (text, id) = (text(random), random.u64(..3));
    match random.usize(..17) {
        0..3 => Update::Text { text },
        3 => Update::Replace { text },
        4 => Update::Reasoning { text },
        5 => Update::Output { stream: [Stream::Stdout, Stream::Stderr][id as usize % 2], text },
        6 => Update::Notice { text },
        7 => Update::Steered { text },
        8 | 9 => {
            let state = [CallState::Running, CallState::Done, CallState::Failed][random.usize(..3)];
            let (id, tool, title) = (id.to_string(), "read".into(), "read a".into());
            let activity = Activity::Read;
            Update::Call(Call { id, tool, title, activity, path: None, state, text, data: None })
        }
        10 => Update::Diff(Diff { call: id.to_string(), text, applied: true }),
        11 => Update::Question(Question {
            id,
            ..Question::new(&YesNoWords::default(), Topic::WhichTab, Vec::new(), None)
        }),
        12 => Update::Answered { question: id },
        13 => Update::Progress(Progress::waiting(id.to_string(), random.bool())),
        14 => Update::Routed(Route { intent: text, ..Route::default() }),
        15 if id == 0 => {
            let (tab, title, kind) = (TabId("t".into()), text, Kind::Code);
            let (language, text, problem) = Default::default();
            Update::Draft(Draft { id: request, tab, title, kind, language, text, problem })
        }
        15 => exchange(RequestId(100 + id), text),
        _ => exchange(request, text),
    }
}

fn workspace(random: &mut Rng) -> Update {
    let (session, id) = (SessionId("s".into()), TabId(random.u8(..2).to_string()));
    let (title, version, active, open, language, file, modified) = Default::default();
    let contents = Vec::from_iter(random.bool().then(|| (id.clone(), text(random))));
    let (kind, own) = (Kind::List, session.clone());
    let tab =
        Tab { id, title, kind, version, active, open, session: own, language, file, modified };
    let tabs = vec![tab];
    Update::Workspace(Workspace { session, tabs, contents, drafts: vec![], offers: vec![] })
}

fn session(random: &mut Rng) -> Events {
    let mut events = Events::new();
    for request in (1..4).map(RequestId) {
        events.push((None, workspace(random)));
        events.push((Some(request), Update::Began { text: text(random) }));
        events
            .extend((0..random.usize(..20)).map(|_| (Some(request), during_turn(random, request))));
        let ending = match random.bool() {
            true => Update::Done(Outcome::Text { text: text(random) }),
            false => Update::Failed(Error::failed(Code::Store, text(random))),
        };
        events.push((Some(request), ending));
    }
    events
}

fn fold<'e>(events: impl IntoIterator<Item = &'e (Option<RequestId>, Update)>) -> SessionState {
    let mut state = SessionState::default();
    events.into_iter().for_each(|(request, update)| drop(state.apply(*request, update)));
    state
}

#[test]
fn a_client_that_joins_at_any_event_ends_with_the_same_state() {
    let mut random = Rng::with_seed(18);
    for _ in 0..200 {
        let events = session(&mut random);
        let expected = fold(&events);
        for joined in 0..events.len() {
            let then = fold(&events[..joined]);
            let snapshot = then.snapshot();
            assert_eq!(fold(&snapshot), then, "{:#?}", &events[..joined]);
            assert_eq!(fold(snapshot.iter().chain(&events[joined..])), expected);
        }
    }
}

#[test]
fn the_patches_alone_rebuild_the_chat_and_the_last_reply() {
    let mut random = Rng::with_seed(19);
    for _ in 0..500 {
        let mut state = SessionState::default();
        let (mut chat, mut last_reply) = (HashMap::<RequestId, Vec<Message>>::new(), None);
        for (request, update) in session(&mut random) {
            for patch in state.apply(request, &update) {
                match patch {
                    Patch::Settle(it) => _ = chat.insert(it.request, it.messages),
                    Patch::Put { request, at, message, .. } => {
                        let messages = chat.get_mut(&request).unwrap();
                        messages.splice(at..messages.len().min(at + 1), [message]);
                    }
                    Patch::Append { request, at, text } => {
                        chat.get_mut(&request).unwrap()[at].text += &text
                    }
                    Patch::Remove { request, at } => _ = chat.get_mut(&request).unwrap().remove(at),
                    Patch::LastReply { request, at } => last_reply = request.map(|it| (it, at)),
                    _ => {}
                }
            }
            assert!(state.exchanges.iter().all(|it| chat[&it.request] == it.messages));
            if let Some(expected) = state.last_reply() {
                let shown = last_reply.map(|(request, at)| &*chat[&request][at].text);
                assert_eq!(shown, Some(expected));
            }
        }
    }
}

#[test]
fn the_last_reply_after_a_turn_of_the_agent_is_its_answer_and_not_its_report() {
    let (usage, changed) =
        (TurnUsage { rounds: 2, ..TurnUsage::default() }, ChangedFiles::default());
    let done = Outcome::Agent {
        text: "Fixed.".into(),
        usage,
        changed,
        failed_tool: None,
        unapproved: false,
    };
    let updates = [
        Update::Began { text: "fix it".into() },
        Update::Text { text: "Fixed.".into() },
        Update::Done(done),
    ];
    let state = fold(&updates.map(|update| (Some(RequestId(1)), update)));
    let report = Message { role: Role::Report, text: "2 rounds\nno file was changed".into() };
    assert_eq!(state.exchanges[0].messages[2], report);
    assert_eq!(state.last_reply(), Some("Fixed."));
}
