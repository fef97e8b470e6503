//! Reads the small files that a task names, before the first request. That saves most tasks a round,
//! and keeps a model from editing a file that it has not seen.

use std::path::Path;

use cas_os::paths::RealPath;
use cas_ports::{ToolCall, fill};
use cas_router::mentions::plain_paths;
use cas_text::{fenced, secrets::has_secret_name};
use serde_json::json;

use crate::{
    agent::{calls::run_calls, driver::Driver},
    turn::Turn,
};

const MOST_FILES: usize = 3;
/// Of a larger file the model may well need only a part.
const MOST_BYTES: u64 = 8 << 10;

/// Returns what the reading tool gives for each file that `words` name and that the model has not seen.
/// The calls pass the policy and the hooks as the model's own do.
pub async fn read(turn: &Turn, driver: &Driver<'_>, words: &str) -> String {
    let (context, shell) = (&driver.context, &driver.context.project.shell);
    let name = &shell.read_tool;
    let Some(tool) = context.tools.0.get(name) else { return String::new() };
    context.reads.lock().keep_within(driver.agent.conversation.horizon());
    let is_wanted = |path: &&str| {
        let file = context.project.root.join(path);
        let is_small = file.metadata().is_ok_and(|it| it.is_file() && it.len() <= MOST_BYTES);
        is_small
            && file.real_path().is_ok_and(|real| real == file)
            && !has_secret_name(Path::new(path))
            && !context.reads.lock().has_shown(&file)
    };
    let call = |(path, number): (&&str, usize)| ToolCall {
        id: format!("named_{}_{number}", turn.request.0),
        name: name.clone(),
        arguments: json!({ &tool.offered.arguments.path: path, &shell.read_plainly: true })
            .to_string(),
        extras: Vec::new(),
    };
    let paths = Vec::from_iter(plain_paths(words).into_iter().filter(is_wanted).take(MOST_FILES));
    let ran = run_calls(turn, context, &Vec::from_iter(paths.iter().zip(1..).map(call))).await;
    context.reads.lock().deliver();
    let read =
        paths.iter().zip(&ran.results).filter(|(_, it)| !it.is_error && it.images.is_empty());
    let texts = read.map(|(name, result)| {
        let text = fenced(&result.content, "");
        fill(&turn.services.phrases.prompts.file, &[("name", name), ("text", &text)])
    });
    Vec::from_iter(texts.chain(ran.instructions)).join("\n\n")
}
