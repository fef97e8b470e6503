//! Buffers a plugin's changes to tabs and to its own state. They are stored together in one
//! transaction, and only if the plugin's call succeeds.

use std::{collections::BTreeMap, sync::Arc};

use cas_api::{Code, Error, Kind, MAX_TEXT_BYTES, Outcome, TabChange, TabId};
use cas_ports::{NewTabKind, OpenTab, Phrases, Recent, Runners, Source, recognise};
use cas_session::{session::Session, tab_files::guess_kind};
use cas_store::{PluginState, Tab};
use cas_tabs::{
    contracts, contracts::Approved, history, secrets::is_secret_tab, transaction::Transaction,
};

const MAX_WRITTEN_TABS: usize = 100;
const MAX_WRITTEN_BYTES: usize = 4 * MAX_TEXT_BYTES;

pub struct PendingChanges {
    plugin: String,
    session: Session,
    phrases: Arc<Phrases>,
    /// Each tab as it was when the command began, with its new text if the command has written it.
    tabs: Vec<(Tab, Option<Approved>)>,
    selected: Option<TabId>,
    /// The plugin's stored state, which is loaded on first use.
    state: Option<PluginState>,
    state_bytes: u64,
    /// The earlier value of each key that was written.
    overwritten: BTreeMap<String, Option<String>>,
    /// The credentials in the secret tabs that the plugin has read.
    credentials: Vec<String>,
}

fn size(key: &str, value: Option<&String>) -> u64 {
    value.map_or(0, |value| (key.len() + value.len()) as u64)
}

impl PendingChanges {
    pub fn new(
        plugin: &str,
        session: Session,
        phrases: Arc<Phrases>,
        tabs: Vec<Tab>,
        selected: Option<TabId>,
    ) -> Self {
        let (plugin, tabs) = (plugin.to_owned(), tabs.into_iter().map(|tab| (tab, None)).collect());
        let (state, state_bytes, overwritten, credentials) = Default::default();
        Self {
            plugin,
            session,
            phrases,
            tabs,
            selected,
            state,
            state_bytes,
            overwritten,
            credentials,
        }
    }

    pub fn plugin(&self) -> &str {
        &self.plugin
    }

    pub fn is_empty(&self) -> bool {
        self.overwritten.is_empty() && self.tabs.iter().all(|(_, new)| new.is_none())
    }

    pub fn tabs(&self) -> Vec<OpenTab> {
        let view = |(tab, _): &(Tab, _)| OpenTab {
            id: tab.id.clone(),
            title: tab.title.clone(),
            kind: tab.kind,
            active: self.selected.as_ref() == Some(&tab.id),
        };
        self.tabs.iter().map(view).collect()
    }

    /// Returns the values that must be masked in the plugin's questions to the model.
    pub fn credentials(&self) -> &[String] {
        &self.credentials
    }

    /// Returns a tab's text for the plugin, and remembers the credentials in it if it is secret.
    pub async fn show(&mut self, id: &TabId) -> Result<String, Error> {
        let text = self.read(id).await?;
        if is_secret_tab(&self.tabs[self.position(id)?].0, &text) {
            self.credentials.extend(cas_text::credentials::values_of_secret_file(&text));
        }
        Ok(text)
    }

    async fn read(&self, id: &TabId) -> Result<String, Error> {
        match &self.tabs[self.position(id)?] {
            (_, Some(new)) => Ok(new.text().to_owned()),
            (Tab { id, version, .. }, None) => {
                let (id, version) = (id.clone(), *version);
                self.session.read(move |read, _| Ok(read.content(&id, version)?)).await
            }
        }
    }

    pub async fn recent(&self, days: u32) -> Result<Vec<Recent>, Error> {
        let tabs: Vec<_> = self.tabs.iter().map(|(tab, _)| tab.id.clone()).collect();
        self.session.read(move |read, _| history::recent(read, &tabs, days)).await
    }

    pub async fn create(
        &mut self,
        runners: &[Arc<dyn Runners>],
        title: &str,
        kind: NewTabKind,
        text: String,
    ) -> Result<TabId, Error> {
        contracts::check_title(title)?;
        let (kind, language) = match kind {
            NewTabKind::Given(kind) => (kind, None),
            NewTabKind::LikeFile(name) => {
                let kind = guess_kind(runners, &name, &text).await?;
                let source = Source { content: text.clone(), tag: None, name };
                (kind, recognise(runners, &source).await?.filter(|_| kind == Kind::Code))
            }
        };
        let language = language.map(|it| it.name);
        let tab = Tab { language, ..Tab::new(self.session.id().clone(), title, kind) };
        let (new, id) = (self.approve(&tab.id, text, None)?, tab.id.clone());
        self.tabs.push((tab, Some(new)));
        Ok(id)
    }

