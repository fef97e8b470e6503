use serde_json::json;

use super::{quiet_model, said};
use crate::harness::{
    has,
    history::tool_names,
    model::{Model, bash, write},
};

#[test]
fn a_command_gets_its_arguments_its_files_and_its_shell_s_output() {
    let model = quiet_model();
    let cas = model.user();
    cas.write("project/src/a.txt", "FILE TEXT");
    cas.write("project/out.txt", "$ARGUMENTS !`touch rescanned` @src/b.txt");
    cas.write("project/src/b.txt", "NOT INCLUDED");
    cas.write("home/private.md", "PRIVATE");
    let body = "Fix $1 for $2. See @src/a.txt and @../home/private.md.\nOut: !`cat out.txt`\n```!\necho \"got $2\"\n```\nNot `#REF!`: `x`";
    cas.file(
        "project/.claude/commands/team/fix.md",
        "description: Fixes\nargument-hint: [issue] [who]",
        body,
    );
    cas.say_with("run", "/fix 12 '$(touch injected) !`touch typed`'").ok();
    let words = said(&model.last());
    for part in [
        "Fix 12 for $(touch injected)",
        "FILE TEXT",
        "Out: $ARGUMENTS !`touch rescanned`",
        "got $(touch injected)",
        "`#REF!`: `x`",
    ] {
        has(&words, part);
    }
    assert!(!words.contains("PRIVATE") && !words.contains("NOT INCLUDED"), "{words}");
    assert!(
        ["injected", "typed", "rescanned"]
            .iter()
            .all(|it| !cas.path(&format!("project/{it}")).exists())
    );
    has(&cas.say("/help").ok().stdout, "/fix [issue] [who]");

    cas.write("home/.pi/agent/prompts/plain.md", "Just do it");
    cas.say("/plain now").ok();
    has(&said(&model.last()), "Just do it\n\nARGUMENTS: now");
    cas.say_with("run", "/team:fix 1 2").ok();
}

#[test]
fn allowed_tools_narrows_and_never_approves() {
    let model = Model::playing(
        "openai-compatible",
        vec![json!([bash("touch ran"), write("written", "x")])],
    );
    let cas = model.user();
    cas.file(
        "project/.claude/commands/inline.md",
        "allowed-tools: Bash(touch:*)",
        "!`touch inline`",
    );
    cas.file("project/.claude/commands/go.md", "allowed-tools: Bash(touch:*), Read", "Go");
    cas.say("/inline").exits(3).says("needs approval");
    assert!(model.server.asks().is_empty());
    cas.say("/go").exits(3);
    assert_eq!(tool_names(&model.last()), ["bash", "glob", "grep", "job", "read", "task", "todo"]);
    has(&model.results()[0], "needs approval");
    has(&model.results()[1], "no tool called write");
    assert!(
        ["inline", "ran", "written"].iter().all(|it| !cas.path(&format!("project/{it}")).exists())
    );
    cas.run(&["-p", "next", "--continue"]).ok();
    assert!(tool_names(&model.last()).contains(&"write".into()));
}

#[test]
fn a_file_takes_the_name_of_a_command_that_yields_and_of_no_other() {
    let model = quiet_model();
    let cas = model.user();
    for name in ["commit", "help", "browse"] {
        cas.write(&format!("project/.claude/commands/{name}.md"), format!("OWN {name}"));
    }
    cas.say("/commit").ok();
    has(&said(&model.last()), "OWN commit");
    let help = cas.say("/help").ok().stdout;
    ["/cas/git:commit", "/cas/skills:browse"].iter().for_each(|it| has(&help, it));
    assert_eq!(model.bodies(true).len(), 1);
    cas.say("/cas/skills:help").ok();
    has(&said(&model.last()), "OWN help");
}

#[test]
fn a_forked_command_runs_in_a_subagent_and_answers_with_its_report() {
    let model = Model::playing("openai-compatible", vec![json!("THE REPORT")]);
    let cas = model.user();
    cas.file("project/.claude/skills/look/SKILL.md", "context: fork\nagent: Explore", "Look at $0");
    cas.say("/look src").ok().prints("THE REPORT\n");
    assert_eq!(tool_names(&model.last()), ["glob", "grep", "read"]);
    has(&said(&model.last()), "Look at src");
}
