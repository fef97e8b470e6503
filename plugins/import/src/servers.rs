//! Converts the MCP servers of a `.mcp.json`.

use std::{collections::BTreeSet, sync::LazyLock};

use cas_sdk::json::{items, text};
use regex_lite::{Captures, Regex};
use serde_json::{Value, json};

use crate::package::{Package, slug};

/// `${NAME}` or `${NAME:-DEFAULT}`.
static VARIABLE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\$\{(\w+)(?::-([^}]*))?\}").ok());
/// What cas or the sandbox sets, and so needs no grant.
const PROVIDED: [&str; 6] =
    ["CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA", "CLAUDE_PROJECT_DIR", "HOME", "PATH", "PWD"];

fn variables(text: &str) -> impl Iterator<Item = Captures<'_>> {
    VARIABLE.iter().flat_map(move |pattern| pattern.captures_iter(text))
}

/// Rewrites the variables in `text` with `variable`, and what is between them with `literal`.
fn rewrite(
    text: &str,
    literal: impl Fn(&str) -> String,
    variable: impl Fn(&str, Option<&str>) -> String,
) -> String {
    let (mut whole, mut done) = (String::new(), 0);
    for (found, all) in variables(text).filter_map(|it| Some((it.get(0)?, it))) {
        whole += &(literal(&text[done..found.start()])
            + &variable(&all[1], all.get(2).map(|it| it.as_str())));
        done = found.end();
    }
    whole + &literal(&text[done..])
}

/// Returns a line in which the shell expands the variables of these words, and nothing else.
pub fn shell_words<'w>(words: impl Iterator<Item = &'w str>) -> String {
    let literal = |text: &str| {
        text.chars()
            .flat_map(|c| "\\\"$`".contains(c).then_some('\\').into_iter().chain([c]))
            .collect::<String>()
    };
    let variable = |name: &str, default: Option<&str>| match (name, default) {
        ("CLAUDE_PROJECT_DIR", _) => "$PWD".into(),
        (_, Some(default)) => format!("${{{name}:-{}}}", literal(default)),
        _ => format!("${{{name}}}"),
    };
    Vec::from_iter(words.map(|word| format!("\"{}\"", rewrite(word, literal, variable)))).join(" ")
}

/// Adds the servers of each table, which has them under `mcpServers` or by name.
pub fn add(package: &mut Package, tables: &[Value], user_config: &Value) {
    let mut count = 0;
    for (name, server) in
        tables.iter().filter_map(|it| it.get("mcpServers").unwrap_or(it).as_object()).flatten()
    {
        let server = with_settings_as_variables(server, user_config);
        let converted = match text(&server["type"]) {
            kind @ ("sse" | "ws") => Err(format!("it uses the transport `{kind}`")),
            _ if server["url"].is_string() => remote(&server),
            _ => local(&server),
        };
        match converted {
            Ok(mut entry) => {
                let is_plain = slug(name) == name.to_ascii_lowercase().replace('_', "-");
                entry["name"] = if is_plain { name.clone() } else { slug(name) }.into();
                if !is_plain {
                    package.differs(format_args!(
                        "the MCP server {name} is called {} here, also in its tools' names",
                        slug(name)
                    ));
                }
                package.add_to("servers", entry);
                count += 1;
            }
            Err(why) => package.cannot_work(format_args!("the MCP server {name}, since {why}")),
        }
        for key in ["headersHelper", "oauth", "cwd"].iter().filter(|key| server.get(key).is_some())
        {
            package.cannot_work(format_args!("`{key}` of the MCP server {name}"));
        }
    }
    package.count(count, "MCP server");
}

/// A server gets a setting from the variable or the secret with its name in capitals.
fn with_settings_as_variables(server: &Value, user_config: &Value) -> Value {
    let mut json = server.to_string();
    for (key, option) in user_config.as_object().into_iter().flatten() {
        let default =
            option.get("default").map(|it| format!(":-{}", it.to_string().trim_matches('"')));
        let variable =
            format!("${{{}{}}}", key.to_uppercase().replace('-', "_"), default.unwrap_or_default());
        json = json.replace(&format!("${{user_config.{key}}}"), &variable);
    }
    json.parse().unwrap_or_default()
}

fn remote(server: &Value) -> Result<Value, String> {
    let url = text(&server["url"]);
    if let Some(unset) = variables(url).find(|it| it.get(2).is_none()) {
        return Err(format!("its address depends on {}", &unset[1]));
    }
    let url = rewrite(url, str::to_owned, |_, default| default.unwrap_or_default().into());
    if !url.starts_with("https://") && !url.starts_with("http://") {
        return Err(format!("`{url}` is not an address"));
    }
    let mut entry = json!({ "url": url, "headers": {} });
    for (name, value) in
        server["headers"].as_object().into_iter().flatten().map(|(name, it)| (name, text(it)))
    {
        let Some(secret) = variables(value).next() else {
            entry["headers"][name] = value.into();
            continue;
        };
        let is_bearer =
            name.eq_ignore_ascii_case("authorization") && value == format!("Bearer {}", &secret[0]);
        if entry.get("secret").is_some() || !(is_bearer || value == &secret[0]) {
            return Err(format!(
                "cas sends one secret, alone or as a bearer token, and {name} needs more"
            ));
        }
        entry["secret"] = secret[1].into();
        if !is_bearer {
            entry["header"] = name.as_str().into();
        }
    }
    Ok(entry)
}

fn local(server: &Value) -> Result<Value, String> {
    let program = server["command"].as_str().ok_or("it has no `command` and no `url`")?;
    if matches!(program, "docker" | "podman") {
        return Err(format!("the sandbox cannot reach {program}"));
    }
    let in_package = |text: &str| text.replace("${CLAUDE_PLUGIN_ROOT}", "{package}");
    let mut command = Vec::from_iter(
        [program].into_iter().chain(items(&server["args"]).iter().map(text)).map(in_package),
    );
    let mut env = json!({ "CLAUDE_PLUGIN_ROOT": "{package}", "CLAUDE_PLUGIN_DATA": "{cache}" });
    let (mut assignments, mut passed_on) = (Vec::new(), Vec::new());
    for (name, value) in server["env"].as_object().into_iter().flatten() {
        let value = in_package(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let has_variable = variables(&value).next().is_some();
        if value == format!("${{{name}}}") {
            passed_on.push(name.clone())
        } else if has_variable {
            assignments.push(format!("{name}={value}"))
        } else {
            env[name] = value.into()
        }
    }
    let words = [assignments, command.clone()].concat();
    let mut named = BTreeSet::from_iter(
        words.iter().flat_map(|word| variables(word)).map(|it| it[1].to_owned()),
    );
    if !named.is_empty() {
        command = vec![
            "sh".into(),
            "-c".into(),
            format!("exec env {}", shell_words(words.iter().map(String::as_str))),
        ];
    }
    named.extend(passed_on);
    named.retain(|name| !PROVIDED.contains(&name.as_str()));
    if command.iter().any(|word| word.contains(char::is_control)) {
        return Err("its command has several lines".into());
    }
    Ok(json!({ "command": command, "env": env, "variables": named, "network": true }))
}
