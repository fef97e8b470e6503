//! Creates, changes and looks up goals in the store. `cas_goals` makes every decision.

use std::{collections::BTreeMap, path::Path};

use cas_api::{Autonomy, Code, Error, GoalAction, NewGoal, Outcome};
use cas_goals::{Ending, Event, Goal};
use cas_ports::Services;
use cas_session::{
    blocking::blocking,
    environment::Environment,
    goal_cache::{GoalCache, append_events, goal_info},
    session::Session,
};
use cas_store::{Read, Writer};
use cas_tabs::transaction::Transaction;

use crate::goals::tampering;

pub type GoalChange = Box<dyn FnOnce(&mut Transaction) -> Result<Outcome, Error> + Send>;

pub async fn perform(
    services: Result<&Services, Error>,
    session: &Session,
    action: GoalAction,
) -> Result<Outcome, Error> {
    let env = session.env.clone();
    match action {
        GoalAction::List { .. } | GoalAction::Show(_) | GoalAction::Log(_) => {
            session.read(move |read, _| look_up(&env.goals, read, &action)).await
        }
        GoalAction::Add(_) => session.write(prepare(services, session, action).await?).await,
        // Bypass the session, so that changing a goal does not mark it as recently used.
        _ => session.write_store(move |writer| apply(&env, writer, action)).await,
    }
}

/// Returns `action` as a change to run in the transaction that also stores the user's message, so
/// that the message takes effect exactly once.
pub async fn prepare(
    services: Result<&Services, Error>,
    session: &Session,
    action: GoalAction,
) -> Result<GoalChange, Error> {
    let env = session.env.clone();
    let GoalAction::Add(new) = action else {
        return Ok(Box::new(move |tx| apply(&env, tx.store, action)));
    };
    let (services, session) = (services?, session.clone());
    let autonomy =
        services.policy.autonomy(new.autonomy.unwrap_or(Autonomy::Run), new.autonomy.is_some())?;
    check(&new, session.directory())?;
    let events = blocking(move || {
        let pin = |name: &String| {
            Ok((name.clone(), tampering::digest(&*env.disk, &session.directory().join(name))?))
        };
        let protected: BTreeMap<_, _> =
            new.protect.iter().map(pin).collect::<Result<_, Error>>()?;
        let events =
            cas_goals::charter(new, autonomy, protected, (session.directory(), session.id()))?;
        Ok(tampering::watch(&*env.disk, session.directory(), "", events))
    });
    let events = events.await?;
    Ok(Box::new(move |tx| {
        let id = tx.store.add_goal()?;
        let goal = Goal::replay(append_events(tx.store, id, events)?);
        goal.map(|goal| Outcome::Goal(goal_info(&goal, id).into()))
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

fn look_up(cache: &GoalCache, read: &Read, action: &GoalAction) -> Result<Outcome, Error> {
    match *action {
        GoalAction::Show(id) => {
            cache.with(read, id, |goal| Outcome::Goal(goal_info(goal, id).into()))
        }
        GoalAction::Log(id) => {
            cache.with(read, id, |_| ())?;
            let line = |record| serde_json::to_string(&record).unwrap_or_default() + "\n";
            Ok(Outcome::Text { text: read.goal_events(id, 0)?.map(line).collect() })
        }
        _ => Ok(Outcome::Goals {
            goals: cache.views(read, *action == GoalAction::List { all: true })?,
        }),
    }
}

fn apply(env: &Environment, writer: &Writer, action: GoalAction) -> Result<Outcome, Error> {
    use GoalAction::*;
    let cache = &env.goals;
    let (Extend(id, _)
    | Edit { goal: id, .. }
    | Answer { goal: id, .. }
    | Pause(id)
    | Resume(id)
    | Cancel(id)) = action
    else {
        return look_up(cache, writer, &action);
    };
    let goal = cache.change(writer, id, |goal| {
        goal.require_open()?;
        let watch = |task: &str, events| {
            tampering::watch(&*env.disk, &goal.charter.directory, task, events)
        };
        match action {
            Extend(_, item) => Ok(watch("", goal.extend(item)?)),
            Edit { todo, checks, .. } => {
                let entry = todo.and_then(|it| goal.entry(it));
                let task = entry.map_or(&goal.charter.objective, |it| &it.item.text);
                Ok(watch(task, goal.edit(todo, checks)?))
            }
            Answer { gate, words, .. } => goal.answer_gate(gate, &words, &env.yes_no),
            Pause(_) => Ok(vec![Event::Paused]),
            Resume(_) => Ok(vec![Event::Resumed]),
            _ => Ok(vec![Event::Closed(Ending::Cancelled)]),
        }
    })?;
    Ok(Outcome::Goal(goal_info(&goal, id).into()))
}
