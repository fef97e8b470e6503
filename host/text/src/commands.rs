//! Shell lines, as far as they can be told apart without running a shell.

use std::collections::BTreeMap;

/// Each of these can make a line run more than its words say.
const UNCLEAR: [char; 13] = ['$', '`', '<', '>', '(', ')', '{', '}', '\\', '#', '!', '\r', '\0'];
const HARMLESS_REDIRECTIONS: [&str; 3] = [" 2>&1", " 2>/dev/null", " >/dev/null"];

/// The words of each command in the line. `None` if it has anything but words, quotation marks and
/// the operators between commands.
pub fn split(line: &str) -> Option<Vec<Vec<String>>> {
    let (mut commands, mut word, mut quote) = (vec![Vec::new()], None::<String>, None);
    let mut rest = line;
    while let Some(c) = rest.chars().next() {
        let ends_a_word =
            |after: &&str| after.is_empty() || after.starts_with([' ', ';', '|', '\n']);
        let redirection =
            HARMLESS_REDIRECTIONS.iter().find_map(|it| rest.strip_prefix(it).filter(ends_a_word));
        rest = redirection.filter(|_| quote.is_none()).unwrap_or(&rest[c.len_utf8()..]);
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('"'), '$' | '`' | '\\') => return None,
            (None, '\'' | '"') => (quote, _) = (Some(c), word.get_or_insert_default()),
            (None, _) if UNCLEAR.contains(&c) => return None,
            (None, ' ' | '\t' | ';' | '&' | '|' | '\n') => {
                commands.last_mut()?.extend(word.take());
                commands.extend((!matches!(c, ' ' | '\t')).then(Vec::new));
            }
            _ => word.get_or_insert_default().push(c),
        }
    }
    commands.last_mut()?.extend(word);
    commands.retain(|words| !words.is_empty());
    Some(commands).filter(|commands| quote.is_none() && !commands.is_empty())
}

/// Whether every command in the line starts with the words of one of the prefixes.
pub fn is_covered<'p>(line: &str, prefixes: impl IntoIterator<Item = &'p str>) -> bool {
    let prefixes: Vec<_> = prefixes.into_iter().filter_map(one).collect();
    let is_listed = |words: &Vec<String>| prefixes.iter().any(|prefix| words.starts_with(prefix));
    split(line).is_some_and(|commands| commands.iter().all(is_listed))
}

/// The words of a line that is a single command.
pub fn one(line: &str) -> Option<Vec<String>> {
    split(line).filter(|commands| commands.len() == 1)?.pop()
}

/// Whether it will do as a prefix that allows commands. A `*` would be taken for a wildcard.
pub fn check_prefix(text: &str) -> Result<(), String> {
    match one(text) {
        Some(_) if !text.contains('*') => Ok(()),
        _ => Err(format!("`{text}` is not the first words of one command, such as `cargo test`")),
    }
}

/// What a single command has in common with its like: the program and its subcommand or module. Any
/// other word may be an option's value, before a command of any kind, so then it is the whole line.
pub fn prefix(
    line: &str,
    wrappers: &[String],
    module_flags: &BTreeMap<String, String>,
) -> Option<String> {
    let words = one(line).filter(|words| !words[0].contains('='))?;
    let is_name = |word: &str| {
        word.starts_with(char::is_alphabetic)
            && word.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c))
    };
    let length = match &words[..] {
        [program, ..] if wrappers.iter().any(|it| program.rsplit('/').next() == Some(it)) => {
            usize::MAX
        }
        [_, name, ..] if is_name(name) => 2,
        [program, flag, name, ..]
            if module_flags.iter().any(|(part, its)| program.contains(part) && flag == its)
                && is_name(name) =>
        {
            3
        }
        _ => usize::MAX,
    };
    let quoted = |word: &String| {
        let is_plain = |c: char| c.is_alphanumeric() || "-_./:=,+@%*~".contains(c);
        match word.chars().all(is_plain) && !word.is_empty() {
            true => word.clone(),
            false => format!("'{}'", word.replace('\'', "'\"'\"'")),
        }
    };
    let words = words.iter().take(length);
    Some(words.map(quoted).collect::<Vec<_>>().join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_covers_its_own_commands_and_nothing_that_rides_along() {
        let covered = |line| is_covered(line, ["cargo test", "tail"]);
        for line in ["cargo test", " cargo  'test' 'a;$b'", "cargo test 2>&1 | tail -5 && tail x"] {
            assert!(covered(line), "{line}");
        }
        for line in [
            "cargo testx",
            "cargo",
            "",
            "cargo test; rm x",
            "cargo test\nrm x",
            "cargo test & rm x",
            "cargo test $(rm x)",
            "cargo test \"`rm x`\"",
            "cargo test > x",
            "cargo test >/dev/null/../../x",
            "cargo test <(rm x)",
            "cargo test \\'; rm x; \\'",
            "cargo test #'\nrm x\n#'",
            "A=b cargo test",
            "cargo test '",
        ] {
            assert!(!covered(line), "{line}");
        }
    }

    #[test]
    fn the_prefix_of_a_command_covers_it_and_never_frees_an_interpreter() {
        let flags = BTreeMap::from([("python".into(), "-m".into())]);
        let prefix = |line| prefix(line, &["env".into()], &flags);
        for (line, expected) in [
            ("cargo test -q x", "cargo test"),
            ("python3 -m unittest -v", "python3 -m unittest"),
            ("ls -la", "ls -la"),
            ("sh -c \"echo it's\" x", "sh -c 'echo it'\"'\"'s' x"),
            ("timeout 60 cargo test", "timeout 60 cargo test"),
            ("git -C sub status", "git -C sub status"),
            ("env bash -c x", "env bash -c x"),
        ] {
            assert_eq!(prefix(line).as_deref(), Some(expected));
            assert!(is_covered(line, [expected]), "{line}");
        }
        assert_eq!([prefix("a && b"), prefix("A=b c d")], [None, None]);
    }
}
