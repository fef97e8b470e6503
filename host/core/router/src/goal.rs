//! Parses the arguments of `/goal`.

use cas_api::{Budget, Checks, Code, Error, GoalAction, GoalId, NewGoal};

use crate::words::first_word;

const USAGE: &str = "usage: /goal [add OBJECTIVE [--verify COMMAND] | edit ID[.TODO] --verify COMMAND | show, why, pause, resume or cancel ID | answer ID.GATE WORDS]";

/// All options of `cas goal add`. Those that `/goal` lacks are listed so that they are refused, and
/// do not become part of another option's value.
const OPTIONS: [&str; 13] = [
    "verify",
    "accept",
    "protect",
    "todo",
    "network",
    "max-turns",
    "max-tokens",
    "max-time",
    "max-attempts",
    "verify-timeout",
    "autonomy",
    "allow",
    "paused",
];

pub fn parse(text: &str) -> Result<GoalAction, Error> {
    let (verb, rest) = first_word(text);
    let (name, words) = first_word(rest);
    let named =
        || GoalId::with_item(name).map_err(|why| Error::usage(Code::Command, why).hint(USAGE));
    Ok(match (&*verb.to_lowercase(), words) {
        ("" | "list", _) if rest.is_empty() => GoalAction::List { all: false },
        ("add", _) => GoalAction::Add(new_goal(rest)?),
        ("edit", _) => {
            let ((goal, todo), given) = (named()?, new_goal(words)?);
            let only_checks = NewGoal {
                checks: given.checks.clone(),
                budget: Some(Budget::default()),
                ..NewGoal::default()
            };
            if given != only_checks {
                return Err(Error::usage(Code::Command, USAGE));
            }
            GoalAction::Edit { goal, todo, checks: given.checks }
        }
        ("show" | "why" | "status", "") => GoalAction::Show(named()?.0),
        ("pause", "") => GoalAction::Pause(named()?.0),
        ("resume", "") => GoalAction::Resume(named()?.0),
        ("cancel", "") => GoalAction::Cancel(named()?.0),
        ("answer", _) => {
            named().map(|(goal, gate)| GoalAction::Answer { goal, gate, words: words.into() })?
        }
        _ => return Err(Error::usage(Code::Command, USAGE)),
    })
}

/// Parses an objective and its options. A value runs to the next option, so it rarely needs quotes.
fn new_goal(text: &str) -> Result<NewGoal, Error> {
    let (mut new, mut checks, mut budget) =
        (NewGoal::default(), Checks::default(), Budget::default());
    let (objective, mut next) = until_option(text, true)?;
    let quoted = unquoted(objective).filter(|(_, after)| after.is_empty());
    new.objective = quoted.map_or(objective.into(), |(inside, _)| inside);
    while let Some((option, rest)) = next {
        let rest = rest.trim_start_matches('=').trim_start();
        let quoted = unquoted(rest)
            .map(|(value, after)| until_option(after, false).map(|it| (value, it)))
            .transpose()?;
        let value;
        (value, next) = match quoted {
            Some((value, ("", next))) => (value, next),
            _ => until_option(rest, false).map(|(value, next)| (value.to_owned(), next))?,
        };
        let unfit = |why: &str| Error::usage(Code::Command, format!("--{option} {why}"));
        let no_number = || unfit("takes a number above 0, such as 20 or 5M");
        let amount = || cas_text::amount(&value).ok_or_else(no_number);
        match option {
            "verify" if checks.verify.is_some() => return Err(unfit("is given twice")),
            "verify" => checks.verify = Some(value),
            "accept" => checks.accept.push(value),
            "protect" => new.protect.push(value),
            "todo" => new.todos.push(value),
            "network" if value.is_empty() => new.network = true,
            "network" => return Err(unfit("takes no value")),
            "max-turns" => budget.turns = amount()?,
            "max-tokens" => budget.tokens = amount()?,
            _ => {
                let why = "is an option of `cas goal add` alone; quote a command that has it";
                return Err(unfit(why));
            }
        }
    }
    Ok(NewGoal { checks: Some(checks), budget: Some(budget), ..new })
}

type Next<'t> = Option<(&'static str, &'t str)>;

/// Splits `text` at its first option. In an objective, a misspelt option is an error.
fn until_option(text: &str, is_objective: bool) -> Result<(&str, Next<'_>), Error> {
    const LONGEST_WORD: usize = 32;
    // A phone's keyboard turns two hyphens into a dash.
    for (at, dash) in text.match_indices(['-', '—']) {
        let Some(rest) = text[at..].strip_prefix(if dash == "-" { "--" } else { dash }) else {
            continue;
        };
        let letters = rest.bytes().take_while(|&it| it.is_ascii_alphabetic() || it == b'-');
        let (word, rest) = rest.split_at(letters.take(LONGEST_WORD).count());
        if word.len() == LONGEST_WORD || text[..at].ends_with(|c: char| c.is_ascii_graphic()) {
            continue;
        }
        let distance = |option: &&&str| strsim::damerau_levenshtein(option, &word.to_lowercase());
        match OPTIONS.iter().min_by_key(distance).map(|option| (*option, distance(&option))) {
            Some((option, 0)) => return Ok((text[..at].trim(), Some((option, rest)))),
            Some((option, 1)) if is_objective => {
                let why = format!("there is no --{word}; there is --{option}");
                return Err(Error::usage(Code::Command, why));
            }
            _ => {}
        }
    }
    Ok((text.trim(), None))
}

/// If `text` starts with a quotation, returns its content and what follows it.
fn unquoted(text: &str) -> Option<(String, &str)> {
    let pairs = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];
    let (inside, after) =
        pairs.into_iter().find_map(|(open, close)| text.strip_prefix(open)?.split_once(close))?;
    Some((inside.to_owned(), after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_read_as_people_type_them() {
        for (text, verify) in [
            ("don't fail --verify cargo test --all --protect tests", "cargo test --all"),
            ("don't fail —protect tests —verify “make --network x”", "make --network x"),
            ("'don't fail' --protect=tests --VERIFY 'a b'", "a b"),
            ("don't fail --verify './a b' | grep \"c\" --protect 'tests'", "'./a b' | grep \"c\""),
        ] {
            let new = new_goal(text).unwrap();
            assert_eq!(new.checks.unwrap().verify.as_deref(), Some(verify));
            assert_eq!(new.protect, ["tests"]);
            assert_eq!(new.objective.trim_matches('\''), "don't fail");
        }
        assert_eq!(new_goal("修复--verify true").unwrap().objective, "修复");
        for (text, cause) in [
            ("a --verfy b", "there is --verify"),
            ("a --verify b --max-time 1h", "alone"),
            ("a --max-turns x", "number"),
        ] {
            assert!(new_goal(text).unwrap_err().message.contains(cause), "{text}");
        }
    }
}
