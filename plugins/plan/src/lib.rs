//! Has the agent plan a task while it may only read, and then do the steps that the user confirms.

mod checklist;

use std::cell::Cell;

use cas_sdk::{
    Error,
    command::{self, Block, Invocation, Reply},
    hook::{self, AgentStart, Event, TurnEnd, Verdict},
    ui,
};

use crate::checklist::Checklist;

const MOST_STEPS: usize = 30;
const PROMPT: &str = "Only plan this for now. You may read, and nothing else. Then reply with a \
    numbered list of a few steps, one line each, naming the tab, file or server that each is about.";

#[derive(Default)]
enum Stage {
    #[default]
    Idle,
    /// `/plan` has handed a task to the agent.
    Wanted,
    /// The agent is writing the plan.
    Planning(AgentStart),
    /// The agent is doing the step with this index.
    Doing(AgentStart, Checklist, usize),
}

thread_local! {
    static STAGE: Cell<Stage> = const { Cell::new(Stage::Idle) };
}

struct Plan;
cas_sdk::export!(command, Plan);
cas_sdk::export!(hook, Plan);

impl command::Guest for Plan {
    fn run(invocation: Invocation) -> Reply {
        if invocation.text.is_empty() {
            return Err(Error::usage("usage: /plan TASK"));
        }
        STAGE.set(Stage::Wanted);
        Ok(vec![Block::Task(invocation.text)])
    }
}

impl hook::Guest for Plan {
    fn handle(event: Event) -> Result<Verdict, Error> {
        if event.subagent.is_some() {
            return Ok(Verdict::default());
        }
        // Taking the stage leaves it idle, so a new task ends a plan that was cancelled.
        match (event.name.as_str(), STAGE.take()) {
            ("agent-start", stage) => Ok(begin(event.fields()?, matches!(stage, Stage::Wanted))),
            (_, Stage::Planning(start)) => read_plan(start, &event.fields::<TurnEnd>()?.text),
            (_, Stage::Doing(start, list, at)) => {
                list.mark_done(at)?;
                offer_steps(start, list, at + 1)
            }
            _ => Ok(Verdict::default()),
        }
    }
}

/// Asks for a plan if the user wants one, or if the task spans several tabs.
fn begin(start: AgentStart, is_wanted: bool) -> Verdict {
    let spans_tabs = start.tabs.len() >= 2 && start.autonomy == "confirm" && start.attended;
    if !is_wanted && !spans_tabs {
        return Verdict::default();
    }
    STAGE.set(Stage::Planning(start));
    // The host lifts the lowered autonomy when this plugin has the agent go on.
    Verdict { autonomy: Some("suggest".into()), ..Verdict::context(PROMPT) }
}

fn read_plan(start: AgentStart, reply: &str) -> Result<Verdict, Error> {
    let steps = checklist::numbered_items(reply);
    let flaw = match steps.len() {
        0 => "The reply has no numbered steps".to_owned(),
        1..=MOST_STEPS => {
            let list = Checklist::create(&start.task, steps)?;
            return offer_steps(start, list, 0);
        }
        _ => format!("A plan has at most {MOST_STEPS} steps"),
    };
    let notice = Some(format!("{flaw}, so nothing was carried out."));
    Ok(Verdict { notice, ..Verdict::default() })
}

/// Offers the steps from the index `first` on, and has the agent do the first that is confirmed.
fn offer_steps(start: AgentStart, list: Checklist, first: usize) -> Result<Verdict, Error> {
    let total = list.steps.len();
    for at in first..total {
        let (number, step) = (at + 1, &list.steps[at]);
        match choose(&start, &format!("Step {number} of {total}: {step}"))? {
            Some(0) => {
                let message = format!(
                    "The user has approved step {number}. Do this and no later step: {step}"
                );
                STAGE.set(Stage::Doing(start, list, at));
                return Ok(Verdict::go_on(message));
            }
            Some(1) => list.mark_skipped(at)?,
            _ => break,
        }
    }
    Ok(Verdict::default())
}

/// Returns 0 to do a step, 1 to skip it, and anything else to stop.
fn choose(start: &AgentStart, question: &str) -> Result<Option<u32>, Error> {
    match start.autonomy.as_str() {
        "suggest" => Ok(None),
        "run" if !start.attended => Ok(Some(0)),
        _ => {
            match ui::choose(question, &["yes, do it", "skip it", "stop here"].map(String::from)) {
                // An error would discard the tab. The host reports that nobody was there.
                Err(error) if error.code == "unattended" => Ok(None),
                choice => choice,
            }
        }
    }
}
