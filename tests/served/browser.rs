//! The browser client.

use rustix::process::Signal;
use serde_json::json;

use super::{has, held};
use crate::harness::{
    Cas, Server,
    browser::{Engine, in_each_browser},
    eventually,
    model::{Model, bash, replace},
    tmux::Tmux,
};

fn a_job_from_a_killed_tui_ends_in_the_browser_and_an_edit_there_is_in_the_next_tui(
    engine: Engine,
) {
    let (server, gate) = held("# Harbour\n\nBegun in a terminal, ", "and ended in a browser.\n");
    let cas = Cas::with(&server);
    let backend = cas.web(&[]);
    let tmux = Tmux::start(&cas);
    tmux.wait("attached").send("write a document about the harbour").wait("Begun in a terminal");
    tmux.signal(Signal::KILL);
    drop(tmux);
    // The browser opens the latest session in the store, and a new one gets there at its first checkpoint.
    eventually("the session", || cas.run(&["sessions"]).stdout.contains("write a document"));

    let mut browser = engine.at(&cas, &backend);
    browser.see("write a document about the harbour").see("Begun in a terminal,").see("writing");
    gate.open();
    browser.see("Begun in a terminal, and ended in a browser.").see("created");
    browser
        .edit()
        .press("Control+End")
        .type_text("Typed in a browser.")
        // On a busy machine the typing is slow enough to be stored in several versions.
        .until(r"/Version ([2-9]|\d\d)/.test(document.body.innerText)")
        .miss("Storing");
    eventually("the typing", || cas.cat("Document about the Harbour").ends_with("in a browser."));
    Tmux::start(&cas).wait("and ended in a browser.").wait("Typed in a browser.");
    assert_eq!((server.asks().len(), server.hang_ups()), (1, 0));
    browser.was_clean(&backend);
}

fn typing_is_merged_with_the_model_s_edit_and_keeps_the_file_s_bytes(engine: Engine) {
    let (server, gate) = held("Alpha by the model\n\n", "Beta\n\nGamma by the model\n");
    let cas = Cas::with(&server);
    cas.put("Notes", "document", "\u{feff}Alpha\r\n\r\nBeta\r\n\r\nGamma\r\n");
    let backend = cas.web(&[]);
    let mut browser = engine.at(&cas, &backend);
    browser.see("Gamma").send("/edit improve it").see("The model is editing");
    browser
        .edit()
        .press("End")
        .type_text(" by me")
        .press("ArrowDown ArrowDown End Enter")
        .type_text("New ");
    gate.open();
    browser
        .type_text("line that goes on while the edit lands")
        .see("Your lines stayed")
        .type_text(".");
    let text = |first| {
        format!(
            "\u{feff}Alpha by {first}\r\n\r\nBeta\r\nNew line that goes on while the edit lands.\r\n\r\nGamma by the model\r\n"
        )
    };
    eventually("the merge", || cas.cat("Notes") == text("me"));
    browser.click("button", "Take").miss("Your lines stayed");
    assert_eq!(cas.cat("Notes"), text("the model"));

    browser.click("button", "Changes").click("button", "Reject").see("Rejected");
    assert_eq!(cas.cat("Notes"), text("me"));
    browser
        .click("button", "History")
        .click("button", "Restore version 1")
        .see("restored version 1");
    assert_eq!(cas.cat("Notes"), "\u{feff}Alpha\r\n\r\nBeta\r\n\r\nGamma\r\n");
    browser.was_clean(&backend);
}

fn it_reconnects_by_itself_and_typing_outlasts_both_the_backend_and_the_page(engine: Engine) {
    let cas = Cas::new();
    cas.put("Notes", "document", "one\n\ntwo\n");
    let backend = cas.web(&[]);
    let (mut browser, port) = (engine.at(&cas, &backend), backend.port());
    browser
        .edit()
        .until("caches.match('/app.js').then(Boolean)")
        .until("navigator.serviceWorker.ready.then(Boolean)");
    drop(backend);
    browser
        .see("Reconnecting")
        .type_text("offline ")
        .see("Your edit is not stored yet")
        .press("Enter")
        .type_text("more")
        .press("Enter");
    cas.put("Notes", "document", "one\n\ntwo, elsewhere\n");
    let backend = cas.web(&["--port", &port]);
    browser.see("two, elsewhere").miss("Reconnecting").miss("not stored");
    assert_eq!(cas.cat("Notes"), "offline \nmore\none\n\ntwo, elsewhere\n");

    let url = backend.told("url").to_owned();
    drop(backend);
    browser.type_text("again ").open(&url).see("out of reach");
    let _backend = cas.web(&["--port", &port]);
    browser.see("again one");
    assert_eq!(cas.cat("Notes"), "offline \nmore\nagain one\n\ntwo, elsewhere\n");
}

fn a_phone_answers_an_agent_that_a_terminal_started(engine: Engine) {
    let model = Model::playing(
        "groq",
        vec![json!([bash("echo \u{202e}hidden"), replace("f", "old", "new")])],
    );
    let cas = model.user();
    cas.write("project/f", "old\n");
    let backend = cas.web(&[]);
    let tmux = Tmux::start(&cas);
    tmux.wait("attached").send("/agent go").wait("y once").type_text("y");

    let mut phone = engine.start(&cas, "phone");
    phone
        .open(backend.told("link"))
        .see("echo \u{fffd}hidden")
        .fill("Reason", "Use printf")
        .click("button", "No");
    tmux.wait("Change f?")
        .wait("Another client has answered")
        .press("Enter")
        .wait("Type an answer first");
    phone
        .see("+new")
        .until("!document.querySelector('.question button').disabled")
        .send("y")
        .see("changed f");
    has(&model.results()[0], "said no: Use printf");
    assert_eq!(cas.read("project/f"), "new\n");
    for side in ["Tabs 1", "Chat"] {
        phone.click("button", side).until("document.documentElement.scrollWidth <= 390");
    }
    phone.was_clean(&backend);
}

