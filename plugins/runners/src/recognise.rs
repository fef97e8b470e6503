//! Finds a source's language, trusting the most deliberate sign first.

use cas_sdk::runner::Source;

use super::content;

/// Each language, then its other names: fence tags, file extensions and interpreters.
const RUNNABLE: &[(&str, &str)] = &[
    ("bash", "sh shell shellscript dash"),
    ("python", "py"),
    ("javascript", "js mjs cjs node nodejs"),
    ("ruby", "rb"),
    ("go", "golang"),
    ("powershell", "ps1 ps pwsh posh"),
];
const OTHER_CODE: &str = "c h cc cpp hpp cs css html java json kt lua php pl rs scala sql swift \
    toml ts tsx jsx xml yaml yml zig zsh";
/// Tags and extensions that say nothing about a language.
const PLAIN: &str = "text txt plaintext plain code md markdown output console";

pub fn language(source: &Source) -> Option<String> {
    let listed = |name: &str, list: &str| list.split_whitespace().any(|entry| entry == name);
    let runnable = |name: &str| {
        let known = |name: &str| RUNNABLE.iter().find(|(l, also)| *l == name || listed(name, also));
        let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        known(name).or(known(unversioned)).map(|(language, _)| (*language).to_owned())
    };
    let tag = source.tag.as_deref().map(str::to_ascii_lowercase).filter(|tag| !listed(tag, PLAIN));
    if let Some(name) = interpreter(&source.content).or(tag) {
        return runnable(&name).or(Some(name));
    }
    let extension = source.name.rsplit_once('.').map(|(_, last)| last.to_ascii_lowercase());
    match extension {
        Some(extension) if listed(&extension, OTHER_CODE) => Some(extension),
        Some(extension) if listed(&extension, PLAIN) => None,
        _ => extension.and_then(|e| runnable(&e)).or_else(|| content::certain(&source.content)),
    }
}

/// The program in `#!/bin/sh` or `#!/usr/bin/env -S python3 -u`.
fn interpreter(content: &str) -> Option<String> {
    let line = content.trim_start_matches('\u{feff}').trim_start().lines().next()?;
    let words = line.strip_prefix("#!").filter(|rest| !rest.starts_with('['))?.split_whitespace();
    let mut names = words.filter_map(|word| word.rsplit('/').next());
    let program =
        names.find(|name| *name != "env" && !name.starts_with('-') && !name.contains('='));
    // `uv run --script` stands for Python.
    program.map(|name| if name == "uv" { "python" } else { name }.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_deliberate_sign_wins() {
        for (content, tag, name, expected) in [
            ("#!/usr/bin/env -S python3.12 -u\n", Some("bash"), "a.rb", Some("python")),
            ("\u{feff}#!/bin/sh\r\nls\r\n", None, "", Some("bash")),
            ("#!/usr/bin/perl\nprint(1)", None, "", Some("perl")),
            ("print(1)", Some("JS"), "a.rb", Some("javascript")),
            ("print(1)", Some("lua"), "", Some("lua")),
            ("print(1)", Some("text"), "Main.PS1", Some("powershell")),
            ("print(1)", None, "lib.rs", Some("rs")),
            ("print('hello')", None, "Version 1.2", Some("python")),
            ("print('hello')", None, "notes.md", None),
        ] {
            let tag = tag.map(str::to_owned);
            let source = Source { content: content.into(), tag, name: name.into() };
            assert_eq!(language(&source).as_deref(), expected, "{content}");
        }
    }
}
