//! Converts a tool's JSON Schema to the subset that every provider accepts.
//!
//! The result accepts all that the original does, and perhaps more. The tool makes the final check.

use serde_json::{Map, Value, json};

type Schema = Map<String, Value>;

/// These keywords are copied as they are: they hold no schema, and mean the same in every draft.
const PLAIN_KEYWORDS: &str = "type title description default examples enum format pattern minimum \
    maximum multipleOf minLength maxLength minItems maxItems uniqueItems";
/// References can make a small schema huge. Past these limits, a subschema accepts any value.
const MOST_PARTS: usize = 2000;
const MOST_DEPTH: usize = 32;

struct Recaster<'s> {
    root: &'s Value,
    /// The references that are being followed.
    open: Vec<&'s str>,
    parts: usize,
}

/// Returns an object's schema with no reference in it and no choice at its top, and a sentence for the
/// tool's description if there was such a choice.
pub fn portable(original: &Value) -> (Schema, Option<String>) {
    let mut schema = Recaster { root: original, open: vec!["#"], parts: 0 }.recast(original, 0);
    let choices = take_choices(&mut schema);
    let mut remark = None;
    if let Some((first, others)) = choices.split_first() {
        let is_common = |name: &&Value| others.iter().all(|it| list(it, "required").contains(name));
        let common = Vec::from_iter(list(first, "required").iter().filter(is_common));
        merge(&mut schema, Map::from_iter([("required".into(), json!(common))]));
        for (name, property) in choices.iter().flat_map(|it| properties(it).into_iter().flatten()) {
            let known = &mut schema.entry("properties").or_insert(json!({}))[name];
            *known = either(known.take(), property.clone());
        }
        let names =
            |choice| Vec::from_iter(list(choice, "required").iter().filter_map(Value::as_str));
        let sets =
            Vec::from_iter(choices.iter().map(|choice| format!("({})", names(choice).join(", "))));
        let do_differ = sets.iter().any(|set| *set != sets[0]);
        remark = do_differ
            .then(|| format!("It needs one of these sets of arguments: {}.", sets.join(", ")));
        schema.shift_remove("additionalProperties");
    }
    schema.shift_remove("enum");
    schema.insert("type".into(), "object".into());
    schema.entry("properties").or_insert(json!({}));
    if list(&schema, "required").is_empty() {
        schema.shift_remove("required");
    }
    (schema, remark)
}

fn list<'s>(schema: &'s Schema, keyword: &str) -> &'s [Value] {
    schema.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn properties(schema: &Schema) -> Option<&Schema> {
    schema.get("properties")?.as_object()
}

/// Removes the schema's `anyOf` and returns its choices, with nested ones flattened.
fn take_choices(schema: &mut Schema) -> Vec<Schema> {
    let Some(Value::Array(choices)) = schema.shift_remove("anyOf") else { return Vec::new() };
    let mut all = Vec::new();
    for choice in choices {
        let Value::Object(mut choice) = choice else { continue };
        let mut inner = take_choices(&mut choice);
        inner.iter_mut().for_each(|it| merge(it, choice.clone()));
        all.extend(if inner.is_empty() { vec![choice] } else { inner });
    }
    all
}

/// Combines two choices' schemas for one property. An empty schema gives way to the other.
fn either(one: Value, other: Value) -> Value {
    match (one.get("enum").and_then(Value::as_array), other.get("enum").and_then(Value::as_array)) {
        _ if one.is_null() || one == json!({}) => other,
        _ if one == other || other == json!({}) => one,
        (Some(first), Some(more)) if one["type"] == other["type"] => {
            let values = first.iter().chain(more.iter().filter(|it| !first.contains(it)));
            let mut both = one.clone();
            both["enum"] = values.cloned().collect();
            both
        }
        _ => json!({ "anyOf": [one, other] }),
    }
}

/// Adds what a second schema demands of the same value. Where both have a keyword, the first stays.
fn merge(schema: &mut Schema, other: Schema) {
    for (keyword, value) in other {
        match (&*keyword, schema.get_mut(&keyword), value) {
            ("properties", Some(Value::Object(known)), Value::Object(more)) => {
                for (name, property) in more {
                    if let (Value::Object(known), Value::Object(property)) =
                        (known.entry(name).or_insert(json!({})), property)
                    {
                        merge(known, property);
                    }
                }
            }
            ("required", Some(Value::Array(known)), Value::Array(mut more)) => {
                more.retain(|name| !known.contains(name));
                known.extend(more);
            }
            (_, Some(_), _) => {}
            (_, None, value) => drop(schema.insert(keyword, value)),
        }
    }
}

