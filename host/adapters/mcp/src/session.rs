//! One MCP connection: the handshake for any protocol revision, the tool list, and tool calls.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use cas_api::{Code, Error, Server};
use cas_ports::{OfferedTool, Permit, Project, Tool, ToolUse};
use rmcp::{
    ClientHandler, RoleClient,
    model::{
        CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, ContentBlock,
        Implementation, PaginatedRequestParams, ProtocolVersion, ResourceContents,
        SubscriptionFilter,
    },
    service::{
        ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle,
    },
    transport::{
        StreamableHttpClientTransport,
        async_rw::AsyncRwTransport,
        streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError},
    },
};
use serde_json::Value;
use tokio::{task::spawn_blocking, time::timeout};

use crate::{
    Mcp,
    changes::Watched,
    link::{Endpoint, Link},
};

/// The start-up timeout. It is long because a server may have to be downloaded first.
const START_TIME: Duration = Duration::from_secs(60);
pub const LEAVE_TIME: Duration = Duration::from_millis(300);
const NAME_CHARS: usize = 24;
const DESCRIPTION_BYTES: usize = 4000;

const MOST_PAGES: usize = 100;

type Service = RunningService<RoleClient, Client>;

#[derive(Clone, Default)]
struct Client {
    have_tools_changed: Arc<AtomicBool>,
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let name = Implementation::new("cas", env!("CARGO_PKG_VERSION"));
        let mut info = ClientConfig::new(ClientCapabilities::default(), name);
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info
    }
}

pub struct Session {
    pub link: Link,
    service: Service,
    has_failed: bool,
}

/// Runs [`Permit::sweep`] after a local server's work, even if that work is cancelled.
struct CleanupGuard(Option<Arc<dyn Permit>>);

impl CleanupGuard {
    async fn sweep(mut self) -> Result<(), Error> {
        let Some(permit) = self.0.take() else { return Ok(()) };
        let swept = spawn_blocking(move || permit.sweep()).await;
        swept.map_err(|panic| Error::failed(Code::Bug, panic))?
    }
}

impl Drop for CleanupGuard {
    fn drop(&mut self) {
        self.0.take().map(|permit| spawn_blocking(move || permit.sweep()));
    }
}

impl Session {
    pub async fn open(
        mcp: &Mcp,
        server: &Server,
        project: &Project,
    ) -> Result<(Self, Vec<OfferedTool>), Error> {
        // Servers of older revisions exit or hang if anything precedes `initialize`. So a local
        // server gets that first, and is restarted if it supports only the newer handshake.
        let preferred_versions = vec![ProtocolVersion::LATEST];
        let mut modes = match server.url {
            Some(_) => vec![ClientLifecycleMode::Auto { preferred_versions, legacy_version: None }],
            None => vec![
                ClientLifecycleMode::Initialize,
                ClientLifecycleMode::Discover { preferred_versions },
            ],
        };
        let late = |_| format!("it has not answered in {} s", START_TIME.as_secs());
        let (link, greeted) = loop {
            let (link, way) = Link::open(mcp, server, project).await?;
            link.admit(0)?;
            match timeout(START_TIME, handshake(way, modes.remove(0))).await {
                Ok(Err(_)) if !modes.is_empty() => link.stop().await,
                greeted => break (link, greeted.map_err(late).flatten()),
            }
        };
        let listed = async { timeout(START_TIME, start(greeted?)).await.map_err(late).flatten() };
        let (service, tools) = match listed.await {
            Ok(started) => started,
            Err(cause) => {
                link.stop().await;
                return Err(link.failure(cause).hint(link.advice()));
            }
        };
        CleanupGuard(link.permit.clone()).sweep().await?;
        let tools = tools.iter().map(|tool| offered(tool, &link)).collect();
        Ok((Self { link, service, has_failed: false }, tools))
    }

    pub fn expect_other_tools(&self) {
        self.service.service().have_tools_changed.store(true, Ordering::Relaxed);
    }

    /// Returns the new tool list, if the server has announced a change and listing succeeds.
    pub async fn changed_tools(&self) -> Option<Vec<OfferedTool>> {
        self.service.service().have_tools_changed.swap(false, Ordering::Relaxed).then_some(())?;
        self.link.admit(0).ok()?;
        let tools = timeout(START_TIME, list_tools(&self.service)).await.ok()?.ok()?;
        Some(tools.iter().map(|tool| offered(tool, &self.link)).collect())
    }

    /// Returns a short name derived from the one that the server reports.
    pub fn name(&self) -> String {
        let own = self.service.peer_info().and_then(|info| info.server_info.clone());
        short_name(&own.map(|it| self.link.masked(&it.name)).unwrap_or_default())
    }

    /// Call this before each tool call. Returns false if the session has to be reopened first.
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

