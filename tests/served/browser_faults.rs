//! The browser client on small screens, with a hasty user, and while services fail.

use serde_json::json;

use super::{curl, has, held};
use crate::harness::{
    Cas, Reply, Server,
    backend::Backend,
    browser::{Browser, Engine, in_each_browser},
    goal::obedient,
    model::{Model, bash},
    wire::{self, End},
};

const TOAST: &str = "document.querySelector('.toast').textContent";
/// The controls that are cut off at the side, or that something else covers.
const OUT_OF_REACH: &str = "[...(document.querySelector('dialog[open], :popover-open') ?? document)
    .querySelectorAll('button, select, input, textarea')]
    .filter((control) => control.checkVisibility() && control.role != 'tab')
    .filter((control) => {
        const { left, right } = control.getBoundingClientRect();
        control.scrollIntoView({ block: 'center' });
        const { x, y, width, height } = control.getBoundingClientRect();
        const onTop = document.elementFromPoint(x + width / 2, y + height / 2);
        return left < 0 || right > innerWidth || width < 24 || !control.contains(onTop);
    })
    .map((control) => control.ariaLabel ?? control.textContent)";

/// Holds when the first element that fits `selector` is on screen, and needs no scrolling.
fn in_view(selector: &str) -> String {
    format!(
        "[...document.querySelectorAll({})].slice(0, 1).some((element) => {{
            const {{ x, y, width, height }} = element.getClientRects()[0] ?? new DOMRect(-1, -1);
            return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
        }})",
        json!(selector)
    )
}

/// Opens the page on the smallest of phones.
fn open_on_a_phone(engine: Engine, cas: &Cas, backend: &Backend) -> Browser {
    let mut phone = engine.start(cas, "phone");
    phone.resize(320, 568).open(backend.told("link")).see("Send");
    phone
}

/// Checks a desktop and two phones, and leaves the page on the smallest.
#[track_caller]
fn has_all_in_reach(browser: &mut Browser) {
    for (width, height) in [(1280, 800), (390, 760), (320, 568)] {
        browser.resize(width, height).until(&format!("innerWidth == {width}"));
        assert_eq!(browser.evaluate(OUT_OF_REACH), json!([]), "{width} pixels wide");
    }
}

fn a_goal_s_results_are_shown_whatever_was_on_show(engine: Engine) {
    let cas = obedient().user();
    cas.put("Notes", "document", "Something else");
    cas.goal(&["add", "echo high tide"]).ok();
    cas.goal(&["add", "echo low tide", "--paused"]).ok();
    let backend = cas.web(&[]);
    cas.await_status("review");
    let mut phone = open_on_a_phone(engine, &cas, &backend);
    let show_results = |browser: &mut Browser| {
        browser.click("button", "Goals, 1 waiting").click("button", "Results");
        browser.miss("Add goal").until(&in_view(".pane h1")).see("It gave: high tide");
    };
    phone.click("button", "Goals, 1 waiting").see("echo low tide");
    has_all_in_reach(&mut phone);
    phone.evaluate("document.querySelector('[aria-label=g2] > .row:last-child button').click()");
    phone.see("g2 has no results").click("button", "Close");
    show_results(&mut phone);

    phone.resize(1280, 800).click("tab", "Notes").see("Something else");
    show_results(&mut phone);
    phone.click("button", "More").click("button", "Close the tab").see("Something else");
    show_results(&mut phone);
    phone.was_clean(&backend);
}

fn search_finds_a_title_and_opens_a_tab_at_the_match(engine: Engine) {
    let cas = Cas::new();
    let long = |word: &str, gap: &str| -> String {
        let line = |n| format!("Part {n} is about {}.{gap}", if n == 140 { word } else { "sand" });
        (1..=200).map(line).collect()
    };
    cas.put("Essay", "document", &long("**walruses**", "\n\n"));
    cas.put("Log", "document", &long("narwhals", "\n"));
    cas.put("Script", "code", &long("belugas", "\n"));
    let backend = cas.web(&[]);
    let mut browser = engine.at(&cas, &backend);
    browser.click("button", "Sessions").click("button", "Rename Essay").see("Renamed");
    browser.click("button", "New session").see("Ask in plain words").miss("New session");
    browser.click("button", "Sessions").fill("Search", "no such thing").see("Nothing has");
    browser.fill("Search", "renamed").see("Renamed").press("Tab Tab Enter").see("Essay");

    for (word, is_rendered) in [("walruses", true), ("narwhals", true), ("belugas", false)] {
        browser.miss("New session").send("/new").see("open here");
        browser.click("button", "Sessions").fill("Search", word).see("Part 140 is about");
        let year = "String(new Date().getFullYear())";
        browser.until(&format!("document.querySelector('.list small').innerText.includes({year})"));
        browser.press("Tab Tab Enter");
        if is_rendered {
            browser.until(&in_view("mark"));
            assert_eq!(browser.evaluate("document.querySelector('mark').textContent"), word);
        } else {
            browser.until(&format!("String(getSelection()) == '{word}'")).until(
                "(({ x, y }) => !!document.elementFromPoint(x, y)?.closest('.cm-line'))\
                 (getSelection().getRangeAt(0).getBoundingClientRect())",
            );
        }
    }
    browser.was_clean(&backend);
}

