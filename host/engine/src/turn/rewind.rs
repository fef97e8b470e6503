//! Takes back what a turn of the agent's did, or does it again. Each change is merged into the text
//! as it is now, and where somebody has changed the same lines since, theirs stay.

use std::{collections::BTreeMap, io::Read as _, path::Path};

use cas_api::{Author, Error, MAX_TEXT_BYTES, Outcome, SessionId, TabId};
use cas_ports::Disk;
use cas_store::{
    Read,
    agent::{Deed, Effect},
};

use super::Turn;
use crate::{
    contracts::{Approved, Rule},
    desk::{Desk, Manner, Step, bound_to},
    files,
};

const MOST_NAMED_DEEDS: usize = 8;
const CLASHED: &str = "except where it has been changed since";

/// What a file held, and what it is to hold. `None` is no file.
type Swap<'d> = (Option<&'d [u8]>, Option<&'d [u8]>);

/// The deeds of the last turn that is not undone, or of the first of those at the end that are.
fn turn(read: &Read, session: &SessionId, step: Step) -> Result<Vec<(u64, Deed)>, Error> {
    let mut standing = None;
    let mut deeds = read.deeds(session, |deed| {
        standing = standing.or((!deed.is_undone).then_some(deed.request));
        standing.is_some_and(|request| step == Step::Redo || request != deed.request)
    })?;
    let first_undone = deeds.iter().find(|(_, deed)| deed.is_undone).map(|(_, deed)| deed.request);
    let wanted = if step == Step::Undo { standing } else { first_undone };
    deeds.retain(|(_, deed)| Some(deed.request) == wanted);
    if step == Step::Undo {
        deeds.reverse();
    }
    Ok(deeds)
}

/// Each byte stands for one character, so that a file of any encoding can be merged.
fn merge(ancestor: &[u8], ours: &[u8], theirs: &[u8]) -> (Vec<u8>, bool) {
    let [ancestor, ours, theirs] =
        [ancestor, ours, theirs].map(|it| it.iter().copied().map(char::from).collect::<String>());
    let merged = cas_text::merge(&ancestor, &ours, &theirs);
    (merged.text.chars().map(|c| c as u8).collect(), merged.alternative.is_some())
}

/// Gives what the file holds in the end, and whether some of it had to stay.
fn rewind_file(
    disk: &dyn Disk,
    path: &Path,
    swaps: &[Swap],
) -> Result<(Option<Vec<u8>>, bool), Error> {
    files::require_unmoved(path)?;
    let mut found = None;
    if path.exists() {
        let file = files::open_regular(disk, path)?.1;
        let read = file.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(found.insert(Vec::new()));
        crate::contracts::check_size(read.map_err(|cause| Error::failed("file", cause))?, "it")?;
    }
    let (mut now, mut clashed) = (found.clone(), false);
    for &(from, to) in swaps {
        now = match (now, from, to) {
            (now, ..) if now.as_deref() == from || now.as_deref() == to => to.map(Vec::from),
            (Some(now), Some(from), Some(to)) => {
                let (merged, has_clash) = merge(from, &now, to);
                clashed |= has_clash;
                Some(merged)
            }
            (None, ..) => return Err(Error::failed("file", "it has been removed since")),
            _ => return Err(Error::failed("file", "it has been changed since")),
        };
    }
    if clashed && now == found {
        return Err(Error::failed("file", "it has been changed since"));
    }
    (now != found).then(|| disk.restore(path, now.as_deref())).transpose()?;
    Ok((now, clashed))
}

fn rewind_tab(desk: &mut Desk, id: &TabId, version: u64, step: Step) -> Result<bool, Error> {
    let tab = desk.tab(id)?;
    if version == 1 {
        // A tab that is closed loses nothing.
        let closes = step == Step::Undo && tab.open;
        return if closes { desk.close(id) } else { desk.reopen(id) }.map(|_| false);
    }
    let [mut from, mut to] =
        [desk.store.content(id, version)?, desk.store.content(id, version - 1)?];
    if step == Step::Redo {
        std::mem::swap(&mut from, &mut to);
    }
    let merged = cas_text::merge(&from, &desk.store.content(id, tab.version)?, &to);
    let manner = Manner { note: "the agent's turn, undone or redone", ..Manner::default() };
    desk.write_as(&tab, &Approved::by_user(merged.text)?, manner)
        .map(|_| merged.alternative.is_some())
}

