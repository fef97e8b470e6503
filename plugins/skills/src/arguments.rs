//! Puts what the user has typed in place of `$ARGUMENTS`, `$1` and the like.

use cas_sdk::shell::quote;

pub struct Arguments<'a> {
    typed: &'a str,
    words: Vec<String>,
    /// The names that the file gives to the words, in order.
    names: Vec<String>,
    /// The number of the first word. Claude Code counts from 0, but many files count from 1, as pi does.
    first: usize,
    /// Whether `$@` stands for all the words, as in pi's commands. In a skill it is the shell's.
    pub has_at_sign: bool,
    /// Whether the file has used any.
    pub are_used: bool,
}

enum Placeholder {
    All,
    Word(usize),
}

impl<'a> Arguments<'a> {
    pub fn new(typed: &'a str, names: Vec<String>, body: &str) -> Self {
        // The shell would take what follows a # for a comment, and an issue's number starts with one.
        let split = shlex::split(&typed.replace('#', "\0"));
        let split = split.map(|all| all.iter().map(|word| word.replace('\0', "#")).collect());
        let words = split.unwrap_or_else(|| typed.split_whitespace().map(str::to_owned).collect());
        let mut all = Self { typed, words, names, first: 0, has_at_sign: true, are_used: false };
        let numbers = body.match_indices('$').map(|it| it.0).filter(|at| {
            body[at + 1..].starts_with(|c: char| c.is_ascii_digit())
                && all.placeholder(&body[at + 1..]).is_some()
                && !is_in_awk(&body[..*at])
        });
        // In code, `$0` is more likely a script's own name, so the prose decides if it has any number.
        let (in_code, in_prose): (Vec<_>, Vec<_>) =
            numbers.partition(|at| body[..*at].matches('`').count() % 2 == 1);
        let deciding = if in_prose.is_empty() { in_code } else { in_prose };
        let has_zero = deciding.iter().any(|at| body[at + 1..].starts_with('0'));
        all.first = usize::from(!has_zero);
        all
    }

    /// Reads a placeholder from the text after a `$`, and returns it with its length.
    fn placeholder(&self, rest: &str) -> Option<(Placeholder, usize)> {
        let name = &rest
            [..rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len())];
        let after = &rest[name.len()..];
        let is_price =
            after.starts_with(['.', ',']) && after[1..].starts_with(|c: char| c.is_ascii_digit());
        let index = after.strip_prefix('[').and_then(|it| it.split_once(']')).map(|it| it.0);
        Some(match (name, index) {
            ("ARGUMENTS", Some(index)) if let Ok(at) = index.parse() => {
                (Placeholder::Word(at), name.len() + index.len() + 2)
            }
            ("ARGUMENTS", _) => (Placeholder::All, name.len()),
            ("", _) if self.has_at_sign && rest.starts_with('@') => (Placeholder::All, 1),
            _ if name.len() == 1
                && !is_price
                && let Ok(number) = name.parse::<usize>() =>
            {
                (Placeholder::Word(number.checked_sub(self.first)?), 1)
            }
            _ => (Placeholder::Word(self.names.iter().position(|it| it == name)?), name.len()),
        })
    }

    /// Replaces each placeholder for which `with` has a text. It also gets all that comes before it.
    fn replace(
        &mut self,
        text: &str,
        with: impl Fn(&Self, Placeholder, &str) -> Option<String>,
    ) -> String {
        let (mut filled, mut done) = (String::new(), 0);
        for (at, _) in text.match_indices('$') {
            let Some((found, length)) = self.placeholder(&text[at + 1..]) else { continue };
            let Some(value) = with(self, found, &text[..at]) else { continue };
            filled.extend([&text[done..at], &value]);
            (done, self.are_used) = (at + 1 + length, true);
        }
        filled + &text[done..]
    }

    /// Fills prose. A word that was not typed keeps its placeholder, since that may be part of some code.
    pub fn in_text(&mut self, text: &str) -> String {
        self.replace(text, |all, found, before| match found {
            Placeholder::All => Some(all.typed.to_owned()),
            Placeholder::Word(_) if is_in_awk(before) => None,
            Placeholder::Word(at) => all.words.get(at).cloned(),
        })
    }

    /// Fills a line of the shell. A word with anything special in it goes in as a parameter, so that
    /// the shell never runs it, whatever quotes the placeholder stands in.
    pub fn in_command(&mut self, command: &str) -> String {
        let is_plain = |word: &String| {
            !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-./:=@+,".contains(c))
        };
        let are_plain = self.words.iter().all(is_plain);
        let filled = self.replace(command, |all, found, before| {
            let (parameter, plain) = match (found, open_quote(before)) {
                // That is a field of awk's, or the like.
                (Placeholder::Word(_), Some('\'')) => return None,
                (Placeholder::Word(at), _) => {
                    (format!("${{{}}}", at + 1), all.words.get(at).cloned().unwrap_or_default())
                }
                (Placeholder::All, quote) => {
                    (if quote.is_some() { "$*" } else { "$@" }.into(), all.words.join(" "))
                }
            };
            Some(match open_quote(before) {
                _ if are_plain => plain,
                Some('"') => parameter,
                Some(_) => format!("'\"{parameter}\"'"),
                None => format!("\"{parameter}\""),
            })
        });
        match are_plain || filled == command {
            true => filled,
            false => format!(
                "set -- {}\n{filled}",
                Vec::from_iter(self.words.iter().map(|it| quote(it))).join(" ")
            ),
        }
    }
}

