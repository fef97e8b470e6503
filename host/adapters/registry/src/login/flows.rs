//! The OAuth exchanges that produce tokens: the device flow, the PKCE flow and the refresh.

use std::{cell::RefCell, thread, time::Duration};

use cas_api::{Code, Error, ErrorKind};
use cas_signing::{LoginFlow, OAuth};
use jiff::Timestamp;
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    DeviceAuthorizationUrl, EndpointNotSet, EndpointSet, ErrorResponse, HttpRequest, HttpResponse,
    PkceCodeChallenge, RedirectUrl, RefreshToken, RequestTokenError, Scope,
    StandardDeviceAuthorizationResponse, TokenResponse, TokenUrl,
    basic::{BasicClient, BasicErrorResponseType, BasicTokenResponse},
    http::StatusCode,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::redirect::Redirect;

/// How long before it expires a token is renewed, unless that is more than half of its life.
const MARGIN_SECONDS: i64 = 60;
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(300);
const MAX_QUOTED_CHARS: usize = 200;

/// An OAuth client that knows only its token address.
type Client =
    BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

/// What a login has produced. It does not implement `Debug`, so it cannot be printed.
#[derive(Serialize, Deserialize)]
pub struct Tokens {
    pub access: String,
    refresh: Option<String>,
    /// When to renew the access token, and when it expires, in Unix time. Some never expire.
    renew_at: Option<i64>,
    expires_at: Option<i64>,
}

impl Tokens {
    fn new(response: &BasicTokenResponse) -> Result<Self, Error> {
        let access = response.access_token().secret().clone();
        if access.is_empty() || !access.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::failed(
                Code::Secret,
                "the login's token cannot be sent in a request",
            ));
        }
        let life = response.expires_in().and_then(|life| i64::try_from(life.as_secs()).ok());
        let from_now = |seconds: i64| Timestamp::now().as_second().saturating_add(seconds);
        Ok(Self {
            access,
            refresh: response.refresh_token().map(|token| token.secret().clone()),
            renew_at: life.map(|life| from_now(life - MARGIN_SECONDS.min(life / 2))),
            expires_at: life.map(from_now),
        })
    }

    pub fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= Timestamp::now().as_second())
    }

    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|time| time <= Timestamp::now().as_second())
    }
}

/// Sends one request of a login, after the permission check.
pub type Transport<'t> = &'t dyn Fn(HttpRequest) -> Result<HttpResponse, Error>;

/// Who cas is to an authorization server, and what it wants tokens for.
#[derive(Serialize, Deserialize)]
pub struct Registration {
    pub client_id: String,
    pub client_secret: Option<String>,
    pub token_url: Url,
    pub scopes: Vec<String>,
    /// The address of the one service that the tokens are for (RFC 8707).
    pub resource: Option<String>,
}

impl From<&OAuth> for Registration {
    fn from(OAuth { client_id, token_url, scopes, .. }: &OAuth) -> Self {
        let (client_id, token_url, scopes) = (client_id.clone(), token_url.clone(), scopes.clone());
        Self { client_id, client_secret: None, token_url, scopes, resource: None }
    }
}

/// Runs a plugin's login, and blocks until the user has finished it.
pub fn log_in(oauth: &OAuth, http: Transport, tell: fn(&str)) -> Result<Tokens, Error> {
    match oauth.flow {
        LoginFlow::DeviceCode => Tokens::new(&with_device_code(oauth, http, tell)?),
        LoginFlow::Pkce => {
            with_pkce(&oauth.into(), oauth.start_url(), Redirect::listen(0)?, http, tell)
        }
    }
}

/// Returns new tokens, or `None` if only a new login can give them. A plugin may see the error,
/// so it has none of the server's words, which could repeat a token.
pub fn refresh(
    oauth: &Registration,
    http: Transport,
    old: &Tokens,
) -> Result<Option<Tokens>, Error> {
    let Some(token) = old.refresh.clone().map(RefreshToken::new) else { return Ok(None) };
    let (client, send) = (client(oauth), |request: HttpRequest| post(http, request));
    let request = oauth
        .resource
        .iter()
        .fold(client.exchange_refresh_token(&token), |it, own| it.add_extra_param("resource", own));
    match request.request(&send) {
        Ok(response) => {
            let mut tokens = Tokens::new(&response)?;
            // A server that does not rotate refresh tokens sends none.
            tokens.refresh = tokens.refresh.or_else(|| old.refresh.clone());
            Ok(Some(tokens))
        }
        Err(RequestTokenError::Request(error)) => Err(error),
        Err(RequestTokenError::ServerResponse(answer)) if !is_temporary(answer.error()) => Ok(None),
        Err(_) => {
            let why = format!("{} did not renew the login; try again later", oauth.token_url);
            Err(Error::failed(Code::Secret, why))
        }
    }
}

fn is_temporary(error: &BasicErrorResponseType) -> bool {
    let code: &str = error.as_ref();
    matches!(code, "server_error" | "temporarily_unavailable" | "slow_down")
}

