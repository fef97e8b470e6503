//! Reads the commands, tools, hooks and settings that a script has registered while it loaded.

use cas_sdk::script::{CommandEntry, Declaration, HookEntry, SettingEntry, ToolEntry};
use omnilua::{FromLua, Table};

use crate::{Failure, readable};

pub fn declaration(core: &Table, capabilities: String) -> Result<Declaration, Failure> {
    Ok(Declaration {
        commands: list(core.get("commands")?, command)?,
        tools: list(core.get("tools")?, tool)?,
        hooks: list(core.get("hooks")?, hook)?,
        settings: list(core.get("settings")?, setting)?,
        capabilities,
    })
}

fn command(entry: Table) -> Result<CommandEntry, Failure> {
    let bare: Option<Table> = entry.get("bare")?;
    Ok(CommandEntry {
        name: readable(entry.get("name")?)?,
        description: readable(entry.get("description")?)?,
        bare: bare.map(|patterns| list(patterns, readable)).transpose()?,
    })
}

fn tool(entry: Table) -> Result<ToolEntry, Failure> {
    Ok(ToolEntry {
        name: readable(entry.get("name")?)?,
        description: readable(entry.get("description")?)?,
        parameters: readable(entry.get("parameters")?)?,
    })
}

fn hook(entry: Table) -> Result<HookEntry, Failure> {
    Ok(HookEntry {
        event: readable(entry.get("event")?)?,
        steer: entry.get("steer")?,
        tools: list(entry.get("tools")?, readable)?,
    })
}

fn setting(entry: Table) -> Result<SettingEntry, Failure> {
    Ok(SettingEntry {
        name: readable(entry.get("name")?)?,
        kind: readable(entry.get("kind")?)?,
        default: readable(entry.get("default")?)?,
        description: readable(entry.get("description")?)?,
        choices: list(entry.get("choices")?, readable)?,
    })
}

fn list<V: FromLua, T>(items: Table, read: fn(V) -> Result<T, Failure>) -> Result<Vec<T>, Failure> {
    (1..=items.len()?).map(|number| read(items.get(number as f64)?)).collect()
}
