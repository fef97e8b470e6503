//! What the conductor learns, and `/today`.

use cas_api::{Author, SessionId};
use cas_store::{Store, Version};

use crate::harness::{Cas, Server};

#[test]
fn a_habit_becomes_a_note_until_it_is_reset_or_turned_off() {
    let server = Server::saying(&["Text"]);
    let cas = Cas::with(&server);
    let note_for = |message: &str| {
        cas.say(message).ok();
        server
            .last_words()
            .lines()
            .find(|line| line.contains("prefers"))
            .unwrap_or_default()
            .to_owned()
    };
    let teach = || {
        for message in ["write a brief memo about SECRET", "make it shorter", "写得简洁一点"]
        {
            assert_eq!(
                note_for(&format!("{}{message}", if message.is_ascii() { "" } else { "/edit " })),
                ""
            );
        }
    };
    teach();
    assert!(note_for("write a letter").contains("concise"));
    assert_eq!(note_for("write a detailed letter"), "", "the request itself comes first");
    let profile = cas.say("/profile").ok().stdout;
    assert!(
        profile.contains("style: concise")
            && profile.contains("kind: document")
            && !profile.contains("SECRET"),
        "{profile}"
    );

    cas.say("/profile reset").ok();
    cas.say("/profile off").ok();
    teach();
    assert_eq!(note_for("write a letter"), "");
    cas.say("/profile on").ok();
    cas.say("/profile").ok().prints("Nothing has been learnt yet.\n");
    cas.plugin("disable cas/conductor").ok();
    teach();
    assert_eq!(note_for("write a letter"), "");
}

#[test]
fn today_gathers_what_is_unfinished_and_what_changed_yesterday() {
    let cas = Cas::new().set("TZ", "UTC0");
    cas.put("Errands", "list", "\u{feff}- milk\r\n- [x] tea\r\n- [ ] 邮票\r\n- ~~jam~~\r\n");
    cas.put("Plan", "document", "- a mere point\n\n1. [ ] call Ada\n```\n- [ ] in code\n```\n");
    let session = SessionId(cas.tabs()[0]["session"].as_str().unwrap().into());
    let backdate = |writer: &cas_store::Writer| {
        let mut plan = writer.tabs(&session)?.pop().unwrap();
        let text = writer.content(&plan.id, 1)?;
        for (days, note) in [(2, "older"), (1, "shorten the intro"), (0, "newer")] {
            let version = Version {
                time: cas_store::now() - days * 86_400,
                ..Version::new(Author::User, note)
            };
            writer.add_version(&mut plan, &version, &text)?;
        }
        Ok::<_, cas_store::StoreError>(())
    };
    Store::open(&cas.path("home/.cas/cas.redb")).unwrap().write(backdate).unwrap();
    cas.say("/today").ok().prints(
        "## Unfinished\n\n**Errands**\n\n- milk\n- 邮票\n\n**Plan**\n\n- call Ada\n\n\
         ## Yesterday\n\n- **Plan**: shorten the intro\n",
    );
}
