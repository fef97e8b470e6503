//! Plans a restore from the current state of each path. It writes nothing in the project.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
};

use cas_os::folder;

use super::Restored;
use crate::{
    Change, Checkpoints, Digest, Node, Unkept,
    change::{is_same, permissions},
    git::{self, Role},
    listing,
    objects::MOST_BYTES_IN_MEMORY,
    scan::build_folder,
    snapshot::Stamp,
};

/// A longer text is not merged.
const MOST_MERGED_BYTES: usize = 16 << 20;

pub struct Step {
    pub now: Option<Node>,
    pub wanted: Option<Node>,
    /// The current path of the wanted file or folder, if it has no copy and was only moved.
    pub moved_to: Option<PathBuf>,
}

#[derive(Default)]
pub struct Plan {
    pub steps: BTreeMap<PathBuf, Step>,
    pub outcomes: BTreeMap<PathBuf, Restored>,
}

/// Reads the current state of a path. `expected` says whether to treat it as having no copy.
fn look(path: &Path, expected: &Option<Node>) -> io::Result<Option<Node>> {
    use io::ErrorKind::{NotADirectory, NotFound};

    let about = match path.symlink_metadata() {
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => return Ok(None),
        about => about?,
    };
    let unkept = |why| Node::Unkept { why, identity: Stamp::of(&about, 0).identity() };
    Ok(Some(match expected {
        _ if about.is_symlink() => Node::Link(path.read_link()?.into()),
        Some(Node::Unkept { why: Unkept::BuildFolder, .. }) if about.is_dir() => {
            build_folder(&about)
        }
        _ if about.is_dir() => Node::Folder { mode: permissions(&about) },
        Some(Node::Unkept { why, .. }) => unkept(*why),
        _ if about.is_file() => {
            Node::file(Digest::of_stream(folder::open(path)?, io::sink())?, Some(&about))
        }
        _ => unkept(Unkept::Unreadable),
    }))
}

impl Plan {
    pub fn new(checkpoints: &Checkpoints, changes: Vec<Change>) -> Self {
        let mut by_path = BTreeMap::<_, Vec<Change>>::new();
        for change in changes {
            let earlier = by_path.entry(change.path.clone()).or_default();
            match earlier.last_mut().filter(|last| is_same(&last.after, &change.before)) {
                Some(last) => last.after = change.after,
                None => earlier.push(change),
            }
        }
        by_path.retain(|_, all| all.iter().any(|change| !is_same(&change.before, &change.after)));

        let mut plan = Self::default();
        for (path, changes) in &by_path {
            let outcome = plan.add(checkpoints, path, changes);
            let outcome = outcome.unwrap_or_else(|cause| Restored::Failed(cause.to_string()));
            plan.outcomes.insert(path.clone(), outcome);
        }
        plan.protect_repositories();
        plan.find_moves();
        plan
    }

    fn add(
        &mut self,
        checkpoints: &Checkpoints,
        path: &Path,
        changes: &[Change],
    ) -> io::Result<Restored> {
        // A path under a symlink is really elsewhere. If the plan removes the link, it is free.
        let link = path.ancestors().skip(1).find(|it| it.is_symlink());
        let now = match link {
            Some(link) if self.steps.contains_key(link) => None,
            Some(link) => {
                return Ok(Restored::Failed(format!("{} has become a link", link.display())));
            }
            None => look(path, &changes[0].before)?,
        };
        let (mut wanted, mut outcome) = (now.clone(), Restored::Whole);
        for Change { before, after, .. } in changes {
            wanted = match (&wanted, before, after) {
                _ if is_same(&wanted, after) => wanted,
                _ if is_same(&wanted, before) => after.clone(),
                (Some(Node::Folder { .. }), _, Some(Node::Folder { .. })) => wanted,
                (Some(own), Some(before), Some(after))
                    if let Some((merged, clashed)) =
                        merge(checkpoints, path, own, [before, after])? =>
                {
                    outcome = if clashed { Restored::Partly } else { outcome };
                    Some(merged)
                }
                (None, ..) => return Ok(Restored::RemovedSince),
                _ => return Ok(Restored::ChangedSince),
            };
        }
        if is_same(&now, &wanted) {
            let clashed = outcome == Restored::Partly;
            return Ok(if clashed { Restored::ChangedSince } else { Restored::Already });
        }
        self.steps.insert(path.into(), Step { now, wanted, moved_to: None });
        Ok(outcome)
    }

