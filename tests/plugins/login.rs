//! OAuth logins: the host gets, keeps and renews a token, and the plugin never sees it.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::{Position, Url};

use super::capabilities::probing;
use crate::harness::{
    Cas, Ran, Reply, Server, has,
    plugins::{PROBE, guest, manifest},
};

const DEVICE_CODE: &str = "flow = 'device-code', device-url";
const PKCE: &str = "flow = 'pkce', authorize-url";
const LOG_IN: &str = "cas plugin login acme/probe";

/// A login's site, and the service that takes its tokens.
struct Sites {
    site: Server,
    service: Server,
}

impl Sites {
    /// The site answers each request for tokens with the next of `answers`. The service repeats
    /// the token that it gets.
    fn new(answers: Vec<Value>) -> Self {
        let answers = std::sync::Mutex::new(answers.into_iter());
        let site = Server::new(move |request| {
            let answer = match request.path.as_str() {
                "/start" => json!({
                    "device_code": "device-1", "user_code": "AB\u{1b}CD", "expires_in": 600,
                    "verification_uri": "https://login.example/enter", "interval": 1,
                }),
                _ => answers.lock().unwrap().next().unwrap(),
            };
            Reply::status(if answer["error"].is_null() { 200 } else { 400 }, answer)
        });
        let service = Server::new(|request| Reply::body(&request.headers["authorization"]));
        Self { site, service }
    }

    fn rights(&self, flow: &str) -> String {
        let (site, service) = (&self.site.url, &self.service.url);
        format!(
            "http = ['{service}']\n[[capabilities.secrets]]\nenv = 'ACME'\norigin = '{service}'\n\
             header = 'authorization'\noauth = {{ {flow} = '{site}/start', \
             token-url = '{site}/token', client-id = 'cas', scopes = ['chat'] }}"
        )
    }

    /// Installs the probe, and grants it the login.
    fn granted(&self, flow: &str) -> Cas {
        let cas = probing(Cas::new().set("ACME", "a-key-of-the-user"), &self.rights(flow));
        cas.plugin("grant probe login:ACME").ok();
        cas
    }

    fn fetch(&self, cas: &Cas) -> Ran {
        cas.say(&format!("/probe fetch {}", self.service.url))
    }

    fn tokens_received(&self) -> Vec<String> {
        self.service.requests().iter().map(|it| it.headers["authorization"].clone()).collect()
    }
}

fn tokens(access: &str, refresh: &str, seconds: u32) -> Value {
    json!({
        "access_token": access, "refresh_token": refresh, "expires_in": seconds,
        "token_type": "Bearer",
    })
}

/// Returns to cas as a browser would, and returns the response.
fn come_back(redirect: &str, query: &str) -> String {
    let url = Url::parse(redirect).unwrap();
    assert_eq!(url.host_str(), Some("127.0.0.1"));
    let mut stream = TcpStream::connect(&url[Position::BeforeHost..Position::AfterPort]).unwrap();
    write!(stream, "GET {}?{query} HTTP/1.1\r\n\r\n", url.path()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn a_device_code_login_gives_a_long_token_that_only_the_service_sees() {
    let long = "0123456789".repeat(900);
    let pending = json!({ "error": "authorization_pending" });
    let sites = Sites::new(vec![pending, tokens(&long, "refresh-1", 3600)]);
    let cas = sites.granted(DEVICE_CODE);
    sites.fetch(&cas).exits(1).says(LOG_IN);

    cas.plugin("login probe").ok().says("https://login.example/enter and enter the code AB?CD");
    let requests = sites.site.requests();
    assert_eq!((&*requests[0].form["client_id"], &*requests[0].form["scope"]), ("cas", "chat"));
    assert_eq!(requests[2].form["device_code"], "device-1");
    assert!(requests[2].at - requests[1].at >= Duration::from_secs(1));
    sites.fetch(&cas).ok().prints(&format!("{}\n", "*".repeat(long.len())));
    assert_eq!(sites.tokens_received(), [long.as_str()]);
    cas.say(&format!("/probe fetch {}/token", sites.site.url)).exits(3);

    has(&cas.read("home/.cas/secrets.toml"), &long);
    cas.plugin("remove probe").ok();
    assert!(!cas.read("home/.cas/secrets.toml").contains("login:"));
}

#[test]
fn a_pkce_login_takes_only_its_own_state_and_proves_its_challenge() {
    let sites = Sites::new(vec![tokens("the-access-token", "refresh-1", 3600)]);
    let cas = sites.granted(PKCE);
    let mut login = cas.spawn(&["plugin", "login", "probe"]);
    let mut lines = BufReader::new(login.stderr.take().unwrap()).lines().map(Result::unwrap);
    let page = lines.find(|line| line.starts_with(&sites.site.url)).unwrap();
    let query: HashMap<String, String> =
        Url::parse(&page).unwrap().query_pairs().into_owned().collect();
    let (redirect, state) = (&query["redirect_uri"], &query["state"]);
    let of_another = come_back(redirect, "code=other&state=other");
    let own = come_back(redirect, &format!("code=code-1&state={state}"));
    Ran::from(login).ok();
    has(&of_another, "400 Bad Request");
    has(&own, "200 OK");

    let form = &sites.site.requests()[0].form;
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&form["code_verifier"]));
    assert_eq!((&*query["code_challenge_method"], &query["code_challenge"]), ("S256", &challenge));
    assert_eq!((&*form["code"], &form["redirect_uri"]), ("code-1", redirect));
    sites.fetch(&cas).ok();
    assert_eq!(sites.tokens_received(), ["the-access-token"]);
    cas.plugin("logout probe").ok().says("is logged out");
    sites.fetch(&cas).exits(1).says(LOG_IN);
}

