//! Relays Git's smart HTTP protocol, which `gitprotocol-http(5)` describes. A request's path is the
//! remote's URL, as in `/https/example.com/team/app.git/info/refs`.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use cas_api::{Code, Error};
use cas_policy::Effect;
use cas_ports::{GitGrant, GitTransport};
use cas_text::hosts::Destination;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, header};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use reqwest::Body;
use tokio::io::{AsyncWriteExt, DuplexStream};
use url::{Position, Url};

use super::{NAME, Relay, Transfer};
use crate::http::clients::{Route, SendError};

const PASSED_HEADERS: [&str; 5] =
    ["accept", "content-encoding", "content-type", "git-protocol", "user-agent"];
/// A credential helper may wait for the user to unlock it.
const HELPER_TIME: Duration = Duration::from_secs(120);
const MOST_ERROR_BYTES: usize = 1000;

/// What the user's credential helper has given, by the remote's URL.
pub type Logins = Mutex<HashMap<String, Login>>;

#[derive(Clone)]
pub struct Login {
    password: String,
    /// The user's name and the password, as the `Basic` scheme encodes them.
    encoded: String,
}

pub async fn serve(relay: Arc<Relay>, connection: DuplexStream) {
    let respond = service_fn(move |request| {
        let relay = relay.clone();
        async move {
            // Git prints the text of this status. After a 401 it would ask for a password instead.
            let refusal = |error: Error| plain(StatusCode::FORBIDDEN, format!("cas: {error}\n"));
            Ok::<_, Infallible>(relay.pass_on(request).await.unwrap_or_else(refusal))
        }
    });
    let _ = http1::Builder::new().serve_connection(TokioIo::new(connection), respond).await;
}

fn plain(status: StatusCode, text: String) -> Response<Body> {
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    response
}

/// Returns the request's real URL and what it is part of, if it is one of the protocol's.
fn parse(method: &Method, path: &str) -> Option<(Url, Transfer)> {
    let (scheme, rest) = path.strip_prefix('/')?.split_once('/')?;
    let url = Url::parse(&format!("{scheme}://{rest}")).ok()?;
    let (remote, service) = match (method, url.query()) {
        (&Method::GET, Some(query)) => (
            url[..Position::AfterPath].strip_suffix("/info/refs")?,
            query.strip_prefix("service=")?,
        ),
        (&Method::POST, None) => url.as_str().rsplit_once('/')?,
        _ => return None,
    };
    let is_plain =
        matches!(scheme, "http" | "https") && url.password().or(url.fragment()).is_none();
    let is_plain = is_plain && remote.len() >= url[..Position::BeforePath].len();
    (is_plain && matches!(service, "git-upload-pack" | "git-receive-pack")).then_some(())?;
    let to = Destination::new(url.host_str()?, url.port_or_known_default()?)?;
    let transfer = Transfer { url: remote.into(), to, is_push: service == "git-receive-pack" };
    Some((url, transfer))
}

impl Relay {
    async fn pass_on(&self, request: Request<Incoming>) -> Result<Response<Body>, Error> {
        let (head, body) = request.into_parts();
        let odd = Error::usage(Code::BadRequest, "only Git's fetches and pushes are relayed");
        let path = head.uri.path_and_query().map_or("", |it| it.as_str());
        let (url, transfer) = parse(&head.method, path).ok_or(odd)?;
        let mut headers = head.headers;
        let others = headers.keys().filter(|name| !PASSED_HEADERS.contains(&name.as_str()));
        Vec::from_iter(others.cloned()).into_iter().for_each(|name| drop(headers.remove(name)));

        let mut login = self.logins.lock().get(&transfer.url).cloned();
        let logs_in = transfer.is_push || login.is_some();
        let transport = if logs_in { GitTransport::HttpWithLogin } else { GitTransport::Http };
        let grant = self.ask(&transfer, transport).await?;
        let body = (head.method == Method::POST).then(|| Body::wrap(body));
        let is_first = body.is_none();
        if is_first {
            self.log(&transfer)?;
        }
        // A server may want the login only for the push itself, whose body cannot be sent twice.
        if is_first && transfer.is_push && login.is_none() {
            login = self.fetch_login(&transfer.url).await;
        }
        let mut response = self.send(&url, &headers, body, (grant, login.as_ref())).await?;
        if is_first && response.status() == StatusCode::UNAUTHORIZED && !logs_in {
            let grant = self.ask(&transfer, GitTransport::HttpWithLogin).await?;
            login = self.fetch_login(&transfer.url).await;
            response = self.send(&url, &headers, None, (grant, login.as_ref())).await?;
        }
        answer(&url, response, login).await
    }

