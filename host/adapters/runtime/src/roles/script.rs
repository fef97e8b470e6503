use std::time::Duration;

use cas_api::{Code, Error};
use cas_policy::{Layer, Rule, Subject};
use cas_signing::{CommandEntry, HookEntry, Rights, SettingEntry, ToolEntry};
use wasmtime::{
    Store,
    component::{Instance, InstancePre},
};

use crate::{
    Plugin, PluginCode, Script, Terms,
    bindings::{cas::types::types, exports::cas::command::script},
    older,
    plugin::Work,
    state::{Scope, State},
};

/// The CPU limit for loading a script. It is below a command's, since messages wait meanwhile.
const LOAD_CPU: Duration = Duration::from_secs(3);

/// What a script declares, before any of it has been checked.
pub struct Declaration {
    pub commands: Vec<CommandEntry>,
    pub tools: Vec<ToolEntry>,
    pub hooks: Vec<HookEntry>,
    pub settings: Vec<SettingEntry>,
    /// The requested capabilities, as TOML.
    pub capabilities: String,
}

impl PluginCode {
    /// Runs a script's top level in this engine, with no rights, and returns what it declares.
    pub async fn declare(&self, subject: Subject, script: Script) -> Result<Declaration, Error> {
        let rule = Rule::built_in("a script that is loading");
        let limits = vec![Layer { rule, rights: Rights::default(), is_grant: true }];
        let plugin = Plugin::new(self.clone(), Terms::new(subject, limits));
        let scope = Scope { cpu: Some(LOAD_CPU), ..Scope::default() };
        let file = script.file.clone();
        let declared = plugin.call(scope, None, move |store, instance, pre| -> Work<'_, _> {
            Box::pin(async move { load(store, instance, pre, &script).await })
        });
        let script::Declaration { commands, tools, hooks, settings, capabilities } =
            declared.await?.map_err(|error| Error::failed(Code::Script, error.message))?;
        let command = |script::CommandEntry { name, description, bare }| CommandEntry {
            name,
            description,
            bare,
            ..CommandEntry::default()
        };
        let tool = |script::ToolEntry { name, description, parameters }| ToolEntry {
            name,
            description,
            parameters,
            ..ToolEntry::default()
        };
        let hook = |script::HookEntry { event, steer, tools }| HookEntry {
            event,
            steer,
            tools,
            ..HookEntry::default()
        };
        let setting = |script::SettingEntry { name, kind, default, description, choices }| {
            let (Ok(kind), Ok(default)) = (kind.parse(), default.parse()) else {
                let why =
                    format!("{file}: the setting {name:?} has an unknown type or a bad default");
                return Err(Error::failed(Code::Script, why));
            };
            Ok(SettingEntry { name, kind, default: Some(default), description, choices })
        };
        Ok(Declaration {
            commands: commands.into_iter().map(command).collect(),
            tools: tools.into_iter().map(tool).collect(),
            hooks: hooks.into_iter().map(hook).collect(),
            settings: settings.into_iter().map(setting).collect::<Result<_, _>>()?,
            capabilities,
        })
    }
}

async fn load(
    store: &mut Store<State>,
    instance: Instance,
    pre: &InstancePre<State>,
    script: &Script,
) -> wasmtime::Result<Result<script::Declaration, types::Error>> {
    let Ok(indices) = script::GuestIndices::new(pre) else {
        return older::command_0_1::load(store, instance, pre, script).await;
    };
    indices.load(&mut *store, &instance)?.call_load(store, &script.file, &script.source).await
}

pub(crate) async fn load_script(
    store: &mut Store<State>,
    instance: Instance,
    pre: &InstancePre<State>,
    script: &Script,
) -> wasmtime::Result<()> {
    let declared = load(store, instance, pre, script).await?;
    declared.map(drop).map_err(|error| wasmtime::Error::msg(error.message))
}
