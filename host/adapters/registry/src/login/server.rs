//! The OAuth login of an MCP server: where its tokens are kept, and when they are renewed. It blocks.

use std::sync::{Arc, mpsc::Receiver};

use cas_api::{Code, Error, ErrorKind};
use cas_policy::{Effect, Permissions, Subject, audit::Event};
use cas_runtime::Channel;
use oauth2::{HttpRequest, HttpResponse};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::runtime::Handle;
use url::Url;

use super::{
    discovery::{Discovered, Discovery},
    flows::{self, Registration, Tokens},
    redirect::Redirect,
};
use crate::{PluginRegistry, secrets::LOGIN_PREFIX};

const FORMAT: u32 = 1;

pub struct ServerLogin {
    registry: Arc<PluginRegistry>,
    server: Url,
    /// The name of its tokens in the secret store. It depends on the whole address, so no other server gets them.
    stored_as: String,
}

pub struct ServerLoginOptions {
    /// The id of an application that the user has registered, or the address of its metadata.
    pub client_id: Option<String>,
    /// The port that the browser returns to, or 0 for a free one.
    pub port: u16,
    /// Scopes besides those that the server asks for and those of the last login.
    pub scopes: Vec<String>,
    pub typed_lines: Receiver<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    registration: Registration,
    tokens: Tokens,
}

impl ServerLogin {
    pub fn new(registry: &Arc<PluginRegistry>, server: &Url) -> Self {
        let stored_as =
            format!("{LOGIN_PREFIX}mcp:{}", hex::encode(Sha256::digest(server.as_str())));
        Self { registry: registry.clone(), server: server.clone(), stored_as }
    }

    pub fn exists(&self) -> Result<bool, Error> {
        Ok(!self.registry.secrets.names_under(&self.stored_as)?.is_empty())
    }

    fn permissions(&self) -> Permissions {
        Permissions::new(self.registry.guard().clone(), Subject::Host, Vec::new())
    }

    fn send(&self, request: HttpRequest) -> Result<HttpResponse, Error> {
        let url = Url::parse(&request.uri().to_string())
            .map_err(|cause| Error::failed(Code::Http, cause))?;
        let channel = Channel::new(
            self.registry.runtime(),
            self.permissions().into(),
            &url,
            Default::default(),
            None,
        )?;
        Handle::current().block_on(channel.exchange(request))
    }

    /// Has the user log in, and stores the tokens. `tell` shows the user what to do.
    pub fn run(&self, options: ServerLoginOptions, tell: fn(&str)) -> Result<String, Error> {
        let origin = self.server.origin().ascii_serialization();
        self.permissions().current()?.check(&Effect::Server(&origin))?;
        let discovery = Discovery { server: &self.server, http: &|request| self.send(request) };
        let Discovered { resource, mut scopes, authority } = discovery.run()?;
        scopes.extend(
            self.stored()?.into_iter().flat_map(|it| it.registration.scopes).chain(options.scopes),
        );
        scopes.sort();
        scopes.dedup();
        let mut redirect = Redirect::listen(options.port)?;
        redirect.pasted = Some(options.typed_lines);
        redirect.issuer = Some((
            authority.issuer.clone(),
            authority.authorization_response_iss_parameter_supported,
        ));
        let (client_id, client_secret) = match options.client_id {
            Some(id) => (id, None),
            None => discovery.register(&authority, &redirect.url)?,
        };
        let registration = Registration {
            client_id,
            client_secret,
            token_url: authority.token_endpoint,
            scopes,
            resource: Some(resource),
        };
        let tokens = flows::with_pkce(
            &registration,
            &authority.authorization_endpoint,
            redirect,
            discovery.http,
            tell,
        )?;
        let _lock = self.registry.secrets.lock_logins()?;
        let place = self.store(&Stored { format: FORMAT, registration, tokens }, "set")?;
        Ok(format!("logged in to {origin}; the tokens are in {place}"))
    }

    /// Removes the tokens. Returns whether there were any.
    pub fn log_out(&self) -> Result<bool, Error> {
        let _lock = self.registry.secrets.lock_logins()?;
        self.exists()?
            .then(|| self.registry.remove_secret(&self.stored_as))
            .transpose()
            .map(|it| it.is_some())
    }

    /// Returns an access token, if the user has logged in. It is renewed if it is about to expire, or if it is
    /// the one that the server has `refused`.
    pub fn access_token(&self, refused: Option<&str>) -> Result<Option<String>, Error> {
        let is_good = |it: &Stored| !it.tokens.is_due() && refused != Some(&it.tokens.access);
        if let known @ (None | Some((true, _))) =
            self.stored()?.map(|it| (is_good(&it), it.tokens.access))
        {
            return Ok(known.map(|it| it.1));
        }
        // A refresh token may work only once, and another process may just have used it.
        let _lock = self.registry.secrets.lock_logins()?;
        let Some(mut stored) = self.stored()? else { return Ok(None) };
        if !is_good(&stored) {
            match flows::refresh(
                &stored.registration,
                &|request| self.send(request),
                &stored.tokens,
            ) {
                Ok(Some(renewed)) => {
                    stored.tokens = renewed;
                    self.store(&stored, "renewed")?;
                }
                Err(error) if error.kind == ErrorKind::Refused || stored.tokens.has_expired() => {
                    return Err(error);
                }
                // The server will say whether the old one still works.
                _ => {}
            }
        }
        Ok(Some(stored.tokens.access))
    }

    fn stored(&self) -> Result<Option<Stored>, Error> {
        let text = self.registry.secrets.stored(&self.stored_as)?;
        Ok(text
            .and_then(|text| serde_json::from_str(&text).ok())
            .filter(|it: &Stored| it.format == FORMAT))
    }

    /// Stores the login, and returns where it is.
    fn store(&self, stored: &Stored, change: &str) -> Result<String, Error> {
        let text =
            serde_json::to_string(stored).map_err(|cause| Error::failed(Code::Bug, cause))?;
        self.registry.record("cas", Event::Secret { name: &self.stored_as, change })?;
        self.registry.secrets.set_login(&self.stored_as, &text)
    }
}