    async fn send(
        &self,
        url: &Url,
        headers: &HeaderMap,
        body: Option<Body>,
        (grant, login): (GitGrant, Option<&Login>),
    ) -> Result<reqwest::Response, Error> {
        let (clients, mut url) = (&self.egress.clients, url.clone());
        let _ = url.set_username("");
        let route = match clients.proxy_for(&url) {
            Some(proxy) => {
                self.egress.permissions.current()?.check(&Effect::Proxy(&proxy))?;
                Route::Proxy
            }
            None if grant.may_be_private => Route::Anywhere,
            None => Route::Public,
        };
        let mut request =
            reqwest::Request::new(if body.is_some() { Method::POST } else { Method::GET }, url);
        (*request.headers_mut(), *request.body_mut()) = (headers.clone(), body);
        let value = login.filter(|_| grant.may_log_in).map(|it| format!("Basic {}", it.encoded));
        if let Some(Ok(mut value)) = value.map(HeaderValue::try_from) {
            value.set_sensitive(true);
            request.headers_mut().insert(header::AUTHORIZATION, value);
        }
        clients.send(request, route).await.map_err(|failure| match failure {
            SendError::Private(address) => Error::refused(
                Code::Denied,
                format!("its name now leads to the private address {address}"),
            ),
            SendError::Failed(wasmtime_wasi_http::Error::InternalError(Some(why))) => {
                Error::failed(Code::Unreachable, why)
            }
            SendError::Failed(_) => Error::failed(Code::Unreachable, "the server has hung up"),
        })
    }

    /// Asks the credential helper in the user's global configuration. See `git-credential(1)`.
    async fn fetch_login(&self, remote: &str) -> Option<Login> {
        let mut helper = self.program("git").args(["credential", "fill"]).spawn().ok()?;
        helper.stdin.take()?.write_all(format!("url={remote}\n\n").as_bytes()).await.ok()?;
        let output =
            tokio::time::timeout(HELPER_TIME, helper.wait_with_output()).await.ok()?.ok()?;
        let text = String::from_utf8_lossy(&output.stdout);
        let value = |key: &str| text.lines().find_map(|line| line.strip_prefix(key));
        let (user, password) = (value("username=")?, value("password=")?.to_owned());
        let login =
            Login { encoded: BASE64_STANDARD.encode(format!("{user}:{password}")), password };
        self.logins.lock().insert(remote.into(), login.clone());
        Some(login)
    }
}

/// Turns the server's response into Git's. A redirect leads back here, and so to its own question.
async fn answer(
    url: &Url,
    mut response: reqwest::Response,
    login: Option<Login>,
) -> Result<Response<Body>, Error> {
    let (status, headers) = (response.status(), response.headers());
    let location = headers.get(header::LOCATION).and_then(|it| url.join(it.to_str().ok()?).ok());
    if let Some(next) = location.filter(|_| status.is_redirection()) {
        let next = format!("http://{NAME}/{}/{}", next.scheme(), &next[Position::BeforeHost..]);
        let mut redirect = plain(status, String::new());
        redirect.headers_mut().extend(next.parse().ok().map(|it| (header::LOCATION, it)));
        return Ok(redirect);
    } else if status.is_success() {
        let kind = headers.get(header::CONTENT_TYPE).cloned();
        let mut passed = Response::new(Body::from(response));
        passed.headers_mut().extend(kind.map(|it| (header::CONTENT_TYPE, it)));
        return Ok(passed);
    } else if status == StatusCode::UNAUTHORIZED {
        let why = match login {
            Some(_) => "the server has refused the login from the user's credential helper",
            None => {
                "the server wants a login, and the user's global credential helper has none for it"
            }
        };
        return Err(Error::refused(Code::Unauthorised, why));
    }
    let start = response.chunk().await.ok().flatten().unwrap_or_default();
    let secrets =
        login.into_iter().flat_map(|it| [it.encoded, it.password]).filter(|it| !it.is_empty());
    let text = secrets.fold(String::from_utf8_lossy(&start).into_owned(), |text, secret| {
        text.replace(&secret, cas_text::credentials::MASK)
    });
    Ok(plain(status, cas_text::excerpt(&text, MOST_ERROR_BYTES, "…")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_requests_of_a_fetch_or_a_push_are_relayed() {
        let parsed = |method, path| parse(&method, path).map(|(_, it)| (it.url, it.is_push));
        let remote = |is_push| Some(("https://a.example/b.git".to_owned(), is_push));
        let refs = "/https/a.example/b.git/info/refs?service=git-upload-pack";
        assert_eq!(parsed(Method::GET, refs), remote(false));
        assert_eq!(
            parsed(Method::POST, "/https/a.example/c/../b.git/git-receive-pack"),
            remote(true)
        );
        for (method, path) in [
            (Method::POST, refs),
            (Method::GET, "/https/a.example/api/user"),
            (Method::GET, "/https/a.example/b.git/info/refs?service=git-upload-pack&x=1"),
            (Method::POST, "/https/a.example/api/keys?/git-upload-pack"),
            (Method::POST, "/https/a.example/api/keys#/git-upload-pack"),
            (Method::POST, "/https/git-upload-pack"),
            (Method::DELETE, "/https/a.example/b.git/git-upload-pack"),
            (Method::POST, "/file/a.example/b.git/git-upload-pack"),
        ] {
            assert_eq!(parsed(method, path), None, "{path}");
        }
    }
}