fn every_list_that_is_opened_in_an_outage_fills_when_the_backend_is_back(engine: Engine) {
    let cas = Cas::new();
    cas.put("Notes", "document", "first words\n");
    cas.put("Notes", "document", "second words\n");
    let mut backend = cas.web(&[]);
    let (mut browser, port) = (engine.at(&cas, &backend), backend.port());
    browser.see("second words");
    type Opening = fn(&mut Browser) -> &mut Browser;
    let lists: [(Opening, &str); 5] = [
        (|it| it.click("button", "History").see("Waiting for the backend"), "Restore"),
        (|it| it.click("button", "Changes").see("Waiting for the backend"), "What version 2"),
        (|it| it.fill("Message", "/sha"), "/share"),
        (|it| it.click("button", "Sessions").see("Waiting for the backend"), "Rename"),
        (|it| it.fill("Search", "second").see("Waiting for the backend"), "Notes · Notes"),
    ];
    for (open, filled) in lists {
        drop(backend);
        open(browser.see("Reconnecting")).miss(filled);
        backend = cas.web(&["--port", &port]);
        browser.see(filled).miss("Reconnecting").miss("Waiting for the backend");
    }

    // The stream of events stays up this time, so nothing tells the page when to ask again.
    browser.click("button", "Close").step(json!(["block", "ListVersions"]));
    browser.click("button", "History").see("Waiting for the backend").step(json!(["unblock"]));
    browser.see("Restore").was_clean(&backend);
}

fn closing_a_shared_tab_says_so_and_its_link_can_be_revoked(engine: Engine) {
    let cas = Cas::new();
    cas.put("Notes", "document", "text");
    let backend = cas.web(&[]);
    let mut browser = engine.at(&cas, &backend);
    browser.click("button", "More").click("button", "Share a link").see("Whoever has this link");
    let link = browser.evaluate("document.querySelector('.chat a').href");
    let fetch = || curl(&cas, &[link.as_str().unwrap()]);
    browser.click("button", "More").click("button", "Close the tab").see("still shared");
    has(browser.evaluate(TOAST).as_str().unwrap(), "/share revoke 1");
    has(&fetch(), "HTTP/1.1 200");
    browser.send("/share revoke").see("revoked a link");
    has(&fetch(), "HTTP/1.1 404");

    browser.send("/reopen Notes").send("/share").send("/share").see("/share revoke 2");
    browser.click("button", "More").click("button", "Stop sharing").see("revoked 2 links");
    browser.was_clean(&backend);
}

fn every_control_is_in_reach_on_every_screen(engine: Engine) {
    let model = Model::playing("openai-compatible", vec![json!([bash("touch made")])]);
    let cas = model.user();
    cas.put("Script", "code", "#!/bin/sh\necho one\n");
    cas.put("Notes with a rather long title", "document", "one\n");
    cas.put("Notes with a rather long title", "document", "two\n");
    let backend = cas.web(&[]);
    let mut phone = open_on_a_phone(engine, &cas, &backend);
    phone.send("/agent go").is_asked("touch made");
    has_all_in_reach(&mut phone);
    phone.click("button", "Allow once").see("Done.").miss("Stop").click("button", "Tabs 2");
    for (role, name, shown) in [
        ("button", "Changes", "Reject"),
        ("button", "History", "Restore"),
        ("tab", "Script", "echo one"),
        ("button", "More", "Download"),
        ("button", "Sessions", "Rename"),
    ] {
        has_all_in_reach(phone.click(role, name).see(shown));
    }
    phone.was_clean(&backend);
}

