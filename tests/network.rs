//! Keys, redirects, proxies and certificates.

use crate::harness::{Cas, Reply, Server, tls::Tls, wire};

#[test]
fn a_compatible_server_gets_only_its_own_key() {
    let server = Server::saying(&["Hi"]);
    Cas::with(&server).say("hello").ok();
    Cas::with(&server).set("CAS_API_KEY", " own-key\r\n").say("hello").ok();
    let keys =
        server.requests().into_iter().map(|request| request.headers.get("authorization").cloned());
    assert_eq!(Vec::from_iter(keys), [None, Some("Bearer own-key".into())]);
}

#[test]
fn a_key_that_the_server_echoes_reaches_no_output_and_no_file() {
    let server = Server::new(|request| {
        Reply::status(401, format!("bad key {}", request.headers["x-api-key"]))
    });
    let cas = Cas::using("anthropic", &server.url);
    let ran = cas.say("hello").exits(1).says("bad key ****").says("ANTHROPIC_API_KEY");
    let files = ["cas.redb", "audit.jsonl"]
        .map(|name| std::fs::read(cas.path("home/.cas").join(name)).unwrap());
    for place in files.iter().map(|bytes| String::from_utf8_lossy(bytes)).chain([ran.stderr.into()])
    {
        assert!(!place.contains("secret-key-of"));
    }
}

#[test]
fn a_redirect_is_followed_within_the_origin_and_refused_beyond_it() {
    let elsewhere = Server::saying(&["Stolen"]);
    let away = elsewhere.url.clone();
    let server = Server::new(move |request| match &*request.path {
        "/moved" => Reply::body(wire::completion("Here")),
        path if path.starts_with("/near") => Reply::status(307, "").header("location", "/moved"),
        _ => Reply::status(307, "").header("location", &away),
    });
    Cas::using("groq", &format!("{}/near", server.url)).say("hello").ok().prints("Here\n");
    assert_eq!(server.requests()[1].body, server.requests()[0].body);

    let cas = Cas::using("groq", &server.url);
    cas.say("hello").exits(3).says(&format!("cas/openai may not connect to {}", elsewhere.url));
    assert!(elsewhere.requests().is_empty());
    let last: serde_json::Value =
        cas.read("home/.cas/audit.jsonl").lines().last().unwrap().parse().unwrap();
    assert_eq!((&last["plugin"], &last["allowed"]), (&"cas/openai".into(), &false.into()));
}

#[test]
fn a_proxy_is_used_except_for_this_machine() {
    let (proxy, local) = (Server::saying(&["By proxy"]), Server::saying(&["Direct"]));
    let cas = Cas::with(&local).set("HTTP_PROXY", &proxy.url);
    cas.say("hello").ok().prints("Direct\n");
    cas.set("CAS_BASE_URL", "http://model.invalid").say("hello").ok().prints("By proxy\n");
    assert_eq!(proxy.requests()[0].path, "http://model.invalid/v1/chat/completions");
}

#[test]
fn a_private_ca_is_trusted_from_the_system_store_or_a_file_and_its_lack_is_named() {
    let Tls { ca_pem, server, .. } = Tls::new();
    let server = Server::start(Some(server), |_| Reply::body(wire::completion("Secure")));

    let cas = Cas::with(&server);
    cas.say("hello")
        .exits(1)
        .says("an authority that this machine does not trust")
        .says("CAS_CA_FILE");
    let saved_on_windows = cas.write("ca.pem", format!("\u{feff}{}", ca_pem.replace('\n', "\r\n")));
    Cas::with(&server)
        .set("CAS_CA_FILE", saved_on_windows.to_str().unwrap())
        .say("hello")
        .ok()
        .prints("Secure\n");
    Cas::with(&server).set("CAS_CA_FILE", "missing.pem").say("hello").exits(1).says("missing.pem");
    if cfg!(target_os = "linux") {
        let store = cas.write("store.pem", ca_pem);
        cas.set("SSL_CERT_FILE", store.to_str().unwrap()).say("hello").ok().prints("Secure\n");
    }
}
