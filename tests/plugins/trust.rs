//! Unknown publishers, changed keys, countersignatures and statements.

use crate::harness::{BINARY, Cas, tmux::Tmux};

const BY_ACME: &str = "--publisher acme --key acme.key";

#[test]
fn an_unknown_publisher_needs_a_decision_that_yes_does_not_make() {
    let cas = Cas::new();
    let made = cas.plugin("keygen --out acme.key").ok().stderr;
    let fingerprint = made.split_whitespace().last().unwrap();
    cas.hello("hello.wasm", "1.0.0", "model = 100", "acme");
    cas.plugin("install hello.wasm --yes").exits(3).says("unknown publisher").says(fingerprint);
    assert!(cas.plugin("verify hello.wasm").exits(3).stdout.contains(fingerprint));
    let install = format!("'{BINARY}' plugin install hello.wasm");
    Tmux::running(&cas, &format!("{install} --yes")).ended(3);
    Tmux::running(&cas, &install).wait(fingerprint).send("n").ended(3);
    Tmux::running(&cas, &install)
        .wait(fingerprint)
        .send("y")
        .wait("Allow this?")
        .send("n")
        .ended(3);
    assert_eq!(cas.installed(), [], "the key is trusted only along with the install");

    Tmux::running(&cas, &install)
        .wait(fingerprint)
        .send("y")
        .wait("Allow this?")
        .send("y")
        .ended(0);
    cas.plugin("verify hello.wasm").ok();
    assert_eq!(cas.plugin("trust --json").ok().json()[0]["fingerprint"], fingerprint);
    cas.plugin("untrust acme").ok();
    cas.say("hello").exits(3).says("not signed by a key that is trusted");
}

#[test]
fn a_key_is_private_never_overwritten_and_read_as_it_was_mailed() {
    use std::os::unix::fs::PermissionsExt;

    let cas = Cas::new();
    let key = cas.key("acme").read("project/acme.key");
    assert_eq!(
        cas.path("project/acme.key").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    cas.plugin("keygen --out acme.key").exits(2).says("never overwritten");
    assert_eq!(cas.read("project/acme.key"), key);
    cas.plugin("trust acme acme.key").exits(2).says("it is a private key");
    cas.plugin("trust cas acme.key.pub").exits(3).says("only for the bundled");
    let public = cas.read("project/acme.key.pub").replace('\n', "\r\n\r\n  ");
    cas.write("project/mailed.pub", format!("\u{feff}\r\n{public}"));
    cas.plugin("trust acme mailed.pub").ok();
    cas.hello("hello.wasm", "1.0.0", "", "acme");
    cas.plugin("verify hello.wasm").ok();
}

#[test]
fn a_changed_key_is_refused_unless_it_is_trusted_and_asked_for() {
    let cas = Cas::new().trusting("acme").trusting("other");
    cas.hello("hello.wasm", "1.0.0", "", "acme");
    cas.plugin("install hello.wasm --yes").ok();
    cas.hello("hello.wasm", "2.0.0", "", "other");
    cas.plugin("update --yes").exits(3).says("the key has changed");
    cas.plugin("update --yes --allow-key-change").exits(3).says("not trusted");
    cas.plugin("trust acme other.key.pub").ok();
    cas.plugin("update --yes").exits(3).says("the key of acme/hello has changed");
    cas.say("hello").ok().prints("1.0.0\n");
    cas.plugin("update --allow-key-change").ok();
}

#[test]
fn a_countersignature_is_shown_and_does_not_stand_in_for_the_publisher_s() {
    let cas = Cas::new();
    cas.hello("hello.wasm", "1.0.0", "", "acme");
    cas.plugin("keygen --out corp.key --algorithm SM2").ok();
    let cas = cas.trusting("corp");
    let digest = cas.plugin("verify hello.wasm --json").exits(3).json()["digest"].clone();
    cas.plugin("sign hello.wasm --key corp.key").ok();
    cas.plugin("install hello.wasm --yes").exits(3);
    let cas = cas.trusting("acme");
    cas.plugin("install hello.wasm --yes").ok();
    let info = cas.plugin("info hello --json").ok().json();
    assert_eq!(info["digest"], digest);
    assert_eq!(
        (&info["signatures"][1]["algorithm"], &info["signatures"][1]["trusted_for"][0]),
        (&"sm2".into(), &"corp".into())
    );
}

#[test]
fn a_rotated_key_is_followed_and_a_revoked_one_stops_what_it_signed() {
    let cas = Cas::new().trusting("acme");
    cas.hello("hello.wasm", "1.0.0", "", "acme");
    cas.plugin("install hello.wasm --yes").ok();
    cas.key("new").plugin(&format!("statement rotate new.key {BY_ACME}")).ok();
    let rotation = cas.read("project/acme.statements.json");
    cas.hello("hello.wasm", "2.0.0", "", "new");
    cas.plugin("update").ok().says("statement 1 of acme is in force");
    cas.plugin("rollback hello").ok();

    cas.plugin(&format!("statement revoke-key new.key.pub {BY_ACME}"))
        .exits(2)
        .says("current keys");
    cas.plugin("statement revoke-key acme.key.pub --publisher acme --key new.key").ok();
    cas.plugin("statement apply acme.statements.json")
        .ok()
        .says("stopped: the key that signed acme/hello");
    cas.say("hello").exits(3).says("revoked by its publisher");
    cas.write("project/old.json", rotation);
    cas.plugin("statement apply old.json").exits(3).says("older than statement 2");
    cas.plugin("trust acme acme.key.pub").exits(3).says("--forget-revocations");
    cas.plugin("rollback hello").ok();
    cas.plugin("rollback hello").exits(3).says("cannot go back to 1.0.0");
    cas.say("hello").ok().prints("2.0.0\n");

    cas.plugin("untrust acme --forget-revocations").ok();
    cas.plugin("trust acme acme.key.pub").ok();
    cas.plugin("rollback hello").ok();
}

#[test]
fn a_revoked_release_stops_in_a_running_tui_and_cannot_come_back() {
    let cas = Cas::new().trusting("acme");
    cas.hello("hello.wasm", "1.0.0", "", "acme");
    cas.plugin("install hello.wasm --yes").ok();
    let tmux = Tmux::start(&cas);
    tmux.send("hello").wait("1.0.0");

    cas.key("thief")
        .plugin(
            "statement revoke-release hello.wasm --publisher acme --key thief.key --file x.json",
        )
        .ok();
    cas.plugin("statement apply x.json").exits(3).says("not signed by a current key");
    cas.plugin(&format!("statement revoke-release hello.wasm {BY_ACME}")).ok();
    cas.plugin("update").exits(3).says("has been revoked");
    tmux.send("hello").wait("revoked");

    std::fs::remove_file(cas.path("project/acme.statements.json")).unwrap();
    cas.plugin("sign hello.wasm --key thief.key").ok();
    cas.plugin("install hello.wasm --yes").exits(3).says("has been revoked");
    cas.hello("hello.wasm", "1.0.1", "", "acme");
    cas.plugin("update").ok();
    tmux.send("hello").wait("1.0.1");
    cas.plugin("rollback hello").exits(3).says("has been revoked");
    cas.hello("hello.wasm", "1.0.0", "", "acme");
    cas.plugin("update").ok().says("1.0.1 is up to date; acme/hello 1.0.0 has been revoked");
}
