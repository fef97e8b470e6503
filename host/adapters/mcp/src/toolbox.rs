//! An MCP server as a [`Toolbox`]. The server is restarted if it has exited, or if the project has
//! a secret file that its sandbox does not hide.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use cas_api::{Error, Server};
use cas_ports::{
    Connector, HostLink, OfferedTool, Project, Reach, ServerContents, ServerPrompt, ToolOutput,
    ToolUse, Toolbox,
};
use rmcp::model::{GetPromptRequestParams, Prompt, ReadResourceRequestParams};
use tokio::sync::{Mutex, MutexGuard, OnceCell};

use crate::{Mcp, content::Content, session::Session};

#[derive(Clone)]
struct Tools {
    mcp: Mcp,
    server: Server,
    name: String,
    place: String,
    reach: Reach,
    tools: Vec<OfferedTool>,
    session: Arc<Mutex<Session>>,
    prompts: Arc<OnceCell<Vec<ServerPrompt>>>,
}

const MOST_PAGES: usize = 20;

impl Tools {
    /// Waits for the session to be free, and opens it again if it has to be.
    async fn ready(&self, project: &Project) -> Result<MutexGuard<'_, Session>, Error> {
        let mut session = self.session.lock().await;
        if let Err(withdrawn) = (self.mcp.check_owner)(&self.server) {
            session.close().await;
            return Err(withdrawn);
        }
        if !session.resume(&self.mcp, &self.server).await {
            session.close().await;
            *session = Session::open(&self.mcp, &self.server, project).await?.0;
            session.resume(&self.mcp, &self.server).await;
            session.expect_other_tools();
        }
        Ok(session)
    }
}

#[async_trait]
impl ServerContents for Tools {
    async fn prompts(&self, project: &Project) -> &[ServerPrompt] {
        let list = async || {
            let mut session = self.ready(project).await?;
            if !session.has_prompts_and_resources().0 {
                return Ok(Vec::new());
            }
            let all = session
                .request(0, self.mcp.call_timeout, |it| {
                    Box::pin(it.list_all_prompts_with_max_pages(MOST_PAGES))
                })
                .await?;
            let prompt = |own: Prompt| ServerPrompt {
                name: own.name,
                description: session.link.masked(&own.description.unwrap_or_default()),
                arguments: own
                    .arguments
                    .into_iter()
                    .flatten()
                    .map(|it| (it.name, it.required == Some(true)))
                    .collect(),
            };
            Ok::<_, Error>(all.items.into_iter().map(prompt).collect())
        };
        self.prompts.get_or_try_init(list).await.map_or(&[], Vec::as_slice)
    }

    async fn resources(&self, project: &Project) -> Vec<(String, String)> {
        let Some(mut session) =
            self.ready(project).await.ok().filter(|it| it.has_prompts_and_resources().1)
        else {
            return Vec::new();
        };
        let all = session
            .request(0, self.mcp.call_timeout, |it| {
                Box::pin(it.list_all_resources_with_max_pages(MOST_PAGES))
            })
            .await;
        all.into_iter()
            .flat_map(|it| it.items)
            .map(|it| (session.link.masked(&it.uri), session.link.masked(&it.name)))
            .collect()
    }

    async fn prompt(
        &self,
        project: &Project,
        name: &str,
        arguments: BTreeMap<String, String>,
    ) -> Result<String, Error> {
        let (mut session, bytes) =
            (self.ready(project).await?, arguments.values().map(String::len).sum());
        let wanted = GetPromptRequestParams::new(name)
            .with_arguments(arguments.into_iter().map(|(name, it)| (name, it.into())).collect());
        let (result, mut content) = (
            session
                .request(bytes, self.mcp.call_timeout, |it| Box::pin(it.get_prompt(wanted)))
                .await?,
            Content::default(),
        );
        result.messages.iter().for_each(|message| content.add(&message.content));
        Ok(session.link.masked(&content.into_output().text))
    }

    async fn resource(&self, project: &Project, uri: &str) -> Result<ToolOutput, Error> {
        let (mut session, wanted) =
            (self.ready(project).await?, ReadResourceRequestParams::new(uri));
        let (result, mut content) = (
            session
                .request(uri.len(), self.mcp.call_timeout, |it| Box::pin(it.read_resource(wanted)))
                .await?,
            Content::default(),
        );
        result.contents.iter().for_each(|resource| content.add_resource(resource));
        let output = content.into_output();
        Ok(ToolOutput { text: session.link.masked(&output.text), ..output })
    }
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
            prompts: Arc::default(),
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

    fn is_withdrawn(&self) -> bool {
        (self.mcp.check_owner)(&self.server).is_err()
    }

    async fn close(&self) {
        self.session.lock().await.close().await;
    }

    fn contents(&self) -> Option<&dyn ServerContents> {
        Some(self)
    }

    async fn call(&self, call: ToolUse, link: HostLink) -> Result<ToolOutput, Error> {
        let mut session = self.ready(&call.project).await?;
        let result = session.call(call.clone(), link.requests.clone(), self.mcp.call_timeout).await;
        if !session.has_refused_token {
            return result;
        }
        // The call has not run, and a new session renews the token.
        drop(session);
        self.ready(&call.project).await?.call(call, link.requests, self.mcp.call_timeout).await
    }
}
