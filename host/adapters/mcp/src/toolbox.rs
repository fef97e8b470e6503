//! An MCP server as a [`Toolbox`]. The server is restarted if it has exited, or if the project has
//! a secret file that its sandbox does not hide.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use cas_api::{Error, Server};
use cas_ports::{Connector, HostLink, OfferedTool, Project, Reach, ToolOutput, ToolUse, Toolbox};
use tokio::sync::Mutex;

use crate::{Mcp, session::Session};

#[derive(Clone)]
struct Tools {
    mcp: Mcp,
    server: Server,
    name: String,
    place: String,
    reach: Reach,
    tools: Vec<OfferedTool>,
    session: Arc<Mutex<Session>>,
}

#[async_trait]
impl Connector for Mcp {
    fn configured(&self, project: &Project) -> BTreeMap<String, Server> {
        let mut all = (self.of_plugins)(&project.root);
        all.extend(self.configured.clone());
        all
    }

    async fn connect(
        &self,
        name: Option<&str>,
        server: &Server,
        project: &Project,
    ) -> Result<Arc<dyn Toolbox>, Error> {
        let (session, tools) = Session::open(self, server, project).await?;
        Ok(Arc::new(Tools {
            mcp: self.clone(),
            server: server.clone(),
            name: name.map_or_else(|| session.name(), str::to_owned),
            place: session.link.place.clone(),
            reach: session.link.reach,
            tools,
            session: Mutex::new(session).into(),
        }))
    }
}

#[async_trait]
impl Toolbox for Tools {
    fn name(&self) -> &str {
        &self.name
    }

    fn place(&self) -> &str {
        &self.place
    }

    fn tools(&self) -> &[OfferedTool] {
        &self.tools
    }

    fn reach(&self) -> Reach {
        self.reach
    }

    fn may_write(&self) -> bool {
        !self.server.write.is_empty() || self.reach == Reach::Unconfined
    }

    async fn renewed(&self) -> Option<Arc<dyn Toolbox>> {
        // A busy session is checked next time.
        let tools = self.session.try_lock().ok()?.changed_tools().await?;
        Some(Arc::new(Self { tools, ..self.clone() }))
    }

    async fn close(&self) {
        self.session.lock().await.close().await;
    }

    async fn call(&self, call: ToolUse, _: HostLink) -> Result<ToolOutput, Error> {
        let mut session = self.session.lock().await;
        if !session.resume().await {
            session.close().await;
            *session = Session::open(&self.mcp, &self.server, &call.project).await?.0;
            session.resume().await;
            session.expect_other_tools();
        }
        session.call(call, self.mcp.call_timeout).await.map(Into::into)
    }
}
