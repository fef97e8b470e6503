//! Fuzz targets for the parsers that cas has written itself. `fuzz/run` runs them under libFuzzer.
//!
//! A target takes any bytes, and panics if the parser does or if it breaks its contract. Source
//! files that are private to a crate, or that are a plugin's, are compiled in by their paths.

// The plugins find the stand-in for their host under these names.
extern crate self as cas_sdk;
extern crate self as wasip2;

mod channels;
mod credentials;
mod engine;
mod host;
mod input;
mod plugins;
mod policy;
mod providers;
mod signing;
mod skills;
mod stand_in;
mod text;
mod tools;
mod tui;

// The intents plugin looks for these at the root of its crate.
use plugins::intents_plugin::{is_a_guess, languages, message, names, proposal};
use real_sdk::{Error, ErrorKind, advisor, command, intent, jobs, json, runner, shell, tool};
use stand_in::{channel, export, http, project, provider, random, state, websocket, workspaces};

pub type Target = fn(&[u8]);

/// Each has a folder of its name in `seeds/`.
pub const TARGETS: &[(&str, Target)] = &[
    ("clean-text", text::clean),
    ("diff", text::diff),
    ("merge", text::merge),
    ("shell-line", text::shell_line),
    ("secret-file", text::secret_file),
    ("emphasis", text::emphasis),
    ("host-pattern", text::host_pattern),
    ("mask-file", credentials::file),
    ("mask-command", credentials::command),
    ("whole-file", engine::whole_file),
    ("reply", engine::reply),
    ("fences", engine::fences),
    ("preview", engine::preview),
    ("patch", engine::patch),
    ("elision", engine::elision),
    ("slash", engine::slash),
    ("mentions", engine::mentions),
    ("goal", engine::goal),
    ("export", engine::export),
    ("editor", tui::editor),
    ("markdown", tui::markdown),
    ("policy", policy::file),
    ("action-name", policy::action_name),
    ("audit", policy::audit),
    ("delta", host::delta),
    ("address", host::address),
    ("oci-location", host::oci_location),
    ("chat-words", host::chat_words),
    ("git-config", host::git_config),
    ("secret-mask", host::secret_mask),
    ("run-output", host::run_output),
    ("package", signing::package),
    ("manifest", signing::manifest),
    ("statements", signing::statements),
    ("signed-policy", signing::policy),
    ("index", signing::index),
    ("key", signing::key),
    ("origin", signing::origin),
    ("right", signing::right),
    ("anthropic", providers::anthropic),
    ("ollama", providers::ollama),
    ("completions", providers::completions),
    ("responses", providers::responses),
    ("think-tags", providers::think_tags),
    ("http-failure", providers::http_failure),
    ("feishu-frames", channels::feishu_frames),
    ("feishu-event", channels::feishu_event),
    ("dingtalk", channels::dingtalk),
    ("tool-read", tools::read),
    ("tool-edit", tools::edit),
    ("tool-replace", tools::replace),
    ("intents", plugins::intents),
    ("runners", plugins::runners),
    ("browse", plugins::browse),
    ("conductor", plugins::conductor),
    ("lua-header", plugins::lua_header),
    ("front-matter", skills::front_matter),
    ("arguments", skills::arguments),
];
