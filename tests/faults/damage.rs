//! A store that is damaged, or from a newer cas.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    time::SystemTime,
};

use cas_store::{Store, StoreError};

use crate::harness::{Cas, Server, tmux::Tmux};

const STORE: &str = "home/.cas/cas.redb";
const PAGE: usize = 4096;

fn text(tab: usize, version: usize) -> String {
    (0..150)
        .map(|line| format!("line {line} of tab {tab}{}\n", if line == version { "!" } else { "" }))
        .collect()
}

fn filled() -> Cas {
    let cas = Cas::with(&Server::saying(&["A reply to remember."]));
    for (tab, version) in (0..3).flat_map(|tab| (1..=2).map(move |version| (tab, version))) {
        cas.put(&format!("Tab {tab}"), "document", &text(tab, version));
    }
    cas.say("hello there").ok();
    cas
}

fn bytes(cas: &Cas) -> Vec<u8> {
    fs::read(cas.path(STORE)).unwrap()
}

fn texts(store: &Store) -> Result<Vec<String>, StoreError> {
    store.read(|read| {
        let tabs = read.tabs(&read.sessions()?[0].id)?;
        tabs.iter().map(|tab| read.content(&tab.id, tab.version)).collect()
    })
}

#[test]
fn whichever_page_is_damaged_the_store_is_whole_or_is_refused_unchanged() {
    let cas = filled();
    let (path, whole, mut random) = (cas.path(STORE), bytes(&cas), fastrand::Rng::with_seed(3));
    let used =
        whole.chunks(PAGE).enumerate().filter(|(_, page)| page.iter().any(|&byte| byte != 0));
    let mut refusals = 0;
    for (number, _) in used {
        let mut damaged = whole.clone();
        random.fill(&mut damaged[number * PAGE + 8..][..200]);
        fs::write(&path, &damaged).unwrap();
        match Store::open(&path) {
            Ok(store) => {
                let state = [("key".to_owned(), "value".repeat(5000))].into();
                store.write(|writer| writer.put_state("acme/any", &state)).unwrap();
                assert_eq!(
                    texts(&store).unwrap(),
                    [0, 1, 2].map(|tab| text(tab, 2)),
                    "page {number}"
                );
                drop(store);
                let mut database = redb::Database::open(&path).unwrap();
                assert!(database.check_integrity().unwrap(), "page {number}");
            }
            Err(StoreError::Damaged(_)) => {
                assert!(bytes(&cas) == damaged, "page {number} was written over");
                refusals += 1;
            }
            Err(other) => panic!("page {number}: {other}"),
        }
    }
    assert!(refusals > 5);
}

#[test]
fn a_damaged_store_says_how_to_recover_and_that_way_works() {
    let damages: [fn(&mut Vec<u8>); 3] = [
        |file| file[..PAGE].fill(0),
        |file| file.truncate(file.iter().rposition(|&byte| byte != 0).unwrap()),
        // Every page's own header, and no row.
        |file| {
            file.chunks_mut(PAGE)
                .skip(1)
                .filter(|it| matches!(it[..2], [1 | 2, 0xff]))
                .for_each(|it| it[..4].fill(9))
        },
    ];
    for damage in damages {
        let cas = filled();
        let mut damaged = bytes(&cas);
        damage(&mut damaged);
        cas.write(STORE, &damaged);

        cas.pipe(&["ws", "put", "New"], "text")
            .exits(1)
            .says("damaged")
            .says("cas backup --salvage");
        cas.run(&["backup", "copy"]).exits(1).says("damaged");
        crate::harness::has(
            &cas.run(&["doctor", "--only", "store"]).exits(1).stdout,
            "cas restore",
        );
        Tmux::running(&cas, &cas.line()).ended(1);
        cas.run(&["backup", "--salvage", "copy"]).ok().says("3 tabs");
        assert!(bytes(&cas) == damaged);

        let kept = cas.run(&["restore", "copy", "--json"]).ok().json()["kept"].clone();
        assert!(fs::read(kept.as_str().unwrap()).unwrap() == damaged);
        assert_eq!(cas.cat("Tab 1"), text(1, 2));
        cas.run(&["ws", "undo", "Tab 1"]).ok();
        assert_eq!(cas.cat("Tab 1"), text(1, 1));
        crate::harness::has(&cas.run(&["search", "remember"]).ok().stdout, "A reply to remember.");
        cas.run(&["doctor", "--only", "store"]).ok();
    }
}

