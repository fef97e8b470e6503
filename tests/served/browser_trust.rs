//! The browser client loses nothing, and does nothing that the user did not mean.

use serde_json::{Value, json};

use super::{has, held};
use crate::harness::{
    Cas, Reply, Server,
    backend::Backend,
    browser::{Browser, Engine, in_each_browser},
    eventually,
    model::{Model, Move, bash, read, write},
    server::Gate,
    wire,
};

const RUNS_UNASKED: &str = "[agent]\nautonomy = \"run\"\n";
/// A command that runs until the test creates the file `go`.
const WAITS: &str = "touch begun; until [ -e go ]; do sleep 0.05; done";

fn playing(rounds: Vec<Value>) -> Model {
    Model::playing("openai-compatible", rounds)
}

fn open(engine: Engine, cas: &Cas) -> (Backend, Browser) {
    let backend = cas.web(&[]);
    let browser = engine.at(cas, &backend);
    (backend, browser)
}

/// A first session would otherwise be in the backend's own directory.
fn open_in_project(engine: Engine, cas: &Cas) -> (Backend, Browser) {
    cas.say("/share list").ok();
    open(engine, cas)
}

fn exists(cas: &Cas, name: &str) -> bool {
    cas.path("project").join(name).exists()
}

/// Waits until no message is at work or waits its turn, so that nothing more can happen.
fn wait_until_idle(cas: &Cas) {
    eventually("an idle backend", || cas.status()["messages"] == 0);
}

fn a_reason_in_the_message_field_refuses_an_approval(engine: Engine) {
    let model = playing(vec![json!([bash("rm keep.txt")])]);
    let cas = model.user();
    cas.write("project/keep.txt", "mine\n");
    let (backend, mut browser) = open_in_project(engine, &cas);
    browser.send("/agent tidy up").is_asked("rm keep.txt").send("no, keep that file").see("Done.");
    wait_until_idle(&cas);
    has(&model.results()[0], "said no: no, keep that file");
    assert!(exists(&cas, "keep.txt"));
    assert_eq!(model.bodies(true).len(), 2);
    browser.has_in_field("").was_clean(&backend);
}

fn yes_please_approves_once(engine: Engine) {
    let model = playing(vec![json!([bash("echo x >> log")]); 2]);
    let cas = model.user();
    let (_backend, mut browser) = open_in_project(engine, &cas);
    browser.send("/agent go").is_asked("echo x").send("Yes, please!");
    eventually("the second round", || model.bodies(true).len() == 2);
    browser.see("bash").is_asked("echo x").send("n").see("Done.");
    assert_eq!(cas.read("project/log"), "x\n");
}

fn y_does_a_step_of_a_plan(engine: Engine) {
    let model = playing(vec![json!("1. Greet the user"), json!("Hello from the step.")]);
    let cas = model.user();
    let (_backend, mut browser) = open_in_project(engine, &cas);
    browser.send("/plan be polite").is_asked("Step 1 of 1").send("y").see("Hello from the step.");
    wait_until_idle(&cas);
    assert_eq!(cas.cat("Plan: be polite"), "- [x] Greet the user\n");
    assert_eq!(model.bodies(true).len(), 2);
}

fn words_that_were_being_typed_when_an_approval_appeared_are_no_answer(engine: Engine) {
    let gate = Gate::default();
    let call =
        json!({ "name": "bash", "arguments": json!({ "command": "touch made" }).to_string() });
    let call = wire::delta(json!({ "tool_calls": [{ "index": 0, "id": "a", "function": call }] }));
    let first =
        Reply::body(wire::text("Looking.")).hold(&gate).then(call + &wire::finish("tool_calls"));
    let model = Model::new("openai-compatible", move |round| match round {
        0 => Move::Raw(first.clone()),
        _ => Move::Say(json!("Done.")),
    });
    let cas = model.user();
    let (_backend, mut browser) = open_in_project(engine, &cas);
    browser.send("/agent go").see("Looking.").click("textbox", "Message").type_text("yes");
    gate.open();
    browser.is_asked("touch made").type_text(" please").press("Enter").see("Waiting");
    assert_eq!(cas.status()["questions"], 1);
    assert!(!exists(&cas, "made"));

    browser.click("button", "Allow once").see("Done.").miss("Waiting");
    assert!(exists(&cas, "made"));
    has(&model.last().to_string(), "yes please");
}

