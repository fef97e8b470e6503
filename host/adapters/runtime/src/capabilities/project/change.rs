//! Writing and editing the project's files for a tool.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
};

use cas_api::{Code, Error, MAX_TEXT_BYTES};
use cas_os::{encoding::Encoding, folder::Folder};
use cas_policy::{Effect, audit::Event, disk::resolve};
use cas_ports::{FileChange, Footprint, Snapshot, ToolRequest};
use cas_text::credentials::{MASK, is_exposed, unmask};

use super::{
    BOUNDS, DECLARED, OWN_FILES,
    git::{controls, programs},
    is_or_backs_home_s_own, snapshot,
};
use crate::{
    bindings::cas::project::project::Splice,
    capabilities::files::{is_under, refuse},
    state::Call,
};

/// How many times to try writing a file that another program keeps appending to.
const MOST_ATTEMPTS: usize = 5;

impl Call {
    fn project_writable(&self, path: &str) -> Result<PathBuf, Error> {
        let scope = self.project_scope_for(path)?;
        let real = resolve(&scope.project.root.join(path));
        let (root, effect) = (&scope.project.root, Effect::WriteProject(&real));
        self.with_permissions(|current| {
            let mut protected = self.places().protected(&current.policy);
            protected.extend(current.policy.places().map(|place| resolve(&place)));
            protected.extend(super::settings_file(root, &resolve(&self.places().home)));
            let is_declared = match &scope.footprint {
                Footprint::Write(place) => real.starts_with(place),
                other => *other == Footprint::Anything,
            };
            let rule = if !is_declared {
                DECLARED
            } else if is_under(&real, &protected) {
                OWN_FILES
            } else if !real.starts_with(root) {
                BOUNDS
            } else if controls::is_part(&real, root) {
                "the protection of a repository's own files"
            } else if is_or_backs_home_s_own(&real, &resolve(&self.places().home), root) {
                "the protection of the hidden files in your home"
            } else {
                return current.check(&effect);
            };
            Err(refuse(current, effect, rule))
        })?;
        Ok(real)
    }

    pub(super) async fn project_write(&self, path: &str, text: String) -> Result<String, Error> {
        let real = self.project_writable(path)?;
        let before = match self.project_file(path, &real).await {
            Err(missing) if missing.code == Code::NotFound => None,
            found => Some(found?),
        };
        let text = match before.as_ref().map(|old| str::from_utf8(&old.content)) {
            None => text,
            Some(Ok(old)) => cas_text::in_style_of(old, &text),
            Some(Err(_)) => {
                let why = format!("{path} is not UTF-8, so it can only be changed in parts");
                return Err(Error::failed(Code::NotUtf8, why));
            }
        };
        self.change(real, before, text.into(), true).await
    }

    pub(super) async fn project_edit(
        &self,
        path: &str,
        tag: &str,
        splices: Vec<Splice>,
    ) -> Result<String, Error> {
        let real = self.project_writable(path)?;
        let before = self.project_file(path, &real).await?;
        if before.tag() != tag {
            return Err(changed(&real));
        }
        let (mut after, mut done) = (Vec::new(), 0);
        for Splice { start, end, bytes } in splices {
            let is_inside = start <= end && end <= before.content.len() as u64;
            let kept = before.content.get(done..start as usize).filter(|_| is_inside);
            let unfit = || Error::usage(Code::Splice, "the ranges overlap, or are not in the file");
            after.extend([kept.ok_or_else(unfit)?, &bytes].concat());
            done = end as usize;
        }
        after.extend(&before.content[done..]);
        self.change(real, Some(before), after, false).await
    }

