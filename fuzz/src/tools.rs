//! The agent's tools for files. The stand-in checks the ranges that they give it.

#[path = "../../plugins/tools/src/lib.rs"]
mod plugin;

use real_sdk::{
    Error,
    tool::{Call, Guest},
};
use serde_json::{Value, json};

use crate::{
    input::{fields, text},
    stand_in::project::{AS_READ, CONTENT},
};

const ROOM: u32 = 200;

/// The result, and what the file holds afterwards.
fn call(name: &str, arguments: Value, as_read: &[u8], now: &[u8]) -> (Option<String>, Vec<u8>) {
    fn run<G: Guest>(_: G, call: Call) -> Result<String, Error> {
        G::run(call).map(|output| output.text)
    }
    AS_READ.set(as_read.to_vec());
    CONTENT.set(now.to_vec());
    let (name, arguments) = (name.to_owned(), arguments.to_string());
    let result = run(plugin::tool(), Call { name, arguments, room: ROOM });
    (result.ok(), CONTENT.take())
}

/// A file, an offset, a limit and a byte.
pub fn read(bytes: &[u8]) {
    let [content, offset, limit, byte] = fields(bytes);
    let [offset, limit, byte] = [offset, limit, byte].map(|it| text(it).parse::<usize>().ok());
    let arguments = json!({ "path": "f", "offset": offset, "limit": limit, "byte": byte });
    let (shown, _) = call("read", arguments, content, content);
    assert!(shown.is_none_or(|shown| shown.len() <= ROOM as usize));
}

/// A file as it was read, the file now, and the edits in JSON.
pub fn edit(bytes: &[u8]) {
    let [then, now, edits] = fields(bytes);
    let arguments = |edits: Value| json!({ "path": "f", "tag": "t", "edits": edits });
    let edits: Value = serde_json::from_slice(edits).unwrap_or_default();
    let (_, edited) = call("edit", arguments(edits), then, now);
    assert!(str::from_utf8(now).is_err() || str::from_utf8(&edited).is_ok());

    if let Ok(whole) = str::from_utf8(now) {
        let body = whole.strip_prefix('\u{feff}').unwrap_or(whole);
        let same = json!([{ "start": 1, "end": body.lines().count(), "text": body }]);
        assert_eq!(call("edit", arguments(same), now, now).1, now, "its own lines change nothing");
    }
}

/// A file, the old text and the new.
pub fn replace(bytes: &[u8]) {
    let [content, old, new] = fields(bytes);
    let (old, new) = (text(old), text(new));
    let is_plain = |text: &str| !text.contains(['\r', '\0', '\u{feff}']);
    let plain = str::from_utf8(content).ok().filter(|it| is_plain(it));
    for all in [true, false] {
        let arguments = json!({ "path": "f", "old": old, "new": new, "all": all });
        let (result, replaced) = call("replace", arguments, content, content);
        let Some(plain) = plain.filter(|_| is_plain(&old) && is_plain(&new)) else { continue };
        if result.is_some() {
            assert!(all || plain.matches(old.as_str()).count() == 1);
            assert_eq!(text(&replaced), plain.replace(old.as_str(), &new));
        } else if all {
            assert!(old.is_empty() || old == new || !plain.contains(old.as_str()));
        }
    }
}
