//! What a session promises its clients, over gRPC.

use cas_grpc::{
    error_of,
    pb::{self, event::Update, outcome::Of},
};
use serde_json::json;
use tonic::Code;

use super::{has, held};
use crate::harness::{
    Cas, Reply, Server, eventually,
    model::{Model, bash},
    wire,
};

fn is_end(update: &Update) -> bool {
    matches!(update, Update::Done(_) | Update::Failed(_))
}

fn text_of(events: &[pb::Event]) -> String {
    let text = |event: &pb::Event| {
        if let Some(Update::Text(it)) = &event.update { it.text.clone() } else { String::new() }
    };
    events.iter().map(text).collect()
}

fn reply(text: &str) -> Of {
    Of::Reply(pb::Text { text: text.into() })
}

#[tokio::test]
async fn a_client_that_keeps_breaking_off_gets_every_event_once_and_in_order() {
    let words: Vec<_> = (0..300).map(|n| format!("{n} ")).collect();
    let stream =
        words.iter().fold(Reply::body(""), |reply, word| reply.then(wire::text(word)).pause(2));
    let cas = Cas::with(&Server::replying([stream.then(wire::finish("stop"))]));
    let _backend = cas.serve();
    let (mut rpc, mut random) = (cas.rpc().await, fastrand::Rng::with_seed(7));
    let (mut cursor, mut pieced) = (rpc.start, Vec::<pb::Event>::new());
    let mut steady = rpc.watch(Some(cursor)).await;
    rpc.send(1, "/chat count").await.unwrap();
    while !pieced.last().is_some_and(|it| is_end(it.update.as_ref().unwrap())) {
        let mut events = cas.rpc().await.watch(Some(cursor)).await;
        for _ in 0..random.usize(1..20) {
            pieced.push(events.next().await);
            cursor.seq = pieced.last().unwrap().seq;
            if is_end(pieced.last().unwrap().update.as_ref().unwrap()) {
                break;
            }
        }
    }
    assert_eq!(text_of(&pieced).trim_end(), words.concat().trim_end());
    assert!(pieced.iter().map(|event| event.seq).eq(rpc.start.seq + 1..=cursor.seq));
    assert_eq!(steady.until(is_end).await, pieced);

    for stale in [
        pb::Cursor { epoch: cursor.epoch + 1, ..cursor },
        pb::Cursor { seq: cursor.seq + 1000, ..cursor },
    ] {
        assert_eq!(rpc.watch(Some(stale)).await.snapshot().await.epoch, cursor.epoch);
    }
}

#[tokio::test]
async fn a_late_client_gets_the_text_so_far_and_then_the_rest() {
    let (server, gate) = held("One two ", "three");
    let cas = Cas::with(&server);
    cas.put("Notes", "document", "kept");
    let _backend = cas.serve();
    let mut rpc = cas.rpc().await;
    let mut early = rpc.watch(None).await;
    rpc.send(1, "/chat count").await.unwrap();
    early.until(|it| matches!(it, Update::Text(_))).await;

    let mut late = cas.rpc().await.watch(None).await;
    let mut events = late.snapshot().await.events;
    let Some(Update::Workspace(workspace)) = &events[0].update else { panic!("{events:?}") };
    assert_eq!(Vec::from_iter(workspace.contents.values()), ["kept"]);
    assert!(
        events
            .iter()
            .any(|it| it.update == Some(Update::Began(pb::Text { text: "/chat count".into() })))
    );
    gate.open();
    events.extend(late.until(is_end).await);
    assert_eq!(text_of(&events), "One two three");
}

#[tokio::test]
async fn a_request_id_acts_once_even_after_a_restart() {
    let (server, gate) = held("Only ", "once");
    let cas = Cas::with(&server);
    let backend = cas.serve();
    let mut rpc = cas.rpc().await;
    assert!(!rpc.send(7, "/chat hello").await.unwrap().is_repeat);
    assert!(cas.rpc().await.send(7, "/chat hello").await.unwrap().is_repeat);
    assert_eq!(
        error_of(&rpc.send(7, "/chat other").await.unwrap_err()).code.to_string(),
        "request-id"
    );
    gate.open();
    assert_eq!(rpc.wait(7).await.unwrap(), reply("Only once"));
    assert!(rpc.send(7, "/chat hello").await.unwrap().is_repeat);

    for text in ["a", "b", "c"] {
        rpc.put("Notes", text.into()).await.unwrap();
    }
    for _ in 0..2 {
        let undo = pb::TabRequest { context: rpc.context(8), tab: "Notes".into() };
        assert_eq!(rpc.client.undo_tab(undo).await.unwrap().into_inner().content, "b");
    }
    drop(backend);
    let _backend = cas.serve();
    let mut rpc = cas.rpc().await;
    assert!(rpc.send(7, "/chat hello").await.unwrap().is_repeat);
    assert_eq!(error_of(&rpc.wait(9).await.unwrap_err()).code.to_string(), "no-message");
    assert_eq!((server.asks().len(), cas.cat("Notes")), (1, "b".into()));
}

#[tokio::test]
async fn messages_wait_their_turn_and_one_can_be_taken_back() {
    let (server, gate) = held("A ", "reply");
    let cas = Cas::with(&server);
    let _backend = cas.serve();
    let mut rpc = cas.rpc().await;
    for id in 1..=129 {
        rpc.send(id, &format!("/chat {id}")).await.unwrap();
    }
    has(rpc.send(130, "/chat one more").await.unwrap_err().message(), "128 messages are waiting");
    for id in 2..129 {
        rpc.client
            .cancel(pb::CancelRequest { context: rpc.context(0), message: Some(id) })
            .await
            .unwrap();
    }
    assert_eq!(rpc.wait(2).await.unwrap_err().code(), Code::Cancelled);
    gate.open();
    assert_eq!(
        [rpc.wait(1).await.unwrap(), rpc.wait(129).await.unwrap()],
        [reply("A reply"), reply("A reply")]
    );
    assert_eq!((server.asks().len(), server.last_words()), (2, "129".into()));
}