    pub async fn call(&mut self, call: ToolUse, call_timeout: Duration) -> Result<String, Error> {
        let sweeper = CleanupGuard(self.link.permit.clone());
        let arguments = serde_json::from_str(&call.arguments)
            .map_err(|cause| Error::usage(Code::Tool, format!("bad arguments: {cause}")))?;
        self.link.admit(call.arguments.len())?;
        let calling =
            self.service.call_tool(CallToolRequestParams::new(call.name).with_arguments(arguments));
        let late = |_| format!("it has not answered in {} s", call_timeout.as_secs());
        let result = timeout(call_timeout, calling).await.map_err(late);
        let result = result.and_then(|it| it.map_err(|error| cause(&error)));
        sweeper.sweep().await?;
        // A server that has been restarted may refuse the old session in any way.
        self.has_failed = result.is_err() && self.link.permit.is_none();
        let result = result.map_err(|cause| match self.has_failed {
            true => self.link.failure(cause).hint("The next call connects again."),
            false => self.link.failure(cause),
        })?;
        let text = self.link.masked(&text(&result));
        if result.is_error == Some(true) { Err(Error::failed(Code::Tool, text)) } else { Ok(text) }
    }
}

async fn handshake(way: Endpoint, mode: ClientLifecycleMode) -> Result<Service, String> {
    let client = Client::default();
    let have_tools_changed = client.have_tools_changed.clone();
    let service = match way {
        Endpoint::Pipe(pipe) => {
            let (reader, writer) = tokio::io::split(pipe);
            let transport = AsyncRwTransport::new_client(reader, writer);
            serve_client_with_lifecycle(client, Watched { transport, have_tools_changed }, mode)
                .await
        }
        Endpoint::Http(http, url) => {
            let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
            let transport = StreamableHttpClientTransport::with_client(http, config);
            serve_client_with_lifecycle(client, Watched { transport, have_tools_changed }, mode)
                .await
        }
    };
    service.map_err(|error| cause(&error))
}

/// Lists the tools, and subscribes to changes, which the newest revision sends only on request.
async fn start(service: Service) -> Result<(Service, Vec<rmcp::model::Tool>), String> {
    let must_ask = service.peer_info().is_some_and(|info| {
        let tells =
            info.capabilities.tools.as_ref().is_some_and(|it| it.list_changed == Some(true));
        tells && info.protocol_version == ProtocolVersion::LATEST
    });
    if must_ask {
        let peer = service.peer().clone();
        tokio::spawn(async move {
            let wanted = SubscriptionFilter::builder().tools_list_changed().build();
            let Ok(mut news) = peer.listen(wanted).await else { return };
            // `Watched` has seen each of these. Reading them keeps the subscription open.
            while let Ok(Some(_)) = news.next().await {}
        });
    }
    list_tools(&service).await.map(|tools| (service, tools))
}

/// Lists all pages of tools. Some servers end with an empty cursor, or repeat the last one.
async fn list_tools(service: &Service) -> Result<Vec<rmcp::model::Tool>, String> {
    let (mut tools, mut names, mut cursors, mut cursor) =
        (Vec::new(), HashSet::new(), HashSet::new(), None);
    for _ in 0..MOST_PAGES {
        let wanted = PaginatedRequestParams::default().with_cursor(cursor);
        let page = service.list_tools(Some(wanted)).await.map_err(|error| cause(&error))?;
        tools.extend(page.tools.into_iter().filter(|tool| names.insert(tool.name.clone())));
        cursor = page.next_cursor.filter(|next| !next.is_empty() && cursors.insert(next.clone()));
        if cursor.is_none() {
            break;
        }
    }
    Ok(tools)
}

/// Describes the root cause. The outer errors only name the transport, and some hide their source.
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
    if let Some(ClientInitializeError::ConnectionClosed(_)) = error.downcast_ref() {
        return "it ended before it had answered".into();
    }
    inner.map_or_else(|| cas_runtime::connect_failure(error), cause)
}

fn short_name(own: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let name: String =
        own.rsplit('/').next().unwrap_or_default().chars().map(plain).take(NAME_CHARS).collect();
    Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("server").to_owned()
}

/// Converts a server's tool. Its hints, such as read-only, are untrusted and so are ignored.
fn offered(tool: &rmcp::model::Tool, link: &Link) -> OfferedTool {
    let mut description = link.masked(tool.description.as_deref().unwrap_or_default());
    description.truncate(description.floor_char_boundary(DESCRIPTION_BYTES));
    let schema = link.masked(&Value::from((*tool.input_schema).clone()).to_string());
    OfferedTool {
        display: None,
        needs: None,
        tool: Tool { name: link.masked(&tool.name), description, schema },
        access: None,
        arguments: Default::default(),
    }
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
    let mut texts = Vec::from_iter(result.content.iter().map(block));
    // Most servers repeat structured data as text. Python's SDK wraps a plain value in `result`.
    let is_in_text = |data: &Value| {
        let wrapped = data.as_object().filter(|it| it.len() == 1).and_then(|it| it.get("result"));
        let same = |text: &String, data: &Value| {
            data == text || text.parse().is_ok_and(|it: Value| it == *data)
        };
        texts.iter().any(|text| same(text, data) || wrapped.is_some_and(|it| same(text, it)))
    };
    let data = result.structured_content.as_ref().filter(|it| !is_in_text(it));
    texts.extend(data.map(Value::to_string));
    texts.join("\n")
}
