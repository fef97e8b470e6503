//! Where secrets come from, and all the places that they must not reach.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::MetadataExt,
    process::{Child, Stdio},
};

use crate::harness::{
    Cas, Ran, Reply, Server,
    plugins::{PROBE, guest, manifest},
    policy::chmod,
    tmux::Tmux,
};

const KEY: &str = "sk-live/0123+456789abcdef";

fn sent_key(cas: &Cas, server: &Server) -> String {
    cas.say("hello").ok();
    server.asks().pop().unwrap().headers.get("authorization").cloned().unwrap_or_default()
}

/// The files under the test's folder that have the key in them.
fn holders(cas: &Cas) -> String {
    let mut grep = cas.command("grep");
    Ran::from(grep.args(["-rlF", "--devices=skip", KEY, ".."]).spawn().unwrap()).stdout
}

#[test]
fn without_a_keychain_a_secret_is_in_a_private_file_under_the_environment_s() {
    let server = Server::saying(&["Hi"]);
    let cas = Cas::with(&server);
    cas.pipe(&["secret", "set", "CAS_API_KEY", "--keychain"], KEY).exits(1).says("no keychain");
    let stored = cas.pipe(&["secret", "set", "CAS_API_KEY"], format!("\u{feff}{KEY}\r\n")).ok();
    let file = cas.path("home/.cas/secrets.toml");
    assert_eq!(
        (file.metadata().unwrap().mode() & 0o777, stored.stderr.contains(KEY)),
        (0o600, false)
    );
    assert_eq!(sent_key(&cas, &server), format!("Bearer {KEY}"));
    assert_eq!(holders(&cas), "../home/.cas/secrets.toml\n");
    let listed = cas.run(&["secret", "list"]).ok().stdout;
    assert!(
        listed.lines().any(|line| line.split_whitespace().eq(["CAS_API_KEY", "file"])),
        "{listed}"
    );

    chmod(&file, 0o644);
    cas.say("hello").exits(2).says("other users can open it");
    chmod(&file, 0o600);
    let cas = cas.set("CAS_API_KEY", "from-the-variable");
    assert_eq!(sent_key(&cas, &server), "Bearer from-the-variable");
    let cas = cas.unset("CAS_API_KEY");
    cas.run(&["secret", "rm", "CAS_API_KEY"]).ok();
    assert_eq!((sent_key(&cas, &server), holders(&cas)), (String::new(), String::new()));
}

#[test]
fn a_mistake_with_a_secret_is_explained_without_repeating_it() {
    let cas = Cas::using("groq", "http://127.0.0.1:1").unset("GROQ_API_KEY");
    let mut runs = vec![
        cas.run(&["secret", "set", "GROQ_API_KEY", KEY]).exits(2).says("reads it from stdin"),
        cas.pipe(&["secret", "set", &format!("GROQ_API_KEY={KEY}")], "x").exits(2),
        cas.pipe(&["secret", "set", "GROQ_API_KEY"], format!("{KEY}\nmore"))
            .exits(2)
            .says("one line"),
        cas.say("hello").exits(2).says("cas secret set GROQ_API_KEY"),
    ];
    chmod(&cas.write("home/.cas/secrets.toml", format!("schema = 1\nGROQ_API_KEY = {KEY}")), 0o600);
    runs.push(cas.say("hello").exits(2).says("secrets.toml: line 2"));
    assert!(!format!("{runs:?}").contains(KEY));
}

#[test]
fn a_typed_secret_is_not_shown() {
    let cas = Cas::new();
    let tmux =
        Tmux::running(&cas, &format!("'{}' secret set TOKEN --file", crate::harness::BINARY));
    tmux.wait("it is not shown");
    let is_silent = || {
        let settings = cas.command("stty").args(["-F", &tmux.variable("#{pane_tty}")]).spawn();
        Ran::from(settings.unwrap()).stdout.split_whitespace().any(|it| it == "-echo")
    };
    crate::harness::eventually("the echo is off", is_silent);
    tmux.send(KEY).ended(0);
    assert!(!tmux.screen().contains(KEY) && cas.read("home/.cas/secrets.toml").contains(KEY));
}

struct Ends(Child);

