use std::time::Duration;

use cas_api::{Code, Error};
use cas_policy::{Layer, Rule, Subject};
use cas_signing::{CommandEntry, Rights};
use wasmtime::{
    Store,
    component::{Instance, InstancePre},
};

use crate::{
    Plugin, PluginCode, Script, Terms,
    bindings::exports::cas::command::script,
    state::{Scope, State},
};

/// The CPU limit for loading a script. It is below a command's, since messages wait meanwhile.
const LOAD_CPU: Duration = Duration::from_secs(3);

/// The commands and capabilities that a script declares.
pub struct Declaration {
    pub commands: Vec<CommandEntry>,
    /// The requested capabilities, as TOML.
    pub capabilities: String,
}

impl PluginCode {
    /// Runs a script's top level in this engine, with no rights, and returns what it declares.
    pub async fn declare(&self, subject: Subject, script: Script) -> Result<Declaration, Error> {
        let Script { file, source } = script;
        let rule = Rule::built_in("a script that is loading");
        let limits = vec![Layer { rule, rights: Rights::default(), is_grant: true }];
        let plugin = Plugin::new(self.clone(), Terms::new(subject, limits));
        let scope = Scope { cpu: Some(LOAD_CPU), ..Scope::default() };
        let declared = invoke!(plugin, scope, script.call_load(&file, &source)).await?;
        let script::Declaration { commands, capabilities, .. } =
            declared.map_err(|error| Error::failed(Code::Script, error.message))?;
        let entry = |script::Entry { name, description, extras }| {
            let is_narrow = extras.iter().any(|(name, value)| name == "narrow" && value == "true");
            let patterns = extras.into_iter().filter(|(name, _)| name == "bare").map(|it| it.1);
            CommandEntry { name, description, bare: is_narrow.then(|| patterns.collect()) }
        };
        Ok(Declaration { commands: commands.into_iter().map(entry).collect(), capabilities })
    }
}

pub(crate) async fn load_script(
    store: &mut Store<State>,
    instance: Instance,
    pre: &InstancePre<State>,
    script: &Script,
) -> wasmtime::Result<()> {
    let guest = script::GuestIndices::new(pre)?.load(&mut *store, &instance)?;
    let declared = guest.call_load(store, &script.file, &script.source).await?;
    declared.map(drop).map_err(|error| wasmtime::Error::msg(error.message))
}
