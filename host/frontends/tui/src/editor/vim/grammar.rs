//! Parses Vim commands: `[count] (operator [count] (motion|object|search|operator) | motion | key)`

/// Counts are capped at this value, which bounds the work of one command.
const HIGHEST_COUNT: usize = 99_999;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Command {
    pub count: Option<usize>,
    pub verb: Verb,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Go(Motion),
    /// An operator and its target: `d`, `c`, `y`, `>`, `<`, or `~`, `u` and `U` to change case.
    Operate(char, OperatorTarget),
    /// Selects a text object in visual mode.
    Select(Object),
    Replace(char),
    Key(char),
}

/// The text that an operator acts on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OperatorTarget {
    Motion(Motion),
    Object(Object),
    Lines,
    Selection,
    /// Up to the next match of the text that [`query`] returns.
    Search {
        forward: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Motion {
    Key(char),
    /// `g` followed by this key.
    Prefixed(char),
    Find(Find),
    /// To the byte offset that a search found.
    To(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Find {
    pub wanted: char,
    pub forward: bool,
    /// Whether to stop just short of the character, as `t` and `T` do.
    pub till: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Object {
    pub kind: char,
    pub is_inner: bool,
}

pub enum Parsed<T> {
    Incomplete,
    Invalid,
    Complete(T),
}

impl<T> Parsed<T> {
    fn map<U>(self, change: impl FnOnce(T) -> U) -> Parsed<U> {
        match self {
            Self::Incomplete => Parsed::Incomplete,
            Self::Invalid => Parsed::Invalid,
            Self::Complete(value) => Parsed::Complete(change(value)),
        }
    }
}

pub fn parse(keys: &[char], is_visual: bool) -> Parsed<Command> {
    let (count, keys) = split_count(keys);
    let operate = |operator, over| Parsed::Complete(Verb::Operate(operator, over));
    let along = |operator, key| operate(operator, OperatorTarget::Motion(Motion::Key(key)));
    let verb = match (keys, is_visual) {
        ([] | ['r' | 'Z'], _) | (['i' | 'a'], true) => Parsed::Incomplete,
        (['r', new], _) => Parsed::Complete(Verb::Replace(*new)),
        (['Z', 'Z'], _) => Parsed::Complete(Verb::Key('Z')),
        ([side @ ('i' | 'a'), kind], true) => {
            Parsed::Complete(Verb::Select(Object { kind: *kind, is_inner: *side == 'i' }))
        }
        (['x'], true) => operate('d', OperatorTarget::Selection),
        (['s'], true) => operate('c', OperatorTarget::Selection),
        (['D' | 'X'], true) => operate('d', OperatorTarget::Lines),
        (['C' | 'S'], true) | (['S'], false) => operate('c', OperatorTarget::Lines),
        (['Y'], _) => operate('y', OperatorTarget::Lines),
        (
            [operator @ ('d' | 'c' | 'y' | '>' | '<' | '~' | 'u' | 'U')]
            | ['g', operator @ ('~' | 'u' | 'U')],
            true,
        ) => operate(*operator, OperatorTarget::Selection),
        (['x'], false) => along('d', 'l'),
        (['X'], false) => along('d', 'h'),
        (['s'], false) => along('c', 'l'),
        (['D'], false) => along('d', '$'),
        (['C'], false) => along('c', '$'),
        (
            [operator @ ('d' | 'c' | 'y' | '>' | '<'), rest @ ..]
            | ['g', operator @ ('~' | 'u' | 'U'), rest @ ..],
            false,
        ) => {
            let (times, rest) = split_count(rest);
            let both = count.zip(times).map(|(one, other)| (one * other).min(HIGHEST_COUNT));
            let command = |over| Command {
                count: both.or(count).or(times),
                verb: Verb::Operate(*operator, over),
            };
            return match rest {
                [] | ['i' | 'a'] => Parsed::Incomplete,
                [same] if same == operator => Parsed::Complete(command(OperatorTarget::Lines)),
                [way @ ('/' | '?'), .., '\r'] => {
                    Parsed::Complete(command(OperatorTarget::Search { forward: *way == '/' }))
                }
                ['/' | '?', ..] => Parsed::Incomplete,
                [side @ ('i' | 'a'), kind] => {
                    let object = Object { kind: *kind, is_inner: *side == 'i' };
                    Parsed::Complete(command(OperatorTarget::Object(object)))
                }
                _ => motion(rest).map(OperatorTarget::Motion).map(command),
            };
        }
        _ => match (motion(keys), keys) {
            (Parsed::Invalid, [key]) => Parsed::Complete(Verb::Key(*key)),
            (motion, _) => motion.map(Verb::Go),
        },
    };
    verb.map(|verb| Command { count, verb })
}

/// Returns the text typed after an operator's `/` or `?`, if such a search is in progress.
pub fn query(keys: &[char]) -> Option<String> {
    let (command, typed) = keys.split_at(keys.iter().position(|key| matches!(key, '/' | '?'))? + 1);
    let searches = matches!(parse(command, false), Parsed::Incomplete);
    searches.then(|| typed.iter().filter(|key| **key != '\r').collect())
}

fn motion(keys: &[char]) -> Parsed<Motion> {
    match *keys {
        ['g' | 'f' | 'F' | 't' | 'T'] => Parsed::Incomplete,
        ['g', key @ ('g' | 'j' | 'k' | 'e')] => Parsed::Complete(Motion::Prefixed(key)),
        [key @ ('f' | 'F' | 't' | 'T'), wanted] => {
            let (forward, till) = (key.is_lowercase(), matches!(key, 't' | 'T'));
            Parsed::Complete(Motion::Find(Find { wanted, forward, till }))
        }
        [key] if "hjkl wbeWBE0^$G{}%;,+-\r\x02\x04\x06\x15".contains(key) => {
            Parsed::Complete(Motion::Key(key))
        }
        _ => Parsed::Invalid,
    }
}

/// Splits off the count at the start of `keys`. A leading 0 is a motion, not a count.
fn split_count(keys: &[char]) -> (Option<usize>, &[char]) {
    let digits = keys.iter().take_while(|key| key.is_ascii_digit() && keys[0] != '0').count();
    let count = String::from_iter(&keys[..digits]).parse().unwrap_or(HIGHEST_COUNT);
    ((digits > 0).then_some(HIGHEST_COUNT.min(count)), &keys[digits..])
}
