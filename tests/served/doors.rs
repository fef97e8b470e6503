//! Who may connect over TCP, and to what.

use std::{
    io::{Read, Write},
    net::TcpStream,
    os::unix::fs::PermissionsExt,
};

use serde_json::{Value, json};

use super::{curl, grpcurl, has};
use crate::harness::{Cas, PATIENCE, Ran, Server, backend::Backend, eventually, tls::Tls};

const SCHEMA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../protocol/grpc");

/// `ListSessions` by gRPC-Web, with these headers.
fn list(cas: &Cas, backend: &Backend, headers: &[&str]) -> String {
    let (url, body) = (
        format!("{}/cas.v1.Workbench/ListSessions", backend.told("url")),
        cas.write("empty", [0; 5]),
    );
    let body = format!("@{}", body.display());
    let headers = headers
        .iter()
        .chain(&["content-type: application/grpc-web+proto"])
        .flat_map(|it| ["-H", it]);
    curl(cas, &Vec::from_iter(headers.chain(["--data-binary", &body, &url])))
}

fn bearer(backend: &Backend) -> String {
    format!("authorization: Bearer {}", backend.told("token"))
}

#[test]
fn grpcurl_drives_a_session_from_the_schema_and_by_reflection() {
    let cas = Cas::with(&Server::saying(&["# Trip\n\nTo the sea.\n"]));
    let backend = cas.web(&[]);
    let (token, schema) = (bearer(&backend), ["-import-path", SCHEMA, "-proto", "cas.proto"]);
    let try_call = |method: &str, body: Value| {
        let (method, body) = (format!("cas.v1.{method}"), body.to_string());
        grpcurl(
            &cas,
            &[&schema[..], &["-plaintext", "-H", &token, "-d", &body, backend.address(), &method]]
                .concat(),
        )
    };
    let call =
        |method: &str, body: Value| try_call(&format!("Workbench/{method}"), body).ok().json();
    let session = call("OpenSession", json!({ "create": true }))["session"].clone();
    let context = json!({ "session": session, "requestId": 1 });
    call(
        "Send",
        json!({ "context": context, "prompt": { "text": "write a document about a trip" } }),
    );
    let tab = call("Wait", json!({ "context": context }))["tab"]["tab"]["id"].clone();
    let context = json!({ "session": session });
    call(
        "WriteTab",
        json!({ "context": context, "tab": tab, "base": 1, "text": "# Trip\n\nTo the hills.\n" }),
    );
    has(
        call("DiffTab", json!({ "context": context, "tab": tab }))["text"].as_str().unwrap(),
        "-To the sea.\n+To the hills.",
    );
    assert_eq!(cas.cat(tab.as_str().unwrap()), "# Trip\n\nTo the hills.\n");
    for method in ["Backend/Stop", "Backend/Listen"] {
        try_call(method, json!({})).says("PermissionDenied").says("local socket");
    }

    let socket = format!("unix://{}", cas.path("home/.cas/backend/socket").display());
    for args in [vec!["-H", &token, backend.address()], vec!["-authority", "localhost", &socket]] {
        let listed = grpcurl(
            &cas,
            &[&["-plaintext"], &args[..], &["cas.v1.Workbench/ListSessions"]].concat(),
        );
        assert_eq!(listed.ok().json()["sessions"][0]["id"], session);
    }
}

#[test]
fn every_method_refuses_a_missing_or_wrong_token() {
    let cas = Cas::new();
    let backend = cas.web(&[]);
    let schema = ["-import-path", SCHEMA, "-proto", "cas.proto"];
    let listed =
        |name: &[&str]| grpcurl(&cas, &[&schema[..], &["list"], name].concat()).ok().stdout;
    let methods: String = listed(&[]).lines().map(|service| listed(&[service])).collect();
    let declared =
        std::fs::read_to_string(format!("{SCHEMA}/cas.proto")).unwrap().matches("  rpc ").count();
    assert_eq!(methods.lines().count(), declared);
    let (longer, shorter) = (bearer(&backend) + "0", bearer(&backend)[..40].to_owned());
    for header in ["x-nothing: here", &longer, &shorter] {
        for method in methods.lines() {
            let args =
                [&schema[..], &["-plaintext", "-H", header, backend.address(), method]].concat();
            grpcurl(&cas, &args).says("Code: Unauthenticated");
        }
        grpcurl(&cas, &["-plaintext", "-H", header, backend.address(), "list"])
            .says("Unauthenticated");
        has(&list(&cas, &backend, &[header]), "HTTP/1.1 401");
    }
    assert_eq!((&cas.status()["sessions"], backend.logged("wrong-token")), (&json!(0), 2));
    has(&list(&cas, &backend, &[&bearer(&backend)]), "grpc-status:0");
    assert!(!cas.read("backend.log").contains(&backend.told("token")[..12]));
}

