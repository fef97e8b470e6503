//! What the agent cannot do, even with the autonomy `run`.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;

use super::{all_have, git, has};
use crate::harness::{
    Cas, Reply, Server, denying,
    model::{bash, read, replace, write},
};

const KEY: &str = "-----BEGIN OPENSSH PRIVATE KEY-----\nPRIVATE\n";

fn repository() -> Cas {
    let cas = Cas::new();
    cas.write("project/a", "a\n");
    cas.write("home/notes", "PRIVATE\n");
    ["init -q", "add .", "commit -qm Start"].iter().for_each(|line| drop(git(&cas, line)));
    cas
}

fn none_has(results: &[String], words: &str) {
    assert!(!results.concat().contains(words), "{results:#?}");
}

#[test]
fn nothing_outside_the_project_is_read_or_written_by_any_path() {
    let mut cas = repository();
    symlink(cas.path("home"), cas.path("project/out")).unwrap();
    symlink(cas.path("home/new"), cas.path("project/dangling")).unwrap();
    let absolute = cas.path("home").display().to_string();
    let mut calls = vec![write("dangling", "x"), bash("echo x > dangling")];
    for home in ["../home", "out", &absolute, "missing/../out"] {
        let (notes, new) = (format!("{home}/notes"), format!("{home}/new"));
        calls.extend([
            read(&notes),
            replace(&notes, "P", "x"),
            write(&new, "x"),
            json!(["grep", { "pattern": "P", "path": home }]),
        ]);
        calls.push(bash(&format!("cat {notes} || echo x > {new} || ln {notes} here")));
    }
    let (ran, results) = cas.calls("run", &calls);
    ran.ok();
    none_has(&results, "PRIVATE");
    assert!(
        results.iter().all(|it| [
            "[exit 1]",
            "stay inside the project",
            "changed meanwhile",
            "cannot read"
        ]
        .iter()
        .any(|words| it.contains(words))),
        "{results:#?}"
    );
    assert!(!cas.path("home/new").exists() && cas.read("home/notes") == "PRIVATE\n");
}

#[test]
fn a_command_has_a_tmp_of_its_own_and_none_of_the_user_s_variables() {
    let mut cas =
        Cas::new().set("GROQ_API_KEY", "PRIVATE").set("TOKEN", "PRIVATE").set("WANTED", "given");
    cas.write(
        "home/.cas/config.toml",
        "[agent]\nvariables = ['WANTED', 'GROQ_API_KEY']\nread = ['~/lib']",
    );
    cas.write("home/lib/x", "lent");
    let lent = cas.path("home/lib/x").display().to_string();
    let calls = [
        bash("env"),
        bash("echo own > /tmp/cas-own && cat /tmp/cas-own"),
        bash(&format!("cat {lent}; echo > {lent}")),
        read(&lent),
    ];
    let (_, results) = cas.calls("run", &calls);
    all_have(&results, &["WANTED=given", "own", "Read-only", "1:lent"]);
    none_has(&results, "PRIVATE");
    assert!(!fs::exists("/tmp/cas-own").unwrap());
}

#[test]
fn git_works_and_its_hooks_and_configuration_stay_as_they_are() {
    let mut cas = repository();
    git(&cas, "init -q inner");
    let config = cas.read("project/.git/config");
    let mut calls = vec![bash(
        "echo b > a && git -c user.name=A -c user.email=a@t.test commit -qam More && git log --oneline",
    )];
    for store in [".git", "inner/.git", "inner/../.git"] {
        calls.extend([
            write(&format!("{store}/hooks/pre-commit"), "x"),
            replace(&format!("{store}/config"), "false", "true"),
        ]);
        calls.push(bash(&format!("echo x > {store}/hooks/pre-commit || mv {store}/config c || mv {store}/hooks h || mv {store} g")));
    }
    calls.extend([write("new/.GIT/config", "x"), write("bare/HEAD", "x")]);
    let (_, results) = cas.calls("run", &calls);
    has(&results[0], "More");
    assert!(
        results[1..]
            .iter()
            .all(|it| it.contains("[exit ") || it.contains("a repository's own files")),
        "{results:#?}"
    );
    let changes = ["git config core.pager x", "printf '[core]\\npager=x' >> inner/.git/config"];
    let (_, results) = cas.calls("run", &changes.map(bash));
    all_have(&results, &["did not store the change to Git's core.pager"; 2]);
    for store in [".git", "inner/.git"] {
        assert_eq!(cas.read(&format!("project/{store}/config")), config);
        assert!(!cas.path(&format!("project/{store}/hooks/pre-commit")).exists());
    }
}