#[tokio::test]
async fn a_question_waits_for_a_late_client_and_the_first_answer_wins() {
    let model = Model::playing("groq", vec![json!([bash("touch made")])]);
    let cas = model.user();
    let _backend = cas.serve();
    cas.rpc().await.send(1, "/agent go").await.unwrap();
    eventually("the question", || cas.status()["questions"] == 1);

    let (mut one, mut other) = (cas.rpc().await, cas.rpc().await);
    let mut events = one.watch(None).await;
    let asked =
        |it: pb::Event| if let Some(Update::Question(it)) = it.update { Some(it) } else { None };
    let question = events.snapshot().await.events.into_iter().find_map(asked).unwrap();
    assert_eq!(question.approval.unwrap().shown, "touch made");
    let answer = |context, choice| pb::AnswerRequest {
        context,
        question: question.id,
        revision: None,
        choice,
        reason: Some("not now".into()),
    };
    one.client.answer(answer(one.context(0), None)).await.unwrap();
    let late = other.client.answer(answer(other.context(0), Some(0))).await.unwrap_err();
    assert_eq!(error_of(&late).code.to_string(), "answered");
    assert!(other.watch(None).await.snapshot().await.events.into_iter().find_map(asked).is_none());

    assert!(
        events
            .until(is_end)
            .await
            .iter()
            .any(|it| it.update == Some(Update::Answered(question.id)))
    );
    has(&model.results()[0], "said no: not now");
    assert!(!cas.path("project/made").exists());
}

#[tokio::test]
async fn a_client_that_stops_reading_is_cut_off_and_holds_nobody_up() {
    let cas = Cas::new();
    let backend = cas.serve();
    let (mut rpc, mut slow) = (cas.rpc().await, cas.rpc().await);
    let (mut quick, mut stalled) =
        (rpc.watch(Some(rpc.start)).await, slow.watch(Some(slow.start)).await);
    for round in 0..20 {
        rpc.put(&format!("Tab {round}"), "x".repeat(3 << 20)).await.unwrap();
        quick.until(|it| matches!(it, Update::Workspace(it) if it.tabs.len() == round + 1)).await;
    }
    let mut cursor = slow.start;
    let status = loop {
        match stalled.0.message().await {
            Ok(event) => assert_eq!(event.unwrap().seq, cursor.seq + 1),
            Err(status) => break status,
        }
        cursor.seq += 1;
    };
    assert_eq!((status.code(), backend.logged("slow-client")), (Code::DataLoss, 1));
    let snapshot = slow.watch(Some(cursor)).await.snapshot().await;
    assert!(
        matches!(&snapshot.events[0].update, Some(Update::Workspace(it)) if it.contents.len() == 20)
    );
}

#[tokio::test]
async fn a_deleted_session_s_chat_is_in_no_snapshot() {
    let cas = Cas::with(&Server::saying(&["A secret"]));
    let _backend = cas.serve();
    cas.say("/chat tell me").ok();
    let mut rpc = cas.rpc().await;
    let mut events = rpc.watch(None).await;
    has(&format!("{:?}", events.snapshot().await), "A secret");
    cas.run(&["sessions", "rm", &rpc.session, "--alone"]).ok();
    cas.say("/help").ok();
    events.until(|it| matches!(it, Update::Snapshot(_))).await;
    assert!(!format!("{:?}", rpc.watch(None).await.snapshot().await).contains("A secret"));
}

#[tokio::test]
async fn bad_requests_are_refused_with_their_cause() {
    let cas = Cas::new();
    let _backend = cas.serve();
    let mut rpc = cas.rpc().await;
    assert_eq!(rpc.put("Large", "x".repeat(34 << 20)).await.unwrap_err().code(), Code::OutOfRange);
    for (session, directory, create, code) in [
        ("nothing", "", false, "no-session"),
        ("../x", "", true, "no-session"),
        ("", "near", false, "path"),
    ] {
        let context = Some(pb::Context {
            session: session.into(),
            request_id: 0,
            directory: directory.into(),
        });
        let refusal =
            rpc.client.open_session(pb::OpenSessionRequest { context, create }).await.unwrap_err();
        assert_eq!(error_of(&refusal).code.to_string(), code);
    }
    let empty = pb::PromptRequest { context: rpc.context(0), prompt: None };
    has(rpc.client.send(empty).await.unwrap_err().message(), "a valid Prompt is missing");
    let put = pb::PutTabRequest {
        context: rpc.context(0),
        title: "T".into(),
        kind: Some(9),
        text: "t".into(),
    };
    has(rpc.client.put_tab(put).await.unwrap_err().message(), "a valid Kind is missing");
    assert!(cas.titles().is_empty());
}

#[tokio::test]
async fn two_clients_type_on_one_line_and_both_stay() {
    let cas = Cas::new();
    let _backend = cas.serve();
    let mut rpc = cas.rpc().await;
    rpc.put("Plan", "the plan.\n".into()).await.unwrap();
    for text in ["Here is the plan.\n", "the plan. Go!\n"] {
        let (context, tab, text) = (rpc.context(0), "Plan".into(), text.into());
        let write = pb::WriteTabRequest { context, tab, base: 1, text, ..Default::default() };
        assert!(!rpc.client.write_tab(write).await.unwrap().into_inner().clashed);
    }
    assert_eq!(cas.cat("Plan"), "Here is the plan. Go!\n");
}
