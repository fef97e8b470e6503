//! Writes the `.proto` text for the API's types, and the Rust code that converts between the two.

use std::collections::BTreeMap;

use heck::{ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};

use crate::{Result, numbers::Numbers, source::Node};

const NOTICE: &str =
    "// Generated from host/protocol/api by `cargo run -p cas-schema`. Do not edit.\n";

/// Each enum of actions, the action that holds one (`{}`), and whether that names a tab.
const ACTIONS: [(&str, &str, bool); 3] = [
    ("Action", "{}", false),
    ("TabAction", "Action::Tab { name: tab, action: {} }", true),
    ("GoalAction", "Action::Goal({})", false),
];

pub struct Generator<'g> {
    types: &'g BTreeMap<String, Node>,
    numbers: &'g mut Numbers,
    /// The text of each message and enum, by name.
    definitions: BTreeMap<String, String>,
    /// The conversions of each Rust type that has been visited, by name.
    conversions: BTreeMap<String, String>,
    /// The variant of `Outcome` that holds each message.
    outcomes: BTreeMap<String, String>,
}

impl<'g> Generator<'g> {
    pub fn new(types: &'g BTreeMap<String, Node>, numbers: &'g mut Numbers) -> Self {
        let (definitions, conversions, outcomes) = Default::default();
        Self { types, numbers, definitions, conversions, outcomes }
    }

    /// Returns the schema and the Rust code.
    pub fn run(mut self) -> Result<(String, String)> {
        let (updates, code) = self.one_of(&self.types["Update"], "Event", "Update")?;
        self.visit("Patch")?;
        let (methods, rows) = self.methods()?;
        let proto = include_str!("../backend.proto.in").replace("{methods}", &methods);
        let proto = proto.replace("{updates}", &indent(&indent(&updates)));
        let definitions: String = self.definitions.into_values().collect();
        let conversions: String = self.conversions.into_values().collect();
        let table = format!(
            "#[macro_export]\nmacro_rules! actions {{\n($with:ident) => {{ $with! {{\n{rows}}} }};\n}}\n"
        );
        Ok((
            format!("{NOTICE}\n{proto}{definitions}"),
            format!("{NOTICE}{code}{conversions}{table}"),
        ))
    }

    /// Returns the service's methods, and a row of the `actions!` table for each.
    fn methods(&mut self) -> Result<(String, String)> {
        let (mut methods, mut rows) = (String::new(), String::new());
        let field = |name: &str, kind: &str| Node {
            name: name.into(),
            kind: vec![kind.into()],
            ..Node::default()
        };
        for (owner, wrapper, names_a_tab) in ACTIONS {
            for action in &self.types[owner].variants {
                let Some(directive) = &action.directive else { continue };
                let words =
                    Vec::from_iter(directive.split(['(', ')', ' ']).filter(|it| !it.is_empty()));
                let [method, request, ref names @ .., "->", reply] = words[..] else {
                    return Err(format!("`{directive}` is not Method(Request) -> Reply").into());
                };
                let (mut own, pattern) = (action.fields.clone(), pattern(action, names));
                own.iter_mut().zip(names).for_each(|(field, name)| field.name = (*name).into());
                let tab = Node {
                    comment: "// The tab's id or title.\n".into(),
                    ..field("tab", "String")
                };
                own.splice(..0, names_a_tab.then_some(tab));
                self.message(
                    request,
                    "",
                    &[vec![field("context", "Context")], own.clone()].concat(),
                    &[],
                )?;
                let outcome = self.outcomes.get(reply).ok_or(format!("no outcome is a {reply}"))?;
                methods += &indent(&format!(
                    "{}rpc {method}({request}) returns ({reply});\n",
                    action.comment
                ));
                let (fields, action) =
                    (list(&own, "{} "), wrapper.replace("{}", &format!("{owner}::{pattern}")));
                rows += &format!(
                    "{}({request}: {fields}) -> {reply} in {outcome} [{action}]\n",
                    method.to_snake_case()
                );
            }
        }
        Ok((methods, rows))
    }

    /// Returns the `.proto` type for a Rust type, and defines it if it is one of the API's.
    fn proto_type(&mut self, kind: &[String]) -> Result<String> {
        Ok(match Vec::from_iter(kind.iter().map(String::as_str))[..] {
            ["String" | "PathBuf" | "SessionId" | "TabId" | "Code"] => "string".into(),
            ["u64" | "usize" | "RequestId" | "DraftId" | "GoalId"] => "uint64".into(),
            ["u32"] => "uint32".into(),
            ["f64"] => "double".into(),
            ["i32"] => "int32".into(),
            [name @ ("bool" | "Context")] => name.into(),
            ["Range", "usize"] => "Span".into(),
            ["Vec", "Tuple"] => "map<string, string>".into(),
            ["BTreeMap", "String"] => "map<string, uint64>".into(),
            ["Vec", ..] => format!("repeated {}", self.proto_type(&kind[1..])?),
            ["Option", ..] => format!("optional {}", self.proto_type(&kind[1..])?),
            ["Box", name] | [name] => self.visit(name)?,
            _ => return Err(format!("{kind:?} has no form in the schema").into()),
        })
    }