impl<'s> Recaster<'s> {
    fn recast(&mut self, original: &'s Value, depth: usize) -> Schema {
        self.parts += 1;
        let original =
            original.as_object().filter(|_| self.parts <= MOST_PARTS && depth <= MOST_DEPTH);
        let (Some(original), mut schema) = (original, Schema::new()) else { return Schema::new() };
        let mut inner = |value: &'s Value| Value::Object(self.recast(value, depth + 1));
        for (keyword, value) in original {
            let (keyword, value) = match (&**keyword, value) {
                ("properties", Value::Object(all)) => {
                    let allowed = all.iter().filter(|(_, it)| **it != false);
                    ("properties", allowed.map(|(name, it)| (name.clone(), inner(it))).collect())
                }
                ("items" | "prefixItems", Value::Array(_)) => ("items", json!({})),
                ("items", _) if !original.contains_key("prefixItems") => ("items", inner(value)),
                ("additionalProperties", _) if !original.contains_key("patternProperties") => (
                    "additionalProperties",
                    if value.is_object() { inner(value) } else { value.clone() },
                ),
                ("anyOf" | "oneOf", Value::Array(all)) if !all.is_empty() => {
                    ("anyOf", all.iter().map(&mut inner).collect())
                }
                ("const", _) => ("enum", json!([value])),
                ("required", Value::Array(_))
                | ("exclusiveMinimum" | "exclusiveMaximum", Value::Number(_)) => {
                    (&**keyword, value.clone())
                }
                (plain, _) if PLAIN_KEYWORDS.split(' ').any(|it| it == plain) => {
                    (plain, value.clone())
                }
                _ => continue,
            };
            schema.insert(keyword.into(), value);
        }
        for part in list(original, "allOf") {
            merge(&mut schema, self.recast(part, depth + 1));
        }
        if let Some(reference) = original.get("$ref").and_then(Value::as_str) {
            merge(&mut schema, self.follow(reference, depth));
        }
        complete(&mut schema);
        if let (Some(Value::Bool(true)), Some(kind @ Value::String(_))) =
            (original.get("nullable"), schema.get_mut("type"))
        {
            *kind = json!([kind, "null"]);
        }
        schema
    }

    /// Expands a `$ref`. A recursive schema is expanded once, and after that only its type is kept.
    fn follow(&mut self, reference: &'s str, depth: usize) -> Schema {
        let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
        let Some(target) = target else { return Schema::new() };
        if self.open.contains(&reference) {
            let kind = target.get("type").map(|kind| ("type".to_owned(), kind.clone()));
            return kind.into_iter().collect();
        }
        self.open.push(reference);
        let schema = self.recast(target, depth + 1);
        self.open.pop();
        schema
    }
}

/// Adds the keywords that JSON Schema lets a schema omit but some providers require.
fn complete(schema: &mut Schema) {
    let values = list(schema, "enum");
    let kind = match () {
        () if schema.contains_key("properties") => Some("object"),
        () if schema.contains_key("items") => Some("array"),
        () => (!values.is_empty() && values.iter().all(Value::is_string)).then_some("string"),
    };
    kind.map(|kind| schema.entry("type").or_insert(kind.into()));
    if schema.get("type") == Some(&"array".into()) || list(schema, "type").contains(&"array".into())
    {
        schema.entry("items").or_insert(json!({}));
    }
    for name in list(schema, "required").to_vec().iter().filter_map(Value::as_str) {
        if let Value::Object(all) = schema.entry("properties").or_insert(json!({})) {
            all.entry(name).or_insert(json!({}));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_keeps_its_meaning_without_the_keywords_that_providers_reject() {
        let string = json!({ "type": "string" });
        let cases = [
            (
                json!({ "oneOf": [
                    { "properties": { "kind": { "const": "a" }, "id": string }, "required": ["kind", "id"] },
                    { "properties": { "kind": { "const": "b" }, "url": string }, "required": ["kind", "url"] },
                ] }),
                json!({ "type": "object", "required": ["kind"], "properties": {
                    "kind": { "type": "string", "enum": ["a", "b"] }, "id": string, "url": string,
                } }),
            ),
            (
                json!({ "$ref": "#/$defs/node", "$defs": { "node": { "type": "object", "properties": {
                    "any": true, "never": false, "next": { "$ref": "#/$defs/node" }, "list": { "type": "array" },
                } } } }),
                json!({ "type": "object", "properties": {
                    "any": {}, "next": { "type": "object" }, "list": { "type": "array", "items": {} },
                } }),
            ),
            (
                json!({ "allOf": [{ "properties": { "a": string } }, { "required": ["a", "b"] }], "not": {} }),
                json!({ "type": "object", "properties": { "a": string, "b": {} }, "required": ["a", "b"] }),
            ),
        ];
        for (original, expected) in &cases {
            assert_eq!(Value::Object(portable(original).0), *expected);
        }
        assert!(portable(&cases[0].0).1.unwrap().contains("(kind, id), (kind, url)"));
    }

    #[test]
    fn references_cannot_make_it_huge() {
        let level = |n: usize| {
            let next = json!({ "$ref": format!("#/$defs/{}", n + 1) });
            (n.to_string(), json!({ "properties": { "a": next, "b": next, "c": next } }))
        };
        let original = json!({ "$ref": "#/$defs/0", "$defs": Map::from_iter((0..30).map(level)) });
        assert!(Value::Object(portable(&original).0).to_string().len() < 100_000);
    }
}
