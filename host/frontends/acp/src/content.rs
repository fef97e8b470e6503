//! Converts between the engine's types and the protocol's.

use std::path::Path;

use agent_client_protocol::v1::schema::*;
use cas_api::{Activity, Call, Exchange, Prompt, Role, Server};

pub fn chunk(text: &str) -> ContentChunk {
    ContentChunk::new(text.to_owned().into())
}

/// Puts text in a code block, because an editor reads Markdown.
pub fn verbatim(text: &str) -> ToolCallContent {
    cas_text::fenced(text.trim_end(), "").into()
}

/// Joins the blocks into one message. A linked file is only named, so the agent needs a tool to read it.
pub fn prompt(blocks: Vec<ContentBlock>) -> Prompt {
    let name = |uri: &str| {
        let path = url::Url::parse(uri).ok().and_then(|url| url.to_file_path().ok());
        path.map_or(uri.to_owned(), |path| path.display().to_string())
    };
    let (mut words, mut attached) = (Vec::new(), Vec::new());
    for block in blocks {
        match block {
            ContentBlock::Text(text) => words.push(text.text),
            ContentBlock::ResourceLink(link) => words.push(name(&link.uri)),
            ContentBlock::Resource(EmbeddedResource {
                resource: EmbeddedResourceResource::TextResourceContents(file),
                ..
            }) => {
                words.push(name(&file.uri));
                attached.push(format!("{}:\n{}", name(&file.uri), file.text));
            }
            _ => {}
        }
    }
    Prompt {
        text: words.join(" "),
        attachment: (!attached.is_empty()).then(|| attached.join("\n\n")),
        ..Prompt::default()
    }
}

/// The editor does not say what a program needs, so one runs with no sandbox, and its calls ask.
pub fn server(server: McpServer) -> Option<(String, Server)> {
    Some(match server {
        McpServer::Http(McpServerHttp { name, url, headers, .. }) => {
            let headers = headers.into_iter().map(|header| (header.name, header.value)).collect();
            (name, Server { url: Some(url), headers, ..Server::default() })
        }
        McpServer::Stdio(McpServerStdio { name, command, args, env, .. }) => {
            let command =
                [command.to_string_lossy().into_owned()].into_iter().chain(args).collect();
            let env = env.into_iter().map(|variable| (variable.name, variable.value)).collect();
            (name, Server { command, env, sandbox: Some(false), ..Server::default() })
        }
        _ => return None,
    })
}

pub fn call(call: &Call) -> ToolCall {
    let kind = match call.activity {
        Activity::Read => ToolKind::Read,
        Activity::Write => ToolKind::Edit,
        Activity::Other => ToolKind::Execute,
    };
    let locations: Vec<_> = call.path.iter().map(ToolCallLocation::new).collect();
    ToolCall::new(call.id.clone(), &call.title)
        .kind(kind)
        .status(ToolCallStatus::InProgress)
        .locations(locations)
}

/// Splits a file's diff into an old and a new text for each hunk. Any other diff is shown as it is.
pub fn diff(path: Option<&Path>, unified: &str) -> Vec<ToolCallContent> {
    let Some(path) = path else { return vec![verbatim(unified)] };
    let hunk = |hunk: &str| {
        let side = |sign: char| -> String {
            hunk.split_inclusive('\n')
                .skip(1)
                .filter_map(|line| line.strip_prefix([' ', sign]))
                .collect()
        };
        let before = (!unified.starts_with("--- /dev/null")).then(|| side('-'));
        Diff::new(path, side('+')).old_text(before).into()
    };
    unified
        .split_inclusive("\n@@")
        .skip(1)
        .map(|it| hunk(it.strip_suffix("@@").unwrap_or(it)))
        .collect()
}

/// Returns a stored exchange as updates. The report after a model's reply only counts its tokens.
pub fn replay(exchange: Exchange) -> impl Iterator<Item = SessionUpdate> {
    let has_reply = exchange.messages.iter().any(|message| message.role == Role::Assistant);
    exchange.messages.into_iter().enumerate().filter_map(move |(at, message)| {
        let (title, result) = message.text.split_once('\n').unwrap_or((&message.text, ""));
        let call = |status| {
            let call = ToolCall::new(format!("{}-{at}", exchange.number), title).status(status);
            SessionUpdate::ToolCall(call.content(vec![verbatim(result)]))
        };
        Some(match message.role {
            Role::User => SessionUpdate::UserMessageChunk(chunk(&message.text)),
            Role::Assistant => SessionUpdate::AgentMessageChunk(chunk(&message.text)),
            Role::Report if has_reply => return None,
            Role::Command | Role::Output | Role::Report => {
                let gap = if at > 1 { "\n\n" } else { "" };
                SessionUpdate::AgentMessageChunk(chunk(&format!("{gap}{}", message.text)))
            }
            Role::Reasoning => SessionUpdate::AgentThoughtChunk(chunk(&message.text)),
            Role::Call => call(ToolCallStatus::Completed),
            Role::FailedCall => call(ToolCallStatus::Failed),
            _ => return None,
        })
    })
}

pub fn command(info: cas_api::CommandInfo) -> AvailableCommand {
    let hint = Some(info.arguments).filter(|arguments| !arguments.is_empty());
    let input =
        hint.map(|it| AvailableCommandInput::Unstructured(UnstructuredCommandInput::new(it)));
    AvailableCommand::new(info.name, info.summary).input(input)
}
