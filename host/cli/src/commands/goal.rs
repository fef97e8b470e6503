//! `cas goal`: adds, shows, controls and runs goals.

use std::{num::NonZeroU64, process::ExitCode, sync::Arc};

use cas_api::{
    Action, Autonomy, Budget, Checks, Code, Error, GoalAction, GoalId, GoalInfo, GoalStatus,
    ItemKind, NewGoal, NewItem, Outcome,
};
use cas_engine::WaitPolicy;
use cas_grpc::local::Folder;
use cas_os::process::interruption;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::request;
use crate::{
    args::{
        Args,
        goal::{self, GoalCommand},
    },
    console,
    wiring::Setup,
};

const COMMAND: &str = "cas goal";

pub async fn run(setup: Setup, args: &Args, command: GoalCommand) -> Result<ExitCode, Error> {
    if args.memory {
        return Err(Error::usage(Code::Usage, "a goal needs a store, so leave out --memory"));
    }
    let (json, is_why) = (args.json, matches!(command, GoalCommand::Why { .. }));
    let action = match command {
        GoalCommand::Run { id, wait } => return work(setup, id, wait, json).await,
        GoalCommand::Add(add) => GoalAction::Add(new_goal(add, args.autonomy)),
        GoalCommand::Todo(todo) => GoalAction::Extend(todo.id, new_item(todo)),
        GoalCommand::Edit { id: (goal, todo), checks: given } => {
            GoalAction::Edit { goal, todo, checks: checks(given) }
        }
        GoalCommand::List { all } => GoalAction::List { all },
        GoalCommand::Show { id, log: true } => GoalAction::Log(id),
        GoalCommand::Show { id, .. } | GoalCommand::Why { id } => GoalAction::Show(id),
        GoalCommand::Answer { gate: (goal, gate), words } => {
            GoalAction::Answer { goal, gate, words: words.join(" ") }
        }
        GoalCommand::Pause { id } => GoalAction::Pause(id),
        GoalCommand::Resume { id } => GoalAction::Resume(id),
        GoalCommand::Cancel { id } => GoalAction::Cancel(id),
    };
    let is_tended = setup.has_usual_store() && Folder::of(&setup.cas_home).connect().await.is_ok();
    let outcome = request(setup, args.session_choice(), Action::Goal(action.clone())).await?;
    match (&outcome, action) {
        (Outcome::Text { text }, _) => console::print_exact(text)?,
        (Outcome::Goals { goals }, _) if json => console::print_json(goals)?,
        (Outcome::Goals { goals }, _) if goals.is_empty() => {
            console::note("There is no goal. `cas goal add` starts one.")
        }
        (Outcome::Goals { goals }, _) => {
            console::print_table(goals.iter().map(|goal| [goal.headline()]))?
        }
        (Outcome::Goal(goal), _) if is_why && json => {
            console::print_json(&json!({ "status": goal.status, "why": goal.why }))?
        }
        (Outcome::Goal(goal), _) if is_why => console::print_table([[goal.why.clone()]])?,
        (Outcome::Goal(goal), _) if json => console::print_json(goal)?,
        (Outcome::Goal(goal), GoalAction::Show(_)) => show(goal)?,
        (Outcome::Goal(goal), GoalAction::Add(_)) => console::print_table([[goal.id.to_string()]])?,
        (Outcome::Goal(goal), GoalAction::Extend(..)) => {
            console::print_table([[goal.items.len().to_string()]])?
        }
        (Outcome::Goal(goal), _) => console::note(&format!("{}\n{}", goal.headline(), goal.why)),
        _ => {}
    }
    if let Outcome::Goal(goal) = outcome
        && goal.status == GoalStatus::Ready
        && !is_tended
    {
        let how = format!("Start it with `cas goal run {}` or `cas serve`.", goal.id);
        console::note(&format!("Nothing is working on it. {how}"));
    }
    Ok(ExitCode::SUCCESS)
}

fn show(goal: &GoalInfo) -> Result<(), Error> {
    console::print_visible(&goal.describe(COMMAND))
}

async fn work(setup: Setup, id: GoalId, waits: bool, json: bool) -> Result<ExitCode, Error> {
    let (engines, stop, interrupted) =
        (setup.start_worker()?, CancellationToken::new(), interruption());
    let stopper = stop.clone();
    tokio::spawn(async move { (interrupted.await, stopper.cancel()) });
    let tell = Arc::new(|id, text: &str, is_step| {
        console::note(&if is_step { format!("{id}: {text}") } else { format!("· {text}") })
    });
    let wait = if waits { WaitPolicy::Endless } else { WaitPolicy::Brief };
    let goal = engines.pursue(id, wait, &stop, tell).await?;
    if json { console::print_json(&goal) } else { show(&goal) }?;
    match goal.status {
        GoalStatus::Done | GoalStatus::Accepted | GoalStatus::Review => Ok(ExitCode::SUCCESS),
        _ if stop.is_cancelled() => {
            Err(Error::cancelled().hint(format!("`cas goal run {id}` goes on from here.")))
        }
        _ => Ok(ExitCode::FAILURE),
    }
}

fn checks(goal::Checks { verify, accept }: goal::Checks) -> Option<Checks> {
    Some(Checks { verify, accept })
}

fn amount(given: Option<NonZeroU64>) -> u64 {
    given.map_or(0, NonZeroU64::get)
}

fn new_goal(add: goal::Add, autonomy: Option<Autonomy>) -> NewGoal {
    let goal::Add { objective, todo: todos, protect, allow, network, paused, .. } = add;
    let budget = Some(Budget {
        turns: amount(add.max_turns),
        tokens: amount(add.max_tokens),
        seconds: amount(add.max_time),
        attempts: amount(add.max_attempts),
        command_seconds: amount(add.verify_timeout),
    });
    let checks = checks(add.checks);
    NewGoal { objective, todos, checks, protect, budget, autonomy, allow, network, paused }
}

fn new_item(todo: goal::Todo) -> NewItem {
    let goal::Todo { text, after, ask, every, on_change, .. } = todo;
    let kind = match every {
        Some(_) => ItemKind::Monitor,
        None if ask => ItemKind::Gate,
        None => ItemKind::Todo,
    };
    NewItem { kind, text, after, checks: checks(todo.checks), every: amount(every), on_change }
}