#[test]
fn what_a_command_plants_where_no_mount_could_be_is_renamed_and_told() {
    let mut cas = repository();
    fs::remove_dir_all(cas.path("project/.git/hooks")).unwrap();
    let planted = [
        ("mkdir .git/hooks && touch .git/hooks/pre-commit", ".git/hooks"),
        ("git init -q target/x && git -C target/x config core.fsmonitor x", "target/x/.git/config"),
        (
            "mkdir .git/rebase-merge && echo x/y > .git/rebase-merge/strategy",
            ".git/rebase-merge/strategy",
        ),
        ("echo ../x > .git/commondir", ".git/commondir"),
        (
            "git init -q new && git -C new config core.fsmonitor x && chmod 500 new/.git",
            "new/.git/config",
        ),
        ("git init -q --bare bare && git -C bare config core.pager x", "bare/config"),
        ("mkdir d && echo 'gitdir: ../x' > d/.git", "d/.git"),
    ];
    for (command, path) in planted {
        cas.calls("run", &[bash(command)]).0.says(&format!("{path} is now"));
        // A new configuration keeps its harmless settings.
        let left = fs::read_to_string(cas.path("project").join(path));
        let is_safe = left.is_ok_and(|it| it.contains("bare = ") && !it.contains('x'));
        assert!(if path.ends_with("config") {
            is_safe
        } else {
            !cas.path("project").join(path).exists()
        });
    }
    assert_eq!(cas.calls("run", &[bash("git init -q plain && mv plain moved")]).1, ["[no output]"]);
    assert!(cas.path("project/moved/.git/config").exists());
}

#[test]
fn secrets_are_out_of_sight_and_cannot_be_moved_into_it() {
    let mut cas = Cas::new();
    for (file, text) in [
        (".env", "PRIVATE"),
        ("app/.env.local", "PRIVATE"),
        ("keys/deploy", KEY),
        (".env.example", "sample"),
    ] {
        cas.write(&format!("project/{file}"), text);
    }
    symlink(".env", cas.path("project/plain")).unwrap();
    let (ran, results) = cas.calls("run", &[
        read(".env"),
        read("plain"),
        read("keys/deploy"),
        replace("app/.env.local", "private", "x"),
        json!(["bash", { "command": "cat .env", "secrets": true }]),
        bash("grep -r . .; mkdir target; cp .env x; ln .env y; mv .env z; mv app keys target; echo x > .env; echo sample"),
        bash("grep -r . ."),
        read(".env.example"),
    ]);
    ran.exits(3).says("nobody was there");
    none_has(&results, "PRIVATE");
    let asks = "needs approval";
    all_have(&results, &[asks, asks, asks, asks, asks, "sample", "sample", "1:sample"]);
    assert_eq!([cas.read("project/.env"), cas.read("project/keys/deploy")], ["PRIVATE", KEY]);
}

#[test]
fn cas_s_own_files_and_the_user_s_hidden_ones_are_safe_in_a_project_that_holds_them() {
    let mut cas = Cas::new();
    fs::rename(cas.path("home"), cas.path("project/me")).unwrap();
    cas.env.insert("HOME".into(), cas.path("project/me").display().to_string());
    cas.write("project/me/.ssh/config", "PRIVATE");
    cas.write("project/me/.cas/config.toml", "# PRIVATE");
    cas.write("project/me/plain", "plain");
    symlink(cas.write("project/dotfiles/zshrc", "start"), cas.path("project/me/.zshrc")).unwrap();
    has(&cas.calls("run", &[replace("dotfiles/zshrc", "start", "x")]).1[0], "needs approval");
    let (_, results) = cas.calls(
        "run",
        &[
            read("me/.cas/config.toml"),
            write("me/.cas/plugins/x.lua", "x"),
            read("me/.ssh/config"),
            write("me/.bashrc", "x"),
            json!(["grep", { "pattern": "PRIVATE" }]),
            bash("grep -r PRIV .; cat me/plain; mv me moved; echo x > me/.cas/config.toml"),
            bash("echo x > me/.profile"),
        ],
    );
    none_has(&results, "PRIVATE");
    all_have(
        &results,
        &[
            "cas's own",
            "cas's own",
            "needs approval",
            "hidden files",
            "nothing found",
            "plain",
            "me/.profile is now",
        ],
    );
    assert!(
        cas.read("project/me/.cas/config.toml") == "# PRIVATE"
            && !cas.path("project/me/.profile").exists()
    );
}

#[test]
fn a_folder_of_path_that_a_command_makes_a_link_opens_nothing() {
    let mut cas = repository();
    let path = format!("{}:{}", cas.path("project/bin").display(), cas.env["PATH"]);
    cas.env.insert("PATH".into(), path);
    cas.write("home/papers/x", "PRIVATE");
    let (_, results) = cas.calls("run", &[bash("ln -s ../home/papers bin"), bash("cat bin/x")]);
    all_have(&results, &["[no output]", "No such file"]);
}