fn a_half_typed_answer_goes_nowhere_when_another_client_answers_first(engine: Engine) {
    let model = playing(vec![json!([bash("touch one")]), json!([bash("touch two")])]);
    let cas = model.user();
    let (backend, mut browser) = open_in_project(engine, &cas);
    browser.send("/agent go").is_asked("touch one").fill("Message", "y");
    engine.other_at(&cas, &backend).is_asked("touch one").click("button", "No").see("touch two");
    browser.is_asked("touch two").press("Enter").see("Nothing was sent").has_in_field("y");
    browser.click("button", "No").see("Done.").press("Enter").see("too late").has_in_field("y");
    wait_until_idle(&cas);
    assert!(!exists(&cas, "one") && !exists(&cas, "two"));
    assert_eq!(model.bodies(true).len(), 3);
}

fn stop_runs_nothing_more_and_returns_the_waiting_words_to_the_field(engine: Engine) {
    let model = playing(vec![json!([bash(WAITS)])]);
    let cas = model.user();
    cas.write("home/.cas/config.toml", RUNS_UNASKED);
    let (backend, mut browser) = open_in_project(engine, &cas);
    browser.send("/agent go");
    eventually("the command", || exists(&cas, "begun"));
    browser.send("then deploy it").send("and tell me").see("Waiting").miss("Sending");
    browser.fill("Message", "half a thought").click("button", "Stop");
    browser.has_in_field("then deploy it\nand tell me\nhalf a thought").miss("Not sent");
    wait_until_idle(&cas);
    assert_eq!(model.bodies(true).len(), 1);
    browser.was_clean(&backend);
}

/// A model has changed lines 1, 3 and 5 of `Notes`, and the browser shows that change.
fn reviewing_three_hunks(engine: Engine) -> (Cas, Backend, Browser) {
    let cas =
        Cas::with(&Server::saying(&["One new\n\nkept\n\nTwo new\n\nalso kept\n\nThree new\n"]));
    cas.put("Notes", "document", "One old\n\nkept\n\nTwo old\n\nalso kept\n\nThree old\n");
    let (backend, mut browser) = open(engine, &cas);
    browser.see("Three old").send("/edit improve it").until(&hunks(3));
    (cas, backend, browser)
}

/// Holds when this many hunks can be rejected.
fn hunks(count: usize) -> String {
    format!("document.querySelectorAll('.hunk button[aria-disabled=false]').length == {count}")
}

fn a_model_s_hunks_can_be_rejected_after_the_user_has_typed_on(engine: Engine) {
    let (cas, backend, mut browser) = reviewing_three_hunks(engine);
    browser.edit().press("Control+End Enter").type_text("Typed after.").click("button", "Changes");
    for left in [3, 2, 1] {
        browser.until(&hunks(left)).click("button", "Reject").see("Rejected");
    }
    let wanted = "One old\n\nkept\n\nTwo old\n\nalso kept\n\nThree old\n\nTyped after.";
    browser.see("Nothing is left to review").until(&hunks(0));
    assert_eq!(cas.cat("Notes"), wanted);
    browser.was_clean(&backend);
}

fn the_other_hunks_are_still_there_after_a_rejection_and_a_change_of_view(engine: Engine) {
    let (cas, _backend, mut browser) = reviewing_three_hunks(engine);
    browser.click("button", "Reject").see("Rejected").click("button", "Read").see("One old");
    browser.click("button", "Changes").until(&hunks(2)).click("button", "Reject").until(&hunks(1));
    assert_eq!(cas.cat("Notes"), "One old\n\nkept\n\nTwo old\n\nalso kept\n\nThree new\n");
}

fn a_tab_says_that_it_is_not_saved_until_its_file_has_its_text(engine: Engine) {
    let cas = Cas::new();
    cas.write("project/a.md", "one\n");
    let (_backend, mut browser) = open_in_project(engine, &cas);
    browser.send("/open a.md").edit().type_text("typed ").see("Not saved to its file, a.md");
    assert_eq!(cas.read("project/a.md"), "one\n");
    browser.click("button", "Save").miss("Not saved to its file");
    eventually("the save", || cas.read("project/a.md") == "typed one\n");
}