fn a_phone_shows_the_words_of_an_offer(engine: Engine) {
    let (server, gate) = held("A line before\n\nMeet on ", "Friday\n");
    let cas = Cas::with(&server);
    cas.put("Notes", "document", "A line before\n\nMeet on Monday\n");
    let backend = cas.web(&[]);
    let mut phone = open_on_a_phone(engine, &cas, &backend);
    phone.send("/edit improve it").see("The model is editing");
    has_all_in_reach(&mut phone);
    cas.put("Notes", "document", "A line before\n\nMeet on Sunday\n");
    gate.open();
    phone.see("Your lines stayed").until(&in_view(".offer ins"));
    has_all_in_reach(&mut phone);
    phone.double_click("button", "Take", 0).miss("Your lines stayed");
    assert_eq!(cas.cat("Notes"), "A line before\n\nMeet on Friday\n");
    assert_eq!(phone.evaluate(TOAST), "");
}

fn a_button_that_is_pressed_twice_acts_once_and_shows_no_error(engine: Engine) {
    type Twice = fn(&mut Browser, &str);
    let ways: [Twice; 3] = [
        |browser, name| _ = browser.double_click("button", name, 0),
        |browser, name| _ = browser.double_click("button", name, 150),
        // Neither a key nor a tap on every phone counts its clicks.
        |browser, name| _ = browser.step(json!(["clickTwiceAtOnce", "button", name])),
    ];
    let call =
        json!({ "name": "bash", "arguments": json!({ "command": "echo x >> log" }).to_string() });
    let call = wire::delta(json!({ "tool_calls": [{ "index": 0, "id": "a", "function": call }] }));
    let round = |n| {
        [
            call.clone() + &wire::finish("tool_calls"),
            wire::completion(&format!("Ran {n}.")),
            wire::text(&format!("Half of edit {n}")) + &wire::finish("length"),
        ]
    };
    let cas = Cas::with(&Server::replying((0..ways.len()).flat_map(round).map(Reply::body)));
    cas.put("Notes", "document", "The first text\n");
    let backend = cas.web(&[]);
    let mut browser = engine.at(&cas, &backend);
    for (n, twice) in ways.into_iter().enumerate() {
        twice(browser.send("/agent go").is_asked("echo x"), "Allow once");
        browser.see(&format!("Ran {n}.")).miss("Stop");
        twice(browser.send("/edit improve it").see("was not applied"), "Keep");
        twice(browser.miss("was not applied").click("button", "History"), "Restore version 1");
        browser.see(&format!("Version {}", 3 + 2 * n));
        assert_eq!(cas.cat("Notes"), "The first text\n");
    }
    let calls = browser.step(json!(["calls"]));
    for method in ["Answer", "KeepDraft", "RestoreTab"] {
        assert_eq!(calls[method], ways.len(), "{method}");
    }
    assert_eq!(cas.read("project/log"), "x\nx\nx\n");
    browser.double_click("button", "Goals", 150).see("No goals to show").was_clean(&backend);
}

fn a_download_has_the_extension_of_its_language(engine: Engine) {
    let tags = [("python", "py"), ("c++", "cpp"), ("rust", "rs"), ("odin", "odin")];
    let replies = tags.map(|(tag, _)| format!("```{tag}\nanswer = 42\n```\n"));
    let cas = Cas::with(&Server::saying(&replies.each_ref().map(String::as_str)));
    let tabs = [
        ("Tool", "code", "#!/usr/bin/env python3.12\n", "Tool.py"),
        ("main.go", "code", "package main\n", "main.go"),
        ("Plain", "code", "words\n", "Plain.txt"),
        ("On Node.js", "document", "words\n", "On Node.js.md"),
        ("README.md", "document", "words\n", "README.md"),
    ];
    for (title, kind, text, _) in tabs {
        cas.put(title, kind, text);
    }
    cas.write("project/src/Makefile", "all:\n");
    let backend = cas.web(&[]);
    let mut browser = engine.at(&cas, &backend);
    let download = |it: &mut Browser| it.click("button", "More").download("button", "Download");
    for (title, _, _, name) in tabs {
        assert_eq!(download(browser.click("tab", title)), name);
    }
    assert_eq!(download(browser.send("/open src/Makefile").see("all:")), "Makefile");
    for (n, (_, extension)) in tags.into_iter().enumerate() {
        browser.send("write a script that prints the answer");
        browser.until(&format!("document.querySelectorAll('.report').length == {}", n + 2));
        let name = download(browser.miss("Stop"));
        assert!(name.ends_with(&format!(".{extension}")), "{name}");
    }
}

