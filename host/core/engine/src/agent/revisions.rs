//! Tells the agent about changes in tabs, which it would miss because it sees only files.

use cas_api::Error;
use cas_ports::fill;
use cas_store::{Read, Tab, agent::Revision};
use cas_tabs::{secrets, transaction::Transaction};
use cas_text::{excerpt, fenced};

use crate::{agent::call::diff, turn::Turn};

const MOST_REVISIONS: usize = 20;
const DIFF_BYTES: usize = 2000;

fn name(tab: &Tab) -> String {
    tab.file.as_ref().map_or(tab.title.clone(), |file| file.path.display().to_string())
}

/// Returns a revision's diff, only the name for a secret tab, or `None` for a deleted tab.
fn describe(read: &Read, Revision { tab, version }: &Revision) -> Result<Option<String>, Error> {
    let Some(tab) = read.tab(tab)? else { return Ok(None) };
    let (old, new) = (read.content(&tab.id, version - 1)?, read.content(&tab.id, *version)?);
    if [&old, &new].iter().any(|text| secrets::is_secret_tab(&tab, text)) {
        return Ok(Some(name(&tab)));
    }
    let [old, new] = [&old, &new].map(|text| cas_text::credentials::mask(text));
    Ok(Some(fenced(&excerpt(&diff(&name(&tab), Some(&old), &new), DIFF_BYTES, "…"), "diff")))
}

/// Returns the names of the files whose tabs have unsaved changes, separated by commas.
pub fn unsaved_tabs(turn: &Turn) -> Result<String, Error> {
    let tabs = turn.session.bound_tabs()?;
    Ok(tabs.iter().filter(|tab| tab.is_unsaved()).map(name).collect::<Vec<_>>().join(", "))
}

/// Returns a note on the changes that the user has rejected or undone. Each is reported only once.
pub async fn revisions(turn: &Turn) -> Result<Option<String>, Error> {
    let all = turn.session.read_now(|read, own| Ok(read.revisions(&own.id)?))?;
    let Some(&(last, _)) = all.last() else { return Ok(None) };
    let take = move |tx: &mut Transaction| {
        tx.store.remove_revisions(&tx.session.id, last)?;
        let latest = all[all.len().saturating_sub(MOST_REVISIONS)..].iter();
        latest.filter_map(|(_, it)| describe(tx.store, it).transpose()).collect()
    };
    let diffs: Vec<String> = turn.session.write(take).await?;
    let preamble = || fill(&turn.services.phrases.prompts.revised, &[("text", &diffs.join("\n"))]);
    Ok((!diffs.is_empty()).then(preamble))
}