fn the_chosen_autonomy_outlasts_a_reload(engine: Engine) {
    let model = playing(vec![json!([bash("rm keep.txt")])]);
    let cas = model.user();
    cas.write("home/.cas/config.toml", RUNS_UNASKED);
    cas.write("project/keep.txt", "mine\n");
    let (_backend, mut browser) = open_in_project(engine, &cas);
    browser.shows_autonomy("run").click("button", "Agent").choose("Autonomy", "confirm");
    // A command is sent only once the changes before it have been made.
    browser.send("/approvals").see("Nothing is approved").reload().shows_autonomy("confirm");
    browser.send("tidy up").is_asked("rm keep.txt");
    assert!(exists(&cas, "keep.txt"));
}

fn an_autonomy_that_could_not_be_set_is_not_shown(engine: Engine) {
    let cas = Cas::new();
    cas.write("home/.cas/config.toml", RUNS_UNASKED);
    let (backend, mut browser) = open(engine, &cas);
    browser.shows_autonomy("run");
    drop(backend);
    browser.choose("Autonomy", "confirm").see("could not be changed").shows_autonomy("run");
}

fn a_message_returns_to_the_field_if_the_autonomy_was_raised_out_of_the_page_s_sight(
    engine: Engine,
) {
    let model = playing(vec![]);
    let cas = model.user();
    let (backend, mut browser) = open_in_project(engine, &cas);
    let port = backend.port();
    browser.shows_autonomy("confirm").step(json!(["block", "Watch"]));
    drop(backend);
    let _backend = cas.web(&["--port", &port]);
    cas.say("/autonomy run").ok();
    browser.shows_autonomy("confirm").send("/agent tidy up").see("Sending");
    browser.step(json!(["unblock"]));
    browser.see("changed to run").has_in_field("/agent tidy up").shows_autonomy("run");
    assert!(model.bodies(true).is_empty());
}

fn words_begun_before_another_client_turned_agent_mode_on_do_not_go_to_the_agent(engine: Engine) {
    let model = playing(vec![]);
    let cas = model.user();
    let (_backend, mut browser) = open_in_project(engine, &cas);
    browser.shows_autonomy("confirm").fill("Message", "what is a monad?");
    cas.say("/agent").ok();
    cas.say("/autonomy suggest").ok();
    browser
        .shows_autonomy("suggest")
        .until("!!document.querySelector('[aria-pressed=false].toggle')");
    browser.click("button", "Send").until("!!document.querySelector('[aria-pressed=true].toggle')");
    eventually("the request", || !model.server.asks().is_empty());
    assert!(model.bodies(true).is_empty());
}

fn after_a_reload_a_message_goes_to_the_agent_with_its_history(engine: Engine) {
    let model = playing(vec![json!("I have done half."), json!("Now the rest.")]);
    let cas = model.user();
    let (_backend, mut browser) = open_in_project(engine, &cas);
    browser.send("/agent port the parser").see("I have done half.").miss("Working").reload();
    browser.see("I have done half.").send("continue where you left off").see("Now the rest.");
    let asked = model.last().to_string();
    for words in ["port the parser", "I have done half.", "continue where you left off"] {
        has(&asked, words);
    }
}

fn a_follow_up_still_waits_in_sight_after_a_reload_and_in_another_browser(engine: Engine) {
    let (server, gate) = held("Thinking hard", ", and done.");
    let cas = Cas::with(&server);
    let (backend, mut browser) = open(engine, &cas);
    browser.send("/chat hello").see("Thinking hard").send("/chat and another thing").see("Waiting");
    browser.reload().see("and another thing").see("Waiting").has_in_field("");
    engine.other_at(&cas, &backend).see("and another thing").see("Waiting");
    gate.open();
    browser.miss("Waiting");
    eventually("the follow-up", || server.asks().len() == 2);
    has(&server.last_words(), "and another thing");
}

