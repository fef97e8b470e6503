use async_trait::async_trait;
use cas_api::{Completion, Error};
use cas_ports::{Block, Handler, HookCall, HostLink, Invocation, Uses, Verdict};

use crate::Plugin;

#[async_trait]
impl Handler for Plugin {
    fn uses(&self) -> Uses {
        self.uses()
    }

    async fn run(&self, invocation: Invocation, link: HostLink) -> Result<Vec<Block>, Error> {
        self.run_command(invocation, self.scope(link)).await
    }

    async fn hook(&self, call: HookCall<'_>, link: HostLink) -> Result<Verdict, Error> {
        self.run_hook(call, self.scope(link)).await
    }

    async fn complete(
        &self,
        command: Option<String>,
        typed: String,
        link: HostLink,
    ) -> Result<Vec<Completion>, Error> {
        self.run_completer(command, typed, self.scope(link)).await
    }
}
