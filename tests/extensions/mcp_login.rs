//! OAuth for MCP servers. The official SDK's example is the real server. It never renews a token and
//! never misbehaves, so a scripted one does those things.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::{Child, Stdio},
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};
use url::Url;

use crate::{
    agent::mcp::packages,
    harness::{
        Cas, Ran, Reply, Server, eventually, has,
        model::{Model, Move},
        tmux::Tmux,
    },
};

struct Example(Child);

impl Example {
    /// Starts the example, and adds it as the server `srv`.
    fn start(cas: &Cas, args: &[&str]) -> Self {
        let listeners = [0, 1].map(|_| TcpListener::bind("127.0.0.1:0").unwrap());
        let [own, of_login] = listeners.map(|it| it.local_addr().unwrap().port());
        let folder = "node_modules/@modelcontextprotocol/sdk/dist/esm/examples/server";
        let mut node = cas.command("node");
        node.arg(format!("{}/{folder}/simpleStreamableHttp.js", packages())).args(args);
        node.env("MCP_PORT", own.to_string()).env("MCP_AUTH_PORT", of_login.to_string());
        let example = Self(node.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        eventually("the example's start", || TcpStream::connect(("127.0.0.1", own)).is_ok());
        cas.run(&["mcp", "add", "srv", &format!("http://localhost:{own}/mcp")]).ok();
        example
    }
}

impl Drop for Example {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// Runs `cas mcp login srv`. `browse` gets the page to open, and returns what the user then pastes.
fn log_in(cas: &Cas, browse: impl FnOnce(&str) -> String) -> Ran {
    let mut command = cas.binary();
    let mut login = command.args(["mcp", "login", "srv"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(login.stderr.take().unwrap());
    let page = (&mut said).lines().map(Result::unwrap).find(|it| it.starts_with("http")).unwrap();
    let _ = writeln!(login.stdin.as_mut().unwrap(), "{}", browse(&page));
    let mut stderr = String::new();
    said.read_to_string(&mut stderr).unwrap();
    Ran { stderr, ..Ran::from(login) }
}

fn curl(cas: &Cas, args: &[&str]) -> String {
    Ran::from(cas.command("curl").args(["-so", "/dev/null"]).args(args).spawn().unwrap())
        .ok()
        .stdout
}

#[test]
fn the_sdk_s_example_is_logged_in_to_here_and_over_ssh_and_its_token_stays_secret() {
    let cas = Cas::new();
    let _example = Example::start(&cas, &["--oauth", "--oauth-strict"]);
    let greet = || cas.say_with("run", r#"/tool srv__greet {"name": "you"}"#);
    let pattern = regex::Regex::new(r#"access[^0-9a-f]+([0-9a-f-]{36})"#).unwrap();
    for way in [&["--location"][..], &["--write-out", "%{redirect_url}"]] {
        cas.say("/ingest srv").exits(1).says("Log in with `cas mcp login http://localhost:");
        log_in(&cas, |page| curl(&cas, &[way, &[page]].concat())).ok().says("logged in");
        greet().ok().prints("Hello, you!\n");
        assert_eq!(cas.run(&["mcp", "list", "--json"]).ok().json()[0]["logged_in"], true);

        let secrets = cas.read("home/.cas/secrets.toml");
        let token = &pattern.captures(&secrets).unwrap()[1];
        for file in ["cas.redb", "audit.jsonl", "config.toml"] {
            let bytes = std::fs::read(cas.path("home/.cas").join(file)).unwrap();
            assert!(!String::from_utf8_lossy(&bytes).contains(token), "{file}");
        }
        cas.run(&["mcp", "logout", "srv"]).ok().says("logged out");
        assert!(!cas.read("home/.cas/secrets.toml").contains(token));
    }
}

#[test]
fn a_server_s_question_is_a_form_under_its_name_and_is_cancelled_with_nobody_there() {
    let cas = Cas::new();
    let _example = Example::start(&cas, &[]);
    let call = r#"/tool srv__collect-user-info {"infoType": "contact"}"#;
    has(&cas.say_with("run", call).ok().stdout, "cancelled by the user");

    let tmux = Tmux::start(&cas);
    tmux.send("/autonomy run").send(call).wait("srv").wait("(1 of 3)").wait("Full Name");
    tmux.press("Enter").wait("(2 of 3)").send("me@acme.example").wait("(3 of 3)").press("Enter");
    // The name is required, so it is asked for again.
    tmux.wait("(1 of 1)").send("A Name").wait(r#""name": "A Name""#);
    assert!(!tmux.screen().contains(r#""phone""#));
    tmux.send(call).wait("Esc declines").press("Escape").wait("No information was collected");
}

/// A server that is its own authorization server. It takes only the token that it gave out last.
struct Scripted {
    server: Server,
    cas: Cas,
    /// The number of the valid token.
    current: Arc<Mutex<u32>>,
}

impl Scripted {
    /// `changes` replaces fields of both of the server's descriptions and of its tokens.
    fn start(changes: Value) -> Self {
        let current = Arc::new(Mutex::new(0));
        let number = current.clone();
        let server = Server::new(move |request| {
            let (url, number) =
                (format!("http://{}", request.headers["host"]), &mut *number.lock().unwrap());
            let mut answer = match &*request.path {
                "/.well-known/oauth-protected-resource/mcp" => {
                    json!({ "resource": format!("{url}/mcp"), "authorization_servers": [format!("{url}/tenant")] })
                }
                "/tenant/.well-known/openid-configuration" => json!({
                    "issuer": format!("{url}/tenant"),
                    "authorization_endpoint": format!("{url}/authorize"),
                    "token_endpoint": format!("{url}/token"),
                    "registration_endpoint": format!("{url}/register"),
                    "code_challenge_methods_supported": ["S256"],
                }),
                "/register" => json!({ "client_id": "client-1" }),
                "/token" => {
                    *number += 1;
                    json!({
                        "access_token": format!("access-token-{number}"), "token_type": "Bearer",
                        "refresh_token": format!("refresh-token-{number}"), "expires_in": 3600,
                    })
                }
                "/mcp"
                    if request.headers.get("authorization")
                        == Some(&format!("Bearer access-token-{number}")) =>
                {
                    return answer_in_protocol(&request.body);
                }
                "/mcp" => {
                    return Reply::status(401, "")
                        .header("www-authenticate", r#"Bearer scope="files:read""#);
                }
                _ => return Reply::status(404, ""),
            };
            answer.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
            Reply::body(answer).header("content-type", "application/json")
        });
        let cas = Cas::new();
        cas.run(&["mcp", "add", "srv", &format!("{}/mcp", server.url)]).ok();
        Self { server, cas, current }
    }

    /// Logs in, and comes back with this query and the login's state.
    fn log_in(&self, query: &str) -> Ran {
        log_in(&self.cas, |page| {
            let page = Url::parse(page).unwrap();
            let own = |key: &str| page.query_pairs().find(|it| it.0 == key).unwrap().1;
            assert_eq!(
                [own("scope"), own("resource")],
                ["files:read", &format!("{}/mcp", self.server.url)]
            );
            format!("{}?state={}&{query}", own("redirect_uri"), own("state"))
        })
    }

    /// Returns the refresh tokens that have been used, each of which must have come with the resource.
    fn renewals(&self) -> Vec<String> {
        let forms =
            self.server.requests().into_iter().filter(|it| it.path == "/token").map(|it| it.form);
        let forms =
            forms.inspect(|it| assert_eq!(it["resource"], format!("{}/mcp", self.server.url)));
        forms.filter_map(|mut it| it.remove("refresh_token")).collect()
    }
}

fn answer_in_protocol(request: &Value) -> Reply {
    let mut answer = json!({ "jsonrpc": "2.0", "id": request["id"] });
    match request["method"].as_str() {
        None => return Reply::status(405, ""),
        _ if request["id"].is_null() => return Reply::status(202, ""),
        Some("initialize") => {
            let info = json!({ "name": "scripted", "version": "1" });
            answer["result"] = json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": info });
        }
        Some("tools/list") => {
            answer["result"] = json!({ "tools": [{ "name": "look", "inputSchema": {} }] })
        }
        Some("tools/call") => {
            answer["result"] = json!({ "content": [{ "type": "text", "text": "seen" }] })
        }
        _ => answer["error"] = json!({ "code": -32601, "message": "no such method" }),
    }
    Reply::body(answer).header("content-type", "application/json")
}

#[test]
fn a_token_is_renewed_when_it_is_refused_or_about_to_expire() {
    let it = Scripted::start(json!({}));
    it.log_in("code=1").ok();
    has(&it.cas.say("/ingest srv").ok().stdout, "srv__look");
    assert!(it.renewals().is_empty());
    for _ in 0..2 {
        *it.current.lock().unwrap() += 10;
        it.cas.say("/ingest srv").ok();
    }
    assert_eq!(it.renewals(), ["refresh-token-1", "refresh-token-12"]);

    let it = Scripted::start(json!({ "expires_in": 0 }));
    it.log_in("code=1").ok();
    it.cas.say("/ingest srv").ok();
    assert_eq!(it.renewals()[0], "refresh-token-1");
    let is_old = |it: &crate::harness::server::Request| {
        it.headers.get("authorization").is_some_and(|it| it.ends_with("token-1"))
    };
    assert!(!it.server.requests().iter().any(is_old));
}

#[test]
fn a_call_whose_token_is_refused_is_made_again_with_a_new_one() {
    let it = Scripted::start(json!({}));
    it.log_in("code=1").ok();
    it.cas.say("/ingest srv").ok();
    let current = it.current.clone();
    let model = Model::new("groq", move |round| {
        *current.lock().unwrap() += 10;
        Move::Say(if round == 0 { json!([["srv__look", {}]]) } else { json!("Done.") })
    });
    model.serving(it.cas).agent("run").ok();
    assert_eq!(model.results(), ["seen"]);
}

#[test]
fn a_login_that_could_lose_the_code_or_the_token_is_refused() {
    for (changes, words) in [
        (json!({ "resource": "https://bank.example/mcp" }), "which is not its address"),
        (json!({ "issuer": "https://other.example" }), "claims to be"),
        (json!({ "code_challenge_methods_supported": ["plain"] }), "does not offer PKCE"),
        (json!({ "token_endpoint": "http://login.example/token" }), "not a safe address"),
        (json!({ "registration_endpoint": null }), "--client-id"),
    ] {
        Scripted::start(changes).cas.run(&["mcp", "login", "srv"]).exits(1).says(words);
    }
    let it = Scripted::start(json!({}));
    it.log_in("code=1&iss=https://other.example").exits(3).says("not from the server");
    it.log_in("code=1&state=other").exits(2);
    it.log_in("error=access_denied").exits(1).says("access_denied");
    assert_eq!(*it.current.lock().unwrap(), 0);
    it.cas.under("mcp.servers = []").run(&["mcp", "login", "srv"]).exits(3).says("mcp.servers");
}