    async fn change(
        &self,
        path: PathBuf,
        before: Option<Snapshot>,
        after: Vec<u8>,
        is_whole: bool,
    ) -> Result<String, Error> {
        if after.len().max(before.as_ref().map_or(0, |it| it.content.len())) > MAX_TEXT_BYTES {
            let why = format!("a tool changes files of at most {} MiB", MAX_TEXT_BYTES >> 20);
            return Err(Error::failed(Code::TooLarge, why));
        }
        let decoded = before.as_ref().filter(|it| it.content != it.bytes);
        let encoding = decoded.map_or(Encoding::Plain, |it| Encoding::of(&it.bytes));
        let encode = Box::new(move |text: &[u8]| snapshot(encoding.encode(text).into_owned()));
        let after = encode(&unmasked(before.as_ref(), after)?);
        let (permissions, tag) = (self.permissions.clone(), after.tag().to_owned());
        let (real, old) = (path.clone(), before.clone());
        let apply = Box::new(move |Snapshot { bytes: new, .. }: &Snapshot| {
            // Check again: the policy may have changed while the user was asked to approve.
            let event = Event::Write { path: &real, bytes: new.len() };
            permissions.current()?.pass(&Effect::WriteProject(&real), event)?;
            let swapped = swap(&real, old.as_ref(), new, is_whole).map_err(|cause| {
                Error::failed(Code::File, format!("cannot write {}: {cause}", real.display()))
            })?;
            if swapped { Ok(()) } else { Err(changed(&real)) }
        });
        let (root, home) = (&self.project_scope()?.project.root, resolve(&self.places().home));
        let is_run_by_git = programs::is_one(&path, root, &home);
        let change = FileChange { path, before, after, is_whole, is_run_by_git, encode, apply };
        self.tool_request(|answer| ToolRequest::Change(change.into(), answer)).await.map(|()| tag)
    }
}

/// Restores the file's own credentials in `after`, wherever the model has left their masks.
fn unmasked(before: Option<&Snapshot>, after: Vec<u8>) -> Result<Vec<u8>, Error> {
    let text = String::from_utf8_lossy(&after);
    if before.is_some_and(|it| is_exposed(&String::from_utf8_lossy(&it.content), &text)) {
        let why = "nothing was written, because a credential would no longer be masked";
        return Err(Error::failed(Code::NoMask, why).hint("Leave its line as it is."));
    } else if !text.contains(MASK) {
        return Ok(after);
    }
    // Map each byte to one character, so that text in any encoding is preserved.
    let [old, new] = [before.map_or(&[][..], |it| &it.content), &after]
        .map(|bytes| String::from_iter(bytes.iter().map(|&byte| char::from(byte))));
    let stray =
        |stray| Error::failed(Code::NoMask, format!("nothing was written, because {stray}"));
    Ok(unmask(&old, &new).map_err(stray)?.chars().map(|c| c as u8).collect())
}

fn changed(real: &Path) -> Error {
    let why = format!("{} has changed meanwhile, and was left as it is", real.display());
    Error::failed(Code::Changed, why).hint("Read it again.")
}

/// Replaces the file with `new` if it still equals `old`, and returns whether it did. A partial
/// edit also succeeds if lines were only appended meanwhile, and keeps those lines.
fn swap(real: &Path, old: Option<&Snapshot>, new: &[u8], is_whole: bool) -> io::Result<bool> {
    let (folder, name) = Folder::holding(real, old.is_none())?;
    match old {
        Some(Snapshot { bytes: old, .. }) => {
            let may_grow = !is_whole && old.ends_with(b"\n") && new.ends_with(b"\n");
            let mut added = Vec::new();
            for _ in 0..MOST_ATTEMPTS {
                let [expected, wanted] = [old, new].map(|text| [text, &added].concat());
                if let Some(file) = folder.swap(name, &expected, &wanted)? {
                    return file.sync_all().map(|()| true);
                }
                let mut now = Vec::new();
                folder.read(name)?.take(MAX_TEXT_BYTES as u64).read_to_end(&mut now)?;
                match now.strip_prefix(&**old) {
                    Some(end) if may_grow => added = end.into(),
                    _ => break,
                }
            }
            Ok(false)
        }
        None => match folder.create(name, new) {
            Err(taken) if taken.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            made => made.map(|()| true),
        },
    }
}
