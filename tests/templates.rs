//! `/template`.

use crate::harness::Cas;

#[test]
fn the_bundled_templates_make_tabs_with_no_model_and_the_program_runs() {
    let cas = Cas::new();
    cas.say("/template").ok().prints("templates: meeting-agenda, paper, python-cli\n");
    let agenda =
        cas.say("/template Meeting Agenda Q3 review").ok().says("\"Q3 review\" (document").stdout;
    assert!(agenda.starts_with("# Q3 review\n") && !agenda.contains("{{"), "{agenda}");
    cas.say("/template paper").ok().says("\"Paper\"");
    cas.say("/template cli").ok().says("(code");
    cas.say("/run -- --shout Ada").ok().prints("HELLO, ADA!\n");
    cas.say("/template sonnet").exits(2).says("python-cli");
}

#[test]
fn the_user_s_own_go_first_however_they_were_saved() {
    let cas = Cas::new();
    cas.write("home/.cas/templates/Paper.MD", "\u{feff}# {{title}}\r\n\r\nmine\r\n");
    cas.write("home/.cas/templates/.Paper.MD.swp", b"\0");
    cas.write("home/.cas/templates/latin.md", b"caf\xe9");
    cas.say("/template paper 论文").ok().prints("# 论文\n\nmine\n");
    cas.say("/template latin").exits(1).says("latin.md is not UTF-8");
    cas.write("home/.cas/templates/paper.tex", "");
    cas.say("/template paper").exits(2).says("have the same name");
}
