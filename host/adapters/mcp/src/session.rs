//! One MCP connection: the handshake for any protocol revision, the tool list, and tool calls.

use std::{
    collections::HashSet,
    pin::Pin,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use cas_api::{Code, Error, Server};
use cas_ports::{HostRequest, OfferedTool, Permit, Project, Sink, Tool, ToolOutput, ToolUse};
use rmcp::{
    RoleClient, ServiceError,
    model::{CallToolRequestParams, PaginatedRequestParams, ProtocolVersion, SubscriptionFilter},
    service::{
        ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle,
    },
    transport::{
        StreamableHttpClientTransport,
        async_rw::AsyncRwTransport,
        streamable_http_client::{
            AuthRequiredError, InsufficientScopeError, StreamableHttpClientTransportConfig,
            StreamableHttpError,
        },
    },
};
use serde_json::Value;
use tokio::{task::spawn_blocking, time::timeout};

use crate::{
    Mcp,
    changes::Watched,
    client::Client,
    content::Content,
    link::{Endpoint, Link, access_token},
};

/// The start-up timeout. It is long because a server may have to be downloaded first.
const START_TIME: Duration = Duration::from_secs(60);
pub const LEAVE_TIME: Duration = Duration::from_millis(300);
const NAME_CHARS: usize = 24;
const DESCRIPTION_BYTES: usize = 4000;

const MOST_PAGES: usize = 100;

pub type Service = RunningService<RoleClient, Client>;

pub struct Session {
    pub link: Link,
    service: Service,
    has_failed: bool,
    /// Whether the server has refused the last request for the token of a login.
    pub has_refused_token: bool,
}

/// Why a request has failed.
struct Cause {
    text: String,
    /// If the server wants a login, the further scope that it names, or else nothing.
    wants_login: Option<String>,
}

impl From<String> for Cause {
    fn from(text: String) -> Self {
        Self { text, wants_login: None }
    }
}

impl Cause {
    fn into_error(self, link: &Link, advice: &str) -> Error {
        let scope =
            self.wants_login.map(|it| if it.is_empty() { it } else { format!(" --scope {it:?}") });
        let login = scope.map(|scope| {
            format!("Log in with `cas mcp login {}{scope}`, or check its `secret`.", link.place)
        });
        let error = link.failure(self.text);
        login
            .as_deref()
            .or(Some(advice).filter(|it| !it.is_empty()))
            .into_iter()
            .fold(error, Error::hint)
    }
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
        let late = |_| Cause::from(format!("it has not answered in {} s", START_TIME.as_secs()));
        let (mut token, mut is_renewed) = (access_token(mcp, server, None).await?, false);
        let (link, greeted) = loop {
            let (link, way) = Link::open(mcp, server, project, token.clone()).await?;
            link.admit(0)?;
            match timeout(START_TIME, handshake(way, modes[0].clone())).await {
                Ok(Err(Cause { wants_login: Some(_), .. })) if token.is_some() && !is_renewed => {
                    (token, is_renewed) = (access_token(mcp, server, token).await?, true)
                }
                Ok(Err(_)) if modes.len() > 1 => {
                    modes.remove(0);
                    link.stop().await
                }
                greeted => break (link, greeted.map_err(late).flatten()),
            }
        };
        let listed = async { timeout(START_TIME, start(greeted?)).await.map_err(late).flatten() };
        let (service, tools) = match listed.await {
            Ok(started) => started,
            Err(cause) => {
                link.stop().await;
                return Err(cause.into_error(&link, link.advice()));
            }
        };
        CleanupGuard(link.permit.clone()).sweep().await?;
        let tools = tools.iter().map(|tool| offered(tool, &link)).collect();
        Ok((Self { link, service, has_failed: false, has_refused_token: false }, tools))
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
    pub async fn resume(&self, mcp: &Mcp, server: &Server) -> bool {
        let permit = self.link.permit.clone();
        !self.has_failed
            && access_token(mcp, server, None).await.is_ok_and(|token| token == self.link.token)
            && !self.service.is_transport_closed()
            && spawn_blocking(move || permit.is_none_or(|it| it.resume()))
                .await
                .is_ok_and(|holds| holds)
    }

    pub async fn close(&self) {
        self.service.cancellation_token().cancel();
        self.link.stop().await;
    }

    pub async fn call(
        &mut self,
        call: ToolUse,
        host: Sink<HostRequest>,
        silence: Duration,
    ) -> Result<ToolOutput, Error> {
        let arguments = serde_json::from_str(&call.arguments)
            .map_err(|cause| Error::usage(Code::Tool, format!("bad arguments: {cause}")))?;
        let wanted = CallToolRequestParams::new(call.name).with_arguments(arguments);
        *self.service.service().host.lock() = Some(host);
        let result = self
            .request(call.arguments.len(), silence, |service| Box::pin(service.call_tool(wanted)))
            .await;
        *self.service.service().host.lock() = None;
        let result = result?;
        let mut output = Content::of_call(&result).into_output();
        output.text = self.link.masked(&output.text);
        if result.is_error == Some(true) {
            Err(Error::failed(Code::Tool, output.text))
        } else {
            Ok(output)
        }
    }

    /// Whether the server says that it has prompts, and whether it has resources.
    pub fn has_prompts_and_resources(&self) -> (bool, bool) {
        let info = self.service.peer_info();
        info.map(|it| (it.capabilities.prompts.is_some(), it.capabilities.resources.is_some()))
            .unwrap_or_default()
    }

    /// Checks and sends a request of about `bytes`. It fails if the server is silent for too long.
    pub async fn request<T>(
        &mut self,
        bytes: usize,
        silence: Duration,
        send: impl for<'s> FnOnce(
            &'s Service,
        )
            -> Pin<Box<dyn Future<Output = Result<T, ServiceError>> + Send + 's>>,
    ) -> Result<T, Error> {
        let sweeper = CleanupGuard(self.link.permit.clone());
        self.link.admit(bytes)?;
        let mut sending = send(&self.service);
        let result = loop {
            tokio::select! {
                biased;
                result = &mut sending => break result.map_err(|error| cause(&error)),
                () = self.service.service().activity.notified() => {}
                () = tokio::time::sleep(silence) => break Err(format!("it has not answered in {} s", silence.as_secs()).into()),
            }
        };
        drop(sending);
        sweeper.sweep().await?;
        // A server that has been restarted may refuse the old session in any way.
        self.has_failed = result.is_err() && self.link.permit.is_none();
        let wants_login = result.as_ref().is_err_and(|it| it.wants_login.as_deref() == Some(""));
        self.has_refused_token = wants_login && self.link.token.is_some();
        let advice = if self.has_failed { "The next call connects again." } else { "" };
        result.map_err(|cause| cause.into_error(&self.link, advice))
    }
}

