//! Makes Model Context Protocol (MCP) servers available as toolboxes. A local server runs in the
//! sandbox, and requests to a remote one go through the permission check.

mod changes;
mod client;
mod content;
mod elicitation;
mod link;
mod session;
mod toolbox;

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use cas_api::{Error, Server};
use cas_policy::Permissions;
use cas_runtime::Runtime;
use cas_sandbox::OsSandbox;
pub use link::address;
use url::Url;

pub type Secrets = Arc<dyn Fn(&str) -> Result<Option<String>, Error> + Send + Sync>;

/// Returns the access token for the server at an address, if the user has logged in there. Given a token
/// that the server has refused, it tries to renew that. It may block.
pub type Logins = Arc<dyn Fn(&Url, Option<&str>) -> Result<Option<String>, Error> + Send + Sync>;

/// Returns the servers that plugins bring to the project with this root, by name.
pub type PluginServers = Arc<dyn Fn(&Path) -> BTreeMap<String, Server> + Send + Sync>;

/// Fails if the plugin that brings this server has been revoked or forbidden since it was listed.
pub type OwnerCheck = Arc<dyn Fn(&Server) -> Result<(), Error> + Send + Sync>;

#[derive(Clone)]
pub struct Mcp {
    pub configured: BTreeMap<String, Server>,
    pub of_plugins: PluginServers,
    pub check_owner: OwnerCheck,
    pub runtime: Arc<Runtime>,
    /// The host's own permissions, not those of a plugin.
    pub permissions: Arc<Permissions>,
    pub sandbox: Arc<OsSandbox>,
    pub secrets: Secrets,
    pub logins: Logins,
    /// The environment variables that hold secrets. No server inherits them.
    pub secret_names: Vec<String>,
    /// The timeout for one tool call.
    pub call_timeout: Duration,
}

/// Validates a server's configuration. Fails if its keys do not fit together.
pub fn check(server: &Server) -> Result<(), String> {
    let Server { url, secret, header, headers, command, .. } = server.clone();
    let is_only_address =
        *server == Server { url: url.clone(), secret, header, headers, ..Server::default() };
    let has_headers = server.secret.is_some() || !server.headers.is_empty();
    match (url, command.is_empty()) {
        (None, true) | (Some(_), false) => Err("it needs either `url` or `command`".into()),
        _ if server.header.is_some() && server.secret.is_none() => {
            Err("`header` needs a `secret`".into())
        }
        (Some(url), _) if is_only_address => link::address(&url).map(drop),
        (Some(_), _) => Err("with `url`, it takes only `secret`, `header` and `headers`".into()),
        (None, _) if has_headers => Err("`secret` and `headers` are only for a `url`".into()),
        (None, _) => Ok(()),
    }
}
