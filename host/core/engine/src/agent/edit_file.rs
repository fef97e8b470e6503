//! The `edit_file` tool. A small model garbles code that it has to write inside a call's JSON, so it
//! only names the file there, and then writes the text as a plain reply to a request of its own.
//!
//! The file is read and saved by ordinary calls, so the policy, the hooks and the approvals see both.

use std::{path::Path, slice};

use async_trait::async_trait;
use cas_agent::conversation::Conversation;
use cas_api::{Code, Error};
use cas_ports::{
    Access, BYTES_PER_TOKEN, HostLink, Message, ModelRequest, OfferedTool, Prompts, Provider,
    Reach, Speaker, Tool, ToolCall, ToolOutput, ToolUse, Toolbox, fill,
    history::{CallResult, Entry},
};
use cas_tabs::extract::whole_file;
use cas_text::fenced;
use serde_json::{Value, json};

use crate::{
    agent::{
        calls::{Ran, run_calls},
        context::ToolContext,
    },
    hooks::request::{Purpose, append_context, steer_request},
    plugins::ask_model::generate,
    turn::Turn,
};

/// A small model cannot copy a longer file faithfully.
const MOST_BYTES: u64 = 8 << 10;
/// How many tokens a reply may add to the file.
const MOST_NEW_TOKENS: usize = 2000;
const MOST_EARLIER_MESSAGES: usize = 2;

/// The tool's definition. [`Editor`] carries out its calls.
pub struct EditFile([OfferedTool; 1]);

impl EditFile {
    pub const NAME: &str = "edit_file";

    pub fn new(prompts: &Prompts) -> Self {
        let schema = json!({ "type": "object", "properties": { "path": { "type": "string" } }, "required": ["path"] });
        let (description, schema) = (prompts.edit_file.clone(), schema.to_string());
        Self([OfferedTool {
            tool: Tool { name: Self::NAME.into(), description, schema },
            access: Some(Access::Nothing),
            arguments: Default::default(),
            display: None,
            needs: None,
        }])
    }
}

#[async_trait]
impl Toolbox for EditFile {
    fn name(&self) -> &str {
        "cas"
    }

    fn tools(&self) -> &[OfferedTool] {
        &self.0
    }

    fn reach(&self) -> Reach {
        Reach::Nowhere
    }

    /// Only a call that names no file gets here.
    async fn call(&self, _: ToolUse, _: HostLink) -> Result<ToolOutput, Error> {
        Err(Error::usage(Code::Tool, "`path` must name a file"))
    }
}

/// Runs a reply's calls, with those of `edit_file` among them.
pub struct Editor<'a> {
    turn: &'a Turn,
    context: &'a ToolContext,
    provider: &'a dyn Provider,
    conversation: &'a Conversation,
    /// What the agent is to do now.
    task: &'a str,
    /// What hooks want the model to have been told once.
    instructions: Vec<String>,
    /// The tokens of its requests.
    pub spent: u64,
}

impl<'a> Editor<'a> {
    pub fn new(
        turn: &'a Turn,
        context: &'a ToolContext,
        provider: &'a dyn Provider,
        conversation: &'a Conversation,
        task: &'a str,
    ) -> Self {
        Self { turn, context, provider, conversation, task, instructions: Vec::new(), spent: 0 }
    }

    pub async fn run_calls(&mut self, calls: &[ToolCall]) -> Ran {
        let context = self.context;
        let is_other = |call: &ToolCall| file_to_edit(context, call).is_none();
        let mut results = Vec::new();
        for group in calls.chunk_by(|one, next| is_other(one) && is_other(next)) {
            let Some(path) = file_to_edit(context, &group[0]) else {
                let ran = run_calls(self.turn, context, group).await;
                self.instructions.extend(ran.instructions);
                results.extend(ran.results);
                continue;
            };
            let id = group[0].id.clone();
            let result = self.edit(&id, &path).await.unwrap_or_else(|why| {
                let content = format!("{path} was not changed: {why}.");
                self.turn.notice(content.clone());
                CallResult { content, is_error: true, ..CallResult::default() }
            });
            results.push(CallResult { id, ..result });
        }
        Ran { results, instructions: std::mem::take(&mut self.instructions) }
    }