/// As a failing disk does it, with no trace in the file's times.
fn rot(cas: &Cas, words: &str) {
    let file = File::options().write(true).open(cas.path(STORE)).unwrap();
    let (time, all) = (file.metadata().unwrap().modified().unwrap(), bytes(cas));
    for (at, _) in all.windows(words.len()).enumerate().filter(|(_, it)| *it == words.as_bytes()) {
        file.write_all_at(b"X", at as u64).unwrap();
    }
    file.set_modified(time).unwrap();
}

#[test]
fn a_byte_that_changes_unseen_is_never_read_as_text_and_costs_only_its_version() {
    let cas = filled();
    cas.put("Tab 0", "document", "the newest text, which rots");
    cas.put("Only", "document", "its only text, which rots");
    cas.put("Old", "document", "its first text, which rots");
    cas.put("Old", "document", "a second one");
    rot(&cas, "which rots");
    assert_eq!(cas.cat("Tab 1"), text(1, 2));
    let damaged = bytes(&cas);

    cas.run(&["ws", "cat", "Tab 0"]).exits(1).prints("").says("damaged");
    cas.pipe(&["ws", "put", "New"], "text").exits(1).says("damaged");
    assert!(bytes(&cas) == damaged);
    let salvaged = cas.run(&["backup", "--salvage", "copy"]).ok();
    salvaged
        .says("\"Tab 0\" is at an earlier version")
        .says("\"Only\" is lost")
        .says("\"Old\" has lost earlier versions");
    cas.run(&["restore", "copy"]).ok();
    assert_eq!(cas.cat("Tab 0"), text(0, 2));
    cas.put("Tab 0", "document", "it goes on");
}

#[test]
fn a_store_from_a_newer_cas_is_left_as_it_is_by_every_command() {
    let cas = filled();
    // The row of the format, in the form that every format keeps.
    let rest = [
        &u64::MAX.to_le_bytes()[..],
        &[0; 8],
        b"cas.meta\xffformat\xff",
        (cas_store::FORMAT + 1).to_string().as_bytes(),
    ]
    .concat();
    let head = [crc32fast::hash(&rest), rest.len() as u32].map(u32::to_le_bytes);
    let row = [b"\xffcas", head.as_flattened(), &rest].concat();
    {
        let database = crate::store::shared(&cas);
        let transaction = database.begin_write().unwrap();
        let table = redb::TableDefinition::<(&str, u64), &[u8]>::new("cas.meta");
        transaction.open_table(table).unwrap().insert(("format", 0), &*row).unwrap();
        transaction.commit().unwrap();
    }
    let newer = bytes(&cas);
    for args in [
        &["ws", "list"][..],
        &["-p", "hello"],
        &["backup", "copy"],
        &["backup", "--salvage", "copy"],
        &["serve"],
    ] {
        cas.run(args).exits(1).says("update cas");
    }
    let tmux = Tmux::running(&cas, &cas.line());
    tmux.ended(1);
    tmux.wait("it has format");
    assert!(bytes(&cas) == newer);
}

#[test]
fn a_backend_stops_writing_to_a_store_that_is_damaged_or_deleted_under_it() {
    let (damaged, deleted) = (filled(), filled());
    let backends = [&damaged, &deleted].map(|cas| cas.serve());
    for cas in [&damaged, &deleted] {
        cas.put("Served", "document", "text");
    }
    rot(&damaged, "line 99 of tab 2");
    File::options()
        .write(true)
        .open(damaged.path(STORE))
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH)
        .unwrap();
    let before = bytes(&damaged);
    damaged.pipe(&["ws", "put", "Later"], "text").exits(1).says("damaged");
    damaged.run(&["serve", "stop"]).ok();
    assert!(bytes(&damaged) == before);

    fs::remove_file(deleted.path(STORE)).unwrap();
    deleted.pipe(&["ws", "put", "Later"], "text").exits(1).says("deleted or replaced");
    drop(backends);
}

#[test]
fn a_store_that_has_been_emptied_does_not_pass_for_a_new_one() {
    let cas = filled();
    cas.run(&["backup", "copy"]).ok();
    cas.write(STORE, "");
    cas.run(&["ws", "list"]).exits(1).says("emptied").says("cas restore");
    cas.run(&["restore", "copy"]).ok();
    assert_eq!(cas.cat("Tab 1"), text(1, 2));

    fs::remove_file(cas.path(STORE)).unwrap();
    cas.put("Afresh", "document", "text");
}
