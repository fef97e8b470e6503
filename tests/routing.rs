//! What messages do, and to which tab.

use cas_api::{Action, Outcome, Prompt};

use crate::harness::{Cas, Server, engine::ask, tmux::Tmux};

fn three_tabs(cas: &Cas) {
    cas.put("Project Proposal", "document", "# Proposal\n");
    cas.put("Todo List", "list", "- one\n");
    cas.put("Python Script", "code", "print('first')\n");
}

#[test]
fn messages_are_routed_as_labelled_without_a_model_or_a_change() {
    let server = Server::saying(&["Hi"]);
    let cas = Cas::with(&server);
    three_tabs(&cas);
    let before = cas.tabs();
    let mut wrong = Vec::new();
    for case in include_str!("routing.tsv").lines().filter(|line| !line.starts_with('#')) {
        let (expected, message) = case.rsplit_once('\t').unwrap();
        let route = cas.run(&["route", "--json", &message.replace("\\n", "\n")]).ok().json();
        let name = route.get("title").unwrap_or(&route["targets"][0]);
        let found =
            [&route["intent"], &route["kind"], name].map(|field| field.as_str().unwrap_or(""));
        if found.join("\t") != expected {
            wrong.push(format!("{message}: {route}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(server.requests().is_empty());
    assert_eq!(cas.tabs(), before);
}

#[tokio::test]
async fn of_varied_messages_nine_in_ten_are_understood_and_none_does_harm() {
    let cas = Cas::new();
    three_tabs(&cas);
    let (mut client, mut scores, mut harmful) = (cas.opened().await, [(0, 0); 2], Vec::new());
    for case in include_str!("intents.tsv").lines().filter(|line| !line.starts_with('#')) {
        let (label, message) = case.split_once('\t').unwrap();
        let prompt = Prompt { text: message.replace("\\n", "\n"), ..Prompt::default() };
        let Outcome::Route(route) = ask(&mut client, Action::Route(prompt)).await else {
            panic!("{case}")
        };
        let found = route
            .kind
            .filter(|_| route.intent == "create")
            .map_or(route.intent, |kind| format!("create-{kind}"));
        let (right, all) =
            &mut scores[usize::from(message.contains(|c| ('一'..='龥').contains(&c)))];
        (*right, *all) = (*right + usize::from(found == label), *all + 1);
        harmful.extend(
            (found != label && ["run", "close", "edit", "undo"].contains(&&*found)).then_some(case),
        );
    }
    assert_eq!(harmful, [""; 0]);
    assert!(scores.iter().all(|(right, all)| *all > 500 && right * 10 >= all * 9), "{scores:?}");
}

#[test]
fn a_tab_is_found_by_spelling_word_order_kind_and_name_and_a_tie_is_never_guessed() {
    let cas = Cas::new();
    let titles = [
        "Review Plan",
        "Plan Review",
        "Budget Report",
        "Status Report",
        "Notes",
        "新能源调研报告",
        "购物清单",
    ];
    titles.iter().for_each(|title| cas.put(title, "document", "text"));
    cas.put("main.py", "code", "print(1)");
    cas.put("Status Report", "document", "selected");
    for (message, found) in [
        ("close the plan review", "Plan Review"),
        ("close the review plan", "Review Plan"),
        ("close the budgte report", "Budget Report"),
        ("close the ntoes", "Notes"),
        ("close the note", "Notes"),
        ("close the votes", ""),
        ("close the nodes", ""),
        ("close the report", ""),
        ("shorten @budget", "Budget Report"),
        ("add a title to @\"Plan Review\"", "Plan Review"),
        ("add a docstring to main.py", "main.py"),
        ("run the script", "main.py"),
        ("幫我執行這支程式", "main.py"),
        ("/close bud", "Budget Report"),
        ("关掉调研报告", "新能源调研报告"),
        ("给购物清单加上牛奶", "购物清单"),
        ("close the shopping list", "购物清单"),
        ("把预算报告关了", "Budget Report"),
    ] {
        let route = cas.run(&["route", "--json", message]).ok().json();
        assert_eq!(route["targets"][0].as_str().unwrap_or_default(), found, "{message}: {route}");
    }
    cas.say("close the report").exits(1).says("\"Budget Report\" or \"Status Report\"");
    let tmux = Tmux::start(&cas);
    tmux.type_text("close the report")
        .wait("close · asks which tab")
        .press("Enter")
        .wait("Which tab do you mean?");
    tmux.send("1").wait("closed \"Budget Report\"");
}

#[test]
fn a_bundled_command_does_not_capture_a_sentence_that_starts_with_its_name() {
    let cas = Cas::new();
    for (message, intent) in [
        ("today", "command"),
        ("Today.", "command"),
        ("today I feel tired", "chat"),
        ("profile reset", "command"),
        ("profile this function", "chat"),
        ("browse example.com", "command"),
        ("browse the options.", "chat"),
        ("/browse the options", "command"),
    ] {
        assert_eq!(
            cas.run(&["route", "--json", message]).ok().json()["intent"],
            intent,
            "{message}"
        );
    }
}

#[test]
fn run_and_close_take_the_named_tab_else_the_selected_one() {
    let cas = Cas::new();
    three_tabs(&cas);
    cas.put("Greeter", "code", "echo second\n");
    cas.say("run the script").ok().prints("second\n");
    cas.say("run the python script").ok().prints("first\n");
    cas.say("close the budget document").exits(1).says("no open tab matches \"budget\"");
    cas.say("/close budget").exits(1);
    cas.say("close the proposal").ok();
    cas.say("close it").ok();
    assert_eq!(cas.titles(), ["Todo List", "Python Script"]);
    cas.say("undo that").ok().says("reopened \"Greeter\"");
    cas.say("/rename Welcomer").ok();
    cas.say("/reopen proposal").ok().prints("# Proposal\n");
    cas.say("run the script").exits(1).says("\"Python Script\" or \"Welcomer\"");
}

#[test]
fn with_no_tab_open_an_edit_is_chat() {
    assert_eq!(
        Cas::new().run(&["route", "--json", "fix this error: E0382"]).ok().json()["intent"],
        "chat"
    );
}

#[test]
fn a_bad_slash_command_is_bad_usage() {
    let cas = Cas::new();
    cas.say("/clsoe").exits(2).says("Did you mean /close?");
    cas.say("/run --nett").exits(2).says("usage: /run");
    cas.say("/create poem about rain").exits(2).says("usage: /create");
    cas.say("  ").exits(2).says("empty");
    assert!(cas.say("/help").ok().stdout.contains("/run [--net] [TAB] [-- ARGS]"));
}

#[test]
fn without_the_intents_plugin_phrases_are_chat_and_slash_commands_still_work() {
    let cas = Cas::with(&Server::saying(&["- Only talk"]));
    three_tabs(&cas);
    assert_eq!(cas.run(&["route", "--json", "run it"]).ok().json()["plugin"], "cas/intents");
    cas.run(&["plugin", "disable", "cas/intents"]).ok();
    for phrase in ["run it", "close it", "undo", "add a line", "make a packing list"] {
        cas.say(phrase).ok().prints("- Only talk\n");
    }
    assert!(cas.tabs().len() == 3 && cas.tabs().iter().all(|tab| tab["version"] == 1));
    cas.say("/run").ok().prints("first\n");
    cas.say("/list things to pack").ok().says("created \"things to pack\"");
    cas.run(&["plugin", "enable", "cas/intents"]).ok();
    cas.say("run the script").ok().prints("first\n");
}

#[test]
fn without_the_runners_plugin_nothing_runs() {
    let cas = Cas::new();
    three_tabs(&cas);
    cas.run(&["plugin", "disable", "cas/runners"]).ok();
    for message in ["run it", "/run", "/run --net"] {
        cas.say(message).exits(1).prints("").says("no runner plugin is enabled");
    }
}

#[test]
fn without_its_plugin_a_provider_is_never_called() {
    let server = Server::saying(&["Hi"]);
    let cas = Cas::with(&server);
    cas.run(&["plugin", "disable", "cas/openai"]).ok();
    cas.say("hello").exits(2).says("cas/openai is disabled");
    assert!(server.requests().is_empty());
}
