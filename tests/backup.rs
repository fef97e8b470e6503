//! `cas backup` and `cas restore`.

use std::{fs, os::unix::fs::PermissionsExt};

use cas_store::{Share, Store, StoreError, agent::SavedApproval, channels::Contacts};

use crate::harness::{Cas, Server, has, tmux::Tmux};

#[test]
fn a_backup_taken_in_use_comes_back_whole_and_the_store_it_replaces_is_kept() {
    let cas = Cas::with(&Server::saying(&["A reply to remember."]));
    cas.put("Notes", "document", "first");
    cas.put("Notes", "document", "second");
    let tmux = Tmux::start(&cas);
    tmux.wait("second").send("hello there").wait("remember");
    crate::harness::eventually("the reply", || {
        cas.run(&["search", "remember"]).stdout.contains("reply")
    });
    cas.run(&["backup", "deep/copy"]).ok().says("1 session and 1 tab");
    assert_eq!(
        cas.path("project/deep/copy").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    cas.put("Later", "document", "after the backup");

    cas.run(&["restore", "deep/copy"]).exits(1).says("another process has it open");
    tmux.press("C-c").ended(0);
    let kept = cas.run(&["restore", "deep/copy", "--json"]).ok().json()["kept"].clone();
    assert_eq!(cas.titles(), ["Notes"]);
    cas.run(&["ws", "cat", "Notes", "--version", "1"]).ok().prints("first");
    has(&cas.run(&["search", "remember"]).ok().stdout, "A reply to remember.");
    cas.run(&["--db", kept.as_str().unwrap(), "ws", "cat", "Later"])
        .ok()
        .prints("after the backup");
}

#[test]
fn a_reader_that_has_written_nothing_stops_a_restore_too() {
    let cas = Cas::new();
    cas.put("Notes", "document", "text");
    cas.run(&["backup", "copy"]).ok();
    let _reader = Store::open(&cas.path("home/.cas/cas.redb")).unwrap();
    cas.run(&["restore", "copy"]).exits(1).says("another process has it open");
}

#[test]
fn a_backup_goes_to_a_new_machine_whose_configuration_is_broken_and_brings_no_right_back() {
    let (old, new) = (Cas::new(), Cas::new());
    old.put("Notes", "document", "text");
    let id = old.tabs()[0]["id"].as_str().unwrap().to_owned();
    let share =
        Share { secret: "secret".into(), tab: cas_api::TabId(id.clone()), expires: u64::MAX };
    Store::open(&old.path("home/.cas/cas.redb"))
        .unwrap()
        .write(|it| {
            it.put_approvals(
                "/project",
                vec![SavedApproval { domain: "commands".into(), prefix: "rm".into() }],
            )?;
            it.put_contacts(
                "feishu",
                &Contacts { paired: vec!["ann".into()], ..Contacts::default() },
            )?;
            it.add_share(&share)
        })
        .unwrap();
    old.run(&["backup", new.path("project/copy").to_str().unwrap()]).ok();

    let config = new.write("home/.cas/config.toml", "not toml");
    assert!(new.run(&["restore", "copy", "--json"]).ok().json()["kept"].is_null());
    fs::remove_file(config).unwrap();
    assert_eq!(new.cat(&id), "text");
    let store = Store::open(&new.path("home/.cas/cas.redb")).unwrap();
    let rights = |read: &cas_store::Read| {
        Ok([
            read.shares()?.len(),
            read.approvals("/project")?.len(),
            read.contacts("feishu")?.paired.len(),
        ])
    };
    assert_eq!(store.read::<_, StoreError>(rights).unwrap(), [0; 3]);
}

#[test]
fn nothing_is_written_over_and_a_bad_backup_changes_nothing() {
    let cas = Cas::new();
    cas.run(&["backup", "copy"]).exits(2).says("cas.redb");
    cas.put("Notes", "document", "text");
    cas.write("project/thesis", "my only copy\n".repeat(500));
    cas.run(&["backup", "thesis"]).exits(2).says("exists");
    cas.run(&["backup", "copy"]).ok();
    let copy = fs::read(cas.path("project/copy")).unwrap();
    cas.write("project/half", &copy[..copy.iter().rposition(|&byte| byte != 0).unwrap() / 2]);
    cas.write("project/empty", "");

    let store = cas.path("home/.cas/cas.redb");
    let before = fs::read(&store).unwrap();
    for (file, status) in
        [("thesis", 1), ("half", 1), ("empty", 2), ("missing", 2), (store.to_str().unwrap(), 2)]
    {
        cas.run(&["restore", file]).exits(status).says(file);
    }
    assert!(fs::read(&store).unwrap() == before);
    assert_eq!(cas.read("project/thesis"), "my only copy\n".repeat(500));
}
