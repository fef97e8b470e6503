use async_trait::async_trait;
use cas_api::Error;
use cas_policy::audit::Event;
use cas_ports::{Block, Command, HostRequest, Invocation, Sink};

use super::{MAX_REPLY_BYTES, guest_error};
use crate::{
    Plugin, bindings::exports::cas::command::command, code::Loaded, limits::Exceeded, plugin::Work,
    state::Scope,
};

#[async_trait]
impl Command for Plugin {
    async fn run(
        &self,
        invocation: Invocation,
        host_requests: Sink<HostRequest>,
    ) -> Result<Vec<Block>, Error> {
        let Invocation { command, text, input, directory } = invocation;
        self.permissions().current()?.record(Event::Command { command: &command })?;
        let args = text.split_whitespace().map(str::to_owned).collect();
        let invocation = command::Invocation { command, text, args, input, extras: Vec::new() };
        let scope = Scope { host_requests: Some(host_requests), directory, ..Scope::default() };
        if !matches!(*self.code().loaded().await?, Loaded::Component { is_program: false, .. }) {
            return Ok(vec![Block::Markdown(self.run_program(invocation, scope).await?)]);
        }
        let called = self.call(scope, None, move |store, instance, pre| -> Work<'_, _> {
            Box::pin(async move {
                let guest = command::GuestIndices::new(pre)?.load(&mut *store, &instance)?;
                let reply = guest.call_run(&mut *store, &invocation).await?;
                if reply.iter().flatten().map(size).sum::<usize>() > MAX_REPLY_BYTES {
                    return Err(Exceeded::Output(MAX_REPLY_BYTES).into());
                }
                Ok((reply, store.data_mut().call.usage.last_error.take()))
            })
        });
        match called.await? {
            (Ok(blocks), _) => Ok(blocks.into_iter().filter_map(block).collect()),
            (Err(passed), Some(own)) if passed.message.ends_with(&own.message) => {
                Err(Error { message: format!("{}: {}", self.name(), own.message), ..own })
            }
            (Err(error), _) => Err(guest_error(self.name(), &error)),
        }
    }
}

/// Returns a block's size for the reply limit. Each piece adds one, so empty ones count too.
fn size(block: &command::Block) -> usize {
    let all = |texts: &[String]| texts.iter().map(|text| text.len() + 1).sum::<usize>() + 1;
    match block {
        command::Block::Markdown(text) => text.len() + 1,
        command::Block::Table(table) => {
            table.rows.iter().chain([&table.columns]).map(|row| all(row)).sum()
        }
        command::Block::Items(items) => all(items),
        command::Block::Extension(_) => 1,
    }
}

fn block(guest: command::Block) -> Option<Block> {
    match guest {
        command::Block::Markdown(text) => Some(Block::Markdown(text)),
        command::Block::Table(command::Table { columns, rows }) => {
            Some(Block::Table { columns, rows })
        }
        command::Block::Items(items) => Some(Block::Items(items)),
        command::Block::Extension(_) => None,
    }
}
