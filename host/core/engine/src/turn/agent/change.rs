//! A tool's changes to files and tabs: check, ask, record for an undo, write, and show.

use std::time::Duration;

use cas_api::{Autonomy, Code, Error, Outcome};
use cas_ports::{FileChange, Snapshot};
use cas_store::agent::{Effect, UndoRecord};
use cas_text::excerpt;
use similar::TextDiff;

use super::{
    approval::{ApprovalRequest, Lasting, Subject, domain, only_suggested, rules},
    calls::Job,
};
use crate::{
    Phrases, blocking,
    contracts::{self},
    desk::Transaction,
    turn::command::Changes,
};

const DIFF_TIME: Duration = Duration::from_secs(1);
/// Of a diff that has been applied, the chat keeps this much.
pub const KEPT_DIFF_BYTES: usize = 16_000;
/// It stands among the approved folders.
const TABS: &str = "(tabs)";

pub fn diff(name: &str, before: Option<&str>, after: &str) -> String {
    let old = before.map_or("/dev/null".into(), |_| format!("a/{name}"));
    let changes =
        TextDiff::configure().timeout(DIFF_TIME).diff_lines(before.unwrap_or_default(), after);
    let text = changes.unified_diff().header(&old, &format!("b/{name}")).to_string();
    if text.is_empty() { format!("--- {old}\n+++ b/{name}\n") } else { text }
}

fn checked_diff(
    name: &str,
    before: Option<&Snapshot>,
    after: &Snapshot,
    phrases: &Phrases,
) -> Result<String, Error> {
    let (before, after) = (
        before.map(|it| String::from_utf8_lossy(&it.content)),
        String::from_utf8_lossy(&after.content),
    );
    let elided = before
        .iter()
        .try_for_each(|before| contracts::check_no_elision(before, &after, &phrases.patterns));
    elided.map_err(|error| error.hint("Nothing was written. Give the text in full."))?;
    Ok(diff(name, before.as_deref(), &after))
}

