//! What the file tools do to a file's bytes, and what they refuse.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use super::{all_have, has};
use crate::harness::{
    Cas,
    model::{bash, read, replace, write},
    policy::chmod,
};

fn edit(edits: Value) -> Value {
    json!(["edit", { "path": "f", "tag": "{tag}", "edits": edits }])
}

/// The results, and the file afterwards.
fn applied(content: &[u8], calls: &[Value]) -> (Vec<String>, Vec<u8>) {
    let mut cas = Cas::new();
    chmod(&cas.write("project/f", content), 0o751);
    let (ran, results) = cas.calls("run", calls);
    ran.ok();
    assert_eq!(cas.path("project/f").metadata().unwrap().permissions().mode() & 0o777, 0o751);
    (results, fs::read(cas.path("project/f")).unwrap())
}

#[test]
fn each_tool_keeps_the_bom_the_line_ends_and_the_mode() {
    for call in [
        replace("f", "a\nb\n", "a\nx\ny\n"),
        edit(json!([{ "start": 2, "text": "x\ny\n" }])),
        write("f", "a\nx\ny\nc"),
    ] {
        let (results, after) = applied(b"\xef\xbb\xbfa\r\nb\r\nc", &[read("f"), call]);
        has(&results[0], "]\n1:a\n2:b\n3:c\n");
        assert_eq!(after, b"\xef\xbb\xbfa\r\nx\r\ny\r\nc");
    }
}

#[test]
fn all_numbers_of_an_edit_are_those_of_the_read() {
    let edits = json!([{ "after": 4, "text": "end" }, { "after": 0, "text": "top\ntop" }, { "start": 2, "end": 3, "text": "" }, { "start": 4, "text": "D" }]);
    let (results, after) = applied(b"a\nb\r\nc\nd", &[read("f"), edit(edits)]);
    assert_eq!(String::from_utf8(after).unwrap().replace('\r', ""), "top\ntop\na\nD\nend");
    has(&results[1], "now 1-2, 4-5");
    for edits in [
        json!([{ "start": 3, "text": "x" }]),
        json!([{ "start": 0, "text": "x" }]),
        json!([{ "start": 1, "end": 2, "text": "x" }, { "after": 1, "text": "y" }]),
    ] {
        assert_eq!(applied(b"a\nb\n", &[read("f"), edit(edits)]).1, b"a\nb\n");
    }
}

#[test]
fn tabs_reach_the_model_and_a_quotation_with_spaces_is_explained() {
    let go = b"func f() {\n\tif x {\n\t\ty()\n\t}\n}\n";
    let (results, after) = applied(
        go,
        &[read("f"), replace("f", "    if x {\n        y()", "    if z {\n        y()")],
    );
    all_have(
        &results,
        &["3:\t\ty()", "in whitespace. From line 2 it has, with tabs:\n\tif x {\n\t\ty()"],
    );
    assert_eq!(after, go);
}

#[test]
fn a_file_that_is_not_utf_8_is_spliced_or_left_alone() {
    let latin = b"caf\xe9\nx = 1\n";
    for call in [
        replace("f", "1", "2"),
        edit(json!([{ "start": 1, "end": 2, "text": "caf\u{fffd}\nx = 2" }])),
    ] {
        assert_eq!(applied(latin, &[read("f"), call]).1, b"caf\xe9\nx = 2\n");
    }
    for call in [
        write("f", "caf\u{fffd}\nx = 2\n"),
        edit(json!([{ "start": 1, "text": "caf\u{fffd}!" }])),
        replace("f", "1", "é"),
    ] {
        let (results, after) = applied(latin, &[read("f"), call]);
        has(&results[1], "not UTF-8");
        assert_eq!(after, latin);
    }
}

#[test]
fn a_placeholder_in_place_of_code_is_refused() {
    let body: String = (0..20).map(|n| format!("    total += step({n})\n")).collect();
    let (code, lazy) = (format!("def f():\n{body}"), "    # ... the rest is as before\n");
    for call in [
        write("f", &format!("def g():\n{lazy}")),
        replace("f", &body, lazy),
        edit(json!([{ "start": 3, "end": 21, "text": lazy }])),
    ] {
        let (results, after) = applied(code.as_bytes(), &[read("f"), call]);
        has(&results[1], "Give the text in full");
        assert_eq!(after, code.as_bytes());
    }
}

#[test]
fn a_file_that_was_not_read_whole_or_has_changed_since_is_not_overwritten() {
    let part = |offset| json!(["read", { "path": "f", "offset": offset, "limit": 1 }]);
    for (before, expected) in [
        (vec![], "a\nb\n"),
        (vec![part(1)], "a\nb\n"),
        (vec![replace("f", "a", "x")], "x\nb\n"),
        (vec![read("f"), bash("echo c >> f")], "a\nb\nc\n"),
        (vec![part(2), part(1)], "new"),
        (vec![read("f"), replace("f", "a", "x")], "new"),
    ] {
        let (results, after) = applied(b"a\nb\n", &[before, vec![write("f", "new")]].concat());
        has(
            results.last().unwrap(),
            if expected == "new" { "written" } else { "has text that you have not read" },
        );
        assert_eq!(after, expected.as_bytes());
    }
}

#[test]
fn a_stale_anchor_follows_its_lines_or_is_refused() {
    for (meanwhile, words, expected) in [
        ("sed -i '1i top' f", "now 3-3", "top\na\nB\nc\n"),
        ("sed -i s/b/own/ f", "has changed around line 2", "a\nown\nc\n"),
        ("cat f f > g && cat g > f", "has changed around line 2", "a\nb\nc\na\nb\nc\n"),
    ] {
        let (results, after) = applied(
            b"a\nb\nc\n",
            &[read("f"), bash(meanwhile), edit(json!([{ "start": 2, "text": "B" }]))],
        );
        has(&results[2], words);
        assert_eq!(after, expected.as_bytes());
    }
    let guessed =
        json!(["edit", { "path": "f", "tag": "87428fc5", "edits": [{ "start": 1, "text": "x" }] }]);
    let (results, after) = applied(b"a\n", &[guessed]);
    ["no read of f is known", "[f#87428fc5]\n1:a"].iter().for_each(|it| has(&results[0], it));
    assert_eq!(after, b"a\n");
}

#[test]
fn text_that_occurs_twice_is_replaced_only_when_all_is_meant() {
    let all = json!(["replace", { "path": "f", "old": "a", "new": "b", "all": true }]);
    let (results, after) = applied(b"a\nx\na a\n", &[replace("f", "a", "b"), all]);
    all_have(&results, &["at lines 1 and 3", "3 replaced"]);
    assert_eq!(after, b"b\nx\nb b\n");
}

#[test]
fn a_read_in_the_same_reply_does_not_make_a_write_an_informed_one() {
    let model = crate::harness::model::Model::playing(
        "groq",
        vec![json!([read("f"), write("f", "blind")])],
    );
    let cas = model.user();
    cas.write("project/f", "own");
    cas.agent("run").ok();
    all_have(&model.results(), &["1:own", "has text that you have not read"]);
}
