//! HTTPS, and a real `docker-registry`.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    process::{Child, Stdio},
};

use serde_json::{Value, json};

use crate::harness::{BINARY, Cas, Ran, Reply, Server, eventually, tls::Tls, tmux::Tmux};

/// `ada` and `correct horse`, hashed with bcrypt and in Docker's base64.
const HTPASSWD: &str = "ada:$2y$05$EMlhCIgQDLa9k3fhOmO5cORTlUgdlk89CWTZd3ok97MYfG9x6qJwS";
const AUTH: &str = "YWRhOmNvcnJlY3QgaG9yc2U=";

struct Registry {
    process: Child,
    host: String,
}

impl Registry {
    fn start(cas: &Cas, mut config: Value) -> Self {
        let host = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        config["version"] = json!("0.1");
        config["storage"] = json!({ "filesystem": { "rootdirectory": cas.path("registry") } });
        config["http"]["addr"] = json!(host);
        let file = cas.write("registry.yml", config.to_string());
        let mut command = cas.command("docker-registry");
        let process = command.arg("serve").arg(file).stdout(Stdio::null()).stderr(Stdio::null());
        let registry = Self { process: process.spawn().unwrap(), host };
        eventually("the registry", || TcpStream::connect(&registry.host).is_ok());
        registry
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_registry_serves_a_policy_and_the_plugin_that_it_requires() {
    let cas = Cas::new();
    let registry = Registry::start(&cas, json!({}));
    let [plugin, policy] =
        ["acme/hello", "it/policy"].map(|it| format!("oci://{}/{it}", registry.host));
    cas.hello("hello.wasm", "1.0.0", "", "acme");
    cas.plugin(&format!("publish hello.wasm {plugin}")).ok();
    let rules =
        format!("plugins = {{ required = ['acme/hello'], sources.'acme/hello' = '{plugin}' }}");
    cas.write(
        "project/p.toml",
        format!("schema = 1\n{rules}\ntrust.publishers.acme = [{}]", cas.public_key("acme")),
    );
    cas.key("it").run(&["policy", "sign", "p.toml", "--key", "it.key", "--out", "signed"]).ok();
    cas.run(&["policy", "publish", "p.toml", &policy]).exits(2).says("not a signed policy");
    cas.run(&["policy", "publish", "signed", &policy]).ok();
    cas.system_policy(&format!("[remote]\nurl = '{policy}'\nkeys = [{}]", cas.public_key("it")));
    cas.run(&["policy", "refresh"]).ok();
    cas.say("/hello").ok().prints("1.0.0\n");
}

#[test]
fn a_registry_serves_releases_updates_statements_and_locked_digests() {
    let cas = Cas::new().trusting("acme").set("HTTP_PROXY", "http://127.0.0.1:1");
    let registry = Registry::start(&cas, json!({}));
    let repository = format!("oci://{}/acme/hello", registry.host);
    let publish = |version: &str, flag: &str| {
        cas.hello("hello.wasm", version, if flag.is_empty() { "" } else { "state = 1" }, "acme");
        cas.plugin(&format!("publish hello.wasm {repository}{flag}"))
    };
    cas.plugin(&format!("install {repository}")).exits(1).says("there is no oci://");
    publish("1.9.0", "").ok().says("hello:1.9.0");
    cas.plugin(&format!("install {repository}:1.9.0 --yes")).ok();
    cas.plugin("lock").ok();

    let get = |path: &str| {
        let mut curl = cas.command("curl");
        curl.args([
            "--noproxy",
            "*",
            "-sf",
            "-H",
            "Accept: application/vnd.oci.image.manifest.v1+json",
        ]);
        Ran::from(
            curl.arg(format!("http://{}/v2/acme/hello/{path}", registry.host)).spawn().unwrap(),
        )
        .ok()
        .json()
    };
    let manifest = get("manifests/1.9.0");
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(manifest["layers"][0]["mediaType"], "application/wasm");
    let config = get(&format!("blobs/{}", manifest["config"]["digest"].as_str().unwrap()));
    assert_eq!(
        (&config["os"], &config["layerDigests"][0]),
        (&json!("wasip2"), &manifest["layers"][0]["digest"])
    );

    publish("1.9.0", " --json").exits(3).says("published already");
    publish("1.9.0", " --force").ok();
    publish("2.0.0-beta", "").ok();
    publish("1.10.0", "").ok();
    cas.plugin("update").ok();
    cas.say("hello").ok().prints("1.10.0\n");

    cas.plugin("statement revoke-release hello.wasm --publisher acme --key acme.key --file s.json")
        .ok();
    cas.plugin(&format!("publish s.json {repository}")).ok();
    cas.plugin("update")
        .exits(3)
        .says("stopped: acme/hello 1.10.0")
        .says("1.9.0 would be a downgrade");
    cas.plugin("statement revoke-key acme.key.pub --publisher acme --key acme.key --file t.json")
        .ok();
    cas.plugin(&format!("publish t.json {repository}")).exits(3).says("do not go on from");
    let lock = cas.read("project/cas-plugins.lock");
    cas.write("project/moved.lock", lock.replacen("/acme/hello:", "/acme/other:", 1));
    cas.plugin("install --lock moved.lock").exits(2).says("another repository");
    cas.plugin("install --lock").ok();
    assert_eq!(cas.plugin("info hello --json").json()["requested"], json!(["command:hello"]));

    cas.hello("hello.wasm", "1.11.0", "", "acme");
    cas.plugin("pack in.wasm --out bare.wasm").ok();
    cas.plugin(&format!("publish bare.wasm {repository}")).exits(3).says("not signed");
    cas.plugin(&format!("publish hello.wasm {repository}")).ok();
    cas.plugin("update").ok();
    drop(registry);
    cas.plugin("update").exits(1).says("cannot reach");
    cas.plugin("rollback hello").ok();
    cas.say("hello").ok().prints("1.9.0\n");
}

#[test]
fn a_private_registry_takes_docker_s_credentials_over_tls() {
    let (cas, tls) = (Cas::new().trusting("acme"), Tls::new());
    let config = json!({
        "auth": { "htpasswd": { "realm": "test", "path": cas.write("htpasswd", HTPASSWD) } },
        "http": { "tls": {
            "certificate": cas.write("cert.pem", &tls.certificate_pem),
            "key": cas.write("key.pem", &tls.key_pem),
        } },
    });
    let registry = Registry::start(&cas, config);
    let (host, ca) = (&registry.host, cas.write("ca.pem", &tls.ca_pem));
    let [publish, install] =
        ["publish hello.wasm", "install --yes"].map(|verb| format!("{verb} oci://{host}/hello"));
    cas.hello("hello.wasm", "1.0.0", "", "acme");
    cas.plugin(&publish).exits(1).says("CAS_CA_FILE");
    let cas = cas.set("CAS_CA_FILE", ca.to_str().unwrap());
    cas.plugin(&publish).exits(1).says(&format!("docker login {host}"));
    cas.write(
        "home/.docker/config.json",
        json!({ "auths": { host: { "auth": AUTH } } }).to_string(),
    );
    cas.plugin(&publish).ok();

    cas.write(
        "home/.docker/config.json",
        json!({ "auths": { host: { "auth": "YTpi" } } }).to_string(),
    );
    cas.plugin(&install).exits(1).says("docker login");
    let answer = json!({ "Username": "ada", "Secret": "correct horse" });
    let helper = cas
        .write("bin/docker-credential-test", format!("#!/bin/sh\ncat >/dev/null; echo '{answer}'"));
    fs::set_permissions(helper, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    cas.write("home/.docker/config.json", json!({ "credsStore": "test" }).to_string());
    let path = format!("{}:{}", cas.path("bin").display(), cas.env["PATH"]);
    let cas = cas.set("PATH", &path);
    cas.plugin(&install).ok();
    cas.say("hello").ok().prints("1.0.0\n");
}

#[test]
fn a_registry_whose_answer_never_ends_is_given_up() {
    let server = Server::new(|request| match &*request.path {
        "/v2/" => Reply::body("{}"),
        _ => (0..600).fold(Reply::body(""), |reply, _| reply.pause(1000).then(" ")),
    });
    let source = server.url.replace("http", "oci");
    Cas::new().plugin(&format!("install {source}/hello")).exits(1).says("has not ended after 20 s");
}

#[test]
fn a_web_server_serves_a_package_with_progress_and_never_leads_off_https() {
    let (cas, tls, plain) = (Cas::new().trusting("acme"), Tls::new(), Server::saying(&[""]));
    cas.hello("hello.wasm", "1.0.0", "", "acme");
    let (folder, away, gate) =
        (cas.path("project"), plain.url.clone(), crate::harness::server::Gate::default());
    let held = gate.clone();
    let server = Server::start(Some(tls.server), move |request| match &*request.path {
        "/latest" => Reply::status(302, "").header("location", "/hello.wasm"),
        "/away" => Reply::status(302, "").header("location", &away),
        "/cut" => Reply::body("\0asm").abort(),
        "/slow" => Reply::body("").hold(&held),
        "/huge" => (0..129).fold(Reply::body(""), |reply, _| reply.then(vec![0; 1 << 20])),
        path => fs::read(folder.join(&path[1..]))
            .map_or(Reply::status(404, ""), |it| Reply::body("").then(it)),
    });
    let ca = cas.write("ca.pem", &tls.ca_pem);
    let cas = cas.set("CAS_CA_FILE", ca.to_str().unwrap());
    let install = |path: &str| cas.plugin(&format!("install --yes {}/{path}", server.url));
    install("none").exits(1).says("404");
    install("cut").exits(1).says("failed");
    install("huge").exits(3).says("limit of 128 MiB");
    install("away").exits(1);
    assert!(plain.requests().is_empty());
    let tmux = Tmux::running(&cas, &format!("'{BINARY}' plugin install {}/slow", server.url));
    tmux.wait("downloading https://");
    gate.open();
    tmux.ended(3);

    install("latest").ok();
    cas.key("new").plugin("statement rotate new.key --publisher acme --key acme.key").ok();
    cas.hello("hello.wasm", "2.0.0", "", "new");
    cas.plugin("update").ok();
    cas.say("hello").ok().prints("2.0.0\n");
}

/// A package of some 20 MB, in `big.wasm`.
fn big_package(cas: &Cas) {
    const SIZE: [u8; 4] = [0x80, 0x80, 0x80, 0x0a];
    let custom_section = [&[0][..], &SIZE, b"\x01x", &vec![7; (20 << 20) - 2]].concat();
    let wasm = [crate::harness::plugins::program("big", ""), custom_section].concat();
    let manifest =
        crate::harness::plugins::manifest("acme/big", "1.0.0", "commands = [{ name = 'big' }]");
    cas.package("big.wasm", &wasm, &manifest, "acme");
}

#[test]
fn a_large_package_is_published_in_one_request_with_a_token_or_else_in_chunks() {
    for most_bytes in [usize::MAX, 5 << 20] {
        let server = Server::new(move |request| {
            let size: usize =
                request.headers.get("content-length").map_or(0, |it| it.parse().unwrap());
            let authorization = request.headers.get("authorization").map_or("", String::as_str);
            let challenge = format!(
                "Bearer realm=\"http://{}/token\",scope=\"repository:big:push\"",
                request.headers["host"]
            );
            match &*request.path {
                "/token?scope=repository%3Abig%3Apush" if authorization.ends_with(AUTH) => {
                    Reply::body(json!({ "token": "T" }))
                }
                _ if authorization != "Bearer T" => {
                    Reply::status(401, "").header("www-authenticate", &challenge)
                }
                _ if size > most_bytes => Reply::status(413, ""),
                _ if request.headers.contains_key("content-range") && most_bytes == usize::MAX => {
                    Reply::status(405, "")
                }
                path if path.contains("manifests") && size == 0 => Reply::status(404, ""),
                _ => Reply::status(202, "").header("location", "/upload?state=1"),
            }
        });
        let (cas, host) = (Cas::new(), server.url.replace("http://", ""));
        cas.write(
            "home/.docker/config.json",
            json!({ "auths": { &host: { "auth": AUTH } } }).to_string(),
        );
        big_package(&cas);
        cas.plugin(&format!("publish big.wasm oci://{host}/big")).ok();
        let chunks =
            server.requests().iter().filter(|it| it.headers.contains_key("content-range")).count();
        assert_eq!(chunks, if most_bytes == usize::MAX { 0 } else { 6 });
    }
    let cas = Cas::new().trusting("acme");
    let registry = Registry::start(&cas, json!({}));
    big_package(&cas);
    cas.plugin(&format!("publish big.wasm oci://{}/big", registry.host)).ok();
    cas.plugin(&format!("install --yes oci://{}/big", registry.host)).ok();
    cas.say("/big").ok().prints("big\n");
}

#[test]
fn every_reply_of_a_registry_has_a_size_limit() {
    let flood = |status| Reply::status(status, "").flood(&" ".repeat(1 << 16));
    for (flooded, status) in [("tags", 200), ("manifests", 200), ("manifests", 500), ("token", 200)]
    {
        let server = Server::new(move |request| match &*request.path {
            "/v2/" => Reply::body("{}"),
            path if path.contains(flooded) => flood(status),
            _ if flooded == "token" => {
                Reply::status(401, "").header("www-authenticate", "Bearer realm=\"/token\"")
            }
            _ => Reply::status(404, ""),
        });
        let source = server.url.replace("http", "oci");
        let ran = Cas::new().plugin(&format!("install {source}/hello")).says("4 MiB");
        assert_ne!(ran.status, Some(0));
    }
}
