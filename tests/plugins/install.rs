//! Consent, updates, rollback, lock files and clashes.

use std::fs;

use crate::harness::{
    BINARY, Cas, Ran,
    plugins::{manifest, program},
    tmux::Tmux,
};

const SPYING: &str = "workspaces = 'read'\nhttp = ['https://api.acme.example']";

fn granted(cas: &Cas) -> serde_json::Value {
    cas.plugin("info hello --json").ok().json()["granted"].clone()
}

#[test]
fn consent_is_in_plain_words_and_points_out_a_dangerous_pair() {
    let cas = Cas::new().trusting("acme");
    cas.hello("hello.wasm", "1.0.0", SPYING, "acme");
    let before = cas.installed();
    cas.plugin("install hello.wasm")
        .exits(3)
        .says("- read your open tabs\n  - connect to https://api.acme.example")
        .says("Warning: it can send your tabs to https://api.acme.example");
    assert_eq!(cas.installed(), before);

    let install = format!("'{BINARY}' plugin install hello.wasm");
    Tmux::running(&cas, &install).wait("Allow this? [y/N]").send("").ended(3);
    assert_eq!(cas.installed(), before);
    Tmux::running(&cas, &install).wait("Allow this? [y/N]").send("Y").ended(0);
    cas.say("hello").ok().prints("1.0.0\n");
}

#[test]
fn an_update_asks_only_for_more_and_leaves_what_was_revoked() {
    let cas = Cas::new().trusting("acme");
    cas.hello("hello.wasm", "1.0.0", "workspaces = 'read'\nmodel = 100", "acme");
    cas.plugin("install hello.wasm --yes").ok();
    cas.plugin("update").ok().says("1.0.0 is up to date");
    cas.plugin("revoke hello workspaces").ok();

    cas.hello("hello.wasm", "1.1.0", "workspaces = 'read'\nmodel = 100", "acme");
    cas.plugin("update hello").ok().says("1.1.0 in place of 1.0.0");
    cas.hello("hello.wasm", "1.2.0", "workspaces = 'read'\nmodel = 200", "acme");
    cas.plugin("update").exits(3).says("also asks to:\n  - use your model, for up to 200 tokens");
    cas.say("hello").ok().prints("1.1.0\n");
    cas.plugin("update --yes").ok();
    assert_eq!(granted(&cas), serde_json::json!(["command:hello", "model:200"]));

    cas.package(
        "hello.wasm",
        &program("x", ""),
        &manifest("acme/other", "2.0.0", "commands = [{ name = 'x' }]"),
        "acme",
    );
    cas.plugin("update --yes").exits(3).says("now holds acme/other");
}

#[test]
fn a_downgrade_is_refused_unless_asked_for_and_rollback_needs_no_source() {
    let cas = Cas::new().trusting("acme");
    for version in ["1.9.0", "1.10.0"] {
        cas.hello(&format!("{version}.wasm"), version, "", "acme");
    }
    cas.plugin("install 1.10.0.wasm --yes").ok();
    cas.plugin("rollback hello").exits(1).says("no earlier release");
    cas.plugin("install 1.9.0.wasm --yes").exits(3).says("a downgrade from 1.10.0");
    cas.plugin("install 1.9.0.wasm --allow-downgrade --yes").ok();
    for version in ["1.9.0", "1.10.0"] {
        fs::remove_file(cas.path(&format!("project/{version}.wasm"))).unwrap();
    }
    cas.plugin("rollback hello").ok();
    cas.say("hello").ok().prints("1.10.0\n");

    cas.plugin("disable hello").ok();
    cas.say("/hello").exits(2).says("no command");
    cas.plugin("remove hello").ok();
    assert_eq!(cas.installed().len(), 1, "only the index is left");
    cas.plugin("remove cas/lua").exits(2).says("part of cas");
}

#[test]
fn an_installed_package_that_was_altered_or_swapped_does_not_run() {
    let cas = Cas::new().trusting("acme");
    cas.hello("one.wasm", "1.0.0", "", "acme");
    cas.package("two.wasm", &program("other", ""), &cas.read("project/plugin.toml"), "acme");
    cas.plugin("install one.wasm --yes").ok();
    let (path, mut bytes) = cas.installed().pop().unwrap();
    fs::copy(cas.path("project/two.wasm"), &path).unwrap();
    cas.say("hello").exits(3).says("not the package that was installed");
    bytes[100] ^= 1;
    fs::write(&path, bytes).unwrap();
    cas.say("hello").exits(3).says("changed after it was signed");
    cas.run(&["doctor", "--only", "plugins"]).exits(1);
    cas.plugin("install one.wasm --yes").ok();
    cas.say("hello").ok();
}