fn rewind(desk: &mut Desk, disk: &dyn Disk, root: &Path, step: Step) -> Result<Outcome, Error> {
    let (deeds, undoes) = (turn(desk.store, &desk.session.id, step)?, step == Step::Undo);
    let (rule, noun, verb) = if undoes {
        (Rule::HasEarlierVersion, "undo", "undid")
    } else {
        (Rule::HasLaterVersion, "redo", "redid")
    };
    rule.require(!deeds.is_empty(), format_args!("the agent has done nothing to {noun}"))?;
    let line = |name: String, result: Result<bool, Error>| match result {
        Ok(false) => format!("{verb} the change to {name}"),
        Ok(true) => format!("{verb} the change to {name}, {CLASHED}"),
        Err(error) => format!("cannot {noun} the change to {name}: {}", error.message),
    };
    let (mut lines, mut others, mut swaps) =
        (Vec::new(), Vec::new(), BTreeMap::<_, Vec<Swap>>::new());
    for (_, Deed { effect, .. }) in &deeds {
        match effect {
            Effect::File { path, before, after } => {
                let (before, after) =
                    (before.as_ref().map(|it| it.as_slice()), Some(after.as_slice()));
                swaps.entry(path).or_default().push(if undoes {
                    (after, before)
                } else {
                    (before, after)
                });
            }
            Effect::Tab { tab, version } => {
                let name = desk.tab(tab).map_or("a tab".into(), |tab| format!("\"{}\"", tab.title));
                lines.push(line(name, rewind_tab(desk, tab, *version, step)));
            }
            Effect::Other(what) if !others.contains(what) => others.insert(0, what.clone()),
            Effect::Other(_) => {}
        }
    }
    for (path, swaps) in swaps {
        let result = rewind_file(disk, path, &swaps).map(|(now, clashed)| {
            // The file is as it should be, whatever becomes of its tab.
            let _ = follow(desk, path, now);
            clashed
        });
        lines.push(line(path.strip_prefix(root).unwrap_or(path).display().to_string(), result));
    }
    lines.dedup();
    lines.extend(others.iter().take(MOST_NAMED_DEEDS).map(|what| format!("cannot {noun} {what}")));
    lines.extend(
        (others.len() > MOST_NAMED_DEEDS)
            .then(|| format!("nor {} more; /steps lists them", others.len() - MOST_NAMED_DEEDS)),
    );
    for (number, deed) in &deeds {
        desk.store.put_deed(
            &desk.session.id,
            Some(*number),
            &Deed { is_undone: undoes, ..deed.clone() },
        )?;
    }
    let has = |step| turn(desk.store, &desk.session.id, step).map(|deeds| !deeds.is_empty());
    let next = (has(Step::Undo)?, has(Step::Redo)?, None);
    (desk.session.undoes_agent, desk.session.redoes_agent, desk.session.just_closed) = next;
    Ok(Outcome::Report { report: lines.join("\n") })
}

fn follow(desk: &mut Desk, path: &Path, now: Option<Vec<u8>>) -> Result<(), Error> {
    let tab = bound_to(desk.store, &desk.session, path)?.into_iter().find(|tab| tab.open);
    match (now.map(String::from_utf8), tab) {
        (Some(Ok(text)), Some(_)) => {
            files::follow(desk, path.into(), (None, text), Author::User, None)
        }
        (None, Some(tab)) => desk.close(&tab.id).map(drop),
        _ => Ok(()),
    }
}

impl Turn {
    pub(super) async fn rewind(&mut self, step: Step) -> Result<Outcome, Error> {
        let (home, root, files) =
            (self.session.home.clone(), self.project()?.root.clone(), self.session.files.clone());
        let _in_step = files.lock().await;
        self.finish(move |desk| rewind(desk, &*home.disk, &root, step)).await
    }
}
