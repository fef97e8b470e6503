//! Checks, approves and applies a tool's changes to files and tabs, and records them for an undo.

use cas_api::{Autonomy, Code, Error, Proposal, Topic};
use cas_ports::{FileChange, Phrases, Snapshot, fill};
use cas_session::blocking::blocking;
use cas_store::agent::{Effect, UndoRecord};
use cas_tabs::{contracts, transaction::Transaction};

use crate::{
    agent::{
        approval::only_suggested,
        call::{RunningCall, diff},
        request::{AlwaysOption, ApprovalRequest, Subject, domain, rules},
    },
    pending::PendingChanges,
};

/// The saved approval for tab changes. It is stored in the same list as the approved folders.
const TABS: &str = "(tabs)";

fn checked_diff(
    name: &str,
    before: Option<&Snapshot>,
    after: &Snapshot,
    phrases: &Phrases,
) -> Result<String, Error> {
    let before = before.map(|it| String::from_utf8_lossy(&it.content));
    let after = String::from_utf8_lossy(&after.content);
    if let Some(before) = &before {
        contracts::check_no_elision(before, &after, &phrases.patterns)
            .map_err(|error| error.hint("Nothing was written. Give the text in full."))?;
    }
    Ok(diff(name, before.as_deref(), &after))
}

/// Returns the change in the form in which the user can revise it, unless it is large or not UTF-8.
fn proposal(name: String, before: Option<&Snapshot>, after: &Snapshot) -> Option<Proposal> {
    const MOST_BYTES: usize = 1 << 20;
    let text = |bytes| str::from_utf8(bytes).ok().filter(|it| it.len() <= MOST_BYTES);
    let (old, new) = (before.map_or(Some(""), |it| text(&it.content))?, text(&after.content)?);
    let hunks = cas_text::hunks(old, new);
    (!hunks.is_empty()).then(|| Proposal { name, text: new.into(), hunks })
}

