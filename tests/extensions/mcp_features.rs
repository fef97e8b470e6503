//! What an MCP server has besides a few tools: prompts, resources, images, progress and long lists.

use serde_json::json;

use super::{quiet_model, said};
use crate::{
    agent::mcp::{beside, everything, serving, with_program},
    harness::{Cas, has, history::tool_names, model::Model},
};

fn with_reference_server(model: &Model) -> Cas {
    model.serving(with_program(&["node", &everything()], ""))
}

#[test]
fn a_prompt_is_a_command_that_takes_its_arguments_in_order_or_by_name() {
    let model = quiet_model();
    let cas = with_reference_server(&model);
    for (typed, place) in [
        ("/srv:args-prompt 'New York' New York State", "New York, New York State?"),
        ("/mcp__srv__args-prompt state=Bavaria Munich", "Munich, Bavaria?"),
    ] {
        cas.say(typed).ok();
        has(&said(&model.last()), place);
    }
    cas.say("/srv:args-prompt").exits(2).says("usage: /srv:args-prompt city [state]");
    assert_eq!(model.bodies(true).len(), 2);
}

#[test]
fn a_resource_is_listed_and_is_attached_where_the_first_line_names_it() {
    let model = quiet_model();
    let cas = with_reference_server(&model);
    let listing = cas.say("/ingest srv").ok().stdout;
    has(&listing, "- `/srv:args-prompt`");
    has(&listing, "- `@srv:demo://resource/static/document/");

    let mention = "@srv:demo://resource/dynamic/text/7";
    cas.say(&format!("/agent explain {mention}")).ok().says("attached srv:demo:");
    has(&said(&model.last()), "Resource 7: ");
    cas.say(&format!("/agent explain this log\n{mention}")).ok();
    assert!(!said(&model.last()).contains("Resource 7: "));
    cas.say("/agent explain @srv:demo://nothing").exits(1).says("not found");
}

#[test]
fn an_image_reaches_the_model_and_progress_keeps_a_long_call_alive() {
    let long = json!(["srv__trigger-long-running-operation", { "duration": 6, "steps": 30 }]);
    let model = Model::playing("groq", vec![json!([["srv__get-tiny-image", {}], long])]);
    let cas = with_reference_server(&model).set("CAS_TIMEOUT", "4");
    let ran = cas.run(&["-p", "go", "--agent", "--autonomy", "run", "--json"]).ok();
    has(&model.last().to_string(), "data:image/png;base64,iVBOR");
    has(&model.results()[1], "operation completed");
    has(&ran.stdout, "2 of 30");
}

#[test]
fn of_500_tools_only_those_that_the_model_looks_for_are_sent() {
    let script = beside("large-server.mjs");
    let rounds = [
        json!(["find_tools", { "query": "refund the invoice" }]),
        json!(["srv__job_431", {}]),
        json!(["find_tools", { "query": "srv__job_499" }]),
        json!(["srv__job_7", {}]),
    ];
    let model = Model::playing("groq", rounds.map(|call| json!([call])).into());
    model.serving(serving(&["node", &script], &[&script])).agent("run").ok();
    let results = model.results();
    has(results[0].lines().nth(1).unwrap(), "srv__job_431: Refunds an invoice.");
    assert_eq!([&results[1], &results[3]], ["job_431 is done", "job_7 is done"]);

    let bodies = model.bodies(true);
    has(&bodies[0].to_string(), "srv (500)");
    assert!(!tool_names(&bodies[0]).iter().any(|it| it.starts_with("srv__")));
    assert!(tool_names(&bodies[1]).contains(&"srv__job_431".into()));
    assert!(tool_names(&bodies[3]).contains(&"srv__job_499".into()));
    assert!(bodies.iter().all(|it| it["tools"].to_string().len() < 12_000));
}
