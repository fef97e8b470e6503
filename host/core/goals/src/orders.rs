//! The user's operations on a goal. Each validates its input and returns the events to write.

use std::collections::BTreeMap;

use cas_api::{
    Autonomy, Budget, Checks, Code, Error, ItemKind, NewGoal, NewItem, SessionId, TabId, YesNoWords,
};

use crate::{Ask, Ending, Event, Goal, GoalSpec, Item, Kind, MOST_ITEMS, Verdict};

const MOST_TEXT_BYTES: usize = 64 << 10;
const USUAL_BUDGET: Budget =
    Budget { turns: 100, tokens: 5_000_000, seconds: 8 * 3600, attempts: 5, command_seconds: 600 };
const USUAL_INTERVAL: u64 = 300;

/// Whether the typed `words` stand for `option`.
fn means(usual: &YesNoWords, words: &str, option: &str) -> bool {
    let others = [("yes", &usual.yes), ("no", &usual.no)].into_iter().filter(|it| it.0 == option);
    words == option || others.flat_map(|it| it.1).any(|it| it == words)
}

fn bad(why: impl std::fmt::Display) -> Error {
    Error::usage(Code::Goal, why)
}

/// Normalises and validates a text. An empty one is refused, since an empty check always passes.
pub fn check_text(text: &str, what: &str) -> Result<String, Error> {
    let text = text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n");
    if !(1..=MOST_TEXT_BYTES).contains(&text.len()) || text.contains('\0') {
        return Err(bad(format!("{what} must be text of 1 byte to {} KiB", MOST_TEXT_BYTES >> 10)));
    }
    Ok(text)
}

fn check_count(count: usize, what: &str) -> Result<(), Error> {
    let too_many = || bad(format!("a goal has at most {MOST_ITEMS} {what}"));
    (count <= MOST_ITEMS).then_some(()).ok_or_else(too_many)
}

fn checked(checks: Option<Checks>) -> Result<Checks, Error> {
    let Checks { verify, accept } = checks.unwrap_or_default();
    check_count(accept.len(), "acceptance criteria")?;
    let accept = accept.iter().map(|words| check_text(words, "an acceptance criterion"));
    let verify = verify.map(|command| check_text(&command, "a verify command")).transpose()?;
    Ok(Checks { verify, accept: accept.collect::<Result<_, _>>()? })
}

/// Validates a new goal, and returns its first events.
pub fn charter(
    new: NewGoal,
    autonomy: Autonomy,
    protected: BTreeMap<String, String>,
    (directory, session): (&std::path::Path, &SessionId),
) -> Result<Vec<Event>, Error> {
    let NewGoal { objective, todos, checks, budget, allow, network, paused, .. } = new;
    check_count(todos.len(), "items")?;
    check_count(allow.len(), "allowed commands")?;
    check_count(protected.len(), "protected paths")?;
    allow.iter().try_for_each(|line| check_text(line, "an allowed command").map(drop))?;
    let (given, usual) = (budget.unwrap_or_default(), USUAL_BUDGET);
    let or = |given, usual| if given == 0 { usual } else { given };
    let charter = GoalSpec {
        objective: check_text(&objective, "the objective")?,
        checks: checked(checks)?,
        protected,
        budget: Budget {
            turns: or(given.turns, usual.turns),
            tokens: or(given.tokens, usual.tokens),
            seconds: or(given.seconds, usual.seconds),
            attempts: or(given.attempts, usual.attempts),
            command_seconds: or(given.command_seconds, usual.command_seconds),
        },
        autonomy,
        allow,
        network,
        directory: directory.to_owned(),
        session: session.clone(),
        transcript: SessionId::random(),
        tab: TabId::random(),
    };
    let mut events = vec![Event::Created(charter.into())];
    for (text, before) in todos.iter().zip(0..) {
        let after = Vec::from_iter(Some(before).filter(|number| *number > 0));
        events.push(Event::Added(Item { after, ..Item::todo(check_text(text, "a todo")?) }));
    }
    events.extend(paused.then_some(Event::Paused));
    Ok(events)
}

impl Goal {
    pub fn require_open(&self) -> Result<(), Error> {
        self.ending
            .map_or(Ok(()), |how| Err(bad(format!("the goal has ended as {how:?}").to_lowercase())))
    }

