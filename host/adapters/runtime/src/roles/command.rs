use cas_api::{Error, TabId};
use cas_policy::{Effect, audit::Event};
use cas_ports::{Block, Invocation};
use cas_signing::Right;
use serde_json::{Value, json};

use super::{MAX_REPLY_BYTES, returned_error};
use crate::{
    Plugin, bindings::exports::cas::command::command, limits::Exceeded, older, plugin::Work,
    state::Scope,
};

impl Plugin {
    pub(super) async fn run_command(
        &self,
        Invocation { command, text, input }: Invocation,
        scope: Scope,
    ) -> Result<Vec<Block>, Error> {
        self.permissions().current()?.record(Event::Command { command: &command })?;
        let args = text.split_whitespace().map(str::to_owned).collect();
        let invocation = command::Invocation { command, text, args, input };
        if self.code().is_program().await? {
            let args = [vec![invocation.command.clone()], invocation.args.clone()].concat();
            let input = self.program_input(invocation, scope.clone()).await?.to_string();
            return Ok(vec![Block::Markdown(
                self.run_program(args, input, MAX_REPLY_BYTES, scope).await?,
            )]);
        }
        let called = self.call(scope, None, move |store, instance, pre| -> Work<'_, _> {
            Box::pin(async move {
                let reply = match command::GuestIndices::new(pre) {
                    Ok(indices) => {
                        let guest = indices.load(&mut *store, &instance)?;
                        guest.call_run(&mut *store, &invocation).await?
                    }
                    Err(_) => older::command_0_1::run(store, instance, pre, invocation).await?,
                };
                if reply.iter().flatten().map(size).sum::<usize>() > MAX_REPLY_BYTES {
                    return Err(Exceeded::Output(MAX_REPLY_BYTES).into());
                }
                Ok((reply, store.data_mut().call.usage.last_error.take()))
            })
        });
        let (reply, last) = called.await?;
        let blocks = reply.map_err(|error| returned_error(self.name(), &error, last))?;
        if blocks.iter().any(|block| matches!(block, command::Block::Task(_))) {
            let event = Event::Use { right: &Right::Agent.to_string() };
            self.permissions().current()?.pass(&Effect::Use(&Right::Agent), event)?;
        }
        Ok(blocks.into_iter().map(block).collect())
    }

    /// Builds a plain program's input. Without the right to read tabs it omits them, and logs no denial.
    async fn program_input(
        &self,
        invocation: command::Invocation,
        scope: Scope,
    ) -> Result<Value, Error> {
        let (mut call, mut active, mut workspaces) = (self.begin(scope)?, Value::Null, Vec::new());
        if call.permissions.current()?.allows(&Effect::Use(&Right::ReadTabs)) {
            for tab in call.tabs().await? {
                let content = call.read_tab(tab.id.clone()).await?;
                let object = json!({ "id": tab.id, "type": tab.kind, "title": tab.title, "content": content });
                if tab.active {
                    active = object.clone();
                }
                workspaces.push(object);
            }
        }
        let command::Invocation { command, args, text, input } = invocation;
        let mut object = json!({
            "command": command,
            "args": args,
            "text": text,
            "input": input,
            "active": active,
            "workspaces": workspaces,
        });
        if !self.manifest().settings.is_empty() {
            object["settings"] = call.settings.parse().unwrap_or_default();
        }
        Ok(object)
    }
}

/// Returns a block's size for the reply limit. Each piece adds one, so empty ones count too.
fn size(block: &command::Block) -> usize {
    let all = |texts: &[String]| texts.iter().map(|text| text.len() + 1).sum::<usize>() + 1;
    match block {
        command::Block::Markdown(text) | command::Block::Tab(text) | command::Block::Task(text) => {
            text.len() + 1
        }
        command::Block::Table(table) => {
            table.rows.iter().chain([&table.columns]).map(|row| all(row)).sum()
        }
        command::Block::Items(items) => all(items),
    }
}

fn block(guest: command::Block) -> Block {
    match guest {
        command::Block::Markdown(text) => Block::Markdown(text),
        command::Block::Table(command::Table { columns, rows }) => Block::Table { columns, rows },
        command::Block::Items(items) => Block::Items(items),
        command::Block::Tab(id) => Block::Tab(TabId(id)),
        command::Block::Task(task) => Block::Task(task),
    }
}
