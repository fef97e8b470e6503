//! Fits a model's arguments to a tool's schema. What can mean only one thing is accepted, and what is
//! wrong is named in words that the model can act on.

use cas_api::{Code, Error};
use serde_json::{Map, Value};

use crate::{names::unique_plain_name, schema::portable};

const QUOTED_CHARS: usize = 60;

/// A tool's parameters in the form that the model is given.
pub struct Parameters {
    pub schema: Value,
    /// A sentence to add to the tool's description, for what the schema can no longer express.
    pub remark: Option<String>,
    /// The model's name and the tool's own, for each argument whose name a provider would reject.
    renamed: Vec<(String, String)>,
}

impl Parameters {
    pub fn new(schema: &str) -> Self {
        let (mut schema, remark) = portable(&serde_json::from_str(schema).unwrap_or_default());
        let mut renamed = Vec::new();
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            for (own, property) in std::mem::take(properties) {
                let name = unique_plain_name(&own);
                renamed.extend((name != own).then(|| (name.clone(), own)));
                properties.insert(name, property);
            }
        }
        let required = schema.get_mut("required").and_then(Value::as_array_mut);
        for name in required.into_iter().flatten() {
            *name = unique_plain_name(name.as_str().unwrap_or_default()).into();
        }
        Self { schema: schema.into(), remark, renamed }
    }

    /// Returns the schema without the arguments that may be left out.
    pub fn only_required(&self) -> Value {
        let (mut schema, required) = (self.schema.clone(), self.schema["required"].as_array());
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            properties
                .retain(|name, _| required.is_some_and(|all| all.iter().any(|it| it == name)));
        }
        schema
    }

    /// Converts a model's JSON arguments to the tool's names and types, or says what is wrong.
    pub fn fit(&self, arguments: &str) -> Result<String, Error> {
        let invalid = |why| Error::usage(Code::Tool, format!("Invalid arguments: {why}."));
        let given: Map<_, _> = serde_json::from_str(arguments)
            .map_err(|cause| invalid(format!("they must be a JSON object ({cause})")))?;
        let mut fitted = given.clone();
        for (name, own) in &self.renamed {
            fitted.shift_remove(own).map(|value| fitted.entry(name).or_insert(value));
        }
        fit_object(&mut fitted, &self.schema, "").map_err(invalid)?;
        for (name, own) in &self.renamed {
            fitted.shift_remove(name).map(|value| fitted.insert(own.clone(), value));
        }
        Ok(if fitted == given { arguments.into() } else { Value::Object(fitted).to_string() })
    }
}

fn types(schema: &Value) -> Vec<&str> {
    let listed = schema["type"].as_array().into_iter().flatten();
    listed.chain([&schema["type"]]).filter_map(Value::as_str).collect()
}

fn is_of(value: &Value, kind: &str) -> bool {
    match kind {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "string" => value.is_string(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => true,
    }
}

fn in_words(kind: &str) -> &str {
    match kind {
        "boolean" => "true or false",
        "integer" => "a whole number",
        "number" => "a number",
        "string" => "a string",
        "array" => "a list",
        "object" => "an object",
        other => other,
    }
}

/// Converts a value to the JSON type `kind`, if there is exactly one way to do so.
fn convert(value: &Value, kind: &str) -> Option<Value> {
    /// A floating-point number holds every integer up to this one exactly.
    const LARGEST_EXACT: f64 = (1u64 << 53) as f64;
    match (value, kind) {
        _ if is_of(value, kind) => Some(value.clone()),
        (Value::Number(number), "integer") => {
            let whole = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() <= LARGEST_EXACT);
            whole.map(|it| Value::from(it as i64))
        }
        (_, "string") if is_of(value, "integer") || value.is_boolean() => {
            Some(value.to_string().into())
        }
        (Value::String(text), "boolean") => {
            text.trim().to_lowercase().parse::<bool>().ok().map(Into::into)
        }
        (Value::String(text), "integer" | "number" | "array" | "object") => {
            convert(&serde_json::from_str(text).ok().filter(|it: &Value| !it.is_string())?, kind)
        }
        _ => None,
    }
}

