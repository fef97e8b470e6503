//! Asks the user to approve tool calls, and manages the approvals that are saved for a project.

use std::path::PathBuf;

use cas_api::{Approval, Autonomy, Code, Error, Outcome, Question, Topic};
use cas_ports::{Reach, Toolbox};
use cas_store::agent::SavedApproval;
use cas_tabs::transaction::Transaction;
use cas_text::credentials;
use serde_json::json;

use crate::{
    agent::{
        call::RunningCall,
        project::project,
        request::{AlwaysOption, ApprovalRequest, Subject, domain, rules},
    },
    hooks::{
        event::{About, Event},
        steer::{ANY, steer},
    },
    turn::Turn,
};

impl RunningCall<'_> {
    fn project_key(&self) -> String {
        self.context.project.root.to_string_lossy().into_owned()
    }

    fn saved_approvals(&self) -> Result<Vec<SavedApproval>, Error> {
        // Approvals that the user saved for their own turns do not apply to a goal.
        if self.context.goal.is_some() {
            return Ok(Vec::new());
        }
        self.turn.session.read_now(|read, _| Ok(read.approvals(&self.project_key())?))
    }

    /// Returns the autonomy level now. The policy or the user may have lowered it during the turn.
    pub fn autonomy(&self) -> Result<Autonomy, Error> {
        let context = self.context;
        let chosen = self.turn.session.read_now(|_, own| Ok(own.autonomy))?;
        let chosen = chosen.filter(|_| chosen != context.chosen_autonomy);
        let level = chosen.map_or(context.autonomy, |chosen| chosen.min(context.autonomy));
        let lowered = context.lowered_autonomy();
        self.turn.services.policy.autonomy(lowered.map_or(level, |it| it.min(level)), false)
    }

    /// Asks for approval, unless the saved approvals cover the request. `is_covered` is checked
    /// again after waiting, since the answer to another call may have saved one.
    pub async fn approve(
        &mut self,
        request: ApprovalRequest,
        is_covered: impl Fn(&[SavedApproval]) -> bool,
    ) -> Result<(), Error> {
        let (turn, domain) = (self.turn, request.subject.domain());
        if is_covered(&self.saved_approvals()?) {
            return Ok(());
        } else if let Some(permissions) = &self.context.goal {
            self.consult_hooks(&request).await?;
            let (word, result) = permissions.permit(&request, &turn.services.phrases.prompts);
            self.approval = Some(word.into());
            return turn.services.policy.log_approval(&self.call.tool, domain, word).and(result);
        }
        // Wait for the earlier calls, so that questions come in the order of the model's calls.
        let _ =
            self.ended.subscribe().wait_for(|ended| !ended[..self.number].contains(&false)).await;
        if is_covered(&self.saved_approvals()?) {
            return Ok(());
        }
        self.consult_hooks(&request).await?;
        let _only_question = turn.question_lock.lock().await;
        let ApprovalRequest { subject, topic, shown, always } = request;
        let options = always.iter().map(|it| format!("always {}", it.words)).collect();
        let (call, plugin) = (self.call.id.clone(), self.context.plugin.clone());
        let proposal = self.proposal.take().map(Box::new);
        let takes_revision = proposal.is_some();
        let approval = Approval { call, shown, is_diff: subject.is_change(), plugin, proposal };
        let question = Question::new(&turn.session.env.yes_no, topic, Vec::new(), None)
            .for_approval(approval, options);
        let asking = async { Ok(turn.events.ask_for_revision(question).await) };
        let answer =
            if turn.prompt.attended { Some(turn.until_cancelled(asking).await?) } else { None };
        self.revision = answer.clone().and_then(|it| it.ok()?.1).filter(|_| takes_revision);
        let answer = answer.map(|it| it.map(|(choice, _)| choice));
        let word = match answer {
            None => "nobody to ask",
            Some(Ok(0)) => "yes",
            Some(Ok(_)) => "always",
            Some(Err(_)) => "no",
        };
        self.approval = Some(word.into());
        self.turn.services.policy.log_approval(&self.call.tool, domain, word)?;
        match answer {
            Some(Ok(choice @ 1..)) => {
                let (project, rule) = (self.project_key(), always[choice - 1].rule.clone());
                let keep = move |tx: &mut Transaction| {
                    let all = tx.store.approvals(&project)?.into_iter().chain([rule]).collect();
                    Ok(tx.store.put_approvals(&project, all)?)
                };
                self.turn.session.write(keep).await
            }
            Some(Ok(_)) => Ok(()),
            Some(Err(reason)) => {
                let reason = reason.map_or(".".into(), |reason| format!(": {reason}"));
                Err(Error::refused(Code::NotApproved, format!("The user said no{reason}")))
            }
            None => {
                // A command goes on without a host, which it may have wanted only for telemetry.
                self.context.totals.lock().unapproved |= !matches!(subject, Subject::Host { .. });
                let why = "It needs approval, and nobody is there to give it. It was not done.";
                Err(Error::refused(Code::NotApproved, why))
            }
        }
    }

    /// Tells the hooks what is about to wait for the user, and fails if one refuses it.
    async fn consult_hooks(&mut self, request: &ApprovalRequest) -> Result<(), Error> {
        let (turn, tool) = (self.turn, &self.call.tool);
        let fields = || {
            json!({
                "kind": <&str>::from(&request.subject),
                "tool": tool,
                "plugin": self.context.plugin,
                "text": request.topic.to_string(),
                "shown": credentials::mask(&request.shown),
                "attended": turn.prompt.attended,
            })
        };
        let steered = steer(turn, Event::Approval, About::Tool(tool), fields, ANY).await;
        self.hook_changes.extend(steered.changes);
        steered.denial.map_or(Ok(()), Err)
    }

    /// Asks for approval of the whole call because a hook wants that, whatever the autonomy level is.
    pub async fn approve_for_hook(
        &mut self,
        plugin: &str,
        reason: &str,
        arguments: &str,
    ) -> Result<(), Error> {
        let (name, plugin) = (self.call.tool.clone(), plugin.to_owned());
        let request = ApprovalRequest {
            subject: Subject::Tool {
                name: name.clone(),
                place: plugin.clone(),
                arguments: arguments.into(),
            },
            topic: Topic::HookAsks { plugin, tool: name, reason: reason.into() },
            shown: arguments.into(),
            always: Vec::new(),
        };
        self.approve(request, |_| false).await?;
        let fields: serde_json::Map<_, _> = serde_json::from_str(arguments).unwrap_or_default();
        self.approved_texts =
            fields.values().filter_map(|it| Some(it.as_str()?.trim().to_owned())).collect();
        Ok(())
    }

    /// Asks for approval to read a secret file. A yes lasts for this turn, and is never saved.
    pub async fn approve_secret(&mut self, path: PathBuf) -> Result<(), Error> {
        let context = self.context;
        let request = ApprovalRequest {
            subject: Subject::ReadSecret(path.to_string_lossy().into()),
            topic: Topic::ReadSecret,
            shown: context.relative_path(&path),
            always: Vec::new(),
        };
        self.approve(request, |_| context.totals.lock().approved_secrets.contains(&path)).await?;
        context.totals.lock().approved_secrets.insert(path);
        self.credentials = None;
        Ok(())
    }

    /// Gets any approval that the autonomy level requires for a tool whose effects cas cannot see.
    pub async fn approve_tool(
        &mut self,
        toolbox: &dyn Toolbox,
        arguments: &str,
    ) -> Result<(), Error> {
        let is_confined = toolbox.reach() != Reach::Unconfined;
        match self.autonomy()? {
            Autonomy::Suggest => return Err(only_suggested()),
            Autonomy::Run if is_confined => return Ok(()),
            _ => {}
        }
        let (name, place) = (&self.call.tool, toolbox.place());
        let key = format!("{name} of {place}");
        let (tool, is_unconfined) = (name.clone(), !is_confined);
        let covers = format!("for {name}, with any arguments");
        let request = ApprovalRequest {
            subject: Subject::Tool {
                name: name.clone(),
                place: place.into(),
                arguments: arguments.into(),
            },
            topic: Topic::CallTool { tool, place: place.into(), is_unconfined },
            shown: arguments.into(),
            always: vec![AlwaysOption::new(domain::TOOLS, &key, covers)],
        };
        self.approve(request, |all| rules(all, domain::TOOLS).any(|it| it == key)).await
    }
}

pub fn only_suggested() -> Error {
    let why = "It was shown to the user as a suggestion, and not carried out.";
    Error::refused(Code::Suggested, why)
}

/// Implements `/approvals`, which lists or forgets the project's saved approvals.
pub async fn approvals(turn: &Turn, words: String) -> Result<Outcome, Error> {
    let project = project(turn)?.root.to_string_lossy().into_owned();
    turn.finish(move |tx| {
        let mut all = tx.store.approvals(&project)?;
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
                let usage = "usage: /approvals [forget N|all], with N from the list";
                return Err(Error::usage(Code::Command, usage));
            }
        }
        let line = |(it, number): (&SavedApproval, usize)| {
            format!("{number}  {}: {}\n", it.domain, it.prefix)
        };
        let text: String = all.iter().zip(1..).map(line).collect();
        tx.store.put_approvals(&project, all)?;
        let text = if text.is_empty() { "Nothing is approved for good here.".into() } else { text };
        Ok(Outcome::Text { text })
    })
    .await
}
