//! What the user has to agree to, and what they have agreed to for good.

use std::path::PathBuf;

use cas_api::{Approval, Autonomy, Code, Error, Outcome};
use cas_ports::{Reach, Toolbox};
use cas_store::agent::SavedApproval;
use serde::Serialize;

use super::calls::{Asked, Job};
use crate::{desk::Transaction, questions, turn::Turn};

/// The kinds of approval that hold from now on. The names are stored, and `/approvals` shows them.
pub mod domain {
    pub const TOOLS: &str = "tools";
    /// One command, letter for letter.
    pub const COMMAND: &str = "command";
    /// Every command that starts with some words.
    pub const COMMANDS: &str = "commands";
    pub const PATHS: &str = "paths";
}

/// What is to be approved. A goal's permission is stored under this, as JSON.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Subject {
    /// `needs` is what it gets beyond the sandbox's usual rights.
    Command {
        line: String,
        needs: Vec<&'static str>,
    },
    /// A model seldom writes the same diff twice, so a goal's yes is for the file.
    WriteFile(String),
    WriteTabs,
    ReadSecret(String),
    Tool {
        name: String,
        place: String,
        arguments: String,
    },
}

impl Subject {
    /// For the audit log.
    fn domain(&self) -> &'static str {
        match self {
            Self::Command { .. } => domain::COMMANDS,
            Self::WriteFile(_) | Self::WriteTabs | Self::ReadSecret(_) => domain::PATHS,
            Self::Tool { .. } => domain::TOOLS,
        }
    }

    pub fn is_change(&self) -> bool {
        matches!(self, Self::WriteFile(_) | Self::WriteTabs)
    }
}

pub struct ApprovalRequest {
    pub subject: Subject,
    pub question: String,
    /// The exact command, arguments or diff.
    pub shown: String,
    /// The ways to say yes from now on, the narrowest first.
    pub lasting: Vec<Lasting>,
}

pub struct Lasting {
    pub rule: SavedApproval,
    /// What it covers, for the user.
    pub words: String,
}

impl Lasting {
    pub fn new(domain: &str, covers: impl Into<String>, words: impl Into<String>) -> Self {
        Self {
            rule: SavedApproval { domain: domain.into(), prefix: covers.into() },
            words: words.into(),
        }
    }
}

/// What the standing approvals of one kind are for.
pub fn rules<'s>(all: &'s [SavedApproval], domain: &'s str) -> impl Iterator<Item = &'s str> {
    all.iter().filter(move |it| it.domain == domain).map(|it| &*it.prefix)
}

impl Job<'_> {
    fn project_key(&self) -> String {
        self.batch.context.project.root.to_string_lossy().into_owned()
    }

    fn standing(&self) -> Result<Vec<SavedApproval>, Error> {
        // What the user approves for their own turns gives a goal nothing.
        if self.batch.context.mandate.is_some() {
            return Ok(Vec::new());
        }
        self.batch.session.glance(|read, _| Ok(read.approvals(&self.project_key())?))
    }

    /// The policy may have been tightened since the turn began, or the user may have chosen less.
    pub fn autonomy(&self) -> Result<Autonomy, Error> {
        let context = self.batch.context;
        let chosen = self.batch.session.glance(|_, own| Ok(own.autonomy))?;
        let chosen = chosen.filter(|_| chosen != context.chosen_autonomy);
        let level = chosen.map_or(context.autonomy, |chosen| chosen.min(context.autonomy));
        self.batch.parts.policy.autonomy(level, false)
    }

    /// Asks, unless `is_covered` by the approvals that stand, which an answer to another call may
    /// have added to while this one waited.
    pub async fn approve(
        &mut self,
        wish: ApprovalRequest,
        is_covered: impl Fn(&[SavedApproval]) -> bool,
    ) -> Result<(), Error> {
        let (batch, domain) = (self.batch, wish.subject.domain());
        if is_covered(&self.standing()?) {
            return Ok(());
        } else if let Some(mandate) = &batch.context.mandate {
            let (word, result) = mandate.permit(&wish, &batch.parts.phrases.prompts);
            self.approval = Some(word.into());
            return batch.parts.policy.log_approval(&self.call.tool, domain, word).and(result);
        }
        let ApprovalRequest { subject, question, shown, lasting } = wish;
        // Questions come in the model's order.
        let _ =
            batch.ended.subscribe().wait_for(|ended| !ended[..self.number].contains(&false)).await;
        let turn = batch.turn.lock().await;
        if is_covered(&self.standing()?) {
            return Ok(());
        }
        let options = lasting.iter().map(|it| format!("always {}", it.words)).collect();
        let approval = Approval { call: self.call.id.clone(), shown, is_diff: subject.is_change() };
        let question =
            questions::approval(&batch.session.home.goals.answers, question, options, approval);
        let asking = async { Ok(batch.events.ask(question).await) };
        let answer =
            if turn.prompt.attended { Some(turn.until_cancelled(asking).await?) } else { None };
        let word = match answer {
            None => "nobody to ask",
            Some(Ok(0)) => "yes",
            Some(Ok(_)) => "always",
            Some(Err(_)) => "no",
        };
        self.approval = Some(word.into());
        batch.parts.policy.log_approval(&self.call.tool, domain, word)?;
        match answer {
            Some(Ok(choice @ 1..)) => {
                let (project, rule) = (self.project_key(), lasting[choice - 1].rule.clone());
                let keep = move |desk: &mut Transaction| {
                    let all = desk.store.approvals(&project)?.into_iter().chain([rule]).collect();
                    Ok(desk.store.put_approvals(&project, all)?)
                };
                batch.session.write(keep).await
            }
            Some(Ok(_)) => Ok(()),
            Some(Err(reason)) => {
                let reason = reason.map_or(".".into(), |reason| format!(": {reason}"));
                Err(Error::refused(Code::NotApproved, format!("The user said no{reason}")))
            }
            None => {
                batch.context.tally.lock().unapproved = true;
                Err(Error::refused(
                    Code::NotApproved,
                    "It needs approval, and nobody is there to give it. It was not done.",
                ))
            }
        }
    }

    /// It holds for the rest of the turn, and never for good.
    pub async fn approve_secret(&mut self, path: PathBuf) -> Result<(), Error> {
        let context = self.batch.context;
        let wish = ApprovalRequest {
            subject: Subject::ReadSecret(path.to_string_lossy().into()),
            question: "Let the model read this secret file?".into(),
            shown: context.near(&path),
            lasting: Vec::new(),
        };
        self.approve(wish, |_| context.tally.lock().approved_secrets.contains(&path)).await?;
        context.tally.lock().approved_secrets.insert(path);
        self.credentials = None;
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
        let wish = ApprovalRequest {
            subject: Subject::Tool {
                name: name.clone(),
                place: place.into(),
                arguments: asked.arguments.clone(),
            },
            question: format!(
                "Call {key}{}?",
                if is_confined { "" } else { ", which the sandbox does not hold" }
            ),
            shown: asked.arguments.clone(),
            lasting: vec![Lasting::new(
                domain::TOOLS,
                &key,
                format!("for {name}, with any arguments"),
            )],
        };
        self.approve(wish, |all| rules(all, domain::TOOLS).any(|it| it == key)).await
    }
}

pub fn only_suggested() -> Error {
    Error::refused(
        Code::Suggested,
        "It was shown to the user as a suggestion, and not carried out.",
    )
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
                        Code::Command,
                        "usage: /approvals [forget N|all], with N from the list",
                    ));
                }
            }
            let line = |(it, number): (&SavedApproval, usize)| {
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
