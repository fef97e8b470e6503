use std::sync::Arc;

use async_trait::async_trait;
use cas_api::{Code, Error};
use cas_policy::Effect;
use cas_ports::{
    Access, ArgumentNames, HostRequest, OfferedTool, Reach, Sink, Tool, ToolUse, Toolbox,
};
use cas_signing::{Right, Rights, ToolAccess, ToolEntry};

use crate::{
    Plugin, bindings::exports::cas::tool::tool, limits::Exceeded, plugin::Work, state::Scope,
};

const MAX_RESULT_BYTES: usize = 65 << 20;

pub struct ToolPlugin {
    plugin: Plugin,
    tools: Vec<OfferedTool>,
}

impl ToolPlugin {
    /// Creates a toolbox of those of the plugin's tools that are granted.
    pub fn new(plugin: Plugin, granted: &Rights) -> Self {
        let offered = |entry: &ToolEntry| {
            let ToolEntry { name, description, parameters: schema, access, arguments } =
                entry.clone();
            let access = access.map(|access| match access {
                ToolAccess::None => Access::Nothing,
                ToolAccess::Read => Access::Read,
                ToolAccess::Write => Access::Write,
            });
            let usual = ArgumentNames::default();
            let title = arguments.title.or(arguments.path.clone().map(|it| vec![it]));
            let arguments = ArgumentNames {
                title: title.unwrap_or(usual.title),
                path: arguments.path.unwrap_or(usual.path),
                command: arguments.command.unwrap_or(usual.command),
                timeout: arguments.timeout.unwrap_or(usual.timeout),
                network: arguments.network.unwrap_or(usual.network),
            };
            OfferedTool { tool: Tool { name, description, schema }, access, arguments }
        };
        let entries = plugin.manifest().tools.iter();
        let entries = entries.filter(|entry| granted.allows(&Right::Tool(entry.name.clone())));
        Self { tools: entries.map(offered).collect(), plugin }
    }
}

#[async_trait]
impl Toolbox for ToolPlugin {
    fn name(&self) -> &str {
        self.plugin.name()
    }

    fn tools(&self) -> &[OfferedTool] {
        &self.tools
    }

    fn reach(&self) -> Reach {
        let own = &self.plugin.manifest().capabilities;
        let lists = [own.http.len(), own.files.len(), own.write.len(), own.exec.len()];
        if own.http_ask || lists != [0; 4] { Reach::Granted } else { Reach::Nowhere }
    }

    async fn prepare(&self) {
        // Ignore a failure: the first call will report it.
        let _ = self.plugin.load().await;
    }

    async fn call(&self, tool: ToolUse, host_requests: Sink<HostRequest>) -> Result<String, Error> {
        let right = Right::Tool(tool.name.clone());
        self.plugin.permissions().current()?.check(&Effect::Use(&right))?;
        let call = tool::Call {
            name: tool.name.clone(),
            arguments: tool.arguments.clone(),
            room: tool.room.try_into().unwrap_or(u32::MAX),
            extras: Vec::new(),
        };
        let directory = tool.project.root.clone();
        let (host_requests, tool) = (Some(host_requests), Some(Arc::new(tool)));
        let scope = Scope { host_requests, directory, tool, ..Scope::default() };
        let called = self.plugin.call(scope, None, move |store, instance, pre| -> Work<'_, _> {
            Box::pin(async move {
                let guest = tool::GuestIndices::new(pre)?.load(&mut *store, &instance)?;
                let result = guest.call_run(&mut *store, &call).await?;
                let bytes = result.as_ref().map_or_else(|it| it.message.len(), String::len);
                if bytes > MAX_RESULT_BYTES {
                    return Err(Exceeded::Output(MAX_RESULT_BYTES).into());
                }
                Ok((result, store.data_mut().call.usage.last_error.take()))
            })
        });
        match called.await? {
            (Ok(text), _) => Ok(text),
            (Err(passed), Some(own)) if passed.message == own.message => Err(own),
            (Err(error), _) => Err(Error::failed(Code::Tool, error.message)),
        }
    }
}
