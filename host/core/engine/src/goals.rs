//! Goals in the store, and what people ask of them. `cas_goals` makes every decision.

mod brief;
mod guard;
pub(crate) mod roster;
mod tab;
mod tending;
mod worker;

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::OnceLock,
    time::UNIX_EPOCH,
};

use cas_api::{Autonomy, Code, Error, GoalAction, GoalId, GoalInfo, NewGoal, Outcome};
pub use cas_goals::YesNoWords;
use cas_goals::{Ending, Event, Goal, Record};
use cas_store::{Read, Writer};
use parking_lot::Mutex;
use roster::is_alive;
pub use worker::{ProgressReporter, WaitPolicy};

use crate::{Home, Services, blocking, desk::Transaction, session::Session};

/// For how long a goal that has ended is still listed.
const LATELY: u64 = 48 * 3_600_000;

/// The goals as far as their logs have been read.
pub struct GoalCache {
    /// Has a file for each worker, which that holds a lock on.
    workers: PathBuf,
    pub(crate) answers: YesNoWords,
    known: Mutex<HashMap<GoalId, Goal>>,
    process_lock: OnceLock<Option<tempfile::NamedTempFile>>,
}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

impl GoalCache {
    pub fn new(workers: PathBuf, answers: YesNoWords) -> Self {
        Self { workers, answers, known: Mutex::default(), process_lock: OnceLock::new() }
    }

    /// The path of a file that is locked for as long as this process lives. It is empty if cas has no
    /// home to write in, and so shares its store with nobody.
    pub(crate) fn process_lock(&self) -> String {
        let file = self.process_lock.get_or_init(|| roster::enlist(&self.workers).ok());
        file.as_ref().map(|file| file.path().display().to_string()).unwrap_or_default()
    }

    /// `read` must hold nothing that is not committed.
    fn with<T>(&self, read: &Read, id: GoalId, look: impl FnOnce(&Goal) -> T) -> Result<T, Error> {
        let mut known = self.known.lock();
        if let Some(goal) = known.get_mut(&id) {
            read.goal_events(id, goal.events)?.for_each(|record| goal.apply(record));
            return Ok(look(goal));
        }
        let none = || {
            Error::usage(Code::Goal, format!("there is no goal {id}"))
                .hint("`cas goal list --all` lists them.")
        };
        let goal = Goal::replay(read.goal_events(id, 0)?).ok_or_else(none)?;
        Ok(look(known.entry(id).or_insert(goal)))
    }

    /// Writes the events that `change` gives. It must be the transaction's first change of the goal.
    fn change(
        &self,
        writer: &Writer,
        id: GoalId,
        change: impl FnOnce(&Goal) -> Result<Vec<Event>, Error>,
    ) -> Result<Goal, Error> {
        let mut goal = self.with(writer, id, Goal::clone)?;
        for record in append(writer, id, change(&goal)?)? {
            goal.apply(record);
        }
        Ok(goal)
    }

    pub(crate) fn views(&self, read: &Read, all: bool) -> Result<Vec<GoalInfo>, Error> {
        let is_old = |goal: &Goal| !all && goal.ending.is_some() && goal.updated + LATELY < now();
        let mut views = Vec::new();
        for id in read.goals()?.filter(|id| !self.known.lock().get(id).is_some_and(is_old)) {
            // So that start-up replays no log that is of no more interest.
            let is_long_over =
                |last: Record| matches!(last.event, Event::Closed(_)) && last.at + LATELY < now();
            if !all && read.last_goal_event(id)?.is_some_and(is_long_over) {
                continue;
            }
            views.extend(self.with(read, id, |goal| (!is_old(goal)).then(|| view(goal, id)))?);
        }
        Ok(views)
    }
}

fn append(writer: &Writer, id: GoalId, events: Vec<Event>) -> Result<Vec<Record>, Error> {
    let records: Vec<_> = events.into_iter().map(|event| Record { at: now(), event }).collect();
    records.iter().try_for_each(|record| writer.add_goal_event(id, record))?;
    Ok(records)
}

fn view(goal: &Goal, id: GoalId) -> GoalInfo {
    goal.view(id, &goal.decide(now(), is_alive))
}

pub type Deed = Box<dyn FnOnce(&mut Transaction) -> Result<Outcome, Error> + Send>;

