//! Parses simple shell command lines, without running a shell, to match them against prefixes.

/// Shell syntax that can make a line run more than its words show.
const UNCLEAR: [char; 13] = ['$', '`', '<', '>', '(', ')', '{', '}', '\\', '#', '!', '\r', '\0'];
const HARMLESS_REDIRECTIONS: [&str; 3] = [" 2>&1", " 2>/dev/null", " >/dev/null"];

/// Splits a line into commands, and each command into words. Returns `None` if the line has any
/// syntax other than words, quotes and the operators between commands.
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

/// Returns the words of a line, or `None` unless it is exactly one command.
pub fn one(line: &str) -> Option<Vec<String>> {
    split(line).filter(|commands| commands.len() == 1)?.pop()
}

/// Validates a prefix that allows commands. `*` is refused, since users would expect a wildcard.
pub fn check_prefix(text: &str) -> Result<(), String> {
    match one(text) {
        Some(_) if !text.contains('*') => Ok(()),
        _ => Err(format!("`{text}` is not the first words of one command, such as `cargo test`")),
    }
}

/// The commands that only read, build or test. Only these can be approved by prefix.
#[derive(Clone, Debug, Default)]
pub struct Harmless {
    pub prefixes: Vec<String>,
    /// Prefixes of the options that make even these commands overwrite a file or run a program.
    pub risky_options: Vec<String>,
}

impl Harmless {
    fn fits(&self, words: &[String], prefix: &str) -> bool {
        let is_risky = |word: &String| self.risky_options.iter().any(|it| word.starts_with(it));
        one(prefix).is_some_and(|prefix| words.starts_with(&prefix)) && !words.iter().any(is_risky)
    }

    /// Returns the prefix that matches the first command, if every command in the line is harmless.
    pub fn prefix_of(&self, line: &str) -> Option<&str> {
        let prefix_of = |words: &Vec<String>| self.prefixes.iter().find(|it| self.fits(words, it));
        let all = split(line)?.iter().map(prefix_of).collect::<Option<Vec<_>>>()?;
        all.first().map(|prefix| prefix.as_str())
    }

    /// Whether each command in the line starts with an `allowed` prefix, or with one that is both
    /// `approved` and harmless.
    pub fn covers<'p>(
        &self,
        line: &str,
        approved: impl IntoIterator<Item = &'p str>,
        allowed: &[String],
    ) -> bool {
        let approved = approved.into_iter().filter(|it| self.prefixes.iter().any(|own| own == it));
        let (approved, allowed): (Vec<_>, Vec<_>) =
            (approved.collect(), allowed.iter().filter_map(|it| one(it)).collect());
        let is_covered = |words: &Vec<String>| {
            allowed.iter().any(|prefix| words.starts_with(prefix))
                || approved.iter().any(|prefix| self.fits(words, prefix))
        };
        split(line).is_some_and(|commands| commands.iter().all(is_covered))
    }
}

/// Returns a program and its arguments as one would type them. For a shell that is given a command line,
/// that is the line alone.
pub fn as_typed(words: &[String]) -> String {
    let is_shell = |program: &str| {
        let name = program.rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase();
        ["sh", "bash", "dash", "zsh", "pwsh", "powershell", "cmd"]
            .contains(&name.trim_end_matches(".exe"))
    };
    match words {
        [program, options @ .., flag, line]
            if is_shell(program)
                && options.iter().all(|it| it.starts_with('-'))
                && matches!(&*flag.to_lowercase(), "-c" | "-command" | "/c") =>
        {
            line.clone()
        }
        _ => shlex::try_join(words.iter().map(String::as_str)).unwrap_or_else(|_| words.join(" ")),
    }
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
    fn first_words_are_approved_only_for_commands_that_cannot_destroy() {
        let harmless = Harmless {
            prefixes: ["cargo test", "git log", "tail"].map(Into::into).into(),
            risky_options: vec!["--output".into()],
        };
        for (line, expected) in [
            ("cargo test -q x", Some("cargo test")),
            ("git log -3 | tail", Some("git log")),
            ("git log --output=notes", None),
            ("git log; rm x", None),
            ("git checkout -b feat", None),
            ("env cargo test", None),
        ] {
            assert_eq!(harmless.prefix_of(line), expected, "{line}");
        }
        let covers = |line| harmless.covers(line, ["git log", "git checkout"], &["cd".into()]);
        assert!(covers("cd a && git log -p"));
        assert!(!covers("git log --output=f") && !covers("git checkout .") && !covers("tail f"));
    }
}