    pub fn extend(&self, new: NewItem) -> Result<Vec<Event>, Error> {
        let NewItem { kind, text, after, checks, every, on_change } = new;
        check_count(self.entries.len() + 1, "items")?;
        if let Some(number) = after.iter().find(|&&number| self.entry(number).is_none()) {
            return Err(bad(format!("the goal has no item {number}")));
        }
        let kind = match (kind, checked(checks)?) {
            (ItemKind::Todo, checks) => Kind::Todo(checks),
            (_, checks) if !checks.is_empty() => return Err(bad("only a todo has checks")),
            (ItemKind::Gate, _) => Kind::Gate { ask: Ask::Question, holds: None },
            (ItemKind::Monitor, _) => {
                Kind::Monitor { every: if every == 0 { USUAL_INTERVAL } else { every }, on_change }
            }
        };
        Ok(vec![Event::Added(Item { text: check_text(&text, "an item")?, after, kind })])
    }

    /// Replaces the checks of a todo or of the goal. A running task is restarted, since the old
    /// checks would judge it, and a stuck todo is retried.
    pub fn edit(&self, todo: Option<u64>, given: Option<Checks>) -> Result<Vec<Event>, Error> {
        let old = match todo.map(|number| (number, self.entry(number))) {
            None => &self.charter.checks,
            Some((_, Some(entry)))
                if let (Kind::Todo(own), false) = (&entry.item.kind, entry.is_closed) =>
            {
                own
            }
            Some((number, _)) => return Err(bad(format!("item {number} is no open todo"))),
        };
        let Checks { verify, accept } = Some(checked(given)?)
            .filter(|given| !given.is_empty())
            .ok_or_else(|| bad("give the new check with --verify or --accept"))?;
        let accept = if accept.is_empty() { old.accept.clone() } else { accept };
        let checks = Checks { verify: verify.or(old.verify.clone()), accept };
        let is_stuck = |kind: &Kind| matches!(kind, Kind::Gate { ask: Ask::Stuck, holds } if todo.is_none() || *holds == todo);
        let stuck = self.numbered().filter(|(_, it)| !it.is_closed && is_stuck(&it.item.kind));
        let retries = stuck.map(|(gate, _)| Event::Answered { gate, words: "retry".into() });
        let stop = self.lease.as_ref().map(|_| Event::Ended(Verdict::Interrupted));
        Ok(stop.into_iter().chain([Event::Edited { todo, checks }]).chain(retries).collect())
    }

    pub fn answer_gate(
        &self,
        gate: Option<u64>,
        words: &str,
        usual: &YesNoWords,
    ) -> Result<Vec<Event>, Error> {
        let is_meant = |number: u64| gate.is_none_or(|gate| gate == number);
        let open = self.numbered().filter(|(number, it)| self.is_ready(it) && is_meant(*number));
        let open = open.filter_map(|(number, it)| {
            if let Kind::Gate { ask, .. } = &it.item.kind { Some((number, ask)) } else { None }
        });
        let (gate, ask) = match open.collect::<Vec<_>>()[..] {
            [only] => only,
            [] => return Err(Error::failed(Code::Answered, "no such gate waits for an answer")),
            _ => return Err(bad("several gates are open; name one, as in g1.2")),
        };
        let words = check_text(words, "an answer")?;
        let plain = cas_api::plain_words(&words);
        let option =
            |piece: &str| ask.options().iter().copied().find(|option| means(usual, piece, option));
        let (whole, first) = (option(&plain), plain.split(' ').next().and_then(option));
        // Refuse an ambiguous answer that may have been meant as a yes.
        match (ask, whole, first) {
            (Ask::Permission(_), None, None | Some("yes")) => {
                return Err(bad("the answer to that is yes, or no with a reason if you like"));
            }
            (Ask::Review, None, Some("yes")) => {
                return Err(bad("answer yes alone, or say only what is to change"));
            }
            _ => {}
        }
        let words = whole.map_or(words, str::to_owned);
        let more = match (ask, &*words) {
            (Ask::Review, "yes") if self.entries.iter().filter(|it| !it.is_closed).count() > 1 => {
                return Err(bad("work has been added since; answer when that has ended"));
            }
            (Ask::Review, "yes") => Some(Event::Closed(Ending::Accepted)),
            (Ask::Review | Ask::Budget, "no") => Some(Event::Paused),
            (Ask::Review, _) => Some(Event::Added(Item::todo(words.clone()))),
            (Ask::Budget, other) if other != "yes" => {
                return Err(bad("the answer to that is yes or no"));
            }
            _ => None,
        };
        Ok([Event::Answered { gate, words }].into_iter().chain(more).collect())
    }
}
