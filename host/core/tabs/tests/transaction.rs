//! Writing, merging and offering, on a store in memory.

use cas_api::{Error, Kind, Outcome, SessionId, TabEffect};
use cas_store::{Session, Store, Tab};
use cas_tabs::{contracts::Approved, query, transaction::Transaction};

/// Writes two texts that were both made from the first version, and returns the last outcome.
fn write_both(first: &str, second: &str) -> Result<Outcome, Error> {
    Store::in_memory()?.write(|store| {
        let id = SessionId("s".into());
        let mut tx =
            Transaction { store, session: Session::new(id.clone(), String::new()), turn: None };
        tx.write(&Tab::new(id, "List", Kind::List), &Approved::by_user("a\nb\n".into())?, "")?;
        let base = query::find(store, &tx.session, "list")?;
        tx.write(&base, &Approved::by_user(first.into())?, "")?;
        tx.write(&base, &Approved::by_user(second.into())?, "")
    })
}

#[test]
fn a_write_from_an_old_version_is_merged_and_what_gives_way_is_offered() {
    for (second, merged, clashes) in [("a\nB\n", "A\nB\n", false), ("x\nb\n", "x\nb\n", true)] {
        let outcome = write_both("A\nb\n", second).unwrap();
        assert!(
            matches!(&outcome, Outcome::Tab { content, .. } if content == merged),
            "{outcome:?}"
        );
        assert_eq!(
            (outcome.written()[0].1.effect, outcome.clashed()),
            (TabEffect::Merged, clashes)
        );
    }
}