impl Drop for Ends {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn a_secret_in_the_keychain_is_in_no_file() {
    let server = Server::saying(&["Hi"]);
    let cas = Cas::with(&server);
    let config = "<busconfig><listen>unix:tmpdir=/tmp</listen><policy context='default'>\
        <allow send_destination='*'/><allow receive_sender='*'/><allow own='*'/></policy></busconfig>";
    let mut bus = cas.command("dbus-daemon");
    bus.args(["--nofork", "--print-address", "--config-file"]).arg(cas.write("bus.xml", config));
    let mut bus = Ends(bus.spawn().unwrap());
    let address = BufReader::new(bus.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let cas = cas.set("DBUS_SESSION_BUS_ADDRESS", &address);
    let mut keyring = cas.command("gnome-keyring-daemon");
    keyring.args(["--foreground", "--unlock", "--components=secrets"]).stderr(Stdio::null());
    let keyring = Ends(
        keyring.stdin(fs::File::open(cas.write("password", "open")).unwrap()).spawn().unwrap(),
    );
    let is_up =
        || cas.pipe(&["secret", "set", "CAS_API_KEY", "--keychain"], "first").status == Some(0);
    crate::harness::eventually("the keychain", is_up);

    cas.pipe(&["secret", "set", "CAS_API_KEY", "--file"], KEY).ok();
    cas.pipe(&["secret", "set", "CAS_API_KEY"], KEY).ok().says("in the keychain");
    assert_eq!((sent_key(&cas, &server), holders(&cas)), (format!("Bearer {KEY}"), String::new()));
    drop(keyring);
    cas.say("hello").exits(2).says("cannot be read from the keychain");
}

#[test]
fn an_echo_reaches_no_guest_output_or_file_in_any_usual_form() {
    let server = Server::new(|request| {
        let key = &request.headers["x-key"];
        let escaped = key.replace('/', "%2F").replace('+', "%2B");
        let body = match request.headers.contains_key("range") {
            true => key[..9].to_owned(),
            // The last is the key in Base64.
            false => {
                format!("{key} {escaped} {} c2stbGl2ZS8wMTIzKzQ1Njc4OWFiY2RlZg==", hex::encode(key))
            }
        };
        Reply::bytewise(&body).header("x-echo", &format!("got {key}"))
    });
    let url = &server.url;
    let rest = format!(
        "{PROBE}http = ['{url}']\nsecrets = [{{ env = 'TOKEN', origin = '{url}', header = 'x-key' }}]"
    );
    let cas = Cas::new().set("TOKEN", KEY).having("probe", &guest("probe"), &rest);
    cas.plugin("grant probe secret").ok();
    cas.system_policy("audit.contents = true");
    let message =
        format!("/probe fetch {url}; fetch-with {url} range bytes=0-8; header {url} x-echo");
    let seen = cas.say(&message).ok().stdout.replace('*', "");
    assert_eq!(seen.split_whitespace().collect::<Vec<_>>(), ["g==", "g==", "Some(\"\")"]);
    assert_eq!((&*server.requests()[0].headers["x-key"], holders(&cas)), (KEY, String::new()));
}

#[test]
fn a_short_key_is_masked_in_an_error_and_leaves_a_reply_alone() {
    let reply = Reply::body(crate::harness::wire::completion("ollama runs models"));
    let server = Server::replying([reply, Reply::status(401, "no key ollama here")]);
    let cas = Cas::with(&server).set("CAS_API_KEY", "ollama");
    cas.say("hello").ok().prints("ollama runs models\n");
    cas.say("hello").exits(1).says("no key ****** here");
}

#[test]
fn a_secret_is_given_to_no_program_as_a_variable() {
    let cas = Cas::new().set("OPENAI_API_KEY", KEY).set("COLOUR", "blue");
    let rest = format!("{PROBE}run.env = ['OPENAI_API_KEY', 'COLOUR']");
    let cas = cas.having("probe", &guest("probe"), &rest);
    cas.plugin("grant probe variable:COLOUR").ok();
    cas.plugin("grant probe variable:OPENAI_API_KEY").exits(3).says("the protection of secrets");
    let path = "home/.cas/installed/index.json";
    cas.write(
        path,
        cas.read(path)
            .replace("\"variable:COLOUR\"", "\"variable:COLOUR\",\"variable:OPENAI_API_KEY\""),
    );
    cas.say("/probe exec sh echo $COLOUR$OPENAI_API_KEY").ok().prints("0 \"blue\\n\" \"\"\n");

    let build = "commands = [{ name = 'a' }]\nbuild.command = 'env > env.txt; false'";
    cas.write("project/plugin.toml", manifest("acme/a", "1.0.0", build));
    cas.plugin("revoke cas/openai").ok();
    cas.plugin("build").exits(1);
    assert_eq!(
        (cas.read("project/env.txt").contains("COLOUR=blue"), holders(&cas)),
        (true, String::new())
    );
}

#[test]
fn a_proxy_s_password_is_not_logged() {
    let proxy = Server::saying(&["By proxy"]);
    let address = proxy.url.replace("//", "//user:hunter2hunter2@");
    let cas = Cas::using("groq", "http://model.invalid").set("HTTP_PROXY", &address);
    cas.say("hello").ok();
    assert_eq!(cas.audit("--event request")[0]["proxy"], proxy.url);
    let cas = cas.under("network.proxies = []");
    let denied = cas.say("hello").exits(3).says("network.proxies").stderr;
    assert!(!(denied + &cas.read("home/.cas/audit.jsonl")).contains("hunter2"));
}