async fn handshake(way: Endpoint, mode: ClientLifecycleMode) -> Result<Service, Cause> {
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
async fn start(service: Service) -> Result<(Service, Vec<rmcp::model::Tool>), Cause> {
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
    // A server may have only prompts or resources, and then need not know the request for tools.
    let lacks_tools = service.peer_info().is_some_and(|it| it.capabilities.tools.is_none());
    match list_tools(&service).await {
        Err(Cause { wants_login: None, .. }) if lacks_tools => Ok((service, Vec::new())),
        listed => listed.map(|tools| (service, tools)),
    }
}

/// Lists all pages of tools. Some servers end with an empty cursor, or repeat the last one.
async fn list_tools(service: &Service) -> Result<Vec<rmcp::model::Tool>, Cause> {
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
fn cause(error: &(dyn std::error::Error + 'static)) -> Cause {
    let scope = error
        .downcast_ref::<InsufficientScopeError>()
        .map(|it| it.required_scope.clone().unwrap_or_default());
    if let wants_login @ Some(_) = scope.or(error.is::<AuthRequiredError>().then(String::new)) {
        return Cause { text: "it needs a login, or a wider one".into(), wants_login };
    }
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
        return "it ended before it had answered".to_owned().into();
    }
    inner.map_or_else(|| cas_runtime::connect_failure(error).into(), cause)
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
