//! Outcomes and questions as sentences. Front ends show these, and no code decides anything by them.

use std::fmt;

use crate::{
    ChangedFiles, Completed, Ending, ExtraAccess, FileEffect, Kind, Message, Outcome, Question,
    Role, RunReport, Tab, TabChange, TabEffect, Topic, TurnUsage,
};

impl Outcome {
    /// Says what was done. It is empty for an outcome that only carries data.
    pub fn report(&self) -> String {
        match self {
            Self::Report { done } => done.to_string(),
            Self::Ran(run) => run.to_string(),
            Self::Agent { usage, changed, failed_tool, .. } => {
                let failure =
                    failed_tool.iter().map(|tool| format!("\nthe last call, of {tool}, failed"));
                format!("{usage}\n{changed}{}", String::from_iter(failure))
            }
            Self::Command { command, text, tabs, .. } if text.is_empty() && tabs.is_empty() => {
                format!("{command} had nothing to say")
            }
            _ => Vec::from_iter(self.written().iter().map(|(tab, it)| it.report(tab))).join("\n"),
        }
    }

    /// Returns what the outcome adds to the chat, after whatever has streamed.
    pub fn messages(&self) -> impl Iterator<Item = Message> + use<> {
        let own = match self {
            Self::Command { text, .. } => Some((Role::Command, text.clone())),
            Self::Text { text } => Some((Role::Notice, text.clone())),
            _ => None,
        };
        let all = own.into_iter().chain([(Role::Report, self.report())]);
        all.filter(|(_, text)| !text.trim().is_empty()).map(|(role, text)| Message { role, text })
    }
}

impl TabChange {
    fn report(&self, tab: &Tab) -> String {
        let verb = match self.effect {
            TabEffect::Created => "created",
            TabEffect::Updated => "updated",
            TabEffect::Merged => "merged the change into",
            TabEffect::Unchanged => "no change to",
            TabEffect::Reopened => "reopened",
            TabEffect::Undone => "undid the last change to",
            TabEffect::Redone => "redid a change to",
        };
        let path = tab.file.clone().unwrap_or_default();
        let name = path.file_name().unwrap_or_default().display();
        let rest = if tab.modified { "; the tab's other changes are not saved yet" } else { "" };
        let mut report = match self.file {
            Some(FileEffect::Written) => format!("{verb} the file {name} and its tab{rest}"),
            Some(FileEffect::Removed) => format!("removed the file {name}{rest}"),
            None => format!("{verb} \"{}\" ({}, version {})", tab.title, tab.kind, tab.version),
        };
        if tab.modified && self.file.is_none() {
            let (title, path) = (shlex::try_quote(&tab.title).unwrap_or_default(), path.display());
            report += "; not saved yet\nonly the tab has this text; ";
            report += &format!("/save, or `cas ws save {title}`, writes it to {path}");
        }
        if let Some(author) = &self.offer_by {
            report += "\nsome lines were changed twice; ";
            report += &format!("the other text, by {author}, waits for /keep or /discard");
        }
        report
    }
}

impl fmt::Display for Completed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ClosedTab { title, is_unsaved, links } => {
                let rest = is_unsaved.then_some(", with the changes that are not in its file");
                write!(f, "closed \"{title}\"; /undo reopens it{}", rest.unwrap_or_default())?;
                let ends = Vec::from_iter(links.iter().map(|it| format!("/share revoke {it}")));
                match &ends[..] {
                    [] => Ok(()),
                    [only] => write!(f, ". It is still shared: {only} ends the link"),
                    all => write!(f, ". It is still shared: {} end the links", all.join(" and ")),
                }
            }
            Self::DeletedTab { title } => write!(f, "deleted \"{title}\" and its history"),
            Self::RenamedTab { title } => write!(f, "renamed the tab to \"{title}\""),
            Self::Discarded { title, is_offer } => {
                let what = if *is_offer { "offer for" } else { "draft of" };
                write!(f, "discarded the {what} \"{title}\"")
            }
            Self::Saved { title, path } => write!(f, "saved \"{title}\" to {}", path.display()),
            Self::Exported { title, path } => {
                write!(f, "exported \"{title}\" to {}", path.display())
            }
            Self::RenamedSession { title } => write!(f, "renamed the session to \"{title}\""),
            Self::DeletedSession { session } => {
                write!(f, "deleted session {session}, with its chat and tabs")
            }
            Self::ChoseModel { kind, model } => {
                write!(f, "the {} model is now {model}", kind.map_or("default", Kind::name))
            }
            Self::Downloaded { model } => write!(f, "downloaded {model}"),
            Self::Reconnected { servers } => {
                write!(f, "reconnected to {}", servers.join("\nreconnected to "))
            }
            Self::RevokedLinks { titles } => match &titles[..] {
                [only] => write!(f, "revoked a link to \"{only}\""),
                all => write!(f, "revoked {} links", all.len()),
            },
            Self::Rewound { lines } => f.write_str(&lines.join("\n")),
            Self::ChoseProvider { provider, model, effort } => {
                write!(f, "this session now uses {provider}")?;
                model.iter().try_for_each(|model| write!(f, " with {model}"))?;
                effort.iter().try_for_each(|effort| write!(f, " at the effort {effort}"))
            }
            Self::Switched { session, forked_from: None } => write!(f, "resumed session {session}"),
            Self::Switched { session, forked_from: Some(old) } => {
                write!(f, "forked into session {session}; /resume {old} goes back")
            }
        }
    }
}

impl fmt::Display for TurnUsage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rounds, input, cached, output, usd } = *self;
        write!(f, "{rounds} round{}", if rounds == 1 { "" } else { "s" })?;
        let Some(share) = (cached * 100).checked_div(input) else { return Ok(()) };
        write!(f, ", {input} tokens in ({share}% cached), {output} out")?;
        usd.filter(|usd| *usd > 0.0).map_or(Ok(()), |usd| write!(f, ", {}", dollars(usd)))
    }
}