#[test]
fn an_expired_token_is_renewed_with_the_newest_refresh_token() {
    let sites = Sites::new(vec![
        tokens("access-1", "refresh-1", 0),
        tokens("access-2", "refresh-2", 0),
        json!({ "error": "invalid_grant", "error_description": "refresh-2 is revoked" }),
    ]);
    let cas = sites.granted(DEVICE_CODE);
    cas.plugin("login probe").ok();
    sites.fetch(&cas).ok();
    let expired = sites.fetch(&cas).exits(1).says(LOG_IN);
    assert!(!expired.stderr.contains("refresh-2"));
    assert_eq!(sites.tokens_received(), ["access-2"]);
    let requests = sites.site.requests();
    let used: Vec<&str> = requests[2..].iter().map(|it| &*it.form["refresh_token"]).collect();
    assert_eq!(used, ["refresh-1", "refresh-2"]);
}

#[test]
fn a_login_needs_the_grant_the_policy_and_the_user_s_yes() {
    let refusal = json!({ "error": "access_denied", "error_description": "no\u{1b}[2J" });
    let sites = Sites::new(vec![refusal]);
    let (site, service) = (&sites.site.url, &sites.service.url);
    let cas = probing(Cas::new(), &sites.rights(DEVICE_CODE)).under("");
    let words = format!("log in at {site} for \"chat\", and have the token sent to {service}");
    cas.plugin("grant probe").ok().says(&words);
    cas.plugin("login probe").exits(3).says("login:ACME");
    cas.plugin("grant probe login:ACME").ok();
    cas.own_policy(&format!("ceiling.http = ['{service}']"));
    cas.plugin("login probe").exits(3).says("ceiling.http");
    cas.own_policy(&format!("ceiling.secrets = ['ACME@{service}']"));
    cas.plugin("login probe").exits(3).says("ceiling.secrets");
    assert!(sites.site.requests().is_empty());

    cas.own_policy("");
    cas.plugin("login probe").exits(1).says("access_denied: no?[2J");
    sites.fetch(&cas).exits(1).says(LOG_IN);
}

#[test]
fn a_release_that_moves_the_token_address_needs_new_consent_and_a_new_login() {
    let sites = Sites::new(vec![tokens("access-1", "refresh-1", 3600)]);
    let cas = sites.granted(DEVICE_CODE);
    cas.plugin("login probe").ok();
    let moved = format!("{PROBE}{}", sites.rights(DEVICE_CODE).replace("/token", "/moved"));
    cas.package("it.wasm", &guest("probe"), &manifest("acme/probe", "1.1.0", &moved), "acme");
    cas.plugin("update probe --yes").ok();
    sites.fetch(&cas).exits(3).says("login:ACME");
    cas.plugin("grant probe login:ACME").ok();
    sites.fetch(&cas).exits(1).says(LOG_IN);
    assert!(sites.service.requests().is_empty());
}