    pub async fn update(&mut self, id: &TabId, text: String) -> Result<(), Error> {
        let (at, base) = (self.position(id)?, self.read(id).await?);
        self.tabs[at].1 = Some(self.approve(id, text, Some(&base))?);
        Ok(())
    }

    pub async fn state(&mut self) -> Result<&mut PluginState, Error> {
        if self.state.is_none() {
            let plugin = self.plugin.clone();
            let state = self.session.read(move |read, _| Ok(read.state(&plugin)?)).await?;
            self.state_bytes = state.iter().map(|(key, value)| size(key, Some(value))).sum();
            self.state = Some(state);
        }
        Ok(self.state.get_or_insert_default())
    }

    /// Sets or removes a key, within `quota` bytes. Shrinking is allowed even above the quota.
    pub async fn set(
        &mut self,
        key: String,
        value: Option<String>,
        quota: u64,
    ) -> Result<(), Error> {
        let old = self.state().await?.get(&key).cloned();
        let bytes = self.state_bytes - size(&key, old.as_ref()) + size(&key, value.as_ref());
        if bytes > quota.max(self.state_bytes) {
            let why = format!("its state would take {bytes} bytes, and its quota is {quota}");
            return Err(Error::failed(Code::Quota, why));
        }
        self.state_bytes = bytes;
        // Forget a key that has its old value again, so this map grows no more than the state.
        if *self.overwritten.entry(key.clone()).or_insert(old) == value {
            self.overwritten.remove(&key);
        }
        put(self.state().await?, key, value);
        Ok(())
    }

    /// Returns each written tab as it was before, with its new text.
    pub fn written(&mut self) -> impl Iterator<Item = (&mut Tab, &str)> {
        self.tabs.iter_mut().filter_map(|(tab, new)| Some((tab, new.as_ref()?.text())))
    }

    pub fn version(&self, id: &TabId) -> Option<u64> {
        self.position(id).ok().map(|at| self.tabs[at].0.version)
    }

    /// Writes everything, and returns each written tab with what happened to it.
    pub fn store(
        self,
        tx: &mut Transaction,
        note: &str,
    ) -> Result<Vec<(cas_api::Tab, TabChange)>, Error> {
        self.store_state(tx)?;
        let mut written = Vec::new();
        for (base, new) in self.tabs.into_iter().filter_map(|(base, new)| Some((base, new?))) {
            if let Outcome::Tab { tab, change: Some(change), .. } = tx.write(&base, &new, note)? {
                written.push((tab, change));
            }
        }
        Ok(written)
    }

    pub fn store_state(&self, tx: &Transaction) -> Result<(), Error> {
        let Some(own) = self.state.as_ref().filter(|_| !self.overwritten.is_empty()) else {
            return Ok(());
        };
        let mut state = tx.store.state(&self.plugin)?;
        for (key, before) in &self.overwritten {
            if state.get(key) != before.as_ref() {
                let why = format!("another run of {} has changed its state meanwhile", self.plugin);
                return Err(Error::failed(Code::StateChanged, why).hint("/retry runs it again."));
            }
            put(&mut state, key.clone(), own.get(key).cloned());
        }
        Ok(tx.store.put_state(&self.plugin, &state)?)
    }

    fn approve(&self, id: &TabId, text: String, base: Option<&str>) -> Result<Approved, Error> {
        let others = self.tabs.iter().filter(|(tab, _)| tab.id != *id);
        let sizes: Vec<_> =
            others.filter_map(|(_, new)| Some(new.as_ref()?.text().len())).collect();
        let fits = sizes.len() < MAX_WRITTEN_TABS
            && sizes.iter().sum::<usize>() + text.len() <= MAX_WRITTEN_BYTES;
        let mib = MAX_WRITTEN_BYTES >> 20;
        let why = format_args!("one command writes at most {MAX_WRITTEN_TABS} tabs and {mib} MiB");
        Code::WithinSize.require(fits, why)?;
        Approved::by_plugin(text, &self.plugin, base, &self.phrases.patterns)
    }

    fn position(&self, id: &TabId) -> Result<usize, Error> {
        (self.tabs.iter().position(|(tab, _)| tab.id == *id))
            .ok_or_else(|| Error::failed(Code::TabExists, "no open tab has that id"))
    }
}

fn put(state: &mut PluginState, key: String, value: Option<String>) {
    match value {
        Some(value) => state.insert(key, value),
        None => state.remove(&key),
    };
}