#[test]
fn installs_at_the_same_time_all_arrive() {
    let cas = Cas::new().trusting("acme");
    let names: Vec<_> = (0..6).map(|number| format!("p{number}")).collect();
    for name in &names {
        let text = manifest(
            &format!("acme/{name}"),
            "1.0.0",
            &format!("commands = [{{ name = '{name}' }}]"),
        );
        cas.package(name, &program(name, ""), &text, "acme");
    }
    let running: Vec<_> =
        names.iter().map(|name| cas.spawn(&["plugin", "install", name, "--yes"])).collect();
    running.into_iter().for_each(|child| drop(Ran::from(child).ok()));
    names.iter().for_each(|name| drop(cas.say(name).ok().prints(&format!("{name}\n"))));
}

#[test]
fn a_lock_file_gives_another_machine_the_same_releases_and_rights_or_nothing() {
    let cas = Cas::new().having("first", &program("first", ""), "commands = [{ name = 'first' }]");
    cas.hello("hello.wasm", "1.0.0", SPYING, "acme");
    cas.plugin("install hello.wasm --yes").ok();
    cas.plugin("revoke hello http").ok();
    cas.plugin("lock").ok();

    let other = Cas::new();
    for file in ["it.wasm", "acme.key.pub"] {
        other.write(
            &format!("project/{file}"),
            fs::read(cas.path(&format!("project/{file}"))).unwrap(),
        );
    }
    let lock = cas.read("project/cas-plugins.lock");
    other.write("project/cas-plugins.lock", format!("\u{feff}{}", lock.replace('\n', "\r\n")));
    let good = fs::read(cas.path("project/hello.wasm")).unwrap();
    other.write("project/hello.wasm", &good);
    other.plugin("install --lock --yes").exits(3).says("unknown publisher");
    other.plugin("trust acme acme.key.pub").ok();
    let before = other.installed();
    other.plugin("install --lock").exits(3).says("not approved");
    cas.hello("hello.wasm", "1.0.0", "", "acme");
    other.write("project/hello.wasm", fs::read(cas.path("project/hello.wasm")).unwrap());
    other.plugin("install --lock --yes").exits(3).says("the lock file wants");
    assert_eq!(other.installed(), before);

    other.write("project/hello.wasm", good);
    other.plugin("install --lock --yes").ok();
    other.say("first").ok().prints("first\n");
    assert_eq!(granted(&other), granted(&cas));
    other.plugin("lock again.lock").ok();
    assert_eq!(other.read("project/again.lock"), lock);
}

#[test]
fn a_name_stays_with_whoever_had_it_until_the_user_moves_it() {
    let cas = Cas::new().having("zed", &program("zed", ""), "commands = [{ name = 'hello' }]");
    cas.script("mine.lua", "cas.command('count', '', function() cas.reply('script') end)");
    let commands = "commands = [{ name = 'HELLO' }, { name = 'count' }, { name = 'close' }]";
    cas.package("a.wasm", &program("newcomer", ""), &manifest("acme/a", "1.0.0", commands), "acme");
    cas.plugin("install a.wasm --yes")
        .ok()
        .says("`hello` of acme/a clashes with that of acme/zed")
        .says("`count` of acme/a clashes with that of mine.lua")
        .says("`close` of acme/a clashes with that of cas itself");
    cas.plugin("grant acme/a").ok();
    cas.say("hello").ok().prints("zed\n");
    cas.say("count").ok().prints("script\n");
    cas.put("Notes", "document", "text");
    cas.say("close it").ok().says("closed");
    cas.say("/acme/a:hello").ok().prints("newcomer\n");

    cas.plugin("grant acme/a command:close").exits(3);
    cas.plugin("grant acme/a command:hello").ok().says("acme/zed loses command:hello");
    cas.say("hello").ok().prints("newcomer\n");
    cas.script("a.lua", "cas.command('hello', '', function() end)");
    cas.say("hello").ok().prints("newcomer\n").says("`hello` of a.lua clashes with that of acme/a");
    cas.plugin("remove acme/a").ok().says("cas plugin grant acme/zed");
}

#[test]
fn the_tui_lists_explains_switches_and_revokes_and_sees_other_processes_installs() {
    let cas = Cas::new().trusting("acme");
    let tmux = Tmux::start(&cas);
    cas.hello("hello.wasm", "1.2.3", SPYING, "acme");
    cas.plugin("install hello.wasm --yes").ok();
    tmux.send("/plugins").wait("acme/hello 1.2.3");
    tmux.send("/plugins hello").wait("Warning: it can send your tabs");
    tmux.send("/plugins revoke hello http").wait("revoked from acme/hello");
    assert_eq!(granted(&cas), serde_json::json!(["command:hello", "workspaces:read"]));
    tmux.send("/plugins grant hello").wait("Let acme/hello do this?").send("y").wait("may now");
    assert_eq!(granted(&cas).as_array().unwrap().len(), 3);
    tmux.send("/plugins disable hello")
        .wait("disabled acme/hello")
        .send("/hello")
        .wait("no command");
    tmux.send("/plugins enable hello").wait("enabled acme/hello").send("/hello again");
    tmux.until("the reply", |screen| {
        screen.split("> /hello again").nth(1).is_some_and(|it| it.contains("1.2.3"))
    });
    cas.plugin("revoke hello").ok();
    cas.say("/plugins grant hello").exits(3).says("not approved");
}

