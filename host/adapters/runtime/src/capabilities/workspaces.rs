use cas_api::{Code, Error, TabId};
use cas_ports::{HostRequest, NewTabKind, OpenTab, Recent};
use cas_signing::Right;

use super::Reply;
use crate::{
    bindings::cas::workspaces::{
        history,
        workspaces::{Host, Tab},
    },
    state::{Call, State},
};

impl Call {
    pub(crate) async fn tabs(&mut self) -> Result<Vec<OpenTab>, Error> {
        self.use_right(Right::ReadTabs)?;
        self.host_request(HostRequest::Tabs).await
    }

    pub(crate) async fn read_tab(&mut self, id: TabId) -> Result<String, Error> {
        self.use_right(Right::ReadTabs)?;
        self.host_request(|answer| HostRequest::Read(id, answer)).await
    }

    async fn recent(&mut self, days: u32) -> Result<Vec<Recent>, Error> {
        self.use_right(Right::ReadTabs)?;
        self.host_request(|answer| HostRequest::Recent(days, answer)).await
    }

    async fn create_tab(
        &mut self,
        title: String,
        kind: &str,
        text: String,
    ) -> Result<TabId, Error> {
        self.use_right(Right::WriteTabs)?;
        let kind = match kind.contains('.') {
            true => NewTabKind::LikeFile(kind.trim_start_matches("./").to_owned()),
            false => NewTabKind::Given(kind.parse().map_err(|why| Error::usage(Code::Kind, why))?),
        };
        self.host_request(|answer| HostRequest::Create { title, kind, text, answer }).await
    }

    /// Updates a tab. This also needs the read right, since a contract's refusal quotes the tab.
    async fn update_tab(&mut self, tab: TabId, text: String) -> Result<(), Error> {
        self.use_right(Right::ReadTabs)?;
        self.use_right(Right::WriteTabs)?;
        self.host_request(|answer| HostRequest::Update { tab, text, answer }).await
    }
}

impl Host for State {
    async fn tabs(&mut self) -> Reply<Vec<Tab>> {
        let tab = |OpenTab { id, title, kind, active }| {
            let (id, kind) = (id.0, kind.to_string());
            Tab { id, title, kind, active, extras: Vec::new() }
        };
        let tabs = self.call.tabs().await;
        self.call.reply(tabs.map(|tabs| tabs.into_iter().map(tab).collect()))
    }

    async fn read(&mut self, id: String) -> Reply<String> {
        let text = self.call.read_tab(TabId(id)).await;
        self.call.reply(text)
    }

    async fn create(&mut self, title: String, kind: String, content: String) -> Reply<String> {
        let id = self.call.create_tab(title, &kind, content).await;
        self.call.reply(id.map(|id| id.0))
    }

    async fn update(&mut self, id: String, content: String) -> Reply<()> {
        let updated = self.call.update_tab(TabId(id), content).await;
        self.call.reply(updated)
    }
}

impl history::Host for State {
    async fn recent(&mut self, days: u32) -> Reply<Vec<history::Change>> {
        let change = |Recent { tab, days_ago, author, note }| {
            let (tab, author) = (tab.0, author.to_string());
            history::Change { tab, days_ago, author, note, extras: Vec::new() }
        };
        let recent = self.call.recent(days).await;
        self.call.reply(recent.map(|recent| recent.into_iter().map(change).collect()))
    }
}
