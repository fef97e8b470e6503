//! What the agent has to be told of the tabs, since it sees only the files.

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

/// Returns `None` for a tab that has been deleted.
fn describe(read: &Read, Revision { tab, version }: &Revision) -> Result<Option<String>, Error> {
    let Some(tab) = read.tab(tab)? else { return Ok(None) };
    let (old, new) = (read.content(&tab.id, version - 1)?, read.content(&tab.id, *version)?);
    if [&old, &new].iter().any(|text| secrets::is_secret_tab(&tab, text)) {
        return Ok(Some(name(&tab)));
    }
    let [old, new] = [&old, &new].map(|text| cas_text::credentials::mask(text));
    Ok(Some(fenced(&excerpt(&diff(&name(&tab), Some(&old), &new), DIFF_BYTES, "…"), "diff")))
}

/// The files whose tabs have changes that are not in them.
pub fn unsaved_tabs(turn: &Turn) -> Result<String, Error> {
    let tabs = turn.session.bound_tabs()?;
    Ok(tabs.iter().filter(|tab| tab.is_unsaved()).map(name).collect::<Vec<_>>().join(", "))
}

/// What the user has rejected or undone since the agent was last told. It is told only once.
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