fn foreign_text_stays_text_and_loads_nothing(engine: Engine) {
    let hostile = "<img src=x onerror=\"window.hit=1\"> <script>window.hit=1</script>\n\n\
        ![pixel](https://elsewhere.example/p.png) [run](javascript:window.hit=1) [here](/#token=x) \
        [fine](https://elsewhere.example/)\n\n| a | b |\n|--:|---|\n| 1 | 2 |\n";
    let cas = Cas::with(&Server::saying(&[hostile]));
    cas.put("<b onclick=x>Title</b>", "document", hostile);
    cas.write(
        "home/.cas/plugins/echo.lua",
        "cas.command('shout', '<i>Loud</i>', function(it) cas.reply(it:upper()) end)",
    );
    let backend = cas.web(&[]);
    let mut browser = engine.at(&cas, &backend);
    browser
        .see("<b onclick=x>Title</b>")
        .send("/chat hello")
        .until("document.querySelectorAll('table').length == 2");
    browser
        .fill("Message", "/sho")
        .see("<i>Loud</i>")
        .press("Enter")
        .type_text("<u>x</u>")
        .press("Enter")
        .see("<U>X</U>");
    let found = browser.evaluate(
        "[window.hit ?? 0, document.querySelectorAll('.markdown :is(img, script, u), [onclick], [onerror]').length, \
          [...document.querySelectorAll('.chat a[href]')].map((a) => a.href)]",
    );
    assert_eq!(
        found,
        json!([0, 0, ["https://elsewhere.example/p.png", "https://elsewhere.example/"]])
    );
    browser.was_clean(&backend);
}

fn the_token_leaves_the_address_and_the_app_installs_and_follows_the_dark(engine: Engine) {
    let cas = Cas::new();
    let backend = cas.web(&["--token", "a+b&c#d%"]);
    let mut browser = engine.start(&cas, "desktop");
    browser
        .open(backend.told("url"))
        .fill("Token", "wrong")
        .press("Enter")
        .see("That token is wrong");
    browser.fill("Token", backend.told("link")).press("Enter").see("Ask in plain words");
    browser.click("button", "Sessions").click("button", "Sign out").see("Paste the link");
    browser.open(backend.told("link"));
    assert!(!browser.evaluate("location.href").as_str().unwrap().contains("token"));
    browser
        .see("Ask in plain words")
        .open(&format!("{}/#token=old", backend.told("url")))
        .see("Ask in plain words");

    // Only Chromium installs a page as an app, and can be asked whether it would.
    if engine == Engine::Chromium {
        assert_eq!(browser.step(json!(["installability"]))["installabilityErrors"], json!([]));
    }
    let ground = "getComputedStyle(document.body).backgroundColor";
    assert_eq!(browser.evaluate(ground), "rgb(246, 245, 242)");
    browser.was_clean(&backend);
    drop(browser);
    let mut dark = engine.start(&cas, "dark-desktop");
    dark.open(backend.told("url")).see("Ask in plain words");
    assert_eq!(dark.evaluate(ground), "rgb(23, 24, 28)");
}

fn runs_lists_and_sessions_work_by_keyboard(engine: Engine) {
    let cas = Cas::new();
    cas.put("Packing", "list", "- [ ] tent\r\n- [ ] stove\r\n");
    cas.put("Script", "code", "#!/bin/sh\necho six times seven is $((6 * 7))\n");
    let backend = cas.web(&[]);
    let mut browser = engine.at(&cas, &backend);
    let focus = |name: &str| {
        format!(
            "(document.activeElement.ariaLabel ?? document.activeElement.textContent) == '{name}'"
        )
    };
    browser
        .see("Packing")
        .until(&focus("Message"))
        .type_text("/run")
        .press("Enter")
        .see("is 42")
        .see("exit 0");
    browser.press("Alt+Shift+Digit2").until(&focus("Script")).press("ArrowLeft").see("stove");
    while browser.evaluate(&focus("stove")) != true {
        browser.press("Tab");
    }
    browser.press("Space");
    eventually("the tick", || cas.cat("Packing") == "- [ ] tent\r\n- [x] stove\r\n");

    browser
        .press("Alt+Shift+Digit1")
        .until(&focus("Message"))
        .type_text("/new")
        .press("Enter")
        .see("Ask in plain words");
    browser
        .press("Control+k")
        .until(&focus("Search"))
        .type_text("stove")
        .see("- [x] stove")
        .press("Tab Tab Enter");
    browser
        .see("exit 0")
        .see("tent")
        .press("Control+k")
        .click("button", "Rename Packing")
        .see("Renamed");
    assert_eq!(cas.run(&["sessions", "--json"]).json()[0]["title"], "Renamed");
    browser
        .click("button", "Delete Renamed")
        .miss("Renamed")
        .press("Escape")
        .see("This session has been deleted")
        .miss("tent");
    browser.was_clean(&backend);
}

in_each_browser!(
    a_job_from_a_killed_tui_ends_in_the_browser_and_an_edit_there_is_in_the_next_tui,
    typing_is_merged_with_the_model_s_edit_and_keeps_the_file_s_bytes,
    it_reconnects_by_itself_and_typing_outlasts_both_the_backend_and_the_page,
    a_phone_answers_an_agent_that_a_terminal_started,
    foreign_text_stays_text_and_loads_nothing,
    the_token_leaves_the_address_and_the_app_installs_and_follows_the_dark,
    runs_lists_and_sessions_work_by_keyboard
);
