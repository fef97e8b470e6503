//! Walks a directory tree in parallel, and reports which entries its ignore files exclude.
//!
//! The `ignore` crate's own walker does not report what it skips, and blocks for ever on an ignore
//! file that is a pipe.

use std::{
    fs::{self, FileType},
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rayon::prelude::*;

/// How many of a folder's entries go to one thread.
const BATCH: usize = 128;
const MOST_DEPTH: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum IgnoreFiles {
    /// Git's ignore files and `.ignore`, except those above the repository's root.
    All,
    /// Every `.gitignore`, up to the root of the file system.
    OnlyGitignore,
}

pub enum Found {
    Entry(PathBuf, FileType),
    Ignored(PathBuf, FileType),
    /// A folder that could not be listed.
    Closed(PathBuf),
}

/// One folder's ignore rules, highest priority first, linked to those of its ancestors.
struct Rules<'a> {
    own: Vec<Gitignore>,
    above: Option<&'a Rules<'a>>,
}

impl Rules<'_> {
    fn exclude(&self, path: &Path, is_folder: bool) -> bool {
        let all = std::iter::successors(Some(self), |rules| rules.above).flat_map(|it| &it.own);
        let mut verdicts = all.map(|rules| rules.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

pub struct Walk<'w> {
    pub ignore_files: IgnoreFiles,
    /// Entries that this rejects are skipped silently, with everything beneath them.
    pub wants: &'w (dyn Fn(&Path, FileType) -> bool + Sync),
    /// Receives batches of one folder's entries, in no order. Symlinks are not followed.
    pub visit: &'w (dyn Fn(Vec<Found>) -> ControlFlow<()> + Sync),
}

impl Walk<'_> {
    /// Walks `start`, even if it is ignored. `start` itself is visited only if it is not a folder.
    pub fn run(&self, start: &Path) -> std::io::Result<()> {
        let kind = start.symlink_metadata()?.file_type();
        if !kind.is_dir() {
            let _ = (self.visit)(vec![Found::Entry(start.into(), kind)]);
            return Ok(());
        }
        let is_all = self.ignore_files == IgnoreFiles::All;
        let top = start.ancestors().find(|folder| is_all && folder.join(".git").exists());
        let above =
            start.ancestors().skip(1).take_while(|it| top.is_none_or(|top| it.starts_with(top)));
        let mut own = Vec::from_iter(above.flat_map(|it| self.read_rules(it, |_| true)));
        own.extend(is_all.then(|| GitignoreBuilder::new(top.unwrap_or(start)).build_global().0));
        self.list(start, &Rules { own, above: None }, 0, &AtomicBool::new(false));
        Ok(())
    }

    fn read_rules(&self, folder: &Path, has: impl Fn(&str) -> bool) -> Vec<Gitignore> {
        let names: &[&str] = match self.ignore_files {
            IgnoreFiles::All => &[".ignore", ".gitignore", ".git/info/exclude"],
            IgnoreFiles::OnlyGitignore => &[".gitignore"],
        };
        let present = names.iter().filter(|name| has(name.split('/').next().unwrap_or(name)));
        let read = |file: PathBuf| {
            let mut rules = GitignoreBuilder::new(folder);
            rules.add(file);
            rules.build().ok()
        };
        let files = present.map(|name| folder.join(name)).filter(|file| file.is_file());
        files.filter_map(read).collect()
    }

    fn list(&self, folder: &Path, above: &Rules, depth: usize, is_over: &AtomicBool) {
        let listed = fs::read_dir(folder).ok().filter(|_| depth <= MOST_DEPTH);
        let Some(entries) = listed else {
            let _ = (self.visit)(vec![Found::Closed(folder.into())]);
            return;
        };
        let typed = entries.flatten().filter_map(|it| Some((it.path(), it.file_type().ok()?)));
        let entries = Vec::from_iter(typed);
        let has =
            |name: &str| entries.iter().any(|(path, _)| path.file_name() == Some(name.as_ref()));
        let rules = Rules { own: self.read_rules(folder, has), above: Some(above) };
        entries.par_chunks(BATCH).for_each(|batch| {
            if is_over.load(Ordering::Relaxed) {
                return;
            }
            let (mut found, mut folders) = (Vec::new(), Vec::new());
            for (path, kind) in batch.iter().filter(|(path, kind)| (self.wants)(path, *kind)) {
                if rules.exclude(path, kind.is_dir()) {
                    found.push(Found::Ignored(path.clone(), *kind));
                } else {
                    found.push(Found::Entry(path.clone(), *kind));
                    folders.extend(kind.is_dir().then_some(path));
                }
            }
            is_over.fetch_or((self.visit)(found).is_break(), Ordering::Relaxed);
            folders.par_iter().for_each(|folder| self.list(folder, &rules, depth + 1, is_over));
        });
    }
}
