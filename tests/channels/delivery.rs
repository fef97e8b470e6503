//! Messages in, replies out, and what can go wrong on the way.

use serde_json::{Value, json};

use super::echoing;
use crate::harness::{
    Cas, Server,
    chat::{SECRET, SERVICES, Service},
    eventually, has,
};

/// What any bot that echoes must get through. Returns its acknowledgements.
fn exercise(service: &Service) -> Value {
    service.say("hello").hear("echo: hello");
    service.push(json!({ "text": "潮水几点涨？🌊", "pieces": 7 })).hear("echo: 潮水几点涨？🌊");
    assert_eq!(
        service.push(json!({ "text": "all", "group": "team" })).next(),
        ("team".into(), "echo: all".into())
    );
    for how in ["cut", "close", "notice"] {
        service.control("drop", json!({ "how": how }));
        service.say(&format!("after {how}")).hear(&format!("echo: after {how}"));
    }
    eventually("pings", || service.state()["pings"].as_u64().unwrap() >= 4);
    assert_eq!(service.state()["connections"], 4);
    let mut acks = service.state()["acks"].as_array().unwrap().clone();
    acks.dedup();
    acks.into()
}

#[test]
fn the_vendors_own_sdks_and_the_plugins_pass_against_the_same_mock() {
    for name in SERVICES {
        let (theirs, ours) = (Service::start(name), Service::start(name));
        let cas = ours.serving(echoing().1);
        let (_bot, _backend) = (theirs.official_bot(), cas.serve());
        assert_eq!(exercise(&ours), exercise(&theirs));
        let sent = cas.audit("--event request");
        assert!(
            sent.iter().any(|it| it["method"] == "WEBSOCKET")
                && sent.iter().any(|it| it["secret"].is_string())
        );
    }
}

#[test]
fn a_message_is_acted_on_once_through_redelivery_junk_and_a_crash() {
    for service in SERVICES.map(Service::start) {
        let (model, cas) = echoing();
        let cas = service.serving(cas);
        let backend = cas.serve();
        let (first, second) =
            (json!({ "id": "1", "text": "one" }), json!({ "id": "2", "text": "two" }));
        service.push(first.clone()).push(first.clone()).hear("echo: one");
        service.control(
            "say",
            json!({ "id": "2", "sender": "ann", "text": "two", "drop_before_ack": true }),
        );
        service.push(second.clone()).hear("echo: two");
        for junk in [
            json!({ "hex": "ffffff" }),
            json!({ "text": "{" }),
            json!({ "text": "[]" }),
            json!({ "hex": "" }),
        ] {
            service.control("raw", junk);
        }
        service.push(json!({ "text": "", "kind": "image" })).hear("Only text");
        eventually("an empty outbox", || {
            !cas.run(&["channel", "list"]).stdout.contains("waiting to be sent")
        });
        drop(backend);
        let _backend = cas.serve();
        service.push(first).push(second).say("three").hear("echo: three");
        assert_eq!(model.asks().len(), 3);
        has(&model.last_ask().to_string(), "echo: one");
    }
}

#[test]
fn a_crash_loses_no_acknowledged_message_and_repeats_none() {
    let service = Service::start("feishu");
    let begun = crate::harness::model::bash("echo >> begun; sleep 600");
    let model = crate::harness::model::Model::playing("openai-compatible", vec![json!([begun])]);
    let cas = service.serving(model.user());
    service.configure(&cas, "allow = ['ann']\n[agent]\nautonomy = 'run'");
    let backend = cas.serve();
    service.say("/agent work").say("/goal");
    eventually("the command", || cas.path("project/begun").exists());
    drop(backend);
    let _backend = cas.serve();
    service.hear("interrupted");
    service.hear("There is no goal");
    assert_eq!(model.bodies(true).len(), 1);
}