    /// Defines one of the API's types, once, and returns its name in the schema.
    fn visit(&mut self, rust: &str) -> Result<String> {
        let node = self.types.get(rust).ok_or(format!("{rust} is not a type of the API"))?;
        let (name, derived) = message_name(node, rust);
        if self.conversions.contains_key(rust) {
            return Ok(name);
        }
        let code = if node.variants.is_empty() {
            self.message(&name, &node.comment, &node.fields, &derived)?;
            let computed = String::from_iter(derived.iter().map(|(_, it)| format!("{it} ")));
            format!("record!(api::{rust}, {name}: {}; {computed});\n", list(&node.fields, "{} "))
        } else if node.variants.iter().all(|variant| variant.fields.is_empty()) {
            let prefix = name.to_shouty_snake_case();
            let mut values = format!("{prefix}_UNSPECIFIED = 0;\n");
            for Node { name: variant, comment, .. } in &node.variants {
                let value = format!("{prefix}_{}", variant.to_shouty_snake_case());
                values += &format!("{comment}{value} = {};\n", self.numbers.of(&name, &value));
            }
            self.define("enum", &name, &node.comment, &values)?;
            format!("names!({rust}: {});\n", list(&node.variants, "{} "))
        } else {
            let (fields, code) = self.one_of(node, &name, "Of")?;
            self.define(
                "message",
                &name,
                &node.comment,
                &format!("oneof of {{\n{}}}\n", indent(&fields)),
            )?;
            format!("{code}around!({rust});\n")
        };
        self.conversions.insert(rust.into(), code);
        Ok(name)
    }

    /// Returns the fields of the `oneof` for an enum, and its conversions.
    fn one_of(&mut self, node: &Node, owner: &str, generated: &str) -> Result<(String, String)> {
        let (mut fields, mut to_wire, mut from_wire) =
            (String::new(), String::new(), String::new());
        let path = format!("pb::{}::{generated}", owner.to_snake_case());
        for variant in &node.variants {
            let (message, derived) =
                message_name(variant, &format!("{}{}", node.name, variant.name));
            let (own, mut name) =
                (format!("Self::{}", pattern(variant, &["it"])), variant.name.to_snake_case());
            let (kind, value) = match &variant.fields[..] {
                [] => ("Nothing".into(), "pb::Nothing {}".into()),
                [only] if let Some((kind, given)) = message.split_once(' ') => {
                    name = given.into();
                    (kind.into(), only.name.clone())
                }
                [only] if variant.directive.is_none() && only.kind[0] != "Vec" => (
                    self.proto_type(&only.kind)?,
                    if only.name.is_empty() { "it".into() } else { only.name.clone() },
                ),
                all => {
                    self.message(&message, "", all, &derived)?;
                    let computed =
                        String::from_iter(derived.iter().map(|(_, it)| format!("{it}, ")));
                    (message.clone(), format!("pb::{message} {{ {}{computed}}}", list(all, "{}, ")))
                }
            };
            if node.name == "Outcome" {
                self.outcomes.insert(kind.clone(), variant.name.clone());
            }
            fields +=
                &format!("{}{kind} {name} = {};\n", variant.comment, self.numbers.of(owner, &name));
            let wire = format!("{path}::{}({value})", name.to_upper_camel_case());
            let compute =
                String::from_iter(derived.iter().map(|(_, it)| format!("let {it} = own.{it}(); ")));
            let there = list(&variant.fields, "let {} = {}.to_wire(); ");
            to_wire += &format!(
                "Self::{} {{ .. }} => {{ {compute}let {own} = own else {{ unreachable!() }}; {there}{wire} }}\n",
                variant.name
            );
            from_wire += &format!(
                "{wire} => {{ {}{own} }}\n",
                list(&variant.fields, "let {} = Wire::from_wire({})?; ")
            );
        }
        let rust = &node.name;
        Ok((
            fields,
            format!(
                "pair!(api::{rust}, {path},\n|own| match own {{\n{to_wire}}},\n|wire| match wire {{\n{from_wire}}});\n"
            ),
        ))
    }

    fn message(
        &mut self,
        name: &str,
        comment: &str,
        fields: &[Node],
        derived: &[(String, String)],
    ) -> Result<()> {
        let mut body = String::new();
        for field in fields {
            let (kind, number) =
                (self.proto_type(&field.kind)?, self.numbers.of(name, &field.name));
            body += &format!("{}{kind} {} = {number};\n", field.comment, field.name);
        }
        for (kind, field) in derived {
            let number = self.numbers.of(name, field);
            body += &format!("// Worked out from the other fields.\n{kind} {field} = {number};\n");
        }
        self.define("message", name, comment, &body)
    }

    /// Several items may share a message, if they agree on its fields.
    fn define(&mut self, keyword: &str, name: &str, comment: &str, body: &str) -> Result<()> {
        let text = format!("\n{comment}{keyword} {name} {{\n{}}}\n", indent(body));
        match self.definitions.insert(name.into(), text.clone()) {
            Some(other) if other != text => Err(format!("{name} is both{other}and{text}").into()),
            _ => Ok(()),
        }
    }
}

/// Returns the name of an item's message, and the type and name of each field that is computed.
fn message_name(node: &Node, default: &str) -> (String, Vec<(String, String)>) {
    let mut parts = node.directive.as_deref().unwrap_or(default).split(" + ");
    let name = parts.next().unwrap_or_default().into();
    (name, parts.filter_map(|it| it.split_once(' ')).map(|(a, b)| (a.into(), b.into())).collect())
}

/// Returns a variant with its fields, in a form that is both a pattern and an expression.
fn pattern(variant: &Node, tuple_names: &[&str]) -> String {
    match variant.fields.first() {
        Some(first) if first.name.is_empty() => {
            format!("{}({})", variant.name, tuple_names.join(", "))
        }
        _ => format!("{} {{ {}}}", variant.name, list(&variant.fields, "{}, ")),
    }
}

/// Fills in the template with each node's name. A tuple's field is called `it`.
fn list(nodes: &[Node], template: &str) -> String {
    let fill = |it: &Node| template.replace("{}", if it.name.is_empty() { "it" } else { &it.name });
    nodes.iter().map(fill).collect()
}

fn indent(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}
