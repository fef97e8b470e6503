//! Who may write, and what may connect.

use serde_json::json;

use super::echoing;
use crate::harness::{
    Cas, Reply, Server,
    chat::{SERVICES, Service},
    eventually, has,
    server::Gate,
    wire,
};

#[test]
fn nobody_is_admitted_until_they_pair() {
    for service in SERVICES.map(Service::start) {
        let ((model, cas), name) = (echoing(), service.name);
        let cas = service.serving(cas);
        service.configure(&cas, "");
        let _backend = cas.serve();
        has(&service.say("hello").hear("not paired"), "Your id is ann.");
        service.say("/pair ").hear("wrong");
        let code = cas.run(&["channel", "pair", &name.to_uppercase()]).ok().stdout;
        service
            .say("/pair 2222222222")
            .say("/goal add rm -rf .")
            .push(json!({ "text": "hi", "group": "team" }));
        service.say(&code.to_lowercase());
        // A new minute may have begun since the last wrong code.
        while !service.next().1.contains("You are paired") {}
        service.push(json!({ "sender": "bob", "text": code })).hear("wrong, used or expired");
        service.say("hello").hear("echo: hello");
        has(&cas.run(&["channel", "list"]).ok().stdout, "paired: ann");

        cas.run(&["channel", "unpair", name, "bob"]).exits(2).says("not paired");
        cas.run(&["channel", "unpair", name, "ann"]).ok();
        service.say("still there?");
        service.configure(&cas, "allow = [' cy ']");
        eventually("the new list", || service.state()["connections"] == 2);
        service.push(json!({ "sender": "cy", "text": "me" }));
        // A new hour may have begun since ann was last told.
        let reply =
            std::iter::repeat_with(|| service.next().1).find(|it| !it.contains("not paired"));
        assert_eq!(reply.unwrap(), "echo: me");
        assert_eq!((model.asks().len(), cas.goal(&["list"]).stdout), (2, String::new()));
        let logged: Vec<_> =
            cas.audit("--event pairing").iter().map(|it| it["paired"].clone()).collect();
        assert_eq!(logged, [true, false]);
    }
}

#[test]
fn each_key_of_a_policy_keeps_a_channel_from_connecting() {
    let service = Service::start("dingtalk");
    for rule in [
        "channels.allow = ['feishu']",
        "server.listen = 'loopback'",
        "ceiling.websocket = false",
        "ceiling.plugins.'cas/dingtalk'.http = []",
        "ceiling.secrets = []",
        "plugins.allow = ['cas/openai']",
    ] {
        let cas = service.serving(echoing().1).under(rule);
        let _backend = cas.serve();
        let key = rule.split(' ').next().unwrap().replace('\'', "\"");
        eventually(rule, || cas.run(&["channel", "list"]).stdout.contains(&key));
        assert!(!cas.audit("--event denial").is_empty());
    }
    assert_eq!(service.state()["connections"], 0);
}

#[test]
fn a_tightened_policy_and_a_disabled_plugin_end_a_connection() {
    let (service, (model, cas)) = (Service::start("feishu"), echoing());
    let cas = service.serving(cas).under("server.listen = 'socket'\nchannels.allow = ['Feishu']");
    let _backend = cas.serve();
    service.say("one").hear("echo: one");
    cas.own_policy("channels.allow = []");
    assert_ne!(
        service.control("say", json!({ "id": "x", "sender": "ann", "text": "two" }))["code"],
        200
    );
    eventually("the end", || service.state()["open"] == 0);
    cas.own_policy("");
    service.say("three").hear("echo: three");
    cas.plugin("disable feishu").ok();
    eventually("the end", || service.state()["open"] == 0);
    assert_eq!(model.asks().len(), 2);
}

#[test]
fn a_channel_connects_once_its_folder_is_there() {
    let service = Service::start("feishu");
    let cas = service.serving(Cas::new());
    let config = cas.read("home/.cas/config.toml").replace("/project", "/later");
    cas.write("home/.cas/config.toml", config);
    let _backend = cas.serve();
    eventually("the cause", || cas.run(&["channel", "list"]).stdout.contains("there is no folder"));
    cas.write("later/file", "");
    eventually("the connection", || service.state()["open"] == 1);
}

#[test]
fn what_is_missing_from_the_set_up_is_named() {
    let cas = Cas::new();
    has(&cas.run(&["channel", "list"]).ok().stdout, "lark      not set up");
    cas.run(&["channel", "pair", "slack"]).exits(2).says("there are dingtalk, feishu, lark");
    cas.run(&["channel", "pair", "lark"]).exits(2).says("open.larksuite.com");
    for (config, cause) in [
        ("[channels.lark]", "app-id"),
        ("[channels.lark]\napp-id = 'a'\napp-secret = 'b'", "does not go in this file"),
        ("[channels.lark]\napp-id = 'a'\ndirectory = 'here'", "whole path"),
        ("[channels.lark]\napp-id = 'a'\nbase-url = 'ftp://a'", "base-url"),
        ("\u{feff}[channels.Lark]\r\napp-id = 'a'\r\n", "cas secret set LARK_APP_SECRET"),
    ] {
        cas.write("home/.cas/config.toml", config);
        cas.run(&["channel", "pair", "lark"]).exits(2).says(cause);
    }

    for service in SERVICES.map(Service::start) {
        let cas = service
            .serving(Cas::new())
            .set(&format!("{}_APP_SECRET", service.name.to_uppercase()), "not-the-right-one");
        let _backend = cas.serve();
        eventually("the refusal", || cas.run(&["channel", "list"]).stdout.contains("(HTTP "));
    }
}

#[test]
fn unpairing_takes_back_what_waits_and_spares_the_others_in_a_group() {
    let (service, gate) = (Service::start("dingtalk"), Gate::default());
    let model =
        Server::replying([Reply::body("").hold(&gate).then(wire::completion("slow reply"))]);
    let cas = service.serving(Cas::with(&model));
    let _backend = cas.serve();
    let say = |sender: &str, text: &str| {
        service.push(json!({ "sender": sender, "text": text, "group": "team" }))
    };
    let pair = |sender| {
        say(sender, &cas.run(&["channel", "pair", "dingtalk"]).ok().stdout).hear("You are paired")
    };
    pair("bob");
    say("ann", "hello");
    say("bob", "/goal add mischief");
    cas.run(&["channel", "unpair", "dingtalk", "bob"]).ok();
    gate.open();
    service.hear("slow reply");
    say("ann", "/goal").hear("There is no goal");

    pair("cy");
    cas.write(
        "home/.cas/config.toml",
        cas.read("home/.cas/config.toml").replace("cli_test", "another"),
    );
    assert_eq!(cas.run(&["channel", "list", "--json"]).json()[0]["paired"], json!([]));
}
