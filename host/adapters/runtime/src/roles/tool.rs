use std::{env, sync::Arc};

use async_trait::async_trait;
use cas_api::{Code, Error};
use cas_policy::Effect;
use cas_ports::{
    Access, ArgumentNames, HostLink, Image, OfferedTool, Reach, Tool, ToolOutput, ToolUse, Toolbox,
};
use cas_signing::{Lifetime, Right, Rights, ToolAccess, ToolEntry};

use crate::{
    Plugin,
    bindings::exports::cas::tool::tool,
    limits::Exceeded,
    older,
    plugin::Work,
    state::{ProjectScope, Scope},
};

const MAX_RESULT_BYTES: usize = 65 << 20;
const MOST_IMAGES: usize = 8;
const MAX_IMAGE_BYTES: usize = 5 << 20;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub struct ToolPlugin {
    plugin: Plugin,
    tools: Vec<OfferedTool>,
    reach: Reach,
}

/// Returns whether a tool has what it `needs`, or `None` if that depends on the turn.
fn is_met(plugin: &Plugin, need: &str) -> Option<bool> {
    match need.split_once(':')? {
        ("program", name) => {
            let (path, file) = (
                env::var_os("PATH").unwrap_or_default(),
                format!("{name}{}", env::consts::EXE_SUFFIX),
            );
            Some(
                env::split_paths(&path)
                    .any(|folder| folder.is_absolute() && folder.join(&file).is_file()),
            )
        }
        ("setting", name) => {
            let all =
                plugin.settings().ok().and_then(|json| json.parse::<serde_json::Value>().ok());
            Some(all.is_some_and(|all| all.get(name).is_some_and(|value| *value != "")))
        }
        _ => None,
    }
}

impl ToolPlugin {
    /// Creates a toolbox of those of the plugin's `tools` that are granted.
    pub fn new(plugin: Plugin, tools: &[ToolEntry], granted: &Rights) -> Self {
        let offered = |entry: &ToolEntry| {
            let ToolEntry {
                name,
                description,
                parameters: schema,
                access,
                arguments,
                display,
                needs,
            } = entry.clone();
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
            OfferedTool {
                tool: Tool { name, description, schema },
                access,
                arguments,
                display,
                needs: needs.filter(|need| is_met(&plugin, need).is_none()),
            }
        };
        let entries = tools.iter().filter(|entry| {
            granted.allows(&Right::Tool(entry.name.clone()))
                && entry.needs.iter().all(|need| is_met(&plugin, need) != Some(false))
        });
        let is_unseen = |right: &Right| {
            use Right::*;
            matches!(right, Http(_) | HttpAsk | Files(_) | Write(_) | Exec(_))
        };
        let reach = if granted.iter().any(is_unseen) { Reach::Granted } else { Reach::Nowhere };
        Self { tools: entries.map(offered).collect(), plugin, reach }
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
        self.reach
    }

    fn is_serial(&self) -> bool {
        self.plugin.lifetime() == Lifetime::Session
    }

    async fn prepare(&self) {
        // Ignore a failure: the first call will report it.
        let _ = self.plugin.load().await;
    }

    async fn call(&self, tool: ToolUse, link: HostLink) -> Result<ToolOutput, Error> {
        let (plugin, ToolUse { name, arguments, room, project, footprint, caller }) =
            (&self.plugin, tool);
        plugin.permissions().current()?.check(&Effect::Use(&Right::Tool(name.clone())))?;
        let foreign = |_| Error::failed(Code::Bug, "a subagent's caller is no plugin");
        let scope = Scope {
            caller: caller.map(|rights| rights.downcast().map_err(foreign)).transpose()?,
            is_tool: true,
            directory: project.root.clone(),
            project: Some(Arc::new(ProjectScope { project, footprint })),
            ..plugin.scope(link)
        };
        if plugin.code().is_program().await? {
            let (tool, settings) = (serde_json::Value::from(&*name), plugin.settings()?);
            let input =
                format!(r#"{{"tool":{tool},"arguments":{arguments},"settings":{settings}}}"#);
            return plugin
                .run_program(vec![name], input, MAX_RESULT_BYTES, scope)
                .await
                .map(Into::into);
        }
        let call = tool::Call { name, arguments, room: room.try_into().unwrap_or(u32::MAX) };
        let called = plugin.call(scope, None, move |store, instance, pre| -> Work<'_, _> {
            Box::pin(async move {
                let result = match tool::GuestIndices::new(pre) {
                    Ok(indices) => {
                        indices.load(&mut *store, &instance)?.call_run(&mut *store, &call).await?
                    }
                    Err(_) => older::tool_0_1::run(store, instance, pre, call).await?,
                };
                if result.as_ref().map_or_else(|it| it.message.len(), text_bytes) > MAX_RESULT_BYTES
                {
                    return Err(Exceeded::Output(MAX_RESULT_BYTES).into());
                }
                Ok((result, store.data_mut().call.usage.last_error.take()))
            })
        });
        match called.await? {
            (Ok(output), _) => checked(output).map_err(|why| {
                Error::failed(
                    Code::Tool,
                    format!("the result of {} is refused: {why}", plugin.name()),
                )
            }),
            (Err(passed), Some(own)) if passed.message == own.message => Err(own),
            (Err(error), _) => Err(Error::failed(Code::Tool, error.message)),
        }
    }
}

fn text_bytes(output: &tool::Output) -> usize {
    output.data.iter().chain(&output.summary).chain([&output.text]).map(String::len).sum()
}

fn checked(
    tool::Output { text, images, data, summary }: tool::Output,
) -> Result<ToolOutput, String> {
    if images.len() > MOST_IMAGES || images.iter().any(|it| it.data.len() > MAX_IMAGE_BYTES) {
        return Err(format!("it can have {MOST_IMAGES} images of {} MiB", MAX_IMAGE_BYTES >> 20));
    } else if images.iter().any(|it| !IMAGE_TYPES.contains(&&*it.media_type)) {
        return Err(format!("an image must be one of {}", IMAGE_TYPES.join(", ")));
    }
    let data = data.map(|json| json.parse().map_err(|why| format!("its data is not JSON: {why}")));
    let image = |tool::Image { media_type, data }| Image { media_type, data };
    Ok(ToolOutput {
        text,
        images: images.into_iter().map(image).collect(),
        data: data.transpose()?,
        summary,
    })
}