fn messages_that_wait_behind_a_failed_edit_are_not_sent(engine: Engine) {
    let gate = Gate::default();
    let cut_short = Reply::body(wire::text("#!/bin/sh\n")).hold(&gate).then(wire::finish("length"));
    let cas = Cas::with(&Server::replying([cut_short]));
    cas.put("Script", "code", "#!/bin/sh\necho the old code ran\n");
    let (_backend, mut browser) = open(engine, &cas);
    browser.see("Script").send("/edit make it safe").see("The model is editing");
    browser.send("/share").send("run it").see("Waiting").miss("Sending");
    gate.open();
    browser.until("document.querySelectorAll('.held').length == 2").see("Not sent");
    wait_until_idle(&cas);
    has(&cas.say("/share list").stdout, "no tab is shared");

    browser
        .reload()
        .see("Not sent")
        .miss("exit 0")
        .click("button", "Drop")
        .until("document.querySelectorAll('.held').length == 1");
    browser.click("button", "Put back in the field").has_in_field("run it").miss("Not sent");
}

fn a_long_message_typed_with_the_backend_down_is_in_the_field_when_the_page_is_opened_later(
    engine: Engine,
) {
    for length in [17_000, 300_000] {
        let (cas, text) = (Cas::new(), "many words".repeat(length / 10));
        let (backend, mut browser) = open(engine, &cas);
        let port = backend.port();
        drop(backend);
        browser.see("Reconnecting").fill("Message", &text);
        drop(browser);
        let backend = cas.web(&["--port", &port]);
        engine.at(&cas, &backend).has_in_field(&text);
    }
}

fn a_message_that_was_never_acknowledged_is_in_the_field_when_the_page_is_opened_later(
    engine: Engine,
) {
    let cas = Cas::new();
    let (backend, mut browser) = open(engine, &cas);
    let (port, pid) = (backend.port(), rustix::process::Pid::from_child(&backend.child));
    browser.see("Ask in plain words");
    rustix::process::kill_process(pid, rustix::process::Signal::STOP).unwrap();
    browser.send("do not lose this").see("Sending").has_in_field("");
    drop(browser);
    drop(backend);
    let backend = cas.web(&["--port", &port]);
    engine.at(&cas, &backend).has_in_field("do not lose this");
}

fn after_a_clash_each_browser_is_told_whose_words_stayed_and_discard_asks_first(engine: Engine) {
    let cas = Cas::new();
    cas.put("Notes", "document", "Meet on Monday\n\nBring tea\n");
    let (backend, mut online) = open(engine, &cas);
    let mut offline = engine.other_at(&cas, &backend);
    offline.edit().set_offline(true).press("Shift+End").type_text("Come at noon");
    offline.see("Your edit is not stored yet");
    online.edit().press("Shift+End").type_text("Cancelled");
    eventually("the first write", || cas.cat("Notes") == "Cancelled\n\nBring tea\n");

    offline.set_offline(false).see("Your lines stayed").reload().see("Your lines stayed");
    online.see("lines replaced yours").reload().see("lines replaced yours");
    assert_eq!(cas.cat("Notes"), "Come at noon\n\nBring tea\n");

    has(&online.decline("button", "Discard"), "typed here");
    has(&offline.decline("button", "Discard"), "typed in one of your clients");
    online.click("button", "Take all").miss("lines replaced yours");
    assert_eq!(cas.cat("Notes"), "Cancelled\n\nBring tea\n");
}

/// A file with a byte-order mark, CRLF line ends and letters of several bytes.
fn script(first: &str, last: &str) -> String {
    let between = "# größer\r\n".repeat(8);
    format!("\u{feff}first = '{first}'\r\n{between}last = '{last}'\r\n")
}

/// The agent asks to change the first and the last line of `a.py`.
fn proposing_two_hunks(engine: Engine) -> (Model, Cas, Backend, Browser) {
    let change = write("a.py", &script("新しい", "new"));
    let model = playing(vec![json!([read("a.py")]), json!([change])]);
    let cas = model.user();
    cas.write("project/a.py", script("old", "old"));
    let (backend, mut browser) = open_in_project(engine, &cas);
    browser.send("/agent go").is_asked("Change a.py?");
    (model, cas, backend, browser)
}

