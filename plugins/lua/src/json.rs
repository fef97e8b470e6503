//! Converts between JSON and Lua's values.
//!
//! Lua has one sort of table, and a table cannot hold nil. So a metatable with the field `__json`
//! marks a table as an array, as the one value that stands for null, or as the digits of an integer
//! that is too large for Lua's numbers.

use omnilua::{IntoLua, Lua, LuaString, Table, Value};
use serde_json::{Map, Value as Json};

use crate::Failure;

/// A cycle is found by reaching this depth. It is below the depth that `serde_json` reads.
const MAX_DEPTH: usize = 120;
/// Up to here, Lua's numbers hold every integer exactly.
const MAX_EXACT: u64 = 1 << 53;

/// Adds `encode` and `decode`, which return a value, or nil and a message.
pub fn add_functions(lua: &Lua, host: &Table) -> omnilua::Result<()> {
    let encode = |_: &Lua, value: Value| {
        Ok(value_or_message(to_json(value, 0).map(|json| json.to_string())))
    };
    host.set("encode", lua.create_function(encode)?)?;
    let decode = |lua: &Lua, (text, marks): (LuaString, Table)| {
        let (array, null, large) = (marks.get("array")?, marks.get("null")?, marks.get("large")?);
        Ok(value_or_message(Decoder { lua, array, null, large }.decode(&text)))
    };
    host.set("decode", lua.create_function(decode)?)
}

fn value_or_message<T>(result: Result<T, Failure>) -> (Option<T>, Option<String>) {
    match result {
        Ok(value) => (Some(value), None),
        Err(Failure(message)) => (None, Some(message)),
    }
}

struct Decoder<'l> {
    lua: &'l Lua,
    /// The metatable of arrays.
    array: Table,
    null: Table,
    /// The metatable of large integers.
    large: Table,
}

impl Decoder<'_> {
    fn decode(&self, text: &LuaString) -> Result<Value, Failure> {
        let json: Json = serde_json::from_slice(&text.as_bytes()?)
            .map_err(|cause| Failure(format!("the text is not JSON: {cause}")))?;
        Ok(self.value(json)?)
    }

    fn value(&self, json: Json) -> omnilua::Result<Value> {
        Ok(match json {
            Json::Null => Value::Table(self.null.clone()),
            Json::Bool(truth) => Value::Boolean(truth),
            Json::Number(number)
                if number.as_i128().is_some_and(|it| it.unsigned_abs() > MAX_EXACT.into()) =>
            {
                let table = self.lua.create_table()?;
                table.set("digits", number.to_string())?;
                table.set_metatable(Some(&self.large))?;
                Value::Table(table)
            }
            Json::Number(number) => Value::Number(number.as_f64().unwrap_or_default()),
            Json::String(text) => text.into_lua(self.lua)?,
            Json::Array(items) => {
                let table = self.lua.create_table()?;
                for item in items {
                    table.push(self.value(item)?)?;
                }
                table.set_metatable(Some(&self.array))?;
                Value::Table(table)
            }
            Json::Object(fields) => {
                let table = self.lua.create_table()?;
                for (name, value) in fields {
                    table.set(name, self.value(value)?)?;
                }
                Value::Table(table)
            }
        })
    }
}

fn to_json(value: Value, depth: usize) -> Result<Json, Failure> {
    Ok(match value {
        Value::Nil => Json::Null,
        Value::Boolean(truth) => Json::from(truth),
        Value::Integer(number) => Json::from(number),
        Value::Number(number) if number.fract() == 0.0 && number.abs() <= MAX_EXACT as f64 => {
            Json::from(number as i64)
        }
        Value::Number(number) if number.is_finite() => Json::from(number),
        Value::Number(_) => return Err(Failure("JSON cannot hold infinity or NaN".into())),
        Value::String(text) => Json::from(exact(&text)?),
        Value::Table(table) => table_to_json(&table, depth)?,
        _ => return Err(Failure("JSON cannot hold a function or a coroutine".into())),
    })
}

fn table_to_json(table: &Table, depth: usize) -> Result<Json, Failure> {
    if depth > MAX_DEPTH {
        return Err(Failure("the table contains itself, or is nested too deeply".into()));
    }
    let mark: Option<String> = match table.get_metatable()? {
        Some(metatable) => metatable.get("__json")?,
        None => None,
    };
    if mark.as_deref() == Some("null") {
        return Ok(Json::Null);
    } else if mark.as_deref() == Some("integer") {
        let digits: String = table.get("digits")?;
        return digits.parse().map(Json::Number).map_err(|cause| Failure(cause.to_string()));
    }
    let unfit = || Failure("a table's keys must be all strings, or 1, 2, 3 with no gap".into());
    let mut fields: Vec<(String, Json)> = Vec::new();
    let mut items: Vec<(i64, Json)> = Vec::new();
    for (key, value) in table.raw_pairs()? {
        let value = to_json(value, depth + 1)?;
        match key {
            Value::String(name) => fields.push((exact(&name)?, value)),
            Value::Integer(at) => items.push((at, value)),
            Value::Number(at) if at.fract() == 0.0 => items.push((at as i64, value)),
            _ => return Err(unfit()),
        }
    }
    if items.is_empty() && mark.is_none() {
        // Sorted, so that the same table always gives the same text.
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        return Ok(Json::Object(Map::from_iter(fields)));
    }
    items.sort_by_key(|item| item.0);
    if !fields.is_empty() || items.iter().zip(1_i64..).any(|(item, at)| item.0 != at) {
        return Err(unfit());
    }
    Ok(Json::Array(items.into_iter().map(|item| item.1).collect()))
}

fn exact(text: &LuaString) -> Result<String, Failure> {
    let cut = "the text is not UTF-8; string.sub may have cut a character";
    text.to_str().map_err(|_| Failure(cut.into()))
}
