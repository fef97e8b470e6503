//! A session's connections to servers of tools.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use cas_api::{Error, Server};
use cas_ports::{Connector, Project, Toolbox};
use futures_util::future::join_all;
use parking_lot::Mutex;

/// With the project that it was started in, since a backend's clients may be in several.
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

    /// Connects anew.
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

    /// Those of `tabs`, of the client and of the configuration, by name.
    pub async fn all(
        &self,
        connector: &dyn Connector,
        tabs: Vec<(String, Server)>,
        project: &Project,
    ) -> Vec<(String, Result<Arc<dyn Toolbox>, Error>)> {
        let mut wanted = self.added.lock().clone();
        wanted.extend(tabs.into_iter().chain(connector.configured().clone()));
        self.connected.lock().retain(|name, (server, root, _)| {
            wanted.get(name) == Some(server) && *root == project.root
        });
        self.follow_changes().await;
        let each = wanted.into_iter().map(async |(name, server)| {
            let known = self.connected.lock().get(&name).map(|(.., toolbox)| toolbox.clone());
            let toolbox = match known {
                Some(toolbox) => Ok(toolbox),
                None => self.connect(connector, (&name, &server), project).await,
            };
            (name, toolbox)
        });
        join_all(each).await
    }

    /// Takes up the tools of each server that has changed them. Returns whether any has.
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

    pub async fn disconnect(&self) {
        let all = std::mem::take(&mut *self.connected.lock());
        join_all(all.values().map(|(.., toolbox)| toolbox.close())).await;
    }
}
