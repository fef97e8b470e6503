//! Lenient access to a service's JSON, where any field may be absent or null.

use serde_json::Value;

pub fn count(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

/// Empty unless `value` is a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty unless `value` is an array.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Appends to an array, which is made if it is not there yet.
pub fn push(array: &mut Value, item: Value) {
    match array {
        Value::Array(items) => items.push(item),
        other => *other = Value::Array(vec![item]),
    }
}