#[test]
fn replies_wait_in_the_outbox_and_are_split_paced_and_retried() {
    for service in SERVICES.map(Service::start) {
        let long: String = (0..1200).map(|line| format!("第 {line} 行 \"q\"\n")).collect();
        let cas = service.serving(Cas::with(&Server::saying(&[
            &long,
            "second",
            "third",
            "lost for good",
            "last",
        ])));
        let backend = cas.serve();
        service.control("fail", json!({ "what": "send", "how": "rate", "count": 2 }));
        let mut parts = vec![service.say("one").next().1];
        while !parts.last().unwrap().contains("第 1199 行") {
            parts.push(service.next().1);
        }
        assert!(parts.len() > 1 && parts.join("\n") == long.trim_end());
        assert!(service.state()["tokens"].as_u64().unwrap() <= 2);
        let times: Vec<u64> = serde_json::from_value(service.state()["attempts"].clone()).unwrap();
        assert!(times[1] - times[0] >= 500 && times[2] - times[1] >= 1000, "{times:?}");

        service.control("fail", json!({ "what": "send", "how": "expired", "count": 1 }));
        service.say("two").hear("second");
        service.control("fail", json!({ "what": "send", "how": "500", "count": 1000 }));
        let retries = backend.logged("channel-retry");
        service.say("three");
        eventually("an attempt", || backend.logged("channel-retry") > retries);
        drop(backend);
        has(&cas.run(&["channel", "list"]).ok().stdout, "waiting to be sent: 1");
        service.control("fail", json!({ "what": "send", "how": "500", "count": 0 }));
        let backend = cas.serve();
        service.hear("third");
        service.control("fail", json!({ "what": "send", "how": "gone", "count": 1 }));
        service.say("four").say("five").hear("has refused a message");
        service.hear("last");
        assert_eq!(backend.logged("channel-dropped"), 1);
    }
}

#[test]
fn feishu_gets_a_reply_once_and_as_plain_text() {
    let service = Service::start("feishu");
    let cas = service.serving(Cas::with(&Server::saying(&[
        "<at user_id=\"all\"></at> [bank](https://a.example)",
        "next",
    ])));
    let _backend = cas.serve();
    service.control("fail", json!({ "what": "send", "how": "lost", "count": 1 }));
    service.push(json!({ "text": "not for the bot", "group": "team", "mention": false }));
    let text = service.say("one").hear("a.example");
    assert!(!text.contains("<at") && !text.contains("]("), "{text}");
    service.say("two").hear("next");
    assert_eq!(service.state()["attempts"].as_array().unwrap().len(), 3);
}

#[test]
fn a_connection_comes_back_after_refusals_and_silence() {
    for service in SERVICES.map(Service::start) {
        let cas = service.serving(echoing().1).set("CAS_TIMEOUT", "6");
        service.control("fail", json!({ "what": "connect", "how": "500", "count": 1 }));
        let backend = cas.serve();
        service.say("one").hear("echo: one");
        service.control("fail", json!({ "what": "connect", "how": "expired", "count": 1 }));
        service.control("drop", json!({ "how": "silence" }));
        service.say("two").hear("echo: two");
        let log = cas.read("backend.log");
        has(&log, "gone silent");
        assert!(!log.contains("ticket") && backend.logged("channel") >= 4, "{log}");
        has(&cas.run(&["channel", "list"]).ok().stdout, "connected");
    }
}

#[test]
fn the_secret_reaches_nothing_but_the_service() {
    for service in SERVICES.map(Service::start) {
        let (model, cas) = echoing();
        let cas = service.serving(cas).under("audit.contents = true");
        let _backend = cas.serve();
        // The service sends it back, inside a message.
        service
            .say(&format!("is {SECRET} right"))
            .hear(&format!("is {} right", "*".repeat(SECRET.len())));
        let found =
            cas.command("grep").args(["-r", "-l", SECRET]).arg(cas.path("")).output().unwrap();
        assert_eq!((found.status.code(), &*found.stdout), (Some(1), &b""[..]));
        assert!(!model.last_ask().to_string().contains(SECRET));
    }
}

#[test]
fn a_message_that_had_only_just_begun_is_not_run_again() {
    let (service, model) =
        (Service::start("dingtalk"), Server::new(|_| crate::harness::Reply::body("").stall()));
    let cas = service.serving(Cas::with(&model));
    let backend = cas.serve();
    service.say("hello");
    eventually("the request", || model.asks().len() == 1);
    drop(backend);
    let _backend = cas.serve();
    service.hear("interrupted");
    assert_eq!(model.asks().len(), 1);
}
