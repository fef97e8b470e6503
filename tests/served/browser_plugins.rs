//! What plugins add to the browser client.

use crate::harness::{
    Cas,
    browser::{Engine, in_each_browser},
};

const BUILD_SCRIPT: &str = "\
-- cas: screen = true
cas.command('build', 'Shows a status item', function()
  cas.status('state', '<b>passing</b>')
  return 'Built'
end)";

/// An expression that is true while one part of the page has all of these texts.
fn shows(part: &str, texts: &[&str]) -> String {
    let text = format!("document.querySelector('[aria-label=\"{part}\"]')?.innerText");
    format!("{texts:?}.every((it) => {text}.includes(it))")
}

fn a_status_item_and_a_pane_outlast_a_reload_and_a_button_sends_its_command(engine: Engine) {
    let cas = Cas::new();
    cas.write("project/builder.lua", BUILD_SCRIPT);
    cas.run(&["plugin", "install", "builder.lua", "--yes"]).ok();
    let backend = cas.web(&[]);
    let mut browser = engine.at(&cas, &backend);
    let status = shows("Status", &["builder.lua <b>passing</b>"]);
    let pane = shows("Plugin panes", &["todo Todo", "one", "0/1"]);

    browser.send("/build").until(&status);
    browser.send(r#"/tool todo {"items":[{"text":"one","status":"active"}]}"#).until(&pane);
    browser.reload().until(&status).until(&pane);

    browser.fill("Message", "half a thought").click("button", "Clear");
    browser.until("!document.querySelector('.plugin-panes')").has_in_field("half a thought");
    browser.was_clean(&backend);
}

in_each_browser!(a_status_item_and_a_pane_outlast_a_reload_and_a_button_sends_its_command);