/// Returns an amount such as `$1.50`, or `$0.0042` if it is small.
pub fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.1 { format!("${usd:.4}") } else { format!("${usd:.2}") }
}

impl fmt::Display for ChangedFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.total == 0 {
            return f.write_str("no file was changed");
        }
        let more = self.total.saturating_sub(self.names.len());
        let more = if more > 0 { format!(", {more} more") } else { String::new() };
        write!(f, "changed {}{more}; /undo takes that back", self.names.join(", "))
    }
}

impl fmt::Display for RunReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ran {} ({}ms, ", self.language, self.millis)?;
        match self.ending {
            Ending::Exit(code) => write!(f, "exit {code})"),
            Ending::Signal(signal) => write!(f, "killed by signal {signal})"),
            Ending::TimedOut => write!(f, "timed out); CAS_RUN_TIMEOUT sets the limit"),
            Ending::Cancelled => write!(f, "cancelled)"),
        }?;
        self.files.iter().try_for_each(|dir| write!(f, "\nits files are in {}", dir.display()))
    }
}

impl Question {
    /// Returns the question as the user reads it.
    pub fn text(&self) -> String {
        match self.approval.as_ref().and_then(|approval| approval.plugin.as_ref()) {
            Some(plugin) => format!("For {plugin}: {}", self.topic),
            None => self.topic.to_string(),
        }
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let only_if = |condition: &bool, words| if *condition { words } else { "" };
        match self {
            Self::WhichTab => f.write_str("Which tab do you mean?"),
            Self::DropOwnWords { title } => {
                write!(f, "The offer for \"{title}\" has words that you typed. Drop them?")
            }
            Self::SendTab { title } => {
                write!(f, "\"{title}\" holds secrets. Send it to the model?")
            }
            Self::SendFile { path, is_secret } => {
                let holds = only_if(is_secret, ", which holds secrets,");
                write!(f, "Send {}{holds} to the model?", path.display())
            }
            Self::WhichProvider { unreachable } => {
                write!(
                    f,
                    "No provider is chosen, and {unreachable} does not answer. Which one shall cas use?"
                )
            }
            Self::WhichMessage => f.write_str("Go back to before which message?"),
            Self::WhatToRewind => f.write_str("What shall be taken back?"),
            Self::ProjectSettings { lines } => {
                write!(
                    f,
                    "This project's .cas/config.toml asks for more than your settings allow:\n  {}\nAllow that?",
                    lines.join("\n  ")
                )
            }
            Self::NoModel => f.write_str("No model is set."),
            Self::MissingModel { model } => write!(f, "The model {model} is not available."),
            Self::RunWithNetwork { title } => write!(f, "Run \"{title}\" with network access?"),
            Self::RunUnconfined { what, why } => {
                write!(f, "There is no sandbox here ({why}). ")?;
                write!(f, "Run {what} with full access to your files and the network?")
            }
            Self::Connect { plugin, origin } => write!(f, "Let {plugin} connect to {origin}?"),
            Self::FromPlugin { plugin, text } => write!(f, "{plugin} asks: {text}"),
            Self::FormField { plugin, title, label, number, total, default } => {
                write!(f, "{plugin} asks: {title} ({number} of {total}). {label}")?;
                if default.is_empty() { Ok(()) } else { write!(f, " [{default}]") }
            }
            Self::HookAsks { plugin, tool, reason } => {
                write!(f, "Call {tool}? {plugin} wants you to decide: {reason}")
            }
            Self::Consent { text } => f.write_str(text),
            Self::RunCommand { needs } if needs.is_empty() => f.write_str("Run this command?"),
            Self::RunCommand { needs } => {
                let needs = Vec::from_iter(needs.iter().map(ExtraAccess::to_string));
                write!(f, "Run this command with {}?", needs.join(" and "))
            }
            Self::WriteFile { name, is_new, is_run_by_git } => {
                let git = only_if(is_run_by_git, " Git will run or obey it outside the sandbox.");
                write!(f, "{} {name}?{git}", if *is_new { "Create" } else { "Change" })
            }
            Self::WriteTabs => f.write_str("Write this to the tabs?"),
            Self::ReadSecret => f.write_str("Let the model read this secret file?"),
            Self::CallTool { tool, place, is_unconfined } => {
                let warning = only_if(is_unconfined, ", which the sandbox does not hold");
                write!(f, "Call {tool} of {place}{warning}?")
            }
            Self::ReachHosts { hosts, private_address } => {
                write!(f, "Let this command connect to {}", hosts.join(" and "))?;
                match private_address {
                    Some(address) => write!(f, ", at the private address {address}?"),
                    None => f.write_str("?"),
                }
            }
            Self::UseRemote { url, is_push } => {
                let verb = if *is_push { "push to" } else { "fetch from" };
                write!(f, "Let Git {verb} {url} with your credentials?")
            }
            Self::SendToJob { command } => write!(f, "Type this into `{command}`?"),
            Self::OpenPorts { ports } => {
                write!(
                    f,
                    "Let programs on this machine reach port {} of this job?",
                    ports.join(" and ")
                )
            }
        }
    }
}

impl fmt::Display for ExtraAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoUndo { why } => return write!(f, "no way to undo it ({why})"),
            Self::Unconfined => "no sandbox, and so all your files and the network",
            Self::Unguarded => {
                "nothing to keep it from .env files, keys or Git's hooks on this machine"
            }
            Self::Network => "the network",
            Self::Secrets => "the project's secret files",
        })
    }
}