    /// Keeps Git repositories consistent. A repository that has new commits or branches gets back
    /// only the files that are missing from it.
    fn protect_repositories(&mut self) {
        let is_spared =
            |outcome: &Restored| !matches!(outcome, Restored::Whole | Restored::Already);
        let is_removed =
            |folder: &Path| self.steps.get(folder).is_some_and(|it| it.wanted.is_none());
        let would_hide_a_reference = |repository: &Path, path: &Path| {
            !self.steps.contains_key(&repository.join("packed-refs"))
                && self.steps.get(path).is_some_and(|step| step.now.is_none())
                && git::is_packed(path)
        };
        let mut moved_on = BTreeSet::new();
        for (path, outcome) in &self.outcomes {
            let Some(repository) = git::repository_of(path) else { continue };
            let has_news = match is_removed(repository) {
                true if is_spared(outcome) => true,
                true => listing(path).any(|it| !self.outcomes.contains_key(&it)),
                false if is_spared(outcome) => git::role(path) == Some(Role::Reference),
                false => would_hide_a_reference(repository, path),
            };
            moved_on.extend(has_news.then(|| repository.to_owned()));
        }
        let is_spared = |(path, step): &(&PathBuf, &Step)| {
            let Some(repository) = git::repository_of(path) else { return false };
            let is_object = git::role(path) == Some(Role::Object);
            (moved_on.contains(repository) && (step.now.is_some() || git::is_packed(path)))
                || (is_object && step.wanted.is_none() && !is_removed(repository))
        };
        let spared: Vec<_> = self.steps.iter().filter(is_spared).map(|it| it.0.clone()).collect();
        for path in spared {
            self.steps.remove(&path);
            self.outcomes.remove(&path);
        }
        // Do not report Git's logs and other bookkeeping files, which Git updates by itself.
        self.outcomes.retain(|path, outcome| {
            let is_news = matches!(outcome, Restored::ChangedSince | Restored::RemovedSince);
            let is_covered = git::repository_of(path).is_some_and(|it| moved_on.contains(it));
            !(is_news && (is_covered || git::role(path).is_some_and(|role| role != Role::Index)))
        });
        self.outcomes.extend(moved_on.into_iter().map(|it| (it, Restored::RepositoryMovedOn)));
    }

    /// Plans to move back what has no copy but was only moved. The rest of it is left alone.
    fn find_moves(&mut self) {
        let unkept = |node: &Option<Node>| match *node {
            Some(Node::Unkept { why, identity }) => Some((why, identity)),
            _ => None,
        };
        let mut sources = BTreeMap::new();
        for (path, step) in self.steps.iter().filter(|(_, step)| step.wanted.is_none()) {
            sources.extend(unkept(&step.now).map(|(_, identity)| (identity, path.clone())));
        }
        self.steps.retain(|path, step| {
            let Some((why, identity)) = unkept(&step.wanted) else { return true };
            step.moved_to = step.now.is_none().then(|| sources.remove(&identity)).flatten();
            if step.moved_to.is_none() {
                self.outcomes.insert(path.clone(), Restored::Lost(why));
            }
            step.moved_to.is_some()
        });
        let is_source: BTreeSet<_> =
            self.steps.values().flat_map(|it| it.moved_to.clone()).collect();
        self.steps.retain(|path, step| match unkept(&step.now).filter(|_| step.wanted.is_none()) {
            Some(_) if is_source.contains(path) => false,
            Some((why, _)) => self.outcomes.insert(path.clone(), Restored::Left(why)).is_none(),
            None => true,
        });
    }
}

/// Applies the change from `before` to `after` to a file that has been changed since. Returns the
/// merged file and whether any lines conflicted, or `None` if it cannot be merged.
fn merge(
    checkpoints: &Checkpoints,
    path: &Path,
    own: &Node,
    [before, after]: [&Node; 2],
) -> io::Result<Option<(Node, bool)>> {
    let (
        Node::File { digest: ours, mode, hard_link },
        Node::File { digest: ancestor, mode: old_mode, .. },
        Node::File { digest: theirs, mode: new_mode, .. },
    ) = (own, before, after)
    else {
        return Ok(None);
    };
    let mode = if mode == old_mode { new_mode.or(*mode) } else { *mode };
    let file =
        |digest, clashed| Ok(Some((Node::File { digest, mode, hard_link: *hard_link }, clashed)));
    if ancestor == theirs || ours == theirs {
        return file(*ours, false);
    } else if ours == ancestor {
        return file(*theirs, false);
    } else if path.metadata()?.len() > MOST_BYTES_IN_MEMORY {
        return Ok(None);
    }
    // The user's own bytes are stored too, so that a merge destroys nothing.
    let batch = checkpoints.objects.batch();
    if checkpoints.objects.locate(ours).is_err() {
        batch.add_file(folder::open(path)?, Some(*ancestor))?;
    }
    checkpoints.count(batch.commit()?)?;
    let texts =
        [checkpoints.content(ancestor)?, checkpoints.content(ours)?, checkpoints.content(theirs)?];
    match git::role(path) {
        Some(Role::Index) if git::stage_the_same(&texts[0], &texts[1]) => {
            return file(*theirs, false);
        }
        None if texts.iter().all(|it| it.len() <= MOST_MERGED_BYTES && !it.contains(&0)) => {}
        _ => return Ok(None),
    }
    // Treat each byte as one character, so that text in any encoding can be merged.
    let [old, own, new] =
        texts.each_ref().map(|it| String::from_iter(it.iter().map(|&byte| char::from(byte))));
    let merged = cas_text::merge(&old, &own, &new);
    let (bytes, batch) =
        (Vec::from_iter(merged.text.chars().map(|c| c as u8)), checkpoints.objects.batch());
    let digest = batch.add(&bytes, Some(*ours), Some(&texts[1]))?;
    checkpoints.count(batch.commit()?)?;
    file(digest, merged.alternative.is_some())
}
