//! `/share`.

use super::{curl, has};
use crate::harness::{Cas, eventually};

fn share(cas: &Cas, message: &str) -> String {
    cas.say(message).ok().stdout.lines().next().unwrap().to_owned()
}

#[test]
fn a_link_shows_one_tab_as_text_and_opens_nothing_else() {
    let cas = Cas::new();
    cas.put("Private", "document", "not for them");
    cas.put(
        "<Trip>",
        "document",
        "# Trip\n\n<script>alert(1)</script> ![x](https://elsewhere.example/x.png)\n",
    );
    cas.say("/share").exits(2).says("cas web");
    let backend = cas.web(&[]);
    let link = share(&cas, "/share");
    let page = curl(&cas, &[&link]);
    for words in [
        "<h1>Trip</h1>",
        "&lt;script&gt;",
        "<title>&lt;Trip&gt;",
        "; sandbox",
        "no-store",
        "no-referrer",
    ] {
        has(&page, words);
    }
    assert!(!page.contains("<img") && !page.contains("not for them"));
    cas.put("<Trip>", "document", "A later text");
    has(&curl(&cas, &[&link]), "A later text");

    let secret = link.rsplit('/').next().unwrap();
    let call = format!("{}/cas.v1.Workbench/ListTabs", backend.told("url"));
    has(
        &curl(&cas, &["-d", "", "-H", &format!("authorization: Bearer {secret}"), &call]),
        "HTTP/1.1 401",
    );
    has(&curl(&cas, &["-d", "new text", &link]), "HTTP/1.1 401");
    for other in [&link[..link.len() - 1], &link.replace(secret, ""), &format!("{link}/../Private")]
    {
        has(&curl(&cas, &["--path-as-is", other]), "HTTP/1.1 404");
    }
    assert!(
        !cas.read("backend.log").contains(secret)
            && !cas.read("home/.cas/audit.jsonl").contains(secret)
    );
    assert_eq!(cas.audit("--event share").len(), 1);
}

#[test]
fn a_link_outlasts_a_restart_and_ends_by_time_by_word_by_policy_or_with_its_tab() {
    let cas = Cas::new().under("");
    cas.put("Notes", "document", "text");
    let backend = cas.web(&[]);
    let works = |link: &str| curl(&cas, &[link]).starts_with("HTTP/1.1 200");
    for time in ["31d", "0s", "-1h", "soon", "1 month"] {
        cas.say(&format!("/share {time}")).exits(2).says("up to 30d");
    }
    let [first, second, brief] = ["/share 7D", "/share 30m", "/share 1s"].map(|it| share(&cas, it));
    let port = backend.port();
    drop(backend);
    let _backend = cas.web(&["--port", &port]);
    eventually("the expiry", || !works(&brief));
    assert_eq!(cas.say("/share list").ok().stdout.lines().count(), 2);

    cas.run(&["-p", "/share revoke 1", "--alone"]).ok().says("revoked a link");
    assert_eq!([works(&first), works(&second)], [false, true]);
    cas.own_policy("[server]\nshare = false");
    assert!(!works(&second));
    cas.say("/share").exits(3).says("server.share");
    cas.own_policy("");
    cas.say("/share revoke").ok();
    assert!(!works(&second));
    cas.say("/share revoke all").exits(2).says("no such link");

    let last = share(&cas, "/share");
    assert!(works(&last));
    cas.run(&["ws", "rm", "Notes"]).ok();
    assert!(!works(&last));
}