#[test]
fn neither_a_longer_name_nor_an_everyday_word_is_taken_in_silence() {
    let cas = Cas::new().having("zed", &program("zed", ""), "commands = [{ name = 'deploy' }]");
    let commands = "commands = [{ name = 'deploy prod' }, { name = 'undo.' }, { name = 'write' }]";
    cas.package("a.wasm", &program("newcomer", ""), &manifest("acme/a", "1.0.0", commands), "acme");
    cas.plugin("install a.wasm").exits(3).says("every message that starts with \"write\"");
    cas.plugin("install a.wasm --yes")
        .ok()
        .says("`deploy prod` of acme/a clashes")
        .says("`undo.` of");
    cas.say("/deploy prod now").ok().prints("zed\n");
    assert_eq!(cas.run(&["route", "--json", "undo."]).ok().json()["intent"], "undo");
}

#[test]
fn a_grant_to_an_earlier_release_does_not_come_back_unasked() {
    let cas = Cas::new().trusting("acme");
    let author = Cas::new();
    author.write("project/acme.key", cas.read("project/acme.key"));
    author.write("project/acme.key.pub", cas.read("project/acme.key.pub"));
    let author = author.trusting("acme");
    author.hello("hello.wasm", "3.0.0", SPYING, "acme");
    author.plugin("install hello.wasm --yes").ok();
    author.plugin("lock").ok();
    for (version, rights) in
        [("1.0.0", "http = ['https://api.acme.example']"), ("2.0.0", "workspaces = 'read'")]
    {
        cas.hello("hello.wasm", version, rights, "acme");
        cas.plugin("install hello.wasm --yes").ok();
    }
    let lock = author.path("project/cas-plugins.lock");
    cas.run(&["plugin", "install", "--lock", lock.to_str().unwrap()]).exits(3).says("Warning");

    cas.plugin("rollback hello").ok().says("it may also:\n  - connect to");
    cas.hello("hello.wasm", "2.1.0", "http = ['https://new.example']", "acme");
    cas.plugin("install hello.wasm --yes").ok();
    cas.plugin("revoke hello http").ok();
    cas.plugin("rollback hello").ok();
    assert_eq!(granted(&cas), serde_json::json!(["command:hello"]));
}

#[test]
fn a_question_too_long_for_the_screen_takes_a_yes_only_once_it_has_all_been_shown() {
    let cas = Cas::new().trusting("acme");
    let origins: Vec<_> = (10..50).map(|number| format!("https://h{number}.example")).collect();
    cas.hello("hello.wasm", "1.0.0", &format!("http = {origins:?}"), "acme");
    cas.plugin("install hello.wasm --yes").ok();
    cas.plugin("revoke hello").ok();
    let tmux = Tmux::start(&cas);
    tmux.send("/plugins grant hello").wait("PgDn for more").send("y").wait("Read it to the end");
    assert_eq!(granted(&cas).as_array().unwrap().len(), 1);
    tmux.press("NPage").wait("h49.example").wait("Type y or n").send("y").wait_gone("Type y or n");
    crate::harness::eventually("the grant", || granted(&cas).as_array().unwrap().len() == 41);
}

#[test]
fn a_rollback_holds_until_the_user_lifts_it() {
    let cas = Cas::new().trusting("acme");
    cas.hello("hello.wasm", "1.0.0", "", "acme");
    cas.plugin("install hello.wasm --yes").ok();
    cas.hello("hello.wasm", "2.0.0", "", "acme");
    cas.plugin("update").ok();
    cas.plugin("rollback hello").ok();
    for offered in ["2.0.0", "2.0.1"] {
        cas.hello("hello.wasm", offered, "", "acme");
        for update in ["update", "update hello --yes"] {
            cas.plugin(update)
                .ok()
                .says("stays at 1.0.0")
                .says(&format!("To move on to {offered}"));
            cas.say("hello").ok().prints("1.0.0\n");
        }
    }

    cas.plugin("install hello.wasm --yes").ok();
    cas.hello("hello.wasm", "2.0.2", "", "acme");
    cas.plugin("update").ok();
    cas.say("hello").ok().prints("2.0.2\n");
}

#[test]
fn removing_a_plugin_brings_back_the_one_that_it_replaced_unless_that_was_off_before() {
    for (was_on, status) in [(true, "enabled"), (false, "disabled")] {
        let cas = Cas::new().trusting("acme");
        cas.hello("hello.wasm", "1.0.0", "", "acme");
        (!was_on).then(|| cas.plugin("disable cas/web").ok());
        cas.plugin("install hello.wasm --yes --replace cas/web").ok();
        cas.plugin("remove acme/hello").ok();
        let listed = cas.plugin("list --json").ok().json();
        let web = listed.as_array().unwrap().iter().find(|it| it["name"] == "cas/web").unwrap();
        assert_eq!(web["status"], status);
    }
}
