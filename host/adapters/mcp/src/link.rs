//! The transport to an MCP server: HTTP, or the stdin and stdout of a local program.

use std::sync::Arc;

use cas_api::{Code, Error, Server};
use cas_policy::{Effect, Permissions};
use cas_ports::{Permit, Project, Reach, Sandbox};
use cas_runtime::{BoundSecret, Channel, server_launch};
use cas_signing::{Right, SecretBinding};
use http::{HeaderMap, HeaderName, HeaderValue};
use parking_lot::Mutex;
use tokio::{io::DuplexStream, task::JoinHandle};
use tokio_util::sync::{CancellationToken, DropGuard};
use url::{Position, Url};

use crate::Mcp;

const PIPE_BYTES: usize = 64 << 10;
/// The name under which the policy and the audit log know the token of a login.
const LOGIN_NAME: &str = "MCP_LOGIN";
const LAST_WORDS_BYTES: usize = 1000;

pub struct Link {
    permissions: Arc<Permissions>,
    /// The server's identity in the policy: its origin or its command line.
    known_as: String,
    is_program: bool,
    /// The server as shown to the user and logged. It omits the query, which may hold a token.
    pub place: String,
    pub reach: Reach,
    is_unconfined: bool,
    pub permit: Option<Arc<dyn Permit>>,
    channel: Option<Channel>,
    /// The access token of the user's login, which the channel sends.
    pub token: Option<String>,
    stderr_tail: Arc<Mutex<String>>,
    program: Mutex<Option<(JoinHandle<()>, DropGuard)>>,
}

pub enum Endpoint {
    Http(reqwest::Client, Url),
    Pipe(DuplexStream),
}

pub fn address(text: &str) -> Result<Url, String> {
    match Url::parse(text.trim()) {
        Ok(url) if !url.username().is_empty() || url.password().is_some() => {
            Err("the address has a password in it; give that as a secret".into())
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(format!("`{text}` is not an http or https address")),
    }
}

impl Link {
    pub async fn open(
        mcp: &Mcp,
        server: &Server,
        project: &Project,
        token: Option<String>,
    ) -> Result<(Self, Endpoint), Error> {
        crate::check(server).map_err(|why| Error::usage(Code::Mcp, why))?;
        let url = server.url.as_deref().and_then(|url| address(url).ok());
        let line =
            || shlex::try_join(server.command.iter().map(String::as_str)).unwrap_or_default();
        let is_unconfined = server.sandbox == Some(false);
        let is_held = url.is_some() || (!is_unconfined && mcp.sandbox.guards_subpaths().await);
        let mut link = Self {
            permissions: mcp.permissions.clone(),
            known_as: url.as_ref().map_or_else(line, |url| url.origin().ascii_serialization()),
            is_program: url.is_none(),
            place: url.as_ref().map_or_else(line, |url| url[..Position::AfterPath].to_owned()),
            reach: if is_held { Reach::Granted } else { Reach::Unconfined },
            is_unconfined,
            permit: None,
            channel: None,
            token,
            stderr_tail: Arc::default(),
            program: Mutex::default(),
        };
        link.admit(0)?;
        let way = match url {
            Some(url) => {
                let channel = channel(mcp, server, &url, link.token.clone())?;
                Endpoint::Http(link.channel.insert(channel).client.clone(), url)
            }
            None => Endpoint::Pipe(link.start(mcp, server, project)?),
        };
        Ok((link, way))
    }

    /// Runs the permission check under the current policy. Call it before each request.
    pub fn admit(&self, bytes: usize) -> Result<(), Error> {
        let current = self.permissions.current()?;
        current.check(&match self.is_program {
            true => Effect::ServerProgram(&self.known_as),
            false => Effect::Server(&self.known_as),
        })?;
        self.is_unconfined.then(|| current.check(&Effect::Unconfined)).transpose()?;
        (self.reach == Reach::Unconfined)
            .then(|| current.check(&Effect::SecretFiles))
            .transpose()?;
        self.channel.iter().try_for_each(|channel| channel.admit(bytes))
    }

    pub fn masked(&self, text: &str) -> String {
        self.channel.as_ref().map_or_else(|| text.to_owned(), |channel| channel.masked(text))
    }

    pub fn failure(&self, cause: impl std::fmt::Display) -> Error {
        // Drop a proxy's HTML error page, which adds nothing to the status.
        let cause = cause.to_string();
        let page = ["<!", "<html", "<HTML"].iter().filter_map(|start| cause.find(start)).min();
        let cause = cause[..page.unwrap_or(cause.len())].trim_end_matches([':', ' ', '\n']);
        let error = Error::failed(Code::Mcp, self.masked(&format!("{}: {cause}", self.place)));
        match self.stderr_tail.lock().trim() {
            "" => error,
            words => error.hint(words),
        }
    }

    /// Returns a hint for the user about a server that does not start.
    pub fn advice(&self) -> &'static str {
        match (self.is_program, self.reach) {
            (true, Reach::Granted) => {
                "Check its `command`. Outside the project it sees only the folders in its `read` in config.toml."
            }
            (true, _) => "Check its `command`.",
            (false, _) => "Check its address and its `secret`, and that it is running.",
        }
    }

    /// Gives a local server a moment to exit after its stdin has closed, and then kills it.
    pub async fn stop(&self) {
        let program = self.program.lock().take();
        if let Some((mut running, kill)) = program
            && tokio::time::timeout(crate::session::LEAVE_TIME, &mut running).await.is_err()
        {
            drop(kill);
            let _ = running.await;
        }
    }

    fn start(
        &mut self,
        mcp: &Mcp,
        server: &Server,
        project: &Project,
    ) -> Result<DuplexStream, Error> {
        if let Some(name) = server.variables.iter().find(|name| mcp.secret_names.contains(name)) {
            let why = format!("{name} is one of cas's secrets, which no program gets");
            return Err(Error::refused(Code::Denied, why));
        }
        let launch =
            server_launch(&mcp.permissions, &mcp.runtime.options().places, project, server)?;
        let ((ours, theirs), cancel) = (tokio::io::duplex(PIPE_BYTES), CancellationToken::new());
        let (sandbox, kill, stderr_tail) =
            (mcp.sandbox.clone(), cancel.clone().drop_guard(), self.stderr_tail.clone());
        let unconfined = self.is_unconfined;
        self.permit = Some(launch.permit.clone());
        let note = move |text: &str| {
            let mut words = stderr_tail.lock();
            *words += text;
            let start = words.ceil_char_boundary(words.len().saturating_sub(LAST_WORDS_BYTES));
            words.drain(..start);
        };
        let running = tokio::spawn(cas_ports::work::inherit(async move {
            let (log, mut lines) = tokio::sync::mpsc::unbounded_channel();
            let listen = async {
                while let Some((_, text)) = lines.recv().await {
                    note(&text as &String);
                }
            };
            let talk = sandbox.converse(launch, unconfined, theirs, log, cancel);
            if let (Err(error), ()) = tokio::join!(talk, listen) {
                note(&error.to_string());
            }
        }));
        self.program = Mutex::new(Some((running, kill)));
        Ok(ours)
    }
}

