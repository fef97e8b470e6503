//! A task that is planned first, and then confirmed step by step. The plan is a list tab.

use cas_api::{Autonomy, Code, Error, Kind};
use cas_store::{Tab, agent::Entry};

use super::Work;
use crate::{contracts::Approved, desk::Transaction, phrases::fill, turn::Turn};

const MOST_STEPS: usize = 30;
const TITLE_CHARS: usize = 40;

/// The items of the first level of a numbered list.
pub fn steps(reply: &str) -> Vec<String> {
    let step = |line: &str| {
        let after_number =
            line.trim_start_matches(['#', '*']).trim_start_matches(|c: char| c.is_ascii_digit());
        let is_numbered = line.trim_start_matches(['#', '*']).len() > after_number.len();
        let words = after_number.strip_prefix(['.', ')', '、']).filter(|_| is_numbered)?;
        Some(words.replace("**", "").trim().to_owned()).filter(|words| !words.is_empty())
    };
    reply.lines().filter_map(step).collect()
}

impl Turn {
    pub(super) async fn by_plan(
        &mut self,
        work: &mut Work,
        lead: String,
        words: String,
    ) -> Result<String, Error> {
        let (phrases, autonomy) = (self.parts.phrases.clone(), work.context.autonomy);
        let title = words
            .split(|c: char| c.is_whitespace() || cas_api::is_unsafe(c))
            .collect::<Vec<_>>()
            .join(" ");
        let lead = format!("{lead}\n\n{}", phrases.prompts.plan).trim_start().to_owned();
        work.context.autonomy = Autonomy::Suggest;
        let mut text = self.work(work, Entry::Said { lead, words }).await?;
        work.context.autonomy = autonomy;
        let steps = steps(&text);
        if steps.len() > MOST_STEPS {
            return Err(Error::failed(
                Code::Plan,
                format!("a plan has at most {MOST_STEPS} steps"),
            ));
        } else if steps.is_empty() {
            self.notice("The reply has no numbered steps, so nothing was carried out.".into());
            return Ok(text);
        }
        let tab = Tab::new(
            self.session.id().clone(),
            &format!("Plan: {title:.TITLE_CHARS$}"),
            Kind::List,
        );
        let mut marks = vec![("[ ]", ""); steps.len()];
        let mut shown = self.show_plan(work, &tab, None, &steps, &marks).await?;
        for (at, step) in steps.iter().enumerate().filter(|_| autonomy != Autonomy::Suggest) {
            let question = format!("Step {} of {}: {step}", at + 1, steps.len());
            let options = ["do it", "skip it", "stop here"].map(str::to_owned).into();
            let choice = match self.prompt.attended {
                true => self.ask_user(question, options, Some(0)).await?,
                false if autonomy == Autonomy::Run => Some(0),
                false => {
                    work.context.tally.lock().unapproved = true;
                    None
                }
            };
            marks[at] = match choice {
                Some(0) => {
                    let lead = fill(
                        &phrases.prompts.plan_step,
                        &[("number", &(at + 1).to_string()), ("text", step)],
                    );
                    text = self.work(work, Entry::Said { lead, words: String::new() }).await?;
                    ("[x]", "")
                }
                Some(1) => ("[ ]", " (skipped)"),
                _ => break,
            };
            shown = self.show_plan(work, &tab, Some(shown), &steps, &marks).await?;
        }
        Ok(text)
    }

    /// What the user has written in the tab since `last` was shown stays.
    async fn show_plan(
        &self,
        work: &Work,
        tab: &Tab,
        last: Option<String>,
        steps: &[String],
        marks: &[(&str, &str)],
    ) -> Result<String, Error> {
        let line =
            |(step, (mark, note)): (&String, &(&str, &str))| format!("- {mark} {step}{note}\n");
        let text: String = steps.iter().zip(marks).map(line).collect();
        let (tab, new) =
            (tab.clone(), Approved::copied(text.clone(), work.context.author.clone())?);
        let write = move |desk: &mut Transaction| {
            let (undoes_agent, base) =
                (desk.session.undoes_agent, desk.store.tab(&tab.id)?.unwrap_or(tab));
            let options = crate::desk::WriteOptions {
                note: "the plan",
                ancestor: last.as_deref(),
                ..Default::default()
            };
            desk.write_as(&base, &new, options).map(|_| desk.session.undoes_agent = undoes_agent)
        };
        self.session.write(write).await.map(|()| text)
    }
}
