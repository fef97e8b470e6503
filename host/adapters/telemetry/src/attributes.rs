//! Converts JSON to OTLP's values, so that attributes can be written with `json!`.

use opentelemetry_proto::tonic::common::v1::{
    AnyValue, ArrayValue, KeyValue, KeyValueList, any_value,
};
use serde_json::Value;

/// Converts an object's fields, and leaves out those that are null.
pub fn attributes(object: Value) -> Vec<KeyValue> {
    let Value::Object(fields) = object else { return Vec::new() };
    let pair =
        |(key, field)| Some(KeyValue { key, value: Some(value(field)?), ..KeyValue::default() });
    fields.into_iter().filter_map(pair).collect()
}

pub fn value(json: Value) -> Option<AnyValue> {
    use any_value::Value as Any;
    let own = match json {
        Value::Null => return None,
        Value::Bool(it) => Any::BoolValue(it),
        Value::Number(it) => {
            it.as_i64().map(Any::IntValue).or(it.as_f64().map(Any::DoubleValue))?
        }
        Value::String(it) => Any::StringValue(it),
        Value::Array(all) => {
            Any::ArrayValue(ArrayValue { values: all.into_iter().filter_map(value).collect() })
        }
        object => Any::KvlistValue(KeyValueList { values: attributes(object) }),
    };
    Some(AnyValue { value: Some(own) })
}

pub fn number(all: &[KeyValue], key: &str) -> Option<f64> {
    match all.iter().find(|it| it.key == key)?.value.as_ref()?.value.as_ref()? {
        any_value::Value::IntValue(it) => Some(*it as f64),
        any_value::Value::DoubleValue(it) => Some(*it),
        _ => None,
    }
}
