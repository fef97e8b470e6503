//! Plain WASI programs as commands.

use serde_json::{Value, json};

use crate::harness::{
    Cas,
    plugins::{guest, program},
};

const COMMAND: &str = "commands = [{ name = 'plain' }]\n";

#[test]
fn a_program_gets_words_in_argv_and_tabs_only_with_the_right() {
    let rights = format!("{COMMAND}capabilities.workspaces = 'read'");
    let cas = Cas::new().having("plain", &guest("program"), &rights);
    cas.put("One", "list", "- a");
    cas.put("Two", "code", "好");
    let input = || {
        let stdout = cas.say("PLAIN a  b").ok().stdout;
        let (argv, stdin) = stdout.split_once('\n').unwrap();
        assert_eq!(argv, r#"["plain", "a", "b"]"#);
        serde_json::from_str::<Value>(stdin).unwrap()
    };
    let (seen, id) = (input(), &cas.tabs()[1]["id"]);
    assert_eq!((&seen["command"], &seen["args"]), (&json!("plain"), &json!(["a", "b"])));
    assert_eq!(
        seen["active"],
        json!({ "id": id, "type": "code", "title": "Two", "content": "好" })
    );
    assert_eq!(
        (&seen["workspaces"][0]["content"], &seen["workspaces"][1]),
        (&json!("- a"), &seen["active"])
    );

    cas.plugin("revoke plain").ok();
    assert_eq!((&input()["active"], &input()["workspaces"]), (&Value::Null, &json!([])));
    cas.say("plain fail").exits(1).says("acme/plain: that will not do");
    cas.say("plain flood").exits(1).says("4 MiB of output");
    cas.say("plain eat").exits(1).says("512 MiB of memory");
}

#[test]
fn a_program_reads_its_granted_folders_and_nothing_else() {
    let rights = format!("{COMMAND}capabilities.files = ['.', '~/notes']");
    let cas = Cas::new().having("plain", &guest("program"), &rights);
    cas.write("project/a", "here");
    cas.write("home/notes/b", "noted");
    std::os::unix::fs::symlink(cas.write("home/secret", "outside"), cas.path("project/link"))
        .unwrap();
    cas.say("plain read a").ok().prints("here\n");
    cas.say("plain read ~/notes/b").ok().prints("noted\n");
    for order in
        ["read link", "read ../home/secret", "read ~/notes/../secret", "write a", "write new"]
    {
        cas.say(&format!("plain {order}")).exits(1).prints("");
    }
    assert_eq!(cas.read("project/a"), "here");

    let mut at_home = cas.command(crate::harness::BINARY);
    let at_home =
        at_home.current_dir(cas.path("home")).args(["-p", "plain read .cas/installed/index.json"]);
    crate::harness::Ran::from(at_home.spawn().unwrap()).exits(3).says("which holds");
}

#[test]
fn a_preview_1_program_is_held_to_the_same_limits() {
    for (name, then, cause) in [
        ("trap", "unreachable", "crashed"),
        ("spin", "(loop $again (br $again))", "10 s of CPU"),
        ("flood", "(loop $again (call $print) (br $again))", "4 MiB of output"),
        ("eat", "(loop $again (drop (memory.grow (i32.const 100))) (br $again))", "512 MiB"),
    ] {
        let cas = Cas::new().having(name, &program(&"x".repeat(9000), then), COMMAND);
        cas.say("plain").exits(1).prints("").says(cause);
    }
}
