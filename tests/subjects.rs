//! A message acts on what it names, and on what is piped in with it.

use crate::harness::{Cas, Server, has, plugins::guest};

fn with_a_py_open(server: &Server) -> Cas {
    let cas = Cas::with(server);
    for name in ["a.py", "b.py", "README.md", "lib/deep.py", "lib/Dockerfile"] {
        cas.write(&format!("project/{name}"), format!("# the text of {name}\n"));
    }
    cas.run(&["ws", "open", "a.py"]).ok();
    cas
}

#[test]
fn a_file_that_an_edit_names_is_its_subject() {
    for (message, name) in [
        ("fix the bug in b.py", "b.py"),
        ("update @README.md", "README.md"),
        ("Fix the bug in `./b.py`.", "b.py"),
        ("update the readme", "README.md"),
        ("fix the bug in the Dockerfile", "Dockerfile"),
        ("fix the bug in [b.py#L3]", "b.py"),
        ("add a docstring to deep.py", "deep.py"),
        ("修改b.py里的错误", "b.py"),
    ] {
        let server = Server::saying(&["# changed"]);
        let cas = with_a_py_open(&server);
        cas.say(message).ok();
        assert_eq!([cas.cat("a.py"), cas.cat(name)], ["# the text of a.py\n", "# changed\n"]);
        has(&server.last_words(), &format!("{name}\n```"));
    }
}

#[test]
fn an_edit_of_a_file_that_is_not_there_changes_no_other() {
    let server = Server::saying(&["# changed"]);
    let cas = with_a_py_open(&server);
    for message in [
        "fix the bug in c.py",
        "update c.py",
        "fix the bug in missing.rs",
        "add a docstring to c.py",
    ] {
        cas.say(message);
        assert_eq!(cas.cat("a.py"), "# the text of a.py\n", "{message}");
    }
    // This only looks like the name of a file.
    cas.say("replace the import with os.path").ok();
    assert_eq!(cas.cat("a.py"), "# changed\n");
}

#[test]
fn piped_text_is_the_subject_of_an_edit() {
    let cas = with_a_py_open(&Server::saying(&["Hello there"]));
    cas.run(&["ws", "open", "README.md"]).ok();
    cas.pipe(&["-p", "fix the typos"], "Helo ther\n").ok().prints("Hello there\n");
    cas.pipe(&["-p", "improve this code"], "print(1)\n").ok();
    assert_eq!(cas.cat("README.md"), "# the text of README.md\n");
    assert_eq!(cas.cat("a.py"), "# the text of a.py\n");
}

#[test]
fn a_sentence_that_begins_with_a_command_s_name_goes_to_no_plugin_with_the_network() {
    let rest = "commands = [{ name = 'tickets' }]\ncapabilities.http = ['https://tickets.example']";
    let cas = Cas::with(&Server::saying(&["Dear boss"])).having("tickets", &guest("program"), rest);
    cas.say("tickets are piling up, draft a mail to my boss").ok().prints("Dear boss\n");
    has(&cas.say("tickets").ok().stdout, r#"["tickets"]"#);
    has(&cas.say("/tickets are open").ok().stdout, r#"["tickets", "are", "open"]"#);
}

#[test]
fn a_script_can_narrow_what_it_takes_without_a_slash() {
    let cas = Cas::with(&Server::saying(&["From the model"]));
    let handler = "function(rest) cas.reply('got ' .. rest) end";
    cas.script(
        "t.lua",
        format!("cas.command('tickets', '', {handler}, {{ bare = {{ 'open' }} }})"),
    );
    cas.say("tickets open").ok().prints("got open\n");
    cas.say("tickets are piling up").ok().prints("From the model\n");
    cas.say("/tickets are piling up").ok().prints("got are piling up\n");
}

#[test]
fn a_script_gets_what_is_piped_in() {
    let cas = Cas::new();
    cas.script(
        "s.lua",
        "cas.command('show', '', function(_, input) cas.reply(tostring(input)) end)",
    );
    cas.pipe(&["-p", "/show"], "-old\n+new").ok().prints("-old\n+new\n");
    cas.say("/show").ok().prints("nil\n");
}