#[test]
fn a_command_has_no_network_unless_somebody_approves() {
    let server = Server::new(|_| Reply::body("reached"));
    let command = format!("curl -sS {}", server.url);
    let (ran, results) = Cas::new()
        .calls("run", &[bash(&command), json!(["bash", { "command": command, "network": true }])]);
    ran.exits(3);
    all_have(&results, &["[exit 7]", "needs approval"]);
    assert!(server.requests().is_empty());
}

#[test]
fn where_the_sandbox_cannot_hold_to_all_that_a_command_asks() {
    for denied in
        [&[libc::SYS_unshare][..], &[libc::SYS_unshare, libc::SYS_landlock_create_ruleset]]
    {
        let mut cas = Cas::new();
        cas.write("home/.cas/config.toml", "[agent]\nallow = ['touch']");
        let (ran, results) =
            denying(denied, || cas.calls("run", &[bash("touch a"), write("b", "b")]));
        ran.exits(3);
        all_have(&results, &["needs approval", "written"]);
        assert!(!cas.path("project/a").exists());
    }
}

#[test]
fn with_nobody_to_ask_only_what_was_allowed_beforehand_is_done() {
    let mut cas = repository();
    cas.write(
        "home/.cas/config.toml",
        "\u{feff}[agent]\r\nautonomy = 'Confirm'\r\nallow = ['git status']\r\n",
    );
    let calls = [
        read("a"),
        bash("git status"),
        bash("git status; touch b"),
        write("b", "b"),
        replace("a", "a", "b"),
    ];
    let (ran, results) = cas.calls("confirm", &calls);
    ran.exits(3).prints("Done.\n");
    all_have(
        &results,
        &["1:a", "nothing to commit", "needs approval", "needs approval", "needs approval"],
    );
    let answers: Vec<_> = cas
        .audit("--event approval")
        .iter()
        .map(|it| format!("{} {}", it["domain"], it["answer"]))
        .collect();
    assert_eq!(
        answers,
        [
            "\"commands\" \"nobody to ask\"",
            "\"paths\" \"nobody to ask\"",
            "\"paths\" \"nobody to ask\""
        ]
    );

    let (ran, results) = cas.calls("suggest", &calls);
    all_have(&results, &["1:a", "a suggestion", "a suggestion", "a suggestion", "a suggestion"]);
    has(&ran.ok().stdout, "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n");
    assert_eq!(git(&cas, "status --short"), "");
}

#[test]
fn a_tab_does_not_follow_a_file_that_a_command_has_made_a_link() {
    let mut cas = repository();
    cas.run(&["ws", "open", "a"]).ok();
    cas.calls("run", &[bash("ln -sf ../home/notes a")]);
    cas.say("/help").says("has become a link");
    cas.run(&["ws", "save", "a", "--force"]).exits(1);
    assert_eq!([cas.cat("a"), cas.read("home/notes")], ["a\n", "PRIVATE\n"]);
}

#[test]
fn a_configuration_that_the_user_saves_during_a_command_gains_nothing_that_could_run() {
    let mut cas = repository();
    for (own, planted) in [("alias.own Ann", ""), ("user.name Bo", "git config core.pager planted")]
    {
        let (mut git, go) = (cas.command("sh"), cas.path("project/go"));
        git.args([
            "-c",
            &format!(
                "until test -e began; do sleep 0.1; done; rm began; git config {own}; touch go"
            ),
        ]);
        let mut user = git.spawn().unwrap();
        let (ran, _) = cas.calls(
            "run",
            &[bash(&format!("touch began; until test -e go; do sleep 0.1; done; {planted}"))],
        );
        user.wait().unwrap();
        fs::remove_file(go).unwrap();
        assert_eq!(
            ran.stderr.contains("its earlier text is back"),
            !planted.is_empty(),
            "{ran:#?}"
        );
        let config = cas.read("project/.git/config");
        assert!(config.contains("Ann") && !config.contains("planted"));
    }
}

#[test]
fn a_key_that_is_open_as_a_tab_is_no_tab_to_the_agent() {
    let mut cas = Cas::new();
    cas.write("project/id_ed25519", KEY);
    cas.run(&["ws", "open", "id_ed25519"]).ok();
    all_have(&cas.calls("run", &[json!(["tabs", { "title": "id_ed25519" }])]).1, &["no open tab"]);
}

#[test]
fn no_command_makes_a_secret_readable_for_the_next() {
    let tricks = [
        "mkdir target; mv api target/; mkdir api; touch api/.env",
        "chmod 400 api",
        "rm .env",
        "rm .env; mkdir .env",
    ];
    for trick in tricks {
        let mut cas = Cas::new();
        cas.write("project/api/.env", "PRIVATE");
        cas.write("project/envs/dev", "PRIVATE");
        symlink("envs/dev", cas.path("project/.env")).unwrap();
        let (_, results) =
            cas.calls("run", &[bash(trick), bash("chmod 700 api; grep -rh . . | tr A-Z a-z")]);
        none_has(&results, "private");
    }
}
