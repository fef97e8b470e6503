//! Finds the tabs and files that a message names explicitly: with `@`, or by a whole title.

use std::path::{Component, Path, PathBuf};

use cas_api::Error;
use cas_os::paths::RealPath;
use cas_ports::Target;
use cas_store::Tab;
use cas_tabs::titles;

use crate::{
    plan::{Plan, Task},
    planning::dedup,
    subject::Subject,
    view::SessionView,
    words::{READ_BYTES, first_line},
};

const MOST_NAMES: usize = 40;

/// Adds the tabs that `text` names to the plan's context, and returns the files that it names.
pub fn follow(view: &SessionView, text: &str, plan: &mut Plan) -> Result<Vec<PathBuf>, Error> {
    let is_question = matches!(plan, Plan::Chat { .. } | Plan::Create { .. });
    let (about, own, own_file) = match plan {
        Plan::Chat { about, .. } | Plan::Create { about, .. } | Plan::Agent(Task { about, .. }) => {
            (about, None, None)
        }
        Plan::Edit { about, tab, .. } => (about, Some(tab.id.clone()), None),
        Plan::EditFile { about, path, .. } => (about, None, Some(path.clone())),
        _ => return Ok(Vec::new()),
    };
    let text = &text[..text.floor_char_boundary(READ_BYTES)];
    let (first_line, mut files) = (text.lines().next().unwrap_or_default(), Vec::new());
    let words = titles::words(first_line);
    let letters = words.concat();
    let possible = view.open().filter(|tab| titles::could_spell(&letters, &tab.title));
    let mut named = view.tabs(possible.filter(|tab| tab.words().stands_in(&words)))?;
    for (at, name) in at_names(text).take(MOST_NAMES) {
        // A pasted log must not be able to send `@.env` or `@/etc/passwd` along.
        let may_be_read = at < first_line.len() || is_in_plain_sight(name);
        let exact = view.tab(view.open().find(|tab| tab.words().is(name)))?;
        let path = view.path(name);
        let is_bound = |tab: &&Tab| {
            tab.file.as_ref().is_some_and(|it| Some(&it.path) == path.real_path().ok().as_ref())
        };
        match exact.or_else(|| view.bound().iter().find(is_bound).cloned()) {
            Some(tab) => named.push(tab),
            None if may_be_read && path.is_file() => files.push(path),
            None => named.extend(view.mentioned([&Target {
                required: vec![format!("@{name}")],
                ..Target::default()
            }])?),
        }
    }
    for subject in if is_question { view.asked_about(text)? } else { Vec::new() } {
        match subject {
            Subject::Tab(tab) => named.push(tab),
            Subject::File(path) => files.push(path),
        }
    }
    about.splice(..0, named);
    about.retain(|tab| Some(&tab.id) != own.as_ref());
    dedup(about);
    let mut seen = Vec::from_iter(own_file);
    files.retain(|file| {
        let real = file.real_path().unwrap_or(file.clone());
        let is_new = !seen.contains(&real);
        seen.push(real);
        is_new
    });
    Ok(files)
}

/// Whether the first line names an MCP server with `@`. Only the agent can use a server.
pub fn has_server(view: &SessionView, text: &str) -> bool {
    view.servers().any(|tab| at_names(first_line(text)).any(|(_, name)| tab.words().is(name)))
}

/// Returns each `@name` or `@"a name"` that starts a word, with its byte offset.
pub fn at_names(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let ends = |c: char| c.is_whitespace() || "，。、；：！？）".contains(c);
    let name = move |(at, _): (usize, &str)| {
        let (before, rest) = (text[..at].chars().next_back(), &text[at + 1..]);
        let name = match rest.strip_prefix('"') {
            _ if before.is_some_and(|c| c.is_ascii_alphanumeric() || "._`".contains(c)) => {
                return None;
            }
            Some(quoted) => quoted.split_once('"')?.0,
            None => rest.split(ends).next()?.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']),
        };
        Some((at, name)).filter(|_| !name.is_empty())
    };
    text.match_indices('@').filter_map(name)
}

/// Returns the different words of the first line that look like the paths of ordinary project files.
pub fn plain_paths(text: &str) -> Vec<&str> {
    let words = first_line(text).split(|c: char| c.is_whitespace() || "`\"',;:!?()".contains(c));
    let mut paths = Vec::new();
    for word in words.map(|word| word.trim_end_matches('.')) {
        if word.contains(['.', '/']) && is_in_plain_sight(word) && !paths.contains(&word) {
            paths.push(word);
        }
    }
    paths
}

/// Whether a path stays under the working directory and has no hidden or quoted part.
fn is_in_plain_sight(name: &str) -> bool {
    let is_plain = |step| matches!(step, Component::Normal(it) if !it.to_string_lossy().starts_with(['.', '~', '\'', '\\', '@']));
    Path::new(name).components().all(is_plain) && !name.contains(['\'', '"', '\\'])
}
