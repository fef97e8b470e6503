//! Lets a plugin find and read many small files, such as skills, in one call.

use std::{
    collections::{BTreeSet, VecDeque},
    io::{self, Read},
    path::{Path, PathBuf},
};

use cas_api::Error;
use cas_os::{encoding, folder, paths::with_slashes};
use cas_policy::disk::resolve;
use cas_signing::Right;
use cas_text::secrets::{has_secret_name, is_secret};

use super::{git::layout::Checkout, is_or_backs_home_s_own};
use crate::{
    bindings::cas::project::project::{FileStart, LentPath, Places},
    capabilities::files::is_under,
    state::{Call, ProjectScope},
};

const MOST_ENTRIES: usize = 100_000;
const MAX_TOTAL_BYTES: usize = 64 << 20;

pub struct Wanted {
    pub ending: String,
    pub depth: u32,
    pub bytes: u32,
}

impl Call {
    pub(super) fn project_layout(&mut self) -> Result<Places, Error> {
        let project = self.project_scope()?.project.clone();
        self.use_right(Right::ReadProject)?;
        let checkout = Checkout::around(&project.root, &resolve(&self.places().home));
        let lent = project.lent.iter().map(|it| LentPath {
            path: with_slashes(&it.path),
            plugin: it.plugin.clone(),
            is_package: it.is_package,
        });
        let top = checkout.map_or(project.root.clone(), |it| it.top);
        Ok(Places {
            root: with_slashes(&project.root),
            top: with_slashes(&top),
            lent: lent.collect(),
        })
    }

    pub(super) async fn project_collect(
        &mut self,
        path: String,
        wanted: Wanted,
    ) -> Result<Vec<FileStart>, Error> {
        let scope = self.project_scope_for(&path)?;
        let named = scope.project.root.join(&path);
        if !named.exists() {
            return Ok(Vec::new());
        }
        self.use_right(Right::ReadProject)?;
        let call = self.clone();
        self.on_disk(format!("read {path}"), move || Ok(call.walk(&scope, named, &wanted))).await?
    }

    fn walk(
        &self,
        scope: &ProjectScope,
        start: PathBuf,
        wanted: &Wanted,
    ) -> Result<Vec<FileStart>, Error> {
        let (current, project) = (self.permissions.current()?, &scope.project);
        let (home, protected) =
            (resolve(&self.places().home), self.places().protected(&current.policy));
        let is_open = |real: &Path| {
            self.reading(&current, scope, real).is_ok_and(|effect| current.allows(&effect))
                && (!is_or_backs_home_s_own(real, &home, &project.root) || project.is_lent(real))
        };
        let (ending, real) = (wanted.ending.to_lowercase(), resolve(&start));
        let mut waiting =
            VecDeque::from_iter(is_open(&real).then(|| (start, real.is_dir(), real, 0)));
        let (mut found, mut seen, mut entries, mut bytes) = (Vec::new(), BTreeSet::new(), 0, 0);
        while let Some((named, is_folder, real, depth)) = waiting.pop_front() {
            if !is_folder {
                let is_wanted = with_slashes(&named).to_lowercase().ends_with(&ending)
                    && !has_secret_name(&named);
                let content = is_wanted.then(|| first_bytes(&real, wanted.bytes).ok()).flatten();
                let content = content.filter(|it| !is_secret(&real, it) && bytes < MAX_TOTAL_BYTES);
                bytes += content.as_ref().map_or(0, Vec::len);
                found.extend(
                    content.map(|content| FileStart { path: with_slashes(&named), content }),
                );
                continue;
            } else if depth > wanted.depth || !seen.insert(real.clone()) {
                continue;
            }
            // What is beneath an open folder is open too, unless the folder holds the home or cas's own.
            let is_uniform = !home.starts_with(&real)
                && !protected.iter().any(|it| is_under(it, std::slice::from_ref(&real)));
            let listed = folder::entries(&real).into_iter().flatten().flatten();
            let mut listed = Vec::from_iter(listed.take(MOST_ENTRIES.saturating_sub(entries)));
            listed.sort_by(|one, other| one.name.cmp(&other.name));
            entries += listed.len();
            for entry in listed.iter().filter(|it| !project.shell.unsearched.contains(&it.name)) {
                let (named, inner) = (named.join(&entry.name), real.join(&entry.name));
                let target = if entry.kind == "link" { resolve(&inner) } else { inner.clone() };
                let is_folder = entry.kind == "folder" || (entry.kind == "link" && target.is_dir());
                if (is_uniform && target == inner) || is_open(&target) {
                    waiting.push_back((named, is_folder, target, depth + 1));
                }
            }
        }
        Ok(found)
    }
}

fn first_bytes(real: &Path, most: u32) -> io::Result<Vec<u8>> {
    let (file, mut start) = (folder::open(real)?, Vec::new());
    if !file.metadata()?.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    file.take(most.into()).read_to_end(&mut start)?;
    Ok(encoding::decode_start(start))
}
