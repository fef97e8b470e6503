//! Runs a task by planning it first, and then confirming each step. The plan is a list tab.

use cas_agent::plan::steps;
use cas_api::{Author, Autonomy, Code, Error, Kind, Topic};
use cas_ports::fill;
use cas_store::Tab;
use cas_tabs::{
    contracts::Approved,
    transaction::{Transaction, WriteOptions},
};

use crate::{agent::driver::Driver, turn::Turn};

const MOST_STEPS: usize = 30;
const TITLE_CHARS: usize = 40;

pub async fn run_planned(
    turn: &Turn,
    driver: &mut Driver<'_>,
    preamble: String,
    words: String,
) -> Result<String, Error> {
    let (phrases, autonomy) = (turn.services.phrases.clone(), driver.context.autonomy);
    let title = words.replace(|c: char| c.is_whitespace() || cas_api::is_unsafe(c), " ");
    let preamble = format!("{preamble}\n\n{}", phrases.prompts.plan).trim_start().to_owned();
    driver.context.autonomy = Autonomy::Suggest;
    let mut text = driver.run(preamble, words).await?;
    driver.context.autonomy = autonomy;
    let steps = steps(&text);
    if steps.len() > MOST_STEPS {
        return Err(Error::failed(Code::Plan, format!("a plan has at most {MOST_STEPS} steps")));
    } else if steps.is_empty() {
        turn.notice("The reply has no numbered steps, so nothing was carried out.".into());
        return Ok(text);
    }
    let tab =
        Tab::new(turn.session.id().clone(), &format!("Plan: {title:.TITLE_CHARS$}"), Kind::List);
    let mut marks = vec![("[ ]", ""); steps.len()];
    let mut shown = show_plan(turn, &driver.context.author, &tab, None, &steps, &marks).await?;
    for (at, step) in steps.iter().enumerate().filter(|_| autonomy != Autonomy::Suggest) {
        let topic = Topic::PlanStep { number: at + 1, total: steps.len(), step: step.clone() };
        let options = ["do it", "skip it", "stop here"].map(str::to_owned).into();
        let choice = match turn.prompt.attended {
            true => turn.ask_user(topic, options, Some(0)).await?,
            false if autonomy == Autonomy::Run => Some(0),
            false => {
                driver.context.totals.lock().unapproved = true;
                None
            }
        };
        marks[at] = match choice {
            Some(0) => {
                let number = (at + 1).to_string();
                let preamble =
                    fill(&phrases.prompts.plan_step, &[("number", &number), ("text", step)]);
                text = driver.run(preamble, String::new()).await?;
                ("[x]", "")
            }
            Some(1) => ("[ ]", " (skipped)"),
            _ => break,
        };
        shown = show_plan(turn, &driver.context.author, &tab, Some(shown), &steps, &marks).await?;
    }
    Ok(text)
}

/// Writes the plan to its tab and returns the text. The user's edits since `last` are kept.
async fn show_plan(
    turn: &Turn,
    author: &Author,
    tab: &Tab,
    last: Option<String>,
    steps: &[String],
    marks: &[(&str, &str)],
) -> Result<String, Error> {
    let line = |(step, (mark, note)): (&String, &(&str, &str))| format!("- {mark} {step}{note}\n");
    let text: String = steps.iter().zip(marks).map(line).collect();
    let (tab, new) = (tab.clone(), Approved::copied(text.clone(), author.clone())?);
    let write = move |tx: &mut Transaction| {
        let (undoes_agent, base) = (tx.session.undoes_agent, tx.store.tab(&tab.id)?.unwrap_or(tab));
        let options =
            WriteOptions { note: "the plan", ancestor: last.as_deref(), ..Default::default() };
        tx.write_as(&base, &new, options).map(|_| tx.session.undoes_agent = undoes_agent)
    };
    turn.session.write(write).await.map(|()| text)
}
