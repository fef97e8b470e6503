//! Approvals and goals from a chat.

use serde_json::json;

use crate::harness::{
    chat::{SERVICES, Service},
    eventually,
    goal::obedient,
    has,
    model::{Model, bash},
};

fn line<'t>(text: &'t str, start: &str) -> &'t str {
    text.lines().find(|line| line.starts_with(start)).unwrap()
}

#[test]
fn only_an_admitted_sender_approves_and_only_the_question_that_they_name() {
    for service in SERVICES.map(Service::start) {
        let rounds = ["touch one", "touch two", "touch three"].map(|it| json!([bash(it)]));
        let model = Model::playing("openai-compatible", rounds.into());
        let cas = service.serving(model.user());
        let _backend = cas.serve();
        let say = |sender: &str, text: &str| {
            service.push(json!({ "sender": sender, "text": text, "group": "team" }))
        };
        let first = say("ann", "/agent work").hear("touch one");
        say("bob", line(&first, "/yes"));
        say("ann", "/yes").hear("touch one");
        assert!(!cas.path("project/one").exists());
        let second = say("ann", line(&first, "/yes")).hear("touch two");
        if line(&first, "/yes") != line(&second, "/yes") {
            say("ann", line(&first, "/yes")).hear("touch two");
        }
        say("ann", &line(&second, "/no").replace("[why not]", "not today")).hear("touch three");
        has(&model.results()[1], "not today");
        say("ann", "/agent more").hear("touch three");
        say("ann", "/stop").hear("dropped 1");
        service.hear("cancelled");
        assert_eq!(
            ["one", "two", "three"].map(|it| cas.path("project").join(it).exists()),
            [true, false, false]
        );
    }
}

#[test]
fn a_goal_from_a_chat_asks_there_and_reports_there_after_a_crash() {
    for service in SERVICES.map(Service::start) {
        let cas = service.serving(obedient().user());
        let backend = cas.serve();
        let work = json!(["bash", { "command": "until test -f go; do sleep 0.1; done; echo shipped | tee out", "network": true }]);
        service.push(json!({ "text": "/help", "group": "team" })).hear("/goal add");
        service.say(&format!("/goal add {work} --verify grep shipped out"));
        // The gate may be quicker than the reply.
        let both = [service.next().1, service.next().1].join("\n");
        has(&both, "/goal answer g1.2 yes|no");
        service.say("/goal answer g1.2 yes").hear("g1 ");
        cas.await_status("running");
        service.say("/goal show g1").hear("A worker is on todo 1");
        eventually("an empty outbox", || {
            !cas.run(&["channel", "list"]).stdout.contains("waiting to be sent")
        });
        drop(backend);
        cas.write("project/go", "");
        let _backend = cas.serve();
        let (chat, result) = service.next();
        assert!(
            chat == "chat-ann"
                && result.contains("g1 done")
                && result.contains("verify: grep shipped out")
                && result.contains("It gave: shipped"),
            "{chat} {result}"
        );

        // One from the command line is told of in direct chats, and in no group.
        cas.goal(&["add", "echo for review"]).ok();
        has(&service.hear("/goal answer g2.2"), "It gave: for review");
        service.say("fine").hear("Still unanswered: /goal answer g2.2");
        service.say("/goal answer g2 yes").hear("g2 accepted");
        assert_eq!(
            service.state()["sent"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| it["chat"] == "team")
                .count(),
            1
        );
    }
}

#[test]
fn what_was_not_shown_whole_cannot_be_approved() {
    let service = Service::start("dingtalk");
    let rounds = [100_000, 3000]
        .map(|length| json!([bash(&format!(": {}; touch hidden", "x".repeat(length)))]));
    let cas = service.serving(Model::playing("openai-compatible", rounds.into()).user());
    let _backend = cas.serve();
    let refusal = service.say("/agent work").hear("too long for a chat");
    let code = refusal.rsplit(' ').next().unwrap();
    service.say(&format!("/yes {code}")).hear("too long for a chat");
    service.control("fail", json!({ "what": "send", "how": "gone", "count": 1 }));
    service.say(&format!("/no {code}")).hear("has refused a message");
    service.say("/stop").hear("cancelled");
    assert!(!cas.path("project/hidden").exists());
}
