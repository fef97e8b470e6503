//! A model's edit of a long text.

use crate::harness::{Cas, Reply, Server, wire};

/// With a BOM, mixed line ends, trailing spaces and no final line end.
fn long() -> String {
    let line = |n: usize| {
        format!(
            "Sentence {n} stands here. So does its neighbour.{}",
            ["\r\n", "\r\n", " \n"][n % 3]
        )
    };
    format!("\u{feff}{}The end", (1..=2000).map(line).collect::<String>())
}

fn patch(search: &str, replace: &str) -> String {
    format!("<<<<<<< SEARCH\n{search}\n=======\n{replace}\n>>>>>>> REPLACE")
}

fn editing(replies: &[&str]) -> (Cas, Server) {
    let server = Server::saying(replies);
    let cas = Cas::with(&server);
    cas.put("Book", "document", &long());
    (cas, server)
}

#[test]
fn one_sentence_of_two_thousand_lines_is_changed_and_no_other_byte() {
    let (cas, server) = editing(&[&patch("Sentence 1234 stands here.", "It has moved.")]);
    cas.say("change sentence 1234").ok();
    assert_eq!(cas.cat("Book"), long().replace("Sentence 1234 stands here.", "It has moved."));
    assert!(
        server.last_ask()["messages"][0]["content"].as_str().unwrap().contains("<<<<<<< SEARCH")
    );

    cas.put("Note", "document", "short");
    cas.say("/edit make it longer");
    assert!(
        !server.asks()[1].body["messages"][0].to_string().contains("SEARCH"),
        "a short text is rewritten"
    );
}

#[test]
fn a_patch_that_does_not_apply_is_tried_once_more_with_the_reason() {
    let bad = patch("So does its neighbour.", "Nothing else does.");
    let (cas, server) = editing(&[&bad, &patch("The end", "Finis")]);
    cas.say("change the ending").ok().says("asking once more");
    assert_eq!(cas.cat("Book"), long().replace("The end", "Finis"));
    assert_eq!(server.last_ask()["messages"][2]["content"], bad);
    assert!(server.last_words().contains("is in the text 2000 times"), "{}", server.last_words());
}

#[test]
fn after_that_it_fails_and_leaves_nothing_that_could_replace_the_text() {
    let half_good = patch("The end", "Finis") + "\n" + &patch("Sentence 0 stands", "x");
    for (reply, why) in
        [(&*half_good, "is not in the text"), ("Only the new sentence.", "no SEARCH and REPLACE")]
    {
        let (cas, server) = editing(&[reply]);
        cas.say_json("replace the ending, and only that").fails_with("patch-applies").says(why);
        assert_eq!((server.asks().len(), cas.cat("Book")), (2, long()));
        cas.say("/keep").exits(1).says("no draft");
    }
}

#[test]
fn a_patch_that_is_cut_short_or_leaves_a_placeholder_changes_nothing() {
    let cut = wire::text(&patch("The end", "Finis")) + &wire::finish("length");
    let lines: Vec<_> = long().lines().skip(5).take(9).map(str::to_owned).collect();
    let lazy = wire::completion(&patch(&lines.join("\n"), "[... rest unchanged ...]"));
    for (reply, rule) in [(cut, "reply-complete"), (lazy, "no-elision")] {
        let cas = Cas::with(&Server::replying([Reply::body(reply)]));
        cas.put("Book", "document", &long());
        cas.say_json("change it").fails_with(rule);
        cas.say("/keep").exits(1);
        assert_eq!(cas.cat("Book"), long());
    }
}

#[test]
fn a_long_text_can_still_be_replaced_whole() {
    let (cas, _) = editing(&["<<<<<<< ALL\n=======\nIn short:\nnothing.\n>>>>>>> REPLACE"]);
    cas.say("add a comma").breaks("whole-text");
    cas.say("shorten it to two lines").ok();
    assert_eq!(cas.cat("Book"), "\u{feff}In short:\r\nnothing.");
}
