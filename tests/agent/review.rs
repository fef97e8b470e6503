//! A file and its tab never disagree in silence, and an edit that was reported is in the file.

use std::{
    fs,
    io::Write,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use serde_json::json;

use super::{git, has};
use crate::harness::{
    Cas, Ran, Server, eventually,
    model::{Model, bash, replace, write},
    tmux::Tmux,
};

const CODE: &str = "first = 1\na\nb\nc\nd\ne\nf\ng\nlast = 1\n";

fn working_with(model: &Model) -> Cas {
    let cas = model.user();
    cas.write("home/.cas/config.toml", "agent.autonomy = 'run'");
    cas.write("project/a.py", CODE);
    cas.set("NO_COLOR", "1")
}

#[test]
fn a_rejection_or_an_undo_reaches_the_file_the_commit_and_the_model() {
    for keys in ["Tab C-d", "Tab C-z"] {
        let commit =
            bash("git -c user.name=T -c user.email=t@t.test commit -qam two --allow-empty");
        let edit = replace("a.py", "first = 1", "first = 2");
        let model = Model::playing("groq", vec![json!([edit]), json!("Edited."), json!([commit])]);
        let cas = working_with(&model);
        for line in ["init -q", "add .", "commit -qm one"] {
            git(&cas, line);
        }
        let tmux = Tmux::start(&cas);
        tmux.send("/agent change it").wait("/undo takes that back").press(keys);
        if keys.ends_with("C-d") {
            tmux.wait("change 1 of 1").press("x Enter");
        }
        eventually(keys, || cas.read("project/a.py") == CODE);

        cas.run(&["-p", "commit it", "--continue"]).ok();
        assert_eq!(git(&cas, "log --format=%s"), "two\none\n");
        assert_eq!(git(&cas, "show HEAD:a.py"), CODE);
        let told = model.last().to_string();
        has(&told, "The user has rejected or undone changes");
        has(&told, "-first = 2");
    }
}

#[test]
fn review_shows_all_that_a_turn_did_to_a_file_whichever_tool_did_it() {
    let second =
        [replace("a.py", "last = 1", "last = 2"), bash("sed -i 's/last = 1/last = 2/' a.py")];
    for second in second {
        let first = replace("a.py", "first = 1", "first = 2");
        let cas = working_with(&Model::playing("groq", vec![json!([first]), json!([second])]));
        let tmux = Tmux::start(&cas);
        tmux.send("/agent change it")
            .wait("/undo takes that back")
            .press("Tab C-d")
            .wait("change 1 of 2");
        tmux.wait("first = [-1-]{+2+}").wait("last = [-1-]{+2+}").press("x Enter");
        eventually("the rejection", || {
            cas.read("project/a.py") == CODE.replace("last = 1", "last = 2")
        });
    }
}

#[test]
fn an_edit_that_is_only_in_the_tab_is_called_unsaved_to_the_user_and_to_the_agent() {
    let fixed = CODE.replace("first", "fixed");
    let mut cas = Cas::with(&Server::saying(&[&fixed]));
    cas.write("project/a.py", CODE);
    cas.run(&["ws", "open", "a.py"]).ok();
    cas.say("fix it").ok().says("not saved").says("/save");
    assert_eq!(cas.read("project/a.py"), CODE);

    let tmux = Tmux::start(&cas);
    tmux.wait("fixed").send("/quit").wait("a.py").wait("not saved").wait("ended with 0");
    drop(tmux);
    let model = Model::playing("groq", Vec::new());
    cas = model.serving(cas);
    cas.agent("run").ok();
    has(&model.last().to_string(), "changes that are not saved");
    cas.say("/save").ok();
    assert_eq!(cas.read("project/a.py"), fixed);
}

#[test]
fn a_file_that_the_agent_made_goes_when_all_of_it_is_rejected() {
    let cas = working_with(&Model::playing("groq", vec![json!([write("new.py", "made\n")])]));
    let tmux = Tmux::start(&cas);
    tmux.send("/agent make it").wait("/undo takes that back").press("Tab C-d");
    tmux.wait("change 1 of 1").press("x Enter");
    eventually("the removal", || !cas.path("project/new.py").exists());
}

#[test]
fn the_agent_does_not_part_a_tab_from_its_file_in_silence() {
    let mut cas = Cas::new();
    cas.write("project/a.py", CODE);
    cas.run(&["ws", "open", "a.py"]).ok();
    let put = json!(["write_tab", { "title": "a.py", "old": "first", "content": "new" }]);
    let (ran, results) = cas.calls("run", &[put, bash("rm a.py")]);
    has(&results[0], "not saved to its file");
    ran.ok().says("not saved to its file").says("the file of \"a.py\" is gone");
}

fn replacing(numbers: impl Iterator<Item = usize>) -> Model {
    let call =
        |number| json!([replace("f", &format!("<old {number}>"), &format!("<new {number}>"))]);
    Model::playing("groq", numbers.map(call).collect())
}

fn lines(count: usize) -> String {
    (0..count).map(|number| format!("<old {number}>\n")).collect()
}

const AGENT: [&str; 5] = ["-p", "go", "--agent", "--autonomy", "run"];

#[test]
fn each_edit_of_two_agents_in_one_file_is_there_or_was_refused() {
    let models = [0, 1].map(|first| replacing((first..120).step_by(2)));
    let mut cas = Cas::new().set("CAS_CONTEXT", "1000000");
    cas.write("project/f", lines(120));
    let mut agents = Vec::new();
    for model in &models {
        cas = model.serving(cas);
        agents.push(cas.spawn(&[&AGENT[..], &["--new"]].concat()));
    }
    std::thread::scope(|scope| {
        agents.into_iter().for_each(|agent| drop(scope.spawn(|| Ran::from(agent).ok())));
    });
    let text = cas.read("project/f");
    for (first, model) in models.iter().enumerate() {
        let results = model.results();
        assert_eq!(results.len(), 60);
        for (result, number) in results.iter().zip((first..).step_by(2)) {
            assert_eq!(
                text.contains(&format!("<new {number}>")),
                result.contains("replaced"),
                "{result}"
            );
        }
    }
    assert_eq!(text.lines().count(), 120);
    assert!(text.matches("<new").count() >= 60, "{text}");
}

#[test]
fn no_line_that_another_program_appends_is_lost() {
    for keeps_it_open in [false, true] {
        let model = replacing(0..150);
        let cas = model.user().set("CAS_CONTEXT", "1000000");
        let (path, is_over) = (cas.write("project/f", lines(150)), AtomicBool::new(false));
        let open = || fs::File::options().append(true).open(&path).unwrap();
        let append = || {
            let (mut file, mut count) = (keeps_it_open.then(open), 0);
            while !is_over.load(Ordering::SeqCst) {
                let line = format!("<appended {count}>\n");
                file.get_or_insert_with(open).write_all(line.as_bytes()).unwrap();
                file.take_if(|_| !keeps_it_open);
                count += 1;
                std::thread::sleep(Duration::from_millis(50));
            }
            count
        };
        let (ran, count) = std::thread::scope(|scope| {
            let (appender, ran) = (scope.spawn(append), cas.run(&AGENT));
            is_over.store(true, Ordering::SeqCst);
            (ran, appender.join().unwrap())
        });
        ran.ok();
        let edited = |(number, result): (usize, &String)| {
            format!("<{} {number}>\n", if result.contains("replaced") { "new" } else { "old" })
        };
        let edited = String::from_iter(model.results().iter().enumerate().map(edited));
        let appended = String::from_iter((0..count).map(|it| format!("<appended {it}>\n")));
        assert!(edited.matches("<new").count() >= 75, "{edited}");
        assert_eq!(cas.read("project/f"), edited + &appended);
    }
}