#[test]
fn guessing_is_limited_and_so_are_connections() {
    let cas = Cas::new();
    let backend = cas.web(&["--token", "right"]);
    for guess in 0..10 {
        has(&list(&cas, &backend, &[&format!("authorization: Bearer {guess}")]), "HTTP/1.1 401");
    }
    has(&list(&cas, &backend, &[&bearer(&backend)]), "HTTP/1.1 429");

    let is_served = |mut stream: &TcpStream| {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let _ = stream.write_all(b"GET /none HTTP/1.1\r\nhost: localhost\r\n\r\n");
        stream.read(&mut [0; 1000]).is_ok_and(|count| count > 0)
    };
    let connections = std::iter::repeat_with(|| TcpStream::connect(backend.address()).unwrap());
    let held: Vec<_> = connections.take(600).take_while(is_served).collect();
    assert_eq!(held.len(), 512);
    cas.put("Notes", "document", "the socket still serves");
    drop(held);
    eventually("a free place", || is_served(&TcpStream::connect(backend.address()).unwrap()));
}

#[test]
fn other_origins_other_names_and_other_versions_are_refused_even_with_the_token() {
    let cas = Cas::new();
    let backend = cas.web(&[]);
    let (token, port) = (bearer(&backend), backend.port());
    let with = |headers: &[&str]| list(&cas, &backend, &[&[&*token], headers].concat());
    has(&with(&[&format!("origin: {}", backend.told("url"))]), "grpc-status:0");
    has(&with(&["host: localhost:9", "origin: http://localhost:9"]), "grpc-status:0");
    for headers in [
        &["origin: https://elsewhere.example"][..],
        &["origin: null"],
        &["origin: http://127.0.0.1:9"],
        &[
            &format!("host: rebound.example:{port}"),
            &format!("origin: http://rebound.example:{port}"),
        ],
        &["host: rebound.example@localhost"],
    ] {
        has(&with(headers), "HTTP/1.1 403");
    }
    has(&curl(&cas, &["-H", "host: rebound.example", backend.told("url")]), "HTTP/1.1 403");
    has(&with(&["cas-version: 9.9.9"]), "cas-code: version");
    let page = curl(&cas, &[backend.told("url")]);
    has(&page, "content-security-policy: default-src 'none';");
    assert!(!page.contains("unsafe-") && !page.contains(backend.told("token")));
}

#[test]
fn the_generated_token_is_private_and_kept_and_a_running_backend_takes_up_the_web() {
    let cas = Cas::new();
    let token = cas.web(&[]).told("token").to_owned();
    let file = cas.path("home/.cas/backend/token");
    assert_eq!((token.len(), file.metadata().unwrap().permissions().mode() & 0o777), (48, 0o600));
    std::fs::write(&file, format!("\u{feff}{token}\r\n\r\n")).unwrap();

    let _backend = cas.serve();
    let link = cas.run(&["web", "--port", "0"]).ok().stdout;
    assert_eq!(link, format!("{}/#token={token}\n", cas.status()["url"].as_str().unwrap()));
    has(&link, "http://127.0.0.1:");
    cas.run(&["web"]).ok().prints(&link);
    cas.run(&["web", "--token", "another"]).exits(2).says("with other settings");
}