pub async fn perform(
    parts: Result<&Services, Error>,
    session: &Session,
    action: GoalAction,
) -> Result<Outcome, Error> {
    let home = session.home.clone();
    match action {
        GoalAction::List { .. } | GoalAction::Show(_) | GoalAction::Log(_) => {
            session.read(move |read, _| look_up(&home.goals, read, &action)).await
        }
        GoalAction::Add(_) => session.write(prepare(parts, session, action).await?).await,
        // It says nothing of which session the user is at work in.
        _ => {
            let order = move |writer: &Writer| order(&home, writer, action);
            session.write_apart(order).await
        }
    }
}

/// For a transaction that stores the message too, so that a message acts once.
pub async fn prepare(
    parts: Result<&Services, Error>,
    session: &Session,
    action: GoalAction,
) -> Result<Deed, Error> {
    let home = session.home.clone();
    let GoalAction::Add(new) = action else {
        return Ok(Box::new(move |desk| order(&home, desk.store, action)));
    };
    let (parts, session) = (parts?, session.clone());
    let autonomy =
        parts.policy.autonomy(new.autonomy.unwrap_or(Autonomy::Run), new.autonomy.is_some())?;
    check(&new, session.directory())?;
    let events = blocking(move || {
        let pin = |name: &String| {
            Ok((name.clone(), guard::digest(&*home.disk, &session.directory().join(name))?))
        };
        let protected: BTreeMap<_, _> =
            new.protect.iter().map(pin).collect::<Result<_, Error>>()?;
        let events =
            cas_goals::charter(new, autonomy, protected, (session.directory(), session.id()))?;
        Ok(guard::watch(&*home.disk, session.directory(), "", events))
    });
    let events = events.await?;
    Ok(Box::new(move |desk| {
        let id = desk.store.add_goal()?;
        let goal = Goal::replay(append(desk.store, id, events)?);
        goal.map(|goal| Outcome::Goal(view(&goal, id).into()))
            .ok_or(Error::failed(Code::Bug, "the goal has no charter"))
    }))
}

fn check(new: &NewGoal, directory: &Path) -> Result<(), Error> {
    for line in &new.allow {
        cas_text::commands::check_prefix(line).map_err(|why| Error::usage(Code::Goal, why))?;
    }
    let rootless =
        || Error::usage(Code::Project, "a goal works in a project, and this is the whole disk");
    directory.parent().map(drop).ok_or_else(rootless)
}

fn look_up(book: &GoalCache, read: &Read, action: &GoalAction) -> Result<Outcome, Error> {
    match *action {
        GoalAction::Show(id) => book.with(read, id, |goal| Outcome::Goal(view(goal, id).into())),
        GoalAction::Log(id) => {
            book.with(read, id, |_| ())?;
            let line = |record| serde_json::to_string(&record).unwrap_or_default() + "\n";
            Ok(Outcome::Text { text: read.goal_events(id, 0)?.map(line).collect() })
        }
        _ => Ok(Outcome::Goals {
            goals: book.views(read, *action == GoalAction::List { all: true })?,
        }),
    }
}

fn order(home: &Home, writer: &Writer, action: GoalAction) -> Result<Outcome, Error> {
    use GoalAction::*;
    let book = &home.goals;
    let (Extend(id, _)
    | Edit { goal: id, .. }
    | Answer { goal: id, .. }
    | Pause(id)
    | Resume(id)
    | Cancel(id)) = action
    else {
        return look_up(book, writer, &action);
    };
    let goal = book.change(writer, id, |goal| {
        goal.require_open()?;
        match action {
            Extend(_, item) => {
                Ok(guard::watch(&*home.disk, &goal.charter.directory, "", goal.extend(item)?))
            }
            Edit { todo, checks, .. } => {
                let task = todo
                    .and_then(|it| goal.entry(it))
                    .map_or(&goal.charter.objective, |it| &it.item.text);
                Ok(guard::watch(
                    &*home.disk,
                    &goal.charter.directory,
                    task,
                    goal.edit(todo, checks)?,
                ))
            }
            Answer { gate, words, .. } => goal.answer_gate(gate, &words, &book.answers),
            Pause(_) => Ok(vec![Event::Paused]),
            Resume(_) => Ok(vec![Event::Resumed]),
            _ => Ok(vec![Event::Closed(Ending::Cancelled)]),
        }
    })?;
    Ok(Outcome::Goal(view(&goal, id).into()))
}