impl Job<'_> {
    async fn approve_change(
        &mut self,
        (subject, question): (Subject, String),
        diff: &str,
        always: Lasting,
        is_covered: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        match self.autonomy()? {
            Autonomy::Run => Ok(()),
            Autonomy::Confirm => {
                let wish = ApprovalRequest {
                    subject,
                    question,
                    shown: diff.into(),
                    lasting: vec![always],
                };
                self.approve(wish, |all| rules(all, domain::PATHS).any(&is_covered)).await
            }
            Autonomy::Suggest => {
                self.show_diff(diff.into(), false);
                Err(only_suggested())
            }
        }
    }

    pub async fn change_file(&mut self, change: FileChange) -> Result<(), Error> {
        let (batch, FileChange { path, before, after, is_whole, is_run_by_git, apply }) =
            (self.batch, change);
        let (ledger, name) = (&batch.session.memory.ledger, batch.context.near(&path));
        let is_known = before.as_ref().is_none_or(|before| ledger.lock().knows(&path, before));
        let why = format!("{name} has text that you have not read, or has changed since you did");
        (Code::WasRead.require(is_known || !is_whole, why))
            .map_err(|error| error.hint("Read all of it first, or change only a part."))?;
        if before.as_ref().is_none_or(|before| before.digest != after.digest) {
            let (label, old, new, phrases) =
                (name.clone(), before.clone(), after.clone(), batch.parts.phrases.clone());
            let diff = blocking(move || checked_diff(&label, old.as_ref(), &new, &phrases)).await?;
            let folder = path.parent().unwrap_or(&path);
            let words = match batch.context.near(folder) {
                top if top.is_empty() => "in this project".into(),
                folder => format!("under {folder}/"),
            };
            let question =
                format!("{} {name}?", if before.is_some() { "Change" } else { "Create" });
            let subject = Subject::WriteFile(path.to_string_lossy().into());
            let always = Lasting::new(domain::PATHS, folder.to_string_lossy(), words);
            if is_run_by_git && self.autonomy()? != Autonomy::Suggest {
                let question = format!("{question} Git will run or obey it outside the sandbox.");
                let wish =
                    ApprovalRequest { subject, question, shown: diff.clone(), lasting: Vec::new() };
                self.approve(wish, |_| false).await?;
            } else {
                self.approve_change((subject, question), &diff, always, |it| path.starts_with(it))
                    .await?;
            }
            batch.write_file(&path, before, &after, apply).await?;
            self.show_diff(excerpt(&diff, KEPT_DIFF_BYTES, "…"), true);
        }
        let mut ledger = ledger.lock();
        let length = if is_known { after.content.len() } else { 0 };
        ledger.note(&path, after.clone());
        ledger.show(&path, &after.digest, 0..length);
        Ok(())
    }

    /// A tab is written on top of the version that the model read, so what the user has typed since
    /// is merged in. Gives what the model should know besides the tool's own words.
    pub async fn store_changes(&mut self, mut changes: Changes) -> Result<String, Error> {
        let (batch, mut diffs) = (self.batch, Vec::new());
        if changes.is_empty() {
            return Ok(String::new());
        }
        let read = std::mem::take(&mut self.read_tabs);
        for (tab, text) in changes.written() {
            let mut before = None;
            if tab.version > 0 {
                let own = read.iter().find(|(id, _)| *id == tab.id).map(|(_, version)| *version);
                let seen = own.or(batch.session.memory.ledger.lock().tabs.get(&tab.id).copied());
                let unread = || {
                    Error::failed(
                        Code::WasRead,
                        format!("you have not read all of \"{}\"", tab.title),
                    )
                };
                tab.version = seen.ok_or_else(unread)?;
                before =
                    Some(batch.session.glance(|read, _| Ok(read.content(&tab.id, tab.version)?))?);
            }
            diffs.push(diff(&tab.title, before.as_deref(), text));
        }
        if !diffs.is_empty() {
            let question = (Subject::WriteTabs, "Write this to the tabs?".into());
            let always = Lasting::new(domain::PATHS, TABS, "for tabs");
            self.approve_change(question, &diffs.concat(), always, |it| it == TABS).await?;
        }
        let (request, tool) = (batch.request, self.call.tool.clone());
        let store = move |desk: &mut Transaction| {
            desk.turn = Some(request);
            let heads: Vec<_> = desk
                .store
                .tabs(&desk.session.id)?
                .into_iter()
                .map(|tab| (tab.id, tab.version))
                .collect();
            let outcome = changes.store(desk, &format!("tool {tool}"), String::new())?;
            let Outcome::Command { mut tabs, clashed, .. } = outcome else {
                return Ok(Default::default());
            };
            tabs.retain(|tab| !heads.contains(&(tab.id.clone(), tab.version)));
            for tab in &tabs {
                let effect = Effect::Tab { tab: tab.id.clone(), version: tab.version };
                desk.store.put_undo_record(
                    &desk.session.id,
                    None,
                    &UndoRecord { request, is_undone: false, effect },
                )?;
                desk.session.undoes_agent = true;
            }
            Ok((tabs, clashed))
        };
        let (tabs, clashed): (Vec<cas_api::Tab>, bool) = batch.session.write(store).await?;
        let mut remarks = Vec::new();
        for tab in tabs.iter().filter(|tab| tab.modified) {
            let remark = format!(
                "Only the tab \"{}\" has this text. It is not saved to its file yet.",
                tab.title
            );
            batch.turn.lock().await.notice(format!("{remark} /save does that."));
            remarks.push(remark);
        }
        remarks.extend(
            clashed.then(|| "The user had changed some of the same lines, and theirs stay.".into()),
        );
        let mut ledger = batch.session.memory.ledger.lock();
        // It knows the new text only if that is its own, on top of what it knew.
        for tab in tabs {
            match ledger.tabs.get(&tab.id).map_or(1, |seen| seen + 1) == tab.version {
                true => ledger.tabs.insert(tab.id, tab.version),
                false => ledger.tabs.remove(&tab.id),
            };
        }
        drop(ledger);
        diffs
            .into_iter()
            .for_each(|diff| self.show_diff(excerpt(&diff, KEPT_DIFF_BYTES, "…"), true));
        Ok(remarks.iter().map(|remark| format!("\n{remark}")).collect())
    }
}