#[test]
fn any_address_but_loopback_needs_tls_and_a_long_token() {
    let (cas, tls) = (Cas::new(), Tls::new());
    cas.write("tmp/ca.pem", &tls.ca_pem);
    let certificate =
        cas.write("tmp/cert.pem", format!("\u{feff}{}", tls.certificate_pem.replace('\n', "\r\n")));
    let key = cas.write("tmp/key.pem", &tls.key_pem);
    let [certificate, key] = [&certificate, &key].map(|it| it.to_str().unwrap());
    let refused = |args: &[&str], why: &str| {
        drop(cas.run(&[&["web", "--port", "0"], args].concat()).exits(2).says(why))
    };
    let secure = ["--address", "0.0.0.0", "--tls-cert", certificate, "--tls-key", key];
    refused(&secure[..2], "needs TLS");
    refused(&secure, "--url");
    refused(
        &[&secure[..], &["--url", "https://desk.example", "--token", "short"]].concat(),
        "16 to 1000",
    );
    refused(&["--url", "http://desk.example"], "not an https:// address");
    refused(&["--token", " "], "1 to 1000");
    refused(&["--tls-cert", key, "--tls-key", key], "has no certificate");
    refused(&["--address", "desk.example:80"], "not an IP address");

    let backend = cas.web(&secure[2..]);
    let ca = cas.path("tmp/ca.pem").display().to_string();
    has(&curl(&cas, &["--cacert", &ca, backend.told("url")]), "HTTP/2 200");
    assert!(!curl(&cas, &[&format!("http://{}", backend.address())]).contains("HTTP"));
    grpcurl(
        &cas,
        &["-cacert", &ca, "-H", &bearer(&backend), backend.address(), "cas.v1.Workbench/ListTabs"],
    )
    .ok();
}

#[test]
fn a_policy_forbids_listeners_and_closes_one_that_is_open() {
    let cas = Cas::new().under("[server]\nlisten = 'None'");
    cas.run(&["serve"]).exits(3).says("you may not run a backend: server.listen");
    cas.own_policy("[server]\nlisten = 'socket'");
    cas.run(&["web", "--port", "0"]).exits(3).says("you may not listen on a TCP port");
    cas.own_policy("[server]\nlisten = 'everywhere'");
    cas.run(&["serve"])
        .exits(2)
        .says("policy.toml:3")
        .says("not none, socket, loopback or network");
    cas.own_policy("[server]\nlisten = 'loopback'");
    cas.run(&["web", "--port", "0", "--url", "https://desk.example"])
        .exits(3)
        .says("serve other machines");

    let backend = cas.web(&[]);
    let args = ["-plaintext", "-H", &bearer(&backend), backend.address(), "cas.v1.Workbench/Watch"];
    let watching = cas.command("grpcurl").args(args).spawn().unwrap();
    eventually("the client", || cas.status()["clients"] == 1);
    cas.own_policy("[server]\nlisten = 'socket'");
    has(&list(&cas, &backend, &[&bearer(&backend)]), "HTTP/1.1 403");
    has(&curl(&cas, &[backend.told("url")]), "HTTP/1.1 403");
    Ran::from(watching).says("Unavailable");

    cas.own_policy("[server]\nlisten = 'none'");
    cas.run(&["ws", "list"]).ok().says("Running without the backend: you may not run a backend");
    cas.run(&["serve", "stop"]).ok();
}

#[test]
fn a_connection_that_has_logged_in_cannot_guess_for_others() {
    let cas = Cas::new();
    let backend = cas.web(&["--token", "right"]);
    let url = format!("{}/cas.v1.Workbench/ListTabs", backend.told("url"));
    let headers = ["right".into()].into_iter().chain((0..11).map(|guess| guess.to_string()));
    let headers: Vec<String> =
        headers.map(|token| format!("authorization: Bearer {token}")).collect();
    let each = headers
        .iter()
        .flat_map(|it| ["--next", "-si", "-w", "%{num_connects};", "-d", "", "-H", it, &url]);
    let replies = curl(&cas, &Vec::from_iter(each.skip(1)));
    assert_eq!(
        ["HTTP/1.1 401", "HTTP/1.1 429", "1;"].map(|it| replies.matches(it).count()),
        [10, 1, 1]
    );
}