/// Returns the access token for a server that has no other way to say who the user is.
pub async fn access_token(
    mcp: &Mcp,
    server: &Server,
    refused: Option<String>,
) -> Result<Option<String>, Error> {
    let has_own = server.secret.is_some()
        || server.headers.keys().any(|it| it.eq_ignore_ascii_case("authorization"));
    let Some(Ok(url)) = server.url.as_deref().filter(|_| !has_own).map(address) else {
        return Ok(None);
    };
    let logins = mcp.logins.clone();
    let token = tokio::task::spawn_blocking(move || logins(&url, refused.as_deref())).await;
    token.map_err(|panic| Error::failed(Code::Bug, panic))?
}

fn channel(mcp: &Mcp, server: &Server, url: &Url, token: Option<String>) -> Result<Channel, Error> {
    let header = |(name, value): (&String, &String)| {
        let parsed = name.parse::<HeaderName>().ok().zip(value.parse::<HeaderValue>().ok());
        parsed.ok_or_else(|| Error::usage(Code::Mcp, format!("the header {name} cannot be sent")))
    };
    let headers: HeaderMap = server.headers.iter().map(header).collect::<Result<_, _>>()?;
    let bind = |name: &String| {
        let (header, prefix) =
            server.header.as_deref().map_or(("authorization", "Bearer "), |own| (own, ""));
        let binding = SecretBinding {
            env: name.clone(),
            oauth: None,
            header: Some(header.into()),
            fields: Default::default(),
            prefix: prefix.into(),
            optional: false,
            origin: Some(url.clone()),
        };
        let unset = || format!("{name} is not set; `cas secret set {name}` stores it");
        let value =
            token.clone().map_or_else(|| (mcp.secrets)(name), |it| Ok(Some(it)))?.ok_or_else(unset);
        Ok::<_, Error>(BoundSecret::new(&binding, Right::secret(&binding, None), url, value))
    };
    let name = token.as_ref().map(|_| LOGIN_NAME.to_owned()).or(server.secret.clone());
    let secret = name.as_ref().map(bind).transpose()?;
    Channel::new(&mcp.runtime, mcp.permissions.clone(), url, headers, secret)
}
