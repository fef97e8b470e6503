//! Turns the table that a script's handlers have returned into a verdict.

use cas_sdk::hook::Verdict;
use serde_json::{Map, Value, from_value};

use crate::Failure;

pub fn parse(json: &str) -> Result<Verdict, Failure> {
    let fields: Map<String, Value> =
        serde_json::from_str(json).map_err(|cause| Failure(format!("bad verdict: {cause}")))?;
    let mut verdict = Verdict::default();
    for (field, value) in fields {
        let set = match field.as_str() {
            "deny" => from_value(value).map(|it| verdict.deny = it),
            "ask" => from_value(value).map(|it| verdict.ask = it),
            "context" => from_value(value).map(|it| verdict.context = it),
            "instructions" => from_value(value).map(|it| verdict.instructions = it),
            "notice" => from_value(value).map(|it| verdict.notice = it),
            "continue" => from_value(value).map(|it| verdict.go_on = it),
            "stop" => from_value(value).map(|it| verdict.stop = it),
            "summary" => from_value(value).map(|it| verdict.summary = it),
            "text" => from_value(value).map(|it| verdict.text = it),
            "arguments" => from_value(value).map(|it| verdict.arguments = it),
            "result" => from_value(value).map(|it| verdict.result = it),
            "system" => from_value(value).map(|it| verdict.system = it),
            "messages" => from_value(value).map(|it| verdict.messages = it),
            "tools" => from_value(value).map(|it| verdict.tools = it),
            "model" => from_value(value).map(|it| verdict.model = it),
            "autonomy" => from_value(value).map(|it| verdict.autonomy = it),
            _ => return Err(Failure(format!("a verdict has no field `{field}`"))),
        };
        set.map_err(|cause| Failure(format!("the verdict's `{field}` does not fit: {cause}")))?;
    }
    Ok(verdict)
}
