//! Finds where and how to log in to an MCP server, as the protocol's chapter on authorization says.

use cas_api::Error;
use cas_policy::is_loopback;
use oauth2::{
    HttpResponse,
    http::{self, StatusCode, header},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use url::Url;

use super::flows::{Transport, failed};

/// What a server says of itself (RFC 9728).
#[derive(Deserialize)]
struct Resource {
    resource: String,
    authorization_servers: Vec<Url>,
    #[serde(default)]
    scopes_supported: Vec<String>,
}

/// What an authorization server says of itself (RFC 8414).
#[derive(Deserialize)]
pub struct Authority {
    pub issuer: String,
    pub authorization_endpoint: Url,
    pub token_endpoint: Url,
    registration_endpoint: Option<Url>,
    #[serde(default)]
    code_challenge_methods_supported: Vec<String>,
    #[serde(default)]
    pub authorization_response_iss_parameter_supported: bool,
}

pub struct Discovered {
    pub resource: String,
    pub scopes: Vec<String>,
    pub authority: Authority,
}

pub struct Discovery<'d> {
    pub server: &'d Url,
    pub http: Transport<'d>,
}

fn well_known(url: &Url, name: &str, path: &str) -> Option<Url> {
    url.join(&format!("/.well-known/{name}{}", path.trim_end_matches('/'))).ok()
}

impl Discovery<'_> {
    /// Fails unless the address is encrypted. Only a server on this machine may lead to another one here.
    fn check(&self, url: &Url) -> Result<(), Error> {
        let is_safe = if is_loopback(url) {
            is_loopback(self.server) && url.scheme().starts_with("http")
        } else {
            url.scheme() == "https"
        };
        is_safe.then_some(()).ok_or_else(|| {
            failed(&format!("it would go through {url}, which is not a safe address"))
        })
    }

    fn send(&self, url: &Url, body: Option<Value>) -> Result<HttpResponse, Error> {
        self.check(url)?;
        let request = match body {
            Some(_) => {
                http::Request::post(url.as_str()).header(header::CONTENT_TYPE, "application/json")
            }
            None => http::Request::get(url.as_str()),
        };
        let request = request.header(header::ACCEPT, "application/json, text/event-stream");
        (self.http)(
            request
                .body(body.map(|it| it.to_string().into()).unwrap_or_default())
                .map_err(|it| failed(&it.to_string()))?,
        )
    }

    /// Returns the document at the first of these addresses that has one.
    fn first<T: DeserializeOwned>(&self, addresses: [Option<Url>; 3]) -> Result<Option<T>, Error> {
        for url in addresses.iter().flatten() {
            let response = self.send(url, None)?;
            if let (StatusCode::OK, Ok(document)) =
                (response.status(), serde_json::from_slice(response.body()))
            {
                return Ok(Some(document));
            }
        }
        Ok(None)
    }

    /// Returns the metadata's address and the scopes that the server names when it refuses a request.
    fn challenge(&self) -> Result<[Option<String>; 2], Error> {
        let response =
            self.send(self.server, Some(json!({ "jsonrpc": "2.0", "id": 0, "method": "ping" })))?;
        let headers = response
            .headers()
            .get_all(header::WWW_AUTHENTICATE)
            .iter()
            .filter_map(|it| it.to_str().ok());
        let parameters = Vec::from_iter(
            headers
                .flat_map(|it| http_auth::ChallengeParser::new(it).flatten())
                .flat_map(|it| it.params),
        );
        let named = |name: &str| {
            parameters
                .iter()
                .find(|it| it.0.eq_ignore_ascii_case(name))
                .map(|it| it.1.to_unescaped())
        };
        Ok(["resource_metadata", "scope"].map(named))
    }

    pub fn run(&self) -> Result<Discovered, Error> {
        let (server, [named, scope]) = (self.server, self.challenge()?);
        let usual = |path| well_known(server, "oauth-protected-resource", path);
        let described = self.first::<Resource>([
            named.and_then(|it| it.parse().ok()),
            usual(server.path()),
            usual(""),
        ])?;
        // Before servers described themselves, each was its own authorization server.
        let Resource { resource, authorization_servers, scopes_supported } = described
            .unwrap_or_else(|| Resource {
                resource: server[..url::Position::AfterPath].trim_end_matches('/').into(),
                authorization_servers: server.join("/").into_iter().collect(),
                scopes_supported: Vec::new(),
            });
        // Otherwise one server could have the user fetch a token for another, and send it there.
        let covers = |own: Url| {
            own.origin() == server.origin()
                && format!("{}/", server.path())
                    .starts_with(&format!("{}/", own.path().trim_end_matches('/')))
        };
        if !resource.parse().is_ok_and(covers) {
            return Err(failed(&format!(
                "the server wants a token for {resource}, which is not its address"
            )));
        }
        let issuer = authorization_servers
            .first()
            .ok_or_else(|| failed("the server names nobody to log in with"))?;
        let (path, name) = (issuer.path().trim_end_matches('/'), "openid-configuration");
        let after_path = issuer.join(&format!("{path}/.well-known/{name}")).ok();
        let authority = self.first::<Authority>([
            well_known(issuer, "oauth-authorization-server", path),
            well_known(issuer, name, path),
            after_path,
        ])?;
        let authority = authority.ok_or_else(|| {
            failed(&format!("{issuer} offers no OAuth login"))
                .hint("If the server takes a key, give it a `secret`.")
        })?;
        if authority.issuer.trim_end_matches('/') != issuer.as_str().trim_end_matches('/') {
            return Err(failed(&format!("{issuer} claims to be {}", authority.issuer)));
        } else if !authority.code_challenge_methods_supported.iter().any(|it| it == "S256") {
            return Err(failed(&format!(
                "{issuer} does not offer PKCE, without which the code could be stolen"
            )));
        }
        self.check(&authority.authorization_endpoint).and(self.check(&authority.token_endpoint))?;
        let scopes =
            scope.map_or(scopes_supported, |it| it.split_whitespace().map(str::to_owned).collect());
        Ok(Discovered { resource, scopes, authority })
    }

    /// Registers cas as a client (RFC 7591), and returns its id and any secret.
    pub fn register(
        &self,
        authority: &Authority,
        redirect: &Url,
    ) -> Result<(String, Option<String>), Error> {
        let by_hand = "Register an application there, and give its id with --client-id and its port with --port.";
        let url = authority
            .registration_endpoint
            .as_ref()
            .ok_or_else(|| failed("the server does not register clients").hint(by_hand))?;
        let client = json!({
            "client_name": "cas",
            "application_type": "native",
            "redirect_uris": [redirect],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": "none",
        });
        let response = self.send(url, Some(client))?;
        let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let [id, secret] =
            ["client_id", "client_secret"].map(|key| answer[key].as_str().map(str::to_owned));
        let refused = || {
            failed(&format!(
                "the server did not register cas: {} {}",
                response.status(),
                answer["error"]
            ))
            .hint(by_hand)
        };
        Ok((id.filter(|_| response.status().is_success()).ok_or_else(refused)?, secret))
    }
}
