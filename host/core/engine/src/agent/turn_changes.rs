//! Implements `/changes`, which lists the files that the agent's last turn has changed, with their diffs.

use std::{collections::BTreeMap, path::Path};

use cas_api::{Code, Error, Outcome, Role};
use cas_checkpoint::{Change, Node};
use cas_os::paths;
use cas_session::{blocking::blocking, environment::Environment};
use cas_text::{credentials::mask, excerpt, secrets::is_secret};

use crate::{
    agent::{call::diff, project::project, undo::last_changes, undo_log::shown_as},
    turn::Turn,
};

const MOST_FILES: usize = 200;
const DIFF_BYTES: usize = 200_000;

/// Returns the file's text, which is empty if there is no file, or `None` if it cannot be shown.
fn text(env: &Environment, path: &Path, node: Option<&Node>) -> Option<String> {
    let Some(node) = node else { return Some(String::new()) };
    let Node::File { digest, .. } = node else { return None };
    let bytes = env
        .checkpoints
        .content(digest)
        .ok()
        .filter(|it| !it.contains(&0) && !is_secret(path, it))?;
    String::from_utf8(bytes).ok()
}

/// Returns the list of the files, and their diffs.
fn describe(env: &Environment, root: &Path, changes: Vec<Change>) -> (String, String) {
    let mut net = BTreeMap::new();
    for Change { path, before, after } in
        changes.into_iter().filter(|it| shown_as(&it.path) == it.path)
    {
        net.entry(path).or_insert((before, None)).1 = after;
    }
    let is_folder = |node: &Option<Node>| matches!(node, None | Some(Node::Folder { .. }));
    net.retain(|_, (before, after)| before != after && !(is_folder(before) && is_folder(after)));
    let (mut list, mut diffs) = (String::new(), String::new());
    for (path, (before, after)) in net.iter().take(MOST_FILES) {
        let name = paths::relative(path, root);
        let verb = if before.is_none() {
            "new"
        } else if after.is_none() {
            "removed"
        } else {
            "changed"
        };
        list += &format!("{verb:<8} {name}");
        if let Some((old, new)) =
            text(env, path, before.as_ref()).zip(text(env, path, after.as_ref()))
        {
            let own = diff(&name, before.as_ref().map(|_| &*old), &new);
            let count = |sign| own.lines().skip(2).filter(|line| line.starts_with(sign)).count();
            list += &format!("  +{} -{}", count('+'), count('-'));
            diffs += &own;
        }
        list.push('\n');
    }
    list.extend((net.len() > MOST_FILES).then(|| format!("and {} more\n", net.len() - MOST_FILES)));
    (list, excerpt(&mask(&diffs), DIFF_BYTES, "…"))
}

pub async fn show_changes(turn: &Turn) -> Result<Outcome, Error> {
    let (env, root, changes) =
        (turn.session.env.clone(), project(turn)?.root.clone(), last_changes(turn).await?);
    let (text, diffs) = blocking(move || Ok(describe(&env, &root, changes))).await?;
    Code::HasEarlierVersion
        .require(!text.is_empty(), "the agent has no change to a file that is not undone")?;
    if !diffs.is_empty() {
        turn.record.add(Role::Diff, &diffs);
        turn.events.send(cas_api::Update::Diff(cas_api::Diff {
            call: String::new(),
            text: diffs,
            applied: true,
        }));
    }
    turn.answer(Outcome::Text { text }).await
}
