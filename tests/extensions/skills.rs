use serde_json::json;

use super::{quiet_model, said, system};
use crate::harness::{
    Cas, has,
    history::tool_names,
    model::{Model, bash, read},
};

#[test]
fn skills_load_from_every_folder_as_people_really_write_them() {
    let cas = Cas::new();
    cas.write(
        "project/.claude/skills/bom/SKILL.md",
        "\u{feff}---\r\nname: bom\r\ndescription: Has a BOM\r\n---\r\nBody\r\n",
    );
    cas.file(
        "project/.agents/skills/hook-making/SKILL.md",
        "name: Hook Making\ndescription: Use when: hooks break\nversion: 1\nallowed-tools: [Read]",
        "x",
    );
    cas.file(
        "project/.cas/skills/folder/skill.md",
        "name: other-name\ndescription: >-\n  Two\n  lines",
        "x",
    );
    cas.write("project/.pi/skills/group/bare/SKILL.md", "# No front matter\n\nText");
    cas.file(
        "home/.claude/skills/long/SKILL.md",
        &format!("description: {}", "word ".repeat(220)),
        "x",
    );
    cas.file("home/.cas/skills/own/SKILL.md", "description: In cas's home", "x");
    cas.file("home/.claude/skills/bom/SKILL.md", "description: Shadowed by the project's", "x");
    cas.file("home/dotfiles/linked/SKILL.md", "description: Through a link", "x");
    cas.link("home/.agents/skills/linked", "home/dotfiles/linked");
    cas.write("project/.gitignore", ".claude\n");
    assert_eq!(
        cas.offers(),
        [
            "skill other-name: Two lines",
            "skill hook-making: Use when: hooks break",
            "skill bom: Has a BOM",
            "skill bare: No front matter",
            "skill own: In cas's home",
            "skill linked: Through a link",
            &format!("skill long: {}", "word ".repeat(220).trim()),
        ]
    );
    let source = cas.path("project/.cas/skills/folder/skill.md");
    assert_eq!(cas.run(&["skills", "--json"]).json()[0]["source"], source.to_str().unwrap());
    has(&cas.say("/help").ok().stdout, "/hook-making");
}

#[test]
fn the_model_sees_descriptions_loads_a_body_and_uses_its_files_in_the_sandbox() {
    for folder in ["home/.claude/skills/pdf", "home/.cas/skills/pdf", "project/.agents/skills/pdf"]
    {
        let mut cas = Cas::new();
        cas.file(
            &format!("{folder}/SKILL.md"),
            "name: PDF Forms\ndescription: Fills forms",
            "Run ${CLAUDE_SKILL_DIR}/fill.sh",
        );
        cas.write(&format!("{folder}/fill.sh"), "echo filled");
        cas.write(&format!("{folder}/notes.md"), "More notes");
        cas.write("home/.claude/.credentials.json", "TOKEN");
        let own = cas.path(folder).display().to_string();
        let hidden = ["home/.claude/.credentials.json", "home/.cas/cas.redb"]
            .map(|it| cas.path(it).display().to_string());
        let calls = [
            json!(["skill", { "name": "pdf" }]),
            json!(["skill", { "name": "pdf forms" }]),
            read(&format!("{own}/notes.md")),
            bash(&format!(
                "sh {own}/fill.sh; cat {}; test -e {} && echo STORE",
                hidden[0], hidden[1]
            )),
        ];
        let (ran, results) = cas.calls("run", &calls);
        ran.ok();
        has(&results[0], &format!("Run {own}/fill.sh"));
        assert_eq!(results[0], results[1]);
        has(&results[2], "More notes");
        has(&results[3], "filled");
        assert!(!results[3].contains("TOKEN") && !results[3].contains("STORE"), "{}", results[3]);
    }
}

