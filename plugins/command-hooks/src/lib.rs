//! Runs Claude Code's command hooks. Each imported plugin that has some gets a copy of this code, with a
//! list of them in `.cas/hooks.json`. The bundled plugin has no list, and only tells of a project's hooks.

mod events;
mod reminder;
mod tools;
mod verdict;

use std::collections::BTreeMap;

use cas_sdk::{
    Error, contents,
    fixed_commands::{self, Job},
    hook::{Event, Guest, Verdict},
    project, settings,
};
use events::Occasion;
use serde::Deserialize;
use serde_json::Value;

const USUAL_SECONDS: u32 = 600;
const USUAL_SECONDS_FOR_A_PROMPT: u32 = 30;

#[derive(Deserialize)]
struct Listed {
    hooks: Vec<Hook>,
    /// The variable in which the commands get each setting.
    options: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Hook {
    event: String,
    matcher: String,
    #[serde(rename = "if")]
    condition: Option<String>,
    command: String,
    timeout: Option<u32>,
}

struct CommandHooks;
cas_sdk::export!(hook, CommandHooks);

impl Guest for CommandHooks {
    fn handle(event: Event) -> Result<Verdict, Error> {
        let Ok(listed) = contents::read(".cas/hooks.json") else { return reminder::remind() };
        let listed: Listed =
            serde_json::from_slice(&listed).map_err(|cause| Error::failed(cause.to_string()))?;
        let (fields, mut verdict) = (event.fields::<Value>()?, Verdict::default());
        for occasion in events::occasions(&event, &fields) {
            let mut commands = Vec::new();
            for hook in listed.hooks.iter().filter(|it| {
                it.event == occasion.name && occasion.fits(&it.matcher, it.condition.as_deref())
            }) {
                // Claude Code runs the same command once, however many matchers lead to it.
                if commands.contains(&&hook.command) || verdict.deny.is_some() {
                    continue;
                }
                commands.push(&hook.command);
                let outcome = fixed_commands::run(&job(hook, &occasion, &listed, &event.session)?)?;
                verdict::add(&mut verdict, &occasion, &fields, &hook.command, outcome)?;
            }
        }
        Ok(verdict)
    }
}

fn job(hook: &Hook, occasion: &Occasion, listed: &Listed, session: &str) -> Result<Job, Error> {
    // A project's hooks also run in its subfolders, and expect its top.
    let project = contents::read(".cas/project.json")
        .ok()
        .and_then(|it| serde_json::from_slice::<Value>(&it).ok());
    let imported = project.and_then(|it| Some(it["directory"].as_str()?.to_owned()));
    let (folders, root) =
        (fixed_commands::own_folders()?, imported.unwrap_or(project::layout()?.root));
    let transcript = format!("cas-transcript-{session}.jsonl");
    let mut input = occasion.input.clone();
    input["transcript_path"] = format!("{}/{transcript}", folders.temporary).into();
    let mut env = vec![
        ("CLAUDE_PROJECT_DIR".into(), root),
        ("CLAUDE_PLUGIN_ROOT".into(), folders.package_folder.unwrap_or_default()),
        ("CLAUDE_PLUGIN_DATA".into(), folders.data.clone()),
        // Many hooks keep their state under ~/.claude, so they get a home that lasts.
        ("HOME".into(), folders.data),
    ];
    let values: BTreeMap<String, String> = settings::all()?;
    env.extend(
        values
            .into_iter()
            .filter_map(|(name, value)| Some((listed.options.get(&name)?.clone(), value))),
    );
    let usual = if occasion.name == "UserPromptSubmit" {
        USUAL_SECONDS_FOR_A_PROMPT
    } else {
        USUAL_SECONDS
    };
    let files = vec![(transcript, occasion.transcript.clone())];
    Ok(Job {
        input: input.to_string(),
        env,
        files,
        seconds: hook.timeout.or(Some(usual)),
        ..Job::new(&hook.command)
    })
}
