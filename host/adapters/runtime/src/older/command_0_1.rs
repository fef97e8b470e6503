//! `cas:command@0.1.0`, in which a script has only commands.

use bindings::exports::cas::command::{command as old, script as old_script};
use wasmtime::{
    Store,
    component::{Instance, InstancePre},
};

use crate::{
    Script,
    bindings::{
        cas::types::types::Error,
        exports::cas::command::{command, script},
    },
    state::State,
};

#[allow(unsafe_code, reason = "generated bindings to the component ABI")]
mod bindings {
    wasmtime::component::bindgen!({
        path: ["../../../wit/deps/types", "../../../wit/older/command-0.1"],
        inline: "package cas:older; world older { export cas:command/command@0.1.0; export cas:command/script@0.1.0; }",
        world: "cas:older/older",
        with: { "cas:types/types": crate::bindings::cas::types::types },
        exports: { default: async },
    });
}

pub async fn run(
    store: &mut Store<State>,
    instance: Instance,
    pre: &InstancePre<State>,
    command::Invocation { command, text, args, input }: command::Invocation,
) -> wasmtime::Result<Result<Vec<command::Block>, Error>> {
    let guest = old::GuestIndices::new(pre)?.load(&mut *store, &instance)?;
    let invocation = old::Invocation { command, text, args, input, extras: Vec::new() };
    let block = |block| match block {
        old::Block::Markdown(text) => command::Block::Markdown(text),
        old::Block::Table(old::Table { columns, rows }) => {
            command::Block::Table(command::Table { columns, rows })
        }
        old::Block::Items(items) => command::Block::Items(items),
        old::Block::Extension(_) => command::Block::Markdown(String::new()),
    };
    Ok(guest.call_run(store, &invocation).await?.map(|all| all.into_iter().map(block).collect()))
}

pub async fn load(
    store: &mut Store<State>,
    instance: Instance,
    pre: &InstancePre<State>,
    script: &Script,
) -> wasmtime::Result<Result<script::Declaration, Error>> {
    let guest = old_script::GuestIndices::new(pre)?.load(&mut *store, &instance)?;
    let entry = |old_script::Entry { name, description, .. }| script::CommandEntry {
        name,
        description,
        bare: None,
    };
    let declaration = |old_script::Declaration { commands, capabilities, .. }| {
        let (commands, (tools, hooks, settings)) =
            (commands.into_iter().map(entry).collect(), Default::default());
        script::Declaration { commands, tools, hooks, settings, capabilities }
    };
    Ok(guest.call_load(store, &script.file, &script.source).await?.map(declaration))
}
