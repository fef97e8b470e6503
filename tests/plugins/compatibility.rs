//! Packages and files that were made against an earlier API, and are never rebuilt. They are the
//! guests under `tests/guests` as they were then, and a C program that prints its last argument.

use std::fs;

use crate::harness::{Cas, Server};

const FROZEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/api-0.1");

fn all_of_it_works(cas: Cas, server: &Server) {
    cas.say("preview1 a b").ok().prints("b\n");
    assert!(cas.say("preview2 a").ok().stdout.starts_with("[\"preview2\", \"a\"]\n{"));

    cas.put("Notes", "document", "old");
    cas.write("project/docs/a", "file");
    cas.say("probe progress a; update new; read; tabs; ask b; set c 1; get c; cat docs/a; ls docs; exec sh cat")
        .ok()
        .prints("new\n\n- Notes\n\nHi\n\nSome(\"1\") of [\"c\"]\n\nfile\n\na:file\n\n0 \"in\" \"\"\n");
    cas.say("probe confirm a").exits(3).says("nobody is there");
    cas.script("mine.probe", "from a script");
    cas.say("mine").ok().prints("from a script\n");
    cas.say("schließen").ok().says("closed");

    cas.put("main", "code", "true");
    cas.say("/run").ok().says("ran rogue");
    let cas = cas.set("CAS_PROVIDER", "rogue").set("CAS_MODEL", "drip 2");
    cas.say("hello").ok().prints("..\n");
    cas.set("CAS_MODEL", &format!("fetch {}/page", server.url)).say("hello").exits(1).says("empty");
    assert_eq!(server.requests().pop().unwrap().path, "/page");
}

#[test]
fn packages_statements_and_a_lock_file_of_api_0_1_install_and_run() {
    let server = Server::saying(&["Hi"]);
    let cas = Cas::with(&server);
    cas.run(&["plugin", "trust", "frozen", &format!("{FROZEN}/key.pub")]).ok();
    cas.run(&["plugin", "install", "--yes", "--lock", &format!("{FROZEN}/cas-plugins.lock")]).ok();
    all_of_it_works(cas, &server);
}

#[test]
fn an_index_of_format_1_opens_whole() {
    let server = Server::saying(&["Hi"]);
    let cas = Cas::with(&server);
    cas.write("home/.cas/installed/index.json", fs::read(format!("{FROZEN}/index.json")).unwrap());
    for name in ["probe", "rogue", "preview1", "preview2"] {
        let digest = cas.plugin(&format!("info {name} --json")).ok().json()["digest"].clone();
        let file = format!("home/.cas/installed/packages/{}.wasm", digest.as_str().unwrap());
        cas.write(&file, fs::read(format!("{FROZEN}/{name}.wasm")).unwrap());
    }
    all_of_it_works(cas, &server);
}
