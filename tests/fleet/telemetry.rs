//! Traces, metrics and audit events over OTLP.

use std::{fs, net::TcpListener};

use serde_json::{Value, json};

use super::collector::Collector;
use crate::harness::{BINARY, Cas, Ran, Server, eventually, has, model::read};

/// Waits until the collector has the whole log, and the export has ended.
fn exported(cas: &Cas, collector: &Collector) {
    let head: Value = cas.read("home/.cas/audit.head").parse().unwrap();
    eventually("the export", || collector.has(head["hash"].as_str().unwrap()));
    drop(cas.hold("export"));
}

#[test]
fn a_turn_is_a_trace_with_metrics_and_audit_events_and_has_contents_only_on_request() {
    let collector = Collector::start();
    let earlier = Cas::new().trusting("acme");
    let history = earlier.read("home/.cas/audit.jsonl");
    let mut cas = earlier.set("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.server.url);
    cas = cas
        .set("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20abc")
        .set("OTEL_RESOURCE_ATTRIBUTES", "team=core,host.name=false");
    cas.write("project/a.txt", "the file's text");
    cas.calls("run", &[read("a.txt"), read("missing.txt")]).0.ok();
    eventually("the last span", || collector.has("invoke_agent cas"));
    exported(&cas, &collector);

    let spans = collector.received("traces");
    let names = Vec::from_iter(spans.iter().map(|it| it["name"].as_str().unwrap()));
    assert_eq!(
        names,
        [
            "chat mock",
            "execute_tool read",
            "chat mock",
            "execute_tool read",
            "chat mock",
            "invoke_agent cas"
        ]
    );
    let (root, chat) = (&spans[5], &spans[0]["attributes"]);
    assert!(
        spans[..5]
            .iter()
            .all(|it| it["parentSpanId"] == root["spanId"] && it["traceId"] == root["traceId"])
    );
    assert_eq!(
        [&root["resource"]["team"], &root["resource"]["host.name"]],
        [&json!("core"), &json!(cas_os::access::host_name())]
    );
    assert_eq!(
        [&chat["gen_ai.provider.name"], &chat["gen_ai.usage.output_tokens"]],
        [&json!("openai-compatible"), &json!(7)]
    );
    assert_eq!(
        (&spans[0]["kind"], &chat["gen_ai.response.finish_reasons"]),
        (&json!("SPAN_KIND_CLIENT"), &json!(["tool_call"]))
    );
    assert_eq!(
        (&spans[1]["status"], &spans[3]["status"]["code"]),
        (&Value::Null, &json!("STATUS_CODE_ERROR"))
    );

    let metrics = collector.received("metrics");
    let tokens = metrics.iter().filter(|it| it["name"] == "gen_ai.client.token.usage");
    let points = tokens.flat_map(|it| it["histogram"]["dataPoints"].as_array().unwrap());
    let output = points.filter(|it| it["attributes"]["gen_ai.token.type"] == "output");
    assert_eq!(output.map(|it| it["sum"].as_f64().unwrap()).sum::<f64>(), 21.0);

    let bodies = String::from_iter(
        collector.received("logs").iter().map(|it| format!("{}\n", it["body"].as_str().unwrap())),
    );
    assert_eq!(history + &bodies, cas.read("home/.cas/audit.jsonl"));
    assert!(
        collector.server.requests().iter().all(|it| it.headers["authorization"] == "Bearer abc")
    );
    let contents = ["the task", "the file's text", "Done."];
    assert!(!contents.iter().any(|text| collector.has(text)));

    cas.write("home/.cas/config.toml", "telemetry.contents = true");
    cas.calls("run", &[read("a.txt")]).0.ok();
    eventually("the contents", || contents.iter().all(|text| collector.has(text)));
    drop(cas.hold("export"));
}

#[test]
fn no_audit_event_is_lost_while_the_collector_is_down_and_a_rewritten_log_shows() {
    let (collector, cas) = (Collector::start(), Cas::with(&Server::saying(&["Hi."])));
    cas.system_policy(&format!(
        "audit = {{ rotate-kib = 1, keep = 0, contents = true }}\ntelemetry.otlp = '{}'",
        collector.server.url
    ));
    // The policy's collector is the only one, whatever the user sets.
    let cas = cas
        .set("OTEL_SDK_DISABLED", "true")
        .set("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1");
    collector.answer_with(503);
    (0..5).for_each(|_| drop(cas.run(&["-p", "private words", "--memory"]).ok()));
    eventually("a failure", || cas.path("home/.cas/export-failure").exists());
    has(&cas.run(&["doctor", "--only", "telemetry"]).exits(1).stdout, "it answers 503");
    has(&serde_json::to_string(&cas.audit("")).unwrap(), "private words");

    collector.answer_with(200);
    cas.say("private words").ok();
    exported(&cas, &collector);
    let numbers = || {
        Vec::from_iter(
            collector.received("logs").iter().map(|it| it["attributes"]["cas.audit.seq"].as_u64()),
        )
    };
    let last = cas.report()["audit"]["seq"].as_u64().unwrap();
    assert_eq!(numbers(), Vec::from_iter((1..=last).map(Some)));
    assert!(!collector.has("private words"));

    for file in fs::read_dir(cas.path("home/.cas")).unwrap().map(|it| it.unwrap().path()) {
        let name = file.file_name().unwrap().to_str().unwrap();
        (name.starts_with("audit.") && name != "audit.sent")
            .then(|| fs::remove_file(&file).unwrap());
    }
    cas.say("hello there").ok();
    exported(&cas, &collector);
    assert!(collector.has("cas.audit.rewritten"));
    assert_eq!(numbers()[last as usize..][..2], [None, Some(1)]);

    let successor = Collector::start();
    cas.system_policy(&format!("telemetry.otlp = '{}'", successor.server.url));
    cas.say("/help").ok();
    exported(&cas, &successor);
    assert_eq!(successor.received("logs")[0]["attributes"]["cas.audit.seq"], 1);
}

#[test]
fn a_silent_collector_holds_up_no_turn_and_a_ceiling_limits_the_user_s_own() {
    let (silent, model) = (TcpListener::bind("127.0.0.1:0").unwrap(), Server::saying(&["Hi."]));
    let cas = Cas::with(&model);
    cas.say("hello there").ok();
    assert!(!cas.path("home/.cas/telemetry").exists());
    cas.write(
        "home/.cas/config.toml",
        format!("telemetry.otlp = 'http://{}'", silent.local_addr().unwrap()),
    );
    // The caller's further pipe ends with cas too, or `cat` would wait.
    let script = format!("{BINARY} -p 'hello there' 3>&1 | cat");
    Ran::from(cas.command("sh").args(["-c", &script]).spawn().unwrap()).ok().prints("Hi.\n");
    let unanswered = silent.accept().unwrap();
    assert!(
        cas_os::files::is_locked(&cas.path("home/.cas/export.lock")),
        "the export is still waiting"
    );
    drop((unanswered, silent));
    drop(cas.hold("export"));

    let cas = cas.under(&format!("ceiling.http = ['{}']", model.url));
    has(
        &cas.run(&["doctor", "--only", "telemetry"]).exits(1).stdout,
        "ceiling.http does not allow it",
    );
}