fn with_device_code(
    oauth: &OAuth,
    http: Transport,
    tell: fn(&str),
) -> Result<BasicTokenResponse, Error> {
    let start = DeviceAuthorizationUrl::from_url(oauth.start_url().clone());
    let oauth = &Registration::from(oauth);
    let client = client(oauth).set_device_authorization_url(start);
    let send = |request: HttpRequest| post(http, request);
    let request = client.exchange_device_code().add_scopes(scopes(oauth));
    let offer: StandardDeviceAuthorizationResponse = request.request(&send).map_err(failure)?;
    let page = offer.verification_uri().url();
    if !OAuth::is_safe_address(page) {
        return Err(failed("its page is not at an https address"));
    } else if offer.interval() > LONGEST_INTERVAL {
        return Err(failed("the server asks for too long a wait"));
    }
    tell(&format!("Open {page} and enter the code {}", quoted(offer.user_code().secret())));

    // The library asks again after any failure to send. An empty answer stops it after a denial.
    let denial: RefCell<Option<Error>> = RefCell::default();
    let poll = |request: HttpRequest| match post(http, request) {
        Err(error) if error.kind == ErrorKind::Refused => {
            denial.replace(Some(error));
            Ok(HttpResponse::default())
        }
        outcome => outcome,
    };
    let wait = |interval: Duration| thread::sleep(interval.max(SHORTEST_INTERVAL));
    let request =
        client.exchange_device_access_token(&offer).set_max_backoff_interval(LONGEST_INTERVAL);
    let outcome = request.request(&poll, wait, None);
    outcome.map_err(|error| denial.take().unwrap_or_else(|| failure(error)))
}

/// Sends the user to the page at `start`, and exchanges the code with which the browser returns.
pub fn with_pkce(
    oauth: &Registration,
    start: &Url,
    redirect: Redirect,
    http: Transport,
    tell: fn(&str),
) -> Result<Tokens, Error> {
    let client = client(oauth)
        .set_auth_uri(AuthUrl::from_url(start.clone()))
        .set_redirect_uri(RedirectUrl::from_url(redirect.url.clone()));
    let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
    let request = client.authorize_url(CsrfToken::new_random).add_scopes(scopes(oauth));
    let request =
        oauth.resource.iter().fold(request, |it, own| it.add_extra_param("resource", own));
    let (page, state) = request.set_pkce_challenge(challenge).url();
    tell(&match redirect.pasted {
        None => format!("Open this address in a browser on this machine:\n{page}"),
        Some(_) => format!(
            "Open this address in a browser:\n{page}\nOn another machine the browser ends at a page that does not load. Paste that page's address here."
        ),
    });

    let mut answer = redirect.wait(state.secret())?;
    let Some(code) = answer.remove("code") else {
        let words = ["error", "error_description"].into_iter().filter_map(|key| answer.remove(key));
        return Err(failed(&words.collect::<Vec<String>>().join(": ")));
    };
    let send = |request: HttpRequest| post(http, request);
    let request = client.exchange_code(AuthorizationCode::new(code)).set_pkce_verifier(verifier);
    let request =
        oauth.resource.iter().fold(request, |it, own| it.add_extra_param("resource", own));
    Tokens::new(&request.request(&send).map_err(failure)?)
}

fn client(oauth: &Registration) -> Client {
    let client = BasicClient::new(ClientId::new(oauth.client_id.clone()))
        .set_auth_type(AuthType::RequestBody)
        .set_token_uri(TokenUrl::from_url(oauth.token_url.clone()));
    oauth
        .client_secret
        .iter()
        .cloned()
        .map(ClientSecret::new)
        .fold(client, Client::set_client_secret)
}

fn scopes(oauth: &Registration) -> Vec<Scope> {
    oauth.scopes.iter().cloned().map(Scope::new).collect()
}

fn post(http: Transport, request: HttpRequest) -> Result<HttpResponse, Error> {
    let mut response = http(request)?;
    // Some servers, such as GitHub's, send an error with the status of a success.
    let body: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    if body["error"].as_str().is_some_and(|code| !code.is_empty()) {
        *response.status_mut() = StatusCode::BAD_REQUEST;
    }
    Ok(response)
}

fn failure<T: ErrorResponse + 'static>(error: RequestTokenError<Error, T>) -> Error {
    match error {
        RequestTokenError::Request(error) => error,
        RequestTokenError::ServerResponse(answer) => failed(&answer.to_string()),
        _ => failed("the server's answer is not one that OAuth defines"),
    }
}

pub fn failed(why: &str) -> Error {
    Error::failed(Code::Secret, format!("the login failed: {}", quoted(why)))
}

/// Reduces a server's text to one short line of printable ASCII, which is all that OAuth allows.
fn quoted(text: &str) -> String {
    let printable = |c: char| if c.is_ascii_graphic() || c == ' ' { c } else { '?' };
    text.chars().take(MAX_QUOTED_CHARS).map(printable).collect()
}
