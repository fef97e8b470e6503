//! Carries out a restore plan. It follows no symlink, so it touches only the planned paths.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
};

use cas_os::folder::{self, Folder};

use super::{
    Restored,
    plan::{Plan, Step},
};
use crate::{Change, Checkpoints, Digest, Node, flush, objects::MOST_BYTES_IN_MEMORY};

/// The mode bits that keep a folder writable until it gets its final mode.
const OWNER_MAY_ALL: u32 = 0o700;

/// The result of one pass for one path, with the path's new outcome if that has changed.
type PassResult = io::Result<Option<Restored>>;

struct Writer<'c> {
    checkpoints: &'c Checkpoints,
    /// The first restored path of each hard-linked file, by inode and content.
    hard_links: HashMap<(u64, Digest), PathBuf>,
}

/// Applies the plan, records any failures in it, and returns the changes that were made.
pub fn carry_out(checkpoints: &Checkpoints, plan: &mut Plan) -> io::Result<Vec<Change>> {
    let Plan { steps, outcomes } = plan;
    let mut writer = Writer { checkpoints, hard_links: HashMap::new() };
    let mut pass = |is_deepest_first: bool, work: &mut dyn FnMut(&Path, &Step) -> PassResult| {
        let mut order = Vec::from_iter(&*steps);
        is_deepest_first.then(|| order.reverse());
        for (path, step) in order {
            let Some(outcome) = outcomes.get_mut(path).filter(|it| goes_on(it)) else { continue };
            match work(path, step) {
                Ok(None) => {}
                Ok(Some(ended)) => *outcome = ended,
                Err(cause) => *outcome = Restored::Failed(cause.to_string()),
            }
        }
    };
    pass(false, &mut open_up);
    // Moves come first, because the next pass may remove their source folders.
    pass(false, &mut move_back);
    pass(true, &mut clear);
    pass(false, &mut |path, step| writer.make(path, step));
    pass(true, &mut close_up);

    let done = steps.iter().filter(|(path, _)| outcomes.get(*path).is_some_and(goes_on));
    let change = |(path, step): (&PathBuf, &Step)| Change {
        path: path.clone(),
        before: step.now.clone(),
        after: step.wanted.clone(),
    };
    let made: Vec<_> = done.map(change).collect();
    let paths = Vec::from_iter(made.iter().map(|change| change.path.clone()));
    if let Some(folder) = paths.first().and_then(|first| first.ancestors().find(|it| it.is_dir())) {
        flush(folder, &paths)?;
    }
    Ok(made)
}

fn goes_on(outcome: &Restored) -> bool {
    matches!(outcome, Restored::Whole | Restored::Partly | Restored::SetAside(_))
}

fn open_up(path: &Path, step: &Step) -> PassResult {
    if let Some(Node::Folder { mode: Some(mode) }) = step.now
        && mode & OWNER_MAY_ALL != OWNER_MAY_ALL
    {
        let (folder, name) = Folder::holding(path, false)?;
        folder.set_mode(name, mode | OWNER_MAY_ALL)?;
    }
    Ok(None)
}

fn close_up(path: &Path, step: &Step) -> PassResult {
    if let Some(Node::Folder { mode: Some(mode) }) = step.wanted {
        let (folder, name) = Folder::holding(path, false)?;
        folder.set_mode(name, mode)?;
    }
    Ok(None)
}

fn move_back(path: &Path, step: &Step) -> PassResult {
    step.moved_to.iter().try_for_each(|source| rename(source, path)).map(|()| None)
}

fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let ((source, old), (target, new)) =
        (Folder::holding(from, false)?, Folder::holding(to, true)?);
    source.move_to(old, &target, new)
}

/// Removes whatever blocks the wanted state, or renames it if it has no copy.
fn clear(path: &Path, step: &Step) -> PassResult {
    match (&step.now, &step.wanted) {
        (None, _)
        | (Some(Node::Folder { .. }), Some(Node::Folder { .. }))
        | (Some(Node::File { .. } | Node::Link(_)), Some(Node::File { .. })) => Ok(None),
        (Some(Node::Unkept { .. }), _) => {
            let mut names = (1..).map(|count| path.with_added_extension(format!("undone-{count}")));
            let free = names.find(|it| it.symlink_metadata().is_err()).unwrap_or_default();
            rename(path, &free).map(|()| Some(Restored::SetAside(free)))
        }
        (Some(now), _) => {
            let (folder, name) = Folder::holding(path, false)?;
            match if now.is_folder() { folder.remove_folder(name) } else { folder.remove(name) } {
                Err(full) if full.kind() == io::ErrorKind::DirectoryNotEmpty => {
                    Ok(Some(Restored::ChangedSince))
                }
                removed => removed.map(|()| None),
            }
        }
    }
}

impl Writer<'_> {
    fn make(&mut self, path: &Path, step: &Step) -> PassResult {
        match &step.wanted {
            None | Some(Node::Unkept { .. }) => {}
            Some(Node::Folder { .. }) => drop(Folder::open(path, true)?),
            Some(Node::Link(target)) => {
                let (folder, name) = Folder::holding(path, true)?;
                folder.make_link(name, target)?
            }
            Some(Node::File { digest, mode, hard_link }) => {
                let (folder, name) = Folder::holding(path, true)?;
                let sibling = hard_link.and_then(|inode| self.hard_links.get(&(inode, *digest)));
                if let (Some(sibling), None) = (sibling, &step.now) {
                    let (source, first) = Folder::holding(sibling, false)?;
                    return source.link_to(first, &folder, name).map(|()| None);
                }
                match self.edit_in_place(path, step, digest)? {
                    Some(false) => return Ok(Some(Restored::ChangedSince)),
                    Some(true) => mode.map_or(Ok(()), |mode| folder.set_mode(name, mode))?,
                    None => folder
                        .put(name, *mode, |file| self.checkpoints.objects.copy_to(digest, file))?,
                }
                self.hard_links.extend(hard_link.map(|inode| ((inode, *digest), path.into())));
            }
        }
        Ok(None)
    }

    /// Rewrites a file in place, keeping its inode and anything appended meanwhile. Returns whether
    /// the file still matched the plan, or `None` if it has to be replaced instead.
    fn edit_in_place(&self, path: &Path, step: &Step, wanted: &Digest) -> io::Result<Option<bool>> {
        let Some(Node::File { digest, mode, hard_link }) = &step.now else { return Ok(None) };
        let Some(Node::File { hard_link: other, .. }) = &step.wanted else { return Ok(None) };
        let is_writable = mode.is_none_or(|mode| mode & 0o200 != 0);
        // Its other hard links may have to stay unchanged. Git reads its files without a lock.
        let is_own = hard_link.is_none() || hard_link == other;
        if digest == wanted && is_own {
            return Ok(Some(true));
        } else if !is_writable || !is_own || crate::git::repository_of(path).is_some() {
            return Ok(None);
        }
        let old = cas_os::files::read_open(folder::open(path)?, MOST_BYTES_IN_MEMORY as usize);
        let (Ok(old), Ok(new)) = (old, self.checkpoints.content(wanted)) else { return Ok(None) };
        if old == new || Digest::of(&old) != *digest {
            return Ok(Some(old == new));
        }
        let (folder, name) = Folder::holding(path, false)?;
        match folder.swap(name, &old, &new) {
            // The file is a running executable.
            Err(busy) if busy.kind() == io::ErrorKind::ExecutableFileBusy => Ok(None),
            swapped => swapped.map(|file| Some(file.is_some())),
        }
    }
}
