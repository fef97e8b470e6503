//! The browser client on a paired device, and in a shell that opens folders.

use serde_json::json;

use crate::harness::{
    browser::{Engine, in_each_browser},
    model::{Model, bash},
};

fn a_paired_phone_is_offered_what_its_access_allows_until_it_is_revoked(engine: Engine) {
    let model = Model::playing("openai-compatible", vec![json!([bash("echo x >> log")])]);
    let cas = model.user();
    cas.put("Packing", "list", "- [ ] tent\n");
    let backend = cas.web(&[]);
    let link = |access: &str| {
        let paired = cas.run(&["pair", access, "--access", access, "--json"]).ok().json();
        paired["link"].as_str().unwrap().to_owned()
    };
    let folder = |name: &str| format!("directory={}", cas.path(name).display());
    let go_to = |name: &str| format!("location.hash = {}", json!(folder(name)));

    let mut phone = engine.start(&cas, "phone");
    phone.open(&format!("{}&{}", backend.told("link"), folder("home"))).see("Ask in plain words");
    phone.until("document.title == 'home · cas'").evaluate(&go_to("missing"));
    phone.see("there is no directory").evaluate(&go_to("project"));
    phone.see("Tabs 1").send("/agent go").is_asked("echo x");

    let read = link("read");
    phone.open(&read).see("already signed in, with full access").click("button", "Pair anyway");
    phone.see("Read-only").see("Waiting for an answer").miss("Allow once").miss("Send");
    phone.click("button", "Tabs 1").see("tent").until("!document.querySelector('input:enabled')");
    phone.open(&read).see("has been used").see("Read-only");
    assert_eq!(phone.evaluate("location.href.includes('pair')"), false);

    cas.run(&["devices", "revoke", "read"]).ok();
    phone.see("You have been signed out").fill("Token", &link("approve")).press("Enter");
    phone.see("Read and approve").is_asked("echo x").click("button", "Allow once");
    phone.click("button", "Chat").see("Done.").was_clean(&backend);
    assert_eq!(cas.read("project/log"), "x\n");
    assert_eq!(phone.step(json!(["calls"]))["Pair"], 3);
}

in_each_browser!(a_paired_phone_is_offered_what_its_access_allows_until_it_is_revoked);
