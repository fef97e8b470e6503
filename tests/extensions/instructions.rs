use super::{quiet_model, system};
use crate::harness::has;

#[test]
fn claude_md_stands_in_for_agents_md_after_the_user_s_own_file() {
    let model = quiet_model();
    let cas = model.user();
    cas.write("home/.claude/CLAUDE.md", "GLOBAL RULE, and @STYLE.md");
    cas.write("home/.claude/STYLE.md", "GLOBAL STYLE");
    cas.write("project/CLAUDE.md", "\u{feff}CLAUDE RULE\r\n");
    cas.agent("run").ok();
    let prompt = system(&model.last());
    let places =
        ["GLOBAL RULE", "GLOBAL STYLE", "CLAUDE RULE"].map(|it| prompt.find(it).expect(&prompt));
    assert!(places.is_sorted());

    cas.write("project/AGENTS.md", "AGENTS RULE");
    cas.write("home/.cas/AGENTS.md", "OWN RULE");
    cas.agent("run").ok();
    let prompt = system(&model.last());
    has(&prompt, "OWN RULE");
    has(&prompt, "AGENTS RULE");
    assert!(!prompt.contains("CLAUDE RULE") && !prompt.contains("GLOBAL"), "{prompt}");
}

#[test]
fn imports_nest_end_at_a_cycle_and_never_leave_the_project() {
    let model = quiet_model();
    let cas = model.user();
    let absolute = cas.write("home/private.md", "PRIVATE").display().to_string();
    cas.write("home/.claude/notes.md", "PRIVATE");
    cas.write("project/.env", "PASSWORD=PRIVATE");
    cas.link("project/linked.md", "home/private.md");
    let outside = format!(
        "@../home/private.md @~/private.md @{absolute} @linked.md @.env @../home/.claude/notes.md"
    );
    cas.write(
        "project/CLAUDE.md",
        format!("See @docs/a.md. Ask @someone, not `@skipped.md`.\n{outside}"),
    );
    cas.write("project/docs/a.md", "FIRST @b.json @../CLAUDE.md");
    cas.write("project/docs/b.json", "\"SECOND\"");
    cas.write("project/skipped.md", "SKIPPED");
    let ran = cas.agent("run").ok().says("goes without @~/private.md").says(".env: it is a secret");
    assert!(!ran.stderr.contains("someone"));
    let prompt = system(&model.last());
    assert_eq!(
        ["FIRST", "SECOND", "See @docs", "SKIPPED", "PRIVATE"].map(|it| prompt.matches(it).count()),
        [1, 1, 1, 0, 0],
        "{prompt}"
    );
}

#[test]
fn the_user_s_own_file_may_be_a_link_into_their_dotfiles() {
    for place in [".claude/CLAUDE.md", ".cas/AGENTS.md", ".codex/AGENTS.md"] {
        let model = quiet_model();
        let cas = model.user();
        cas.write("home/dotfiles/rules.md", "LINKED RULE, and @docs/more.md");
        cas.link(&format!("home/{place}"), "home/dotfiles/rules.md");
        cas.agent("run").ok().says("goes without @docs/more.md");
        has(&system(&model.last()), "LINKED RULE");
    }
}
