//! Reads a project's `.cas/config.toml`. The engine decides which of its settings need consent.

use std::path::Path;

use cas_api::Error;
use cas_os::paths::RealPath;
use cas_ports::ProjectSettings;
use sha2::{Digest, Sha256};
use toml::Table;

use super::{Config, bad, read};

const AGENT_KEYS: [&str; 7] =
    ["autonomy", "max-rounds", "command-seconds", "allow", "hosts", "read", "write"];

/// Returns the settings of the nearest such file, from `directory` up to the top of its repository.
pub fn find(directory: &Path, cas_home: &Path) -> Result<Option<ProjectSettings>, Error> {
    let top = directory.ancestors().find(|it| it.join(".git").exists()).unwrap_or(directory);
    let folders =
        directory.ancestors().take_while(|it| it.starts_with(top)).map(|it| it.join(".cas"));
    let is_the_user_s = |folder: &Path| folder.real_path().ok() == cas_home.real_path().ok();
    let mut folders = folders.filter(|it| it.join("config.toml").is_file() && !is_the_user_s(it));
    let Some(path) = folders.next().map(|it| it.join("config.toml")) else { return Ok(None) };
    if !path.real_path().is_ok_and(|real| top.real_path().is_ok_and(|top| real.starts_with(top))) {
        return Err(bad(&path, "it is a link to a file outside the project"));
    }
    parse(&read(&path)?).map(Some).map_err(|cause| bad(&path, cause))
}

fn parse(text: &str) -> Result<ProjectSettings, String> {
    // The error's own text would quote the line, and the file may be a link to a secret one.
    let unfit = |error: toml::de::Error| error.message().to_owned();
    let line_of =
        |error: &toml::de::Error| text[..error.span().map_or(0, |it| it.start)].split('\n').count();
    let mut table: Table =
        text.parse().map_err(|error| format!("line {}: {}", line_of(&error), unfit(error)))?;
    let mut ignored = Vec::from_iter(
        table
            .keys()
            .filter(|key| !matches!(key.as_str(), "schema" | "agent" | "spending"))
            .cloned(),
    );
    table.retain(|key, _| !ignored.iter().any(|it| it == key));
    if let Some(agent) = table.get_mut("agent").and_then(|it| it.as_table_mut()) {
        ignored.extend(
            agent
                .keys()
                .filter(|key| !AGENT_KEYS.contains(&key.as_str()))
                .map(|key| format!("agent.{key}")),
        );
        agent.retain(|key, _| AGENT_KEYS.contains(&key));
    }
    let given = table.get("agent").and_then(|it| it.as_table()).cloned().unwrap_or_default();
    let config: Config = table.try_into().map_err(unfit)?;
    config.check_schema().and_then(|()| config.check())?;
    let (agent, has) = (config.agent, |key| given.contains_key(key));
    let written = given.get("hosts").and_then(|it| it.as_array()).into_iter().flatten();
    let hosts =
        written.zip(agent.hosts).map(|(text, it)| (text.as_str().unwrap_or_default().into(), it.0));
    Ok(ProjectSettings {
        digest: hex::encode(Sha256::digest(text)),
        autonomy: has("autonomy").then_some(agent.autonomy),
        max_rounds: has("max-rounds").then_some(agent.max_rounds),
        command_seconds: has("command-seconds").then_some(agent.command_seconds),
        spending: config.spending,
        hosts: hosts.collect(),
        allow: agent.allow,
        read: agent.read,
        write: agent.write,
        ignored,
    })
}
