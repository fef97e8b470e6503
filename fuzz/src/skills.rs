//! The Markdown files of skills, commands and subagents.

#![allow(dead_code, reason = "only a part of each file is a parser")]

#[path = "../../plugins/skills/src/arguments.rs"]
mod arguments;
#[path = "../../plugins/skills/src/front_matter.rs"]
mod front_matter;

use self::arguments::Arguments;
use crate::input::{text, texts};

/// A file reads the same with either line end.
pub fn front_matter(bytes: &[u8]) {
    let read = |file: &str| {
        let (keys, body) = front_matter::split(file);
        let values = ["name", "description", "tools"]
            .map(|key| (keys.text(key), keys.flag(key), keys.list(key), keys.turned_off(key)));
        assert!(values.iter().flat_map(|it| &it.0).all(|text| !text.contains('\n')));
        (values, body.replace('\r', ""))
    };
    let file = text(bytes).replace('\r', "");
    assert_eq!(read(&file.replace('\n', "\r\n")), read(&file));
}

/// A body, and what the user has typed. A substitution that was typed never becomes part of a command.
pub fn arguments(bytes: &[u8]) {
    const SUBSTITUTION: &str = "$(typed)";
    let [body, typed] = texts(bytes);
    let given = |typed| Arguments::new(typed, vec!["first".into()], &body);
    let mut all = given(&typed);
    assert!(all.in_text(&body) == body || all.are_used);
    all.in_command(&body);

    let filled = given(SUBSTITUTION).in_command(&body);
    let command = filled.strip_prefix(&format!("set -- '{SUBSTITUTION}'\n")).unwrap_or(&filled);
    assert!(body.contains(SUBSTITUTION) || !command.contains(SUBSTITUTION), "{filled}");
}