/// An HTTP error, an error in mid-stream, and a stream that ends early or is torn down.
fn survives_the_failures_of(provider: &str, engine: Engine) {
    let words = "the service says no";
    let refusal = match provider {
        "ollama" => json!({ "error": words }),
        "anthropic" => {
            json!({ "type": "error", "error": { "type": "invalid_request_error", "message": words } })
        }
        _ => json!({ "error": { "type": "invalid_request_error", "message": words } }),
    };
    let stream = |text, end| Reply::body(wire::reply(provider, "", text, end));
    let failures = [
        (Reply::status(400, refusal), "", words),
        (stream("Before the error", End::Error), "Before the error", "upstream exploded"),
        (stream("Before the cut", End::Cut), "Before the cut", ""),
        (stream("Before the reset", End::Cut).abort(), "Before the reset", ""),
    ];
    let mut replies: Vec<_> = failures.iter().map(|(reply, ..)| reply.clone()).collect();
    replies.push(stream("All is well", End::Normal));
    // By the message and not in turn, since opening the page may ask the service about its model.
    let server = Server::new(move |request| {
        let body = request.body.to_string();
        let last = (0..replies.len()).rfind(|n| body.contains(&format!("message number {n}")));
        last.map_or(Reply::status(404, "not found"), |n| replies[n].clone())
    });
    let cas = Cas::using(provider, &server.url);
    let backend = cas.web(&[]);
    let mut browser = engine.at(&cas, &backend);
    for (n, (_, _, cause)) in failures.iter().enumerate() {
        let error = format!("document.querySelectorAll('.chat .error')[{n}]");
        browser.send(&format!("/chat message number {n}")).until(&format!("!!{error}"));
        let shown = browser.evaluate(&format!("{error}.textContent.toLowerCase()"));
        has(shown.as_str().unwrap(), provider);
        has(shown.as_str().unwrap(), cause);
    }
    browser.send(&format!("/chat message number {}", failures.len())).see("All is well");
    let has_lost_nothing = |browser: &mut Browser| {
        let chat = browser.evaluate("document.querySelector('.chat').innerText");
        for (_, partial, cause) in &failures {
            has(chat.as_str().unwrap(), partial);
            has(chat.as_str().unwrap(), cause);
        }
    };
    has_lost_nothing(&mut browser);
    has_lost_nothing(browser.reload().see("All is well"));
    browser.was_clean(&backend);
}

fn a_failure_of_ollama_is_shown_and_loses_no_text(engine: Engine) {
    survives_the_failures_of("ollama", engine);
}

fn a_failure_of_anthropic_is_shown_and_loses_no_text(engine: Engine) {
    survives_the_failures_of("anthropic", engine);
}

fn a_failure_of_openai_responses_is_shown_and_loses_no_text(engine: Engine) {
    survives_the_failures_of("openai", engine);
}

fn a_failure_of_chat_completions_is_shown_and_loses_no_text(engine: Engine) {
    survives_the_failures_of("openrouter", engine);
}

fn copying_the_reply_after_the_agent_leaves_out_its_report(engine: Engine) {
    let cas = Model::playing("anthropic", vec![json!([bash("true")])]).user();
    cas.agent("run").ok();
    let backend = cas.web(&[]);
    let mut browser = engine.at(&cas, &backend);
    browser.see("2 rounds");
    browser
        .evaluate("void (navigator.clipboard.writeText = async (text) => (window.copied = text))");
    browser.send("/copy reply").see("Copied");
    assert_eq!(browser.evaluate("window.copied"), "Done.");
}

in_each_browser!(
    copying_the_reply_after_the_agent_leaves_out_its_report,
    a_goal_s_results_are_shown_whatever_was_on_show,
    search_finds_a_title_and_opens_a_tab_at_the_match,
    every_list_that_is_opened_in_an_outage_fills_when_the_backend_is_back,
    closing_a_shared_tab_says_so_and_its_link_can_be_revoked,
    every_control_is_in_reach_on_every_screen,
    a_phone_shows_the_words_of_an_offer,
    a_button_that_is_pressed_twice_acts_once_and_shows_no_error,
    a_download_has_the_extension_of_its_language,
    a_failure_of_ollama_is_shown_and_loses_no_text,
    a_failure_of_anthropic_is_shown_and_loses_no_text,
    a_failure_of_openai_responses_is_shown_and_loses_no_text,
    a_failure_of_chat_completions_is_shown_and_loses_no_text
);
