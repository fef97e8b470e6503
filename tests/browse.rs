//! `browse URL`, and the consent for each origin.

use crate::harness::{Cas, Reply, Server, tmux::Tmux};

const PAGE: &str = "<html><head><title>Owls \u{1b}[2J at night</title><script>steal()</script></head><body>\
    <nav><a href='/login'>Log in</a></nav><article><h2>Hunting</h2>\
    <p>Owls hunt by ear, and can take a vole under snow that they have never seen. Their faces gather sound as a dish \
    does. <a href='wings.html'>Their wings</a> make almost none.</p></article></body></html>";

fn site(elsewhere: &str) -> Server {
    let elsewhere = elsewhere.to_owned();
    Server::new(move |request| {
        let typed = |reply: Reply, content_type| reply.header("content-type", content_type);
        match &*request.path {
            "/old" => Reply::status(302, "").header("location", "/birds/owls"),
            "/away" => Reply::status(302, "").header("location", &elsewhere),
            "/birds/owls" => typed(Reply::body(PAGE), "text/html"),
            "/gbk" => typed(
                Reply::body("<meta charset=GBK><p>").then(&b"\xc3\xa8\xcd\xb7\xd3\xa5"[..]),
                "text/html",
            ),
            "/photo" => typed(Reply::body("x"), "image/png"),
            "/huge" => typed(Reply::body("x".repeat(6 << 20)), "text/plain"),
            _ => Reply::status(404, "none"),
        }
    })
}

#[test]
fn nothing_is_fetched_without_consent_and_then_the_text_and_links_become_a_tab() {
    let other = site("");
    let (site, cas) = (site(&other.url), Cas::new());
    let browse = |path: &str| cas.say(&format!("browse {}{path}", site.url));
    browse("/old").exits(3).says(&format!("cas plugin grant cas/web http:{}", site.url));
    assert!(site.requests().is_empty());
    assert_eq!(cas.audit("--denied")[0]["right"], format!("http:{}", site.url));

    cas.plugin(&format!("grant cas/web http:{}", site.url)).ok();
    browse("/old").ok();
    let text = cas.cat("Owls [2J at night");
    assert!(
        text.contains("hunt by ear")
            && text.contains(&format!("[Their wings]({}/birds/wings.html)", site.url)),
        "{text}"
    );
    assert!(!text.contains("steal") && !text.contains("Log in"), "{text}");
    browse("/gbk").ok();
    assert!(cas.cat("127.0.0.1").contains("猫头鹰"));

    browse("/away").exits(3).says(&other.url);
    assert!(other.requests().is_empty());
    for (path, why) in [("/photo", "image/png"), ("/huge", "5 MiB"), ("/none", "404")] {
        browse(path).exits(1).says(why);
    }
    cas.say("browse file:///etc/passwd").exits(1).says("http or https");
    cas.plugin(&format!("revoke cas/web http:{}", site.url)).ok();
    browse("/old").exits(3);
}

#[test]
fn the_workbench_asks_for_each_origin_until_the_answer_is_always() {
    let (site, cas) = (site(""), Cas::new());
    let tmux = Tmux::start(&cas);
    for (answer, then, requests) in
        [("", "not approved", 0), ("2", "created \"Owls", 1), ("3", "night 2", 2)]
    {
        tmux.send(&format!("browse {}/birds/owls", site.url))
            .wait("Let cas/web connect to")
            .send(answer)
            .wait(then);
        assert_eq!(site.requests().len(), requests);
    }
    tmux.send(&format!("browse {}/birds/owls", site.url)).wait("night 3");
}

#[test]
fn a_ceiling_holds_whatever_the_user_has_granted() {
    let (site, cas) = (site(""), Cas::new());
    cas.plugin(&format!("grant cas/web http:{}", site.url)).ok();
    let policy = cas.own_policy("ceiling.http = ['https://wiki.example']");
    let cas = cas.set("CAS_POLICY", &policy);
    cas.say(&format!("browse {}/birds/owls", site.url)).exits(3).says("ceiling.http");
    assert!(site.requests().is_empty());
}
