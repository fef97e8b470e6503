//! What the user has to agree to, and what they have agreed to for good.

use std::path::PathBuf;

use cas_api::{Approval, Autonomy, Error, Outcome};
use cas_ports::{Reach, Toolbox};
use cas_store::agent::Standing;

use super::calls::{Asked, Job};
use crate::{desk::Desk, turn::Turn};

#[derive(Clone, Copy, PartialEq)]
pub enum Domain {
    Tools,
    Commands,
    Paths,
}

impl Domain {
    fn name(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Commands => "commands",
            Self::Paths => "paths",
        }
    }
}

pub struct Wish {
    pub domain: Domain,
    pub question: String,
    pub shown: String,
    pub is_diff: bool,
    /// What a yes for good would cover, and the words for that.
    pub always: Option<(String, String)>,
}

impl Job<'_> {
    fn project_key(&self) -> String {
        self.crew.shop.project.root.to_string_lossy().into_owned()
    }

    pub fn standing(&self, domain: Domain) -> Result<Vec<String>, Error> {
        // What the user approves for their own turns gives a goal nothing.
        if self.crew.shop.mandate.is_some() {
            return Ok(Vec::new());
        }
        let all = self.crew.session.glance(|read, _| Ok(read.approvals(&self.project_key())?))?;
        Ok(all.into_iter().filter(|it| it.domain == domain.name()).map(|it| it.prefix).collect())
    }

    /// The policy may have been tightened since the turn began.
    pub fn autonomy(&self) -> Result<Autonomy, Error> {
        self.crew.parts.oversight.autonomy(self.crew.shop.autonomy, false)
    }

    /// Asks, unless `is_covered` by the prefixes that stand, which an answer to another call may
    /// have added to while this one waited.
    pub async fn approve(
        &mut self,
        wish: Wish,
        is_covered: impl Fn(&[String]) -> bool,
    ) -> Result<(), Error> {
        let (crew, domain) = (self.crew, wish.domain);
        if is_covered(&self.standing(domain)?) {
            return Ok(());
        } else if let Some(mandate) = &crew.shop.mandate {
            let (word, result) = mandate.permit(&wish, &crew.parts.phrases.prompts);
            self.approval = Some(word.into());
            return crew
                .parts
                .oversight
                .log_approval(&self.call.tool, domain.name(), word)
                .and(result);
        }
        let Wish { question, shown, is_diff, always, .. } = wish;
        // Questions come in the model's order.
        let _ =
            crew.ended.subscribe().wait_for(|ended| !ended[..self.number].contains(&false)).await;
        let turn = crew.turn.lock().await;
        if is_covered(&self.standing(domain)?) {
            return Ok(());
        }
        let options: Vec<_> = ["yes".to_owned()]
            .into_iter()
            .chain(always.iter().map(|(_, words)| format!("always {words}")))
            .collect();
        let approval = Some(Approval { call: self.call.id.clone(), shown, is_diff });
        let asking = async { Ok(crew.events.ask_about(question, options, approval).await) };
        let answer =
            if turn.prompt.attended { Some(turn.until_cancelled(asking).await?) } else { None };
        let word = match answer {
            None => "nobody to ask",
            Some(Ok(0)) => "yes",
            Some(Ok(_)) => "always",
            Some(Err(_)) => "no",
        };
        self.approval = Some(word.into());
        crew.parts.oversight.log_approval(&self.call.tool, domain.name(), word)?;
        match (answer, always) {
            (Some(Ok(1..)), Some((prefix, _))) => {
                let (project, standing) =
                    (self.project_key(), Standing { domain: domain.name().into(), prefix });
                let keep = move |desk: &mut Desk| {
                    let all =
                        desk.store.approvals(&project)?.into_iter().chain([standing]).collect();
                    Ok(desk.store.put_approvals(&project, all)?)
                };
                crew.session.write(keep).await
            }
            (Some(Ok(_)), _) => Ok(()),
            (Some(Err(reason)), _) => {
                let reason = reason.map_or(".".into(), |reason| format!(": {reason}"));
                Err(Error::refused("not-approved", format!("The user said no{reason}")))
            }
            (None, _) => {
                crew.shop.tally.lock().unapproved = true;
                Err(Error::refused(
                    "not-approved",
                    "It needs approval, and nobody is there to give it. It was not done.",
                ))
            }
        }
    }

    /// It holds for the rest of the turn, and never for good.
    pub async fn approve_secret(&mut self, path: PathBuf) -> Result<(), Error> {
        let shop = self.crew.shop;
        let question = "Let the model read this secret file?".into();
        let wish = Wish {
            domain: Domain::Paths,
            question,
            shown: shop.near(&path),
            is_diff: false,
            always: None,
        };
        self.approve(wish, |_| shop.tally.lock().approved_secrets.contains(&path)).await?;
        shop.tally.lock().approved_secrets.insert(path);
        Ok(())
    }

    /// For a tool whose effects the host does not see.
    pub async fn approve_tool(
        &mut self,
        toolbox: &dyn Toolbox,
        asked: &Asked,
    ) -> Result<(), Error> {
        let is_confined = toolbox.reach() != Reach::Unconfined;
        match self.autonomy()? {
            Autonomy::Suggest => return Err(only_suggested()),
            Autonomy::Run if is_confined => return Ok(()),
            _ => {}
        }
        let (name, place) = (&asked.name, toolbox.place());
        let key = format!("{name} of {place}");
        let wish = Wish {
            domain: Domain::Tools,
            question: format!(
                "Call {key}{}?",
                if is_confined { "" } else { ", which the sandbox does not hold" }
            ),
            shown: asked.arguments.clone(),
            is_diff: false,
            always: Some((key.clone(), format!("for {name}"))),
        };
        self.approve(wish, |standing| standing.contains(&key)).await
    }
}

pub fn only_suggested() -> Error {
    Error::refused("suggested", "It was shown to the user as a suggestion, and not carried out.")
}

impl Turn {
    /// `/approvals`
    pub(in crate::turn) async fn approvals(&mut self, words: String) -> Result<Outcome, Error> {
        let project = self.project()?.root.to_string_lossy().into_owned();
        self.finish(move |desk| {
            let mut all = desk.store.approvals(&project)?;
            match words.split_whitespace().collect::<Vec<_>>()[..] {
                [] => {}
                ["forget", "all"] => all.clear(),
                ["forget", number]
                    if let Ok(number) = number.parse()
                        && (1..=all.len()).contains(&number) =>
                {
                    all.remove(number - 1);
                }
                _ => {
                    return Err(Error::usage(
                        "command",
                        "usage: /approvals [forget N|all], with N from the list",
                    ));
                }
            }
            let line = |(it, number): (&Standing, usize)| {
                format!("{number}  {}: {}\n", it.domain, it.prefix)
            };
            let text: String = all.iter().zip(1..).map(line).collect();
            desk.store.put_approvals(&project, all)?;
            Ok(Outcome::Text {
                text: if text.is_empty() {
                    "Nothing is approved for good here.".into()
                } else {
                    text
                },
            })
        })
        .await
    }
}
