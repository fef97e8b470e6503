//! A session's connections to MCP servers.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use cas_api::{Error, Server};
use cas_ports::{Connector, Project, Toolbox};
use futures_util::future::join_all;
use parking_lot::Mutex;

/// A server, its project and its tools. A backend's clients may be in different projects.
type Connection = (Server, PathBuf, Arc<dyn Toolbox>);

#[derive(Default)]
pub struct Servers {
    added: Mutex<BTreeMap<String, Server>>,
    connected: Mutex<BTreeMap<String, Connection>>,
}

impl Servers {
    pub fn add(&self, name: String, server: Server) {
        self.added.lock().insert(name, server);
    }

    /// Connects to a server, replacing any earlier connection with that name.
    pub async fn connect(
        &self,
        connector: &dyn Connector,
        (name, server): (&str, &Server),
        project: &Project,
    ) -> Result<Arc<dyn Toolbox>, Error> {
        let toolbox = connector.connect(Some(name), server, project).await?;
        let connection = (server.clone(), project.root.clone(), toolbox.clone());
        self.connected.lock().insert(name.to_owned(), connection);
        Ok(toolbox)
    }

    /// Returns the servers in `tabs`, added by the client or configured, by name.
    pub fn wanted(
        &self,
        connector: &dyn Connector,
        tabs: Vec<(String, Server)>,
        project: &Project,
    ) -> BTreeMap<String, Server> {
        let mut wanted = self.added.lock().clone();
        wanted.extend(tabs.into_iter().chain(connector.configured(project)));
        wanted
    }

    /// Returns the servers that are connected now.
    pub fn connected(&self) -> Vec<Arc<dyn Toolbox>> {
        self.connected.lock().values().map(|(.., toolbox)| toolbox.clone()).collect()
    }

    /// Returns a server's connection, and makes one if there is none.
    pub async fn get(
        &self,
        connector: &dyn Connector,
        (name, server): (&str, &Server),
        project: &Project,
    ) -> Result<Arc<dyn Toolbox>, Error> {
        let known = self
            .connected
            .lock()
            .get(name)
            .filter(|it| it.0 == *server && it.1 == project.root)
            .map(|it| it.2.clone());
        match known {
            Some(toolbox) => Ok(toolbox),
            None => self.connect(connector, (name, server), project).await,
        }
    }

    /// Returns the tools of each server in `tabs`, added by the client or configured, by name. It
    /// connects to those that are not connected yet.
    pub async fn all(
        &self,
        connector: &dyn Connector,
        tabs: Vec<(String, Server)>,
        project: &Project,
    ) -> Vec<(String, Result<Arc<dyn Toolbox>, Error>)> {
        let wanted = self.wanted(connector, tabs, project);
        self.connected.lock().retain(|name, (server, root, _)| {
            wanted.get(name) == Some(server) && *root == project.root
        });
        self.follow_changes().await;
        let each = wanted.into_iter().map(async |(name, server)| {
            let toolbox = self.get(connector, (&name, &server), project).await;
            (name, toolbox)
        });
        join_all(each).await
    }

    /// Reloads the tools of each server that has changed them. Returns whether any has.
    pub async fn follow_changes(&self) -> bool {
        let (known, mut has_changed) = (self.connected.lock().clone(), false);
        for (name, (.., toolbox)) in known {
            if let Some(renewed) = toolbox.renewed().await {
                self.connected.lock().entry(name).and_modify(|it| it.2 = renewed);
                has_changed = true;
            }
        }
        has_changed
    }

    /// Stops the servers of plugins that have been revoked or forbidden.
    pub async fn close_withdrawn(&self) {
        let gone =
            Vec::from_iter(self.connected.lock().extract_if(.., |_, it| it.2.is_withdrawn()));
        join_all(gone.iter().map(|(_, (.., toolbox))| toolbox.close())).await;
    }

    pub async fn disconnect(&self) {
        let all = std::mem::take(&mut *self.connected.lock());
        join_all(all.values().map(|(.., toolbox)| toolbox.close())).await;
    }
}