fn fit(value: &mut Value, schema: &Value, name: &str) -> Result<(), String> {
    if let Some(choices) = schema["anyOf"].as_array() {
        let attempt = |choice| {
            let mut fitted = value.clone();
            fit(&mut fitted, choice, name).ok().map(|()| fitted)
        };
        let readings = Vec::from_iter(choices.iter().filter_map(attempt));
        let is_unambiguous = !readings.is_empty() && readings.iter().all(|it| *it == readings[0]);
        if is_unambiguous && !readings.contains(value) {
            *value = readings[0].clone();
        }
    }
    let kinds = types(schema);
    if !kinds.is_empty() && !kinds.iter().any(|kind| is_of(value, kind)) {
        *value = kinds.iter().find_map(|kind| convert(value, kind)).ok_or_else(|| {
            let wanted = Vec::from_iter(kinds.iter().map(|kind| in_words(kind))).join(" or ");
            format!("`{name}` takes {wanted}, and not {:.QUOTED_CHARS$}", value.to_string())
        })?;
    }
    match value {
        Value::Object(fields) => fit_object(fields, schema, &format!("{name}.")),
        Value::Array(items) => (items.iter_mut().enumerate())
            .try_for_each(|(at, item)| fit(item, &schema["items"], &format!("{name}[{at}]"))),
        _ => Ok(()),
    }
}

fn fit_object(fields: &mut Map<String, Value>, schema: &Value, prefix: &str) -> Result<(), String> {
    // Models write null for an argument that they mean to leave out.
    fields.retain(|name, value| {
        let kinds = types(&schema["properties"][name]);
        !value.is_null() || kinds.is_empty() || kinds.contains(&"null")
    });
    let mut required =
        schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    if let Some(name) = required.find(|name| !fields.contains_key(*name)) {
        return Err(format!("`{prefix}{name}` is missing"));
    }
    (fields.iter_mut()).try_for_each(|(name, value)| {
        fit(value, &schema["properties"][name], &format!("{prefix}{name}"))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_has_one_meaning_is_accepted_and_the_rest_is_named() {
        let schema = json!({ "properties": {
            "n": { "type": "integer" }, "all": { "type": "boolean" }, "tag": { "type": "string" },
            "edits": { "type": "array", "items": { "properties": { "end": { "type": "integer" } }, "required": ["end"] } },
            "maybe": { "anyOf": [{ "type": "integer" }, { "type": "null" }] }, "$top": { "type": "integer" },
        } });
        let parameters = Parameters::new(&schema.to_string());
        let fit = |given: Value| {
            parameters.fit(&given.to_string()).map(|it| it.parse::<Value>().unwrap())
        };
        let top = unique_plain_name("$top");
        for (given, expected) in [
            (
                json!({ "n": "5", "all": "True", "tag": 12345678 }),
                json!({ "n": 5, "all": true, "tag": "12345678" }),
            ),
            (json!({ "n": 2.0, "all": null, "maybe": "3" }), json!({ "n": 2, "maybe": 3 })),
            (
                json!({ "edits": "[{\"end\": \"7\"}]", "maybe": null }),
                json!({ "edits": [{ "end": 7 }], "maybe": null }),
            ),
            (json!({ &top: "1", "unknown": "1" }), json!({ "$top": 1, "unknown": "1" })),
        ] {
            assert_eq!(fit(given).unwrap(), expected);
        }
        for (given, words) in [
            (json!({ "n": "soon" }), "`n` takes a whole number, and not \"soon\""),
            (json!({ "n": 2.5 }), "`n` takes a whole number"),
            (json!({ "all": 1 }), "`all` takes true or false"),
            (json!({ "edits": [{}] }), "`edits[0].end` is missing"),
        ] {
            assert!(fit(given).unwrap_err().message.contains(words), "{words}");
        }
    }
}
