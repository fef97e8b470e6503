//! The cleaning of foreign text, and `host/base/text`.

use std::path::Path;
// The tools plugin finds this module as `cas_sdk::text`.
pub use real_sdk::text::regex_escaped;

use cas_api::{Change, CleanText, Cleaner, is_unsafe};
use cas_text::{
    Merged, commands,
    emphasis::{disguised, restored},
    hosts::{Destination, HostPattern},
    merge_keystrokes, secrets,
};

use crate::input::{fields, pieces, text, texts};

pub fn clean(bytes: &[u8]) {
    let (foreign, mut cleaner) = (text(bytes), Cleaner::default());
    let (stripped, visible) = (CleanText::stripped(&foreign), CleanText::visible(&foreign));
    let streamed: String =
        pieces(&foreign).into_iter().map(|piece| cleaner.push(piece).to_string()).collect();
    for clean in [&*stripped, &*visible, streamed.as_str()] {
        assert!(!clean.contains(is_unsafe), "{clean:?}");
        assert_eq!(clean.matches('\n').count(), foreign.matches('\n').count());
    }
    assert_eq!(CleanText::stripped(&stripped), stripped);
    assert_eq!(visible.chars().count(), foreign.replace("\r\n", "\n").chars().count());
    // After one of these inside a sequence, anstream keeps the rest of the piece.
    if !foreign.contains(['\t', '\r', '\x0c']) {
        assert_eq!(streamed, &*stripped);
    }
}

pub fn diff(bytes: &[u8]) {
    let [old, new] = texts(bytes);
    let mut changed = old.clone();
    for edit in cas_text::edits(&old, &new).into_iter().rev() {
        changed.replace_range(edit.old, &new[edit.new]);
    }
    assert_eq!(changed, new);
    for hunk in cas_text::hunks(&old, &new).iter().rev() {
        assert_eq!(hunk.without(Change::Removed), &new[hunk.new.clone()]);
        changed.replace_range(hunk.new.clone(), &hunk.without(Change::Added));
    }
    assert_eq!(changed, old);
}

pub fn merge(bytes: &[u8]) {
    let [ancestor, ours, theirs] = texts(bytes);
    let unopposed = Merged { text: ours.clone(), alternative: None };
    assert_eq!(cas_text::merge(&ancestor, &ours, &ancestor), unopposed);
    assert_eq!(cas_text::merge(&ancestor, &ancestor, &ours), unopposed);

    let Merged { text, alternative } = cas_text::merge(&ancestor, &ours, &theirs);
    for (side, result) in [(&ours, &text), (&theirs, alternative.as_ref().unwrap_or(&text))] {
        let mut added = side.chars().filter(|&c| !c.is_whitespace() && !ancestor.contains(c));
        assert!(added.all(|c| result.contains(c)), "{result:?} has lost a part of {side:?}");
    }

    let typed = merge_keystrokes(&ancestor, &ours, &theirs);
    assert_eq!(merge_keystrokes(&ancestor, &theirs, &ours), typed);
    assert!(typed.is_none_or(|both| both.len() + ancestor.len() == ours.len() + theirs.len()));
}

pub fn shell_line(bytes: &[u8]) {
    let line = text(bytes);
    let Some(all) = commands::split(&line) else { return };
    let quoted = |word: &String| format!("'{}' ", word.replace('\'', "'\"'\"'"));
    let again: String =
        all.iter().map(|words| words.iter().map(quoted).collect::<String>() + ";").collect();
    assert_eq!(commands::split(&again), Some(all));
    let harmless =
        commands::Harmless { prefixes: vec!["cargo test".into()], risky_options: Vec::new() };
    if let Some(prefix) = harmless.prefix_of(&line) {
        assert!(harmless.covers(&line, [prefix], &[]) && commands::is_covered(&line, [prefix]));
        assert!(!harmless.covers(&format!("{line}\nrider"), [prefix], &[]));
    }
}

/// A file's name and its content. Nothing before a key hides it.
pub fn secret_file(bytes: &[u8]) {
    let [name, content] = fields(bytes);
    let name = text(name);
    let path = Path::new(&name);
    let may_be = secrets::has_secret_name(path) || secrets::may_be_key(path);
    assert!(may_be || !secrets::is_secret(path, content));
    let with_key = [content, b"\n-----BEGIN PRIVATE KEY-----\n".as_slice()].concat();
    if with_key.len() <= secrets::SNIFFED_BYTES {
        assert_eq!(secrets::is_secret(path, &with_key), may_be);
    }
}

pub fn emphasis(bytes: &[u8]) {
    let markdown = restored(&text(bytes));
    let disguised = disguised(&markdown);
    assert_eq!(disguised.len(), markdown.len(), "no offset moves");
    assert_eq!(restored(&disguised), markdown);
}

/// A pattern and a host. The name that a question shows for a host is a pattern for that host.
pub fn host_pattern(bytes: &[u8]) {
    let [pattern, host] = texts(bytes);
    let Some(to) = Destination::new(&host, 443) else { return };
    assert_eq!(Destination::new(to.host(), 443).as_ref(), Some(&to));
    let shown: HostPattern = to.to_string().parse().expect("it can be read back");
    assert!(shown.matches(&to) && !shown.is_wildcard());
    if pattern.parse::<HostPattern>().is_ok_and(|it| it.is_wildcard() && it.matches(&to)) {
        assert_eq!(to.address(), None, "a wildcard is for names");
    }
}