    /// Returns the result of the call that has failed or saved the file, or else why there is no new text.
    async fn edit(&mut self, id: &str, path: &str) -> Result<CallResult, String> {
        let (Turn { services, prompt, .. }, root) = (self.turn, &self.context.project.root);
        let (shell, path) = (&services.shell, meant_path(root, path, self.task));
        let (file, writers) = (root.join(path), &shell.simple_edit_tools[..]);
        // These depend on more of the conversation than the request for the text would have.
        if !file.exists() {
            return Err(self.offer("it does not exist", slice::from_ref(&shell.write_tool)));
        } else if prompt.attachment.is_some() || prompt.passage.is_some() {
            return Err(self.offer("this tool cannot use attached text", writers));
        }
        let changed = CallResult { content: format!("{path} changed."), ..CallResult::default() };
        // A second pass would apply the same instruction twice.
        let edit = (file.clone(), self.task.to_owned());
        if self.context.totals.lock().edited_whole.contains(&edit) {
            return Ok(changed);
        }
        // The agent's own conversation does not see the file, so it does not count as read there.
        let (reads, result_bytes) = (Default::default(), 2 * MOST_BYTES as usize);
        let context = ToolContext { reads, result_bytes, ..self.context.clone() };
        let plainly = json!({ &shell.read_plainly: true });
        let read = self.call(&context, &shell.read_tool, (id, path), plainly).await;
        if read.is_error {
            return Ok(read);
        }
        context.reads.lock().deliver();
        // A file comes back altered if it has credentials, and in parts if it is long.
        let is_short = file.metadata().is_ok_and(|it| it.is_file() && it.len() <= MOST_BYTES);
        let old = is_short.then(|| std::fs::read_to_string(&file).ok()).flatten();
        let old = old.filter(|text| read.content.starts_with(text));
        let old = old.ok_or_else(|| self.offer("it cannot be edited whole", writers))?;
        let reply = self.ask(path, &old).await.map_err(|error| error.message)?;
        let new = whole_file::from_reply(&reply, &old)
            .map_err(|why| self.offer(why, writers))?
            .ok_or("the model's text has no change")?;
        let content = json!({ &shell.write_content: new });
        let written = self.call(&context, &shell.write_tool, (id, path), content).await;
        if !written.is_error {
            self.context.totals.lock().edited_whole.insert(edit);
        }
        // Its first line has the file's tag, which a small model takes for a part of the path.
        Ok(match written.content.split_once('\n') {
            _ if written.is_error => written,
            Some((_, rest)) => {
                CallResult { content: format!("{}\n{rest}", changed.content), ..written }
            }
            None => CallResult { content: changed.content, ..written },
        })
    }

    async fn call(
        &mut self,
        context: &ToolContext,
        tool: &str,
        (id, path): (&str, &str),
        mut arguments: Value,
    ) -> CallResult {
        if let Some(entry) = context.tools.0.get(tool) {
            arguments[&entry.offered.arguments.path] = path.into();
        }
        let (id, arguments) = (format!("{id}_{tool}"), arguments.to_string());
        let call = ToolCall { id, name: tool.into(), arguments, extras: Vec::new() };
        let mut ran = run_calls(self.turn, context, &[call]).await;
        self.instructions.extend(ran.instructions);
        ran.results.remove(0)
    }

    /// Loads the tools for a change that this one cannot make, and says so.
    fn offer(&self, why: &str, tools: &[String]) -> String {
        let mut names = tools.to_vec();
        names.retain(|name| self.context.tools.0.contains_key(name));
        let loaded = &mut *self.turn.memory.loaded_tools.lock();
        loaded.retain(|name| !names.contains(name));
        loaded.extend(names.iter().cloned());
        format!("{why}. Use {}", names.join(" or "))
    }

    /// Asks for the file's new text. The request has only the old text and the user's latest messages.
    async fn ask(&mut self, path: &str, old: &str) -> Result<String, Error> {
        let prompts = &self.turn.services.phrases.prompts;
        let said = self.conversation.steps.iter().rev().filter_map(|(_, step)| match step {
            Entry::Said { words, .. } if !self.task.contains(words) => Some(words.as_str()),
            _ => None,
        });
        let mut earlier = Vec::from_iter(said.take(MOST_EARLIER_MESSAGES));
        earlier.reverse();
        let mut prompt = match earlier.is_empty() {
            true => String::new(),
            false => fill(&prompts.editor_earlier, &[("text", &earlier.join("\n"))]),
        };
        let text = fenced(old, &Path::new(path).extension().unwrap_or_default().to_string_lossy());
        prompt += &fill(&prompts.editor_task, &[("text", &text), ("request", self.task)]);
        let mut request = ModelRequest {
            model: self.conversation.model.clone(),
            system: prompts.editor.clone(),
            messages: vec![Message::text(Speaker::User, prompt)],
            tools: Vec::new(),
            max_output_tokens: Some((old.len() / 2 + MOST_NEW_TOKENS) as u32),
        };
        let context = steer_request(self.turn, Purpose::Tab, &mut request).await?;
        append_context(&mut request, context);
        let sent = request.text_bytes();
        let answer = generate(self.turn, self.provider, Purpose::Tab, request).await?;
        let estimate = (sent + answer.streamed_bytes) / BYTES_PER_TOKEN;
        self.spent += answer.tokens.unwrap_or(estimate as u64);
        answer.text
    }
}

/// Returns the path that a call names, if it is one of `edit_file`.
fn file_to_edit(context: &ToolContext, call: &ToolCall) -> Option<String> {
    let is_ours = context.has_small_model && call.name == EditFile::NAME;
    let arguments: Value = is_ours.then(|| call.arguments.parse().ok())??;
    arguments["path"].as_str().filter(|path| !path.is_empty()).map(Into::into)
}

/// Returns the path that the model means. A small one makes up folders, as in `/path/to/main.py`.
fn meant_path<'p>(root: &Path, path: &'p str, task: &str) -> &'p str {
    let given = Path::new(path);
    let folder = given.parent().filter(|it| it.parent().is_some());
    let is_made_up = given.has_root()
        && !given.starts_with(root)
        && !folder.is_some_and(Path::exists)
        && !task.contains(path);
    let mut endings = path.match_indices('/').map(|(at, _)| path[at..].trim_start_matches('/'));
    endings.find(|ending| is_made_up && root.join(ending).is_file()).unwrap_or(path)
}
