//! `cas:project@0.1.0`, which only tools can use.

use bindings::cas::project::{project as old, shell as old_shell};
use cas_api::Code;
use wasmtime::component::{HasSelf, Linker};

use crate::{
    bindings::cas::{
        project::{project, project::Host as New, shell},
        types::types::Error,
    },
    state::State,
};

#[allow(unsafe_code, reason = "generated bindings to the component ABI")]
mod bindings {
    wasmtime::component::bindgen!({
        path: ["../../../wit/deps/types", "../../../wit/older/project-0.1"],
        inline: "package cas:older; world older { import cas:project/project@0.1.0; import cas:project/shell@0.1.0; }",
        world: "cas:older/older",
        with: { "cas:types/types": crate::bindings::cas::types::types },
        imports: { default: async },
    });
}

pub fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    old::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    old_shell::add_to_linker::<_, HasSelf<State>>(linker, |state| state)
}

fn found(project::Found { path, lines }: project::Found) -> old::Found {
    let line = |project::Line { number, text, is_match }| old::Line { number, text, is_match };
    old::Found { path, lines: lines.into_iter().map(line).collect() }
}

impl State {
    /// Fails outside a tool. The users of this version have granted the project to its tools alone.
    fn in_tool(&mut self) -> Result<&mut Self, Error> {
        let why = "this works only while a tool runs";
        let checked = Code::NoTool.require(self.call.scope.is_tool, why);
        self.call.reply(checked).map(|()| self)
    }
}

impl old::Host for State {
    async fn read(&mut self, path: String) -> Result<old::File, Error> {
        let project::File { content, tag } = New::read(self.in_tool()?, path).await?;
        Ok(old::File { content, tag, extras: Vec::new() })
    }

    async fn shown(&mut self, path: String, start: u64, end: u64) -> Result<(), Error> {
        New::shown(self.in_tool()?, path, start, end).await
    }

    async fn recall(&mut self, path: String, tag: String) -> Result<Option<Vec<u8>>, Error> {
        New::recall(self.in_tool()?, path, tag).await
    }

    async fn write(&mut self, path: String, content: String) -> Result<String, Error> {
        New::write(self.in_tool()?, path, content).await
    }

    async fn edit(
        &mut self,
        path: String,
        tag: String,
        splices: Vec<old::Splice>,
    ) -> Result<String, Error> {
        let splice = |old::Splice { start, end, bytes }| project::Splice { start, end, bytes };
        New::edit(self.in_tool()?, path, tag, splices.into_iter().map(splice).collect()).await
    }

    async fn search(&mut self, query: old::Query) -> Result<old::Findings, Error> {
        let old::Query { path, glob, pattern, ignore_case, context, .. } = query;
        let query = project::Query { path, glob, pattern, ignore_case, context };
        let project::Findings { files, is_complete, .. } =
            New::search(self.in_tool()?, query).await?;
        let files = files.into_iter().map(found).collect();
        Ok(old::Findings { files, is_complete, extras: Vec::new() })
    }
}

impl old_shell::Host for State {
    async fn run(&mut self, job: old_shell::Job) -> Result<old_shell::Outcome, Error> {
        let old_shell::Job { command, network, secrets, seconds, .. } = job;
        let job = shell::Job { command, network, secrets, seconds };
        let shell::Outcome { output, status } = shell::Host::run(self.in_tool()?, job).await?;
        Ok(old_shell::Outcome { output, status, extras: Vec::new() })
    }
}