/// Returns the number, the sign and the text of each line that the proposal changes.
fn changed_lines(browser: &mut Browser) -> Value {
    browser.evaluate(
        "[...document.querySelectorAll('.proposal :is(.added, .removed)')] \
            .map((it) => it.textContent)",
    )
}

fn a_proposal_takes_the_place_of_the_tabs_and_one_key_accepts_it(engine: Engine) {
    let (_model, cas, backend, mut browser) = proposing_two_hunks(engine);
    assert_eq!(
        changed_lines(&mut browser),
        json!([
            "1-U+FEFFfirst = 'old'",
            "1+U+FEFFfirst = '新しい'",
            "10-last = 'old'",
            "10+last = 'new'"
        ])
    );
    browser.until("!!document.querySelector('.proposal .added .tok-string')").miss("open here");
    browser.click("button", "Hide").see("open here").click("button", "Show the change");
    browser.click("group", "Diff").press("y").click("textbox", "Message").type_text("y");
    browser.has_in_field("y");
    assert_eq!(cas.status()["questions"], 1);

    browser.press("Control+y").see("Done.").miss("Edit by hand");
    assert_eq!(cas.read("project/a.py"), script("新しい", "new"));
    browser.was_clean(&backend);
}

fn a_rejected_hunk_is_not_written_however_the_rest_is_accepted(engine: Engine) {
    let (_model, cas, _backend, mut browser) = proposing_two_hunks(engine);
    browser.click("button", "Reject hunk 2").click("button", "Accept 1 of 2").see("Done.");
    assert_eq!(cas.read("project/a.py"), script("新しい", "old"));
    drop(browser);

    let (_model, cas, _backend, mut browser) = proposing_two_hunks(engine);
    browser.click("button", "Reject hunk 2").click("button", "Reject hunk 1");
    browser.click("button", "Restore hunk 2").send("yes").see("Done.");
    assert_eq!(cas.read("project/a.py"), script("old", "new"));
}

fn a_proposal_edited_by_hand_keeps_the_file_s_line_ends_and_mark(engine: Engine) {
    let (model, cas, backend, mut browser) = proposing_two_hunks(engine);
    browser.click("button", "Reject hunk 1").click("button", "Edit by hand");
    browser.click("textbox", "New text").press("Control+End").type_text("# mine").press("Enter");
    // In the editor this key means redo.
    browser.press("Control+y").see("Accept my edit");
    has(&browser.decline("button", "Discard my edit"), "typed here");
    assert_eq!(cas.status()["questions"], 1);

    browser.click("button", "Accept my edit").see("Done.");
    assert_eq!(cas.read("project/a.py"), script("old", "new") + "# mine\r\n");
    has(&model.results()[1], "# mine");
    browser.was_clean(&backend);
}

fn a_proposal_hides_nothing_and_is_accepted_only_once_its_end_was_seen(engine: Engine) {
    let text = "<img src=x>\u{202e}a\u{200b}b\n".to_owned() + &"more\n".repeat(200);
    let model = playing(vec![json!([write("a.txt", &text)])]);
    let cas = model.user();
    let (backend, mut browser) = open_in_project(engine, &cas);
    browser.send("/agent go").see("Scroll to the end of the change");
    assert_eq!(changed_lines(&mut browser)[0], "1+<img src=x>U+202EaU+200Bb");
    browser.press("Control+y").see("Read it to the end first");
    assert!(!exists(&cas, "a.txt"));

    browser.click("group", "Diff").press("End").is_asked("a.txt").click("button", "Accept");
    browser.see("Done.");
    assert_eq!(cas.read("project/a.txt"), text);
    browser.was_clean(&backend);
}

fn a_running_command_shows_its_last_lines_above_a_status_line_with_the_model(engine: Engine) {
    let model = playing(vec![json!([bash(&format!("seq 101 160; {WAITS}"))])]);
    let cas = model.user();
    cas.write("home/.cas/config.toml", RUNS_UNASKED);
    let (_backend, mut browser) = open_in_project(engine, &cas);
    browser
        .send("/agent go")
        .until(r"/^151\s[^]*160$/.test(document.querySelector('.call[open] pre')?.innerText)")
        .until("document.querySelector('[aria-label=Status]').innerText.includes('mock')");
    cas.write("project/go", "");
    browser.see("Done.");
}