/// Whether `before` ends inside the program of an `awk` on its last line.
fn is_in_awk(before: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or(before);
    line.rsplit_once("awk ").is_some_and(|(_, rest)| open_quote(rest) == Some('\''))
}

/// Returns the quote that is open at the end of some shell text.
fn open_quote(text: &str) -> Option<char> {
    let (mut open, mut chars) = (None, text.chars());
    while let Some(next) = chars.next() {
        match (next, open) {
            ('\\', None | Some('"')) => _ = chars.next(),
            ('\'' | '"', None) => open = Some(next),
            _ if open == Some(next) => open = None,
            _ => {}
        }
    }
    open
}

#[cfg(test)]
mod tests {
    use super::Arguments;

    #[test]
    fn words_count_from_zero_only_in_a_file_that_uses_it() {
        for (body, typed, filled) in [
            ("$0 then $1", "a 'b c'", "a then b c"),
            ("$1 then $2, for $0.50 or $10", "a b", "a then b, for $0.50 or $10"),
            ("$ARGUMENTS[1] of $ARGUMENTS, $issue", "a b", "b of a b, a"),
            ("fix $1 and $2", "#12", "fix #12 and $2"),
            ("$1 and $2", "\"fix #12\" #13", "fix #12 and #13"),
            ("$1, $2: awk '{print $0, $1}'", "a b", "a, b: awk '{print $0, $1}'"),
            ("$1 with `dirname $0`", "a b", "a with `dirname $0`"),
            ("Run `gh pr view $0`", "12", "Run `gh pr view 12`"),
            ("$ARGUMENTS $@", "it's $1", "it's $1 it's $1"),
        ] {
            assert_eq!(Arguments::new(typed, vec!["issue".into()], body).in_text(body), filled);
        }
    }

    #[test]
    fn a_typed_word_never_becomes_code() {
        let filled =
            |typed, command| Arguments::new(typed, Vec::new(), command).in_command(command);
        assert_eq!(
            filled("12", "gh pr view $1 | awk '{print $1}'"),
            "gh pr view 12 | awk '{print $1}'"
        );
        assert_eq!(
            filled("'$(id)' b", "echo $1 \"$2\" $ARGUMENTS 'x $ARGUMENTS'"),
            "set -- '$(id)' 'b'\necho \"${1}\" \"${2}\" \"$@\" 'x '\"$*\"''"
        );
    }
}
