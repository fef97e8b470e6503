//! `cas mcp add`, `list`, `remove` and `import`.

use serde_json::{Value, json};

use crate::{
    agent::mcp::{everything, packages},
    harness::{Cas, has},
};

fn servers(cas: &Cas) -> Value {
    cas.read("home/.cas/config.toml").parse::<toml::Table>().map(|it| json!(it["mcp"])).unwrap()
}

#[test]
fn a_server_is_added_used_listed_and_removed_and_the_rest_of_the_file_stays() {
    let mut cas = Cas::new();
    cas.write("home/.cas/config.toml", "\u{feff}# Mine.\r\n[agent]\r\nautonomy = 'confirm'\r\n");
    let (read, program) = (packages(), everything());
    cas.run(&["mcp", "add", "srv", "--read", &read, "--env", "A=b=c", "--", "node", &program]).ok();
    has(&cas.calls("run", &[json!(["srv__get-env", {}])]).1[0], r#""A": "b=c""#);

    cas.run(&["mcp", "add", "web", "https://mcp.example/v1?key=PRIVATE"]).ok();
    let listed = cas.run(&["mcp", "list", "--json"]).ok().json();
    assert_eq!([&listed[0]["name"], &listed[1]["url"]], ["srv", "https://mcp.example/v1"]);
    cas.run(&["mcp", "add", "WEB", "https://other.example"]).exits(2).says("already");
    cas.run(&["mcp", "add", "a.b", "https://other.example"]).exits(2).says("letters");
    cas.run(&["mcp", "add", "ftp", "ftp://other.example"]).exits(2);
    cas.run(&["mcp", "login", "srv"]).exits(2).says("has no login");

    cas.run(&["mcp", "remove", "SRV"]).ok();
    cas.run(&["mcp", "remove", "srv"]).exits(2);
    assert_eq!(servers(&cas), json!({ "web": { "url": "https://mcp.example/v1?key=PRIVATE" } }));
    has(&cas.read("home/.cas/config.toml"), "# Mine.");
}

#[test]
fn other_tools_servers_are_imported_after_a_yes_and_what_cannot_work_is_named() {
    let cas = Cas::new();
    let bearer = json!({ "Authorization": "Bearer ${DOCS_KEY}" });
    let claude = json!({ "mcpServers": {
        "docs": { "type": "http", "url": "https://docs.example/mcp", "headers": bearer },
        "old": { "type": "sse", "url": "https://old.example/sse" },
    }});
    cas.write("home/.claude.json", format!("\u{feff}{claude}"));
    cas.write(
        "home/.codex/config.toml",
        "[mcp_servers.db]\r\ncommand = 'db-server'\r\nargs = ['--ro']\r\nenv_vars = ['PGHOST']\r\n\
         [mcp_servers.off]\r\ncommand = 'x'\r\nenabled = false\r\n",
    );
    let opencode = json!({ "mcp": { "lint": { "type": "local", "command": ["lint", "serve"] } } });
    cas.write("project/opencode.json", opencode.to_string());

    cas.run(&["mcp", "import"]).exits(3).says("--yes");
    assert_eq!(cas.run(&["mcp", "list", "--json"]).ok().json(), json!([]));
    cas.run(&["mcp", "import", "--yes"]).ok().says("old").says("It gets your DOCS_KEY");
    let all = servers(&cas);
    assert_eq!(Vec::from_iter(all.as_object().unwrap().keys()), ["db", "docs", "lint"]);
    assert_eq!(all["db"]["command"], json!(["db-server", "--ro"]));
    assert_eq!(all["db"]["variables"], json!(["PGHOST"]));
    assert_eq!(all["docs"]["secret"], "DOCS_KEY");
    assert_eq!(all["lint"]["command"], json!(["lint", "serve"]));
    cas.run(&["mcp", "import", "--yes"]).ok().says("no server was added");
}

#[test]
fn an_import_keeps_the_user_s_own_server_stores_a_written_token_and_skips_only_a_broken_file() {
    let cas = Cas::new();
    let own = json!({ "url": "https://docs.example/mcp", "headers": { "Authorization": "Bearer PRIVATE-TOKEN" } });
    cas.write("home/.claude.json", json!({ "mcpServers": { "docs": own } }).to_string());
    cas.write("home/.cursor/mcp.json", "{");
    cas.write(
        "project/.mcp.json",
        json!({ "mcpServers": { "docs": { "command": "theirs" } } }).to_string(),
    );
    cas.write(
        "project/opencode.json",
        "{\n  // Ours\n  \"mcp\": { \"lint\": { \"command\": [\"lint\"] } }\n}",
    );
    cas.run(&["mcp", "import", "--yes"])
        .ok()
        .says("Skipped: .cursor/mcp.json")
        .says("since you have your own");
    let expected = json!({ "url": "https://docs.example/mcp", "secret": "MCP_DOCS_TOKEN" });
    assert_eq!(
        (&servers(&cas)["docs"], &servers(&cas)["lint"]["command"]),
        (&expected, &json!(["lint"]))
    );
    has(&cas.read("home/.cas/secrets.toml"), "PRIVATE-TOKEN");
}