fn clear_starts_a_session_in_agent_mode_and_a_bare_resume_lists_the_others(engine: Engine) {
    let model = playing(vec![json!("The parser is ported."), json!("The lexer too.")]);
    let cas = model.user();
    let (backend, mut browser) = open_in_project(engine, &cas);
    browser.send("/agent port the parser").see("The parser is ported.").miss("Working");
    let first = browser.evaluate("location.hash");
    browser.send("/clear").see("Ask in plain words");
    assert_ne!(browser.evaluate("location.hash"), first);
    browser.until("!!document.querySelector('[aria-pressed=true].toggle')");
    browser.send("now the lexer").see("The lexer too.");
    assert!(!model.last().to_string().contains("port the parser"));
    browser.send("/resume").see("New session").was_clean(&backend);
}

fn fork_and_resume_take_only_the_page_that_sent_them_to_the_other_session(engine: Engine) {
    let model = playing(vec![json!("The parser is ported.")]);
    let cas = model.user();
    let (backend, mut browser) = open_in_project(engine, &cas);
    browser.send("/agent port the parser").see("The parser is ported.").miss("Working");
    let mut other = engine.other_at(&cas, &backend);
    let first = browser.evaluate("location.hash");
    let (is_first, is_fork) =
        (format!("location.hash == {first}"), format!("location.hash != {first}"));
    browser.send("/fork").until(&is_fork).see("forked into session").see("The parser is ported.");
    other.see("forked into session").until(&is_first);

    let id = first.as_str().unwrap().strip_prefix("#session=").unwrap();
    browser.send(&format!("/resume {id}")).until(&is_first).see("resumed session");
    // The first session's history has this page's `/fork`, which must not act again.
    browser.reload().see("forked into session").send("/approvals").see("Nothing is approved");
    browser.until(&is_first).was_clean(&backend);
}

in_each_browser!(
    a_reason_in_the_message_field_refuses_an_approval,
    yes_please_approves_once,
    y_does_a_step_of_a_plan,
    words_that_were_being_typed_when_an_approval_appeared_are_no_answer,
    a_half_typed_answer_goes_nowhere_when_another_client_answers_first,
    stop_runs_nothing_more_and_returns_the_waiting_words_to_the_field,
    a_model_s_hunks_can_be_rejected_after_the_user_has_typed_on,
    the_other_hunks_are_still_there_after_a_rejection_and_a_change_of_view,
    a_tab_says_that_it_is_not_saved_until_its_file_has_its_text,
    the_chosen_autonomy_outlasts_a_reload,
    an_autonomy_that_could_not_be_set_is_not_shown,
    a_message_returns_to_the_field_if_the_autonomy_was_raised_out_of_the_page_s_sight,
    words_begun_before_another_client_turned_agent_mode_on_do_not_go_to_the_agent,
    after_a_reload_a_message_goes_to_the_agent_with_its_history,
    a_follow_up_still_waits_in_sight_after_a_reload_and_in_another_browser,
    messages_that_wait_behind_a_failed_edit_are_not_sent,
    a_long_message_typed_with_the_backend_down_is_in_the_field_when_the_page_is_opened_later,
    a_message_that_was_never_acknowledged_is_in_the_field_when_the_page_is_opened_later,
    after_a_clash_each_browser_is_told_whose_words_stayed_and_discard_asks_first,
    a_proposal_takes_the_place_of_the_tabs_and_one_key_accepts_it,
    a_rejected_hunk_is_not_written_however_the_rest_is_accepted,
    a_proposal_edited_by_hand_keeps_the_file_s_line_ends_and_mark,
    a_proposal_hides_nothing_and_is_accepted_only_once_its_end_was_seen,
    a_running_command_shows_its_last_lines_above_a_status_line_with_the_model,
    clear_starts_a_session_in_agent_mode_and_a_bare_resume_lists_the_others,
    fork_and_resume_take_only_the_page_that_sent_them_to_the_other_session
);
