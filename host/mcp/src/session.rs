//! One connection: the handshake of whichever revision the server has, its tools, and their calls.

use std::{sync::Arc, time::Duration};

use cas_api::{Error, Server};
use cas_ports::{Offered, Permit, Project, Reach, Tool, ToolUse};
use rmcp::{
    RoleClient,
    model::{
        CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, ContentBlock,
        Implementation, ProtocolVersion, ResourceContents,
    },
    service::{
        ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle,
    },
    transport::{
        StreamableHttpClientTransport,
        streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError},
    },
};
use serde_json::{Value, json};
use tokio::{task::spawn_blocking, time::timeout};

use crate::{
    Mcp,
    link::{Link, Way},
};

/// A program may have to be downloaded first.
const START_TIME: Duration = Duration::from_secs(60);
pub const LEAVE_TIME: Duration = Duration::from_millis(300);
const NAME_CHARS: usize = 24;
const DESCRIPTION_BYTES: usize = 4000;

type Service = RunningService<RoleClient, ClientConfig>;

pub struct Session {
    pub link: Link,
    service: Service,
    has_failed: bool,
}

/// A program is swept after its work, also if that is cancelled.
struct Sweeper(Option<Arc<dyn Permit>>);

impl Sweeper {
    async fn sweep(mut self) -> Result<(), Error> {
        let Some(permit) = self.0.take() else { return Ok(()) };
        spawn_blocking(move || permit.sweep()).await.map_err(|panic| Error::failed("bug", panic))?
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        self.0.take().map(|permit| spawn_blocking(move || permit.sweep()));
    }
}

impl Session {
    pub async fn open(
        mcp: &Mcp,
        server: &Server,
        project: &Project,
    ) -> Result<(Self, Vec<Offered>), Error> {
        let (link, way) = Link::open(mcp, server, project).await?;
        link.admit(0)?;
        let late = |_| format!("it has not answered in {} s", START_TIME.as_secs());
        let (service, tools) = match timeout(START_TIME, greet(way)).await.map_err(late).flatten() {
            Ok(greeted) => greeted,
            Err(cause) => {
                link.stop().await;
                let is_confined = link.permit.is_some() && link.reach == Reach::Granted;
                let advice =
                    "Outside the project it sees only the folders in its `read` in config.toml.";
                return Err(if is_confined {
                    link.failure(cause).hint(advice)
                } else {
                    link.failure(cause)
                });
            }
        };
        Sweeper(link.permit.clone()).sweep().await?;
        let tools = tools.iter().map(|tool| offered(tool, &link)).collect();
        Ok((Self { link, service, has_failed: false }, tools))
    }

    /// Made of the one that the server gives itself.
    pub fn name(&self) -> String {
        let own = self.service.peer_info().and_then(|info| info.server_info.clone());
        short_name(&own.map(|it| self.link.masked(&it.name)).unwrap_or_default())
    }

    /// Comes before each call. False if it has to be opened again first.
    pub async fn resume(&self) -> bool {
        let permit = self.link.permit.clone();
        !self.has_failed
            && !self.service.is_transport_closed()
            && spawn_blocking(move || permit.is_none_or(|it| it.resume()))
                .await
                .is_ok_and(|holds| holds)
    }

    pub async fn close(&self) {
        self.service.cancellation_token().cancel();
        self.link.stop().await;
    }

    pub async fn call(&mut self, call: ToolUse, patience: Duration) -> Result<String, Error> {
        let (sweeper, arguments) =
            (Sweeper(self.link.permit.clone()), serde_json::from_str(&call.arguments));
        let arguments =
            arguments.map_err(|cause| Error::usage("tool", format!("bad arguments: {cause}")))?;
        self.link.admit(call.arguments.len())?;
        let calling =
            self.service.call_tool(CallToolRequestParams::new(call.name).with_arguments(arguments));
        let late = |_| format!("it has not answered in {} s", patience.as_secs());
        let result = timeout(patience, calling)
            .await
            .map_err(late)
            .and_then(|it| it.map_err(|error| cause(&error)));
        sweeper.sweep().await?;
        // A server that has been restarted may refuse the old session in any way.
        self.has_failed = result.is_err() && self.link.permit.is_none();
        let result = result.map_err(|cause| match self.has_failed {
            true => self.link.failure(cause).hint("The next call connects again."),
            false => self.link.failure(cause),
        })?;
        let text = self.link.masked(&text(&result));
        if result.is_error == Some(true) { Err(Error::failed("tool", text)) } else { Ok(text) }
    }
}

async fn greet(way: Way) -> Result<(Service, Vec<rmcp::model::Tool>), String> {
    let client = ClientConfig::new(
        ClientCapabilities::default(),
        Implementation::new("cas", env!("CARGO_PKG_VERSION")),
    );
    let mode = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: None,
    };
    let service = match way {
        Way::Pipe(pipe) => serve_client_with_lifecycle(client, tokio::io::split(pipe), mode).await,
        Way::Http(http, url) => {
            let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
            serve_client_with_lifecycle(
                client,
                StreamableHttpClientTransport::with_client(http, config),
                mode,
            )
            .await
        }
    };
    let service = service.map_err(|error| cause(&error))?;
    let tools = service.list_all_tools().await.map_err(|error| cause(&error))?;
    Ok((service, tools))
}

/// The outer errors only name the transport, and some of them do not give their source.
fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    let inner: Option<&(dyn std::error::Error + 'static)> =
        match (error.downcast_ref(), error.downcast_ref()) {
            (Some(ClientInitializeError::TransportError { error, .. }), _) => Some(error),
            (Some(ClientInitializeError::LegacyFallbackFailed { fallback, .. }), _) => {
                Some(&**fallback)
            }
            (_, Some(StreamableHttpError::<reqwest::Error>::Client(error))) => Some(error),
            _ => error.source(),
        };
    inner.map_or_else(|| error.to_string(), cause)
}

fn short_name(own: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let name: String =
        own.rsplit('/').next().unwrap_or_default().chars().map(plain).take(NAME_CHARS).collect();
    Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("server").to_owned()
}

/// Its hints, such as that it only reads, are the server's word and count for nothing.
fn offered(tool: &rmcp::model::Tool, link: &Link) -> Offered {
    let mut schema = (*tool.input_schema).clone();
    schema.remove("$schema");
    schema.insert("type".into(), "object".into());
    schema.entry("properties").or_insert(json!({}));
    let mut description = link.masked(tool.description.as_deref().unwrap_or_default());
    description.truncate(description.floor_char_boundary(DESCRIPTION_BYTES));
    let schema = link.masked(&Value::from(schema).to_string());
    Offered { tool: Tool { name: link.masked(&tool.name), description, schema }, access: None }
}

fn text(result: &CallToolResult) -> String {
    let block = |block: &ContentBlock| match block {
        ContentBlock::Text(text) => text.text.clone(),
        ContentBlock::ResourceLink(link) => format!("[{}]({})", link.name, link.uri),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => format!("[{uri}]\n{text}"),
            _ => "[a binary resource, left out]".into(),
        },
        _ => "[an image or a sound, left out]".into(),
    };
    match &result.structured_content {
        Some(value) if result.content.is_empty() => value.to_string(),
        _ => result.content.iter().map(block).collect::<Vec<_>>().join("\n"),
    }
}