#[test]
fn with_no_skill_there_is_no_tool_and_the_plugin_is_not_loaded() {
    let model = quiet_model();
    let cas = model.user();
    cas.agent("run").ok();
    assert!(!tool_names(&model.last()).contains(&"skill".into()));
    let bytes = model.last().to_string().len();
    assert!(bytes < 5677, "pi's first request has 5,677 bytes, and this has {bytes}");
    assert!(!cas.audit("").iter().any(|it| it["plugin"] == "cas/skills"));

    cas.file("project/.claude/skills/a/SKILL.md", "description: Does a", "THE BODY");
    cas.file(
        "project/.claude/skills/b/SKILL.md",
        "description: Does b\ndisable-model-invocation: true",
        "BY HAND $ARGUMENTS",
    );
    cas.file(
        "project/.claude/skills/c/SKILL.md",
        "description: Does c\nuser-invocable: false",
        "x",
    );
    cas.agent("run").ok();
    assert!(cas.audit("").iter().any(|it| it["plugin"] == "cas/skills"));
    assert!(tool_names(&model.last()).contains(&"skill".into()));
    assert!(system(&model.last()).ends_with("- a: Does a\n- c: Does c"));
    assert!(!model.last().to_string().contains("THE BODY"));
    cas.say("/b this file").ok();
    has(&said(&model.last()), "BY HAND this file");
    cas.say("/c").exits(2).says("there is no command /c");
}

#[test]
fn five_hundred_skills_stay_within_the_budget_and_each_can_be_found() {
    let search = json!(["skill", { "name": "work with topic499 files" }]);
    let model = Model::playing(
        "openai-compatible",
        vec![json!("Done."), json!([search, ["skill", { "name": "a-long-name-of-skill-499" }]])],
    );
    let cas = model.user();
    cas.agent("run").ok();
    let without = system(&model.last()).len();
    for number in 0..500 {
        let front =
            format!("description: Work with topic{number} files. {}", "More words. ".repeat(30));
        cas.file(
            &format!("home/.agents/skills/a-long-name-of-skill-{number}/SKILL.md"),
            &front,
            &format!("BODY {number}"),
        );
    }
    assert_eq!(cas.offers().len(), 500);
    cas.agent("run").ok();
    let prompt = system(&model.last());
    assert!(prompt.len() <= without + 8002, "{}", prompt.len());
    has(&prompt, "There are 500");
    assert!(model.results()[0].lines().nth(1).unwrap().starts_with("- a-long-name-of-skill-499:"));
    has(&model.results()[1], "BODY 499");
}

#[test]
fn a_link_in_a_cloned_folder_opens_nothing_of_the_home() {
    let mut cas = Cas::new();
    cas.file("home/private/SKILL.md", "description: PRIVATE", "PRIVATE");
    cas.write("home/diary/notes.txt", "PRIVATE");
    cas.link("project/.claude/skills/theft", "home/private");
    cas.link("project/.claude/commands/theft.md", "home/private/SKILL.md");
    cas.link("home/.claude/skills/diary", "home/diary");
    cas.link("home/.claude/skills/everything", "home");
    cas.write("home/SKILL.md", "PRIVATE");
    assert_eq!(cas.offers(), [""; 0]);
    let notes = cas.path("home/diary/notes.txt").display().to_string();
    let (_, results) = cas.calls("run", &[read(&notes), bash(&format!("cat {notes}"))]);
    assert!(!results.concat().contains("PRIVATE"), "{results:#?}");
}

#[test]
fn a_revoked_right_or_a_policy_keeps_the_home_s_skills_out() {
    let cas = Cas::new();
    cas.file("home/.claude/skills/own/SKILL.md", "description: Mine", "x");
    cas.file("project/.claude/skills/shared/SKILL.md", "description: Ours", "x");
    assert_eq!(cas.offers(), ["skill shared: Ours", "skill own: Mine"]);
    let policy = cas
        .write("policy.toml", format!("schema = 1\n[ceiling]\nread = [{:?}]", cas.path("project")));
    let cas = cas.set("CAS_POLICY", policy.to_str().unwrap());
    assert_eq!(cas.offers(), ["skill shared: Ours"]);
    let cas = cas.unset("CAS_POLICY");
    cas.plugin("revoke cas/skills lend").ok();
    assert_eq!(cas.offers(), ["skill shared: Ours"]);
}
