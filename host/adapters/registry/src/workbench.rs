//! Prepares what `/plugins` does with indexes and settings. Nothing changes until the user has agreed.

use cas_api::{CleanText, Error};
use cas_ports::Change;
use cas_signing::{Listing, SettingEntry};
use parking_lot::Mutex;

use crate::{
    ConsentPrompt, InstallOptions, PluginSet, consent, install::Accepted, releases::Update,
};

/// Collects all that an install shows and asks, so that the user can agree to it in one answer.
#[derive(Default)]
struct OneQuestion(Mutex<Vec<String>>);

impl ConsentPrompt for OneQuestion {
    fn tell(&self, text: &str) {
        self.0.lock().push(CleanText::visible(text).to_string());
    }

    fn confirm(&self, question: &str) -> Option<bool> {
        self.tell(question);
        Some(true)
    }

    fn confirm_apart(&self, _question: &str) -> Option<bool> {
        None
    }
}

impl PluginSet {
    fn change(&self, accepted: Accepted, shown: OneQuestion) -> Change {
        let (registry, mut lines) = (self.registry.clone(), shown.0.into_inner());
        lines.retain(|line| line != consent::QUESTION);
        let question = Some(format!("{}\nInstall it?", lines.join("\n")));
        Change { question, apply: Box::new(move || registry.plugin_set()?.commit(vec![accepted])) }
    }

    pub(crate) async fn prepare_install(&self, name: &str) -> Result<Change, Error> {
        let shown = OneQuestion::default();
        let accepted = self.accept_source(name, &InstallOptions::default(), &shown).await?;
        Ok(self.change(accepted, shown))
    }

    pub(crate) async fn prepare_update(&self, name: &str) -> Result<Change, Error> {
        let shown = OneQuestion::default();
        Ok(
            match self
                .accept_update(self.find(name).await?, &InstallOptions::default(), &shown)
                .await?
            {
                Update::Due(accepted) => self.change(*accepted, shown),
                Update::None(why) => Change { question: None, apply: Box::new(|| Ok(why)) },
            },
        )
    }

    pub(crate) async fn describe_search(&self, words: &str) -> Result<String, Error> {
        let line = |it: &Listing| {
            let mark = if self.index.plugins.contains_key(&it.name) { " (installed)" } else { "" };
            let description = Vec::from_iter(it.description.split_whitespace()).join(" ");
            format!("{} {}{mark}: {description:.300}\n", it.name, it.version)
        };
        let lines: String = self.search(words).await?.iter().map(line).collect();
        let last = if lines.is_empty() {
            "No plugin has those words."
        } else {
            "/plugins install NAME shows what one may do, and asks."
        };
        Ok(lines + last)
    }

    pub(crate) async fn describe_settings(&self, name: &str) -> Result<String, Error> {
        let entry = self.find(name).await?;
        let values = self.settings(entry)?;
        let line = |it: &SettingEntry| {
            format!("{} = {} ({}): {}\n", it.name, values[&it.name], it.takes(), it.description)
        };
        let lines: String = entry.settings().iter().map(line).collect();
        Ok(if lines.is_empty() { format!("{} has no settings", entry.name) } else { lines })
    }

    pub(crate) async fn prepare_setting(
        &self,
        name: &str,
        key: String,
        text: String,
    ) -> Result<Change, Error> {
        let (entry, registry) = (self.find(name).await?.clone(), self.registry.clone());
        Ok(Change {
            question: None,
            apply: Box::new(move || registry.configure(&entry, &key, Some(text))),
        })
    }
}
