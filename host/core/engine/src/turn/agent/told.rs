//! What the agent has to be told of the tabs, since it sees only the files.

use cas_api::Error;
use cas_store::{Read, Tab, agent::Revision};
use cas_text::excerpt;

use super::change::diff;
use crate::{extract::fenced, phrases::fill, router, secrets, turn::Turn};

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

impl Turn {
    /// The files whose tabs have changes that are not in them.
    pub(super) fn unsaved_tabs(&self) -> Result<String, Error> {
        let tabs = router::bound_tabs(&self.session)?;
        Ok(tabs.iter().filter(|tab| tab.is_unsaved()).map(name).collect::<Vec<_>>().join(", "))
    }

    /// What the user has rejected or undone since the agent was last told. It is told only once.
    pub(super) async fn revisions(&self) -> Result<Option<String>, Error> {
        let all = self.session.glance(|read, own| Ok(read.revisions(&own.id)?))?;
        let Some(&(last, _)) = all.last() else { return Ok(None) };
        let take = move |desk: &mut crate::desk::Transaction| {
            desk.store.remove_revisions(&desk.session.id, last)?;
            let latest = all[all.len().saturating_sub(MOST_REVISIONS)..].iter();
            latest.filter_map(|(_, it)| describe(desk.store, it).transpose()).collect()
        };
        let diffs: Vec<String> = self.session.write(take).await?;
        let lead = || fill(&self.parts.phrases.prompts.revised, &[("text", &diffs.join("\n"))]);
        Ok((!diffs.is_empty()).then(lead))
    }
}