impl RunningCall<'_> {
    async fn approve_change(
        &mut self,
        (subject, topic): (Subject, Topic),
        diff: &str,
        always: AlwaysOption,
        is_covered: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        match self.autonomy()? {
            Autonomy::Run => Ok(()),
            Autonomy::Confirm => {
                let request =
                    ApprovalRequest { subject, topic, shown: diff.into(), always: vec![always] };
                self.approve(request, |all| rules(all, domain::PATHS).any(&is_covered)).await
            }
            Autonomy::Suggest => {
                self.show_diff(diff, false);
                Err(only_suggested())
            }
        }
    }

    pub async fn change_file(&mut self, change: FileChange) -> Result<(), Error> {
        let FileChange { path, before, mut after, is_whole, is_run_by_git, encode, apply } = change;
        let (reads, name) = (&self.context.reads, self.context.relative_path(&path));
        let mut is_known = before.as_ref().is_none_or(|before| reads.lock().knows(&path, before));
        let why = format!("{name} has text that you have not read, or has changed since you did");
        (Code::WasRead.require(is_known || !is_whole, why))
            .map_err(|error| error.hint("Read all of it first, or change only a part."))?;
        if before.as_ref().is_none_or(|before| before.digest != after.digest) {
            let (label, old, new, phrases) =
                (name.clone(), before.clone(), after.clone(), self.turn.services.phrases.clone());
            let may_ask = self.turn.prompt.attended
                && (is_run_by_git || self.autonomy()? == Autonomy::Confirm);
            let compare = move || {
                let diff = checked_diff(&label, old.as_ref(), &new, &phrases)?;
                Ok((diff, may_ask.then(|| proposal(label, old.as_ref(), &new)).flatten()))
            };
            let mut diff;
            (diff, self.proposal) = blocking(compare).await?;
            let folder = path.parent().unwrap_or(&path);
            let words = match self.context.relative_path(folder) {
                top if top.is_empty() => "in this project".into(),
                folder => format!("under {folder}/"),
            };
            let topic =
                Topic::WriteFile { name: name.clone(), is_new: before.is_none(), is_run_by_git };
            let subject = Subject::WriteFile(path.to_string_lossy().into());
            let always = AlwaysOption::new(domain::PATHS, folder.to_string_lossy(), words);
            if is_run_by_git && self.autonomy()? != Autonomy::Suggest {
                let request =
                    ApprovalRequest { subject, topic, shown: diff.clone(), always: Vec::new() };
                self.approve(request, |_| false).await?;
            } else {
                self.approve_change((subject, topic), &diff, always, |it| path.starts_with(it))
                    .await?;
            }
            self.proposal = None;
            let revision = self.revision.take().filter(|text| *text.as_bytes() != *after.content);
            let is_revised = revision.is_some();
            if let Some(text) = revision {
                contracts::check_text(&text, "the revised text")?;
                let old = before.as_ref().map(|it| String::from_utf8_lossy(&it.content));
                Code::NotApproved.require(
                    old.as_deref().unwrap_or_default() != text,
                    "The user said no to every part of it.",
                )?;
                let theirs =
                    self::diff(&name, Some(&String::from_utf8_lossy(&after.content)), &text);
                self.remarks += &fill(
                    &self.turn.services.phrases.prompts.revised_proposal,
                    &[("text", &theirs)],
                );
                (diff, after, is_known) =
                    (self::diff(&name, old.as_deref(), &text), encode(text.as_bytes()), false);
            }
            let written = after.clone();
            let result =
                self.write_file(&path, before, &after, Box::new(move || apply(&written))).await;
            // What the user has typed must not be lost with the write.
            if result.is_err() && is_revised {
                self.turn
                    .notice(format!("Your version of {name} was not written. It was:\n{diff}"));
            }
            result?;
            self.show_diff(&diff, true);
        }
        let mut reads = reads.lock();
        let length = if is_known { after.content.len() } else { 0 };
        reads.note(&path, after.clone());
        reads.show(&path, &after.digest, 0..length);
        Ok(())
    }

    /// Stores a tool's changes, and returns remarks to append to its result. A tab is written on
    /// top of the version that the model read, so what the user has typed since is merged in.
    pub async fn store_changes(&mut self, mut changes: PendingChanges) -> Result<String, Error> {
        let mut diffs = Vec::new();
        if changes.is_empty() {
            return Ok(String::new());
        }
        let read = std::mem::take(&mut self.read_tabs);
        for (tab, text) in changes.written() {
            let mut before = None;
            if tab.version > 0 {
                let own = read.iter().find(|(id, _)| *id == tab.id).map(|(_, version)| *version);
                let seen = own.or(self.context.reads.lock().tabs.get(&tab.id).copied());
                let why = format!("you have not read all of \"{}\"", tab.title);
                tab.version = seen.ok_or_else(|| Error::failed(Code::WasRead, why))?;
                let session = &self.turn.session;
                before = Some(session.read_now(|read, _| Ok(read.content(&tab.id, tab.version)?))?);
            }
            diffs.push(diff(&tab.title, before.as_deref(), text));
        }
        if !diffs.is_empty() {
            let question = (Subject::WriteTabs, Topic::WriteTabs);
            let always = AlwaysOption::new(domain::PATHS, TABS, "for tabs");
            self.approve_change(question, &diffs.concat(), always, |it| it == TABS).await?;
        }
        let (request, tool) = (self.turn.request, self.call.tool.clone());
        let store = move |tx: &mut Transaction| {
            tx.turn = Some(request);
            let heads = tx.store.tabs(&tx.session.id)?;
            let (mut tabs, changes): (Vec<cas_api::Tab>, Vec<_>) =
                changes.store(tx, &format!("/tool {tool}"))?.into_iter().unzip();
            let clashed = changes.iter().any(|change| change.offer_by.is_some());
            tabs.retain(|tab| !heads.iter().any(|it| it.id == tab.id && it.version == tab.version));
            for tab in &tabs {
                let effect = Effect::Tab { tab: tab.id.clone(), version: tab.version };
                let record = UndoRecord { request, is_undone: false, effect };
                tx.store.put_undo_record(&tx.session.id, None, &record)?;
                tx.session.undoes_agent = true;
            }
            Ok((tabs, clashed))
        };
        let (tabs, clashed): (Vec<cas_api::Tab>, bool) = self.turn.session.write(store).await?;
        let mut remarks = String::new();
        for cas_api::Tab { title, .. } in tabs.iter().filter(|tab| tab.modified) {
            let remark =
                format!("Only the tab \"{title}\" has this text. It is not saved to its file yet.");
            self.turn.notice(format!("{remark} /save does that."));
            remarks += &format!("\n{remark}");
        }
        if clashed {
            remarks += "\nThe user had changed some of the same lines, and theirs stay.";
        }
        let mut reads = self.context.reads.lock();
        // The model knows the new version only if it directly follows the one that it had read.
        for tab in tabs {
            match reads.tabs.get(&tab.id).map_or(1, |seen| seen + 1) == tab.version {
                true => reads.tabs.insert(tab.id, tab.version),
                false => reads.tabs.remove(&tab.id),
            };
        }
        drop(reads);
        diffs.iter().for_each(|diff| self.show_diff(diff, true));
        Ok(remarks)
    }
}
